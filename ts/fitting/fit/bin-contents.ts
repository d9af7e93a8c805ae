// A density's integral over each bin.
import { Expr } from '../../formula/expression.js';
import type { Density } from '../pdf/density.js';
import { areaOf, axesOf, integralOf, scaledBy } from '../pdf/shape.js';
import type { BinnedAxis } from '../stages/axis.js';
import { BinIntegrals } from '../stages/bin-integrals.js';
import type { Row } from '../stages/computation.js';
import { Points } from '../stages/points.js';
import { valuesAtPoints } from '../stages/stages.js';
import { type UncertainTemplates, withUncertainContents } from '../templates/barlow-beeston.js';
import type { Bins } from './sample.js';

/** Bins that toys are drawn from are integrated this much more closely than those of a fit. */
const TOYS_EASING = 0.1;

export interface BinContents {
  /** The symbols of a bin's edges, in the order of a sample's. */
  edges: Expr[];
  /** With yields, the events that the bin expects; without, its share of its category. */
  value: Expr;
  inEachBin(row: Row): Promise<Float64Array>;
  /** Those whose own errors count. */
  templates?: UncertainTemplates;
}

/**
 * A fit takes closed forms where the shapes have them. `forToys` integrates the whole density numerically instead, as
 * one function, so that a fault in either way would show in the toys' pulls. Templates with errors keep their contents.
 */
export function binContentsOf(
  density: Density,
  binning: readonly BinnedAxis[],
  bins: Bins,
  forToys = false,
): BinContents {
  const { computation, shape, columns } = density;
  const sides = binning.map((axis) => ({ low: Expr.symbol('lower edge'), high: Expr.symbol('upper edge'), axis }));
  const integrals = new BinIntegrals(computation, new Map(shape.observables.map((x, d) => [x, sides[d]])));
  const isWhole = forToys && density.uncertain.size === 0;
  const area = isWhole ? integrals.integrate(shape.raw, axesOf(shape)) : areaOf(shape, integrals);
  const plain = shape.total ? scaledBy(density, shape, shape.total, area) : area.div(integralOf(density, shape));

  const edges = sides.flatMap(({ low, high }) => [low, high]);
  const symbols = [...columns.map(({ symbol }) => symbol), ...edges];
  const contents = [...bins.columns, ...bins.edges];
  const points = new Points(computation, symbols);
  points.fill(new Map(symbols.map((symbol, j) => [symbol, contents[j]])), bins.count);
  const inBins = (outputs: readonly Expr[]): ReturnType<typeof valuesAtPoints> =>
    valuesAtPoints('fitting.bins', points, outputs);
  const { value, templates } =
    integrals.uncertain.length > 0
      ? withUncertainContents(computation, plain, integrals.uncertain, inBins)
      : { value: plain, templates: undefined };
  const evaluate = inBins([value]);
  const inEachBin = async (row: Row): Promise<Float64Array> => (await evaluate(row))[0];
  integrals.refineBy(value, bins.count, inEachBin, forToys ? TOYS_EASING : 1);
  return { edges, value, inEachBin, templates };
}
