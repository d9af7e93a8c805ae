// The parameters that refinement varies, what they mean, and what is believed of them beforehand.
import { range, square, sum } from '../../numeric/linalg.js';
import { asin, atan2 } from '../../numeric/math.js';
import {
  DEGREE,
  IDENTITY,
  type Mat3,
  type Vec3,
  add,
  apply,
  cross,
  dot,
  fromColumns,
  inverse,
  matrixOf,
  multiply,
  norm,
  rotation,
  scale,
  subtract,
  transpose,
  unit,
} from '../../numeric/vec3.js';
import { metricOfBasis, symmetriseMetric } from '../../crystal/unit-cell.js';
import type { Detector, SweepGeometry } from '../experiment.js';
import { detectorDistance } from '../images/placement.js';
import { type SweepModel, sweepWidth } from '../sweep-model.js';

/** One crystal in several sweeps. */
export interface Model {
  /** As the headers give them. */
  headers: readonly SweepGeometry[];
  /** For each sweep, the first sweep with the same beam and detector: they are corrected together. */
  instrumentOf: readonly number[];
  /** For each sweep that is first with its instrument, the seven corrections of `corrected`; otherwise none. */
  corrections: readonly (readonly number[])[];
  /** The columns are a*, b* and c* in the crystal frame. */
  orientation: Mat3;
  /** The symmetry that the cell is held to, on Miller indices. */
  rotations: readonly Mat3[];
  /** For each sweep and each of its knots, if it has any: a rotation vector and six strains of `orientation`. */
  deviations: readonly (readonly number[])[];
}

const CORRECTIONS = 7;
const DEVIATIONS = 9;
/** In degrees. */
const KNOT_SPACING = 15;
const MAX_KNOTS = 40;

const SHORT_DEGREES = 10;

/** Under 10° in all, the spots cannot tell a triclinic cell from errors in the detector's place. */
export const isShort = (headers: readonly SweepGeometry[]): boolean => sum(headers.map(sweepWidth)) < SHORT_DEGREES;

/** Whether the crystal is seen from sides at least 10° apart, in one sweep or in several shots. */
export function isSeenFromSeveralSides(headers: readonly SweepGeometry[]): boolean {
  const back = transpose(crystalToLab(headers[0], 0));
  const angleFromFirst = (header: SweepGeometry): number =>
    norm(rotationVector(multiply(crystalToLab(header, 0), back)));
  return !isShort(headers) || headers.some((header) => angleFromFirst(header) > SHORT_DEGREES * DEGREE);
}

export function initialModel(headers: readonly SweepGeometry[], orientation: Mat3): Model {
  const keys = headers.map(({ detector, beam }) => JSON.stringify([detector, beam]));
  const instrumentOf = keys.map((key) => keys.indexOf(key));
  const corrections = instrumentOf.map((first, s) => new Array(first === s ? CORRECTIONS : 0).fill(0));
  return { headers, instrumentOf, corrections, orientation, rotations: [IDENTITY], deviations: headers.map(() => []) };
}

/** Moves one sweep's detector by a laboratory vector in millimetres, within its plane. */
export function withDetectorShift(model: Model, sweep: number, shift: Vec3): Model {
  const { fast, slow } = model.headers[sweep].detector;
  const extra = [dot(shift, fast), dot(shift, slow)];
  const corrections = model.corrections.map((values, s) =>
    s === model.instrumentOf[sweep] ? values.map((value, i) => value + (extra[i] ?? 0)) : values,
  );
  return { ...model, corrections };
}

/** How many knots each sweep has if the crystal may change as it turns. */
function knotCounts(headers: readonly SweepGeometry[]): number[] {
  const spacing = Math.max(KNOT_SPACING, sum(headers.map(sweepWidth)) / MAX_KNOTS);
  return headers.map((header) => {
    const spans = Math.round(sweepWidth(header) / spacing);
    return spans > 0 ? spans + 1 : Number(headers.length > 1);
  });
}

/** Lets each sweep turn a little from its stated mounting and, if `alongScan`, lets the crystal change as it turns. */
export function withDeviations(model: Model, alongScan: boolean): Model {
  const counts = alongScan ? knotCounts(model.headers) : model.headers.map(() => Number(model.headers.length > 1));
  const deviations = model.deviations.map((values, s) => {
    if (values.length === counts[s] * DEVIATIONS) return values;
    const middleKnot = Math.floor(values.length / DEVIATIONS / 2);
    return range(counts[s] * DEVIATIONS).map((i) => values[middleKnot * DEVIATIONS + (i % DEVIATIONS)] ?? 0);
  });
  return { ...model, deviations };
}

