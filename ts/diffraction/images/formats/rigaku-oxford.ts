// The frames of Rigaku Oxford Diffraction's CrysAlis: a few lines of text, binary sections of settings, and differences of pixels.
import { InputError } from '../../../base/errors.js';
import { cos, sin } from '../../../numeric/math.js';
import { apply, DEGREE, multiply, rotation } from '../../../numeric/vec3.js';
import { goniometerOf, turnAbout } from '../axes.js';
import {
  checkImageSize,
  type ImageFile,
  type ImageHeader,
  LOWEST_NOISE,
  panelsRefusal,
  plainFormat,
  positive,
  textIn,
} from '../header.js';
import type { StoredFile } from './stored-file.js';

/** In bytes from the file's start. The special section starts at 768, and the goniometer's at 1536. */
const AT = {
  text: 256,
  overload: 768 + 472,
  exposure: 768 + 480,
  detectorType: 768 + 548,
  pixelSize: 768 + 568,
  startSteps: 1536 + 284,
  endSteps: 1536 + 324,
  radiansPerStep: 1536 + 368,
  wavelength: 1536 + 584,
  detectorTurns: 1536 + 640,
  beamCentre: 1536 + 664,
  kappaTilt: 1536 + 680,
  distance: 1536 + 712,
  end: 1536 + 720,
};
const MOTOR = { omega: 0, theta: 1, kappa: 2, phi: 3 };
/** The HyPix-Arc detectors, whose modules stand at angles. */
const ARC_TYPES = [12, 14];
/** A byte holds a difference plus 127, or says that the difference has 16 or 32 bits. */
const ZERO = 127;
const SHORT = 254;
/** TY6 packs this many differences with one width, and two such groups share a byte of widths. */
const GROUP = 8;

export const isRigakuOxford = (head: Uint8Array): boolean => textIn(head.subarray(0, 11)) === 'OD SAPPHIRE';

/** Little-endian numbers, one after another. Reading beyond the end throws a RangeError. */
class Cursor {
  private readonly view: DataView;
  constructor(
    bytes: Uint8Array,
    private at: number,
  ) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }
  byte = (): number => this.view.getUint8(this.at++);
  short = (): number => this.view.getInt16((this.at += 2) - 2, true);
  long = (): number => this.view.getInt32((this.at += 4) - 4, true);
}

const difference = (code: number, shorts: Cursor, longs = shorts): number => {
  if (code < SHORT) return code - ZERO;
  return code === SHORT ? shorts.short() : longs.long();
};

/** A byte for each pixel, then all the differences of 16 bits, then all those of 32. */
function decodeTy1(data: Uint8Array, pixels: Int32Array, shortCount: number): void {
  const codes = new Cursor(data, 0);
  const shorts = new Cursor(data, pixels.length);
  const longs = new Cursor(data, pixels.length + 2 * shortCount);
  for (let i = 0; i < pixels.length; i++) pixels[i] = (pixels[i - 1] ?? 0) + difference(codes.byte(), shorts, longs);
}

/** Eight numbers of `bits` each, as the codes that bytes would have. */
function readGroup(from: Cursor, bits: number): number[] {
  const zero = bits > 1 ? (1 << (bits - 1)) - 1 : 0;
  let waiting = 0;
  let held = 0;
  return Array.from({ length: GROUP }, () => {
    for (; held < bits; held += 8) waiting |= from.byte() << held;
    const value = waiting & ((1 << bits) - 1);
    waiting >>= bits;
    held -= bits;
    return value - zero + ZERO;
  });
}

/** The stream's length, the rows, and then where each row starts. */
function decodeTy6(data: Uint8Array, pixels: Int32Array, width: number): void {
  const starts = new Cursor(data, 4 + new Cursor(data, 0).long());
  for (let first = 0; first < pixels.length; first += width) {
    const from = new Cursor(data, 4 + starts.long());
    pixels[first] = difference(from.byte(), from);
    let i = first + 1;
    while (i + 2 * GROUP <= first + width) {
      const widths = from.byte();
      for (const code of [...readGroup(from, widths & 15), ...readGroup(from, widths >> 4)]) {
        pixels[i] = pixels[i - 1] + difference(code, from);
        i++;
      }
    }
    for (; i < first + width; i++) pixels[i] = pixels[i - 1] + difference(from.byte(), from);
  }
}

