import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import { expect } from 'vitest';
import { flatDetector } from '#dist/diffraction/experiment.js';
import { sensorAttenuation } from '#dist/diffraction/images/sensor.js';
import { frameWriter } from '#dist/diffraction/images/writer.js';
import { IDENTITY } from '#dist/numeric/vec3.js';

export const fixturePath = (name) => join(import.meta.dirname, 'fixtures', `${name}.gz`);
export const fixture = (name) => new Uint8Array(gunzipSync(readFileSync(fixturePath(name))));

/** The pixels of every fixture. */
export const fixtureFrame = (frame, width = 13, height = 11) =>
  Int32Array.from(
    { length: width * height },
    (_, i) => (frame * 7 + Math.floor(i / width) * 3 + (i % width) ** 2) % 101,
  );

export const close = (values, digits = 6) => values.map((value) => expect.closeTo(value, digits));

/** Square on to the beam, which meets it at `beam`. */
export function plainGeometry({
  width = 40,
  height = 30,
  beam = [width / 2, height / 2],
  distance = 100,
  scan = {},
} = {}) {
  return {
    detector: flatDetector({
      width,
      height,
      pixelSize: [0.172, 0.172],
      origin: [-0.172 * beam[0], 0.172 * beam[1], -distance],
      fast: [1, 0, 0],
      slow: [0, -1, 0],
      sensorThickness: 0.45,
      sensorAttenuation: sensorAttenuation('Si', 1),
      gain: 1,
    }),
    beam: { wavelength: 1, direction: [0, 0, -1], polarisationFraction: 0.99, polarisationAxis: [1, 0, 0] },
    goniometer: { axis: [1, 0, 0], mounting: IDENTITY, axisStated: true },
    scan: { start: 10, step: 0.5, frames: 1, ...scan },
  };
}

/** The files, by name, that hold frames whose pixels are end to end. */
export async function writeFrames(runtime, format, geometry, pixels, options = {}) {
  const files = new Map();
  const writer = frameWriter(
    { runtime, write: async (name, bytes) => void files.set(name, bytes) },
    format,
    geometry,
    options,
  );
  const array = await runtime.upload('i32', pixels);
  await writer.add(array);
  await writer.finish();
  runtime.free(array);
  return files;
}

/** A sweep over frames in memory, with no file behind it. */
export function sweepOf(geometry, pixels) {
  const { width, height } = geometry.detector;
  const count = pixels.length / (width * height);
  const frames = Array.from({ length: count }, (_, n) => {
    const bytes = new Uint8Array(pixels.buffer, 4 * n * width * height, 4 * width * height);
    return { name: `frame ${n}`, length: bytes.length, assemble: async () => bytes };
  });
  const format = {
    encoding: 'raw',
    type: 'i32',
    bigEndian: false,
    lowest: 0,
    highest: 2 ** 31,
    saturation: 2 ** 31 - 2,
    bias: 0,
  };
  const flux = new Float64Array(count).fill(1);
  return {
    ...geometry,
    scan: { ...geometry.scan, frames: count },
    name: 'sweep',
    frames,
    missing: [],
    flux,
    format,
    unknown: [],
    gainKnown: true,
    warnings: [],
  };
}

export function poisson(random, mean) {
  if (mean > 30) return Math.max(0, Math.round(mean + Math.sqrt(mean) * random.normal()));
  let count = 0;
  for (let product = random.uniform(), limit = Math.exp(-mean); product > limit; product *= random.uniform()) count++;
  return count;
}

/** Counting noise on mean(x, y, frame), at the pixels' centres. A negative mean is stored as it is. */
export function exposed(random, { width, height }, frames, mean) {
  return Int32Array.from({ length: width * height * frames }, (_, i) => {
    const level = mean((i % width) + 0.5, (Math.floor(i / width) % height) + 0.5, Math.floor(i / (width * height)));
    return level < 0 ? level : poisson(random, level);
  });
}

export const contextOf = (runtime) => ({ runtime, progress() {}, note() {}, warn() {} });

/** A binary file with some of its text replaced. */
export const edited = (bytes, pattern, replacement) =>
  new Uint8Array(Buffer.from(Buffer.from(bytes).toString('latin1').replace(pattern, replacement), 'latin1'));

export function smvFile() {
  const fields = `HEADER_BYTES=  512;DIM=2;BYTE_ORDER=big_endian;TYPE=unsigned_short;SIZE1=13;SIZE2=11;PIXEL_SIZE=0.1;DISTANCE=120;
    WAVELENGTH=0.9795;BEAM_CENTER_X=0.5;BEAM_CENTER_Y=0.7;OSC_START=30;OSC_RANGE=1;IMAGE_PEDESTAL=40;CCD_IMAGE_SATURATION=100;`;
  const header = Buffer.from(`{\n${fields.replace(/;\s*/g, ';\n')}}`.padEnd(512));
  return new Uint8Array(Buffer.concat([header, Buffer.from(Uint16Array.from(fixtureFrame(0)).buffer).swap16()]));
}
