// The bins of a histogram that a table gives by their centres, or by columns of their edges.
import { InputError } from '../../base/errors.js';
import { range } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import type { Interval } from '../pdf/shape.js';
import { axisWithEdges, binCentre, binEdge, type BinnedAxis, binOf, binWidth } from '../stages/axis.js';
import { MOST_BINS } from './binning.js';

/** In bin widths: places this near are one, and centres that were rounded in print may be off by the second at most. */
const SAME_PLACE = 1e-6;
const MOST_ROUNDING = 0.2;
/** In widths of the last bin: how nearly edges that follow from unequal centres must end on the range. */
const MOST_DRIFT = 0.02;
/** A few rounded values fit some lattice by chance, so they must fill this share of its places. */
const LEAST_FILLED = 0.6;
/** A table that lists only its filled bins may have so many at even steps. */
const MOST_EVEN_BY_CHANCE = 4;
/** A float32's relative rounding. */
const SINGLE_PRECISION = 1.2e-7;

/** As in `bin_edge`, `xlow`, `left` or `E_max`. */
const NAME_OF_EDGES = /edge|(^|[^a-z]|^x|bin)(lo|low|lower|left|min|start|hi|high|upper|right|max)$/i;

/** What a table's values of an observable are of their bins. */
export type Reading = 'centres' | 'lower' | 'upper';

export interface FileBins {
  /** The bins that lie wholly within the range. */
  axis: BinnedAxis;
  /** What to add to a row's value to be inside its bin. */
  shift: number;
}

/** The table and the observable, for messages. */
interface Where {
  table: string;
  name: string;
}

/** Half a unit in the last digit that the values were printed to, whether by decimals or by significant digits. */
function printedRounding(values: readonly number[]): number {
  const printed = values
    .filter((value) => value !== 0)
    .map((value) => {
      const [mantissa, exponent] = Math.abs(value).toExponential().split('e');
      return { digits: mantissa.replace('.', '').length, exponent: Number(exponent) };
    });
  const greatest = (of: (each: (typeof printed)[number]) => number): number =>
    printed.reduce((most, each) => Math.max(most, of(each)), -300);
  const lastDigit = greatest(({ exponent }) => exponent) + 1 - greatest(({ digits }) => digits);
  const size = Math.max(Math.abs(values[0]), Math.abs(values[values.length - 1]));
  return Math.max(Number(`5e${lastDigit - 1}`), SINGLE_PRECISION * size);
}

/** Values at `first` plus whole numbers of steps, each within `tolerance`. */
interface Lattice {
  first: number;
  step: number;
  steps: number;
  tolerance: number;
}

/** `values` are different and rising. Some of the lattice's places may be missing among them. */
function latticeOf(values: readonly number[]): Lattice | undefined {
  if (values.length < 2) return undefined;
  const gaps = values.slice(1).map((value, i) => value - values[i]);
  const least = gaps.reduce((a, b) => Math.min(a, b));
  const single = gaps.filter((gap) => gap < 1.5 * least);
  const usual = single.reduce((a, b) => a + b) / single.length;
  const places = [0];
  for (const gap of gaps) places.push(places[places.length - 1] + Math.round(gap / usual));
  const steps = places[places.length - 1];
  const step = (values[values.length - 1] - values[0]) / steps;
  const worst = values.reduce((most, value, i) => Math.max(most, Math.abs(value - values[0] - places[i] * step)), 0);
  if (worst <= SAME_PLACE * step && values.length > 2)
    return { first: values[0], step, steps, tolerance: SAME_PLACE * step };
  // Both ends were rounded too.
  const tolerance = Math.min(2 * printedRounding(values), MOST_ROUNDING * step);
  return worst <= tolerance && values.length > LEAST_FILLED * steps
    ? { first: values[0], step, steps, tolerance }
    : undefined;
}

