import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { emitCuda } from '#dist/formula/emit-cuda.js';
import { scheduleOf } from '#dist/formula/schedule.js';
import { defineComponent, f, memoryFileSystem, trace } from '#dist/index.js';
import { beamlineOf } from '#dist/neutrons/beamline.js';
import { parseInstr } from '#dist/neutrons/instr/read-instr.js';
import { openMcpl, readRays } from '#dist/neutrons/mcpl.js';
import { programOf } from '#dist/neutrons/program.js';
import { runRays } from '#dist/neutrons/run-rays.js';
import { Tally, TallyLayout } from '#dist/neutrons/tally.js';
import { temporaryFolder } from '../support/folders.js';
import { binsOf, totalOf } from '../support/monitors.js';
import { isobit, ROOT } from '../support/processes.js';
import { useRuntime } from '../support/runtime.js';
import { expectNear, filesOf, instrumentOf, pencil, traced } from './support.js';

const backend = useRuntime();
const EXAMPLE = `${ROOT}examples/neutrons/spectrometer.instr`;
const exampleWith = (parameters) =>
  beamlineOf(
    parseInstr(readFileSync(EXAMPLE, 'utf8'), EXAMPLE).evaluate(parameters).entries,
    nodeFileSystem,
    EXAMPLE,
    {},
  );

/** Scales the weight by 10^(−decades·u), where u runs from 0 to 1 across the beam in ten steps, and sets the spin. */
const wedge = defineComponent({
  type: 'Wedge',
  parameters: { decades: { usual: 100 }, sign: { usual: 1 } },
  make: (settings) => ({
    trace(ray) {
      const { decades, sign } = ray.numbers(settings);
      ray.flyToPlane();
      ray.weight = f`${sign} * ${ray.weight} * 10^(-${decades} * floor(100 * ${ray.position[0]} + 5) / 9)`;
      ray.spin = [0, 1, 0];
    },
  }),
});

test('the files have the same bytes on any thread count and on the sidecar', async () => {
  const outputs = [];
  for (const [backend, threads] of [
    ['wasm', 1],
    ['wasm', 3],
    ['native', 2],
  ])
    outputs.push((await trace({ instrument: EXAMPLE, rays: 200_001, seed: 3, backend, threads })).record.outputs);
  expect(outputs[0].map(({ name }) => name)).toContain('sqe.dat');
  expect(outputs.slice(1)).toEqual([outputs[0], outputs[0]]);
});

test('a component of a program runs alike on both, and faint bins are as exact as bright ones', async () => {
  const lines = [pencil(0.1), ['Wedge', 1], ['PSD_monitor', 2, { nx: 10, ny: 1 }]];
  const [ours, sidecar] = [
    await traced(lines, { components: [wedge] }),
    await traced(lines, { components: [wedge], backend: 'native' }),
  ];
  expect(sidecar.record.outputs).toEqual(ours.record.outputs);
  ours.bins('c2').forEach(([intensity, error, count], i) => {
    const weight = 10 ** ((-100 * i) / 9) / 2e5;
    expect(intensity / (count * weight)).toBeCloseTo(1, 7);
    expect(error / (Math.sqrt(count) * weight)).toBeCloseTo(1, 7);
  });
  const negative = traced([pencil(0.1), ['Wedge', 1, { sign: -1 }], ['Monitor', 2]], { components: [wedge] });
  await expect(negative).rejects.toMatchObject({
    name: 'AnalysisError',
    message: expect.stringContaining('200000 rays reached c2'),
  });
});

test('random numbers are independent, within and after branches and from round to round', async () => {
  const draws = defineComponent({
    type: 'Draws',
    parameters: {},
    make: () => ({
      trace(ray) {
        // Each factor has a mean of 1, which the product keeps only if no number serves twice.
        const draw = () => (ray.weight = ray.weight.mul(ray.uniform().add(0.5)));
        const either = (body) => ray.if(ray.uniform().lt(0.5), body, body);
        ray.loop(2, () => [either(() => either(draw)), draw(), draw(), draw(), draw(), draw()]);
        draw();
      },
    }),
  });
  expectNear((await traced([pencil(), ['Draws', 0], ['Monitor', 1]], { components: [draws] })).last, 1);
});

