import { expect, test } from 'vitest';
import { chiSquareOf } from '../support/monitors.js';
import { expectNear, filesOf, pencil, traced } from './support.js';

const wide = { xwidth: 1, yheight: 1, restore_neutron: 1 };
const fan = (degrees, more = {}) => [
  'Source_div',
  0,
  { xwidth: 0.02, yheight: 0.02, focus_aw: degrees, focus_ah: degrees, lambda0: 5, ...more },
];
const PERFECT = { R0: 1, Qc: 10, m: 1 };
const share = ({ intensity, error }, whole) => ({
  intensity: intensity / whole.intensity,
  error: error / whole.intensity,
});

test('sources give flux × area × solid angle × band', async () => {
  const focus = { dist: 5, focus_xw: 0.02, focus_yh: 0.03, flux: 7 };
  const expected = (7e4 * Math.PI * 1e-4 * 6e-4 * 4) / 25;
  for (const source of [
    ['Source_simple', 0, { ...focus, radius: 0.01, E0: 9, dE: 2 }],
    ['Moderator', 0, { ...focus, radius: 0.01, Emin: 1, Emax: 5, t0: 100 }],
  ])
    expect((await traced([source, ['Monitor', 5, wide]])).last.intensity / expected).toBeCloseTo(1, 4);
  const { last } = await traced([
    ['Moderator', 0, { ...focus, Emin: 1, Emax: 5, t0: 100 }],
    ['TOF_monitor', 0, { ...wide, nt: 2000, dt: 1 }],
  ]);
  expect(last.mean[0] / 100).toBeCloseTo(1, 2);
});

test('a guide passes what lies within its critical angle', async () => {
  const critical = (Math.asin((0.0219 * 5) / (4 * Math.PI)) * 180) / Math.PI;
  const { monitors, last } = await traced([
    fan(3),
    ['Monitor', 0, wide],
    ['Guide', 0, { w1: 0.03, h1: 0.03, l: 30, m: 1, R0: 1, alpha: 0, W: 1e-9 }],
    ['Monitor', 30, wide],
  ]);
  expectNear(share(last, monitors.c1), (critical / 1.5) ** 2);
});

test('counted reflections, followed reflections, segments and a table all give one beam', async () => {
  const size = { w1: 0.02, h1: 0.025, l: 60 };
  const table = Array.from({ length: 900 }, (_, i) => {
    const q = 0.0219 + i * 1e-4;
    return `${q} ${0.99 * (i ? 0.5 * (1 - Math.tanh((q - 0.0657) / 0.003)) * (1 - 6.07 * (q - 0.0219)) : 1)}`;
  });
  const guides = [
    ['Guide', 0, { ...size, m: 3 }],
    ['Guide', 0, { ...size, m: 3, w2: 0.02 + 1e-13 }],
    ['Guide_gravity', 0, { ...size, R0: 0.99, Qc: 0.0219, alpha: 6.07, mleft: 3, mright: 3, mtop: 3, mbottom: 3 }],
    ['Guide_tapering', 0, { ...size, option: 'straight', segno: 7, mx: 3, my: 3, Qcx: 0.0219, Qcy: 0.0219 }],
    ['Guide_curved', 0, { ...size, m: 3, R0: 0.99, Qc: 0.0219, alpha: 6.07, curvature: -1e12 }],
    ['Guide', 0, { ...size, reflect: 'mirror.txt' }],
  ];
  const totals = [];
  for (const guide of guides) {
    const monitor = ['DivPos_monitor', 60.1, { xwidth: 0.05, yheight: 0.05, nb: 50 }];
    totals.push(
      (await traced([fan(2.5), guide, monitor], { rays: 2e4, fileSystem: filesOf({ 'mirror.txt': table.join('\n') }) }))
        .last,
    );
  }
  for (const total of totals.slice(1)) {
    expect(total.intensity / totals[0].intensity).toBeCloseTo(1, 4);
    expect(total.deviation[0] / totals[0].deviation[0]).toBeCloseTo(1, 3);
  }
});

test('a perfect taper trades width for divergence, and a curved guide turns the beam', async () => {
  const divergence = (z, more) => [
    'Divergence_monitor',
    z,
    { ...wide, nh: 400, nv: 3, maxdiv_h: 4, maxdiv_v: 4 },
    more,
  ];
  const { monitors, last } = await traced([
    fan(1),
    divergence(0),
    ['Guide', 0, { w1: 0.02, h1: 0.02, w2: 0.01, l: 100, ...PERFECT }],
    divergence(100),
  ]);
  expect(last.intensity / monitors.c1.intensity).toBeCloseTo(1, 8);
  expect(last.deviation[0] / monitors.c1.deviation[0]).toBeCloseTo(2, 1);
  for (const curvature of [50, -50]) {
    const [angle, exit] = [10 / curvature, { relative: 'c1' }];
    Object.assign(exit, {
      at: [curvature * (1 - Math.cos(angle)), 0, curvature * Math.sin(angle)],
      rotated: [0, (angle * 180) / Math.PI, 0],
    });
    const bent = await traced([
      fan(1),
      ['Guide_curved', 0, { w1: 0.02, h1: 0.02, l: 10, curvature, ...PERFECT }],
      ['Monitor', 0, { xwidth: 0.02, yheight: 0.02 }, exit],
    ]);
    // The walls end in a plane of constant z, so the inner one reaches a little past this monitor.
    expect(bent.last.count).toBeGreaterThan(0.995 * 2e5);
  }
});

