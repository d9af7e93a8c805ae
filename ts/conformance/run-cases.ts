// Runs an engine's cases on a backend, and compares what two backends gave.
import type { DeviceArray, HostArray } from '../runtime/device-array.js';
import type { ArrayTypes, Case, Engine } from '../runtime/engine.js';
import { Random } from '../numeric/random.js';
import { sha256, withOneNaN } from '../base/digest.js';
import { isDeviceArray, type Runtime } from '../runtime/runtime.js';

/** Everything that one call left behind, by name: outputs, results, and the inputs, which it may have updated. */
export type Outcome = Record<string, HostArray>;

export const casesOf = async (engine: Engine): Promise<Case<object, ArrayTypes>[]> => engine.cases(new Random(1));

export async function runCase(
  runtime: Runtime,
  engine: Engine,
  { params, inputs }: Case<object, ArrayTypes>,
): Promise<Outcome> {
  const resident: Record<string, DeviceArray> = {};
  try {
    for (const [name, type] of Object.entries(engine.inputs)) resident[name] = await runtime.upload(type, inputs[name]);
    const made: Record<string, DeviceArray | number | number[]> = await runtime.call(engine, params, resident);
    const outcome: Outcome = {};
    for (const name of Object.keys(made).sort()) {
      const value = made[name];
      outcome[name] = isDeviceArray(value) ? await runtime.read(value) : withOneNaN(new Float64Array([value].flat()));
    }
    runtime.free(made);
    for (const name of Object.keys(resident)) outcome[`input ${name}`] = await runtime.read(resident[name]);
    return outcome;
  } finally {
    runtime.free(resident);
  }
}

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

export function outcomeDifferences(expected: Outcome, actual: Outcome): string[] {
  return Object.keys(expected).flatMap((name) => {
    const difference = actual[name] ? arrayDifference(expected[name], actual[name]) : 'missing';
    return difference ? [`${name}: ${difference}`] : [];
  });
}

/** One digest of all that an engine's cases gave. */
export async function outcomesDigest(outcomes: Outcome[]): Promise<string> {
  const lines = outcomes.flatMap((outcome, i) =>
    Object.entries(outcome).map(async ([name, { buffer, byteOffset, byteLength }]) => {
      return `${i} ${name} ${await sha256(new Uint8Array(buffer, byteOffset, byteLength))}\n`;
    }),
  );
  return sha256(new TextEncoder().encode((await Promise.all(lines)).join('')));
}

/** Runs every case on every runtime and lists the differences from the first runtime. */
export async function checkEngine(engine: Engine, runtimes: readonly Runtime[]): Promise<string[]> {
  const differences: string[] = [];
  for (const [i, example] of (await casesOf(engine)).entries()) {
    const expected = await runCase(runtimes[0], engine, example);
    for (const runtime of runtimes.slice(1)) {
      const actual = await runCase(runtime, engine, example);
      for (const difference of outcomeDifferences(expected, actual))
        differences.push(`${engine.name}, case ${i}, ${runtime.backend}, ${difference}`);
    }
  }
  return differences;
}
