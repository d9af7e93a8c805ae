// The likelihood target of rigid bodies: the working set's normalised amplitudes, and the bodies already placed.
import { clamp, square } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import { solvePositive } from '../../numeric/matrix.js';
import { Mirror } from '../../runtime/copies.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import { symmetryParams, toScattering } from '../grid.js';
import { rowsWhere, workingRows, type ReflectionData } from '../reflections.js';
import { symmetricTensors } from '../scale.js';
import { meanIntensity, wilsonShells } from '../shells.js';
import { packPoses, unpackPose, type Body, type Pose } from './body.js';
import { ROW, bodyFactorsEngine, refinePosesEngine, type SceneParams } from './engines.js';

export interface Scored extends Pose {
  /** The log-likelihood gain of this body and those placed before it, over Wilson's distribution. */
  llg: number;
  /** Of E_obs with the same bodies' E_calc. */
  correlation: number;
}

/** Rows as the engines take them, still without a body's norm. */
export interface Normalised {
  data: Pick<ReflectionData, 'cell' | 'spaceGroup'>;
  dMin: number;
  rows: Float32Array;
}

const [E_OBS, WEIGHT, VARIANCE, EXPLAINED, SOLVENT, DECAY, NORM, PLACED] = [3, 4, 5, 6, 7, 8, 9, 10];
const DECAY_PER_S2 = (2 * Math.PI * Math.PI) / 3;
/** Larger ones are far likelier to be faults than measurements. */
const LARGEST_E = 3.7;

/** A model in vacuum says little at low resolution, where the solvent cancels much of it (Babinet's principle). */
const solventFactor = (s2: number): number => Math.sqrt(1 - 0.95 * exp(-75 * s2));
export const sigmaAOf = ({ strength, rms }: Pick<Pose, 'strength' | 'rms'>, s2: number): number =>
  strength * solventFactor(s2) * exp(-DECAY_PER_S2 * rms * rms * s2);

/** For each of the chosen rows, what divides F into E: its resolution, its ε and the data's anisotropy. */
function expectedAmplitudes(data: ReflectionData, chosen: Int32Array, s2: Float64Array): Float64Array {
  const count = chosen.length;
  const [epsilon, f, factor] = [new Uint8Array(count), new Float32Array(count), new Float64Array(count).fill(1)];
  const tensors = symmetricTensors(data.cell, data.spaceGroup);
  const n = count < 300 || tensors.length < 2 ? 0 : tensors.length;
  const m = toScattering(data.cell);
  const forms = new Float64Array(n * count);
  for (let i = 0; i < count; i++) {
    const r = chosen[i];
    epsilon[i] = data.epsilon[r];
    f[i] = data.fObs[r];
    const h = data.hkl[3 * r];
    const k = data.hkl[3 * r + 1];
    const x = m[0] * h;
    const y = m[3] * h + m[4] * k;
    const z = m[6] * h + m[7] * k + m[8] * data.hkl[3 * r + 2];
    for (let p = 0; p < n; p++) {
      const t = tensors[p];
      const isotropic = ((t[0] + t[1] + t[2]) * s2[i]) / 3;
      forms[n * i + p] =
        t[0] * x * x + t[1] * y * y + t[2] * z * z + 2 * (t[3] * x * y + t[4] * x * z + t[5] * y * z) - isotropic;
    }
  }
  const shells = wilsonShells(s2);
  let mean = meanIntensity(shells, s2, f, epsilon);
  // Fisher scoring of Wilson's distribution. The forms have no isotropic part, so a small ridge holds that direction.
  for (let round = 0; n && round < 3; round++) {
    const [normal, slope] = [new Float64Array(n * n), new Float64Array(n)];
    for (let i = 0; i < count; i++) {
      const excess = Math.min((f[i] * f[i]) / (epsilon[i] * mean[i]), 8) - 1;
      for (let p = 0; p < n; p++) {
        slope[p] += excess * forms[n * i + p];
        for (let q = 0; q <= p; q++)
          normal[n * p + q] += forms[n * i + p] * forms[n * i + q] + (p === q ? 1e-4 * s2[i] * s2[i] : 0);
      }
    }
    const step = solvePositive(normal, slope) ?? slope.fill(0);
    for (let i = 0; i < count; i++) {
      let change = 0;
      for (let p = 0; p < n; p++) change += step[p] * forms[n * i + p];
      factor[i] *= exp(clamp(change, -2, 2) / 2);
      f[i] = data.fObs[chosen[i]] / factor[i];
    }
    mean = meanIntensity(shells, s2, f, epsilon);
  }
  return factor.map((value, i) => value * Math.sqrt(epsilon[i] * mean[i]));
}

/** The working set to `dMin`. */
export function normalise(data: ReflectionData, dMin: number): Normalised {
  const chosen = workingRows(data, (1 + 1e-9) / (dMin * dMin));
  const s2 = new Float64Array(chosen.length).map((_, i) => data.s2[chosen[i]]);
  const expected = expectedAmplitudes(data, chosen, s2);
  const rows = new Float32Array(ROW * chosen.length);
  for (let i = 0, at = 0; i < chosen.length; i++, at += ROW) {
    const r = chosen[i];
    const weight = data.centric[r] ? 0.5 : 1;
    for (let axis = 0; axis < 3; axis++) rows[at + axis] = data.hkl[3 * r + axis];
    rows[at + E_OBS] = Math.min(data.fObs[r] / expected[i], LARGEST_E / Math.sqrt(weight));
    rows[at + WEIGHT] = weight;
    // Errors of measurement are already within the mean of E² = 1, so they limit what a model can explain.
    rows[at + VARIANCE] = 1;
    rows[at + SOLVENT] = solventFactor(s2[i]) / Math.sqrt(1 + 2 * weight * square(data.sigma[r] / expected[i]));
    rows[at + DECAY] = DECAY_PER_S2 * s2[i];
    rows[at + NORM] = 1 / Math.sqrt(data.epsilon[r] * data.spaceGroup.primitiveOperators);
  }
  return { data, dMin, rows };
}

