// The tracer's conformance cases: instruments that between them use every kind of statement and of arithmetic.
import { memoryFileSystem } from '../../base/source.js';
import { beamlineOf } from '../../neutrons/beamline.js';
import type { PlacedComponent } from '../../neutrons/instrument.js';
import { programOf } from '../../neutrons/program.js';
import { type RayRange, runRays } from '../../neutrons/run-rays.js';
import { range } from '../../numeric/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import { compiledWithCases } from '../run-cases.js';

type Line = [type: string, z: number, parameters: Record<string, unknown>, more?: Partial<PlacedComponent>];

const BEAMLINE: Line[] = [
  ['Moderator', 0, { radius: 0.02, Emin: 3, Emax: 12, dist: 1, focus_xw: 0.03, focus_yh: 0.03 }],
  ...Array.from({ length: 16 }, (_, i): Line => ['Guide', 1 + i / 8, { w1: 0.03, h1: 0.03, l: 0.12 }]),
  ['Guide', 3, { w1: 0.03, h1: 0.03, w2: 0.02, h2: 0.025, l: 1, m: 3 }],
  ['Guide_curved', 4, { w1: 0.02, h1: 0.03, l: 1, curvature: 300 }],
  ['DiskChopper', 5.1, { theta_0: 100, radius: 0.3, yheight: 0.1, nu: 90, jitter: 1e-5 }],
  ['FermiChopper', 5.3, { radius: 0.05, nu: 150, w: 0.01, nslit: 6, length: 0.01 }],
  ['DivPos_monitor', 5.4, { nb: 70, ndiv: 41, restore_neutron: 1 }, { when: 'x > -0.005' }],
  ['Monochromator_flat', 5.6, { mosaich: 200, mosaicv: 90 }, { rotated: [0, 30, 0], split: 2, group: 'crystals' }],
  ['Monochromator_flat', 5.6, { mosaich: 200 }, { rotated: [0, -35, 0], group: 'crystals' }],
  ['PSD_monitor_4PI', 5.6, { nx: 31, ny: 17 }],
];

const coefficients = { scattering: 60, absorption: 9 };
const LAWS = [
  { type: 'Isotropic', ...coefficients },
  { type: 'E_Q', ...coefficients, E: '5 + 3*sin(Q)', S: 'exp(-Q^2/30)', Qmax: 9 },
  {
    type: 'SQE',
    ...coefficients,
    Qmax: 8,
    Emin: -5,
    Emax: 20,
    Q_edges: [0, 3, 8],
    E_edges: [-5, 20],
    table: [0.1, 0.02],
  },
  { type: 'Powder', volume: 60, lines: [2.7, 3.1, 4.4, 20].map((q) => ({ q, strength: 40, width: 0.01 })) },
];
const CONE = { kind: 'rotation', axis: [1, 0, 1], angle: 40, body: { kind: 'cone', radius: 0.01, height: 0.02 } };
const scatterers = [
  {
    shape: { kind: 'union', parts: [CONE, { kind: 'sphere', radius: 0.004 }] },
    law: { type: 'Composite', laws: LAWS },
  },
  { shape: { kind: 'hollowCylinder', inRadius: 0.008, outRadius: 0.01, height: 0.03 }, law: LAWS[0] },
];

const SAMPLE: Line[] = [
  ['Source_simple', 0, { radius: 0.01, dist: 1, focus_xw: 0.02, focus_yh: 0.03, E0: 30, dE: 1, gauss: 1 }],
  ['Sample', 1, { scatterers, p_interact: 0.8, order: 6 }],
  ['IQE_monitor', 1, { Ei: 30, Qmax: 8, nQ: 23, Emin: -10, Emax: 30, nE: 19, max_angle_in_plane: 140 }],
];

const LATTICE = { ...coefficients, energies: [0, 10, 20, 30], density: [0, 1, 3, 0] };
const MODES = {
  ...{
    edges: [
      [2, 0, 0],
      [0, 2, 1],
      [0, 0, 2],
    ],
    sizes: [2, 3, 2],
  },
  ...{ energies: range(36).map((i) => 3 + ((7 * i) % 23)), polarisations: range(216).map((i) => ((5 * i) % 11) - 5) },
};
const PHONONS = {
  type: 'CoherentPhonons',
  ...LATTICE,
  modes: MODES,
  atoms: [{ position: [0, 1, 2], length: 5, mass: 30 }],
};
const CRYSTAL_LAWS = [
  { type: 'IncoherentPhonons', ...LATTICE, mass: 30, last: 3 },
  PHONONS,
  { type: 'Turned', law: { ...PHONONS, powder: 0 }, axes: [0, -1, 0, 1, 0, 0, 0, 0, 1] },
  { type: 'Spheres', radius: 30, fraction: 0.01, contrast: 1 },
];
const FUNNEL = 'OFF 6 3 0\n-3 -2 0\n3 -2 0\n0 4 0\n-2 -1 90\n2 -1 90\n0 2 90\n4 0 1 4 3\n4 1 2 5 4\n4 2 0 3 5';

/** It is traced with gravity. */
const FALLING: Line[] = [
  ['Source_div', 0, { xwidth: 0.02, yheight: 0.02, focus_aw: 1, focus_ah: 1, lambda0: 4, dlambda: 2 }],
  ['Guide_gravity', 1, { w1: 0.03, h1: 0.03, h2: 0.02, l: 2 }, { rotated: [0.1, 0, 10] }],
  ['Guide_curved', 3.1, { w1: 0.03, h1: 0.03, l: 1, curvature: 300 }],
  ['Guide_anyshape', 4.2, { geometry: 'funnel.off', zdepth: 0.9, m: 5 }],
  ['FermiChopper', 5.2, { radius: 0.05, nu: 1, w: 0.001, nslit: 60, m: 5, R0: 0.9 }],
  [
    'Sample',
    5.3,
    {
      scatterers: [{ shape: { kind: 'sphere', radius: 0.02 }, law: { type: 'Composite', laws: CRYSTAL_LAWS } }],
      order: 2,
    },
  ],
  [
    'Detector_system',
    5.3,
    {
      packs: [
        [0, 0, 0.3, 0, 0, 0],
        [0.2, 0, 0, 0, 80, 5],
      ],
      pixels: 9,
    },
  ],
];

/** Every monitor's bins. */
async function traceCase(runtime: Runtime, instrument: number, rays: Omit<RayRange, 'total'>): Promise<Float64Array> {
  const entries = [BEAMLINE, SAMPLE, FALLING][instrument].map(([type, z, parameters, more], i): PlacedComponent => ({
    name: `c${i}`,
    type,
    parameters,
    at: [0, 0, z],
    ...more,
  }));
  const files = memoryFileSystem([['funnel.off', new TextEncoder().encode(FUNNEL)]]);
  const beamline = { ...(await beamlineOf(entries, files, '', {})), hasGravity: instrument === 2 };
  const { tallies } = await runRays(runtime, beamline, programOf(beamline, 2e12), { ...rays, total: 2e12 });
  const sums = tallies.flatMap((tally) => Object.values(tally.histogram()).flatMap((values) => [...values]));
  return Float64Array.from(sums);
}

export const neutronEngines = [
  compiledWithCases(
    'neutrons.trace',
    {},
    () =>
      [0, 1, 2].map((instrument) => ({
        params: { instrument, seed: 7, first: 1e12 - 9000, count: 20_001 },
        inputs: {},
      })),
    async (runtime, { instrument, ...rays }) => ({
      sums: await runtime.upload('f64', await traceCase(runtime, instrument, rays)),
    }),
  ),
];
