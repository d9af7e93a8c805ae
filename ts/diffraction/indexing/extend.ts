// From a lattice that fits one wedge to a model of every sweep, with the right origin and the crystal's jumps.
import { indicesWhere, median, range, square, sum, thinned } from '../../numeric/linalg.js';
import { DEGREE, type Vec3, inverse, multiply, norm } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { SweepGeometry } from '../experiment.js';
import { findBlanks } from './blank-frames.js';
import {
  type Model,
  initialModel,
  sweepOf,
  withDeviations,
  withScans,
  withInstrumentsOf,
  orientationOf,
} from './model.js';
import { type Observations, countOf, placesBetween, sampleOf, strongest, subset } from './observations.js';
import { type Place, originByIntensities, originByOtherSweeps, walkToOrigin, withOriginAt } from './origin.js';
import { type Assignment, type Solution, assign, fitsOnlyPart, fitsSeveralSweeps, solve } from './solution.js';
import { type Stretch, bySweep, headerOf, spotsOfStretches, stretchesOf } from './stretches.js';
import { type Track, trackCrystal } from './tracking.js';
import { WALK_SPOTS, type Wedge, wholeOf } from './wedge.js';

/** A solution whose model has a sweep for each stretch. */
export interface Extended {
  solution: Solution;
  stretches: Stretch[];
  /** Whether the symmetry of the intensities confirms the origin of the indices. */
  originConfirmed: boolean;
}

type Piecewise = Omit<Extended, 'originConfirmed'>;

/** The spots that refinement takes while the wedge widens, and once it holds every sweep. */
const WIDENING_SPOTS = 1500;
const WHOLE_SPOTS = 3000;
/** The origin is tested on this many spots of each stretch. They are the strongest, whose mates are strong too. */
const ORIGIN_SPOTS = 4000;
const WIDENING_FACTOR = 3;
/** An origin that the intensities favour must keep this share of the evidence of the spots' positions. */
const FITS_AS_WELL = 0.8;
/** A crystal that turns further than this may be lost by a refinement that starts from one orientation. */
const STEADY = 0.3 * DEGREE;
/** More jumps than one in this many degrees are a sign of a wrong geometry, not of a loose crystal. */
const DEGREES_PER_JUMP = 5;
/** A model with jumps has more parameters, so it must have this much more evidence. */
const JUMP_MARGIN = 1.01;
/** Frames full of spots that nothing fits are left out only if this many degrees fit, which a wrong axis cannot do. */
const LEAST_FITTING_DEGREES = 10;

const placesWithin = (spots: readonly Observations[], { sweep, middle, reach }: Place): number[][] =>
  spots.map((all, s) => (s === sweep ? placesBetween(all, middle - reach, middle + reach) : []));

const widened = (place: Place): Place => ({ ...place, reach: WIDENING_FACTOR * place.reach });

const coversSweep = ({ headers }: Model, { sweep, middle, reach }: Place): boolean =>
  middle - reach <= 0 && middle + reach >= headers[sweep].scan.frames;

function solveWithin(runtime: Runtime, model: Model, spots: readonly Observations[], place: Place): Promise<Solution> {
  return solve(runtime, model, sampleOf(spots, WIDENING_SPOTS, placesWithin(spots, place)), 1);
}

/** The strongest of the spots at `places`, indexed. */
async function strongIndexed(
  runtime: Runtime,
  model: Model,
  spots: readonly Observations[],
  places = spots.map(({ source }) => range(source.length)),
): Promise<Assignment['indexed']> {
  const strong = spots.map((all, s) => subset(all, strongest(all, places[s], ORIGIN_SPOTS)));
  return (await assign(runtime, model, strong)).indexed;
}

/** In the wedge once widened, rotation tells origins apart that it could not before, and so may the intensities. */
async function withOriginOfWidened(
  runtime: Runtime,
  solution: Solution,
  spots: readonly Observations[],
  wedgePlace: Place,
): Promise<Solution> {
  const place = widened(wedgePlace);
  const places = placesWithin(spots, place);
  const indexed = await strongIndexed(runtime, solution.model, spots, places);
  const origin = originByIntensities(solution.model, indexed, solution.model, place);
  if (isPresent(origin)) return solution;
  if (!origin && coversSweep(solution.model, wedgePlace)) return solution;
  const moved = origin
    ? withOriginAt(solution.model, place, origin)
    : await walkToOrigin(runtime, solution.model, place, sampleOf(spots, 2 * WALK_SPOTS, places));
  const other = await solve(runtime, moved, sampleOf(spots, WIDENING_SPOTS, places), 2);
  return other.evidence > FITS_AS_WELL * solution.evidence ? other : solution;
}

