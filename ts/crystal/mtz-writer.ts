// Writes MTZ files. gemmi's writer takes its resolution record from libm and numbers its batch list from 1 whatever
// the batches are, so the records are made here.
import { concatenate } from '../base/bytes.js';
import { BATCH_FLOATS, BATCH_INTS, MTZ_PREAMBLE, type Mtz } from './mtz.js';
import { reciprocalMetric, type UnitCell } from './unit-cell.js';

const RECORD = 80;

/** The least and greatest value of each column, then of 1/d². Zeros where there is none. */
export type MtzRanges = Float64Array;

export type MtzHeader = Omit<Mtz, 'data' | 'operators' | 'indices'> & {
  /** How many of the leading columns the rows are sorted by. */
  sortedBy: number;
};

/** For rows sorted by their indices. The indices, batches and free flags go in the base data set, as CCP4 has them. */
export function mergedHeader(
  title: string,
  { cell, spaceGroup }: Pick<Mtz, 'cell' | 'spaceGroup'>,
  columns: readonly (readonly [label: string, type: string])[],
  wavelength = 0,
): MtzHeader {
  const isBase = (label: string, type: string): boolean => 'HYB'.includes(type) || label === 'FreeR_flag';
  return {
    title,
    cell,
    spaceGroup,
    columns: columns.map(([label, type]) => ({ label, type, dataset: isBase(label, type) ? 0 : 1 })),
    datasets: ['HKL_base', 'isobit'].map((name, id) => ({ id, name, cell, wavelength: id ? wavelength : 0 })),
    batches: [],
    history: [],
    sortedBy: 3,
  };
}

const integer = (value: number, width: number): string => String(value).padStart(width);
const fixed = (value: number, width: number, decimals: number): string =>
  ` ${value.toFixed(decimals).padStart(width - 1)}`;
const cellText = (cell: UnitCell): string => cell.map((value) => fixed(value, 10, 4)).join('');
const limit = (value: number): string =>
  (Math.abs(value) < 1e11 ? value.toFixed(4) : value.toExponential(8)).padStart(17);

function record(text: string): Uint8Array {
  const bytes = new Uint8Array(RECORD).fill(0x20);
  for (let i = 0; i < Math.min(text.length, RECORD); i++)
    bytes[i] = text[i] >= ' ' && text[i] <= '~' ? text.charCodeAt(i) : 0x3f;
  return bytes;
}

function rangesOf({ columns, cell }: MtzHeader, data: Float32Array): MtzRanges {
  const width = columns.length;
  const ranges = Float64Array.from({ length: 2 * width + 2 }, (_, i) => (i % 2 ? -Infinity : Infinity));
  const include = (at: number, value: number): void => {
    if (value < ranges[2 * at]) ranges[2 * at] = value;
    if (value > ranges[2 * at + 1]) ranges[2 * at + 1] = value;
  };
  const g = reciprocalMetric(cell);
  for (let start = 0; start < data.length; start += width) {
    for (let column = 0; column < width; column++) include(column, data[start + column]);
    const h = data[start];
    const k = data[start + 1];
    const l = data[start + 2];
    include(width, h * h * g[0] + k * k * g[4] + l * l * g[8] + 2 * (h * k * g[1] + h * l * g[2] + k * l * g[5]));
  }
  return ranges.map((value) => (Number.isFinite(value) ? value : 0));
}

