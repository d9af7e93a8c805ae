// Tables in HDF5 files: a dataset of records, a matrix, a group of equally long datasets, or a frame that pandas has stored.
import { InputError } from '../../base/errors.js';
import type { ByteSource, FileSystem } from '../../base/source.js';
import { range } from '../../numeric/linalg.js';
import type { Dataset } from '../hdf5/dataset.js';
import { decodeValues, product } from '../hdf5/messages.js';
import { Hdf5Object } from '../hdf5/object.js';
import type { Member } from '../hdf5/records.js';
import { chosenTable } from './choose.js';
import { ColumnBuilder, rowPlace } from './column-builder.js';
import { numberReaderOf } from './npy.js';
import { type Column, rowsIn, type Table } from './table.js';

const PIECE_BYTES = 1 << 23;
/** Of a file whose table is not named: how many objects are looked at. */
const MOST_OBJECTS = 5000;
/** A wider matrix is an image. */
const MOST_MATRIX_COLUMNS = 10_000;
const NUMPY_KINDS: Readonly<Record<string, string>> = { signed: 'i', unsigned: 'u', float: 'f' };

interface Field {
  name: string;
  object: Hdf5Object;
  member: Member;
}

/** astropy keeps a table's units in such a dataset. */
const isMetadata = (name: string): boolean => name.endsWith('__table_column_meta__');

async function childrenOf(group: Hdf5Object): Promise<[string, Hdf5Object][]> {
  const children: [string, Hdf5Object][] = [];
  for (const name of (await group.links()).keys()) {
    const child = isMetadata(name) ? undefined : await group.get(name);
    if (child) children.push([name, child]);
  }
  return children;
}

function columnsOfMatrix(object: Hdf5Object, member: Member, names: readonly string[]): Field[] {
  return names.map((name, j) => ({ name, object, member: { ...member, offset: j * member.type.size } }));
}

async function fieldsOfDataset(object: Hdf5Object, shape: readonly number[]): Promise<Field[]> {
  const members = await object.recordMembers();
  if (members[0]?.path.length > 0)
    return shape.length === 1 ? members.map((member) => ({ name: member.path.join('.'), object, member })) : [];
  const [, width = 1] = shape;
  if (shape.length === 0 || shape.length > 2 || width > MOST_MATRIX_COLUMNS || members.length === 0) return [];
  return columnsOfMatrix(
    object,
    members[0],
    range(width).map((j) => `col${j + 1}`),
  );
}

/** pandas keeps the columns of each type as one matrix, with their names beside it. */
async function fieldsOfFrame(group: Hdf5Object): Promise<Field[]> {
  const fields: Field[] = [];
  for (let block = 0; ; block++) {
    const names = await group.get(`block${block}_items`);
    const values = await group.get(`block${block}_values`);
    if (!names || !values) return fields;
    fields.push(...columnsOfMatrix(values, (await values.recordMembers())[0], (await names.values()).map(String)));
  }
}

/** In a group, a dataset of more than one axis is a column of lists. */
async function fieldsOfGroup(group: Hdf5Object): Promise<Field[]> {
  const fields = await fieldsOfFrame(group);
  if (fields.length > 0) return fields;
  for (const [name, object] of await childrenOf(group)) {
    const shape = (await object.shape()) ?? [];
    const [member] = shape.length > 0 ? await object.recordMembers() : [];
    if (member?.path.length !== 0) continue;
    fields.push({ name, object, member: shape.length > 1 ? { ...member, count: product(shape.slice(1)) } : member });
  }
  return fields.some(({ member }) => member.count === undefined) ? fields : [];
}

async function fieldsOf(object: Hdf5Object): Promise<Field[]> {
  const shape = await object.shape();
  return shape ? fieldsOfDataset(object, shape) : fieldsOfGroup(object);
}

