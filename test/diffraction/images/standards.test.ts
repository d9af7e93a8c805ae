// Parts of NXmx, imgCIF and HDF5 that detectors seldom use.
import h5wasm from 'h5wasm';
import { describe, expect, test } from 'vitest';
import { memorySource } from '#dist/base/source.js';
import { readFrame } from '#dist/diffraction/images/frames.js';
import { openImages } from '#dist/diffraction/images/open.js';
import { MASKED } from '#dist/diffraction/images/sweep.js';
import { memoryFileSystem } from '#dist/index.js';
import { Hdf5Object } from '#dist/io/hdf5/object.js';
import { useRuntime } from '../../support/runtime.js';
import { close, fixture, plainGeometry, writeFrames } from './support.js';

const backend = useRuntime();
const AREA = 40 * 30;

describe('NXmx', () => {
  /** Two frames whose pixels count up from 0, after `change` has edited their master file. */
  async function changed(change) {
    const pixels = Int32Array.from({ length: 2 * AREA }, (_, i) => i % AREA);
    const files = await writeFrames(backend.runtime, 'hdf5', plainGeometry({ scan: { frames: 2 } }), pixels);
    const name = [...files.keys()].find((each) => each.includes('master'));
    const { FS } = await h5wasm.ready;
    FS.writeFile('edited.h5', files.get(name));
    const file = new h5wasm.File('edited.h5', 'a');
    change((path, name, data, shape) => file.get(`entry/${path}`).create_dataset({ name, data, shape }));
    file.close();
    const [sweep] = await openImages(memoryFileSystem(files.set(name, FS.readFile('edited.h5'))), [name]);
    return { sweep, first: [...(await readFrame(backend.runtime, sweep, 0)).subarray(0, 5)] };
  }
  const maskOf = (...bits) => Uint32Array.from({ length: AREA }, (_, i) => bits[i] ?? 0);

  test('further masks add up, and a tag in the upper bits masks nothing', async () => {
    const { first } = await changed((add) => {
      add('instrument/detector', 'pixel_mask_2', maskOf(0, 1 << 8, 1 << 31, (1 << 31) + 2), [30, 40]);
      add('instrument/detector', 'pixel_mask_3', maskOf(16), [1, 30, 40]);
    });
    expect(first).toEqual([MASKED, MASKED, 2, MASKED, 4]);
  });

  test('underload, offset and scale', async () => {
    const { sweep, first } = await changed((add) => {
      add('instrument/detector', 'underload_value', 1);
      add('data', 'data_offset', -2);
      add('data', 'data_scaling_factor', 0.25);
    });
    expect([sweep.detector.gain, first]).toEqual([4, [MASKED, 0, 0, 1, 2]]);
    await expect(changed((add) => add('data', 'data_scaling_factor', Float64Array.of(1, 2)))).rejects.toThrow(
      /data_scaling_factor: it differs between pixels or frames/,
    );
  });

  test('an integrated flux scales the frames', async () => {
    const { sweep } = await changed((add) => add('instrument/beam', 'total_flux_integrated', Float64Array.of(1, 3)));
    expect([...sweep.flux]).toEqual([0.5, 1.5]);
  });
});

describe('imgCIF', () => {
  const geometry = plainGeometry();
  geometry.detector.gain = 2;
  async function changed(edit) {
    const pixels = Int32Array.from({ length: AREA }, (_, i) => (i === 0 ? 2_000_000 : 20));
    const [[name, bytes]] = await writeFrames(backend.runtime, 'cbf', geometry, pixels);
    const edited = Buffer.from(edit(Buffer.from(bytes).toString('latin1')), 'latin1');
    return (await openImages(memoryFileSystem([[name, edited]]), [name]))[0];
  }

  test('a decreasing index does not move the pixels', async () => {
    const { detector } = await changed((text) => text.replace('2 increasing', '2 decreasing'));
    expect([...detector.panels[0].origin, ...detector.panels[0].slow]).toEqual(
      close([...geometry.detector.panels[0].origin, 0, -1, 0]),
    );
  });

  test('the plane of polarisation may be upright', async () => {
    const { beam } = await changed((text) => text.replace('LINE 0.98 0', 'LINE 0.98 90'));
    expect(beam.polarisationAxis.map(Math.abs)).toEqual(close([0, 1, 0]));
  });

  test('scaled pixels, and a code for undefined ones', async () => {
    const sweep = await changed((text) =>
      text.replace(
        /IMAGE 1 linear.*/,
        '_array_intensities.scaling _array_intensities.offset IMAGE 1 scaling_offset 2 1000 2000000 4 -12',
      ),
    );
    expect([sweep.detector.gain, ...(await readFrame(backend.runtime, sweep, 0)).subarray(0, 2)]).toEqual([
      0.5,
      MASKED,
      17,
    ]);
    await expect(changed((text) => text.replace(' linear ', ' sqrt_scaled '))).rejects.toThrow(/only linear/);
  });

  test('a second image is not passed over in silence', async () => {
    expect((await changed((text) => text)).warnings).toEqual([]);
    expect((await changed((text) => text + text)).warnings.join()).toMatch(/more than one image/);
  });
});

test("a chunk that fails HDF5's Fletcher sum is refused", async () => {
  const bytes = fixture('latest.h5');
  const open = async () =>
    (await (await Hdf5Object.open(memoryFileSystem([]), memorySource('f', bytes))).get('gzip-tiles')).dataset();
  const { offset, length } = (await open()).rangeOf({ start: [0, 0, 0], shape: [2, 4, 5] });
  await (await open()).read();
  bytes[offset + length - 1] ^= 1;
  await expect((await open()).read()).rejects.toThrow(/fails its checksum/);
});
