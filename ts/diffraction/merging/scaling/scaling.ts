// The course of scaling: a first smooth fit, the choice of terms on held-out reflections, and the fit to all the data.
import { log } from '../../../numeric/math.js';
import { degreesPerFrame } from '../dataset.js';
import { rejectEngine } from '../engines.js';
import { sampleShare, type Job } from '../job.js';
import type { WilsonCurve } from '../merged.js';
import { CORRECTIONS } from '../options.js';
import { ReflectionSet } from '../reflection-set.js';
import type { FrameStatistics } from '../result-schemas.js';
import type { Trial, Rejected } from '../result-schemas.js';
import type { Setting } from '../setting.js';
import { totalsOf } from '../tally.js';
import { anomalousVariance, describeErrors, fitErrors, withLinearTerm, type ErrorFit } from './error-model.js';
import { fitScales, misfitOf } from './fit.js';
import { findBadFrames, frameStatistics } from './frames.js';
import type { ErrorModel, ScaleModel } from './model.js';
import { findSignalLimit } from './signal.js';
import { ABSORPTION_SURFACE, FINE_MODULATION_SURFACE, MODULATION_SURFACE } from './terms.js';

export interface Scaling {
  model: ScaleModel;
  errors: ErrorFit;
  /** On the model's scale. */
  wilson: WilsonCurve;
  /** The 1/d² beyond which the data are noise. */
  signalLimit: number;
}

/** Smoothing widths in degrees. */
export const FIRST_SCALE_WIDTH = 5;
const DECAY_WIDTHS = [20, 5];
const HELD_OUT = 0.25;
/** With fewer repeats among the held-out reflections, they cannot judge a term. */
const LEAST_FREEDOM = 30;
/**
 * Weights and outliers come from errors that describe the bulk of the data: deviations count up to this many σ, so
 * that outliers cannot widen their own limit. The errors that are written describe all that was kept.
 */
const ROBUST_CAP = 2;
export const FIRST_ERRORS: ErrorModel = { a: 1, b: 0.1, c: 0 };

/** Undoing more decay than this on an observation without signal would only magnify its noise. */
const FADED_FACTOR = 10;

const limitOf = ({ options }: Job): number => options.outlierLimit ?? 6;

/** Marks the outliers, if `outliers` is set, and the observations on bad frames. */
export async function reject(
  set: ReflectionSet,
  { model, errors, wilson, signalLimit }: Scaling,
  outliers = true,
  badFrames: Uint8Array = new Uint8Array(model.frames),
): Promise<Rejected> {
  const { params, inputs } = model.forEngines(errors);
  const limit = outliers ? limitOf(set.job) : Infinity;
  const limits = {
    limit,
    signalLimit,
    freshB: model
      .frameScales()
      .b.reduce((least, b, frame) => (badFrames[frame] ? least : Math.min(least, b)), Infinity),
    fadedDecay: outliers ? log(FADED_FACTOR) : Infinity,
    anomalous: outliers ? await anomalousVariance(set, model, errors, wilson) : 0,
    // An acentric E² exceeds this once in a hundred data sets of this size.
    wilsonLimit: log(100 * Math.max(set.job.measured, 1000)),
  };
  const { runtime } = set.job;
  const tallies = [];
  for (const range of set.ranges) {
    const { verdicts, tally } = await runtime.call(
      rejectEngine,
      { ...params, ...limits, wilsonStep: wilson.wilsonStep },
      { ...inputs, ...range, wilson: wilson.wilson, badFrames },
    );
    await set.setRejections(range, verdicts);
    tallies.push((await runtime.take({ tally })).tally);
  }
  const [, discordant, beyondWilson, onBadFrames, faded] = totalsOf(...tallies);
  return { discordant, beyondWilson, onBadFrames, faded };
}

/** Fits the model as it is, with the errors and outliers that follow. Nothing in `set` may have been rejected yet. */
export async function scaleRoughly(set: ReflectionSet, start: ScaleModel, wilson: WilsonCurve): Promise<Scaling> {
  const quickly = { tolerance: 3e-4 };
  const signalLimit = await findSignalLimit(set, start, wilson);
  let model = await fitScales(set, start, { errors: FIRST_ERRORS, signalLimit }, quickly);
  const errors = await fitErrors(set, model, FIRST_ERRORS, ROBUST_CAP);
  await reject(set, { model, errors, wilson, signalLimit });
  model = await fitScales(set, model, { errors, signalLimit }, quickly);
  return { model, errors, wilson, signalLimit };
}

