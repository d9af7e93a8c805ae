// Symmetry, scaling and merging: beside DIALS on its own integrated intensities, and on ten million observations.
// Jobs: lysozyme, large.
import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { best, data, inputBytes, installed, isobit, slowestEngines, timed } from './support/measure.js';
import { clock, onCard, row, runFlags, wanted } from './support/rows.js';
import { unmergedFile } from './support/unmerged.js';

/** Each observation is sorted, then passed over some 30 times by the symmetry tests and cycles of scaling: 32 bytes and 60 operations. */
const workOf = ({ run, result }) => ({
  command: true,
  files: inputBytes(run),
  bytes: 30 * 32 * result.rows.given,
  f64: 30 * 60 * result.rows.given,
  trips: 60,
});
const merged = (count, path) => best(count, () => isobit('merged', 'merge', path, ...runFlags), clock);

const lysozyme = join(data, 'diffraction/simulated_lysozyme/images');
if (!onCard && wanted('lysozyme') && existsSync(lysozyme) && installed('dials.import')) {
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
  const ours = merged(3, 'integrated.mtz');
  row({
    job: '`merge`: lysozyme, 33,000 observations',
    holds: ours.result.symmetry.laueGroup === '4/mmm' && ours.result.overall.rMeas < 0.035,
    seconds: ours.cpu,
    peer: { name: 'DIALS', seconds: theirs },
    target: { timesPeer: 10 },
    work: workOf(ours),
  });
}

if (wanted('large')) {
  const ours = merged(onCard ? 3 : 1, await unmergedFile(1));
  const { result, mebibytes } = ours;
  row({
    job: `\`merge\`: ${(result.rows.given / 1e6).toFixed(1)} million observations`,
    holds: result.spaceGroup === 'P 21 21 21' && Math.abs(result.errorModel.isa / 50 - 1) < 0.1,
    seconds: ours[clock],
    target: { seconds: onCard ? 2 : 60 },
    work: workOf(ours),
    note: `${mebibytes.toFixed(0)} MiB (target on WebAssembly: 3,072); ${slowestEngines(ours.run, 12)}`,
  });
}
