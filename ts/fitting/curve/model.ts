// A curve through data with errors: from options to residuals on the backend.
import { AnalysisError, InputError } from '../../base/errors.js';
import { Expr, int, real, sumOver, total } from '../../formula/expression.js';
import { LOG_ROOT_TWO_PI } from '../../formula/functions.js';
import { substitute, symbolsOf } from '../../formula/graph.js';
import type { TableSource } from '../../io/table/open.js';
import { FILE_COLUMN } from '../../io/table/several.js';
import { sum } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';
import type { Vector } from '../../numeric/matrix.js';
import { assignmentsOf } from '../model/assignments.js';
import { type Constraint, type NamedColumn, Names, refuse, sourceOf } from '../model/names.js';
import type { Parameter } from '../model/parameters.js';
import { type Context, cutsOf, readAllRows, requireEach, type Rows, tableOf, usedRows } from '../model/rows.js';
import type { BlindOptions, CurveModelOptions, DataOptions, ModelOptions } from '../options.js';
import { Computation } from '../stages/computation.js';
import { Points } from '../stages/points.js';
import { tabulate, valuesAtPoints } from '../stages/stages.js';
import { whiteningOf } from './covariance.js';
import { tangentOf, type UncertainColumn } from './errors-in-x.js';
import { type Integral, ROUGHEST, type RuleCheck, withIntegrals } from './integral.js';
import { type Loss, LOSSES } from './losses.js';

/** Each multiplies a row's work by its rule's nodes. */
const MOST_NESTED_INTEGRALS = 3;

export interface CurveData extends DataOptions, ModelOptions, CurveModelOptions, BlindOptions {
  data?: TableSource;
}

/** The formula and its rows, before any rule is chosen for its integrals. */
export interface CurveSource {
  names: Names;
  constraints: Constraint[];
  rows: Rows;
  /** The left side of the formula, as the user wrote it. */
  label: string;
  y: Float64Array;
  prediction: Expr;
  integrals: Integral[];
  /** Those of the right side. */
  predictors: NamedColumn[];
  /** The one among them that tells data sets apart. */
  sets?: NamedColumn;
  /** Those among them that have errors. */
  uncertain: UncertainColumn[];
  columns: Map<Expr, Float64Array>;
  /** Each point's error, if it is known; or a formula, if it depends on parameters. */
  errors?: Float64Array;
  fittedSigma?: Expr;
  whitening?: Float64Array;
  loss: Loss;
  lossScale: number;
  accuracy?: number;
}

function sigmaOf(names: Names, text: string): Expr {
  const column = names.table?.names.includes(text) ? names.column(text) : undefined;
  return column?.symbol ?? real(names.expression(sourceOf(text)));
}

/** A formula of one column, beside that of the data sets, need not name it. */
function uncertainAmong(
  predictors: readonly NamedColumn[],
  names: Names,
  { sigmaX, sigma, covariance }: CurveData,
): UncertainColumn[] {
  return assignmentsOf('sigmaX', typeof sigmaX === 'string' ? [sigmaX] : sigmaX).map(({ name, value, shown }) => {
    if (sigma === undefined || covariance !== undefined)
      throw new InputError('--sigma-x needs --sigma, and no --covariance');
    const column =
      value === '' && predictors.length === 1
        ? predictors[0]
        : predictors.find((each) => value && each === names.column(name));
    if (!column)
      throw new InputError(
        `${shown}: give it as X=ERROR, with X one of ${predictors.map((each) => each.name).join(', ')}`,
      );
    return { symbol: column.symbol, sigma: names.ofData('--sigma-x', value || name) };
  });
}

