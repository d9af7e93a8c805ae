// The engines of kernels/diffraction/images.
import { defineEngine, shape, type Engine } from '../../runtime/engine.js';
import type { PixelFormat } from './sweep.js';

export interface FrameShape {
  width: number;
  height: number;
  frames: number;
}

export interface DecodeParams {
  width: number;
  height: number;
  /** Each frame's bytes, from a multiple of 16. */
  extents: { offset: number; length: number }[];
  format: PixelFormat;
  /** Skips preprocessing. */
  asStored: boolean;
}

/** Per frame, the pixels outside the mask that are errors or saturated; and the frames that came out all masked. */
interface DecodeResults {
  errors: number[];
  saturated: number[];
  damaged: number[];
}

type Decoder = Engine<DecodeParams, { bytes: 'u8'; mask: 'u8' }, { pixels: 'i32' }, DecodeResults>;

const decoder = (name: string): Decoder => ({
  name,
  params: shape(),
  inputs: { bytes: 'u8', mask: 'u8' },
  outputs: { pixels: 'i32' },
  results: shape<DecodeResults>(),
  memory: ({ width, height, extents }, { bytes }) => 4 * width * height * extents.length + bytes / 2,
});

/** Each decodes and preprocesses in one pass. The mask has a byte per pixel of a frame, or is empty. */
export const DECODERS: Record<PixelFormat['encoding'], Decoder> = {
  raw: decoder('images.decodeRaw'),
  'byte-offset': decoder('images.decodeByteOffset'),
  'bitshuffle-lz4': decoder('images.decodeBitshuffle'),
};

/** Stores masked pixels as −1 and saturated ones as `overload`. `ends` is where each frame's bytes end. */
export const encodeByteOffset = defineEngine({
  name: 'images.encodeByteOffset',
  params: shape<FrameShape & { overload: number }>(),
  inputs: { pixels: 'i32' },
  outputs: { bytes: 'u8', ends: 'i32' },
  memory: (_, { pixels }) => 2 * pixels,
});

/** Stores negative pixels as the type's maximum, and no count above `overload`. */
export const encodeBitshuffle = defineEngine({
  name: 'images.encodeBitshuffle',
  params: shape<FrameShape & { elementBytes: number; overload: number }>(),
  inputs: { pixels: 'i32' },
  outputs: { bytes: 'u8', ends: 'i32' },
  memory: ({ elementBytes }, { pixels }) => 2 * elementBytes * pixels,
});

/** `flags` has a bit for each pixel, with each row in whole words. */
export const strongPixels = defineEngine({
  name: 'images.strongPixels',
  params: shape<FrameShape & { gain: number; sigmaBackground: number; sigmaStrong: number }>(),
  inputs: { pixels: 'i32' },
  outputs: { flags: 'u32' },
  memory: (_, { pixels }) => pixels / 8,
});

/**
 * `records` are those of spot-joiner.ts. The other outputs have four numbers for each flagged pixel (its place in the
 * frame, the frame, its value, and its record or −1): in the first frame, in the last, and with `gatherPixels` in all.
 */
export const extractSpots = defineEngine({
  name: 'images.extractSpots',
  params: shape<FrameShape & { joinFrames: boolean; minPixels: number; maxPixels: number; gatherPixels: boolean }>(),
  inputs: { pixels: 'i32', flags: 'u32' },
  outputs: { records: 'f64', head: 'i32', tail: 'i32', members: 'i32' },
  results: shape<{ flagged: number }>(),
  memory: (_, { pixels }) => pixels / 4,
});

/** Squares of side 2·radius + 1 about triples x, y, frame. What lies outside the batch is masked. */
export const gatherSquares = defineEngine({
  name: 'images.gatherSquares',
  params: shape<FrameShape & { radius: number }>(),
  inputs: { pixels: 'i32', centres: 'i32' },
  outputs: { squares: 'i32' },
  memory: ({ radius }, { centres }) => (4 / 3) * centres * (2 * radius + 1) * (2 * radius + 1),
});

/** The greatest pixel in each square of side `bin`, frame by frame; −∞ where all are masked. */
export const preview = defineEngine({
  name: 'images.preview',
  params: shape<FrameShape & { bin: number }>(),
  inputs: { pixels: 'i32' },
  outputs: { greatest: 'f32' },
  memory: ({ bin }, { pixels }) => (4 * pixels) / (bin * bin),
});
