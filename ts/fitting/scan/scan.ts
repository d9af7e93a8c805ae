// `isobit scan`: χ² or the likelihood at every point of a grid.
import { csvText } from '../../io/csv.js';
import { npyBytes } from '../../io/table/npy.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { InputError } from '../../base/errors.js';
import { sum } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import type { Runtime } from '../../runtime/runtime.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { pointsOf, secondsPerPoint } from '../job-size.js';
import { CONTOUR_LEVELS } from '../minimise/profile.js';
import { rounded, summaryText } from '../minimise/report.js';
import { assignmentsOf } from '../model/assignments.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import type { Context } from '../model/rows.js';
import type { ScanSettings } from '../options.js';
import { checkInnerGrid, evaluatorOf, logWeightsOf, NARROWEST, NEGLIGIBLE_EDGE } from '../posterior/evaluate.js';
import { axesOf, type ModelOfData, type Posterior, posteriorOf, shapeOf } from '../posterior/posterior.js';
import { summaryTable } from '../posterior/summary.js';
import { pointsIn } from './blocks.js';
import { scanGrid, type ScannedGrid } from './grid.js';
import { curvesOf, densityAlong, type GridInterval, intervalOf } from './intervals.js';
import { gridSections } from './report.js';

const SURFACE_BY_DEFAULT = 1 << 24;
const LARGEST_SURFACE = 1 << 28;
/** For each point, on one WebAssembly thread. */
const SECONDS_FOR_MARGINALS = 2.5e-8;

export type ScanOptions = ModelOfData & ScanSettings;

export interface ScanResult {
  /** The grid point of least χ², with any nuisance parameters at their most probable there. */
  best: Record<string, number>;
  bestIndex: number[];
  /** There. For a density, or errors that are fitted, it is −2 ln L. */
  chi2: number;
  intervals: Record<string, GridInterval>;
  /** ln ∫ likelihood × prior. A curve's likelihood is exp(−χ²/2). */
  logEvidence: number;
  /** The axes of surface.npy, in its order. */
  grid: { name: string; first: number; last: number; points: number }[];
  /** Closed curves around the smallest region of each pair that holds the probability. */
  contours: { parameters: string[]; probability: number; curves: { x: number[]; y: number[] }[] }[];
}

/** Warns where the grid is too small or too coarse for the posterior. */
async function checkGrid(
  { outer }: Posterior,
  grid: readonly Float64Array[],
  { totals, evaluator }: ScannedGrid,
  { runtime, warn }: Context,
): Promise<void> {
  const { best, projections, undefinedPoints, shape } = totals;
  if (undefinedPoints > 0)
    warn(`the model is undefined at ${undefinedPoints} of the ${pointsIn(shape)} points, which count as impossible`);
  for (const [d, { name }] of outer.entries()) {
    const density = densityAlong(grid[d], projections[d]);
    const peak = density.reduce((a, b) => Math.max(a, b));
    const edges = ['lower', 'upper'].filter((_, side) => density[side * (shape[d] - 1)] > NEGLIGIBLE_EDGE * peak);
    if (edges.length > 0) warn(`the posterior touches the ${edges.join(' and the ')} edge of the grid in ${name}`);
    // With the others held, since a tilted ridge is narrower than its marginals.
    const from = Math.max(0, Math.min(best.indices[d] - 1, shape[d] - 3));
    const size = shape.map((length, k) => (k === d ? Math.min(3, length) : 1));
    const logs = await evaluator.evaluate({ first: best.indices.with(d, from), size }, ({ logMass }) =>
      runtime.read(logMass),
    );
    const weights = logWeightsOf(grid[d]);
    const [before, at, after] = logs.map((value, k) => value - weights[from + k]);
    const curvature = 2 * at - before - after;
    if (shape[d] < 3 || (Number.isFinite(curvature) && curvature * NARROWEST * NARROWEST > 1))
      warn(
        `the posterior falls between the grid's points in ${name}, so its intervals and evidence are rough: give it more points, or a narrower range`,
      );
  }
}

