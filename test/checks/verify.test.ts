import { createHash } from 'node:crypto';
import { appendFileSync, cpSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { describeVerification, verify } from '#dist/checks/verify.js';
import { simulateEvents } from '#dist/index.js';
import { runAnalysis } from '#dist/job/run-analysis.js';
import { contentsOf, temporaryFolder } from '../support/folders.js';
import { toyAnalysis } from '../support/toy-analysis.js';

const onLinux = test.runIf(process.platform === 'linux');
const numbers = Array.from({ length: 999 }, (_, i) => (i * i) % 97).join(' ');

async function recorded(options) {
  const folder = temporaryFolder({ 'frames/a.txt': numbers, 'frames/b.txt': '4' });
  const [frames, dir] = [join(folder, 'frames'), join(folder, 'out')];
  await runAnalysis(toyAnalysis(), { inputs: [frames], out: dir, seed: 3, ...options });
  return { folder, frames, dir };
}

const check = async (options, meddle) =>
  describeVerification(await verify(options, { toy: async () => toyAnalysis(meddle) }));

function editRecord(dir, edit) {
  const record = JSON.parse(readFileSync(join(dir, 'run.json'), 'utf8'));
  edit(record);
  writeFileSync(join(dir, 'run.json'), JSON.stringify(record));
}

/** Replaces an output, and its digest in run.json. */
function forge(dir, name) {
  writeFileSync(join(dir, name), 'forged');
  const forged = { size: 6, sha256: createHash('sha256').update('forged').digest('hex') };
  editRecord(dir, ({ outputs }) =>
    Object.assign(
      outputs.find((output) => output.name === name),
      forged,
    ),
  );
}

onLinux('a run is reproduced on another backend, and its folder is only read', async () => {
  const { dir, frames } = await recorded();
  writeFileSync(join(frames, 'later.txt'), '1000');
  const before = contentsOf(dir);
  expect(await check({ dir, backend: 'native' })).toBe(
    'Reproduced to the byte: "toy" was recorded on wasm and rerun on native.',
  );
  expect(contentsOf(dir)).toEqual(before);
});

test('inputs are found after moving with the results, moving alone, or being renamed', async () => {
  const { folder } = await recorded();
  const moved = temporaryFolder();
  cpSync(folder, moved, { recursive: true });
  rmSync(folder, { recursive: true });
  const [dir, elsewhere] = [join(moved, 'out'), join(moved, 'elsewhere')];
  expect(await check({ dir })).toMatch(/^Reproduced/);

  renameSync(join(moved, 'frames'), elsewhere);
  await expect(check({ dir })).rejects.toThrow(/cannot find the input .*a.txt and 1 more.*--inputs/);
  expect(await check({ dir, inputs: [elsewhere] })).toMatch(/^Reproduced/);
  renameSync(join(elsewhere, 'a.txt'), join(elsewhere, 'z.txt'));
  expect(await check({ dir: join(dir, 'run.json'), inputs: [elsewhere] })).toMatch(/^Reproduced/);
});

test('in a copied folder, the copies of the inputs are the ones checked', async () => {
  const { folder } = await recorded();
  const copy = temporaryFolder();
  cpSync(folder, copy, { recursive: true });
  writeFileSync(join(copy, 'frames/b.txt'), '5');
  expect(await check({ dir: join(copy, 'out') })).toMatch(/^input changed: .*b.txt is not the .*\nNOT reproduced/);
});

test('a place of inputs must exist, and one that lacks an input is remarked on', async () => {
  const { dir, folder } = await recorded();
  await expect(check({ dir, inputs: [join(folder, 'fames')] })).rejects.toThrow(/--inputs .*fames: no such/);
  expect(await check({ dir, inputs: [temporaryFolder()] })).toMatch(/^note: .*a.txt was read, as --inputs does not/);
});

test("a run from one home folder is verified from another's", async () => {
  const theirs = temporaryFolder({ 'frames/a.txt': numbers });
  onTestFinished(() => vi.unstubAllEnvs());
  vi.stubEnv('HOME', theirs);
  await runAnalysis(toyAnalysis(), { inputs: [join(theirs, 'frames')], out: join(theirs, 'out') });
  expect(await check({ dir: join(theirs, 'out') })).toMatch(/^Reproduced/);
  const mine = temporaryFolder();
  renameSync(theirs, join(mine, 'received'));
  vi.stubEnv('HOME', mine);
  expect(await check({ dir: join(mine, 'received/out') })).toMatch(/^Reproduced/);
});

test.each(['report.html', 'values.bin'])('another %s fails, even with its digest put into run.json', async (name) => {
  const { dir } = await recorded();
  forge(dir, name);
  expect(await check({ dir })).toMatch(new RegExp(`the rerun's ${name} is not the recorded one\nNOT reproduced`));
});

test('a record written by 0.1.0 opens, and its version is named', async () => {
  const folder = temporaryFolder();
  cpSync(new URL('fixtures/from-0.1.0', import.meta.url), folder, { recursive: true });
  const { findings, rerunOn } = await verify({ dir: join(folder, 'events') });
  expect(rerunOn).toBe('wasm');
  expect(findings.filter(({ kind }) => /changed|missing/.test(kind))).toEqual([]);
  expect(findings.at(-1).message).toMatch(/written by isobit 0\.1\.0/);
  await simulateEvents({ events: 5, out: join(folder, 'events') });
  expect(await verify({ dir: join(folder, 'events') })).toMatchObject({ reproduced: true, findings: [] });
});

test('a changed input is reported as that', async () => {
  const { dir, frames } = await recorded();
  writeFileSync(join(frames, 'b.txt'), '5');
  expect(await check({ dir })).toMatch(/^input changed: .*b.txt is not the .*\nNOT reproduced/);
});

test('a changed or missing output is reported as that', async () => {
  const { dir } = await recorded();
  appendFileSync(join(dir, 'values.bin'), '!');
  rmSync(join(dir, 'parts/count.txt'));
  expect(await check({ dir })).toMatch(
    /^output missing: .*count.txt.*\noutput changed: .*values.bin.*\nNOT reproduced/,
  );
});

test('an output cannot be hidden by striking it from run.json', async () => {
  const { dir } = await recorded();
  appendFileSync(join(dir, 'values.bin'), '!');
  editRecord(dir, (record) => record.outputs.pop());
  expect(await check({ dir })).toMatch(/only the rerun made values.bin\nNOT reproduced/);
});

test('a mismatch names the first stage, its engine and the amount', async () => {
  const { dir } = await recorded();
  const report = await check({ dir }, (_, values) => (values[300] += 0.5));
  expect(report).toMatch(
    /first stage that differs is "adding", engine core.sum, array "values": the sum of elements 250 to 374 of 1000 differs by 0.5/,
  );
  expect(report).toMatch(/result.json is not the recorded one: sum is \d+\.5, not \d+/);
  expect(report).toMatch(/NOT reproduced/);
});

onLinux("a backend's mismatch is given element by element", async () => {
  const { dir } = await recorded();
  const fault = ({ runtime }, values) => runtime.backend === 'native' && (values[1] += 2 ** -52);
  expect(await check({ dir, backend: 'native' }, fault)).toMatch(
    /"adding".*1 of 1000 elements differ, by up to 2.2\d*e-16; element 1/,
  );
});

onLinux(
  'a run that ends in a transform is reproduced to the byte on another backend, and cannot be forged',
  async () => {
    const { dir } = await recorded({ transform: true });
    expect(await check({ dir, backend: 'native' })).toMatch(/^Reproduced to the byte/);
    forge(dir, 'spectrum.bin');
    expect(await check({ dir, backend: 'native' })).toMatch(/spectrum.bin is not the recorded one\nNOT reproduced/);
  },
);

test.each([
  [(record) => (record.format = 2), /format is 2/],
  [(record) => (record.command = 'constructor'), /no command "constructor"/],
  [(record) => delete record.inputs[1].size, /inputs.1.size: missing or damaged/],
  [(record) => (record.outputs[0].name = '../secret'), /outputs.0.name: not inside the folder/],
])('a damaged run.json is refused: %#', async (edit, message) => {
  const { dir } = await recorded();
  editRecord(dir, edit);
  await expect(check({ dir })).rejects.toMatchObject({ name: 'InputError', message: expect.stringMatching(message) });
});
