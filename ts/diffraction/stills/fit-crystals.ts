// Fits each still's lattice to its spots, and tells which spots are its own.
import { clamp, median, range, square, sum } from '../../numeric/linalg.js';
import { cbrt, log } from '../../numeric/math.js';
import { type Mat3, determinant, matrixOf, norm, row, scale } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { SweepGeometry } from '../experiment.js';
import { LONGEST_AXIS } from '../indexing/lattice-search.js';
import type { RockingWidth } from '../integrated.js';
import { reciprocalPixel } from '../sweep-model.js';
import { RESIDUAL_FIELDS, SHARED_PARAMETERS, fitLatticesEngine } from './engines.js';
import { type PlacedShot, joined } from './placed-spots.js';

/** The standard deviations of a lattice point's offset from its spot, in 1/Å. The rocking width is that along the ray. */
export interface SpotErrors extends RockingWidth {
  outwards: number;
  around: number;
}

/** What the stills of a run have in common. */
export interface StillsModel {
  geometry: SweepGeometry;
  /** The rows a, b and c of the primitive cell. */
  cell: Mat3;
  errors: SpotErrors;
}

export interface Crystal {
  shot: PlacedShot;
  /** The shot's spots that may be its own. */
  spots: readonly number[];
  /** The rows a, b and c of the primitive cell in the laboratory. */
  basis: Mat3;
  /** The shot's reciprocal vectors when the basis was fitted, if they have moved since. */
  earlier?: Float64Array;
}

export interface FittedCrystal extends Crystal {
  /** `RESIDUAL_FIELDS` for each of `spots`. */
  residuals: Float32Array;
  /** The normal equations of what the crystals share. */
  normal: Float64Array;
}

/** Crystals of one batch differ in their cells by a few parts in a thousand. */
const USUAL_STRAIN = 0.002;

function gathered(
  crystals: readonly Crystal[],
  width: number,
  valuesOf: (crystal: Crystal) => ArrayLike<number>,
): Float64Array {
  const all = new Float64Array(width * sum(crystals.map(({ spots }) => spots.length)));
  let at = 0;
  for (const crystal of crystals) {
    const values = valuesOf(crystal);
    for (const spot of crystal.spots) for (let i = 0; i < width; i++) all[at++] = values[width * spot + i];
  }
  return all;
}

export async function fitCrystals(
  runtime: Runtime,
  { geometry: { beam }, cell, errors }: StillsModel,
  crystals: readonly Crystal[],
  rounds: number,
): Promise<FittedCrystal[]> {
  const offsets = new Int32Array(crystals.length + 1);
  crystals.forEach(({ spots }, n) => (offsets[n + 1] = offsets[n] + spots.length));
  const { fitted, residuals, normals } = await runtime.evaluate(
    fitLatticesEngine,
    { s0: scale(beam.direction, 1 / beam.wavelength), cell, strain: USUAL_STRAIN, ...errors, rounds },
    {
      vectors: gathered(crystals, 3, ({ shot }) => shot.vectors),
      earlier: gathered(crystals, 3, ({ shot, earlier }) => earlier ?? shot.vectors),
      distances: new Float32Array(gathered(crystals, 1, ({ shot }) => shot.distances)),
      offsets,
      bases: joined(
        Float64Array,
        crystals.map(({ basis }) => basis),
      ),
    },
  );
  const size = square(SHARED_PARAMETERS + 1);
  return crystals.map(({ shot, spots }, n) => ({
    shot,
    spots,
    basis: matrixOf((i) => fitted[9 * n + i]),
    residuals: residuals.subarray(RESIDUAL_FIELDS * offsets[n], RESIDUAL_FIELDS * offsets[n + 1]),
    normal: normals.subarray(size * n, size * (n + 1)),
  }));
}

/** How far a spot may be from its lattice point: in standard deviations, across and along the ray, and in any index. */
const INDEXED = { sigmas: 6, index: 0.35 };
const CLOSE = { sigmas: 3, index: 0.25 };
type Reach = typeof CLOSE;

const squaredLength = ({ vectors }: PlacedShot, spot: number): number =>
  square(vectors[3 * spot]) + square(vectors[3 * spot + 1]) + square(vectors[3 * spot + 2]);

const rockingVariance = ({ radius, spread }: RockingWidth, squared: number): number =>
  square(radius) + square(spread) * squared;

function isWithin({ shot, spots, residuals }: FittedCrystal, n: number, errors: SpotErrors, reach: Reach): boolean {
  const at = RESIDUAL_FIELDS * n;
  return (
    residuals[at + 3] < reach.index &&
    square(residuals[at] / errors.outwards) + square(residuals[at + 1] / errors.around) < square(reach.sigmas) &&
    square(residuals[at + 2]) < square(reach.sigmas) * rockingVariance(errors, squaredLength(shot, spots[n]))
  );
}

export const indexedSpots = (crystal: FittedCrystal, errors: SpotErrors): number[] =>
  crystal.spots.filter((_, n) => isWithin(crystal, n, errors, INDEXED));

/** Those that may be the crystal's even if their panel is pixels out of place: they lie near a lattice point that diffracts. */
export const spotsNearSphere = (crystal: FittedCrystal, errors: SpotErrors): number[] =>
  crystal.spots.filter((_, n) => isWithin(crystal, n, { ...errors, outwards: Infinity, around: Infinity }, INDEXED));

