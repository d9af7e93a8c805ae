// Several files as one table, and the masks that astropy stores beside columns.
import { InputError } from '../../base/errors.js';
import { sum } from '../../numeric/linalg.js';
import { type Column, Labels, rowsIn, type Table } from './table.js';

/** In a table of several files: each row's file, from 0. */
export const FILE_COLUMN = 'file';

function joinedColumn(parts: readonly Column[], what: string): Column {
  const filled = parts.filter(({ values }) => values.some((value) => !Number.isNaN(value)));
  if (filled.some(({ offsets, labels }) => !offsets !== !filled[0].offsets || !labels !== !filled[0].labels))
    throw new InputError(`${what} is of different kinds in the files: numbers, text or lists`);
  const values = new Float64Array(sum(parts.map((part) => part.values.length)));
  const labels = new Labels();
  const offsets = parts.some((part) => part.offsets) ? new Uint32Array(sum(parts.map(rowsIn)) + 1) : undefined;
  let at = 0;
  let row = 0;
  for (const part of parts) {
    const codes = part.labels?.map((label) => labels.code(label));
    values.set(codes ? part.values.map((code) => codes[code] ?? NaN) : part.values, at);
    if (offsets) for (let own = 1; own <= rowsIn(part); own++) offsets[row + own] = at + (part.offsets?.[own] ?? own);
    at += part.values.length;
    row += rowsIn(part);
  }
  return { values, offsets, labels: labels.list.length > 0 ? labels.list : undefined };
}

function summedHistogram(tables: readonly Table[]): Table['histogram'] {
  const [{ histogram: first }] = tables;
  const odd = tables.find(({ histogram }) => JSON.stringify(histogram?.edges) !== JSON.stringify(first?.edges));
  if (odd)
    throw new InputError(
      `${odd.name}: a histogram joins only others with the same bins, which ${tables[0].name} lacks`,
    );
  const summed = (part: 'contents' | 'variances'): Float64Array =>
    (first?.[part] as Float64Array).map((_, bin) => sum(tables.map(({ histogram }) => histogram?.[part][bin] ?? 0)));
  return first && { edges: first.edges, contents: summed('contents'), variances: summed('variances') };
}

/** The rows of one table after those of another. The columns are the first one's, which the others must have by name. */
export function stacked(tables: readonly Table[], find: (table: Table, name: string) => number | undefined): Table {
  const [first] = tables;
  const name = `${first.name} and ${tables.length > 2 ? `${tables.length - 1} more files` : tables[1].name}`;
  const names = first.names.includes(FILE_COLUMN) ? [...first.names] : [...first.names, FILE_COLUMN];
  // Members of objects, as they are asked for, come after all the names.
  const all = [...names];
  let counts: number[] = [];

  async function partsIn(
    table: Table,
    file: number,
    places: readonly number[],
    asText: ReadonlySet<number>,
  ): Promise<Column[]> {
    const stored = places.filter((place) => place !== first.names.length || names.length === first.names.length);
    const own = stored.map((place) => {
      const found = table === first && place < names.length ? place : find(table, all[place]);
      if (found === undefined) throw new InputError(`${table.name}: it has no column ${all[place]}`);
      return found;
    });
    const texts = new Set(own.filter((_, k) => asText.has(stored[k])));
    const columns = await (own.length > 0 ? table.read(own, texts) : table.read([0], new Set([0])));
    return places.map(
      (place) => columns[stored.indexOf(place)] ?? { values: new Float64Array(rowsIn(columns[0])).fill(file) },
    );
  }

  return {
    name,
    names,
    histogram: summedHistogram(tables),
    findMember(member) {
      if (first.findMember?.(member) === undefined) return undefined;
      return all.includes(member) ? all.indexOf(member) : all.push(member) - 1;
    },
    async read(places, asText) {
      const parts: Column[][] = [];
      for (const [file, table] of tables.entries()) parts.push(await partsIn(table, file, places, asText));
      counts = parts.map(([column]) => rowsIn(column));
      return places.map((place, k) =>
        joinedColumn(
          parts.map((columns) => columns[k]),
          `${name}: column ${all[place]}`,
        ),
      );
    },
    place(row) {
      let file = 0;
      let own = row;
      for (; file + 1 < tables.length && own >= counts[file]; file++) own -= counts[file];
      return `${tables[file].place(own)} of ${tables[file].name}`;
    },
    otherLines: () =>
      tables.flatMap((table, file) => (table.otherLines?.() ?? []).map((text) => `${text} of file ${file}`)),
  };
}

/** A cell of `x` is empty where a column `x.mask` is true. */
export function withMasks(table: Table): Table {
  if (!table.names.some((name) => name.endsWith('.mask'))) return table;
  const maskOf = (place: number): number => table.names.indexOf(`${table.names[place]}.mask`);
  return {
    ...table,
    async read(places, asText) {
      const all = [...new Set([...places, ...places.map(maskOf).filter((place) => place >= 0)])];
      const columns = await table.read(all, asText);
      return places.map((place) => {
        const column = columns[all.indexOf(place)];
        const mask = columns[all.indexOf(maskOf(place))]?.values;
        return mask ? { ...column, values: column.values.map((value, i) => (mask[i] ? NaN : value)) } : column;
      });
    },
  };
}
