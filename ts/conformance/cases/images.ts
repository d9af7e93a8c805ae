// Conformance cases for the decoders and the spot finder, with plain encoders that make their input.
import type { DecodeParams, FrameShape } from '../../diffraction/images/engines.js';
import * as declared from '../../diffraction/images/engines.js';
import { plainFormat } from '../../diffraction/images/header.js';
import { MASKED, PIXEL_BYTES, SATURATED, type PixelFormat, type PixelType } from '../../diffraction/images/sweep.js';
import type { Random } from '../../numeric/random.js';
import { withCases } from '../run-cases.js';

/** Empty, tiny, odd, and wider and taller than a schedule's tiles. */
export const SHAPES: FrameShape[] = [
  { width: 5, height: 4, frames: 0 },
  { width: 1, height: 1, frames: 1 },
  { width: 3, height: 2, frames: 3 },
  { width: 37, height: 101, frames: 4 },
  { width: 263, height: 67, frames: 2 },
  { width: 64, height: 70, frames: 2 },
];

/** Noise about a level, with spots, gaps and overloads. */
export function noisyFrames(random: Random, { width, height, frames }: FrameShape, level: number): Int32Array {
  const spread = Math.ceil(Math.sqrt(12 * level));
  const pixels = Int32Array.from(
    { length: width * height * frames },
    () => Math.floor(level) + (level < 1 ? +(random.uniform() < level) : random.integer(spread)),
  );
  for (let n = 0; n < pixels.length / 150; n++) {
    const [at, peak] = [random.integer(pixels.length), random.bits() >>> (3 + random.integer(26))];
    for (const step of [0, 1, width, width + 1, width * height]) pixels[at + step] += (peak >> random.integer(3)) >> 1;
  }
  for (let n = 0; n < pixels.length / 600; n++) {
    const at = random.integer(pixels.length);
    pixels.fill(n % 3 ? MASKED : SATURATED, at, at + 1 + random.integer(9));
  }
  return pixels;
}

const LEVELS = [1, 1, 3, 0.05, 6, 9000];

export function frameCases<Extra>(
  random: Random,
  extra: (i: number) => Extra,
): { params: FrameShape & Extra; inputs: { pixels: Int32Array } }[] {
  return SHAPES.map((shape, i) => ({
    params: { ...shape, ...extra(i) },
    inputs: { pixels: noisyFrames(random, shape, LEVELS[i]) },
  }));
}

export const randomFlags = (random: Random, { width, height, frames }: FrameShape): Uint32Array =>
  Uint32Array.from({ length: Math.ceil(width / 32) * height * frames }, () => random.bits() & random.bits());

export function extractorCases(
  random: Random,
): {
  params: FrameShape & { joinFrames: boolean; minPixels: number; maxPixels: number; gatherPixels: boolean };
  inputs: { pixels: Int32Array; flags: Uint32Array };
}[] {
  return frameCases(random, (i) => ({ joinFrames: i !== 4, minPixels: 3, maxPixels: 40, gatherPixels: i < 5 })).map(
    ({ params, inputs }) => ({ params, inputs: { ...inputs, flags: randomFlags(random, params) } }),
  );
}

export function squareCases(
  random: Random,
): { params: FrameShape & { radius: number }; inputs: { pixels: Int32Array; centres: Int32Array } }[] {
  return frameCases(random, (radius) => ({ radius })).map(({ params, inputs }) => {
    const sides = [params.width, params.height, params.frames];
    const centres = Int32Array.from({ length: 9 * params.radius }, (_, i) => random.integer(sides[i % 3] + 2) - 1);
    return { params, inputs: { ...inputs, centres } };
  });
}

function littleEndian(bytes: number[], value: number, size: number): void {
  for (let i = 0; i < size; i++) bytes.push(Math.floor(value / (i < 4 ? 1 << (8 * i) : 0x100000000)) & 255);
}

/** Now and then it takes a longer escape than it needs, which a decoder must accept. */
function byteOffsetCode(random: Random, values: Int32Array): number[] {
  const bytes: number[] = [];
  values.forEach((value, i) => {
    const difference = (value - (values[i - 1] ?? 0)) | 0;
    let size = 1;
    for (const limit of [0x80, 0x8000, 0x80000000]) {
      if (Math.abs(difference) < limit && (size === 1 ? i % 97 : random.integer(4)) !== 0) break;
      littleEndian(bytes, limit, size);
      size *= 2;
    }
    littleEndian(bytes, difference, size);
  });
  return bytes;
}

/** Tries a few distances for every match, so that overlapping and distant ones both occur. */
function lz4Code(plain: Uint8Array): number[] {
  const bytes: number[] = [];
  const extend = (count: number): void => {
    for (let rest = count - 15; rest >= 0; rest -= 255) bytes.push(Math.min(rest, 255));
  };
  for (let at = 0, anchor = 0; at <= plain.length; at++) {
    const distance = [1, 2, 3, 7, 13, 16, 50][(at + anchor) % 7];
    let matched = 0;
    while (distance <= at && at + matched < plain.length - 5 && plain[at + matched] === plain[at + matched - distance])
      matched++;
    if (matched < 4 && at < plain.length) continue;
    bytes.push((Math.min(at - anchor, 15) << 4) | Math.max(0, Math.min(matched - 4, 15)));
    extend(at - anchor);
    for (const byte of plain.subarray(anchor, at)) bytes.push(byte);
    if (matched < 4) break;
    littleEndian(bytes, distance, 2);
    extend(matched - 4);
    anchor = at + matched;
    at = anchor - 1;
  }
  return bytes;
}

