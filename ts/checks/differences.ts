// Says where two runs part, and by how much.
import type { Agreement } from '../runtime/engine.js';
import type { ArrayRecord, StageRecord } from '../runtime/run/record.js';
import { blockStart } from '../runtime/run/stages.js';
import type { StoredRecord } from './read-record.js';

export interface StageDifference {
  /** Its place in the rerun's stages. */
  index: number;
  stage: string;
  engine: string;
  array: string;
  /** The recorded digest of that array. */
  expected?: string;
  /** Set if the engine agrees only to rounding, and this is within its tolerance. */
  tolerance?: number;
  /** In words. */
  amount: string;
}

const brief = (value: number): string => String(Number(value.toPrecision(3)));
const largestOf = (values: number[]): number => values.reduce((a, b) => Math.max(a, b), 0);

function compareArrays(
  was: ArrayRecord,
  now: ArrayRecord,
  agreement: Agreement,
): Pick<StageDifference, 'amount' | 'tolerance'> {
  if (was.length !== now.length) return { amount: `it has ${now.length} elements, not ${was.length}` };
  if (was.type !== now.type) return { amount: `it holds ${now.type}, not ${was.type}` };
  const start = (block: number): number => blockStart(now.length, block, now.sums.length);
  const gaps = now.sums.map((sum, block) => Math.abs(sum - was.sums[block]));

  if (agreement !== 'exact' && now.type.startsWith('f') && now.samples && was.samples) {
    const ofMeans = gaps.map((gap, block) => gap / (start(block + 1) - start(block)));
    const ofSamples = now.samples.map((value, i) => Math.abs(value - was.samples![i]));
    const largest = largestOf([...ofMeans, ...ofSamples, Math.abs(now.largest - was.largest)]);
    const { tolerance } = agreement;
    const relative = largest && largest / was.largest;
    const amount = `sampled values differ by up to ${brief(relative)} of the largest, and its tolerance is ${tolerance}`;
    return relative <= tolerance ? { amount, tolerance } : { amount };
  }

  const block = gaps.indexOf(largestOf(gaps));
  if (!(gaps[block] > 0)) return { amount: 'by too little to change its sums: in the last bits, or in order' };
  const relative = was.sums[block] ? `, ${brief(gaps[block] / Math.abs(was.sums[block]))} of it` : '';
  const elements = `elements ${start(block)} to ${start(block + 1) - 1} of ${now.length}`;
  return { amount: `the sum of ${elements} differs by ${brief(gaps[block])}${relative}` };
}

/** In the rerun's order. Stages are paired by name and occurrence, and judged by this version's tolerances. */
export function stageDifferences(recorded: StoredRecord['stages'], rerun: StageRecord[]): StageDifference[] {
  const unpaired = [...recorded];
  return rerun.flatMap(({ stage, engine, agreement, arrays }, index): StageDifference[] => {
    const place = unpaired.findIndex((other) => other.stage === stage);
    if (place < 0) return [{ index, stage, engine, array: '', amount: 'the recorded run had no such stage here' }];
    const [was] = unpaired.splice(place, 1);
    return Object.entries(arrays).flatMap(([array, now]) => {
      const before = was.arrays[array];
      if (!before || before.sha256 === now.sha256) return [];
      return { index, stage, engine, array, expected: before.sha256, ...compareArrays(before, now, agreement) };
    });
  });
}

/** The first place where two JSON values differ, numbers by more than a relative `tolerance`. */
export function jsonDifference(was: unknown, now: unknown, tolerance = 0, path = ''): string | undefined {
  if (typeof was === 'object' && typeof now === 'object' && was && now) {
    for (const key of new Set([...Object.keys(was), ...Object.keys(now)])) {
      const inner = Array.isArray(was) ? `${path}[${key}]` : path ? `${path}.${key}` : key;
      const difference = jsonDifference(Reflect.get(was, key), Reflect.get(now, key), tolerance, inner);
      if (difference) return difference;
    }
    return undefined;
  }
  const close = typeof was === 'number' && typeof now === 'number' && Math.abs(now - was) <= tolerance * Math.abs(was);
  if (close || was === now) return undefined;
  const show = (value: unknown): string => JSON.stringify(value)?.slice(0, 80) ?? 'absent';
  return `${path} is ${show(now)}, not ${show(was)}`;
}
