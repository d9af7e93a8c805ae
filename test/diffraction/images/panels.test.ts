// Detectors of several panels, from CrystFEL's geometry files to merged intensities.
import h5wasm from 'h5wasm';
import { expect, test } from 'vitest';
import { readFrame } from '#dist/diffraction/images/frames.js';
import { openImages } from '#dist/diffraction/images/open.js';
import { beamCentreOf, pixelPosition } from '#dist/diffraction/images/placement.js';
import { MASKED } from '#dist/diffraction/images/sweep.js';
import { azint, memoryFileSystem } from '#dist/index.js';
import { dataPath, describeWithData } from '../../support/data';
import { useRuntime } from '../../support/runtime';
import { close } from './support.js';
import { nodeFileSystem } from '#dist/base/node-files.js';

const backend = useRuntime();
const [FRAMES, ROWS, COLUMNS] = [3, 20, 30];

/** Two modules, each an image of its own. The second is turned by 90°, and stands 10 mm further back. */
const GEOM = `; as people write them
photon_energy = /energy keV
clen = 0.05 m
adu_per_photon = 10
res = 10000
data = /%/frames
dim0 = %
dim2 = ss
dim3 = fs
min_fs = 0
max_fs = 29
min_ss = 0
max_ss = 19
mask = /bad
mask_bad = 0x02
flag_lessthan = -100

a/dim1 = 0
a/fs = x
a/ss = +1.0y
a/corner_x = -10
a/corner_y = -5 ; the beam meets this one
b/dim1 = 1
b/fs = 0x -1y
b/ss = 1e0x+0y
b/corner_x = 100
b/corner_y = 40
b/coffset = 0.01

bad_spot/panel = b
bad_spot/min_fs = 3
bad_spot/max_fs = 4
bad_spot/min_ss = 6
bad_spot/max_ss = 6
`;

async function filesWith(geom, valueAt) {
  const { FS } = await h5wasm.ready;
  const file = new h5wasm.File('made.cxi', 'w');
  const area = 2 * ROWS * COLUMNS;
  const data = Float32Array.from({ length: FRAMES * area }, (_, i) => valueAt(i % area));
  for (const name of ['run10', 'run9'])
    file.create_group(name).create_dataset({ name: 'frames', data, shape: [FRAMES, 2, ROWS, COLUMNS] });
  file.create_dataset({ name: 'energy', data: Float64Array.of(12.3, 0, 12.5) });
  file.create_dataset({
    name: 'bad',
    data: Uint16Array.from({ length: area }, (_, i) => [1, 2][i - 50] ?? 0),
    shape: [2, ROWS, COLUMNS],
  });
  file.close();
  return memoryFileSystem([
    ['a.cxi', FS.readFile('made.cxi')],
    ['a.geom', new TextEncoder().encode(geom)],
  ]);
}

const open = async (geom, valueAt = () => 0) =>
  openImages(await filesWith(geom, valueAt), ['a.cxi'], { geom: 'a.geom' });

test('a geometry file places the panels, and says where the frames, the energy and the masks are', async () => {
  const [sweep] = await open(GEOM, (i) => [7.4, -3, -200, NaN][i] ?? 1);
  const { detector, beam, scan } = sweep;
  expect([detector.width, detector.height, detector.gain, scan.frames]).toEqual([COLUMNS, 2 * ROWS, 10, 2 * FRAMES]);
  expect(beam.wavelength).toBeCloseTo(12.39842 / 12.4, 5);
  expect(beamCentreOf(detector)).toEqual(close([10, 5]));
  // CrystFEL's x and z are imgCIF's −x and −z.
  expect(pixelPosition(detector, 4, ROWS + 2)).toEqual(close([-10.2, 3.6, -60]));
  const pixels = await readFrame(backend.runtime, sweep, 4);
  expect([...pixels.subarray(0, 2)]).toEqual([7, 0]);
  const seam = Array.from({ length: COLUMNS }, (_, x) => ROWS * COLUMNS + x);
  const region = [3, 4].map((x) => (ROWS + 6) * COLUMNS + x);
  expect([...pixels.keys()].filter((i) => pixels[i] === MASKED)).toEqual([2, 3, 51, ...seam, ...region]);
});

test.each([
  ['a/corner_x = -10', '', /a\/corner_x is missing/],
  ['res = 10000', 'res = 10,000', /line 5: a\/res must be a number/],
  ['a/fs = x', 'a/fs = x + w', /line 19: a\/fs must be like/],
  ['b/dim1 = 1', 'b/dim1 = 0', /panel 2 shares pixels with panel 1/],
  ['max_fs = 29', 'max_fs = 30', /panel 1 has 31 × 20 pixels from 0, 0, which do not fit/],
  ['clen = 0.05 m', '', /panel 1 lies in a plane through the sample/],
  ['/energy', '/power', /it has no \/power, which a.geom names/],
  ['b/coffset', 'b/data = /other\nb/coffset', /b\/data differs from that of a/],
])('%s, changed to "%s", is refused', async (from, to, message) => {
  await expect(open(GEOM.replace(from, to))).rejects.toThrow(message);
});

test('light that is the same in all directions has a flat profile on panels at two distances', async () => {
  const [{ detector }] = await open(GEOM);
  const solidAngle = (i) => {
    const [x, y, z] = pixelPosition(detector, (i % COLUMNS) + 0.5, Math.floor(i / COLUMNS) + 0.5);
    return -z / Math.hypot(x, y, z) ** 3;
  };
  const fileSystem = await filesWith(GEOM, (i) => 1e5 * 50 ** 2 * solidAngle(i));
  const run = await azint({ images: ['a.cxi'], geom: 'a.geom', bins: 12, fileSystem, backend: 'wasm', threads: 1 });
  const [names, ...rows] = new TextDecoder()
    .decode(run.files['profile.csv'])
    .trim()
    .split('\n')
    .map((line) => line.split(','));
  const means = rows.map((row) => row[names.indexOf('mean_solid_angle')]).filter(Boolean);
  expect(means.length).toBeGreaterThan(4);
  expect(rows.at(-1)[names.indexOf('n_pixels')]).not.toBe('0');
  for (const mean of means) expect(mean / 1e5).toBeCloseTo(1, 4);
});

describeWithData('the PILATUS 12M', () => {
  test("has dxtbx's 24 panels", async () => {
    const path = dataPath('diffraction/other_detectors/DLS_I23_P12M_thau_00001.cbf.gz');
    const [{ detector }] = await openImages(nodeFileSystem, [path]);
    expect(detector.panels).toHaveLength(24);
    // From dxtbx 3.26, in millimetres: the frame's x and y, and the place.
    const places = [
      [0, 0, 185.76, -245.176, 42.493],
      [1080, 2595, 0.0, 0.004, -260.129],
      [2462, 5070, -237.704, 248.258, 22.508],
    ];
    for (const [x, y, ...place] of places) expect(pixelPosition(detector, x, y)).toEqual(close(place, 2));
  });
});
