// `isobit process`: rotation images to merged intensities and, given a model, on to a refined one. It joins two fields,
// and loads the second only for a model.
import type { Sweep } from '../diffraction/images/sweep.js';
import { mergingNames } from '../diffraction/merging/options.js';
import { openChecked } from '../diffraction/process/open.js';
import {
  SWEEP_OPTION_NAMES,
  type SweepOptions,
  estimateSweeps,
  integrateImages,
} from '../diffraction/process/process.js';
import type { SweepsResult } from '../diffraction/process/result.js';
import { pageOf } from '../report/lazy-page.js';
import type { Analysis } from '../job/analysis.js';
import { InputError } from '../base/errors.js';
import { type Flags, checkOptions, flagName } from '../job/flags.js';
import type { RunOptions } from '../job/options.js';
import { type Run, runAnalysis } from '../job/run-analysis.js';
import { refinementNames, searchNames } from '../structure/output-names.js';
import type { ModelResult, StartingModel } from './frames-to-model.js';
import {
  MODEL_FLAGS,
  type ModelOptions,
  REFINEMENT_FLAGS,
  type RefinementOptions,
} from '../structure/refinement/options.js';
import { defaultLibrary } from '../structure/restraints/library-location.js';

export interface ProcessOptions extends SweepOptions, ModelOptions, RefinementOptions {}

/** The keys of `ModelResult` are there only with a model. */
export interface ProcessResult extends SweepsResult, Partial<ModelResult> {}

const FLAGS: Flags<ModelOptions & RefinementOptions> = { ...MODEL_FLAGS, ...REFINEMENT_FLAGS };
/** Of a small protein's search and refinement. */
const MODEL_SIZE = { cpuSeconds: 5, deviceBytes: 1 << 30 };

const withModel = (): Promise<typeof import('./frames-to-model.js')> => import('./frames-to-model.js');

export const processAnalysis: Analysis<ProcessOptions, ProcessResult, [Sweep[], StartingModel?]> = {
  name: 'process',
  outputs: (options) => [
    ...mergingNames(options),
    ...(options.model === undefined ? [] : [...searchNames(options), ...refinementNames(options)]),
  ],
  optionNames: [...SWEEP_OPTION_NAMES, ...Object.keys(FLAGS)],
  async estimate(options, files) {
    const size = await estimateSweeps(options, files);
    if (options.model === undefined) return size;
    return {
      cpuSeconds: size.cpuSeconds + MODEL_SIZE.cpuSeconds,
      deviceBytes: size.deviceBytes + MODEL_SIZE.deviceBytes,
    };
  },
  async prepare(options, files) {
    checkOptions(FLAGS, options);
    const idle = Object.keys(FLAGS).find((name) => name in options);
    if (options.model === undefined && idle) throw new InputError(`${flagName(idle)} needs --model`);
    const sweeps = await openChecked(options, files);
    return [
      sweeps,
      options.model === undefined
        ? undefined
        : await (await withModel()).openStartingModel(files, options.model, options),
    ];
  },
  async run(options, context, [sweeps, start]) {
    const integrated = await integrateImages(options, context, sweeps);
    const { sections, warnings, ...output } = start
      ? await (await withModel()).mergeAndRefine(context, integrated, start, options)
      : await integrated.merge();
    integrated.free();
    const [title, subtitle] = [
      start ? 'Rotation data and model' : 'Rotation data',
      sweeps.map(({ name }) => name).join(', '),
    ];
    return { ...output, report: pageOf({ title, subtitle, warnings, sections }) };
  },
};

/**
 * Finds spots, indexes, refines, integrates, scales and merges one or more sweeps of a crystal. With a `model`, it goes on
 * to fit or place that, and refines it. If the model cannot be placed, the run has the merged data and a `failure`.
 */
export const processImages = (options: ProcessOptions & RunOptions): Promise<Run<ProcessResult>> =>
  runAnalysis(
    processAnalysis,
    options?.model === undefined ? options : { ...options, monlib: options.monlib ?? defaultLibrary() },
  );
