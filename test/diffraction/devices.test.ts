import { beforeAll, describe, expect, test } from 'vitest';
import { findSpots } from '#dist/diffraction/images/find-spots.js';
import { spreadFrames } from '#dist/diffraction/images/frames.js';
import { prescan } from '#dist/diffraction/images/prescan/prescan.js';
import { integrateImages } from '#dist/diffraction/process/process.js';
import { processImages } from '#dist/index.js';
import { useDevices, withMemory } from '../support/devices';
import { simulated, testContext } from '../support/simulated';

const SWEEP = { frames: 23, oscillation: 1, size: [300, 320], photons: 10_000, beamStop: 14, hotPixels: 10 };
const worked = (calls) => calls.map((count) => count > 0);
const first = (count) => [0, 1, 2].map((device) => device < count);

describe.runIf(process.platform === 'linux')('frames on several devices', () => {
  const devices = useDevices();
  let files, sweep;
  const on = (count) => ({ ...testContext(undefined, { files }), ...devices.on(count) });
  beforeAll(async () => {
    const made = await simulated(devices.on(1).runtime, SWEEP);
    [files, [sweep]] = [made.files, await made.open()];
  });

  test('the pre-scan finds the same', async () => {
    const alone = await prescan(on(1), sweep);
    expect([alone.hotPixels > 0, alone.shadowPixels > 0]).toEqual([true, true]);
    for (const count of [2, 3]) {
      const { sweep: masked, ...found } = await prescan(on(count), sweep);
      expect(worked(devices.calls('images.projectFrames'))).toEqual(first(count));
      expect(alone).toMatchObject(found);
      expect(Buffer.compare(masked.mask, alone.sweep.mask)).toBe(0);
    }
  });

  test.each([undefined, 2])('spots join across devices, in batches of %s', async (batchSize) => {
    const options = { finder: 'adaptive', frames: [...sweep.frames.keys()].filter((frame) => frame !== 9) };
    const alone = await findSpots(on(1), sweep, options);
    expect(alone.varianceZ.filter((variance) => variance > 0).length).toBeGreaterThan(50);
    for (const count of [2, 3]) {
      expect(await findSpots(on(count), sweep, { ...options, batchSize })).toEqual(alone);
      expect(worked(devices.calls('images.extractSpots'))).toEqual(first(count));
    }
  });

  test('each device takes batches that suit its own memory', async () => {
    const { runtime, runtimes } = devices.on(2);
    const small = withMemory(runtimes[1], 32 * 2 * 300 * 320);
    const [largest, seen] = [new Map(), []];
    await spreadFrames({ runtime, runtimes: [runtime, small] }, sweep, {}, async (device, batches) => {
      for await (const { first, count } of batches) {
        largest.set(device, Math.max(count, largest.get(device) ?? 0));
        for (let i = 0; i < count; i++) seen.push(first + i);
      }
    });
    expect([largest.get(runtime) > 2, largest.get(small) <= 2]).toEqual([true, true]);
    expect(seen.sort((a, b) => a - b)).toEqual([...sweep.frames.keys()]);
  });

  test('the first damaged frame is the one named, and nothing is left behind', async () => {
    const frames = sweep.frames.map((frame, i) =>
      i === 7 || i === 8 ? { ...frame, name: `frame ${i}`, length: 50 } : frame,
    );
    await expect(findSpots(on(3), { ...sweep, frames })).rejects.toThrow(/^frame 7: truncated/);
    expect(await devices.held()).toEqual([0, 0, 0]);
  });

  test('process gives the same bytes', async () => {
    const run = (options) =>
      processImages({ images: ['images'], fileSystem: files, backend: 'native', threads: 1, ...options });
    const alone = await run();
    expect((await run({ devices: [0, 1] })).record.outputs).toEqual(alone.record.outputs);

    const integrated = await integrateImages({ images: ['images'] }, on(3), [sweep]);
    const merged = await integrated.merge();
    integrated[Symbol.dispose]();
    for (const name of ['merged.mtz', 'unmerged.mtz'])
      expect(Buffer.compare(merged.files[name], alone.files[name])).toBe(0);
    for (const engine of ['survey', 'profiles', 'integrate'])
      expect(worked(devices.calls(`integration.${engine}`))).toEqual(first(3));
    expect((await devices.held()).slice(1)).toEqual([0, 0]);
  });
});
