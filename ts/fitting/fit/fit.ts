// `isobit fit`: a maximum-likelihood fit of a density to events, or of a HistFactory workspace.
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { readHead } from '../../io/compression.js';
import { csvOfColumns } from '../../io/csv.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { flagName } from '../../job/flags.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { range } from '../../numeric/linalg.js';
import { inner, type Vector } from '../../numeric/matrix.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { FIT_COMMAND } from '../commands.js';
import { parameterCount, pointsOf, secondsPerPoint } from '../job-size.js';
import { asksForTests, fitsAskedFor, inferenceOf, testsOf } from '../limits/inference.js';
import { estimatesOf, requestsOf } from '../minimise/estimates.js';
import type { Fitted } from '../minimise/minimise.js';
import { asReported, derivationsOf, derivedAt, derivedFrom, withSlopes } from '../model/derived.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import { blindingFacts, isBlind } from '../model/parameters.js';
import type { Context } from '../model/rows.js';
import { WORKSPACE_FLAGS } from '../options.js';
import type { Derived, Estimates, FitResult } from '../result-schemas.js';
import { binCentre } from '../stages/axis.js';
import { experimentOf } from './experiment.js';
import { goodnessOf } from './goodness.js';
import { bestFit, type FitOptions, likelihoodOf, type OpenLikelihood, startOf } from './open.js';
import { type Projection, projectionsOf } from './projections.js';
import { projectionSections, reportOf, summaryOf } from './report.js';
import { requireComponents, sWeightsOf } from './sweights.js';

export type { FitOptions };

const HEAD_BYTES = 256;

async function fitFractionsOf(
  { density }: OpenLikelihood,
  best: Fitted,
  { covariance }: Estimates,
  { warn }: Context,
): Promise<Derived | undefined> {
  const { computation, names, fitFractions: sums } = density;
  const fractions = sums.flatMap((fractionsOf, k) =>
    fractionsOf().map(({ name, value }) => ({ name: sums.length > 1 ? `${name} of sum ${k + 1}` : name, value })),
  );
  const row = { values: asReported(names.free, best.x) };
  await computation.refine(row, warn);
  const [numbers] = await computation.onHost(withSlopes(fractions, computation.free))([row]);
  return derivedFrom(fractions, numbers, best, covariance);
}

async function filesOf(
  { density, events }: OpenLikelihood,
  projections: readonly Projection[],
  sWeightsAt: Vector | undefined,
  { runtime }: Context,
): Promise<Record<string, string | Uint8Array>> {
  const files: Record<string, string | Uint8Array> = {};
  for (const [d, { name, axis, data, errors, expected, pulls }] of projections.entries()) {
    const centres = range(axis.bins).map((bin) => binCentre(axis, bin));
    files[`projection${d + 1}.csv`] = await csvOfColumns(runtime, [
      [name, centres],
      ['data', data],
      ['error', errors],
      ['model', expected],
      ['pull', pulls],
    ]);
  }
  if (sWeightsAt && events.count > 0) {
    const own = density.columns.flatMap(({ name, labels }, j) => (labels ? [] : [[name, events.columns[j]] as const]));
    files['sweights.csv'] = await csvOfColumns(runtime, [
      ['row', events.rows.kept ?? range(events.count)],
      ...own,
      ...(await sWeightsOf(density, events, sWeightsAt)),
    ]);
  }
  return files;
}

/** Refuses, before the fit, what could not be done after it. */
function checkRequests({ density, likelihood, sample, events }: OpenLikelihood, options: FitOptions): void {
  const { free } = density.names;
  const stray = Object.keys(WORKSPACE_FLAGS).find((name) => name in options);
  if (stray) throw new InputError(`${flagName(stray)} goes with a workspace, not with --pdf`);
  requestsOf(free, options);
  testsOf(free, options);
  if (asksForTests(options) && (likelihood.form.chi2 || sample.weightScale !== undefined))
    throw new InputError('limits and significances need a likelihood: no weights, and no --statistic chi2');
  if (options.fitFractions && density.fitFractions.length === 0)
    throw new InputError('--fit-fractions needs a coherent sum');
  if (!options.sweights) return;
  requireComponents(density);
  if (events.areCounts) throw new InputError('--sweights needs events, not counts');
  if (isBlind(free)) throw new InputError('--sweights would reveal what --blind hides');
}

