// MTZ files. gemmi parses the header; the rows never enter its memory.
import { InputError } from '../base/errors.js';
import { memorySource, type ByteSource } from '../base/source.js';
import type { Vec3 } from '../numeric/vec3.js';
import { callGemmi } from './gemmi.js';
import {
  findSpaceGroup,
  spaceGroupOfOperators,
  suitsCell,
  type SpaceGroup,
  type SymmetryOperator,
} from './space-group.js';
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
  /** For writing: the name of the project and the crystal, where data sets share one. */
  crystal?: string;
  cell: UnitCell;
  /** Zero where unknown. */
  wavelength: number;
}

export interface MtzBatch {
  number: number;
  ints: Int32Array;
  floats: Float32Array;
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
  /** The positions of H, K and L among the columns. */
  indices: Vec3;
  datasets: MtzDataset[];
  /** None in a merged file. */
  batches: MtzBatch[];
  history: string[];
  /** Row by row. NaN is a missing value. */
  data: Float32Array;
}

/** A file whose rows are still to be read. They start at `MTZ_PREAMBLE`. */
export interface OpenMtz extends Omit<Mtz, 'data'> {
  rows: number;
  bigEndian: boolean;
  /** The number that stands for a missing value, in an old file that does not use NaN. */
  missing: number | null;
}

type Header = Omit<OpenMtz, 'spaceGroup' | 'bigEndian' | 'batches' | 'indices'> & {
  groupName: string;
  batches: [number: number, ints: number, floats: number][];
};

/** The bytes before the first row. */
export const MTZ_PREAMBLE = 80;
/** Room for a million batch headers. */
const LONGEST_HEADER = 1 << 30;

export const isMtz = (bytes: Uint8Array): boolean => String.fromCharCode(...bytes.subarray(0, 4)) === 'MTZ ';

/** gemmi gives a cube of 1 Å for a missing cell. */
const isGiven = (cell: UnitCell): boolean => isUnitCell(cell) && cell[0] !== 1;

function batchesOf(sizes: Header['batches'], words: DataView, bigEndian: boolean): MtzBatch[] {
  const { buffer } = words;
  for (let at = 0; bigEndian && at < buffer.byteLength; at += 4) words.setInt32(at, words.getInt32(at), true);
  let end = 0;
  return sizes.map(([number, ints, floats]) => {
    end += 4 * (ints + floats);
    return {
      number,
      ints: new Int32Array(buffer, end - 4 * (ints + floats), ints),
      floats: new Float32Array(buffer, end - 4 * floats, floats),
    };
  });
}

/** By their labels, or else the three columns of the type H in their order. */
function indexColumns(columns: MtzColumn[]): Vec3 {
  const typed = [...columns.keys()].filter((at) => columns[at].type === 'H');
  const named = ['H', 'K', 'L'].flatMap((label) => typed.find((at) => columns[at].label.toUpperCase() === label) ?? []);
  const [h, k, l] = named.length === 3 ? named : typed;
  if (l === undefined) throw new InputError('it lacks the three columns of Miller indices');
  return [h, k, l];
}

async function parse(source: ByteSource): Promise<OpenMtz> {
  const start = await source.read(0, Math.min(source.size, MTZ_PREAMBLE));
  if (!isMtz(start)) throw new InputError(source.size ? "it does not start with 'MTZ '" : 'it is empty');
  const cutShort = new InputError(`it ends after ${source.size} bytes, before the end of its header`);
  if (start.length < MTZ_PREAMBLE) throw cutShort;
  const view = new DataView(start.buffer, start.byteOffset, start.length);
  // The machine stamp's first half-byte is the format of the reals: 1 and 4 are IEEE's, and 0 is unset.
  if ([2, 3, 5].includes(start[8] >> 4)) throw new InputError('its numbers are in the format of a VAX, Cray or Convex');
  const bigEndian = start[9] >> 4 === 1;
  const word = view.getInt32(4, !bigEndian);
  const headerStart = 4 * ((word === -1 ? Number(view.getBigInt64(12, !bigEndian)) : word) - 1);
  if (headerStart < MTZ_PREAMBLE)
    throw new InputError('its header position is not set, as in a file that was never closed');
  if (headerStart >= source.size) throw cutShort;
  const records = await source.read(headerStart, Math.min(source.size - headerStart, LONGEST_HEADER));
  if (!/MTZENDOFHEADERS/i.test(new TextDecoder().decode(records.slice(-(1 << 20))))) throw cutShort;

  const { reply, attachment } = callGemmi<Header>('mtzHeader', records);
  const { groupName, batches, ...header } = reply;
  const rowBytes = 4 * header.columns.length;
  if (header.rows < 0 || MTZ_PREAMBLE + header.rows * rowBytes > headerStart)
    throw new InputError(`its header counts ${header.rows} rows, more than the file holds`);
  const indices = indexColumns(header.columns);
  const cell = [header.cell, ...header.datasets.map((dataset) => dataset.cell)].find(isGiven);
  if (!cell) throw new InputError('it has no valid unit cell');
  const triplets = header.operators.map(({ triplet }) => triplet);
  const spaceGroup =
    (triplets.length && (await spaceGroupOfOperators(triplets))) || (await findSpaceGroup(groupName, cell));
  return {
    ...header,
    indices,
    cell,
    spaceGroup,
    operators: triplets.length ? header.operators : spaceGroup.operators,
    bigEndian,
    batches: batchesOf(batches, attachment, bigEndian),
  };
}

export async function openMtz(source: ByteSource): Promise<OpenMtz> {
  try {
    return await parse(source);
  } catch (error) {
    if (error instanceof InputError) throw new InputError(`${source.name}: not a usable MTZ file: ${error.message}`);
    throw error;
  }
}

/** `name` is for messages. */
export async function readMtz(bytes: Uint8Array, name: string): Promise<Mtz> {
  const { rows, bigEndian, missing, ...header } = await openMtz(memorySource(name, bytes));
  const view = new DataView(bytes.buffer, bytes.byteOffset + MTZ_PREAMBLE);
  const data = new Float32Array(rows * header.columns.length);
  new Uint8Array(data.buffer).set(bytes.subarray(MTZ_PREAMBLE, MTZ_PREAMBLE + data.byteLength));
  for (let i = 0; (bigEndian || missing !== null) && i < data.length; i++) {
    const value = view.getFloat32(4 * i, !bigEndian);
    data[i] = value === missing ? NaN : value;
  }
  return { ...header, data };
}

/** That of the column's own crystal. The file's overall cell is only its first crystal's, and stands in for a bad one. */
export function cellOfColumn({ cell, spaceGroup, columns, datasets }: Omit<Mtz, 'data'>, column: number): UnitCell {
  const own = datasets.find(({ id }) => id === columns[column].dataset)?.cell;
  return own && isGiven(own) && suitsCell(spaceGroup, own) ? own : cell;
}

/** The position of the first column with one of these labels, tried in order, or −1. */
export function findColumn(mtz: Pick<Mtz, 'columns'>, ...labels: string[]): number {
  const names = mtz.columns.map(({ label }) => label.toUpperCase());
  return labels.map((label) => names.indexOf(label.toUpperCase())).find((at) => at >= 0) ?? -1;
}
