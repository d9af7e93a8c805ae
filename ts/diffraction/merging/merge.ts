// `isobit merge`: unmerged files, or observations in memory, to merged intensities.
import { InputError } from '../../base/errors.js';
import { baseName, type ByteSource, type FileSystem } from '../../base/source.js';
import { isMtz, openMtz, type OpenMtz } from '../../crystal/mtz.js';
import { compressionOf, openContent } from '../../io/compression.js';
import type { Analysis, AnalysisContext, AnalysisOutput, JobSize } from '../../job/analysis.js';
import { commandOptions } from '../../job/option-schemas.js';
import type { RunOptions } from '../../job/options.js';
import { runAnalysis, type Run } from '../../job/run-analysis.js';
import { keepingWarnings } from '../../job/warnings.js';
import { IDENTITY } from '../../numeric/vec3.js';
import { pageOf } from '../../report/lazy-page.js';
import { onCommonCell } from './crystals/common-cell.js';
import { rowsOf, withDistinctBatches, type Dataset } from './dataset.js';
import { reservationsOf } from './diagnosis/findings.js';
import { checkExclusions } from './exclusions.js';
import { plainText } from './formats/line-reader.js';
import { readUnmergedMtz } from './formats/mtz-reader.js';
import { checkDistinct, checkIndices } from './input-checks.js';
import { BYTES_PER_OBSERVATION, capacityOf } from './job.js';
import { completeInput, inputOf, joinInputs, type Input, type Observations, type Placement } from './observations.js';
import {
  checkResolutionLimits,
  mergingNames,
  type MergingOptions,
  MERGING_FLAGS,
  MERGE_COMMAND,
  type MergeOptions,
} from './options.js';
import { loadReference, scaleAndMerge, type MergingOutput } from './pipeline.js';
import type { MergingResult } from './result-schemas.js';
import { verdictWith } from './verdict.js';
import { warmUp } from './warm-up.js';

const LONGEST_TEXT = 0xffffffff;

/** Rows go to WebAssembly, and to a card that cannot hold them all, in parts of at most this many. */
const PART_ROWS = 1 << 20;

/** `mayStay` is false for inputs that are still to be reindexed. */
function placer({ runtime }: AnalysisContext, options: MergingOptions, mayStay: boolean): (rows: number) => Placement {
  const capacity = capacityOf(runtime, options);
  return (rows) =>
    mayStay && runtime.backend !== 'wasm' && rows <= capacity
      ? { resident: true, partRows: 16 * PART_ROWS }
      : { resident: false, partRows: Math.min(PART_ROWS, capacity) };
}

interface Opened {
  source: ByteSource;
  mtz?: OpenMtz;
}

async function open(files: FileSystem, path: string): Promise<Opened> {
  const source = await openContent(files, path);
  return { source, mtz: isMtz(await source.read(0, Math.min(4, source.size))) ? await openMtz(source) : undefined };
}

async function readInput(context: AnalysisContext, { source, mtz }: Opened, options: MergeOptions): Promise<Input> {
  const place = placer(context, options, options.unmerged.length === 1);
  const path = source.name;
  if (mtz)
    return completeInput(context.runtime, await readUnmergedMtz(context.runtime, source, mtz, options, place), place);
  if (source.size > LONGEST_TEXT) throw new InputError(`${path}: is over 4 GiB, the limit for a text file`);
  const text = plainText(await source.read(0, source.size));
  if (text.find((byte) => byte > 0x20) !== 0x21)
    throw new InputError(`${path}: ${source.size ? 'is neither an MTZ file nor an XDS reflection file' : 'is empty'}`);
  if (options.unscale) throw new InputError(`${path}: XDS's files do not keep their scales, so --unscale cannot apply`);
  return completeInput(context.runtime, await (await import('./formats/xds-reader.js')).readXds(text, path), place);
}

/** A file's sweeps may be of as many crystals. */
function ofOneFile(input: Input): Omit<Dataset, 'keepAxes'> {
  if (input.sweeps.length === 1) return input;
  return {
    ...input,
    sweeps: input.sweeps.map((sweep, crystal) => ({ ...sweep, crystal })),
    crystals: input.sweeps.map((_, i) => ({ name: `sweep ${i + 1}`, cell: input.cell, change: IDENTITY })),
  };
}

/** Each of several files is one crystal. */
async function ofSeveralFiles(
  context: AnalysisContext,
  inputs: Input[],
  options: MergingOptions,
): Promise<Omit<Dataset, 'keepAxes'>> {
  checkDistinct(inputs);
  const { crystals, alike } = onCommonCell(inputs, await loadReference(context, options));
  const tables = await joinInputs(context.runtime, alike, placer(context, options, true));
  return { ...alike[0], crystals, sweeps: alike.flatMap(({ sweeps }) => sweeps), tables };
}