/**
 * The model over other scans, each of which has the instrument of one of its sweeps. The crystal is turned from
 * `orientation` by `turnAt`, which takes a frame position in that scan.
 */
export function withScans(
  model: Model,
  scans: readonly { sweep: number; header: SweepGeometry; turnAt(z: number): Mat3 }[],
): Model {
  const headers = scans.map(({ header }) => header);
  const start = initialModel(headers, model.orientation);
  const corrections = start.corrections.map((values, s) =>
    values.length > 0 ? model.corrections[model.instrumentOf[scans[s].sweep]] : values,
  );
  const deviations = knotCounts(headers).map((knots, s) =>
    range(knots).flatMap((knot) => {
      const share = knots > 1 ? knot / (knots - 1) : 0.5;
      return [...rotationVector(scans[s].turnAt(share * headers[s].scan.frames)), 0, 0, 0, 0, 0, 0];
    }),
  );
  return { ...start, corrections, deviations };
}

/** The rows a, b, c of a metric, with a along x and b in the xy plane. */
function standardBasis(g: Mat3): Mat3 {
  const a = Math.sqrt(g[0]);
  const [bx, cx] = [g[1] / a, g[2] / a];
  const by = Math.sqrt(g[4] - bx * bx);
  const cy = (g[5] - bx * cx) / by;
  return [a, 0, 0, bx, by, 0, cx, cy, Math.sqrt(g[8] - cx * cx - cy * cy)];
}

function withMetric(orientation: Mat3, change: (metric: Mat3) => Mat3): Mat3 {
  const metric = metricOfBasis(inverse(orientation));
  return multiply(multiply(orientation, standardBasis(metric)), inverse(standardBasis(change(metric))));
}

export const withSymmetry = (model: Model, rotations: readonly Mat3[]): Model => ({
  ...model,
  rotations,
  orientation: withMetric(model.orientation, (metric) => symmetriseMetric(metric, rotations)),
});

const SYMMETRIC_PLACES = [0, 3, 4, 3, 1, 5, 4, 5, 2];

/** Orthogonal changes of the metric that keep its symmetry, each of about the metric's own size. */
export function metricFreedoms({ orientation, rotations }: Model): Mat3[] {
  const metric = metricOfBasis(inverse(orientation));
  const inner = (a: Mat3, b: Mat3): number => a.reduce((total, value, i) => total + value * b[i], 0);
  const freedoms: Mat3[] = [];
  for (let k = 0; k < 6; k++) {
    const size = (i: number): number => Math.sqrt(metric[4 * Math.floor(i / 3)] * metric[4 * (i % 3)]);
    const single = matrixOf((i) => (SYMMETRIC_PLACES[i] === k ? size(i) : 0));
    let change = symmetriseMetric(single, rotations);
    for (const other of freedoms) {
      const share = inner(change, other) / inner(other, other);
      change = matrixOf((i) => change[i] - share * other[i]);
    }
    const length = Math.sqrt(inner(change, change) / inner(single, single));
    if (length > 1e-6) freedoms.push(matrixOf((i) => change[i] / length));
  }
  return freedoms;
}

/** The rotation about a vector by its length in radians. */
export function turn([x, y, z]: readonly number[]): Mat3 {
  const angle = norm([x, y, z]);
  return angle === 0 ? IDENTITY : rotation(scale([x, y, z], 1 / angle), angle);
}

/** The inverse of `turn`, for angles well under 180°. */
export function rotationVector(m: Mat3): Vec3 {
  const sine: Vec3 = [(m[7] - m[5]) / 2, (m[2] - m[6]) / 2, (m[3] - m[1]) / 2];
  const cosine = (m[0] + m[4] + m[8] - 1) / 2;
  return norm(sine) === 0 ? sine : scale(unit(sine), atan2(norm(sine), cosine));
}

/**
 * The corrections are the detector's shifts along fast, slow and its normal (mm), its tilts about fast and slow, its
 * turn about the beam, and the beam's tilt towards the rotation axis (radians). The axis itself fixes the frame.
 */
function corrected(header: SweepGeometry, c: readonly number[]): SweepGeometry {
  const { detector, beam, goniometer, scan } = header;
  const normal = cross(detector.fast, detector.slow);
  const foot = scale(normal, dot(detector.origin, normal));
  const tilt = turn(add(scale(detector.fast, c[3]), scale(detector.slow, c[4])));
  const shift = add(add(scale(detector.fast, c[0]), scale(detector.slow, c[1])), scale(normal, c[2]));
  // The detector follows the beam, so that neither of these moves the beam centre.
  const together = multiply(
    turn(scale(unit(cross(beam.direction, goniometer.axis)), c[6])),
    turn(scale(beam.direction, c[5])),
  );
  const origin = apply(together, add(foot, apply(tilt, add(subtract(detector.origin, foot), shift))));
  const axes = multiply(together, tilt);
  return {
    detector: { ...detector, origin, fast: apply(axes, detector.fast), slow: apply(axes, detector.slow) },
    beam: { ...beam, direction: apply(together, beam.direction) },
    goniometer,
    scan,
  };
}

