// `make bench`: runs each area's script on each backend here, and prints a table for WebAssembly and one for the card.
// Usage: node bench/run.js [--backend wasm|cuda] [AREA[:JOB,JOB]]...
import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { cpus } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { ratesOf } from './support/floors.js';
import { hasCard, scratch } from './support/measure.js';
import { speedTable } from './support/tables.js';

const AREAS = [
  'process',
  'live',
  'images',
  'stills',
  'merge',
  'models',
  'refine',
  'structures',
  'fits',
  'limits',
  'grids',
  'nested',
  'cubes',
  'neutrons',
];
const { values, positionals } = parseArgs({ options: { backend: { type: 'string' } }, allowPositionals: true });

// An interrupt ends the area that is running, and the rows so far are still printed.
let interrupted = false;
for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});

function rowsOf(backend) {
  const path = join(scratch, `${backend}.jsonl`);
  writeFileSync(path, '');
  for (const request of positionals.length > 0 ? positionals : AREAS) {
    if (interrupted) break;
    const [area, ...jobs] = request.split(/[:,]/);
    const { status, signal } = spawnSync(
      process.execPath,
      [fileURLToPath(new URL(`${area}.js`, import.meta.url)), ...jobs],
      { stdio: ['ignore', 2, 2], env: { ...process.env, ISOBIT_BENCH_BACKEND: backend, ISOBIT_BENCH_ROWS: path } },
    );
    if (status === 0) continue;
    interrupted = signal === 'SIGINT' || signal === 'SIGTERM';
    console.error(`${interrupted ? 'INTERRUPTED' : 'FAILED'}: ${request} on ${backend}`);
    process.exitCode = 1;
  }
  return readFileSync(path, 'utf8').split('\n').slice(0, -1).map(JSON.parse);
}

function headingOf(backend) {
  const processor = cpus()[0].model.trim();
  if (backend === 'wasm')
    return `WebAssembly, in CPU seconds on one thread (${processor}, Node ${process.versions.node})`;
  const card = spawnSync('nvidia-smi', ['--query-gpu=name', '--format=csv,noheader'], { encoding: 'utf8' }).stdout;
  return `${card?.split('\n')[0] ?? backend}, in wall seconds (${cpus().length} cores of ${processor}); the floors are an H100's`;
}

const tables = [];
for (const backend of values.backend ? [values.backend] : ['wasm', ...(hasCard() ? ['cuda'] : [])]) {
  const rates = await ratesOf(backend);
  tables.push(`${headingOf(backend)}:\n\n${speedTable(rowsOf(backend), rates)}`);
}
if (!values.backend && !hasCard()) tables.push('There is no card here, so the table for the GPU is left out.');
console.log(tables.join('\n\n'));