function bitshuffleCode(values: Int32Array, size: number, blockElements: number): number[] {
  const bytes = [0, 0, 0, 0];
  const bigEndian = (value: number): unknown =>
    bytes.push(value >>> 24, (value >> 16) & 255, (value >> 8) & 255, value & 255);
  bigEndian(values.length * size);
  bigEndian(blockElements * size);
  const whole = values.length & ~7;
  for (let first = 0; first < whole; first += blockElements) {
    const block = values.subarray(first, Math.min(first + blockElements, whole));
    const planes = new Uint8Array(block.length * size);
    block.forEach((value, i) => {
      for (let bit = 0; bit < 8 * size; bit++) planes[(bit * block.length + i) >> 3] |= ((value >> bit) & 1) << (i & 7);
    });
    const code = lz4Code(planes);
    bigEndian(code.length);
    for (const byte of code) bytes.push(byte);
  }
  for (const value of values.subarray(whole)) littleEndian(bytes, value, size);
  return bytes;
}

function encode(
  random: Random,
  values: Int32Array,
  { encoding, type, bigEndian }: PixelFormat,
  blockElements: number,
): number[] {
  if (encoding === 'byte-offset') return byteOffsetCode(random, values);
  const bits = type === 'f32' ? new Int32Array(Float32Array.from(values, (value) => value / 4).buffer) : values;
  if (encoding === 'bitshuffle-lz4') return bitshuffleCode(bits, PIXEL_BYTES[type], blockElements);
  const bytes: number[] = [];
  for (const value of bigEndian ? bits.toReversed() : bits) littleEndian(bytes, value, PIXEL_BYTES[type]);
  return bigEndian ? bytes.reverse() : bytes;
}

/** The last case has a frame that ends early, one with a wrong byte and one of no bytes. */
export function decoderCases(
  random: Random,
  encoding: PixelFormat['encoding'],
): { params: DecodeParams; inputs: { bytes: Uint8Array; mask: Uint8Array } }[] {
  const types: PixelType[] = [
    'i32',
    'i8',
    'i16',
    'u8',
    'i32',
    'u16',
    encoding === 'byte-offset' ? 'u32' : 'f32',
    'u32',
  ];
  return [...SHAPES, SHAPES[3], SHAPES[3]].map((shape, i) => {
    const { width, height } = shape;
    const format = {
      ...plainFormat(types[i], encoding === 'raw' && i % 3 === 2),
      encoding,
      ...(i === 5 && { lowest: 1, bias: 9100, saturation: 60000 }),
      ...(i === 2 && { lowest: -400 }),
    };
    const frames = Array.from({ length: shape.frames }, (_, frame) => {
      const values = noisyFrames(random, { ...shape, frames: 1 }, LEVELS[i] ?? 4000);
      return encode(random, values, format, i === 4 && frame === 0 ? 16384 : [2048, 200][frame % 2]);
    });
    if (i === types.length - 1) {
      frames[0].pop();
      frames[1][17] ^= 0xf0;
      frames[3] = [];
    }
    let end = 0;
    const extents = frames.map(({ length }) => ({
      offset: (end += 16 * Math.ceil(length / 16)) - 16 * Math.ceil(length / 16),
      length,
    }));
    const bytes = new Uint8Array(end);
    frames.forEach((code, frame) => bytes.set(code, extents[frame].offset));
    const mask = Uint8Array.from(
      { length: i % 2 ? Math.ceil((width * height) / 8) : 0 },
      () => (1 << random.integer(32)) & random.bits() & random.bits(),
    );
    return { params: { width, height, extents, format, asStored: i === 2 }, inputs: { bytes, mask } };
  });
}

export const imageEngines = [
  ...(['raw', 'byte-offset', 'bitshuffle-lz4'] as const).map((encoding) =>
    withCases(declared.DECODERS[encoding], (random) => decoderCases(random, encoding)),
  ),
  withCases(declared.decodeWanted, (random) =>
    decoderCases(random, 'bitshuffle-lz4').map(({ params, inputs }) => {
      const length = Math.ceil((params.width * params.height) / 1024) * params.extents.length;
      return { params, inputs: { ...inputs, wanted: Uint32Array.from({ length }, () => random.bits()) } };
    }),
  ),
  withCases(declared.packMask, (random) =>
    [0, 3, 1001].map((length) => ({
      params: {},
      inputs: { mask: Uint8Array.from({ length }, () => Math.max(0, random.integer(20) - 17)) },
    })),
  ),
  withCases(declared.encodeByteOffset, (random) => frameCases(random, () => ({ overload: 1 << 20 }))),
  withCases(declared.encodeBitshuffle, (random) =>
    frameCases(random, (i) => ({ elementBytes: 1 << (i % 3), overload: i % 3 ? 65533 : 253 })),
  ),
  withCases(declared.strongPixels, (random) =>
    frameCases(random, (i) => ({ gain: 1 + (i % 2) / 2, sigmaBackground: 6 - i, sigmaStrong: 3 })),
  ),
  withCases(declared.extractSpots, extractorCases),
  withCases(declared.gatherSquares, squareCases),
  withCases(declared.preview, (random) => frameCases(random, (i) => ({ bin: 1 + i }))),
];
