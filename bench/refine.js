// Refinement: `node bench/refine.js [quality] [peer] [speed] [pipelines] [CASE…]`. Each result is checked against its target.
// gemmi's Python module ($PYTHON, or python3) scores the models, and Servalcat runs beside them, where they are installed.
import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { writeMtz } from '../dist/diffraction/crystal/mtz-writer.js';
import { findSpaceGroup } from '../dist/diffraction/crystal/space-group.js';
import { nodeFileSystem } from '../dist/io/node-files.js';
import { host } from '../dist/runtime/run/node-host.js';
import { readModel } from '../dist/structure/formats/model-file.js';
import { writePdb } from '../dist/structure/formats/pdb-writer.js';
import { readReflections } from '../dist/structure/formats/reflection-file.js';
import { joinModels, transformModel } from '../dist/structure/model.js';
import { refineModel, restrain } from '../dist/structure/refinement/refine-model.js';
import { openLibrary } from '../dist/structure/restraints/library.js';
import { data, hasCard, installed, isobit, scratch, slowestEngines, timed } from './support/measure.js';

const models = join(data, 'models');
if (!existsSync(models)) {
  console.log(`refine: skipped, as there is no ${models}`);
  process.exit(0);
}
const words = process.argv.slice(2);
const chosen = (all) => (all.some((word) => words.includes(word)) ? all.filter((word) => words.includes(word)) : all);
const [parts, cases] = [
  chosen(['quality', 'peer', 'speed', 'pipelines']),
  chosen(['5orl', '1g8a', '3io0', '4iid', 'hewl']),
];
const card = hasCard();

const inflated = (path) => (path.endsWith('.gz') ? gunzipSync(readFileSync(path)) : readFileSync(path));
const referenceOf = (name) => JSON.parse(readFileSync(join(models, name, 'reference.json'), 'utf8'));
const inputsOf = (name) => ['start.pdb.gz', 'data.mtz.gz'].map((file) => join(models, name, file));
function check(holds, what) {
  if (holds) return;
  console.log(`  MISSED: ${what}`);
  process.exitCode = 1;
}

// The peers need the library unzipped.
const monlib = join(scratch, 'monomers');
cpSync(join(models, 'monomers'), monlib, { recursive: true });
spawnSync('chmod', ['-R', 'u+w', monlib]);
for (const file of readdirSync(monlib, { recursive: true }).filter((name) => name.endsWith('.gz')))
  writeFileSync(join(monlib, file.slice(0, -3)), inflated(join(monlib, file)));

function gemmiScore(model, name) {
  const script = fileURLToPath(new URL('support/gemmi_score.py', import.meta.url));
  const args = [script, model, inputsOf(name)[1], referenceOf(name).columns.join(','), monlib];
  const { status, stdout } = spawnSync(process.env.PYTHON ?? 'python3', args, { encoding: 'utf8' });
  return status === 0 ? JSON.parse(stdout) : undefined;
}

const figures = ({ rWork, rFree, bondRmsd, angleRmsd }) =>
  `R ${rWork.toFixed(4)}/${rFree.toFixed(4)}, bonds ${bondRmsd.toFixed(4)} Å, angles ${angleRmsd.toFixed(2)}°`;

function quality(name) {
  const { servalcat, columns } = referenceOf(name);
  const refine = (label, ...flags) =>
    isobit(`${name}-${label}`, 'refine', ...inputsOf(name), '--monlib', monlib, ...flags);
  const wasm = refine('wasm', '--backend', 'wasm', ...(card ? [] : ['--threads', 1]));
  console.log(
    `${name}, WebAssembly: ${figures(wasm.result)}; ${wasm.result.evaluations} evaluations, ${wasm.cpu.toFixed(1)} CPU s, ${wasm.wall.toFixed(1)} s`,
  );
  const scored = gemmiScore(join(wasm.out, 'refined.pdb'), name);
  const target = servalcat.gemmi_on_refined_model.r_free;
  if (scored) {
    console.log(
      `  by gemmi: ${figures(scored)}; with metal links ${scored.bondRmsdWithMetals.toFixed(4)} Å. Servalcat's model: R-free ${target}`,
    );
    check(scored.rFree <= target + 0.005, "R-free within 0.005 of Servalcat's");
    check(scored.bondRmsdWithMetals <= 0.016 && scored.angleRmsd <= (name === '3io0' ? 3 : 2.3), 'geometry');
    check(
      Math.abs(scored.bondRmsd - wasm.result.bondRmsd) < 3e-4 &&
        Math.abs(scored.angleRmsd - wasm.result.angleRmsd) < 0.03,
      "gemmi's geometry",
    );
  }
  if (card) {
    const [first, second] = [
      refine('cuda', '--backend', 'cuda'),
      refine('cuda-again', '--backend', 'cuda', '--trials-at-once', 1),
    ];
    console.log(
      `  CUDA: ${figures(first.result)}; the whole command ${Math.min(first.wall, second.wall).toFixed(2)} s`,
    );
    check(Math.abs(first.result.rFree - wasm.result.rFree) <= 0.002, 'the backends within 0.002 in R-free');
    check(
      JSON.stringify(first.run.outputs) === JSON.stringify(second.run.outputs),
      'the same bytes from CUDA, one trial at a time',
    );
  }
  if (!parts.includes('peer') || !installed('servalcat')) return;
  const [model, mtz] = inputsOf(name).map((path, i) => {
    const plain = join(scratch, `${name}.${i ? 'mtz' : 'pdb'}`);
    writeFileSync(plain, inflated(path));
    return plain;
  });
  const flags = [
    '--model',
    model,
    '--hklin',
    mtz,
    '--labin',
    columns.join(','),
    '-s',
    'xray',
    '--ncycle',
    10,
    '--monlib',
    monlib,
  ];
  // Its log of a shaken model's outliers runs to megabytes.
  const peer = timed([
    'sh',
    '-c',
    'OMP_NUM_THREADS=1 "$@" >/dev/null',
    'sh',
    'servalcat',
    'refine_xtal_norefmac',
    ...flags,
    '-o',
    `servalcat-${name}`,
  ]);
  console.log(`  Servalcat: ${peer.cpu.toFixed(1)} CPU s`);
  check(wasm.cpu <= peer.cpu, "no more CPU time than Servalcat's");
}

