// Refinement with no options, on public cases that each need another part of it. gemmi scores the written model.
// Jobs: solve, for a soaked crystal. On request: cases, or a case by its name. With `peers`, Servalcat refines each
// from the same start against the same free set, with its best options.
import { join } from 'node:path';
import { installed, inputBytes, isobit, scratch, slowestEngines, timed } from './support/measure.js';
import { check, clock, named, onCard, row, runFlags, wanted } from './support/rows.js';
import {
  addWork,
  casePath,
  gemmiScore,
  partsOf,
  present,
  refinementWork,
  unzippedLibrary,
} from './support/structure.js';

const SHAKEN = ['start.pdb.gz', 'data.mtz.gz'];
/** The model, the data, and Servalcat's options. */
const CASES = {
  '1g8a': [...SHAKEN, '--adp aniso'],
  '5orl': [...SHAKEN, ''],
  hewl: [...SHAKEN, '--adp aniso'],
  '4iid': [...SHAKEN, '--ncsr'],
  '3io0': [...SHAKEN, ''],
  aniso_6mw0: ['model.cif.gz', 'data-sf.cif.gz', '--adp aniso'],
  twin_1l2h: ['model.cif.gz', 'data.mtz.gz', '--twin'],
  tls_3t5o: ['model.pdb.gz', 'data.mtz.gz', '--jellybody'],
  ncs_gere: ['search.pdb.gz', 'data.mtz.gz', '--ncsr'],
};
const COLUMNS = 'FP,SIGFP,FreeR_flag';

if (!present(casePath('monomers'))) process.exit(0);
const monlib = unzippedLibrary();

function servalcat(model, mtz, options) {
  const script = `OMP_NUM_THREADS=1 servalcat refine_xtal_norefmac --model "$0" --hklin "$1" --labin ${COLUMNS} --free 0 --monlib "$2" -s xray ${options} -o "$3" >/dev/null`;
  const prefix = join(scratch, 'servalcat');
  return {
    name: 'Servalcat',
    seconds: timed(['sh', '-c', script, model, mtz, monlib, prefix]).cpu,
    model: `${prefix}.pdb`,
  };
}

function refineCase(name) {
  const [given, data] = CASES[name].slice(0, 2).map((file) => casePath(name, file));
  if (!present(given, data)) return;
  const isSearched = CASES[name][0].startsWith('search');
  const start = isSearched
    ? join(isobit(`${name}-placed`, 'mr', data, '--search', given, ...runFlags).out, 'placed.pdb')
    : given;
  const ours = isobit(name, 'refine', start, data, '--monlib', monlib, ...runFlags);
  const { twinning, choices, bondRmsd, angleRmsd } = ours.result;
  const mtz = join(ours.out, 'maps.mtz');
  const twin = twinning ? ['--twin', `${twinning.law}:${twinning.fraction}`] : [];
  const rFreeOf = (model) => gemmiScore(model, mtz, COLUMNS, ...twin)?.rFree.toFixed(4);
  const peer = named('peers') && installed('servalcat') ? servalcat(start, mtz, CASES[name][2]) : undefined;
  const chosen = choices.flatMap(({ option, value }) => (value === 'off' ? [] : `${option} ${value}`));
  console.log(
    `${name}: R-free ${rFreeOf(join(ours.out, 'refined.pdb'))} in ${ours[clock].toFixed(1)} s; bonds ${bondRmsd.toFixed(3)} Å, angles ${angleRmsd.toFixed(2)}°; ${chosen.join(', ')}` +
      (peer ? `\n  Servalcat: ${rFreeOf(peer.model)} in ${peer.seconds.toFixed(1)} s` : ''),
  );
}

function soak() {
  const [model, data, ligand] = ['model.pdb.gz', 'data.mtz.gz', 'ligand.cif.gz'].map((file) =>
    casePath('soak_baz2b', file),
  );
  if (!present(model, data, ligand)) return;
  const solve = (label, ...flags) => isobit(label, 'solve', model, data, '--monlib', 'none', ...runFlags, ...flags);
  const [ours] = [solve('soak'), solve('again')].toSorted((a, b) => a[clock] - b[clock]);
  const bound = solve('bound', '--ligand', ligand);
  check(bound.result.ligand.placed && bound.result.ligand.correlation >= 0.85, 'the ligand');
  const { result } = ours;
  const mtz = join(ours.out, 'maps.mtz');
  const { rFree } = gemmiScore(join(ours.out, 'refined.pdb'), mtz, COLUMNS) ?? result.asWritten;
  row({
    job: `\`solve\`: a soak of BAZ2B, ${result.atoms.toLocaleString('en')} atoms at ${result.dMin.toFixed(1)} Å`,
    holds: rFree <= 0.22 && Math.hypot(...[14.6, 40, 29.8].map((x, axis) => x - result.blobs[0].centre[axis])) < 2,
    seconds: ours[clock],
    peer: !onCard && installed('servalcat') ? servalcat(model, mtz, '') : undefined,
    target: onCard ? { seconds: 1.5 } : { timesPeer: 3 },
    work: { ...addWork(refinementWork(result), partsOf(result, 0).maps), files: inputBytes(ours.run), command: true },
    note: `R-free ${rFree.toFixed(4)}; with the ligand ${bound[clock].toFixed(2)} s, correlation ${bound.result.ligand.correlation.toFixed(2)}; ${slowestEngines(ours.run, 6)}`,
  });
}

if (wanted('solve')) soak();
for (const name of Object.keys(CASES)) if (named('cases') || named(name)) refineCase(name);
