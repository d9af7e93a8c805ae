// Anisotropy: how the fall-off of the intensities, and so the resolution, depend on direction.
import { laueRotations } from '../../../crystal/space-group.js';
import { basisOfCell } from '../../../crystal/unit-cell.js';
import { clamp, range, square } from '../../../numeric/linalg.js';
import { cos, exp } from '../../../numeric/math.js';
import { eigensystem, inner, matrixOf as rowsOf, solvePositive } from '../../../numeric/matrix.js';
import {
  DEGREE,
  apply,
  column,
  dot,
  inverse,
  matrixOf,
  multiply,
  norm,
  transpose,
  unit,
  type Mat3,
  type Vec3,
} from '../../../numeric/vec3.js';
import { MERGED, MERGED_WIDTH } from '../engines.js';
import type { Merged, WilsonCurve } from '../merged.js';
import type { Setting } from '../setting.js';
import { resolutionLimit } from '../statistics.js';
import type { Anisotropy } from './result-schemas.js';

/** These fix a difference in B to a few tenths of an Å² at 2 Å. */
const MOST_FITTED = 3000;
const LEAST_FITTED = 200;
const SHELLS = 10;
const MOST_STEPS = 12;
/** No intensity counts as more than this many times the expected one. */
const GREATEST_RATIO = 8;
/** An axis's limit comes from the first of these cones, by half-angle in degrees, that holds enough reflections. */
const CONE = { halfAngles: [20, 35], least: 60, mostSearched: 20_000, inShell: 30, mostShells: 20 };

// prettier-ignore
const TRACELESS: Mat3[] = [
  [1, 0, 0, 0, 1, 0, 0, 0, -2], [1, 0, 0, 0, -1, 0, 0, 0, 0],
  [0, 1, 0, 1, 0, 0, 0, 0, 0], [0, 0, 1, 0, 0, 0, 1, 0, 0], [0, 0, 0, 0, 0, 1, 0, 1, 0],
];

/** From Miller indices to the Cartesian scattering vector. */
const toScattering = ({ cell }: Setting): Mat3 => inverse(basisOfCell(cell));

function cartesianRotations(setting: Setting): Mat3[] {
  const [there, back] = [toScattering(setting), basisOfCell(setting.cell)];
  return laueRotations(setting.group).map((rotation) => multiply(there, multiply(rotation, back)));
}

/** The tensors without a trace that have the crystal's symmetry, orthogonal to each other. A cubic crystal has none. */
function allowedTensors(rotations: readonly Mat3[]): Mat3[] {
  const allowed: Mat3[] = [];
  for (const tensor of TRACELESS) {
    const images = rotations.map((rotation) => multiply(rotation, multiply(tensor, transpose(rotation))));
    let mean = matrixOf((i) => images.reduce((total, image) => total + image[i], 0) / images.length);
    for (const other of allowed) {
      const share = inner(mean, other) / inner(other, other);
      mean = matrixOf((i) => mean[i] - share * other[i]);
    }
    if (inner(mean, mean) > 1e-4) allowed.push(mean);
  }
  return allowed;
}

/** The mean intensity of any reflection: the Wilson curve times exp(level of its shell − sᵀ·B·s/2). */
export class IntensityModel {
  /** How far the tensor is from zero, as a χ². */
  significance = 0;
  private readonly tensors: Mat3[];
  /** The shells' levels, then the tensors' coefficients in Å². */
  private readonly parameters: Float64Array;
  private readonly toScattering: Mat3;
  private readonly shellWidth: number;
  tensor = matrixOf(() => 0);

  constructor(
    private readonly merged: Merged,
    private readonly wilson: WilsonCurve,
    setting: Setting,
  ) {
    this.tensors = allowedTensors(cartesianRotations(setting));
    this.parameters = new Float64Array(SHELLS + this.tensors.length);
    this.toScattering = toScattering(setting);
    this.shellWidth = merged.extent()[1] / SHELLS;
    if (this.tensors.length > 0 && merged.count >= LEAST_FITTED) this.fit();
  }

