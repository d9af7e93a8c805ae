// How well a model's structure factors agree with the data: the scale, R factors, σA and maps.
import { sum } from '../numeric/linalg.js';
import type { Runtime } from '../runtime/runtime.js';
import { Crystal, type ModelFactors } from './crystal.js';
import { atomFactorsEngine } from './engines.js';
import { makeMaps, type FurtherMap, type MadeMaps, errorsOfScaled } from './maps.js';
import type { Model } from './model.js';
import type { MapOptions } from './options.js';
import type { ReflectionData } from './reflections.js';
import type { Scale, Agreement, RFactors, ShellAgreement } from './result-schemas.js';
import { applyScale, fitScale, type Scaled } from './scale.js';
import { makeShells, shellMeans, wilsonShells } from './shells.js';
import { amplitudesOf } from './sigma-a.js';

export interface ScaledModel extends Scaled {
  /** The share of the cell that the mask gives to solvent. */
  solventFraction: number;
}

/** An R is near a random model's from this share of it, or from this value. Untwinned data give a random model 0.59. */
const NEAR_RANDOM = { share: 0.87, r: 0.5 };

/** For each of `count` shells. */
function rByShell(
  { fObs, free }: ReflectionData,
  amplitudes: Float32Array,
  count: number,
  shellOf?: Int32Array,
): RFactors[] {
  const sums = new Float64Array(6 * count);
  for (let r = 0; r < fObs.length; r++) {
    const at = (shellOf ? 6 * shellOf[r] : 0) + 3 * free[r];
    sums[at] += Math.abs(fObs[r] - amplitudes[r]);
    sums[at + 1] += fObs[r];
    sums[at + 2]++;
  }
  return Array.from({ length: count }, (_, shell) => {
    const [residual, total, work, freeResidual, freeTotal, free] = sums.subarray(6 * shell);
    return { rWork: total ? residual / total : 0, rFree: freeTotal ? freeResidual / freeTotal : null, work, free };
  });
}

export const rFactors = (data: ReflectionData, amplitudes: Float32Array): RFactors => rByShell(data, amplitudes, 1)[0];

/**
 * The R of a model that has these amplitudes' distribution, but nothing to do with the data. Each observation is
 * compared with the model at another reflection of its shell and class. Twinning and weak data make it lower than 0.59.
 */
export function randomR({ count, s2, fObs, centric, epsilon }: ReflectionData, amplitudes: Float32Array): number {
  const shells = wilsonShells(s2);
  const classes = Array.from({ length: 2 * shells.count }, (): number[] => []);
  for (let r = 0; r < count; r++) classes[2 * shells.of[r] + centric[r]].push(r);
  let residual = 0;
  let total = 0;
  for (const rows of classes) {
    const scale = sum(rows.map((r) => fObs[r])) / sum(rows.map((r) => amplitudes[r])) || 0;
    rows.forEach((r, n) => {
      // Neighbours in the list are near in reciprocal space, and so alike. A third of the way round they are not.
      const other = rows[(n + Math.ceil(rows.length / 3)) % rows.length];
      residual += Math.abs(fObs[r] - scale * amplitudes[other] * Math.sqrt(epsilon[r] / epsilon[other]));
      total += fObs[r];
    });
  }
  return residual / total || 0;
}

export const isNearRandom = (r: number, random: number): boolean =>
  !(r < Math.min(NEAR_RANDOM.share * random, NEAR_RANDOM.r));

/** Fits the scale unless one is given. */
export async function scaleFactors(crystal: Crystal, factors: ModelFactors, given?: Scale): Promise<Scaled> {
  const { runtime, data } = crystal;
  const scale = given ?? (await fitScale(crystal, factors));
  using scaled = await applyScale(crystal, factors, scale);
  const [fModel, fCalc] = await Promise.all([
    runtime.read(scaled.fModel),
    factors.fCalc instanceof Float32Array ? factors.fCalc : runtime.read(factors.fCalc),
  ]);
  const amplitudes = amplitudesOf(fModel);
  return { scale, fCalc, fModel, amplitudes, ...rFactors(data, amplitudes) };
}

/** With its bulk solvent. */
export async function scaleModel(crystal: Crystal, model: Model): Promise<ScaledModel> {
  using factors = await crystal.factorsOf(model.atoms);
  const scaled = await scaleFactors(crystal, factors);
  return { ...scaled, solventFraction: factors.solventFraction };
}

function correlationOf({ fObs, free }: ReflectionData, amplitudes: Float32Array): number {
  let [n, x, y, xx, yy, xy] = [0, 0, 0, 0, 0, 0];
  for (let r = 0; r < fObs.length; r++) {
    if (free[r]) continue;
    n++;
    x += fObs[r];
    y += amplitudes[r];
    xx += fObs[r] * fObs[r];
    yy += amplitudes[r] * amplitudes[r];
    xy += fObs[r] * amplitudes[r];
  }
  const spread = (n * xx - x * x) * (n * yy - y * y);
  return spread > 0 ? (n * xy - x * y) / Math.sqrt(spread) : 0;
}

/** The figures of a scaled model, and its files: maps.mtz and the CCP4 maps. The free set may have grown since it was scaled. */
export async function assess(
  crystal: Crystal,
  model: Model,
  scaled: Scaled,
  options: MapOptions = {},
  further: readonly FurtherMap[] = [],
): Promise<{ agreement: Agreement } & Pick<MadeMaps, 'files' | 'furtherPeaks'>> {
  const { data } = crystal;
  const { amplitudes, scale } = scaled;
  const { rWork, rFree, work, free } = rFactors(data, amplitudes);
  const errors = errorsOfScaled(data, scaled);
  const { files, peaks, furtherPeaks, fom: merits } = await makeMaps(crystal, model, scaled, errors, options, further);

  const binned = makeShells(data.s2, () => Math.max(500, data.count / 20.4));
  const { count, of, edges } = binned;
  const means = [data.fObs, amplitudes, merits].map((values) => shellMeans(binned, values));
  const shells = rByShell(data, amplitudes, count, of).map((factors, i): ShellAgreement => {
    const [meanFObs, meanFModel, fom] = means.map((values) => values[i]);
    return { dMax: 1 / Math.sqrt(edges[i]), dMin: 1 / Math.sqrt(edges[i + 1]), ...factors, meanFObs, meanFModel, fom };
  });
  const agreement = {
    ...{ rWork, rFree, work, free },
    ...scale,
    correlation: correlationOf(data, amplitudes),
    fom: shells.reduce((sum, shell) => sum + shell.fom * (shell.work + shell.free), 0) / data.count,
    shells,
    sigmaA: errors.shells.map(({ s2, sigmaA }) => ({ d: 1 / Math.sqrt(s2), sigmaA })),
    peaks,
  };
  const figures = Float64Array.from([rWork, rFree ?? 0, ...shells.map((shell) => shell.rWork)]);
  await crystal.runtime.checkpoint('R factors', atomFactorsEngine, { figures });
  return { agreement, files, furtherPeaks };
}

/** The same for data that are not on the backend. */
export async function assessScaled(
  runtime: Runtime,
  model: Model,
  data: ReflectionData,
  scaled: Scaled,
  options: MapOptions,
): ReturnType<typeof assess> {
  using crystal = await Crystal.open(runtime, data);
  return await assess(crystal, model, scaled, options);
}
