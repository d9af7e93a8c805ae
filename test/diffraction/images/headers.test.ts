// Headers that mislead, geometry that cannot be, and the checksums of CBF and TIFF files.
import { createHash } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { readFrame } from '#dist/diffraction/images/frames.js';
import { openImages } from '#dist/diffraction/images/open.js';
import { beamCentreOf, pixelPosition } from '#dist/diffraction/images/placement.js';
import { MASKED } from '#dist/diffraction/images/sweep.js';
import { memoryFileSystem, spots } from '#dist/index.js';
import { temporaryFolder } from '../../support/folders.js';
import { useRuntime } from '../../support/runtime.js';
import { close, edited, fixture } from './support.js';

const backend = useRuntime();
const open = async (bytes, flags, needed, others = []) =>
  (await openImages(memoryFileSystem([['a', bytes], ...others]), ['a'], flags, needed))[0];

function smv(changes, side = 20) {
  const usual = { SIZE1: side, SIZE2: side, PIXEL_SIZE: 0.1, DISTANCE: 90, WAVELENGTH: 1 };
  const fields = Object.entries({ ...usual, BEAM_CENTER_X: 1.2, BEAM_CENTER_Y: 0.9, ...changes });
  const header = `{\nHEADER_BYTES=512;\n${fields.map(([key, value]) => `${key}=${value};\n`).join('')}}`;
  return Buffer.concat([Buffer.from(header.padEnd(512)), Buffer.alloc(2 * side * side)]);
}

/** Byte-offset pixels that are all 0, unless one is `damaged` after the digest is taken. */
function cbf({ side = 30, detector = 'PILATUS 300K', damaged = false } = {}) {
  const pixels = Buffer.alloc(side * side);
  const header = `###CBF: VERSION 1.5\n# Detector: ${detector}\n--CIF-BINARY-FORMAT-SECTION--
conversions="x-CBF_BYTE_OFFSET"\nX-Binary-Size: ${pixels.length}\nX-Binary-Element-Type: "signed 32-bit integer"
Content-MD5: ${createHash('md5').update(pixels).digest('base64')}
X-Binary-Size-Fastest-Dimension: ${side}\nX-Binary-Size-Second-Dimension: ${side}\n\n\x0c\x1a\x04\xd5`;
  pixels[pixels.length - 2] = Number(damaged);
  return Buffer.concat([Buffer.from(header, 'latin1'), pixels]);
}

describe('SMV', () => {
  test.each([
    [{ DETECTOR_SN: 446 }, MASKED],
    [{ DETECTOR_SN: 446, IMAGE_PEDESTAL: 0 }, MASKED],
    [{ DETECTOR_SN: 446, PIXEL_SIZE: 0.172 }, 0],
    [{ DETECTOR_SN: 446, WAVELENGTH: 0.025 }, 0],
  ])('with %j, a zero is %i', async (changes, expected) => {
    expect((await readFrame(backend.runtime, await open(smv(changes)), 0))[0]).toBe(expected);
  });

  test.each([
    [{}, [9, 12]],
    [{ DENZO_X_BEAM: 0.7, DENZO_Y_BEAM: 1.1 }, [11, 7]],
    [{ DENZO_XBEAM: 0.7, DENZO_YBEAM: 1.1 }, [11, 7]],
    [{ DENZO_BEAM_CENTER_X: 0.7, DENZO_BEAM_CENTER_Y: 1.1 }, [11, 7]],
    [{ DETECTOR_SN: 914 }, [9, 8]],
  ])('with %j, the beam is at %j', async (changes, expected) => {
    expect(beamCentreOf((await open(smv(changes))).detector)).toEqual(close(expected));
  });

  test('a Timepix gives its beam in pixels, and the cross between its chips is masked', async () => {
    const { detector, mask } = await open(smv({ BEAMLINE: 'TimePix_SU', BEAM_CENTER_X: 250, BEAM_CENTER_Y: 230 }, 516));
    expect([...beamCentreOf(detector), mask.indexOf(1), mask.indexOf(0, 255)]).toEqual(close([250, 230, 255, 261]));
  });
});

