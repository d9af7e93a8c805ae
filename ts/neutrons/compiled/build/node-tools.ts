// The two programs that compile an instrument: McStas's code generator, and Emscripten.
import { execFile } from 'node:child_process';
import { existsSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join, resolve } from 'node:path';

export const HOW_TO_INSTALL =
  'micromamba create -n mcstas -c conda-forge mcstas-core mcstas-data emscripten=3.1.58 && micromamba activate mcstas';

/** Where a McStas keeps its components, below the folder that holds its bin/. */
const LIBRARY_IN_PREFIX = join('share', 'mcstas', 'resources');

const onPath = (program: string): string | undefined =>
  (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => resolve(folder, program))
    .find((path) => existsSync(path));

/** $MCSTAS, or else the library of the `mcstas` on PATH. */
export function findLibrary(): string | undefined {
  if (process.env.MCSTAS) return resolve(process.env.MCSTAS);
  const generator = onPath('mcstas');
  const library = generator && join(dirname(dirname(realpathSync(generator))), LIBRARY_IN_PREFIX);
  return library && existsSync(library) ? library : undefined;
}

/** Only the environment chooses a program. An option or a run's record never does. */
export function findGenerator(): string | undefined {
  const { MCSTAS } = process.env;
  const beside = MCSTAS ? [resolve(MCSTAS, '../../../bin/mcstas'), resolve(MCSTAS, 'bin/mcstas')] : [];
  return beside.find((path) => existsSync(path)) ?? onPath('mcstas');
}

export const findCompiler = (): string | undefined => onPath('emcc');

export interface Ending {
  succeeded: boolean;
  /** Its standard output, and then its standard error. */
  printed: string;
}

export interface Invocation {
  cwd?: string;
  env?: Record<string, string>;
  signal?: AbortSignal;
}

export const runTool = (program: string, words: readonly string[], { cwd, env, signal }: Invocation): Promise<Ending> =>
  new Promise((done, fail) =>
    execFile(program, words, { cwd, signal, env: { ...process.env, ...env }, maxBuffer: 1 << 26 }, (error, out, err) =>
      signal?.aborted
        ? fail(signal.reason)
        : done({ succeeded: !error, printed: `${out}${err}` || (error?.message ?? '') }),
    ),
  );

export interface ToolsHealth {
  works: boolean;
  detail: string;
  advice: string[];
}

/** For `doctor`. */
export async function examineTools(signal?: AbortSignal): Promise<ToolsHealth> {
  const versionOf = async (program: string | undefined, flag: string): Promise<string | undefined> =>
    program && /\d+\.\d+\.\d+/.exec((await runTool(program, [flag], { signal })).printed)?.[0];
  const [mcstas, emscripten] = await Promise.all([
    versionOf(findLibrary() && findGenerator(), '--version-num'),
    versionOf(findCompiler(), '--version'),
  ]);
  const works = Boolean(mcstas && emscripten);
  return {
    works,
    detail: `${mcstas ? `McStas ${mcstas}` : 'no McStas'}, ${emscripten ? `Emscripten ${emscripten}` : 'no Emscripten'}`,
    advice: works ? [] : [`Only instruments that hold C need them: ${HOW_TO_INSTALL}`],
  };
}
