// Bruker's frames, in its formats 86 and 100: items of 80 characters, narrow pixels, and tables of those that did not fit.
import { InputError } from '../../../base/errors.js';
import { apply, DEGREE, rotation, type Vec3 } from '../../../numeric/vec3.js';
import { goniometerOf, turnAbout } from '../axes.js';
import { checkImageSize, type ImageFile, type ImageHeader, plainFormat, positive, textIn } from '../header.js';
import type { StoredFile } from './stored-file.js';

const BLOCK_BYTES = 512;
const MOST_BLOCKS = 1000;
/** An overflow of format 86 is 9 digits of its value and 7 of its place. */
const OVERFLOW_86 = { bytes: 16, valueDigits: 9 };
/** `AXIS` counts from 1 through two-theta, omega, phi and chi. */
const SCANNED_LINK: Record<number, number | undefined> = { 2: 2, 3: 0 };

export const isBruker = (head: Uint8Array): boolean => /^FORMAT :\s*(86|100)\s/.test(textIn(head.subarray(0, 80)));

/** Reals have seven decimals, and a wide one can run into the one before it. */
const WORD = /-?\d+\.\d{7}(?=\d+\.)|\S+/g;

/** An item's words, which may go on over several lines. */
type Items = (key: string) => string[];

function itemsIn(header: Uint8Array): Items {
  const items = new Map<string, string[]>();
  for (let at = 0; at + 80 <= header.length; at += 80) {
    const key = textIn(header.subarray(at, at + 7)).trim();
    const words = textIn(header.subarray(at + 8, at + 80)).match(WORD) ?? [];
    items.set(key, [...(items.get(key) ?? []), ...words]);
  }
  return (key) => items.get(key) ?? [];
}

/** Little-endian and unsigned. */
function wordsOf(bytes: Uint8Array, size: number): Int32Array {
  const words = new Int32Array(Math.floor(bytes.length / size));
  for (let i = 0; i < bytes.length; i++) words[Math.floor(i / size)] |= bytes[i] << (8 * (i % size));
  return words;
}

type Reader = (length: number) => Promise<Uint8Array>;

async function addOverflows86(name: string, pixels: Int32Array, next: Reader, count: number): Promise<void> {
  const table = textIn(await next(count * OVERFLOW_86.bytes));
  for (let at = 0; at < table.length; at += OVERFLOW_86.bytes) {
    const value = Number(table.slice(at, at + OVERFLOW_86.valueDigits));
    const place = Number(table.slice(at + OVERFLOW_86.valueDigits, at + OVERFLOW_86.bytes));
    if (!(value >= 0 && place in pixels)) throw new InputError(`${name}: damaged: its table of overflows is wrong`);
    pixels[place] = value;
  }
}

/** Each table lists, in order, the values of the pixels that hold a marker, and is padded to 16 bytes. */
async function addTables100(name: string, pixels: Int32Array, next: Reader, items: Items): Promise<void> {
  const [underflows, shortOverflows, longOverflows] = items('NOVERFL').map(Number);
  const [pixelBytes, underflowBytes = 1] = items('NPIXELB').map(Number);
  const table = async (count: number, size: number): Promise<Int32Array> =>
    count > 0 ? wordsOf(await next(16 * Math.ceil((count * size) / 16)), size).subarray(0, count) : new Int32Array(0);
  const low = (await table(underflows, underflowBytes)).values();
  const short = (await table(shortOverflows, 2)).values();
  const long = (await table(longOverflows, 4)).values();
  const take = (values: Iterator<number>): number => {
    const { done, value } = values.next();
    if (done) throw new InputError(`${name}: damaged: its tables of overflows are too short`);
    return value;
  };
  // A count of −1 says that no baseline was taken off. An underflow is stored with the baseline in it.
  const baseline = underflows < 0 ? 0 : Number(items('NEXP')[2] ?? 0);
  pixels.forEach((stored, i) => {
    let value = pixelBytes === 1 && stored === 0xff ? take(short) : stored;
    if (pixelBytes < 4 && value === 0xffff) value = take(long);
    pixels[i] = stored === 0 && underflows > 0 ? take(low) : value + baseline;
  });
}

/** In millimetres. `DETTYPE` gives the pixels in a centimetre of a frame 512 wide, as which a PHOTON counts at half its size. */
function pixelSizeOf(items: Items): number | undefined {
  const [kind = '', perCentimetre] = items('DETTYPE');
  const widening = /^CMOS-PHOTON/i.test(kind) ? 2 : Number(items('NCOLS')[0]) / 512;
  return positive(10 / (Number(perCentimetre) * widening));
}

