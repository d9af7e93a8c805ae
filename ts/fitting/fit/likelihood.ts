// The negative log-likelihood of a density, or half its χ², over events or bins.
import { AnalysisError } from '../../base/errors.js';
import { gradient } from '../../formula/derivatives.js';
import { Expr, real, select, total } from '../../formula/expression.js';
import { LOG_ROOT_TWO_PI } from '../../formula/functions.js';
import { logarithmOf } from '../../formula/simplify.js';
import { exp, log } from '../../numeric/math.js';
import { applied, cholesky, type Matrix, matrixOf, multiplied, type Vector } from '../../numeric/matrix.js';
import type { Fitted } from '../minimise/minimise.js';
import { batched, type Problem, type Slope } from '../minimise/problem.js';
import type { Constraint } from '../model/names.js';
import type { Density } from '../pdf/density.js';
import { scaledBy } from '../pdf/shape.js';
import type { Row } from '../stages/computation.js';
import { Points } from '../stages/points.js';
import { productsAt } from '../stages/products.js';
import { sumOverPoints, valuesAtPoints } from '../stages/stages.js';
import { profiledMisfit } from '../templates/barlow-beeston.js';
import type { BinContents } from './bin-contents.js';
import { logFactorial } from './chi2.js';
import type { Sample } from './sample.js';

export interface LikelihoodForm {
  /** Of a binned likelihood. */
  bins?: BinContents;
  chi2: boolean;
  weighted: boolean;
  constraints: readonly Constraint[];
  /** For toys, whose events lie end to end: the most that one has. */
  span?: number;
}

/** Of a template's scale, for the change that it makes to the gradient. */
const SCALING_STEP = 1e-5;

export class Likelihood {
  readonly points: Points;
  readonly value: Expr;
  /** Row inputs, which each toy has its own of. */
  readonly sumOfWeights: Expr;
  readonly constraintMeans: Expr[];
  /** The density at an event times any yield, or a bin's expected content. */
  readonly rate: Expr;
  /** The parameters' lower limits. */
  readonly low: number[];
  private readonly evaluate: (row: Row) => Promise<Slope>;
  private readonly symbols = {
    weights: Expr.symbol('weight'),
    squares: Expr.symbol('squares'),
    totals: Expr.symbol('total'),
  };
  private sample?: Sample;

  constructor(
    readonly density: Density,
    readonly form: LikelihoodForm,
  ) {
    const { computation, shape } = density;
    const { bins, constraints } = form;
    this.low = density.names.free.map(({ low }) => low);
    this.points = new Points(computation, [
      ...density.columns.map(({ symbol }) => symbol),
      ...this.extras.map((name) => this.symbols[name]),
      ...(bins?.edges ?? []),
    ]);
    this.points.span = form.span;
    this.sumOfWeights = computation.rowInput(NaN);
    this.constraintMeans = constraints.map(({ mean }) => computation.rowInput(mean));
    if (bins) this.rate = shape.total ? bins.value : bins.value.mul(this.symbols.totals);
    else this.rate = shape.total ? scaledBy(density, shape, shape.total, shape.raw) : density.value;
    this.value = this.valueWith((term) => sumOverPoints('fitting.likelihood', this.points, term));
    const rows = computation.onHost([this.value, ...gradient(this.value, computation.free)]);
    this.evaluate = batched(async (batch) =>
      (await rows(batch)).map(([value, ...slopes]) => ({ value, gradient: slopes })),
    );
  }

  /** The likelihood, with some other way to sum over the points. The data's part may be raised to a `power`. */
  valueWith(sum: (term: Expr) => Expr, power = 1): Expr {
    const penalty = total(this.pulls.map((pull) => pull.square().div(2)));
    const misfit = this.misfitWith(sum);
    const expected = this.density.shape.total;
    if (!expected) return penalty.add(misfit.mul(power));
    // Without events only the yields count, whatever the shapes are when those vanish.
    const isEmpty = this.form.chi2 ? 0 : this.sumOfWeights.eq(0);
    return penalty.add(select(expected.ge(0), select(isEmpty, expected, misfit).mul(power), NaN));
  }

