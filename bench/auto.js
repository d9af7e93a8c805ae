// What `auto` loses against the better backend, on jobs around the size at which it turns to the card.
// Usage: node bench/auto.js [--threads N] [--scales 0.4,2.5] [COMMAND]...
import { parseArgs } from 'node:util';
import { hasCard, isobit } from './support/measure.js';
import { check } from './support/rows.js';
import { duration, table } from './support/tables.js';
import { workloads } from './support/workloads.js';

const options = { threads: { type: 'string' }, scales: { type: 'string', default: '0.4,2.5' } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
if (!hasCard()) throw new Error('this needs a card');

const [rows, tried] = [[], new Set()];
for (const { name, size, args, holds } of await workloads(positionals))
  for (const scale of values.scales.split(',').map(Number)) {
    const line = [...(await args(scale)), ...(values.threads ? ['--threads', values.threads] : [])];
    const run = (backend) => {
      const times = isobit('auto', ...line, '--backend', backend);
      check(holds(times.result), name);
      // A run that had to fill the cache is repeated.
      const compiled = times.run.engines.some((engine) => engine.name === 'compiling' && engine.seconds > 0.1);
      const isFirst = !tried.has(name);
      tried.add(name);
      return compiled || isFirst ? isobit('auto', ...line, '--backend', backend) : times;
    };
    // `auto` is timed as the backend that it takes.
    const auto = run('auto');
    const { used, reason } = auto.run.backend;
    const [wasm, cuda] = ['wasm', 'cuda'].map((backend) => (backend === used ? auto : run(backend)).wall);
    rows.push([
      `\`${name}\`: ${size(scale)}`,
      duration(wasm),
      duration(cuda),
      used,
      (auto.wall / Math.min(wasm, cuda)).toFixed(2),
    ]);
    console.error(`${rows.at(-1).join('; ')} (${reason})`);
  }
console.log(table(['Job', 'WebAssembly', 'CUDA', '`auto` takes', '`auto` ÷ the better'], rows));
