// `isobit scan`: χ² or the likelihood at every point of a grid.
import { InputError } from '../../base/errors.js';
import { csvText } from '../../io/csv.js';
import { npyBytes } from '../../io/table/npy.js';
import type { AnalysisContext } from '../../job/analysis.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { sum } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';
import type { Vector } from '../../numeric/matrix.js';
import type { Runtime } from '../../runtime/runtime.js';
import { fittingAnalysis, type Output } from '../analysis.js';
import { SCAN_COMMAND } from '../commands.js';
import { withDataSets } from '../curve/data-sets.js';
import { pointsOf, secondsPerPoint } from '../job-size.js';
import { CONTOUR_LEVELS } from '../minimise/profile.js';
import { rounded, summaryText } from '../minimise/report.js';
import { assignmentsOf } from '../model/assignments.js';
import { withArraysAsFiles, type WithData } from '../model/in-memory.js';
import { blindingFacts } from '../model/parameters.js';
import type { Context } from '../model/rows.js';
import type { ScanSettings } from '../options.js';
import { type Explored, exploredAccurately } from '../posterior/build.js';
import { evaluatorOf, logWeightsOf, NARROWEST } from '../posterior/evaluate.js';
import { gridEndsOf } from '../posterior/grid-ends.js';
import { checkInnerGrid } from '../posterior/inner-grid.js';
import type { ModelOfData } from '../posterior/models.js';
import { axesOf, type Posterior, shapeOf } from '../posterior/posterior.js';
import { summaryTable } from '../posterior/summary.js';
import type { GridInterval, ScanResult } from '../result-schemas.js';
import { pointsIn } from './blocks.js';
import { scanGrid, type ScannedGrid } from './grid.js';
import { curvesOf, densityAlong, intervalOf } from './intervals.js';
import { gridSections } from './report.js';

const SURFACE_BY_DEFAULT = 1 << 24;
const LARGEST_SURFACE = 1 << 28;
/** For each point, on one WebAssembly thread. */
const SECONDS_FOR_MARGINALS = 2.5e-8;

export type ScanOptions = ModelOfData & ScanSettings;

/** Whether the posterior is too narrow for the steps of an axis. The others are held, since a tilted ridge is narrower than its marginals. */
async function isUnresolved(
  { totals: { best, shape }, evaluator }: ScannedGrid,
  d: number,
  values: Float64Array,
  { runtime }: Context,
): Promise<boolean> {
  if (shape[d] < 3) return true;
  const from = Math.max(0, Math.min(best.indices[d] - 1, shape[d] - 3));
  const block = { first: best.indices.with(d, from), size: shape.map((_, k) => (k === d ? 3 : 1)) };
  const logs = await evaluator.evaluate(block, ({ logMass }) => runtime.read(logMass));
  const weights = logWeightsOf(values);
  const [before, at, after] = logs.map((value, k) => value - weights[from + k]);
  const curvature = 2 * at - before - after;
  return Number.isFinite(curvature) && curvature * NARROWEST * NARROWEST > 1;
}

/** Each axis's intervals, marked where its grid is too short or too coarse for the posterior. */
async function checkedIntervals(
  posterior: Posterior,
  scanned: ScannedGrid,
  context: Context,
): Promise<{ intervals: ScanResult['intervals']; failure?: string }> {
  const { warn } = context;
  const { best, projections, undefinedPoints, shape } = scanned.totals;
  if (undefinedPoints > 0)
    warn(`the model is undefined at ${undefinedPoints} of the ${pointsIn(shape)} points, which count as impossible`);
  const entries: [string, GridInterval][] = [];
  let failure: string | undefined;
  for (const [d, values] of axesOf(posterior).entries()) {
    const parameter = posterior.outer[d];
    const density = densityAlong(values, projections[d]);
    const { cutOff, failure: ofEnds } = gridEndsOf(posterior, parameter, values, density, warn);
    failure ??= ofEnds;
    const unresolved = await isUnresolved(scanned, d, values, context);
    if (unresolved)
      warn(
        `the posterior falls between the grid's points in ${parameter.name}, so its intervals and evidence are rough: give it more points, or a narrower range`,
      );
    const interval = intervalOf(values, projections[d], best.indices[d]);
    entries.push([parameter.name, { ...interval, ...(cutOff && { cutOff }), ...(unresolved && { unresolved }) }]);
  }
  return { intervals: Object.fromEntries(entries), failure };
}

const caveatOf = ({ cutOff = [], unresolved }: GridInterval): string =>
  [...cutOff.map((side) => `${side} end cuts it off`), ...(unresolved ? ['too coarse'] : [])].join(', ');

