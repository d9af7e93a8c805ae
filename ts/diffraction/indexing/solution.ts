// Assigns indices, refines, and judges whether the outcome can be believed.
import { indicesWhere, median, range, square, sum, thinned } from '../../numeric/linalg.js';
import { cos, log } from '../../numeric/math.js';
import { DEGREE, determinant, matrixOf } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { inverseResolutionAt, modelParams, mountedKnots, reciprocalPixel } from '../sweep-model.js';
import { assignEngine } from './engines.js';
import { type Model, type Tilts, sweepOf, tiltsOf, orientationOf } from './model.js';
import { type IndexedObservations, type Observations, countOf, subset } from './observations.js';
import { type Fit, refine } from './refine.js';

/** A spot is indexed when it is within this distance of a lattice point, in Miller indices. */
const TOLERANCE = 0.3;

/** The search and the refinement can between them fit this many spots to almost any cell. */
const FITTED_BY_ANY_CELL = 12;
/** The tilts, in degrees, that halve a solution's evidence. Detectors are often off by degrees, and beams hardly ever. */
const HALVING_TILTS: Tilts = { beam: 4, detector: 12 };

export interface Assignment {
  /** For each sweep. */
  indexed: IndexedObservations[];
  /** Of every spot from its nearest lattice point, in Miller indices. */
  offsets: Float32Array[];
  /** The share of the spots that are indexed. */
  fraction: number;
  /** That share in the worst sixth of a sweep, over that in its best sixth. */
  evenness: number;
  /** The mean of cos(2π·offset) over the indexed spots, on the worst axis. By chance alone it is about 0.65. */
  sharpness: number;
}

export interface Solution extends Fit, Assignment {
  /** The log of the odds against so many spots fitting so well by chance: for choosing between solutions. */
  evidence: number;
}

export async function assign(runtime: Runtime, model: Model, spots: readonly Observations[]): Promise<Assignment> {
  const nearest = await Promise.all(
    spots.map(({ positions }, s) => {
      const sweep = sweepOf(model, s);
      return runtime.evaluate(
        assignEngine,
        { model: modelParams(sweep.geometry) },
        { knots: mountedKnots(sweep), spots: positions },
      );
    }),
  );
  const cosines = [0, 0, 0];
  let sampled = 0;
  let evenness = 1;
  const indexed = nearest.map(({ hkl, offsets }, s) => {
    const places = indicesWhere(
      hkl.length / 3,
      (n) =>
        square(offsets[3 * n]) + square(offsets[3 * n + 1]) + square(offsets[3 * n + 2]) < square(TOLERANCE) &&
        (hkl[3 * n] || hkl[3 * n + 1] || hkl[3 * n + 2]),
    );
    for (const n of thinned(places, 500)) {
      sampled++;
      for (let axis = 0; axis < 3; axis++) cosines[axis] += cos(2 * Math.PI * offsets[3 * n + axis]);
    }
    const sixths = [0, 0, 0, 0, 0, 0];
    for (const n of places) sixths[Math.floor((18 * n) / hkl.length)]++;
    if (places.length >= 300) evenness = Math.min(evenness, Math.min(...sixths) / Math.max(...sixths));
    return subset({ ...spots[s], hkl }, places);
  });
  return {
    indexed,
    offsets: nearest.map(({ offsets }) => offsets),
    evenness,
    fraction: countOf(indexed) / countOf(spots),
    sharpness: Math.min(...cosines) / Math.max(sampled, 1),
  };
}

/** Spots in one plane of a lattice say nothing of the third axis. */
function inOnePlane(indexed: readonly IndexedObservations[]): boolean {
  const points = indexed.flatMap(({ hkl }) =>
    thinned(range(hkl.length / 3), 100).map((n) => hkl.subarray(3 * n, 3 * n + 3)),
  );
  const mean = range(3).map((i) => sum(points.map((h) => h[i])) / points.length);
  const covariance = matrixOf(
    (i) => sum(points.map((h) => (h[i % 3] - mean[i % 3]) * h[Math.floor(i / 3)])) / points.length,
  );
  return !(determinant(covariance) > 0.05 * (covariance[0] + covariance[4] + covariance[8]));
}