/** Wide bins may have their centres on some of the narrow ones that were asked for. They show by filling the range evenly. */
function areWiderBins(values: readonly number[], asked: BinnedAxis, { step, tolerance }: Lattice): boolean {
  const [low, high] = asked.range;
  if (values.length < 3 || step < 1.5 * binWidth(asked, 0)) return false;
  const margins = [values[0] - low, high - values[values.length - 1]];
  const isUnbroken = Math.round((values[values.length - 1] - values[0]) / step) === values.length - 1;
  const fillsExactly = margins.every((margin) => Math.abs(margin - step / 2) <= tolerance);
  return (
    isUnbroken && (fillsExactly || (values.length > MOST_EVEN_BY_CHANCE && margins.every((margin) => margin < step)))
  );
}

function lieInOwnBins(values: readonly number[], asked: BinnedAxis, lattice?: Lattice): boolean {
  const bins = values.map((value) => binOf(asked, value));
  if (new Set(bins).size < values.length) return false;
  // Edges that were listed leave no doubt, so a row may give any place within its bin.
  if (asked.edges) return true;
  if (lattice && areWiderBins(values, asked, lattice)) return false;
  const width = binWidth(asked, 0);
  const tolerance = lattice?.tolerance ?? Math.min(printedRounding(values), MOST_ROUNDING * width);
  return values.every(
    (value, i) => Math.abs(value - binCentre(asked, bins[i])) <= Math.max(tolerance, SAME_PLACE * width),
  );
}

/** The lattice's bins within the range. An edge that is within rounding of the range's end is moved onto it. */
function equalBins(
  { first, step, steps, tolerance }: Lattice,
  shift: number,
  [low, high]: Interval,
  isExtended: boolean,
): BinnedAxis | undefined {
  const origin = first + shift - step / 2;
  const from = Math.max(Math.ceil((low - tolerance - origin) / step), isExtended ? -Infinity : 0);
  const to = Math.min(Math.floor((high + tolerance - origin) / step), isExtended ? Infinity : steps + 1);
  const endAt = (place: number, limit: number): number => {
    const edge = origin + place * step;
    return Math.abs(edge - limit) <= tolerance ? limit : edge;
  };
  return to > from && to - from <= MOST_BINS
    ? { range: [endAt(from, low), endAt(to, high)], bins: to - from }
    : undefined;
}

/** Each edge mirrors the one before it in a centre. That holds only if the last one ends the range. */
function mirroredEdges(centres: readonly number[], low: number, high: number): number[] | undefined {
  const edges = [low];
  for (const centre of centres) edges.push(2 * centre - edges[edges.length - 1]);
  const [before, last] = edges.slice(-2);
  const rises = edges.every((edge, i) => i === 0 || edge > edges[i - 1]);
  return rises && Math.abs(last - high) <= MOST_DRIFT * (last - before) ? edges : undefined;
}

function unequalBins(centres: readonly number[], [low, high]: Interval): BinnedAxis | undefined {
  const geometric = (): number[] | undefined =>
    low > 0 ? mirroredEdges(centres.map(log), log(low), log(high))?.map(exp) : undefined;
  const edges = mirroredEdges(centres, low, high) ?? geometric();
  return edges && axisWithEdges([low, ...edges.slice(1, -1), high]);
}

/** Unequal bins, of which the range gives the one edge that the table lacks. */
function binsFromOneEdge(values: readonly number[], side: Reading, [low, high]: Interval): FileBins | undefined {
  const edges = [...new Set(side === 'lower' ? [...values, high] : [low, ...values])];
  if (edges.length < 2 || !edges.every(Number.isFinite)) return undefined;
  const narrowest = edges.slice(1).reduce((least, edge, i) => Math.min(least, edge - edges[i]), Infinity);
  return { axis: axisWithEdges(edges), shift: ((side === 'lower' ? 1 : -1) * narrowest) / 2 };
}

/** Whether each of the coarse bins is made of whole fine ones. */
export function isCoarser(coarse: BinnedAxis, fine: BinnedAxis): boolean {
  if (coarse.bins > fine.bins || coarse.range.join() !== fine.range.join()) return false;
  return range(coarse.bins).every((bin) => {
    const edge = binEdge(coarse, bin);
    const holder = binOf(fine, edge);
    const distance = Math.min(edge - binEdge(fine, holder), binEdge(fine, holder + 1) - edge);
    return distance <= SAME_PLACE * binWidth(fine, holder);
  });
}

