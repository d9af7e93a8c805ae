// Runs an engine's cases on a backend, and compares what two backends gave.
import { sha256, withOneNaN } from '../base/digest.js';
import { Random } from '../numeric/random.js';
import { arrayDifference } from '../runtime/array-difference.js';
import type { DeviceArray, HostArray } from '../runtime/device-array.js';
import type { ArrayTypes, DeviceArrays, Engine, HostArrays } from '../runtime/engine.js';
import { isDeviceArray, type Runtime } from '../runtime/runtime.js';

/** Everything that one call left behind, by name: outputs, results, and the inputs, which it may have updated. */
export type Outcome = Record<string, HostArray>;

export interface Case<Params, In extends ArrayTypes> {
  params: Params;
  inputs: HostArrays<In>;
}

/** Small inputs, with odd and empty sizes among them. */
type Cases<Params, In extends ArrayTypes> = (random: Random) => Case<Params, In>[] | Promise<Case<Params, In>[]>;

export interface TestedEngine {
  name: string;
  inputs: ArrayTypes;
  /** Absent where the arithmetic is a compiled program. */
  declaration?: Engine;
  cases: Cases<object, ArrayTypes>;
  /** Gives the outputs and the results. */
  run(runtime: Runtime, params: object, inputs: DeviceArrays<ArrayTypes>): Promise<object>;
}

export function withCases<Params extends object, In extends ArrayTypes>(
  engine: Engine<Params, In>,
  cases: Cases<NoInfer<Params>, NoInfer<In>>,
): TestedEngine {
  const declaration = engine as Engine;
  const run: TestedEngine['run'] = (runtime, params, inputs) => runtime.call(declaration, params, inputs);
  return { name: engine.name, inputs: engine.inputs, declaration, cases, run };
}

/** Lets a compiled program stand in the suite as an engine does. */
export function compiledWithCases<Params extends object, const In extends ArrayTypes>(
  name: string,
  inputs: In,
  cases: Cases<Params, NoInfer<In>>,
  run: (runtime: Runtime, params: NoInfer<Params>, inputs: DeviceArrays<In>) => Promise<object>,
): TestedEngine {
  return { name, inputs, cases, run: run as TestedEngine['run'] };
}

export const casesOf = async (engine: TestedEngine): Promise<Case<object, ArrayTypes>[]> => engine.cases(new Random(1));

export async function runCase(
  runtime: Runtime,
  engine: TestedEngine,
  { params, inputs }: Case<object, ArrayTypes>,
): Promise<Outcome> {
  using resident = runtime.own<Record<string, DeviceArray>>({});
  for (const [name, type] of Object.entries(engine.inputs)) resident[name] = await runtime.upload(type, inputs[name]);
  using made = runtime.own(
    (await engine.run(runtime, params, resident)) as Record<string, DeviceArray | number | number[]>,
  );
  const outcome: Outcome = {};
  for (const name of Object.keys(made).sort()) {
    const value = made[name];
    outcome[name] = isDeviceArray(value) ? await runtime.read(value) : withOneNaN(new Float64Array([value].flat()));
  }
  for (const name of Object.keys(resident).sort()) outcome[`input ${name}`] = await runtime.read(resident[name]);
  return outcome;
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
export async function checkEngine(engine: TestedEngine, runtimes: readonly Runtime[]): Promise<string[]> {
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
