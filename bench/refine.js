// `isobit refine` from shaken public models. On the CPU, gemmi scores the output and Servalcat runs beside it.
// Jobs: command; on the card also alone, for refinement without files or maps. On request: all, for every case and
// with Servalcat on each; pipelines, from a search solution and from frames.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { mergedHeader, writeMtz } from '../dist/crystal/mtz-writer.js';
import { findSpaceGroup } from '../dist/crystal/space-group.js';
import { nodeFileSystem } from '../dist/base/node-files.js';
import { readModel } from '../dist/structure/formats/model-reader.js';
import { writePdb } from '../dist/structure/formats/model-writer.js';
import { readReflections } from '../dist/structure/formats/reflection-file.js';
import { joinModels, transformModel } from '../dist/structure/model.js';
import { PLAIN_METHOD } from '../dist/structure/refinement/choices.js';
import { refineModel } from '../dist/structure/refinement/refine-model.js';
import { restrain } from '../dist/structure/refinement/restrained.js';
import { openLibrary } from '../dist/structure/restraints/library.js';
import { data, inputBytes, installed, isobit, scratch, slowestEngines, timed } from './support/measure.js';
import { check, clock, named, onCard, row, runFlags, wanted } from './support/rows.js';
import {
  addWork,
  casePath,
  contextOn,
  enginesOf,
  inflated,
  openBackend,
  partsOf,
  present,
  gemmiScore,
  refinementWork,
  unzippedLibrary,
  referenceOf,
} from './support/structure.js';

if (!present(casePath('monomers'))) process.exit(0);
const inputsOf = (name) => ['start.pdb.gz', 'data.mtz.gz'].map((file) => casePath(name, file));

const monlib = unzippedLibrary();

const figures = ({ rWork, rFree, bondRmsd, angleRmsd }) =>
  `R ${rWork.toFixed(4)}/${rFree.toFixed(4)}, bonds ${bondRmsd.toFixed(4)} Å, angles ${angleRmsd.toFixed(2)}°`;

function servalcat(name) {
  const [model, mtz] = inputsOf(name).map((path, i) => {
    const plain = join(scratch, `${name}.${i ? 'mtz' : 'pdb'}`);
    writeFileSync(plain, inflated(path));
    return plain;
  });
  // Its log of a shaken model's outliers runs to megabytes.
  const script = `OMP_NUM_THREADS=1 servalcat refine_xtal_norefmac --model "$0" --hklin "$1" --labin "$2" --monlib "$3" -s xray --ncycle 10 -o servalcat >/dev/null`;
  return {
    name: 'Servalcat',
    seconds: timed(['sh', '-c', script, model, mtz, referenceOf(name).columns.join(','), monlib]).cpu,
  };
}

function command(name, withPeer) {
  if (!present(...inputsOf(name))) return;
  const refine = (label, ...flags) =>
    isobit(`${name}-${label}`, 'refine', ...inputsOf(name), '--monlib', monlib, ...runFlags, ...flags);
  const runs = [refine('first'), ...(onCard ? [refine('again'), refine('serial', '--trials-at-once', 1)] : [])];
  const [ours] = runs.toSorted((a, b) => a[clock] - b[clock]);
  const { result } = ours;
  check(
    runs.every(({ run }) => JSON.stringify(run.outputs) === JSON.stringify(ours.run.outputs)),
    'the same bytes from each run',
  );
  const scored = gemmiScore(
    join(ours.out, 'refined.pdb'),
    inputsOf(name)[1],
    referenceOf(name).columns.join(','),
    monlib,
  );
  if (scored)
    check(
      Math.abs(scored.bondRmsd - result.bondRmsd) < 3e-4 && Math.abs(scored.angleRmsd - result.angleRmsd) < 0.03,
      "gemmi's geometry",
    );
  const { rFree, bondRmsdWithMetals = result.bondRmsd } = scored ?? result.asWritten;
  const theirs = referenceOf(name).servalcat.gemmi_on_refined_model.r_free;
  row({
    job: `\`refine\`: ${name.toUpperCase()}, ${result.atoms.toLocaleString('en')} atoms at ${result.dMin.toFixed(1)} Å`,
    holds: rFree <= theirs && bondRmsdWithMetals <= 0.02 && result.angleRmsd <= (name === '3io0' ? 3 : 2.3),
    seconds: ours[clock],
    peer: !onCard && withPeer && installed('servalcat') ? servalcat(name) : undefined,
    target: onCard || !withPeer ? undefined : { timesPeer: 1 },
    work: { ...addWork(refinementWork(result), partsOf(result, 0).maps), files: inputBytes(ours.run), command: true },
    note: `${figures(result)}; ${scored ? `by gemmi ${figures(scored)}; ` : ''}R-free of Servalcat's model ${theirs}; ${result.evaluations} evaluations; ${slowestEngines(ours.run, 6)}`,
  });
}

