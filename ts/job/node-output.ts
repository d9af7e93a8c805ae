// A run's output folder. A run never destroys a file that it did not write, an output that was edited since, an input,
// or a good result in favour of a failed one. docs/results.md has the rules.
import * as fs from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { InputError } from '../base/errors.js';
import type { OutputName } from './analysis.js';
import type { OutputFolder, Placement, Writer } from './host.js';
import { type EarlierRun, earlierRunIn, EditDetector, statsOf, takenNames } from './node-ownership.js';
import { type Move, renameAll, Staging } from './node-staging.js';

const CAUSES: Record<string, string> = {
  ENOSPC: 'no space is left on the disk',
  EDQUOT: 'the disk quota is used up',
  EEXIST: 'another output has the same name but for its case, which this file system ignores',
  EFBIG: 'the file is larger than this system allows',
  EACCES: 'permission denied',
  EROFS: 'the file system is read-only',
  ENOTDIR: 'a part of the path is not a folder',
};

function writeError(path: string, error: unknown): InputError {
  if (error instanceof InputError) return error;
  const { code, message } = error as NodeJS.ErrnoException;
  return new InputError(`${path}: cannot write: ${CAUSES[code ?? ''] ?? message}`, { cause: error });
}

/** Gives the system's errors as messages about `path`. */
function naming<T>(path: string, action: () => T): T {
  try {
    return action();
  } catch (error) {
    throw writeError(path, error);
  }
}

function checkWritable(out: string): void {
  let existing = resolve(out);
  while (!fs.existsSync(existing) && dirname(existing) !== existing) existing = dirname(existing);
  if (!fs.statSync(existing).isDirectory()) throw new InputError(`${out}: cannot write: ${existing} is not a folder`);
  fs.accessSync(existing, fs.constants.W_OK);
}

function realPath(path: string): string | undefined {
  try {
    return fs.realpathSync.native(path);
  } catch {
    return undefined;
  }
}

/** The first of `stem`, `stem-2`, `stem-3` and so on that passes the test. */
function firstSuitable(stem: string, isSuitable: (name: string) => boolean): string {
  let name = stem;
  for (let number = 2; !isSuitable(name); number++) name = `${stem}-${number}`;
  return name;
}

/** The state of a folder that is about to be written. */
interface Survey {
  earlier?: EarlierRun;
  /** The earlier run's files that may go. */
  replaceable: Set<string>;
  /** What has the name of an output, and may not go. */
  inTheWay: string[];
  /** Why the run may not write there, for the user. */
  refusal?: string;
}

export class NodeOutputFolder implements OutputFolder {
  private readonly path: string;
  private readonly staging: Staging;
  private readonly edits = new EditDetector();
  private readonly inputs = new Set<string>();
  /** The real paths of the files that the run is going to replace. */
  private readonly doomed = new Map<string, string>();

  /** `out` is the folder as the user named it. */
  constructor(
    private readonly out: string,
    private readonly writer: Writer,
  ) {
    this.path = resolve(out);
    this.staging = new Staging(this.path);
    naming(out, () => checkWritable(out));
    const refusal = this.otherCommand('', this.earlierRun(''));
    if (refusal) throw new InputError(refusal);
  }

  claim(names: readonly OutputName[]): void {
    naming(this.out, () => {
      for (const name of takenNames(this.path, [...names, this.writer.recordName]))
        this.doomed.set(realPath(join(this.path, name)) ?? name, name);
      for (const input of this.inputs) this.protect(input);
      const { refusal } = this.survey('', [...this.doomed.values()]);
      if (refusal) throw new InputError(refusal);
    });
  }

  protect(input: string): void {
    this.inputs.add(input);
    const name = this.doomed.size > 0 && this.doomed.get(realPath(input) ?? '');
    if (name) throw new InputError(this.isInputMessage(name));
  }

  async write(name: string, bytes: Uint8Array): Promise<void> {
    await this.staging.append(name, bytes).catch((error) => {
      throw writeError(join(this.out, name), error);
    });
  }