/** One orientation for each sweep. The wedge widens step by step, as small errors in the axis grow with distance. */
async function rigidModel(
  runtime: Runtime,
  start: Model,
  spots: readonly Observations[],
  from?: Place,
): Promise<Model> {
  let model = start;
  let place = from;
  while (place && !coversSweep(model, place)) {
    place = widened(place);
    ({ model } = await solveWithin(runtime, model, spots, place));
  }
  if (spots.length === 1) return model;
  return (await solve(runtime, withDeviations(model, false), sampleOf(spots, WHOLE_SPOTS), 3)).model;
}

function trackAll(
  runtime: Runtime,
  model: Model,
  spots: readonly Observations[],
  spread: readonly number[],
): Promise<Track[]> {
  return Promise.all(spots.map((all, s) => trackCrystal(runtime, sweepOf(model, s), all, spread)));
}

/** Whether the crystal has moved enough to need a model that starts from its track, and not absurdly often. */
function hasMoved(tracks: readonly Track[], headers: readonly SweepGeometry[]): boolean {
  const isPlausible = ({ jumps }: Track, s: number): boolean =>
    jumps.length <= 1 + (headers[s].scan.frames * Math.abs(headers[s].scan.step)) / DEGREES_PER_JUMP;
  return tracks.every(isPlausible) && tracks.some(({ jumps, wander }) => jumps.length > 0 || wander > STEADY);
}

/** Cuts the sweeps at their jumps, and refines from the tracked orientations. */
async function solveAlongTracks(
  runtime: Runtime,
  reference: Model,
  spots: readonly Observations[],
  tracks: readonly Track[],
): Promise<Piecewise> {
  const stretches = stretchesOf(
    reference.headers,
    tracks.map(({ jumps }) => jumps),
  );
  const basis = inverse(orientationOf(reference));
  const scans = stretches.map((stretch) => {
    const { sweep, first, end } = stretch;
    return {
      sweep,
      header: headerOf(reference.headers[sweep], stretch),
      turnAt: (z: number) => multiply(tracks[sweep].orientationAt(first + z, first, end), basis),
    };
  });
  const sample = spotsOfStretches(sampleOf(spots, WHOLE_SPOTS), stretches);
  return { solution: await solve(runtime, withScans(reference, scans), sample, 3), stretches };
}

/** The better of a crystal that changes smoothly, and one that follows its track. */
async function followCrystal(
  runtime: Runtime,
  narrow: Solution,
  spots: readonly Observations[],
  place?: Place,
): Promise<Piecewise> {
  const { headers } = narrow.model;
  const rigid = await rigidModel(runtime, narrow.model, spots, place);
  const smooth = await solve(runtime, withDeviations(rigid, true), sampleOf(spots, WHOLE_SPOTS), 2);
  let best: Piecewise = { solution: smooth, stretches: stretchesOf(headers) };
  // A jump distorts a model that was fitted across it, so a single sweep is tracked with the model of its wedge.
  let reference = spots.length === 1 ? narrow.model : rigid;
  let { spread } = narrow;
  // The wedge too may hold a jump, so a second round starts from the cell and the detector that the first gives.
  for (let round = 0; round < 2; round++) {
    const tracks = await trackAll(runtime, reference, spots, spread);
    if (!hasMoved(tracks, headers)) break;
    const moved = await solveAlongTracks(runtime, reference, spots, tracks);
    const margin = moved.stretches.length > best.stretches.length ? JUMP_MARGIN : 1;
    if (!(moved.solution.evidence > margin * best.solution.evidence)) break;
    best = moved;
    reference = withoutJumps(headers, moved);
    spread = moved.solution.spread;
  }
  return best;
}

/** The model of whole sweeps in which each has the orientation of its richest stretch. */
function withoutJumps(headers: readonly SweepGeometry[], { solution, stretches }: Piecewise): Model {
  const { model, indexed } = solution;
  const rigid = withDeviations(model, false);
  const richest = bySweep(range(stretches.length), stretches).map((own) =>
    own.reduce((best, i) => (indexed[i].source.length > indexed[best].source.length ? i : best)),
  );
  const start = initialModel(headers, orientationOf(model));
  return { ...withInstrumentsOf(start, model, richest), deviations: richest.map((i) => rigid.deviations[i]) };
}

