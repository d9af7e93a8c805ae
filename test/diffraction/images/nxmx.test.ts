// What the NXmx definition and DECTRIS's file writers allow, each as one change to a plain file.
import h5wasm from 'h5wasm';
import { expect, test } from 'vitest';
import { openImages } from '#dist/diffraction/images/open.js';
import { beamCentreOf, pixelPosition } from '#dist/diffraction/images/placement.js';
import { memoryFileSystem } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { close } from './support.js';

const FRAMES = 24;
const [WIDTH, HEIGHT] = [12, 8];
const D = 'instrument/detector';
const byFrame = (value) => Array.from({ length: FRAMES }, (_, i) => value(i));
const group = (NX_class) => ({ attributes: { NX_class } });
const field = (data, attributes, shape) => ({ data, attributes, shape });
const move = (millimetres, vector, depends_on, offset = [0, 0, 0]) =>
  field(millimetres, { transformation_type: 'translation', units: 'mm', vector, depends_on, offset });
const turn = (degrees, vector, depends_on) =>
  field(degrees, { transformation_type: 'rotation', units: 'deg', vector, depends_on });
const omega = (angle) => turn(byFrame(angle), [-1, 0, 0], '.');

/** 24 frames of 0.2° at 1 Å and 80 mm, with the beam at 5, 3. */
const PLAIN = {
  definition: field('NXmx'),
  data: group('NXdata'),
  'data/data': field(new Uint32Array(FRAMES * WIDTH * HEIGHT), {}, [FRAMES, HEIGHT, WIDTH]),
  instrument: group('NXinstrument'),
  'instrument/beam': group('NXbeam'),
  'instrument/beam/incident_wavelength': field(1, { units: 'angstrom' }),
  [D]: group('NXdetector'),
  [`${D}/beam_center_x`]: field(5),
  [`${D}/beam_center_y`]: field(3),
  [`${D}/sensor_thickness`]: field(0.45, { units: 'mm' }),
  [`${D}/z`]: move(80, [0, 0, 1], '.'),
  [`${D}/module`]: group('NXdetector_module'),
  [`${D}/module/offset`]: move(0, [1, 0, 0], `/entry/${D}/z`, [0.5, 0.3, 0]),
  [`${D}/module/fast_pixel_direction`]: move(0.1, [-1, 0, 0], 'offset'),
  [`${D}/module/slow_pixel_direction`]: move(0.1, [0, -1, 0], 'offset'),
  sample: group('NXsample'),
  'sample/depends_on': field('omega'),
  'sample/omega': omega((i) => 0.2 * i),
};

/** Each argument is an entry, as its differences from the plain one. */
async function fileOf(...entries) {
  const { FS } = await h5wasm.ready;
  const file = new h5wasm.File('made.nxs', 'w');
  const typed = (data) => (Array.isArray(data) && typeof data[0] === 'number' ? Float64Array.from(data) : data);
  entries.forEach((changes, i) => {
    const entry = file.create_group(`entry${i || ''}`);
    entry.create_attribute('NX_class', 'NXentry');
    for (const [name, { data, shape, attributes = {} }] of Object.entries({ ...PLAIN, ...changes })) {
      const made =
        data === undefined ? entry.create_group(name) : entry.create_dataset({ name, data: typed(data), shape });
      for (const [key, value] of Object.entries(attributes)) made.create_attribute(key, typed(value));
    }
  });
  file.close();
  return memoryFileSystem([['a.nxs', FS.readFile('made.nxs')]]);
}

const sweepsOf = async (changes, flags) => openImages(await fileOf(changes), ['a.nxs'], flags);
const summaryOf = ({ scan, detector, beam, warnings }) => ({
  frames: scan.frames,
  step: scan.step,
  centre: beamCentreOf(detector),
  wavelength: beam.wavelength,
  warnings,
});
const AS_PLAIN = { frames: FRAMES, step: 0.2, centre: close([5, 3]), wavelength: expect.closeTo(1, 9), warnings: [] };
const onOmega = (name, angles, vector = [0, 0, 1]) => ({
  'sample/depends_on': field(name),
  [`sample/${name}`]: turn(angles, vector, 'omega'),
});
const random = new Random(1);

