// Opening the files that a command on a model and its data names.
import { InputError } from '../base/errors.js';
import { baseName, type FileSystem } from '../base/source.js';
import { readFile } from '../io/compression.js';
import type { AnalysisContext } from '../job/analysis.js';
import { readModel } from './formats/model-reader.js';
import type { Model } from './model.js';

/** `option` is the name under which the path was given. */
export function readInput(files: FileSystem, path: unknown, option: string): Promise<Uint8Array> {
  if (typeof path !== 'string' || !path) throw new InputError(`${option} must name a file`);
  return readFile(files, path);
}

export const openModel = async (files: FileSystem, path: string, option: string): Promise<Model> =>
  readModel(await readInput(files, path, option), path);

/** Warns of what the readers noted, and gives the same for a report, which may hold no path. */
export function passOnNotes(
  context: Pick<AnalysisContext, 'warn'>,
  inputs: readonly Pick<Model, 'name' | 'notes'>[],
): string[] {
  const notes = [...new Set(inputs.flatMap((input) => input.notes))];
  notes.forEach((note) => context.warn(note));
  return notes.map((note) => inputs.reduce((text, { name }) => text.split(name).join(baseName(name)), note));
}