async function fitDensity(options: FitOptions, context: AnalysisContext): Promise<Output<FitResult>> {
  const open = await likelihoodOf(options, context);
  const { likelihood, events, sample, binning, density } = open;
  const { names } = density;
  checkRequests(open, options);
  const derivations = derivationsOf(names, options);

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
  const goodnessOfFit = valid ? await goodnessOf(open, best, projections) : undefined;
  const fitFractions = options.fitFractions ? await fitFractionsOf(open, best, estimates, context) : undefined;
  // Without a signal its mass has no error, and the limit on its yield is still wanted.
  const fit = { experiment: await experimentOf(open, best, context), best, estimates, isWorkspace: false };
  const tested = best.converged ? await inferenceOf(fit, options, context) : undefined;
  const result: FitResult = {
    valid,
    nll: best.value,
    nllAtStart: start.value,
    ...(likelihood.form.chi2 && { chi2: 2 * best.value }),
    events: events.areCounts ? events.sumOfWeights : events.count,
    sumOfWeights: events.sumOfWeights,
    rows: events.rows.account,
    ...rest,
    derived: derivedAt(derivations, names.free, best, estimates.covariance),
    fitFractions,
    goodness: Object.fromEntries(goodness),
    goodnessOfFit,
    ...tested?.inference,
  };

  const shown = isBlind(names.free) ? [] : projections;
  const facts = [...events.rows.facts, ...blindingFacts(names.free)];
  return {
    result,
    files: await filesOf(open, shown, options.sweights && valid ? best.x : undefined, context),
    failure: failure ?? tested?.failure,
    summary: summaryOf(result, facts),
    report: reportOf(options.pdf as string, result, facts, projectionSections(shown)),
  };
}

/** Without a density, a file that starts as a JSON object does is a workspace. */
async function isWorkspace({ data, pdf }: FitOptions, files: FileSystem): Promise<boolean> {
  if (pdf !== undefined || typeof data !== 'string' || (await files.isFolder(data))) return false;
  const { bytes } = await readHead(files, await files.open(data), HEAD_BYTES);
  return /^[^\w"]*\{/.test(String.fromCharCode(...bytes));
}

const workspaces = (): Promise<typeof import('../histfactory/fit.js')> => import('../histfactory/fit.js');

export const fitAnalysis = fittingAnalysis<FitOptions, FitResult>({
  name: 'fit',
  options: FIT_COMMAND,
  outputs: ({ sweights, pdf }) =>
    pdf === undefined ? ['yields.csv'] : [{ pattern: /^projection\d+\.csv$/ }, ...(sweights ? ['sweights.csv'] : [])],
  async cpuSeconds(options, rows, files) {
    if (await isWorkspace(options, files)) return (await workspaces()).workspaceSeconds(options, files);
    const evaluations = 8 + (options.minos ? 12 : 4) * parameterCount(options) + 8 * fitsAskedFor(options);
    return pointsOf(options, rows) * secondsPerPoint(options) * evaluations;
  },
  run: async (options, context) =>
    (await isWorkspace(options, context.files))
      ? (await workspaces()).fitWorkspace(options, context)
      : fitDensity(options, context),
});

/** Fits a density to events, or a HistFactory workspace, by maximum likelihood. An invalid fit has `result.valid` false, and says why in `failure`. */
export const fit = (options: WithData<FitOptions>): Promise<Run<FitResult>> =>
  runAnalysis(fitAnalysis, withArraysAsFiles(options));
