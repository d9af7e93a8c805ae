// A model as a chain of stages. Each stage is a program on the backend, and gives the host a few numbers or leaves a
// table there. To later stages its result is one more expression, with derivatives, so the chain rule crosses them.
import { differentiable } from '../../formula/derivatives.js';
import { evaluator } from '../../formula/evaluate.js';
import { Expr, int, type Value } from '../../formula/expression.js';
import { dependence, dependenceOn, substitute, symbolsOf } from '../../formula/graph.js';
import { compileProgram } from '../../formula/kernel.js';
import { defineProgram, load, type ProgramBuilder } from '../../formula/program.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Vector } from '../../runtime/matrix.js';
import type { Runtime } from '../../runtime/runtime.js';

/** Where a model is evaluated: the free parameters, and values for any of its row inputs. */
export interface Row {
  values: Vector;
  inputs?: ReadonlyMap<Expr, number>;
}

/** The values of every host symbol, for one row. */
export type State = number[];
export type Arrays = ReadonlyMap<Expr, DeviceArray | Float64Array>;

export interface Stage {
  /** What it computes from. */
  roots: readonly Expr[];
  /** Whether later stages must wait for its reply, or only follow it. */
  answers: boolean;
  /** Called before its first run, and again after a setting that it rests on has changed. */
  setUp(state: State): Promise<void>;
  /** Sends its requests before it first waits, so that later stages follow it in order. */
  run(states: readonly State[]): Promise<unknown>;
}

/** A numerical integral or convolution, which can be made finer. */
export interface Resolution {
  what: string;
  tolerance: number;
  level: number;
  mostLevels: number;
  apply(level: number): void;
  /** Numbers that converge as the level rises. */
  probe(row: Row): Promise<ArrayLike<number>>;
  /** Set once it has been judged, if it does not depend on the parameters. */
  settled?: boolean;
  roots: readonly Expr[];
}

export interface StageKernel {
  run(states: readonly State[], items: number, arrays?: Arrays, device?: number): Promise<number[]>;
}

interface Link {
  stage: Stage;
  round: number;
  varies: boolean;
  /** The settings that it rests on, and their values when it was last set up. */
  settings: Expr[];
  setUpFor?: string;
}

export class Computation {
  /** The point that a stage's program is at, and the row. */
  readonly index = Expr.symbol('index', 'int');
  readonly row = Expr.symbol('row', 'int');
  readonly resolutions: Resolution[] = [];
  /** The geometric mean of the density over the events, where there are any. It judges integrals that differ between them. */
  meanDensity?: (row: Row) => Promise<number>;
  /** How many rows are evaluated at once. Tables lower it. */
  mostRows = 1024;
  /** Whether an expression needs a program, and cannot be had on the host. */
  readonly isPerItem = dependence((node) => node.op === 'symbol' && !this.slots.has(node));
  /** Whether it may change from one evaluation to the next. */
  readonly varies = dependence((node) => this.varying.has(node));
  /** Whether a derivative flows through it. */
  readonly carries: (node: Expr) => boolean;

  private readonly slots = new Map<Expr, number>();
  private readonly base: number[] = [];
  private readonly varying = new Set<Expr>([this.row]);
  private readonly settings = new Set<Expr>();
  private readonly arrays = new Map<Expr, DeviceArray[] | Float64Array | undefined>();
  private readonly derived: (() => void)[] = [];
  private readonly links: Link[] = [];
  private readonly producers = new Map<Expr, Link>();
  /** Counts the changes of settings and arrays. */
  private changes = 0;

  constructor(
    /** Parts of the events are spread over them; every device has its own copy of tables. */
    readonly runtimes: readonly Runtime[],
    readonly free: readonly Expr[],
    readonly accuracy = 1e-9,
  ) {
    for (const symbol of free) this.varying.add(this.hostSymbol(symbol));
    this.carries = dependenceOn(free, differentiable);
  }

  get runtime(): Runtime {
    return this.runtimes[0];
  }

  /** A number that holds for all rows, and changes seldom. */
  setting(value = NaN): Expr {
    const symbol = this.hostSymbol(Expr.symbol('a setting'), value);
    this.settings.add(symbol);
    return symbol;
  }

