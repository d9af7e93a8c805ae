// Brings a model and its data together, and judges whether the crystal holds the model where it lies.
import { InputError } from '../../base/errors.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { square } from '../../numeric/linalg.js';
import { DEGREE, IDENTITY } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { isNearRandom, randomR } from '../agreement.js';
import { isMirrored } from '../hand.js';
import { changeText, groupOfModel, indexingsFor, similarCells } from '../indexings.js';
import { transformPositions, type Model } from '../model.js';
import type { FittingOptions } from '../options.js';
import { transformOf } from '../placement/body.js';
import { angleBetween } from '../placement/orientations.js';
import { holdsPlddt, withBFromPlddt } from '../predicted.js';
import { inSetting, workingRows, type ReflectionData } from '../reflections.js';
import type { Judgement } from '../result-schemas.js';
import { backOnTheirSites } from '../special-positions.js';
import type { TwinDomain } from '../twin-domain.js';
import { findTwinDomains } from '../twinning.js';
import { hasSeveralChains, misplacedChains } from './chains.js';
import { polish } from './polish.js';
import { bestReading, possibleRadiations, scoreReading, type Reading } from './readings.js';
import { SIGNIFICANT, fitRigidly, type RigidFit } from './rigid-fit.js';

/** Why a model does not fit. With `rFactor` it lies in the right place, but explains little. */
export type Misfit = 'mirrored' | 'orientation' | 'spaceGroup' | 'place' | 'chain' | 'rFactor';

/** The model is in the cell and group of the data, and those are in the indexing and group that suit the model. */
export interface PlacedModel extends Reading {
  judgement: Judgement;
  domains: TwinDomain[];
}

/** A move must lower R-work by this much. */
const LEAST_GAIN = 0.002;
/** Unless the user asks for it, chains are moved apart only for this much, as that strains any links between them. */
const LEAST_GAIN_BY_CHAIN = 0.02;
/** A misplaced chain leaves R-work above this share of a random model's, so a better model's chains are not tested. */
const SOUND_SHARE = 0.4;
const FEWEST_REFLECTIONS = 20;

/** In ångströms. A shift that is small beside the resolution cannot change R by much. */
const leastShift = ({ dMin }: ReflectionData): number => 0.03 + 0.04 * dMin;

export function checkEnough(data: ReflectionData): void {
  const working = workingRows(data).length;
  if (working < FEWEST_REFLECTIONS)
    throw new InputError(`${data.name}: ${working} working reflections are too few to judge a model by`);
}

export const inCellOf = (model: Model, { cell, spaceGroup }: ReflectionData): Model => ({
  ...model,
  cell,
  spaceGroup: spaceGroup.mtzName,
});

const rmsShift = (from: Float64Array, to: Float64Array): number =>
  Math.sqrt((3 * from.reduce((sum, x, i) => sum + square(x - to[i]), 0)) / from.length);

/** How far the fit would move the model's atoms, in ångströms rms. */
const shiftOf = ({ atoms: { xyz } }: Model, { outline, pose }: RigidFit): number =>
  rmsShift(xyz, transformPositions(xyz, transformOf(outline, pose)));

/** Null if the model lies where the crystal has it. */
function misplacementOf(model: Model, { nullTest, placeTest, rival, indexing }: RigidFit): Misfit | null {
  if (isMirrored(model)) return 'mirrored';
  // A helix is much alike in many orientations, which widens that null. A place that stands far out then decides.
  const isOriented = nullTest.z >= SIGNIFICANT || (placeTest !== null && placeTest.z >= 2 * SIGNIFICANT);
  // A rival of a wrong orientation is only the best of many chances.
  if (rival && (isOriented || rival.correlation > nullTest.mean + 2 * SIGNIFICANT * nullTest.deviation))
    return rival.spaceGroup === indexing.group.name ? 'place' : 'spaceGroup';
  if (!isOriented) return 'orientation';
  return placeTest && placeTest.z < SIGNIFICANT ? 'place' : null;
}

async function settingNotes(
  model: Model,
  given: ReflectionData,
  data: ReflectionData,
  reindexed: string,
): Promise<string[]> {
  const notes: string[] = [];
  const { name } = data.spaceGroup;
  const own = await groupOfModel(model);
  if (reindexed !== 'h,k,l')
    notes.push(`The data were reindexed by ${reindexed} to match the model. maps.mtz has the new indices.`);
  if (name !== given.spaceGroup.name)
    notes.push(
      `The data are labelled ${given.spaceGroup.name}, but fit the model in ${own?.name === name ? 'its own ' : ''}${name}, which is used.`,
    );
  if (own && own.name !== name) notes.push(`The model is in ${own.name} and the data in ${name}, which is used.`);
  if (model.cell && !similarCells(model.cell, data.cell))
    notes.push(
      `The model's cell (${model.cell.map((value) => value.toFixed(1)).join(' ')}) is not the data's. The data's is used.`,
    );
  return notes;
}

