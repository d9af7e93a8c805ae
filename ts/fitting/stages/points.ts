// The points that a stage runs over: events, bins or the nodes of an integral, in parts of a fixed size.
import { type Expr, int } from '../../formula/expression.js';
import { costOf, frontier, nodesOf, substitute, symbolsOf, valueOperands } from '../../formula/graph.js';
import { load } from '../../formula/program.js';
import { sum } from '../../numeric/linalg.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Arrays, Computation, StageKernel, State } from './computation.js';

/** Fewer operations than this are cheaper to repeat than to read. */
const WORTH_CACHING = 24;
/** Half a gibibyte, so that two parts fit on any backend. */
const NUMBERS_IN_A_PART = 1 << 26;

interface Part {
  first: number;
  length: number;
  device: number;
  /** Set if it stays on the backend. */
  arrays?: Arrays;
}

export class Points {
  /** Changing it changes the order of sums; only tests do. */
  static mostInAPart = 1 << 24;
  /** How many there are. A change sets up their stages again. */
  readonly count: Expr;
  /** A row may take only the points from `first` to before `end`, as a toy does of all the toys' events. */
  readonly first: Expr;
  readonly end: Expr;
  /** The most points that one row takes, where rows take their own. Set it before any stage is made. */
  span?: number;
  /** The bytes that may stay on each device. */
  budgets: readonly number[] = [];
  /** Counts the times that the columns were filled. */
  readonly version: Expr;
  private readonly arrays = new Map<Expr, Expr>();
  private contents: ReadonlyMap<Expr, Float64Array> = new Map();
  private fillings = 0;

  /** `columns` are the symbols that stand for a point's values. */
  constructor(
    readonly computation: Computation,
    columns: readonly Expr[] = [],
    count = computation.setting(0),
  ) {
    this.count = count;
    this.version = computation.setting(0);
    this.first = computation.rowInput(0);
    this.end = computation.rowInput(Infinity);
    for (const column of columns) this.arrays.set(column, computation.array());
  }

  fill(contents: ReadonlyMap<Expr, Float64Array>, count: number): void {
    this.contents = contents;
    this.computation.set(this.count, count);
    this.fillings++;
    this.computation.set(this.version, this.fillings);
  }

  /** The expressions with their columns read at the computation's index. */
  reading(roots: readonly Expr[]): Expr[] {
    return substitute(
      roots,
      new Map([...this.arrays].map(([column, array]) => [column, load(array, this.computation.index)])),
    );
  }

  /** The expression with its columns read from whole arrays that stay on the backend, in no parts. */
  readingWhole(root: Expr): Expr {
    const { computation, contents } = this;
    const columns = symbolsOf([root]).filter((symbol) => contents.has(symbol));
    return substitute(
      [root],
      new Map(columns.map((column) => [column, load(computation.array(contents.get(column)), computation.index)])),
    )[0];
  }

  get hasColumns(): boolean {
    return this.arrays.size > 0;
  }

  slice({ first, length }: Pick<Part, 'first' | 'length'>): Map<Expr, Float64Array> {
    return new Map(
      [...this.arrays].map(([column, array]) => [
        array,
        (this.contents.get(column) as Float64Array).subarray(first, first + length),
      ]),
    );
  }

  /** It follows from the model alone, so that sums do not depend on the memory. */
  partSize(cached: number): number {
    if (this.span !== undefined || !this.hasColumns) return Infinity;
    let size = Points.mostInAPart;
    while (size * (this.arrays.size + cached) > NUMBERS_IN_A_PART) size /= 2;
    return size;
  }
}

/** A test of whether an expression holds the index of a sum that it lies within. */
function insideALoop(roots: readonly Expr[]): (node: Expr) => boolean {
  const nodes = nodesOf(roots);
  const indices = new Set(nodes.filter(({ op }) => op === 'sum').map(({ args }) => args[0]));
  if (indices.size === 0) return () => false;
  const open = new Map<Expr, Expr[]>();
  for (const node of nodes) {
    const below = new Set(indices.has(node) ? [node] : node.args.flatMap((arg) => open.get(arg) ?? []));
    if (node.op === 'sum') below.delete(node.args[0]);
    open.set(node, [...below]);
  }
  return (node) => open.get(node)?.length !== 0;
}