/** Beyond this, writing the scaled observations takes longer than all the rest on a card. */
const MOST_ROWS_LISTED = 2_000_000;

async function mergeInputs(outer: AnalysisContext, inputs: Input[], options: MergingOptions): Promise<MergingOutput> {
  const context = keepingWarnings(outer);
  if (options.dMin === undefined) for (const input of inputs) await checkIndices(context.runtime, input);
  const joined = inputs.length > 1 ? await ofSeveralFiles(context, inputs, options) : ofOneFile(inputs[0]);
  const dataset = { ...joined, keepAxes: true, sweeps: withDistinctBatches(joined.sweeps) };
  const large = options.formats === undefined && rowsOf(dataset) > MOST_ROWS_LISTED;
  if (large) context.note('unmerged.mtz is left out of a set this large: --formats mtz,unmerged writes it');
  const merged = await scaleAndMerge(context, dataset, large ? { ...options, formats: ['mtz'] } : options);
  return { ...merged, warnings: context.warnings };
}

const MOST_NAMED = 8;

function withReport(
  { sections, warnings, ...output }: MergingOutput,
  names: readonly string[],
): AnalysisOutput<MergingResult> {
  const subtitle = names.length > MOST_NAMED ? `${names.length} files` : names.map((name) => baseName(name)).join(', ');
  const noted = output.failure ? {} : verdictWith(output.verdict, reservationsOf(output.result));
  return { ...output, ...noted, report: pageOf({ title: 'Scaling and merging', subtitle, warnings, sections }) };
}

/** `first` is the first file, if that is open already. */
export async function mergeFiles(
  context: AnalysisContext,
  options: MergeOptions,
  first?: Opened,
): Promise<MergingOutput> {
  const inputs: Input[] = [];
  for (const [i, path] of options.unmerged.entries()) {
    context.progress('reading', i, options.unmerged.length);
    inputs.push(await readInput(context, (i === 0 && first) || (await open(context.files, path)), options));
  }
  return mergeInputs(context, inputs, options);
}

const sizeOf = (observations: number): JobSize => ({
  cpuSeconds: 0.4 + 1.5e-6 * observations,
  deviceBytes: BYTES_PER_OBSERVATION * observations,
});
/** The shortest rows in use, so that the count errs on the high side. */
const BYTES_PER_ROW = 44;

export const mergeAnalysis: Analysis<MergeOptions, MergingResult, Opened> = {
  name: 'merge',
  outputs: mergingNames,
  options: MERGE_COMMAND,
  async estimate({ unmerged }, files) {
    let bytes = 0;
    for (const path of unmerged) {
      const source = await files.open(path);
      bytes += source.size * (compressionOf(await source.read(0, Math.min(8, source.size))) ? 2 : 1);
    }
    return sizeOf(bytes / BYTES_PER_ROW);
  },
  async prepare(options, files) {
    checkResolutionLimits(options);
    checkExclusions(options);
    const { unmerged } = options;
    const repeated = unmerged.find((path, i) => unmerged.indexOf(path) !== i);
    if (repeated) throw new InputError(`${repeated}: is given twice, which would count its observations twice`);
    const [first] = await Promise.all([open(files, unmerged[0]), warmUp()]);
    return first;
  },
  run: async (options, context, first) => withReport(await mergeFiles(context, options, first), options.unmerged),
};

/** Finds the symmetry of unmerged files, scales them together and merges them. */
export const merge = (options: MergeOptions & RunOptions): Promise<Run<MergingResult>> =>
  runAnalysis(mergeAnalysis, options);

/** As `merge`, for observations in memory. `verify` cannot rerun it, as no file holds its input. */
export function mergeObservations(
  observations: Observations,
  options: MergingOptions & RunOptions = {},
): Promise<Run<MergingResult>> {
  const analysis: Analysis<MergingOptions, MergingResult> = {
    name: 'mergeObservations',
    outputs: mergingNames,
    options: commandOptions('merge observations in memory', {}, { all: MERGING_FLAGS }),
    estimate: async () => sizeOf(observations?.intensity?.length ?? 0),
    prepare: warmUp,
    async run(own, context) {
      checkResolutionLimits(own);
      const input = await completeInput(context.runtime, await inputOf(observations), placer(context, own, true));
      return withReport(await mergeInputs(context, [input], own), [input.name]);
    },
  };
  return runAnalysis(analysis, options);
}