/** A model this good has no chain out of place, and none that a move of its own would help much. */
const isSound = ({ scaled }: Reading, random: number): boolean => scaled.rWork <= SOUND_SHARE * random;

/** The reading after the rigid-body moves that lower R-work: of the whole model, and then of each chain. */
async function afterMoves(
  runtime: Runtime,
  given: Model,
  asGiven: Reading,
  fit: RigidFit,
  mode: 'auto' | 'chains',
): Promise<Reading> {
  const { data } = asGiven;
  const movedIfBetter = async (best: Reading, byChain: boolean, leastGain: number): Promise<Reading> => {
    const polished = await polish(runtime, asGiven.model, data, fit, byChain);
    const moved = await scoreReading(runtime, { ...asGiven, model: backOnTheirSites(given, polished, data) });
    return moved.scaled.rWork < best.scaled.rWork - leastGain ? moved : best;
  };
  if (mode === 'chains') return movedIfBetter(asGiven, true, LEAST_GAIN);
  const whole = shiftOf(given, fit) > leastShift(data) ? await movedIfBetter(asGiven, false, LEAST_GAIN) : asGiven;
  if (!hasSeveralChains(given)) return whole;
  if (isSound(whole, randomR(data, whole.scaled.amplitudes))) return whole;
  const apart = await movedIfBetter(whole, true, LEAST_GAIN_BY_CHAIN);
  return apart === whole
    ? whole
    : { ...apart, notes: [...apart.notes, "The model's chains were each moved on their own."] };
}

/** Its `notes` say what was changed. With `fixedGroup` the data keep their space group, though not their indexing. */
export async function placeModel(
  context: Pick<AnalysisContext, 'runtime' | 'seed' | 'progress'>,
  givenModel: Model,
  givenData: ReflectionData,
  options: FittingOptions & { fixedGroup?: boolean },
): Promise<PlacedModel> {
  const { runtime } = context;
  const { rigidBody: mode = 'auto', fixedGroup } = options;
  checkEnough(givenData);
  const isPredicted = holdsPlddt(givenModel, options);
  const start = isPredicted ? withBFromPlddt(givenModel) : givenModel;
  const radiations = possibleRadiations(start, givenData);
  const irradiated = { ...givenData, radiation: radiations[0] };

  context.progress('rigid body and its nulls');
  const isOpen = options.indexing !== 'given';
  const indexings = (await indexingsFor(start, givenData))
    .slice(0, isOpen ? undefined : 1)
    .filter(({ group }) => !fixedGroup || group.name === givenData.spaceGroup.name);
  const fit = await fitRigidly(context, start, irradiated, indexings, isOpen && !fixedGroup);
  const misplacement = misplacementOf(start, fit);
  const indexing = misplacement ? indexings[0] : fit.indexing;
  const data = indexing === indexings[0] ? irradiated : inSetting(irradiated, indexing.group, indexing.change);
  const reindexed = changeText(indexing.change);
  const notes = await settingNotes(start, givenData, data, reindexed);
  if (isPredicted)
    notes.push("The model's B column is read as pLDDT, and replaced by the B of each atom's likely error.");

  context.progress('structure factors');
  const asGiven = await scoreReading(runtime, { model: inCellOf(start, data), data, notes });
  const settled = misplacement || mode === 'off' ? asGiven : await afterMoves(runtime, start, asGiven, fit, mode);
  const applied = settled !== asGiven;
  const reading = misplacement ? settled : await bestReading(runtime, settled, radiations, options);

  const { amplitudes, rWork } = reading.scaled;
  const random = randomR(data, amplitudes);
  const isInDoubt = !misplacement && !isSound(reading, random);
  const strays = isInDoubt ? await misplacedChains(runtime, reading.model, reading.data, fit.pose.strength) : [];
  let misfit = misplacement;
  if (strays.length) misfit = 'chain';
  else if (!misplacement && isNearRandom(rWork, random)) misfit = 'rFactor';
  const judgement: Judgement = {
    fits: !misfit,
    misfit,
    misplacedChains: strays,
    randomR: random,
    nullTest: fit.nullTest,
    placeTest: fit.placeTest,
    rival: misfit === 'orientation' ? null : fit.rival,
    rigidBody: {
      applied,
      shift: applied ? rmsShift(start.atoms.xyz, reading.model.atoms.xyz) : shiftOf(start, fit),
      angle: angleBetween(fit.pose.rotation, IDENTITY, [IDENTITY]) / DEGREE,
      asGiven: { rWork: asGiven.scaled.rWork, rFree: asGiven.scaled.rFree },
    },
    reindexed,
    givenSpaceGroup: givenData.spaceGroup.name,
    indexings: fit.tried.map(({ group, change, correlation }) => ({
      change: changeText(change),
      spaceGroup: group.name,
      correlation,
    })),
  };
  return { ...reading, judgement, domains: misplacement ? [] : findTwinDomains(data, amplitudes) };
}
