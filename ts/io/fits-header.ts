// The headers of a FITS file (FITS Standard 4.0), and where the data of each lie.
import { InputError } from '../base/errors.js';
import type { ByteSource } from '../base/source.js';

export type Value = string | number | boolean;
export type Header = Readonly<Record<string, Value | undefined>>;

export const BLOCK = 2880;
export const CARD = 80;
/** Long histories reach a few thousand blocks. */
const MAX_HEADER_BYTES = 64 << 20;
export const padded = (bytes: number): number => BLOCK * Math.ceil(bytes / BLOCK);

function valueOf(text: string): Value | undefined {
  const quoted = /^\s*'((?:[^']|'')*)'/.exec(text);
  if (quoted) return quoted[1].replaceAll("''", "'").trim();
  const word = text.split('/')[0].trim();
  if (word === 'T' || word === 'F') return word === 'T';
  const number = Number(word.replace(/d/i, 'e'));
  return word === '' ? undefined : Number.isNaN(number) ? word : number;
}

/** Numbers are sometimes written in quotes. */
export function numberIn(header: Header, ...keys: string[]): number | undefined {
  return keys
    .map((key) => header[key])
    .map((value) => (typeof value === 'string' && value !== '' ? Number(value) : value))
    .find(Number.isFinite) as number | undefined;
}

export const textIn = (header: Header, key: string): string => String(header[key] ?? '');

async function readHeader(
  source: ByteSource,
  start: number,
): Promise<{ header: Header; history: string[]; end: number }> {
  const history: string[] = [];
  const header: Record<string, Value | undefined> = Object.create(null);
  let last = '';
  for (let at = start; at + BLOCK <= source.size && at - start < MAX_HEADER_BYTES; at += BLOCK) {
    const block = String.fromCharCode(...(await source.read(at, BLOCK)));
    if (at === 0 && !block.startsWith('SIMPLE')) break;
    for (let i = 0; i < BLOCK; i += CARD) {
      const key = block.slice(i, i + 8).trim();
      if (key === 'END') return { header, history, end: at + BLOCK };
      if (key === 'HISTORY') history.push(block.slice(i + 8, i + CARD));
      const value = block.slice(i + 9, i + CARD);
      // A long string ends with "&", and goes on in the next card.
      if (key === 'CONTINUE' && textIn(header, last).endsWith('&'))
        header[last] = textIn(header, last).slice(0, -1) + (valueOf(value) ?? '');
      else if ((last = block[i + 8] === '=' && header[key] === undefined ? key : '')) header[key] = valueOf(value);
    }
  }
  throw new InputError(
    `${source.name}: ${start === 0 ? 'is not a FITS file, or its header is cut short' : 'a FITS header is cut short'}`,
  );
}

/** A header and its data. */
export interface Unit {
  header: Header;
  history: string[];
  /** The first axis is the fastest. */
  axes: number[];
  /** In bytes: where the data start, how long their axes make them, and where the next unit starts. */
  offset: number;
  length: number;
  end: number;
}

/** `prefix` is Z for the cards that describe a compressed image. */
export function shapeIn(source: ByteSource, header: Header, prefix = ''): Pick<Unit, 'axes' | 'length'> {
  const [bitpix = 0, count = 0] = ['BITPIX', 'NAXIS'].map((key) => numberIn(header, prefix + key));
  if (![8, 16, 32, 64, -32, -64].includes(bitpix) || !(Number.isInteger(count) && count >= 0 && count < 1000))
    throw new InputError(
      `${source.name}: ${prefix}BITPIX ${header[`${prefix}BITPIX`]} or ${prefix}NAXIS ${header[`${prefix}NAXIS`]} is not valid`,
    );
  const axes = Array.from({ length: count }, (_, i) => numberIn(header, `${prefix}NAXIS${i + 1}`) ?? NaN);
  if (!axes.every((length) => Number.isInteger(length) && length >= 0))
    throw new InputError(`${source.name}: its axis lengths, ${axes.join(', ')}, are not valid`);
  return { axes, length: count === 0 ? 0 : (axes.reduce((a, b) => a * b) * Math.abs(bitpix)) / 8 };
}

export async function readUnit(source: ByteSource, start: number): Promise<Unit> {
  const { header, history, end: offset } = await readHeader(source, start);
  const { axes, length } = shapeIn(source, header);
  const end = offset + padded(length + Math.max(0, numberIn(header, 'PCOUNT') ?? 0));
  return { header, history, axes, offset, length, end };
}

/** The primary unit and every extension. The standard lets any other bytes follow the last one. */
export async function unitsIn(source: ByteSource): Promise<Unit[]> {
  const units = [await readUnit(source, 0)];
  for (let at = units[0].end; at + BLOCK <= source.size; at = units[units.length - 1].end) {
    if (String.fromCharCode(...(await source.read(at, 8))) !== 'XTENSION') break;
    units.push(await readUnit(source, at));
  }
  return units;
}
