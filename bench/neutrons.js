// `isobit trace` beside McStas on one core, and on a card. Every result is checked against the references.
// The parts are `cpu`, `card` and, only when it is named, `many`.
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { binsOf, chiSquareOf, referenceBinsOf, totalOf, zOf } from '../test/support/monitors.js';
import { best, data, hasCard, installed, isobit, scratch, timed } from './support/measure.js';

const root = join(data, 'neutrons');
if (!existsSync(root)) {
  console.log(`neutrons: skipped, as there are no data at ${root}`);
  process.exit();
}
const parts = process.argv.length > 2 ? process.argv.slice(2) : ['cpu', 'card'];
const referenceOf = (name) => JSON.parse(readFileSync(join(root, name, 'reference.json'), 'utf8'));
const instrOf = (name) => join(root, name, `${name}.instr`);
const seconds = ({ run }, engine) => run.engines.find(({ name }) => name === engine)?.seconds ?? 0;
const rate = (value) => value.toExponential(2);
// An empty cache, so that the first run of each instrument compiles.
process.env.ISOBIT_CACHE = join(scratch, 'cache');

function check(holds, message) {
  if (holds) return;
  console.error(`FAILED: ${message}`);
  process.exitCode = 1;
}

function compare(name, { out }) {
  const figures = Object.entries(referenceOf(name).monitors).map(([monitor, { I, err, axes, files }]) => {
    const ours = binsOf(readFileSync(join(out, `${monitor}.dat`)));
    const theirs = referenceBinsOf(readFileSync(join(root, name, files[0]), 'utf8'), axes);
    return { z: Math.abs(zOf(totalOf(ours), [I, err])), ...chiSquareOf(ours, theirs) };
  });
  const [z, chi2] = ['z', 'chi2'].map((key) => Math.max(...figures.map((figure) => figure[key])));
  check(z < 4 && chi2 < 1.5, `${name} disagrees with McStas`);
  return `|z| ≤ ${z.toFixed(2)}, χ²/bin ≤ ${chi2.toFixed(2)}`;
}

function mcstas(name, rays) {
  const [source, program] = [join(scratch, `${name}.c`), join(scratch, `${name}.out`)];
  const home = spawnSync('sh', ['-c', 'dirname "$(command -v mcstas)"'], { encoding: 'utf8' }).stdout.trim();
  const translating = timed(['mcstas', '-I', join(home, '../share/mcstas/resources'), '-o', source, instrOf(name)]);
  const compiling = timed(['gcc', '-O2', '-o', program, source, '-lm']);
  let runs = 0;
  const { cpu } = best(2, () => timed([program, '-n', rays, '-s', 1, '-d', join(scratch, `${name}-${runs++}`)]), 'cpu');
  return { cpu, compiling: translating.cpu + compiling.cpu, out: join(scratch, `${name}-0`) };
}

function onOneCore() {
  if (!installed('mcstas')) console.log("McStas is not on PATH (conda-forge's mcstas-core), so it is left out.");
  for (const [name, rays] of [
    ['guide', 2e7],
    ['tof_disk', 3e7],
    ['sphere_multiple', 2e7],
  ]) {
    const run = (count) => isobit(name, 'trace', instrOf(name), '--rays', count, '--backend', 'wasm', '--threads', 1);
    const compiling = seconds(run(1), 'compiling');
    const ours = best(2, () => run(rays), 'cpu');
    console.log(
      `${name}, WebAssembly: ${rate(rays / ours.cpu)} rays per CPU second of the whole command; compiling ${compiling.toFixed(2)} s; ${compare(name, ours)}`,
    );
    if (!installed('mcstas')) continue;
    const peer = mcstas(name, rays);
    const errors = Object.entries(ours.result.monitors).map(
      ([monitor, { error }]) => error / totalOf(binsOf(readFileSync(join(peer.out, `${monitor}.dat`))))[1],
    );
    console.log(
      `  McStas: ${rate(rays / peer.cpu)}, compiling ${peer.compiling.toFixed(1)} s. isobit is ${(peer.cpu / ours.cpu).toFixed(2)} times as fast (target 1.5), with at most ${Math.max(...errors).toFixed(3)} times the error`,
    );
  }
}

