import { execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, expect, test, vi } from 'vitest';
import { doctor, trace } from '#dist/index.js';
import { screen } from '#dist/neutrons/compiled/build/screen.js';
import { gatesFor } from '#dist/neutrons/compiled/run/gates.js';
import { temporaryFolder } from '../support/folders.js';
import { ROOT } from '../support/processes.js';

const MCSTAS = execFileSync(`${ROOT}tools/provide.sh`, ['mcstas'], { encoding: 'utf8' }).trim();
const EMCC = execFileSync(`${ROOT}tools/provide.sh`, ['emcc'], { encoding: 'utf8' }).trim();
const WEDGE = `${ROOT}examples/neutrons/compiled/wedge.instr`;
const HABITS = `${ROOT}test/neutrons/fixtures/habits.instr`;

beforeEach(() => {
  vi.stubEnv('MCSTAS', MCSTAS);
  vi.stubEnv('PATH', `${join(EMCC, '..')}:${process.env.PATH}`);
});

async function traced(instrument, options) {
  const notes = [];
  const run = await trace({
    instrument,
    rays: 30_000,
    backend: 'wasm',
    onNote: (note) => notes.push(note),
    ...options,
  });
  const text = (name) => new TextDecoder().decode(run.files[name]);
  const files = Object.fromEntries(
    Object.keys(run.files).flatMap((name) => (name === 'run.json' ? [] : [[name, text(name)]])),
  );
  return { ...run, ...run.result, files, notes: notes.join('\n'), warnings: run.record.warnings.join('\n') };
}

const withHabit = (habit, options) => traced(HABITS, { param: { habit }, ...options });

/** A copy of the instrument in a folder of its own, with a file outside that. */
function apart() {
  const outside = temporaryFolder();
  const folder = join(outside, 'instrument');
  mkdirSync(folder);
  writeFileSync(join(outside, 'private.txt'), 'private words');
  copyFileSync(HABITS, join(folder, 'habits.instr'));
  return { outside, folder, instrument: join(folder, 'habits.instr') };
}

test('an instrument with C and its own component gives the closed form, on any threads and on the sidecar', async () => {
  const runs = [];
  for (const how of [{ threads: 1 }, { threads: 3 }, { backend: 'native' }])
    runs.push(await traced(WEDGE, { losses: true, ...how }));
  for (const { files } of runs.slice(1)) expect(files).toEqual(runs[0].files);
  expect(runs[2].notes).not.toMatch(/on the host/);
  const { monitors, losses, record } = runs[0];
  // The mean of exp(-u) for u from 0 to 1.
  expect(monitors.after.intensity / monitors.before.intensity).toBeCloseTo(1 - Math.exp(-1), 2);
  expect(losses.find(({ name }) => name === 'filter').lost).toBeCloseTo(Math.exp(-1), 2);
  // In centimetres: the mean of u is (e - 2) / (e - 1), and the beam is 2 cm high.
  expect(monitors.image.mean[0]).toBeCloseTo(4 * ((Math.E - 2) / (Math.E - 1) - 0.5), 1);
  expect(monitors.image.deviation[1]).toBeCloseTo(2 / Math.sqrt(12), 1);
  expect(monitors.before.count).toBe(30_000);
  expect(record.inputs.map(({ name }) => name.split('/').at(-1))).toEqual(
    expect.arrayContaining(['wedge.instr', 'Wedge.comp', 'Incoherent.comp', 'monitor_nd-lib.c', 'mccode-r.c']),
  );
});

test("the error after a SPLIT is the scatter between seeds, which McStas's is not", async () => {
  const totals = [];
  for (let seed = 1; seed <= 12; seed++)
    totals.push(
      (await traced(WEDGE, { losses: true, rays: 200, seed, param: { copies: 200, depth: 0.1 } })).monitors.around,
    );
  const mean = (values) => values.reduce((a, b) => a + b) / values.length;
  const middle = mean(totals.map(({ intensity }) => intensity));
  const scatter = Math.sqrt(mean(totals.map(({ intensity }) => (intensity - middle) * (intensity - middle))));
  // McStas's would be 14 times too small.
  expect(scatter / mean(totals.map(({ error }) => error))).toSatisfy((ratio) => ratio > 0.5 && ratio < 1.6);
});

