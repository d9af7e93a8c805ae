// Blobs: connected density outside the model that is too large or too high for a water, and that the difference map asks to be filled.
// A model's waters do not hide one, as those of an empty site often stay where a ligand has bound.
import { indicesWhere, quantile, sum, thinned } from '../../numeric/linalg.js';
import { add, determinant, scale, type Vec3 } from '../../numeric/vec3.js';
import { gridPoints } from '../engines.js';
import { nearestIntegers } from '../images.js';
import { atomLabel, isHydrogen, isWater, type Model, positionOf } from '../model.js';
import type { ReflectionData } from '../reflections.js';
import type { Blob } from '../result-schemas.js';
import { Surroundings } from '../surroundings.js';
import type { CellMaps } from './cell-maps.js';

/** In ångströms. Density nearer to an atom is that atom's. */
const OWN_DENSITY = 2;
/** A blob grows from a difference peak of this many σ. */
const LEAST_SEED = 4;
/** It takes in the points above either level, in σ, and above this share of its seed, which parts a water from its neighbours. */
const LEVELS = { best: 1, difference: 3, shareOfSeed: 0.4 };
/** In Å³. A water fills less, even with its neighbour, until the resolution joins them. */
const leastVolume = ({ dMin }: ReflectionData): number => 8 + 2 * dMin * dMin;
/** The difference map's mean over a blob is at least this many σ. A network of modelled waters has less. */
const LEAST_MEAN = 1.5;
/** A peak is no water's if its density is this many times that of the model's best-ordered nitrogens and oxygens. */
const HEAVIER_THAN_WATER = 1.5;
const BEST_ORDERED = 0.95;
/** In ångströms. Such an ion may be bonded to the model. */
const OWN_DENSITY_BESIDE_ION = 1.5;
/** In Å³. Growth stops here, as where a whole domain is missing. */
const MOST_VOLUME = 3000;
/** In ångströms. A blob is moved beside the model if an atom is this near. */
const NEIGHBOURHOOD = 12;

const STEPS: Vec3[] = [
  [1, 0, 0],
  [-1, 0, 0],
  [0, 1, 0],
  [0, -1, 0],
  [0, 0, 1],
  [0, 0, -1],
];

export interface FoundBlob extends Blob {
  /** Its grid points, around `centre`. */
  points: Vec3[];
}

/** The atoms that a blob stays clear of. */
export const solidSurroundings = ({ atoms, residues }: Model, data: ReflectionData): Surroundings =>
  Surroundings.of(
    data,
    atoms,
    (atom) => !isHydrogen(atoms.element[atom]) && !isWater(residues[atoms.residue[atom]]) && atoms.occupancy[atom] > 0,
  );

const pointVolume = ({ best: { grid } }: CellMaps): number => determinant(grid.toCartesian) / gridPoints(grid);

/** The points that are connected to a seed. */
function grow(maps: CellMaps, solid: Surroundings, seed: Vec3, clearance: number): Vec3[] {
  const { best, difference } = maps;
  const bestLevel = Math.max(LEVELS.best, LEVELS.shareOfSeed * best.at(seed));
  const differenceLevel = Math.max(LEVELS.difference, LEVELS.shareOfSeed * difference.at(seed));
  const waiting = [nearestIntegers(best.stepsTo(seed))];
  const seen = new Set<number>();
  const points: Vec3[] = [];
  for (let n = 0; n < waiting.length && points.length * pointVolume(maps) < MOST_VOLUME; n++) {
    const index = best.indexOf(...waiting[n]);
    if (seen.has(index)) continue;
    seen.add(index);
    if (best.atIndex(index) < bestLevel && difference.atIndex(index) < differenceLevel) continue;
    const position = best.positionAt(waiting[n]);
    if (solid.near(position, clearance).length) continue;
    points.push(position);
    for (const step of STEPS) waiting.push(add(waiting[n], step));
  }
  return points;
}

function describeBlob(maps: CellMaps, model: Model, solid: Surroundings, points: Vec3[]): FoundBlob {
  const heights = points.map((point) => maps.difference.at(point));
  const middle = scale(points.reduce(add), 1 / points.length);
  const [nearest] = solid.near(middle, NEIGHBOURHOOD);
  const carry = (point: Vec3): Vec3 => nearest?.beside(point) ?? point;
  return {
    centre: carry(middle),
    volume: points.length * pointVolume(maps),
    score: sum(heights) * pointVolume(maps),
    peak: heights.reduce((most, height) => Math.max(most, height), 0),
    nearestAtom: nearest ? atomLabel(model, nearest.atom) : null,
    distance: nearest?.distance ?? null,
    points: points.map(carry),
  };
}

/** In σ of 2mFo − DFc. */
function highestWater({ best }: CellMaps, { atoms, residues }: Model): number {
  const light = indicesWhere(
    atoms.count,
    (atom) => /^[NO]$/.test(atoms.element[atom]) && !isWater(residues[atoms.residue[atom]]),
  );
  const heights = thinned(light, 500).map((atom) => best.at(positionOf(atoms, atom)));
  return heights.length > 0 ? HEAVIER_THAN_WATER * quantile(heights, BEST_ORDERED) : Infinity;
}

/** The best first. `taken` finds their points. */
export function findBlobs(
  maps: CellMaps,
  model: Model,
  data: ReflectionData,
): { blobs: FoundBlob[]; taken: Surroundings } {
  const solid = solidSurroundings(model, data);
  const taken = new Surroundings(data);
  const blobs: FoundBlob[] = [];
  const waterLimit = highestWater(maps, model);
  let counted = 0;
  // The weakest seeds come first, as they grow furthest: a heavy atom's own would stop short of the rest of its molecule.
  for (const { position } of maps.peaks.filter(({ height }) => height >= LEAST_SEED).reverse()) {
    if (taken.near(position, OWN_DENSITY / 2).length) continue;
    const isIon = maps.best.at(position) > waterLimit;
    const grown = grow(maps, solid, position, isIon ? OWN_DENSITY_BESIDE_ION : OWN_DENSITY);
    const points = grown.filter((point) => !taken.near(point, 0.1).length);
    if (points.length === 0 || (!isIon && points.length * pointVolume(maps) < leastVolume(data))) continue;
    const blob = describeBlob(maps, model, solid, points);
    if (blob.score < LEAST_MEAN * blob.volume) continue;
    blobs.push(blob);
    for (const point of points) taken.add(counted++, point);
  }
  return { blobs: blobs.sort((a, b) => b.score - a.score), taken };
}
