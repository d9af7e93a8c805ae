import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { catalogueFiles } from '#dist/cubes/products/catalogue.js';
import { cardsFor, openCube, readBox } from '#dist/cubes/fits/cube.js';
import { emptyImage, headerBytes, imageBytes } from '#dist/cubes/fits/header.js';
import { skyOf } from '#dist/cubes/fits/sky.js';
import { spectralOf } from '#dist/cubes/fits/spectral.js';
import { maskFile } from '#dist/cubes/products/mask-file.js';
import { memoryFileSystem } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { dataPath, describeWithData, readReference } from '../support/data';
import { useRuntime } from '../support/runtime';

const backend = useRuntime();
const open = (bytes) => openCube(memoryFileSystem([['cube.fits', bytes]]), 'cube.fits');

/** To 0.01 pixel. */
function expectWorld({ sky, spectral }, [x, y, z], [longitude, latitude, value]) {
  const [ours, pixel] = [sky.toWorld(x, y), Math.hypot(sky.matrix[0], sky.matrix[1])];
  const turn = ((ours[0] - longitude + 540) % 360) - 180;
  expect(Math.hypot(turn * Math.cos((latitude * Math.PI) / 180), ours[1] - latitude) / pixel).toBeLessThan(0.01);
  expect(Math.abs((spectral.toWorld(z) - value) / spectral.step)).toBeLessThan(0.01);
}

describe('a cube', () => {
  test.each([
    [8, 'setUint8'],
    [16, 'setInt16'],
    [32, 'setInt32'],
    [64, 'setBigInt64'],
    [-32, 'setFloat32'],
    [-64, 'setFloat64'],
  ])('with BITPIX %i and its axes shuffled reads scaled, with blanks', async (bitpix, set) => {
    const { bytes, view } = emptyImage(bitpix, [5, 2, 3, 4], {
      CTYPE1: 'FREQ',
      CTYPE2: 'STOKES',
      CTYPE3: 'DEC--SIN',
      CTYPE4: 'RA---SIN',
      BSCALE: 0.5,
      BZERO: -3,
      BLANK: 41,
    });
    for (let i = 0; i < 120; i++) view[set]((i * Math.abs(bitpix)) / 8, bitpix === 64 ? BigInt(i) : i);
    const values = await readBox(backend.runtime, await open(bytes), { origin: [1, 1, 1], size: [3, 2, 4] });
    const stored = values.map(
      (_, i) => 30 * (1 + (i % 3)) + 10 * (1 + (Math.floor(i / 3) % 2)) + 1 + Math.floor(i / 6),
    );
    expect(values).toEqual(stored.map((value) => (value === 41 && bitpix > 0 ? NaN : 0.5 * value - 3)));
  });

  test('that is truncated, flat or no FITS file is refused by name', async () => {
    const cube = imageBytes(new Float32Array(8000), [20, 20, 20], {});
    await expect(open(cube.subarray(0, 9000))).rejects.toThrow(/cube.fits: truncated/);
    await expect(open(imageBytes(new Float32Array(400), [20, 20], {}))).rejects.toThrow(/is not a cube/);
    await expect(open(new Uint8Array(5000))).rejects.toThrow(/not a FITS file/);
  });

  test.each(['JY/BEAM', 'beam-1 Jy', 'Jy beam**-1'])('in %s is in janskys per beam', async (unit) => {
    expect((await open(imageBytes(new Float32Array(8), [2, 2, 2], { BUNIT: unit }))).brightness).toMatchObject({
      kind: 'beam',
      scale: 1,
    });
  });
});

