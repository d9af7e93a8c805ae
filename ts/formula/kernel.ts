// A program compiled for a backend, and its runs.
import { programCache } from '#program-cache';
import { BUILD } from '../base/build.js';
import { sha256 } from '../base/digest.js';
import type { DeviceArray, HostArray } from '../runtime/device-array.js';
import type { ArrayTypes, Engine, ParamsOf } from '../runtime/engine.js';
import { isDeviceArray, type Runtime } from '../runtime/runtime.js';
import { compileAssemblyScript } from './assemblyscript.js';
import { emitAssemblyScript } from './emit-assemblyscript.js';
import { emitCuda } from './emit-cuda.js';
import { compileEngine, runEngine } from './engines.js';
import { evaluator } from './evaluate.js';
import type { Program } from './program.js';
import { type Schedule, scheduleOf } from './schedule.js';

const MAX_NUMBERS_IN_A_MESSAGE = 1 << 15;
const PROGRAMS_KEPT_IN_MEMORY = 200;

/** By name, or in the order that the program declares them. */
export type Parameters = Readonly<Record<string, number>> | ArrayLike<number>;

export interface Run {
  items: number;
  /** Inputs may be host arrays, which are uploaded for this run. */
  arrays?: Readonly<Record<string, DeviceArray | HostArray>>;
  /** For one row. */
  parameters?: Parameters;
  /** For a kernel compiled for several rows. */
  rows?: readonly Parameters[];
}

const inMemory = new Map<string, Promise<Uint8Array>>();

async function machineCode(runtime: Runtime, source: string, digest: string): Promise<Uint8Array> {
  const cached = await programCache.get(digest);
  if (cached) return cached;
  let code: Uint8Array;
  if (runtime.backend === 'wasm') code = await compileAssemblyScript(source);
  else ({ code } = await runtime.evaluate(compileEngine, {}, { source: new TextEncoder().encode(source) }));
  await programCache.set(digest, code);
  return code;
}

/** Machine code on a backend. */
export interface LoadedCode {
  /** Stands for the code, which a backend loads only once. */
  key: number;
  array: DeviceArray<'u8'>;
}

/** `source` is AssemblyScript for WebAssembly, and C++ for a sidecar. */
export async function compileSource(runtime: Runtime, source: string): Promise<LoadedCode> {
  const started = performance.now();
  const target = [BUILD, runtime.backend, runtime.info.device];
  const digest = await sha256(new TextEncoder().encode([...target, source].join('\n')));
  let pending = inMemory.get(digest);
  if (!pending) {
    if (inMemory.size >= PROGRAMS_KEPT_IN_MEMORY) inMemory.clear();
    inMemory.set(digest, (pending = machineCode(runtime, source, digest)));
    pending.catch(() => inMemory.delete(digest));
  }
  const array = await runtime.upload('u8', await pending);
  runtime.countTime('compiling', (performance.now() - started) / 1000);
  return { key: parseInt(digest.slice(0, 13), 16), array };
}

export class Kernel {
  private readonly numbersOf: (parameters: ArrayLike<number>) => number[];
  private readonly engine: Engine<ParamsOf<typeof runEngine>, ArrayTypes, Record<never, never>, { sums?: number[] }>;

  private constructor(
    private readonly runtime: Runtime,
    readonly program: Program,
    private readonly schedule: Schedule,
    private readonly oneRow: boolean,
    private readonly key: number,
    private readonly code: DeviceArray<'u8'>,
  ) {
    this.numbersOf = evaluator(schedule.numbers, program.parameters);
    const inputs = Object.fromEntries(program.arrays.map(({ type }, slot) => [slot, type]));
    this.engine = { ...runEngine, inputs: { ...inputs, ...runEngine.inputs }, label: program.name };
  }

  /** With `rows`, a run may have several sets of parameter values; without, a card holds the one set for free. */
  static async compile(runtime: Runtime, program: Program, { rows = false } = {}): Promise<Kernel> {
    const schedule = scheduleOf(program);
    const source = runtime.backend === 'wasm' ? emitAssemblyScript(schedule) : emitCuda(schedule, !rows);
    const { key, array } = await compileSource(runtime, source);
    return new Kernel(runtime, program, schedule, !rows, key, array);
  }

  /** Roughly, operations for one item. */
  get cost(): number {
    return Math.max(1, this.schedule.cost);
  }

  /** How many rows one run may have. */
  get mostRows(): number {
    const { numbers, sums } = this.schedule;
    return this.oneRow ? 1 : Math.max(1, Math.floor(MAX_NUMBERS_IN_A_MESSAGE / Math.max(1, numbers.length, sums)));
  }

  /** Gives the sums as [row][sum]. Like every request, it is sent in order with those made around it. */
  async run({ items, arrays = {}, parameters = [], rows = [parameters] }: Run): Promise<number[]> {
    const { program, schedule } = this;
    if (rows.length > this.mostRows) throw new RangeError(`${program.name}: too many rows`);
    if (items === 0 || rows.length === 0) return new Array<number>(rows.length * program.sums).fill(0);
    const inputs: Record<string, DeviceArray | HostArray> = { code: this.code };
    program.arrays.forEach(({ name, role }, slot) => {
      if (!Object.hasOwn(arrays, name)) throw new TypeError(`${program.name}: array '${name}' is missing`);
      if (role !== 'input' && !isDeviceArray(arrays[name]))
        throw new TypeError(`${program.name}: '${name}' must be on the backend`);
      inputs[slot] = arrays[name];
    });
    const numbers: number[] = [];
    for (const row of rows) numbers.push(...this.numbersOf(this.inOrder(row)));
    const types = program.arrays.map(({ type }) => type);
    const params = { key: this.key, items, rows: rows.length, sums: schedule.sums, cost: this.cost, types, numbers };
    return (await this.runtime.call(this.engine, params, inputs)).sums ?? [];
  }

  /** Closing the runtime does this too. */
  [Symbol.dispose](): void {
    this.runtime.free(this.code);
  }

  private inOrder(parameters: Parameters): ArrayLike<number> {
    const { name: label, parameters: symbols } = this.program;
    if (Array.isArray(parameters) || ArrayBuffer.isView(parameters)) {
      const values = parameters as ArrayLike<number>;
      if (values.length !== symbols.length) throw new TypeError(`${label}: it has ${symbols.length} parameters`);
      return values;
    }
    return symbols.map(({ name }) => {
      if (!Object.hasOwn(parameters, name)) throw new TypeError(`${label}: parameter '${name}' is missing`);
      return (parameters as Record<string, number>)[name];
    });
  }
}

export const compileProgram = Kernel.compile;
