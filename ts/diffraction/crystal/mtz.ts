// MTZ files. gemmi parses the header; the rows are used where they lie.
import { InputError } from '../../runtime/errors.js';
import { callGemmi } from './gemmi.js';
import { findSpaceGroup, spaceGroupOfOperators, type SpaceGroup, type SymmetryOperator } from './space-group.js';
import { isUnitCell, type UnitCell } from './unit-cell.js';

export interface MtzColumn {
  label: string;
  /** CCP4's letter: H for an index, J for an intensity, Q for a standard deviation and so on. */
  type: string;
  dataset: number;
}

export interface MtzDataset {
  id: number;
  name: string;
  cell: UnitCell;
  /** Zero where unknown. */
  wavelength: number;
}

export interface MtzBatch {
  number: number;
  ints: number[];
  floats: number[];
}

export const BATCH_INTS = 29;
export const BATCH_FLOATS = 156;

export interface Mtz {
  title: string;
  cell: UnitCell;
  spaceGroup: SpaceGroup;
  /** In the file's own order, which its M/ISYM column counts. */
  operators: SymmetryOperator[];
  columns: MtzColumn[];
  datasets: MtzDataset[];
  /** None in a merged file. */
  batches: MtzBatch[];
  history: string[];
  /** Row by row. NaN is a missing value. */
  data: Float32Array;
}

type Header = Omit<Mtz, 'spaceGroup' | 'data'> & { rows: number; groupName: string; missing: number | null };

/** The bytes before the first row. */
export const MTZ_PREAMBLE = 80;

export const isMtz = (bytes: Uint8Array): boolean => String.fromCharCode(...bytes.subarray(0, 4)) === 'MTZ ';

function rowsOf(bytes: Uint8Array, values: number, bigEndian: boolean, missing: number | null): Float32Array {
  const start = bytes.byteOffset + MTZ_PREAMBLE;
  if (!bigEndian && missing === null && start % 4 === 0) return new Float32Array(bytes.buffer, start, values);
  const view = new DataView(bytes.buffer, start);
  return Float32Array.from({ length: values }, (_, i) => {
    const value = view.getFloat32(4 * i, !bigEndian);
    return value === missing ? NaN : value;
  });
}

async function parse(bytes: Uint8Array): Promise<Mtz> {
  if (!isMtz(bytes)) throw new InputError(bytes.length ? "it does not start with 'MTZ '" : 'it is empty');
  const cutShort = new InputError(`it ends after ${bytes.length} bytes, before the end of its header`);
  if (bytes.length < MTZ_PREAMBLE) throw cutShort;
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const bigEndian = bytes[9] >> 4 === 1;
  const word = view.getInt32(4, !bigEndian);
  const headerStart = 4 * ((word === -1 ? Number(view.getBigInt64(12, !bigEndian)) : word) - 1);
  if (headerStart < MTZ_PREAMBLE)
    throw new InputError('its header position is not set, as in a file that was never closed');
  const records = bytes.subarray(headerStart);
  if (!/MTZENDOFHEADERS/i.test(new TextDecoder().decode(records))) throw cutShort;

  const { rows, groupName, missing, ...header } = await callGemmi<Header>('mtzHeader', records, Number(bigEndian));
  const values = rows * header.columns.length;
  if (rows < 0 || MTZ_PREAMBLE + 4 * values > headerStart)
    throw new InputError(`its header counts ${rows} rows, more than the file holds`);
  if (
    header.columns
      .slice(0, 3)
      .map(({ type }) => type)
      .join('') !== 'HHH'
  )
    throw new InputError('its first three columns are not Miller indices');
  // gemmi gives a cube of 1 Å for a missing cell.
  const cell = [header.cell, ...header.datasets.map((dataset) => dataset.cell)].find(
    (c) => isUnitCell(c) && c[0] !== 1,
  );
  if (!cell) throw new InputError('it has no valid unit cell');
  const triplets = header.operators.map(({ triplet }) => triplet);
  const spaceGroup =
    (triplets.length && (await spaceGroupOfOperators(triplets))) || (await findSpaceGroup(groupName, cell));
  const operators = triplets.length ? header.operators : spaceGroup.operators;
  return { ...header, cell, spaceGroup, operators, data: rowsOf(bytes, values, bigEndian, missing) };
}

/** `name` is for messages. The result's `data` may share `bytes`' memory. */
export async function readMtz(bytes: Uint8Array, name: string): Promise<Mtz> {
  try {
    return await parse(bytes);
  } catch (error) {
    if (error instanceof InputError) throw new InputError(`${name}: not a usable MTZ file: ${error.message}`);
    throw error;
  }
}

/** The position of the first column with one of these labels, tried in order, or −1. */
export function findColumn(mtz: Mtz, ...labels: string[]): number {
  const names = mtz.columns.map(({ label }) => label.toUpperCase());
  return labels.map((label) => names.indexOf(label.toUpperCase())).find((at) => at >= 0) ?? -1;
}