function keepsSurface({ surface = 'auto' }: ScanOptions, posterior: Posterior): boolean {
  const points = pointsIn(shapeOf(posterior));
  if (points > Number.MAX_SAFE_INTEGER / 1024)
    throw new InputError(`--grid: ${points.toPrecision(2)} points could never be finished`);
  if (surface === 'all' && points > LARGEST_SURFACE)
    throw new InputError(`--surface all: ${points} points are more than the ${LARGEST_SURFACE} that can be written`);
  return surface === 'all' || (surface === 'auto' && points <= SURFACE_BY_DEFAULT);
}

/** Every free parameter at the grid's best point. */
async function bestValuesOf(posterior: Posterior, { totals }: ScannedGrid): Promise<Vector> {
  const { outer, names } = posterior;
  if (totals.scale === -Infinity) return posterior.explainFailure(names.free.map(({ start }) => start));
  const grid = axesOf(posterior);
  const x = totals.best.indices.map((i, d) => grid[d][i]);
  return outer.length === names.free.length ? x : (await evaluatorOf(posterior, false)([x]))[0].values;
}

async function outputOf(
  options: ScanOptions,
  { posterior, found: scanned, failure }: Explored<ScannedGrid & { places: Vector[] }>,
  context: Context,
): Promise<Output<ScanResult>> {
  const { outer, names } = posterior;
  const { totals, surface } = scanned;
  const { projections, best, shape } = totals;
  const [values] = scanned.places;
  const grid = axesOf(posterior);
  const { intervals, failure: ofGrid } = await checkedIntervals(posterior, scanned, context);
  const ofInnerGrid = await checkInnerGrid(posterior, values, context);

  const labels = outer.map(({ name }) => name);
  const result: ScanResult = {
    best: Object.fromEntries(names.free.map(({ name }, i) => [name, values[i]])),
    bestIndex: best.indices,
    chi2: best.chi2,
    intervals,
    logEvidence: posterior.logEvidenceOf(scanned.totals.scale + log(sum(projections[0].mass)), context),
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
  const table = summaryTable(intervals, {
    Best: ({ sd }, name) => rounded(result.best[name], sd),
    ...(Object.values(intervals).some(caveatOf) && { Grid: caveatOf }),
  });
  const facts: [string, string][] = [
    ['Grid', shape.join(' × ')],
    [`Least ${misfit}`, best.chi2.toFixed(4)],
    ...blindingFacts(posterior.outer),
    ['ln evidence', result.logEvidence?.toFixed(4) ?? 'none, as the likelihood cannot be normalised'],
  ];
  const sections = [
    { title: 'Result', blocks: [table, { kind: 'facts', rows: facts } as const] },
    ...gridSections(labels, grid, totals, misfit),
    ...(await posterior.sections(values)),
  ];
  const summary = summaryText(table, facts);
  return {
    result,
    files,
    summary,
    failure: failure ?? ofGrid ?? ofInnerGrid,
    report: { title: 'Grid scan', subtitle: options.formula ?? options.pdf, sections },
  };
}

async function run(given: ScanOptions, context: AnalysisContext): Promise<Output<ScanResult>> {
  const options = await withDataSets(given, context);
  const explored = await exploredAccurately(options, true, context, async (posterior, build) => {
    const copyOn = (runtime: Runtime): Promise<Posterior> => build({ ...context, runtime, runtimes: [runtime] });
    const scanned = await scanGrid(posterior, keepsSurface(options, posterior), { ...context, copyOn });
    return { ...scanned, places: [await bestValuesOf(posterior, scanned)] };
  });
  return outputOf(options, explored, context);
}

function cpuSeconds(options: ScanOptions, rows: number): number {
  const [grid, inner] = [assignmentsOf('grid', options.grid), assignmentsOf('marginalize', options.marginalize)];
  const points = pointsIn([...grid, ...inner].map(({ value }) => Number(value.split(':')[2]) || 1));
  return points * (SECONDS_FOR_MARGINALS + pointsOf(options, rows) * secondsPerPoint(options));
}

export const scanAnalysis = fittingAnalysis<ScanOptions, ScanResult>({
  name: 'scan',
  options: SCAN_COMMAND,
  outputs: () => ['marginals.csv', 'surface.npy'],
  cpuSeconds,
  run,
});

/** Evaluates a curve's χ², or a density's likelihood, on a grid of its parameters. */
export const scan = (options: WithData<ScanOptions>): Promise<Run<ScanResult>> =>
  runAnalysis(scanAnalysis, withArraysAsFiles(options));
