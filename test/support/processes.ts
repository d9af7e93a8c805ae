import { spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../../', import.meta.url));

/** Starts a program. `finished` gives its status, signal and output. */
export function start(program, args, { env, ...options } = {}) {
  const child = spawn(program, args, { ...options, env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr']) child[name].on('data', (text) => (output[name] += text));
  const finished = new Promise((resolve, reject) =>
    child.on('error', reject).on('close', (status, signal) => resolve({ status, signal, ...output })),
  );
  return { child, output, finished };
}

export const run = (program, args, options) => start(program, args, options).finished;

export const isobit = (args, options) => run(process.execPath, [`${ROOT}dist/cli/isobit.cjs`, ...args], options);

// Linux only. A zombie counts as gone: it holds nothing, and a container may have no one to reap it.
function statusOf(pid) {
  try {
    const [, name, state, parent] = /\((.*)\) (\S) (\d+)/.exec(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    return state === 'Z' ? undefined : { name, parent: Number(parent) };
  } catch {
    return undefined;
  }
}

export const isRunning = (pid) => statusOf(pid) !== undefined;

/** The sidecars that a process has started. */
export const sidecarsOf = (parent = process.pid) =>
  readdirSync('/proc')
    .map(Number)
    .filter((pid) => pid && statusOf(pid)?.parent === parent && statusOf(pid)?.name.startsWith('isobit-'));

/** The arguments of a simulated sweep that takes a second or two to process. */
export const TINY_SWEEP = 'simulate sweep --frames 12 --oscillation 1 --size 256,256'.split(' ');