function mainRecords(header: MtzHeader, rows: number, ranges: MtzRanges): string[] {
  const { spaceGroup: group, columns, datasets, batches } = header;
  const counts = `${integer(group.operators.length, 3)} ${integer(group.primitiveOperators, 2)}`;
  const batchLines = Array.from({ length: Math.ceil(batches.length / 12) }, (_, i) =>
    batches.slice(12 * i, 12 * i + 12),
  );
  return [
    'VERS MTZ:V1.1',
    `TITLE ${header.title}`,
    `NCOL ${integer(columns.length, 8)} ${integer(rows, 12)} ${integer(batches.length, 8)}`,
    `CELL ${cellText(header.cell)}`,
    `SORT ${[1, 2, 3, 4, 5].map((n) => integer(n <= header.sortedBy ? n : 0, 4)).join('')}`,
    `SYMINF ${counts} ${group.mtzName[0]} ${integer(group.ccp4, 5)} ${`'${group.mtzName}'`.padStart(22)} PG${group.pointGroup}`,
    ...group.operators.map(({ triplet }) => `SYMM ${triplet.toUpperCase()}`),
    `RESO${fixed(ranges[2 * columns.length], 20, 12)}${fixed(ranges[2 * columns.length + 1], 20, 12)}`,
    'VALM NAN',
    ...columns.map(
      ({ label, type, dataset }, i) =>
        `COLUMN ${label.padEnd(30)} ${type} ${limit(ranges[2 * i])} ${limit(ranges[2 * i + 1])} ${integer(dataset, 4)}`,
    ),
    `NDIF ${integer(datasets.length, 8)}`,
    ...datasets.flatMap(({ id, name, crystal = name, cell, wavelength }) => [
      ...['PROJECT', 'CRYSTAL'].map((key) => `${key} ${integer(id, 7)} ${crystal}`),
      `DATASET ${integer(id, 7)} ${name}`,
      `DCELL ${integer(id, 9)} ${cellText(cell)}`,
      `DWAVEL ${integer(id, 8)}${fixed(wavelength, 11, 5)}`,
    ]),
    ...batchLines.map((line) => `BATCH ${line.map(({ number }) => integer(number, 6)).join('')}`),
    'END',
    ...(header.history.length ? [`MTZHIST ${integer(header.history.length, 3)}`, ...header.history] : []),
  ];
}

function headerParts(header: MtzHeader, rows: number, ranges: MtzRanges): Uint8Array[] {
  const sizes = [BATCH_INTS + BATCH_FLOATS, BATCH_INTS, BATCH_FLOATS].map((size) => integer(size, 8)).join('');
  return [
    ...mainRecords(header, rows, ranges).map(record),
    ...(header.batches.length ? [record('MTZBATS')] : []),
    ...header.batches.flatMap(({ number, ints, floats }) => [
      record(`BH ${integer(number, 8)}${sizes}`),
      record('TITLE'),
      new Uint8Array(new Int32Array(ints).buffer),
      new Uint8Array(new Float32Array(floats).buffer),
      record('BHCH      PHI'),
    ]),
    record('MTZENDOFHEADERS'),
  ];
}

/** The bytes before and after the rows, for a caller that already knows their ranges and need not copy them. */
export function mtzEnvelope(header: MtzHeader, rows: number, ranges: MtzRanges): [Uint8Array, Uint8Array] {
  const preamble = new Uint8Array(MTZ_PREAMBLE);
  preamble.set(new TextEncoder().encode('MTZ '));
  preamble.set([0x44, 0x41], 8); // Little-endian IEEE numbers and ASCII.
  const view = new DataView(preamble.buffer);
  const headerWord = MTZ_PREAMBLE / 4 + rows * header.columns.length + 1;
  const large = headerWord > 0x7fffffff;
  view.setInt32(4, large ? -1 : headerWord, true);
  if (large) view.setBigInt64(12, BigInt(headerWord), true);
  return [preamble, concatenate(headerParts(header, rows, ranges))];
}

export function writeMtz(header: MtzHeader, data: Float32Array): Uint8Array {
  const [before, after] = mtzEnvelope(header, data.length / header.columns.length, rangesOf(header, data));
  const file = concatenate([before, new Uint8Array(data.buffer, data.byteOffset, data.byteLength), after]);
  // JavaScript engines are free to store any NaN.
  const words = new Uint32Array(file.buffer, MTZ_PREAMBLE, data.length);
  for (let i = 0; i < data.length; i++) if (Number.isNaN(data[i])) words[i] = 0x7fc00000;
  return file;
}
