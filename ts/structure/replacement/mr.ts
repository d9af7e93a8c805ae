// `isobit mr`: merged data and search models to a placed model and its maps.
import { InputError } from '../../base/errors.js';
import { baseName, type FileSystem } from '../../base/source.js';
import type { Analysis } from '../../job/analysis.js';
import type { RunOptions } from '../../job/options.js';
import { runAnalysis, type Run } from '../../job/run-analysis.js';
import { keepingWarnings } from '../../job/warnings.js';
import { sum } from '../../numeric/linalg.js';
import { pageOf } from '../../report/lazy-page.js';
import { readModels } from '../formats/model-reader.js';
import { readReflections } from '../formats/reflection-file.js';
import { passOnNotes, readInput } from '../inputs.js';
import { estimateJob, searchSeconds } from '../job-size.js';
import type { Model } from '../model.js';
import { MR_COMMAND, type MrOptions } from '../options.js';
import { searchNames } from '../output-names.js';
import type { ReflectionData } from '../reflections.js';
import type { SearchModel } from './component.js';
import { type Sequence, openSequences } from './pruning.js';
import type { ReplacementResult } from './result-schemas.js';
import { searchModels } from './search.js';

const MOST_COPIES = 200;

/** More would add little to an ensemble's mean. */
const MOST_MEMBERS = 10;

/** A file with several models is an ensemble, as are files with commas between them. */
async function openMembers(files: FileSystem, text: string): Promise<SearchModel> {
  const paths = (await files.isFile(text)) ? [text] : text.split(',');
  const members: Model[] = [];
  for (const path of paths) members.push(...readModels(await readInput(files, path, 'search'), path, MOST_MEMBERS));
  return { model: members[0], others: members.slice(1) };
}

async function openSearchModel(files: FileSystem, text: string): Promise<SearchModel> {
  const [, path, count] = /^(.+):([^:/\\]*)$/.exec(text) ?? [];
  // A file's own name may hold a colon.
  const counted = path && !(await files.isFile(text)) && (/^\d+$/.test(count) || (await files.isFile(path)));
  if (!counted) return openMembers(files, text);
  if (!/^\d+$/.test(count) || Number(count) < 1 || Number(count) > MOST_COPIES)
    throw new InputError(`--search ${text}: the number of copies must be whole and from 1 to ${MOST_COPIES}`);
  return { ...(await openMembers(files, path)), copies: Number(count) };
}

export const mrAnalysis: Analysis<MrOptions, ReplacementResult, [SearchModel[], ReflectionData, Sequence[]?]> = {
  name: 'mr',
  outputs: searchNames,
  options: MR_COMMAND,
  estimate(options, files) {
    // Without a count, a further copy is sought in vain.
    const shares = options.search.map((text) => Number(/:(\d+)$/.exec(text)?.[1] ?? 1.5));
    return estimateJob(options, files, (size) => sum(shares) * searchSeconds(size));
  },
  async prepare(options, files) {
    const { search } = options;
    const data = await readReflections(await readInput(files, options.data, 'data'), options.data, options);
    const models: SearchModel[] = [];
    for (const text of search) models.push(await openSearchModel(files, text));
    return [models, data, await openSequences(files, options)];
  },
  async run(options, outer, [models, data, sequences]) {
    const [notes, context] = [passOnNotes(outer, [...models.map(({ model }) => model), data]), keepingWarnings(outer)];
    const { result, files, sections, summary, verdict, failure } = await searchModels(
      context,
      models,
      data,
      options,
      sequences,
    );
    const subtitle = `${models.map(({ model }) => baseName(model.name)).join(', ')} in ${baseName(data.name)}`;
    const warnings = [...notes, ...context.warnings];
    return {
      result,
      files,
      summary,
      verdict,
      failure,
      report: pageOf({ title: 'Molecular replacement', subtitle, warnings, sections }),
    };
  },
};

/** Places search models in a crystal. Without a solution, `result.solved` is false and the run has a `failure`. */
export const mr = (options: MrOptions & RunOptions): Promise<Run<ReplacementResult>> =>
  runAnalysis(mrAnalysis, options);
