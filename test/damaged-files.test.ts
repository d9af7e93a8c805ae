// A damaged file of any format gives a result or a clear refusal, and quickly. `make fuzz-readers` runs this at length.
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { readFrame } from '#dist/diffraction/images/frames.js';
import { openImages } from '#dist/diffraction/images/open.js';
import { memoryFileSystem, merge, processImages, simulateSweep } from '#dist/index.js';
import { fixture, fixtureFrame, plainGeometry, writeFrames } from './diffraction/images/support.js';
import { propertySettings } from './support/properties.js';
import { useRuntime } from './support/runtime.js';

const backend = useRuntime(1);
const NUMBERS = ['0', '-1', '1', '65535', '99999999', '4294967296', '1e308', '1e-308', 'nan', ''];
const WORDS = [0, 1, 0xffff, 0x7fffffff, 0x80000000, 0xffffffff];

const DAMAGE = [
  (bytes, at) => bytes.subarray(0, at),
  (bytes, at, how) => ((bytes[at] ^= 1 << (how % 8)), bytes),
  (bytes, at, how) => ((bytes[at] = how), bytes),
  (bytes, at, how) => Buffer.concat([bytes.subarray(0, at), bytes.subarray(at + 1 + (how % 20))]),
  (bytes, at, how) => (at + 4 <= bytes.length && bytes.writeUInt32LE(WORDS[how % WORDS.length], at & ~3), bytes),
  (bytes, at, how) => {
    const text = bytes.toString('latin1');
    return Buffer.from(text.slice(0, at) + text.slice(at).replace(/\d[\d.]*/, NUMBERS[how % NUMBERS.length]), 'latin1');
  },
];

/** Mostly near an end or beside other bytes than zeros, where a format keeps its structure. */
function placeIn(bytes, where, how) {
  const near = where % Math.min(bytes.length, 1500);
  let at = [near, bytes.length - 1 - near, where % bytes.length][how % 3];
  while (at < bytes.length - 1 && bytes[at] === 0 && bytes[at - 3] === 0) at++;
  return at;
}

async function readImages(fileSystem, [first]) {
  for (const sweep of await openImages(fileSystem, [first], {}, []))
    for (const frame of sweep.frames.slice(0, 3).keys())
      if (sweep.frames[frame]) await readFrame(backend.runtime, sweep, frame);
}

const readReflections = (fileSystem, unmerged) =>
  merge({ unmerged, fileSystem, scaling: false, spaceGroup: 'P1', backend: 'wasm', threads: 1 });

const fixtures = (...names) => names.map((name) => [name, fixture(name)]);
const written = async (format) => [
  ...(await writeFrames(backend.runtime, format, plainGeometry(), fixtureFrame(0, 40, 30))),
];

let reflections;
beforeAll(async () => {
  const { files } = await simulateSweep({ frames: 6, oscillation: 1, size: [256, 256] });
  const options = {
    images: ['images'],
    fileSystem: memoryFileSystem(Object.entries(files)),
    formats: ['unmerged', 'xds'],
  };
  reflections = Object.entries((await processImages(options)).files);
});

const SAMPLES = [
  ['CBF', readImages, () => written('cbf')],
  [
    'gzipped CBF',
    readImages,
    async () => (await written('cbf')).map(([name, bytes]) => [`${name}.gz`, gzipSync(bytes)]),
  ],
  [
    'NXmx',
    readImages,
    async () => (await written('hdf5')).sort(([a], [b]) => b.includes('master') - a.includes('master')),
  ],
  [
    'NXmx with linked files',
    readImages,
    () => fixtures('arm_master.h5', 'arm_000001.h5', 'arm_000002.h5', 'arm_000003.h5'),
  ],
  ['older EIGER HDF5', readImages, () => fixtures('old_master.h5', 'arm_000001.h5')],
  ...['big-endian', 'deflate', 'lzw', 'packbits'].map((kind) => [
    `${kind} TIFF`,
    readImages,
    () => fixtures(`${kind}.tif`),
  ]),
  ['MTZ', readReflections, () => reflections.filter(([name]) => name === 'unmerged.mtz')],
  ['XDS_ASCII', readReflections, () => reflections.filter(([name]) => /xds/i.test(name))],
];

test.each(SAMPLES)('%s', async (_, read, make) => {
  const files = await make();
  const names = files.map(([name]) => name);
  await read(memoryFileSystem(files), names);
  const draw = fc.noBias(fc.nat());
  const damages = fc.array(fc.tuple(draw, draw, draw), { minLength: 1, maxLength: 3 });
  let refused = 0;
  const survives = async (which, list) => {
    const [name, whole] = files[which % files.length];
    let bytes = Buffer.from(whole);
    for (const [kind, where, how] of list)
      if (bytes.length > 0) bytes = DAMAGE[kind % DAMAGE.length](bytes, placeIn(bytes, where, how >> 8), how);
    await read(memoryFileSystem([...files, [name, new Uint8Array(bytes)]]), names).catch((error) => {
      if (!['InputError', 'AnalysisError'].includes(error.name)) throw error;
      refused++;
    });
  };
  const settings = propertySettings(read === readImages ? 2 : 0.25, SAMPLES.length);
  await fc.assert(fc.asyncProperty(draw, damages, survives), { ...settings, timeout: 20_000 });
  expect(refused).toBeGreaterThan(0);
});