/** A spot fits closely within this many times the median offset of the indexed spots. Strays seldom do. */
const CLOSE_OFFSETS = 2.5;

/** For each stretch, whether each of its spots lies as near to a lattice point as the crystal's own do. */
export function closeFits({ offsets }: Assignment): Uint8Array[] {
  const offsetOf = (values: Float32Array, n: number): number =>
    Math.sqrt(square(values[3 * n]) + square(values[3 * n + 1]) + square(values[3 * n + 2]));
  const sampled = offsets.flatMap((values) => thinned(range(values.length / 3), 1000).map((n) => offsetOf(values, n)));
  const limit = Math.max(CLOSE_OFFSETS * median(sampled.filter((offset) => offset < 0.3)), 0.05);
  return offsets.map((values) => new Uint8Array(values.length / 3).map((_, n) => Number(offsetOf(values, n) < limit)));
}

/**
 * For each sweep, 1 for each frame on which hardly a spot fits. `isClose` is of `spots`, which are listed by
 * stretch. `searched` has the frames of each sweep that were searched for spots; others do not count as blank.
 */
export function blankFrames(
  isClose: readonly Uint8Array[],
  spots: readonly Observations[],
  stretches: readonly Stretch[],
  searched: readonly number[][],
): Uint8Array[] {
  return bySweep(range(stretches.length), stretches).map((own, sweep) => {
    const counts = new Int32Array(stretches[own[own.length - 1]].end);
    for (const i of own)
      for (let n = 0; n < spots[i].source.length; n++)
        if (isClose[i][n]) counts[stretches[i].first + Math.floor(spots[i].positions[3 * n + 2])]++;
    const blank = new Uint8Array(counts.length);
    findBlanks(searched[sweep].map((frame) => counts[frame])).forEach((isBlank, i) => {
      blank[searched[sweep][i]] = Number(isBlank);
    });
    return blank;
  });
}

/** Judges the solution on the frames that it fits, if those span enough degrees. */
async function withoutUnfittedFrames(
  runtime: Runtime,
  found: Piecewise,
  spots: readonly Observations[],
): Promise<Piecewise> {
  const { model } = found.solution;
  const { stretches } = found;
  const parts = spotsOfStretches(spots, stretches);
  const framesOf = ({ positions }: Observations): number[] =>
    range(positions.length / 3).map((n) => Math.floor(positions[3 * n + 2]));
  const withSpots = spots.map((all) => [...new Set(framesOf(all))]);
  const blank = blankFrames(closeFits(await assign(runtime, model, parts)), parts, stretches, withSpots);
  const degrees = stretches.map(
    ({ sweep, first, end }, i) =>
      withSpots[sweep].filter((frame) => frame >= first && frame < end && !blank[sweep][frame]).length *
      Math.abs(model.headers[i].scan.step),
  );
  if (sum(degrees) < LEAST_FITTING_DEGREES) return found;
  const kept = spots.map((all, s) => {
    const frames = framesOf(all);
    return subset(
      all,
      indicesWhere(frames.length, (n) => !blank[s][frames[n]]),
    );
  });
  const solution = await solve(runtime, model, spotsOfStretches(sampleOf(kept, WHOLE_SPOTS), stretches), 2);
  // Against other solutions, it has only the evidence of the spots that it keeps.
  return { solution: { ...solution, evidence: (solution.evidence * countOf(kept)) / countOf(spots) }, stretches };
}

/** How often the origin may move after all the spots are indexed. */
const ORIGIN_MOVES = 2;

/** For several sweeps whose intensities cannot show the origin, as with screening shots: the origin that they all fit. */
export async function withOriginOfAllSweeps(
  runtime: Runtime,
  found: Extended,
  local: Solution,
  wedge: Wedge,
  spots: readonly Observations[],
): Promise<Extended> {
  if (spots.length === 1 || found.originConfirmed || fitsSeveralSweeps(found.solution)) return found;
  const counts = local.indexed.map(({ source }) => source.length);
  const sweep = counts.indexOf(Math.max(...counts));
  const { frames } = local.model.headers[sweep].scan;
  const place = wedge.place ?? { sweep, middle: frames / 2, reach: frames / 2 };
  const sample = { own: sampleOf(spots, WALK_SPOTS, placesWithin(spots, place)), all: sampleOf(spots, 2 * WALK_SPOTS) };
  const best = await originByOtherSweeps(runtime, local.model, place, sample);
  const other = await extend(runtime, best, wholeOf(spots), spots);
  return other.solution.evidence > found.solution.evidence ? other : found;
}

