// Integrates indexed rotation sweeps into the tables that scaling takes.
import type { DeviceArray, ElementType } from '../../runtime/device-array.js';
import type { Engine } from '../../runtime/engine.js';
import { clamp, median, range, square, sum, thinned } from '../../runtime/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import { DEGREE } from '../../runtime/vec3.js';
import type { Sweep } from '../images/sweep.js';
import type { Indexing } from '../indexing/index-sweeps.js';
import type { SpotList } from '../indexing/observations.js';
import type { IntegratedData, PartialTable, ReflectionTable, RockingWidth } from '../integrated.js';
import { type SweepModel, detectorResolution, modelParams, mountedKnots, orientationAt } from '../sweep-model.js';
import { type SpotSizes, integrateEngine, labelEngine, predictRotationEngine } from './engines.js';
import {
  type Block,
  type IntegrationContext,
  type IntegrationOptions,
  Integrator,
  initialSizes,
} from './integrator.js';
import { fitFollowing, fitRocking, fitSizes, strongPartials } from './survey.js';

export interface SweepIntegration {
  rocking: RockingWidth;
  /** False where no reflection spans two frames, and the width is only a guess from the spots' angles. */
  rockingFitted: boolean;
  sizes: SpotSizes;
  dMin: number;
  reflections: number;
  /** Partials over the cap on their frame. */
  dropped: number;
}

/** Standard deviations of the rocking curve that are integrated on each side. */
const REACH = 3.2;
const MIN_ZETA = 0.05;
/** How many found spots the learning frames should hold. */
const LEARNING_SPOTS = 3000;

export interface Prediction {
  dMin: number;
  rocking: RockingWidth;
  follow: readonly number[];
  reach?: number;
  minZeta?: number;
}

export async function predictBlock(
  runtime: Runtime,
  sweep: SweepModel,
  prediction: Prediction,
  first: number,
  end: number,
): Promise<Block> {
  const params = { model: modelParams(sweep.geometry), first, end, minZeta: MIN_ZETA, reach: REACH, ...prediction };
  return { first, end, predicted: await runtime.call(predictRotationEngine, params, { knots: mountedKnots(sweep) }) };
}

/** Generous: from how long found spots last and how far they are from their predicted angles. */
function initialRocking(spots: SpotList, { sample }: Indexing, s: number, step: number): RockingWidth {
  const { source } = sample.spots[s];
  const frames = Math.sqrt(
    median(
      thinned(range(source.length), 1000).map(
        (n) => (spots.varianceZ?.[source[n]] ?? 0) + 2.2 * square(sample.residuals[s][3 * n + 2]),
      ),
    ),
  );
  return { spread: clamp(1.2 * (frames || 1) * step, 0.02 * DEGREE, 3 * DEGREE), radius: 0 };
}

/** Runs of frames, spread over the sweep, that are long enough to hold whole reflections. */
function learningRuns(frames: number, framesPerSigma: number, spotsPerFrame: number): [number, number][] {
  const length = Math.min(clamp(Math.ceil(7 * framesPerSigma) + 1, 4, 60), frames);
  const runs = clamp(Math.ceil(LEARNING_SPOTS / (spotsPerFrame * length)), 2, Math.ceil(150 / length));
  if (runs * length >= 0.8 * frames) return [[0, frames]];
  return range(runs)
    .map((run) => Math.round(((run + 0.5) * frames) / runs - length / 2))
    .map((first) => [first, first + length]);
}

async function learn(
  integrator: Integrator,
  runtime: Runtime,
  sweep: SweepModel,
  start: Prediction,
  spotsPerFrame: number,
): Promise<Prediction & { fitted: boolean }> {
  const step = Math.abs(sweep.geometry.scan.step) * DEGREE;
  const runs = learningRuns(sweep.geometry.scan.frames, start.rocking.spread / step, spotsPerFrame);
  const predict = (prediction: Prediction): Promise<Block[]> =>
    Promise.all(runs.map(([first, end]) => predictBlock(runtime, sweep, prediction, first, end)));
  let prediction = start;
  let fitted = false;
  // Regions that are too small make spots look small, so this repeats for as long as they change.
  for (let round = 0; round < 5; round++) {
    const blocks = await predict(prediction);
    const strong = strongPartials(await integrator.survey(blocks));
    runtime.free(blocks);
    const [before, widthBefore] = [integrator.sizes, prediction.rocking];
    integrator.sizes = fitSizes(strong, before);
    const rocking = fitRocking(strong, step, prediction.rocking);
    fitted ||= rocking !== undefined;
    prediction = {
      ...prediction,
      rocking: rocking ?? prediction.rocking,
      follow: fitFollowing(strong, prediction.follow),
    };
    const width = ({ spread, radius }: RockingWidth): number => square(spread) + square(2 * radius * start.dMin);
    const grew = (['across', 'along'] as const).some((axis) =>
      integrator.sizes[axis].some((sigma, i) => sigma > 1.08 * before[axis][i]),
    );
    if (round > 0 && !grew && width(prediction.rocking) < 1.3 * width(widthBefore)) break;
  }
  const blocks = await predict(prediction);
  await integrator.learnProfiles(blocks);
  runtime.free(blocks);
  return { ...prediction, fitted };
}

