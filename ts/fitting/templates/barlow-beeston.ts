// The statistical errors of templates (Barlow and Beeston, 1993, doi:10.1016/0010-4655(93)90005-W). Each template has a
// nuisance parameter in each bin, and one equation in each bin profiles them all. Weighted events count as so many
// unweighted ones as have their relative error.
import { gradient } from '../../formula/derivatives.js';
import { apply, type Expr, real, select, total } from '../../formula/expression.js';
import { substitute } from '../../formula/graph.js';
import { square, sum } from '../../numeric/linalg.js';
import type { Random } from '../../numeric/random.js';
import type { UncertainContents } from '../stages/bin-integrals.js';
import type { Computation, Row } from '../stages/computation.js';
import { hint } from '../stages/grid.js';
import { poisson } from '../toys/counts.js';

/** The equation is nearly straight, and what is left of its error enters the likelihood squared. */
const NEWTON_STEPS = 10;
/** Keeps the solution off the pole of the strongest template. */
const SHORT_OF_THE_POLE = 1 - 1e-9;

/** One template in the bin that a program is at. */
export interface Source {
  /** Its events there. */
  count: Expr;
  /** What each of them adds to the bin's expectation. */
  strength: Expr;
}

export interface UncertainTemplates {
  names: string[];
  sources: Source[];
  /** Row inputs that scale each template by 1 plus their value, with the variance that its total gives them. */
  scalings: { input: Expr; variance: number }[];
  /** What the templates' errors add to the variance of each bin. */
  variancesAt(row: Row): Promise<Float64Array>;
  /** Gives a function that draws, for one toy, how the bins' expectations change with other samples of the templates. */
  fluctuationAt(row: Row): Promise<(random: Random) => Float64Array>;
}

function countsAndWeights({ contents, variances }: UncertainContents): { counts: Float64Array; weights: Float64Array } {
  const meanWeight = sum(variances) / sum(contents);
  return {
    counts: contents.map((content, bin) => (variances[bin] > 0 ? square(content) / variances[bin] : 0)),
    // An empty bin could have held an event of the usual weight. A content without an error is exact.
    weights: contents.map((content, bin) => (content === 0 ? meanWeight : variances[bin] / content)),
  };
}

/** Puts the templates' contents in the place of their stand-ins in a bin's `value`. */
export function withUncertainContents(
  computation: Computation,
  value: Expr,
  templates: readonly UncertainContents[],
  inEachBin: (outputs: readonly Expr[]) => (row: Row) => Promise<Float64Array[]>,
): { value: Expr; templates: UncertainTemplates } {
  const scalings = templates.map(({ contents, variances }) => ({
    input: computation.rowInput(0),
    variance: sum(variances) / square(sum(contents)),
  }));
  const standIns = templates.map(({ standIn }) => standIn);
  const [filled, ...units] = substitute(
    [value, ...gradient(value, standIns)],
    new Map(
      templates.map(({ inThisBin, contents }, k) => [standIns[k], inThisBin(contents).mul(scalings[k].input.add(1))]),
    ),
  );
  const sources = templates.map((template, k) => {
    const { counts, weights } = countsAndWeights(template);
    const strength = units[k].mul(template.inThisBin(weights)).mul(scalings[k].input.add(1));
    return { count: template.inThisBin(counts), strength };
  });
  const evaluate = inEachBin(sources.flatMap(({ count, strength }) => [count, strength]));

  async function variancesAt(row: Row): Promise<Float64Array> {
    const columns = await evaluate(row);
    return columns[0].map((_, bin) =>
      sum(sources.map((_, k) => columns[2 * k][bin] * square(columns[2 * k + 1][bin]))),
    );
  }

  async function fluctuationAt(row: Row): Promise<(random: Random) => Float64Array> {
    const columns = await evaluate(row);
    return (random) => {
      const shifts = new Float64Array(columns[0].length);
      for (let k = 0; k < columns.length; k += 2) {
        const [counts, strengths] = columns.slice(k, k + 2);
        const before = counts.map((count, bin) => count * strengths[bin]);
        const drawn = counts.map((count, bin) => poisson(random, count) * strengths[bin]);
        // A template gives a shape, so its total stays.
        const scale = sum(before) / sum(drawn);
        if (Number.isFinite(scale)) drawn.forEach((content, bin) => (shifts[bin] += scale * content - before[bin]));
      }
      return shifts;
    };
  }
  return {
    value: filled,
    templates: { names: templates.map(({ name }) => name), sources, scalings, variancesAt, fluctuationAt },
  };
}

/**
 * −ln L of a bin with `observed` events that expects `rate`, which becomes rate − observed·ln(rate) for exact templates.
 * It is the greatest value over t of observed·ln(1 − t) + Σ count·ln(1 + strength·t) + (the exact part)·t, and a constant.
 */
export function profiledMisfit(observed: Expr, rate: Expr, sources: readonly Source[]): Expr {
  const exact = rate.sub(total(sources.map(({ count, strength }) => count.mul(strength))));
  const strongest = sources.reduce((most, { strength }) => most.max(strength), real(0));
  const mostNegative = sources.reduce((most, { strength }) => most.max(strength.neg()), real(0));
  const lowest = real(-SHORT_OF_THE_POLE).div(strongest);
  const highest = real(SHORT_OF_THE_POLE).div(mostNegative.max(SHORT_OF_THE_POLE));
  let t = real(0);
  for (let step = 0; step < NEWTON_STEPS; step++) {
    const adjusted = sources.map(({ strength }) => strength.div(strength.mul(t).add(1)));
    const expected = exact.add(total(adjusted.map((strength, k) => strength.mul(sources[k].count))));
    const fall = total(adjusted.map((strength, k) => strength.square().mul(sources[k].count)));
    const excess = expected.mul(observed.sub(real(1).sub(t).mul(expected)));
    const next = t.sub(excess.div(observed.mul(fall).add(expected.square())));
    t = select(expected.gt(0), next, select(observed.gt(0), lowest, highest))
      .max(lowest)
      .min(highest);
  }
  // At a maximum t has no effect on the slopes, unless an empty template holds it at its pole.
  const best = select(t.le(lowest), lowest, select(t.ge(highest), highest, hint(t)));
  const ofData = observed.mul(apply('log1p', best.neg()).add(1).sub(observed.log()));
  const ofTemplates = total(sources.map(({ count, strength }) => count.mul(apply('log1p', strength.mul(best)))));
  return select(rate.ge(0), select(observed.gt(0), ofData, 0).add(ofTemplates).add(exact.mul(best)), NaN);
}
