// McStas's example instruments, and McStas itself as their peer.
import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { trace } from '../../dist/index.js';
import { findGenerator, findLibrary } from '../../dist/neutrons/compiled/build/node-tools.js';
import { SUPPORT_FILES } from '../../dist/neutrons/compiled/support.js';
import { scratch, timed } from './measure.js';

const USUAL_RAYS = 1e6;
const LEAST_COUNT = 1000;

export const median = (values) => values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];

/** Those that state a value, each with its first. */
export function examples() {
  const folder = join(findLibrary(), 'examples');
  const paths = readdirSync(folder, { recursive: true }).filter((path) => path.endsWith('.instr'));
  return paths.sort().flatMap((relative) => {
    const path = join(folder, relative);
    const [, words, detector, expected] =
      /%Example:(.*)Detector:(.*)_I=([\d.eE+-]+)/.exec(readFileSync(path, 'latin1')) ?? [];
    if (!detector) return [];
    return {
      path,
      name: basename(path, '.instr'),
      detector: detector.trim(),
      expected: Number(expected),
      assignments: (words.match(/(?<!\S)\w+=\S+/g) ?? []).map((word) => word.replaceAll('"', '')),
      gravity: /(^|\s)(-g|--gravit\w+)\b/.test(words) || undefined,
      rays: Number(/(?:-n ?|--ncount=)([\d.e]+)/.exec(words)?.[1] ?? USUAL_RAYS),
    };
  });
}

/** On WebAssembly, unless `more` says otherwise. */
export async function runExample({ path, assignments, gravity }, rays, more) {
  const [notes, started] = [[], performance.now()];
  const made = await trace({
    instrument: path,
    assignments,
    gravity,
    rays,
    backend: 'wasm',
    onNote: (note) => notes.push(note),
    ...more,
  });
  return { ...made, notes, seconds: (performance.now() - started) / 1000 };
}

export const differingFiles = (a, b) =>
  Object.keys({ ...a.files, ...b.files }).filter(
    (name) => name !== 'run.json' && !Buffer.from(a.files[name] ?? '').equals(Buffer.from(b.files[name] ?? '')),
  );

/** Gives the path of the program. */
export function buildPeer({ path }, folder = scratch) {
  const [library, program] = [findLibrary(), join(folder, basename(path, '.instr'))];
  const how = { cwd: dirname(path), stdio: 'ignore', env: { ...process.env, MCSTAS: library } };
  execFileSync(findGenerator(), ['--no-trace', '-I', join(library, 'examples'), '-o', `${program}.c`, path], how);
  // PowderN gets the same stand-in for NCrystal as in isobit.
  mkdirSync(join(folder, 'NCrystal'), { recursive: true });
  writeFileSync(join(folder, 'NCrystal/ncrystal.h'), SUPPORT_FILES['ncrystal.h']);
  const standIn = [`-I${folder}`, '-DISOBIT_IMPORT(name)=', '-Disobit_need_library=puts'];
  execFileSync(
    'gcc',
    ['-O2', '-DNDEBUG', '-w', ...standIn, `-I${dirname(path)}`, `${program}.c`, '-o', program, '-lm'],
    how,
  );
  return program;
}

/** The CPU time of a run of some seconds, and of one with hardly a ray. */
export function timePeer(program, { path, assignments, gravity }, leastSeconds = 1.5) {
  const out = join(scratch, 'peer');
  function runWith(rays) {
    rmSync(out, { recursive: true, force: true });
    const words = [...(gravity ? ['-g'] : []), ...(assignments.length > 0 ? assignments : ['-y'])];
    return timed(['env', `MCSTAS=${findLibrary()}`, program, '-n', rays, '-d', out, ...words], dirname(path));
  }
  const startSeconds = runWith(10).cpu;
  for (let rays = 2e4; ;) {
    const { cpu: seconds, stderr: printed } = runWith(rays);
    if (seconds - startSeconds >= leastSeconds) return { rays, seconds, startSeconds, printed };
    rays = Math.ceil(rays * Math.min(30, (1.4 * leastSeconds) / Math.max(seconds - startSeconds, 0.01)));
  }
}

/** For each monitor with enough rays, how far its first total lies from McStas's, in standard errors of the difference. */
export function deviationsFrom({ printed }, { monitors }) {
  return Object.entries(monitors).flatMap(([name, { intensity, error, count }]) => {
    const theirs = new RegExp(`^Detector: ${name}_I=(\\S+)`, 'm').exec(printed)?.[1];
    // McStas prints six digits. Its own error is too small after a SPLIT, so isobit's stands for both.
    return theirs && count >= LEAST_COUNT
      ? (intensity - theirs) / (Math.SQRT2 * error + 1e-5 * Math.abs(intensity)) || 0
      : [];
  });
}
