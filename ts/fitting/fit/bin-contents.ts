// A density's integral over each bin.
import { Expr } from '../../formula/expression.js';
import type { Density } from '../pdf/density.js';
import { areaOf, axesOf, integralOf, scaledBy } from '../pdf/shape.js';
import { BinIntegrals } from '../stages/bin-integrals.js';
import type { Row } from '../stages/computation.js';
import { Points } from '../stages/points.js';
import { valuesAtPoints } from '../stages/stages.js';
import { type BinnedAxis, greatestBinWidth } from './binning.js';
import type { Bins } from './sample.js';

/** Bins that toys are drawn from are integrated this much more closely than those of a fit. */
const TOYS_EASING = 0.1;

export interface BinContents {
  /** The symbols of a bin's edges, in the order of a sample's. */
  edges: Expr[];
  /** With yields, the events that the bin expects; without, its share of its category. */
  value: Expr;
  inEachBin(row: Row): Promise<Float64Array>;
}

/**
 * A fit takes closed forms where the shapes have them. `forToys` integrates the whole density numerically instead, as
 * one function, so that a fault in either way would show in the toys' pulls.
 */
export function binContentsOf(
  density: Density,
  binning: readonly BinnedAxis[],
  bins: Bins,
  forToys = false,
): BinContents {
  const { computation, shape, columns } = density;
  const sides = binning.map((axis) => ({
    low: Expr.symbol('lower edge'),
    high: Expr.symbol('upper edge'),
    greatestWidth: greatestBinWidth(axis),
  }));
  const integrals = new BinIntegrals(computation, new Map(shape.observables.map((x, d) => [x, sides[d]])));
  const area = forToys ? integrals.integrate(shape.raw, axesOf(shape)) : areaOf(shape, integrals);
  const value = shape.total ? scaledBy(density, shape, shape.total, area) : area.div(integralOf(density, shape));

  const edges = sides.flatMap(({ low, high }) => [low, high]);
  const symbols = [...columns.map(({ symbol }) => symbol), ...edges];
  const contents = [...bins.columns, ...bins.edges];
  const points = new Points(computation, symbols);
  points.fill(new Map(symbols.map((symbol, j) => [symbol, contents[j]])), bins.count);
  const evaluate = valuesAtPoints('fitting.bins', points, [value]);
  const inEachBin = async (row: Row): Promise<Float64Array> => (await evaluate(row))[0];
  integrals.refineBy(value, bins.count, inEachBin, forToys ? TOYS_EASING : 1);
  return { edges, value, inEachBin };
}