/** The datasets that are columns of a group are not tables themselves. */
async function tablesIn(root: Hdf5Object): Promise<Map<string, Field[]>> {
  const tables = new Map<string, Field[]>();
  const objects = new Set([root]);
  // The loop also visits what it adds.
  for (const object of objects) {
    const fields = await fieldsOf(object);
    if (fields.length > 0) tables.set(object.path || '/', fields);
    if (objects.size > MOST_OBJECTS || (await object.get('block0_items'))) continue;
    for (const [, child] of await childrenOf(object))
      if (!fields.some((field) => field.object === child)) objects.add(child);
  }
  return tables;
}

async function cellsOf(
  dataset: Dataset,
  bytes: Uint8Array,
  stride: number,
  { offset, type, count }: Member,
): Promise<(row: number) => unknown> {
  const readNumber = numberReaderOf(`${type.bigEndian ? '>' : '<'}${NUMPY_KINDS[type.kind]}${type.size}`);
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  if (readNumber && count === undefined) return (row) => readNumber(view, row * stride + offset);
  if (readNumber)
    return (row) => range(count as number).map((i) => readNumber(view, row * stride + offset + i * type.size));
  const texts: unknown[] = [];
  for (let at = offset; at < bytes.length; at += stride)
    texts.push((await decodeValues(dataset.space, type, bytes.subarray(at, at + type.size)))[0]);
  return (row) => texts[row];
}

/** The fields of one dataset, in one pass. */
async function readFields(
  object: Hdf5Object,
  wanted: readonly { field: Field; builder: ColumnBuilder }[],
): Promise<void> {
  const dataset = (await object.dataset()) as Dataset;
  const { shape, type, layout } = dataset.parts;
  const stride = type.size * product(shape.slice(1));
  for (const { field } of wanted) {
    const { offset, type, count = 1 } = field.member;
    if (type.kind === 'other' || (count > 1 && !(type.kind in NUMPY_KINDS)) || offset + count * type.size > stride)
      throw new InputError(`${object.name}: column ${field.name} holds neither numbers nor text`);
  }
  const step = Math.min(
    Math.ceil(PIECE_BYTES / stride),
    layout.kind === 'chunked' ? 4096 * layout.chunkShape[0] : Infinity,
  );
  for (let first = 0; first < shape[0]; first += step) {
    const rows = Math.min(step, shape[0] - first);
    const bytes = await dataset.read({ start: shape.map((_, d) => (d === 0 ? first : 0)), shape: shape.with(0, rows) });
    for (const { field, builder } of wanted) {
      const cellAt = await cellsOf(dataset, bytes, stride, field.member);
      for (let row = 0; row < rows; row++) builder.push(cellAt(row));
    }
  }
}

export async function hdf5Table(files: FileSystem, source: ByteSource, wanted?: string): Promise<Table> {
  const { name } = source;
  const root = await Hdf5Object.open(files, source);
  const named = wanted === undefined ? undefined : await root.get(wanted);
  let fields = named ? await fieldsOf(named) : [];
  if (fields.length === 0) {
    const tables = await tablesIn(root);
    fields = [...tables.values()][chosenTable(name, [...tables.keys()], wanted)];
  }
  return {
    name,
    names: fields.map((field) => field.name),
    place: rowPlace,
    async read(places, asText): Promise<Column[]> {
      const all = places.map((place) => ({
        field: fields[place],
        builder: new ColumnBuilder(`${name}, column ${fields[place].name}`, asText.has(place)),
      }));
      for (const object of new Set(all.map(({ field }) => field.object)))
        await readFields(
          object,
          all.filter(({ field }) => field.object === object),
        );
      const columns = all.map(({ builder }) => builder.finish());
      const odd = columns.findIndex((column) => rowsIn(column) !== rowsIn(columns[0]));
      if (odd >= 0)
        throw new InputError(`${name}: columns ${all[0].field.name} and ${all[odd].field.name} differ in length`);
      return columns;
    },
  };
}