function withAssembly(name, source, z, sample, monitor) {
  const path = join(scratch, `${name}.instr`);
  const filename = JSON.stringify(join(root, 'mcvine_samples', name));
  writeFileSync(
    path,
    `DEFINE INSTRUMENT ${name}() TRACE
     COMPONENT source = Source_simple(xwidth=0.01, yheight=0.01, dist=1, focus_xw=0.008, focus_yh=0.008, ${source}) AT (0,0,0) ABSOLUTE
     COMPONENT sample = Sample_assembly(filename=${filename}, ${sample}) AT (0,0,${z}) ABSOLUTE
     COMPONENT sphere = ${monitor} AT (0,0,0) RELATIVE sample
     END`,
  );
  return path;
}

function compareLines({ result }) {
  const { total } = referenceOf('mcvine_samples/UN').orders_1_to_5;
  const incident = 1e4 * 0.01 * 0.01 * 10 * 0.008 * 0.008;
  const { intensity, error } = result.monitors.sphere;
  const z = zOf([intensity / incident, error / incident], total);
  check(Math.abs(z) < 4, 'UN disagrees with the reference');
  return `z = ${z.toFixed(2)}, relative error ${((error / intensity) * Math.sqrt(result.rays)).toFixed(2)}/√rays`;
}

function onTheCard() {
  const sphere = withAssembly(
    'isotropic_sphere',
    'lambda0=10, dlambda=9.5',
    1,
    'order=1',
    'PSD_monitor_4PI(radius=3, nx=30, ny=30)',
  );
  const lines = 'IQE_monitor(Ei=500, Qmax=32, nQ=128, Emin=-25, Emax=500, nE=105)';
  const nitride = withAssembly('UN', 'E0=500, dE=5', 1.1, 'multiple_scattering=1, direct_beam=0', lines);
  for (const [name, path, rays, target, judge] of [
    ['guide', instrOf('guide'), 1e10, 2e9, (run) => compare('guide', run)],
    ['isotropic sphere', sphere, 2e10, 5e9, (run) => compare('sphere_single', run)],
    ['UN, multiple scattering', nitride, 3e9, 2e8, compareLines],
  ]) {
    const run = (count, backend) =>
      isobit(`${name} ${count} ${backend}`, 'trace', path, '--rays', count, '--backend', backend);
    const [small, twin, large] = [run(1e7, 'cuda'), run(1e7, 'wasm'), run(rays, 'cuda')];
    check(
      JSON.stringify(small.run.outputs) === JSON.stringify(twin.run.outputs),
      `${name} differs between the backends`,
    );
    console.log(
      `${name}, CUDA: ${rate(rays / seconds(large, 'neutrons.trace'))} rays/s in the kernel (target ${rate(target)}), ${rate(rays / large.wall)} over the whole command for ${rate(rays)} rays; compiling ${seconds(small, 'compiling').toFixed(2)} s; ${judge(large)}`,
    );
  }
}

/** Every ray has one weight and lands in the monitor, so the count and the intensity are known exactly. */
function manyRays() {
  const path = join(scratch, 'many.instr');
  writeFileSync(
    path,
    `DEFINE INSTRUMENT many() TRACE
     COMPONENT source = Source_div(xwidth=0.01, yheight=0.01, focus_aw=RAD2DEG/100, focus_ah=RAD2DEG/100, lambda0=5, dlambda=0.5, flux=1e4) AT (0,0,0) ABSOLUTE
     COMPONENT all = L_monitor(Lmin=4.5, Lmax=5.5, nL=1000) AT (0,0,0) ABSOLUTE
     END`,
  );
  const { result, wall } = isobit('many', 'trace', path, '--rays', 1e12, '--backend', 'cuda');
  const { intensity, error, count } = result.monitors.all;
  check(
    count === 1e12 && Math.abs(intensity - 1) < 1e-9 && Math.abs(error * 1e6 - 1) < 1e-9,
    'the sums of 1e12 rays are wrong',
  );
  console.log(
    `1e12 rays, CUDA: ${count} counted in ${wall.toFixed(0)} s; the intensity is off by ${rate(intensity - 1)}`,
  );
}

if (parts.includes('many') && hasCard()) manyRays();
if (parts.includes('cpu')) onOneCore();
if (parts.includes('card') && hasCard()) onTheCard();