function evidenceOf({ model, inliers, spread }: Fit, indexed: readonly IndexedObservations[]): number {
  if (inOnePlane(indexed)) return 0;
  const s = indexed.reduce((best, { source }, i) => (source.length > indexed[best].source.length ? i : best), 0);
  const { positions, source } = indexed[s];
  const header = model.headers[s];
  const radius = median(
    thinned(range(source.length), 50).map((n) => inverseResolutionAt(header, positions[3 * n], positions[3 * n + 1])),
  );
  const sizes = [reciprocalPixel(header), reciprocalPixel(header), Math.abs(header.scan.step) * DEGREE * radius];
  // The share of reciprocal space that is within 3σ of a lattice point. No centroid is better than the floor.
  const ellipsoid = spread.reduce(
    (volume, sigma, axis) => volume * 3 * Math.sqrt(square(sigma) + square(0.02)) * sizes[axis],
    (4 * Math.PI) / 3,
  );
  const spare = Math.max(inliers - FITTED_BY_ANY_CELL, 0);
  const { beam, detector } = tiltsOf(model);
  const discount = 1 + square(beam / HALVING_TILTS.beam) + square(detector / HALVING_TILTS.detector);
  return spare > 0 ? (spare * log(1 + Math.abs(determinant(orientationOf(model))) / ellipsoid)) / discount : 0;
}

/** Alternates indexing and refinement. */
export async function solve(
  runtime: Runtime,
  start: Model,
  spots: readonly Observations[],
  cycles: number,
): Promise<Solution> {
  let assignment = await assign(runtime, start, spots);
  let fit = { model: start } as Fit;
  for (let cycle = 0; cycle < cycles; cycle++) {
    fit = await refine(runtime, fit.model, assignment.indexed, 3);
    if (cycle + 1 < cycles) assignment = await assign(runtime, fit.model, spots);
  }
  const evidence = evidenceOf(fit, assignment.indexed);
  return { ...fit, ...(await assign(runtime, fit.model, spots)), evidence };
}

export const LEAST_SPOTS = 25;
/** A lattice fitted to random spots stays well below this evidence. */
const LEAST_EVIDENCE = 150;
/** Under this many indexed spots, the higher of the two shares must be indexed. */
const FEW_SPOTS = 50;
const LEAST_FRACTION = { ofFew: 0.7, ofMany: 0.3 };
/**
 * A wrong lattice can index over half the spots, when two of its axes are right, but they scatter evenly along the
 * third. So the smaller the share that is indexed, the sharper the fit must be.
 */
const LEAST_SHARPNESS = [
  { fractionOver: 0.75, sharpness: 0.75 },
  { fractionOver: 0.55, sharpness: 0.82 },
  { fractionOver: -1, sharpness: 0.88 },
];

/** Stray spots and other crystals are there throughout. A wrong origin or axis fits only near the wedge it came from. */
export const fitsOnlyPart = ({ fraction, evenness }: Assignment): boolean => fraction < 0.75 && evenness < 0.4;

/** A sweep of at least this many spots must have this share of the indexed fraction of them all. */
const FITTING_SWEEP = { spots: 20, share: 0.4 };

/** The first sweep that does not fit the lattice of the others, from each one's numbers of spots; or −1. */
export function misfittingSweep(indexed: readonly number[], found: readonly number[]): number {
  const fraction = sum(indexed) / sum(found);
  return found.findIndex(
    (count, s) => count >= FITTING_SWEEP.spots && indexed[s] < FITTING_SWEEP.share * fraction * count,
  );
}

/** A wrong origin cannot fit most of the spots of two sweeps this sharply. */
const BEYOND_DOUBT = { sharpness: 0.95, fraction: 0.8 };

/** Whether several sweeps vouch for the lattice and its origin. Any sweep that does not fit is then another crystal's. */
export function fitsSeveralSweeps({ sharpness, indexed, offsets }: Assignment): boolean {
  const fitting = indexed.filter(({ source }, s) => source.length > (BEYOND_DOUBT.fraction * offsets[s].length) / 3);
  return sharpness > BEYOND_DOUBT.sharpness && fitting.length > 1;
}

/** Why the lattice of a solution cannot be believed, if it cannot. */
export function reasonToReject(solution: Solution): string | undefined {
  const { fraction, sharpness, evidence } = solution;
  const count = countOf(solution.indexed);
  const percent = `${Math.round(100 * fraction)}%`;
  if (count < LEAST_SPOTS) return `only ${count} spots are indexed`;
  if (evidence < LEAST_EVIDENCE) return `its ${count} spots are too few, or fit too loosely, to rule out chance`;
  if (fraction < (count < FEW_SPOTS ? LEAST_FRACTION.ofFew : LEAST_FRACTION.ofMany))
    return `only ${percent} of the spots are indexed`;
  if (fitsOnlyPart(solution)) return 'it fits only part of the sweep';
  if (sharpness < LEAST_SHARPNESS.find(({ fractionOver }) => fraction > fractionOver)!.sharpness)
    return `${percent} of the spots are near lattice points, but scatter too widely about them`;
  return undefined;
}
