// `isobit find-sources` and `simulate cube`: beside SoFiA-2 on the CPU, and on a long cube on the card.
// Jobs: simulate, search, and weighted on WebAssembly; long on the card. On request: finding, which counts the galaxies
// found in ten cubes, and memory, which searches 6.4 GB.
import { join } from 'node:path';
import { longCube, PART_VOXELS } from './support/long-cube.js';
import { best, inputBytes, installed, isobit, slowestEngines } from './support/measure.js';
import { check, clock, named, onCard, row, runFlags, wanted } from './support/rows.js';
import { sofia } from './support/sofia.js';

const VOXELS = 256 * 256 * 512;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** A source is real if its centroid is within a galaxy's own size of that galaxy, which then counts as found. */
function score(sources, galaxies) {
  const distance = (s, g) =>
    Math.hypot((s.x - g.x) / (g.extent + 1), (s.y - g.y) / (g.extent + 1), (s.z - g.z) / (0.6 * g.width + 4));
  const pairs = sources
    .map((source) => [galaxies.toSorted((a, b) => distance(source, a) - distance(source, b))[0], source])
    .filter(([galaxy, source]) => distance(source, galaxy) < 1);
  const found = [...new Map(pairs)];
  const ratios = found.filter(([{ snr }]) => snr > 8).map(([galaxy, source]) => source.flux / galaxy.flux);
  return { listed: sources.length, real: pairs.length, found: found.length, ratios };
}

const simulated = (seed, ...flags) => isobit('cube', 'simulate', 'cube', '--seed', seed, ...flags);
const searched = (cube, ...flags) => isobit('found', 'find-sources', cube, ...flags);

/**
 * The noise must be known before the filters run, so the input is read twice. A voxel meets 186 taps of a product and a
 * sum each, and takes some 30 operations to decode, standardise and compare; so does its weight.
 */
const workOf = ({ run }, voxels, sources = 1) => ({
  command: true,
  files: 2 * inputBytes(run),
  bytes: 8 * sources * voxels,
  f32: sources * voxels * (2 * 186 + 30),
  trips: 10,
});

if (!onCard && ['simulate', 'search', 'weighted'].some(wanted)) {
  const made = best(2, () => simulated(1, ...runFlags), clock);
  const [cube, weights] = ['cube.fits', 'weights.fits'].map((name) => join(made.out, name));
  if (wanted('simulate'))
    row({
      job: '`simulate cube`: 256 × 256 × 512 voxels',
      holds: made.result.galaxies.length === 100,
      seconds: made.cpu,
      // Half a block of Philox and half a polar pair a voxel, and 22 taps.
      work: { command: true, files: 8 * VOXELS, bytes: 8 * VOXELS, f32: VOXELS * (50 + 20 + 44) },
      note: slowestEngines(made.run),
    });
  const peer = installed('sofia') && ['search', 'weighted'].some(wanted) ? sofia(cube) : undefined;
  for (const [job, what, ...flags] of [
    ['search', '256 × 256 × 512 voxels, 15 filters', '--cubelets', 'none'],
    ['weighted', 'the same with weights and cubelets', '--weights', weights],
  ]) {
    if (!wanted(job)) continue;
    const ours = best(3, () => searched(cube, ...flags, ...runFlags), clock);
    const { listed, real } = score(ours.result.catalogue, made.result.galaxies);
    row({
      job: `\`find-sources\`: ${what}`,
      holds: real > 50 && listed - real < 3,
      seconds: ours.cpu,
      peer: peer && { name: 'SoFiA-2', seconds: peer.cpu },
      target: { timesPeer: 3 },
      work: workOf(ours, VOXELS, job === 'weighted' ? 2 : 1),
      note: slowestEngines(ours.run),
    });
  }
}

if (onCard ? wanted('long') : named('memory')) {
  const repeats = onCard ? 30 : 12;
  const [path, voxels] = [longCube(repeats), repeats * PART_VOXELS];
  for (const [what, ...flags] of [['', '--cubelets', 'none'], ...(onCard ? [[', with cubelets']] : [])]) {
    const ours = best(onCard ? 2 : 1, () => searched(path, ...flags, ...runFlags));
    check(onCard || ours.mebibytes < 2048, 'it took over 2 GiB');
    row({
      job: `\`find-sources\`: 1024 × 1024 × ${128 * repeats} voxels, ${((4 * voxels) / 1e9).toFixed(1)} GB${what}`,
      holds: ours.result.sources >= 8 * repeats && ours.result.sources <= 11 * repeats,
      seconds: ours[clock],
      target: onCard ? { seconds: voxels / 0.7e9 } : undefined,
      work: workOf(ours, voxels),
      note: `${ours.result.sources} sources, ${ours.mebibytes.toFixed(0)} MiB; ${slowestEngines(ours.run)}`,
    });
  }
}

if (named('finding')) {
  const scores = { isobit: [], 'SoFiA-2': [] };
  for (let seed = 1; seed <= 10; seed++) {
    const { out, result } = simulated(seed);
    const cube = join(out, 'cube.fits');
    scores.isobit.push(score(searched(cube, '--cubelets', 'none').result.catalogue, result.galaxies));
    if (installed('sofia')) scores['SoFiA-2'].push(score(sofia(cube).sources, result.galaxies));
  }
  for (const [name, all] of Object.entries(scores).filter(([, { length }]) => length > 0)) {
    const total = (key) => all.reduce((sum, each) => sum + each[key], 0);
    console.error(
      `${name}: ${total('found')} of ${100 * all.length} galaxies; ${total('real')} of ${total('listed')} sources real; median flux over truth above S/N 8 ${median(all.flatMap(({ ratios }) => ratios)).toFixed(3)}`,
    );
  }
}
