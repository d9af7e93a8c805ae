// `isobit merge`: unmerged files, or observations in memory, to merged intensities.
import { InputError } from '../../base/errors.js';
import { baseName, type ByteSource, type FileSystem } from '../../base/source.js';
import { isMtz, openMtz, type OpenMtz } from '../../crystal/mtz.js';
import { roundMatrix, sameMatrix } from '../../crystal/point-group.js';
import { findSpaceGroup } from '../../crystal/space-group.js';
import { compressionOf, openContent } from '../../io/compression.js';
import type { Analysis, AnalysisContext, AnalysisOutput, JobSize } from '../../job/analysis.js';
import { commandOptions } from '../../job/option-schemas.js';
import type { RunOptions } from '../../job/options.js';
import { runAnalysis, type Run } from '../../job/run-analysis.js';
import { keepingWarnings } from '../../job/warnings.js';
import { IDENTITY, inverse, multiply } from '../../numeric/vec3.js';
import { pageOf } from '../../report/lazy-page.js';
import { rowsOf, withDistinctBatches, type Dataset } from './dataset.js';
import { reservationsOf } from './diagnosis/findings.js';
import { checkExclusions } from './exclusions.js';
import { plainText } from './formats/line-reader.js';
import { readUnmergedMtz } from './formats/mtz-reader.js';
import { checkDistinct, checkIndices } from './input-checks.js';
import { BYTES_PER_OBSERVATION, capacityOf, startJob, type Job } from './job.js';
import {
  completeInput,
  inputOf,
  reindexInput,
  joinInputs,
  type Input,
  type Observations,
  type Placement,
} from './observations.js';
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
import { absorptionSurface } from './scaling/terms.js';
import { describeChange } from './setting.js';
import { asReference, matchReference } from './symmetry/symmetry.js';
import { verdictWith } from './verdict.js';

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

const datasetOf = (input: Input): Dataset => ({ ...input, keepAxes: true, sweeps: withDistinctBatches(input.sweeps) });

/** Reindexes every later input like the first: by the reference if there is one, and otherwise by the first itself. */
async function combined(context: AnalysisContext, inputs: Input[], options: MergingOptions): Promise<Input> {
  const [first, ...others] = inputs;
  if (others.length === 0) return first;
  checkDistinct(inputs);
  const jobOf = (input: Input): Promise<Job> => startJob(context, datasetOf(input), { ...options, excludeFrames: [] });
  const given = await loadReference(context, options);
  const { reference, change } = given
    ? {
        reference: given,
        change: (await matchReference(await jobOf(first), given, baseName(first.name)))[0].setting.change,
      }
    : await asReference(await jobOf(first), baseName(first.name));
  for (const input of others) {
    const [{ setting }] = await matchReference(await jobOf(input), reference, baseName(input.name));
    const toFirst = roundMatrix(multiply(inverse(change), setting.change), 12);
    if (sameMatrix(toFirst, IDENTITY)) continue;
    context.note(`${input.name}: reindexed as ${describeChange(toFirst)} to match ${first.name}`);
    reindexInput(input, toFirst);
  }
  const tables = await joinInputs(context.runtime, inputs, placer(context, options, true));
  return { ...first, sweeps: inputs.flatMap(({ sweeps }) => sweeps), tables };
}

/** Beyond this, writing the scaled observations takes longer than all the rest on a card. */
const MOST_ROWS_LISTED = 2_000_000;

async function mergeInputs(outer: AnalysisContext, inputs: Input[], options: MergingOptions): Promise<MergingOutput> {
  const context = keepingWarnings(outer);
  if (options.dMin === undefined) for (const input of inputs) await checkIndices(context.runtime, input);
  const dataset = datasetOf(await combined(context, inputs, options));
  const wavelengths = inputs
    .flatMap(({ sweeps }) => sweeps.map(({ wavelength }) => wavelength))
    .filter((wavelength) => wavelength > 0);
  if (wavelengths.some((wavelength) => Math.abs(wavelength / wavelengths[0] - 1) > 2e-3))
    context.warn(
      'The sweeps have different wavelengths, so their anomalous differences should not be merged. The files give the first.',
    );
  const large = options.formats === undefined && rowsOf(dataset) > MOST_ROWS_LISTED;
  if (large) context.note('unmerged.mtz is left out of a set this large: --formats mtz,unmerged writes it');
  const merged = await scaleAndMerge(context, dataset, large ? { ...options, formats: ['mtz'] } : options);
  return { ...merged, warnings: context.warnings };
}

function withReport(
  { sections, warnings, ...output }: MergingOutput,
  names: readonly string[],
): AnalysisOutput<MergingResult> {
  const subtitle = names.map((name) => baseName(name)).join(', ');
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

/** What every merge needs, made ready while the backend starts. */
async function warmUp(): Promise<void> {
  await Promise.all([import('../../report/page.js'), findSpaceGroup(1)]);
  absorptionSurface();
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
