// The readers and the spot finder against DIALS, FabIO and h5py on real frames.
import { createHash } from 'node:crypto';
import { expect, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { findSpots } from '#dist/diffraction/images/find-spots.js';
import { readFrame } from '#dist/diffraction/images/frames.js';
import { openImages } from '#dist/diffraction/images/open.js';
import { dataPath, describeWithData, readReference, readTable } from '../../support/data.js';
import { useRuntime } from '../../support/runtime.js';

const sha256 = (array) => createHash('sha256').update(array).digest('hex');
const open = (path, overrides, needed) =>
  openImages(nodeFileSystem, [dataPath('diffraction', path)], overrides, needed);
const close = (values, digits) => values.map((value) => expect.closeTo(value, digits));

function expectGeometry({ detector, beam, goniometer, scan }, reference) {
  expect([detector.width, detector.height]).toEqual(reference.size_fast_slow);
  expect(detector.panels[0].origin).toEqual(close(reference.origin_mm, 3));
  expect(detector.panels[0].fast).toEqual(close(reference.fast_axis, 5));
  expect(detector.panels[0].slow).toEqual(close(reference.slow_axis, 5));
  expect(detector.panels[0].pixelSize).toEqual(close(reference.pixel_mm, 9));
  expect(detector.panels[0].sensorThickness).toBeCloseTo(reference.sensor_mm, 9);
  expect(detector.panels[0].sensorAttenuation).toBeCloseTo(reference.mu_per_mm, 2);
  expect(beam.wavelength).toBeCloseTo(reference.wavelength_A, 5);
  expect(goniometer.axis).toEqual(close(reference.rotation_axis, 5));
  expect(goniometer.mounting).toEqual(close(reference.fixed_rotation, 4));
  expect([scan.start, scan.step, scan.frames]).toEqual(close([...reference.start_and_step_deg, reference.n_frames], 6));
}

/** The share of the reference's spots that have one of ours within a pixel and a frame. */
function recall(spots, reference) {
  const byRow = [];
  spots.y.forEach((y, i) => (byRow[Math.floor(y)] ??= []).push(i));
  const found = reference.filter(({ x_px, y_px, z_frame }) =>
    [-1, 0, 1]
      .flatMap((step) => byRow[Math.floor(y_px) + step] ?? [])
      .some((i) => Math.hypot(spots.x[i] - x_px, spots.y[i] - y_px) < 1 && !(Math.abs(spots.z[i] - z_frame) > 1)),
  );
  return found.length / reference.length;
}

describeWithData('real frames', () => {
  const backend = useRuntime();
  const stored = (sweep, frame = 0) => readFrame(backend.runtime, sweep, frame, { asStored: true });
  const spotsOf = (sweep, options) => findSpots({ runtime: backend.runtime, progress() {} }, sweep, options);

  test('CBF dialects give the geometry and pixels that DIALS reads', async () => {
    for (const [name, { pixels, geometry }] of Object.entries(readReference('diffraction/cbf_headers').files)) {
      const [sweep] = await open(`cbf_headers/${name}`);
      expectGeometry(sweep, geometry);
      expect(sha256(await stored(sweep))).toBe(pixels.sha256_int32le);
    }
  });

  test('two sweeps on a two-axis goniometer, with a two-theta arm', async () => {
    const reference = readReference('diffraction/sweep_cysteine_12');
    const sweeps = await open('sweep_cysteine_12/images');
    expect(sweeps).toHaveLength(2);
    sweeps.forEach((sweep, i) => expectGeometry(sweep, reference.imported_geometry[i]));
    expect(sha256(await stored(sweeps[1], 14))).toBe(reference.pixels['l-cyst_02_00015.cbf'].sha256_int32le);
  });

  test('a marCCD frame with no distance is refused by name, or read with the flag', async () => {
    await expect(open('marccd/somedata_0001.mccd.gz')).rejects.toThrow(/no detector distance\. Use --distance/);
    const [sweep] = await open('marccd/somedata_0001.mccd.gz', { distance: 150 });
    expect(sweep.detector.panels[0].origin).toEqual(close([-522.549 * 0.15788, 522.549 * 0.15788, -150], 6));
    expect([sweep.beam.wavelength, sweep.format.bias, sweep.gainKnown]).toEqual([1.03318, 10, false]);
    expect(sha256(await stored(sweep))).toBe(readReference('diffraction/marccd').pixels.sha256_int32le);
  });

  test('a PILATUS TIFF', async () => {
    const [sweep] = await open('powder_ceo2/CeO2_Pilatus1M.tif', {}, []);
    expect(sha256(await stored(sweep))).toBe(readReference('diffraction/powder_ceo2').pixels.sha256_int32le);
  });

  test('EIGER data files of 8, 16 and 32 bits give the pixels that h5py reads', async () => {
    for (const [name, { dtype, frames }] of Object.entries(readReference('diffraction/hdf5_data_files').files)) {
      const [sweep] = await open(`hdf5_data_files/${name}`, {}, []);
      const StoredArray = { uint8: Uint8Array, uint16: Uint16Array, uint32: Uint32Array }[dtype];
      expect(sweep.frames).toHaveLength(frames.length);
      for (const [i, frame] of frames.entries())
        expect(sha256(new StoredArray(await stored(sweep, i)))).toBe(frame.sha256_stored_type_le);
    }
  });

  test('an aborted NXmx collection with swapped sizes, an external mask, and one value for gaps and overloads', async () => {
    const reference = readReference('diffraction/eiger16m_nxmx');
    const [sweep, more] = await open('eiger16m_nxmx');
    expect(more).toBeUndefined();
    expectGeometry(sweep, reference.geometry);
    expect(sweep.warnings).toEqual([
      expect.stringMatching(/000002.h5.* are missing: using the 3 frames that exist, of 3600 planned/),
    ]);
    expect(sha256(new Uint16Array(await stored(sweep, 2)))).toBe(reference.frames[2].sha256_uint16le);
    const spots = await spotsOf(sweep);
    const masked = sweep.mask.reduce((sum, flag) => sum + flag, 0);
    expect([...spots.saturatedPixels]).toEqual(reference.frames.map((frame) => frame.n_65535 - masked));
    expect(recall(spots, readTable('diffraction/eiger16m_nxmx/spots.csv'))).toBeGreaterThan(0.75);
    expect(spots.count).toBeLessThan(1.5 * reference.n_spots);
  });

  test.each([
    ['sweep_insulin', 0.9],
    ['sweep_cysteine_12', 0.8],
    ['stills_thaumatin', 0.85],
    ['simulated_lysozyme', 0.9],
  ])("the spots of %s are DIALS's", async (name, share) => {
    const [sweep] = await open(`${name}/images`);
    const spots = await spotsOf(sweep);
    const reference = readTable('diffraction', name, 'spots.csv').filter((row) => (row.sweep ?? 1) === 1);
    expect(recall(spots, reference)).toBeGreaterThan(share);
    expect(Math.abs(spots.count / reference.length - 1)).toBeLessThan(0.15);
  });
});
