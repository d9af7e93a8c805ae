// Follows the crystal's orientation through a sweep, a few frames at a time, and finds where it jumps.
import { indicesWhere, median, range, square, sum } from '../../numeric/linalg.js';
import { solvePositive } from '../../numeric/matrix.js';
import { rotationVector, turn } from '../../numeric/rotation-vectors.js';
import {
  DEGREE,
  IDENTITY,
  type Mat3,
  type Vec3,
  apply,
  cross,
  dot,
  inverse,
  multiply,
  norm,
  row,
  scale,
  subtract,
  transpose,
} from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Experiment } from '../experiment.js';
import { orientationAt, reciprocalPixel } from '../sweep-model.js';
import { type Observations, strongest, subset } from './observations.js';
import { reciprocalVectors } from './wedge.js';

/** A window is whole frames that span at least this many degrees and hold at least this many spots. */
const WINDOW = { degrees: 2, spots: 50 };
/** Of a window's strongest spots, those of lowest resolution are used: a turn moves them the least. */
const SPOTS_CONSIDERED = 200;
const SPOTS_USED = 80;
/** The χ² within which a spot counts as fitted. */
const CLOSE = 9;
/** Against the best window's share of fitted spots: below the first the crystal is searched for, below the second it is lost. */
const SEARCH_BELOW = 0.7;
const LOST_BELOW = 0.5;
/** A search must fit this many times more spots than staying put does, or it may have found a second crystal. */
const SEARCH_GAIN = 1.5;
/** The search tries turns this many steps each way about each axis, up to this angle, on this many spots. */
const SEARCH = { steps: 9, angle: 10 * DEGREE, spots: 30 };
/**
 * The least step that is a jump: in radians, more per radian between the windows, and more again about the axis at an
 * edge of the spots. It must also be so many times the median step.
 */
const JUMP = { angle: 0.08 * DEGREE, drift: 0.02, atEdge: 0.7 * DEGREE, overMedian: 6 };

interface Spot {
  frame: number;
  /** Its reciprocal vector in the crystal frame, and the unit vector along which rotation moves that. */
  vector: Vec3;
  tangent: Vec3;
  /** Inverse variances of the vector, along the tangent and across it. */
  weightAlong: number;
  weightAcross: number;
}

interface Window {
  first: number;
  end: number;
  spots: Spot[];
}

interface Pose {
  /** Turns the reference orientation, in the crystal frame. */
  turn: Mat3;
  /** Of the window's spots, those that it fits. */
  share: number;
}

export interface Track {
  /** The first frame after each jump, in rising order. */
  jumps: number[];
  /** The largest turn from the best window's orientation, in radians. */
  wander: number;
  /** The orientation at a frame position, going by the windows centred between `first` and `end`. */
  orientationAt(z: number, first: number, end: number): Mat3;
}

/** The frames and the spots' places of each window. */
function windowsOf(
  { source, positions }: Observations,
  step: number,
): { first: number; end: number; places: number[] }[] {
  const frameOf = (n: number): number => Math.floor(positions[3 * n + 2]);
  const windows = [];
  let places: number[] = [];
  for (let n = 0; n < source.length; n++) {
    places.push(n);
    const first = frameOf(places[0]);
    const end = frameOf(n) + 1;
    const endsFrame = n + 1 === source.length || frameOf(n + 1) >= end;
    if (!endsFrame || places.length < WINDOW.spots || (end - first) * Math.abs(step) < WINDOW.degrees) continue;
    windows.push({ first, end, places });
    places = [];
  }
  return windows;
}

/** `spread` is that of the residuals where the model fits: pixels, pixels and frames. */
async function measureWindows(
  runtime: Runtime,
  { geometry }: Experiment,
  spots: Observations,
  spread: readonly number[],
): Promise<Window[]> {
  const { goniometer, scan } = geometry;
  const axis = apply(transpose(goniometer.mounting), goniometer.axis);
  // These are generous, as the cell and the detector may come from another part of the sweep.
  const sigmaAcross = Math.max(0.5, spread[0] + spread[1]) * reciprocalPixel(geometry);
  const sigmaAngle = Math.max(0.4, 1.5 * spread[2]) * Math.abs(scan.step) * DEGREE;
  const measure = async ({ first, end, places }: ReturnType<typeof windowsOf>[number]): Promise<Window> => {
    const { positions } = subset(spots, strongest(spots, places, SPOTS_CONSIDERED));
    const all = (await reciprocalVectors(runtime, geometry, positions)).map((vector, n): Spot => {
      const velocity = cross(axis, vector);
      return {
        frame: Math.floor(positions[3 * n + 2]),
        vector,
        tangent: scale(velocity, 1 / (norm(velocity) + 1e-12)),
        weightAlong: 1 / (square(sigmaAcross) + square(sigmaAngle * norm(velocity))),
        weightAcross: 1 / square(sigmaAcross),
      };
    });
    all.sort((a, b) => dot(a.vector, a.vector) - dot(b.vector, b.vector));
    return { first, end, spots: all.slice(0, SPOTS_USED) };
  };
  return Promise.all(windowsOf(spots, scan.step).map(measure));
}

