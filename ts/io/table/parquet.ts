// Parquet files, through hyparquet. Only the chunks of the columns in use are read.
import { crc32 } from 'hash-wasm';
import {
  type AsyncBuffer,
  type ColumnData,
  type FileMetaData,
  parquetMetadataAsync,
  parquetRead,
  parquetSchema,
  type SchemaTree,
} from 'hyparquet';
import { deserializeTCompactProtocol } from 'hyparquet/src/thrift.js';
import { compressors } from 'hyparquet-compressors';
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import { ColumnBuilder, memberOf, rowPlace } from './column-builder.js';
import type { Column, Table } from './table.js';

/** Each column as its top field and the members below that. A list's wrappers have no name. */
function pathsIn({ element, children }: SchemaTree): string[][] {
  if (children.length === 0) return [[]];
  const isList = element.converted_type === 'LIST' || element.logical_type?.type === 'LIST';
  if (isList) return pathsIn(children[0].children.length === 1 ? children[0].children[0] : children[0]);
  return children.flatMap((child) => pathsIn(child).map((path) => [child.element.name, ...path]));
}

/** A page's header may carry the CRC-32 of its stored bytes, which hyparquet passes over. */
async function checkPages(file: AsyncBuffer, { row_groups: groups }: FileMetaData, field: string): Promise<void> {
  for (const { meta_data: chunk } of groups.flatMap(({ columns }) => columns)) {
    if (chunk?.path_in_schema[0] !== field) continue;
    const start = Number(chunk.dictionary_page_offset || chunk.data_page_offset);
    const reader = {
      view: new DataView(await file.slice(start, start + Number(chunk.total_compressed_size))),
      offset: 0,
    };
    while (reader.offset < reader.view.byteLength) {
      const { field_3: length, field_4: crc } = deserializeTCompactProtocol(reader);
      if (crc === undefined) return;
      const found = await crc32(new Uint8Array(reader.view.buffer, reader.offset, length));
      if (parseInt(found, 16) !== crc >>> 0) throw new Error(`a page of ${field} fails its checksum`);
      reader.offset += length;
    }
  }
}

export async function parquetTable(source: ByteSource): Promise<Table> {
  const { name } = source;
  const damaged = (error: Error): never => {
    throw error instanceof InputError
      ? error
      : new InputError(`${name}: the Parquet file is damaged, or of a kind that cannot be read (${error.message})`);
  };
  const file: AsyncBuffer = {
    byteLength: source.size,
    slice: async (start, end = source.size) => new Uint8Array(await source.read(start, end - start)).buffer,
  };
  const metadata = await parquetMetadataAsync(file).catch(damaged);
  const schema = await (async () => parquetSchema(metadata))().catch(damaged);
  const paths = pathsIn(schema);
  const names = paths.map((path) => path.join('.'));

  async function columnAt(place: number, asText: boolean): Promise<Column> {
    const [field, ...members] = paths[place];
    await checkPages(file, metadata, field);
    const builder = new ColumnBuilder(`${name}, column ${names[place]}`, asText);
    const isNested = schema.children.some(({ element, children }) => element.name === field && children.length > 0);
    let rowStart = 0;
    for (const { num_rows: rows } of metadata.row_groups) {
      const group = { file, metadata, compressors, columns: [field], rowStart, rowEnd: rowStart + Number(rows) };
      const chunks: ColumnData[] = [];
      let records: unknown[][] = [];
      await parquetRead(
        isNested
          ? { ...group, onComplete: (all: unknown[][]) => (records = all) }
          : { ...group, onChunk: (chunk) => chunks.push(chunk) },
      );
      for (const [cell] of records) builder.push(memberOf(cell, members));
      for (const { columnData } of chunks) for (let i = 0; i < columnData.length; i++) builder.push(columnData[i]);
      rowStart = group.rowEnd;
    }
    if (builder.rows !== Number(metadata.num_rows))
      throw new Error(`${field} has ${builder.rows} of ${metadata.num_rows} rows`);
    return builder.finish();
  }

  return {
    name,
    names,
    place: rowPlace,
    async read(places, asText) {
      const columns: Column[] = [];
      for (const place of places) columns.push(await columnAt(place, asText.has(place)).catch(damaged));
      return columns;
    },
  };
}
