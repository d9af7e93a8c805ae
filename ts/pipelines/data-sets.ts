// The data sets that `solve` is given: merged files, unmerged files, and frames.
import { AnalysisError, InputError } from '../base/errors.js';
import type { FileSystem } from '../base/source.js';
import { isMtz, openMtz } from '../crystal/mtz.js';
import { listImages } from '../diffraction/images/inputs.js';
import type { MergingOutput } from '../diffraction/merging/pipeline.js';
import { openContent, readFile } from '../io/compression.js';
import { findSuperblock } from '../io/hdf5/space.js';
import type { AnalysisContext } from '../job/analysis.js';
import { range } from '../numeric/linalg.js';
import { readReflections } from '../structure/formats/reflection-file.js';
import type { Model } from '../structure/model.js';
import type { DataOptions } from '../structure/options.js';
import type { ReflectionData } from '../structure/reflections.js';

export interface DataSet {
  kind: 'merged' | 'unmerged' | 'frames';
  paths: string[];
  /** Its file's or folder's, with as many of the folders above as tell it from the others. */
  name: string;
}

export interface MergedData {
  data: ReflectionData;
  /** Of the merging, for data that needed it. */
  merging?: Pick<MergingOutput, 'result' | 'summary' | 'sections' | 'verdict' | 'failure'>;
}

/** Enough to tell the formats apart, and to see that an XDS file is not merged. */
const HEAD_BYTES = 4096;

/** `frame` is a file of one frame, which makes a data set with the others of its folder. */
async function kindOf(files: FileSystem, path: string): Promise<DataSet['kind'] | 'frame'> {
  if (!(await files.isFile(path))) return 'frames';
  const source = await openContent(files, path, { sparse: true });
  const head = await source.read(0, Math.min(HEAD_BYTES, source.size));
  if (isMtz(head)) return (await openMtz(source)).batches.length > 0 ? 'unmerged' : 'merged';
  if ((await import('../diffraction/images/open.js')).isSingleImage(head)) return 'frame';
  if ((await findSuperblock(source)) !== undefined) return 'frames';
  return /^\s*!/.test(new TextDecoder().decode(head)) ? 'unmerged' : 'merged';
}

const partsOf = (path: string): string[] => path.split(/[/\\]+/).filter((part) => part && part !== '.');

/** The shortest ends of the paths that differ, without their extensions, as names for folders. */
function namesOf(paths: readonly string[]): string[] {
  const parts = paths.map((path) => partsOf(path.replace(/(\.\w{1,4})?(\.gz|\.bz2)?$/, '')));
  const nameAt = (depth: number): string[] =>
    parts.map(
      (own) =>
        own
          .slice(-depth)
          .join('-')
          .replace(/[^\w+-]+/g, '_')
          .slice(-80) || 'data',
    );
  const deepest = Math.max(...parts.map(({ length }) => length));
  const distinct = range(deepest)
    .map((n) => nameAt(n + 1))
    .find((names) => new Set(names.map((name) => name.toLowerCase())).size === names.length);
  return distinct ?? nameAt(1).map((name, n) => `${name}-${n + 1}`);
}

export async function listDataSets(files: FileSystem, paths: readonly string[]): Promise<DataSet[]> {
  const sets = new Map<string, Omit<DataSet, 'name'>>();
  for (const path of paths) {
    const kind = await kindOf(files, path);
    const key = kind === 'frame' ? partsOf(path).slice(0, -1).join('/') : path;
    if (kind !== 'frame' && sets.has(key)) throw new InputError(`${path}: is given twice`);
    sets.set(key, { kind: kind === 'frame' ? 'frames' : kind, paths: [...(sets.get(key)?.paths ?? []), path] });
    // A path that does not exist is found now, and not after the data sets before it.
    if (kind === 'frames') await listImages(files, [path], []);
  }
  const names = namesOf([...sets.keys()]);
  return [...sets.values()].map((set, n) => ({ ...set, name: names[n] }));
}

/** `model` supplies a cell or a group that a merged file lacks. */
export async function mergedData(
  context: AnalysisContext,
  { kind, paths, name }: DataSet,
  model: Model,
  options: DataOptions & { reference?: string },
): Promise<MergedData> {
  const { files } = context;
  if (kind === 'merged')
    return { data: await readReflections(await readFile(files, paths[0]), paths[0], options, model) };
  const { dMin, dMax, spaceGroup, reference } = options;
  const shared = { dMin, dMax, spaceGroup, reference, formats: ['mtz'] as const };
  const mergeFrames = async (): Promise<MergingOutput> => {
    const { integrateImages } = await import('../diffraction/process/process.js');
    const { openImages } = await import('../diffraction/images/open.js');
    using integrated = await integrateImages({ ...shared, images: paths }, context, await openImages(files, paths));
    return await integrated.merge();
  };
  const mergeUnmerged = async (): Promise<MergingOutput> =>
    (await import('../diffraction/merging/merge.js')).mergeFiles(context, { ...shared, unmerged: paths });
  const {
    files: made,
    result,
    summary,
    sections,
    verdict,
    failure,
  } = await (kind === 'frames' ? mergeFrames() : mergeUnmerged());
  if (!made['merged.mtz']) throw new AnalysisError(`${name}: the data are too few to merge`);
  const data = await readReflections(made['merged.mtz'], name, {
    radiation: options.radiation,
    wavelength: options.wavelength,
  });
  return { data, merging: { result, summary, sections, verdict, failure } };
}