  /** What makes exp(−value) the probability, or its density, of the sample and of the constraints' means. */
  logNormalisation(): number {
    const { weights, squares, totals, count, sumOfWeights } = this.sample as Sample;
    const { bins, chi2, constraints } = this.form;
    const isExtended = this.density.shape.total !== undefined;
    const logGaussian = (sigma: number): number => -log(sigma) - LOG_ROOT_TWO_PI;
    let constant = constraints.reduce((all, { sigma }) => all + logGaussian(sigma), 0);
    if (!bins || !weights || !squares || !totals) return isExtended ? constant - logFactorial(sumOfWeights) : constant;
    for (let bin = 0; bin < count; bin++) {
      constant += chi2 ? logGaussian(Math.sqrt(squares[bin] || 1)) : -logFactorial(weights[bin]);
      // Without yields a category's total is given, which turns the Poisson terms into a multinomial. Its bins share that.
      const all = totals[bin];
      if (!chi2 && !isExtended && all > 0)
        constant += (weights[bin] / all) * (logFactorial(all) - all * log(all) + all);
    }
    return constant;
  }

  fill(sample: Sample): void {
    const { columns, computation } = this.density;
    const contents = new Map(columns.map(({ symbol }, j) => [symbol, sample.columns[j]]));
    for (const name of this.extras) contents.set(this.symbols[name], sample[name] as Float64Array);
    this.form.bins?.edges.forEach((symbol, j) => contents.set(symbol, sample.edges?.[j] as Float64Array));
    this.points.fill(contents, sample.count);
    computation.set(this.sumOfWeights, sample.sumOfWeights);
    this.sample = sample;
    computation.meanDensity = async (row) => exp(-(await this.evaluate(row)).value / (sample.sumOfWeights || 1));
  }

  /** The events' summed weights. */
  get observed(): number {
    return this.sample?.sumOfWeights ?? NaN;
  }

  problem(inputs?: Row['inputs']): Problem {
    const { free } = this.density.names;
    return {
      evaluate: (values) => this.evaluate({ values, inputs }),
      low: this.low,
      high: free.map(({ high }) => high),
    };
  }

  /** Says why the likelihood is not finite at these values. */
  async explainFailure(values: Vector): Promise<never> {
    const sample = this.sample as Sample;
    const [rates] = await valuesAtPoints('fitting.density', this.points, [this.rate])({ values });
    const isBad = (rate: number, i: number): boolean =>
      !(rate < Infinity && (rate > 0 || (rate === 0 && sample.weights?.[i] === 0)));
    const [first, count] = [rates.findIndex(isBad), rates.filter(isBad).length];
    if (first < 0)
      throw new AnalysisError(
        'the likelihood has no finite slope at the starting values: start further from where the model breaks down',
      );
    if (count === rates.length && count > 1 && !rates.includes(0))
      throw new AnalysisError(
        'the model is no density at the starting values: look for a width, yield or integral that is not above 0',
      );
    const others = count > 1 ? `, nor ${count - 1} more` : '';
    throw new AnalysisError(
      `${sample.place(first)}: the model gives this ${this.form.bins ? 'bin' : 'event'} no probability at the starting values (${rates[first]})${others}. Narrow the range, change the start, or add a background`,
    );
  }

