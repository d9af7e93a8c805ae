// Search models made ready for a search, and how many copies the cell has room for.
import { InputError } from '../../base/errors.js';
import { cellVolume } from '../../crystal/unit-cell.js';
import { sum, thinned, quantile } from '../../numeric/linalg.js';
import { subtract, type Vec3 } from '../../numeric/vec3.js';
import { atomicNumber } from '../elements.js';
import { isMirrored } from '../hand.js';
import { isHydrogen, isWater, positionOf, selectAtoms, type Model, type Atoms } from '../model.js';
import type { SearchOptions } from '../options.js';
import { outlineOf, type Outline } from '../placement/body.js';
import { LEAST_PLDDT, confidentPart, holdsPlddt } from '../predicted.js';
import type { ReflectionData } from '../reflections.js';
import { domainsOf } from './domains.js';
import { meanOfEnsemble } from './ensemble.js';
import { type Sequence, pruned, errorAtIdentity } from './pruning.js';

export interface SearchModel {
  model: Model;
  /** The further members of an ensemble. The first is the one that is written out. */
  others?: Model[];
  /** In the asymmetric unit. By default as many are placed as are found, up to what the cell can hold. */
  copies?: number;
}

export interface Component extends SearchModel {
  /** What scatters: the model's atoms, or its ensemble's. */
  atoms: Atoms;
  outline: Outline;
  /** In ångströms, where its sequence says what to expect. */
  error?: number;
  isPredicted: boolean;
  /** In daltons, with its hydrogens. */
  mass: number;
  /** Points about 4 Å apart that outline it, from its centre, and a sample of them. */
  trace: Float32Array;
  probes: Float32Array;
}

/** Protein itself takes this many Å³ a dalton (Matthews, 1968). */
const PROTEIN_VOLUME = 1.23;
/** The commonest Matthews coefficient among crystals, in Å³ a dalton (Kantardjieff and Rupp, 2003). */
const USUAL_VOLUME = 2.35;
/** Loose crystals are commoner than tight ones, so a count of copies is rounded up only from 0.7. */
const ROUNDING = 0.3;
/** The mass of a protein over the atomic numbers of its heavy atoms. */
const DALTONS_PER_ELECTRON = 2.13;
/** The packing test samples a trace at this many points. */
const MOST_PROBES = 250;
/** A homologue with more than this error, in ångströms, has its loops and ends elsewhere. Only this share, with the lowest B, must pack. */
const DISTANT = { error: 0.8, core: 0.75 };

/** Cα and nucleotide atoms, or where there are few of those, every eighth atom. */
function traceOf({ atoms, name }: Model, centre: Vec3, error = 0): number[][] {
  const { members } = outlineOf(atoms, name);
  const marked = [...members].filter(
    (i) =>
      atoms.altloc[i] <= 'A' &&
      (atoms.name[i] === 'CA' ? atoms.element[i] === 'C' : /^(P|C4['*]|C2)$/.test(atoms.name[i])),
  );
  const chosen = marked.length > members.length / 20 ? marked : thinned([...members], Math.ceil(members.length / 8));
  const highestB =
    error > DISTANT.error
      ? quantile(
          chosen.map((i) => atoms.b[i]),
          DISTANT.core,
        )
      : Infinity;
  return chosen.filter((i) => atoms.b[i] <= highestB).map((i) => [...subtract(positionOf(atoms, i), centre)]);
}

/** Without waters and hydrogens. `note` is told what else was changed. */
function trimmed(
  given: Model,
  options: SearchOptions,
  note: (text: string) => void,
  sequences?: readonly Sequence[],
): Pick<Component, 'model' | 'error' | 'isPredicted'> {
  // It would be placed as well as its original, in the other hand of the space group.
  if (isMirrored(given)) throw new InputError(`${given.name}: it is a mirror image, with D-amino acids`);
  let model = selectAtoms(
    given,
    (i) => !isHydrogen(given.atoms.element[i]) && !isWater(given.residues[given.atoms.residue[i]]),
  );
  const isPredicted = holdsPlddt(model, options);
  if (isPredicted) {
    const before = model.residues.length;
    model = confidentPart(model);
    note(
      `its B column is read as pLDDT: ${model.residues.length} of ${before} residues reach ${LEAST_PLDDT} and are kept`,
    );
  }
  if (!model.atoms.count) throw new InputError(`${given.name}: no atoms are left to search with`);
  // Models from other methods often leave the occupancy at zero.
  if (!model.atoms.occupancy.some((value) => value > 0)) model.atoms.occupancy.fill(1);
  if (!sequences) return { model, isPredicted };
  const { model: like, identity } = pruned(model, sequences);
  note(
    `pruned to the sequence, with which ${(100 * identity).toFixed(0)}% of its residues are identical: ${like.atoms.count} of ${model.atoms.count} atoms are kept`,
  );
  return { model: like, isPredicted, error: isPredicted ? undefined : errorAtIdentity(identity) };
}

export function prepareComponent(
  { model, others = [], copies }: SearchModel,
  options: SearchOptions,
  note: (text: string) => void,
  sequences?: readonly Sequence[],
): Component {
  const first = trimmed(model, options, note, sequences);
  if (!others.length) return componentOf({ ...first, copies });
  note(`an ensemble of ${others.length + 1} models is sought, and the first is written`);
  const members = [first.model, ...others.map((other) => trimmed(other, options, () => {}, sequences).model)];
  return componentOf({ ...first, copies, others: members.slice(1) }, meanOfEnsemble(members));
}

/** With `auto`, only a predicted model is split. */
export function splitComponent(component: Component, { domains = 'auto' }: SearchOptions): Component[] {
  const isSplit = !component.others && (domains === 'auto' ? component.isPredicted : domains === 'on');
  const parts = isSplit ? domainsOf(component.model) : [];
  return parts.length > 1 ? parts.map((model) => componentOf({ ...component, model })) : [component];
}

function componentOf(own: SearchModel & Pick<Component, 'error' | 'isPredicted'>, atoms = own.model.atoms): Component {
  const outline = outlineOf(atoms, own.model.name);
  const electrons = sum(Array.from(outline.members, (i) => atoms.occupancy[i] * atomicNumber(atoms.element[i])));
  const trace = traceOf(own.model, outline.centre, own.error);
  return {
    ...own,
    atoms,
    outline,
    mass: DALTONS_PER_ELECTRON * electrons,
    trace: new Float32Array(trace.flat()),
    probes: new Float32Array(thinned(trace, MOST_PROBES).flat()),
  };
}

type Crystal = Pick<ReflectionData, 'cell' | 'spaceGroup'>;
const unitVolume = ({ cell, spaceGroup }: Crystal): number => cellVolume(cell) / spaceGroup.operators.length;

/** The share of the cell that is left by this mass in the asymmetric unit. */
export const solventContent = (crystal: Crystal, mass: number): number =>
  1 - (PROTEIN_VOLUME * mass) / unitVolume(crystal);

/** The copies given, and for the other components the one number that brings the cell nearest to the usual packing. */
export function likelyCopies(crystal: Crystal, components: readonly Component[]): number[] {
  const given = sum(components.map(({ mass, copies = 0 }) => mass * copies));
  const set = sum(components.map(({ mass, copies }) => (copies ? 0 : mass)));
  const sets = Math.max(1, Math.floor((unitVolume(crystal) / USUAL_VOLUME - given) / (set || 1) + ROUNDING));
  return components.map(({ copies }) => copies ?? sets);
}
