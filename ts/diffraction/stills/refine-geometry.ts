// Refines what the stills of a run share, the detector and the common cell, together with every crystal.
// A still has no axis. So only the beam's direction relative to the detector can be known, which the detector's shifts and
// tilts take up, and a change of the wavelength cannot be told from one of the cell's size.
import { basisOfCell, cellOfMetric, metricOfBasis, symmetriseMetric } from '../../crystal/unit-cell.js';
import { range, square, sum } from '../../numeric/linalg.js';
import { inner, solvePositive } from '../../numeric/matrix.js';
import { rotationVector } from '../../numeric/rotation-vectors.js';
import {
  DEGREE,
  type Mat3,
  apply,
  cross,
  fromColumns,
  inverse,
  matrixOf,
  multiply,
  subtract,
  transpose,
} from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type SweepGeometry, referencePanel } from '../experiment.js';
import { detectorDistance } from '../images/placement.js';
import { metricFreedoms } from '../indexing/crystal-block.js';
import { corrected } from '../indexing/instrument-blocks.js';
import { type PanelMotion, withPanelsMoved } from '../panels/motions.js';
import { SHARED_PARAMETERS } from './engines.js';
import {
  type Crystal,
  type FittedCrystal,
  type SpotErrors,
  type StillsModel,
  errorsOf,
  fitCrystals,
  isPlausibleCell,
} from './fit-crystals.js';
import { place } from './placed-spots.js';

/** The detector's three shifts and two tilts. Its turn about the beam would only turn every crystal. */
const DETECTOR_PARAMETERS = 5;

/** The standard deviations of the priors. They matter only where the spots say little. */
const PRIOR = {
  /** In millimetres. */
  shift: 3,
  /** Shares of the distance and of the metric. At low angles the two trade against each other. */
  distance: 0.003,
  metric: 0.03,
  tilt: 0.3 * DEGREE,
};
/** A step that ends further from the start than this comes from lattices that are wrong, and is not taken. */
const MOST_PRIOR_SIGMAS = 70;
/** Distortions of the detector do not average out, so more spots than this add nothing against the priors. */
const MOST_INDEPENDENT_SPOTS = 5000;
/** In χ²: what a dozen parameters gain on spots that fit already stays well below this. */
const GAIN_BY_CHANCE = 100;
/** For the derivatives of the detector's motion, in millimetres and radians. */
const SMALL_STEP = 1e-6;

const basisOfMetric = (metric: Mat3): Mat3 => basisOfCell(cellOfMetric(metric));

/** The shift and the turn about the sample that take one geometry's detector to the other's. */
function motionBetween(from: SweepGeometry, to: SweepGeometry): number[] {
  const [before, after] = [from, to].map(({ detector }) => referencePanel(detector));
  const [axesBefore, axesAfter] = [before, after].map(({ fast, slow }) => fromColumns(fast, slow, cross(fast, slow)));
  const turn = multiply(axesAfter, inverse(axesBefore));
  return [...subtract(after.origin, apply(turn, before.origin)), ...rotationVector(turn)];
}

/** The sum of the crystals' normal equations, and the number of their spots. */
export interface SharedEquations {
  normal: Float64Array;
  spots: number;
}

export function sumOfEquations(parts: readonly SharedEquations[]): SharedEquations {
  const normal = new Float64Array(square(SHARED_PARAMETERS + 1));
  for (const part of parts) part.normal.forEach((value, i) => (normal[i] += value));
  return { normal, spots: sum(parts.map(({ spots }) => spots)) };
}

export const equationsOf = (crystals: readonly FittedCrystal[]): SharedEquations =>
  sumOfEquations(crystals.map(({ normal, spots }) => ({ normal, spots: spots.length })));

/** Where refinement starts and what its priors are centred on, and how far it has come. It may be stored. */
export interface Calibration {
  header: SweepGeometry;
  metric: Mat3;
  /** The changes of the metric that keep its symmetry. */
  freedoms: Mat3[];
  /** The detector's, and then a multiple of each freedom. */
  parameters: number[];
  /** Of the header's panels against each other, if they have been refined. */
  panelMotions?: PanelMotion[];
  errors: SpotErrors;
}

/** The cell is held to `rotations`, which act on its Miller indices. */
export function startCalibration(
  header: SweepGeometry,
  cell: Mat3,
  rotations: readonly Mat3[],
  errors: SpotErrors,
): Calibration {
  const metric = symmetriseMetric(metricOfBasis(cell), rotations);
  const freedoms = metricFreedoms({ orientation: inverse(basisOfMetric(metric)), rotations });
  return { header, metric, freedoms, parameters: range(DETECTOR_PARAMETERS + freedoms.length).map(() => 0), errors };
}