  expected(row: number): number {
    const { merged } = this;
    const s = apply(this.toScattering, merged.index(row));
    const isotropic = merged.at(row, MERGED.epsilon) * this.wilson.at(merged.at(row, MERGED.inverseDSquared));
    return isotropic * exp(this.parameters[this.shellOf(row)] - dot(s, apply(this.tensor, s)) / 2);
  }

  private shellOf(row: number): number {
    return Math.min(SHELLS - 1, Math.floor(this.merged.at(row, MERGED.inverseDSquared) / this.shellWidth));
  }

  /** By Fisher's scoring: an intensity scatters by its expected size, √2 times that if centric, and by its error. */
  private fit(): void {
    const { merged, tensors, parameters } = this;
    const rows = merged.sample(MOST_FITTED).filter((row) => !merged.at(row, MERGED.absent));
    const terms = rows.map((row) => {
      const s = apply(this.toScattering, merged.index(row));
      return tensors.map((tensor) => -dot(s, apply(tensor, s)) / 2);
    });
    const size = parameters.length;
    for (let step = 0; step < MOST_STEPS; step++) {
      const [normal, gradient] = [new Float64Array(size * size), new Float64Array(size)];
      let chiSquared = 0;
      rows.forEach((row, n) => {
        const expected = this.expected(row);
        const noise = merged.at(row, MERGED.sigma) / expected;
        const weight = 1 / (1 + merged.at(row, MERGED.centric) + square(noise));
        const residual = Math.min(merged.at(row, MERGED.intensity) / expected, GREATEST_RATIO + 4 * noise) - 1;
        const shell = this.shellOf(row);
        chiSquared += weight * square(residual);
        gradient[shell] += weight * residual;
        normal[shell * size + shell] += weight;
        for (let i = 0; i < tensors.length; i++) {
          const at = (SHELLS + i) * size;
          gradient[SHELLS + i] += weight * terms[n][i] * residual;
          normal[at + shell] += weight * terms[n][i];
          for (let j = 0; j <= i; j++) normal[at + SHELLS + j] += weight * terms[n][i] * terms[n][j];
        }
      });
      // An empty shell keeps its level.
      for (let i = 0; i < size; i++) normal[i * size + i] += i < SHELLS ? 1 : 1e-4;
      const shifts = solvePositive(normal, gradient);
      if (!shifts) return;
      const dispersion = Math.max(1, chiSquared / rows.length);
      shifts.forEach((shift, i) => (parameters[i] += i < SHELLS ? clamp(shift, -1, 1) : shift));
      this.tensor = matrixOf((at) => tensors.reduce((total, own, i) => total + parameters[SHELLS + i] * own[at], 0));
      this.significance = this.chiSquaredOfTensor(normal) / dispersion;
      if (inner(shifts, gradient) < 2 * size * dispersion) return;
    }
  }

  /** With the shells' levels free to follow. `normal` holds its lower triangle. */
  private chiSquaredOfTensor(normal: Float64Array): number {
    const size = this.parameters.length;
    const places = range(this.tensors.length).map((i) => SHELLS + i);
    const pull = (j: number): number =>
      places.reduce((total, i) => total + this.parameters[i] * normal[Math.max(i, j) * size + Math.min(i, j)], 0);
    const own = places.reduce((total, i) => total + this.parameters[i] * pull(i), 0);
    return range(SHELLS).reduce((left, shell) => left - square(pull(shell)) / normal[shell * size + shell], own);
  }
}

/** The tensor's principal directions. Where symmetry fixes them, or leaves them free, they are the reciprocal axes. */
function principalDirections(tensor: Mat3, setting: Setting): Vec3[] {
  const axes = range(3).map((i) => unit(column(toScattering(setting), i)));
  if (setting.group.number > 15 && !setting.group.name.endsWith(':R')) return axes;
  const { vectors } = eigensystem(rowsOf(3, 3, (i, j) => tensor[3 * i + j]));
  const left = vectors.map(([x, y, z]): Vec3 => [x, y, z]);
  return axes.map((axis) => {
    left.sort((u, v) => Math.abs(dot(v, axis)) - Math.abs(dot(u, axis)));
    const nearest = left.shift()!;
    return dot(nearest, axis) < 0 ? [-nearest[0], -nearest[1], -nearest[2]] : nearest;
  });
}

