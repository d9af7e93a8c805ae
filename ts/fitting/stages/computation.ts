// A model as a chain of stages. Each stage is a program on the backend, and gives the host a few numbers or leaves a
// table there. To later stages its result is one more expression, with derivatives, so the chain rule crosses them.
//
// The host holds four kinds of number, each under a symbol: the free parameters; settings, such as the order of a
// quadrature rule; row inputs, such as the range of one toy's events; and the stages' results.
import { differentiable } from '../../formula/derivatives.js';
import { evaluator } from '../../formula/evaluate.js';
import { Expr, int, type Value } from '../../formula/expression.js';
import { dependence, dependenceOn, substitute, symbolsOf } from '../../formula/graph.js';
import { compileProgram } from '../../formula/kernel.js';
import { defineProgram, load, type ProgramBuilder } from '../../formula/program.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type Approximation, refine } from './refinement.js';
import { type Row, type Stage, StageGraph, type StageNode, type State } from './stage-graph.js';

export type { Row, Stage, State };

export const DEFAULT_ACCURACY = 1e-9;
const MOST_ROWS = 1024;

export type Arrays = ReadonlyMap<Expr, DeviceArray | Float64Array>;

export interface StageKernel {
  /** Gives the program's sums as [row][sum]. */
  run(states: readonly State[], items: number, arrays?: Arrays, device?: number): Promise<number[]>;
}

/** Runs the stages that some expressions need. Only one call may be under way. */
export interface Plan {
  /** Compiles and sets up whatever has changed. */
  ready(): Promise<void>;
  /** For `mostRows` rows at most. */
  states(rows: readonly Row[]): Promise<State[]>;
}

export class Computation {
  /** The point that a stage's program is at. */
  readonly index = Expr.symbol('index', 'int');
  /** The row that a stage's program is at. */
  readonly row = Expr.symbol('row', 'int');
  /** The numerical integrals and convolutions, each after those that it rests on. */
  approximations: Approximation[] = [];
  /** The geometric mean of the density over the events, if there are any. It judges integrals that differ between them. */
  meanDensity?: (row: Row) => Promise<number>;
  /** How many rows are evaluated at once. Tables lower it. */
  mostRows = MOST_ROWS;
  /** Whether an expression needs a program, and cannot be had on the host. */
  readonly isPerItem = dependence((node) => node.op === 'symbol' && !this.slots.has(node));
  /** Whether an expression may change from one evaluation to the next. */
  readonly varies = dependence((node) => this.varying.has(node));
  /** Whether an expression has a derivative by any free parameter. */
  readonly hasDerivative: (node: Expr) => boolean;

  /** Each host symbol's place in a state. */
  private readonly slots = new Map<Expr, number>();
  /** What every row's state starts from. */
  private readonly commonState: State = [];
  private readonly varying = new Set<Expr>([this.row]);
  private readonly settings = new Set<Expr>();
  private readonly updatesOfDerivedSettings: (() => void)[] = [];
  /** Values that wait to be uploaded, or each device's copy. */
  private readonly arrays = new Map<Expr, DeviceArray[] | Float64Array | undefined>();
  private readonly graph = new StageGraph();
  /** Counts the changes of settings and arrays, so that a plan knows when to set up again. */
  private changes = 0;

  constructor(
    /** Parts of the events are spread over them; every device has its own copy of tables. */
    readonly runtimes: readonly Runtime[],
    readonly free: readonly Expr[],
    readonly accuracy = DEFAULT_ACCURACY,
  ) {
    for (const symbol of free) this.varying.add(this.hold(symbol));
    this.hasDerivative = dependenceOn(free, differentiable);
  }

  get runtime(): Runtime {
    return this.runtimes[0];
  }

  /** A number that holds for all rows, and changes seldom. */
  setting(value = NaN): Expr {
    const symbol = this.hold(Expr.symbol('a setting'), value);
    this.settings.add(symbol);
    return symbol;
  }

  /** A setting that follows from others. */
  derivedSetting(value: Expr): Expr {
    const evaluate = evaluator([value], [...this.slots.keys()]);
    const symbol = this.setting();
    const update = (): void => {
      this.commonState[this.slotOf(symbol)] = evaluate(this.commonState)[0];
    };
    update();
    this.updatesOfDerivedSettings.push(update);
    return symbol;
  }

  /** A number that each row may have its own value of, and that is not fitted. */
  rowInput(value: number): Expr {
    const symbol = this.hold(Expr.symbol('an input'), value);
    this.varying.add(symbol);
    return symbol;
  }

  /** A number for a stage to fill in. */
  result(): Expr {
    return this.hold(Expr.symbol('a result'));
  }