/** The frame is dxtbx's for these instruments: two-theta and omega turn about +y, which is also the slow direction. */
function detectorOf(items: Items): Partial<ImageHeader> {
  const [kind = '', , faceToSensor = 0] = items('DETTYPE');
  const pixel = pixelSizeOf(items);
  if (/EIGER|QUADRO|DECTRIS/i.test(kind) || !pixel)
    return { detectorFault: `how a detector of the type "${kind}" is mounted is not known` };
  const [toFace, toSensor = toFace + Number(faceToSensor)] = items('DISTANC').map(Number);
  // Newer files give the centre twice, the second time in the frame's own pixels.
  const [x, y] = items('CENTER').slice(-2).map(Number);
  const arm = rotation([0, 1, 0], Number(items('ANGLES')[0]) * DEGREE);
  const origin: Vec3 = [-x * pixel, -y * pixel, -10 * toSensor];
  return {
    pixelSize: [pixel, pixel],
    placement: { origin: apply(arm, origin), fast: apply(arm, [1, 0, 0]), slow: [0, 1, 0] },
  };
}

function goniometerIn(items: Items): Partial<ImageHeader> {
  const [, omega, phi, chi] = items('ANGLES').map(Number);
  const step = Number(items('INCREME')[0]) || 0;
  const scanned = SCANNED_LINK[Number(items('AXIS')[0])];
  if (scanned === undefined || !Number.isFinite(omega + phi + chi))
    return step === 0 ? {} : { goniometerFault: 'it scans neither omega nor phi' };
  const chain = [turnAbout([0, -1, 0], phi), turnAbout([0, 0, 1], chi), turnAbout([0, 1, 0], omega - 180)];
  return { ...goniometerOf(chain, scanned), step };
}

export async function readBruker(file: StoredFile): Promise<ImageFile> {
  const { name } = file;
  const blocks = Number(itemsIn(file.head)('HDRBLKS')[0]);
  if (!(Number.isInteger(blocks) && blocks > 0 && blocks <= MOST_BLOCKS))
    throw new InputError(`${name}: the Bruker header's HDRBLKS is absurd`);
  const items = itemsIn(await file.read(0, blocks * BLOCK_BYTES));
  const number = (key: string, at = 0): number => Number(items(key)[at]);
  const width = number('NCOLS');
  const height = number('NROWS');
  checkImageSize(name, width, height);
  const pixelBytes = number('NPIXELB');
  if (![1, 2, 4].includes(pixelBytes)) throw new InputError(`${name}: pixels of ${pixelBytes} bytes are not supported`);
  if (number('WORDORD') > 0 || number('LONGORD') > 0)
    throw new InputError(`${name}: big-endian Bruker frames are not supported`);

  const read = file.reader();
  async function assemble(): Promise<Uint8Array> {
    let end = blocks * BLOCK_BYTES;
    const next: Reader = (length) => {
      end += length;
      return read(end - length, length);
    };
    const pixels = wordsOf(await next(width * height * pixelBytes), pixelBytes);
    if (number('FORMAT') === 86) await addOverflows86(name, pixels, next, positive(number('NOVERFL')) ?? 0);
    else await addTables100(name, pixels, next, items);
    return new Uint8Array(pixels.buffer);
  }

  // `CCDPARM` is the read noise, the electrons in a count and in a photon, the bias and the full scale.
  const format = plainFormat('i32');
  const fullScale = Math.max(number('CCDPARM', 4), number('AUTORNG', 4) || 0);
  if (fullScale > 1) format.saturation = Math.min(Math.floor(fullScale) - 1, format.saturation);
  format.bias = Math.round(positive(number('NEXP', 2)) ?? 0);
  const header: ImageHeader = {
    ...{ width, height, format },
    ...detectorOf(items),
    ...goniometerIn(items),
    wavelength: positive(number('WAVELEN')),
    dose: positive(number('CUMULAT')),
  };
  const isWarped = !/^(LINEAR|\$NULL|)$/i.test(items('WARPFIL')[0] ?? '') && !/UNWARPED/i.test(items('TYPE').join());
  const warnings = isWarped ? ["its fibre taper's distortion is not corrected; unwarp the frames first"] : undefined;
  return { name, header, frames: [{ name, length: 4 * width * height, assemble }], warnings };
}
