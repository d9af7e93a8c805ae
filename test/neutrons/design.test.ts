// What a designer asks of a run: gravity, losses, grids, the best values, events, and code of their own.
import { expect, test } from 'vitest';
import { defineComponent, memoryFileSystem, trace } from '#dist/index.js';
import { Hdf5Object } from '#dist/io/hdf5/object.js';
import { expectNear, filesOf, pencil, traced } from './support.js';

const SCREEN = { xwidth: 1, yheight: 1 };

test('a ray falls ½gt², in the frame of a rolled monitor too', async () => {
  const screen = ['PSD_monitor', 10, { xwidth: 0.1, yheight: 0.1, nx: 1000, ny: 1000 }, { rotated: [0, 0, 90] }];
  const { last } = await traced([pencil(1e-6, { lambda0: 20 }), screen], { gravity: true, rays: 10 });
  // Its axes are in centimetres.
  expect(last.mean[0] / 100).toBeCloseTo((-9.81 / 2) * ((10 * 20) / 3956.034) ** 2, 4);
  expect(last.mean[1] / 100).toBeCloseTo(0, 3);
});

test('under gravity, a box is the same box as any kind of guide', async () => {
  const source = [
    'Source_div',
    0,
    { xwidth: 0.02, yheight: 0.02, focus_aw: 1, focus_ah: 0.05, lambda0: 18, dlambda: 2 },
  ];
  const mirror = { R0: 0.9, Qc: 0.0219, W: 0.003 };
  const box = { w1: 0.03, h1: 0.03, l: 15, ...mirror };
  const corners = [0, 15].flatMap((z) => ['-1 -1', '1 -1', '1 1', '-1 1'].map((xy) => `${xy} ${z}`));
  const off = ['OFF 8 4 0', ...corners, '4 0 1 5 4', '4 1 2 6 5', '4 2 3 7 6', '4 3 0 4 7'].join('\n');
  const guides = {
    Guide_gravity: box,
    Guide: box,
    Guide_curved: { ...box, curvature: 1e8 },
    Guide_tapering: { w1: 0.03, h1: 0.03, l: 15, R0: 0.9, option: 'straight', segno: 7 },
    Guide_anyshape: { ...mirror, geometry: 'box.off', xwidth: 0.03, yheight: 0.03, zdepth: 15 },
  };
  const lower = ['Monitor', 15.11, { xmin: -0.1, xmax: 0.1, ymin: -0.1, ymax: -0.006 }];
  const options = { rays: 2e4, fileSystem: filesOf({ 'box.off': off }) };
  const totals = [];
  for (const [type, parameters] of Object.entries(guides))
    totals.push((await traced([source, [type, 0.1, parameters], lower], { ...options, gravity: true })).last.intensity);
  for (const total of totals) expect(total / totals[0]).toBeCloseTo(1, 2);
  const level = await traced([source, ['Guide', 0.1, box], lower], options);
  expect(totals[0] / level.last.intensity).toBeGreaterThan(1.15);
});

test('losses are listed by component, and a GROUP is one', async () => {
  const lines = [
    pencil(0.04),
    ['Arm', 0, {}],
    ['Slit', 1, { xwidth: 0.02, yheight: 1 }],
    ['Slit', 2, { xmin: -1, xmax: 1, ymin: 0.01, ymax: 1 }, { group: 'slots', split: 2 }],
    ['Slit', 2, { xmin: -1, xmax: 1, ymin: -1, ymax: 0 }, { group: 'slots' }],
    ['Monitor', 3, SCREEN],
  ];
  const { result, summary, files } = await traced(lines, { losses: true });
  const near = (share) => expect.closeTo(share, 2);
  expect(result.losses.map(({ name, lost }) => [name, lost])).toEqual([
    ['c0', null],
    ['c2', near(0.5)],
    ['slots', near(0.25)],
    ['c5', 0],
  ]);
  expect(summary).toMatch(/slots +GROUP .* 2\d\.\d%/);
  const plain = await traced(lines);
  expect(Object.keys(files)).toEqual(Object.keys(plain.files));
  expect(result.monitors).toEqual(plain.monitors);
});

const SLIT = `DEFINE INSTRUMENT slit(width=0.01, height=0.01, shift=0) TRACE
COMPONENT source = Source_div(xwidth=0.04, yheight=0.04, focus_aw=1e-6, focus_ah=1e-6, lambda0=4) AT (0,0,0) ABSOLUTE
COMPONENT all = Monitor(xwidth=1, yheight=1) AT (0,0,0.5) ABSOLUTE
COMPONENT slit = Slit(xwidth=width, yheight=height) AT (shift,0,1) ABSOLUTE
COMPONENT after = Monitor(xwidth=1, yheight=1) AT (0,0,2) ABSOLUTE END`;
const slit = (options) =>
  trace({ instrument: 's.instr', fileSystem: filesOf({ 's.instr': SLIT }), rays: 5e4, backend: 'wasm', ...options });

test('a grid runs every combination of lists and ranges', async () => {
  const { result } = await slit({ scan: ['width=0.03,0.01', 'height=0.02:0.04:3'], grid: true, log: true });
  const expected = [0.03, 0.01].flatMap((width) =>
    [0.02, 0.03, 0.04].map((height) => [width, height, expect.closeTo((width * height) / 0.04 ** 2, 2)]),
  );
  expect(
    result.scan.points.map(({ parameters, monitors }) => [
      parameters.width,
      parameters.height,
      monitors.after.intensity / monitors.all.intensity,
    ]),
  ).toEqual(expected);
  await expect(slit({ scan: ['width=0.03,0.01', 'height=0.02:0.04:3'] })).rejects.toThrow(/--grid/);
});

