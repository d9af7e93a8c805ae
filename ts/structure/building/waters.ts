// Adds waters at difference peaks that can make a hydrogen bond, and removes those that have lost their density.
import { sum } from '../../numeric/linalg.js';
import { Runtime } from '../../runtime/runtime.js';
import { isMetal } from '../elements.js';
import {
  type Model,
  type Residue,
  isHydrogen,
  positionOf,
  samePosition,
  isWater,
  type AtomRecord,
  assemble,
  atomRecords,
  selectAtoms,
  freeChainName,
} from '../model.js';
import type { ReflectionData } from '../reflections.js';
import { CodedImages } from '../restraints/images.js';
import type { Scaled } from '../scale.js';
import { Surroundings, type Neighbour } from '../surroundings.js';
import { findBlobs } from './blobs.js';
import { type CellMaps, cellMaps } from './cell-maps.js';

/** In σ: a new water's difference peak, and its 2mFo − DFc; an old water's 2mFo − DFc. */
const LEVELS = { peak: 3.3, added: 0.7, kept: 0.7 };
/** In ångströms: the shortest and the longest hydrogen bond, the nearest carbon, and the nearest metal. */
const DISTANCES = { shortest: 2.3, longest: 3.5, carbon: 2.9, metal: 1.8 };
/** In ångströms. A water goes if it has come this near to another whole atom, or is this near to a blob. */
const TOO_NEAR = { atom: 2, blob: 1.2 };
/** A water goes if its B exceeds both this, in Å², and this multiple of the model's mean. */
const HIGHEST_B = { value: 100, multiple: 3 };
/** A new water starts at this multiple of the B of its nearest atom. */
const STARTING_B = 1.3;
/** In ångströms. A peak this near its own image is on a symmetry element. */
const ON_ELEMENT = 1;

const isPolar = (element: string): boolean => element === 'N' || element === 'O' || isMetal(element);

function leastDistance(element: string): number {
  if (isMetal(element)) return DISTANCES.metal;
  return isPolar(element) ? DISTANCES.shortest : DISTANCES.carbon;
}

/** The residues of the waters that should go. One that is linked to a metal, or split, was placed on purpose. */
function lostWaters(model: Model, data: ReflectionData, maps: CellMaps, blobs: Surroundings): Set<Residue> {
  const { atoms, residues, links } = model;
  const all = Surroundings.of(data, atoms, (atom) => !isHydrogen(atoms.element[atom]) && atoms.occupancy[atom] > 0.9);
  const highestB = Math.max(HIGHEST_B.value, (HIGHEST_B.multiple * sum(atoms.b)) / atoms.count);
  const isLost = (residue: Residue): boolean => {
    const { first } = residue;
    const position = positionOf(atoms, first);
    if (links.some(({ ends }) => ends.some((end) => samePosition(end, residue)))) return false;
    if (blobs.near(position, TOO_NEAR.blob).length) return true;
    if (atoms.altloc[first]) return false;
    const yieldsTo = ({ atom }: Neighbour): boolean =>
      !isMetal(atoms.element[atom]) && (atom < first || !isWater(residues[atoms.residue[atom]]));
    const isCrowded = atoms.occupancy[first] > 0.9 && all.near(position, TOO_NEAR.atom).some(yieldsTo);
    return isCrowded || atoms.b[first] > highestB || maps.best.at(position) < LEVELS.kept;
  };
  return new Set(residues.filter((residue) => isWater(residue) && isLost(residue)));
}

function newWaters(
  model: Model,
  data: ReflectionData,
  maps: CellMaps,
  blobs: Surroundings,
): Pick<AtomRecord, 'xyz' | 'b' | 'occupancy'>[] {
  const { atoms } = model;
  const images = new CodedImages(data.cell, data.spaceGroup);
  const all = Surroundings.of(data, atoms, (atom) => !isHydrogen(atoms.element[atom]) && atoms.occupancy[atom] > 0);
  const added: Pick<AtomRecord, 'xyz' | 'b' | 'occupancy'>[] = [];
  const elementOf = (atom: number): string => atoms.element[atom] ?? 'O';
  for (const { position, height } of maps.peaks) {
    if (height < LEVELS.peak) break;
    if (maps.best.at(position) < LEVELS.added || blobs.near(position, 2 * TOO_NEAR.blob).length) continue;
    const neighbours = all.near(position, DISTANCES.longest);
    const partner = neighbours.find(({ atom }) => isPolar(elementOf(atom)));
    if (!partner || neighbours.some(({ atom, distance }) => distance < leastDistance(elementOf(atom)))) continue;
    const { position: xyz, multiplicity } = images.site(partner.beside(position), ON_ELEMENT);
    if (images.near(xyz, xyz, DISTANCES.shortest).length > multiplicity) continue;
    const b = STARTING_B * (atoms.b[partner.atom] ?? added[partner.atom - atoms.count].b);
    all.add(atoms.count + added.length, xyz);
    added.push({ xyz, b, occupancy: 1 / multiplicity });
  }
  return added;
}

/** The model with new residues after all the others, numbered on from the last of their chain. */
export function withResidues(
  model: Model,
  chain: string,
  added: readonly Omit<AtomRecord, 'chain' | 'number' | 'insertion'>[][],
): Model {
  const last = model.residues.reduce(
    (most, residue) => (residue.chain === chain ? Math.max(most, residue.number) : most),
    0,
  );
  const records = added.flatMap((own, n) =>
    own.map((record) => ({ ...record, chain, number: last + 1 + n, insertion: '' })),
  );
  return { ...model, ...assemble([...atomRecords(model), ...records]) };
}

/** `scaled` is this model's. No water is left in a blob, or added to one. */
export async function withWatersRevised(
  runtime: Runtime,
  model: Model,
  data: ReflectionData,
  scaled: Scaled,
): Promise<Model> {
  const maps = await cellMaps(runtime, data, scaled);
  const { taken } = findBlobs(maps, model, data);
  const lost = lostWaters(model, data, maps, taken);
  const kept = selectAtoms(model, (atom) => !lost.has(model.residues[model.atoms.residue[atom]]));

  const chains = new Set(model.residues.map(({ chain }) => chain));
  const chain = model.residues.findLast(isWater)?.chain ?? (chains.has('W') ? freeChainName(chains) : 'W');
  const oxygen = { name: 'HOH', atom: 'O', element: 'O', altloc: '', charge: 0, hetero: true };
  return withResidues(
    kept,
    chain,
    newWaters(kept, data, maps, taken).map((water) => [{ ...oxygen, ...water }]),
  );
}