test.each(
  Object.entries({
    'no change': {},
    "an early EIGER's module offset of zero": { [`${D}/module/offset`]: move(0, [1, 0, 0], `/entry/${D}/z`) },
    'a readback that jitters by a tenth of a frame': { 'sample/omega': omega((i) => 0.2 * i + 0.02 * random.normal()) },
    'a standing axis whose end differs from its start': { ...onOmega('phi', [10]), 'sample/phi_end': field(10.001) },
    'a standing axis whose readback jitters': onOmega(
      'phi',
      byFrame(() => 10 + 0.004 * random.normal()),
    ),
    'a spectrum': {
      'instrument/beam/incident_wavelength': field([0.9, 0.99, 1.03], { units: 'angstrom' }),
      'instrument/beam/incident_wavelength_weights': field([0, 3, 1]),
    },
    'a data_size that is given fast first': { [`${D}/module/data_size`]: field([WIDTH, HEIGHT]) },
  }),
)('%s gives the plain sweep', async (_, changes) => {
  expect((await sweepsOf(changes)).map(summaryOf)).toEqual([AS_PLAIN]);
});

test('wedges have their own chi, distance and wavelength', async () => {
  const halves = (first, second) => byFrame((i) => (i < 12 ? first : second));
  const restarting = { 'sample/omega': omega((i) => 0.2 * (i % 12)) };
  const chi = await sweepsOf({ ...restarting, ...onOmega('chi', halves(0, 60)) });
  expect(chi.map(({ scan, goniometer }) => [scan.frames, goniometer.mounting[0]])).toEqual([[12, 1], close([12, 0.5])]);
  const moved = await sweepsOf({ [`${D}/z`]: move(halves(80, 120), [0, 0, 1], '.') });
  expect(moved.map(({ scan, detector }) => [scan.start, detector.panels[0].origin[2]])).toEqual([
    [0, -80],
    close([2.4, -120]),
  ]);
  const tuned = await sweepsOf({ 'instrument/beam/incident_wavelength': field(halves(1, 0.98), { units: 'A' }) });
  expect(tuned.map(({ beam }) => beam.wavelength)).toEqual([1, 0.98]);
});

test("the channel's mask applies, and the other channel is mentioned", async () => {
  const mask = (pixel) => field(new Uint32Array(WIDTH * HEIGHT).fill(1, pixel, pixel + 1), {}, [HEIGHT, WIDTH]);
  const [sweep] = await sweepsOf({
    'data/data': field(new Uint32Array(2 * FRAMES * WIDTH * HEIGHT), {}, [FRAMES, 2, HEIGHT, WIDTH]),
    'data/channel': field(['threshold_2', 'difference']),
    [`${D}/difference_channel`]: group('NXdetector_channel'),
    [`${D}/difference_channel/pixel_mask`]: mask(4),
    [`${D}/threshold_2_channel`]: group('NXdetector_channel'),
    [`${D}/threshold_2_channel/pixel_mask`]: mask(9),
    [`${D}/threshold_2_channel/saturation_value`]: field(500),
  });
  expect([sweep.mask.indexOf(1), sweep.mask.lastIndexOf(1), sweep.format.saturation]).toEqual([9, 9, 500]);
  expect(sweep.warnings).toEqual([expect.stringContaining('2 channels')]);
});

test('data_origin places the module, and the other pixels are masked', async () => {
  const [sweep] = await sweepsOf({
    [`${D}/module/data_origin`]: field([2, 4]),
    [`${D}/module/data_size`]: field([6, 8]),
  });
  expect(beamCentreOf(sweep.detector)).toEqual(close([9, 5]));
  expect([sweep.mask.indexOf(0), sweep.mask.filter((flag) => !flag).length]).toEqual([2 * WIDTH + 4, 48]);
});

