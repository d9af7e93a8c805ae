// Reads what a model's templates and kernel estimates are made of, before its shapes are built.
import { InputError } from '../../base/errors.js';
import { baseName } from '../../base/source.js';
import { type Expr, real } from '../../formula/expression.js';
import type { Syntax } from '../../formula/parse.js';
import { openTable } from '../../io/table/open.js';
import type { Table } from '../../io/table/table.js';
import { sum } from '../../numeric/linalg.js';
import { axisAskedFor } from '../fit/binning.js';
import { tableBinsOf } from '../fit/counts.js';
import { assignmentsOf, wordsOf } from '../model/assignments.js';
import { Names, refuse, type Source, sourceOf } from '../model/names.js';
import { type Context, cutsOf, markBetween, markOutside, readAllRows, requireEach, usedRows } from '../model/rows.js';
import type { DataOptions, ModelOptions, PdfOptions } from '../options.js';
import { intervalsByName, rangeNames } from '../pdf/density.js';
import { type HistogramData, keyOf, type LoadedShapes, NOTHING_LOADED } from '../pdf/histogram-data.js';
import type { Interval } from '../pdf/shape.js';
import { axisWithEdges, binCount, type BinnedAxis, binOf } from '../stages/axis.js';
import { KERNEL_CELLS, kernelEstimateOf } from './kernel-estimate.js';

type Options = DataOptions & ModelOptions & PdfOptions;
type Call = Syntax & { kind: 'call' };

const READING_SHAPES = /template|kernel_?estimate|histogram/i;
const MOST_CELLS = 1 << 22;

/** A call of a shape that may read a file. */
class Request {
  constructor(
    readonly tree: Call,
    readonly text: string,
  ) {}

  get isKernelEstimate(): boolean {
    return /kernel/i.test(this.tree.name);
  }

  get observables(): string[] {
    const { tree } = this.argument('x', 0) ?? this;
    return (tree.kind === 'list' ? tree.items : [tree]).flatMap((item) => (item.kind === 'name' ? [item.name] : []));
  }

  argument(name: string, place = -1): Source | undefined {
    const tree = this.tree.named.get(name) ?? this.tree.args[place];
    return tree && { tree, text: this.text };
  }
}

function requestsIn({ pdf = '', define }: Options): Request[] {
  const texts = [pdf, ...assignmentsOf('define', define).map(({ value }) => value)];
  return texts
    .filter((text) => READING_SHAPES.test(text))
    .flatMap((text) => {
      const trees = new Set([sourceOf(text).tree]);
      // The loop also visits what it adds.
      for (const tree of trees)
        if (tree.kind === 'call') for (const arg of [...tree.args, ...tree.named.values()]) trees.add(arg);
      return [...trees].flatMap((tree) =>
        tree.kind === 'call' && READING_SHAPES.test(tree.name) ? [new Request(tree, text)] : [],
      );
    });
}

class Loader {
  readonly tableAxes = new Map<string, BinnedAxis>();
  /** What to add to a row's value to be inside its bin. */
  private readonly shifts = new Map<string, number>();

  constructor(
    private readonly options: Options,
    private readonly names: Names,
    private readonly context: Context,
  ) {}

  /** Undefined where the call lists its contents, or is wrong in a way that its shape will name. */
  async load(request: Request): Promise<HistogramData | undefined> {
    const { options, names } = this;
    const source = request.argument('source', 1) ?? request.argument('contents');
    const isOfCounts = options.counts !== undefined && names.table !== undefined;
    if (!source || request.observables.length === 0) return undefined;
    if (isOfCounts) for (const name of request.observables) await this.readTableAxis(name);
    const { tree } = source;
    if (tree.kind === 'text') return this.fromFile(request, tree.name);
    const isColumn = tree.kind === 'name' && isOfCounts && names.isColumn(tree.name);
    return isColumn && !request.isKernelEstimate ? this.fromColumn(request, source, tree.name) : undefined;
  }