/** Gives each spot's offset from its nearest lattice point, in 1/Å, and the χ² of that. */
function misfitsUnder(orientation: Mat3): (spot: Spot) => { offset: Vec3; chi2: number } {
  const basis = inverse(orientation);
  return ({ vector, tangent, weightAlong, weightAcross }) => {
    const [h, k, l] = apply(basis, vector);
    const offset = subtract(vector, apply(orientation, [Math.round(h), Math.round(k), Math.round(l)]));
    const along = dot(offset, tangent);
    return { offset, chi2: weightAcross * dot(offset, offset) + (weightAlong - weightAcross) * along * along };
  };
}

function poseOf(reference: Mat3, turned: Mat3, spots: readonly Spot[]): Pose {
  const misfitOf = misfitsUnder(multiply(turned, reference));
  return { turn: turned, share: spots.filter((spot) => misfitOf(spot).chi2 < CLOSE).length / spots.length };
}

/** Refines a turn by least squares with Cauchy's weights. */
function fitTurn(reference: Mat3, start: Mat3, spots: readonly Spot[]): Pose {
  let turned = start;
  for (let round = 0; round < 3; round++) {
    const misfitOf = misfitsUnder(multiply(turned, reference));
    const matrix = new Float64Array(9);
    const gradient = new Float64Array(3);
    for (const spot of spots) {
      const { vector, tangent, weightAlong, weightAcross } = spot;
      const { offset, chi2 } = misfitOf(spot);
      const robust = 1 / square(1 + chi2 / CLOSE);
      // A small turn ω moves the spot by ω × vector, and so along the tangent by ω · lever.
      const lever = cross(vector, tangent);
      const torque = cross(vector, offset);
      const excess = weightAlong - weightAcross;
      for (let i = 0; i < 3; i++) {
        gradient[i] += robust * (weightAcross * torque[i] + excess * dot(offset, tangent) * lever[i]);
        for (let j = 0; j < 3; j++) {
          const inertia = (i === j ? dot(vector, vector) : 0) - vector[i] * vector[j];
          matrix[3 * i + j] += robust * (weightAcross * inertia + excess * lever[i] * lever[j]);
        }
      }
    }
    const step = solvePositive(matrix, gradient);
    if (!step) break;
    turned = multiply(turn([...step]), turned);
  }
  return poseOf(reference, turned, spots);
}

/** Tries a grid of turns about `start`, so fine that one of them brings the innermost spots near their lattice points. */
function searchTurn(reference: Mat3, start: Mat3, spots: readonly Spot[]): Pose {
  const inner = spots.slice(0, SEARCH.spots).map(({ vector }) => vector);
  const basis = inverse(multiply(start, reference));
  const longestAxis = Math.max(...range(3).map((i) => norm(row(basis, i))));
  const spacing = Math.min(0.3 / (longestAxis * median(inner.map(norm))), SEARCH.angle / SEARCH.steps);
  const angles = range(2 * SEARCH.steps + 1).map((i) => (i - SEARCH.steps) * spacing);
  const turns = angles.flatMap((x) => angles.flatMap((y) => angles.map((z) => turn([x, y, z]))));
  const fromWhole = (value: number): number => square(value - Math.round(value));
  const scores = turns.map((trial) => {
    const turnedBasis = multiply(basis, transpose(trial));
    let score = 0;
    for (const vector of inner) {
      const [h, k, l] = apply(turnedBasis, vector);
      score += Math.max(0, 0.1 - fromWhole(h) - fromWhole(k) - fromWhole(l));
    }
    return score;
  });
  const best = turns[scores.indexOf(Math.max(...scores))];
  return fitTurn(reference, fitTurn(reference, multiply(best, start), spots.slice(0, SEARCH.spots)).turn, spots);
}

