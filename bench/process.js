// `isobit process` from files to MTZ: beside DIALS on the CPU, and on long sweeps on the card.
// Usage: node bench/process.js [dials] [memory] [cbf] [hdf5]
import assert from 'node:assert';
import { existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { best, data, hasCard, installed, isobit, scratch, slowestEngines, timed } from './support/measure.js';

const wanted = (job) => process.argv.length === 2 || process.argv.includes(job);
const lysozyme = join(data, 'diffraction/simulated_lysozyme/images');

if (wanted('dials') && existsSync(lysozyme)) {
  const images = join(scratch, 'lysozyme');
  mkdirSync(images);
  const files = readdirSync(lysozyme).map((name) => {
    const path = join(images, name.replace(/\.gz$/, ''));
    writeFileSync(path, gunzipSync(readFileSync(join(lysozyme, name))));
    return path;
  });
  const ours = best(3, () => isobit('ours', 'process', images, '--backend', 'wasm', '--threads', 1), 'cpu');
  assert(ours.result.overall.unique > 9500 && ours.result.overall.rMeas < 0.035);
  console.log(
    `simulated_lysozyme, WebAssembly: ${ours.cpu.toFixed(2)} CPU s, ${ours.wall.toFixed(2)} s (${slowestEngines(ours.run)})`,
  );
  if (installed('dials.import')) {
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
    const cpu = steps.reduce((total, step) => total + timed(step).cpu, 0);
    console.log(
      `simulated_lysozyme, DIALS: ${cpu.toFixed(1)} CPU s, ${(cpu / ours.cpu).toFixed(1)} times ours (target: 10)`,
    );
  } else console.log('DIALS is not on PATH');
}

if (wanted('memory')) {
  for (const frames of [30, 120]) {
    const sweep = isobit(
      'sweep',
      'simulate',
      'sweep',
      '--size',
      '1475,1679',
      '--cell',
      '20,25,30,90,90,90',
      '--distance',
      250,
      '--frames',
      frames,
    );
    const { mebibytes, cpu } = isobit('small', 'process', join(sweep.out, 'images'), '--backend', 'wasm');
    console.log(
      `${frames} frames of 2.5 Mpixel with few spots, WebAssembly: ${mebibytes.toFixed(0)} MiB at the peak, ${cpu.toFixed(1)} CPU s`,
    );
    rmSync(sweep.out, { recursive: true });
  }
}

const CRYSTAL = ['--cell', '79.1,79.1,38,90,90,90', '--space-group', 'P43212', '--mosaicity', 0.06, '--beam-stop', 25];
const LONG = {
  cbf: { target: 3, flags: ['--size', '1475,1679', '--frames', 900, '--oscillation', 0.2, '--distance', 190] },
  hdf5: {
    target: 5,
    flags: [
      '--size',
      '2068,2162',
      '--frames',
      1800,
      '--oscillation',
      0.1,
      '--pixel-size',
      0.075,
      '--distance',
      115,
      '--background',
      0.5,
    ],
  },
};
for (const [format, { target, flags }] of Object.entries(LONG)) {
  if (!wanted(format) || !hasCard()) continue;
  const sweep = isobit('sweep', 'simulate', 'sweep', ...CRYSTAL, ...flags, '--format', format, '--backend', 'cuda');
  const { wall, result, run } = best(3, () =>
    isobit('long', 'process', join(sweep.out, 'images'), '--backend', 'cuda'),
  );
  assert(result.lattice === 'tP' && result.overall.ccHalf > 0.99);
  console.log(
    `${sweep.result.frames} frames of ${flags[1]} pixels, ${format}, ${run.backend.device}: ${wall.toFixed(2)} s (target: ${target}), ${result.sweeps[0].predicted} reflections`,
  );
  console.log(`  ${slowestEngines(run, 12)}`);
  rmSync(sweep.out, { recursive: true });
}