/** Evenly spaced values are centres, unless the range ends on them. They are then edges, if they fill it but for one step. */
function readingOf({ first, step, steps, tolerance }: Lattice, [low, high]: Interval, { table, name }: Where): Reading {
  const isAt = (place: number, limit: number): boolean => Math.abs(first + place * step - limit) <= tolerance;
  if (isAt(0, low) && isAt(steps + 1, high)) return 'lower';
  if (isAt(-1, low) && isAt(steps, high)) return 'upper';
  const isInStep = (limit: number, offset = 0): boolean =>
    isAt(Math.round((limit - first) / step - offset) + offset, limit);
  const endsBetweenValues = [low, high].some((limit) => isInStep(limit, 0.5));
  const endsOnValues = [low, high].some((limit) => isInStep(limit)) && !endsBetweenValues;
  if (!endsOnValues && !NAME_OF_EDGES.test(name)) return 'centres';
  const reason = endsOnValues ? `the range ${low}:${high} ends in step with them` : 'their name says so';
  throw new InputError(
    `${table}: the values of ${name} may be the edges of bins and not their centres, as ${reason}. Give --edges ${name}=lower, upper or centres`,
  );
}

/** `values` are the different ones in the table, rising. */
export function binsFromCentres(
  values: readonly number[],
  limits: Interval,
  asked: BinnedAxis | undefined,
  where: Where,
  given?: Reading,
): FileBins {
  const [low, high] = limits;
  const inside = values.filter((value) => value >= low && value <= high);
  const lattice = latticeOf(values);
  const areEdges = given === 'lower' || given === 'upper';
  if (asked && !areEdges && (inside.length === 0 || lieInOwnBins(inside, asked, lattice)))
    return { axis: asked, shift: 0 };

  const equal = (): FileBins | undefined => {
    if (!lattice) return undefined;
    const shift = lattice.step * { lower: 0.5, centres: 0, upper: -0.5 }[given ?? readingOf(lattice, limits, where)];
    const extended = asked && equalBins(lattice, shift, limits, true);
    const axis = extended && isCoarser(asked, extended) ? extended : equalBins(lattice, shift, limits, false);
    return axis && { axis, shift };
  };
  const unequal = (): FileBins | undefined => {
    if (areEdges) return binsFromOneEdge(inside, given, limits);
    const axis = unequalBins(inside, limits);
    return axis && { axis, shift: 0 };
  };
  // Gaps in a lattice may be bins that were left out, or wider bins.
  const found = lattice?.steps === values.length - 1 ? equal() : (unequal() ?? equal());
  if (found) return found;
  throw new InputError(
    `${where.table}: the values of ${where.name} are not the centres of bins within ${low}:${high}. Give the bins' edges, with --edges ${where.name}=LOW,HIGH for two columns or --bins ${where.name}=E0:E1:… for a list; or use --weight if the rows are events`,
  );
}

/** `bins` are the different pairs of edges in the table. A gap between two becomes a bin without a row. */
export function binsFromEdges(bins: readonly Interval[], [low, high]: Interval, where: Where): FileBins {
  const slack = ([from, to]: Interval): number => SAME_PLACE * (to - from);
  const inside = bins
    .filter((bin) => bin[0] >= low - slack(bin) && bin[1] <= high + slack(bin))
    .sort((a, b) => a[0] - b[0]);
  if (inside.length === 0)
    throw new InputError(`${where.table}: no bin of ${where.name} lies wholly within ${low}:${high}`);
  const edges = [Math.max(inside[0][0], low)];
  for (const bin of inside) {
    const gap = bin[0] - edges[edges.length - 1];
    if (!(bin[1] > bin[0]) || gap < -slack(bin))
      throw new InputError(
        `${where.table}: the bin of ${where.name} from ${bin[0]} to ${bin[1]} overlaps another, or has no width`,
      );
    if (gap > slack(bin)) edges.push(bin[0]);
    edges.push(Math.min(bin[1], high));
  }
  return { axis: axisWithEdges(edges), shift: 0 };
}