/** The pose of each window in which the crystal is found, working outwards from the one that `reference` fits best. */
function follow(reference: Mat3, windows: readonly Window[]): (Window & Pose)[] {
  const shares = windows.map(({ spots }) => poseOf(reference, IDENTITY, spots).share);
  const anchor = shares.indexOf(Math.max(...shares));
  const poses: (Pose | undefined)[] = [];
  const best = fitTurn(reference, IDENTITY, windows[anchor].spots);
  poses[anchor] = best;
  for (const direction of [1, -1]) {
    let last = best;
    for (let w = anchor + direction; w >= 0 && w < windows.length; w += direction) {
      let pose = fitTurn(reference, last.turn, windows[w].spots);
      if (pose.share < SEARCH_BELOW * best.share) {
        const found = searchTurn(reference, last.turn, windows[w].spots);
        if (found.share > SEARCH_GAIN * pose.share) pose = found;
      }
      if (pose.share < LOST_BELOW * best.share) continue;
      poses[w] = pose;
      last = pose;
    }
  }
  return windows.flatMap((window, w) => {
    const pose = poses[w];
    return pose ? [{ ...window, ...pose }] : [];
  });
}

/** The frame from which the spots of `windows` fit the orientation `after` better than `before`. */
function frameOfJump(before: Mat3, after: Mat3, windows: readonly Window[]): number {
  const { first } = windows[0];
  const { end } = windows[windows.length - 1];
  const misfitBefore = misfitsUnder(before);
  const misfitAfter = misfitsUnder(after);
  const closeness = ({ chi2 }: { chi2: number }): number => 1 / (1 + chi2);
  const forBefore = new Float64Array(end - first);
  for (const spot of windows.flatMap(({ spots }) => spots))
    forBefore[spot.frame - first] += closeness(misfitBefore(spot)) - closeness(misfitAfter(spot));
  const totals = range(end - first + 1).map((frames) => sum(forBefore.subarray(0, frames)));
  return first + totals.indexOf(Math.max(...totals));
}

const middleOf = ({ first, end }: Window): number => (first + end) / 2;

/** The places in `found` after which the orientation steps further than drift and noise explain. */
function jumpsAmong(found: readonly (Window & Pose)[], { geometry: { goniometer, scan } }: Experiment): number[] {
  const axis = apply(transpose(goniometer.mounting), goniometer.axis);
  const steps = found.slice(1).map((window, w) => rotationVector(multiply(window.turn, transpose(found[w].turn))));
  // A turn about the axis shows only in the spots' frames, and is known far less well than any other.
  const about = steps.map((step) => Math.abs(dot(step, axis)));
  const across = steps.map((step) => norm(cross(step, axis)));
  const [noiseAbout, noiseAcross] = [about, across].map((sizes) =>
    sizes.length > 2 ? JUMP.overMedian * median(sizes) : 0,
  );
  // Where the spots begin or end, wide reflections are cut short and their centroids imitate a turn about the axis.
  const isAtEdge = (w: number): boolean => found[w - 1]?.end !== found[w].first || found[w + 1]?.first !== found[w].end;
  return indicesWhere(steps.length, (w) => {
    const between = (middleOf(found[w + 1]) - middleOf(found[w])) * Math.abs(scan.step) * DEGREE;
    const least = JUMP.angle + JUMP.drift * between;
    const leastAbout = isAtEdge(w) || isAtEdge(w + 1) ? least + JUMP.atEdge : least;
    return across[w] > Math.max(least, noiseAcross) || about[w] > Math.max(leastAbout, noiseAbout);
  });
}

/** `sweep` must fit some part of the spots, where the residuals have the widths `spread`. */
export async function trackCrystal(
  runtime: Runtime,
  sweep: Experiment,
  spots: Observations,
  spread: readonly number[],
): Promise<Track> {
  const { frames } = sweep.geometry.scan;
  const reference = orientationAt(sweep, frames / 2);
  const windows = await measureWindows(runtime, sweep, spots, spread);
  if (windows.length < 2) return { jumps: [], wander: 0, orientationAt: () => reference };
  const found = follow(reference, windows);
  const orientationIn = (window: Pose): Mat3 => multiply(window.turn, reference);
  const jumps = jumpsAmong(found, sweep).map((w) => {
    const across = windows.filter(({ first }) => first >= found[w].first && first < found[w + 1].end);
    return frameOfJump(orientationIn(found[w]), orientationIn(found[w + 1]), across);
  });
  return {
    jumps: [...new Set(jumps)].filter((frame) => frame > 0 && frame < frames).sort((a, b) => a - b),
    wander: Math.max(...found.map((window) => norm(rotationVector(window.turn)))),
    orientationAt(z, first, end) {
      // A window that lies across a jump may have the orientation of either side, so it comes last.
      const distance = (window: Window): number =>
        Math.abs(middleOf(window) - z) + (window.first < first || window.end > end ? frames : 0);
      return orientationIn(found.reduce((best, window) => (distance(window) < distance(best) ? window : best)));
    },
  };
}
