// FITS headers (FITS Standard 4.0): reading the first image of a file, and writing images.
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import {
  BLOCK,
  CARD,
  type Header,
  padded,
  readUnit,
  shapeIn,
  textIn,
  type Unit,
  type Value,
} from '../../io/fits-header.js';

export { type Header, numberIn, textIn, type Unit } from '../../io/fits-header.js';

export interface FitsImage extends Unit {
  /** Of a tile-compressed image, the table that holds it. */
  tiles?: Unit;
}

/** The first image that has data. An extension inherits the primary header's cards, but for those that describe stored values. */
export async function findImage(source: ByteSource): Promise<FitsImage> {
  const fail = (problem: string): never => {
    throw new InputError(`${source.name}: ${problem}`);
  };
  let primary: Unit | undefined;
  for (let at = 0; at === 0 || at + BLOCK <= source.size;) {
    const unit = await readUnit(source, at);
    const { header, axes, offset, length } = unit;
    if (header.GROUPS === true) fail('it holds random groups, such as visibilities, and not an image');
    if (length > 0 && (at === 0 || header.XTENSION === 'IMAGE' || header.ZIMAGE === true)) {
      if (offset + length > source.size)
        fail(`truncated: ${axes.join(' × ')} values need ${offset + length} bytes, but it has ${source.size}`);
      const image = {
        ...unit,
        header: { ...primary?.header, BSCALE: undefined, BZERO: undefined, BLANK: undefined, ...header },
        history: [...(primary?.history ?? []), ...unit.history],
      };
      if (header.ZIMAGE !== true) return image;
      const stored = { BITPIX: header.ZBITPIX, BLANK: header.BLANK ?? header.ZBLANK };
      return {
        ...image,
        ...shapeIn(source, header, 'Z'),
        header: { ...image.header, ...stored },
        offset: 0,
        tiles: unit,
      };
    }
    primary ??= unit;
    at = unit.end;
  }
  return fail('it holds no image');
}

/** The first extension of a name after a unit. The standard lets any other bytes follow the last one. */
export async function findExtension(source: ByteSource, after: Unit, name: string): Promise<Unit | undefined> {
  for (let at = after.end; at + BLOCK <= source.size;) {
    if (String.fromCharCode(...(await source.read(at, 8))) !== 'XTENSION') break;
    const unit = await readUnit(source, at);
    if (textIn(unit.header, 'EXTNAME').toUpperCase() === name) return unit;
    at = unit.end;
  }
  return undefined;
}

const MAX_STRING = 68;

function card(key: string, value: Value): string {
  // A quote is doubled, and no pair may be cut in two.
  const quoted = (text: string): string =>
    `'${text
      .replace(/[^ -~]/g, '?')
      .replaceAll("'", "''")
      .slice(0, MAX_STRING)
      .replace(/(?<!')(('')*)'$/, '$1')
      .padEnd(8)}'`;
  const text =
    typeof value === 'string'
      ? quoted(value)
      : (typeof value === 'boolean' ? (value ? 'T' : 'F') : String(value).toUpperCase()).padStart(20);
  return `${key.padEnd(8)}= ${text}`.padEnd(CARD);
}

export function headerBytes(bitpix: number, axes: readonly number[], header: Header): Uint8Array {
  const cards = {
    SIMPLE: true,
    BITPIX: bitpix,
    NAXIS: axes.length,
    ...Object.fromEntries(axes.map((length, i) => [`NAXIS${i + 1}`, length])),
    ...header,
  };
  const text = `${Object.entries(cards)
    .flatMap(([key, value]) => (value === undefined ? [] : card(key, value as Value)))
    .join('')}END`;
  return new TextEncoder().encode(text.padEnd(padded(text.length)));
}

/** A file's header, with room for its data, which `view` covers. */
export function emptyImage(
  bitpix: number,
  axes: readonly number[],
  header: Header,
): { bytes: Uint8Array; view: DataView } {
  const start = headerBytes(bitpix, axes, header);
  const bytes = new Uint8Array(start.length + padded((axes.reduce((a, b) => a * b) * Math.abs(bitpix)) / 8));
  bytes.set(start);
  return { bytes, view: new DataView(bytes.buffer, start.length) };
}

/** To and from FITS's byte order. A DataView takes ten times as long. */
export const reversedBytes = (word: number): number =>
  (word << 24) | ((word & 0xff00) << 8) | ((word >>> 8) & 0xff00) | (word >>> 24);

/** With one pattern for every NaN. */
export function imageBytes(values: Float32Array, axes: readonly number[], header: Header): Uint8Array {
  const { bytes, view } = emptyImage(-32, axes, header);
  const words = new Int32Array(values.buffer, values.byteOffset, values.length);
  const stored = new Int32Array(bytes.buffer, view.byteOffset, words.length);
  for (let i = 0; i < words.length; i++)
    stored[i] = reversedBytes((words[i] & 0x7fffffff) > 0x7f800000 ? 0x7fc00000 : words[i]);
  return bytes;
}

export const paddingAfter = (dataBytes: number): number => padded(dataBytes) - dataBytes;