/** A long sweep's whole column would take longer to digest than to make. */
async function checkpointStart(runtime: Runtime, stage: string, engine: Engine, column: DeviceArray): Promise<void> {
  await runtime.checkpoint(stage, engine, { start: await runtime.read(column, 0, Math.min(column.length, 1 << 17)) });
}

type Tables = Pick<IntegratedData, 'reflections' | 'partials'>;

/** Joins blocks' columns end to end, and frees them. `sweep` numbers each block. */
export async function joinTables(
  runtime: Runtime,
  parts: readonly (Block['predicted'] & Omit<PartialTable, 'frame' | 'partiality'> & { sweep: number })[],
): Promise<Tables> {
  let partialsBefore = 0;
  const labels = await Promise.all(
    parts.map(({ sweep, firstPartial, frame }) =>
      runtime.call(
        labelEngine,
        { sweep, partialsBefore: (partialsBefore += frame.length) - frame.length },
        { firstPartial },
      ),
    ),
  );
  const join = async (arrays: DeviceArray<ElementType>[]): Promise<DeviceArray> => {
    if (arrays.length === 1) return arrays[0];
    const joined = await runtime.concatenate(arrays[0].type, arrays);
    runtime.free(arrays);
    return joined;
  };
  const table = async (
    names: readonly Exclude<keyof (typeof parts)[number], 'sweep' | 'drift' | 'lag'>[],
  ): Promise<object> => {
    const columns: Record<string, DeviceArray> = {};
    for (const name of names) columns[name] = await join(parts.map((part) => part[name]));
    return columns;
  };
  const reflections = {
    ...(await table(['hkl', 'position', 'zeta', 'd', 'correction'])),
    sweep: await join(labels.map(({ sweep }) => sweep)),
    firstPartial: await join([await runtime.allocate('i32', 1), ...labels.map(({ ends }) => ends)]),
  };
  const partials = await table([
    'frame',
    'partiality',
    'sum',
    'sumVariance',
    'fit',
    'fitVariance',
    'background',
    'flags',
  ]);
  runtime.free(parts.map(({ firstPartial, centre, drift, lag }) => [firstPartial, centre, drift, lag]));
  return { reflections: reflections as ReflectionTable, partials: partials as PartialTable };
}

export async function integrateSweeps(
  context: IntegrationContext,
  sweeps: readonly Sweep[],
  spots: readonly SpotList[],
  indexing: Indexing,
  options: IntegrationOptions & { dMin?: number },
): Promise<{ data: IntegratedData; integrations: SweepIntegration[] }> {
  const { runtime } = context;
  const parts: Parameters<typeof joinTables>[1][number][] = [];
  const integrations: SweepIntegration[] = [];
  for (const [s, sweep] of indexing.sweeps.entries()) {
    const { geometry } = sweep;
    const dMin = Math.max(options.dMin ?? 0, detectorResolution(geometry));
    const { source } = indexing.indexed[s];
    const sizes = initialSizes(
      spots[s],
      thinned(range(source.length), 2000).map((n) => source[n]),
      (indexing.rmsd[0] + indexing.rmsd[1]) / 2,
      dMin,
    );
    const integrator = new Integrator(context, sweeps[s], geometry, sizes, options);
    context.progress('learning profiles');
    const start = {
      dMin,
      rocking: initialRocking(spots[s], indexing, s, Math.abs(geometry.scan.step) * DEGREE),
      follow: [0, 0],
    };
    const { fitted, ...prediction } = await learn(
      integrator,
      runtime,
      sweep,
      start,
      source.length / sum(spots[s].runs?.map(([first, end]) => end - first) ?? [geometry.scan.frames]),
    );

    const block = await predictBlock(runtime, sweep, prediction, 0, geometry.scan.frames);
    const { drift, lag, ...predicted } = block.predicted;
    runtime.free(drift, lag);
    await checkpointStart(runtime, 'prediction', predictRotationEngine, predicted.position);
    const measured = await integrator.integrate(block);
    await checkpointStart(runtime, 'integration', integrateEngine, measured.fit);
    runtime.free(predicted.centre);
    parts.push({ ...predicted, ...measured, sweep: s });
    integrations.push({
      rocking: prediction.rocking,
      rockingFitted: fitted,
      sizes: integrator.sizes,
      dMin,
      reflections: predicted.d.length,
      dropped: integrator.dropped,
    });
  }
  const integrated = indexing.sweeps.map((sweep, s) => ({
    geometry: sweep.geometry,
    orientation: orientationAt(sweep, sweep.geometry.scan.frames / 2),
    rocking: integrations[s].rocking,
    spotWidth: integrations[s].sizes.across[0],
    flux: sweeps[s].flux,
  }));
  return { data: { sweeps: integrated, ...(await joinTables(runtime, parts)) }, integrations };
}
