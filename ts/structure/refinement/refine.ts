// `isobit refine`: a placed model and merged data to a refined model and its maps.
import { type FileSystem, baseName } from '../../base/source.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../../job/analysis.js';
import type { RunOptions } from '../../job/options.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { keepingWarnings } from '../../job/warnings.js';
import { pageOf } from '../../report/lazy-page.js';
import { readReflections } from '../formats/reflection-file.js';
import { withNewFreeSet } from '../free-set.js';
import { openModel, passOnNotes, readInput } from '../inputs.js';
import { estimateJob, refinementSeconds, validationSeconds } from '../job-size.js';
import type { Model } from '../model.js';
import { refinementNames } from '../output-names.js';
import type { ReflectionData } from '../reflections.js';
import { dataLine, summariseData } from '../report.js';
import { defaultLibrary } from '../restraints/library-location.js';
import { type Library, openLibrary } from '../restraints/library.js';
import { placeModel } from '../validation/place-model.js';
import { DEFAULT_CYCLES, REFINE_COMMAND, type RefineOptions } from './options.js';
import { withoutHydrogens } from './refine-model.js';
import { refinePlaced } from './refine-placed.js';
import { refinementSections, refinementSummary } from './report.js';
import type { RefineResult } from './result-schemas.js';

interface Input {
  model: Model;
  library: Library;
  data: ReflectionData;
}

async function prepare(options: RefineOptions, files: FileSystem): Promise<Input> {
  const model = await openModel(files, options.model, 'model');
  const dataBytes = await readInput(files, options.data, 'data');
  const [library, data] = await Promise.all([
    openLibrary(files, withoutHydrogens(model), options),
    readReflections(dataBytes, options.data, options, model),
  ]);
  return { model, library, data };
}

async function run(
  options: RefineOptions,
  outer: AnalysisContext,
  input: Input,
): Promise<AnalysisOutput<RefineResult>> {
  const notes = passOnNotes(outer, [input.model, input.data]);
  const context = keepingWarnings(outer);
  const needsFreeSet = !input.data.freeSet && options.freeColumn !== 'none';
  const given = needsFreeSet ? withNewFreeSet(input.data, context.seed) : input.data;
  if (given !== input.data)
    context.warn('The data have no free set, so one was drawn. It is in maps.mtz: use that file from now on.');
  const placed = await placeModel(context, input.model, given, {
    ...options,
    // No cycles are asked for only to score a model where it lies.
    rigidBody: options.rigidBody ?? (options.cycles === 0 ? 'off' : 'auto'),
    fixedGroup: options.spaceGroup !== undefined,
  });
  placed.notes.forEach((note) => context.warn(note));
  const { result, data, ...output } = await refinePlaced(context, placed, input.library, options);
  const facts = summariseData(data);
  return {
    ...output,
    result: { ...result, ...facts },
    summary: `${dataLine(facts)}\n${refinementSummary(result, facts)}`,
    report: pageOf({
      title: 'Refinement',
      subtitle: `${baseName(options.model)} against ${baseName(options.data)}`,
      warnings: [...notes, ...context.warnings],
      sections: refinementSections(result, facts),
    }),
  };
}

export const refineAnalysis: Analysis<RefineOptions, RefineResult, Input> = {
  name: 'refine',
  outputs: refinementNames,
  options: REFINE_COMMAND,
  localDefaults: ({ monlib = defaultLibrary() }) => ({ monlib }),
  estimate: (options, files) =>
    estimateJob(
      options,
      files,
      (size) => validationSeconds(size) + refinementSeconds(size, options.cycles ?? DEFAULT_CYCLES),
    ),
  prepare,
  run,
};

/** Refines the positions and B of a model's atoms against merged data, under a monomer library's restraints. */
export const refine = (options: RefineOptions & RunOptions): Promise<Run<RefineResult>> =>
  runAnalysis(refineAnalysis, options);
