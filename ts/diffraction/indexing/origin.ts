// Which lattice point is the origin. In a narrow wedge, any lattice point on the Ewald sphere can stand for it: its
// ray is then taken for the direct beam, the same spots are indexed, and all their indices are off by the same amount.
import { range } from '../../numeric/linalg.js';
import {
  DEGREE,
  type Mat3,
  type Vec3,
  add,
  apply,
  dot,
  inverse,
  multiply,
  norm,
  row,
  scale,
  subtract,
  unit,
} from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { detectorDistance } from '../images/placement.js';
import { reciprocalPixel } from '../sweep-model.js';
import { type Model, crystalToLab, sweepOf, withBeamAlong, withDetectorShift, orientationOf } from './model.js';
import type { IndexedObservations, Observations } from './observations.js';
import { centreOfSymmetry } from './origin-symmetry.js';
import { type Solution, solve } from './solution.js';

/** Where in a sweep the lattice was found. */
export interface Place {
  sweep: number;
  /** The wedge's middle and half its width, in frames. */
  middle: number;
  reach: number;
}

/** How far from the beam, in radians and in indices, the true origin is sought. */
const SEARCH_ANGLE = 8 * DEGREE;
const SEARCH_INDICES = 12;
/** Moving the beam cannot bring a point onto the Ewald sphere, so its distance from that counts this many times. */
const OFF_SPHERE_WEIGHT = 4;
/** The origins that one step of the walk tries, and those that the intensities compare. */
const NEIGHBOURS_WALKED = 8;
const NEIGHBOURS_COMPARED = 150;
/** The origin stands still. A point that rotation moves by this share of its distance from it is told apart by positions. */
const MOST_TRAVEL = 0.5;
const MOST_STEPS = 16;
/** The origins that are tried against other sweeps. One frame can be this many lattice points off and fit as well. */
const NEIGHBOURS_TRIED = 30;
/** A neighbour is refined a second time only if its first refinement reaches this share of the present evidence. */
const PROMISING = 0.9;

interface Neighbour {
  indices: Vec3;
  /** In the laboratory, in 1/Å. */
  vector: Vec3;
}

/** The lattice points that could be the origin, the likeliest first. `phases` displaces the lattice, in indices. */
function pointsNearOrigin(model: Model, { sweep, middle }: Place, phases: Vec3, mostIndex: number): Neighbour[] {
  const { geometry } = sweepOf(model, sweep);
  const { direction, wavelength } = geometry.beam;
  const toLab = multiply(crystalToLab(geometry, middle), orientationOf(model));
  const basis = inverse(orientationOf(model));
  const [hs, ks, ls] = range(3).map((axis) => {
    const most = Math.min(Math.ceil((norm(row(basis, axis)) * SEARCH_ANGLE) / wavelength), mostIndex);
    return range(2 * most + 1).map((i) => i - most);
  });
  const points = hs.flatMap((h) => ks.flatMap((k) => ls.map((l): Vec3 => [h, k, l])));
  return points
    .map((indices) => {
      const vector = apply(toLab, add(phases, indices));
      const offSphere = dot(vector, direction) + (wavelength * dot(vector, vector)) / 2;
      return { indices, vector, cost: norm(vector) + OFF_SPHERE_WEIGHT * Math.abs(offSphere) };
    })
    .sort((a, b) => a.cost - b.cost);
}

/** Slides the detector so that the lattice point nearest to the header's beam centre is the origin. */
export function withNearestOrigin(model: Model, place: Place, phases: Vec3): Model {
  const { beam, detector } = model.headers[place.sweep];
  const [{ vector }] = pointsNearOrigin(model, place, phases, 3);
  const acrossBeam = subtract(vector, scale(beam.direction, dot(vector, beam.direction)));
  return withDetectorShift(model, place.sweep, scale(acrossBeam, -beam.wavelength * detectorDistance(detector)));
}

/** The model in which the lattice point with these indices is the origin. */
export function withOriginAt(model: Model, { sweep, middle }: Place, indices: Vec3): Model {
  const { geometry } = sweepOf(model, sweep);
  const vector = apply(multiply(crystalToLab(geometry, middle), orientationOf(model)), indices);
  return withBeamAlong(model, sweep, unit(add(geometry.beam.direction, scale(vector, geometry.beam.wavelength))));
}

