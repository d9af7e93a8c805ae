// SMV, from ADSC and Rigaku CCDs and many converters: "KEY=value;" lines in braces, then plain pixels.
import { InputError } from '../../../base/errors.js';
import { clamp } from '../../../numeric/linalg.js';
import { SHORTEST_X_RAYS } from '../../experiment.js';
import {
  checkImageSize,
  finite,
  type ImageFile,
  type ImageHeader,
  pair,
  type PanelPlacement,
  panelsRefusal,
  plainFormat,
  positive,
  textIn,
} from '../header.js';
import { withPanels } from '../panels.js';
import { PIXEL_BYTES, type PixelFormat, type PixelType } from '../sweep.js';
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

/** In millimetres: PILATUS, PILATUS4, EIGER and Timepix, whose frames converters dress as ADSC's. */
const COUNTING_PIXELS = [0.172, 0.15, 0.075, 0.055];
/** Beamlines spell these keys in three ways. */
const DENZO_KEYS = [
  ['DENZO_X_BEAM', 'DENZO_Y_BEAM'],
  ['DENZO_XBEAM', 'DENZO_YBEAM'],
  ['DENZO_BEAM_CENTER_X', 'DENZO_BEAM_CENTER_Y'],
];
/** The serial numbers of the detectors at APS 19-ID, whose BEAM_CENTER_X counts from the last row. */
const FROM_LAST_ROW = [458, 914];
/** The Timepix has four chips. Its frames of this size have the wide pixels between them cut up, from `gap[0]` to before `gap[1]`. */
const TIMEPIX = { side: 516, gap: [255, 261] };

class Fields {
  private readonly fields: Map<string, string>;
  constructor(text: string) {
    const lines = [...text.matchAll(/^[ \t]*(\w+)[ \t]*=([^;\n]*);/gm)];
    this.fields = new Map(lines.map(([, key, value]) => [key.toUpperCase(), value.trim()]));
  }
  text(key: string): string | undefined {
    return this.fields.get(key);
  }
  words(key: string): string[] {
    return this.text(key)?.split(/\s+/) ?? [];
  }
  numbers(key: string): (number | undefined)[] {
    return this.words(key).map((word) => finite(parseFloat(word)));
  }
  number(key: string): number | undefined {
    return this.numbers(key)[0];
  }
}

/** An ADSC CCD adds a pedestal, whether or not its header says so. */
function isAdscCcd(fields: Fields): boolean {
  const hasItsKeys = ['DETECTOR_SN', 'ADC', 'CCD_IMAGE_SATURATION'].some((key) => fields.text(key) !== undefined);
  const pixel = fields.number('PIXEL_SIZE');
  const isConverted = pixel === undefined || COUNTING_PIXELS.includes(pixel) || fields.text('BEAMLINE') === 'fake';
  return hasItsKeys && !isConverted && !(fields.number('WAVELENGTH')! < SHORTEST_X_RAYS);
}

function pixelFormat(name: string, fields: Fields): PixelFormat {
  const typeName = fields.text('DATA_TYPE') ?? fields.text('TYPE') ?? 'unsigned_short';
  const type = TYPES.get(typeName.toLowerCase().replace(/\s+/g, '_'));
  if (!type) throw new InputError(`${name}: SMV pixels of type "${typeName}" are not supported`);
  const compression = fields.text('COMPRESSION') ?? 'none';
  if (!/^none$/i.test(compression))
    throw new InputError(`${name}: the SMV compression "${compression}" is not supported`);
  const format = plainFormat(type, /big/i.test(fields.text('BYTE_ORDER') ?? ''));
  format.bias = Math.round(positive(fields.number('IMAGE_PEDESTAL')) ?? 0);
  // Where a pedestal is added, only the dead strips between modules are 0.
  if (format.bias > 0 || (type === 'u16' && isAdscCcd(fields))) format.lowest = 1;
  const overload = positive(fields.number('CCD_IMAGE_SATURATION') ?? fields.number('SATURATED_VALUE'));
  format.saturation = Math.min(format.saturation, (overload ?? Infinity) - 1);
  return format;
}

/**
 * In pixels, fast first. The header's X runs along the slow direction, as MOSFLM's does. Beamlines differ on that for
 * BEAM_CENTER_X, which the pre-scan checks, but not for the DENZO keys.
 */
function adscBeam(fields: Fields, pixel: number, height: number): ImageHeader['beamCentre'] {
  const inPixels = (key: string): number => (fields.number(key) ?? NaN) / pixel;
  const denzo = DENZO_KEYS.map(([x, y]) => pair(positive(inPixels(y)), positive(inPixels(x)))).find(Boolean);
  const x = inPixels('BEAM_CENTER_X');
  const slow = FROM_LAST_ROW.includes(fields.number('DETECTOR_SN')!) ? height - x : x;
  return denzo ?? pair(finite(inPixels('BEAM_CENTER_Y')), finite(slow));
}

