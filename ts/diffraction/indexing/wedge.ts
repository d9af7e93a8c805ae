// Indexes a narrow wedge of spots. In a wedge, an error in the beam centre shifts all spots alike, so the search
// finds the lattice regardless, and the shift then gives the true centre.
import { clamp, range, sum } from '../../numeric/linalg.js';
import {
  IDENTITY,
  type Mat3,
  type Vec3,
  apply,
  cross,
  fromRows,
  inverse,
  multiply,
  transpose,
} from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type SweepGeometry, referencePanel } from '../experiment.js';
import { modelParams, reciprocalPixel, sweepWidth } from '../sweep-model.js';
import { reciprocalEngine } from './engines.js';
import { slideOf } from './instrument-blocks.js';
import {
  type Candidate,
  LONGEST_AXIS,
  type LatticeFraction,
  latticeFractions,
  longestAxis,
  searchLattices,
  withPointsAt,
} from './lattice-search.js';
import { type Model, crystalToLab, initialModel, sweepOf, withOrientation, orientationOf } from './model.js';
import { type Observations, countOf, placesBetween, strongest, strongestOfEach, subset } from './observations.js';
import { type Place, walkToOrigin, withNearestOrigin } from './origin.js';
import { type Solution, reasonToReject, solve } from './solution.js';

export interface Wedge {
  /** For each sweep; empty for those outside the wedge. */
  spots: Observations[];
  /** Absent if it is not in one sweep. */
  place?: Place;
}

/** The spots that one search for a lattice takes, and one walk to the origin. */
const SEARCH_SPOTS = 1500;
export const WALK_SPOTS = 300;
/** A wedge is this many degrees wide, or wider until it holds this many spots. */
const LEAST_WIDTH = 5;
const LEAST_WEDGE_SPOTS = 400;
/** Over more degrees than this, an error in the beam centre does not act as one shift. */
const WIDEST_FOR_SHIFT = 60;

/** The narrowest wedge with enough spots, a share of the way through a sweep's spots. It thus avoids blank frames. */
export function wedgeOf(
  headers: readonly SweepGeometry[],
  spots: readonly Observations[],
  sweep: number,
  share: number,
): Wedge {
  const { frames, step } = headers[sweep].scan;
  const { source, positions } = spots[sweep];
  const frameAt = (part: number): number => positions[3 * Math.floor(part * (source.length - 1)) + 2];
  // A few stray spots on blank frames do not count as the start or the end.
  const first = Math.floor(frameAt(0.01));
  const end = Math.ceil(frameAt(0.99));
  for (let reach = LEAST_WIDTH / 2 / Math.abs(step); ; reach *= 1.5) {
    const middle = 2 * reach >= end - first ? (first + end) / 2 : clamp(frameAt(share), first + reach, end - reach);
    const places = placesBetween(spots[sweep], middle - reach, middle + reach);
    if (places.length < LEAST_WEDGE_SPOTS && 2 * reach < frames) continue;
    return {
      spots: spots.map((all, s) => subset(all, s === sweep ? strongest(all, places, 2 * SEARCH_SPOTS) : [])),
      place: { sweep, middle, reach },
    };
  }
}

/** The strongest spots of all sweeps, for crystals with too few in any wedge. */
export const wholeOf = (spots: readonly Observations[]): Wedge => ({
  spots: strongestOfEach(spots, (2 * SEARCH_SPOTS) / spots.length),
});

/** In the crystal frame. */
export async function reciprocalVectors(
  runtime: Runtime,
  geometry: SweepGeometry,
  positions: Float64Array,
): Promise<Vec3[]> {
  const { vectors } = await runtime.evaluate(
    reciprocalEngine,
    { model: modelParams(geometry) },
    { knots: Float64Array.from(IDENTITY), spots: positions },
  );
  const unmount = transpose(geometry.goniometer.mounting);
  return range(vectors.length / 3).map((n) => apply(unmount, [vectors[3 * n], vectors[3 * n + 1], vectors[3 * n + 2]]));
}

async function withOrigin(
  runtime: Runtime,
  headers: readonly SweepGeometry[],
  { spots, place }: Wedge,
  { basis, phases }: Candidate,
  { trustsBeamCentre }: WedgeOptions,
): Promise<Model> {
  const start = initialModel(headers, inverse(basis));
  if (!place) return start;
  const header = headers[place.sweep];
  if (Math.min(2 * place.reach * Math.abs(header.scan.step), sweepWidth(header)) > WIDEST_FOR_SHIFT) return start;
  const nearest = withNearestOrigin(start, place, phases);
  return trustsBeamCentre ? nearest : walkToOrigin(runtime, nearest, place, strongestOfEach(spots, WALK_SPOTS));
}

/** A spot lies at a fraction between lattice points if it is this near it in each index. */
const FRACTION_TOLERANCE = 0.12;
/** A larger cell is taken if it fits this share more spots, and at least this many. */
const LEAST_GAIN = { share: 0.04, spots: 8 };
/** A lattice that is fine enough also catches the spots that a wrong geometry displaces, but less sharply than this. */
const LEAST_SHARPNESS_OF_LARGER = 0.86;