/** A search's solution refined, and frames to a refined model. */
function pipelines() {
  const flags = ['--monlib', monlib, '--backend', card ? 'cuda' : 'wasm'];
  const fall = ({ cycles, rFree }) => `R-free from ${cycles[0].rFree.toFixed(3)} to ${rFree.toFixed(3)}`;
  const [mtz, search] = ['data.mtz.gz', 'search_3a5e.pdb.gz'].map((file) => join(models, 'mr_rnase', file));
  const placed = isobit('rnase-placed', 'mr', mtz, '--search', search, ...flags.slice(2));
  const { result } = isobit('rnase', 'refine', join(placed.out, 'placed.pdb'), mtz, ...flags);
  console.log(`RNase Sa from its search solution: ${fall(result)}`);
  check(result.rFree <= placed.result.rFree - 0.03, 'a fall of 0.03');

  const [images, [model, reference]] = [join(data, 'diffraction/simulated_lysozyme/images'), inputsOf('hewl')];
  const whole = isobit('lysozyme', 'process', images, '--model', model, '--reference', reference, ...flags);
  console.log(
    `lysozyme from frames: ${whole.result.spaceGroup}, ${fall(whole.result.refinement)}; ${whole.wall.toFixed(1)} s, ${whole.cpu.toFixed(1)} CPU s`,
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
  const columns = Object.entries({ H: 'H', K: 'H', L: 'H', FP: 'F', SIGFP: 'Q', FREE: 'I' }).map(([label, type]) => ({
    label,
    type,
    dataset: 0,
  }));
  const header = { title: '', cell, spaceGroup: await findSpaceGroup('P 1 21 1'), columns, batches: [], history: [] };
  const paths = ['large.pdb', 'large.mtz'].map((name) => join(scratch, name));
  writeFileSync(
    paths[0],
    writePdb({ ...joinModels(copies.map((copy) => transformModel(model, copy))), spaceGroup: 'P 1 21 1' }),
  );
  writeFileSync(
    paths[1],
    writeMtz({ ...header, datasets: [{ id: 0, name: 'HKL_base', cell, wavelength: 0 }] }, Float32Array.from(rows)),
  );
  return paths;
}

/** From the model, data and library in memory to the refined model, on a backend that has started. Maps are left out. */
async function speed(runtime, label, [modelPath, dataPath], limit) {
  const model = readModel(inflated(modelPath), modelPath);
  const reflections = await readReflections(inflated(dataPath), dataPath);
  const library = await openLibrary(nodeFileSystem, model, { monlib });
  const seconds = [];
  for (let round = 0; round < (card ? 3 : 1); round++) {
    runtime.times.clear();
    const start = performance.now();
    const restrained = restrain(model, library, reflections, {});
    const topology = (performance.now() - start) / 1000;
    const progress = (stage) => stage === 'maps' && seconds.push((performance.now() - start) / 1000);
    const { result } = await refineModel({ runtime, progress, note() {}, warn() {} }, restrained, reflections, {
      mapExtent: 'none',
    });
    const engines = [...runtime.times].map(([name, time]) => ({ name, ...time }));
    const inEngines = engines.reduce((sum, engine) => sum + engine.seconds, 0);
    if (round === 0)
      console.log(
        `${label}: ${result.atoms} atoms, ${result.ridingHydrogens} hydrogens, ${reflections.count} reflections; ${figures(result)}; ${result.evaluations} evaluations`,
      );
    console.log(
      `  ${runtime.backend}: ${seconds[round].toFixed(2)} s; restraints built in ${topology.toFixed(2)}, engines ${inEngines.toFixed(2)} (${slowestEngines({ engines })})`,
    );
    check(result.rFree < result.cycles[0].rFree && result.bondRmsd < 0.016, 'a better model');
  }
  if (card) check(Math.min(...seconds) <= limit, `${limit} s`);
}

if (parts.includes('quality') || parts.includes('peer')) cases.forEach(quality);
if (parts.includes('pipelines')) pipelines();
if (parts.includes('speed')) {
  const runtime = await host.open(card ? 'cuda' : 'wasm', { threads: host.cores() });
  await speed(runtime, '5orl', inputsOf('5orl'), 1);
  await speed(runtime, '4iid doubled, 3.6 Å', await largeCase(), 4);
  await runtime.close();
}