test('both entries are read', async () => {
  const files = await fileOf({}, { 'sample/omega': omega((i) => 90 + 0.2 * i) });
  expect((await openImages(files, ['a.nxs'])).map(({ scan }) => scan.start)).toEqual([0, 90]);
});

test.each([
  [/not \/entry\/instrument\/second$/, { 'instrument/second': group('NXdetector') }],
  [/attenuation of its sensor, of "CdZnTe", is not known/, { [`${D}/sensor_material`]: field('CdZnTe') }],
])('a warning says %s', async (message, changes) => {
  expect((await sweepsOf(changes))[0].warnings).toEqual([expect.stringMatching(message)]);
});

const BROKEN_ARM = { [`${D}/z`]: move(80, [0, 0, 1], 'arm'), [`${D}/arm`]: turn(20, [1, 0, 0], '/entry/floor') };

test.each([
  [/the depends_on of arm names \/entry\/floor, which is not in the file/, BROKEN_ARM],
  [/rotation is not known: the depends_on of .*sample names kappa/, { 'sample/depends_on': field('kappa') }],
  [/one of several modules must have a data_origin/, { [`${D}/other`]: group('NXdetector_module') }],
  [/several panels \(a group/, { 'instrument/second': group('NXdetector'), 'instrument/g': group('NXdetector_group') }],
  [/do not fit frames/, { [`${D}/module/data_origin`]: field([2, 4]), [`${D}/module/data_size`]: field([8, 12]) }],
  [/more than one goniometer axis turns at once \(phi and omega\)/, onOmega('phi', byFrame(Number))],
  [
    /phi turns during some frames/,
    onOmega(
      'phi',
      byFrame((i) => Math.max(i - 16, 0)),
    ),
  ],
  [/far off the detector/, { [`${D}/module/offset`]: move(0, [1, 0, 0], `/entry/${D}/z`, [500, 300, 0]) }],
])('a refusal says %s', async (message, changes) => {
  await expect(sweepsOf(changes)).rejects.toThrow(message);
});

test('flags stand in for a broken chain', async () => {
  const [{ detector }] = await sweepsOf(BROKEN_ARM, { distance: 80, beamCentre: [5, 3] });
  expect(detector.panels[0].origin).toEqual(close([-0.5, 0.3, -80]));
});

test.each([
  [
    'rows of one image',
    [FRAMES, HEIGHT, WIDTH],
    [
      [0, 0],
      [4, 0],
    ],
    [4, WIDTH],
  ],
  [
    'images of their own',
    [FRAMES, 2, 4, WIDTH],
    [
      [0, 0, 0],
      [1, 0, 0],
    ],
    [1, 4, WIDTH],
  ],
])('modules that are %s are panels', async (_, shape, origins, size) => {
  const [{ detector, scan }] = await sweepsOf({
    'data/data': field(new Uint32Array(FRAMES * WIDTH * HEIGHT), {}, shape),
    [`${D}/module/data_origin`]: field(origins[0]),
    [`${D}/module/data_size`]: field(size),
    [`${D}/wing`]: group('NXdetector_module'),
    [`${D}/wing/data_origin`]: field(origins[1]),
    [`${D}/wing/data_size`]: field(size),
    [`${D}/wing/swing`]: turn(90, [0, 1, 0], '.'),
    [`${D}/wing/out`]: move(50, [0, 0, 1], 'swing'),
    [`${D}/wing/fast_pixel_direction`]: move(0.1, [-1, 0, 0], 'out'),
    [`${D}/wing/slow_pixel_direction`]: move(0.1, [0, -1, 0], 'out'),
  });
  expect([scan.frames, detector.height, ...beamCentreOf(detector)]).toEqual(close([FRAMES, HEIGHT, 5, 3]));
  expect(pixelPosition(detector, 10, 6)).toEqual(close([-50, -0.2, -1]));
});
