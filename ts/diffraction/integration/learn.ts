// Learns a sweep's spot sizes, rocking width, background and profiles from a few runs of its frames.
import { clamp, median, range, square, sum, thinned } from '../../numeric/linalg.js';
import { DEGREE } from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Sweep } from '../images/sweep.js';
import type { IndexedSweep, Indexing } from '../indexing/index-sweeps.js';
import { type SpotList, searchedFrames } from '../indexing/observations.js';
import type { RockingWidth } from '../integrated.js';
import { detectorResolution } from '../sweep-model.js';
import type { SpotSizes } from './engines.js';
import {
  type Block,
  type IntegrationContext,
  type IntegrationOptions,
  Integrator,
  initialSizes,
} from './integrator.js';
import { type Prediction, type Run, predictRuns } from './predict.js';
import { fitRockingToFallOff } from './shot-rocking.js';
import { fitSizes } from './spot-sizes.js';
import { fitFollowing, fitRocking, strongPartials } from './survey.js';

export interface LearntSweep {
  integrator: Integrator;
  prediction: Prediction;
  /** False where too few reflections could be measured, and the width is only a guess from the spots' angles. */
  rockingFitted: boolean;
  /** The runs that it was learnt from. */
  runs: Run[];
  /** The found spots, if any lie on ice rings. */
  icySpots?: SpotList;
}

/** The learning frames should hold this many found spots, but number no more than this. */
const LEARNING_SPOTS = 3000;
const MOST_LEARNING_FRAMES = 150;
/** A run holds whole reflections if it is this many standard deviations of the rocking curve long. */
const RUN_SIGMAS = 7;
const RUN_FRAMES = { least: 4, most: 60 };
const MOST_ROUNDS = 5;
/** Learning goes on while a spot's size, or the square of the rocking width, grows by these factors. */
const STILL_GROWING = { size: 1.08, rocking: 1.3 };

/** Generous: from how long found spots last and how far they are from their predicted angles. `step` is in radians. */
function initialRocking(spots: SpotList, { sample }: Indexing, s: number, step: number): RockingWidth {
  const { source } = sample.spots[s];
  const variances = thinned(range(source.length), 1000).map(
    (n) => (spots.varianceZ?.[source[n]] ?? 0) + 2.2 * square(sample.residuals[s][3 * n + 2]),
  );
  const frames = Math.sqrt(median(variances)) || 1;
  return { spread: clamp(1.2 * frames * step, 0.02 * DEGREE, 3 * DEGREE), radius: 0 };
}

/** The runs of frames in which the crystal diffracts throughout and does not jump. */
export function steadyRuns({ stretches, blank }: IndexedSweep): Run[] {
  return stretches.flatMap((stretch) => {
    const runs: Run[] = [];
    for (let frame = stretch.first; frame < stretch.end; frame++) {
      if (blank[frame]) continue;
      if (runs.at(-1)?.end !== frame) runs.push({ ...stretch, first: frame });
      runs[runs.length - 1].end = frame + 1;
    }
    return runs;
  });
}

export const framesIn = (runs: readonly Run[]): number => sum(runs.map(({ first, end }) => end - first));

/** About `count` runs of `length` frames, spread evenly over the `steady` ones; or those whole, if that is little more. */
export function spreadRuns(steady: readonly Run[], count: number, length: number): Run[] {
  const frames = framesIn(steady);
  if (count * length >= 0.8 * frames) return [...steady];
  const runs: Run[] = [];
  let before = 0;
  for (const own of steady) {
    for (const run of range(count)) {
      const middle = own.first + ((run + 0.5) * frames) / count - before;
      if (middle < own.first || middle >= own.end) continue;
      const earliest = Math.max(own.first, runs.at(-1)?.end ?? 0);
      const first = Math.max(Math.min(Math.round(middle - length / 2), own.end - length), earliest);
      if (first < own.end) runs.push({ ...own, first, end: Math.min(first + length, own.end) });
    }
    before += own.end - own.first;
  }
  return runs;
}

function learningRuns(sweep: IndexedSweep, framesPerSigma: number, spotsPerFrame: number): Run[] {
  const length = clamp(Math.ceil(RUN_SIGMAS * framesPerSigma) + 1, RUN_FRAMES.least, RUN_FRAMES.most);
  const wanted = Math.ceil(LEARNING_SPOTS / (spotsPerFrame * length));
  return spreadRuns(steadyRuns(sweep), clamp(wanted, 2, Math.ceil(MOST_LEARNING_FRAMES / length)), length);
}