/** Omega, theta and phi turn clockwise as seen from above, and the frame starts at its lower left corner. */
function geometryOf(settings: DataView): Partial<ImageHeader> {
  const real = (at: number, i = 0): number => settings.getFloat64(at + 8 * i, true);
  const angle = (steps: number, motor: number): number =>
    (settings.getInt32(steps + 4 * motor, true) * real(AT.radiansPerStep, motor)) / DEGREE || 0;
  const start = (motor: number): number => angle(AT.startSteps, motor);
  const step = (motor: number): number => angle(AT.endSteps, motor) - start(motor);

  const tilt = real(AT.kappaTilt) * DEGREE;
  const chain = [
    turnAbout([0, -1, 0], start(MOTOR.phi)),
    turnAbout([0, -cos(tilt), sin(tilt)], start(MOTOR.kappa)),
    turnAbout([0, -1, 0], start(MOTOR.omega)),
  ];
  const scansPhi = step(MOTOR.omega) === 0 && step(MOTOR.phi) !== 0;
  const turn = [
    rotation([0, -1, 0], start(MOTOR.theta) * DEGREE),
    rotation([-1, 0, 0], real(AT.detectorTurns, 1) * DEGREE),
    rotation([0, 0, 1], real(AT.detectorTurns, 0) * DEGREE),
  ].reduce(multiply);
  const [sizeX, sizeY] = [0, 1].map((i) => real(AT.pixelSize, i));
  const origin = apply(turn, [-real(AT.beamCentre, 0) * sizeX, -real(AT.beamCentre, 1) * sizeY, -real(AT.distance)]);
  return {
    ...goniometerOf(chain, scansPhi ? 0 : 2),
    step: step(scansPhi ? MOTOR.phi : MOTOR.omega),
    ...(sizeX > 0 &&
      sizeY > 0 && {
        pixelSize: [sizeX, sizeY] as const,
        placement: { origin, fast: apply(turn, [1, 0, 0]), slow: apply(turn, [0, 1, 0]) },
      }),
    wavelength: positive(real(AT.wavelength)),
    dose: positive(real(AT.exposure)),
  };
}

export async function readRigakuOxford(file: StoredFile): Promise<ImageFile> {
  const { name } = file;
  const head = (await file.read(0, AT.end)).slice();
  const text = textIn(head.subarray(0, AT.text));
  const field = (key: string): number => Number(new RegExp(`\\b${key}= *(\\d+)`).exec(text)?.[1]);
  const width = field('NX');
  const height = field('NY');
  checkImageSize(name, width, height);
  if (!(parseFloat(text.slice(11)) >= 3 && field('NHEADER') >= AT.end))
    throw new InputError(`${name}: CrysAlis frames from before version 3 of the format are not supported`);
  const compression = /COMPRESSION=\s*(\w+)/.exec(text)?.[1] ?? '';
  if (!['NO', 'TY1', 'TY6'].includes(compression))
    throw new InputError(
      `${name}: the CrysAlis compression "${compression}" is not supported; only TY1, TY6 and none are`,
    );
  const settings = new DataView(head.buffer);
  if (ARC_TYPES.includes(settings.getInt32(AT.detectorType, true))) throw panelsRefusal(name, 'a HyPix-Arc');

  const length = 4 * width * height;
  const readUpTo = file.restReader();
  async function assemble(): Promise<Uint8Array> {
    const data = await readUpTo(field('NHEADER'), 2 * length + 4 * height + 4);
    const pixels = new Int32Array(width * height);
    try {
      if (compression === 'TY1') decodeTy1(data, pixels, field('OI'));
      else decodeTy6(data, pixels, width);
    } catch (error) {
      if (!(error instanceof RangeError)) throw error;
      throw new InputError(
        `${name}: truncated or damaged: its ${compression} stream does not hold ${width} × ${height} pixels`,
      );
    }
    return new Uint8Array(pixels.buffer);
  }

  // A CCD's dark current is already taken off, which leaves noise on both sides of zero.
  const isCcd = compression !== 'TY6';
  const format = { ...plainFormat('i32'), lowest: isCcd ? LOWEST_NOISE : 0 };
  format.saturation = positive(settings.getInt32(AT.overload, true)) ?? format.saturation;
  const frame = compression === 'NO' ? file.frame(field('NHEADER'), length) : { name, length, assemble };
  return { name, header: { width, height, format, ...geometryOf(settings) }, frames: [frame] };
}