/** A search's solution refined, and frames to a refined model. */
function pipelines() {
  const fall = ({ cycles, rFree }) => `R-free from ${cycles[0].rFree.toFixed(3)} to ${rFree.toFixed(3)}`;
  const flags = ['--monlib', monlib, ...runFlags];
  const [mtz, search] = ['data.mtz.gz', 'search_3a5e.pdb.gz'].map((file) => casePath('mr_rnase', file));
  const placed = isobit('rnase-placed', 'mr', mtz, '--search', search, ...runFlags);
  const { result } = isobit('rnase', 'refine', join(placed.out, 'placed.pdb'), mtz, ...flags);
  console.error(`RNase Sa from its search solution: ${fall(result)}`);
  check(result.rFree <= placed.result.rFree - 0.03, 'a fall of 0.03');

  const [images, [model, reference]] = [join(data, 'diffraction/simulated_lysozyme/images'), inputsOf('hewl')];
  const whole = isobit('lysozyme', 'process', images, '--model', model, '--reference', reference, ...flags);
  console.error(
    `lysozyme from frames: ${whole.result.spaceGroup}, ${fall(whole.result.refinement)}; ${whole[clock].toFixed(1)} s`,
  );
  check(whole.result.spaceGroup === 'P 43 21 2' && whole.result.rFree <= 0.22, 'P 43 21 2 and 0.22');
}

/** 4iid at 3.6 Å in its subgroup P 1 21 1, with twice the atoms and both halves of each reflection. */
async function largeCase() {
  const [modelPath, dataPath] = inputsOf('4iid');
  const model = readModel(inflated(modelPath), modelPath);
  const { cell, hkl, fObs, sigma, free } = await readReflections(inflated(dataPath), dataPath, { dMin: 3.6 });
  const copies = [
    { rotation: [1, 0, 0, 0, 1, 0, 0, 0, 1], translation: [0, 0, -cell[2] / 4] },
    { rotation: [-1, 0, 0, 0, -1, 0, 0, 0, 1], translation: [cell[0] / 2, 0, cell[2] / 4] },
  ];
  const rows = [...fObs.keys()].flatMap((r) => {
    const [h, k, l] = hkl.subarray(3 * r, 3 * r + 3);
    return (h && l ? [h, -h] : [h]).flatMap((signed) => [signed, k, l, fObs[r], sigma[r], 1 - free[r]]);
  });
  const columns = Object.entries({ H: 'H', K: 'H', L: 'H', FP: 'F', SIGFP: 'Q', FREE: 'I' });
  const header = { ...mergedHeader('', { cell, spaceGroup: await findSpaceGroup('P 1 21 1') }, columns), sortedBy: 0 };
  const paths = ['large.pdb', 'large.mtz'].map((name) => join(scratch, name));
  writeFileSync(
    paths[0],
    writePdb({ ...joinModels(copies.map((copy) => transformModel(model, copy))), spaceGroup: 'P 1 21 1' }),
  );
  writeFileSync(paths[1], writeMtz(header, Float32Array.from(rows)));
  return paths;
}

/** Positions and isotropic B, as the peer refines. From the model, data and library in memory to the refined model, the first time on a backend that has started. */
async function alone(runtime, label, [modelPath, dataPath], limit, published) {
  const model = readModel(inflated(modelPath), modelPath);
  const reflections = await readReflections(inflated(dataPath), dataPath);
  const library = await openLibrary(nodeFileSystem, model, { monlib });
  const runs = [];
  for (let round = 0; round < (onCard ? 3 : 1); round++) {
    runtime.times.clear();
    const start = performance.now();
    const restrained = restrain(model, library, reflections, {});
    const { fit, statistics } = await refineModel(contextOn(runtime), restrained, {
      library,
      data: reflections,
      method: PLAIN_METHOD,
      options: {},
    });
    const seconds = (performance.now() - start) / 1000;
    const result = { ...statistics, rWork: fit.rWork, rFree: fit.rFree };
    runs.push({ result, seconds, engines: enginesOf(runtime) });
  }
  const [{ result, seconds, engines }] = runs;
  const { dMin, count } = reflections;
  row({
    job: `refinement alone: ${label}, ${(result.atoms + result.ridingHydrogens).toLocaleString('en')} atoms with hydrogens at ${dMin.toFixed(1)} Å`,
    holds: result.rFree < result.cycles[0].rFree && result.bondRmsd < 0.016,
    seconds,
    peer: onCard ? { name: 'Jungfraujoch', seconds: published, published: 'RTX 5080' } : undefined,
    target: onCard ? { seconds: limit } : undefined,
    work: refinementWork(result, { dMin, reflections: count }),
    note: `${figures(result)}; ${engines}; again ${runs.at(-1).seconds.toFixed(2)} s (${runs.at(-1).engines})`,
  });
}

if (onCard ? wanted('alone') : named('alone')) {
  const runtime = await openBackend();
  if (present(...inputsOf('5orl'))) await alone(runtime, '5ORL', inputsOf('5orl'), 1, 1.3);
  if (present(...inputsOf('4iid'))) await alone(runtime, '4IID doubled', await largeCase(), 4, 7);
  await runtime.close();
}
if (wanted('command') || named('all')) {
  command('5orl', true);
  command('4iid', named('all'));
}
if (named('all')) for (const name of ['1g8a', '3io0', 'hewl']) command(name, true);
if (named('pipelines')) pipelines();
