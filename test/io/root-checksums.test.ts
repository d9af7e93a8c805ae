// The fixtures were written by uproot, each with a tree of x = 0, 0.5, …, 149.5 under one codec.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { memoryFileSystem } from '#dist/index.js';
import { findColumn, openTable } from '#dist/io/table/open.js';
import { dataPath, describeWithData } from '../support/data.js';

async function read(bytes, name = 'x') {
  const table = await openTable(memoryFileSystem([['a.root', bytes]]), 'a.root');
  return (await table.read([findColumn(table, name)], new Set()))[0].values;
}
const flipped = (bytes, at) => Uint8Array.from(bytes, (byte, i) => (i === at ? byte ^ 4 : byte));
const fixture = (codec) => gunzipSync(readFileSync(new URL(`fixtures/${codec}.root.gz`, import.meta.url)));
const X = Float64Array.from({ length: 300 }, (_, i) => i / 2);

test.each([
  ['zlib', 'ZL\x08'],
  ['lzma', 'XZ\0'],
  ['lz4', 'L4\x01'],
])('a flipped bit in a basket of %s never gives other values', async (codec, mark) => {
  const bytes = fixture(codec);
  expect(await read(bytes)).toEqual(X);
  const start = bytes.indexOf(mark, bytes.indexOf('TBasket\x01x'), 'latin1');
  const end = start + 9 + bytes.readUIntLE(start + 3, 3);
  let refused = 0;
  for (let at = start; at < end; at += Math.ceil((end - start) / 20)) {
    const outcome = await read(flipped(bytes, at)).catch((error) => error);
    if (outcome.name === 'InputError') refused++;
    else expect(outcome).toEqual(X);
  }
  expect(refused).toBeGreaterThan(15);
});

test('Zstandard reads, though uproot writes no checksum for it', async () =>
  expect(await read(fixture('zstd'))).toEqual(X));

describeWithData('a file written by ROOT', () => {
  test('is refused with one bit flipped', async () => {
    const bytes = readFileSync(dataPath('fits', 'cms-z-mumu-root', 'uproot-Zmumu.root'));
    await expect(read(flipped(bytes, 156718), 'M')).rejects.toThrow(/a.root: .* fails its checksum/);
  });
});
