// How time and memory grow at ten times a job's size, and what a second thread gains, on WebAssembly.
// Usage: node bench/scaling.js [--times 10] [--rounds 2] [COMMAND]...
import { readFileSync, rmSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { isobitUnder } from './support/measure.js';
import { check } from './support/rows.js';
import { duration, figure, table } from './support/tables.js';
import { workloads } from './support/workloads.js';

// With `--threads 1`, digests, writes and Node's compiler still use a second core, unless the process is held to one.
const [, core] = /^Cpus_allowed_list:\s*(\d+)/m.exec(readFileSync('/proc/self/status', 'utf8'));
const ON_ONE_CORE = ['taskset', '-c', core];

const options = { times: { type: 'string', default: '10' }, rounds: { type: 'string', default: '2' } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });

const rows = [];
for (const { name, size, args, holds } of await workloads(positionals)) {
  const run = (line, threads, wrapper = []) => {
    const times = isobitUnder(wrapper, 'scaling', ...line, '--backend', 'wasm', '--threads', threads);
    check(holds(times.result), name);
    rmSync(times.out, { recursive: true });
    return times;
  };
  const usual = await args(1);
  // The first run compiles the model.
  const [, small] = [run(usual, 1), run(usual, 1)];
  const large = await args(Number(values.times));
  const rounds = Array.from({ length: Number(values.rounds) }, () => [
    run(large, 1, ON_ONE_CORE),
    run(large, 1),
    run(large, 2),
  ]);
  const [held, one, two] = [0, 1, 2].map((way) => rounds.map((round) => round[way]).sort((a, b) => a.wall - b.wall)[0]);
  check(JSON.stringify(one.run.outputs) === JSON.stringify(two.run.outputs), `${name} differs on two threads`);
  const cost = ({ wall, mebibytes }) => `${duration(wall)}, ${figure(mebibytes)} MiB`;
  const gains = [one, held].map(({ wall }) => (wall / two.wall).toFixed(2));
  rows.push([`\`${name}\`: ${size(1)}`, cost(small), cost(one), figure(one.wall / small.wall), ...gains]);
  console.error(rows.at(-1).join('; '));
}
const columns = [
  'Job',
  'One thread',
  `${values.times} times the size`,
  'Time grows',
  'Two threads ÷ one',
  '÷ one, held to a core',
];
console.log(table(columns, rows));
