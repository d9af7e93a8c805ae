// `isobit merge`: unmerged files, or observations in memory, to merged intensities.
import { compressionOf, readFile } from '../../io/compression.js';
import type { FileSystem } from '../../io/source.js';
import type { Analysis, AnalysisContext, AnalysisOutput, JobSize } from '../../runtime/analysis.js';
import { InputError } from '../../runtime/errors.js';
import type { RunOptions } from '../../runtime/run/options.js';
import { runAnalysis, type Run } from '../../runtime/run/run-analysis.js';
import { IDENTITY, inverse, multiply } from '../../runtime/vec3.js';
import { isMtz } from '../crystal/mtz.js';
import { roundMatrix, sameMatrix } from '../crystal/point-group.js';
import { withDistinctBatches, type Dataset, type Table } from './dataset.js';
import { plainText } from './formats/line-reader.js';
import { readUnmergedMtz, type ReadOptions } from './formats/mtz-reader.js';
import { BYTES_PER_OBSERVATION, capacityOf, startJob } from './job.js';
import { completeInput, inputOf, reindexInput, sliceTable, type Input, type Observations } from './observations.js';
import { checkMergingOptions, type MergingOptions } from './options.js';
import { loadReference, scaleAndMerge } from './pipeline.js';
import type { MergingResult } from './result.js';
import { describeChange } from './setting.js';
import { asReference, matchReference } from './symmetry/symmetry.js';

export interface MergeOptions extends MergingOptions, ReadOptions {
  /** Unmerged MTZ, XDS_ASCII.HKL or INTEGRATE.HKL files, of one crystal form. */
  unmerged: string[];
}

const baseName = (path: string): string => path.replace(/.*[\\/]/, '');

async function readInput(files: FileSystem, path: string, options: ReadOptions): Promise<Input> {
  const bytes = await readFile(files, path);
  let input: Input;
  if (isMtz(bytes)) input = await readUnmergedMtz(bytes, path, options);
  else {
    const text = plainText(bytes);
    if (text.find((byte) => byte > 0x20) !== 0x21)
      throw new InputError(
        `${path}: ${bytes.length ? 'is neither an MTZ file nor an XDS reflection file' : 'is empty'}`,
      );
    if (options.unscale)
      throw new InputError(`${path}: XDS's files do not keep their scales, so --unscale cannot apply`);
    input = await (await import('./formats/xds-reader.js')).readXds(text, path);
  }
  if (input.table.sweep.length === 0) throw new InputError(`${path}: holds no reflections`);
  return completeInput(input);
}

/** Tables go to the backend in parts of this many rows at most. */
const PART_ROWS = 1 << 21;

/** The inputs must share a basis. A card keeps the tables; WebAssembly copies each part in when it is needed. */
async function datasetOf({ runtime }: AnalysisContext, inputs: Input[], options: MergingOptions): Promise<Dataset> {
  const capacity = capacityOf(runtime, options);
  const resident =
    runtime.backend === 'cuda' && inputs.reduce((rows, { table }) => rows + table.sweep.length, 0) <= capacity;
  const tables: Table[] = [];
  let sweepsBefore = 0;
  for (const { table, sweeps } of inputs) {
    const size = resident ? table.sweep.length : Math.min(PART_ROWS, capacity);
    for (let first = 0; first < table.sweep.length; first += size) {
      const part = sliceTable(table, first, first + size);
      if (sweepsBefore > 0) part.sweep = part.sweep.map((sweep) => sweep + sweepsBefore);
      tables.push(
        !resident
          ? part
          : {
              hkl: await runtime.upload('i32', part.hkl),
              intensity: await runtime.upload('f32', part.intensity),
              sigma: await runtime.upload('f32', part.sigma),
              position: await runtime.upload('f32', part.position),
              sweep: await runtime.upload('i32', part.sweep),
            },
      );
    }
    sweepsBefore += sweeps.length;
  }
  const [{ cell, group }] = inputs;
  return { cell, group, keepAxes: true, sweeps: withDistinctBatches(inputs.flatMap(({ sweeps }) => sweeps)), tables };
}

