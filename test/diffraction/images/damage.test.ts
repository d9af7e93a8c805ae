// Damaged files are refused by name, or read; nothing else may happen. The decoders give back what was encoded.
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { beforeAll, expect, test } from 'vitest';
import { DECODERS, encodeBitshuffle, encodeByteOffset } from '#dist/diffraction/images/engines.js';
import { frameBatches } from '#dist/diffraction/images/frames.js';
import { plainFormat } from '#dist/diffraction/images/header.js';
import { openImages } from '#dist/diffraction/images/open.js';
import { memoryFileSystem } from '#dist/index.js';
import { undoFilters } from '#dist/io/hdf5/filters.js';
import { rotation } from '#dist/numeric/vec3.js';
import { useRuntime } from '../../support/runtime.js';
import { edited, fixture, fixtureFrame, plainGeometry, smvFile, writeFrames } from './support.js';

const backend = useRuntime();
const RUNS = Number(process.env.ISOBIT_FUZZ_RUNS ?? 120);
const samples = {};

beforeAll(async () => {
  const geometry = plainGeometry({ width: 13, height: 11 });
  const mounted = { ...geometry, goniometer: { ...geometry.goniometer, mounting: rotation([0, 1, 0], 1) } };
  [samples.cbf] = (
    await writeFrames(
      backend.runtime,
      'cbf',
      geometry,
      fixtureFrame(0).map((value) => value ** 3),
    )
  ).values();
  [samples.imgCif] = (await writeFrames(backend.runtime, 'cbf', mounted, fixtureFrame(0))).values();
  Object.assign(samples, {
    smv: smvFile(),
    tiff: fixture('lzw.tif'),
    edf: fixture('image.edf'),
    gzip: new Uint8Array(gzipSync(samples.cbf)),
  });
  for (const name of ['arm_master', 'old_master', 'arm_000001']) samples[name] = fixture(`${name}.h5`);
});

async function readAll(bytes) {
  const files = memoryFileSystem([
    ['input', bytes],
    ['arm_000001.h5', samples.arm_000001],
  ]);
  for (const sweep of await openImages(files, ['input'], {}, [])) {
    for await (const { pixels } of frameBatches(backend.runtime, sweep, { frames: [0] }))
      expect(pixels.length).toBeGreaterThan(0);
  }
}

test.each(['cbf', 'imgCif', 'smv', 'tiff', 'edf', 'gzip', 'arm_master', 'old_master', 'arm_000001'])(
  'a damaged %s file',
  async (kind) => {
    const sound = samples[kind];
    await readAll(sound);
    // The bytes that say something: not padding, and in a TIFF the directories, which come after the pixels.
    const telling = [...sound.keys()].filter(
      (i) => (sound[i] || sound[i - 1]) && (kind !== 'tiff' || i < 200 || i > sound.length - 300),
    );
    const changes = fc.array(
      fc.tuple(fc.constantFrom(...telling), fc.oneof(fc.constantFrom(0, 0x80, 0xff, 0x39), fc.nat(255))),
      { minLength: 1, maxLength: 4 },
    );
    let refused = 0;
    const property = fc.asyncProperty(changes, fc.nat(7), async (list, cut) => {
      const bytes = sound.slice(0, cut ? undefined : list[0][0]);
      for (const [at, value] of list) bytes[at] = value;
      await readAll(bytes).catch((error) => {
        if (error.name !== 'InputError' || !/^(input|arm_0)/.test(error.message)) throw error;
        refused++;
      });
    });
    await fc.assert(property, { seed: 3, numRuns: RUNS, unbiased: true });
    expect(refused).toBeGreaterThan(0);
    expect(await backend.runtime.arraysHeld()).toBe(0);
  },
  600_000,
);

test('a stream that ends early, a cut file and an absurd size are named', async () => {
  await expect(readAll(edited(samples.cbf, /Size: (\d+)/, (_, size) => `Size: ${size - 1}`))).rejects.toThrow(
    'input: truncated or damaged: its byte-offset stream does not hold 13 × 11 pixels',
  );
  await expect(readAll(samples.cbf.subarray(0, 1000))).rejects.toThrow(/^input: truncated or damaged/);
  await expect(readAll(samples.gzip.subarray(0, -20))).rejects.toThrow(/^input: truncated or damaged gzip/);
  await expect(readAll(edited(samples.cbf, 'Dimension: 13', 'Dimension: 4000000000'))).rejects.toThrow(
    /claims an image of 4000000000 × 11 pixels \(the limits/,
  );
  await expect(readAll(new Uint8Array(0))).rejects.toThrow('input: the file is empty');
});

/** Runs of values, so that streams have matches as well as every length of escape. */
const pixelsUpTo = (min, max) =>
  fc
    .array(
      fc.tuple(
        fc.oneof(fc.nat(3), fc.integer({ min, max })),
        fc.oneof(fc.constant(1), fc.integer({ min: 1, max: 400 })),
      ),
      { minLength: 1, maxLength: 80, size: 'max' },
    )
    .map((runs) => Int32Array.from(runs.flatMap(([value, count]) => Array(count).fill(value))));

async function decoded(bytes, width, format) {
  const params = { width, height: 1, extents: [{ offset: 0, length: bytes.length }], format, asStored: true };
  return backend.runtime.evaluate(DECODERS[format.encoding], params, { bytes, mask: new Uint8Array(0) });
}

test('byte-offset streams decode to what was encoded, and not if a byte short', async () => {
  const format = { ...plainFormat('i32'), encoding: 'byte-offset' };
  const property = fc.asyncProperty(pixelsUpTo(1 - 2 ** 31, 2 ** 31 - 2), async (pixels) => {
    const { bytes } = await backend.runtime.evaluate(
      encodeByteOffset,
      { width: pixels.length, height: 1, frames: 1, overload: 0 },
      { pixels },
    );
    expect(
      Buffer.from((await decoded(bytes, pixels.length, format)).pixels.buffer).equals(Buffer.from(pixels.buffer)),
    ).toBe(true);
    expect((await decoded(bytes.subarray(0, -1), pixels.length, format)).damaged).toEqual([0]);
  });
  await fc.assert(property, { seed: 4, numRuns: RUNS });
}, 600_000);

test.each([1, 2, 4])(
  'bitshuffle chunks of %i-byte elements decode to what was encoded, by the engine and on the host',
  async (elementBytes) => {
    const [format, overload] = [
      { ...plainFormat(`u${8 * elementBytes}`), encoding: 'bitshuffle-lz4' },
      Math.min(256 ** elementBytes, 2 ** 31) - 1,
    ];
    const property = fc.asyncProperty(pixelsUpTo(0, overload), async (pixels) => {
      const { bytes } = await backend.runtime.evaluate(
        encodeBitshuffle,
        { width: pixels.length, height: 1, frames: 1, elementBytes, overload },
        { pixels },
      );
      expect(
        Buffer.from((await decoded(bytes, pixels.length, format)).pixels.buffer).equals(Buffer.from(pixels.buffer)),
      ).toBe(true);
      const onHost = await undoFilters(
        {},
        [{ id: 32008, values: [0, 3, elementBytes, 0, 2] }],
        bytes,
        elementBytes * pixels.length,
      );
      expect(
        Buffer.from(onHost).equals(Buffer.from(new globalThis[`Uint${8 * elementBytes}Array`](pixels).buffer)),
      ).toBe(true);
      expect((await decoded(bytes.subarray(0, -1), pixels.length, format)).damaged).toEqual([0]);
    });
    await fc.assert(property, { seed: 5, numRuns: RUNS / 2 });
  },
  600_000,
);