  private namesOn(table: Table | undefined, define = this.options.define): Names {
    const fixed = this.names.parameters.filter((parameter) => parameter.fixed);
    return new Names({ define }, fixed, table, rangeNames(this.options));
  }

  private intervalsOf(request: Request, name: string): Interval[] {
    const intervals = intervalsByName(this.options).get(name);
    if (intervals?.flat().every(Number.isFinite)) return intervals;
    return refuse(request, `the observable needs a finite range, as in --range ${name}=LO:HI`);
  }

  private async readTableAxis(name: string): Promise<void> {
    const intervals = intervalsByName(this.options).get(name);
    if (this.tableAxes.has(name) || !intervals) return;
    const limits = [intervals[0][0], intervals[intervals.length - 1][1]] as const;
    const found = await tableBinsOf(this.namesOn(this.names.table), name, limits, this.options, this.context);
    if (!found) return;
    this.tableAxes.set(name, found.axis);
    this.shifts.set(name, found.shift);
  }

  private async fromColumn(request: Request, source: Source, name: string): Promise<HistogramData> {
    const { observables } = request;
    const axes = observables.map(
      (x) => this.tableAxes.get(x) ?? refuse(request, `the table's bins of ${x} are not known`),
    );
    const names = this.namesOn(this.names.table);
    const content = real(names.expression(source));
    const errors = request.argument('errors');
    const variance = errors ? real(names.expression(errors)).square() : content.abs();
    const shifts = observables.map((x) => this.shifts.get(x) ?? 0);
    const filled = await this.filled(request, names, axes, { content, variance, shifts });
    return { name: `the template ${name}`, axes, ...filled, wasCut: false };
  }

  /** A name such as `shapes.root:signal` gives a table within the file. */
  private async fromFile(request: Request, address: string): Promise<HistogramData> {
    const { options, context } = this;
    const [, path = address, inner] = /^(.*\.\w+):([^\\]+)$/.exec(address) ?? [];
    const table = await openTable(context.files, path, { table: inner }, wordsOf(options), context);
    const name = `the template ${baseName(path)}${inner ? `:${inner}` : ''}`;
    const { histogram } = table;
    if (histogram) {
      const stray = ['weight', 'errors', 'cut', 'bins'].find((word) => request.argument(word));
      if (stray || request.isKernelEstimate)
        refuse(request, `${address} is a histogram, and ${stray ?? 'a kernel estimate'} needs events`);
      return { name, ...histogram, axes: histogram.edges.map(axisWithEdges), wasCut: false };
    }
    if (request.argument('errors')) refuse(request, 'errors goes with a column of contents; events take a weight');
    // The centres that --edges defines are those of the data's bins, and no columns of these events.
    const edged = assignmentsOf('edges', options.edges).map((each) => each.name);
    const define = assignmentsOf('define', options.define).flatMap((each) =>
      edged.includes(each.name) ? [] : [`\`${each.name}\`=${each.value}`],
    );
    const names = this.namesOn(table, define);
    const weight = request.argument('weight');
    const content = weight ? real(names.expression(weight)) : real(1);
    const axes = request.observables.map((x, d) => this.axisOfEvents(request, x, d));
    const filled = await this.filled(request, names, axes, { content, variance: content.square() });
    const contents = request.isKernelEstimate ? this.smoothed(request, filled, name) : filled.contents;
    return { name, axes, contents, variances: filled.variances, wasCut: true };
  }

  private constant(source: Source): number {
    return real(this.namesOn(undefined).expression(source)).value;
  }

  private smoothed(
    request: Request,
    filled: Pick<HistogramData, 'contents' | 'variances'>,
    name: string,
  ): Float64Array {
    const factor = request.argument('bandwidth');
    const bandwidth = factor ? this.constant(factor) : 1;
    if (!(bandwidth > 0 && bandwidth < Infinity)) refuse(request, 'the bandwidth must be a number above 0');
    if (!(sum(filled.contents) > 0)) throw new InputError(`${name}: its weights add up to ${sum(filled.contents)}`);
    const word = request.argument('mirror')?.tree;
    const mirror = word && 'name' in word ? word.name : 'both';
    return kernelEstimateOf(filled, bandwidth, {
      lower: mirror === 'both' || mirror === 'lower',
      upper: mirror === 'both' || mirror === 'upper',
    });
  }

