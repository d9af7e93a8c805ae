// Indexes a narrow wedge of spots. In a wedge, an error in the beam centre shifts all spots alike, so the search
// finds the lattice regardless, and the shift then gives the true centre.
import { range, sum } from '../../runtime/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import {
  DEGREE,
  IDENTITY,
  type Mat3,
  type Vec3,
  add,
  apply,
  cross,
  dot,
  fromRows,
  inverse,
  multiply,
  norm,
  rotation,
  scale,
  subtract,
  transpose,
} from '../../runtime/vec3.js';
import type { SweepGeometry } from '../experiment.js';
import { detectorDistance } from '../images/placement.js';
import { modelParams, reciprocalPixel, sweepWidth } from '../sweep-model.js';
import { reciprocalEngine } from './engines.js';
import {
  type Candidate,
  LONGEST_AXIS,
  latticeFractions,
  longestAxis,
  reduced,
  searchLattices,
  withRow,
} from './lattice-search.js';
import { type Model, initialModel, sweepOf, withDetectorShift } from './model.js';
import { type Observations, countOf, placesBetween, strongest, subset } from './observations.js';
import { type Solution, doubt, solve } from './solution.js';

interface Place {
  sweep: number;
  /** In frames. */
  middle: number;
  reach: number;
}

export interface Wedge {
  /** For each sweep; empty for those outside the wedge. */
  spots: Observations[];
  /** Absent if it is not in one sweep. */
  place?: Place;
}

/** Spots that one search takes. */
const SEARCH_SPOTS = 1500;

/** The narrowest wedge with enough spots, around a share of the way through a sweep. */
export function wedgeOf(
  headers: readonly SweepGeometry[],
  spots: readonly Observations[],
  sweep: number,
  share: number,
): Wedge {
  const { frames, step } = headers[sweep].scan;
  for (let reach = 2.5 / Math.abs(step); ; reach *= 1.5) {
    const middle = 2 * reach >= frames ? frames / 2 : Math.min(Math.max(share * frames, reach), frames - reach);
    const places = placesBetween(spots[sweep], middle - reach, middle + reach);
    if (places.length < 400 && 2 * reach < frames) continue;
    return {
      spots: spots.map((all, s) => subset(all, s === sweep ? strongest(all, places, 2 * SEARCH_SPOTS) : [])),
      place: { sweep, middle, reach },
    };
  }
}