/** In pixels of the frame. Those at a chip's edge are three times as wide, and are left out. */
const CHIP = 256;

/** The frames of 512 pixels a side, as the camera reads them out. */
function asTimepixChips(file: ImageFile, fields: Fields): ImageFile {
  const { name, header } = file;
  const [pixel] = header.pixelSize ?? [];
  const [beamX, beamY] = ['BEAM_CENTER_X', 'BEAM_CENTER_Y'].map((key) => fields.number(key));
  const { distance } = header;
  if (!pixel || !distance || beamX === undefined || beamY === undefined)
    throw panelsRefusal(name, 'a Timepix of four chips, with wider pixels at their edges');
  const millimetres = (place: number): number => pixel * (place + 2 + 2 * clamp(place - CHIP + 1, 0, 2));
  const panels = [1, CHIP + 1].flatMap((top) =>
    [1, CHIP + 1].map((left): PanelPlacement => ({
      ...{ corner: [left, top], width: CHIP - 2, height: CHIP - 2, pixelSize: [pixel, pixel] },
      origin: [millimetres(left) - millimetres(beamX), millimetres(beamY) - millimetres(top), -distance],
      fast: [1, 0, 0],
      slow: [0, -1, 0],
    })),
  );
  return { ...file, header: { ...header, ...withPanels(name, header, panels), polarisationFraction: 0.5 } };
}

let timepixGaps: Uint8Array | undefined;

/** The electron camera at Stockholm University gives its beam in pixels, fast first. */
function asTimepix(file: ImageFile, fields: Fields): ImageFile {
  const { side, gap } = TIMEPIX;
  if (file.header.width !== side || file.header.height !== side) return asTimepixChips(file, fields);
  const isInGap = (place: number): boolean => place >= gap[0] && place < gap[1];
  timepixGaps ??= new Uint8Array(side * side).map((_, i) => Number(isInGap(i % side) || isInGap(Math.floor(i / side))));
  const beamCentre = pair(fields.number('BEAM_CENTER_X'), fields.number('BEAM_CENTER_Y'));
  return { ...file, header: { ...file.header, beamCentre, polarisationFraction: 0.5 }, mask: timepixGaps };
}

function geometryOf(fields: Fields, height: number): Partial<ImageHeader> {
  // Rigaku's d*TREK keys give the beam in pixels and the pixel size together.
  const [detector = ''] = fields.words('DETECTOR_NAMES');
  const [beamX, beamY, sizeX, sizeY] = fields.numbers(`${detector}SPATIAL_DISTORTION_INFO`);
  const motors = fields.words(`${detector}GONIO_NAMES`);
  const motor = (pattern: RegExp): number | undefined =>
    fields.numbers(`${detector}GONIO_VALUES`)[motors.findIndex((word) => pattern.test(word))];
  const pixel = positive(fields.number('PIXEL_SIZE'));
  return {
    pixelSize: pair(pixel ?? positive(sizeX), pixel ?? positive(sizeY)),
    distance: positive(fields.number('DISTANCE') ?? motor(/^distance/i)),
    beamCentre: adscBeam(fields, pixel ?? NaN, height) ?? pair(beamX, beamY),
    twoTheta: fields.number('TWOTHETA') ?? motor(/^2theta/i),
    wavelength: positive(
      fields.number('WAVELENGTH') ?? fields.numbers('SOURCE_WAVELENGTH')[1] ?? fields.number('SCAN_WAVELENGTH'),
    ),
    gain: positive(fields.number('GAIN')),
    start: fields.number('OSC_START') ?? fields.number('PHI') ?? fields.number('ROTATION'),
    step: fields.number('OSC_RANGE') ?? fields.numbers('ROTATION')[2],
    dose: positive(fields.number('TIME')),
  };
}

export async function readSmv(file: StoredFile): Promise<ImageFile> {
  const { name } = file;
  const headerBytes = Number(/=\s*(\d+)/.exec(textIn(file.head.subarray(0, 64)))?.[1]);
  if (!(headerBytes <= MAX_HEADER_BYTES)) throw new InputError(`${name}: the SMV header's HEADER_BYTES is absurd`);
  await file.extendHead(headerBytes);
  const fields = new Fields(textIn(file.head.subarray(0, headerBytes)).split('}')[0]);
  const width = fields.number('SIZE1') ?? NaN;
  const height = fields.number('SIZE2') ?? NaN;
  checkImageSize(name, width, height);
  if (fields.number('DETECTOR_NUMBER')! > 1) throw panelsRefusal(name, fields.words('DETECTOR_NAMES').join(', '));
  const format = pixelFormat(name, fields);
  const header = { width, height, format, ...geometryOf(fields, height) };
  const image = { name, header, frames: [file.frame(headerBytes, width * height * PIXEL_BYTES[format.type])] };
  return /^TIMEPIX_SU$/i.test(fields.text('BEAMLINE') ?? '') ? asTimepix(image, fields) : image;
}
