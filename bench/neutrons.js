// `isobit trace` beside McStas on one core, and on the card. Every result is checked against the references.
// Jobs: guide, choppers and sphere on WebAssembly; guide, sphere and nitride on the card; on request, many (10¹² rays).
import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { binsOf, chiSquareOf, referenceBinsOf, totalOf, zOf } from '../test/support/monitors.js';
import { best, data, installed, isobit, scratch, timed } from './support/measure.js';
import { check, clock, named, onCard, row, runFlags, wanted } from './support/rows.js';

const root = join(data, 'neutrons');
const referenceOf = (name) => JSON.parse(readFileSync(join(root, name, 'reference.json'), 'utf8'));
const instrOf = (name) => join(root, name, `${name}.instr`);
const seconds = ({ run }, engine) => run.engines.find(({ name }) => name === engine)?.seconds ?? 0;
// An empty cache, so that the first run of each instrument compiles.
process.env.ISOBIT_CACHE = join(scratch, 'cache');

function agrees(name, { out }) {
  const figures = Object.entries(referenceOf(name).monitors).map(([monitor, { I, err, axes, files }]) => {
    const ours = binsOf(readFileSync(join(out, `${monitor}.dat`)));
    const theirs = referenceBinsOf(readFileSync(join(root, name, files[0]), 'utf8'), axes);
    return { z: Math.abs(zOf(totalOf(ours), [I, err])), ...chiSquareOf(ours, theirs) };
  });
  return figures.every(({ z, chi2 }) => z < 4 && chi2 < 1.5);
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

function hasNitrideLines({ result }) {
  const { total } = referenceOf('mcvine_samples/UN').orders_1_to_5;
  const incident = 1e4 * 0.01 * 0.01 * 10 * 0.008 * 0.008;
  const { intensity, error } = result.monitors.sphere;
  return Math.abs(zOf([intensity / incident, error / incident], total)) < 4;
}

// What an average ray needs, in float64 operations and blocks of four random numbers. A source takes 40 operations and
// 1.25 blocks; reaching a plane and testing a window, 15; a look at a guide's four walls, 45, and a reflection, 45;
// crossing a sphere, 30, and scattering in it, 130 and a block; a monitor's bin and sums, 25, or 70 with two angles.
const PHILOX = 100;
const workOf = (rays, { f64, blocks }) => ({ command: true, f64: rays * f64, f32: rays * blocks * PHILOX, trips: 2 });
const RAYS = {
  guide: { f64: 40 + 15 + 3 * 90 + 3 * 20, blocks: 1.25 },
  choppers: { f64: 40 + 15 + 2 * 90 + 60, blocks: 1.5 },
  once: { f64: 40 + 2 * 30 + 130 + 70, blocks: 2.25 },
  often: { f64: 40 + 30 + 2 * (30 + 130) + 70, blocks: 3.25 },
  fiveOrders: { f64: 40 + 5 * (2 * 30 + 130 + 70), blocks: 6.25 },
};

/** The first, short run compiles. */
function traced(path, rays, flags = runFlags) {
  const compiling = seconds(isobit('traced', 'trace', path, '--rays', 1, ...flags), 'compiling');
  return { compiling, ...best(onCard ? 1 : 2, () => isobit('traced', 'trace', path, '--rays', rays, ...flags), clock) };
}

const title = (what, rays) => `\`trace\`: ${what}, ${rays.toExponential().replace('+', '')} rays`;

function besideMcStas(what, name, rays, ray) {
  const ours = traced(instrOf(name), rays);
  const peer = installed('mcstas') ? mcstas(name, rays) : undefined;
  for (const [monitor, { error }] of peer ? Object.entries(ours.result.monitors) : [])
    check(error < 1.01 * totalOf(binsOf(readFileSync(join(peer.out, `${monitor}.dat`))))[1], `the error of ${monitor}`);
  row({
    job: title(what, rays),
    holds: agrees(name, ours),
    seconds: ours.cpu,
    peer: peer && { name: 'McStas', seconds: peer.cpu },
    target: { timesPeer: 1.5 },
    work: workOf(rays, ray),
    note: `compiling, which is not counted: ${ours.compiling.toFixed(2)} s; McStas's ${peer?.compiling.toFixed(2)} s`,
  });
}

/** The rates are in rays a second: the target, and mcvine.acc's own. */
function onTheCard(what, path, rays, ray, [target, published], holds) {
  const outputsOn = (...flags) => JSON.stringify(isobit('twin', 'trace', path, '--rays', 1e6, ...flags).run.outputs);
  const ours = traced(path, rays);
  const isRight = holds(ours);
  check(outputsOn(...runFlags) === outputsOn('--backend', 'wasm'), `${what} differs between the backends`);
  row({
    job: title(what, rays),
    holds: isRight,
    seconds: ours.wall,
    peer: { name: 'mcvine.acc', seconds: rays / published, published: 'a smaller card' },
    target: { seconds: rays / target },
    work: workOf(rays, ray),
    note: `kernel ${seconds(ours, 'neutrons.trace').toFixed(2)} s; compiling, which is not counted: ${ours.compiling.toFixed(2)} s`,
  });
}

if (!existsSync(root)) console.error(`neutrons: skipped, as there are no data at ${root}`);
else if (onCard) {
  if (wanted('guide'))
    onTheCard('a guide and three monitors', instrOf('guide'), 1e10, RAYS.guide, [2e9, 1e8], (run) =>
      agrees('guide', run),
    );
  if (wanted('sphere')) {
    const monitor = 'PSD_monitor_4PI(radius=3, nx=30, ny=30)';
    const path = withAssembly('isotropic_sphere', 'lambda0=10, dlambda=9.5', 1, 'order=1', monitor);
    onTheCard('a sphere, one scattering', path, 2e10, RAYS.once, [5e9, 3e8], (run) => agrees('sphere_single', run));
  }
  if (wanted('nitride')) {
    const monitor = 'IQE_monitor(Ei=500, Qmax=32, nQ=128, Emin=-25, Emax=500, nE=105)';
    const path = withAssembly('UN', 'E0=500, dE=5', 1.1, 'multiple_scattering=1, direct_beam=0', monitor);
    onTheCard('uranium nitride, five orders', path, 1e9, RAYS.fiveOrders, [2e8, 6e6], hasNitrideLines);
  }
} else {
  if (wanted('guide')) besideMcStas('a guide and three monitors', 'guide', 1e7, RAYS.guide);
  if (wanted('choppers')) besideMcStas('two guides and two choppers', 'tof_disk', 2e7, RAYS.choppers);
  if (wanted('sphere')) besideMcStas('a sphere, all orders', 'sphere_multiple', 1e7, RAYS.often);
}

// Every ray has one weight and lands in the monitor, so the count and the intensity are known exactly.
if (named('many')) {
  const path = join(scratch, 'many.instr');
  writeFileSync(
    path,
    `DEFINE INSTRUMENT many() TRACE
     COMPONENT source = Source_div(xwidth=0.01, yheight=0.01, focus_aw=RAD2DEG/100, focus_ah=RAD2DEG/100, lambda0=5, dlambda=0.5, flux=1e4) AT (0,0,0) ABSOLUTE
     COMPONENT all = L_monitor(Lmin=4.5, Lmax=5.5, nL=1000) AT (0,0,0) ABSOLUTE
     END`,
  );
  const ours = traced(path, 1e12);
  const { intensity, error, count } = ours.result.monitors.all;
  row({
    job: title('a source and a monitor', 1e12),
    holds: count === 1e12 && Math.abs(intensity - 1) < 1e-9 && Math.abs(error * 1e6 - 1) < 1e-9,
    seconds: ours[clock],
    work: workOf(1e12, { f64: 40 + 15 + 25, blocks: 1.25 }),
  });
}
