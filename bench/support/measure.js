// Runs programs as a user would, and times them.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('../..', import.meta.url));
export const data = process.env.ISOBIT_DATA ?? join(root, '../shared/data');
export const scratch = mkdtempSync(join(tmpdir(), 'isobit-bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

// Where this is set, Node spends 0.1 s of every start on certificates that no benchmark needs.
delete process.env.NODE_EXTRA_CA_CERTS;

export const installed = (program) => spawnSync('sh', ['-c', 'command -v "$0"', program]).status === 0;
export const hasCard = () => installed('nvidia-smi') && spawnSync('nvidia-smi').status === 0;

/** Wall and CPU seconds of a command, its threads and children included. */
export function timed(command, cwd = scratch) {
  const start = performance.now();
  const { status, stdout, stderr } = spawnSync('bash', ['-c', '"$@" >&2 && times', 'bash', ...command.map(String)], {
    cwd,
    encoding: 'utf8',
  });
  const wall = (performance.now() - start) / 1000;
  if (status !== 0) throw new Error(`${command.join(' ')} failed:\n${stderr}`);
  const cpu = [...stdout.matchAll(/(\d+)m([\d.]+)s/g)].reduce(
    (total, [, minutes, seconds]) => total + 60 * minutes + Number(seconds),
    0,
  );
  return { wall, cpu, stderr };
}

/** Runs an isobit command into a scratch folder. Gives its times, peak memory, result and run record. */
export const isobit = (name, ...args) => isobitUnder([], name, ...args);

/** The same, started by a program such as taskset. */
export const isobitUnder = (wrapper, name, ...args) => isobitOf(root, wrapper, name, ...args);

/** The same, with the command of any built checkout. */
export function isobitOf(checkout, wrapper, name, ...args) {
  const out = join(scratch, name);
  const peak = 'data:text/javascript,process.on("exit",()=>console.error("peak",process.resourceUsage().maxRSS))';
  const times = timed([
    ...wrapper,
    process.execPath,
    '--import',
    peak,
    join(checkout, 'dist/cli/isobit.cjs'),
    ...args,
    '--out',
    out,
    '--quiet',
  ]);
  const [result, run] = ['result.json', 'run.json'].map((file) => JSON.parse(readFileSync(join(out, file), 'utf8')));
  return {
    ...times,
    mebibytes:
      Number(
        times.stderr
          .match(/^peak (\d+)$/gm)
          .at(-1)
          .slice(5),
      ) / 1024,
    out,
    result,
    run,
  };
}

/** The fastest of a few runs. */
export const best = (count, run, key = 'wall') => Array.from({ length: count }, run).sort((a, b) => a[key] - b[key])[0];

export const slowestEngines = ({ engines }, count = 8) =>
  engines
    .toSorted((a, b) => b.seconds - a.seconds)
    .slice(0, count)
    .map(({ name, seconds }) => `${name} ${seconds.toFixed(2)}`)
    .join(', ');

export const inputBytes = ({ inputs }) => inputs.reduce((total, { size }) => total + size, 0);
