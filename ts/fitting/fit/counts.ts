// A table whose rows are the bins of a histogram. A bin is used whole or not at all, and the model is normalised over
// the bins that are used.
import { InputError } from '../../base/errors.js';
import { evaluator } from '../../formula/evaluate.js';
import { bool, type Expr, real } from '../../formula/expression.js';
import type { Table } from '../../io/table/table.js';
import { range, sum } from '../../numeric/linalg.js';
import { allAssignmentsOf, assignmentsOf, wordsOf } from '../model/assignments.js';
import type { Names } from '../model/names.js';
import {
  type AllRows,
  type Context,
  cutsOf,
  FATES,
  markOutside,
  readAllRows,
  requireEach,
  usedRows,
} from '../model/rows.js';
import type { DataOptions, ModelOptions, PdfOptions } from '../options.js';
import { type Density, keptBy, rangeNames } from '../pdf/density.js';
import { anyOf, isWithin } from '../pdf/region.js';
import { type Interval, limitsOf } from '../pdf/shape.js';
import { binCentre, binCount, binEdge, type BinnedAxis, binOf, binWidth } from '../stages/axis.js';
import { isHostFormula } from '../stages/breakpoints.js';
import { axisAskedFor, binsAskedFor, requireFewEnoughBins } from './binning.js';
import { type Observed, readWithinRanges, requireEvents } from './events.js';
import { binsFromCentres, binsFromEdges, type FileBins, isCoarser, type Reading } from './file-bins.js';
import { binned, categoriesOf } from './sample.js';
import { checkWholeCounts } from './whole-counts.js';

/** In bin widths: a bin may reach this far into a gap between two ranges by rounding. */
const OVERHANG = 1e-6;
/** Each run of bins that are left out is a term of the model. */
const MOST_GAPS = 2000;

const READINGS = new Map<string, Reading>(
  Object.entries({ lower: 'lower', upper: 'upper', centres: 'centres', centers: 'centres' } as const),
);

const readingGiven = ({ edges }: PdfOptions, name: string): Reading | undefined =>
  READINGS.get(assignmentsOf('edges', edges).find((each) => each.name === name)?.value ?? '');

/** The formulas of the lower and the upper edges, for each observable that --edges names. */
function edgeFormulasOf({ edges }: PdfOptions): Map<string, string[]> {
  return new Map(
    assignmentsOf('edges', edges)
      .filter(({ value }) => !READINGS.has(value))
      .map(({ name, value, shown }) => {
        const sides = value.split(/[,:]/).map((side) => side.trim());
        if (sides.length !== 2 || sides.includes(''))
          throw new InputError(`${shown}: it must be given as X=LOW,HIGH, or as X=lower, upper or centres`);
        return [name, sides];
      }),
  );
}

/** An observable whose bins have columns of edges needs no column of its own. */
function withCentresDefined<Options extends PdfOptions & ModelOptions>(options: Options): Options {
  const centres = [...edgeFormulasOf(options)].map(([name, [low, high]]) => `\`${name}\`=((${low}) + (${high})) / 2`);
  if (centres.length === 0 || options.counts === undefined) return options;
  const others = assignmentsOf('define', options.define).map(({ name, value }) => `\`${name}\`=${value}`);
  return { ...options, define: [...others, ...centres] };
}

/** The options of a table that is a histogram by its format: its counts, edges and ranges, and the variances of weighted ones. */
function ofHistogram<Options extends PdfOptions & ModelOptions>(
  { names, histogram }: Table,
  options: Options,
): Options {
  if (!histogram || options.weight !== undefined) return options;
  const { edges, contents, variances } = histogram;
  const quoted = names.map((name) => `\`${name}\``);
  const [counts, squares, ...sides] = quoted.slice(edges.length);
  const words = wordsOf({ pdf: options.pdf, define: options.define });
  const used = range(edges.length).filter((d) => words.includes(names[d]));
  const unranged = used.filter((d) => !rangeNames(options).includes(names[d]));
  const isWeighted = options.counts === undefined && contents.some((content, bin) => content !== variances[bin]);
  return {
    counts,
    edges: used.map((d) => `${quoted[d]}=${sides[2 * d]},${sides[2 * d + 1]}`),
    ...(isWeighted && { variances: squares }),
    ...options,
    range: [
      ...allAssignmentsOf('range', options.range).map(({ name, value }) => `\`${name}\`=${value}`),
      ...unranged.map((d) => `${quoted[d]}=${edges[d][0]}:${edges[d].at(-1)}`),
    ],
  };
}