/** How many of the spots lie close to the crystal's lattice, and how many would by chance. */
export function closeSpots(crystal: FittedCrystal, errors: SpotErrors): { count: number; byChance: number } {
  const { shot, spots, basis } = crystal;
  // A cylinder about each lattice point, as a share of the reciprocal cell.
  const perWidth =
    2 * Math.PI * errors.outwards * errors.around * determinant(basis) * CLOSE.sigmas * square(CLOSE.sigmas);
  const most = 8 * CLOSE.index * square(CLOSE.index);
  return {
    count: spots.filter((_, n) => isWithin(crystal, n, errors, CLOSE)).length,
    byChance: sum(
      spots.map((spot) => Math.min(most, perWidth * Math.sqrt(rockingVariance(errors, squaredLength(shot, spot))))),
    ),
  };
}

/** A search over all orientations and a fit of the cell can bring about this many spots of any list onto a lattice. */
const FREE_SPOTS = 4;
/** A wrong lattice that shares a plane with the right one explains a smaller share than this. */
const LEAST_SHARE = 0.2;

/** The log-likelihood ratio of the lattice against chance; 0 if it explains too small a share of the spots. */
export function evidenceFor(crystal: FittedCrystal, errors: SpotErrors): number {
  const { count, byChance } = closeSpots(crystal, errors);
  const all = crystal.spots.length;
  const [hits, misses, chance] = [count - FREE_SPOTS, all - count, byChance / all];
  const share = hits / (hits + misses);
  if (!(hits > 0 && share > chance) || count - byChance < LEAST_SHARE * (all - byChance)) return 0;
  return hits * log(share / chance) + (misses > 0 ? misses * log((1 - share) / (1 - chance)) : 0);
}

/** The median of the square of a normal deviate. */
const MEDIAN_SQUARE = 0.455;
/** In pixels. Centroids of weak spots are no better, however well the typical one fits. */
const LEAST_ERROR = 0.15;
/** In radians. */
const MOST_SPREAD = 0.05;
const MOST_SAMPLED = 4000;

/** In ångströms. */
const SHORTEST_AXIS = 2;
/** A reduced cell's volume is at least 0.7 of the product of its axes. */
const LEAST_SQUARENESS = 0.5;

/** Whether a basis can be a crystal's reduced cell. Searches and fits on random spots end in needles and sheets. */
export function isPlausibleCell(basis: Mat3): boolean {
  const [a, b, c] = range(3).map((axis) => norm(row(basis, axis)));
  const isInRange = Math.min(a, b, c) >= SHORTEST_AXIS && Math.max(a, b, c) <= 2 * LONGEST_AXIS;
  return isInRange && determinant(basis) > LEAST_SQUARENESS * a * b * c;
}

/** For lattices that are not yet fitted: a share of the spacing of the spots. */
export function firstErrors(cell: Mat3): SpotErrors {
  const error = 0.1 / cbrt(determinant(cell));
  return { outwards: error, around: error, radius: error, spread: 0 };
}

/**
 * The errors that the indexed spots show. The rocking width among them is only a start for integration, as a strong
 * reflection is found further from the Ewald sphere than a weak one.
 */
export function errorsOf({ geometry, cell, errors }: StillsModel, crystals: readonly FittedCrystal[]): SpotErrors {
  const stride = Math.ceil(sum(crystals.map(({ spots }) => spots.length)) / MOST_SAMPLED);
  const samples: { squared: number; offsets: Float32Array }[] = [];
  for (const crystal of crystals)
    for (let n = 0; n < crystal.spots.length; n += stride)
      if (isWithin(crystal, n, errors, INDEXED))
        samples.push({
          squared: squaredLength(crystal.shot, crystal.spots[n]),
          offsets: crystal.residuals.subarray(RESIDUAL_FIELDS * n),
        });
  if (samples.length < 2) return errors;
  const varianceOf = (list: typeof samples, axis: number): number =>
    median(list.map(({ offsets }) => square(offsets[axis]))) / MEDIAN_SQUARE;
  const least = LEAST_ERROR * reciprocalPixel(geometry);
  const most = Math.max(least, 2 * firstErrors(cell).outwards);
  const [outwards, around] = [0, 1].map((axis) => clamp(Math.sqrt(varianceOf(samples, axis)), least, most));

  // The variance along the ray is a straight line against 1/d², through its inner and its outer half.
  samples.sort((a, b) => a.squared - b.squared);
  const [inner, outer] = [samples.slice(0, samples.length >> 1), samples.slice(samples.length >> 1)].map((half) => ({
    squared: median(half.map(({ squared }) => squared)),
    variance: Math.min(varianceOf(half, 2), square(2 * most)),
  }));
  const middle = {
    squared: (inner.squared + outer.squared) / 2,
    variance: (inner.variance + outer.variance) / 2 + 1e-12,
  };
  const slope = (outer.variance - inner.variance) / (outer.squared - inner.squared) || 0;
  const growingShare = clamp((slope * middle.squared) / middle.variance, 0, 0.98);
  return {
    outwards,
    around,
    radius: Math.sqrt(middle.variance * (1 - growingShare)),
    spread: Math.min(Math.sqrt((middle.variance * growingShare) / middle.squared) || 0, MOST_SPREAD),
  };
}