describe('a header', () => {
  const unit = (...cards) =>
    Buffer.from(
      [...cards, 'END']
        .map((card) => card.padEnd(80))
        .join('')
        .padEnd(2880),
    );
  const empty = ['SIMPLE  = T', 'BITPIX  = 8', 'NAXIS   = 0'];
  const axes = ['BITPIX  = 8', 'NAXIS   = 3', 'NAXIS1  = 1', 'NAXIS2  = 1', 'NAXIS3  = 1'];
  const file = (...units) => open(Buffer.concat([...units, Buffer.alloc(2880, 7)]));

  test('of an extension inherits long strings, but no scaling', async () => {
    const primary = unit(
      ...empty,
      'BZERO   = 100',
      'BLANK   = 7',
      "BUNIT   = 'Jy/&'",
      "CONTINUE  'be&'",
      "CONTINUE  'am' / a comment",
    );
    const cube = await file(primary, unit("XTENSION= 'IMAGE'", ...axes));
    expect(cube.unit).toBe('Jy/beam');
    expect([...(await readBox(backend.runtime, cube, { origin: [0, 0, 0], size: [1, 1, 1] }))]).toEqual([7]);
  });

  test('of visibilities is refused', async () => {
    await expect(file(unit('SIMPLE  = T', ...axes, 'GROUPS  = T'))).rejects.toThrow(/random groups/);
  });

  test('is written with strings of up to 68 characters, and their quotes in pairs', () => {
    const text = Buffer.from(headerBytes(8, [], { BUNIT: `${'a'.repeat(65)}''` })).toString();
    expect(text.slice(240, 320)).toBe(`BUNIT   = '${'a'.repeat(65)}''' `);
  });

  // Channel 200 according to astropy 8.
  test.each([
    ['VELO-F2V', 9e6, 2e5, 'm/s', 51013997.32],
    ['FREQ-W2F', 1.3e9, 1e6, 'Hz', 1533575317.6],
    ['WAVE-V2W', 0.22, 1e-4, 'm', 0.240858398047],
    ['ZOPT-F2W', 0.05, 1e-3, '', 0.294014084507],
    ['VRAD-V2F', 9000, 200, 'km/s', 46384492.6741],
    ['FREQ-LOG', 1.3, 1e-3, 'GHz', 1513874043.1],
  ])('with an axis of %s is not taken as linear', (CTYPE1, CRVAL1, CDELT1, CUNIT1, world) => {
    const axis = spectralOf({ CTYPE1, CRVAL1, CDELT1, CUNIT1, CRPIX1: 3, RESTFRQ: 1.42e9 }, 1);
    expect(axis.toWorld(200) / world).toBeCloseTo(1, 9);
  });

  test('with a tabulated axis or a distortion gives warnings, and no wrong coordinates', async () => {
    const cards = { CTYPE1: 'RA---TAN', CTYPE2: 'DEC--TAN', CTYPE3: 'FREQ-TAB', PV1_1: 1 };
    const { spectral, sky, warnings } = await open(imageBytes(new Float32Array(8), [2, 2, 2], cards));
    expect([spectral.frequency(1), spectral.toWorld(1), sky.toWorld]).toEqual([undefined, 1, undefined]);
    expect(warnings.join()).toMatch(/no sky positions.*FREQ-TAB/);
  });

  test('gives a VOTable its frame, and only units that the standard knows', async () => {
    const cards = { CTYPE1: 'RA---SIN', CTYPE2: 'DEC--SIN', EPOCH: 1950, BUNIT: 'W.U. <' };
    const xml = catalogueFiles(await open(imageBytes(new Float32Array(8), [2, 2, 2], cards)), 'Jy Hz', [])[
      'catalogue.xml'
    ];
    expect(xml).toMatch(
      /system="eq_FK4" equinox="B1950"[^]*"ra".* ref="sky"[^]*unit="Jy.Hz"[^]*<DESCRIPTION>In W.U. &#60;</,
    );
  });
});

describeWithData('against astropy', () => {
  test('invented headers give its world coordinates, also after being written again', () => {
    for (const { header, points } of Object.values(readReference('cubes/wcs_headers').cases)) {
      const read = (cards) => ({ sky: skyOf(cards, [1, 2]), spectral: spectralOf(cards, 3) });
      const cut = read(cardsFor(read(header), [7, 8, 9], 3));
      for (const { pixel, world } of points) {
        expectWorld(read(header), pixel, world);
        expectWorld(cut, [pixel[0] - 7, pixel[1] - 8, pixel[2] - 9], world);
      }
    }
  });

  test.each(['wein069', 'ngc6946', 'ngc4036_field', 'axis_order', 'iras2a_4d'])(
    '%s gives its voxels and coordinates',
    async (name) => {
      const { file, data, wcs } = readReference('cubes', name);
      const cube = await openCube(nodeFileSystem, dataPath('cubes', name, file));
      const inOrder = (values) => cube.order.map((axis) => values[axis]);
      for (const { pixel, world } of wcs.points) expectWorld(cube, inOrder(pixel), inOrder(world));
      for (const { pixel, value } of data.samples.filter((sample) =>
        sample.pixel.every((place, axis) => place === 0 || cube.order.includes(axis)),
      )) {
        const [ours] = await readBox(backend.runtime, cube, { origin: inOrder(pixel), size: [1, 1, 1] });
        expect(ours).toBeCloseTo(value, 7);
      }
    },
  );
});

test.each([3, 300, 40_000])('a gzipped mask of %i sources holds the bytes of the plain one', async (sources) => {
  const cube = { ...(await open(imageBytes(new Float32Array(8), [2, 2, 2], {}))), size: [301, 200, 90] };
  const random = new Random(sources);
  const runs = [];
  for (let at = 0; at < 900_000; at += runs.at(-2) + random.integer(random.integer(20) ? 600 : 400_000))
    runs.push(at, 1 + random.integer(300), 1 + random.integer(sources));
  expect(
    Buffer.compare(
      gunzipSync(maskFile(cube, runs, sources, 0)['mask.fits.gz']),
      maskFile(cube, runs, sources)['mask.fits'],
    ),
  ).toBe(0);
});

const labelAt = (x, y, z) => [0, 0, 1, 7, 0, 5, 70000, 3, 4100][(Math.floor(x / (1 + y)) + z) % 9];
const rampAt = (x, y, z) => ((x * x * 37 + y * 1009 - z * 5003 + 3 * 4001) % 4001) - 2000;

test.each([
  ['plio', labelAt],
  ['plio-blocks', labelAt],
  ['rice', rampAt],
  ['gzip', rampAt],
  ['shuffled', rampAt],
])("astropy's %s tiles give their voxels", async (name, valueAt) => {
  const cube = await open(readFileSync(new URL(`fixtures/${name}.fits.gz`, import.meta.url)));
  const values = await readBox(backend.runtime, cube, { origin: [3, 1, 0], size: [47, 6, 3] });
  const expected = values.map((_, i) => valueAt(3 + (i % 47), 1 + (Math.floor(i / 47) % 6), Math.floor(i / 47 / 6)));
  expect([cube.size, values]).toEqual([[50, 7, 3], expected]);
});