/**
 * An origin that is one lattice point off indexes nearly as many spots, but fits them less closely. So this walks
 * from neighbour to neighbour for as long as the fit improves.
 */
export async function walkToOrigin(
  runtime: Runtime,
  start: Model,
  place: Place,
  spots: readonly Observations[],
): Promise<Model> {
  let here = await solve(runtime, start, spots, 2);
  let best = here;
  let pixelsFromBest = 0;
  const tryOrigin = async ({ indices }: Neighbour): Promise<Solution> => {
    const rough = await solve(runtime, withOriginAt(here.model, place, indices), spots, 1);
    return rough.evidence > PROMISING * here.evidence ? solve(runtime, rough.model, spots, 1) : rough;
  };
  for (let step = 0; step < MOST_STEPS; step++) {
    const neighbours = pointsNearOrigin(here.model, place, [0, 0, 0], 3).slice(1, 1 + NEIGHBOURS_WALKED);
    const trials = await Promise.all(neighbours.map(tryOrigin));
    const next = trials.reduce((most, trial) => (trial.evidence > most.evidence ? trial : most));
    if (!(next.evidence > here.evidence)) break;
    here = next;
    pixelsFromBest += norm(neighbours[trials.indexOf(next)].vector) / reciprocalPixel(start.headers[place.sweep]);
    // Where the spots cannot tell, a margin of 2% and 1% more for every ten pixels keeps the nearer origin.
    if (here.evidence > (1.02 + pixelsFromBest / 1000) * best.evidence) {
      best = here;
      pixelsFromBest = 0;
    }
  }
  return best.model;
}

/**
 * The origin under which the lattice of one wedge best fits every sweep. A screening shot fits many origins, each with
 * a cell sheared to suit it, but only the true cell fits shots at other angles. The fit does not improve gradually on the
 * way there, so all the neighbours are tried. `own` has the spots of the wedge, and `all` those of every sweep.
 */
export async function originByOtherSweeps(
  runtime: Runtime,
  start: Model,
  place: Place,
  spots: { own: readonly Observations[]; all: readonly Observations[] },
): Promise<Solution> {
  const tryOrigin = async ({ indices }: Neighbour): Promise<Solution> => {
    const { model } = await solve(runtime, withOriginAt(start, place, indices), spots.own, 2);
    return solve(runtime, model, spots.all, 3);
  };
  const trials = await Promise.all(
    pointsNearOrigin(start, place, [0, 0, 0], 3).slice(0, NEIGHBOURS_TRIED).map(tryOrigin),
  );
  return trials.reduce((most, trial) => (trial.evidence > most.evidence ? trial : most));
}

/** Takes indices to the laboratory at the first, the middle and the last spot of each sweep. */
function posesOf(model: Model, indexed: readonly IndexedObservations[]): Mat3[] {
  return indexed.flatMap(({ source, positions }, s) =>
    (source.length > 0 ? [0, 0.5, 1] : []).map((share) => {
      const z = positions[3 * Math.floor(share * (source.length - 1)) + 2];
      return multiply(crystalToLab(model.headers[s], z), orientationOf(model));
    }),
  );
}

/**
 * The indices of the origin that the intensities of the `indexed` spots show, or undefined if they cannot tell.
 * `place` is in a sweep of `wedgeModel`, which has the same basis and origin as `model`.
 */
export function originByIntensities(
  model: Model,
  indexed: readonly IndexedObservations[],
  wedgeModel: Model,
  place: Place,
): Vec3 | undefined {
  return centreOfSymmetry(model, indexed, () => {
    const poses = posesOf(model, indexed);
    const points = pointsNearOrigin(wedgeModel, place, [0, 0, 0], SEARCH_INDICES).slice(1, 1 + NEIGHBOURS_COMPARED);
    return points.map(({ indices, vector }) => {
      const travels = poses.map((pose) => norm(subtract(apply(pose, indices), apply(poses[0], indices))));
      return { origin: indices, unlikely: Math.max(...travels) > MOST_TRAVEL * norm(vector) };
    });
  });
}
