// Where McStas and MCViNE decide the answer. bench/mcstas.js tries many more layouts.
import { expect, test } from 'vitest';
import { trace } from '#dist/index.js';
import { parseInstr } from '#dist/neutrons/instr/read-instr.js';
import { FILES, instrOf, QUIRKS } from './quirks.js';
import { expectNear, filesOf, pencil, traced } from './support.js';

test.each(QUIRKS)('$name', async ({ components, mcstas, gravity }) => {
  const fileSystem = filesOf({ 'a.instr': instrOf(components), ...FILES });
  const { result } = await trace({ instrument: 'a.instr', fileSystem, gravity, rays: 2e5, backend: 'wasm' });
  expect(Object.keys(result.monitors)).toEqual(Object.keys(mcstas));
  for (const [name, expected] of Object.entries(mcstas)) expectNear(result.monitors[name], ...expected);
});

test.each([
  ['', 'abs(-1.7)', 1],
  ['unsigned u = 3 - 7;', 'u', 4294967292],
  ['unsigned u = 2;', '-1 < u', 0],
  ['unsigned long u = -3;', '(u + 5) * 1.0', 2],
  ['unsigned short u = 70000;', 'u - 5000', -536],
  ['int i = 2147483647; long k = 2147483647;', '(k + 1) / (i + 1)', -1],
  ['', '(unsigned int) -1 / 2u + 7 % -4', 2147483650],
  ['float f = 16777216;', 'f + 1 - f + (float) 0.1', Math.fround(0.1)],
  ['', '1 ? -1 : 1u', 4294967295],
])("C's types decide %s %s", (declaration, expression, expected) => {
  const text = `DEFINE INSTRUMENT c() DECLARE %{ ${declaration} %} TRACE COMPONENT a = Arm(v=${expression}) AT (0,0,0) ABSOLUTE END`;
  expect(parseInstr(text, 'c').evaluate({}).entries[0].parameters.v).toBe(expected);
});

test('after a SPLIT, errors match the scatter between seeds, for bins and for totals', async () => {
  const lines = [
    pencil(0.04),
    ['Slit', 0.5, { radius: 0.01 }],
    ['PSD_monitor', 0.6, { xwidth: 0.02, yheight: 0.02, nx: 3, ny: 3 }, { name: 'same', split: 30 }],
    ['Incoherent', 1, { radius: 0.02, order: 1 }],
    ['PSD_monitor_4PI', 1, { nx: 3, ny: 2 }, { name: 'apart' }],
  ];
  const runs = [];
  for (let seed = 1; seed <= 40; seed++) runs.push(await traced(lines, { rays: 500, seed, threads: 1 }));
  const mean = (values) => values.reduce((a, b) => a + b) / values.length;
  const scatterOverError = (readings) => {
    const middle = mean(readings.map(([value]) => value));
    return Math.sqrt(mean(readings.map(([value]) => (value - middle) ** 2)) / mean(readings.map(([, e]) => e * e)));
  };
  for (const name of ['same', 'apart']) {
    const totals = runs.map(({ monitors }) => [monitors[name].intensity, monitors[name].error]);
    // A deviation from 40 values is good to 11%.
    for (const readings of [totals, runs.map(({ bins }) => bins(name)[4])])
      expect(Math.abs(scatterOverError(readings) - 1)).toBeLessThan(0.35);
  }
});

test('hundreds of monitors after a SPLIT each have the errors of the rays that were launched', async () => {
  const strips = Array.from({ length: 300 }, (_, i) => [
    'PSD_monitor',
    1,
    { xmin: -0.05, xmax: -0.04 + i / 4000, nx: 2, ny: 1 },
  ]);
  const { monitors, bins } = await traced([pencil(0.1), ['Arm', 0, {}, { split: 3 }], ...strips], { rays: 1000 });
  const binomial = (share) => expect.closeTo(Math.sqrt((share * (1 - share)) / 999), 6);
  for (const [name, { intensity, error }] of Object.entries(monitors))
    expect([error, bins(name)[1][1]]).toEqual([binomial(intensity), binomial(bins(name)[1][0])]);
});

test("a Monitor writes McStas's file of one value, unless another output has its name", async () => {
  const { files, monitors, record } = await traced(
    [pencil(), ['Monitor', 1], ['Monitor', 1], ['PSD_monitor', 1, { filename: 'c2.dat' }]],
    { rays: 10 },
  );
  expect(Buffer.from(files['c1.dat']).toString()).toMatch(
    /# type: array_0d\n[^]*# variables: I I_err N\n1 0.316\d+ 10\n$/,
  );
  expect(Buffer.from(files['c2.dat']).toString()).toContain('array_2d');
  expect([monitors.c2.count, record.warnings]).toEqual([10, [expect.stringContaining('c2 writes no file')]]);
});