test('the optimiser finds the best values, and its last run is the run that they give', async () => {
  const merit = '-(after_I / all_I - 0.3)^2';
  const { result } = await slit({ param: { height: 1 }, optimise: ['width=-0.01:0.04'], merit });
  expect(result.parameters.width).toBeCloseTo(0.012, 3);
  expect(result.monitors).toEqual((await slit({ param: result.parameters })).result.monitors);
  const two = await slit({ param: { height: 1 }, optimise: ['width=0.001:0.04', 'shift=-0.05:0.03'] });
  expect(two.result.monitors.after.intensity / two.result.monitors.all.intensity).toBeGreaterThan(0.99);
  await expect(slit({ optimise: ['width=0.001:0.04'], merit: 'afterI' })).rejects.toThrow(/afterI.*after_I/s);
});

test('Monitor_nD lists its events in the order of the rays, within its limits', async () => {
  const list = (options) => ['Monitor_nD', 1, { ...SCREEN, options, restore_neutron: 1 }];
  const lines = [pencil(0.04), list('list all x limits=[0 1] vz t'), list('list=7 x')];
  const { files, monitors } = await traced(lines, { rays: 4e4 });
  const rowsOf = (name) =>
    Buffer.from(files[name])
      .toString()
      .match(/^[^#\n].*/gm)
      .map((row) => row.split(' ').map(Number));
  const rows = rowsOf('c1_list.p.x.vz.t');
  expect(rows).toHaveLength(monitors.c1.count);
  expectNear(monitors.c1, 0.5);
  expect(rows.reduce((all, [p]) => all + p, 0)).toBeCloseTo(monitors.c1.intensity, 7);
  expect(rows.every(([, x, vz, t]) => x >= 0 && Math.abs(vz * t - 1) < 1e-8)).toBe(true);
  const first = rowsOf('c2_list.p.x');
  expect(first).toHaveLength(7);
  expect(rows[0][1]).toBe(first.find(([, x]) => x > 0)[1]);
});

test('tubes count by the absorption of ³He, shadow each other, and write NeXus events', async () => {
  const tubes = { tubes: 3, pixels: 5, radius: 0.01, gap: 0.002, length: 0.5, pressure: 4 };
  // The far pack is listed first, and is turned so that the beam runs through all its tubes.
  const packs = [
    [0, 0, 2, 0, 90, 0],
    [0.022, -0.1, 1, 0, 0, 0],
  ];
  const lines = [pencil(), ['Detector_system', 0, { ...tubes, packs }, { name: 'bank' }], ['Monitor', 3, SCREEN]];
  const { monitors, files } = await traced(lines, { rays: 5e4 });
  // ³He at one atmosphere and room temperature absorbs 0.13 a centimetre at 2200 m/s.
  const passing = Math.exp(-0.13046 * 4 * 2);
  expectNear(monitors.c2, passing ** 4);
  expect(monitors.bank.intensity + monitors.c2.intensity).toBeCloseTo(1, 6);
  const stored = memoryFileSystem([['e', files['bank.nxs']]]);
  const root = await Hdf5Object.open(stored, await stored.open('e'));
  const read = async (path) => (await root.get(`entry/${path}`)).values();
  const [ids, times] = [await read('bank_events/event_id'), await read('bank_events/event_time_offset')];
  expect([...new Set(ids)].sort((a, b) => a - b)).toEqual([2, 7, 12, 18]);
  expect(ids.filter((id) => id === 18).length / 5e4).toBeCloseTo(1 - passing, 2);
  const depths = await read('instrument/bank/z_pixel_offset');
  expect(ids.every((id, i) => Math.abs(times[i] * 2200e-6 - depths[id]) <= 0.01001)).toBe(true);
  expect((await traced(lines, { rays: 5e4, threads: 1 })).files['bank.nxs']).toEqual(files['bank.nxs']);
});

test('a component on the host gives what the same one in the kernel does, among copies too', async () => {
  const halves = {
    Host: { host: (ray) => void (ray.weight *= ray.position[1] > 0 ? 0.25 : 0) },
    Kernel: { trace: (ray) => (ray.absorb(ray.position[1].le(0)), void (ray.weight = ray.weight.mul(0.25))) },
    Coin: { host: (ray) => void (ray.weight *= Number(ray.uniform() < 0.3)) },
  };
  const components = Object.entries(halves).map(([type, made]) =>
    defineComponent({ type, parameters: {}, make: () => made }),
  );
  const lines = (type, split) => [
    pencil(0.04),
    ['Monitor', 0.5, SCREEN, { split }],
    [type, 1, {}, { rotated: [0, 0, 30] }],
    ['Monitor', 2, SCREEN, { split: 2 }],
    [type, 2, {}],
    ['Monitor', 3, SCREEN],
  ];
  const run = (type, split, threads = 2) => traced(lines(type, split), { components, rays: 4e4, threads });
  for (const split of [undefined, 3])
    expect((await run('Host', split)).monitors).toEqual((await run('Kernel', split)).monitors);
  const coins = await run('Coin', 3);
  expectNear(coins.last, 0.09);
  expect((await run('Coin', 3, 1)).monitors).toEqual(coins.monitors);
});
