// An RNTuple as a table. JSROOT parses its description. Its reader of entries takes only the first group of clusters and
// no projected fields, so the columns are put together here.
import { InputError } from '../../base/errors.js';
import type { ByteSource } from '../../base/source.js';
import { range, sum } from '../../numeric/linalg.js';
import { ColumnBuilder } from './column-builder.js';
import { type ColumnPages, RNTupleDescriptorBuilder } from './jsroot.js';
import { isIndex, readEnvelope, readPage } from './rntuple-pages.js';
import type { Column, Table } from './table.js';

/** In the anchor's bytes: the format's first number, and each envelope's offset, stored length and own length. */
const ANCHOR = { epoch: 6, header: 14, footer: 38 };
const ROLES = { collection: 1, variant: 3, streamer: 4 };

interface Cluster {
  entries: number;
  columns: ColumnPages[];
}

/** A field that holds values, with the fields above it. */
interface Leaf {
  name: string;
  path: number[];
}

const place = (row: number): string => `entry ${row}`;

class Reader {
  constructor(
    private readonly source: ByteSource,
    private readonly description: RNTupleDescriptorBuilder,
  ) {}

  /** A projected field has the columns of another. A field may have several sets of them, of which a cluster uses one. */
  columnsOf(field: number, cluster?: Cluster): number[] {
    const { columnDescriptors, aliasColumns } = this.description;
    const own = columnDescriptors.flatMap(({ fieldId }, id) => (fieldId === field ? [id] : []));
    const aliases = aliasColumns.flatMap(({ fieldId, physicalColumnId }) =>
      fieldId === field ? [physicalColumnId] : [],
    );
    return [...own, ...aliases].filter((id) => !cluster?.columns[id]?.isSuppressed);
  }

  leaves(): Leaf[] {
    const fields = this.description.fieldDescriptors;
    const parents = new Set(fields.flatMap(({ parentFieldId }, id) => (parentFieldId === id ? [] : [parentFieldId])));
    return range(fields.length).flatMap((id) => {
      const path = [id];
      while (fields[path[0]].parentFieldId < path[0]) path.unshift(fields[path[0]].parentFieldId);
      const isPlain = path.every((each) => ![ROLES.variant, ROLES.streamer].includes(fields[each].structRole));
      if (parents.has(id) || !isPlain || this.columnsOf(id).length === 0) return [];
      // The one member of a collection, and a base class, have no name that a user would know.
      const named = path.filter(
        (each, k) => k === 0 || !(fields[each].fieldName.startsWith(':') || this.isWrapper(path[k - 1])),
      );
      return [{ name: named.map((each) => fields[each].fieldName).join('.'), path }];
    });
  }

  /** The cells of `count` items of the first field of a path. */
  async cells([field, ...below]: readonly number[], count: number, cluster: Cluster): Promise<ArrayLike<unknown>> {
    const { structRole, arraySize, typeName } = this.description.fieldDescriptors[field];
    const [first, second] = this.columnsOf(field, cluster);
    const inLists = (ends: ArrayLike<number>, items: ArrayLike<unknown>): unknown[][] =>
      Array.from(ends, (end, i) => Array.prototype.slice.call(items, ends[i - 1] ?? 0, end));
    if (arraySize !== null) {
      const size = Number(arraySize);
      const items = await (below.length > 0
        ? this.cells(below, count * size, cluster)
        : this.elements(first, count * size, cluster));
      return inLists(
        range(count).map((i) => (i + 1) * size),
        items,
      );
    }
    if (first === undefined) return this.cells(below, count, cluster);
    const elements = await this.elements(first, count, cluster);
    if (!isIndex(this.description.columnDescriptors[first])) return elements;
    const total = elements[count - 1] ?? 0;
    if (structRole === ROLES.collection && below.length > 0) {
      const lists = inLists(elements, await this.cells(below, total, cluster));
      return /^std::(optional|unique_ptr)/.test(typeName) ? lists.map(([item]) => item) : lists;
    }
    if (second === undefined) return elements.map((end, i) => end - (elements[i - 1] ?? 0));
    const letters = Uint8Array.from(await this.elements(second, total, cluster));
    const decoder = new TextDecoder();
    return Array.from(elements, (end, i) => decoder.decode(letters.subarray(elements[i - 1] ?? 0, end)));
  }

  private isWrapper(field: number): boolean {
    const { structRole, arraySize, typeName } = this.description.fieldDescriptors[field];
    return structRole === ROLES.collection || arraySize !== null || typeName.startsWith('std::atomic');
  }

  /** A column that was added after the first entries were written starts with zeros. */
  private async elements(id: number, count: number, cluster: Cluster): Promise<Float64Array> {
    const column = this.description.columnDescriptors[id];
    const pages = cluster.columns[id]?.pages ?? [];
    let at = count - sum(pages.map(({ numElements }) => Number(numElements)));
    if (at < 0 || (at > 0 && column.firstElementIndex === null))
      throw new Error('a column has another length than its entries');
    const values = new Float64Array(count);
    for (const page of pages) {
      values.set(await readPage(this.source, page, column), at);
      at += Number(page.numElements);
    }
    return values;
  }
}

export async function rntupleTable(source: ByteSource, anchor: DataView): Promise<Table> {
  const { name } = source;
  if (anchor.getUint16(ANCHOR.epoch) !== 1)
    throw new InputError(`${name}: its RNTuple is not of format 1. Write it again with ROOT 6.34 or later`);
  const envelopeAt = (at: number): Promise<DataView> =>
    readEnvelope(source, anchor.getBigUint64(at), anchor.getBigUint64(at + 8), anchor.getBigUint64(at + 16));
  const description = new RNTupleDescriptorBuilder();
  description.deserializeHeader(await envelopeAt(ANCHOR.header));
  description.deserializeFooter(await envelopeAt(ANCHOR.footer));
  const clusters: Cluster[] = [];
  for (const { pageListLocator, pageListLength } of description.clusterGroups) {
    description.deserializePageList(
      await readEnvelope(source, pageListLocator.offset, pageListLocator.size, pageListLength),
    );
    for (const [k, { numEntries }] of description.clusterSummaries.entries())
      clusters.push({ entries: numEntries, columns: description.pageLocations[k] });
  }
  const reader = new Reader(source, description);
  const leaves = reader.leaves();

  async function columnOf(leaf: Leaf, asText: boolean): Promise<Column> {
    const builder = new ColumnBuilder(`${name}, field ${leaf.name}`, asText, place);
    for (const cluster of clusters) {
      const cells = await reader.cells(leaf.path, cluster.entries, cluster);
      for (let i = 0; i < cells.length; i++) builder.push(cells[i]);
    }
    return builder.finish();
  }

  return {
    name,
    names: leaves.map((leaf) => leaf.name),
    place,
    async read(places, asText) {
      const columns: Column[] = [];
      for (const at of places) columns.push(await columnOf(leaves[at], asText.has(at)));
      return columns;
    },
  };
}
