// Frames that the host decodes, as CBFlib and FabIO write them (fixtures/make_compressed.py).
import { expect, test } from 'vitest';
import { readFrame } from '#dist/diffraction/images/frames.js';
import { openImages } from '#dist/diffraction/images/open.js';
import { InputError, memoryFileSystem } from '#dist/index.js';
import { useRuntime } from '../../support/runtime';
import { fixture } from './support.js';

const backend = useRuntime();
const PIXELS = Array.from({ length: 384 }, (_, i) => (((i * 7919) % 1009) ** 2) >> ((i >> 4) % 21));
const PLACED = { distance: 100, beamCentre: [5, 5], pixelSize: [0.1] };

async function pixelsOf(bytes, options = { asStored: true }) {
  const [sweep] = await openImages(memoryFileSystem([['a.img', bytes]]), ['a.img'], PLACED, []);
  return [...(await readFrame(backend.runtime, sweep, 0, options))];
}

test.each([
  ['packed.cbf', (value) => value - 300],
  ['packed-v2.cbf', (value) => value - 300],
  ['packed-flat.cbf', (value) => value - 300],
  ['packed-short.cbf', (value) => ((value - 300) << 16) >> 16],
  ['bruker-86.sfrm', (value) => value],
  ['bruker-100.sfrm', (value) => value],
  ['crysalis.img', (value) => value],
])('%s gives its pixels, and an error once it is cut short', async (name, stored) => {
  const bytes = fixture(name);
  expect(await pixelsOf(bytes)).toEqual(PIXELS.map(stored));
  await expect(pixelsOf(bytes.subarray(0, bytes.length - 600))).rejects.toThrow(InputError);
});

/** CrysAlis's header for one row of 19 pixels, and that row's stream. */
function ty6File(row) {
  const header = fixture('crysalis.img').slice(0, 5120);
  const text = 'OD SAPPHIRE  4.0\r\nCOMPRESSION=TY6\r\nNX=  19 NY=   1 OI= 0 OL= 0\r\nNHEADER= 5120\r\n';
  header.set(new TextEncoder().encode(text.padEnd(256)));
  return Uint8Array.of(...header, row.length, 0, 0, 0, ...row, 0, 0, 0, 0);
}

test('TY6 is decoded as dxtbx decodes it', async () => {
  // A first pixel, groups of 2 and of 8 bits with both kinds of overflow, and two pixels beyond the groups.
  const row = [
    132, 0x82, 0b11100100, 0b01010101, 127, 254, 128, 255, 120, 127, 127, 130, 44, 1, 0, 0, 1, 0, 126, 254, 0, 255,
  ];
  expect(await pixelsOf(ty6File(row))).toEqual([
    5, 4, 4, 5, 7, 7, 7, 7, 7, 7, 307, 308, 65844, 65837, 65837, 65837, 65840, 65839, 65583,
  ]);
});
