// Turns frames on the backend into detector files. They are compressed there, so only those bytes come to the host.
import { baseName } from '../../base/source.js';
import { chunkFile } from '../../io/hdf5/chunk-file.js';
import { BITSHUFFLE_LZ4, FILTER } from '../../io/hdf5/filters.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { SweepGeometry } from '../experiment.js';
import { encodeBitshuffle, encodeByteOffset } from './engines.js';
import { cbfFile } from './formats/cbf-writer.js';
import { nxmxMaster } from './formats/nxmx-writer.js';

export interface FrameWriter {
  /** The next frames: counts, MASKED or any negative value, or SATURATED. At most 2²⁷ pixels at a time. */
  add(pixels: DeviceArray<'i32'>): Promise<void>;
  finish(): Promise<void>;
}

export interface WriterTarget {
  runtime: Runtime;
  write(name: string, content: Uint8Array): Promise<void>;
}

export interface WriterOptions {
  /** How the files' names start, folders included. */
  prefix?: string;
  /** Of HDF5 frames: 16 by default. */
  bitDepth?: 8 | 16 | 32;
}

/** A PILATUS counts to 20 bits. */
const CBF_SATURATION = 1_048_574;
const FRAMES_PER_DATA_FILE = 100;

const split = (bytes: Uint8Array, ends: Int32Array): Uint8Array[] =>
  [...ends].map((end, i) => bytes.subarray(ends[i - 1] ?? 0, end));

/** Lets one group of files be written while the next is made. */
function writeBehind(target: WriterTarget): (files: [string, Uint8Array][]) => Promise<void> {
  let writing: Promise<unknown> = Promise.resolve();
  return async (files) => {
    await writing;
    writing = Promise.all(files.map(([name, bytes]) => target.write(name, bytes)));
    writing.catch(() => {});
  };
}

function cbfWriter(target: WriterTarget, geometry: SweepGeometry, prefix: string): FrameWriter {
  const { width, height } = geometry.detector;
  const write = writeBehind(target);
  let written = 0;
  return {
    async add(pixels) {
      const params = { width, height, frames: pixels.length / (width * height), overload: CBF_SATURATION + 1 };
      const { bytes, ends } = await target.runtime.evaluate(encodeByteOffset, params, { pixels });
      await write(
        split(bytes, ends).map((stream, i) => [
          `${prefix}_${String(written + i + 1).padStart(5, '0')}.cbf`,
          cbfFile(geometry, written + i, CBF_SATURATION, stream),
        ]),
      );
      written += ends.length;
    },
    finish: () => write([]),
  };
}

function hdf5Writer(target: WriterTarget, geometry: SweepGeometry, prefix: string, bitDepth: number): FrameWriter {
  const { width, height } = geometry.detector;
  const elementBytes = bitDepth / 8;
  // Below the two codes, so that an overload and a gap differ.
  const overload = bitDepth === 32 ? 0x7ffffffe : (1 << bitDepth) - 3;
  const filter = { id: FILTER.bitshuffle, values: [0, 3, elementBytes, 0, BITSHUFFLE_LZ4] };
  const write = writeBehind(target);
  const [chunks, dataFiles]: [Uint8Array[], string[]] = [[], []];
  let mask: Uint32Array | undefined;
  const flush = async (fewest: number): Promise<void> => {
    while (chunks.length >= fewest) {
      const name = `${prefix}_data_${String(dataFiles.length + 1).padStart(6, '0')}.h5`;
      dataFiles.push(baseName(name));
      await write([[name, chunkFile({ width, height, elementBytes }, filter, chunks.splice(0, FRAMES_PER_DATA_FILE))]]);
    }
  };
  return {
    async add(pixels) {
      if (pixels.length === 0) return;
      mask ??= new Uint32Array(
        (await target.runtime.read(pixels, 0, width * height)).map((value) => +(value < 0)).buffer,
      );
      const params = { width, height, frames: pixels.length / (width * height), elementBytes, overload };
      const { bytes, ends } = await target.runtime.evaluate(encodeBitshuffle, params, { pixels });
      chunks.push(...split(bytes, ends));
      await flush(FRAMES_PER_DATA_FILE);
    },
    async finish() {
      await flush(1);
      const contents = {
        geometry,
        dataFiles,
        bitDepth,
        saturation: overload - 1,
        mask: mask ?? new Uint32Array(width * height),
      };
      await write([[`${prefix}_master.h5`, await nxmxMaster(contents)]]);
      await write([]);
    },
  };
}

/**
 * Writes PREFIX_00001.cbf and so on, or PREFIX_master.h5 and its data files, whose mask is the first frame's negative
 * pixels. Headers name the sensor's material, from which readers get its attenuation.
 */
export function frameWriter(
  target: WriterTarget,
  format: 'cbf' | 'hdf5',
  geometry: SweepGeometry,
  options: WriterOptions = {},
): FrameWriter {
  const { prefix = 'images/frame', bitDepth = 16 } = options;
  return format === 'cbf' ? cbfWriter(target, geometry, prefix) : hdf5Writer(target, geometry, prefix, bitDepth);
}
