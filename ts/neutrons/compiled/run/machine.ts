// One instance of a compiled instrument. It can reach nothing but its own memory and the few functions given here.
import { PAGE_BYTES, STACK_TOP } from '../layout.js';
import { addEntries, addToMemory, ENTRY_WORDS, type ExactSums } from './exact-sums.js';
import { DETECTOR_NUMBERS, DETECTOR_TEXTS, detectorOf, type Outcome } from './outcome.js';

/** The instrument's C has ended the run, or has faulted. */
export class Stop extends Error {
  constructor(
    /** As in "divided by zero". */
    readonly deed: string,
    /** The component that was running, from 1, or 0. */
    readonly component = 0,
    /** What it had printed. */
    readonly messages = '',
    readonly commands: string[] = [],
  ) {
    super(deed);
  }
}

/** The instrument cannot go on with its input. */
class Exit extends Error {
  constructor(
    readonly status: number,
    deed = `exited with status ${status}`,
  ) {
    super(deed);
  }
}

/** Everything that an instrument has at one moment, but for its stack. */
export interface Snapshot {
  memoryBytes: number;
  heapEnd: number;
  /** The addresses of the pages in `content`. The others are zeros. */
  pages: number[];
  content: Uint8Array;
  made: Pick<Outcome, 'detectors' | 'messages' | 'commands'>;
}

/** What rays in isolation have left, since it was last taken. */
export interface Traces {
  /** Rays as they reached the components that are replayed. */
  visits: Uint8Array[];
  /** The unknown words that each ray changed while learning. */
  scratch: number[];
  /** Rays that changed a word which was not known, and the components that did it. */
  witnesses: { component: number; ray: number }[];
}

/** How a stage of the run treats rays in isolation. */
export interface Isolation {
  replayed: readonly number[];
  known: readonly number[];
  isLearning: boolean;
}

/** For each component and stage. Enough to show that one ray's changes reach another. */
export const MOST_WITNESSES = 8;
export const FATE_NUMBERS = 8;
const MOST_PRINTED = 1 << 20;
const NOT_IMPLEMENTED = 52;
const LAYOUT = [
  'ownBytes',
  'rayBytes',
  'visitBytes',
  'component',
  'author',
  'isIsolated',
  'treatments',
  'copySums',
  'passed',
  'positions',
] as const;

type Exported = Record<string, (...values: number[]) => number>;
export type InputReader = (name: string) => Uint8Array | undefined;

/** isobit_treatments of wasm/instruments/ray.h. Rays are deferred at the components after `gate`. */
export const treatmentsOf = (components: number, replayed: readonly number[], gate = components): Uint8Array =>
  Uint8Array.from({ length: components + 1 }, (_, i) => (i > gate ? 2 : Number(replayed.includes(i))));

const noTraces = (): Traces => ({ visits: [], scratch: [], witnesses: [] });
const ZERO_PAGE = Buffer.alloc(PAGE_BYTES);

export class Machine {
  readonly layout: Record<(typeof LAYOUT)[number], number>;
  private readonly exported: Exported;
  private readonly memory: WebAssembly.Memory;
  private made: Snapshot['made'] = { detectors: [], messages: '', commands: [] };
  private files: Outcome['files'] = [];
  private traces = noTraces();
  private sums: ExactSums = new Map();
  private isIsolated = false;

  constructor(
    module: WebAssembly.Module,
    private readonly components: number,
    private readonly readInput: InputReader,
  ) {
    const given = this.hostFunctions();
    const imports: Record<string, WebAssembly.ModuleImports> = {};
    for (const { module: from, name } of WebAssembly.Module.imports(module))
      (imports[from] ??= {})[name] = given[name] ?? this.absent(from, name);
    const { exports } = new WebAssembly.Instance(module, imports);
    [this.exported, this.memory] = [exports as Exported, exports.memory as WebAssembly.Memory];
    this.layout = Object.fromEntries(LAYOUT.map((name, i) => [name, this.exported.isobit_layout(i) >>> 0])) as never;
  }

  /** Runs INITIALIZE, and gives the number of rays. `words` are McStas's command line. */
  start(words: readonly string[], seed: number, rays: number): number {
    return this.running(() => {
      this.exported._initialize();
      const allocate = (bytes: Uint8Array): number => {
        const address = this.exported.isobit_allocate(bytes.length) >>> 0;
        this.bytes(address, bytes.length).set(bytes);
        return address;
      };
      const texts = Uint32Array.from([...words.map((word) => allocate(new TextEncoder().encode(`${word}\0`))), 0]);
      return this.exported.isobit_start(words.length, allocate(new Uint8Array(texts.buffer)), seed, rays);
    });
  }

