// Predicts and integrates indexed stills. The lattices of one frame share a layout, in which a pixel that two spots
// contest counts for neither, and a spot that loses much of itself so is not measured.
import { clamp, indicesWhere, median, range, square, thinned } from '../../numeric/linalg.js';
import { solvePositive } from '../../numeric/matrix.js';
import { type Mat3, inverse } from '../../numeric/vec3.js';
import type { DeviceArrays } from '../../runtime/engine.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { SweepGeometry } from '../experiment.js';
import type { Sweep } from '../images/sweep.js';
import { PartialFlag, type RockingWidth } from '../integrated.js';
import {
  SHELLS,
  SPOT_SIGMA_LIMITS,
  SURVEY_FIELDS,
  type SpotSizes,
  type StillParams,
  integrateEngine,
  predictStillsEngine,
} from '../integration/engines.js';
import { type Block, type IntegrationContext, type IntegrationOptions, Integrator } from '../integration/integrator.js';
import { fitSizes } from '../integration/spot-sizes.js';
import { type SurveyedBlock, strongPartials } from '../integration/survey.js';
import { detectorResolution, modelParams, reciprocalPixel } from '../sweep-model.js';
import type { Crystal, StillsModel } from './fit-crystals.js';

export interface PlacedLattice {
  frame: number;
  /** The rows a, b and c of the primitive cell in the laboratory. */
  basis: Mat3;
}

/** One row for each reflection that was measured. Crystal i owns the rows from first[i] to first[i + 1] − 1. */
export interface StillReflections {
  first: Int32Array;
  /** Of the primitive cell. */
  hkl: Int32Array;
  /** In the detector's counts, as is the background of a pixel. */
  counts: Float32Array;
  sigma: Float32Array;
  background: Float32Array;
  /** For polarisation and the sensor's efficiency. */
  correction: Float32Array;
  x: Float32Array;
  y: Float32Array;
}

export type Window = Omit<StillParams, 'model'>;

/** In standard deviations of the rocking curve: how far it is surveyed, and integrated. At the last a Gaussian has 2% of its peak. */
const REACH = { surveyed: 4, integrated: 2.8 };
const LEARNING_STILLS = 24;

export const latticeOf = ({ shot, basis }: Crystal): PlacedLattice => ({ frame: shot.frame, basis });

/** The lattices come in order of frame. */
export async function predictStills(
  runtime: Runtime,
  geometry: SweepGeometry,
  window: Window,
  lattices: readonly PlacedLattice[],
): Promise<Block & { predicted: DeviceArrays<typeof predictStillsEngine.outputs> }> {
  const frames = lattices.map(({ frame }) => frame);
  const inputs = {
    orientations: Float64Array.from(lattices.flatMap(({ basis }) => inverse(basis))),
    frames: Int32Array.from(frames),
  };
  const predicted = await runtime.call(predictStillsEngine, { model: modelParams(geometry), ...window }, inputs);
  return { first: frames[0], end: frames[frames.length - 1] + 1, frames: [...new Set(frames)], predicted };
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

/** Generous, as the spot finder sees only the cores of spots, and predictions are a little off. */
function firstSizes({ geometry, errors }: StillsModel, crystals: readonly Crystal[], dMin: number): SpotSizes {
  const error = Math.max(0.5, Math.min(errors.outwards, errors.around) / reciprocalPixel(geometry));
  const variance = median(crystals.map(({ shot }) => shot.spotVariance)) + 0.2 + square(error);
  const sigmas = range(SHELLS).map(() => Math.min(1.2 * Math.sqrt(variance), SPOT_SIGMA_LIMITS[1]));
  return { maxLength: 1 / dMin, across: sigmas, along: sigmas };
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
    model: StillsModel,
    crystals: readonly Crystal[],
    options: IntegrationOptions & { dMin?: number },
  ): Promise<StillIntegrator> {
    const { runtime } = context;
    const { geometry, errors } = model;
    const frames = new Set(thinned([...new Set(crystals.map(({ shot }) => shot.frame))], LEARNING_STILLS));
    const lattices = crystals.map(latticeOf).filter(({ frame }) => frames.has(frame));
    const dMin = Math.max(options.dMin ?? 0, detectorResolution(geometry));
    // Few spots are found at high resolution, so they may hide how the width grows.
    const spread = Math.max(errors.spread, errors.radius * dMin);
    let window: Window = { dMin, reach: REACH.surveyed, rocking: { radius: errors.radius, spread } };
    const integrator = new Integrator(context, sweep, geometry, firstSizes(model, crystals, dMin), options);
    for (let round = 0; round < 2; round++) {
      using block = runtime.own(await predictStills(runtime, geometry, window, lattices));
      const surveyed = await integrator.survey([block]);
      integrator.sizes = fitSizes(strongPartials(surveyed).strong, integrator.sizes, geometry.beam.wavelength);
      window = { ...window, rocking: refitRocking(surveyed[0], window) };
    }
    window.reach = REACH.integrated;
    using block = runtime.own(await predictStills(runtime, geometry, window, lattices));
    await integrator.learnProfiles([block]);
    return new StillIntegrator(runtime, geometry, integrator, window);
  }

  on(context: IntegrationContext): StillIntegrator {
    return new StillIntegrator(context.runtime, this.geometry, this.integrator.on(context), this.window);
  }

  async integrate(lattices: readonly PlacedLattice[]): Promise<StillReflections> {
    const { runtime } = this;
    using block = runtime.own(await predictStills(runtime, this.geometry, this.window, lattices));
    using measured = runtime.own(await this.integrator.integrate(block));
    const { hkl, centre, efficiency, firstRows } = block.predicted;
    const { fit, fitVariance, background, flags } = measured;
    const all = await runtime.take({ hkl, centre, efficiency, firstRows, fit, fitVariance, background, flags });
    await runtime.checkpoint('integration', integrateEngine, { fit: all.fit });
    const kept = indicesWhere(
      all.flags.length,
      (i) => (all.flags[i] & (PartialFlag.fitted | PartialFlag.overloaded)) === PartialFlag.fitted,
    );
    const [counts, sigma, under, correction, x, y] = range(6).map(() => new Float32Array(kept.length));
    const rows = { hkl: new Int32Array(3 * kept.length), counts, sigma, background: under, correction, x, y };
    kept.forEach((i, n) => {
      for (let axis = 0; axis < 3; axis++) rows.hkl[3 * n + axis] = all.hkl[3 * i + axis];
      counts[n] = all.fit[i];
      sigma[n] = Math.sqrt(all.fitVariance[i]);
      under[n] = all.background[i];
      correction[n] = 1 / all.efficiency[i];
      x[n] = all.centre[2 * i];
      y[n] = all.centre[2 * i + 1];
    });
    let before = 0;
    const first = all.firstRows.map((row) => {
      while (before < kept.length && kept[before] < row) before++;
      return before;
    });
    return { ...rows, first };
  }
}
