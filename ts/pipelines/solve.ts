// `isobit solve`: a model and one or many data sets to refined models, their blobs and their ligands.
import { InputError, AnalysisError } from '../base/errors.js';
import { baseName } from '../base/source.js';
import { csvText } from '../io/csv.js';
import type { AnalysisOutput, AnalysisContext, Analysis } from '../job/analysis.js';
import type { RunOptions } from '../job/options.js';
import { type Run, runAnalysis, jsonText } from '../job/run-analysis.js';
import { type Task, divide } from '../job/units.js';
import { pageOf } from '../report/lazy-page.js';
import type { Table } from '../report/report.js';
import { alignedText } from '../report/text-table.js';
import { ligandsToFit } from '../structure/building/complete-model.js';
import { openModel } from '../structure/inputs.js';
import { type CrystalSize, validationSeconds, refinementSeconds, estimateJob } from '../structure/job-size.js';
import type { Model } from '../structure/model.js';
import { refinementNames } from '../structure/output-names.js';
import { openRestraining } from '../structure/refinement/refine-placed.js';
import { checkRestrainable } from '../structure/refinement/restrained.js';
import { openSequences } from '../structure/replacement/pruning.js';
import { defaultLibrary } from '../structure/restraints/library-location.js';
import { type DataSet, listDataSets } from './data-sets.js';
import { type SolveOptions, SOLVE_COMMAND, SOLVE_DEFAULTS } from './options.js';
import type { RankedDataSet, SolveResult } from './result-schemas.js';
import { type SolveInput, type Solved, solveOne, NOTHING_FOUND } from './solve-one.js';

type Prepared = SolveInput & { sets: DataSet[] };

/** Of a data set that is not merged yet, for `auto`. */
const UNMERGED_SIZE = { cpuSeconds: 20, deviceBytes: 4 << 28 };
const TABLE = 'ranking.csv';

const COLUMNS = ['Data set', 'Resolution (Å)', 'R-work', 'R-free', 'Best blob', 'Near', 'Ligand', 'Occupancy'];

function rowOf({ name }: DataSet, { result, failure }: Solved): RankedDataSet {
  const { rWork, rFree, blobs, ligand, dMin = null, spaceGroup = null } = result;
  return { name, failure: failure ?? null, spaceGroup, dMin, rWork, rFree, blobs, ligand };
}

/** Those with a ligand first, by its correlation; then by their best blob; and last those that failed. */
function ranked(rows: readonly RankedDataSet[]): RankedDataSet[] {
  const keysOf = ({ failure, ligand, blobs }: RankedDataSet): number[] => [
    Number(failure === null),
    ligand?.placed ? ligand.correlation! : 0,
    blobs[0]?.score ?? 0,
  ];
  return rows.toSorted(
    (a, b) =>
      keysOf(b)
        .map((key, n) => key - keysOf(a)[n])
        .find(Boolean) ?? 0,
  );
}

function cellsOf({ name, failure, dMin, rWork, rFree, blobs: [blob], ligand }: RankedDataSet): string[] {
  const bound = ligand?.placed ? [ligand.correlation!.toFixed(2), ligand.occupancy!.toFixed(2)] : ['', ''];
  return [
    name,
    dMin?.toFixed(2) ?? '',
    rWork?.toFixed(3) ?? '',
    rFree?.toFixed(3) ?? '',
    blob?.score.toFixed(0) ?? '',
    failure === null ? (blob?.nearestAtom ?? '') : 'FAILED',
    ...bound,
  ];
}

function rankingTable(rows: readonly RankedDataSet[]): string {
  const header =
    'name space_group d_min r_work r_free blobs best_score best_volume best_near ligand correlation occupancy failure';
  const lineOf = ({
    name,
    spaceGroup,
    dMin,
    rWork,
    rFree,
    blobs,
    ligand,
    failure,
  }: RankedDataSet): (string | number | null | undefined)[] => {
    const bound = ligand?.placed ? ligand : undefined;
    const [best] = blobs;
    return [
      name,
      spaceGroup,
      dMin,
      rWork,
      rFree,
      blobs.length,
      best?.score,
      best?.volume,
      best?.nearestAtom,
      bound?.name,
      bound?.correlation,
      bound?.occupancy,
      failure,
    ];
  };
  return csvText(
    header.split(' '),
    rows.map((row) => lineOf(row).map((cell) => cell ?? undefined)),
  );
}