/** The same to a lower resolution. */
export function truncate({ data, dMin, rows }: Normalised, limit: number): Normalised {
  if (limit <= dMin) return { data, dMin, rows };
  const kept = rowsWhere(rows.length / ROW, (i) => rows[ROW * i + DECAY] * limit * limit <= DECAY_PER_S2);
  const fewer = new Float32Array(ROW * kept.length);
  for (let i = 0; i < kept.length; i++) for (let j = 0; j < ROW; j++) fewer[ROW * i + j] = rows[ROW * kept[i] + j];
  return { data, dMin: limit, rows: fewer };
}

/** The same in another group of their point group. */
export const inGroup = (normalised: Normalised, spaceGroup: ReflectionData['spaceGroup']): Normalised => ({
  ...normalised,
  data: { cell: normalised.data.cell, spaceGroup },
});

/** The resolution that `count` working reflections reach. */
export function resolutionOfCount({ s2, free, dMin }: ReflectionData, count: number): number {
  const BINS = 1024;
  const counts = new Int32Array(BINS + 1);
  for (let r = 0; r < s2.length; r++) counts[Math.floor(s2[r] * dMin * dMin * BINS)] += 1 - free[r];
  for (let bin = 0, total = 0; bin < BINS; bin++)
    if ((total += counts[bin]) >= count) return dMin * Math.sqrt(BINS / (bin + 1));
  return dMin;
}

function rowsFor(normalised: Float32Array, power: Float32Array, limit: number): Float32Array {
  const rows = normalised.slice();
  const last = power.length - 1;
  for (let at = 0; at < rows.length; at += ROW) {
    const place = Math.min((Math.sqrt(rows[at + DECAY] / DECAY_PER_S2) / limit) * last, last - 1e-6);
    const shell = Math.floor(place);
    rows[at + NORM] /= Math.sqrt(power[shell] + (place - shell) * (power[shell + 1] - power[shell]) + 1e-30);
  }
  return rows;
}

export interface Refinement {
  steps: number;
  /** The greatest strength, if the strength and the rms are to be refined too. */
  mostStrength?: number;
  /** A pose is left once a step would gain less than this. */
  tolerance?: number;
}

/** One body to be placed against some reflections. Close it to free its rows. */
export class Target implements Disposable {
  readonly params: SceneParams;

  private constructor(
    readonly runtime: Runtime,
    readonly normalised: Normalised,
    readonly body: Body,
    readonly rows: DeviceArray<'f32'>,
    /** Whether there are bodies beside it, which fix the origin. */
    readonly accompanied: boolean,
    /** Spreads orientations and poses over the devices. */
    readonly mirror: Mirror,
  ) {
    const { cell, spaceGroup } = normalised.data;
    this.params = { symmetry: symmetryParams(spaceGroup), reciprocal: toScattering(cell), shape: body.shape };
  }

  static async open(
    runtime: Runtime,
    normalised: Normalised,
    body: Body,
    placed: readonly { body: Body; pose: Pose }[] = [],
    mirror = new Mirror([runtime]),
  ): Promise<Target> {
    const { cell, spaceGroup } = normalised.data;
    const scene = { symmetry: symmetryParams(spaceGroup), reciprocal: toScattering(cell) };
    const parts = await Promise.all(
      placed.map(({ body: other, pose }) =>
        runtime.evaluate(
          bodyFactorsEngine,
          { ...scene, shape: other.shape },
          {
            rows: rowsFor(normalised.rows, other.power, other.limit),
            transform: other.transform,
            pose: packPoses([pose]),
          },
        ),
      ),
    );
    const rows = rowsFor(normalised.rows, body.power, body.limit);
    for (const { part } of parts) {
      for (let i = 0, at = 0; i < part.length; i += 3, at += ROW) {
        rows[at + PLACED] += part[i];
        rows[at + PLACED + 1] += part[i + 1];
        rows[at + EXPLAINED] += part[i + 2];
      }
    }
    return new Target(runtime, normalised, body, await runtime.upload('f32', rows), placed.length > 0, mirror);
  }

  [Symbol.dispose](): void {
    this.mirror.free(this.rows);
  }

  /** Every pose on its own. With no steps they are only scored. */
  async refine(poses: readonly Pose[], { steps, mostStrength, tolerance = 0.05 }: Refinement): Promise<Scored[]> {
    const { body, rows } = this;
    const params = {
      ...this.params,
      radius: body.radius,
      longestStep: Math.min(this.normalised.dMin / 4, 50),
      strength: mostStrength ? [Math.min(0.05, mostStrength / 2), mostStrength] : [0, 0],
      rms: mostStrength ? [0.2, 2.5] : [0, 0],
      steps,
      tolerance,
    };
    const scratch = (2 * rows.length * poses.length) / ROW;
    const runs = await this.mirror.split(
      poses,
      { rows, transform: body.transform },
      scratch,
      async (runtime, some, arrays) => {
        const { refined, scores } = await runtime.evaluate(refinePosesEngine, params, {
          ...arrays,
          poses: packPoses(some),
        });
        return some.map((_, i) => ({ ...unpackPose(refined, i), llg: scores[2 * i], correlation: scores[2 * i + 1] }));
      },
    );
    return runs.flat();
  }
}
