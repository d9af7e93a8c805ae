// Refines beam, detector and crystal against the spots' positions and angles, by reweighted Gauss–Newton steps.
// The engine sums derivatives by raw vectors and matrices; the chain rule to the model's parameters is applied here.
import { median, square, sum } from '../../numeric/linalg.js';
import { solvePositive } from '../../numeric/matrix.js';
import { scale } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type Experiment, referencePanel } from '../experiment.js';
import { planeOf } from '../panel-plane.js';
import { knotBefore, modelParams, mountedKnots } from '../sweep-model.js';
import type { Curvature } from './cell-errors.js';
import { metricFreedoms } from './crystal-block.js';
import { NORMAL_COLUMNS, normalEquationsEngine } from './engines.js';
import { type Model, sweepOf } from './model.js';
import type { IndexedObservations } from './observations.js';
import { type Parameters, parametersOf } from './parameters.js';

export interface Fit {
  model: Model;
  /** The spots that were not rejected. */
  inliers: number;
  /** The inliers' root-mean-square residuals: x and y in pixels, z in frames. */
  rmsd: [number, number, number];
  /** Robust widths of the residuals, in the same units. */
  spread: [number, number, number];
  /** For each sweep, three for each observation. */
  residuals: Float64Array[];
  /** Before the last step, if there was one. */
  curvature?: Curvature;
}

const RAW = NORMAL_COLUMNS - 1;
/** χ² of three residuals beyond which a spot is an outlier. Real residuals have longer tails than a Gaussian. */
const REJECT = 30;
const ROBUSTNESS = 9;
const MAD_TO_SIGMA = 1.4826;

/** Runs of spots close enough in angle to share the weights of two knots. */
function segmentsOf({ positions }: IndexedObservations, sweep: Experiment): Int32Array {
  const longest = sweep.geometry.scan.frames / (4 * (sweep.crystal.knots.length - 1));
  const starts = [0];
  for (let n = 1; n < positions.length / 3; n++) {
    const start = starts[starts.length - 1];
    if (n - start >= 400 || positions[3 * n + 2] - positions[3 * start + 2] > longest) starts.push(n);
  }
  return Int32Array.from(positions.length > 0 ? [...starts, positions.length / 3] : starts);
}

interface Column {
  parameter: number;
  /** The derivatives of the raw quantities. */
  values: Float64Array;
  /** Where they are not zero: a parameter moves either the crystal or the instrument. */
  first: number;
  end: number;
}

/** For each segment, how the parameters move the raw quantities. By differences, as the model is nearly linear. */
function columnsOf(
  model: Model,
  parameters: Parameters,
  s: number,
  positions: Float64Array,
  segments: Int32Array,
): Column[][] {
  const STEP = 1e-7;
  const rawOf = (sweep: Experiment): number[] => {
    const { beam, detector } = sweep.geometry;
    const { origin, fast, slow } = planeOf(referencePanel(detector));
    return [...scale(beam.direction, 1 / beam.wavelength), ...origin, ...fast, ...slow, ...mountedKnots(sweep)];
  };
  const shifts = new Float64Array(parameters.count);
  const sweep = sweepOf(model, s);
  const here = rawOf(sweepOf(parameters.shifted(shifts), s));
  const differences = (moved: readonly number[]): number[] => {
    shifts.fill(0);
    for (const parameter of moved) shifts[parameter] = STEP;
    return rawOf(sweepOf(parameters.shifted(shifts), s)).map((value, i) => (value - here[i]) / STEP);
  };
  const { shared, knots } = parameters.affecting(s);
  const derivatives = shared.map((parameter) => ({ parameter, all: differences([parameter]) }));
  // A knot's parameters move only that knot, so one difference serves all the knots.
  const ofKnots = (knots[0] ?? []).map((_, i) => differences(knots.map((knot) => knot[i])));
  return Array.from(segments.subarray(1), (end, n) => {
    const z = (positions[3 * segments[n] + 2] + positions[3 * end - 1]) / 2;
    const [k, t] = knotBefore(sweep.crystal.knots.length, sweep.geometry.scan.frames, z);
    const columns: Column[] = [];
    for (const { parameter, all } of derivatives) {
      const values = new Float64Array(RAW);
      for (let i = 0; i < 9; i++) values[i] = (1 - t) * all[12 + 9 * k + i] + t * all[(t > 0 ? 21 : 12) + 9 * k + i];
      for (let i = 9; i < RAW; i++) values[i] = all[i - 9];
      const ofCrystal = values[0] !== 0 || values.subarray(1, 9).some((value) => value !== 0);
      columns.push({ parameter, values, first: ofCrystal ? 0 : 9, end: ofCrystal ? 9 : RAW });
    }
    for (let knot = k; knot < Math.min(k + 2, knots.length); knot++)
      knots[knot].forEach((parameter, n) => {
        const values = new Float64Array(RAW);
        for (let i = 0; i < 9; i++) values[i] = (knot === k ? 1 - t : t) * ofKnots[n][12 + 9 * knot + i];
        columns.push({ parameter, values, first: 0, end: 9 });
      });
    return columns;
  });
}

