// The parameters that refinement varies, what they mean, and what is believed of them beforehand.
import { range, sum } from '../../runtime/linalg.js';
import {
  DEGREE,
  IDENTITY,
  type Mat3,
  type Vec3,
  add,
  apply,
  cross,
  dot,
  inverse,
  matrixOf,
  multiply,
  norm,
  rotation,
  scale,
  subtract,
  unit,
} from '../../runtime/vec3.js';
import { metricOfBasis, symmetriseMetric } from '../crystal/unit-cell.js';
import type { SweepGeometry } from '../experiment.js';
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
const KNOT_SPACING = 15;
const MAX_KNOTS = 40;

/** Under 10° in all, the spots cannot tell a triclinic cell from errors in the detector's place. */
export const isShort = (headers: readonly SweepGeometry[]): boolean => sum(headers.map(sweepWidth)) < 10;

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

/** Lets each sweep turn a little from its stated mounting and, if `alongScan`, lets the crystal change as it turns. */
export function withDeviations(model: Model, alongScan: boolean): Model {
  const spacing = Math.max(KNOT_SPACING, sum(model.headers.map(sweepWidth)) / MAX_KNOTS);
  const deviations = model.headers.map((header, s) => {
    const spans = alongScan ? Math.round(sweepWidth(header) / spacing) : 0;
    const knots = spans > 0 ? spans + 1 : Number(model.headers.length > 1);
    return range(knots * DEVIATIONS).map((i) => model.deviations[s][i % DEVIATIONS] ?? 0);
  });
  return { ...model, deviations };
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

function turn([x, y, z]: readonly number[]): Mat3 {
  const angle = norm([x, y, z]);
  return angle === 0 ? IDENTITY : rotation(scale([x, y, z], 1 / angle), angle);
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

/**
 * How far refinement has tilted the beam or a detector from the headers, in degrees. A wrong origin fits well once
 * they are tilted by the angle at which that lattice point diffracts.
 */
export const tiltOf = ({ corrections }: Model): number =>
  Math.max(...corrections.flatMap((c) => [c[3], c[4], c[6]].map((angle = 0) => Math.abs(angle)))) / DEGREE;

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

/**
 * The priors matter only where the spots say little. That of the distance is tight for short data: there it trades
 * against the cell's size, and small distortions of the detector, which are not random, would decide it.
 */
export function parametersOf(model: Model, freedoms: readonly Mat3[]): Parameters {
  const priors: Prior[] = [];
  const next = (value: number, sigma: number): number => priors.push({ parameter: priors.length, value, sigma }) - 1;
  const crystal = range(3 + freedoms.length).map(() => next(0, 0.1));
  const instruments = model.corrections.map((values, s) => {
    const sigmas = [
      3,
      3,
      (isShort(model.headers) ? 0.0005 : 0.005) * detectorDistance(model.headers[s].detector),
      0.2 * DEGREE,
      0.2 * DEGREE,
      DEGREE,
      0.1 * DEGREE,
    ];
    return values.map((value, i) => next(value, sigmas[i]));
  });
  const knots = model.deviations.map((values) =>
    values.map((value, i) => next(value, i % DEVIATIONS < 3 ? 0.1 * DEGREE : values.length > DEVIATIONS ? 1e-3 : 1e-5)),
  );
  const count = priors.length;
  model.deviations.forEach((values, s) => {
    for (let i = DEVIATIONS; i < values.length; i++) {
      const sigma = i % DEVIATIONS < 3 ? 0.03 * DEGREE : 1e-4;
      priors.push({
        parameter: knots[s][i],
        other: knots[s][i - DEVIATIONS],
        value: values[i] - values[i - DEVIATIONS],
        sigma,
      });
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