/** As `c*` or `0.82a*−0.57c*`, in unit vectors along the reciprocal axes. */
function directionText(direction: Vec3, setting: Setting): string {
  const indices = apply(basisOfCell(setting.cell), direction);
  const parts = indices.map((index, i) => index * norm(column(toScattering(setting), i))) as unknown as Vec3;
  const terms = unit(parts).flatMap((part, i) => (Math.abs(part) < 0.15 ? [] : [{ part, axis: `${'abc'[i]}*` }]));
  if (terms.length === 1) return terms[0].axis;
  return terms
    .map(({ part, axis }, i) => `${part < 0 ? '−' : i > 0 ? '+' : ''}${Math.abs(part).toFixed(2)}${axis}`)
    .join('');
}

/** For each of the rows, the greatest squared cosine of its angle to a direction. `forms` give the components along them. */
function squaredCosinesOf({ values }: Merged, rows: readonly number[], forms: Float64Array): Float64Array {
  const squares = new Float64Array(rows.length);
  for (let i = 0; i < rows.length; i++) {
    const at = rows[i] * MERGED_WIDTH;
    let most = 0;
    for (let f = 0; f < forms.length; f += 3) {
      const along =
        forms[f] * values[at + MERGED.h] + forms[f + 1] * values[at + MERGED.k] + forms[f + 2] * values[at + MERGED.l];
      if (along * along > most) most = along * along;
    }
    squares[i] = most / values[at + MERGED.inverseDSquared];
  }
  return squares;
}

/** Those of the rows that are near a direction or any of its symmetric images. */
function coneAround(merged: Merged, rows: readonly number[], direction: Vec3, setting: Setting): Merged | undefined {
  const onIndices = transpose(toScattering(setting));
  const images: Vec3[] = [];
  for (const image of cartesianRotations(setting).map((rotation) => apply(rotation, direction)))
    if (!images.some((other) => Math.abs(dot(other, image)) > 0.999)) images.push(image);
  const forms = Float64Array.from(images.flatMap((image) => apply(onIndices, image)));
  const squaredCosines = squaredCosinesOf(merged, rows, forms);
  for (const halfAngle of CONE.halfAngles) {
    const least = square(cos(halfAngle * DEGREE));
    const inside = rows.filter((_, i) => squaredCosines[i] > least);
    if (inside.length >= CONE.least) return merged.copyOf(inside);
  }
  return undefined;
}

/** `merged` must reach to the edge of the data, as the best direction goes beyond the overall limit. */
export function describeAnisotropy(
  merged: Merged,
  { tensor, significance }: IntensityModel,
  setting: Setting,
  ccHalfLimit: number,
): Anisotropy {
  const directions = principalDirections(tensor, setting);
  const factors = directions.map((direction) => dot(direction, apply(tensor, direction)));
  const rows = merged.sample(CONE.mostSearched);
  const axes = directions.map((direction, i) => {
    const cone = coneAround(merged, rows, direction, setting);
    const limit = cone && resolutionLimit(cone, ccHalfLimit, Math.min(CONE.mostShells, cone.count / CONE.inShell));
    const isKnown = cone && limit && limit.by !== 'none';
    return {
      direction: directionText(direction, setting),
      b: factors[i] - Math.min(...factors),
      dMin: isKnown ? 1 / Math.sqrt(Math.min(limit.inverseDSquared, cone.extent()[1])) : NaN,
      atEdge: limit?.by === 'edge',
    };
  });
  return { deltaB: Math.max(...factors) - Math.min(...factors), chiSquared: significance, axes };
}