test('IQE_monitor shows a flat S(Q,E) as flat, whatever it covers', async () => {
  const law = { type: 'SQE', scattering: 0.01, Qmax: 15, Emin: -30, Emax: 50, S: '1' };
  const grid = { Ei: 60, Qmin: 2, Qmax: 8, nQ: 4, Emin: -20, Emax: 40, nE: 3 };
  const coverage = { min_angle_in_plane: -10, max_angle_in_plane: 130, max_angle_out_of_plane: 25 };
  const { bins } = await traced([
    pencil(1e-6, { E0: 60 }),
    ['Sample', 1, { scatterers: [{ shape: { kind: 'sphere', radius: 0.005 }, law }], order: 1, p_interact: 1 }],
    ['IQE_monitor', 1, grid],
    ['IQE_monitor', 1, { ...grid, ...coverage }],
  ]);
  // The sample scatters 10⁻⁴ for each meV, and MCViNE's acceptance is that of 10⁴ rays a bin over the range of energy.
  const flat = (1e-4 * 60) / (1e4 * 12);
  for (const [intensity, error] of [...bins('c2'), ...bins('c3')]) expectNear({ intensity, error }, flat);
});

test("a peak's Debye–Waller factor and width count, in a list as MCViNE's tools write it", async () => {
  const assembly = (peak) => ({
    'sampleassembly.xml': `<SampleAssembly><PowderSample name="s"><Shape><sphere radius="0.01*mm"/></Shape></PowderSample>
      <LocalGeometer><Register name="s" position="(0,0,0)" orientation="(0,0,0)"/></LocalGeometer></SampleAssembly>`,
    's-scatterer.xml':
      '<homogeneous_scatterer mcweights="0,1,0"><SimplePowderDiffractionKernel peaks-py-path="p.py"/></homogeneous_scatterer>',
    'p.py': `from a.b import Peak\npeaks = [\n  Peak(hkl=(1, 1, 1), q=3, F=(4-2e-15j), F_squared=2,\n multiplicity=8, ${peak}),\n]
unitcell_volume = 50\nclass cross_sections:\n  abs = 0`,
  });
  const ring = async (peak) => {
    const monitor = { Ei: 25, Qmin: 2.5, Qmax: 3.5, nQ: 500, Emin: -1, Emax: 1, nE: 1 };
    const lines = [pencil(1e-9, { E0: 25 }), ['Sample_assembly', 1, { filename: '.' }], ['IQE_monitor', 1, monitor]];
    return (await traced(lines, { rays: 2e4, fileSystem: filesOf(assembly(peak)) })).last;
  };
  const sharp = await ring('DebyeWaller_factor=0');
  const damped = await ring('intrinsic_line_width=0.1, DebyeWaller_factor=0.3');
  expect(damped.intensity / sharp.intensity).toBeCloseTo(0.3, 3);
  expect(damped.deviation[0]).toBeCloseTo(0.3 / Math.sqrt(3), 2);
});

const SPHERE = { kind: 'sphere', radius: 0.01 };
const LAW = { type: 'Isotropic', scattering: 1 };
const sampleOf = (shape, law = LAW) => ['Sample', 1, { scatterers: [{ shape, law }] }];
const nested = (inner, wrap) => Array.from({ length: 200 }).reduce(wrap, inner);

test.each([
  [/at most 200 bodies/, sampleOf({ kind: 'union', parts: Array(201).fill(SPHERE) })],
  [/nested at most 100 deep/, sampleOf(nested(SPHERE, (body) => ({ kind: 'translation', body, vector: [0, 0, 0] })))],
  [/at most 1000000 m/, sampleOf({ kind: 'sphere', radius: 1e200 })],
  [/more than 1000000 m from the origin/, ['Monitor', 1e30]],
  [/at most 100 laws/, sampleOf(SPHERE, { type: 'Composite', laws: Array(101).fill(LAW) })],
  [/segno must be at most/, ['Guide_tapering', 1, { option: 'straight', w1: 1, h1: 1, l: 1, segno: 1e7 }]],
])('a limit is named: %s', async (message, line) => {
  await expect(traced([pencil(), line])).rejects.toMatchObject({
    name: 'InputError',
    message: expect.stringMatching(message),
  });
});
