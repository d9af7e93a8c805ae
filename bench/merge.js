// Symmetry, scaling and merging: beside DIALS on its own integrated intensities, and on ten million observations.
// Usage: node bench/merge.js [dials] [wasm] [cuda]
import assert from 'node:assert';
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { mergeObservations } from '../dist/diffraction/merging/merge.js';
import { makeObservations } from '../test/support/observations.js';
import { best, data, hasCard, installed, isobit, scratch, slowestEngines, timed } from './support/measure.js';

const wanted = (job) => process.argv.length === 2 || process.argv.includes(job);
const lysozyme = join(data, 'diffraction/simulated_lysozyme/images');

if (wanted('dials') && existsSync(lysozyme) && installed('dials.import')) {
  timed(['dials.import', ...readdirSync(lysozyme).map((name) => join(lysozyme, name))]);
  timed(['dials.find_spots', 'imported.expt', 'nproc=1']);
  timed(['dials.index', 'imported.expt', 'strong.refl', 'unit_cell=37.8,79.3,79.3,90,90,90', 'space_group=P1']);
  timed(['dials.integrate', 'indexed.expt', 'indexed.refl', 'nproc=1', 'd_min=1.8']);
  timed(['dials.export', 'integrated.expt', 'integrated.refl', 'mtz.hklout=integrated.mtz']);
  const theirs = [
    ['dials.symmetry', 'integrated.expt', 'integrated.refl', 'output.html=None'],
    ['dials.scale', 'symmetrized.expt', 'symmetrized.refl', 'nproc=1', 'output.html=None'],
    ['dials.merge', 'scaled.expt', 'scaled.refl', 'output.html=None'],
  ].reduce((total, step) => total + timed(step).cpu, 0);
  const { cpu, result } = best(
    3,
    () => isobit('ours', 'merge', 'integrated.mtz', '--backend', 'wasm', '--threads', 1),
    'cpu',
  );
  assert(result.symmetry.laueGroup === '4/mmm' && result.overall.rMeas < 0.035);
  console.log(
    `simulated_lysozyme: ${cpu.toFixed(2)} CPU s; DIALS ${theirs.toFixed(1)}, ${(theirs / cpu).toFixed(1)} times that (target: 10)`,
  );
} else if (wanted('dials')) console.log('The comparison needs DIALS on PATH, and the test data');

const backends = [...(wanted('wasm') ? ['wasm'] : []), ...(wanted('cuda') && hasCard() ? ['cuda'] : [])];
if (backends.length > 0) {
  const observations = await makeObservations({
    spaceGroup: 'P212121',
    cell: [150, 190, 220, 90, 90, 90],
    dMin: 1.7,
    frames: 3600,
    step: 0.1,
    anomalous: 0.01,
    effect: ({ z, inverseDSquared, direction: [u, v, w] }) =>
      (1 + 0.3 * Math.sin(z / 300)) * Math.exp(-0.001 * z * inverseDSquared + 0.1 * u * v + 0.05 * w * w),
  });
  const plain = { scaling: false, rejection: false, spaceGroup: 'P1', dMin: 1.7, formats: ['unmerged'] };
  await mergeObservations(observations, { ...plain, backend: backends.at(-1), out: join(scratch, 'input') });

  const digests = new Set();
  for (const backend of backends) {
    if (backend === 'cuda') {
      const start = performance.now();
      await mergeObservations(observations, { backend, formats: ['mtz'] });
      console.log(
        `cuda, from memory to merged.mtz, start-up included: ${((performance.now() - start) / 1000).toFixed(2)} s (target: 2)`,
      );
    }
    for (const formats of ['mtz', 'mtz,unmerged']) {
      const once = () => isobit('large', 'merge', 'input/unmerged.mtz', '--backend', backend, '--formats', formats);
      const { wall, cpu, mebibytes, result, run } = best(formats === 'mtz' && backend === 'cuda' ? 3 : 1, once);
      assert(result.spaceGroup === 'P 21 21 21' && Math.abs(result.errorModel.isa / 50 - 1) < 0.1);
      digests.add(run.outputs.find(({ name }) => name === 'merged.mtz').sha256);
      const targets = backend === 'wasm' ? ' (targets: 60 CPU s, 3072 MiB)' : formats === 'mtz' ? ' (target: 2 s)' : '';
      console.log(
        `${backend}, a file of ${result.rows.given} observations to ${formats}: ${wall.toFixed(2)} s, ${cpu.toFixed(1)} CPU s, ${mebibytes.toFixed(0)} MiB${targets}`,
      );
      console.log(`  ${slowestEngines(run, 12)}`);
    }
  }
  assert(digests.size === 1, 'the backends gave different bytes');
}
