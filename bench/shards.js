// What a shard and a gather cost beside one run, and that shards and several sidecars give its bytes.
// Usage: node bench/shards.js [cpu] [card] [devices]
import assert from 'node:assert';
import { readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { longCube } from './support/long-cube.js';
import { hasCard, isobit, scratch, timed } from './support/measure.js';

const wanted = (job) => process.argv.length === 2 || process.argv.includes(job);
const CLI = fileURLToPath(new URL('../dist/cli/isobit.cjs', import.meta.url));
const mean = (values) => values.reduce((a, b) => a + b) / values.length;

function written(name, text) {
  writeFileSync(join(scratch, name), text);
  return join(scratch, name);
}

const guide = written(
  'guide.instr',
  `DEFINE INSTRUMENT guide()
TRACE
COMPONENT source = Source_simple(radius=0.03, dist=1.5, focus_xw=0.04, focus_yh=0.04, lambda0=4, dlambda=3) AT (0, 0, 0) ABSOLUTE
COMPONENT guide = Guide(w1=0.04, h1=0.04, l=20, m=2) AT (0, 0, 1.5) ABSOLUTE
COMPONENT beam = PSD_monitor(xwidth=0.05, yheight=0.05, nx=100, ny=100) AT (0, 0, 21.6) ABSOLUTE
COMPONENT spectrum = L_monitor(xwidth=0.05, yheight=0.05, Lmin=1, Lmax=7, nL=200) AT (0, 0, 21.7) ABSOLUTE
END
`,
);

/** The shards run one after another, so that each has the machine to itself. `clock` is "wall" or "cpu". */
function inShards(title, words, machine, count, clock) {
  const single = isobit('single', ...words, ...machine);
  const folder = join(scratch, `${words[0]}-${machine[1]}-parts`);
  const shards = Array.from({ length: count }, (_, i) => {
    const times = timed([process.execPath, CLI, ...words, ...machine, '--shard', `${i}/${count}`, '--out', folder]);
    const { pieces, engines, inputs } = JSON.parse(readFileSync(join(folder, `part-${i}-of-${count}.json`), 'utf8'));
    const total = (list, key) => list.reduce((sum, item) => sum + item[key], 0);
    const read = inputs.flatMap(({ chunks }) => chunks).reduce((sum, { sha256 }) => sum + sha256.length * 2 ** 16, 0);
    return { ...times, bytes: total(pieces, 'size'), engines: total(engines, 'seconds'), read };
  });
  const gathered = isobit('gathered', 'gather', folder, ...machine);
  assert.deepEqual(gathered.run.outputs, single.run.outputs);
  // With a new time on the input, the gather digests all of it.
  utimesSync(words[1], new Date(), new Date());
  const digesting = isobit('gathered', 'gather', folder, ...machine);
  for (const { run } of [gathered, digesting]) assert.deepEqual(run.inputs, single.run.inputs);
  const each = (key, unit = 1) => shards.map((shard) => (shard[key] / unit).toFixed(2)).join(', ');
  console.log(`${title}, ${single.run.backend.device}, ${clock} seconds: one run ${single[clock].toFixed(2)}`);
  console.log(`  shards ${each(clock)}, of which engines ${each('engines')}; read ${each('read', 1e9)} GB`);
  console.log(
    `  a part ${(mean(shards.map(({ bytes }) => bytes)) / 1e6).toFixed(2)} MB; gather ${gathered[clock].toFixed(2)}, or ${digesting[clock].toFixed(2)} if it digests the input`,
  );
  return single;
}

function onDevices(words, backend, single = isobit('single', ...words, '--backend', backend)) {
  const times = ['0,0', '0,0,0'].map((devices) => {
    const { run, wall } = isobit('spread', ...words, '--backend', backend, '--devices', devices);
    assert.deepEqual(run.outputs, single.run.outputs);
    return wall.toFixed(2);
  });
  console.log(
    `${words[0]}: the same bytes on 1, 2 and 3 ${backend} sidecars, in ${single.wall.toFixed(2)}, ${times.join(', ')} s`,
  );
}

const search = (cube) => ['find-sources', cube, '--cubelets', 'none'];

if (wanted('cpu')) {
  const machine = ['--backend', 'wasm', '--threads', 1];
  // The first run compiles the instrument.
  isobit('single', 'trace', guide, '--rays', 1, ...machine);
  inShards('4 × 10⁷ rays', ['trace', guide, '--rays', 4e7], machine, 4, 'cpu');
  const { out } = isobit('sky', 'simulate', 'cube', '--size', '160,160,3072');
  inShards('160 × 160 × 3072 voxels', search(join(out, 'cube.fits')), machine, 4, 'cpu');
}

if (wanted('card') && hasCard()) {
  const machine = ['--backend', 'cuda'];
  const [cube, rays] = [search(longCube(16, 'cuda')), ['trace', guide, '--rays', 1e10]];
  const found = inShards('1024 × 1024 × 2048 voxels', cube, machine, 4, 'wall');
  isobit('single', 'trace', guide, '--rays', 1, ...machine);
  const traced = inShards('10¹⁰ rays', rays, machine, 4, 'wall');
  onDevices(cube, 'cuda', found);
  onDevices(rays, 'cuda', traced);
}

if (wanted('devices')) {
  const backend = hasCard() ? 'cuda' : 'native';
  const stills = '--size 256,256 --frames 600 --oscillation 0 --photons 5000 --mosaicity 0.2'.split(' ');
  const images = join(isobit('stills', 'simulate', 'sweep', ...stills, '--backend', backend).out, 'images');
  const line = written(
    'line.csv',
    `x,y\n${Array.from({ length: 9 }, (_, x) => `${x},${2 * x + Math.sin(7 * x)}\n`).join('')}`,
  );
  for (const words of [
    ['spots', images, '--finder', 'adaptive'],
    ['stills', images, '--cell', '58.1,58.1,41.3,90,90,90', '--space-group', 'P43212'],
    ['scan', line, '--formula', 'y ~ a*x + b', ...'--sigma 1 --grid a=1:3:8000 --grid b=-4:4:8000'.split(' ')],
    ['toys', '--pdf', 'gauss(x, m, s)', ...'--range x=-5:5 --param m=0 --param s=1:0.1:4 --events 1000'.split(' ')],
  ])
    onDevices(words, backend);
}
