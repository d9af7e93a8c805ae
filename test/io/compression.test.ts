import { deflateSync, gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { memoryFileSystem } from '#dist/index.js';
import { inflateZlib, openContent, readFile, readHead, readText } from '#dist/io/compression.js';

/** From `bzip2 -1`: 60,000 lines that count to 6 over and over, which take two blocks, and then a run of 1,000 bytes. */
const BZIP2 = Buffer.from(
  'QlpoMTFBWSZTWSaSS/QAYaNIAAAQfwAgAHBDAgTVTSHqalAmRQJ2KBPIoE9SgT5KBNSgTNipFU/MUFZJlNZeNL5MgALK8iBgBB/A' +
    'ABAAIAACCAAcEA000BSqGjJmVIp2pFPFIpiSKf/SRTKkU0pFMaihUbuthwXckU4UJA19m7aA',
  'base64',
);
const TEXT = Buffer.from(Array.from({ length: 60_000 }, (_, i) => `${i % 7}\n`).join('') + 'x'.repeat(1000));

describe.each([
  ['zlib', nodeFileSystem.gunzip],
  ['pako', undefined],
])('with %s', (_, gunzip) => {
  const holding = (content) => ({ ...memoryFileSystem([['file', content]]), gunzip });

  test.each([
    ['gzip', gzipSync(TEXT)],
    ['bzip2', BZIP2],
  ])('%s: whole, joined, in part and cut short', async (kind, stored) => {
    expect(TEXT.equals(await readFile(holding(stored), 'file'))).toBe(true);
    expect(Buffer.concat([TEXT, TEXT]).equals(await readFile(holding(new Blob([stored, stored])), 'file'))).toBe(true);
    const { bytes, compression } = await readHead(holding(stored), await holding(stored).open('file'), 50);
    expect([Buffer.from(bytes), compression]).toEqual([TEXT.subarray(0, 50), kind]);
    await expect(readFile(holding(stored.subarray(0, -30)), 'file')).rejects.toThrow(
      `file: truncated or damaged ${kind} stream`,
    );
  });

  test('a changed byte fails the checksum of gzip and of zlib', async () => {
    const flipped = (stored) => stored.map((byte, i) => (i === 1000 ? byte ^ 1 : byte));
    const [gzip, zlib] = [gzipSync, deflateSync].map((compress) => compress(TEXT, { level: 0 }));
    expect(TEXT.equals(await inflateZlib(holding(zlib), zlib, TEXT.length))).toBe(true);
    await expect(readFile(holding(flipped(gzip)), 'file')).rejects.toThrow(/damaged gzip stream .incorrect data check/);
    await expect(inflateZlib(holding(zlib), flipped(zlib), TEXT.length)).rejects.toThrow(/incorrect data check/);
  });

  test('a file that inflates a thousandfold is refused, unless it may be sparse', async () => {
    const bomb = holding(Buffer.concat(Array(70).fill(gzipSync(Buffer.alloc(1 << 20)))));
    await expect(readFile(bomb, 'file')).rejects.toThrow('file: it inflates to more than 200 times its size');
    expect((await openContent(bomb, 'file', { sparse: true })).size).toBe(70 << 20);
  });
});

test('a bzip2 stream with a wrong bit is refused, or is none the worse', async () => {
  const property = fc.asyncProperty(fc.integer({ min: 5, max: BZIP2.length - 1 }), fc.nat(7), async (at, bit) => {
    const stored = BZIP2.map((byte, i) => (i === at ? byte ^ (1 << bit) : byte));
    expect(
      await readFile(memoryFileSystem([['file', stored]]), 'file').then(
        (bytes) => TEXT.equals(bytes),
        ({ name }) => name === 'InputError',
      ),
    ).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 200 });
});

test('text may be UTF-8 or UTF-16 with a mark, or Latin-1', async () => {
  for (const bytes of [Buffer.from('\ufeff1 Å'), Buffer.from('\ufeff1 Å', 'utf16le'), Buffer.from('1 Å', 'latin1')]) {
    expect(await readText(memoryFileSystem([['file', bytes]]), 'file')).toBe('1 Å');
  }
});

test('a missing file, a folder and a range past the end are named', async () => {
  await expect(nodeFileSystem.open('no-such-file')).rejects.toThrow('no-such-file: no such file');
  await expect(nodeFileSystem.open(import.meta.dirname)).rejects.toThrow(/is a folder/);
  const source = await nodeFileSystem.open(import.meta.filename);
  await expect(source.read(source.size - 1, 2)).rejects.toThrow(/truncated or damaged: 2 bytes are needed/);
});
