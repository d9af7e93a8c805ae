// SMV, from ADSC and Rigaku CCDs and many converters: "KEY=value;" lines in braces, then plain pixels.
import { InputError } from '../../../runtime/errors.js';
import { checkImageSize, finite, textIn, pair, plainFormat, positive, type ImageFile } from '../header.js';
import { PIXEL_BYTES, type PixelType } from '../sweep.js';
import type { StoredFile } from './stored-file.js';

const MAX_HEADER_BYTES = 1 << 20;
const TYPES = new Map<string, PixelType>([
  ['unsigned_short', 'u16'],
  ['unsigned_short_int', 'u16'],
  ['mad', 'u16'],
  ['short_int', 'i16'],
  ['signed_short', 'i16'],
  ['long_int', 'i32'],
  ['signed_long', 'i32'],
  ['signed_int', 'i32'],
  ['long_integer', 'i32'],
  ['unsigned_long', 'u32'],
  ['unsigned_int', 'u32'],
  ['unsigned_long_int', 'u32'],
  ['unsigned_char', 'u8'],
  ['float', 'f32'],
  ['float_ieee', 'f32'],
]);

export const isSmv = (head: Uint8Array): boolean => /^\{\s*HEADER_BYTES\s*=/.test(textIn(head.subarray(0, 32)));

export async function readSmv(file: StoredFile): Promise<ImageFile> {
  const { name } = file;
  const headerBytes = Number(/=\s*(\d+)/.exec(textIn(file.head.subarray(0, 64)))?.[1]);
  if (!(headerBytes <= MAX_HEADER_BYTES)) throw new InputError(`${name}: the SMV header's HEADER_BYTES is absurd`);
  await file.extendHead(headerBytes);
  const text = textIn(file.head.subarray(0, headerBytes)).split('}')[0];
  const fields = new Map(
    [...text.matchAll(/^\s*(\w+)\s*=([^;\n]*);/gm)].map(([, key, value]) => [key.toUpperCase(), value.trim()]),
  );
  const numbers = (key: string): (number | undefined)[] =>
    fields
      .get(key)
      ?.split(/\s+/)
      .map((word) => finite(parseFloat(word))) ?? [];
  const number = (key: string): number | undefined => numbers(key)[0];

  const [width = NaN, height = NaN] = [number('SIZE1'), number('SIZE2')];
  checkImageSize(name, width, height);
  const typeName = fields.get('DATA_TYPE') ?? fields.get('TYPE') ?? 'unsigned_short';
  const type = TYPES.get(typeName.toLowerCase().replace(/\s+/g, '_'));
  if (!type) throw new InputError(`${name}: SMV pixels of type "${typeName}" are not supported`);
  const format = plainFormat(type, /big/i.test(fields.get('BYTE_ORDER') ?? ''));
  format.bias = Math.round(positive(number('IMAGE_PEDESTAL')) ?? 0);
  // Where a pedestal is added, only the dead strips between modules are 0.
  if (format.bias > 0) format.lowest = 1;
  const overload = positive(number('CCD_IMAGE_SATURATION') ?? number('SATURATED_VALUE'));
  format.saturation = Math.min(format.saturation, (overload ?? Infinity) - 1);

  // Rigaku's d*TREK keys give the beam in pixels and the pixel size together.
  const detector = fields.get('DETECTOR_NAMES')?.split(/\s+/)[0] ?? '';
  const [beamX, beamY, sizeX, sizeY] = numbers(`${detector}SPATIAL_DISTORTION_INFO`);
  const motors = fields.get(`${detector}GONIO_NAMES`)?.split(/\s+/) ?? [];
  const motor = (pattern: RegExp): number | undefined =>
    numbers(`${detector}GONIO_VALUES`)[motors.findIndex((word) => pattern.test(word))];
  const pixel = positive(number('PIXEL_SIZE'));
  const inPixels = (key: string): number | undefined => (pixel ? finite((number(key) ?? NaN) / pixel) : undefined);
  const header = {
    width,
    height,
    format,
    pixelSize: pair(pixel ?? positive(sizeX), pixel ?? positive(sizeY)),
    distance: positive(number('DISTANCE') ?? motor(/^distance/i)),
    // ADSC's X runs along the slow direction, as MOSFLM's does. Beamlines differ: the pre-scan checks.
    beamCentre: pair(inPixels('BEAM_CENTER_Y'), inPixels('BEAM_CENTER_X')) ?? pair(beamX, beamY),
    twoTheta: number('TWOTHETA') ?? motor(/^2theta/i),
    wavelength: positive(number('WAVELENGTH') ?? numbers('SOURCE_WAVELENGTH')[1] ?? number('SCAN_WAVELENGTH')),
    gain: positive(number('GAIN')),
    start: number('OSC_START') ?? number('PHI') ?? number('ROTATION'),
    step: number('OSC_RANGE') ?? numbers('ROTATION')[2],
    dose: positive(number('TIME')),
  };
  return { name, header, frames: [file.frame(headerBytes, width * height * PIXEL_BYTES[type])] };
}
