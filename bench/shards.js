// What a shard and a gather cost beside one run, and that shards and several sidecars give its bytes.
// Jobs: cost, and on request devices. It prints the table of shards, which has no peers or floors.
import assert from 'node:assert';
import { readFileSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { longCube } from './support/long-cube.js';
import { isobit, scratch, timed } from './support/measure.js';
import { clock, named, onCard, runFlags, wanted } from './support/rows.js';

const CLI = fileURLToPath(new URL('../dist/cli/isobit.cjs', import.meta.url));
const GUIDE = fileURLToPath(new URL('../examples/neutrons/guide.instr', import.meta.url));
const SHARDS = 4;
const mean = (values) => values.reduce((a, b) => a + b) / values.length;

function written(name, text) {
  writeFileSync(join(scratch, name), text);
  return join(scratch, name);
}

/** The shards run one after another, so that each has the machine to itself. */
function inShards(title, words) {
  const single = isobit('single', ...words, ...runFlags);
  const folder = join(scratch, `${words[0]}-parts`);
  const shards = Array.from({ length: SHARDS }, (_, i) => {
    const times = timed([process.execPath, CLI, ...words, ...runFlags, '--shard', `${i}/${SHARDS}`, '--out', folder]);
    const { pieces, engines, inputs } = JSON.parse(readFileSync(join(folder, `part-${i}-of-${SHARDS}.json`), 'utf8'));
    const total = (list, key) => list.reduce((sum, item) => sum + item[key], 0);
    const read = inputs.flatMap(({ chunks }) => chunks).reduce((sum, { sha256 }) => sum + sha256.length * 2 ** 16, 0);
    return { ...times, bytes: total(pieces, 'size'), engines: total(engines, 'seconds'), read };
  });
  const gathered = isobit('gathered', 'gather', folder, ...runFlags);
  assert.deepEqual(gathered.run.outputs, single.run.outputs);
  // With a new time on the input, the gather digests all of it.
  utimesSync(words[1], new Date(), new Date());
  const digesting = isobit('gathered', 'gather', folder, ...runFlags);
  for (const { run } of [gathered, digesting]) assert.deepEqual(run.inputs, single.run.inputs);
  const each = (key, unit = 1) => (mean(shards.map((shard) => shard[key])) / unit).toFixed(2);
  const cells = [title, single[clock].toFixed(2), each(clock), each('engines'), each('read', 1e9), each('bytes', 1e6)];
  console.log(`| ${[...cells, gathered[clock].toFixed(2), digesting[clock].toFixed(2)].join(' | ')} |`);
}

function onDevices(words, backend) {
  const single = isobit('single', ...words, '--backend', backend);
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

const shortCube = () => join(isobit('sky', 'simulate', 'cube', '--size', '160,160,3072').out, 'cube.fits');

if (wanted('cost')) {
  // A copy, as its time is changed.
  const guide = written('guide.instr', readFileSync(GUIDE));
  // The first run compiles the instrument.
  isobit('single', 'trace', guide, '--rays', 1, ...runFlags);
  console.log(
    `| Job, in ${clock} seconds | One run | A shard of ${SHARDS} | Its engines | GB read | Its part, MB | The gather | If it digests the input |\n${'|---'.repeat(8)}|`,
  );
  if (onCard) {
    inShards('10¹⁰ rays', ['trace', guide, '--rays', 1e10]);
    inShards('1024 × 1024 × 2048 voxels', search(longCube(16)));
  } else {
    inShards('4 × 10⁷ rays', ['trace', guide, '--rays', 4e7]);
    inShards('160 × 160 × 3072 voxels', search(shortCube()));
  }
}

if (named('devices')) {
  const backend = onCard ? 'cuda' : 'native';
  const stills = '--size 256,256 --frames 600 --oscillation 0 --photons 5000 --mosaicity 0.2'.split(' ');
  const images = join(isobit('stills', 'simulate', 'sweep', ...stills, '--backend', backend).out, 'images');
  const line = written(
    'line.csv',
    `x,y\n${Array.from({ length: 9 }, (_, x) => `${x},${2 * x + Math.sin(7 * x)}\n`).join('')}`,
  );
  for (const words of [
    search(shortCube()),
    ['trace', GUIDE, '--rays', 1e7],
    ['spots', images, '--finder', 'adaptive'],
    ['stills', images, '--cell', '58.1,58.1,41.3,90,90,90', '--space-group', 'P43212'],
    ['scan', line, '--formula', 'y ~ a*x + b', ...'--sigma 1 --grid a=1:3:8000 --grid b=-4:4:8000'.split(' ')],
    ['toys', '--pdf', 'gauss(x, m, s)', ...'--range x=-5:5 --param m=0 --param s=1:0.1:4 --events 1000'.split(' ')],
  ])
    onDevices(words, backend);
}
