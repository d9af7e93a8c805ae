import { createHash, randomBytes } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { availableParallelism, hostname } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { memoryFileSystem, VERSION } from '#dist/index.js';
import { host } from '#dist/job/node-host.js';
import { plan } from '#dist/job/plan.js';
import { runAnalysis } from '#dist/job/run-analysis.js';
import { contentsOf, temporaryFolder } from '../support/folders.js';
import { toyAnalysis } from '../support/toy-analysis.js';

const sha256 = (bytes) => createHash('sha256').update(bytes).digest();

function setUp() {
  const folder = temporaryFolder({ 'in/a.txt': '1 2 3', 'in/b.txt': '4' });
  return { inputs: [join(folder, 'in')], out: join(folder, 'results', 'first') };
}

test('a run writes its files, and run.json describes them', async () => {
  const options = { ...setUp(), seed: 7 };
  const steps = [];
  const { result, record } = await runAnalysis(toyAnalysis(), { ...options, onProgress: (step) => steps.push(step) });
  expect(result).toEqual({ sum: 10, seed: 7 });
  expect(steps).toEqual([{ stage: 'adding', done: 1, total: 2 }]);
  const names = ['parts/count.txt', 'report.html', 'result.json', 'values.bin'];
  expect(Object.keys(contentsOf(options.out)).sort()).toEqual(['parts', ...names, 'run.json'].sort());
  expect(JSON.parse(readFileSync(join(options.out, 'run.json'), 'utf8'))).toEqual(record);
  expect(record).toMatchObject({
    format: 1,
    command: 'toy',
    versions: { isobit: VERSION },
    backend: { requested: 'auto', used: 'wasm' },
    engines: [{ name: 'core.sum', backend: 'wasm', calls: 1 }],
    outputs: names.map((name) => ({ name, sha256: sha256(readFileSync(join(options.out, name))).toString('hex') })),
    inputs: ['1 2 3', '4'].map((text) => ({ size: text.length, sha256Tree: sha256(sha256(text)).toString('hex') })),
  });
  expect(record.options).toEqual({ inputs: options.inputs });
});

test('without a folder, inputs and outputs can stay in memory', async () => {
  const fileSystem = memoryFileSystem([['a', new Blob(['5 6'])]]);
  const { files } = await runAnalysis(toyAnalysis(), { inputs: ['a'], fileSystem });
  expect(new TextDecoder().decode(files['parts/count.txt'])).toBe('2\n');
  expect(JSON.parse(new TextDecoder().decode(files['result.json'])).sum).toBe(11);
});

test('a file may come in pieces, or be large', async () => {
  const pieces = [randomBytes(5), randomBytes(0), randomBytes(3 << 20), Buffer.from('é')];
  const expected = { 'a/pieces.bin': Buffer.concat(pieces), 'large.bin': Buffer.alloc(33 << 20, 'abc') };
  const analysis = {
    name: 'pieces',
    options: toyAnalysis().options,
    async run(_, { append, write }) {
      for (const piece of [...pieces.slice(0, -1), 'é']) await append('a/pieces.bin', piece);
      await expect(write('a/pieces.bin', '')).rejects.toThrow(/cannot be named/);
      await write('large.bin', expected['large.bin']);
      return { result: {}, summary: '' };
    },
  };
  const { out } = setUp();
  const [inFolder, inMemory] = [await runAnalysis(analysis, { out }), await runAnalysis(analysis, {})];
  for (const [name, bytes] of Object.entries(expected)) {
    expect([bytes.equals(readFileSync(join(out, name))), bytes.equals(inMemory.files[name])]).toEqual([true, true]);
    for (const { record } of [inFolder, inMemory])
      expect(record.outputs).toContainEqual({ name, size: bytes.length, sha256: sha256(bytes).toString('hex') });
  }
});

