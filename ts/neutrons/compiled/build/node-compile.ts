// From an instrument's sources to one WebAssembly module, by way of a private folder and the cache of programs.
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join, resolve, sep } from 'node:path';
import { programCache } from '#program-cache';
import { pack, unpack } from 'msgpackr';
import { BUILD } from '../../../base/build.js';
import { sha256 } from '../../../base/digest.js';
import { InputError } from '../../../base/errors.js';
import { OWN, STACK_TOP } from '../layout.js';
import { readModule } from '../module/binary.js';
import { guardStores } from '../module/guard-stores.js';
import { SUPPORT_FILES } from '../support.js';
import { adapt, describe, type Description } from './adapt.js';
import { findCompiler, findGenerator, HOW_TO_INSTALL, type Invocation, runTool } from './node-tools.js';
import type { Sources } from './sources.js';

export interface Compiled {
  description: Description;
  /** For rays that follow one another. */
  plain: Uint8Array;
  /** For rays in isolation. */
  guarded: Uint8Array;
}

export interface Compiling {
  countsLosses: boolean;
  signal: AbortSignal;
  note(message: string): void;
}

/** What a component's DEPENDENCY names, and which cannot be linked into WebAssembly. */
const OUTSIDE_LIBRARIES = {
  NCRYSTAL: 'NCrystal',
  KDSOURCE: 'KDSource',
  MCPL: 'MCPL',
  GSL: 'GSL',
  neutronics: 'neutronics',
};
/** These need their library only for some inputs, and wasm/instruments/ncrystal.h tells when. */
const SELDOM_USERS = /(^|\/)PowderN\.comp$|\.instr$/;
/** These would ask for another runtime than the plain one. */
const IGNORED_MACROS = /^-D(FUNNEL|CPUFUNNEL|OPENACC|USE_MPI|USE_NEXUS|USE_OPENCL|MULTICORE|RNG_ALG)\b/;
/** musl's, which the compiler must not work out ahead with this machine's. prelude.h renames the others. */
const UNFOLDED = ['sinh', 'cosh', 'tanh', 'log10', 'log2', 'exp2', 'sinf', 'cosf', 'tanf', 'expf', 'logf', 'powf'];

const COMMON_FLAGS = [
  ...['-O2', '-ffp-contract=off', '-fno-math-errno', '-fno-strict-aliasing', '-fwrapv', '-Isupport'],
  ...['-mbulk-memory', '-msign-ext', `-DISOBIT_STACK_TOP=${STACK_TOP}`, `-DISOBIT_OWN=${OWN}`],
  // Then a number that is out of an integer's range becomes the lowest one, as on x86, and a monitor rejects it.
  '-mno-nontrapping-fptoint',
];
const C_FLAGS = [
  ...['-std=gnu11', '-DNDEBUG', '-include', 'prelude.h', '-Wno-everything', '-Werror=implicit-function-declaration'],
  ...['-fno-caret-diagnostics', '-fno-color-diagnostics', '-ferror-limit=5'],
  // Assembly could read any file.
  '-fno-gnu-inline-asm',
  // A variable that is read before it is set would hold whatever an earlier ray left on the stack.
  '-ftrivial-auto-var-init=zero',
  ...UNFOLDED.map((name) => `-fno-builtin-${name}`),
];
/** Before its version 16, Clang wants this with the zeros. */
const CONSENT_TO_ZEROS = '-enable-trivial-auto-var-init-zero-knowing-it-will-be-removed-from-clang';
const LINK_FLAGS = [
  ...['-O0', '--profiling-funcs', '--no-entry', '-sSTANDALONE_WASM', '-sWASM_BIGINT', '-sASSERTIONS=0'],
  ...['-sERROR_ON_UNDEFINED_SYMBOLS=0', '-sWARN_ON_UNDEFINED_SYMBOLS=0', '-Wl,--stack-first'],
  ...[`-sTOTAL_STACK=${STACK_TOP}`, '-sALLOW_MEMORY_GROWTH', '-sMAXIMUM_MEMORY=4GB'],
  // The linker refuses a memory that is smaller than the variables, and wants a size.
  '-sINITIAL_MEMORY=512MB',
];
const SUPPORT_UNIT = ['isolation', 'files', 'maths'].map((name) => `#include "${name}.cpp"\n`).join('');