  /** One ray after another, or each in isolation once `isolate` has been called. */
  trace(first: number, count: number, effectsToSkip = 0): void {
    const { isolation_trace: inIsolation, isobit_trace: inOrder } = this.exported;
    this.running(() => (this.isIsolated ? inIsolation : inOrder)(first, count, effectsToSkip));
  }

  /** Numbers that tell what became of the last ray. */
  fate(): number[] {
    return Array.from({ length: FATE_NUMBERS }, (_, i) => this.exported.isobit_fate(i));
  }

  /** Needs the guarded module. */
  isolate({ replayed, known, isLearning }: Isolation): void {
    this.isIsolated = true;
    this.view().setInt32(this.layout.isIsolated, 1, true);
    this.bytes(this.layout.treatments, this.components + 1).set(treatmentsOf(this.components, replayed));
    for (const address of known) this.exported.isolation_know(address);
    this.exported.isolation_begin(Number(isLearning), this.components, MOST_WITNESSES);
  }

  /** For each component from 0, how many rays in isolation have ended there. */
  endings(): number[] {
    return Array.from({ length: this.components + 1 }, (_, i) => this.exported.isolation_endings(i) >>> 0);
  }

  takeTraces(): Traces {
    this.exported.isolation_hand_over_visits();
    const { traces } = this;
    this.traces = noTraces();
    return traces;
  }

  takeSums(): ExactSums {
    this.exported.isolation_hand_over_sums();
    const { sums } = this;
    this.sums = new Map();
    return sums;
  }

  /** Gives the first component that treats a ray otherwise than it did in isolation, or 0. */
  replay(visits: Uint8Array): number {
    const { visitBytes } = this.layout;
    const room = this.exported.isolation_layout(0) >>> 0;
    const most = Math.floor(this.exported.isolation_layout(2) / visitBytes) * visitBytes;
    for (let at = 0; at < visits.length; at += most) {
      const part = visits.subarray(at, at + most);
      this.bytes(room, part.length).set(part);
      const differing = this.running(() => this.exported.isobit_replay(room, part.length / visitBytes));
      if (differing) return differing;
    }
    return 0;
  }

  /** Runs SAVE and FINALLY. The machine is of no use afterwards. */
  finish(sums: ExactSums = new Map()): Outcome {
    this.running(() => addToMemory(sums, this.view()));
    const { copySums, passed, positions } = this.layout;
    const tables = {
      copySums: this.numbers(copySums, 4 * (this.components + 1)),
      passed: this.numbers(passed, 3 * (this.components + 1)),
      positions: this.numbers(positions, 3 * this.components),
    };
    this.running(() => {
      try {
        this.exported.isobit_finish();
      } catch (error) {
        if (!(error instanceof Exit && error.status === 0)) throw error;
      }
      this.exported.isobit_hand_over_files();
    });
    return { ...this.made, ...tables, files: this.files };
  }

  /** The pages before the workspace hold the module's first values, which may have become zeros since. */
  snapshot(): Snapshot {
    const [workspace, workspaceBytes, , heapEnd] = [0, 1, 2, 3].map(
      (which) => this.exported.isolation_layout(which) >>> 0,
    );
    const memoryBytes = this.memory.buffer.byteLength;
    const pages: number[] = [];
    for (let at = STACK_TOP; at < heapEnd; at += PAGE_BYTES)
      if (at < workspace || (at >= workspace + workspaceBytes && !ZERO_PAGE.equals(this.bytes(at, PAGE_BYTES))))
        pages.push(at);
    const content = new Uint8Array(new SharedArrayBuffer(pages.length * PAGE_BYTES));
    pages.forEach((at, i) => content.set(this.bytes(at, PAGE_BYTES), i * PAGE_BYTES));
    return { memoryBytes, heapEnd, pages, content, made: structuredClone(this.made) };
  }

  /** For a new machine. */
  restore({ memoryBytes, pages, content, made }: Snapshot): this {
    this.memory.grow((memoryBytes - this.memory.buffer.byteLength) / PAGE_BYTES);
    pages.forEach((at, i) => this.bytes(at, PAGE_BYTES).set(content.subarray(i * PAGE_BYTES, (i + 1) * PAGE_BYTES)));
    this.made = structuredClone(made);
    return this;
  }