/** The options, with what follows from the bins of the table, if its rows are bins. */
export const withBinsOf = <Options extends PdfOptions & ModelOptions>(table: Table, options: Options): Options =>
  withCentresDefined(ofHistogram(table, options));

function differentValues(values: Float64Array): number[] {
  return [...new Set(values)].filter(Number.isFinite).sort((a, b) => a - b);
}

function differentPairs(lows: Float64Array, highs: Float64Array): Interval[] {
  const pairs = new Map(Array.from(lows, (low, i) => [`${low}:${highs[i]}`, [low, highs[i]] as const]));
  return [...pairs.values()].filter((pair) => !pair.some(Number.isNaN));
}

/** The table's bins of an observable over the table's whole extent, which may pass the `limits`. Undefined if it shows none. */
export async function tableBinsOf(
  names: Names,
  name: string,
  limits: Interval,
  options: PdfOptions,
  context: Context,
): Promise<FileBins | undefined> {
  const where = { table: names.table?.name ?? '', name };
  const texts = edgeFormulasOf(options).get(name) ?? [`\`${name}\``];
  const formulas = texts.map((text) => names.ofData('--edges', text));
  const [first, highs] = (await readAllRows(names, formulas, [], context)).values;
  if (highs) return binsFromEdges(differentPairs(first, highs), [-Infinity, Infinity], where);
  const values = differentValues(first);
  const last = values.length - 1;
  const fillsRange = values[0] >= limits[0] && values[last] <= limits[1];
  const given = assignmentsOf('bins', options.bins).find((each) => each.name === name && each.value.includes(':'));
  try {
    const reading = readingGiven(options, name);
    if (fillsRange) return binsFromCentres(values, limits, given && axisAskedFor(given, name, limits), where, reading);
    return binsFromCentres(values, [-Infinity, Infinity], undefined, where, reading ?? 'centres');
  } catch (error) {
    if (error instanceof InputError) return undefined;
    throw error;
  }
}

/** The bins of one category, numbered with the last observable's fastest. */
class Cells {
  readonly count: number;

  constructor(readonly axes: readonly BinnedAxis[]) {
    this.count = binCount(axes);
    requireFewEnoughBins(this.count);
  }

  /** −1 outside the axes. */
  ofRow(columns: readonly Float64Array[], row: number): number {
    let cell = 0;
    for (const [d, axis] of this.axes.entries()) {
      const value = columns[d][row];
      if (!(value >= axis.range[0] && value <= axis.range[1])) return -1;
      cell = cell * axis.bins + binOf(axis, value);
    }
    return cell;
  }

  binsOf(cell: number): number[] {
    return this.axes.map((axis, d) => Math.floor(cell / binCount(this.axes.slice(d + 1))) % axis.bins);
  }

  /** Tests for the runs of cells along the last observable that are left out. */
  gapsIn(observables: readonly Expr[], isLeftOut: readonly boolean[]): Expr[] {
    const last = this.axes.length - 1;
    const gaps: Expr[] = [];
    for (let first = 0; first < this.count; first++) {
      if (!isLeftOut[first]) continue;
      const bins = this.binsOf(first);
      let length = 1;
      while (bins[last] + length < this.axes[last].bins && isLeftOut[first + length]) length++;
      const sides = this.axes.map((axis, d) =>
        observables[d]
          .gt(binEdge(axis, bins[d]))
          .and(observables[d].lt(binEdge(axis, bins[d] + (d === last ? length : 1)))),
      );
      gaps.push(sides.reduce((all, side) => all.and(side)));
      first += length - 1;
    }
    return gaps;
  }
}

/** Whether a bin lies wholly within one of the ranges of each observable, and its centre passes the cuts on them. */
function geometryTestOf(
  { shape, intervals }: Density,
  cells: Cells,
  cuts: readonly Expr[],
): { fits(cell: number): boolean; passes(cell: number): boolean } {
  const { observables } = shape;
  const passing = evaluator(
    cuts.filter((cut) => isHostFormula([cut], observables)),
    observables,
  );
  const isInside = (bin: number, d: number): boolean => {
    const axis = cells.axes[d];
    const slack = OVERHANG * binWidth(axis, bin);
    const kept = intervals.get(observables[d]) ?? [axis.range];
    return kept.some(([low, high]) => binEdge(axis, bin) >= low - slack && binEdge(axis, bin + 1) <= high + slack);
  };
  return {
    fits: (cell) => cells.binsOf(cell).every(isInside),
    passes: (cell) => !passing(cells.binsOf(cell).map((bin, d) => binCentre(cells.axes[d], bin))).includes(0),
  };
}