  /** Events are binned as the call says, or else as the data are. */
  private axisOfEvents(request: Request, name: string, d: number): BinnedAxis {
    const intervals = this.intervalsOf(request, name);
    const range = [intervals[0][0], intervals[intervals.length - 1][1]] as const;
    if (request.isKernelEstimate) {
      if (d > 0) refuse(request, 'a kernel estimate is of one observable');
      return { range, bins: KERNEL_CELLS };
    }
    const own = request.argument('bins');
    if (own) {
      const bins = this.constant(own.tree.kind === 'list' ? { ...own, tree: own.tree.items[d] ?? own.tree } : own);
      return Number.isInteger(bins) && bins >= 1
        ? { range, bins }
        : refuse(own, 'bins must be a whole number, or one for each observable');
    }
    const given = assignmentsOf('bins', this.options.bins);
    const asked = given.find((each) => each.name === name) ?? given.findLast(({ value }) => value === '');
    const axis = this.tableAxes.get(name) ?? (asked && axisAskedFor(asked, name, range));
    return axis ?? refuse(request, 'events need bins to become a template: give --bins, or bins=N');
  }

  /** The sums over the rows in each cell. Without `shifts` the rows are events, which must lie within the ranges. */
  private async filled(
    request: Request,
    names: Names,
    axes: readonly BinnedAxis[],
    { content, variance, shifts }: { content: Expr; variance: Expr; shifts?: number[] },
  ): Promise<Pick<HistogramData, 'contents' | 'variances'>> {
    if (binCount(axes) > MOST_CELLS) refuse(request, `a template may have ${MOST_CELLS} bins at most`);
    const ownCut = request.argument('cut');
    // A kernel estimate is made across the gaps of cuts on its observable, which are taken out of it afterwards.
    const points = request.observables.map((x) => names.ofData('--pdf', `\`${x}\``));
    const isKept = (cut: Expr): boolean =>
      !request.isKernelEstimate || names.columnsIn([cut]).some(({ symbol }) => symbol !== points[0]);
    const cuts = ownCut ? [real(names.expression(ownCut))] : cutsOf(names, this.options).filter(isKept);
    const all = await readAllRows(names, [content, variance, ...points], cuts, this.context);
    for (const [d, axis] of axes.entries()) {
      const values = all.values[2 + d].map((value) => value + (shifts?.[d] ?? 0));
      all.values[2 + d] = values;
      markOutside(all.fates, values, ...axis.range);
      const intervals = shifts || request.isKernelEstimate ? [] : this.intervalsOf(request, request.observables[d]);
      for (let i = 1; i < intervals.length; i++) markBetween(all.fates, values, intervals[i - 1][1], intervals[i][0]);
    }
    const rows = usedRows(all, this.context);
    const [weights, squares, ...columns] = rows.values;
    requireEach(rows, weights, Number.isFinite, "the template's content", 'finite');
    requireEach(rows, squares, Number.isFinite, "the template's error", 'finite');
    const contents = new Float64Array(binCount(axes));
    const variances = new Float64Array(contents.length);
    for (let row = 0; row < rows.count; row++) {
      let cell = 0;
      for (let d = 0; d < axes.length; d++) cell = cell * axes[d].bins + binOf(axes[d], columns[d][row]);
      contents[cell] += weights[row];
      variances[cell] += squares[row];
    }
    return { contents, variances };
  }
}

/** `options` are those that `names` was made with. */
export async function loadShapes(options: Options, names: Names, context: Context): Promise<LoadedShapes> {
  const requests = requestsIn(options);
  if (requests.length === 0) return NOTHING_LOADED;
  const loader = new Loader(options, names, context);
  const histograms = new Map<string, HistogramData>();
  for (const request of requests) {
    const data = await loader.load(request);
    if (data) histograms.set(keyOf(request), data);
  }
  return { histograms, tableAxes: loader.tableAxes };
}