export function modelOf({ header, metric, freedoms, parameters, panelMotions = [], errors }: Calibration): StillsModel {
  const detector = withPanelsMoved(header.detector, panelMotions);
  const strained = matrixOf(
    (i) => metric[i] + sum(freedoms.map((freedom, k) => parameters[DETECTOR_PARAMETERS + k] * freedom[i])),
  );
  return {
    geometry: corrected({ ...header, detector }, [...parameters.slice(0, DETECTOR_PARAMETERS), 0], 0),
    cell: basisOfMetric(strained),
    errors,
  };
}

/** For each parameter, what a unit of it changes the engine's shared parameters by. */
function derivativesOf(calibration: Calibration): number[][] {
  const { geometry, cell } = modelOf(calibration);
  const ofDetector = range(DETECTOR_PARAMETERS).map((k) => {
    const parameters = calibration.parameters.map((value, i) => value + (i === k ? SMALL_STEP : 0));
    const motion = motionBetween(geometry, modelOf({ ...calibration, parameters }).geometry);
    return [...motion.map((value) => value / SMALL_STEP), 0, 0, 0, 0, 0, 0];
  });
  const toCartesian = inverse(cell);
  const ofCell = calibration.freedoms.map((freedom) => {
    const strain = multiply(multiply(toCartesian, freedom), transpose(toCartesian));
    // The reciprocal lattice shrinks as the cell grows.
    return [0, 0, 0, 0, 0, 0, ...[0, 4, 8, 1, 2, 5].map((i) => -strain[i] / 2)];
  });
  return [...ofDetector, ...ofCell];
}

/** One Gauss–Newton step. Headers can be far off, so the priors widen once the spots have pulled a parameter away. */
function gaussNewton(
  calibration: Calibration,
  { normal, spots }: SharedEquations,
): { after: number[]; isPlausible: boolean; gain: number } | undefined {
  const { header, freedoms, parameters } = calibration;
  const distance = PRIOR.distance * detectorDistance(header.detector);
  const sigmas = [PRIOR.shift, PRIOR.shift, distance, PRIOR.tilt, PRIOR.tilt, ...freedoms.map(() => PRIOR.metric)];
  const weights = sigmas.map((sigma, i) => 1 / (square(sigma) + square(parameters[i] / 2)));
  const trust = Math.min(1, MOST_INDEPENDENT_SPOTS / spots);
  const derivatives = derivativesOf(calibration);
  const rows = range(SHARED_PARAMETERS + 1).map((i) => normal.subarray(i * (SHARED_PARAMETERS + 1)));
  const products = derivatives.map((derivative) => rows.map((row) => trust * inner(derivative, row)));
  const matrix = derivatives.flatMap((derivative, i) =>
    products.map((product, j) => inner(derivative, product) + (i === j ? weights[i] : 0)),
  );
  const gradient = products.map((product, i) => product[SHARED_PARAMETERS] + weights[i] * parameters[i]);
  const step = solvePositive(matrix, gradient);
  if (!step) return undefined;
  const after = parameters.map((value, i) => value - step[i]);
  const isPlausible = after.every((value, i) => Math.abs(value) < MOST_PRIOR_SIGMAS * sigmas[i]);
  return { after, isPlausible, gain: inner(step, gradient) / trust };
}

export function stepped(calibration: Calibration, equations: SharedEquations): Calibration {
  const step = gaussNewton(calibration, equations);
  if (!step?.isPlausible) return calibration;
  const next = { ...calibration, parameters: step.after };
  return isPlausibleCell(modelOf(next).cell) ? next : calibration;
}

/** By how much a step would lower the χ² of each spot; 0 if the gain in all could be chance. */
export function misfitOf(calibration: Calibration, equations: SharedEquations): number {
  const gain = gaussNewton(calibration, equations)?.gain ?? 0;
  return gain > GAIN_BY_CHANCE ? gain / equations.spots : 0;
}

export interface Calibrated {
  calibration: Calibration;
  crystals: FittedCrystal[];
}

/** The crystals with their shots placed by another geometry. They keep their indices. */
export async function placedAgain(
  runtime: Runtime,
  { geometry }: StillsModel,
  crystals: readonly Crystal[],
): Promise<Crystal[]> {
  const shots = await place(
    runtime,
    geometry,
    crystals.map(({ shot }) => shot),
  );
  return crystals.map((crystal, n) => ({ ...crystal, shot: shots[n], earlier: crystal.shot.vectors }));
}

/** The crystals' shots are placed by the calibration's geometry, before and after. */
export async function refineGeometry(
  runtime: Runtime,
  start: Calibration,
  given: readonly Crystal[],
  rounds: number,
): Promise<Calibrated> {
  let calibration = start;
  let crystals = await fitCrystals(runtime, modelOf(calibration), given, 2);
  for (let round = 0; round < rounds && crystals.length > 0; round++) {
    calibration = { ...stepped(calibration, equationsOf(crystals)), errors: errorsOf(modelOf(calibration), crystals) };
    const model = modelOf(calibration);
    crystals = await fitCrystals(runtime, model, await placedAgain(runtime, model, crystals), 2);
  }
  return { calibration, crystals };
}
