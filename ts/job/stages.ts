// Records what each stage of a pipeline produced.
import { sha256, withOneNaN } from '../base/digest.js';
import { range } from '../numeric/linalg.js';
import type { HostArray } from '../runtime/device-array.js';
import { elementTypeOf, isDeviceArray, type Runtime, type RuntimeHooks } from '../runtime/runtime.js';
import type { ArrayRecord, StageRecord } from './record.js';

const BLOCKS = 8;

/** Where block `block` of `blocks` starts. */
export const blockStart = (length: number, block: number, blocks: number): number =>
  Math.floor((length * block) / blocks);

/** Told of each stage's arrays as they are recorded. */
export type StageListener = (index: number, arrays: Record<string, HostArray>) => void;

/** The sum and the largest size of the finite values, and the number of NaNs. */
function totalsOf(values: Float64Array): Float64Array {
  const totals = new Float64Array(3);
  for (let i = 0; i < values.length; i++) {
    const size = Math.abs(values[i]);
    totals[0] += size < Infinity ? values[i] : 0;
    totals[1] = size < Infinity && size > totals[1] ? size : totals[1];
    totals[2] += size === size ? 0 : 1;
  }
  return totals;
}

async function describeArray(array: HostArray): Promise<ArrayRecord> {
  const { length } = array;
  // One array type keeps the loop compiled for it.
  const isBig = array instanceof BigInt64Array || array instanceof BigUint64Array;
  const values = isBig
    ? Float64Array.from(array, Number)
    : array instanceof Float64Array
      ? array
      : new Float64Array(array);
  const blocks = Math.min(BLOCKS, length);
  const parts = range(blocks).map((block) =>
    totalsOf(values.subarray(blockStart(length, block, blocks), blockStart(length, block + 1, blocks))),
  );
  const sums = parts.map(([sum]) => (Number.isFinite(sum) ? sum : 0));
  const largest = Math.max(0, ...parts.map((part) => part[1]));
  const hasNaN = parts.some((part) => part[2]);
  const { buffer, byteOffset, byteLength } = hasNaN ? withOneNaN(array as Float64Array) : array;
  const digest = await sha256(new Uint8Array(buffer, byteOffset, byteLength));
  return { type: elementTypeOf(array), length, sha256: digest, largest, sums };
}

export function recordStages(
  runtime: Runtime,
  stages: StageRecord[],
  listener?: StageListener,
): RuntimeHooks['onCheckpoint'] {
  return async (stage, { name: engine }, arrays) => {
    const record: StageRecord = { stage, engine, arrays: {} };
    const index = stages.push(record) - 1;
    const fetched = await Promise.all(
      Object.entries(arrays).map(
        async ([name, array]) => [name, isDeviceArray(array) ? await runtime.read(array) : array] as const,
      ),
    );
    listener?.(index, Object.fromEntries(fetched));
    const described = fetched.map(async ([name, array]) => [name, await describeArray(array)]);
    record.arrays = Object.fromEntries(await Promise.all(described));
  };
}