  /** A number that each row may have its own value of, and that is not fitted. */
  rowInput(value: number): Expr {
    const symbol = this.hostSymbol(Expr.symbol('an input'), value);
    this.varying.add(symbol);
    return symbol;
  }

  /** For a stage to fill in. */
  result(): Expr {
    return this.hostSymbol(Expr.symbol('a result'));
  }

  /** A setting that follows from others. */
  derivedSetting(value: Expr): Expr {
    const evaluate = evaluator([value], [...this.slots.keys()]);
    const symbol = this.setting(evaluate(this.base)[0]);
    this.derived.push(() => (this.base[this.slotOf(symbol)] = evaluate(this.base)[0]));
    return symbol;
  }

  set(symbol: Expr, value: number): void {
    this.changes++;
    this.base[this.slotOf(symbol)] = value;
    for (const update of this.derived) update();
  }

  /** Whether it needs a stage that must run anew for each row. */
  needsStages(root: Expr): boolean {
    return symbolsOf([root]).some((symbol) => this.producers.get(symbol)?.varies);
  }

  slotOf(symbol: Expr): number {
    return this.slots.get(symbol) as number;
  }

  /** An array that programs may `load` from. Without contents, each run is given them. */
  array(contents?: Float64Array): Expr {
    const symbol = Expr.symbol(`array${this.arrays.size}`);
    this.changes++;
    this.arrays.set(symbol, contents);
    return symbol;
  }

  /** Values for every device, or each device's own array. */
  setArray(symbol: Expr, contents: DeviceArray[] | Float64Array): void {
    const before = this.arrays.get(symbol);
    if (Array.isArray(before)) before.forEach((array, device) => this.runtimes[device].free(array));
    this.changes++;
    this.arrays.set(symbol, contents);
  }

  /** `contents` must not change afterwards. */
  lookUp(contents: ArrayLike<number>): (index: Value) => Expr {
    const symbol = this.array(contents instanceof Float64Array ? contents : Float64Array.from(contents));
    return (index) => load(symbol, index);
  }

  /** `products` are the results and arrays that it fills. */
  add(stage: Stage, products: readonly Expr[]): void {
    const symbols = symbolsOf(stage.roots);
    const needs = symbols.flatMap((symbol) => this.producers.get(symbol) ?? []);
    const link: Link = {
      stage,
      round: Math.max(0, ...needs.map(({ round, stage, varies }) => round + +(stage.answers && varies))),
      varies: stage.roots.some(this.varies),
      settings: [
        ...new Set([
          ...symbols.filter((symbol) => this.settings.has(symbol)),
          ...needs.flatMap(({ settings }) => settings),
        ]),
      ],
    };
    this.links.push(link);
    for (const product of products) {
      this.producers.set(product, link);
      if (link.varies) this.varying.add(product);
    }
  }

  /** Compiles a program around `roots`, which `describe` gets with the point's index as `first` plus the item. */
  async kernel(
    name: string,
    roots: readonly Expr[],
    describe: (k: ProgramBuilder, bound: Expr[]) => void,
    first: Value = 0,
  ): Promise<StageKernel> {
    const program = defineProgram(name, (k) => {
      const bound = substitute(
        roots,
        new Map([
          [this.index, k.item.add(int(first))],
          [this.row, k.row],
        ]),
      );
      for (const symbol of symbolsOf(bound)) {
        if (this.slots.has(symbol)) k.parameter(symbol);
        else if (this.arrays.has(symbol)) k.input(symbol);
      }
      describe(k, bound);
    });
    const kernels = await Promise.all(this.runtimes.map((runtime) => compileProgram(runtime, program, { rows: true })));
    const slots = program.parameters.map((symbol) => this.slotOf(symbol));
    this.mostRows = Math.min(this.mostRows, kernels[0].mostRows);
    return {
      run: (states, items, given, device = 0) => {
        const arrays: Record<string, DeviceArray | Float64Array> = {};
        for (const { name, symbol } of program.arrays) {
          const contents = given?.get(symbol) ?? this.arrays.get(symbol);
          if (contents) arrays[name] = Array.isArray(contents) ? contents[device] : contents;
        }
        return kernels[device].run({ items, arrays, rows: states.map((state) => slots.map((slot) => state[slot])) });
      },
    };
  }

