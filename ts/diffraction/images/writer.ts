// Turns frames on the backend into detector files. They are compressed there, so only those bytes come to the host.
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { SweepGeometry } from '../experiment.js';
import { encodeByteOffset } from './engines.js';
import { cbfFile } from './formats/cbf-writer.js';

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
}

/** A PILATUS counts to 20 bits. */
const CBF_SATURATION = 1_048_574;

const split = (bytes: Uint8Array, ends: Int32Array): Uint8Array[] =>
  [...ends].map((end, i) => bytes.subarray(ends[i - 1] ?? 0, end));

/** Writes PREFIX_00001.cbf and so on. The header holds the sensor's material, from which readers get its attenuation. */
export function frameWriter(
  target: WriterTarget,
  format: 'cbf' | 'hdf5',
  geometry: SweepGeometry,
  { prefix = 'images/frame' }: WriterOptions = {},
): FrameWriter {
  const { width, height } = geometry.detector;
  let next = 0;
  let writing: Promise<unknown> = Promise.resolve();
  if (format !== 'cbf') throw new Error('HDF5 is not written yet');
  return {
    async add(pixels) {
      const params = { width, height, frames: pixels.length / (width * height), overload: CBF_SATURATION + 1 };
      const { bytes, ends } = await target.runtime.evaluate(encodeByteOffset, params, { pixels });
      await writing;
      writing = Promise.all(
        split(bytes, ends).map((stream) => {
          const file = cbfFile(geometry, next++, CBF_SATURATION, stream);
          return target.write(`${prefix}_${String(next).padStart(5, '0')}.cbf`, file);
        }),
      );
      writing.catch(() => {});
    },
    finish: async () => void (await writing),
  };
}
