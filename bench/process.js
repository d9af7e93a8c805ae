// `isobit process` from files to MTZ: beside DIALS on the CPU, and on long sweeps on the card.
// Jobs: lysozyme on WebAssembly; cbf and hdf5 on the card.
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { best, data, inputBytes, installed, isobit, scratch, slowestEngines, timed } from './support/measure.js';
import { clock, onCard, row, runFlags, wanted } from './support/rows.js';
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

function dials(files) {
  const steps = [
    ['dials.import', ...files],
    ['dials.find_spots', 'imported.expt', 'nproc=1'],
    ['dials.index', 'imported.expt', 'strong.refl'],
    ['dials.refine', 'indexed.expt', 'indexed.refl', 'scan_varying=False'],
    ['dials.integrate', 'refined.expt', 'refined.refl', 'nproc=1', 'd_min=1.8'],
    ['dials.symmetry', 'integrated.expt', 'integrated.refl', 'output.html=None'],
    ['dials.scale', 'symmetrized.expt', 'symmetrized.refl', 'nproc=1', 'output.html=None'],
    ['dials.merge', 'scaled.expt', 'scaled.refl', 'output.html=None'],
  ];
  return { name: 'DIALS', seconds: steps.reduce((total, step) => total + timed(step).cpu, 0) };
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
    peer: installed('dials.import') ? dials(files) : undefined,
    target: { timesPeer: 20 },
    work: workOf(ours, 100 * 487 * 619),
    note: slowestEngines(ours.run),
  });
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
