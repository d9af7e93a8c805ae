// What a benchmark script needs to take part in `make bench`. A script measures one backend, and gives each timing to `row`.
import { appendFileSync } from 'node:fs';
import { hasCard } from './measure.js';

export const backend = process.env.ISOBIT_BENCH_BACKEND ?? (hasCard() ? 'cuda' : 'wasm');
export const onCard = backend !== 'wasm';
/** WebAssembly is measured on one thread, like its peers. */
export const runOptions = onCard ? { backend } : { backend, threads: 1 };
export const runFlags = Object.entries(runOptions).flatMap(([name, value]) => [`--${name}`, value]);
/** Which of a measurement's times counts. */
export const clock = onCard ? 'wall' : 'cpu';

const jobs = process.argv.slice(2);
/** A job of the default set. */
export const wanted = (job) => jobs.length === 0 || jobs.includes(job);
/** A long job, which runs only on request. */
export const named = (job) => jobs.includes(job);

export function check(holds, what) {
  if (!holds) throw new Error(`wrong result: ${what}`);
}

/**
 * One line of a table.
 * - `job`: the command and its input. `holds`: whether the result was right. `seconds`: ours, by `clock`.
 * - `peer`: `{ name, seconds }` for the same job, or nothing where it is not installed. With `published: 'hardware'`
 *   the time is its authors', scaled to this job's size, and no ratio is given.
 * - `target`: `{ seconds }`, or `{ timesPeer }` for how many times faster than the peer.
 * - `work`: what the job cannot do without; see floors.js.
 * - `note`: detail for the log, such as the slowest engines.
 */
export function row({ job, holds, seconds, peer, target, work, note }) {
  check(holds, job);
  const beside = peer ? `; ${peer.name}: ${peer.seconds.toPrecision(3)} s` : '';
  console.error(`${job}: ${seconds.toPrecision(3)} s${beside}${note ? `\n  ${note}` : ''}`);
  const { ISOBIT_BENCH_ROWS } = process.env;
  if (ISOBIT_BENCH_ROWS) appendFileSync(ISOBIT_BENCH_ROWS, `${JSON.stringify({ job, seconds, peer, target, work })}\n`);
}
