// The engines of kernels/diffraction/images.
import { defineEngine, definePart, type ParamsOf } from '../../runtime/engine.js';
import { flag, list, real, record, whole, word } from '../../runtime/params.js';

const SIDE = whole(1, 0xffff);
export const FRAME_SIZE = definePart({ name: 'FrameSize', params: { width: SIDE, height: SIDE } });
export const FRAMES = definePart({ name: 'Frames', parts: [FRAME_SIZE], params: { frames: whole(0, 1 << 16) } });
/** Counts for each photon. */
export const GAIN = real(1e-6, 1e6);

/** See `PixelFormat`. */
const STORED_PIXELS = record('StoredPixels', {
  type: word('u8', 'u16', 'u32', 'i8', 'i16', 'i32', 'f32'),
  bigEndian: flag,
  lowest: real(),
  highest: real(),
  saturation: real(),
  bias: real(),
});

const DECODING = definePart({
  name: 'FrameDecoding',
  parts: [FRAME_SIZE],
  params: {
    /** Each frame's bytes, from a multiple of 16. */
    extents: list(
      record('FrameExtent', { offset: whole(0, Number.MAX_SAFE_INTEGER), length: whole(0, Number.MAX_SAFE_INTEGER) }),
    ),
    format: STORED_PIXELS,
    /** Skips preprocessing. */
    asStored: flag,
  },
  inputs: { bytes: 'u8', mask: 'u8' },
  outputs: { pixels: 'i32' },
  /** Per frame, the pixels outside the mask that are errors or saturated; and the frames that came out all masked. */
  results: { errors: 'numbers', saturated: 'numbers', damaged: 'numbers' },
});

const decodingMemory = ({ width, height, extents }: DecodeParams, { bytes }: { bytes: number }): number =>
  4 * width * height * extents.length + bytes / 2;

/** Each decodes and preprocesses in one pass. The mask is from `packMask`, or is empty. */
export const DECODERS = {
  raw: defineEngine({ name: 'images.decodeRaw', parts: [DECODING] }, decodingMemory),
  'byte-offset': defineEngine({ name: 'images.decodeByteOffset', parts: [DECODING] }, decodingMemory),
  'bitshuffle-lz4': defineEngine({ name: 'images.decodeBitshuffle', parts: [DECODING] }, decodingMemory),
};

/**
 * Decodes parts of bitshuffle-LZ4 frames. `wanted` has a bit for each cell of 32 consecutive pixels, with each frame's in whole
 * words. `pixels` gets those cells, end to end, and only their errors and saturated pixels are counted.
 */
export const decodeWanted = defineEngine(
  { name: 'images.decodeWanted', parts: [DECODING], inputs: { wanted: 'u32' } },
  decodingMemory,
);

/** A bit for each byte of a mask, from the lowest bit of the first. */
export const packMask = defineEngine(
  { name: 'images.packMask', inputs: { mask: 'u8' }, outputs: { bits: 'u8' } },
  (_, { mask }) => mask / 8,
);

/** Stores masked pixels as −1 and saturated ones as `overload`. `ends` is where each frame's bytes end. */
export const encodeByteOffset = defineEngine(
  {
    name: 'images.encodeByteOffset',
    parts: [FRAMES],
    params: { overload: whole(0) },
    inputs: { pixels: 'i32' },
    outputs: { bytes: 'u8', ends: 'i32' },
  },
  (_, { pixels }) => 2 * pixels,
);

/** Stores negative pixels as the type's maximum, and no count above `overload`. */
export const encodeBitshuffle = defineEngine(
  {
    name: 'images.encodeBitshuffle',
    parts: [FRAMES],
    params: { elementBytes: whole(1, 4), overload: whole(0, 0xffffffff) },
    inputs: { pixels: 'i32' },
    outputs: { bytes: 'u8', ends: 'i32' },
  },
  ({ elementBytes }, { pixels }) => 2 * elementBytes * pixels,
);

/** `flags` has a bit for each pixel, with each row in whole words. */
export const strongPixels = defineEngine(
  {
    name: 'images.strongPixels',
    parts: [FRAMES],
    params: { gain: GAIN, sigmaBackground: real(0, 1e3), sigmaStrong: real(0, 1e3) },
    inputs: { pixels: 'i32' },
    outputs: { flags: 'u32' },
  },
  (_, { pixels }) => pixels / 8,
);

/**
 * `records` are those of spot-joiner.ts. The other outputs have four numbers for each flagged pixel (its place in the
 * frame, the frame, its value, and its record or −1): in the first frame, in the last, and with `gatherPixels` in all.
 */
export const extractSpots = defineEngine(
  {
    name: 'images.extractSpots',
    parts: [FRAMES],
    params: { joinFrames: flag, minPixels: whole(1), maxPixels: whole(1), gatherPixels: flag },
    inputs: { pixels: 'i32', flags: 'u32' },
    outputs: { records: 'f64', head: 'i32', tail: 'i32', members: 'i32' },
    results: { flagged: 'number' },
  },
  (_, { pixels }) => pixels / 4,
);

/** Squares of side 2·radius + 1 about triples x, y, frame. What lies outside the batch is masked. */
export const gatherSquares = defineEngine(
  {
    name: 'images.gatherSquares',
    parts: [FRAMES],
    params: { radius: whole(0, 1024) },
    inputs: { pixels: 'i32', centres: 'i32' },
    outputs: { squares: 'i32' },
  },
  ({ radius }, { centres }) => (4 / 3) * centres * (2 * radius + 1) * (2 * radius + 1),
);

/** The greatest pixel in each square of side `bin`, frame by frame; −∞ where all are masked. */
export const preview = defineEngine(
  {
    name: 'images.preview',
    parts: [FRAMES],
    params: { bin: whole(1, 1024) },
    inputs: { pixels: 'i32' },
    outputs: { greatest: 'f32' },
  },
  ({ bin }, { pixels }) => (4 * pixels) / (bin * bin),
);

export type FrameShape = ParamsOf<typeof FRAMES>;
export type DecodeParams = ParamsOf<typeof DECODING>;
