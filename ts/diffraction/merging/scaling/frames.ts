// How each frame agrees with the rest, and which frames to leave out.
import { quantile, sum as sumOf } from '../../../numeric/linalg.js';
import { log } from '../../../numeric/math.js';
import { degreesPerFrame, firstFrames } from '../dataset.js';
import { FRAME_SUMS, frameSumsEngine } from '../engines.js';
import type { WilsonCurve } from '../merged.js';
import type { ReflectionSet } from '../reflection-set.js';
import type { FrameStatistics } from '../result-schemas.js';
import { smooth } from './band-matrix.js';
import type { ErrorModel, ScaleModel } from './model.js';

export type FrameSums = Record<(typeof FRAME_SUMS)[number], number>;

/** A correlation needs this many pairs. A sparse frame borrows them from its neighbours. */
const LEAST_PAIRS = 25;

async function frameSums(
  set: ReflectionSet,
  model: ScaleModel,
  errors: ErrorModel,
  { wilson, wilsonStep }: WilsonCurve,
  signalLimit = Infinity,
): Promise<FrameSums[]> {
  const { params, inputs } = model.forEngines(errors);
  const totals = await set.tally(frameSumsEngine, { ...params, wilsonStep, signalLimit }, { ...inputs, wilson });
  return Array.from({ length: model.frames }, (_, frame) => {
    const sums = {} as FrameSums;
    FRAME_SUMS.forEach((name, i) => (sums[name] = totals[frame * FRAME_SUMS.length + i]));
    return sums;
  });
}

function pooled(sweep: FrameSums[], frame: number): FrameSums {
  const sums = { ...sweep[frame] };
  for (let reach = 1; sums.pairs < LEAST_PAIRS && reach <= 50; reach++)
    for (const neighbour of [sweep[frame - reach], sweep[frame + reach]])
      if (neighbour) for (const name of FRAME_SUMS) sums[name] += neighbour[name];
  return sums;
}

export async function frameStatistics(
  set: ReflectionSet,
  model: ScaleModel,
  errors: ErrorModel,
  wilson: WilsonCurve,
  signalLimit: number,
): Promise<FrameStatistics[]> {
  const all = await frameSums(set, model, errors, wilson, signalLimit);
  const first = firstFrames(model.sweeps);
  return model.sweeps.flatMap((_, i) =>
    all.slice(first[i], first[i + 1]).map(({ count, rejected }, frame, sweep) => {
      const { pairs, w, wx, wy, wxx, wyy, wxy, deviation, intensity, ...pool } = pooled(sweep, frame);
      const enough = count > 0 && pairs >= LEAST_PAIRS;
      const spread = (w * wxx - wx * wx) * (w * wyy - wy * wy);
      return {
        observations: count,
        rejected,
        iOverSigma: count > 0 ? pool.signal / pool.count : NaN,
        rMerge: enough && intensity > 0 ? deviation / intensity : NaN,
        cc: !enough ? NaN : spread > 0 ? (w * wxy - wx * wy) / Math.sqrt(spread) : 0,
        slope: enough ? wxy / wyy : NaN,
        slopeError: enough ? Math.sqrt(Math.max(0, wxx - (wxy * wxy) / wyy) / (pairs * wyy)) : NaN,
      };
    }),
  );
}

/** ln k that evens out the frames' mean normalised intensities. It needs no equivalents, and so no symmetry. */
export async function wilsonScales(
  set: ReflectionSet,
  unit: ScaleModel,
  errors: ErrorModel,
  wilson: WilsonCurve,
): Promise<Float64Array> {
  const all = await frameSums(set, unit, errors, wilson);
  const first = firstFrames(unit.sweeps);
  const logScales = new Float64Array(unit.frames);
  unit.sweeps.forEach((sweep, i) => {
    const frames = all.slice(first[i], first[i + 1]);
    const weights = Float64Array.from(frames, ({ strengthWeight }) => strengthWeight);
    const strengths = Float64Array.from(frames, ({ strength }) => strength);
    const mean = sumOf(strengths) / sumOf(weights);
    if (!(mean > 0)) return;
    // Intensities scatter by their own size, so a scale needs some hundreds of them.
    const step = degreesPerFrame(sweep);
    const width = Math.max(5 / step, (200 * sweep.frames) / sumOf(weights));
    const relative = strengths.map((strength, frame) => strength / mean - weights[frame]);
    const curve = smooth(relative, weights, { width, drift: 0.05 * Math.sqrt(step), level: 1 });
    logScales.set(
      curve.map((value) => log(mean * Math.max(0.1, 1 + value))),
      first[i],
    );
  });
  return logScales;
}

/** Below this share of its sweep's upper quartile, a frame's scale says that the crystal or the beam was gone. */
const BLANK = 0.05;
/** A weak frame is no blank: its scale must also be below this share by `BLANK_ERRORS` standard errors. */
const SURELY_WEAK = 0.5;
const BLANK_ERRORS = 3;

/**
 * A frame below the first correlation is unlike a sweep whose upper quartile is above the second, unless it is merely weak.
 * A few reflections of like strength correlate badly by chance, so its R-merge must be high too.
 */
const UNRELATED = { cc: 0.3, usualCc: 0.8, shareOfSignal: 0.5, rMerge: 0.12 };

/** 1 for each frame that correlates less than `leastCc`, and with `byItself` for those that are blank or unrelated to the rest. */
export function findBadFrames(
  statistics: FrameStatistics[],
  model: ScaleModel,
  leastCc: number,
  byItself: boolean,
): Uint8Array {
  const bad = new Uint8Array(model.frames);
  const first = firstFrames(model.sweeps);
  const { scale } = model.frameScales();
  model.sweeps.forEach(({ frames }, i) => {
    const usual = scale.slice(first[i], first[i + 1]).sort()[Math.floor(0.75 * frames)];
    // Where no frame has a signal, none is blank by comparison.
    const hasSignal = statistics.slice(first[i], first[i + 1]).filter(({ cc }) => cc > 0.5).length > frames / 10;
    const upperQuartile = (key: 'cc' | 'iOverSigma'): number =>
      quantile(
        statistics.slice(first[i], first[i + 1]).map((frame) => frame[key] || 0),
        0.75,
      );
    const agrees = upperQuartile('cc') > UNRELATED.usualCc;
    const leastSignal = UNRELATED.shareOfSignal * upperQuartile('iOverSigma');
    for (let frame = first[i]; frame < first[i + 1]; frame++) {
      const { observations, cc, rMerge, iOverSigma, slope, slopeError } = statistics[frame];
      const share = (scale[frame] * (Number.isNaN(slope) ? 1 : slope)) / usual;
      const error = (scale[frame] * (slopeError || 0)) / usual;
      const blank = hasSignal && share < BLANK && share + BLANK_ERRORS * error < SURELY_WEAK;
      const unrelated = agrees && cc < UNRELATED.cc && rMerge > UNRELATED.rMerge && iOverSigma > leastSignal;
      bad[frame] = Number(observations > 0 && ((byItself && (blank || unrelated)) || cc < leastCc));
    }
  });
  return bad;
}