function spotsAt({ fraction, prime }: LatticeFraction, { offsets }: Solution): number {
  const isWhole = (value: number): boolean => Math.abs(value - Math.round(value)) < FRACTION_TOLERANCE;
  let count = 0;
  for (const sign of prime === 2 ? [1] : [1, -1]) {
    const [h, k, l] = fraction.map((value) => sign * value);
    for (const values of offsets)
      for (let i = 0; i < values.length; i += 3)
        if (isWhole(values[i] - h) && isWhole(values[i + 1] - k) && isWhole(values[i + 2] - l)) count++;
  }
  return count;
}

/** The spots whose residuals are all within four times `spread`. A larger cell catches strays too, but not so closely. */
function closeFits({ residuals }: Solution, spread: readonly number[]): number {
  const isClose = (values: Float64Array, n: number): boolean =>
    spread.every((width, axis) => Math.abs(values[3 * n + axis]) < 4 * width);
  return sum(residuals.map((values) => range(values.length / 3).filter((n) => isClose(values, n)).length));
}

/** Doubles or triples the cell while many spots lie at one fraction between its lattice points. */
async function withSpotsBetween(runtime: Runtime, start: Solution, spots: readonly Observations[]): Promise<Solution> {
  let solution = start;
  for (let round = 0; round < 3; round++) {
    const tallies = latticeFractions([2, 3]).map((fraction) => ({ fraction, count: spotsAt(fraction, solution) }));
    const { fraction, count } = tallies.reduce((best, tally) => (tally.count > best.count ? tally : best));
    if (count < Math.max(LEAST_GAIN.spots, LEAST_GAIN.share * countOf(solution.indexed))) break;
    const orientation = withPointsAt(orientationOf(solution.model), fraction);
    const trial = await solve(runtime, withOrientation(solution.model, orientation), spots, 2);
    const gain = closeFits(trial, solution.spread) / closeFits(solution, solution.spread) - 1;
    if (reasonToReject(trial) || gain < LEAST_GAIN.share || trial.sharpness < LEAST_SHARPNESS_OF_LARGER) break;
    solution = trial;
  }
  return solution;
}

export interface WedgeOptions {
  /** Multiplies the guess at the longest axis. */
  lengthFactor: number;
  maxDirections: number;
  /** Takes the lattice point nearest to the header's beam centre for the origin, and tries no other. */
  trustsBeamCentre?: boolean;
  /** Replaces the search, as for a known cell. */
  search?(vectors: readonly Vec3[]): Promise<Candidate[]>;
}

/** The model about other axes, with the crystal where it was in the middle of the wedge. */
export function aboutOtherAxes(model: Model, headers: readonly SweepGeometry[], { place }: Wedge): Model {
  const { sweep, middle } = place ?? { sweep: 0, middle: headers[0].scan.frames / 2 };
  // About a wrong axis, detector and crystal turn together around the beam: that is undone.
  const axesOf = ({ detector }: SweepGeometry): Mat3 => {
    const { fast, slow } = referencePanel(detector);
    return fromRows(fast, slow, cross(fast, slow));
  };
  const back = multiply(transpose(axesOf(headers[sweep])), axesOf(sweepOf(model, sweep).geometry));
  const turn = multiply(
    transpose(crystalToLab(headers[sweep], middle)),
    multiply(back, crystalToLab(model.headers[sweep], middle)),
  );
  return { ...initialModel(headers, multiply(turn, orientationOf(model))), detectors: model.detectors.map(slideOf) };
}

/** Spots fewer pixels apart than this are halves of one spot. */
const SPLIT_SPOT_PIXELS = 2.5;
/** No axis is sought whose spots would be fewer pixels apart than this. */
const RESOLVED_PIXELS = 1 / 0.7;
/** A candidate that indexes this share of the spots ends the search. */
const NEARLY_ALL = 0.85;

/** The solution with the most evidence, convincing or not. */
export async function indexWedge(
  runtime: Runtime,
  headers: readonly SweepGeometry[],
  wedge: Wedge,
  options: WedgeOptions,
): Promise<Solution | undefined> {
  const { spots } = wedge;
  const chosen = strongestOfEach(spots, SEARCH_SPOTS / spots.filter(({ source }) => source.length > 0).length);
  const perSweep = await Promise.all(
    chosen.map(({ positions }, s) => reciprocalVectors(runtime, headers[s], positions)),
  );
  const vectors = perSweep.flat();
  if (vectors.length < 10) return undefined;
  const pixel = reciprocalPixel(headers[wedge.place?.sweep ?? 0]);
  const maxLength = Math.min(
    options.lengthFactor * longestAxis(vectors, SPLIT_SPOT_PIXELS * pixel),
    Math.max(1 / (RESOLVED_PIXELS * pixel), 20),
    LONGEST_AXIS,
  );
  const candidates = await (options.search?.(vectors) ?? searchLattices(runtime, vectors, { ...options, maxLength }));
  let best: Solution | undefined;
  for (const candidate of candidates) {
    const solution = await solve(runtime, await withOrigin(runtime, headers, wedge, candidate, options), spots, 2);
    if (!best || solution.evidence > best.evidence) best = solution;
    if (!reasonToReject(best) && best.fraction > NEARLY_ALL) break;
  }
  return best && !options.search ? withSpotsBetween(runtime, best, spots) : best;
}