/** Reindexes every later input like the first: by the reference if there is one, and otherwise by the first itself. */
async function indexAlike(context: AnalysisContext, inputs: Input[], options: MergingOptions): Promise<void> {
  const onItsOwn = async <T>(
    input: Input,
    use: (job: Awaited<ReturnType<typeof startJob>>) => Promise<T>,
  ): Promise<T> => {
    const dataset = await datasetOf(context, [input], options);
    const outcome = await use(await startJob(context, dataset, options));
    context.runtime.free(dataset.tables);
    return outcome;
  };
  const [first, ...others] = inputs;
  const given = await loadReference(context, options);
  const { reference, change } = await onItsOwn(first, async (job) =>
    given
      ? { reference: given, change: (await matchReference(job, given, first.name))[0].setting.change }
      : asReference(job, baseName(first.name)),
  );
  for (const input of others) {
    const [{ setting }] = await onItsOwn(input, (job) => matchReference(job, reference, baseName(input.name)));
    const toFirst = roundMatrix(multiply(inverse(change), setting.change), 12);
    if (sameMatrix(toFirst, IDENTITY)) continue;
    context.note(`${input.name}: reindexed as ${describeChange(toFirst)} to match ${first.name}`);
    reindexInput(input, toFirst);
  }
}

async function mergeInputs(
  outer: AnalysisContext,
  inputs: Input[],
  options: MergingOptions,
): Promise<AnalysisOutput<MergingResult>> {
  const warnings = new Set<string>();
  const context = { ...outer, warn: (message: string): void => (warnings.add(message), outer.warn(message)) };
  const page = import('../../report/page.js');
  if (inputs.length > 1) await indexAlike(context, inputs, options);
  const wavelengths = inputs
    .flatMap(({ sweeps }) => sweeps.map(({ wavelength }) => wavelength))
    .filter((wavelength) => wavelength > 0);
  if (wavelengths.some((wavelength) => Math.abs(wavelength / wavelengths[0] - 1) > 2e-3))
    context.warn(
      'The sweeps have different wavelengths, so their anomalous differences should not be merged. The files give the first.',
    );
  const { result, files, summary, sections } = await scaleAndMerge(
    context,
    await datasetOf(context, inputs, options),
    options,
  );
  const subtitle = inputs.map(({ name }) => baseName(name)).join(', ');
  return {
    result,
    files,
    summary,
    report: (await page).renderReport({ title: 'Scaling and merging', subtitle, warnings: [...warnings], sections }),
  };
}

const sizeOf = (observations: number): JobSize => ({
  cpuSeconds: 1.5e-6 * observations,
  deviceBytes: BYTES_PER_OBSERVATION * observations,
});
/** The shortest rows in use, so that the count errs on the high side. */
const BYTES_PER_ROW = 44;

export const mergeAnalysis: Analysis<MergeOptions, MergingResult> = {
  name: 'merge',
  async estimate({ unmerged }, files) {
    let bytes = 0;
    for (const path of Array.isArray(unmerged) ? unmerged : []) {
      const source = await files.open(path);
      bytes += source.size * (compressionOf(await source.read(0, Math.min(8, source.size))) ? 2 : 1);
    }
    return sizeOf(bytes / BYTES_PER_ROW);
  },
  async run(options, context) {
    checkMergingOptions(options);
    const { unmerged } = options;
    if (!Array.isArray(unmerged) || unmerged.length === 0) throw new InputError('unmerged must list at least one file');
    const repeated = unmerged.find((path, i) => unmerged.indexOf(path) !== i);
    if (repeated) throw new InputError(`${repeated}: is given twice, which would count its observations twice`);
    const inputs: Input[] = [];
    for (const path of unmerged) {
      context.progress('reading', inputs.length, unmerged.length);
      inputs.push(await readInput(context.files, path, options));
    }
    return mergeInputs(context, inputs, options);
  },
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
    estimate: async () => sizeOf(observations?.intensity?.length ?? 0),
    async run(own, context) {
      checkMergingOptions(own);
      const input = await inputOf(observations);
      if (input.table.sweep.length === 0) throw new InputError('observations: there are none');
      return mergeInputs(context, [input], own);
    },
  };
  return runAnalysis(analysis, options);
}