/** The origin that the intensities of all the spots show, as indices of `narrow`; undefined if they cannot tell. */
async function originOfWhole(
  runtime: Runtime,
  { solution: { model }, stretches }: Piecewise,
  spots: readonly Observations[],
  narrow: Model,
  anchor: Place,
): Promise<Vec3 | undefined> {
  const indexed = await strongIndexed(runtime, model, spotsOfStretches(spots, stretches));
  return originByIntensities(model, indexed, narrow, anchor);
}

const isPresent = (origin: Vec3 | undefined): boolean => origin !== undefined && norm(origin) === 0;

/** Extends `start`, the solution of the wedge once widened, and moves its origin for as long as the intensities ask. */
async function extendAndMoveOrigin(
  runtime: Runtime,
  start: Solution,
  wedge: Wedge,
  spots: readonly Observations[],
): Promise<Extended> {
  const place = wedge.place && widened(wedge.place);
  const anchor = place ?? { sweep: 0, middle: start.model.headers[0].scan.frames / 2, reach: 0 };
  let narrow = start;
  let found = await followCrystal(runtime, narrow, spots, place);
  for (let moves = 0; ; moves++) {
    const origin = await originOfWhole(runtime, found, spots, narrow.model, anchor);
    if (isPresent(origin)) {
      const judged = fitsOnlyPart(found.solution) ? await withoutUnfittedFrames(runtime, found, spots) : found;
      return { ...judged, originConfirmed: true };
    }
    if (!origin || moves === ORIGIN_MOVES) return { ...found, originConfirmed: false };
    const nearby = place ? sampleOf(spots, WIDENING_SPOTS, placesWithin(spots, place)) : wedge.spots;
    narrow = await solve(runtime, withOriginAt(narrow.model, anchor, origin), nearby, 2);
    const other = await followCrystal(runtime, narrow, spots, place);
    if (!(other.solution.evidence > FITS_AS_WELL * found.solution.evidence))
      return { ...found, originConfirmed: false };
    found = other;
  }
}

/** `local` is the solution of the wedge alone. */
export async function extend(
  runtime: Runtime,
  local: Solution,
  wedge: Wedge,
  spots: readonly Observations[],
): Promise<Extended> {
  if (!wedge.place) return extendAndMoveOrigin(runtime, local, wedge, spots);
  const narrow = await solveWithin(runtime, local.model, spots, widened(wedge.place));
  return extendAndMoveOrigin(runtime, await withOriginOfWidened(runtime, narrow, spots, wedge.place), wedge, spots);
}

/** As `extend`, for a lattice whose origin is known, and which may diffract on only some of the frames. */
export async function extendFromOrigin(
  runtime: Runtime,
  local: Solution,
  wedge: Wedge,
  spots: readonly Observations[],
): Promise<Piecewise> {
  const found = await followCrystal(runtime, local, spots, wedge.place);
  return fitsOnlyPart(found.solution) ? withoutUnfittedFrames(runtime, found, spots) : found;
}

/** A sweep without troubles has at least this share of its spots indexed, this sharply. */
const FLAWLESS = { fraction: 0.9, sharpness: 0.9 };

const isFlawless = ({ fraction, sharpness }: Solution): boolean =>
  fraction > FLAWLESS.fraction && sharpness > FLAWLESS.sharpness;

/** As `extend`, without a search for the origin. Undefined unless nearly all spots fit, and their intensities agree. */
export async function extendIfFlawless(
  runtime: Runtime,
  local: Solution,
  wedgePlace: Place,
  spots: readonly Observations[],
): Promise<Extended | undefined> {
  if (!isFlawless(local)) return undefined;
  const place = widened(wedgePlace);
  const narrow = await solveWithin(runtime, local.model, spots, place);
  const found = await followCrystal(runtime, narrow, spots, place);
  if (!isFlawless(found.solution) || found.stretches.length > spots.length) return undefined;
  const origin = await originOfWhole(runtime, found, spots, narrow.model, place);
  return isPresent(origin) ? { ...found, originConfirmed: true } : undefined;
}