const axesOf = ({ fast, slow }: Detector): Mat3 =>
  fromColumns(fast, unit(cross(cross(fast, slow), fast)), unit(cross(fast, slow)));

/** The corrections that put the detector at `wanted`, with the beam tilted by `beamTilt` radians towards the axis. */
function correctionsFor(header: SweepGeometry, wanted: Detector, beamTilt: number): number[] {
  const { detector, beam } = header;
  const toAngles = inverse(fromColumns(detector.fast, detector.slow, beam.direction));
  // Rotations add only to first order, so each round takes up what the last one left.
  let angles: Vec3 = [0, 0, 0];
  const placed = (): Detector => corrected(header, [0, 0, 0, ...angles, beamTilt]).detector;
  for (let round = 0; round < 3; round++) {
    const remaining = rotationVector(multiply(axesOf(wanted), transpose(axesOf(placed()))));
    angles = add(angles, apply(toAngles, remaining));
  }
  const { origin, fast, slow } = placed();
  const shifts = apply(inverse(fromColumns(fast, slow, cross(fast, slow))), subtract(wanted.origin, origin));
  return [...shifts, ...angles, beamTilt];
}

/**
 * The model in which another ray, a unit vector in the laboratory, is the direct beam. Detector and crystal keep their
 * places relative to each other and to the axis, so the spots stay where they are and only their indices shift.
 */
export function withBeamAlong(model: Model, sweep: number, ray: Vec3): Model {
  const { beam, goniometer } = sweepOf(model, sweep).geometry;
  const { axis, mounting } = goniometer;
  const beamTilt = asin(dot(ray, axis)) - asin(dot(beam.direction, axis));
  // The headers fix the beam's azimuth about the axis, so everything else turns about the axis instead.
  const acrossAxis = (v: Vec3): Vec3 => subtract(v, scale(axis, dot(v, axis)));
  const swing = rotation(axis, atan2(dot(axis, cross(ray, beam.direction)), dot(acrossAxis(ray), beam.direction)));
  const corrections = model.corrections.map((values, s) => {
    if (values.length === 0) return values;
    const { detector } = corrected(model.headers[s], values);
    const swung = {
      ...detector,
      origin: apply(swing, detector.origin),
      fast: apply(swing, detector.fast),
      slow: apply(swing, detector.slow),
    };
    return correctionsFor(model.headers[s], swung, values[6] + beamTilt);
  });
  const inCrystalFrame = multiply(transpose(mounting), multiply(swing, mounting));
  return { ...model, corrections, orientation: multiply(inCrystalFrame, model.orientation) };
}

/** How far refinement has tilted things from the headers, in degrees. */
export interface Tilts {
  /** Towards the rotation axis. An origin that is off along the axis fits well once the beam is tilted to meet it. */
  beam: number;
  /** Relative to the beam. */
  detector: number;
}

export function tiltsOf({ corrections }: Model): Tilts {
  const instruments = corrections.filter((values) => values.length > 0);
  return {
    beam: Math.max(...instruments.map((c) => Math.abs(c[6]))) / DEGREE,
    detector: Math.max(...instruments.map((c) => norm([c[3], c[4], 0]))) / DEGREE,
  };
}

export function sweepOf(model: Model, s: number): SweepModel {
  const values = model.deviations[s];
  const knots = range(values.length / DEVIATIONS).map((k) => {
    const knot = values.slice(k * DEVIATIONS, (k + 1) * DEVIATIONS);
    const strain = matrixOf((i) => IDENTITY[i] + knot[3 + SYMMETRIC_PLACES[i]]);
    return multiply(turn(knot), multiply(strain, model.orientation));
  });
  return {
    geometry: corrected(model.headers[s], model.corrections[model.instrumentOf[s]]),
    knots: knots.length > 0 ? knots : [model.orientation],
  };
}

/** Takes a vector from the crystal's frame to the laboratory's, at a frame position. */
export const crystalToLab = ({ goniometer, scan }: SweepGeometry, z: number): Mat3 =>
  multiply(rotation(goniometer.axis, (scan.start + z * scan.step) * DEGREE), goniometer.mounting);

export const sweepsOf = (model: Model): SweepModel[] => model.headers.map((_, s) => sweepOf(model, s));

