// Opens a table in any format that is read.
import { InputError } from '../../base/errors.js';
import { baseName, type ByteSource, type FileSystem, memorySource } from '../../base/source.js';
import { openContent } from '../compression.js';
import { isAscii, textOfFile } from '../text.js';
import { delimitedTable } from './delimited.js';
import { fixedWidthTable, withoutEcsvHeader } from './fixed-width.js';
import { foreignFormatOf, MAGIC_BYTES } from './formats.js';
import { isNpy } from './npy-header.js';
import { npyTable } from './npy.js';
import { stacked, withMasks } from './several.js';
import type { Table, TableContext, TableOptions } from './table.js';

/** The longest text that a JavaScript engine holds, in characters. */
const LONGEST_STRING = 5e8;
/** A larger file that starts in ASCII is streamed as UTF-8, and never held whole. */
const BYTES_DECODED_WHOLE = 1 << 24;
const HEAD_BYTES = 1 << 16;
/** A block of the user's may come first, as in MATLAB's files. */
const HDF5_SIGNATURE_PLACES = [0, 512, 1024, 2048];

/** A file, a folder of .npy files that are one column each, or such files by their columns' names. */
type OneSource = string | Readonly<Record<string, string>>;
/** A list of files is one table, with the rows of each in turn. */
export type TableSource = OneSource | readonly string[];

const isList = (source: TableSource): source is readonly string[] => Array.isArray(source);

/** On other systems' disks macOS puts a hidden "._x.npy" beside each file. */
export const isColumnFile = (path: string): boolean => /^[^.].*\.npy(\.gz)?$/.test(baseName(path));

async function joinedTable(files: FileSystem, name: string, paths: [name: string, path: string][]): Promise<Table> {
  if (paths.length === 0) throw new InputError(`${name}: there are no columns, which are .npy files`);
  return {
    name,
    names: paths.map(([column]) => column),
    place: (row) => `row ${row} (from 0)`,
    async read(places, asText) {
      const columns = await Promise.all(
        places.map(async (place) => {
          const source = await openContent(files, paths[place][1]);
          const table = isNpy(await source.read(0, Math.min(6, source.size)))
            ? await npyTable(source, `${name}, column ${paths[place][0]}`)
            : undefined;
          if (table?.names.length !== 1) throw new InputError(`${source.name}: it is not a .npy file of one column`);
          return (await table.read([0], new Set(asText.has(place) ? [0] : [])))[0];
        }),
      );
      const odd = columns.findIndex(({ values }) => values.length !== columns[0].values.length);
      if (odd >= 0)
        throw new InputError(`${name}: columns ${paths[places[0]][0]} and ${paths[places[odd]][0]} differ in length`);
      return columns;
    },
  };
}

/** The engine that reads rows takes UTF-8. */
async function inUtf8(source: ByteSource): Promise<ByteSource> {
  const isLarge = source.size > BYTES_DECODED_WHOLE;
  const head = await source.read(0, isLarge ? HEAD_BYTES : source.size);
  if (isAscii(head)) return source;
  const isUtf16 = head[0] + head[1] === 0xff + 0xfe;
  if (isUtf16 && source.size > 2 * LONGEST_STRING)
    throw new InputError(`${source.name}: UTF-16 over 1 GB cannot be read. Save it as UTF-8`);
  if (!isUtf16 && source.size > LONGEST_STRING) return source;
  const text = await textOfFile(await source.read(0, source.size));
  return memorySource(source.name, new TextEncoder().encode(text));
}