test.each([
  ['BNL/BNL_H8/BNL_H8', { lambda: 2.36 }, 'He3H', 9.84026e-10],
  ['Tests_grammar/Unittest_JUMP_WHEN/Unittest_JUMP_WHEN', { jumps: 10 }, 'PSD', 3.5],
])("McStas's example %s meets the value in its header", async (name, param, monitor, expected) => {
  const { intensity, error } = (await traced(`${MCSTAS}/examples/${name}.instr`, { param, rays: 2e5 })).monitors[
    monitor
  ];
  expect(Math.abs(intensity - expected)).toBeLessThan(0.02 * expected + 3 * error);
});

test('what one ray leaves for the next reaches it, even if it is rare', async () => {
  const counts = await withHabit('counts');
  expect(counts.monitors.total.count).toBe(7500);
  expect(counts.notes).toMatch(/carries state from ray to ray/);
  expect((await withHabit('late')).monitors.total.intensity).toBe(29_997 + 1000 + 2000 + 3000);
  expect((await withHabit('switches')).monitors.total.count).toBe(20_000);
});

test('a monitor that keeps its events runs on the host, in order, between the others', async () => {
  const [wasm, native] = [await withHabit('none', { threads: 3 }), await withHabit('none', { backend: 'native' })];
  expect(wasm.notes).toMatch(/limits keeps what it has seen/);
  expect(native.notes).not.toMatch(/carries state|% of the rays/);
  expect(native.files).toEqual(wasm.files);
  const list = Object.keys(wasm.files).find((name) => name.includes('_list'));
  expect(wasm.files[list].split('\n').filter((line) => /^\d/.test(line))).toHaveLength(2000);
  const listed = (await withHabit('lists')).files['events.txt'];
  expect(listed).toBe(Array.from({ length: 30 }, (_, i) => `${1000 * i}\n`).join(''));
});

test("the sidecar's translation does WebAssembly's arithmetic, and leaves recursion to the host", async () => {
  const [wasm, native] = [await withHabit('arithmetic'), await withHabit('arithmetic', { backend: 'native' })];
  expect(wasm.notes + native.notes).not.toMatch(/carries state|\d\d% of the rays/);
  expect(native.files).toEqual(wasm.files);
});

test('a fault in the C names its component, and a loop without end can be cancelled', async () => {
  await expect(withHabit('exits')).rejects.toThrow(/component source \(Arm\) exited[^]*ray 6000 is unwelcome/);
  await expect(withHabit('crashes')).rejects.toMatchObject({
    name: 'AnalysisError',
    message: expect.stringMatching(/source.*crashed/),
  });
  await expect(withHabit('loops', { signal: AbortSignal.timeout(1500) })).rejects.toMatchObject({
    name: 'TimeoutError',
  });
  await expect(withHabit('none', { param: { other: 1 } })).rejects.toThrow(
    'there is no parameter other; it has habit, path',
  );
});

test('it reads only its folder and the library, writes only its outputs, and runs nothing', async () => {
  const { outside, folder, instrument } = apart();
  const [secret, out] = [join(outside, 'private.txt'), join(outside, 'out')];
  writeFileSync(join(folder, 'own.txt'), 'own words');
  symlinkSync(secret, join(folder, 'link.txt'));
  const doing = (habit, path, more) => traced(instrument, { rays: 10, param: { habit, path }, ...more });
  const own = await doing('reads', 'own.txt');
  expect(own.files['messages.txt']).toContain('read own words');
  expect(own.record.inputs.map(({ name }) => name)).toContain(join(folder, 'own.txt'));
  expect(own.warnings).toContain('habits.instr, line 3: SHELL is not run');
  for (const path of [secret, '../private.txt', 'link.txt', `/mcstas/${'../'.repeat(20)}${secret}`]) {
    const { files, warnings } = await doing('reads', path);
    expect(files['messages.txt']).toContain('read nothing');
    expect(warnings).toContain('may not read');
  }
  expect((await doing('writes', '../private.txt', { out })).warnings).toContain('is not kept');
  expect(readFileSync(secret, 'utf8')).toBe('private words');
  expect((await doing('writes', 'result.json')).files['result_2.json']).toBe('written');
  expect((await doing('runs', 'none')).warnings).toContain('tried to run a program');
  expect([folder, out, '.'].some((place) => existsSync(join(place, 'ran')))).toBe(false);
});

