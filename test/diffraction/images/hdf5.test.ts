// The HDF5 reader against files from the HDF5 library (fixtures/make.py), and the writer against that library.
import { describe, expect, test } from 'vitest';
import { nodeFileSystem } from '#dist/base/node-files.js';
import { memorySource } from '#dist/base/source.js';
import { framesOf, readStack } from '#dist/diffraction/images/formats/hdf5-frames.js';
import { readFrame } from '#dist/diffraction/images/frames.js';
import { plainFormat } from '#dist/diffraction/images/header.js';
import { openImages } from '#dist/diffraction/images/open.js';
import { MASKED, SATURATED } from '#dist/diffraction/images/sweep.js';
import { memoryFileSystem } from '#dist/index.js';
import { chunkFile } from '#dist/io/hdf5/chunk-file.js';
import { Hdf5Object } from '#dist/io/hdf5/object.js';
import { useRuntime } from '../../support/runtime.js';
import { close, edited, fixture, fixtureFrame, fixturePath } from './support.js';

const backend = useRuntime();

async function sweepOf(dataset) {
  const stack = await readStack(dataset);
  const { encoding, frames } = framesOf(dataset.path, stack);
  const { kind, size, bigEndian } = stack.type;
  const type = { signed: 'i', unsigned: 'u', float: 'f' }[kind] + 8 * size;
  return { frames, detector: stack, format: { ...plainFormat(type, bigEndian), encoding } };
}

describe('rare layouts', () => {
  const sweepIn = async (name, bytes = fixture('rare.h5')) =>
    sweepOf(await (await Hdf5Object.open(memoryFileSystem([]), memorySource('rare', bytes))).get(name));

  test.each('from-channel from-grid into-channels covered patched bitshuffle-zstd zstd'.split(' '))(
    '%s',
    async (name) => {
      const sweep = await sweepIn(`same/${name}`);
      expect(sweep.frames).toHaveLength(name === 'from-grid' ? 6 : 5);
      for (const frame of sweep.frames.keys())
        expect(await readFrame(backend.runtime, sweep, frame)).toEqual(fixtureFrame(frame));
    },
  );

  test.each([
    ['filled', 7],
    ['filled-wider', 7],
    ['chunks', 7],
    ['negative', 0xffff],
    ['unset', 0xffff],
    ['absent', 0xffff],
  ])('what %s lacks reads as %i', async (name, fill) => {
    const pixels = await readFrame(backend.runtime, await sweepIn(`gaps/${name}`), 3, { asStored: true });
    expect(pixels).toEqual(fixtureFrame(3).fill(fill, 8 * 13));
  });

  test("a wrong letter in a source's name fails the list's checksum", async () => {
    await expect(sweepIn('gaps/absent', edited(fixture('rare.h5'), 'absent.h5', 'absent.h6'))).rejects.toThrow(
      /list of sources fails its checksum/,
    );
  });

  test('an unknown filter is named', async () => {
    const blosc = edited(fixture('rare.h5'), '\x0f\x7d', '\x01\x7d');
    await expect(sweepIn('same/zstd', blosc)).rejects.toThrow(/filter 32001 \(Blosc\)/);
  });

  test('a long user block is passed over', async () => {
    const [sweep] = await openImages(nodeFileSystem, [fixturePath('user-block.h5')], {}, []);
    expect(await readFrame(backend.runtime, sweep, 4)).toEqual(fixtureFrame(4));
  });
});

describe.each(['earliest', 'latest'])('the %s file format', (version) => {
  const root = Hdf5Object.open(
    version === 'latest' ? nodeFileSystem : memoryFileSystem([]),
    memorySource(version, fixture(`${version}.h5`)),
  );

  const sweepIn = async (name) => sweepOf(await (await root).get(name));

  test.each(
    `contiguous compact big-endian float plain gzip-tiles lzf lz4 bitshuffle bitshuffle-stacked bitshuffle-alone one-chunk
     one-gzip-chunk implicit room-to-grow growing growing-across growing-twice channels named-type many/link-299
     interleaved modules numbered zstd`.split(/\s+/),
  )('%s', async (name) => {
    const sweep = await sweepIn(name);
    expect(sweep.frames).toHaveLength(name === 'numbered' ? 6 : 5);
    expect(sweep.format.encoding).toBe(name === 'bitshuffle' ? 'bitshuffle-lz4' : 'raw');
    for (const frame of sweep.frames.keys())
      expect(await readFrame(backend.runtime, sweep, frame)).toEqual(fixtureFrame(frame));
  });

  test.each([
    ['long-fixed', [0, 1, 2999]],
    ['long-growing', [0, 3, 4, 100, 250, 5000, 133000, 139999]],
    ['long-growing-twice', [...Array(version === 'latest' ? 3200 : 200).keys()]],
  ])('%s has just the frames that were written', async (name, written) => {
    const { frames } = await sweepIn(name);
    expect([...frames.keys()].filter((i) => frames[i])).toEqual(written);
    const stored = await Promise.all(written.map(async (i) => [...(await frames[i].source.read(frames[i].offset, 2))]));
    expect(stored).toEqual(written.map((i) => [...fixtureFrame(i, 2, 1)]));
  });

  test('many links and attributes', async () => {
    const many = await (await root).get('many');
    expect((await many.links()).size).toBe(300);
    expect([await many.attribute('attribute-38'), await many.attribute('attribute-39')]).toEqual([
      [38],
      ['text 39 µ', 'more'],
    ]);
  });

  test('a circle of links is named', async () => {
    await expect(sweepIn('circle')).rejects.toThrow(/leads in a circle/);
  });
});

