// A run never destroys what it did not write, an edited output, an input, or a good result.
import { existsSync, mkdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { AnalysisError } from '#dist/index.js';
import { runAnalysis } from '#dist/job/run-analysis.js';
import { contentsOf, temporaryFolder } from '../support/folders.js';
import { toyAnalysis } from '../support/toy-analysis.js';

function setUp() {
  const folder = temporaryFolder({ 'in/a.txt': '1 2 3' });
  return { inputs: [join(folder, 'in')], out: join(folder, 'results', 'first') };
}

function put(out, name, text) {
  mkdirSync(join(out, name, '..'), { recursive: true });
  writeFileSync(join(out, name), text);
}

/** Fails the test if any work is done. */
const neverRun = toyAnalysis(() => expect.unreachable('the work was started'));
const throwing = toyAnalysis(() => Promise.reject(new AnalysisError('no answer')));
const untrusted = {
  ...toyAnalysis(),
  run: async () => ({ result: { sum: null }, files: { 'values.bin': 'poor' }, summary: '', failure: 'it is noise' }),
};

async function expectRefusal(analysis, options, message) {
  const before = contentsOf(options.out);
  await expect(runAnalysis(analysis, options)).rejects.toMatchObject({
    name: 'InputError',
    message: expect.stringMatching(message),
  });
  expect(contentsOf(options.out)).toEqual(before);
}

test.each(['values.bin', 'parts/count.txt', 'result.json', 'report.html', 'run.json'])(
  "the user's own %s stops the run before its work",
  async (name) => {
    const options = setUp();
    put(options.out, name, '{ "mine": true }');
    await expectRefusal(neverRun, options, `${name} is not from the last run`);
  },
);

test('an edit is noticed even if it keeps the size and the time', async () => {
  const options = setUp();
  await runAnalysis(toyAnalysis(), options);
  const path = join(options.out, 'parts/count.txt');
  const { atime, mtime } = statSync(path);
  writeFileSync(path, '9\n');
  utimesSync(path, atime, mtime);
  await expectRefusal(neverRun, options, 'count.txt has been edited');
});

test("running again replaces the earlier run's files, however new their times, and no others", async () => {
  const options = setUp();
  await runAnalysis(toyAnalysis(), { ...options, extraFile: 'stale' });
  utimesSync(join(options.out, 'stale'), new Date(), new Date(Date.now() + 1e7));
  put(options.out, 'mine', 'notes');
  await runAnalysis(toyAnalysis(), { ...options, extraFile: 'edited' });
  put(options.out, 'edited', 'MORE');
  await runAnalysis(toyAnalysis(), { ...options, seed: 5 });
  expect(contentsOf(options.out)).toMatchObject({
    mine: 'notes',
    edited: 'MORE',
    'result.json': expect.stringContaining('5'),
  });
  expect(existsSync(join(options.out, 'stale'))).toBe(false);
});

test('a file that comes into the way during the run costs neither itself nor the results', async () => {
  const options = setUp();
  const meanwhile = toyAnalysis(() => put(options.out, 'values.bin', 'mine'));
  await expect(runAnalysis(meanwhile, options)).rejects.toThrow(/values.bin is not from.*files are in .*unplaced/);
  expect(contentsOf(options.out)).toMatchObject({ 'values.bin': 'mine', 'unplaced/parts/count.txt': '3\n' });
});

test("another command's folder is refused at once", async () => {
  const options = setUp();
  await runAnalysis(toyAnalysis(), options);
  await expectRefusal({ ...neverRun, name: 'other' }, options, 'holds the results of "toy"');
});

test('an untrusted answer goes to failed/ where the folder holds a good one, and otherwise takes the folder', async () => {
  const options = setUp();
  await runAnalysis(untrusted, options);
  await runAnalysis(untrusted, options);
  expect(contentsOf(options.out)['values.bin']).toBe('poor');
  await runAnalysis(toyAnalysis(), options);
  const good = contentsOf(options.out);
  expect(good).not.toHaveProperty('failed');

  await runAnalysis(untrusted, options);
  const { record } = await runAnalysis(untrusted, options);
  expect(contentsOf(options.out)).toMatchObject({ ...good, 'failed/values.bin': 'poor' });
  expect(record).toMatchObject({ failure: 'it is noise', out: expect.stringMatching(/failed$/) });
  expect(record.warnings).toEqual([expect.stringMatching(/keeps its good result/)]);

  put(options.out, 'failed/values.bin', 'edited');
  await runAnalysis(untrusted, options);
  expect(contentsOf(options.out)).toMatchObject({ 'failed/values.bin': 'edited', 'failed-2/values.bin': 'poor' });
});

test('a run that ends in an error makes no folder, and leaves earlier results untouched', async () => {
  const options = setUp();
  await expect(runAnalysis(throwing, options)).rejects.toThrow('no answer');
  expect(existsSync(join(options.out, '..'))).toBe(false);
  await runAnalysis(toyAnalysis(), options);
  const before = contentsOf(options.out);
  await expect(runAnalysis(throwing, options)).rejects.toThrow('no answer');
  expect(contentsOf(options.out)).toEqual(before);
});

test('a rename that fails part-way is undone', async () => {
  const options = setUp();
  await runAnalysis(toyAnalysis(), options);
  put(options.out, 'notes', 'a file where a folder is needed');
  await expectRefusal(toyAnalysis(), { ...options, seed: 1, extraFile: 'notes/x' }, 'cannot write');
});

test("an earlier run's output that is now an input is refused before the work, or else kept", async () => {
  const options = setUp();
  await runAnalysis(toyAnalysis(), { ...options, extraFile: 'extra' });
  const [count, extra] = ['parts/count.txt', 'extra'].map((name) => join(options.out, name));
  await expectRefusal(neverRun, { ...options, inputs: [count] }, 'count.txt is an input');
  await expectRefusal(neverRun, { ...options, extraFile: count }, 'count.txt is an input');
  await runAnalysis(toyAnalysis(), { ...options, inputs: [extra] });
  expect(readFileSync(extra, 'utf8')).toBe('more');
});

test('an unusable folder is refused before any work', async () => {
  const { inputs } = setUp();
  await expect(runAnalysis(neverRun, { inputs, out: join(inputs[0], 'a.txt', 'x') })).rejects.toThrow(/not a folder/);
});