test('an elliptic guide brings one focus to the other', async () => {
  const guide = { option: 'elliptical', w1: 0.02, h1: 1, l: 4, linw: 1, loutw: 0.5, segno: 400, R0: 1, Qcx: 10 };
  const source = fan(1.1, { xwidth: 1e-6, yheight: 1e-6, focus_ah: 1e-6 });
  const { last } = await traced(
    [source, ['Guide_tapering', 1, guide], ['Monitor', 5.5, { xwidth: 2e-3, yheight: 1 }, { when: 'fabs(vx) > 1.5' }]],
    { rays: 1e4 },
  );
  const { last: all } = await traced(
    [source, ['Guide_tapering', 1, guide], ['Monitor', 5.5, wide, { when: 'fabs(vx) > 1.5' }]],
    { rays: 1e4 },
  );
  expect(last.count).toBeGreaterThan(0.8 * all.count);
  expect(all.count).toBeGreaterThan(5000);
});

test("a monochromator reflects by Bragg's law, with its peak reflectivity and its mosaic's width", async () => {
  const [theta, mosaic] = [30, 30 / 60 / 2.35482];
  const lines = (band, tilt) => [
    pencil(1e-4, band),
    ['Monochromator_flat', 1, { DM: 3, r0: 0.6 }, { rotated: [0, theta + tilt, 0] }],
    ['Arm', 1, {}, { rotated: [0, 2 * theta, 0] }],
    ['Divergence_monitor', 0.5, { ...wide, nh: 101, nv: 201, maxdiv_h: 1 }, { relative: 'c2' }],
  ];
  for (const lambda0 of [3, 1.5]) expectNear((await traced(lines({ lambda0 }, 0))).last, 0.6);
  const { last } = await traced(lines({ lambda0: 3 }, mosaic));
  expectNear(last, 0.6 * Math.exp(-0.5));
  expect(last.deviation[1] / (2 * Math.sin(Math.PI / 6) * mosaic)).toBeCloseTo(1, 1);
  expect(Math.abs(last.mean[0])).toBeLessThan(0.011);
  expect((await traced(lines({ lambda0: 6.1 }, 0))).last.count).toBe(0);
});

test('choppers are open for their share of the time', async () => {
  // A slow first disk spreads a steady beam over a second.
  const steady = (side, lambda0) => [
    pencil(side, { lambda0 }),
    ['DiskChopper', 0, { nu: 0.5, nslit: 1, theta_0: 180, isfirst: 1 }],
  ];
  const disk = await traced([
    ...steady(0.01, 2),
    ['DiskChopper', 1, { nu: -40, nslit: 3, theta_0: 12, jitter: 1e-4 }],
    ['Monitor', 2],
  ]);
  expectNear(disk.last, 0.5 * 0.1);
  // Fast neutrons see a still rotor, which is open by a triangle of half base w / length, twice a turn.
  const fermi = { radius: 0.05, nu: 10, w: 0.002, nslit: 20, length: 0.02, eff: 0.9 };
  expectNear(
    (await traced([...steady(0.02, 0.1), ['FermiChopper', 1, fermi], ['Monitor', 2]], { rays: 1e6 })).last,
    (0.5 * 0.9 * 0.1) / Math.PI,
  );
});

test('curved blades pass the speed that they are bent for', async () => {
  const passed = async (curvature) => {
    const chopper = { radius: 0.06, nu: 300, w: 0.001, nslit: 30, length: 0.08, curvature, delay: 1 / 2200 };
    return (await traced([pencil(0.002), ['FermiChopper', 1, chopper], ['Monitor', 2]], { rays: 2e4 })).last.intensity;
  };
  const matched = (-2 * 2 * Math.PI * 300) / 2200;
  expect([await passed(0), await passed(-matched)]).toEqual([0, 0]);
  expect(await passed(matched)).toBeGreaterThan(0.8);
});

test('slits, stops and collimators take their share', async () => {
  const through = async (line, source = pencil(0.1)) => {
    const { monitors, last } = await traced([source, ['Monitor', 0, wide], line, ['Monitor', 2, wide]]);
    return share(last, monitors.c1);
  };
  expectNear(await through(['Slit', 1, { radius: 0.03 }]), Math.PI * 0.09);
  expectNear(await through(['Slit', 1, { xmin: 0.01, xmax: 0.2, yheight: 0.05 }]), 0.2);
  expectNear(await through(['Beamstop', 1, { xwidth: 0.05, yheight: 0.02 }]), 0.9);
  expectNear(await through(['Collimator_linear', 1, { xwidth: 1, yheight: 1, divergence: 30 }], fan(2)), 0.25);
});

test('the general monitor agrees with the special ones', async () => {
  const { bins, monitors } = await traced([
    fan(2, { dlambda: 2 }),
    ['DivLambda_monitor', 1, { ...wide, Lmin: 2, Lmax: 8, nL: 12, nh: 9, maxdiv_h: 1 }],
    ['Monitor_nD', 1, { ...wide, options: 'lambda limits=[2,8] bins=12, dx limits=[-1 1], bins=9' }],
    ['E_monitor', 1, { ...wide, Emin: 81.8042 / 49, Emax: 81.8042 / 25 }],
  ]);
  expect(chiSquareOf(bins('c1'), bins('c2'))).toEqual({ chi2: 0, bins: 72 });
  expectNear(share(monitors.c3, monitors.c1), 0.5);
});