/**
 * A test of whether a point lies in a bin that was measured and is used. A bin without a row is taken as empty, unless
 * `absentAreUnknown`. Rows in bins that do not fit the ranges are marked as outside.
 */
function usedBinsOf(
  density: Density,
  cells: Cells,
  all: AllRows,
  cuts: readonly Expr[],
  absentAreUnknown: boolean,
  { warn }: Context,
): Expr {
  const { observables } = density.shape;
  const { values, fates, table } = all;
  const geometry = geometryTestOf(density, cells, cuts);
  const fits = range(cells.count).map(geometry.fits);
  const rows = range(fates.length).filter((row) => cells.ofRow(values, row) >= 0);
  for (const row of rows) if (!fits[cells.ofRow(values, row)]) fates[row] ||= FATES.outside;

  // For each category and bin, one bit for each fate that its rows have had.
  const columns = density.columns.map((_, j) => Float64Array.from(rows, (row) => values[j][row]));
  const categories = categoriesOf({ columns, count: rows.length }, density);
  const seen = categories.values.map(() => new Uint8Array(cells.count));
  rows.forEach((row, i) => (seen[categories.places[i]][cells.ofRow(values, row)] |= 1 << fates[row]));
  const has = (bits: number, fate: number): boolean => (bits & (1 << fate)) !== 0;
  const isDropped = (bits: number): boolean => has(bits, FATES.cut) || has(bits, FATES.outside);
  // Where a bin has rows on both sides of a cut, the cut chooses a sample, and does not leave bins out.
  const cutsChooseRows = seen.some((bins) => bins.some((bits) => has(bits, FATES.used) && isDropped(bits)));

  let absent = 0;
  const isLeftOut = (bits: number, cell: number): boolean => {
    if (has(bits, FATES.used)) return false;
    if (!fits[cell] || has(bits, FATES.empty) || !geometry.passes(cell) || (isDropped(bits) && !cutsChooseRows))
      return true;
    absent++;
    return absentAreUnknown;
  };
  const inUse = range(seen.length).filter((k) => seen.length === 1 || seen[k].some((bits) => has(bits, FATES.used)));
  const masks = inUse.map((k) => Array.from(seen[k], isLeftOut));
  if (absent > 0)
    warn(`${table.name}: ${absent} bins have no row, and are ${absentAreUnknown ? 'left out' : 'taken as empty'}`);

  const isShared = masks.every((mask) => mask.every((flag, cell) => flag === masks[0][cell]));
  const conditions = density.columns.slice(observables.length);
  const gaps = (isShared ? masks.slice(0, 1) : masks).flatMap((mask, m) => {
    const belongs = conditions.reduce(
      (test, { symbol }, j) => test.and(symbol.eq(categories.values[inUse[m]][j])),
      bool(1),
    );
    return cells.gapsIn(observables, mask).map((gap) => (isShared ? gap : gap.and(belongs)));
  });
  if (gaps.length > MOST_GAPS)
    throw new InputError(
      `${table.name}: its bins have over ${MOST_GAPS} gaps. Give each bin a row, with 0 for an empty one`,
    );
  return anyOf(gaps).not();
}

/** What --bins asks for, where that joins whole bins of the table, and otherwise the table's own. */
function axisToFit(
  { axis, shift }: FileBins,
  asked: BinnedAxis | undefined,
  where: { table: string; name: string; isGiven: boolean },
  { warn }: Context,
): BinnedAxis {
  const { table, name, isGiven } = where;
  if (shift !== 0 && !isGiven)
    warn(
      `${table}: the values of ${name} ${shift > 0 ? 'start' : 'end'} on its range, so they are taken as the bins' ${shift > 0 ? 'lower' : 'upper'} edges`,
    );
  if (!asked || asked === axis) return axis;
  if (isCoarser(asked, axis)) return asked;
  const [low, high] = axis.range.map((end) => +end.toPrecision(12));
  warn(
    `${table}: its ${axis.bins} bins of ${name} from ${low} to ${high} are fitted, as those of --bins are not made of them`,
  );
  return axis;
}

