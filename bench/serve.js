// The memory of `isobit serve` over a thousand mixed jobs, some of which fail or are cancelled. Linux only.
// Usage: node bench/serve.js [BACKEND] [JOBS]
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { ServeClient } from '../test/support/serve-client.js';

const [backend = 'wasm', count = 1000] = process.argv.slice(2);
const example = (path) => fileURLToPath(new URL(`../examples/${path}`, import.meta.url));
const client = new ServeClient();
const run = (command, options, files) =>
  client.request({ op: 'run', command, options: { backend, ...options }, files });

async function simulated(command, options) {
  const { done } = await run(command, options);
  return Object.fromEntries(Object.entries(done.files).map(([name, bytes]) => [`in/${name}`, bytes]));
}
const sweep = await simulated('simulate sweep', { frames: 12, oscillation: 1, size: [256, 256] });
const crystal = await simulated('simulate crystal', { residues: 20 });
const cube = await simulated('simulate cube', { size: [48, 48, 64], galaxies: 3, widths: [3, 10] });
const events = await simulated('simulate events', { events: 2000 });
const decay = { data: example('fitting/decay.csv'), model: example('fitting/decay.model') };
const peak = { data: 'in/events.csv', pdf: 'gaussian(x, m, s)', range: 'x=0:10', param: ['m=5', 's=2:0.1:20'] };

function cancelled() {
  const options = { instrument: example('neutrons/guide.instr'), rays: 1e13, backend };
  const job = client.run('trace', options, ({ progress }) => progress?.done && client.cancel(job.id));
  return job;
}

/** A job is the first whose period divides its number. It must end with that error, or with none. */
const JOBS = [
  [100, () => run('process', { images: 'in/images' }, sweep)],
  [99, cancelled, 'AbortError'],
  [49, () => run('validate', { model: 'in/start.pdb', data: 'in/data.mtz' }, crystal)],
  [47, () => run('find-sources', { cube: 'in/cube.fits' }, cube)],
  // A number in a formula is compiled in, so each of these is a new program.
  [23, (i) => run('curve', { ...decay, formula: `rate ~ A*exp(-(time/tau)^${1 + i / 1e5}) + B` })],
  [7, () => run('fit', { ...peak, range: 'x=90:100' }, events), 'InputError'],
  [2, () => run('fit', peak, events)],
  [1, () => run('curve', decay)],
];

const megabytes = () =>
  Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${client.child.pid}/status`, 'utf8'))[1]) / 1024;
for (let i = 0, sizes = []; i < count; i++) {
  const [, job, expected] = JOBS.find(([period]) => i % period === 0);
  const { error } = await job(i);
  if (error?.name !== expected) throw new Error(`job ${i}: ${error?.message ?? 'it did not fail'}`);
  if (sizes.push(megabytes()) < 100) continue;
  console.log(`jobs to ${i + 1}: ${Math.min(...sizes).toFixed(0)} to ${Math.max(...sizes).toFixed(0)} MB`);
  sizes = [];
}
await client.close();
