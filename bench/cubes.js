// `isobit find-sources` and `simulate cube`: beside SoFiA-2 on the CPU, and on a long cube on the card.
// Jobs: simulate, search, and weighted on WebAssembly; long on the card. On request: troubled, clean and discs, which
// each count the galaxies found in ten cubes; errors, which gives the widths of the pulls; and memory, which searches 6.4 GB.
// SEED is the first seed of those campaigns.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { CAMPAIGNS, score } from './support/cube-campaign.js';
import { MEASURES, POPULATIONS, populatedSky, pullsOf } from './support/cube-pulls.js';
import { longCube, PART_VOXELS } from './support/long-cube.js';
import { best, inputBytes, installed, isobit, scratch, slowestEngines } from './support/measure.js';
import { check, clock, named, onCard, row, runFlags, wanted } from './support/rows.js';
import { sofia } from './support/sofia.js';

const FIRST_SEED = Number(process.env.SEED ?? 101);
const VOXELS = 256 * 256 * 512;
const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

const simulated = (seed, ...flags) => isobit('cube', 'simulate', 'cube', '--seed', seed, ...flags);
const searched = (cube, ...flags) => isobit('found', 'find-sources', cube, ...flags);

/**
 * The noise must be known before the filters run, so a cube that is not held is read twice. A voxel meets 92 taps of
 * a product and a sum each, and takes some 40 operations to decode, model, standardise and compare; so does its weight.
 */
const workOf = ({ run }, voxels, sources = 1) => ({
  command: true,
  files: 2 * inputBytes(run),
  bytes: 8 * sources * voxels,
  f32: sources * voxels * (2 * 92 + 40),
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
  const peer =
    installed('sofia') && ['search', 'weighted'].some(wanted) ? sofia(cube, { 'input.weights': weights }) : undefined;
  for (const [job, what, ...flags] of [
    ['search', '256 × 256 × 512 voxels', '--cubelets', 'none'],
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
      target: { timesPeer: job === 'search' ? 4 : 3 },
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

function summary(name, scores) {
  const total = (key) => scores.reduce((sum, each) => sum + each[key], 0);
  const ratio = median(scores.flatMap(({ strong }) => strong.map(([galaxy, source]) => source.flux / galaxy.flux)));
  const reliability = total('real') / total('listed');
  console.error(
    `  ${name}: ${total('found')} galaxies; ${total('real')} of ${total('listed')} sources real (${(100 * reliability).toFixed(1)}%); median flux over truth above S/N 8 ${ratio.toFixed(3)}; ${total('cpu').toFixed(1)} s`,
  );
  return { found: total('found'), reliability, ratio };
}

for (const [name, cubeOf] of Object.entries(CAMPAIGNS).filter(([each]) => named(each))) {
  const [ours, theirs] = [[], []];
  for (let seed = FIRST_SEED; seed < FIRST_SEED + 10; seed++) {
    const { cube, truth, settings, names = [] } = cubeOf(seed);
    const { result, cpu } = searched(cube, '--cubelets', 'none', ...runFlags);
    ours.push({ cpu, ...score(result.catalogue, truth) });
    const peer = installed('sofia') && sofia(cube, settings);
    if (peer) theirs.push({ cpu: peer.cpu, ...score(peer.sources, truth) });
    console.error(
      `${name} ${seed}: ${ours.at(-1).found} galaxies, SoFiA-2 ${theirs.at(-1)?.found ?? 'absent'}. ${names.join(', ')}`,
    );
  }
  const { found, reliability, ratio } = summary('isobit', ours);
  const peerFound = theirs.length > 0 ? summary('SoFiA-2', theirs).found : 0;
  check(reliability >= 0.99 && Math.abs(ratio - 1) <= 0.05, `the ${name} cubes' reliability or fluxes`);
  check(found >= 1.2 * peerFound, `under 20% more galaxies than SoFiA-2 in the ${name} cubes`);
}

/** Beyond this a galaxy was not mismeasured but mistaken, as when one of its horns is lost in the noise. */
const OUTLYING_PULL = 4;
/** About the truth, so that a bias counts too. */
const widthsOf = (pulls) =>
  MEASURES.map((_, i) => Math.sqrt(pulls.reduce((sum, each) => sum + each[i] ** 2, 0) / pulls.length));
const listed = (widths) => MEASURES.map((key, i) => `${key} ${widths[i].toFixed(2)}`).join(', ');

if (named('errors'))
  for (const [n, [name, addGalaxy]] of Object.entries(POPULATIONS).entries()) {
    const pulls = [false, true].flatMap((correlated) => {
      const sky = populatedSky(addGalaxy, FIRST_SEED + 2 * n + Number(correlated), correlated);
      writeFileSync(join(scratch, 'pulls.fits'), sky.fits());
      return pullsOf(
        searched(join(scratch, 'pulls.fits'), '--cubelets', 'none', ...runFlags).result.catalogue,
        sky.truth,
      );
    });
    const core = pulls.filter((each) => each.every((pull) => Math.abs(pull) < OUTLYING_PULL));
    const widths = widthsOf(core);
    console.error(`${name}, ${pulls.length} found: ${listed(widthsOf(pulls))}`);
    console.error(`  without ${pulls.length - core.length} that have a pull over ${OUTLYING_PULL}: ${listed(widths)}`);
    check(core.length >= 0.95 * pulls.length, `the outliers of ${name}`);
    // So many pulls give their width to 5%.
    check(
      widths.every((width) => Math.abs(width - 1) < 0.25),
      `the pulls of ${name}`,
    );
  }
