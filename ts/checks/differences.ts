// Says where two runs part, and by how much.
import type { ArrayRecord, StageRecord } from '../job/record.js';
import { blockStart } from '../job/stages.js';
import type { StoredRecord } from './read-record.js';

export interface StageDifference {
  /** Its place in the rerun's stages. */
  index: number;
  stage: string;
  engine: string;
  array: string;
  /** The recorded digest of that array. */
  expected?: string;
  /** In words. */
  amount: string;
}

const brief = (value: number): string => String(Number(value.toPrecision(3)));
const largestOf = (values: number[]): number => values.reduce((a, b) => Math.max(a, b), 0);

function compareArrays(was: ArrayRecord, now: ArrayRecord): string {
  if (was.length !== now.length) return `it has ${now.length} elements, not ${was.length}`;
  if (was.type !== now.type) return `it holds ${now.type}, not ${was.type}`;
  const start = (block: number): number => blockStart(now.length, block, now.sums.length);
  const gaps = now.sums.map((sum, block) => Math.abs(sum - was.sums[block]));
  const block = gaps.indexOf(largestOf(gaps));
  if (!(gaps[block] > 0)) return 'by too little to change its sums: in the last bits, or in order';
  const relative = was.sums[block] ? `, ${brief(gaps[block] / Math.abs(was.sums[block]))} of it` : '';
  const elements = `elements ${start(block)} to ${start(block + 1) - 1} of ${now.length}`;
  return `the sum of ${elements} differs by ${brief(gaps[block])}${relative}`;
}

/** In the rerun's order. Stages are paired by name and occurrence. */
export function stageDifferences(recorded: StoredRecord['stages'], rerun: StageRecord[]): StageDifference[] {
  const unpaired = [...recorded];
  return rerun.flatMap(({ stage, engine, arrays }, index): StageDifference[] => {
    const place = unpaired.findIndex((other) => other.stage === stage);
    if (place < 0) return [{ index, stage, engine, array: '', amount: 'the recorded run had no such stage here' }];
    const [was] = unpaired.splice(place, 1);
    return Object.entries(arrays).flatMap(([array, now]) => {
      const before = was.arrays[array];
      if (!before || before.sha256 === now.sha256) return [];
      return { index, stage, engine, array, expected: before.sha256, amount: compareArrays(before, now) };
    });
  });
}

/** The first place where two JSON values differ. */
export function jsonDifference(was: unknown, now: unknown, path = ''): string | undefined {
  if (typeof was === 'object' && typeof now === 'object' && was && now) {
    for (const key of new Set([...Object.keys(was), ...Object.keys(now)])) {
      const inner = Array.isArray(was) ? `${path}[${key}]` : path ? `${path}.${key}` : key;
      const difference = jsonDifference(Reflect.get(was, key), Reflect.get(now, key), inner);
      if (difference) return difference;
    }
    return undefined;
  }
  if (was === now) return undefined;
  const show = (value: unknown): string => JSON.stringify(value)?.slice(0, 80) ?? 'absent';
  return `${path} is ${show(now)}, not ${show(was)}`;
}