/** Adds one term at a time, and keeps it if it improves the agreement of reflections that it was not fitted to. */
export async function chooseTerms(job: Job, setting: Setting, start: Scaling): Promise<Scaling & { trials: Trial[] }> {
  const share = sampleShare(job);
  using heldOut = await ReflectionSet.sort(job, setting, { lots: [0, HELD_OUT * share] });
  using working = await ReflectionSet.sort(job, setting, { lots: [HELD_OUT * share, share] });
  const { signalLimit } = start;
  let { model, errors } = start;
  let baseline = { chiSquared: 0, freedom: 0 };
  const settle = async (): Promise<void> => {
    for (const set of [working, heldOut]) await reject(set, { ...start, model, errors });
    model = await fitScales(working, model, { errors, signalLimit });
    baseline = await misfitOf(heldOut, model, { errors, signalLimit });
  };
  await settle();

  const trials: Trial[] = [];
  const attempt = async (term: string, candidate: ScaleModel | undefined): Promise<boolean> => {
    if (!candidate || baseline.freedom < LEAST_FREEDOM || !(baseline.chiSquared > 0)) return false;
    const fitted = await fitScales(working, candidate, { errors, signalLimit });
    const { chiSquared } = await misfitOf(heldOut, fitted, { errors, signalLimit });
    const gain = 1 - chiSquared / baseline.chiSquared;
    // A term that fits only noise loses on average, but may gain a few units of χ² by luck.
    const kept = gain > Math.max(1e-3, 4 / baseline.freedom);
    trials.push({ term, gain, kept });
    if (!kept) return false;
    [model, baseline] = [fitted, { ...baseline, chiSquared }];
    if (gain > 0.2) {
      errors = await fitErrors(working, model, errors, ROBUST_CAP);
      await settle();
    }
    return true;
  };

  const allowed = job.options.corrections ?? CORRECTIONS;
  const decay = (degrees: number): Promise<boolean> =>
    attempt(`decay over ${degrees}°`, model.withCurves('decay', degrees));
  const decays = allowed.includes('decay') && (await decay(DECAY_WIDTHS[0]));
  if (allowed.includes('absorption')) await attempt('absorption', model.withSurfaces('absorption', ABSORPTION_SURFACE));
  if (
    allowed.includes('modulation') &&
    (await attempt('modulation', model.withSurfaces('modulation', MODULATION_SURFACE)))
  )
    await attempt('fine modulation', model.withSurfaces('modulation', FINE_MODULATION_SURFACE));
  const frame = Math.min(...job.dataset.sweeps.map(degreesPerFrame));
  // Flicker shows only at the finest widths, so one width that does not help is not the end.
  for (let width = FIRST_SCALE_WIDTH / 4, failures = 0; width > frame / 16 && failures < 2; width /= 4)
    if (!(await attempt(`frame scales over ${Number(width.toPrecision(2))}°`, model.withCurves('scale', width))))
      failures++;
  if (decays) await decay(DECAY_WIDTHS[1]);
  // Data that are on one scale already can only lose by the noise in new scales.
  const unscaled = model.withParts([]);
  const asGiven = await misfitOf(heldOut, unscaled, { errors, signalLimit });
  if (baseline.freedom >= LEAST_FREEDOM && asGiven.chiSquared <= baseline.chiSquared) {
    model = unscaled;
    for (const trial of trials) trial.kept = false;
  }
  errors = await fitErrors(working, model, errors, ROBUST_CAP);
  return { ...start, model, errors, trials };
}

export interface FinalScaling extends Scaling {
  rejected: Rejected;
  badFrames: Uint8Array;
  frames: FrameStatistics[];
}

/** Whether scales and errors are fitted, and whether outliers are rejected. */
export interface Steps {
  fit: boolean;
  outliers: boolean;
}

/** The errors that are written, for the observations that `set` has kept. */
async function finalErrors(
  set: ReflectionSet,
  model: ScaleModel,
  errors: ErrorModel,
  { fit, outliers }: Steps,
): Promise<ErrorFit> {
  const cap = outliers ? 2 * limitOf(set.job) : 1000;
  return fit
    ? withLinearTerm(set, model, await fitErrors(set, model, errors, cap), cap)
    : describeErrors(set, model, errors, cap);
}

/** Leaves `set` with its final rejections. With `fit` off, the model and the errors stay as they are. */
export async function scaleAll(
  set: ReflectionSet,
  start: Omit<Scaling, 'signalLimit'>,
  { fit, outliers }: Steps,
): Promise<FinalScaling> {
  const { minImageCc = -Infinity } = set.job.options;
  let { model, errors } = start;
  const signalLimit = await findSignalLimit(set, model, start.wilson);
  let badFrames: Uint8Array = new Uint8Array(model.frames);
  const rejectNow = (): Promise<Rejected> => reject(set, { ...start, model, errors, signalLimit }, outliers, badFrames);
  const refit = async (): Promise<void> => {
    if (!fit) return;
    await rejectNow();
    model = await fitScales(
      set,
      model,
      { errors, signalLimit },
      { evaluations: sampleShare(set.job) < 1 ? 6 : 30, tolerance: 5e-6 },
    );
    errors = await fitErrors(set, model, errors, ROBUST_CAP);
  };

  await refit();
  let rejected = await rejectNow();
  let frames = await frameStatistics(set, model, errors, start.wilson, signalLimit);
  badFrames = findBadFrames(frames, model, minImageCc, fit && outliers);
  if (badFrames.includes(1)) {
    await refit();
    rejected = await rejectNow();
    frames = await frameStatistics(set, model, errors, start.wilson, signalLimit);
  }
  model = model.normalised((frame) => frames[frame].observations > 0 && !badFrames[frame]);
  errors = await finalErrors(set, model, errors, { fit, outliers });
  return { ...start, model, errors, signalLimit, rejected, badFrames, frames };
}

/** For a part of the data, whose errors and outliers are its own. The scales stay as they are. */
export async function judgeErrorsAgain(set: ReflectionSet, start: FinalScaling, steps: Steps): Promise<FinalScaling> {
  const { model, badFrames } = start;
  const errors = steps.fit ? await fitErrors(set, model, { ...start.errors, c: 0 }, ROBUST_CAP) : start.errors;
  const rejected = await reject(set, { ...start, errors }, steps.outliers, badFrames);
  return { ...start, rejected, errors: await finalErrors(set, model, errors, steps) };
}