/** The strongest spots of all sweeps, for crystals with too few in any wedge. */
export const wholeOf = (spots: readonly Observations[]): Wedge => ({
  spots: spots.map((all) =>
    subset(all, strongest(all, range(all.source.length), Math.ceil((2 * SEARCH_SPOTS) / spots.length))),
  ),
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

const crystalToLab = ({ goniometer, scan }: SweepGeometry, z: number): Mat3 =>
  multiply(rotation(goniometer.axis, (scan.start + z * scan.step) * DEGREE), goniometer.mounting);

/** The model with its detector moved so that a nearby lattice point is the origin: the nearest few, in order. */
function nearbyOrigins(model: Model, place: Place, phases: Vec3): { model: Model; pixels: number }[] {
  const header = model.headers[place.sweep];
  const { direction, wavelength } = header.beam;
  const toLab = multiply(crystalToLab(header, place.middle), model.orientation);
  const shifts = range(7 * 7 * 7).map((n) => {
    const shift = apply(toLab, add(phases, [(n % 7) - 3, (Math.floor(n / 7) % 7) - 3, Math.floor(n / 49) - 3]));
    const along = dot(shift, direction);
    const across = subtract(shift, scale(direction, along));
    // Moving the detector cannot shift spots along the beam.
    return { across, cost: norm(across) + 4 * Math.abs(along) };
  });
  return shifts
    .sort((a, b) => a.cost - b.cost)
    .slice(0, 9)
    .map(({ across }) => ({
      model: withDetectorShift(model, place.sweep, scale(across, -wavelength * detectorDistance(header.detector))),
      pixels: norm(across) / reciprocalPixel(header),
    }));
}

/**
 * An origin that is one lattice point off indexes nearly as many spots, but fits them less closely. So this walks
 * from the header's beam centre for as long as the fit improves.
 */
async function withOrigin(
  runtime: Runtime,
  headers: readonly SweepGeometry[],
  { spots, place }: Wedge,
  candidate: Candidate,
): Promise<Model> {
  const start = initialModel(headers, inverse(candidate.basis));
  if (
    !place ||
    Math.min(2 * place.reach * Math.abs(headers[place.sweep].scan.step), sweepWidth(headers[place.sweep])) > 60
  )
    return start;
  const few = spots.map((all) => subset(all, strongest(all, range(all.source.length), 300)));
  let origins = nearbyOrigins(start, place, candidate.phases);
  let here = await solve(runtime, origins[0].model, few, 2);
  let best = here;
  for (let moves = 0, pixels = 0; moves < 16; moves++) {
    const trials = await Promise.all(
      origins.slice(1).map(async ({ model }) => {
        const rough = await solve(runtime, model, few, 1);
        return rough.evidence > 0.8 * here.evidence ? solve(runtime, rough.model, few, 1) : rough;
      }),
    );
    const next = trials.reduce((most, trial) => (trial.evidence > most.evidence ? trial : most));
    if (!(next.evidence > here.evidence)) break;
    here = next;
    pixels += origins[1 + trials.indexOf(next)].pixels;
    // The margin keeps the nearer origin where the spots cannot tell.
    if (here.evidence > (1.02 + pixels / 1000) * best.evidence) [best, pixels] = [here, 0];
    origins = nearbyOrigins(here.model, place, [0, 0, 0]);
  }
  return best.model;
}

/** Doubles or triples the cell while many spots lie at one fraction between lattice points: a weak superlattice. */
async function grown(runtime: Runtime, start: Solution, spots: readonly Observations[]): Promise<Solution> {
  let solution = start;
  for (let round = 0; round < 3; round++) {
    const tallies = latticeFractions([2, 3]).map((entry) => {
      let count = 0;
      for (const offsets of solution.offsets)
        for (let i = 0; i < offsets.length; i += 3)
          for (const sign of entry.prime === 2 ? [1] : [1, -1]) {
            const gap = (axis: number): number => {
              const difference = offsets[i + axis] - sign * entry.fraction[axis];
              return Math.abs(difference - Math.round(difference));
            };
            if (gap(0) < 0.12 && gap(1) < 0.12 && gap(2) < 0.12) count++;
          }
      return { ...entry, count };
    });
    const { fraction, axis, count } = tallies.reduce((best, tally) => (tally.count > best.count ? tally : best));
    if (count < Math.max(8, 0.04 * countOf(solution.indexed))) break;
    const { orientation } = solution.model;
    const finer: Mat3 = transpose(withRow(transpose(orientation), axis, apply(orientation, fraction)));
    const trial = await solve(runtime, { ...solution.model, orientation: inverse(reduced(inverse(finer))) }, spots, 2);
    // A larger cell catches stray spots by chance too, but they would not fit closely.
    const close = (fit: Solution): number =>
      sum(
        fit.residuals.map(
          (r) =>
            range(r.length / 3).filter((n) => [0, 1, 2].every((k) => Math.abs(r[3 * n + k]) < 4 * solution.spread[k]))
              .length,
        ),
      );
    if (doubt(trial) || close(trial) < 1.04 * close(solution)) break;
    solution = trial;
  }
  return solution;
}

export interface WedgeOptions {
  /** Multiplies the guess at the longest axis. */
  stretch: number;
  maxDirections: number;
  /** Replaces the search, as for a known cell. */
  search?(vectors: readonly Vec3[]): Promise<Candidate[]>;
}

/** The model about other axes, with the crystal where it was in the middle of the wedge. */
export function aboutOtherAxes(model: Model, headers: readonly SweepGeometry[], { place }: Wedge): Model {
  const { sweep, middle } = place ?? { sweep: 0, middle: headers[0].scan.frames / 2 };
  // About a wrong axis, detector and crystal turn together around the beam: that is undone.
  const axesOf = ({ detector: { fast, slow } }: SweepGeometry): Mat3 => fromRows(fast, slow, cross(fast, slow));
  const back = multiply(transpose(axesOf(headers[sweep])), axesOf(sweepOf(model, sweep).geometry));
  const turn = multiply(
    transpose(crystalToLab(headers[sweep], middle)),
    multiply(back, crystalToLab(model.headers[sweep], middle)),
  );
  const shifts = model.corrections.map((values) => values.map((value, i) => (i < 2 ? value : 0)));
  return { ...initialModel(headers, multiply(turn, model.orientation)), corrections: shifts };
}

/** The solution with the most evidence, convincing or not. */
export async function indexWedge(
  runtime: Runtime,
  headers: readonly SweepGeometry[],
  wedge: Wedge,
  options: WedgeOptions,
): Promise<Solution | undefined> {
  const { spots } = wedge;
  const perSweep = SEARCH_SPOTS / spots.filter(({ source }) => source.length > 0).length;
  const chosen = spots.map((all) => subset(all, strongest(all, range(all.source.length), Math.ceil(perSweep))));
  const vectors = (
    await Promise.all(chosen.map(({ positions }, s) => reciprocalVectors(runtime, headers[s], positions)))
  ).flat();
  if (vectors.length < 10) return undefined;
  const pixel = reciprocalPixel(headers[wedge.place?.sweep ?? 0]);
  // Spots less than two pixels apart could not have been told apart.
  const maxLength = Math.min(
    options.stretch * longestAxis(vectors, 2.5 * pixel),
    Math.max(0.7 / pixel, 20),
    LONGEST_AXIS,
  );
  let best: Solution | undefined;
  for (const candidate of await (options.search?.(vectors) ??
    searchLattices(runtime, vectors, { ...options, maxLength }))) {
    const solution = await solve(runtime, await withOrigin(runtime, headers, wedge, candidate), spots, 2);
    if (!best || solution.evidence > best.evidence) best = solution;
    if (!doubt(best) && best.fraction > 0.85) break;
  }
  return best && !options.search ? grown(runtime, best, spots) : best;
}