test('large inputs, hashed on threads, get the documented tree digest', async () => {
  const bytes = Buffer.concat(Array(37).fill(randomBytes((1 << 20) + 1)));
  const leaves = [];
  for (let at = 0; at < bytes.length; at += 4 << 20) leaves.push(sha256(bytes.subarray(at, at + (4 << 20))));
  const source = await host.files().open(join(temporaryFolder({ big: bytes }), 'big'));
  const hasher = host.hasher(4);
  const digests = await Promise.all([source, source, source, { ...source, path: undefined }].map(hasher.digest));
  hasher.close();
  expect(new Set(digests)).toEqual(new Set([sha256(Buffer.concat(leaves)).toString('hex')]));
});

test('1,000 runs leave a program no larger', async () => {
  const options = { inputs: ['a'], fileSystem: memoryFileSystem([['a', new Blob(['5 6'])]]), threads: 2 };
  // The array is never freed, as after an error.
  const analysis = toyAnalysis(({ runtime }) => runtime.allocate('u8', 2e6));
  for (let i = 0; i < 100; i++) await runAnalysis(analysis, options);
  const before = process.memoryUsage.rss();
  for (let i = 0; i < 1000; i++) await runAnalysis(analysis, options);
  expect(process.memoryUsage.rss() - before).toBeLessThan(100e6);
});

test('run.json names neither the host nor the home folder', async () => {
  const options = setUp();
  const home = join(options.inputs[0], '..');
  vi.stubEnv('HOME', home);
  onTestFinished(() => vi.unstubAllEnvs());
  await runAnalysis(
    toyAnalysis(({ warn }) => warn(`look at "${home}/in"`)),
    options,
  );
  const text = readFileSync(join(options.out, 'run.json'), 'utf8');
  expect(text).not.toContain(home);
  expect(text).not.toContain(`"${hostname()}"`);
  expect(JSON.parse(text)).toMatchObject({ options: { inputs: ['~/in'] }, warnings: ['look at "~/in"'] });
});

test('far more threads than cores are not started', async () => {
  const { record } = await runAnalysis(toyAnalysis(), { inputs: setUp().inputs, threads: 256 });
  expect(record.backend.threads).toBe(Math.min(256, Math.max(8, 2 * availableParallelism())));
});

test.each([
  [{ backend: 'gpu' }, /backend must be one of/],
  [{ threads: 0 }, /threads must be/],
  [{ seed: 1.5 }, /seed must be/],
  [{ transform: NaN }, /transform must be a finite number/],
  [{ transfrom: true }, /no option "transfrom"/],
])('bad options are named: %o', async (options, message) => {
  const expected = { name: 'InputError', message: expect.stringMatching(message) };
  await expect(runAnalysis(toyAnalysis(), { inputs: [], ...options })).rejects.toMatchObject(expected);
});

test('an abort ends a run even if the analysis never looks', async () => {
  const stop = new AbortController();
  const options = { ...setUp(), signal: stop.signal };
  const stuck = toyAnalysis(() => new Promise(() => stop.abort()));
  await expect(runAnalysis(stuck, options)).rejects.toMatchObject({ name: 'AbortError' });
  expect(existsSync(options.out)).toBe(false);
});

test.each([
  [{ cpuSeconds: 0.2, deviceBytes: 1 }, 'wasm', /too small/, []],
  [{ cpuSeconds: 100, deviceBytes: 8e9 }, 'cuda', /needs 7630 MiB/, ['cuda']],
  [{ cpuSeconds: 100, deviceBytes: 8.1e9 }, 'wasm', /^as a fallback,.* of the 7630 MiB usable on a card/, ['cuda']],
])('auto plans from the size %o and 80%% of the card', async (size, backend, reason, started) => {
  const opened = [];
  const withCard = {
    accelerator: () => ({ backend: 'cuda', forEveryJob: false }),
    open: async (name) => (opened.push(name), { backend: name, info: { memory: 1e10, device: 'a card' }, close() {} }),
  };
  const warnings = [];
  const planned = await plan(withCard, {
    choice: 'auto',
    estimate: async () => size,
    warn: (text) => warnings.push(text),
  });
  expect(planned.runtime.backend).toBe(backend);
  expect([planned.reason, ...warnings].join()).toMatch(reason);
  expect(opened.filter((name) => name !== 'wasm')).toEqual(started);
});
