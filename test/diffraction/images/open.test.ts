// Opening images: formats, flags, and the trouble that data collections have.
import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import { beforeAll, describe, expect, test } from 'vitest';
import { frameBatches, readFrame } from '#dist/diffraction/images/frames.js';
import { openImages } from '#dist/diffraction/images/open.js';
import { beamCentreOf, detectorDistance, pixelPosition } from '#dist/diffraction/images/placement.js';
import { MASKED, SATURATED } from '#dist/diffraction/images/sweep.js';
import { memoryFileSystem } from '#dist/index.js';
import { useRuntime } from '../../support/runtime.js';
import { close, edited, fixture, fixtureFrame, fixturePath, plainGeometry, smvFile, writeFrames } from './support.js';

const backend = useRuntime();
const bytesOf = (content) => (typeof content === 'string' ? new TextEncoder().encode(content) : content);
const open = (files, overrides, needed) =>
  openImages(
    memoryFileSystem(Object.entries(files).map(([name, content]) => [name, bytesOf(content)])),
    ['.'],
    overrides,
    needed,
  );

let cbf;
beforeAll(
  async () =>
    ([cbf] = (
      await writeFrames(backend.runtime, 'cbf', plainGeometry({ width: 13, height: 11 }), fixtureFrame(0))
    ).values()),
);
const at = (start, step = 0.5) =>
  edited(cbf, /Start_angle 10 deg.\r\n# Angle_increment 0.5/, `Start_angle ${start} deg.\r\n# Angle_increment ${step}`);
const scans = async (files, overrides) =>
  (await open(files, overrides)).map(({ scan }) => [scan.start, scan.step, scan.frames]);

describe('sweeps', () => {
  test('numbering may start anywhere, without zeros in front, and angles may pass 360°', async () => {
    expect(
      await scans({
        'a_98.cbf': at(359),
        'a_99.cbf': at(359.5),
        'a_100.cbf': at(0),
        'a_101.cbf.gz': gzipSync(at(0.5)),
      }),
    ).toEqual([[359, 0.5, 4]]);
  });

  test('a missing frame is named, keeps its place and reads as masked', async () => {
    const [sweep] = await open({ 'a_0.cbf': at(0), 'a_1.cbf': at(0.5), 'a_3.cbf': at(1.5) });
    expect([sweep.scan.frames, sweep.missing, sweep.warnings]).toEqual([
      4,
      [2],
      ['a_0.cbf: 1 of 4 frames is missing (3)'],
    ]);
    expect(new Set(await readFrame(backend.runtime, sweep, 2))).toEqual(new Set([MASKED]));
  });

  test('a reversed scan, whether or not its step says so', async () => {
    for (const step of [0.5, -0.5])
      expect(await scans({ 'a_1.cbf': at(5, step), 'a_2.cbf': at(4.5, step), 'a_3.cbf': at(4, step) })).toEqual([
        [5, -0.5, 3],
      ]);
  });

  test('screening shots are not one sweep, however they are numbered', async () => {
    for (const numbers of [
      [1, 2, 3],
      [1, 91, 181],
    ]) {
      const files = Object.fromEntries(numbers.map((n, i) => [`a_${n}.cbf`, at(45 * i)]));
      expect(await scans(files)).toEqual([0, 45, 90].map((start) => [start, 0.5, 1]));
    }
  });

  test('another run or another distance starts a new sweep, but stills need no order', async () => {
    expect(await scans({ 'a1_2.cbf': at(0), 'a2_1.cbf': at(0.5) })).toHaveLength(2);
    expect(await scans({ 'a_1.cbf': at(0), 'a_2.cbf': edited(at(0.5), 'distance 0.1', 'distance 0.2') })).toHaveLength(
      2,
    );
    expect(await scans({ 'x.cbf': at(3, 0), 'y_7.cbf': at(80, 0) })).toEqual([[3, 0, 2]]);
  });

  test('a step that the header rounds is taken from the start angles', async () => {
    const files = Object.fromEntries(
      Array.from({ length: 91 }, (_, i) => [`a_${i}.cbf`, at((i / 3).toFixed(4), 0.33)]),
    );
    expect(await scans(files)).toEqual([close([0, 1 / 3, 91])]);
  });

  test('flags make a sweep of frames whose angles were not written, and pick a range of it', async () => {
    const files = { 'a_1.cbf': at(0, 0), 'a_2.cbf': at(0, 0), 'a_3.cbf': at(0, 0) };
    expect(await scans(files, { startAngle: 7, oscillation: 0.25, frameRange: [2, 9] })).toEqual([[7.25, 0.25, 2]]);
  });

  test('a folder may hold other things, and a frame both plain and compressed', async () => {
    expect(
      await scans({
        'a_1.cbf': at(0),
        'a_1.cbf.gz': gzipSync(at(0)),
        'notes.txt': 'x',
        'BKGINIT.cbf': 'x',
        '._a_1.cbf': 'x',
      }),
    ).toEqual([[0, 0.5, 1]]);
    await expect(open({ 'notes.txt': 'x' })).rejects.toThrow(/no images in this folder/);
  });

  test("a frame's flux is relative to the mean", async () => {
    const withFlux = (start, flux) => edited(at(start), '# Wavelength', `# Flux ${flux} ph/s\r\n# Wavelength`);
    expect([...(await open({ 'a_1.cbf': withFlux(0, '3e11'), 'a_2.cbf': withFlux(0.5, '1e11') }))[0].flux]).toEqual([
      1.5, 0.5,
    ]);
  });
});

describe('flags', () => {
  test('they supply what a header lacks, which is otherwise named', async () => {
    const files = { 'a.cbf': edited(cbf, /# (Detector_distance|Wavelength).*\r\n/g, '') };
    await expect(open(files)).rejects.toThrow(
      'a.cbf: the header gives no detector distance, no wavelength. Use --distance, --wavelength or --poni.',
    );
    const [{ detector, beam }] = await open(files, {
      distance: 80,
      wavelength: 0.7,
      twoTheta: 20,
      beamCentre: [-3, 4],
      pixelSize: [0.1, 0.2],
    });
    expect([
      detectorDistance(detector),
      ...beamCentreOf(detector),
      beam.wavelength,
      ...detector.panels[0].pixelSize,
    ]).toEqual(close([80, -3, 4, 0.7, 0.1, 0.2]));
    expect(detector.panels[0].slow).toEqual(close([0, -Math.cos(Math.PI / 9), -Math.sin(Math.PI / 9)]));
  });

  test.each([
    [{ distance: -1 }, /--distance must be from 1 to/],
    [{ beamCentre: [1] }, /--beam-centre must be given as x,y/],
    [{ flip: 'up' }, /--flip must be one of/],
    [{ rotationAxis: [0, 0, 0] }, /must have a direction/],
    [{ frameRange: [2, 3] }, /leaves none of this sweep's 1 frames/],
  ])('%j is refused', (flags, message) => expect(open({ 'a.cbf': cbf }, flags)).rejects.toThrow(message));

  test('masks from a file and from shapes; errors and overloads are counted outside them', async () => {
    const flags = {
      mask: 'mask.npy',
      maskRectangle: [0, 0, 2, 1],
      maskCircle: [6.5, 5.5, 1.1],
      saturation: 97,
      bias: 2,
    };
    const [sweep] = await open({ 'a.cbf': cbf, 'mask.npy': fixture('mask.npy') }, flags);
    const shapes = [0, 1, 58, 70, 71, 72, 84];
    const expected = fixtureFrame(0).map((value, i) =>
      value === 9 || shapes.includes(i) ? MASKED : value > 97 ? SATURATED : Math.max(0, value - 2),
    );
    for await (const { pixels, errors, saturated } of frameBatches(backend.runtime, sweep)) {
      expect(await backend.runtime.read(pixels)).toEqual(expected);
      expect([errors, saturated]).toEqual([[0], [expected.filter((value) => value === SATURATED).length]]);
    }
    await expect(open({ 'a.cbf': cbf, 'm.tif': fixture('lzw.tif') }, { mask: 'm.tif' })).rejects.toThrow(
      /mask has 110 × 60 pixels, but the frames have 13 × 11/,
    );
  });

  // pyFAI 2026.5's position_array for the centre of pixel (2, 3), in millimetres.
  test.each([
    [1, [97.85343, -15.04583, -14.16693]],
    [2, [98.00998, -15.54662, 12.65541]],
    [3, [98.08945, 15.1721, 12.53955]],
    [4, [97.9329, 14.67132, -14.05108]],
  ])('a PONI file of orientation %i', async (orientation, [z, y, x]) => {
    const config = `{"pixel1": 1e-4, "pixel2": 2e-4, "max_shape": [11, 13], "orientation": ${orientation}}`;
    const text = `poni_version: 2.1\r\nDetector: Detector\r\nDetector_config: ${config}\r\nDistance: 0.1\r\nPoni1: 0.002\r\nPoni2: 0.003\r\nRot1: 0.1\r\nRot2: -0.2\r\nRot3: 0.3\r\nWavelength: 5e-11\r\n`;
    const [{ detector, beam }] = await open({ 'a.cbf': cbf, 'a.poni': text }, { poni: 'a.poni' });
    expect([...pixelPosition(detector, 2.5, 3.5), beam.wavelength]).toEqual(close([x, -y, -z, 0.5], 4));
    await expect(open({ 'a.cbf': cbf, 'a.poni': text.replace('0.002', '0,002') }, { poni: 'a.poni' })).rejects.toThrow(
      'a.poni: line 5: Poni1 is "0,002", not a number',
    );
  });
});

describe('formats', () => {
  test.each(['lzw', 'lzw-long', 'deflate', 'packbits', 'big-endian', 'float'])(
    'a TIFF of two pages: %s',
    async (name) => {
      const [sweep] = await open({ 'a.tif.gz': readFileSync(fixturePath(`${name}.tif`)) }, {}, []);
      expect(sweep.unknown).toEqual(['pixelSize', 'distance', 'beamCentre', 'wavelength']);
      for (const page of [0, 1])
        expect(await readFrame(backend.runtime, sweep, page)).toEqual(fixtureFrame(page, 110, 60));
    },
  );

  test('an EDF file, as a frame and as a mask', async () => {
    expect(await readFrame(backend.runtime, (await open({ 'a.edf': fixture('image.edf') }, {}, []))[0], 0)).toEqual(
      fixtureFrame(0),
    );
    const [{ mask }] = await open({ 'a.cbf': cbf, 'm.edf': fixture('image.edf') }, { mask: 'm.edf' });
    expect(mask).toEqual(Uint8Array.from(fixtureFrame(0), Boolean));
  });

  test('a big-endian SMV file with a pedestal', async () => {
    const [sweep] = await open({ 'a_001.img': smvFile() });
    expect([...sweep.detector.panels[0].origin, sweep.beam.wavelength, sweep.scan.start, sweep.scan.step]).toEqual(
      close([-0.7, 0.5, -120, 0.9795, 30, 1]),
    );
    expect(await readFrame(backend.runtime, sweep, 0)).toEqual(
      fixtureFrame(0).map((value) => (value === 0 ? MASKED : value >= 100 ? SATURATED : Math.max(0, value - 40))),
    );
  });

  test('a CBF with line feeds, millimetres and no compression', async () => {
    const header = Buffer.from(cbf.subarray(0, cbf.indexOf(0xd5) + 1));
    const plain = edited(
      edited(edited(edited(header, /\r/g, ''), /;\n +conversions=.*/, ''), /Size: \d+/, 'Size: 572'),
      'distance 0.1 m',
      'distance: 100.0 mm',
    );
    const [sweep] = await open({ 'a.cbf': Buffer.concat([plain, new Uint8Array(fixtureFrame(3).buffer)]) });
    expect(sweep.detector).toEqual((await open({ 'a.cbf': cbf }))[0].detector);
    expect(await readFrame(backend.runtime, sweep, 0)).toEqual(fixtureFrame(3));
  });
});