export async function readCurve(
  options: CurveData,
  parameters: readonly Parameter[],
  context: Context,
  prepare?: (names: Names) => void,
): Promise<CurveSource> {
  if (options.formula === undefined)
    throw new InputError("there is no model: give --formula 'y ~ …', or --model with a file");
  if (options.covariance !== undefined && (options.loss ?? 'squares') !== 'squares')
    throw new InputError('a robust --loss needs independent errors, not --covariance');
  context.progress('reading');
  const names = new Names(options, parameters, await tableOf(options, context));
  const integrals: Integral[] = [];
  let depth = 0;
  names.special = (call, text, local) => {
    if (call.name !== 'integral') return undefined;
    const [body, name, ...limits] = call.args;
    if (limits.length !== 2 || name.kind !== 'name')
      return refuse({ tree: call, text }, 'it is integral(FORMULA, VARIABLE, FROM, TO)');
    const [variable, symbol] = [Expr.symbol(name.name), Expr.symbol('an integral')];
    const [from, to] = limits.map((tree) => real(names.expression({ tree, text }, local)));
    depth++;
    if (depth > MOST_NESTED_INTEGRALS)
      refuse({ tree: call, text }, `integrals are nested too deeply: ${MOST_NESTED_INTEGRALS} levels are the most`);
    const integrand = real(names.expression({ tree: body, text }, new Map(local).set(name.name, variable)));
    depth--;
    integrals.push({ symbol, variable, from, to, integrand });
    return symbol;
  };
  const { tree, text } = sourceOf(options.formula.replace(/^((?:`[^`]*`|[^`~=<>!])*)=(?!=)/, '$1~'));
  if (tree.kind !== 'call' || tree.name !== '~')
    throw new InputError(`--formula ${text}: it must be "y ~ formula", with the measured column on the left`);
  const prediction = real(names.expression({ tree: tree.args[1], text }));
  const predictors = names.columnsIn([
    prediction,
    ...integrals.flatMap(({ integrand, from, to }) => [integrand, from, to]),
  ]);
  names.special = undefined;
  const label = text.slice(0, tree.at).trim();
  const response = names.ofData('--formula', label);
  const sigma = options.sigma === undefined ? undefined : sigmaOf(names, options.sigma);
  const isFitted = !!sigma && names.free.some(({ symbol }) => symbolsOf([sigma]).includes(symbol));
  if (isFitted && options.covariance !== undefined)
    throw new InputError('--sigma may not depend on a parameter together with --covariance');
  const sets = predictors.find(({ name }) => name === (options.by ?? FILE_COLUMN));
  if (options.by !== undefined && !sets && options.separate === undefined)
    throw new InputError(`--by ${options.by}: the formula does not use it, and no parameter is --separate`);
  const uncertain = uncertainAmong(
    predictors.filter((column) => column !== sets),
    names,
    options,
  );
  if (uncertain.length > 0 && integrals.length > 0)
    throw new InputError('--sigma-x needs a formula without an integral');
  const constraints = names.constraints(options);
  prepare?.(names);
  names.requireAllUsed();

  const ofErrors = names.columnsIn([...(sigma && isFitted ? [sigma] : []), ...uncertain.map((column) => column.sigma)]);
  const symbols = [...new Set([...predictors, ...ofErrors])].map(({ symbol }) => symbol);
  const formulas = [
    response,
    sigma && !isFitted ? sigma : real(1),
    ...symbols,
    ...uncertain.map((column) => column.sigma),
  ];
  const rows = usedRows(await readAllRows(names, formulas, cutsOf(names, options), context), context);
  const [y, sigmas, ...values] = rows.values;
  requireEach(rows, y, Number.isFinite, label, 'finite');
  for (const errors of values.slice(symbols.length))
    requireEach(rows, errors, (error) => error >= 0 && error < Infinity, 'the error of --sigma-x', '0 or more');
  const mayBeZero = options.covariance !== undefined;
  requireEach(
    rows,
    sigmas,
    (error) => (error > 0 || (mayBeZero && error === 0)) && error < Infinity,
    `the error (${options.sigma})`,
    'above 0',
  );
  const known = sigma && !isFitted ? sigmas : undefined;
  const correlated =
    options.covariance === undefined ? undefined : await whiteningOf(context.files, options.covariance, rows, known);
  const loss = LOSSES[options.loss ?? 'squares'];
  const columns = new Map(symbols.map((symbol, j) => [symbol, values[j]]));
  const source = {
    names,
    constraints,
    rows,
    label,
    y,
    prediction,
    integrals,
    predictors,
    sets,
    uncertain,
    columns,
    loss,
    accuracy: options.accuracy,
  };
  return {
    ...source,
    errors: known,
    ...correlated,
    fittedSigma: isFitted ? sigma : undefined,
    lossScale: options.lossScale ?? loss.scale,
  };
}

/** Its expressions are of the computation's index, which runs over the rows. */
export class Curve {
  readonly computation: Computation;
  readonly points: Points;
  readonly prediction: Expr;
  /** (y − prediction) / error; where errors are correlated, y − prediction. */
  readonly residual: Expr;
  /** ln(error), where that depends on parameters. */
  readonly logSigma: Expr;
  /** In errors; in y's unit where they are not known. */
  readonly lossScale: Expr;
  readonly pulls: Expr[];
  private readonly checks: RuleCheck[] = [];
  private whitening?: (index: Expr) => Expr;
  private latest?: { values: Vector; predicted: Float64Array };
  private predict?: ReturnType<typeof valuesAtPoints>;

