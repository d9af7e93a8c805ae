// `isobit fit`: a maximum-likelihood fit of a density to events.
import { InputError } from '../../base/errors.js';
import { csvOfColumns } from '../../io/csv.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { range } from '../../numeric/linalg.js';
import { inner } from '../../numeric/matrix.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { FIT_COMMAND } from '../commands.js';
import { parameterCount, pointsOf, secondsPerPoint } from '../job-size.js';
import { estimatesOf, requestsOf } from '../minimise/estimates.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import type { ErrorOptions } from '../options.js';
import type { FitResult } from '../result-schemas.js';
import { binCentre } from './binning.js';
import { bestFit, likelihoodOf, type LikelihoodOptions, startOf } from './open.js';
import { projectionsOf } from './projections.js';
import { reportOf, summaryOf } from './report.js';
import { requireComponents, sWeightsOf } from './sweights.js';

export interface FitOptions extends LikelihoodOptions, ErrorOptions {
  sweights?: boolean;
}

async function run(options: FitOptions, context: AnalysisContext): Promise<Output<FitResult>> {
  const open = await likelihoodOf(options, context);
  const { likelihood, events, sample, binning } = open;
  const { density, form } = likelihood;
  const { names } = density;
  requestsOf(names.free, options);
  if (options.sweights) requireComponents(density);
  if (options.sweights && options.counts !== undefined) throw new InputError('--sweights needs events, not counts');

  const start = await startOf(likelihood, context);
  const outcome = await bestFit(open, start, context);
  const { best } = outcome;
  const { estimates, failure } = await estimatesOf(names.parameters, likelihood.problem(), outcome, options, context);
  if (sample.sumOfWeights === 0) context.warn('there are no events, so only the yields are measured');
  context.progress('drawing');
  const projections = await projectionsOf(density, sample, binning, best.x, context);
  const goodness = projections
    .map(({ name, pulls }) => [name, pulls.filter(Number.isFinite)] as const)
    .map(([name, pulls]) => [name, { chi2: inner(pulls, pulls), bins: pulls.length }]);
  const { valid, ...rest } = estimates;
  const result: FitResult = {
    valid,
    nll: best.value,
    nllAtStart: start.value,
    ...(form.chi2 && { chi2: 2 * best.value }),
    events: options.counts === undefined ? events.count : events.sumOfWeights,
    sumOfWeights: events.sumOfWeights,
    rows: events.rows.account,
    ...rest,
    goodness: Object.fromEntries(goodness),
  };

  const files: Record<string, string | Uint8Array> = {};
  for (const [d, { name, axis, data, errors, expected, pulls }] of projections.entries()) {
    const centres = range(axis.bins).map((bin) => binCentre(axis, bin));
    files[`projection${d + 1}.csv`] = await csvOfColumns(context.runtime, [
      [name, centres],
      ['data', data],
      ['error', errors],
      ['model', expected],
      ['pull', pulls],
    ]);
  }
  if (options.sweights && valid && events.count > 0) {
    const own = density.columns.flatMap(({ name, labels }, j) => (labels ? [] : [[name, events.columns[j]] as const]));
    files['sweights.csv'] = await csvOfColumns(context.runtime, [
      ['row', events.rows.kept ?? range(events.count)],
      ...own,
      ...(await sWeightsOf(density, events, best.x)),
    ]);
  }
  return {
    result,
    files,
    failure,
    summary: summaryOf(result, events.rows),
    report: reportOf(options.pdf as string, result, events.rows, projections),
  };
}

export const fitAnalysis = fittingAnalysis<FitOptions, FitResult>({
  name: 'fit',
  options: FIT_COMMAND,
  outputs: ({ sweights }) => [{ pattern: /^projection\d+\.csv$/ }, ...(sweights ? ['sweights.csv'] : [])],
  cpuSeconds: (options, rows) =>
    pointsOf(options, rows) * secondsPerPoint(options) * (8 + (options.minos ? 12 : 4) * parameterCount(options)),
  run,
});

/** Fits a density to events by maximum likelihood. An invalid fit has `result.valid` false, and says why in `failure`. */
export const fit = (options: WithData<FitOptions>): Promise<Run<FitResult>> =>
  runAnalysis(fitAnalysis, withArraysAsFiles(options));