test('ranges of rays beyond 10^12 add up to the bits of the whole', async () => {
  const beamline = await exampleWith({});
  const [program, first] = [programOf(beamline, 3e12), 2 ** 41 - 20_000];
  const run = (from, count) =>
    runRays(backend.runtime, beamline, program, { seed: 1, first: first + from, count, total: 3e12 });
  const [whole, parts] = [await run(0, 50_000), [await run(33_333, 16_667), await run(0, 1), await run(1, 33_332)]];
  whole.tallies.forEach((tally, i) => {
    const joined = new Tally(tally.layout);
    for (const { tallies } of parts) joined.merge(tallies[i].halves);
    expect(joined.histogram()).toEqual(tally.histogram());
    expect(Math.max(...tally.histogram().count)).toBeGreaterThan(0);
  });
});

test('sums of 10^13 of the largest digits carry exactly', () => {
  const layout = new TallyLayout({ axes: [] }, 0);
  const [tally, cells] = [new Tally(layout), new BigInt64Array(layout.length)];
  const [additions, digit] = [2n ** 31n, 2n ** 32n - 1n];
  [cells[0], cells[layout.range], cells[layout.range + 1]] = [additions, additions * digit, additions * digit];
  for (let reading = 0; reading < 5000; reading++) tally.add(cells);
  const { count, intensity } = tally.histogram();
  expect(count[0]).toBe(5000 * 2 ** 31);
  expect(intensity[0] / (5000 * 2 ** 31 * 2 ** 48)).toBeCloseTo(1, 14);
});

test("a scan's points are one kernel, and each is the run that its value gives", async () => {
  const sources = new Set();
  for (const parameters of [{}, { Ei: 7, frequency: -30 }, { frequency: 0 }])
    sources.add(emitCuda(scheduleOf(programOf(await exampleWith(parameters), 1 + sources.size).legs[0].program), true));
  expect(sources.size).toBe(1);
  const options = { instrument: EXAMPLE, rays: 1e5, backend: 'wasm' };
  const [scan, one] = [
    await trace({ ...options, scan: ['Ei=10:30:3'] }),
    await trace({ ...options, param: { Ei: 20 } }),
  ];
  expect(scan.result.scan.points[1].monitors).toEqual(one.result.monitors);
  expect(Buffer.compare(scan.files['1/sqe.dat'], one.files['sqe.dat'])).toBe(0);
  expect(Buffer.from(scan.files['scan.csv']).toString()).toMatch(
    /^Ei,energy_intensity,energy_error,energy_count,.*\n10,.*\n20,.*\n30,/,
  );
});

test.each(['L', 'B'])(
  'an MCPL file of byte order %s, with doubles, codes, flags and one weight, is read',
  async (order) => {
    const put = (type, ...values) =>
      values
        .map((value) => Buffer.from(type.of(value).buffer))
        .map((bytes) => (order === 'B' ? bytes.reverse() : bytes));
    const particle = (code) => [
      ...put(Float64Array, 100, 200, 300, 0.6, 0, -5.22703725e-9, 2),
      ...put(Int32Array, code, 9),
    ];
    const bytes = Buffer.concat([
      Buffer.from(`MCPL003${order}`),
      ...put(BigUint64Array, 2n),
      ...put(Int32Array, 0, 0, 1, 0, 0, 0, 64, 1),
      ...put(Float64Array, 0.25),
      ...put(Int32Array, 1),
      Buffer.from('x'),
      ...particle(22),
      ...particle(2112),
    ]);
    const rays = await readRays(await openMcpl(memoryFileSystem([['a.mcpl', bytes]]), 'a.mcpl'), 0, 2);
    const expected = [...Array(11).fill(0), 1, 2, 3, 600, 0, -800, 0, 0, 0, 0.002, 0.25];
    expect([...rays]).toEqual(expected.map((value) => expect.closeTo(value, 9)));
  },
);