/** Of the bin of each row. */
const volumesOf = (axes: readonly BinnedAxis[], columns: readonly Float64Array[]): Float64Array =>
  columns[0].map((_, row) =>
    axes.reduce((volume, axis, d) => volume * binWidth(axis, binOf(axis, columns[d][row])), 1),
  );

export async function readCounts(
  whole: Density,
  options: DataOptions & PdfOptions & { counts: string },
  context: Context,
): Promise<Observed> {
  if (options.weight !== undefined) throw new InputError('give --weight or --counts, not both');
  const { names, shape } = whole;
  const { observables } = shape;
  const edgeFormulas = edgeFormulasOf(options);
  const stray = assignmentsOf('edges', options.edges)
    .map(({ name }) => name)
    .find((name) => !observables.some((x) => x.name === name));
  if (stray) throw new InputError(`--edges: ${stray} is not an observable of the model`);
  const edges = observables.map((x) => edgeFormulas.get(x.name)?.map((text) => names.ofData('--edges', text)) ?? []);
  const variance = options.variances === undefined ? [] : [names.ofData('--variances', options.variances)];
  const extras = [real(names.ofData('--counts', options.counts)), ...variance, ...edges.flat()];
  const cuts = cutsOf(names, options);
  const asked = binsAskedFor(whole, options.bins);
  const all = await readWithinRanges(whole, extras, cuts, context, observables);
  const extra = (formula: Expr): Float64Array => all.values[whole.columns.length + extras.indexOf(formula)];

  const fileAxes: BinnedAxis[] = [];
  const readings: [string, string][] = [];
  const binning = observables.map((x, d) => {
    const where = { table: all.table.name, name: x.name };
    const [lows, highs] = edges[d].map(extra);
    const found = lows
      ? binsFromEdges(differentPairs(lows, highs), limitsOf(shape, x), where)
      : binsFromCentres(
          differentValues(all.values[d]),
          limitsOf(shape, x),
          asked[d],
          where,
          readingGiven(options, x.name),
        );
    const reading = ['upper edges', 'centres', 'lower edges'][Math.sign(found.shift) + 1];
    readings.push([`Bins of ${x.name}`, `${found.axis.bins} in the table, by their ${lows ? 'edges' : reading}`]);
    all.values[d] = all.values[d].map((value) => value + found.shift);
    markOutside(all.fates, all.values[d], ...found.axis.range);
    fileAxes.push(found.axis);
    return axisToFit(found, asked[d], { ...where, isGiven: readingGiven(options, x.name) !== undefined }, context);
  });
  // A table that lists its empty bins, or their edges, has not measured those that it lacks.
  const absentAreUnknown = edgeFormulas.size > 0 || extra(extras[0]).includes(0);
  const usedBins = usedBinsOf(whole, new Cells(fileAxes), all, cuts, absentAreUnknown, context);
  const rows = usedRows(all, context, !!shape.total);
  const density = keptBy(whole, [usedBins, ...observables.map((x, d) => isWithin(x, [fileAxes[d].range]))]);

  const weights = rows.values[whole.columns.length];
  const squares = variance.length > 0 ? rows.values[whole.columns.length + 1] : undefined;
  const isCount = (count: number): boolean => count >= 0 && count < Infinity;
  if (squares) {
    requireEach(rows, weights, Number.isFinite, 'the content', 'finite');
    requireEach(rows, squares, isCount, 'the variance', '0 or more');
  } else requireEach(rows, weights, isCount, 'the count', '0 or more');
  if (!squares) {
    const heights = { counts: weights, volumes: volumesOf(fileAxes, rows.values), all: extra(extras[0]) };
    checkWholeCounts(heights, all.table.name, options.counts, context.warn);
  }
  const sumOfWeights = weights.reduce((sum, count) => sum + count, 0);
  requireEvents(density, sumOfWeights, 'counts');
  const columns = density.columns.map((column) => rows.values[whole.columns.indexOf(column)]);
  const events = {
    count: rows.count,
    columns,
    weights,
    sumOfWeights,
    place: rows.place,
    rows: { ...rows, facts: [...rows.facts, ...readings] },
    areCounts: true,
  };
  // Contents that are their own variances are events, or an expectation of events.
  const weighted = squares?.some((square, bin) => square !== weights[bin]) && {
    squares,
    weightScale: sum(squares) / sumOfWeights || 1,
  };
  return { density, binning, events, sample: binned({ ...events, ...weighted }, binning, density, !weighted) };
}