  /** Changes a setting, or the value of a row input in rows that give none. */
  set(symbol: Expr, value: number): void {
    this.changes++;
    this.commonState[this.slotOf(symbol)] = value;
    for (const update of this.updatesOfDerivedSettings) update();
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

  /** Takes values for every device, or each device's own array. */
  setArray(symbol: Expr, contents: DeviceArray[] | Float64Array): void {
    const before = this.arrays.get(symbol);
    if (Array.isArray(before)) before.forEach((array, device) => this.runtimes[device].free(array));
    this.changes++;
    this.arrays.set(symbol, contents);
  }

  /** The element of `contents` at an index, for programs. They must not change afterwards. */
  lookUp(contents: ArrayLike<number>): (index: Value) => Expr {
    const symbol = this.array(contents instanceof Float64Array ? contents : Float64Array.from(contents));
    return (index) => load(symbol, index);
  }

  /** `products` are the results and arrays that the stage fills. */
  add(stage: Stage, products: readonly Expr[]): void {
    const varies = stage.roots.some(this.varies);
    this.graph.add(stage, products, varies, this.settings);
    if (varies) for (const product of products) this.varying.add(product);
  }

  /** Whether an expression needs a stage that must run anew for each row. */
  needsStages(root: Expr): boolean {
    return this.graph.producersOf([root]).some(({ varies }) => varies);
  }

  /** Compiles a program around `roots`, which `describe` gets with the point's index as `first` plus the item. */
  async kernel(
    name: string,
    roots: readonly Expr[],
    describe: (k: ProgramBuilder, bound: Expr[]) => void,
    first: Value = 0,
  ): Promise<StageKernel> {
    const program = defineProgram(name, (k) => {
      const places = new Map<Expr, Expr>().set(this.index, k.item.add(int(first))).set(this.row, k.row);
      const bound = substitute(roots, places);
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
        const rows = states.map((state) => slots.map((slot) => state[slot]));
        return kernels[device].run({ items, arrays, rows });
      },
    };
  }

  planFor(roots: readonly Expr[]): Plan {
    const needed = this.graph.neededFor(roots);
    const rounds = StageGraph.roundsOf(needed);
    let readyAt = -1;
    return {
      ready: async () => {
        const { changes } = this;
        if (readyAt !== changes) await this.setUp(needed);
        readyAt = changes;
      },
      states: async (rows) => {
        const states = rows.map((row) => this.stateAt(row));
        for (const round of rounds) await Promise.all(round.map((stage) => stage.run(states)));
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
      for (let first = 0; first < rows.length; first += this.mostRows) {
        const states = await plan.states(rows.slice(first, first + this.mostRows));
        for (const state of states) results.push(evaluate(state));
      }
      return results;
    };
  }

  /** Forgets the approximations that these expressions do not rest on, so that they are neither refined nor judged. */
  keepApproximationsOf(roots: readonly Expr[]): void {
    const ofStages = this.graph.neededFor(roots).flatMap(({ stage }) => stage.roots);
    const inUse = new Set(symbolsOf([...roots, ...ofStages]));
    this.approximations = this.approximations.filter(({ setting }) => inUse.has(setting));
  }

  /** Makes each approximation as fine as it needs to be at this row, and says whether any changed. */
  async refine(row: Row, warn: (message: string) => void): Promise<boolean> {
    let changed = false;
    for (const approximation of this.approximations) {
      const isSettled = approximation.error !== undefined && !approximation.roots.some(this.varies);
      if (!isSettled && (await refine(approximation, row, warn))) changed = true;
    }
    return changed;
  }

  private hold(symbol: Expr, value = NaN): Expr {
    this.slots.set(symbol, this.commonState.length);
    this.commonState.push(value);
    return symbol;
  }

  private stateAt({ values, inputs }: Row): State {
    const state = this.commonState.slice();
    for (let i = 0; i < values.length; i++) state[i] = values[i];
    if (inputs) for (const [symbol, value] of inputs) state[this.slotOf(symbol)] = value;
    return state;
  }

  private async uploadArrays(): Promise<void> {
    for (const [symbol, contents] of this.arrays)
      if (contents instanceof Float64Array)
        this.arrays.set(symbol, await Promise.all(this.runtimes.map((runtime) => runtime.upload('f64', contents))));
  }

  /** A stage that is the same for every row runs here, once for each change of its settings. */
  private async setUp(nodes: readonly StageNode[]): Promise<void> {
    await this.uploadArrays();
    for (const node of nodes) {
      const settings = node.settings.map((symbol) => this.commonState[this.slotOf(symbol)]).join();
      if (node.setUpFor === settings) continue;
      const state = this.commonState.slice();
      await node.stage.setUp(state);
      if (!node.varies) {
        await node.stage.run([state]);
        for (const [slot, value] of state.entries()) this.commonState[slot] = value;
      }
      node.setUpFor = settings;
    }
  }
}