test('several detectors in one SMV file are refused by name', async () => {
  const bytes = smv({ DETECTOR_NUMBER: 2, DETECTOR_NAMES: 'LEFT_ RIGHT_' });
  await expect(open(bytes, {}, [])).rejects.toThrow(/several panels \(LEFT_, RIGHT_/);
});

test("an uncorrected Timepix has four chips, with the wide pixels' width between them", async () => {
  const { detector } = await open(smv({ BEAMLINE: 'TIMEPIX_SU', BEAM_CENTER_X: 300, BEAM_CENTER_Y: 230 }, 512));
  expect(beamCentreOf(detector)).toEqual(close([300, 230]));
  const [left, right] = [254, 258].map((x) => pixelPosition(detector, x, 10)[0]);
  expect((right - left) / detector.panels[0].pixelSize[0]).toBeCloseTo(8, 6);
});

test('the sections of an imgCIF array are panels', async () => {
  const cif = `data_a
loop_ _array_structure_list.array_id _array_structure_list.array_section_id _array_structure_list.precedence _array_structure_list.axis_set_id
A S1 1 F1  A S1 2 W1  A S2 1 F2  A S2 2 W2
loop_ _array_structure_list_section.id _array_structure_list_section.index _array_structure_list_section.start _array_structure_list_section.end
S1 1 1 4  S1 2 1 3  S2 1 6 9  S2 2 2 3
loop_ _array_structure_list_axis.axis_set_id _array_structure_list_axis.displacement_increment
F1 0.1 W1 0.1 F2 0.1 W2 0.1
loop_ _axis.id _axis.type _axis.depends_on _axis.vector[1] _axis.vector[2] _axis.vector[3] _axis.offset[1] _axis.offset[2] _axis.offset[3]
F1 translation . 1 0 0 -0.2 0.1 -50  W1 translation F1 0 -1 0 0 0 0
F2 translation . 0 1 0 5 0 -60  W2 translation F2 1 0 0 0 0 0
_array_data.data
;
--CIF`;
  const { detector } = await open(edited(cbf(), '--CIF', cif), {}, []);
  expect(beamCentreOf(detector)).toEqual(close([2, 1]));
  expect(pixelPosition(detector, 7, 2)).toEqual(close([5.1, 0.2, -60]));
});

describe('impossible geometry', () => {
  test.each([
    [{ BEAM_CENTER_X: 12, BEAM_CENTER_Y: 9 }, 'beamCentre', /the beam, at 90, 120, is far off the detector of 20 × 20/],
    [{ WAVELENGTH: 12400 }, 'wavelength', /wavelength of 12400 Å is impossible/],
    [{ DISTANCE: 0.09 }, 'distance', /distance of 0.09 mm is impossible/],
  ])('%j is refused where it is needed, and otherwise counts as not given', async (changes, quantity, message) => {
    await expect(open(smv(changes))).rejects.toThrow(message);
    expect(await open(smv(changes), {}, [])).toMatchObject({
      unknown: [quantity],
      warnings: [expect.stringMatching(message)],
    });
    const flags = { beamCentre: [9, 12], wavelength: 1, distance: 90 };
    expect(await open(smv(changes), flags)).toMatchObject({ unknown: [], warnings: [] });
  });

  test('an arm explains a beam off the detector', async () => {
    expect((await open(smv({ TWOTHETA: 40 }))).warnings).toEqual([]);
    expect((await open(smv({ TWOTHETA: 100 }))).warnings).toEqual([]);
  });

  test('a flag may slide the detector aside, with a warning, but not out of sight', async () => {
    expect((await open(smv({}), { beamCentre: [300, 0] })).warnings).toEqual([expect.stringContaining('far off')]);
    await expect(open(smv({}), { beamCentre: [1e6, 1e6] }, [])).rejects.toMatchObject({
      name: 'InputError',
      message: expect.stringContaining('with --beam-centre, the beam, at 1000000, 1000000, is far off'),
    });
  });
});

describe('checksums', () => {
  const DAMAGED = /damaged: its data have the MD5 digest \S+, but its header says/;

  test.each([(bytes) => bytes, gzipSync])("a CBF's MD5 is checked as its frame is read (%#)", async (stored) => {
    const read = async (damaged) => readFrame(backend.runtime, await open(stored(cbf({ damaged })), {}, []), 0);
    expect(await read(false)).toHaveLength(900);
    await expect(read(true)).rejects.toThrow(DAMAGED);
  });

  test.each([
    ['cbf', (bytes) => bytes],
    ['cbf.gz', (bytes) => gzipSync(bytes, { level: 1 })],
  ])('a run whose workers find a damaged .%s writes nothing', async (suffix, stored) => {
    const folder = temporaryFolder();
    // Enough bytes for the workers to start.
    const frames = [false, true].map((damaged) => stored(cbf({ side: 2100, damaged })));
    for (let i = 1; i <= 6; i++) writeFileSync(join(folder, `f_${i}.${suffix}`), frames[Number(i === 6)]);
    const options = { images: [folder], backend: 'wasm', threads: 2, out: join(folder, 'out') };
    await expect(spots(options)).rejects.toThrow(new RegExp(`f_6.${suffix}: ${DAMAGED.source}`));
    expect(existsSync(join(folder, 'out', 'result.json'))).toBe(false);
    expect((await spots({ ...options, frameRange: [1, 1] })).result.spots).toBe(0);
  });

  test("a TIFF's Adler-32 is checked", async () => {
    const bytes = Buffer.from(fixture('deflate.tif'));
    const secondStrip = bytes.indexOf(bytes.subarray(8, 10), 10);
    expect(await readFrame(backend.runtime, await open(bytes, {}, []), 0)).toHaveLength(6600);
    bytes[secondStrip - 1] ^= 1;
    await expect(readFrame(backend.runtime, await open(bytes, {}, []), 0)).rejects.toThrow(/tile 1 .*checksum/);
  });
});
