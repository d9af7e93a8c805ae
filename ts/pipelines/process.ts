// `isobit process`: rotation images to merged intensities and, given a model, on to a refined one. It joins two fields,
// and loads the second only for a model.
import { InputError } from '../base/errors.js';
import { openImages } from '../diffraction/images/open.js';
import type { Sweep } from '../diffraction/images/sweep.js';
import { watchFrames } from '../diffraction/live/follow.js';
import { mergingNames } from '../diffraction/merging/options.js';
import { deviceBytesOf, integrateImages } from '../diffraction/process/process.js';
import type { Analysis } from '../job/analysis.js';
import { flagName } from '../job/flags.js';
import type { RunOptions } from '../job/options.js';
import { type Run, runAnalysis } from '../job/run-analysis.js';
import { pageOf } from '../report/lazy-page.js';
import { refinementNames, searchNames } from '../structure/output-names.js';
import { MODEL_FLAGS, REFINEMENT_FLAGS } from '../structure/refinement/options.js';
import { defaultLibrary } from '../structure/restraints/library-location.js';
import type { StartingModel } from './frames-to-model.js';
import { PROCESS_COMMAND, type ProcessOptions } from './options.js';
import type { ProcessResult } from './result-schemas.js';

/** Of a small protein's search and refinement. */
const MODEL_BYTES = 1 << 30;

const withModel = (): Promise<typeof import('./frames-to-model.js')> => import('./frames-to-model.js');

export const processAnalysis: Analysis<ProcessOptions, ProcessResult, [Sweep[], StartingModel?]> = {
  name: 'process',
  outputs: (options) => [
    ...mergingNames(options),
    ...(options.model === undefined ? [] : [...searchNames(options), ...refinementNames(options)]),
  ],
  options: PROCESS_COMMAND,
  localDefaults: ({ model, monlib = defaultLibrary() }) => (model === undefined ? undefined : { monlib }),
  watching: (given) =>
    watchFrames(given, (options) => (context, sweeps) => processAnalysis.run(options, context, [sweeps])),
  deviceBytes: (_, [sweeps, start]) => deviceBytesOf(sweeps) + (start ? MODEL_BYTES : 0),
  async prepare(options, files, watched) {
    const idle = Object.keys({ ...MODEL_FLAGS, ...REFINEMENT_FLAGS }).find((name) => name in options);
    if (options.model === undefined && idle) throw new InputError(`${flagName(idle)} needs --model`);
    const sweeps = (watched as Sweep[] | undefined) ?? (await openImages(files, options.images, options));
    return [
      sweeps,
      options.model === undefined
        ? undefined
        : await (await withModel()).openStartingModel(files, options.model, options),
    ];
  },
  async run(options, context, [sweeps, start]) {
    using integrated = await integrateImages(options, context, sweeps);
    const { sections, warnings, ...output } = start
      ? await (await withModel()).mergeAndRefine(context, integrated, start, options)
      : await integrated.merge();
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
  runAnalysis(processAnalysis, options);
