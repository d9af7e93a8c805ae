// The negative log-likelihood of a density, or half its χ², over events or bins.
import { gradient } from '../../formula/derivatives.js';
import { Expr, select, total } from '../../formula/expression.js';
import { logarithmOf } from '../../formula/simplify.js';
import { AnalysisError } from '../../runtime/errors.js';
import { exp } from '../../runtime/math.js';
import { cholesky, type Matrix, matrixOf, multiplied, type Vector } from '../../runtime/matrix.js';
import type { Fitted } from '../minimise/migrad.js';
import { batched, type Problem, type Slope } from '../minimise/problem.js';
import type { Constraint } from '../model/names.js';
import type { Density } from '../pdf/density.js';
import type { Row } from '../stages/computation.js';
import { Points } from '../stages/points.js';
import { productsAt } from '../stages/products.js';
import { sumOverPoints, valuesAtPoints } from '../stages/stages.js';
import { type BinnedAxis, binWidth, type Sample } from './sample.js';

export interface LikelihoodForm {
  binning?: readonly BinnedAxis[];
  chi2: boolean;
  weighted: boolean;
  constraints: readonly Constraint[];
  /** For toys, whose events lie end to end: the most that one has. */
  span?: number;
}

export class Likelihood {
  readonly points: Points;
  readonly value: Expr;
  /** Row inputs, which each toy has its own of. */
  readonly sumOfWeights: Expr;
  readonly constraintMeans: Expr[];
  /** The density at an event times any yield, or a bin's expected content. */
  readonly rate: Expr;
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
    const { binning, constraints } = form;
    this.points = new Points(computation, [
      ...density.columns.map(({ symbol }) => symbol),
      ...this.extras.map((name) => this.symbols[name]),
    ]);
    this.points.span = form.span;
    this.sumOfWeights = computation.rowInput(NaN);
    this.constraintMeans = constraints.map(({ mean }) => computation.rowInput(mean));
    const volume = binning?.reduce((all, axis) => all * binWidth(axis), 1);
    this.rate =
      volume === undefined
        ? density.value.mul(shape.total ?? 1)
        : density.value.mul(volume).mul(shape.total ?? this.symbols.totals);
    this.value = this.valueWith((term) => sumOverPoints('fitting.likelihood', this.points, term));
    const rows = computation.onHost([this.value, ...gradient(this.value, computation.free)]);
    this.evaluate = batched(async (batch) =>
      (await rows(batch)).map(([value, ...slopes]) => ({ value, gradient: slopes })),
    );
  }

  /** The likelihood, with some other way to sum over the points. */
  valueWith(sum: (term: Expr) => Expr): Expr {
    const [{ binning, chi2, weighted }, { weights, squares }, { rate }] = [this.form, this.symbols, this];
    const penalty = total(this.pulls.map((pull) => pull.square().div(2)));
    if (chi2)
      return sum(
        rate
          .sub(weights)
          .square()
          .div(select(squares.gt(0), squares, 1))
          .div(2),
      ).add(penalty);
    if (binning)
      return sum(select(weights.ne(0), rate.sub(weights.mul(rate.log())), select(rate.ge(0), rate, NaN))).add(penalty);
    const { perItem, shared } = logarithmOf(rate, this.density.computation.isPerItem);
    const events = sum(weighted ? select(weights.ne(0), weights.mul(perItem), 0) : perItem).add(
      this.sumOfWeights.mul(shared),
    );
    return penalty.add(this.density.shape.total ?? 0).sub(events);
  }

  fill(sample: Sample): void {
    const { columns, computation } = this.density;
    const contents = new Map(columns.map(({ symbol }, j) => [symbol, sample.columns[j]]));
    for (const name of this.extras) contents.set(this.symbols[name], sample[name] as Float64Array);
    this.points.fill(contents, sample.count);
    computation.set(this.sumOfWeights, sample.sumOfWeights);
    this.sample = sample;
    computation.meanDensity = async (row) => exp(-(await this.evaluate(row)).value / sample.sumOfWeights);
  }

  /** The events' summed weights. */
  get observed(): number {
    return this.sample?.sumOfWeights ?? NaN;
  }

  problem(inputs?: Row['inputs']): Problem {
    const { free } = this.density.names;
    return {
      evaluate: (values) => this.evaluate({ values, inputs }),
      low: free.map(({ low }) => low),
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
      `${sample.place(first)}: the model gives this ${this.form.binning ? 'bin' : 'event'} no probability at the starting values (${rates[first]})${others}. Narrow the range, change the start, or add a background`,
    );
  }

  /**
   * The covariance of a fit to weighted events: H⁻¹·C·H⁻¹, with C the variance of the gradient (Langenbruch, 2022,
   * doi:10.1140/epjc/s10052-022-10254-8). With r = Σw²/Σw, C is estimated as r·H + Σ w(w − r)·∇ln p·∇ln pᵀ, which has
   * the expectation of Σ w²·∇ln p·∇ln pᵀ, and is exactly r·H for equal weights.
   */
  async correctedCovariance({ x: values, metric, covariance }: Fitted): Promise<Matrix | undefined> {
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
        (this.form.binning ? squares : weights.square()).sub(weights.mul(r)),
        scores,
      )({ values });
      return matrixOf(n, n, (i, j) => r * (metric[i][j] - held[i][j]) + spread[i][j] + held[i][j]);
    };
    const preferred = await varianceWith(scale);
    return multiplied(multiplied(covariance, cholesky(preferred) ? preferred : await varianceWith(0)), covariance);
  }

  private get pulls(): Expr[] {
    return this.form.constraints.map(({ value, sigma }, k) => value.sub(this.constraintMeans[k]).div(sigma));
  }

  private get extras(): ('weights' | 'squares' | 'totals')[] {
    return this.form.binning ? ['weights', 'squares', 'totals'] : this.form.weighted ? ['weights'] : [];
  }
}