  /**
   * The covariance of a fit to weighted events: H⁻¹·C·H⁻¹, with C the variance of the gradient (Langenbruch, 2022,
   * doi:10.1140/epjc/s10052-022-10254-8). With r = Σw²/Σw, C is estimated as r·H + Σ w(w − r)·∇ln p·∇ln pᵀ, which has
   * the expectation of Σ w²·∇ln p·∇ln pᵀ, and is exactly r·H for equal weights.
   */
  async correctedCovariance(
    { x: values, metric, covariance }: Fitted,
    inputs?: Row['inputs'],
  ): Promise<Matrix | undefined> {
    if (covariance && this.form.bins?.templates) return this.withoutTemplateTotals({ values, inputs }, covariance);
    const scale = this.sample?.weightScale;
    if (scale === undefined || this.form.chi2 || !covariance) return covariance;
    const { computation } = this.density;
    const { weights, squares } = this.symbols;
    const { perItem, shared } = logarithmOf(this.rate, computation.isPerItem);
    const scores = gradient(perItem.add(shared), computation.free).map((score) => select(weights.ne(0), score, 0));
    const n = values.length;
    const [slopes] = await computation.onHost(this.pulls.flatMap((pull) => gradient(pull, computation.free)))([
      { values },
    ]);
    const held = matrixOf(n, n, (i, j) =>
      this.pulls.reduce((sum, _, k) => sum + slopes[k * n + i] * slopes[k * n + j], 0),
    );
    const varianceWith = async (r: number): Promise<Matrix> => {
      const spread = await productsAt(
        this.points,
        (this.form.bins ? squares : weights.square()).sub(weights.mul(r)),
        scores,
      )({ values });
      return matrixOf(n, n, (i, j) => r * (metric[i][j] - held[i][j]) + spread[i][j] + held[i][j]);
    };
    const preferred = await varianceWith(scale);
    return multiplied(multiplied(covariance, cholesky(preferred) ? preferred : await varianceWith(0)), covariance);
  }

  /**
   * Barlow and Beeston's likelihood also lets each template's total vary, on which a shape's yield does not depend
   * (Nappi, 2009, doi:10.1016/j.cpc.2008.09.014). That part of the covariance is taken off again.
   */
  private async withoutTemplateTotals(row: Row, covariance: Matrix): Promise<Matrix> {
    const scalings = (this.form.bins?.templates?.scalings ?? []).map(({ input, variance }) => ({
      inputs: [input],
      variance,
    }));
    // Without yields, the total of the data is given too.
    if (!this.density.shape.total)
      scalings.push({
        inputs: scalings.flatMap(({ inputs }) => inputs),
        variance: 1 / (row.inputs?.get(this.sumOfWeights) ?? this.observed),
      });
    const [centre, ...scaled] = await Promise.all(
      [[], ...scalings.map(({ inputs }) => inputs)].map((inputs) =>
        this.evaluate({
          ...row,
          inputs: new Map([...(row.inputs ?? []), ...inputs.map((input) => [input, SCALING_STEP] as const)]),
        }),
      ),
    );
    const shifts = scaled.map(({ gradient }) =>
      applied(
        covariance,
        gradient.map((slope, i) => (slope - centre.gradient[i]) / SCALING_STEP),
      ),
    );
    const corrected = covariance.map((row, i) =>
      row.map((value, j) =>
        shifts.reduce((rest, shift, k) => rest - shift[i] * shift[j] * scalings[k].variance, value),
      ),
    );
    return corrected.every((row, i) => row[i] > 0 || covariance[i][i] === 0) ? corrected : covariance;
  }

  private misfitWith(sum: (term: Expr) => Expr): Expr {
    const { rate, density } = this;
    const { bins, chi2, weighted } = this.form;
    const { weights, squares } = this.symbols;
    const sources = (bins?.templates?.sources ?? []).map(({ count, strength }) => ({
      count,
      strength: density.shape.total ? strength : strength.mul(this.symbols.totals),
    }));
    if (chi2) {
      const ofTemplates = total(sources.map(({ count, strength }) => count.mul(strength.square())));
      return sum(
        rate
          .sub(weights)
          .square()
          .div(select(squares.gt(0), squares, 1).add(ofTemplates))
          .div(2),
      );
    }
    if (sources.length > 0) return sum(profiledMisfit(weights, rate, sources));
    if (bins) return sum(select(weights.ne(0), rate.sub(weights.mul(rate.log())), select(rate.ge(0), rate, NaN)));
    const { perItem, shared } = logarithmOf(rate, density.computation.isPerItem);
    const events = sum(weighted ? select(weights.ne(0), weights.mul(perItem), 0) : perItem);
    return (density.shape.total ?? real(0)).sub(events.add(this.sumOfWeights.mul(shared)));
  }

  get pulls(): Expr[] {
    return this.form.constraints.map(({ value, sigma }, k) => value.sub(this.constraintMeans[k]).div(sigma));
  }

  private get extras(): ('weights' | 'squares' | 'totals')[] {
    if (this.form.bins) return ['weights', 'squares', 'totals'];
    return this.form.weighted ? ['weights'] : [];
  }
}
