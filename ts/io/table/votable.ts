// VOTable (IVOA Recommendation 1.4), with its rows as TABLEDATA, BINARY or BINARY2.
import { parseXml, XmlElement } from '@rgrove/parse-xml';
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import { chosenTable } from './choose.js';
import { ColumnBuilder, rowPlace } from './column-builder.js';
import { numberReaderOf } from './npy.js';
import type { Table } from './table.js';

/** Each type's bytes, and its name in NumPy if it is a real number. */
const TYPES = new Map<string, [bytes: number, numpy?: string]>(
  Object.entries({
    boolean: [1],
    bit: [1 / 8],
    unsignedByte: [1, '>u1'],
    short: [2, '>i2'],
    int: [4, '>i4'],
    long: [8, '>i8'],
    char: [1],
    unicodeChar: [2],
    float: [4, '>f4'],
    double: [8, '>f8'],
    floatComplex: [8],
    doubleComplex: [16],
  }),
);

interface Field {
  name: string;
  type: string;
  /** The elements of a cell; or where their number varies, of each step along the last axis. */
  count: number;
  varies: boolean;
  isArray: boolean;
  missing: number;
}

const localName = ({ name }: XmlElement): string => name.slice(name.indexOf(':') + 1);

const childrenOf = (parent: XmlElement | undefined, ...names: string[]): XmlElement[] =>
  (parent?.children ?? []).filter(
    (child): child is XmlElement => child instanceof XmlElement && names.includes(localName(child)),
  );

const tablesIn = (parent: XmlElement): XmlElement[] =>
  childrenOf(parent, 'RESOURCE', 'TABLE').flatMap((child) =>
    localName(child) === 'TABLE' ? [child] : tablesIn(child),
  );

function fieldOf(element: XmlElement, place: number): Field {
  const { name, ID, datatype, arraysize = '1' } = element.attributes;
  const varies = arraysize.endsWith('*');
  const sizes = arraysize.split('x').slice(0, varies ? -1 : undefined);
  return {
    name: name ?? ID ?? `col${place + 1}`,
    type: datatype,
    count: sizes.reduce((all, size) => all * Number(size), 1),
    varies,
    isArray: arraysize !== '1',
    missing: Number(childrenOf(element, 'VALUES')[0]?.attributes.null || NaN),
  };
}

const isText = ({ type }: Field): boolean => type === 'char' || type === 'unicodeChar';

function truthOf(letter: string): number | null {
  if (/^[tT1]/.test(letter)) return 1;
  return /^[fF0]/.test(letter) ? 0 : null;
}

function cellInText(field: Field, text: string): unknown {
  if (isText(field)) return text;
  const words = field.type === 'bit' ? (text.match(/[01]/g) ?? []) : text.split(/[\s,]+/).filter(Boolean);
  const elements = words.map((word) => {
    if (field.type === 'boolean') return truthOf(word);
    if (Number(word) === field.missing) return null;
    return /^0x/i.test(word) ? Number(word) : word;
  });
  return field.isArray || elements.length > 1 ? elements : elements[0];
}

function cellInBytes(field: Field, view: DataView, at: number, count: number): unknown {
  const [size, numpy] = TYPES.get(field.type) as [number, string?];
  const readNumber = numpy && numberReaderOf(numpy);
  const elements = Array.from({ length: count }, (_, i) => {
    if (readNumber) return readNumber(view, at + i * size) === field.missing ? null : readNumber(view, at + i * size);
    // astropy sets another bit than the first for a lone one.
    if (field.type === 'bit')
      return field.isArray ? (view.getUint8(at + (i >> 3)) >> (7 - (i & 7))) & 1 : +(view.getUint8(at) > 0);
    const letter = String.fromCharCode(size === 2 ? view.getUint16(at + 2 * i) : view.getUint8(at + i));
    return field.type === 'boolean' ? truthOf(letter) : letter;
  });
  if (isText(field)) return elements.join('').replace(/\0.*/s, '');
  return field.isArray ? elements : elements[0];
}

/** BINARY2 starts each row with a bit for each empty cell. */
function readStream(data: XmlElement, fields: readonly Field[], builders: ReadonlyMap<number, ColumnBuilder>): void {
  const letters = atob(childrenOf(data, 'STREAM')[0].text.replace(/\s/g, ''));
  const bytes = new Uint8Array(letters.length).map((_, i) => letters.charCodeAt(i));
  const view = new DataView(bytes.buffer);
  const flagBytes = localName(data) === 'BINARY2' ? Math.ceil(fields.length / 8) : 0;
  for (let at = 0; at < bytes.length;) {
    const flags = at;
    at += flagBytes;
    for (const [place, field] of fields.entries()) {
      const count = field.varies ? field.count * view.getUint32(at) : field.count;
      if (field.varies) at += 4;
      const end = at + Math.ceil(count * (TYPES.get(field.type)?.[0] ?? NaN));
      if (!(end <= bytes.length && end > flags)) throw new RangeError('a cell passes its end');
      const isEmpty = flagBytes > 0 && (bytes[flags + (place >> 3)] >> (7 - (place & 7))) & 1;
      builders.get(place)?.push(isEmpty ? null : cellInBytes(field, view, at, count));
      at = end;
    }
  }
}

export async function voTable(source: ByteSource, wanted?: string): Promise<Table> {
  const { name } = source;
  let root: XmlElement;
  try {
    root = parseXml(new TextDecoder().decode(await source.read(0, source.size))).root as XmlElement;
  } catch (error) {
    throw new InputError(`${name}: it is not well-formed XML: ${(error as Error).message.split('\n')[0]}`);
  }
  const tables = tablesIn(root).filter((table) => childrenOf(table, 'FIELD').length > 0);
  const labels = tables.map(({ attributes }, k) => attributes.name ?? attributes.ID ?? String(k));
  const table = tables[chosenTable(name, labels, wanted)];
  const fields = childrenOf(table, 'FIELD').map(fieldOf);
  const [data] = childrenOf(childrenOf(table, 'DATA')[0], 'TABLEDATA', 'BINARY', 'BINARY2', 'FITS', 'PARQUET');
  const isBinary = data !== undefined && localName(data) !== 'TABLEDATA';
  if (
    isBinary &&
    (!localName(data).startsWith('BINARY') || childrenOf(data, 'STREAM')[0]?.attributes.encoding !== 'base64')
  )
    throw new InputError(`${name}: its rows are in another file or format. Save it with TABLEDATA or BINARY2`);

  return {
    name,
    names: fields.map((field) => field.name),
    place: rowPlace,
    async read(places, asText) {
      const complex = places.find((place) => fields[place].type?.endsWith('Complex'));
      if (complex !== undefined) throw new InputError(`${name}: column ${fields[complex].name} holds complex numbers`);
      const builders = new Map(
        places.map((place) => [place, new ColumnBuilder(`${name}, column ${fields[place].name}`, asText.has(place))]),
      );
      try {
        if (isBinary) readStream(data, fields, builders);
      } catch (error) {
        throw error instanceof InputError
          ? error
          : new InputError(`${name}: its binary stream is truncated or damaged`);
      }
      for (const [row, element] of childrenOf(data, 'TR').entries()) {
        const cells = childrenOf(element, 'TD');
        if (cells.length !== fields.length)
          throw new InputError(
            `${name}, ${rowPlace(row)}: it has ${cells.length} cells, and the table ${fields.length} fields`,
          );
        for (const [place, builder] of builders) builder.push(cellInText(fields[place], cells[place].text.trim()));
      }
      return places.map((place) => (builders.get(place) as ColumnBuilder).finish());
    },
  };
}