  /** Integrals are made accurate at each of `trials`, and roughly so at `outskirts`. */
  constructor(
    readonly source: CurveSource,
    trials: readonly Vector[],
    { runtime, warn }: Context,
    outskirts: readonly Vector[] = [],
  ) {
    const { names, rows, columns, errors, fittedSigma, whitening } = source;
    const computation = (this.computation = new Computation(
      [runtime],
      names.free.map(({ symbol }) => symbol),
      source.accuracy,
    ));
    const read = (values: Float64Array): Expr => computation.lookUp(values)(computation.index);
    const [integrated] = withIntegrals([source.prediction], source.integrals, {
      computation,
      columns,
      rows: rows.count,
      trials,
      outskirts,
      checks: this.checks,
      predictions: ({ values }) => this.predictions([...values]),
      warn,
    });
    const y = read(source.y);
    const tangent =
      source.uncertain.length > 0
        ? tangentOf(integrated, y, fittedSigma ?? read(errors as Float64Array), source.uncertain)
        : undefined;
    const [prediction, compared, sigma] = substitute(
      [integrated, tangent?.value ?? integrated, tangent?.sigma ?? fittedSigma ?? real(1)],
      new Map([...columns].map(([symbol, values]) => [symbol, read(values)])),
    );
    const difference = y.sub(compared);
    this.points = new Points(computation, [], computation.setting(rows.count));
    this.prediction = prediction;
    this.residual =
      errors && !whitening && !tangent ? difference.mul(read(errors.map((error) => 1 / error))) : difference.div(sigma);
    this.logSigma = sigma.log();
    this.lossScale = computation.setting(source.lossScale);
    this.pulls = source.constraints.map(({ value, mean, sigma }) => value.sub(mean).div(sigma));
  }

  /** Values that are independent with unit variance, from those of the rows. */
  whitened(value: Expr): Expr {
    const { computation, points, source } = this;
    if (!source.whitening) return value;
    const [j, valueAt] = [Expr.symbol('row', 'int'), tabulate('fitting.residuals', computation, points.count, value)];
    const factor = (this.whitening ??= computation.lookUp(source.whitening));
    return sumOver(j, points.count, factor(computation.index.add(j.mul(int(points.count)))).mul(valueAt(j)));
  }

  /** The sum of the losses and the constraints' squares. */
  chi2With(sum: (term: Expr) => Expr, residual = this.whitened(this.residual)): Expr {
    return sum(this.source.loss.value(residual, this.lossScale)).add(total(this.pulls.map((pull) => pull.square())));
  }

  /** What makes exp(−χ²/2) the density of the data and of the constraints' means, apart from errors that are fitted. */
  logNormalisation(): number {
    const { rows, whitening, loss, lossScale, constraints, uncertain } = this.source;
    const errors = (uncertain.length === 0 && this.source.errors) || new Float64Array();
    const ofConstraints = sum(constraints.map(({ sigma }) => log(sigma) + LOG_ROOT_TWO_PI));
    // The whitening matrix is triangular, so its diagonal gives the determinant.
    const logWidths = errors.map((error, i) => (whitening ? -log(whitening[i * (rows.count + 1)]) : log(error)));
    return -(rows.count * loss.logArea(lossScale) + sum(logWidths) + ofConstraints);
  }

  /** Makes nested integrals fine enough at these values, and says whether any has changed. */
  refineAt(values: Vector, warn: Context['warn']): Promise<boolean> {
    return this.computation.refine({ values }, warn);
  }

  /** Names an integral whose rule is too coarse at these values, or was when it was last refined. */
  inaccuracyAt(values: Vector): string | undefined {
    const failed = this.checks.find(({ holdsAt }) => !holdsAt(values));
    const nested = this.computation.approximations.find(
      ({ error = 0, tolerance }) => error > Math.max(ROUGHEST, tolerance),
    );
    const what = failed ? `the integral over ${failed.variable}` : nested?.what;
    return what && `${what} does not converge. Look for a pole, a jump or a very narrow peak, and split it there`;
  }

  async predictions(values: Vector): Promise<Float64Array> {
    this.predict ??= valuesAtPoints('fitting.curve', this.points, [this.prediction]);
    if (this.latest?.values !== values) this.latest = { values, predicted: (await this.predict({ values }))[0] };
    return this.latest.predicted;
  }

  async residuals(values: Vector): Promise<Float64Array> {
    return (await valuesAtPoints('fitting.curve', this.points, [this.residual])({ values }))[0];
  }

  async explainFailure(values: Vector): Promise<never> {
    const predicted = await this.predictions(values);
    const row = predicted.findIndex((value) => !Number.isFinite(value));
    if (row < 0) throw new AnalysisError('χ² or its slope is not finite at the starting values: try others');
    throw new AnalysisError(
      `${this.source.rows.place(row)}: the formula gives ${predicted[row]} here at the starting values`,
    );
  }
}
