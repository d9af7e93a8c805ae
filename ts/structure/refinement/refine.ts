// `isobit refine`: a placed model and merged data to a refined model and its maps.
import { type FileSystem, baseName } from '../../base/source.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../../job/analysis.js';
import type { RunOptions } from '../../job/options.js';
import { type Run, runAnalysis } from '../../job/run-analysis.js';
import { keepingWarnings } from '../../job/warnings.js';
import { pageOf } from '../../report/lazy-page.js';
import { readReflections } from '../formats/reflection-file.js';
import { openModel, passOnNotes, readInput } from '../inputs.js';
import { estimateJob, refinementSeconds, validationSeconds } from '../job-size.js';
import type { Model } from '../model.js';
import { refinementNames } from '../output-names.js';
import type { ReflectionData } from '../reflections.js';
import { dataLine, summariseData } from '../report.js';
import { defaultLibrary } from '../restraints/library-location.js';
import { placeModel } from '../validation/place-model.js';
import { DEFAULT_CYCLES, REFINE_COMMAND, type RefineOptions } from './options.js';
import { refinePlaced, type Restraining, openRestraining, withFreeSet } from './refine-placed.js';
import type { RefineResult } from './result-schemas.js';

interface Input {
  model: Model;
  restraining: Restraining;
  data: ReflectionData;
}

async function prepare(options: RefineOptions, files: FileSystem): Promise<Input> {
  const model = await openModel(files, options.model, 'model');
  const dataBytes = await readInput(files, options.data, 'data');
  const [restraining, data] = await Promise.all([
    openRestraining(files, model, options),
    readReflections(dataBytes, options.data, options, model),
  ]);
  return { model, restraining, data };
}

async function run(
  options: RefineOptions,
  outer: AnalysisContext,
  input: Input,
): Promise<AnalysisOutput<RefineResult>> {
  const notes = passOnNotes(outer, [input.model, input.data]);
  const context = keepingWarnings(outer);
  const given = withFreeSet(context, input.data, options);
  const placed = await placeModel(context, input.model, given, {
    ...options,
    // No cycles are asked for only to score a model where it lies.
    rigidBody: options.rigidBody ?? (options.cycles === 0 ? 'off' : 'auto'),
    fixedGroup: options.spaceGroup !== undefined,
  });
  placed.notes.forEach((note) => context.warn(note));
  const { result, data, files, summary, sections, verdict, failure } = await refinePlaced(
    context,
    placed,
    input.restraining,
    options,
  );
  const facts = summariseData(data);
  return {
    files,
    verdict,
    failure,
    result: { ...result, ...facts },
    summary: `${dataLine(facts)}\n${summary}`,
    report: pageOf({
      title: 'Refinement',
      subtitle: `${baseName(options.model)} against ${baseName(options.data)}`,
      warnings: [...notes, ...context.warnings],
      sections,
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

/** Refines a model's positions, displacements and occupancies against merged data, under a monomer library's restraints. */
export const refine = (options: RefineOptions & RunOptions): Promise<Run<RefineResult>> =>
  runAnalysis(refineAnalysis, options);