function rankingOutput(model: Model, given: readonly RankedDataSet[]): AnalysisOutput<SolveResult> {
  const rows = ranked(given);
  const failed = rows.filter(({ failure }) => failure !== null);
  const bound = rows.filter(({ ligand }) => ligand?.placed).length;
  const found = rows.some(({ ligand }) => ligand)
    ? `${bound} with a ligand`
    : `${rows.filter(({ blobs }) => blobs.length).length} with a blob`;
  const table: Table = {
    kind: 'table',
    columns: COLUMNS,
    rows: rows.map(cellsOf),
    caption: 'Each has its model, its maps and its report in the folder of its name.',
  };
  const { rWork, rFree, blobs, ligand } = rows[0];
  return {
    result: { rWork, rFree, blobs, ligand, dataSets: rows },
    files: { [TABLE]: rankingTable(rows) },
    summary: alignedText([COLUMNS, ...rows.map(cellsOf)])
      .map((line) => line.trimEnd())
      .join('\n'),
    verdict: `${rows.length - failed.length} of ${rows.length} data sets are refined, ${found}.${failed.length ? ' The others are marked FAILED, and their reports say why.' : ''}`,
    failure: failed.length === rows.length ? 'no data set gave a trustworthy model' : undefined,
    report: pageOf({
      title: 'Data sets, ranked',
      subtitle: baseName(model.name),
      warnings: failed.map(({ name, failure }) => `${name}: ${failure}`),
      sections: [{ title: 'Ranking', blocks: [table] }],
    }),
  };
}

const reportOf = (model: Model, { name }: DataSet, { warnings, sections }: Solved): ReturnType<typeof pageOf> =>
  pageOf({ title: 'Model, blobs and ligand', subtitle: `${baseName(model.name)} against ${name}`, warnings, sections });

/** Among several, one that cannot be read or refined fails alone. */
async function solveAmongOthers(
  context: AnalysisContext,
  set: DataSet,
  input: SolveInput,
  options: SolveOptions,
): Promise<Solved> {
  const labelled = {
    ...context,
    note() {},
    warn: (text: string) => context.warn(`${set.name}: ${text}`),
    progress: () => context.signal.throwIfAborted(),
  };
  try {
    return await solveOne(labelled, set, input, options);
  } catch (error) {
    if (!(error instanceof InputError || error instanceof AnalysisError)) throw error;
    labelled.warn(error.message);
    const failure = [...set.paths, input.model.name].reduce(
      (text, path) => text.replaceAll(path, baseName(path)),
      error.message,
    );
    return {
      result: NOTHING_FOUND,
      files: {},
      summary: '',
      sections: [],
      warnings: [],
      verdict: `NOT solved: ${failure}`,
      failure,
    };
  }
}

async function run(
  options: SolveOptions,
  context: AnalysisContext,
  { sets, ...input }: Prepared,
): Promise<AnalysisOutput<SolveResult>> {
  const compute = ({ first, runtime }: Task): Promise<Solved> =>
    sets.length === 1
      ? solveOne(context, sets[0], input, options)
      : solveAmongOthers({ ...context, runtime, runtimes: [runtime] }, sets[first], input, options);
  const rows: RankedDataSet[] = [];
  for await (const { first, value: solved } of divide(context, {
    stage: 'data sets',
    counts: [sets.length],
    most: 1,
    compute,
  })) {
    const { result, files, summary, verdict, failure } = solved;
    const report = reportOf(input.model, sets[first], solved);
    if (sets.length === 1) return { result, files, summary, verdict, failure, report };
    const page = await report({ text: `Verdict: ${verdict}`, failed: failure !== undefined });
    for (const [name, content] of Object.entries({ ...files, 'result.json': jsonText(result), 'report.html': page }))
      await context.write(`${sets[first].name}/${name}`, content);
    rows.push(rowOf(sets[first], solved));
  }
  return rankingOutput(input.model, rows);
}

export const solveAnalysis: Analysis<SolveOptions, SolveResult, Prepared> = {
  name: 'solve',
  options: SOLVE_COMMAND,
  localDefaults: ({ monlib = defaultLibrary() }) => ({ monlib }),
  outputs(options, { sets }) {
    const own = [...refinementNames(options), 'partial.pdb'];
    return sets.length === 1
      ? own
      : [TABLE, ...sets.flatMap((set) => [...own, 'result.json', 'report.html'].map((name) => `${set.name}/${name}`))];
  },
  async estimate(options, files) {
    const sets = await listDataSets(files, options.data);
    const cycles = options.cycles ?? SOLVE_DEFAULTS.cycles;
    const seconds = (size: CrystalSize): number => validationSeconds(size) + refinementSeconds(size, cycles);
    const first =
      sets[0].kind === 'merged'
        ? await estimateJob({ ...options, data: sets[0].paths[0] }, files, seconds)
        : UNMERGED_SIZE;
    return { ...first, cpuSeconds: sets.length * first.cpuSeconds };
  },
  async prepare(options, files) {
    const model = await openModel(files, options.model, 'model');
    const sequences = await openSequences(files, options);
    const restraining = await openRestraining(files, model, options, sequences);
    await checkRestrainable(model, restraining.library);
    ligandsToFit(restraining.library, model);
    return { model, restraining, sequences, sets: await listDataSets(files, options.data) };
  },
  run,
};

/**
 * Places a model in each data set, which may be merged, unmerged or frames. It refines it, adds waters and lists the blobs
 * of unexplained density. With a `ligand` that the model lacks, it fits that where it is bound.
 */
export const solve = (options: SolveOptions & RunOptions): Promise<Run<SolveResult>> =>
  runAnalysis(solveAnalysis, options);
