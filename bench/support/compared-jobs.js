// The jobs of bench/compare.js. Each has:
//   name     what selects it
//   title    the command and its input
//   backend  'cuda' or 'wasm', and `threads` for the second
//   input    () => the operands, having made them under `scratch`; jobs with one such function share its result
//   options  the flags that both builds get, in camel case
//   plain    further flags, which switch off work that version 0.1.0 does not do
//   target   how many times as fast as version 0.1.0 it should be; `served`, the same through `serve`
//   holds    (result) => whether result.json is right
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Random } from '../../dist/numeric/random.js';
import { longCube } from './long-cube.js';
import { data, isobit, root, scratch } from './measure.js';
import { eigerSweep, LONG_SWEEPS, simulateFrames } from './sweeps.js';

const models = (...path) => join(data, 'models', ...path);
const isLysozyme = ({ lattice, overall }) => lattice === 'tP' && overall.ccHalf > 0.99;

function processing(sweep) {
  const input = () => ({ images: simulateFrames(sweep) });
  return { command: 'process', title: sweep.title, input, holds: isLysozyme };
}

/** A million events, 30% of them in a Crystal Ball peak at 5 on an exponential, as a NumPy file. */
function ballEvents() {
  const random = new Random(1);
  const ball = (z) => (z > -1.5 ? Math.exp((-z * z) / 2) : Math.exp(-1.125) / (1 - (z + 1.5) / 2) ** 3);
  const x = Float64Array.from({ length: 1e6 }, () => {
    const density = random.uniform() < 0.3 ? (at) => ball(2 * (at - 5)) : (at) => Math.exp(-0.3 * at);
    for (;;) {
      const at = random.uniform(0, 10);
      if (random.uniform() < density(at)) return at;
    }
  });
  const header = `{'descr': [('x', '<f8')], 'fortran_order': False, 'shape': (${x.length},), }`.padEnd(117);
  const path = join(scratch, 'ball.npy');
  writeFileSync(
    path,
    Buffer.concat([Buffer.from(`\x93NUMPY\x01\x00\x76\x00${header}\n`, 'latin1'), Buffer.from(x.buffer)]),
  );
  return { data: path };
}

const LARGE = processing(eigerSweep(3600, [4148, 4362], 230, 0.4));
const ONE_THREAD = { backend: 'wasm', threads: 1 };

export const COMPARED_JOBS = [
  { name: 'process-large', ...LARGE, backend: 'cuda', target: 2.2 },
  { name: 'process-threads', ...LARGE, backend: 'wasm', threads: 16, target: 2.6 },
  { name: 'process-long', ...processing(LONG_SWEEPS.hdf5), backend: 'cuda', target: 1.6, served: 3.3 },
  {
    name: 'refine',
    command: 'refine',
    title: '5ORL',
    input: () => ({ model: models('5orl', 'start.pdb.gz'), data: models('5orl', 'data.mtz.gz') }),
    options: { monlib: models('monomers') },
    plain: { adp: 'isotropic', tls: 'off', occupancies: 'off', twin: 'off', ncs: 'off', jellyBody: 'off' },
    backend: 'cuda',
    target: 1.6,
    served: 4,
    holds: ({ rFree, cycles }) => rFree < cycles[0].rFree - 0.05,
  },
  {
    name: 'find-sources-large',
    command: 'find-sources',
    title: '16 GB',
    input: () => ({ cube: longCube(30) }),
    options: { cubelets: 'none' },
    backend: 'cuda',
    target: 1.6,
    holds: ({ sources }) => sources >= 200,
  },
  {
    name: 'guide',
    command: 'trace',
    title: 'the guide, 10¹⁰ rays',
    input: () => ({ instrument: join(root, 'examples/neutrons/guide.instr') }),
    options: { rays: 1e10 },
    backend: 'cuda',
    target: 1.9,
    holds: ({ rays, monitors }) => monitors.spectrum.count > 0.1 * rays,
  },
  { name: 'process', ...processing(eigerSweep(200, [2068, 2162], 115, 0.5)), ...ONE_THREAD, target: 2 },
  {
    name: 'mr',
    command: 'mr',
    title: '5ORL',
    input: () => ({ data: models('5orl', 'data.mtz.gz') }),
    options: { search: models('mr_5orl', 'search.pdb.gz') },
    ...ONE_THREAD,
    holds: ({ solved }) => solved,
  },
  {
    name: 'find-sources',
    command: 'find-sources',
    title: '256 × 256 × 512 voxels',
    input: () => ({ cube: join(isobit('sky', 'simulate', 'cube', '--seed', 1).out, 'cube.fits') }),
    options: { cubelets: 'none' },
    ...ONE_THREAD,
    holds: ({ sources }) => sources > 40,
  },
  {
    name: 'fit',
    command: 'fit',
    title: 'Crystal Ball + exponential, 1M events',
    input: ballEvents,
    options: {
      pdf: 'add(f, crystalBall(x, mean, sigma, alpha, n), exponential(x, c))',
      range: 'x=0:10',
      param: ['f=0.4:0:1', 'mean=4.9:4:6', 'sigma=0.6:0.2:1', 'alpha=1.2:0.5:3', 'n=4:1.1:20', 'c=-0.2:-1:-0.01'],
    },
    ...ONE_THREAD,
    holds: ({ valid }) => valid,
  },
];