  private running<T>(work: () => T): T {
    try {
      return work();
    } catch (error) {
      const isFault = error instanceof Exit || error instanceof WebAssembly.RuntimeError || error instanceof RangeError;
      if (!isFault) throw error;
      const [tracing, author] = [this.layout.component, this.layout.author].map((at) =>
        this.view().getUint32(at, true),
      );
      const deed = error instanceof Exit ? error.message : `crashed (${error.message})`;
      throw new Stop(deed, author || tracing, this.made.messages, this.made.commands);
    }
  }

  private view(): DataView {
    return new DataView(this.memory.buffer);
  }

  private bytes(address: number, length: number): Uint8Array {
    return new Uint8Array(this.memory.buffer, address >>> 0, length >>> 0);
  }

  private numbers(address: number, length: number): Float64Array {
    return new Float64Array(this.bytes(address, 8 * length).slice().buffer);
  }

  private text(address: number): string {
    const rest = new Uint8Array(this.memory.buffer, address >>> 0);
    return new TextDecoder().decode(rest.subarray(0, rest.indexOf(0)));
  }

  /** The system's calls fail, as they would where they are not allowed. Any other function ends the run. */
  private absent(from: string, name: string): () => number {
    return () => {
      if (from.startsWith('wasi')) return NOT_IMPLEMENTED;
      if (name.startsWith('__syscall_')) return -NOT_IMPLEMENTED;
      throw new Exit(1, `calls ${name}, which a compiled instrument cannot`);
    };
  }

  private print(pieces: number, count: number, written: number): number {
    const [view, decoder] = [this.view(), new TextDecoder()];
    let total = 0;
    for (let at = pieces >>> 0; at < (pieces >>> 0) + 8 * count; at += 8) {
      const piece = this.bytes(view.getUint32(at, true), view.getUint32(at + 4, true));
      total += piece.length;
      if (!this.isIsolated) this.made.messages += decoder.decode(piece);
    }
    // The middle goes, as an error stands at the end.
    const { messages } = this.made;
    if (messages.length > MOST_PRINTED)
      this.made.messages = `${messages.slice(0, MOST_PRINTED / 4)}\n…\n${messages.slice(-MOST_PRINTED / 4)}`;
    view.setUint32(written >>> 0, total, true);
    return 0;
  }

  private hostFunctions(): Record<string, (...values: number[]) => unknown> {
    /** Rays in isolation have no order, so they cannot add to what the run makes. */
    const inOrder =
      (act: (...values: number[]) => unknown) =>
      (...values: number[]): unknown => {
        if (this.isIsolated) throw new RangeError('it reads or writes files');
        return act(...values);
      };
    const exit = (status: number): never => {
      throw new Exit(status);
    };
    return {
      proc_exit: exit,
      exit,
      needLibrary: (name) => {
        throw new Exit(1, `needs the library ${this.text(name)}, which a compiled instrument cannot use`);
      },
      fd_write: (_, pieces, count, written) => this.print(pieces, count, written),
      environ_sizes_get: (count, size) => ([count, size].forEach((at) => this.bytes(at, 4).fill(0)), 0),
      environ_get: () => 0,
      emscripten_notify_memory_growth: () => {},
      inputSize: inOrder((name) => this.readInput(this.text(name))?.length ?? -1),
      readInput: inOrder((name, into) => {
        const bytes = this.readInput(this.text(name)) ?? new Uint8Array(0);
        this.bytes(into, bytes.length).set(bytes);
      }),
      refuseProgram: inOrder((command) => this.made.commands.push(this.text(command))),
      output: (author, name, at, size) =>
        this.files.push({ author, name: this.text(name), bytes: this.bytes(at, size).slice() }),
      detector: inOrder((author, texts, numbers, ...arrays) =>
        this.made.detectors.push(
          detectorOf({
            author,
            texts: Array.from({ length: DETECTOR_TEXTS }, (_, i) =>
              this.text(this.view().getUint32((texts >>> 0) + 4 * i, true)),
            ),
            numbers: this.numbers(numbers, DETECTOR_NUMBERS),
            arrays: (length) => arrays.map((at) => (at ? this.numbers(at, length) : undefined)),
          }),
        ),
      ),
      sums: (at, count) => addEntries(this.sums, new Int32Array(this.memory.buffer, at >>> 0, ENTRY_WORDS * count)),
      visits: (at, bytes) => bytes > 0 && this.traces.visits.push(this.bytes(at, bytes).slice()),
      scratch: (address) => this.traces.scratch.push(address >>> 0),
      witness: (component, ray) => this.traces.witnesses.push({ component, ray }),
    };
  }
}
