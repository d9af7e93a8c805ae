// What a refinement moves, restrains and fits, chosen from the data unless a flag says otherwise. Each choice has its reason.
import { InputError } from '../../base/errors.js';
import { baseName } from '../../base/source.js';
import { sum, indicesWhere } from '../../numeric/linalg.js';
import {
  type EffectiveAmplitudes,
  type MeasuredIntensities,
  intensitiesOf,
  effectiveAmplitudes,
} from '../effective-amplitudes.js';
import { changeText } from '../indexings.js';
import { type Model, isAnisotropic, type TlsSelection, type Residue, isWater } from '../model.js';
import type { ReflectionData } from '../reflections.js';
import { findCopies } from '../restraints/distances.js';
import { polymersOf } from '../sequences.js';
import { typicalIntensities } from '../sigma-a.js';
import { usableGroups, findTlsGroups } from '../tls-groups.js';
import type { TwinDomain } from '../twin-domain.js';
import type { PlacedModel } from '../validation/place-model.js';
import type { RefinementOptions } from './options.js';
import type { DisplacementModel } from './parameters/atom-parameters.js';
import { withoutHydrogens } from './restrained.js';
import type { Choice } from './result-schemas.js';

export interface Method {
  displacements: DisplacementModel;
  /** Where the TLS groups come from. */
  tls: 'file' | 'found' | 'chains' | 'off';
  occupancies: boolean;
  /** With any, the target is a twin's. */
  domains: readonly TwinDomain[];
  /** With these, the target is on intensities. */
  effective?: EffectiveAmplitudes;
  ncs: boolean;
  jellyBody: boolean;
  reference?: Model;
  waters: boolean;
  choices: Choice[];
}

/** Positions and isotropic B against amplitudes. */
export const PLAIN_METHOD: Method = {
  displacements: 'isotropic',
  tls: 'off',
  occupancies: false,
  domains: [],
  ncs: false,
  jellyBody: false,
  waters: false,
  choices: [],
};

/** An anisotropic atom has nine parameters. It needs this resolution in ångströms, and this many working reflections. */
const ANISOTROPIC = { dMin: 1.5, perAtom: 15 };
/** A model that has anisotropic atoms of its own keeps refining them down to this many. */
const KEEPS_ANISOTROPY = 8;
/** Beyond either, neighbouring atoms' B cannot be told apart. */
const GROUPED = { dMin: 3.5, perAtom: 2.5 };
/** A smaller model has too few atoms for the twenty parameters of a group. */
const FEWEST_FOR_TLS = 250;
/** In ångströms. At lower resolution an occupancy cannot be told from B, and a water not from noise. */
const OCCUPANCIES_TO = 2.8;
const WATERS_TO = 2.9;
/** In ångströms. At higher resolution the data fix each copy better than its twin can. */
const NCS_FROM = 1.7;
/** In ångströms. At lower resolution, atoms that only their bonds hold drift into the noise. */
const JELLY_FROM = 2.6;
/** In ångströms. At lower resolution, data cannot improve on the local geometry of a model from better ones. */
const REFERENCE_FROM = 3;

interface Decision<Value> {
  value: Value;
  reason: string;
}

/** What a flag says, unless that is `auto`. */
function unlessGiven<Word extends string>(
  given: Word | 'auto' | undefined,
  decide: () => Decision<Word>,
): Decision<Word> {
  return given === undefined || given === 'auto' ? decide() : { value: given, reason: 'as asked' };
}

const switched = (isOn: boolean, reason: string): Decision<'on' | 'off'> => ({ value: isOn ? 'on' : 'off', reason });

function chooseDisplacements({ atoms, tls }: Model, data: ReflectionData): Decision<DisplacementModel> {
  const perAtom = (data.count - sum(data.free)) / atoms.count;
  const reason = `${perAtom.toFixed(1)} reflections an atom, to ${data.dMin.toFixed(2)} Å`;
  if (data.dMin <= ANISOTROPIC.dMin && perAtom >= ANISOTROPIC.perAtom) return { value: 'anisotropic', reason };
  const shaped = indicesWhere(atoms.count, (atom) => isAnisotropic(atoms, atom)).length;
  if (!tls?.length && 2 * shaped > atoms.count && perAtom >= KEEPS_ANISOTROPY)
    return { value: 'anisotropic', reason: `the model's atoms are, with ${reason}` };
  return { value: data.dMin > GROUPED.dMin || perAtom < GROUPED.perAtom ? 'group' : 'isotropic', reason };
}

const groupsOfFile = (model: Model): TlsSelection[][] =>
  usableGroups(
    model,
    (model.tls ?? []).map(({ selections }) => selections),
  );

function chooseTls(model: Model, displacements: DisplacementModel): Decision<Method['tls']> {
  if (displacements === 'anisotropic') return { value: 'off', reason: 'each atom has its own anisotropy' };
  if (groupsOfFile(model).length) return { value: 'file', reason: 'the model has groups' };
  const inPolymers = sum(polymersOf(model).flatMap(({ residues }) => residues.map(({ first, end }) => end - first)));
  if (inPolymers < FEWEST_FOR_TLS) return { value: 'off', reason: `its chains have only ${inPolymers} atoms` };
  return { value: 'found', reason: 'chains are cut where their B stops following one rigid motion' };
}

/** The selections of a method's groups, for the model as it has become. */
export function tlsGroupsFor(model: Model, { tls }: Method): TlsSelection[][] {
  if (tls === 'off') return [];
  return tls === 'file' ? groupsOfFile(model) : findTlsGroups(model, tls === 'chains');
}

