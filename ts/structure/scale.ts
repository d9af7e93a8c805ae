// The fit of the overall scale, the anisotropic B and the bulk solvent to the working set.
import type { SpaceGroup } from '../crystal/space-group.js';
import type { UnitCell } from '../crystal/unit-cell.js';
import { range, sum } from '../numeric/linalg.js';
import { exp, log } from '../numeric/math.js';
import { inverse, matrixOf, multiply, transpose } from '../numeric/vec3.js';
import type { DeviceArray } from '../runtime/device-array.js';
import type { Owned } from '../runtime/runtime.js';
import type { Crystal, ModelFactors } from './crystal.js';
import { applyScaleEngine, fitScalesEngine } from './engines.js';
import { toCartesian } from './grid.js';
import { workingRows } from './reflections.js';
import type { Scale, RFactors } from './result-schemas.js';
import type { ErrorModel } from './sigma-a.js';
import type { TwinDomain } from './twin-domain.js';

const TENSOR_PLACES = [0, 4, 8, 1, 2, 5];
/** Residuals count less beyond this times their mean size, which is about their median. */
const ROBUST = 0.7;
const SOLVENT_STARTS = [0.2, 0.35, 0.5].flatMap((kSol) => [25, 80].map((bSol) => [0, kSol, bSol, 0, 0, 0, 0, 0, 0]));
const COARSE_ROWS = 2000;

/** An orthonormal basis of the tensors that a group leaves unchanged, each as its six elements. */
export function symmetricTensors(cell: UnitCell, group: SpaceGroup): number[][] {
  const frame = toCartesian(cell);
  const turns = group.operators
    .slice(0, group.primitiveOperators)
    .map(({ rotation }) => multiply(multiply(frame, rotation), inverse(frame)));
  const basis: number[][] = [];
  for (const place of TENSOR_PLACES) {
    const unit = matrixOf((i) => Number(i === place || 3 * (i % 3) + Math.floor(i / 3) === place));
    const images = turns.map((turn) => multiply(multiply(turn, unit), transpose(turn)));
    let mean = TENSOR_PLACES.map((i) => sum(images.map((image) => image[i])) / images.length);
    for (const other of basis) {
      const overlap = sum(mean.map((value, i) => value * other[i]));
      mean = mean.map((value, i) => value - overlap * other[i]);
    }
    const length = Math.sqrt(sum(mean.map((value) => value * value)));
    if (length > 0.05) basis.push(mean.map((value) => (Math.abs(value) < 1e-9 ? 0 : value / length)));
  }
  return basis;
}

const parametersOf = ({ kOverall, kSol, bSol, bOverall }: Scale): number[] => [log(kOverall), kSol, bSol, ...bOverall];

/**
 * Without a `start`, several solvent models are first fitted side by side to a sample of the data. The fit is robust
 * (weights 1/√(1 + (r/c)²), c near the median residual) unless `robust` is false, when it is plain least squares.
 * `amplitudes` stand in for the observed ones.
 */
export async function fitScale(
  crystal: Crystal,
  { fCalc, fMask }: ModelFactors,
  options: { start?: Scale; robust?: boolean; amplitudes?: Float32Array } = {},
): Promise<Scale> {
  const { runtime, data, hkl, reciprocal } = crystal;
  const fObs = options.amplitudes ?? crystal.fObs;
  const directions = [
    ...range(3).map((p) => range(9).map((q) => Number(p === q))),
    ...symmetricTensors(data.cell, data.spaceGroup).map((tensor) => [0, 0, 0, ...tensor]),
  ];
  const fit = async (starts: number[][], rows: DeviceArray<'i32'> | Int32Array, first: boolean): Promise<number[]> => {
    const robust = options.robust === false ? 0 : ROBUST;
    const params = {
      reciprocal,
      starts,
      directions,
      rescale: first,
      robust,
      steps: first ? 12 : 30,
      tolerance: first ? 1e-3 : 1e-6,
    };
    const { fits } = await runtime.call(fitScalesEngine, params, { hkl, fObs, fCalc, fMask, rows });
    const results = starts.map((_, i) => fits.slice(11 * i, 11 * i + 11));
    return results.reduce((best, other) => (other[10] < best[10] ? other : best)).slice(0, 9);
  };
  let start = options.start && parametersOf(options.start);
  if (!start) {
    const working = workingRows(data);
    const stride = Math.ceil(working.length / COARSE_ROWS);
    start = await fit(
      SOLVENT_STARTS,
      new Int32Array(Math.ceil(working.length / stride) || 0).map((_, i) => working[i * stride]),
      true,
    );
  }
  const [logK, kSol, bSol, ...bOverall] = await fit([start], crystal.working, false);
  return { kOverall: exp(logK), kSol, bSol, bOverall };
}

/** For each reflection, on the backend: F_model = kOverall·(F_calc + kMask·F_mask). */
export const applyScale = (
  { runtime, hkl, reciprocal }: Crystal,
  { fCalc, fMask }: ModelFactors,
  scale: Scale,
): Promise<Owned<Record<'fModel' | 'kOverall' | 'kMask', DeviceArray<'f32'>>>> =>
  runtime.call(applyScaleEngine, { reciprocal, scale: parametersOf(scale) }, { hkl, fCalc, fMask });

/** A scaled model, on the host. */
export interface Scaled extends RFactors {
  scale: Scale;
  fCalc: Float32Array;
  fModel: Float32Array;
  /** With the twin added, if it is `twinned`. */
  amplitudes: Float32Array;
  /** From a twin's refinement: its domains, and for the maps one domain's share of the observations and its errors. */
  twinned?: { domains: TwinDomain[]; detwinned: Float32Array; errors: ErrorModel };
}
