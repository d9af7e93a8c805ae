// Predicts and integrates indexed stills.
import { clamp, indicesWhere, range, square, thinned } from '../../numeric/linalg.js';
import { solvePositive } from '../../numeric/matrix.js';
import { type Mat3, inverse } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { SweepGeometry } from '../experiment.js';
import type { FoundSpots } from '../images/find-spots.js';
import type { Sweep } from '../images/sweep.js';
import { PartialFlag, type RockingWidth } from '../integrated.js';
import { SURVEY_FIELDS, type StillParams, integrateEngine, predictStillsEngine } from '../integration/engines.js';
import {
  type Block,
  type IntegrationContext,
  type IntegrationOptions,
  Integrator,
  initialSizes,
} from '../integration/integrator.js';
import { fitSizes } from '../integration/spot-sizes.js';
import { type SurveyedBlock, strongPartials } from '../integration/survey.js';
import { detectorResolution, modelParams } from '../sweep-model.js';
import { type Still, fitExcitation } from './index-stills.js';

/** One row for each reflection that was measured, in order of frame. */
export interface StillReflections {
  /** Of the primitive cell. */
  hkl: Int32Array;
  frame: Int32Array;
  /** Corrected for polarisation, the sensor and the rocking curve's width, but not divided by partiality. */
  intensity: Float32Array;
  sigma: Float32Array;
  /** The distance from the Ewald sphere in standard deviations of the rocking curve: partiality is exp(−lag²/2). */
  lag: Float32Array;
  x: Float32Array;
  y: Float32Array;
}

export type Window = Omit<StillParams, 'model'>;

/** Beyond it a reflection has under 5% of its peak. */
const REACH = 2.5;
const LEARNING_STILLS = 24;

export async function predictStills(
  runtime: Runtime,
  geometry: SweepGeometry,
  window: Window,
  stills: readonly Pick<Still, 'frame' | 'basis'>[],
): Promise<Block> {
  const frames = stills.map(({ frame }) => frame);
  const inputs = {
    orientations: Float64Array.from(stills.flatMap(({ basis }) => inverse(basis as Mat3))),
    frames: Int32Array.from(frames),
  };
  const predicted = await runtime.call(predictStillsEngine, { model: modelParams(geometry), ...window }, inputs);
  return { first: frames[0], end: frames[frames.length - 1] + 1, frames, predicted };
}

/**
 * Intensities do not depend on the distance from the sphere, so the counts in a resolution shell trace the rocking
 * curve. This fits radius² + (spread/d)² to their second moments.
 */
function refitRocking({ rows, d, lag }: SurveyedBlock, { rocking, dMin }: Window): RockingWidth {
  const SHELLS = 12;
  const shells = range(SHELLS).map(() => ({ counts: 0, noise: 0, scatter: 0, lags: 0, squares: 0 }));
  d.forEach((spacing, i) => {
    const [counts, variance] = [rows[SURVEY_FIELDS * i], rows[SURVEY_FIELDS * i + 1]];
    const shell = shells[Math.min(Math.floor((SHELLS * dMin) / spacing), SHELLS - 1)];
    shell.counts += counts;
    shell.noise += variance;
    shell.scatter += square(counts);
    shell.lags += counts * square(lag![i]);
    shell.squares += counts / square(spacing);
  });
  // The unknowns are radius² and spread², in units of the variance halfway out. A weak prior holds them where they are.
  const variance = (squared: number): number => square(rocking.radius) + square(rocking.spread) * squared;
  const halfway = 1 / square(2 * dMin);
  const units = [variance(halfway), variance(halfway) / halfway];
  const matrix = [1, 0, 0, 1];
  const right = [square(rocking.radius) / units[0], square(rocking.spread) / units[1]];
  for (const { counts, noise, scatter, lags, squares } of shells) {
    if (!(counts > 0 && squares > 0)) continue;
    const terms = [units[0], (units[1] * squares) / counts].map((term) => term / variance(squares / counts));
    // Noise in the tails counts for much.
    const weight = 1 / ((2 * scatter + 40 * noise) / square(counts) + 1e-3);
    for (let i = 0; i < 4; i++) matrix[i] += weight * terms[i >> 1] * terms[i & 1];
    for (let i = 0; i < 2; i++) right[i] += (weight * terms[i] * lags) / counts;
  }
  const [radius, spread] = [...(solvePositive(matrix, right) ?? right)].map((value, i) =>
    Math.sqrt(units[i] * clamp(value, 0.005, 3)),
  );
  return { spread, radius };
}

