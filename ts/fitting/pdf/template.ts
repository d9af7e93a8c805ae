// Shapes from files: templates, which keep their own edges and statistical errors, and kernel estimates.
import { InputError } from '../../base/errors.js';
import { evaluator } from '../../formula/evaluate.js';
import { bool, Expr, real, select } from '../../formula/expression.js';
import { range, sum } from '../../numeric/linalg.js';
import { binCentre, binCount, binEdge, type BinnedAxis, binOf, binWidth } from '../stages/axis.js';
import type { BinIntegrals, BinSide } from '../stages/bin-integrals.js';
import { isHostFormula } from '../stages/breakpoints.js';
import { hint } from '../stages/grid.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { cellAt, edgesOf, type HistogramData, smoothHistogram } from './histogram-data.js';
import { cutOut } from './region.js';
import { axesOf, type Domain, type Interval, limitsOf, type Region, type Shape, withClosedForm } from './shape.js';

/** In bin widths: edges this near are the same, as those of a float32 are. */
const SAME_EDGE = 1e-4;
/** Marks spread over a kernel estimate, for the rules of products and plots. */
const KERNEL_MARKS = 32;

const binsOfCell = (axes: readonly BinnedAxis[], cell: number): number[] =>
  axes.map((axis, d) => Math.floor(cell / binCount(axes.slice(d + 1))) % axis.bins);

/** The share of each bin that lies in the intervals. */
function sharesIn(axis: BinnedAxis, intervals: readonly Interval[]): number[] {
  return range(axis.bins).map((bin) => {
    const lengths = intervals.map(([low, high]) =>
      Math.max(0, Math.min(high, binEdge(axis, bin + 1)) - Math.max(low, binEdge(axis, bin))),
    );
    const share = sum(lengths) / binWidth(axis, bin);
    return share < SAME_EDGE ? 0 : share;
  });
}

/** For each cell: the share of its volume that is kept, and that of its content. Cuts on several observables go by its centre. */
function keptOf(
  data: HistogramData,
  domain: Domain,
  region: Region,
): { volumes: Float64Array; contents: Float64Array } {
  const { axes } = data;
  const { observables } = domain;
  const inBox = observables.map((x, d) => sharesIn(axes[d], [limitsOf(domain, x)]));
  const inRegion = observables.map((x, d) => {
    const own = region.find((condition) => condition.intervals && condition.observables[0] === x);
    return own?.intervals ? sharesIn(axes[d], own.intervals) : inBox[d];
  });
  const passing = evaluator(
    region.flatMap(({ test, intervals }) => (intervals ? [] : [real(test)])),
    observables,
  );
  const shareOf = (shares: readonly number[][], cell: number): number =>
    binsOfCell(axes, cell).reduce((all, bin, d) => all * shares[d][bin], 1);
  const volumes = data.contents.map((_, cell) => {
    const centre = binsOfCell(axes, cell).map((bin, d) => binCentre(axes[d], bin));
    return passing(centre).includes(0) ? 0 : shareOf(inRegion, cell);
  });
  return { volumes, contents: data.wasCut ? volumes.map((share, cell) => share && shareOf(inBox, cell)) : volumes };
}

/** For each bin of a template, the bin of the fit that holds it. NaN where an edge of the fit divides it. */
function holdersOf(own: BinnedAxis, fitted: BinnedAxis): number[] {
  const [low, high] = fitted.range;
  return range(own.bins).map((bin) => {
    const margin = SAME_EDGE * binWidth(own, bin);
    const from = Math.max(binEdge(own, bin) + margin, low);
    const to = Math.min(binEdge(own, bin + 1) - margin, high);
    return from <= to && binOf(fitted, from) === binOf(fitted, to) ? binOf(fitted, from) : NaN;
  });
}

/** The contents and variances in the bins of a fit. Undefined unless those are made of the template's. */
function rebinned(
  kept: HistogramData,
  axes: readonly BinnedAxis[],
): Pick<HistogramData, 'contents' | 'variances'> | undefined {
  const holders = kept.axes.map((own, d) => holdersOf(own, axes[d]));
  const contents = new Float64Array(binCount(axes));
  const variances = new Float64Array(contents.length);
  for (const [cell, content] of kept.contents.entries()) {
    if (content === 0 && kept.variances[cell] === 0) continue;
    const holder = binsOfCell(kept.axes, cell).reduce((outer, bin, d) => outer * axes[d].bins + holders[d][bin], 0);
    if (Number.isNaN(holder)) return undefined;
    contents[holder] += content;
    variances[holder] += kept.variances[cell];
  }
  return { contents, variances };
}