async function outputOf(
  options: ScanOptions,
  posterior: Posterior,
  scanned: ScannedGrid,
  context: Context,
): Promise<Output<ScanResult>> {
  const { outer, names, improper } = posterior;
  const { totals, surface } = scanned;
  const { projections, best, shape } = totals;
  const grid = axesOf(posterior);
  if (totals.scale === -Infinity) return posterior.explainFailure(names.free.map(({ start }) => start));
  await checkGrid(posterior, grid, scanned, context);
  const x = best.indices.map((i, d) => grid[d][i]);
  const [there] = outer.length === names.free.length ? [undefined] : await evaluatorOf(posterior, false)([x]);
  if (there) checkInnerGrid(posterior, there, context);
  if (improper.length > 0)
    context.warn(`the prior of ${improper.join(' and ')} has no limits, so the evidence holds only up to a constant`);

  const labels = outer.map(({ name }) => name);
  const values = there?.values ?? x;
  const result: ScanResult = {
    best: Object.fromEntries(names.free.map(({ name }, i) => [name, values[i]])),
    bestIndex: best.indices,
    chi2: best.chi2,
    intervals: Object.fromEntries(
      labels.map((name, d) => [name, intervalOf(grid[d], projections[d], best.indices[d])]),
    ),
    logEvidence: totals.scale + log(sum(projections[0].mass)),
    grid: labels.map((name, d) => ({ name, first: grid[d][0], last: grid[d][shape[d] - 1], points: shape[d] })),
    contours: projections
      .slice(labels.length)
      .flatMap((pair) =>
        CONTOUR_LEVELS.map((probability) => ({
          parameters: pair.axes.map((d) => labels[d]),
          probability,
          curves: curvesOf(pair, grid, probability),
        })),
      ),
  };
  const lines = labels.flatMap((name, d) =>
    Array.from(densityAlong(grid[d], projections[d]), (density, i) => [
      name,
      grid[d][i],
      density,
      projections[d].least[i],
    ]),
  );
  const files = {
    'marginals.csv': csvText(['parameter', 'value', 'density', 'least chi2'], lines),
    ...(surface && { 'surface.npy': npyBytes(surface, shape) }),
  };

  const misfit = posterior.isChi2 ? 'χ²' : '−2 ln L';
  const table = summaryTable(result.intervals, { Best: ({ sd }, name) => rounded(result.best[name], sd) });
  const facts: [string, string][] = [
    ['Grid', shape.join(' × ')],
    [`Least ${misfit}`, best.chi2.toFixed(4)],
    ['ln evidence', result.logEvidence.toFixed(4)],
  ];
  const sections = [
    { title: 'Result', blocks: [table, { kind: 'facts', rows: facts } as const] },
    ...gridSections(labels, grid, totals, misfit),
    ...(await posterior.sections(values)),
  ];
  const summary = summaryText(table, facts);
  return { result, files, summary, report: { title: 'Grid scan', subtitle: options.formula ?? options.pdf, sections } };
}

async function run(options: ScanOptions, context: AnalysisContext): Promise<Output<ScanResult>> {
  const posterior = await posteriorOf(options, true, context);
  const points = pointsIn(shapeOf(posterior));
  if (points > Number.MAX_SAFE_INTEGER / 1024)
    throw new InputError(`--grid: ${points.toPrecision(2)} points could never be finished`);
  if (options.surface === 'all' && points > LARGEST_SURFACE)
    throw new InputError(`--surface all: ${points} points are more than the ${LARGEST_SURFACE} that can be written`);
  const keep = options.surface === 'all' || (options.surface !== 'none' && points <= SURFACE_BY_DEFAULT);
  const { computation } = posterior.points;
  const { free } = posterior.names;
  const refinedAt = [free.map(({ start }) => start)];
  await computation.refine({ values: refinedAt[0] }, context.warn);
  async function copyOn(runtime: Runtime): Promise<Posterior> {
    const copy = await posteriorOf(options, true, { ...context, runtime, runtimes: [runtime], warn() {}, note() {} });
    for (const values of refinedAt) await copy.points.computation.refine({ values }, () => {});
    return copy;
  }
  let scanned = await scanGrid(posterior, keep, { ...context, copyOn });
  // Again, if the integrals prove too coarse at the best point.
  const at = free.map(
    (parameter) =>
      posterior.axes.get(parameter)?.[scanned.totals.best.indices[posterior.outer.indexOf(parameter)]] ??
      parameter.start,
  );
  refinedAt.push(at);
  if (await computation.refine({ values: at }, context.warn))
    scanned = await scanGrid(posterior, keep, { ...context, copyOn });
  return outputOf(options, posterior, scanned, context);
}

function cpuSeconds(options: ScanOptions, rows: number): number {
  const [grid, inner] = [assignmentsOf('grid', options.grid), assignmentsOf('marginalize', options.marginalize)];
  const points = pointsIn([...grid, ...inner].map(({ value }) => Number(value.split(':')[2]) || 1));
  return points * (SECONDS_FOR_MARGINALS + pointsOf(options, rows) * secondsPerPoint(options));
}

export const scanAnalysis = fittingAnalysis<ScanOptions, ScanResult>({
  name: 'scan',
  command: 'scan',
  outputs: () => ['marginals.csv', 'surface.npy'],
  cpuSeconds,
  run,
});

/** Evaluates a curve's χ², or a density's likelihood, on a grid of its parameters. */
export const scan = (options: WithData<ScanOptions>): Promise<Run<ScanResult>> =>
  runAnalysis(scanAnalysis, withArraysAsFiles(options));
