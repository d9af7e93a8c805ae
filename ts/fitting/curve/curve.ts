// `isobit curve`: a least-squares fit of a formula.
import { InputError } from '../../base/errors.js';
import { csvOfColumns, csvText } from '../../io/csv.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { range } from '../../numeric/linalg.js';
import type { Vector } from '../../numeric/matrix.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { CURVE_COMMAND } from '../commands.js';
import { chi2Tail } from '../fit/chi2.js';
import { parameterCount, secondsPerPoint } from '../job-size.js';
import { estimatesOf, requestsOf } from '../minimise/estimates.js';
import { derivedFacts, estimateSections, estimatesText } from '../minimise/report.js';
import { derivationsOf, derivedAt, propagated } from '../model/derived.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import { blindingFacts, isBlind, parametersOf } from '../model/parameters.js';
import type { DerivedOptions, ErrorOptions } from '../options.js';
import type { CurveResult } from '../result-schemas.js';
import { withDataSets } from './data-sets.js';
import { LOSSES } from './losses.js';
import { Curve, type CurveData, readCurve } from './model.js';
import { abscissaeOf, curveSection, type DrawnSet, drawnSetsOf, errorsOfCurve, type Propagation } from './report.js';
import { solveCurve } from './solve.js';

const MOST_ROWS_WRITTEN = 1e6;

export type CurveOptions = CurveData & ErrorOptions & DerivedOptions;

async function residualsCsv(
  curve: Curve,
  values: Vector,
  propagate: Propagation | undefined,
  { runtime }: AnalysisContext,
): Promise<Uint8Array> {
  const { rows, predictors, columns, label, y, errors } = curve.source;
  const predicted = await curve.predictions(values);
  return csvOfColumns(runtime, [
    ['row', rows.kept ?? range(rows.count)],
    ...predictors.flatMap(({ name, symbol, labels }) =>
      labels ? [] : [[name, columns.get(symbol) as Float64Array] as const],
    ),
    [label, y],
    ...(errors ? [['error', errors] as const] : []),
    ['model', predicted],
    ['residual', y.map((value, i) => value - predicted[i])],
    ...(propagate ? [['model error', await errorsOfCurve(curve, values, propagate)] as const] : []),
  ]);
}

function bandCsv(curve: Curve, sets: readonly DrawnSet[]): string {
  const rows = sets.flatMap(({ label, curve: { x = [], y = [], errors } = {} }) =>
    Array.from(x, (place, i) => [...(label ? [label] : []), place, y[i], errors?.[i]]),
  );
  return csvText([...(sets[0].label ? ['set'] : []), abscissaeOf(curve)[0].name, 'model', 'error'], rows);
}

async function run(given: CurveOptions, context: AnalysisContext): Promise<Output<CurveResult>> {
  const options = await withDataSets(given, context);
  const source = await readCurve(options, await parametersOf(options, context), context);
  const { names, rows, errors, constraints } = source;
  requestsOf(names.free, options);
  const derivations = derivationsOf(names, options);
  if (source.fittedSigma)
    throw new InputError(
      '--sigma depends on a parameter, which least squares cannot fit. `isobit sample` and `isobit scan` can',
    );
  if (!errors && constraints.length > 0)
    throw new InputError('--constrain needs --sigma, to weigh it against the data');
  if (rows.count + constraints.length < names.free.length + +!errors)
    throw new InputError(
      `${names.table?.name}: ${rows.count} points are too few for ${names.free.length} parameters${errors ? '' : ' and their errors'}`,
    );

  context.progress('fitting');
  const start = names.free.map((parameter) => parameter.start);
  let curve = new Curve(source, [start], context);
  await curve.refineAt(start, () => {});
  let fit = await solveCurve(curve, start);
  if (source.integrals.length > 0) {
    curve = new Curve(source, [start, fit.best.x], context);
    await curve.refineAt(fit.best.x, context.warn);
    fit = await solveCurve(curve, fit.best.x);
  }
  const outcome = { ...fit, failure: curve.inaccuracyAt(fit.best.x) };
  const { estimates, failure } = await estimatesOf(names.parameters, fit.problem, outcome, options, context);
  const { chi2, freedom } = fit;
  const { valid, ...rest } = estimates;
  const result: CurveResult = {
    valid,
    chi2,
    points: rows.count,
    rows: rows.account,
    degreesOfFreedom: freedom,
    ...(errors && freedom > 0 && source.loss === LOSSES.squares && { pValue: chi2Tail(chi2, freedom) }),
    ...(!errors && { residualSd: Math.sqrt(chi2 / freedom) }),
    ...rest,
    derived: derivedAt(derivations, names.free, fit.best, estimates.covariance),
  };
  if (errors && valid && chi2 > freedom + 5 * Math.sqrt(2 * freedom) + 10)
    context.warn(
      `χ² is ${chi2.toPrecision(4)} for ${freedom} degrees of freedom: the model does not describe the data within their errors`,
    );

  const facts: [string, string][] = [
    ['Status', valid ? 'valid' : 'INVALID'],
    ...rows.facts,
    ['Points', String(rows.count)],
    [
      options.loss && options.loss !== 'squares' ? `Loss (${options.loss})` : errors ? 'χ²' : 'Residual sum of squares',
      chi2.toPrecision(8),
    ],
    ['Degrees of freedom', String(freedom)],
    ...(result.pValue === undefined
      ? []
      : [['Goodness of fit', `p = ${result.pValue.toPrecision(2)}`] as [string, string]]),
    ['Errors', errors ? "from the data's own" : 'scaled by the residuals'],
    ...derivedFacts(result.derived),
    ...blindingFacts(names.free),
  ];
  const [first, ...others] = estimateSections(result, facts);
  const report = { title: 'Curve fit', subtitle: options.formula, sections: [first, ...others] };
  const output = { result, failure, summary: estimatesText(result, facts) };
  // The curve itself would show what blinding hides.
  if (isBlind(names.free)) return { ...output, report };
  const { covariance } = estimates;
  const propagate: Propagation | undefined = valid
    ? (slopes) => propagated(slopes, fit.best, covariance) ?? NaN
    : undefined;
  const sets = await drawnSetsOf(curve, fit.best.x, context, propagate);
  const files: Record<string, string | Uint8Array> = {};
  if (rows.count <= MOST_ROWS_WRITTEN)
    files['residuals.csv'] = await residualsCsv(curve, fit.best.x, propagate, context);
  if (propagate && sets[0].curve) files['band.csv'] = bandCsv(curve, sets);
  return {
    ...output,
    files,
    report: { ...report, sections: [first, await curveSection(curve, fit.best.x, sets), ...others] },
  };
}

export const curveAnalysis = fittingAnalysis<CurveOptions, CurveResult>({
  name: 'curve',
  options: CURVE_COMMAND,
  outputs: () => ['residuals.csv', 'band.csv'],
  cpuSeconds: (options, rows) =>
    rows * (secondsPerPoint(options) + 1e-9 * parameterCount(options)) * (16 + 3 * parameterCount(options)),
  run,
});

/** Fits a formula to data by least squares. An invalid fit has `result.valid` false, and says why in `failure`. */
export const fitCurve = (options: WithData<CurveOptions>): Promise<Run<CurveResult>> =>
  runAnalysis(curveAnalysis, withArraysAsFiles(options));