/** The costly parts of the roots that differ between points, but not between evaluations. */
function worthCaching(computation: Computation, roots: readonly Expr[]): Expr[] {
  const perItemOperands = (node: Expr): readonly Expr[] => (computation.isPerItem(node) ? valueOperands(node) : []);
  const costWithOperands = (node: Expr): number => sum(nodesOf([node], perItemOperands).map(costOf));
  const isInALoop = insideALoop(roots);
  return frontier(roots, (node) => !computation.varies(node)).filter(
    (node) =>
      node.type === 'real' &&
      computation.isPerItem(node) &&
      !isInALoop(node) &&
      costWithOperands(node) >= WORTH_CACHING,
  );
}

/** One stage's view of its points, with what does not depend on the parameters computed once and kept. */
export class CachedPoints {
  /** The roots, reading the cache. */
  readonly roots: Expr[];
  /** What the stage rests on beside them. */
  readonly otherRoots: Expr[];
  private readonly cached: Expr[];
  private readonly cache: Expr;
  private filler?: StageKernel;
  private parts: Part[] = [];

  constructor(
    private readonly points: Points,
    roots: readonly Expr[],
  ) {
    const { computation } = points;
    const read = points.reading(roots);
    this.cached = worthCaching(computation, read);
    this.cache = computation.array();
    this.roots = substitute(read, new Map(this.cached.map((node, j) => [node, load(this.cache, this.placeOf(j))])));
    this.otherRoots = [...this.cached, points.count, points.version];
  }

  /** Cuts the points into parts, and brings to the devices those that may stay there. */
  async setUp(state: State): Promise<void> {
    const { computation, count, budgets } = this.points;
    for (const part of this.parts) this.free(part);
    this.parts = this.partsOf(state[computation.slotOf(count)]);
    if (this.cached.length > 0) this.filler ??= await this.compileFiller();
    const bytesHeld = computation.runtimes.map(() => 0);
    for (const part of this.parts) {
      const columns = this.points.slice(part).size + this.cached.length;
      bytesHeld[part.device] += Float64Array.BYTES_PER_ELEMENT * part.length * columns;
      if (bytesHeld[part.device] <= (budgets[part.device] ?? Infinity)) part.arrays = await this.upload(part, state);
    }
  }

  /** The results of `run` for each part, in order. A part that does not stay is copied while the one before it runs. */
  async eachPart<T>(state: State, run: (items: number, arrays: Arrays, device: number) => Promise<T>): Promise<T[]> {
    const results: Promise<T>[] = [];
    const runOn = async (device: number): Promise<void> => {
      let previous: Promise<T> | undefined;
      for (const [i, part] of this.parts.entries()) {
        if (part.device !== device) continue;
        const arrays = part.arrays ?? (await Promise.all([this.upload(part, state), previous]))[0];
        const result = run(this.points.span ?? part.length, arrays, device);
        previous = part.arrays ? result : result.finally(() => this.free({ ...part, arrays }));
        results[i] = previous;
      }
    };
    await Promise.all(this.points.computation.runtimes.map((_, device) => runOn(device)));
    return Promise.all(results);
  }

  /** They go to the devices in turn. */
  private partsOf(count: number): Part[] {
    const size = this.points.partSize(this.cached.length);
    const devices = this.points.computation.runtimes.length;
    const parts: Part[] = [];
    for (let first = 0; first < count; first += size)
      parts.push({ first, length: Math.min(size, count - first), device: parts.length % devices });
    return parts;
  }

  private compileFiller(): Promise<StageKernel> {
    const { cached } = this;
    const places = cached.map((_, j) => this.placeOf(j));
    return this.points.computation.kernel('fitting.cache', [...cached, ...places], (k, bound) => {
      const write = k.output(this.cache);
      cached.forEach((_, j) => write(bound[cached.length + j], bound[j]));
    });
  }

  private free({ device, arrays }: Part): void {
    this.points.computation.runtimes[device].free([...(arrays?.values() ?? [])]);
  }

  private placeOf(column: number): Expr {
    const { computation, count } = this.points;
    return computation.index.add(int(count.min(this.points.partSize(this.cached.length))).mul(column));
  }

  /** Brings a part's columns to its device, and fills its cache there. */
  private async upload(part: Part, state: State): Promise<Arrays> {
    const runtime = this.points.computation.runtimes[part.device];
    const uploads = [...this.points.slice(part)].map(async ([array, values]): Promise<[Expr, DeviceArray]> => [
      array,
      await runtime.upload('f64', values),
    ]);
    const arrays = new Map(await Promise.all(uploads));
    if (this.filler) {
      arrays.set(this.cache, await runtime.allocate('f64', this.parts[0].length * this.cached.length));
      await this.filler.run([state], part.length, arrays, part.device);
    }
    return arrays;
  }
}