describe('a wrong bit is refused', () => {
  const REFUSAL = /damaged HDF5 file \(.* fails its checksum/;
  function damaged(name, signature) {
    const bytes = Buffer.from(fixture(name));
    for (let at = bytes.indexOf(signature); at >= 0; at = bytes.indexOf(signature, at + 4)) bytes[at + 19] ^= 1;
    return bytes;
  }

  test.each('OHDR BTHD BTIN BTLF FRHP FHDB FHIB FAHD FADB EAHD EAIB EASB EADB'.split(' '))(
    'in %s',
    async (signature) => {
      const readAll = async () => {
        const root = await Hdf5Object.open(memoryFileSystem([]), memorySource('a.h5', damaged('latest.h5', signature)));
        for (const name of ['many/link-299', 'long-fixed', 'long-growing', 'long-growing-twice'])
          await readStack(await root.get(name));
      };
      await expect(readAll()).rejects.toThrow(REFUSAL);
    },
  );

  test.each(['OCHK', '\x89HDF'])('in %j of a master file', async (signature) => {
    const files = memoryFileSystem([['arm_master.h5', damaged('arm_master.h5', Buffer.from(signature, 'latin1'))]]);
    await expect(openImages(files, ['arm_master.h5'])).rejects.toThrow(REFUSAL);
  });
});

describe('master files', () => {
  const without = (...absent) =>
    memoryFileSystem(
      ['arm_master', 'old_master', 'arm_000001', 'arm_000002', 'arm_000003']
        .filter((name) => !absent.includes(name))
        .map((name) => [`run/${name}.h5`, fixture(`${name}.h5`)]),
    );

  test('chains of transformations, in any units', async () => {
    const [{ detector, beam, goniometer, scan, ...sweep }] = await openImages(nodeFileSystem, [
      fixturePath('arm_master.h5'),
    ]);
    const [cos, sin] = [Math.sqrt(3) / 2, 0.5];
    expect(detector.panels[0].origin).toEqual(close([-3, 4 * cos + 200 * sin, 4 * sin - 200 * cos]));
    expect([...detector.panels[0].fast, ...detector.panels[0].slow]).toEqual(close([1, 0, 0, 0, -cos, -sin]));
    expect([...detector.panels[0].pixelSize, detector.panels[0].sensorThickness, beam.wavelength]).toEqual([
      0.075, 0.075, 0.75, 1,
    ]);
    expect(detector.panels[0].sensorAttenuation).toBeCloseTo(48.1, 0);
    expect(goniometer.axis).toEqual(close([0, 0, 1]));
    expect(goniometer.mounting).toEqual(close([1, 0, 0, 0, 0, -1, 0, 1, 0]));
    expect(scan).toEqual({ start: 10, step: -0.5, frames: 6 });
    const masked = fixtureFrame(0);
    const expected = fixtureFrame(5).map((value, i) => (masked[i] === 4 ? MASKED : value > 99 ? SATURATED : value));
    expect(await readFrame(backend.runtime, { ...sweep, detector }, 5)).toEqual(expected);
  });

  test('a link with an absolute path means that file, not its namesake beside the master', async () => {
    const files = memoryFileSystem([
      ['run/arm_master.h5', fixture('arm_master.h5')],
      ['run/arm_000001.h5', fixture('arm_000003.h5')],
      ['/elsewhere/arm_000001.h5', fixture('arm_000001.h5')],
    ]);
    const [sweep] = await openImages(files, ['run/arm_master.h5']);
    expect(await readFrame(backend.runtime, sweep, 1, { asStored: true })).toEqual(fixtureFrame(1));
  });

  test('an EIGER master from before NXmx', async () => {
    const [{ detector, goniometer, scan }] = await openImages(without(), ['run/old_master.h5']);
    expect(detector.panels[0].origin).toEqual(close([-0.45, 0.375, -150]));
    expect([scan, goniometer.axisStated]).toEqual([{ start: 20, step: 0.25, frames: 6 }, false]);
  });

  test.each(['arm', 'old'])('missing data files of the %s master are named, and the rest is used', async (name) => {
    const master = [`run/${name}_master.h5`];
    const [holed] = await openImages(without('arm_000002'), master);
    expect([holed.scan.frames, holed.missing]).toEqual([6, [2, 3]]);
    expect((await readFrame(backend.runtime, holed, 4))[0]).toBe(28);
    const [aborted] = await openImages(without('arm_000003'), master);
    expect(aborted.scan.frames).toBe(4);
    expect(aborted.warnings[0]).toMatch(/arm_000003.h5 is missing: using the 4 frames that exist, of 6 planned/);
    await expect(openImages(without('arm_000001', 'arm_000002', 'arm_000003'), master)).rejects.toThrow(
      /no frames: its data files \(arm_000001/,
    );
  });
});

test('the HDF5 library reads a file that is written around chunks', async () => {
  const { default: h5wasm } = await import('h5wasm');
  const { deflateSync } = await import('node:zlib');
  const frames = Array.from({ length: 100 }, (_, frame) => Uint16Array.from(fixtureFrame(frame)));
  (await h5wasm.ready).FS.writeFile(
    'chunks.h5',
    chunkFile(
      { width: 13, height: 11, elementBytes: 2 },
      { id: 1, values: [6] },
      frames.map((frame) => deflateSync(frame)),
    ),
  );
  expect([...new h5wasm.File('chunks.h5', 'r').get('data').value]).toEqual(frames.flatMap((frame) => [...frame]));
});