export const refinesOccupancies = ({ dMin }: ReflectionData, { occupancies = 'auto' }: RefinementOptions): boolean =>
  occupancies === 'auto' ? dMin <= OCCUPANCIES_TO : occupancies === 'on';

function chooseOccupancies({ atoms, residues }: Model, data: ReflectionData): Decision<'on' | 'off'> {
  const isPartial = (residue: Residue): boolean =>
    residue.hetero && !isWater(residue) && atoms.occupancy[residue.first] < 1;
  if (!atoms.altloc.some(Boolean) && !residues.some(isPartial))
    return switched(false, 'the model has nothing split or partly occupied');
  const isOn = refinesOccupancies(data, {});
  return switched(isOn, `the data ${isOn ? 'reach' : 'stop short of'} ${OCCUPANCIES_TO} Å`);
}

function chooseNcs(model: Model, { dMin }: ReflectionData): Decision<'on' | 'off'> {
  const classes = findCopies(model).map((polymers) => polymers.map(({ chain }) => chain).join(', '));
  if (!classes.length) return switched(false, 'no chain has a copy');
  if (dMin <= NCS_FROM) return switched(false, `the data reach ${NCS_FROM} Å`);
  return switched(true, `the copies are ${classes.join('; ')}`);
}

function chooseTarget(isTwinned: boolean, intensities?: MeasuredIntensities): Decision<'amplitudes' | 'intensities'> {
  if (isTwinned) return { value: 'amplitudes', reason: "a twin's are the roots of its intensities" };
  if (!intensities) return { value: 'amplitudes', reason: 'the file has no intensities that match them' };
  return { value: 'intensities', reason: `the file has ${intensities.labels.join(' and ')}` };
}

function checkPossible(
  model: Model,
  data: ReflectionData,
  options: RefinementOptions,
  intensities?: MeasuredIntensities,
): void {
  if (options.target === 'intensities' && !intensities)
    throw new InputError(`${data.name}: --target intensities needs the intensities that its amplitudes were made from`);
  if (options.tls === 'file' && !groupsOfFile(model).length)
    throw new InputError(`${model.name}: has no TLS groups that can be read`);
  if (options.adp === 'anisotropic' && options.tls && !/auto|off/.test(options.tls))
    throw new InputError('--adp anisotropic leaves nothing for TLS groups to refine');
}

export function chooseMethod(
  { model: given, domains }: Pick<PlacedModel, 'model' | 'domains'>,
  data: ReflectionData,
  options: RefinementOptions & { waters?: boolean },
  reference?: Model,
): Method {
  const model = withoutHydrogens(given);
  const intensities = options.target === 'amplitudes' ? undefined : intensitiesOf(data);
  checkPossible(model, data, options, intensities);
  const adp = unlessGiven(options.adp, () => chooseDisplacements(model, data));
  const tls = unlessGiven(options.tls, () => chooseTls(model, adp.value));
  const occupancies = unlessGiven(options.occupancies, () => chooseOccupancies(given, data));
  const laws = domains.map(({ law }) => changeText(law)).join(' and ');
  const twin = unlessGiven<'on' | 'off'>(options.twin, () =>
    switched(domains.length > 0, laws ? `the intensities follow ${laws}` : 'no law shows'),
  );
  const target = unlessGiven(twin.value === 'on' ? undefined : options.target, () =>
    chooseTarget(twin.value === 'on', intensities),
  );
  const ncs = unlessGiven(options.ncs, () => chooseNcs(model, data));
  const isWeak = data.dMin > JELLY_FROM;
  const jellyBody = unlessGiven(options.jellyBody, () =>
    switched(isWeak, `the data ${isWeak ? 'stop short of' : 'reach'} ${JELLY_FROM} Å`),
  );
  const decisions: Record<string, Decision<string>> = { adp, tls, occupancies, twin, target, ncs, jellyBody };
  if (reference)
    decisions.referenceModel = {
      value: baseName(reference.name),
      reason: options.referenceModel ? 'as asked' : 'the data are too weak to improve on it',
    };

  const seesWaters = data.dMin <= WATERS_TO && data.radiation !== 'neutron';
  const hindrance =
    data.radiation === 'neutron' ? 'neutrons would need their hydrogens too' : `the data stop short of ${WATERS_TO} Å`;
  if (options.waters) decisions.waters = switched(seesWaters, seesWaters ? 'they are added and removed' : hindrance);
  const usesIntensities = target.value === 'intensities';
  return {
    displacements: adp.value,
    tls: tls.value,
    occupancies: occupancies.value === 'on',
    domains: twin.value === 'on' ? domains : [],
    effective: usesIntensities
      ? effectiveAmplitudes({ ...intensities!, expected: typicalIntensities(data), centric: data.centric })
      : undefined,
    ncs: ncs.value === 'on',
    jellyBody: jellyBody.value === 'on',
    reference,
    waters: Boolean(options.waters) && seesWaters,
    choices: Object.entries(decisions).map(([option, decision]) => ({ option, ...decision })),
  };
}

/** Whether the data are weak enough for a model from better ones to serve as a reference. */
export const needsReference = ({ dMin }: ReflectionData): boolean => dMin > REFERENCE_FROM;

/** The method for a model that it has refined already, which keeps its groups and its waters. */
export const continued = (method: Method, { tls }: Model): Method => ({
  ...method,
  tls: method.tls !== 'off' && tls?.length ? 'file' : 'off',
  waters: false,
});