async function tableAt(
  files: FileSystem,
  path: OneSource,
  options: TableOptions,
  wanted: readonly string[],
  context: TableContext,
): Promise<Table> {
  if (typeof path !== 'string') return joinedTable(files, 'the data', Object.entries(path));
  if (await files.isFolder(path)) {
    const paths = (await files.list(path)).filter(isColumnFile);
    return joinedTable(
      files,
      path,
      paths.map((file) => [baseName(file).replace(/\.npy(\.gz)?$/, ''), file]),
    );
  }
  const source = await openContent(files, path);
  const head = await source.read(
    0,
    Math.min(HDF5_SIGNATURE_PLACES[HDF5_SIGNATURE_PLACES.length - 1] + MAGIC_BYTES, source.size),
  );
  const magic = String.fromCharCode(...head);
  const inner = options.table ?? options.tree;
  if (isNpy(head)) return npyTable(source);
  if (magic.startsWith('root\0')) return (await import('./root.js')).rootTable(source, inner);
  if (/^SIMPLE {2}= +[TF]/.test(magic)) return (await import('./fits.js')).fitsTable(source, inner);
  if (/^PAR1\W/.test(magic)) return (await import('./parquet.js')).parquetTable(source);
  if (HDF5_SIGNATURE_PLACES.some((place) => magic.startsWith('\x89HDF\r\n', place)))
    return (await import('./hdf5.js')).hdf5Table(files, source, inner);
  const foreign = foreignFormatOf(magic);
  if (foreign) throw new InputError(`${path}: ${foreign}`);
  return textTable(await inUtf8(source), options, wanted, context);
}

async function textTable(
  source: ByteSource,
  options: TableOptions,
  wanted: readonly string[],
  context: TableContext,
): Promise<Table> {
  const head = new TextDecoder().decode(await source.read(0, Math.min(HEAD_BYTES, source.size)));
  if (/^\s*<[^]*?<?(\w+:)?VOTABLE[\s>]/.test(head))
    return (await import('./votable.js')).voTable(source, options.table ?? options.tree);
  if (head.startsWith('# %ECSV')) {
    const plain = await withoutEcsvHeader(source);
    return { ...(await delimitedTable(plain.source, plain.options, wanted, context)), otherLines: undefined };
  }
  const declared = options.separator === undefined ? await fixedWidthTable(source, head) : undefined;
  return declared ?? delimitedTable(source, options, wanted, context);
}

function renamed(table: Table, columns?: string): Table {
  const given = columns?.split(',').map((name) => name.trim());
  if (!given) return table;
  if (given.length > table.names.length)
    throw new InputError(
      `${table.name}: --columns gives ${given.length} names, but there are ${table.names.length} columns`,
    );
  return { ...table, names: table.names.map((name, j) => given[j] || name) };
}

/** `wanted` are names that the user has mentioned; they help to find a text's header. */
export async function openTable(
  files: FileSystem,
  source: TableSource,
  options: TableOptions = {},
  wanted: readonly string[] = [],
  context: TableContext = {},
): Promise<Table> {
  const sources: readonly OneSource[] = isList(source) ? source : [source];
  const twice = sources.find((each, k) => sources.indexOf(each) < k);
  if (twice) throw new InputError(`${twice}: it is given twice, and its rows would count twice`);
  if (sources.length === 0) throw new InputError('data must name at least one file');
  const tables: Table[] = [];
  for (const each of sources)
    tables.push(renamed(withMasks(await tableAt(files, each, options, wanted, context)), options.columns));
  return tables.length > 1 ? stacked(tables, findColumn) : tables[0];
}

function plain(name: string): string {
  const unit = { ')': name.indexOf('('), ']': name.indexOf('[') }[name.slice(-1)] ?? -1;
  return (unit < 0 ? name : name.slice(0, unit).trimEnd()).replace(/\s+/g, '_').toLowerCase();
}

/** The column of that name; failing that, the one in another case or with units after it; or the member of a branch or record; or `col1`, `col2`, …. */
export function findColumn(table: Table, name: string): number | undefined {
  for (const same of [(other: string) => other === name, (other: string) => plain(other) === plain(name)]) {
    const places = table.names.flatMap((other, j) => (same(other) ? [j] : []));
    if (places.length > 1)
      throw new InputError(
        `${table.name}: "${name}" could be column ${places.map((j) => j + 1).join(' or ')}. Call it ${places.map((j) => `col${j + 1}`).join(' or ')}`,
      );
    if (places.length === 1) return places[0];
  }
  const members = table.names.filter((other) => other.endsWith(`.${name}`));
  if (members.length > 1) throw new InputError(`${table.name}: "${name}" could be ${members.slice(0, 4).join(' or ')}`);
  if (members.length === 1) return table.names.indexOf(members[0]);
  const place = Number(/^col(\d+)$/.exec(name)?.[1]) - 1;
  return place >= 0 && place < table.names.length ? place : table.findMember?.(name);
}