const digestOf = (...parts: unknown[]): Promise<string> => sha256(new TextEncoder().encode(JSON.stringify(parts)));

async function cached(key: string, make: () => Promise<Uint8Array>): Promise<Uint8Array> {
  const found = await programCache.get(key);
  if (found) return found;
  const made = await make();
  await programCache.set(key, made);
  return made;
}

async function stage(folder: string, files: Iterable<[string, string | Uint8Array]>): Promise<void> {
  for (const [name, content] of files) {
    await mkdir(dirname(join(folder, name)), { recursive: true });
    await writeFile(join(folder, name), content);
  }
}

/** The generator's messages, with the files and lines of the originals. */
function generatorFault(printed: string, { files, main }: Sources): InputError {
  const names = [...printed.matchAll(/[\w.-]+\.(?:instr|comp)\b/g)].map(([name]) => name);
  const file = files.get(names.find((name) => files.has(name)) ?? main)!;
  const lines = printed
    .split('\n')
    .filter(
      (line) => /\w/.test(line) && !/^mcstas: \d+ Errors|^Warning|search path|installation and environment/.test(line),
    )
    .map((line) =>
      line.replace(/(line (?:[\w.-]+:)?|\.(?:instr|comp):)(\d+)/g, (_, before, n) => before + file.lines[n - 1]),
    );
  return new InputError(`${file.label}: McStas cannot read it:\n${lines.slice(0, 8).join('\n')}`);
}

async function generate(generator: string, sources: Sources, how: Invocation & { cwd: string }): Promise<string> {
  const words = ['--no-trace', '--no-main', '-o', 'generated.out', sources.main];
  const { succeeded, printed } = await runTool(generator, words, { ...how, env: { MCSTAS: how.cwd } });
  if (!succeeded) throw generatorFault(printed, sources);
  return readFile(join(how.cwd, 'generated.out'), 'utf8');
}

/** Of the flags that the sources' DEPENDENCY lines ask for, only macros are passed on. */
function macrosOf(generated: string, sources: Sources): string[] {
  const asked = /^ \* CFLAGS=(.*)/m.exec(generated)?.[1] ?? '';
  for (const [mark, library] of Object.entries(OUTSIDE_LIBRARIES)) {
    const user = [...sources.files.values()].find(
      ({ text, label }) => new RegExp(`DEPENDENCY.*${mark}`, 'i').test(text) && !SELDOM_USERS.test(label),
    );
    if (user && asked.includes(mark))
      throw new InputError(`${user.label} needs the library ${library}, which a compiled instrument cannot use`);
  }
  return asked.split(/\s+/).filter((flag) => /^-D\w+(=[\w.+-]*)?$/.test(flag) && !IGNORED_MACROS.test(flag));
}

/** The compiler lists the headers that it read, each after some dots. Its messages might quote one that is not allowed. */
function checkHeaders(printed: string, folder: string, compilersOwn: readonly string[], label: string): void {
  const headers = [...printed.matchAll(/^\.+ (.*)$/gm)].map(([, path]) => resolve(folder, path));
  const outside = headers.find(
    (path) => ![folder, ...compilersOwn].some((root) => path.startsWith(resolve(root) + sep)),
  );
  if (outside) throw new InputError(`${label}: its C includes ${outside}, which is outside the instrument's folder`);
}

function compilerFault(printed: string, label: string): InputError {
  const faults = [...printed.matchAll(/^(?:(.+?):(\d+):\d+|wasm-ld\S*): (?:fatal )?error: (.*)$/gm)].map(
    ([, file, line, message]) => (file ? `${file}, line ${line}: ${message}` : `${label}: ${message}`),
  );
  return new InputError(
    faults.length > 0 ? [...new Set(faults)].join('\n') : `${label}: Emscripten failed:\n${printed.slice(-2000)}`,
  );
}

