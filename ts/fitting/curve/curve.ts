// `isobit curve`: a least-squares fit of a formula.
import { InputError } from '../../base/errors.js';
import { csvOfColumns } from '../../io/csv.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { range } from '../../numeric/linalg.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { CURVE_COMMAND } from '../commands.js';
import { parameterCount, secondsPerPoint } from '../job-size.js';
import { estimatesOf, requestsOf } from '../minimise/estimates.js';
import { estimateSections, estimatesText } from '../minimise/report.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import { parametersOf } from '../model/parameters.js';
import type { ErrorOptions } from '../options.js';
import type { CurveResult } from '../result-schemas.js';
import { Curve, type CurveData, readCurve } from './model.js';
import { curveSection } from './report.js';
import { solveCurve } from './solve.js';

const MOST_ROWS_WRITTEN = 1e6;

export type CurveOptions = CurveData & ErrorOptions;

async function run(options: CurveOptions, context: AnalysisContext): Promise<Output<CurveResult>> {
  const source = await readCurve(options, await parametersOf(options, context.files), context);
  const { names, rows, errors, constraints } = source;
  requestsOf(names.free, options);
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
    ...(!errors && { residualSd: Math.sqrt(chi2 / freedom) }),
    ...rest,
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
    ['Errors', errors ? "from the data's own" : 'scaled by the residuals'],
  ];
  const files: Record<string, string | Uint8Array> = {};
  if (rows.count <= MOST_ROWS_WRITTEN) {
    const predicted = await curve.predictions(fit.best.x);
    const predictors = source.predictors.flatMap(({ name, symbol, labels }) =>
      labels ? [] : [[name, source.columns.get(symbol) as Float64Array] as const],
    );
    const fitted = [
      [source.label, source.y],
      ...(errors ? [['error', errors] as const] : []),
      ['model', predicted],
      ['residual', source.y.map((y, i) => y - predicted[i])],
    ] as const;
    files['residuals.csv'] = await csvOfColumns(context.runtime, [
      ['row', rows.kept ?? range(rows.count)],
      ...predictors,
      ...fitted,
    ]);
  }
  const [first, ...others] = estimateSections(result, facts);
  const report = {
    title: 'Curve fit',
    subtitle: options.formula,
    sections: [first, await curveSection(curve, fit.best.x, context), ...others],
  };
  return { result, files, failure, report, summary: estimatesText(result, facts) };
}

export const curveAnalysis = fittingAnalysis<CurveOptions, CurveResult>({
  name: 'curve',
  options: CURVE_COMMAND,
  outputs: () => ['residuals.csv'],
  cpuSeconds: (options, rows) =>
    rows * (secondsPerPoint(options) + 1e-9 * parameterCount(options)) * (16 + 3 * parameterCount(options)),
  run,
});

/** Fits a formula to data by least squares. An invalid fit has `result.valid` false, and says why in `failure`. */
export const fitCurve = (options: WithData<CurveOptions>): Promise<Run<CurveResult>> =>
  runAnalysis(curveAnalysis, withArraysAsFiles(options));