  /** A function that runs the stages that `roots` need. Only one call may be under way, with `mostRows` at most. */
  planFor(roots: readonly Expr[]): { ready(): Promise<void>; states(rows: readonly Row[]): Promise<State[]> } {
    const needed = new Set<Link>();
    const visit = (from: readonly Expr[]): void => {
      for (const link of symbolsOf(from).flatMap((symbol) => this.producers.get(symbol) ?? []))
        if (!needed.has(link) && needed.add(link)) visit(link.stage.roots);
    };
    visit(roots);
    const links = this.links.filter((link) => needed.has(link));
    const rounds = Array.from({ length: 1 + Math.max(-1, ...links.map(({ round }) => round)) }, (_, round) =>
      links.filter((link) => link.varies && link.round === round),
    );
    let readyAt = -1;
    return {
      ready: async () => {
        const { changes } = this;
        if (readyAt !== changes) await this.setUp(links);
        readyAt = changes;
      },
      states: async (rows) => {
        const states = rows.map(({ values, inputs }) => {
          const state = this.base.slice();
          for (let i = 0; i < values.length; i++) state[i] = values[i];
          if (inputs) for (const [symbol, value] of inputs) state[this.slotOf(symbol)] = value;
          return state;
        });
        for (const round of rounds) await Promise.all(round.map(({ stage }) => stage.run(states)));
        return states;
      },
    };
  }

  /** A function from rows to the values of expressions that are not per item. */
  onHost(outputs: readonly Expr[]): (rows: readonly Row[]) => Promise<number[][]> {
    const plan = this.planFor(outputs);
    const evaluate = evaluator(outputs, [...this.slots.keys()]);
    return async (rows) => {
      await plan.ready();
      const results: number[][] = [];
      for (let first = 0; first < rows.length; first += this.mostRows)
        for (const state of await plan.states(rows.slice(first, first + this.mostRows))) results.push(evaluate(state));
      return results;
    };
  }

  /** Makes each integral as fine as it needs to be at this row, and says whether any changed. */
  async refine(row: Row, warn: (message: string) => void): Promise<boolean> {
    let changed = false;
    for (const resolution of this.resolutions) {
      if (resolution.settled) continue;
      const { level: before, mostLevels, tolerance } = resolution;
      let coarse = await resolution.probe(row);
      let error = 0;
      while (resolution.level < mostLevels) {
        resolution.apply(resolution.level + 1);
        const fine = await resolution.probe(row);
        error = relativeChange(coarse, fine);
        // NaN means that the parameters are at fault, which the caller will find.
        if (!(error > tolerance)) break;
        [coarse, resolution.level] = [fine, resolution.level + 1];
      }
      resolution.apply(resolution.level);
      if (error > Math.max(tolerance, 1e-4))
        warn(`${resolution.what} is uncertain by ${error.toPrecision(1)} of itself, even on the finest grid`);
      resolution.settled = !resolution.roots.some(this.varies);
      changed ||= resolution.level !== before;
    }
    return changed;
  }

  private hostSymbol(symbol: Expr, value = NaN): Expr {
    this.slots.set(symbol, this.base.push(value) - 1);
    return symbol;
  }

  private async setUp(links: readonly Link[]): Promise<void> {
    for (const [symbol, contents] of this.arrays)
      if (contents instanceof Float64Array)
        this.arrays.set(symbol, await Promise.all(this.runtimes.map((runtime) => runtime.upload('f64', contents))));
    for (const link of links) {
      const settings = link.settings.map((symbol) => this.base[this.slotOf(symbol)]).join();
      if (link.setUpFor === settings) continue;
      const state = this.base.slice();
      await link.stage.setUp(state);
      if (!link.varies) {
        await link.stage.run([state]);
        state.forEach((value, slot) => (this.base[slot] = value));
      }
      link.setUpFor = settings;
    }
  }
}

/** Infinite where both are zero throughout: a peak may lie between all the nodes. */
function relativeChange(coarse: ArrayLike<number>, fine: ArrayLike<number>): number {
  let [change, size] = [0, 0];
  for (let i = 0; i < fine.length; i++) {
    change += Math.abs(fine[i] - coarse[i]);
    size += Math.abs(fine[i]);
  }
  return size === 0 ? Infinity : change / size;
}