async function build(sources: Sources, folder: string, { countsLosses, signal }: Compiling): Promise<Compiled> {
  const main = sources.files.get(sources.main)!;
  const [generator, compiler] = [findGenerator(), findCompiler()];
  if (!generator || !compiler)
    throw new InputError(
      `${main.label} must be compiled, which needs ${generator ? 'Emscripten' : 'McStas'}: ${HOW_TO_INSTALL}`,
    );
  const [forGenerator, forCompiler] = [join(folder, 'mcstas'), join(folder, 'c')];
  // Debian's Emscripten finds its own modules only this way.
  const how = { cwd: forCompiler, signal, env: { NODE_PATH: '/usr/share/nodejs' } };
  await stage(forCompiler, [['empty.c', '']]);
  const { printed: about } = await runTool(compiler, ['-v', '-E', 'empty.c'], how);
  const [version = '', major] = /clang version (\d+).*/.exec(about) ?? [];
  const ownHeaders = /search starts here:\n((?: .*\n)+)End of/.exec(about)?.[1].trim().split(/\n */) ?? [];
  async function emcc(words: string[], output: string): Promise<Uint8Array> {
    const { succeeded, printed } = await runTool(compiler!, [...words, '-o', output], how);
    checkHeaders(printed, forCompiler, ownHeaders, main.label);
    if (!succeeded) throw compilerFault(printed, main.label);
    return readFile(join(forCompiler, output));
  }

  await stage(
    forGenerator,
    [...sources.files].map(([name, { text }]) => [name, text]),
  );
  const generated = await generate(generator, sources, { cwd: forGenerator, signal });
  const [description, macros] = [describe(generated), macrosOf(generated, sources)];
  await stage(forCompiler, [
    ...[...sources.headers].map(([name, text]): [string, string] => [`headers/${name}`, text]),
    ...Object.entries(SUPPORT_FILES).map(([name, text]): [string, string] => [`support/${name}`, text]),
    ['support/NCrystal/ncrystal.h', SUPPORT_FILES['ncrystal.h']],
    ['support.cpp', SUPPORT_UNIT],
    ['instrument.c', adapt(generated, description, sources, countsLosses)],
  ]);
  const support = await cached(await digestOf('support', SUPPORT_FILES, COMMON_FLAGS, version), () =>
    emcc([...COMMON_FLAGS, '-std=c++20', '-fno-exceptions', '-c', 'support.cpp'], 'support.o'),
  );
  await stage(forCompiler, [['support.o', support]]);
  const sizes = [
    `-DISOBIT_COMPONENTS=${description.components.length}`,
    `-DISOBIT_FIRST_SPLIT=${description.firstSplit}`,
  ];
  const consent = Number(major) < 16 ? [CONSENT_TO_ZEROS] : [];
  await emcc(
    [...COMMON_FLAGS, ...C_FLAGS, ...consent, ...sizes, ...macros, '-iquote', 'headers', '-H', '-c', 'instrument.c'],
    'instrument.o',
  );
  const plain = await emcc([...LINK_FLAGS, 'support.o', 'instrument.o'], 'instrument.wasm');
  return { description, plain, guarded: guardStores(readModule(plain)) };
}

export async function compile(sources: Sources, how: Compiling): Promise<Compiled> {
  const texts = [...sources.files].map(([name, { text }]) => [name, text]);
  const key = await digestOf('instrument', BUILD, texts, [...sources.headers], how.countsLosses);
  const packed = await cached(key, async () => {
    how.note('Compiling the instrument. Later runs find it in the cache.');
    const folder = await mkdtemp(join(tmpdir(), 'isobit-instrument-'));
    try {
      return pack(await build(sources, folder, how));
    } finally {
      await rm(folder, { recursive: true, force: true });
    }
  });
  return unpack(packed) as Compiled;
}
