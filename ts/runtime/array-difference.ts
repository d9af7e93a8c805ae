import type { HostArray } from './device-array.js';

/** How two arrays differ, in words; undefined if they do not. */
export function arrayDifference(expected: HostArray, actual: HostArray): string | undefined {
  if (expected.length !== actual.length) return `${actual.length} elements, not ${expected.length}`;
  let [count, first, largest] = [0, 0, 0];
  for (let i = 0; i < expected.length; i++) {
    if (Object.is(expected[i], actual[i])) continue;
    const gap = Math.abs(Number(expected[i]) - Number(actual[i]));
    if (count++ === 0) first = i;
    largest = Math.max(largest, gap);
  }
  if (count === 0) return undefined;
  return `${count} of ${expected.length} elements differ, by up to ${largest}; element ${first} is ${actual[first]}, not ${expected[first]}`;
}
