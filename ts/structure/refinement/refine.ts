// `isobit refine`: a placed model and merged data to a refined model and its maps.
import { findSpaceGroup } from '../../diffraction/crystal/space-group.js';
import { type FileSystem, baseName } from '../../io/source.js';
import { pageOf } from '../../report/report.js';
import type { Analysis, AnalysisContext, AnalysisOutput } from '../../runtime/analysis.js';
import { type Flags, checkOptions } from '../../runtime/flags.js';
import type { RunOptions } from '../../runtime/run/options.js';
import { type Run, runAnalysis } from '../../runtime/run/run-analysis.js';
import { keepingWarnings } from '../../runtime/warnings.js';
import { readReflections } from '../formats/reflection-file.js';
import { openModel, passOnNotes, readInput } from '../inputs.js';
import { estimateJob, refinementSeconds } from '../job-size.js';
import type { Model } from '../model.js';
import { DATA_FLAGS, type DataOptions, MAP_FLAGS, type MapOptions } from '../options.js';
import { refinementNames } from '../output-names.js';
import type { ReflectionData } from '../reflections.js';
import { type DataSummary, dataLine, summariseData } from '../report.js';
import { defaultLibrary } from '../restraints/library-location.js';
import { openLibrary } from '../restraints/library.js';
import { DEFAULT_CYCLES, REFINEMENT_FLAGS, type RefinementOptions } from './options.js';
import {
  type Refinement,
  type Restrained,
  refineModel,
  restrain,
  withNewFreeSet,
  withoutHydrogens,
} from './refine-model.js';
import { refinementSections, refinementSummary } from './report.js';

export interface RefineOptions extends RefinementOptions, DataOptions, MapOptions {
  /** A PDB or mmCIF file, placed in the data's cell. */
  model: string;
  /** An MTZ or structure-factor mmCIF file. */
  data: string;
}

export interface RefineResult extends Refinement, DataSummary {}

interface Input {
  data: ReflectionData;
  restrained: Restrained;
  warnings: string[];
}

const FLAGS: Flags<RefinementOptions & DataOptions & MapOptions> = { ...REFINEMENT_FLAGS, ...DATA_FLAGS, ...MAP_FLAGS };

/** Refinement moves atoms by an ångström or so, and neither places a model nor reindexes data. */
async function mismatches(model: Model, data: ReflectionData): Promise<string[]> {
  const { cell } = model;
  if (!cell) return [];
  const group = await findSpaceGroup(model.spaceGroup ?? 'P 1', cell).catch(() => undefined);
  const found = [
    ...(group && group.name !== data.spaceGroup.name
      ? [`space group (${group.name}, not ${data.spaceGroup.name})`]
      : []),
    ...(cell.some((value, i) => Math.abs(value / data.cell[i] - 1) > 0.01)
      ? [`cell (${cell.map((value) => value.toFixed(2)).join(' ')})`]
      : []),
  ];
  return found.map(
    (what) =>
      `The model has another ${what} than the data, whose own is used. "isobit validate" fits a model to another crystal first.`,
  );
}

async function prepare(options: RefineOptions, files: FileSystem): Promise<Input> {
  checkOptions(FLAGS, options);
  const model = await openModel(files, options.model, 'model');
  const dataBytes = await readInput(files, options.data, 'data');
  const [library, data] = await Promise.all([
    openLibrary(files, withoutHydrogens(model), options),
    readReflections(dataBytes, options.data, options, model),
  ]);
  return { data, restrained: restrain(model, library, data, options), warnings: await mismatches(model, data) };
}

async function run(
  options: RefineOptions,
  outer: AnalysisContext,
  input: Input,
): Promise<AnalysisOutput<RefineResult>> {
  const [notes, context] = [passOnNotes(outer, [input.restrained.topology.model, input.data]), keepingWarnings(outer)];
  input.warnings.forEach((warning) => context.warn(warning));
  const data =
    input.data.freeSet || options.freeColumn === 'none' ? input.data : withNewFreeSet(input.data, context.seed);
  if (data !== input.data)
    context.warn('The data have no free set, so one was drawn. It is in maps.mtz: use that file from now on.');
  const { result, files } = await refineModel(context, input.restrained, data, options);
  const facts = summariseData(data);
  return {
    result: { ...result, ...facts },
    files,
    summary: `${dataLine(facts)}\n${refinementSummary(result)}`,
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
  optionNames: ['model', 'data', ...Object.keys(FLAGS)],
  estimate: (options, files) =>
    estimateJob(options, files, (size) => refinementSeconds(size, options.cycles ?? DEFAULT_CYCLES)),
  // The last stage holds the R factors. Lists of outliers, peaks and trials magnify rounding.
  essentials: ({ spaceGroup, reflections, atoms, ridingHydrogens }) => ({
    spaceGroup,
    reflections,
    atoms,
    ridingHydrogens,
  }),
  prepare,
  run,
};

/** Refines the positions and B of a model's atoms against merged data, under a monomer library's restraints. */
export const refine = (options: RefineOptions & RunOptions): Promise<Run<RefineResult>> =>
  runAnalysis(refineAnalysis, { ...options, monlib: options?.monlib ?? defaultLibrary() });
