// `isobit find-sources`: what it finds beside SoFiA-2 (as `sofia` on PATH), its speed, and its memory on long cubes.
// Usage: node bench/cubes.js [finding] [memory] [card]
import assert from 'node:assert';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { longCube } from './support/long-cube.js';
import { best, hasCard, installed, isobit, scratch, slowestEngines, timed } from './support/measure.js';

const wanted = (job) => process.argv.length === 2 || process.argv.includes(job);
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** A source is real if a galaxy is within its own size of it; each galaxy takes its nearest source. */
function score(sources, galaxies) {
  const distance = (s, g) =>
    Math.hypot((s.x - g.x) / (g.extent + 1), (s.y - g.y) / (g.extent + 1), (s.z - g.z) / (0.6 * g.width + 4));
  const inBox = (s, g) => ['x', 'y', 'z'].every((axis) => g[axis] >= s[`${axis}Min`] && g[axis] <= s[`${axis}Max`]);
  const claimed = new Map();
  for (const source of sources) {
    const galaxy = galaxies
      .filter((g) => distance(source, g) < 1 || inBox(source, g))
      .sort((a, b) => distance(source, a) - distance(source, b))[0];
    if (galaxy) claimed.set(galaxy, [...(claimed.get(galaxy) ?? []), source]);
  }
  const ratios = [...claimed].filter(([g]) => g.snr > 8).map(([g, [source]]) => source.flux / g.flux);
  return { listed: sources.length, real: [...claimed.values()].flat().length, found: claimed.size, ratios };
}

/** It is given the true weights, which isobit is not. */
function sofia(cube) {
  const settings = {
    'input.data': cube,
    'pipeline.threads': 1,
    'input.weights': cube.replace(/cube.fits$/, 'weights.fits'),
    'scaleNoise.enable': true,
    'scaleNoise.mode': 'spectral',
    'scfind.threshold': 3.8,
    'scfind.kernelsXY': '0, 4, 8',
    'scfind.kernelsZ': '0, 3, 7, 15, 31',
    'linker.radiusXY': 2,
    'linker.radiusZ': 2,
    'linker.minSizeXY': 3,
    'linker.minSizeZ': 3,
    'reliability.enable': true,
    'reliability.threshold': 0.9,
    'reliability.plot': false,
    'parameter.physical': true,
    'parameter.wcs': true,
    'output.directory': scratch,
    'output.filename': 'sofia',
    'output.overwrite': true,
  };

  writeFileSync(
    join(scratch, 'sofia.par'),
    Object.entries(settings)
      .map(([key, value]) => `${key} = ${value}\n`)
      .join(''),
  );
  const { cpu } = timed(['sofia', 'sofia.par']);
  const lines = readFileSync(join(scratch, 'sofia_cat.txt'), 'utf8').split('\n');
  const names = lines
    .find((line) => / x_min /.test(line))
    .slice(1)
    .trim()
    .split(/\s+/);
  const rows = lines
    .filter((line) => line.trim() && !line.startsWith('#'))
    .map((line) =>
      line
        .replace(/"[^"]*"/, '0')
        .trim()
        .split(/\s+/)
        .map(Number),
    );
  const key = (name) => (name === 'f_sum' ? 'flux' : name.replace(/_m/, 'M'));
  return { cpu, sources: rows.map((row) => Object.fromEntries(names.map((name, i) => [key(name), row[i]]))) };
}

if (wanted('finding')) {
  const runs = { isobit: [], 'SoFiA-2': [] };
  for (let seed = 1; seed <= Number(process.env.CUBES ?? 5); seed++) {
    const { out, result } = isobit('cube', 'simulate', 'cube', '--seed', seed);
    const ours = isobit(
      'found',
      'find-sources',
      join(out, 'cube.fits'),
      '--backend',
      'wasm',
      '--threads',
      1,
      '--cubelets',
      'none',
    );
    runs.isobit.push({ cpu: ours.cpu, ...score(ours.result.catalogue, result.galaxies) });
    if (seed === 1) console.log(slowestEngines(ours.run));
    if (!installed('sofia')) continue;
    const peer = sofia(join(out, 'cube.fits'));
    runs['SoFiA-2'].push({ cpu: peer.cpu, ...score(peer.sources, result.galaxies) });
  }
  for (const [name, all] of Object.entries(runs)) {
    const total = (key) => all.reduce((sum, run) => sum + run[key], 0);
    if (all.length === 0) console.log(`${name} is not on PATH`);
    else
      console.log(
        `${name}: ${total('found')} of ${100 * all.length} galaxies; ${total('real')} of ${total('listed')} sources real; median flux over truth above S/N 8 ${median(all.flatMap(({ ratios }) => ratios)).toFixed(3)}; ${((33.55 * all.length) / total('cpu')).toFixed(1)} Mvoxel per CPU s`,
      );
  }
}

for (const [job, backend, repeats] of [
  ['memory', 'wasm', 12],
  ['card', 'cuda', 30],
]) {
  if (job === 'card' ? !(wanted(job) && hasCard()) : !process.argv.includes(job)) continue;
  const path = longCube(repeats, hasCard() ? 'cuda' : 'wasm');
  const { wall, mebibytes, result, run } = best(job === 'card' ? 2 : 1, () =>
    isobit('found', 'find-sources', path, '--backend', backend, '--cubelets', 'none'),
  );
  assert(result.sources > 8 * repeats);
  console.log(
    `${((repeats * 2 ** 29) / 1e9).toFixed(1)} GB, ${run.backend.device}: ${wall.toFixed(1)} s, ${((repeats * 2 ** 27) / wall / 1e9).toFixed(2)} Gvoxel/s, ${mebibytes.toFixed(0)} MiB, ${result.sources} sources`,
  );
  console.log(`  ${slowestEngines(run)}`);
}