/** A belief that a parameter, less `other` if there is one, is now `value` too large. */
export interface Prior {
  parameter: number;
  other?: number;
  value: number;
  sigma: number;
}

export interface Parameters {
  count: number;
  priors: Prior[];
  /** The parameters that can move a sweep's spots, in rising order: all of them, or those near each knot. */
  affecting(sweep: number): { shared: number[]; knots: number[][] };
  shifted(shifts: ArrayLike<number>): Model;
}

/** The standard deviations of the priors. Angles are in radians. */
const PRIOR = {
  /** Of one step of the orientation and the metric: it only damps the step. */
  step: 0.1,
  /** Of the detector in its plane, in millimetres. */
  shift: 3,
  /**
   * Shares of the distance. For short data it trades against the cell's size, and small distortions of the detector,
   * which are not random, would decide it.
   */
  distance: 0.005,
  distanceIfShort: 0.0005,
  detectorTilt: 0.2 * DEGREE,
  turnAboutBeam: DEGREE,
  /** One frame cannot tell where the rotation axis lies on the detector, and would only mislead the other sweeps. */
  turnAboutBeamIfStill: 0.01 * DEGREE,
  beamTilt: 0.1 * DEGREE,
  /** Of the crystal at a knot, and from one knot to the next. */
  turn: 0.1 * DEGREE,
  turnPerKnot: 0.03 * DEGREE,
  strain: 1e-3,
  strainPerKnot: 1e-4,
  /** A sweep with one knot shares the cell of the others. */
  strainIfRigid: 1e-5,
};

/**
 * Headers are mostly right and crystals mostly still, but either can be off by degrees. So the priors on angles have
 * long tails, as Student's distribution has: they widen once the spots have pulled the angle away.
 */
const longTailed = (value: number, sigma: number): number => Math.sqrt(square(sigma) + square(value / 2));

const isTurn = (deviation: number): boolean => deviation % DEVIATIONS < 3;

/** The priors matter only where the spots say little. `isStill` says that they all lie on one frame. */
export function parametersOf(model: Model, freedoms: readonly Mat3[], isStill: boolean): Parameters {
  const priors: Prior[] = [];
  const next = (value: number, sigma: number): number => priors.push({ parameter: priors.length, value, sigma }) - 1;
  const crystal = range(3 + freedoms.length).map(() => next(0, PRIOR.step));
  const distanceShare = isShort(model.headers) ? PRIOR.distanceIfShort : PRIOR.distance;
  const instruments = model.corrections.map((values, s) => {
    const lengths = [PRIOR.shift, PRIOR.shift, distanceShare * detectorDistance(model.headers[s].detector)];
    const turnAboutBeam = isStill ? PRIOR.turnAboutBeamIfStill : PRIOR.turnAboutBeam;
    const angles = [PRIOR.detectorTilt, PRIOR.detectorTilt, turnAboutBeam, PRIOR.beamTilt];
    return values.map((value, i) => next(value, i < 3 ? lengths[i] : longTailed(value, angles[i - 3])));
  });
  const knots = model.deviations.map((values) => {
    const strain = values.length > DEVIATIONS ? PRIOR.strain : PRIOR.strainIfRigid;
    return values.map((value, i) => next(value, isTurn(i) ? longTailed(value, PRIOR.turn) : strain));
  });
  const count = priors.length;
  model.deviations.forEach((values, s) => {
    for (let i = DEVIATIONS; i < values.length; i++) {
      const value = values[i] - values[i - DEVIATIONS];
      const sigma = isTurn(i) ? longTailed(value, PRIOR.turnPerKnot) : PRIOR.strainPerKnot;
      priors.push({ parameter: knots[s][i], other: knots[s][i - DEVIATIONS], value, sigma });
    }
  });

  return {
    count,
    priors,
    affecting: (sweep) => ({
      shared: [...crystal, ...instruments[model.instrumentOf[sweep]]],
      knots: range(knots[sweep].length / DEVIATIONS).map((k) =>
        knots[sweep].slice(k * DEVIATIONS, (k + 1) * DEVIATIONS),
      ),
    }),
    shifted(shifts) {
      const strained = withMetric(model.orientation, (metric) =>
        matrixOf((i) => freedoms.reduce((total, freedom, k) => total + shifts[3 + k] * freedom[i], metric[i])),
      );
      return {
        ...model,
        orientation: multiply(turn([shifts[0], shifts[1], shifts[2]]), strained),
        corrections: model.corrections.map((values, s) => values.map((value, i) => value + shifts[instruments[s][i]])),
        deviations: model.deviations.map((values, s) => values.map((value, i) => value + shifts[knots[s][i]])),
      };
    },
  };
}