/** Adds Cᵀ·N·C to the lower triangle of the matrix, and likewise to the gradient. */
function addSegment(
  columns: readonly Column[],
  normal: Float64Array,
  matrix: Float64Array,
  gradient: Float64Array,
): void {
  const product = new Float64Array(NORMAL_COLUMNS);
  for (let a = 0; a < columns.length; a++) {
    const { parameter, first, end, values } = columns[a];
    for (let j = 0; j <= RAW; j++) {
      let total = 0;
      for (let i = first; i < end; i++) total += values[i] * normal[j * NORMAL_COLUMNS + i];
      product[j] = total;
    }
    gradient[parameter] += product[RAW];
    for (let b = 0; b <= a; b++) {
      const other = columns[b];
      let total = 0;
      for (let j = other.first; j < other.end; j++) total += product[j] * other.values[j];
      matrix[parameter * gradient.length + other.parameter] += total;
    }
  }
}

function gaussNewtonStep(
  { count, priors }: Parameters,
  columns: Column[][][],
  normals: Float64Array[],
): { shifts?: Float64Array; matrix: Float64Array } {
  const matrix = new Float64Array(count * count);
  const gradient = new Float64Array(count);
  columns.forEach((segments, s) =>
    segments.forEach((segment, n) =>
      addSegment(segment, normals[s].subarray(n * NORMAL_COLUMNS * NORMAL_COLUMNS), matrix, gradient),
    ),
  );
  for (const { parameter, other, value, sigma } of priors) {
    const weight = 1 / square(sigma);
    matrix[parameter * (count + 1)] += weight;
    gradient[parameter] -= weight * value;
    if (other === undefined) continue;
    matrix[other * (count + 1)] += weight;
    matrix[parameter * count + other] -= weight;
    gradient[other] += weight * value;
  }
  return { shifts: solvePositive(matrix, gradient), matrix };
}

/** The robust width on each axis, from a sample of the spots. */
function widths(residuals: Float64Array[]): [number, number, number] {
  const stride = 3 * Math.ceil(residuals.reduce((total, { length }) => total + length / 3, 1) / 1000);
  const width = (axis: number): number => {
    const sizes: number[] = [];
    for (const values of residuals) for (let i = axis; i < values.length; i += stride) sizes.push(Math.abs(values[i]));
    return MAD_TO_SIGMA * median(sizes);
  };
  return [width(0), width(1), width(2)];
}

/** `observations` has an entry for each sweep; it may be empty. */
export async function refine(
  runtime: Runtime,
  start: Model,
  observations: readonly IndexedObservations[],
  steps: number,
): Promise<Fit> {
  let model = start;
  const freedoms = model.crystals.map(metricFreedoms);
  const isStill =
    sum(observations.map(({ source }, s) => (source.length > 0 ? model.headers[s].scan.frames : 0))) === 1;
  const segments = observations.map((spots, s) => segmentsOf(spots, sweepOf(model, s)));
  const columns = observations.map(({ positions }, s) =>
    positions.length > 0 && steps > 0
      ? columnsOf(model, parametersOf(model, freedoms, isStill), s, positions, segments[s])
      : [],
  );
  using held = runtime.own(
    await Promise.all(
      observations.map(async ({ positions, hkl, sigmas }, s) => {
        const arrays = [
          runtime.upload('f64', positions),
          runtime.upload('i32', hkl),
          runtime.upload('f64', sigmas),
          runtime.upload('i32', segments[s]),
        ] as const;
        return Promise.all(arrays);
      }),
    ),
  );
  let curvature: Curvature | undefined;
  let scales = [1, 1, 1];
  let residuals: Float64Array[] = [];
  let deviations: Float64Array[] = [];
  for (let step = -1; step <= steps; step++) {
    // The first pass only learns the scales and the last only reports, so neither needs sums.
    const solving = step >= 0 && step < steps;
    const sums = await Promise.all(
      held.map(([spots, hkl, sigmas, segments], s) => {
        const sweep = sweepOf(model, s);
        const params = {
          model: modelParams(sweep.geometry),
          scales,
          robustness: ROBUSTNESS,
          reject: solving ? REJECT : -1,
        };
        return runtime.evaluate(normalEquationsEngine, params, {
          knots: mountedKnots(sweep),
          spots,
          hkl,
          sigmas,
          segments,
        });
      }),
    );
    residuals = sums.map((own) => own.residuals);
    deviations = sums.map((own) => own.deviations);
    // The floor keeps noiseless spots from making the weights infinite.
    scales = widths(deviations).map((width) => (width > 0.02 ? width : 0.02));
    if (!solving) continue;
    const parameters = parametersOf(model, freedoms, isStill);
    const { shifts, matrix } = gaussNewtonStep(
      parameters,
      columns,
      sums.map((own) => own.normals),
    );
    curvature = { parameters, matrix, cell: freedoms[0].map((_, i) => 3 + i) };
    const next = shifts && parameters.shifted(shifts);
    if (next?.crystals.every(({ orientation }) => orientation.every(Number.isFinite))) model = next;
  }

  const squares = [0, 0, 0];
  let inliers = 0;
  residuals.forEach((values, s) => {
    for (let i = 0; i < values.length; i += 3) {
      let chi2 = 0;
      for (let axis = 0; axis < 3; axis++) chi2 += square(deviations[s][i + axis] / scales[axis]);
      if (!(chi2 <= REJECT)) continue;
      inliers++;
      for (let axis = 0; axis < 3; axis++) squares[axis] += square(values[i + axis]);
    }
  });
  const rmsd = squares.map((total) => Math.sqrt(total / inliers)) as Fit['rmsd'];
  return { model, inliers, rmsd, spread: widths(residuals), residuals, curvature };
}
