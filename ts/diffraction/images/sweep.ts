// What the readers give and the pipelines take: a run of frames with one geometry.
import type { ByteSource } from '../../base/source.js';
import type { SweepGeometry } from '../experiment.js';

/** A preprocessed pixel that is masked, or that the detector flagged as a gap or an error. */
export const MASKED = -0x80000000;
/** A preprocessed pixel that counted more than the detector can record. */
export const SATURATED = 0x7fffffff;

export type PixelType = 'u8' | 'u16' | 'u32' | 'i8' | 'i16' | 'i32' | 'f32';

export const PIXEL_BYTES: Record<PixelType, number> = { u8: 1, u16: 2, u32: 4, i8: 1, i16: 2, i32: 4, f32: 4 };

/** How a frame's bytes hold its pixels, and what the stored values mean. */
export interface PixelFormat {
  /** What the engines decode. Readers turn anything else into `raw` on the host. */
  encoding: 'raw' | 'byte-offset' | 'bitshuffle-lz4';
  type: PixelType;
  bigEndian: boolean;
  /** Values below `lowest` or above `highest` are the detector's codes for gaps and errors. */
  lowest: number;
  highest: number;
  /** The highest value that is not an overload. */
  saturation: number;
  /** The offset that a CCD adds to every pixel. */
  bias: number;
}

/** One frame's encoded bytes: a range of a file, or what a reader assembles on demand. */
export type Frame =
  /** `check` holds the bytes to the digest that their file gives. It is to be called whenever they are used. */
  | { name: string; source: ByteSource; offset: number; length: number; check?(): Promise<void> }
  | { name: string; length: number; assemble(): Promise<Uint8Array> };

/** What an experiment needs and a header may leave out. */
export type Quantity = 'pixelSize' | 'distance' | 'beamCentre' | 'wavelength';

/** The step of `scan` is 0 for stills. */
export interface Sweep extends SweepGeometry {
  /** The first file's name, without its folder. */
  name: string;
  /** One per frame of the scan. A missing frame is undefined, and reads as all masked. */
  frames: readonly (Frame | undefined)[];
  missing: readonly number[];
  /** Whether its file says how many frames were planned, and has them all. */
  isAsPlanned?: boolean;
  /** How many frames its file lists angles for, whether they exist or not. */
  listedAngles?: number;
  /** Each frame's dose relative to the mean; all 1 where the headers do not say. */
  flux: Float64Array;
  format: PixelFormat;
  /** One byte per pixel, nonzero where it is not to be used. */
  mask?: Uint8Array;
  /** What neither header nor flags gave. The geometry then holds a placeholder. */
  unknown: readonly Quantity[];
  /** False for a detector that integrates charge, where neither header nor flags gave the gain. */
  gainKnown: boolean;
  /** Trouble that was worked around, for the user to read. */
  warnings: readonly string[];
}

export async function frameBytes(frame: Frame): Promise<Uint8Array> {
  if (!('source' in frame)) return frame.assemble();
  await frame.check?.();
  return frame.source.read(frame.offset, frame.length);
}