/** With `statistics`, a binned fit counts the errors of the contents. */
export function templateOf(args: Arguments, data: HistogramData, statistics: boolean, region: Region = []): Shape {
  const { computation } = args.builder;
  const domain = args.several('x');
  const { observables } = domain;
  const { axes, name } = data;
  if (axes.length !== observables.length) args.refuse(`${name} has ${axes.length} axes`);
  const shares = keptOf(data, domain, region);
  const kept = {
    ...data,
    contents: data.contents.map((content, cell) => content * shares.contents[cell]),
    variances: data.variances.map((variance, cell) => variance * shares.contents[cell]),
  };
  const integral = sum(kept.contents);
  if (!(integral > 0)) throw new InputError(`${name}: its contents within the ranges add up to ${integral}`);
  const heights = kept.contents.map((content, cell) => {
    const volume = binsOfCell(axes, cell).reduce((all, bin, d) => all * binWidth(axes[d], bin), shares.volumes[cell]);
    return content && content / volume;
  });
  const inside = [
    ...observables.map((x, d) => x.ge(axes[d].range[0]).and(x.le(axes[d].range[1]))),
    ...region.flatMap(({ test, intervals }) => (intervals ? [test] : [])),
  ].reduce((all, test) => all.and(test), bool(1));
  const marksOf = (x: Expr, d: number): Expr[] => [
    ...edgesOf(axes[d]).map(real),
    ...region.flatMap(({ marks, intervals }) => (intervals && marks.get(x)) ?? []),
  ];

  function area(bins: BinIntegrals): Expr {
    const sides = observables.map((x) => bins.sides.get(x) as BinSide);
    const fitted = sides.map(({ axis }) => axis);
    const joined = rebinned(kept, fitted);
    if (!joined && statistics)
      throw new InputError(
        `${name}: the bins of the fit are not made of the template's, so its errors cannot be counted. Change --bins, or give statistics=off`,
      );
    if (!joined) return bins.integrate(shape.raw, axesOf(shape));
    const centre = sides.map(({ low, high }) => low.add(high).div(2));
    const inThisBin = (values: Float64Array): Expr => computation.lookUp(values)(cellAt(computation, fitted, centre));
    if (!statistics || bins.sides.size > observables.length) return inThisBin(joined.contents);
    const standIn = Expr.symbol('a content');
    bins.uncertain.push({ name, standIn, inThisBin, ...joined });
    return standIn;
  }

  const shape: Shape = {
    ...domain,
    raw: select(inside, computation.lookUp(heights)(cellAt(computation, axes, observables)), 0),
    integral: () => real(integral),
    area,
    within: (cuts) =>
      cuts.every(({ test }) => isHostFormula([test], observables))
        ? templateOf(args, data, statistics, cuts)
        : cutOut(shape, cuts),
    signed: heights.some((height) => height < 0),
    marks: new Map(observables.map((x, d) => [x, marksOf(x, d)])),
    histogram: data,
  };
  return shape;
}

function template(args: Arguments): Shape {
  const data =
    args.loaded() ?? args.refuse("the source must be a file's name in quotes, or a column beside that of --counts");
  const statistics = args.choice('statistics') === 'on';
  if (statistics) args.builder.uncertain.add(data.name);
  return templateOf(args, data, statistics);
}

function kernelEstimate(args: Arguments): Shape {
  const data = args.loaded() ?? args.refuse("the source must be a file's name in quotes");
  const { x, low, high, base } = args.single();
  const [axis] = data.axes;
  const { density, below } = smoothHistogram(args.builder.computation, axis, data.contents);
  const places = range(KERNEL_MARKS + 1).map((k) => binEdge(axis, (k * axis.bins) / KERNEL_MARKS));
  return {
    ...base,
    raw: density(x),
    ...withClosedForm(low, high, (from, to) => below(to).sub(below(from))),
    marks: new Map([[x, places.map((place) => hint(real(place)))]]),
    histogram: data,
  };
}

export const TEMPLATES: Readonly<Record<string, ShapeKind>> = {
  template: { signature: 'x, source, weight=, errors=, cut=, bins=, statistics=on|off', build: template },
  kernelEstimate: {
    signature: 'x, source, weight=, cut=, bandwidth=1, mirror=both|lower|upper|none',
    build: kernelEstimate,
  },
};
