import { cpSync, readdirSync, readFileSync, renameSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { treeDigest } from '#dist/base/digest.js';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { gather, InputError, memoryFileSystem, runShard } from '#dist/index.js';
import { runAnalysis } from '#dist/job/run-analysis.js';
import { ANALYSES } from '#dist/pipelines/analyses.js';
import { isBuilt } from '#dist/runtime/sidecar/node-location.js';
import { decodeValue, encodeValue } from '#dist/shards/codec.js';
import { partText, readPart, shareOf } from '#dist/shards/part.js';
import { temporaryFolder } from '../support/folders';
import { isobit, ROOT, run } from '../support/processes';
import { INSTRUMENT, resultsIn } from './support';

const bytes = (text) => new TextEncoder().encode(text);
const whole = async (command, options) => runAnalysis(await ANALYSES[command](), { backend: 'wasm', ...options });
const simulated = async (what, options, folder = '.') =>
  Object.entries((await whole(`simulate ${what}`, options)).files).map(([name, content]) => [
    `${folder}/${name}`,
    content,
  ]);
const outputsOf = ({ record, summary }) => ({ outputs: record.outputs, warnings: record.warnings, summary });

async function gathered(command, options, inputs, count, more = {}) {
  const files = [...inputs];
  for (let index = count - 1; index >= 0; index--) {
    const fileSystem = memoryFileSystem(inputs);
    const part = await runShard({ command, options, shard: { index, count }, backend: 'wasm', fileSystem });
    expect(part.result.units).toBeGreaterThan(1);
    files.push(...Object.entries(part.files).map(([name, content]) => [`parts/${name}`, content]));
  }
  return gather({ parts: ['parts'], backend: 'wasm', fileSystem: memoryFileSystem(files), ...more });
}

const LINE = `x,y\n${Array.from({ length: 9 }, (_, x) => `${x},${2 * x + 1 + Math.sin(7 * x)}`).join('\n')}\n`;
const EVENTS = `x\n${Array.from({ length: 50 }, (_, i) => 1 + Math.sin(i * i)).join('\n')}\n`;
const SWEEP = { size: [200, 200], oscillation: 0.2 };

/** Each with its inputs, its options and the numbers of shards to try. */
const JOBS = {
  'trace, with a scan and an MCPL file': [
    'trace',
    async () => [['a.instr', bytes(INSTRUMENT)]],
    { instrument: 'a.instr', scan: ['m=1:3:3'], rays: 20_001, seed: 5 },
    [1, 5],
  ],
  'find-sources, with weights, a blank band and small sections': [
    'find-sources',
    () => simulated('cube', { size: [48, 40, 403], galaxies: 20 }),
    { cube: 'cube.fits', weights: 'weights.fits', flagChannels: [150, 330], memory: 4 },
    [2, 9],
  ],
  'spots, on two sweeps': [
    'spots',
    async () => [
      ...(await simulated('sweep', { ...SWEEP, frames: 9 }, 'a')),
      ...(await simulated('sweep', { ...SWEEP, frames: 4, seed: 1 }, 'b')),
    ],
    { images: ['a/images', 'b/images'], finder: 'adaptive', pixels: true, prescan: true },
    [3, 14],
  ],
  'stills, in three blocks': [
    'stills',
    async () => {
      const stills = async (options) =>
        (await simulated('sweep', { size: [200, 200], oscillation: 0, mosaicity: 0.2, ...options }))
          .filter(([name]) => name.endsWith('.cbf'))
          .map(([, content]) => content);
      const [hits, [blank]] = [await stills({ frames: 24, photons: 5000 }), await stills({ frames: 1, photons: 1 })];
      // The first block has enough hits to learn from, and each of the others has four.
      const frameAt = (i) => (i < 16 ? hits[i] : i >= 256 && i % 256 < 4 ? hits[12 + 4 * (i >> 8) + (i % 256)] : blank);
      return Array.from({ length: 520 }, (_, i) => [`images/still_${1001 + i}.cbf`, frameAt(i)]);
    },
    { images: ['images'], cell: [58.1, 58.1, 41.3, 90, 90, 90], spaceGroup: 'P43212' },
    [3],
  ],
  'scan of a curve': [
    'scan',
    async () => [['line.csv', bytes(LINE)]],
    { data: 'line.csv', formula: 'y ~ a*x + b', sigma: '1', grid: ['a=1:3:4200', 'b=-3:5:4100'], surface: 'none' },
    [2],
  ],
  'scan of a density, with its surface': [
    'scan',
    async () => [['events.csv', bytes(EVENTS)]],
    { data: 'events.csv', pdf: 'voigt(x, m, s, 0.1)', range: ['x=-4:6'], grid: ['m=0.5:1.5:200', 's=0.4:1.2:100'] },
    [3],
  ],
  toys: [
    'toys',
    async () => [],
    { pdf: 'gauss(x, m, s)', range: ['x=-5:5'], param: ['m=0', 's=1:0.1:4'], events: 200, toys: 23, seed: 2 },
    [4],
  ],
};

test.each(Object.entries(JOBS))('%s: any shards and devices give the same bytes', async (_, job) => {
  const [command, make, options, counts] = job;
  const inputs = await make();
  const fileSystem = memoryFileSystem(inputs);
  const single = await whole(command, { ...options, fileSystem });
  for (const count of counts) {
    const run = await gathered(command, options, inputs, count);
    expect(outputsOf(run)).toEqual(outputsOf(single));
    expect(run.record.inputs).toEqual(single.record.inputs);
  }
  for (const devices of isBuilt('native')
    ? [
        [0, 1],
        [0, 1, 2],
      ]
    : [])
    expect(outputsOf(await whole(command, { ...options, fileSystem, backend: 'native', devices }))).toEqual(
      outputsOf(single),
    );
});

describe('a cube', () => {
  const HEADER = 2880;
  const options = { cube: 'cube.fits', cubelets: 'none' };

  test("is read only near the shard's slab", async () => {
    const base = memoryFileSystem(await simulated('cube', { size: [64, 64, 1600], galaxies: 10 }));
    const channels = new Set();
    async function open(name) {
      const source = await base.open(name);
      function read(offset, length) {
        for (let at = offset; at < offset + length; at += 256) channels.add(Math.floor((at - HEADER) / (4 * 64 * 64)));
        return source.read(offset, length);
      }
      return { ...source, read };
    }
    await runShard({ command: 'find-sources', options, shard: { index: 4, count: 8 }, fileSystem: { ...base, open } });
    // Channels 800 to 999, the halos, and the rest of the 4 MiB chunks that are digested, which hold 256 channels.
    const read = [...channels].filter((z) => z > 4);
    expect(Math.min(...read)).toBeGreaterThan(510);
    expect(Math.max(...read)).toBeLessThan(1281);
  });

  test('is not digested again by the gather, unless its stamp has changed', async () => {
    const inputs = await simulated('cube', { size: [64, 64, 800], galaxies: 1 });
    let [stamp, chunks] = ['as it was', 0];
    function stamped(files) {
      const base = memoryFileSystem(files);
      async function open(name) {
        const source = await base.open(name);
        const read = (at, length) => ((chunks += +(length === 4 << 20 && at % length === 0)), source.read(at, length));
        return { ...source, stamp, read };
      }
      return { ...base, open };
    }
    const parts = [];
    for (const index of [0, 1]) {
      const shard = { index, count: 2 };
      const { files } = await runShard({ command: 'find-sources', options, shard, fileSystem: stamped(inputs) });
      parts.push(...Object.entries(files));
    }
    const digested = async () => {
      chunks = 0;
      const { record } = await gather({ parts: ['.'], fileSystem: stamped([...inputs, ...parts]) });
      return [chunks, record.inputs[0].sha256Tree];
    };
    const expected = await treeDigest(await memoryFileSystem(inputs).open('cube.fits'));
    expect(await digested()).toEqual([0, expected]);
    stamp = 'touched';
    expect(await digested()).toEqual([3, expected]);
  });

  test('whose slabs have unlike noise is filtered again where a shard cut too high', async () => {
    const inputs = await simulated('cube', { size: [48, 48, 400], galaxies: 10 });
    const [, cube] = inputs.find(([name]) => name.endsWith('cube.fits'));
    const [plane, end] = [4 * 48 * 48, cube.length - ((2880 - ((4 * 48 * 48 * 400) % 2880)) % 2880)];
    // In the last quarter, channels come in equal fours, which smoothing does not average.
    for (let at = end - 100 * plane; at < end; at += 4 * plane)
      for (let k = 1; k < 4; k++) cube.copyWithin(at + k * plane, at, at + plane);
    const notes = [];
    const run = await gathered('find-sources', options, inputs, 4, { onNote: (note) => notes.push(note) });
    expect(notes.join()).toMatch(/filtered again/);
    expect(outputsOf(run)).toEqual(
      outputsOf(await whole('find-sources', { ...options, fileSystem: memoryFileSystem(inputs) })),
    );
  });
});

test('shares tile a run too long for exact products', () => {
  const shares = Array.from({ length: 9973 }, (_, index) => shareOf([1e15, 7], { index, count: 9973 }));
  expect(shares.map(({ first }) => first)).toEqual([0, ...shares.slice(0, -1).map(({ end }) => end)]);
  expect(shares.at(-1).end).toBe(1e15 + 7);
});

test('a stored value keeps its bits', () => {
  const sparse = new Float64Array(100_000).fill(-0, 500, 501).fill(NaN, 99_999);
  const value = {
    list: [-0, NaN, -Infinity, 0.1, undefined, null, 'a\nb'],
    sparse,
    odd: Uint8Array.of(1, 2, 3).subarray(1),
  };
  expect(decodeValue(encodeValue(value))).toStrictEqual(value);
  expect(encodeValue(value).length).toBeLessThan(4000);
});

test('the commands gather from another folder, after the inputs have moved, and verify accepts the result', async () => {
  const folder = temporaryFolder({ 'work/a.instr': INSTRUMENT });
  const [cwd, job] = [join(folder, 'work'), ['trace', 'a.instr', '--rays', '5000', '--seed', '3']];
  const single = await isobit([...job, '--out', '../single'], { cwd });
  await Promise.all([0, 1].map((index) => isobit([...job, '--shard', `${index}/2`, '--out', `../p${index}`], { cwd })));
  renameSync(cwd, join(folder, 'moved'));
  const words = 'gather p1 p0 --out all'.split(' ');
  expect((await isobit(words, { cwd: folder })).stderr).toMatch(/cannot find the input .*a.instr.*--inputs/);
  expect((await isobit([...words, '--inputs', 'moved'], { cwd: folder })).stdout).toBe(single.stdout);
  expect(resultsIn(join(folder, 'all'))).toEqual(resultsIn(join(folder, 'single')));
  expect((await isobit(['verify', 'all'], { cwd: folder })).stdout).toMatch(/^Reproduced to the byte/);
});

test('a shard replaces its own part, keeps what is damaged, and is refused by another build', async () => {
  const out = temporaryFolder({ 'a.instr': INSTRUMENT });
  const shard = (rays) =>
    runShard({
      command: 'trace',
      options: { instrument: join(out, 'a.instr'), rays },
      shard: { index: 0, count: 1 },
      out,
    });
  await shard(100);
  await shard(200);
  expect(readdirSync(out).sort()).toEqual(['a.instr', 'part-0-of-1.0.bin', 'part-0-of-1.json']);
  writeFileSync(join(out, 'part-0-of-1.0.bin'), 'edited');
  await shard(300);
  expect(readFileSync(join(out, 'part-0-of-1.0.bin.damaged'), 'utf8')).toBe('edited');
  expect((await gather({ parts: [out] })).result.rays).toBe(300);

  const { path, ...part } = await readPart(nodeFileSystem, join(out, 'part-0-of-1.json'));
  writeFileSync(path, await partText({ ...part, versions: { ...part.versions, build: 'other' } }));
  await expect(gather({ parts: [out] })).rejects.toThrow(
    /another isobit must gather it: its build of isobit is "other"/,
  );
});

test("the build's id covers the TypeScript, the engines and the packages", async () => {
  const { stdout } = await run('make', ['--dry-run', '--always-make', 'dist/base/build.js'], { cwd: ROOT });
  for (const source of ['ts/shards/gather.ts', 'kernels/core/math.hpp', 'wasm/build.mk', 'package-lock.json'])
    expect(stdout.split(/\s/)).toContain(source);
});

test('gather refuses missing, repeated, damaged and foreign parts by name, and writes nothing', async () => {
  const folder = temporaryFolder();
  const at = (name) => join(folder, name);
  await whole('simulate cube', { size: [32, 32, 96], galaxies: 2, out: at('sky') });
  const shard = (out, index, more = {}, count = 3) =>
    runShard({
      command: 'find-sources',
      options: { cube: at('sky/cube.fits'), ...more },
      shard: { index, count },
      out: at(out),
    });
  for (const index of [0, 1, 2]) await shard(`p${index}`, index);
  async function refused(names, message) {
    const failing = gather({ parts: names.map(at), out: at('out') });
    await expect(failing).rejects.toThrow(InputError);
    await expect(failing).rejects.toThrow(message);
    expect(() => resultsIn(at('out'))).toThrow(/ENOENT/);
  }
  await refused(['p0', 'p2'], /1 of the 3 parts is missing: shard 1\/3/);
  await refused(['p0', 'sky', 'p2'], /sky: the part is missing/);
  await refused(['p0', 'p1', 'p2', 'p1'], /p1.*shard 1\/3 is repeated/);

  const flip = (path, from = 40) =>
    writeFileSync(
      path,
      readFileSync(path).map((byte, i, all) => (i === all.length - from ? byte ^ 1 : byte)),
    );
  const edit = (path, ...change) => writeFileSync(path, readFileSync(path, 'utf8').replace(...change));
  const [json, piece] = [at('bad/part-0-of-3.json'), at('bad/part-0-of-3.0.bin')];
  for (const [damage, message] of [
    [() => flip(piece), /bad.*0.bin: the part is damaged: its checksum/],
    [() => truncateSync(piece, 10), /bad.*0.bin: the part is damaged: it has 10 bytes/],
    [() => rmSync(piece), /bad.*0.bin: the part is damaged: this file of it is missing/],
    [() => truncateSync(json, 100), /bad.*json: the part is damaged: it is not JSON/],
    [() => edit(json, '"first": 0', '"first": 1'), /bad.*json: the part is damaged: its checksum/],
    [() => edit(json, '"format": 1', '"format": 2'), /bad.*json: its format is 2/],
    [() => shard('bad', 0, { threshold: 5 }), /bad.*foreign.*option "threshold" is 5, not the default/],
    [() => shard('bad', 0, { seed: 1 }), /bad.*foreign.*seed is 1, not 0/],
    [() => shard('bad', 0, {}, 2), /bad.*foreign.*number of shards is 2, not 3/],
    [
      async () => {
        flip(at('sky/cube.fits'), 200_000);
        await shard('bad', 0);
        flip(at('sky/cube.fits'), 200_000);
      },
      /bad.*foreign.*cube.fits that it read is not the present one/,
    ],
  ]) {
    rmSync(at('bad'), { recursive: true, force: true });
    cpSync(at('p0'), at('bad'), { recursive: true });
    await damage();
    await refused(['bad', 'p1', 'p2'], message);
  }
});
