// `isobit process` from files to MTZ: beside DIALS on the CPU, and on long sweeps on the card.
// Jobs: lysozyme on WebAssembly; cbf and hdf5 on the card. On request: dials, the long CBF sweep beside DIALS, which takes a quarter of an hour.
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { best, data, inputBytes, installed, isobit, scratch, slowestEngines, timed } from './support/measure.js';
import { clock, named, onCard, row, runFlags, wanted } from './support/rows.js';
import { LONG_SWEEPS, OPERATIONS, simulateFrames } from './support/sweeps.js';

const processed = (images) => best(3, () => isobit('processed', 'process', images, ...runFlags), clock);

/** Every pixel is decoded and stored; a fifth are searched for spots; each reflection has some 500 pixels, passed over twice. */
const workOf = ({ run, result }, pixels) => ({
  command: true,
  files: inputBytes(run),
  bytes: 8 * pixels,
  f32: pixels * (OPERATIONS.decode + OPERATIONS.spots / 5) + result.sweeps[0].predicted * 500 * 2 * 20,
  trips: 100,
});

/** DIALS integrates to `dMin`, as far as isobit did. */
function dials(files, dMin) {
  const steps = [
    ['dials.import', ...files],
    ['dials.find_spots', 'imported.expt', 'nproc=1'],
    ['dials.index', 'imported.expt', 'strong.refl'],
    ['dials.refine', 'indexed.expt', 'indexed.refl', 'scan_varying=False'],
    ['dials.integrate', 'refined.expt', 'refined.refl', 'nproc=1', `d_min=${dMin}`],
    ['dials.symmetry', 'integrated.expt', 'integrated.refl', 'output.html=None'],
    ['dials.scale', 'symmetrized.expt', 'symmetrized.refl', 'nproc=1', 'output.html=None'],
    ['dials.merge', 'scaled.expt', 'scaled.refl', 'output.html=None'],
  ];
  const times = steps.map((step) => timed(step).cpu);
  console.error(steps.map(([program], i) => `${program} ${times[i].toFixed(1)} s`).join(', '));
  return { name: 'DIALS', seconds: times.reduce((total, seconds) => total + seconds) };
}

const lysozyme = join(data, 'diffraction/simulated_lysozyme/images');
if (!onCard && wanted('lysozyme') && existsSync(lysozyme)) {
  const images = join(scratch, 'lysozyme');
  mkdirSync(images);
  const files = readdirSync(lysozyme).map((name) => {
    const path = join(images, name.replace(/\.gz$/, ''));
    writeFileSync(path, gunzipSync(readFileSync(join(lysozyme, name))));
    return path;
  });
  const ours = processed(images);
  row({
    job: '`process`: lysozyme, 100 frames of 0.3 Mpixel',
    holds: ours.result.overall.unique > 9500 && ours.result.overall.rMeas < 0.035,
    seconds: ours.cpu,
    peer: installed('dials.import') ? dials(files, 1.8) : undefined,
    target: { timesPeer: 20 },
    work: workOf(ours, 100 * 487 * 619),
    note: slowestEngines(ours.run),
  });
}

if (!onCard && named('dials')) {
  const images = simulateFrames(LONG_SWEEPS.cbf);
  const ours = processed(images);
  console.error(`isobit: ${ours.cpu.toFixed(1)} s`);
  row({
    job: `\`process\`: ${LONG_SWEEPS.cbf.title}`,
    holds: ours.result.lattice === 'tP' && ours.result.overall.ccHalf > 0.99,
    seconds: ours.cpu,
    peer: dials([images], ours.result.sweeps[0].dMin),
    work: workOf(ours, LONG_SWEEPS.cbf.pixels),
    note: slowestEngines(ours.run),
  });
  rmSync(images, { recursive: true });
}

for (const [format, sweep] of Object.entries(LONG_SWEEPS)) {
  if (!onCard || !wanted(format)) continue;
  const images = simulateFrames(sweep);
  const ours = processed(images);
  row({
    job: `\`process\`: ${sweep.title}`,
    holds: ours.result.lattice === 'tP' && ours.result.overall.ccHalf > 0.99,
    seconds: ours.wall,
    peer: format === 'hdf5' ? { name: 'XDS', seconds: (74 * 1800) / 2045, published: 'other hardware' } : undefined,
    target: { seconds: 3 },
    work: workOf(ours, sweep.pixels),
    note: slowestEngines(ours.run, 12),
  });
  rmSync(images, { recursive: true });
}