export class StillIntegrator {
  private constructor(
    private readonly runtime: Runtime,
    readonly geometry: SweepGeometry,
    readonly integrator: Integrator,
    readonly window: Window,
  ) {}

  /** Learns the rocking width, the spots' shapes and the background from indexed stills. */
  static async learn(
    context: IntegrationContext,
    sweep: Sweep,
    geometry: SweepGeometry,
    spots: FoundSpots,
    indexed: readonly Still[],
    options: IntegrationOptions & { dMin?: number },
  ): Promise<StillIntegrator> {
    const { runtime } = context;
    const stills = thinned(indexed, LEARNING_STILLS);
    const dMin = Math.max(options.dMin ?? 0, detectorResolution(geometry));
    let window: Window = {
      dMin,
      reach: 4,
      ...fitExcitation(
        geometry,
        thinned(
          stills.flatMap(({ points }) => points()),
          3000,
        ),
      ),
    };
    const integrator = new Integrator(
      context,
      sweep,
      geometry,
      initialSizes(
        spots,
        stills.flatMap((still) => still.indexed),
        0.5,
        dMin,
      ),
      options,
    );
    for (let round = 0; round < 2; round++) {
      using block = runtime.own(await predictStills(runtime, geometry, window, stills));
      const surveyed = await integrator.survey([block]);
      integrator.sizes = fitSizes(strongPartials(surveyed).strong, integrator.sizes, geometry.beam.wavelength);
      window = { ...window, rocking: refitRocking(surveyed[0], window) };
    }
    window.reach = REACH;
    using block = runtime.own(await predictStills(runtime, geometry, window, stills));
    await integrator.learnProfiles([block]);
    return new StillIntegrator(runtime, geometry, integrator, window);
  }

  on(context: IntegrationContext): StillIntegrator {
    return new StillIntegrator(context.runtime, this.geometry, this.integrator.on(context), this.window);
  }

  async integrate(indexed: readonly Still[]): Promise<StillReflections> {
    const { runtime } = this;
    const block = await predictStills(runtime, this.geometry, this.window, indexed);
    const all = await runtime.take({
      ...block.predicted,
      lag: block.predicted.lag!,
      ...(await this.integrator.integrate(block)),
    });
    await runtime.checkpoint('integration', integrateEngine, { fit: all.fit });
    const kept = indicesWhere(
      all.flags.length,
      (i) => (all.flags[i] & (PartialFlag.fitted | PartialFlag.overloaded)) === PartialFlag.fitted,
    );
    const [hkl, frame] = [new Int32Array(3 * kept.length), new Int32Array(kept.length)];
    const [intensity, sigma, lag, x, y] = range(5).map(() => new Float32Array(kept.length));
    kept.forEach((i, n) => {
      for (let axis = 0; axis < 3; axis++) hkl[3 * n + axis] = all.hkl[3 * i + axis];
      frame[n] = all.frame[i];
      intensity[n] = all.fit[i] * all.correction[i];
      sigma[n] = Math.sqrt(all.fitVariance[i]) * all.correction[i];
      lag[n] = all.lag[i];
      x[n] = all.centre[2 * i];
      y[n] = all.centre[2 * i + 1];
    });
    return { hkl, frame, intensity, sigma, lag, x, y };
  }
}
