// The tracer's conformance cases: two instruments that between them use every kind of statement and of arithmetic.
import { memoryFileSystem } from '../../base/source.js';
import { beamlineOf } from '../../neutrons/beamline.js';
import type { PlacedComponent } from '../../neutrons/instrument.js';
import { programOf } from '../../neutrons/program.js';
import { type RayRange, runRays } from '../../neutrons/run-rays.js';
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

/** Every monitor's bins. */
async function traceCase(runtime: Runtime, instrument: number, range: Omit<RayRange, 'total'>): Promise<Float64Array> {
  const entries = [BEAMLINE, SAMPLE][instrument].map(([type, z, parameters, more], i): PlacedComponent => ({
    name: `c${i}`,
    type,
    parameters,
    at: [0, 0, z],
    ...more,
  }));
  const beamline = await beamlineOf(entries, memoryFileSystem([]), '', {});
  const { tallies } = await runRays(runtime, beamline, programOf(beamline, 2e12), { ...range, total: 2e12 });
  const sums = tallies.flatMap((tally) => Object.values(tally.histogram()).flatMap((values) => [...values]));
  return Float64Array.from(sums);
}

export const neutronEngines = [
  compiledWithCases(
    'neutrons.trace',
    {},
    () =>
      [0, 1].map((instrument) => ({ params: { instrument, seed: 7, first: 1e12 - 9000, count: 20_001 }, inputs: {} })),
    async (runtime, { instrument, ...rays }) => ({
      sums: await runtime.upload('f64', await traceCase(runtime, instrument, rays)),
    }),
  ),
];
