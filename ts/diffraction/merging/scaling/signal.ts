// How far the data hold any signal, judged before scaling or rejection can change it. Beyond that limit equivalents say
// nothing of each other: scales fitted there would follow the noise, and rejecting those that disagree would leave
// those that agree by chance.
import type { DeviceArray } from '../../../runtime/device-array.js';
import { halfCorrelationsEngine, mergeEngine } from '../engines.js';
import { mergeSet, type WilsonCurve } from '../merged.js';
import type { ReflectionSet } from '../reflection-set.js';
import { falling } from '../statistics.js';
import { ERRORS_AS_GIVEN, type ScaleModel } from './model.js';

/** A third of the usual limit of CC½, so that all data that are kept, and a margin, count as signal. */
const LEAST_CORRELATION = 0.1;
/** So many pairs give a correlation to about 0.03 in the outer shells, and are quick to rank. */
const SHELLS = { mostPairs: 20_000, leastInShell: 50, mostShells: 25 };

/** The rows of the merge. Those of a set in one range stay on the backend. */
async function mergedRows(
  set: ReflectionSet,
  model: ScaleModel,
): Promise<{ merged: DeviceArray<'f32'> | Float32Array }> {
  if (set.ranges.length > 1) return { merged: (await mergeSet(set, model, ERRORS_AS_GIVEN)).values };
  const { runtime, context } = set.job;
  const { params, inputs } = model.forEngines(ERRORS_AS_GIVEN);
  return runtime.call(
    mergeEngine,
    { ...params, matesApart: true, seed: context.seed },
    { ...inputs, ...set.ranges[0] },
  );
}

/**
 * The 1/d² at which the signal ends: 0 for pure noise, and infinite if it lasts, or if there are too few repeats to
 * tell. Nothing in `set` may have been rejected yet.
 */
export async function findSignalLimit(
  set: ReflectionSet,
  model: ScaleModel,
  { wilson, wilsonStep }: WilsonCurve,
): Promise<number> {
  const { runtime } = set.job;
  using rows = runtime.own(await mergedRows(set, model));
  const { starts, correlations, counts } = await runtime.evaluate(
    halfCorrelationsEngine,
    { ...SHELLS, wilsonStep },
    { ...rows, wilson },
  );
  const points = starts.map((start, i) => ({ at: i === 0 ? 0 : start, value: correlations[i], weight: counts[i] }));
  return falling(points).find(({ value }) => value < LEAST_CORRELATION)?.first ?? Infinity;
}