  place(failed: boolean): Placement {
    return naming(this.out, () => {
      const names = [...this.staging.names, this.writer.recordName];
      const isFree = (subfolder: string): boolean => {
        if (statsOf(join(this.path, subfolder))?.isDirectory() === false) return false;
        const { earlier, refusal } = this.survey(subfolder, names);
        return !refusal && !earlier?.good;
      };
      const { earlier, refusal } = this.survey('', names);
      let subfolder = '';
      if (failed && earlier?.good) subfolder = firstSuitable('failed', isFree);
      else if (refusal) subfolder = firstSuitable('unplaced', isFree);
      const shown = join(this.out, subfolder);
      return {
        path: join(this.path, subfolder),
        ...(subfolder &&
          !refusal && { warning: `${this.out} keeps its good result. This run's files are in ${shown}.` }),
        commit: () => {
          naming(shown, () => this.commit(subfolder));
          if (refusal) throw new InputError(`${refusal}. This run's files are in ${shown}`);
        },
      };
    });
  }

  discard(): void {
    this.staging.discard();
  }

  private commit(subfolder: string): void {
    const { staging, writer } = this;
    const { replaceable, inTheWay, refusal } = this.survey(subfolder, [...staging.names]);
    if (refusal) throw new InputError(refusal);
    const at = (name: string): string => join(this.path, subfolder, name);
    const setAside = (name: string): string => firstSuitable(at(`${name}.damaged`), (path) => !statsOf(path));
    // The record leaves first and arrives last, so that it never vouches for a mixture.
    const recordLast = (a: string, b: string): number =>
      Number(a === writer.recordName) - Number(b === writer.recordName);
    const leaving = [...replaceable].sort(recordLast).reverse();
    renameAll([
      ...leaving.map((name): Move => [at(name), staging.leaving(name)]),
      ...inTheWay.map((name): Move => [at(name), setAside(name)]),
      ...[...staging.names].sort(recordLast).map((name): Move => [staging.arriving(name), at(name)]),
    ]);
  }

  private earlierRun(subfolder: string): EarlierRun | undefined {
    const { command, earlierPart } = this.writer;
    return earlierPart ? { command, good: false, outputs: earlierPart } : earlierRunIn(join(this.path, subfolder));
  }

  private otherCommand(subfolder: string, earlier?: EarlierRun): string | undefined {
    if (!earlier || earlier.command === this.writer.command) return undefined;
    return `${join(this.out, subfolder)} holds the results of "${earlier.command}", which could no longer be verified: choose another folder`;
  }

  private isInputMessage(name: string): string {
    return `${join(this.out, name)} is an input and would be overwritten: choose another folder`;
  }

  private survey(subfolder: string, names: readonly string[]): Survey {
    const folder = join(this.path, subfolder);
    const earlier = this.earlierRun(subfolder);
    const unedited = this.edits.unedited(folder, earlier?.outputs ?? []);
    const taken = takenNames(folder, names);
    const inputs = new Set(
      unedited.size + taken.length > 0 ? [...this.inputs].flatMap((path) => realPath(path) ?? []) : [],
    );
    const isInput = (name: string): boolean => inputs.has(realPath(join(folder, name)) ?? '');
    const replaceable = new Set([...unedited].filter((name) => !isInput(name)));
    const inTheWay = taken.filter((name) => !replaceable.has(name));

    const whyNot = (name: string): string | undefined => {
      const path = join(this.out, subfolder, name);
      if (isInput(name)) return this.isInputMessage(join(subfolder, name));
      // A damaged part is mended by running its shard again, so it is set aside and stops nothing.
      if (this.writer.earlierPart) return undefined;
      const wasWritten = earlier?.outputs.some((output) => output.name === name);
      const history = wasWritten ? 'has been edited since isobit wrote it' : 'is not from the last run in that folder';
      return `${path} ${history}, and would be overwritten: move it, or choose another folder`;
    };
    const refusal = this.otherCommand(subfolder, earlier) ?? inTheWay.map(whyNot).find(Boolean);
    return { earlier, replaceable, inTheWay, refusal };
  }
}
