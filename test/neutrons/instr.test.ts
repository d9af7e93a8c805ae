import { readdirSync, readFileSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { InputError, trace } from '#dist/index.js';
import { beamlineOf } from '#dist/neutrons/beamline.js';
import { parseInstr } from '#dist/neutrons/instr/read-instr.js';
import { place } from '#dist/neutrons/instrument.js';
import { programOf } from '#dist/neutrons/program.js';
import { ROOT } from '../support/processes.js';
import { propertySettings } from '../support/properties.js';
import { expectNear, filesOf, pencil, traced } from './support.js';

const SOURCE = 'COMPONENT s = Source_simple(dist=1, lambda0=2) AT (0,0,0) ABSOLUTE';
const fileOf = (body, before = '') => `DEFINE INSTRUMENT a(n=2)\n${before}\nTRACE\n${SOURCE}\n${body}\nEND\n`;

test('parameters, declarations and expressions have the values that C gives them', () => {
  const text = `% A comment of McStas's own.
    define instrument a(double E/"meV" = 5, int n = 7, string name = "x.dat", free)
    DECLARE %{ double table[3] = {1, 2.5}, half, speed = 0; int whole; char label[16] = "b"; /* %} */ %}
    INITIALIZE %{
      double local = n / 2;  // 3
      half = local + 1 / 2 + (double)n / 2; whole = -2.9; table[2] += n % 4;
      if (strcmp(name, "x.dat") == 0 && !(E < 0)) speed = SE2V * sqrt(E); else { speed = -1; }
      E *= 2;
    %}
    TRACE
    COMPONENT one = Thing(a=half, b=whole, c=table[2], d=speed, e=E, f=name, g=(n > 1 ? 1 : 2.0) / 2, h={1, free}) AT (0,0,0) RELATIVE ABSOLUTE
    SPLIT COMPONENT COPY(one) = COPY(PREVIOUS)(a=-2*-3) AT (0,0,1) RELATIVE PREVIOUS GROUP g EXTEND %{ %}
    END`;
  const { entries, parameters } = parseInstr(text.replaceAll('\n', '\r\n'), 'a').evaluate({ free: '1e-3', E: 4 });
  expect(parameters).toEqual({ E: 4, n: 7, name: 'x.dat', free: 0.001 });
  const values = { a: 6.5, b: -2, c: 3, d: 2 * 437.393377, e: 8, f: 'x.dat', g: 0.5, h: [1, 0.001] };
  expect(entries[0].parameters).toEqual(values);
  expect(entries[1]).toMatchObject({
    name: 'one_2',
    parameters: { ...values, a: 6 },
    split: 10,
    group: 'g',
    place: 'a, line 12',
  });
});

test('positions and rotations build on the components that they name', () => {
  const body = `COMPONENT a = Arm() AT (0,0,2) RELATIVE s ROTATED (0,90,0) RELATIVE s
    COMPONENT b = Arm() AT (0,0,3) RELATIVE a ROTATED (90,0,90) RELATIVE PREVIOUS
    COMPONENT c = Arm() AT (1,0,2) RELATIVE b ROTATED (0,0,0) ABSOLUTE
    COMPONENT d = Arm() AT (0,0,1) RELATIVE PREVIOUS(1)`;
  const origins = place(parseInstr(fileOf(body), 'a').evaluate({}).entries).map(({ origin }) =>
    origin.map((x) => Math.round(x * 1e9) / 1e9 + 0),
  );
  expect(origins.slice(2)).toEqual([
    [3, 0, 2],
    [4, -2, 2],
    [4, -2, 3],
  ]);
});

const at = 'AT (0,0,1) ABSOLUTE';
test.each([
  [`COMPONENT a = Arm() ${at}\nEXTEND %{ if (x > 0) ABSORB; %}`, '', 'line 6: EXTEND is not supported'],
  [`COMPONENT a = Arm() ${at} JUMP s ITERATE 2`, '', 'line 5: JUMP is not supported'],
  ['%include "other.instr"', '', 'line 5: %include is not supported'],
  ['', 'INITIALIZE %{ for (;;) n = 1; %}', 'line 2: "for" is not supported'],
  ['', 'INITIALIZE %{ printf("%g", n); %}', 'line 2: "printf" is not supported'],
  ['', 'DECLARE %{ #include <math.h>\n %}', 'line 2: "#include" is not supported'],
  ['', 'DECLARE %{ double twice(double x) { return 2*x; } %}', 'line 2: the C function twice is not supported'],
  ['', 'USERVARS %{ double mark; %}', 'line 2: USERVARS is not supported'],
  ['', 'INITIALIZE %{ m = 1; %}', 'line 2: m is not declared'],
  ['FINALLY %{ exit(1); %}', '', 'line 5: FINALLY is not supported'],
  [`COMPONENT a = Slit(radius=rand01()) ${at}`, '', 'line 5: the function rand01 is not supported'],
  [`COMPONENT a = Slit(radius=n^2) ${at}`, '', 'write pow(a, b)'],
  [`COMPONENT a = Slit(radius=1) WHEN (mark == 1) ${at}`, '', 'line 5: mark is not defined'],
  [`COMPONENT a = Single_crystal() ${at}`, '', 'line 5: component a (Single_crystal): this type is not supported'],
  [`COMPONENT a = Slit(radios=1) ${at}`, '', 'component a (Slit): it has no parameter radios'],
  [`COMPONENT a = Slit(xwidth=-1, yheight=1) ${at}`, '', 'component a (Slit): xwidth must be at least 0, not -1'],
  [`COMPONENT a = Slit(radius=sqrt(-n)) ${at}`, '', 'radius must be a finite number, not NaN'],
  [`COMPONENT a = L_monitor(Lmin=5, Lmax=n) ${at}`, '', 'component a (L_monitor): Lmin (5) must be below Lmax (2)'],
  [`COMPONENT a = PSD_monitor(nx=0) ${at}`, '', 'nx must be at least 1'],
  [`COMPONENT a = PSD_monitor(nx=1e5, ny=1e5) ${at}`, '', 'at most 4194304 bins'],
  [`COMPONENT a = PSD_monitor(filename="../a.dat") ${at}`, '', 'filename must be a plain name'],
  [`COMPONENT a = PSD_monitor(filename="result.json") ${at}`, '', 'another output is already named result.json'],
  [`COMPONENT a = Monitor_nD(xwidth=1, yheight=1, options="x, auto") ${at}`, '', '"auto" in options is not supported'],
  [`COMPONENT a = Guide(w1=1, h1=1) ${at}`, '', 'l must be given'],
  [`COMPONENT a = FermiChopper(zero_time=1) ${at}`, '', 'zero_time=1 is not supported'],
  [`COMPONENT a = DiskChopper(nu=1, theta_0=130) ${at}`, '', 'nslit × theta_0 must be below 360'],
  [
    `COMPONENT a = PowderN(reflections="none.laz", radius=1) ${at}`,
    '',
    'component a (PowderN): none.laz: no such file',
  ],
  [`COMPONENT a = Arm() AT (0,0,1) RELATIVE b`, '', 'line 5: no earlier component is b'],
  [`COMPONENT s = Arm() ${at}`, '', 'the name is already taken'],
  [`COMPONENT a = Moderator(Emin=1, Emax=2, dist=1) ${at}`, '', 'it is a second source'],
])('%s%s is refused', async (body, before, message) => {
  const refusal = trace({
    instrument: 'a.instr',
    fileSystem: filesOf({ 'a.instr': fileOf(body, before) }),
    backend: 'wasm',
    threads: 1,
  });
  await expect(refusal).rejects.toMatchObject({ name: 'InputError', message: expect.stringContaining(message) });
});

test('WHEN, GROUP and SPLIT route and share the rays', async () => {
  const window = (xmin, xmax, more) => ['Slit', 1, { xmin, xmax, yheight: 1 }, { group: 'slits', ...more }];
  const { monitors } = await traced([
    pencil(0.1),
    ['Beamstop', 0.5, { radius: 1 }, { when: 'y > 0.025 && (int)(t + 3) / 2 == 1' }],
    ['Monitor', 0.6, { xwidth: 1, yheight: 1 }],
    window(-0.05, -0.03, { split: 3 }),
    window(-0.04, 0, { when: 'y < -0.0125' }),
    // The guide takes every ray that is left, and absorbs those outside it, so the last slit gets none.
    ['Guide', 1, { w1: 0.02, h1: 1, l: 0.1 }, { at: [0.01, 0, 1], group: 'slits' }],
    window(0.02, 0.05),
    ['Monitor', 2, { xwidth: 1, yheight: 1 }, { split: 2 }],
  ]);
  expectNear(monitors.c2, 0.75);
  expectNear({ ...monitors.c7, error: monitors.c7.error * Math.sqrt(6) }, 0.75 * (0.2 + 0.15 + 0.2));
  expect(monitors.c7.count / monitors.c7.intensity / 2e5).toBeCloseTo(6, 6);
});

test('hundreds of components give the beam of the few that they are cut from', async () => {
  const source = ['Source_div', 0, { xwidth: 0.02, yheight: 0.02, focus_aw: 1, focus_ah: 1, lambda0: 4 }];
  const width = (z) => 0.03 - 0.0002 * z;
  const run = async (pieces) => {
    const [length, strip] = [60 / pieces, 0.016 / pieces];
    const guides = Array.from({ length: pieces }, (_, i) => [
      [
        'Guide',
        i * length,
        { w1: width(i * length), w2: width((i + 1) * length), h1: 0.02, l: length },
        { rotated: i % 2 ? [0, 0, 180] : undefined },
      ],
      ...(((i + 1) * length) % 20 === 0 ? [['Monitor', (i + 1) * length, { restore_neutron: 1 }]] : []),
    ]);
    const slits = guides.map((_, i) => [
      'Slit',
      61,
      { xmin: (i - 0.5) * strip, xmax: (i + 0.5) * strip, yheight: 1 },
      { group: 'g', at: [strip / 2, 0, 61] },
    ]);
    return Object.values(
      (await traced([source, ...guides.flat(), ...slits, ['PSD_monitor', 62]], { rays: 1e4 })).monitors,
    );
  };
  const [few, many] = [await run(3), await run(240)];
  expect(many).toHaveLength(4);
  many.forEach(({ intensity, count }, i) =>
    expect([intensity / few[i].intensity, count]).toEqual([expect.closeTo(1, 7), few[i].count]),
  );
  expect(few[3].count).toBeGreaterThan(1000);
});

test('a damaged instrument or assembly gives a program or a clear refusal', async () => {
  const folder = `${ROOT}examples/neutrons/`;
  const names = ['spectrometer.instr', ...readdirSync(`${folder}can`).map((name) => `can/${name}`)];
  const clean = Object.fromEntries(names.map((name) => [name, readFileSync(folder + name, 'utf8')]));
  const words = [
    '',
    '0',
    '-1',
    '1e308',
    '1e-308',
    '"',
    '(',
    '<',
    '&',
    ',',
    'constructor',
    '__proto__',
    '99999999',
    '1/0',
  ];
  const property = fc.asyncProperty(
    fc.constantFrom(...names),
    fc.nat(),
    fc.constantFrom(...words),
    async (name, where, word) => {
      const parts = clean[name].split(/([\w.]+|\S)/);
      parts[(where % parts.length) | 1] = word;
      const texts = { ...clean, [name]: parts.join('') };
      try {
        const { entries } = parseInstr(texts[names[0]], names[0]).evaluate({});
        expect(
          programOf(await beamlineOf(entries, filesOf(texts), names[0], {}), 1000).legs[0].numbers.length,
        ).toBeGreaterThan(0);
      } catch (error) {
        expect(error).toBeInstanceOf(InputError);
      }
    },
  );
  await fc.assert(property, propertySettings(8));
});
