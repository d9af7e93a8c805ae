// How time and memory grow at ten times a job's size, and what a second thread gains, on WebAssembly.
// Usage: node bench/scaling.js [COMMAND]...
import { isobit } from './support/measure.js';
import { check } from './support/rows.js';
import { duration, figure, table } from './support/tables.js';
import { workloads } from './support/workloads.js';

const rows = [];
for (const { name, size, args, holds } of await workloads(process.argv.slice(2))) {
  const run = (line, threads) => {
    const times = isobit('scaling', ...line, '--backend', 'wasm', '--threads', threads);
    check(holds(times.result), name);
    return times;
  };
  const usual = await args(1);
  // The first run compiles the model.
  const [, small] = [run(usual, 1), run(usual, 1)];
  const tenfold = await args(10);
  const [two, one] = [run(tenfold, 2), run(tenfold, 1)];
  check(JSON.stringify(one.run.outputs) === JSON.stringify(two.run.outputs), `${name} differs on two threads`);
  const cost = ({ wall, mebibytes }) => `${duration(wall)}, ${figure(mebibytes)} MiB`;
  rows.push([
    `\`${name}\`: ${size(1)}`,
    cost(small),
    cost(one),
    figure(one.wall / small.wall),
    (one.wall / two.wall).toFixed(2),
  ]);
  console.error(rows.at(-1).join('; '));
}
console.log(table(['Job', 'One thread', 'Ten times the size', 'Time grows', 'Two threads gain'], rows));