const hasGrown = (now: SpotSizes, before: SpotSizes): boolean =>
  (['across', 'along'] as const).some((axis) =>
    now[axis].some((sigma, shell) => sigma > STILL_GROWING.size * before[axis][shell]),
  );

/** Other lattices' predictions on a run's frames. The caller frees them. */
type Neighbours = (run: Run) => Promise<Block[]>;

/** The runs' predictions, each with its neighbours. */
type Predict = (prediction: Prediction) => Promise<Block[] & Disposable>;

/** Regions that are too small make spots look small, so this repeats for as long as they grow. */
async function learnShapes(
  runtime: Runtime,
  predict: Predict,
  integrator: Integrator,
  runs: readonly Run[],
  start: Prediction,
): Promise<Pick<LearntSweep, 'prediction' | 'rockingFitted'>> {
  const { beam, scan } = runs[0].geometry;
  const step = Math.abs(scan.step) * DEGREE;
  const squaredWidth = ({ rocking }: Prediction): number =>
    square(rocking.spread) + square(2 * rocking.radius * start.dMin);
  let prediction = start;
  let rockingFitted = false;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    using blocks = await predict(prediction);
    const surveyed = await integrator.survey(blocks);
    const { strong } = strongPartials(surveyed);
    const before = { sizes: integrator.sizes, prediction };
    integrator.sizes = fitSizes(strong, before.sizes, beam.wavelength);
    const rocking =
      (await fitRocking(runtime, strong, step, prediction.rocking)) ??
      fitRockingToFallOff(surveyed, step, prediction.rocking);
    rockingFitted ||= rocking !== undefined;
    prediction = {
      ...prediction,
      rocking: rocking ?? prediction.rocking,
      follow: fitFollowing(strong, prediction.follow),
    };
    const isWider = squaredWidth(prediction) >= STILL_GROWING.rocking * squaredWidth(before.prediction);
    if (round > 0 && !isWider && !hasGrown(integrator.sizes, before.sizes)) break;
  }
  return { prediction, rockingFitted };
}

/**
 * `s` is the number of the sweep in `indexing`. A faint crystal needs its `neighbours`: where it has few strong spots of its
 * own, those of a brighter one that lie beside its predictions would pass for them, and make its spots look wide.
 */
export async function learnSweep(
  context: IntegrationContext,
  frames: Sweep,
  spots: SpotList,
  indexing: Indexing,
  s: number,
  options: IntegrationOptions & { dMin?: number },
  neighbours: Neighbours = async () => [],
): Promise<LearntSweep> {
  const { runtime } = context;
  const sweep = indexing.sweeps[s];
  const { geometry } = sweep;
  const dMin = Math.max(options.dMin ?? 0, detectorResolution(geometry));
  const { source } = indexing.indexed[s];
  const some = thinned(range(source.length), 2000).map((n) => source[n]);
  const sizes = initialSizes(spots, some, (indexing.rmsd[0] + indexing.rmsd[1]) / 2, dMin);
  const integrator = new Integrator(context, frames, geometry, sizes, options);
  context.progress('learning profiles');

  const step = Math.abs(geometry.scan.step) * DEGREE;
  const rocking = initialRocking(spots, indexing, s, step);
  const diffracting = searchedFrames(spots, geometry.scan.frames).filter((frame) => !sweep.blank[frame]);
  const runs = learningRuns(sweep, rocking.spread / step, source.length / diffracting.length);
  using others = runtime.own(await Promise.all(runs.map(neighbours)));
  const predict: Predict = async (prediction) => {
    const own = runtime.own(await predictRuns(runtime, runs, prediction));
    const blocks = own.map((block, i) => ({ ...block, neighbours: others[i] }));
    return Object.assign(blocks, { [Symbol.dispose]: () => own[Symbol.dispose]() });
  };
  const shapes = await learnShapes(runtime, predict, integrator, runs, { dMin, rocking, follow: [0, 0] });
  using blocks = await predict(shapes.prediction);
  await integrator.learnProfiles(blocks);
  const hasIce = range(spots.z.length).some((i) => spots.ice?.[i]);
  return { integrator, runs, ...shapes, icySpots: hasIce ? spots : undefined };
}
