import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { noisyFrames } from '#dist/conformance/cases/images.js';
import { FrameStore } from '#dist/diffraction/images/frame-store.js';
import { spreadFrames } from '#dist/diffraction/images/frames.js';
import { openImages } from '#dist/diffraction/images/open.js';
import { memoryFileSystem } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { useDevices } from '../../support/devices';
import { useRuntime } from '../../support/runtime.js';
import { plainGeometry, writeFrames } from './support.js';

const CELL_PIXELS = 32;
/** Several blocks of bitshuffle to a frame, and a last cell that is not whole. */
const SIZE = { width: 173, height: 91, frames: 5 };
const AREA = SIZE.width * SIZE.height;
const WORDS = Math.ceil(AREA / CELL_PIXELS / 32);
const MASK = { maskCircle: [60, 40, 9] };

const filesOf = (runtime, level) =>
  writeFrames(
    runtime,
    'hdf5',
    plainGeometry({ ...SIZE, scan: { frames: SIZE.frames } }),
    noisyFrames(new Random(1), SIZE, level),
  );

async function decoded(devices, sweep, options = {}) {
  const pixels = [];
  await spreadFrames(devices, sweep, options, async (runtime, batches) => {
    for await (const batch of batches) pixels.push(await runtime.read(batch.pixels));
  });
  return pixels.flatMap((batch) => [...batch]);
}

describe('parts of frames', () => {
  const backend = useRuntime(1);

  test.each([
    [0.3, 0.02],
    [300, 0.6],
  ])('are the pixels of the whole frames, at %s counts and a share of %s', async (level, share) => {
    const { runtime } = backend;
    const [sweep] = await openImages(memoryFileSystem(await filesOf(runtime, level)), ['images'], MASK);
    const whole = await decoded({ runtime }, sweep);
    const random = new Random(2);
    const bits = new Uint32Array(WORDS * SIZE.frames);
    const expected = [];
    for (let frame = 0; frame < SIZE.frames; frame++)
      for (let cell = 0; (cell + 1) * CELL_PIXELS <= AREA; cell++) {
        if (random.uniform() >= share) continue;
        bits[frame * WORDS + (cell >> 5)] |= 1 << (cell & 31);
        const start = frame * AREA + cell * CELL_PIXELS;
        expected.push(...whole.slice(start, start + CELL_PIXELS));
      }
    const wanted = () => runtime.upload('u32', bits);
    expect(await decoded({ runtime }, sweep, { wanted, batchSize: SIZE.frames })).toEqual(expected);
  });
});

describe.runIf(process.platform === 'linux')('frames that a sidecar keeps', () => {
  const devices = useDevices(1);

  test('are the same in any batches, need their file no more, and are freed', async () => {
    const { runtime } = devices.on(1);
    const folder = mkdtempSync(join(tmpdir(), 'isobit-kept-'));
    onTestFinished(() => rmSync(folder, { recursive: true }));
    const files = await filesOf(runtime, 3);
    for (const [name, bytes] of files) writeFileSync(join(folder, basename(name)), bytes);
    const [sweep] = await openImages(nodeFileSystem, [folder], MASK);
    const frames = [0, 2, 3, 4];
    const expected = await decoded({ runtime }, sweep, { frames });

    const store = new FrameStore(runtime, [sweep]);
    store.keep();
    expect(await decoded({ runtime, store }, sweep, { frames })).toEqual(expected);
    for (const [name, bytes] of files) writeFileSync(join(folder, basename(name)), new Uint8Array(bytes.length));
    expect(await decoded({ runtime, store }, sweep, { frames, batchSize: 2 })).toEqual(expected);
    await store.close();
    expect(await runtime.arraysHeld()).toBe(0);
  });
});