test.each([0, 1])('rays come back from an MCPL file as they went in (doubleprec=%d)', async (doubleprec) => {
  const around = { radius: 2, nx: 9, ny: 7, restore_neutron: 1 };
  const after = [
    ['PSD_monitor_4PI', 1, around, { name: 'all' }],
    ['PSD_monitor_4PI', 1, around, { name: 'flipped', when: 'sy < -0.3 && t > 4e-4' }],
  ];
  const output = ['MCPL_output', 1, { filename: 'beam', doubleprec, polarisationuse: 1, weight_mode: 1 + doubleprec }];
  const lines = [
    pencil(0.02),
    ['Wedge', 0.5, { decades: 3 }],
    ['Incoherent', 1, { radius: 0.01, p_interact: 0 }, { split: 2 }],
    output,
    ...after,
  ];
  const written = await traced(lines, { rays: 40_000, components: [wedge] });
  expect((await traced(lines, { rays: 40_000, components: [wedge], threads: 1 })).record.outputs).toEqual(
    written.record.outputs,
  );
  const fileSystem = memoryFileSystem(Object.entries(written.files));
  const read = await traced([['MCPL_input', 1, { filename: 'beam', repeat_count: 3 }], ...after], {
    fileSystem,
    rays: undefined,
  });
  expect(read.result.rays).toBe(240_000);
  expect(written.monitors.flipped.count).toBeGreaterThan(10_000);
  for (const name of ['all', 'flipped'])
    read.bins(name).forEach(([intensity, , count], i) => {
      expect(count).toBe(3 * written.bins(name)[i][2]);
      expect(intensity / written.bins(name)[i][0]).toBeCloseTo(1, 6);
    });
  const cut = filesOf({ 'cut.mcpl': gunzipSync(written.files['beam.mcpl.gz']).subarray(0, 5000) });
  await expect(traced([['MCPL_input', 0, { filename: 'cut.mcpl' }]], { fileSystem: cut })).rejects.toThrow(
    'cut.mcpl: the header counts 80000 particles',
  );
});

test("an instrument's name stays text in the files and the report", async () => {
  const instrument = { ...instrumentOf([pencil(), ['PSD_monitor', 1]]), name: '<b>\nx' };
  const { files } = await trace({ instrument, rays: 10 });
  expect(Buffer.from(files['report.html']).toString()).not.toContain('<b>');
  expect(Buffer.from(files['c1.dat']).toString()).toContain('# Instrument: <b> x\n');
});

test('the command writes its tables, which verify reproduces', async () => {
  const out = join(temporaryFolder(), 'out');
  const { status, stdout } = await isobit([
    'trace',
    EXAMPLE,
    'Ei=25',
    '--param',
    'multiple=0',
    '--rays',
    '1e5',
    '--out',
    out,
    '--json',
  ]);
  expect(status).toBe(0);
  const { monitors, parameters } = JSON.parse(stdout);
  expect(parameters).toEqual({ Ei: 25, frequency: 240, multiple: 0 });
  const [intensity, error, count] = totalOf(binsOf(readFileSync(join(out, 'beam.dat'))));
  expect([intensity / monitors.beam.intensity, error / monitors.beam.error, count]).toEqual([
    expect.closeTo(1, 7),
    expect.closeTo(1, 7),
    monitors.beam.count,
  ]);
  expect(readFileSync(join(out, 'beam.csv'), 'utf8')).toMatch(
    /^x,y,intensity,error,count\n-2.925,-2.925,0,0,0\n-2.775,-2.925,/,
  );
  expect(readFileSync(join(out, 'mccode.sim'), 'utf8').match(/^begin data$/gm)).toHaveLength(4);
  expect((await isobit(['verify', out])).status).toBe(0);
  for (const [flags, message] of [
    [['E=1'], 'there is no parameter E'],
    [['--rays', '0'], '--rays must'],
    [['--scan', 'Ei=1:2'], 'NAME=FIRST:LAST:POINTS'],
  ])
    expect(await isobit(['trace', EXAMPLE, ...flags, '--out', out])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining(message),
    });
});

test('the command line reads a sample assembly, as the library does', async () => {
  const out = join(temporaryFolder(), 'out');
  const { status, stderr } = await isobit(['trace', EXAMPLE, '--rays', '1e4', '--out', out, '--backend', 'wasm']);
  expect(status, stderr).toBe(0);
  expect(JSON.parse(readFileSync(join(out, 'result.json'), 'utf8')).monitors.sqe.count).toBeGreaterThan(100);
});