test.each([
  ['EXTEND\n%{\n  p = 1;\n  p *= unknown;\n%}', /own\.instr, line 8: use of undeclared identifier 'unknown'/],
  ['COMPONENT slit = Slit(radius = unknown) AT (0, 0, 1) ABSOLUTE', /own\.instr, line 5: use of undeclared/],
  ['EXTEND\n%{\n%}\nCOMPONENT slit = Slit() AT (0, 0) ABSOLUTE', /own\.instr: McStas cannot read it[^]*line 8/],
  ['EXTEND\n%{\n  %include "../private.txt"\n%}', /own\.instr, line 7: there is no "\.\.\/private\.txt" to include/],
  [
    'EXTEND\n%{\n#define NAME "PRIVATE"\n#include NAME\n%}',
    /^own\.instr: its C includes \S+, which is outside the instrument's folder$/,
  ],
  ['EXTEND\n%{\n#\\\nembed "PRIVATE"\n%}', /#embed is not allowed/],
  ['COMPONENT sample = NCrystal_sample(cfg = "Al_sg225.ncmat") AT (0, 0, 1) ABSOLUTE', /needs the library NCrystal/],
])('%j is refused', async (rest, message) => {
  const { outside, folder } = apart();
  const text = `DEFINE INSTRUMENT own()\nTRACE\nCOMPONENT arm = Arm()\nAT (0, 0, 0) ABSOLUTE\n${rest}\nEND\n`;
  writeFileSync(join(folder, 'own.instr'), text.replace('PRIVATE', join(outside, 'private.txt')));
  await expect(traced(join(folder, 'own.instr'), { compile: true })).rejects.toThrow(message);
});

test('however a file is spelt, the generator sees no word that makes it run a program or read a path', () => {
  const pieces = [
    'SHELL',
    'shell',
    'Search',
    '%INCLUDE',
    '1.e5',
    '%include',
    '%',
    'include',
    '"',
    '"/x"',
    '%{',
    '%}',
    '/*',
    '*/',
    '//',
    '\n',
    ' ',
    '1',
    "'",
    '\\',
  ];
  for (let seed = 1, state = 1; seed < 3000; seed++) {
    const text = Array.from({ length: 9 }, () => pieces[(state = (state * 48271) % 2147483647) % pieces.length]).join(
      '',
    );
    for (const isC of [false, true])
      expect(screen(text, { label: 'a', isC, included: () => 'copy' }).text).not.toMatch(
        /(^|\W)[\d.e]*(shell|search)\b|%include(?! "copy")/i,
      );
  }
});

test('without McStas, the message and doctor say how to install it', async () => {
  expect((await doctor()).compiling).toMatchObject({ works: true, detail: expect.stringContaining('McStas 3.7.25') });
  vi.stubEnv('MCSTAS', '');
  vi.stubEnv('PATH', temporaryFolder());
  await expect(traced(WEDGE)).rejects.toThrow(/wedge\.instr, line \d+: [^]*micromamba create/);
  expect((await doctor()).compiling).toMatchObject({
    works: false,
    advice: [expect.stringContaining('micromamba create')],
  });
});

test('a gate follows a component that loses most rays, if much lies behind it', () => {
  expect(gatesFor([0, 0, 9500, ...new Array(30).fill(0), 500], 99)).toEqual([2]);
  expect(gatesFor([0, 0, 500, ...new Array(30).fill(0), 9500], 99)).toEqual([]);
});
