// The columns of a merged MTZ, structure-factor mmCIF or SCALEPACK file, typed as MTZ types them.
import { InputError } from '../../base/errors.js';
import { memorySource } from '../../base/source.js';
import { cifCell, cifSpaceGroup } from '../../crystal/cif.js';
import { MTZ_PREAMBLE, cellOfColumn, isMtz, openMtz, readMtz } from '../../crystal/mtz.js';
import { findSpaceGroup, spaceGroupOfOperators, type SpaceGroup } from '../../crystal/space-group.js';
import { isUnitCell, type UnitCell } from '../../crystal/unit-cell.js';
import { cifNumber, decodeText, isCif, parseCif, type CifBlock } from '../../io/cif.js';
import { radiationsNamedIn, type Radiation } from '../form-factors.js';
import { isScalepack, scalepackTable, isUnmergedScalepack } from './scalepack.js';

export interface Column {
  label: string;
  /** CCP4's letter. */
  type: string;
  /** Of an MTZ file's column. Labels need be unique only within a data set, and each has its own crystal's cell. */
  dataset?: { name: string; cell: UnitCell; wavelength: number };
  /** NaN is a missing value. */
  values(): Float32Array;
}

export interface ReflectionTable {
  name: string;
  /** A structure-factor mmCIF may leave both to the model's file. */
  cell?: UnitCell;
  spaceGroup?: SpaceGroup;
  rows: number;
  /** The first three are the indices. */
  columns: Column[];
  /** In ångströms; zero where unknown. */
  wavelength: number;
  /** If the file states it. */
  radiation?: Radiation;
  /** The rows that the file itself says not to use. */
  rejected?: Uint8Array;
  notes: string[];
}

/** `_refln.status` is read as a column of flags. */
export const STATUS = { label: 'status', free: 0, work: 1 };

/** MTZ has no record for the radiation, so isobit names it in a line of the history that starts so. */
export const RADIATION_LINE = 'Radiation: ';

// prettier-ignore
const REFLN_TYPES = {
  index_h: 'H', index_k: 'H', index_l: 'H', pdbx_r_free_flag: 'I',
  F_meas_au: 'F', F_meas_sigma_au: 'Q', F_meas: 'F', F_meas_sigma: 'Q',
  intensity_meas: 'J', intensity_sigma: 'Q', F_squared_meas: 'J', F_squared_sigma: 'Q',
  pdbx_F_plus: 'G', pdbx_F_plus_sigma: 'L', pdbx_F_minus: 'G', pdbx_F_minus_sigma: 'L',
  pdbx_I_plus: 'K', pdbx_I_plus_sigma: 'M', pdbx_I_minus: 'K', pdbx_I_minus_sigma: 'M',
  F_calc: 'F', F_calc_au: 'F', pdbx_FWT: 'F', pdbx_DELFWT: 'F',
};

function strided(data: Float32Array, first: number, stride: number): Float32Array {
  const values = new Float32Array(data.length / stride);
  for (let r = 0; r < values.length; r++) values[r] = data[r * stride + first];
  return values;
}

async function mtzTable(bytes: Uint8Array, name: string): Promise<ReflectionTable> {
  const mtz = await openMtz(memorySource(name, bytes));
  const { cell, spaceGroup, columns, datasets, batches, indices, history, title, rows, bigEndian, missing } = mtz;
  if (batches.length || columns.some(({ type }) => type === 'B'))
    throw new InputError(`${name}: these reflections are unmerged. Run \`isobit merge\` on them first.`);
  const inPlace = !bigEndian && missing === null && bytes.byteOffset % 4 === 0;
  const data = inPlace
    ? new Float32Array(bytes.buffer, bytes.byteOffset + MTZ_PREAMBLE, rows * columns.length)
    : (await readMtz(bytes, name)).data;
  const valuesOf = (at: number): Float32Array => strided(data, at, columns.length);
  const columnAt = (at: number): Column => {
    const { label, type, dataset } = columns[at];
    const { name = '', wavelength = 0 } = datasets.find(({ id }) => id === dataset) ?? {};
    return { label, type, dataset: { name, wavelength, cell: cellOfColumn(mtz, at) }, values: () => valuesOf(at) };
  };
  const stated = history.find((line) => line.startsWith(RADIATION_LINE)) ?? /neutron/i.exec(title)?.[0] ?? '';
  return {
    name,
    cell,
    spaceGroup,
    rows,
    columns: [...indices, ...[...columns.keys()].filter((at) => !indices.includes(at))].map(columnAt),
    wavelength: datasets.find(({ wavelength }) => wavelength > 0)?.wavelength ?? 0,
    radiation: radiationsNamedIn(stated)[0],
    notes: [],
  };
}

async function groupOf(block: CifBlock, cell: UnitCell | undefined, name: string): Promise<SpaceGroup | undefined> {
  const symbol = cifSpaceGroup(block);
  const triplets = [
    ...block.table('symmetry_equiv').column('pos_as_xyz'),
    ...block.table('space_group_symop').column('operation_xyz'),
  ];
  try {
    if (symbol) return await findSpaceGroup(symbol, cell);
    return triplets.length ? await spaceGroupOfOperators(triplets.map((triplet) => triplet ?? '')) : undefined;
  } catch (error) {
    throw error instanceof InputError ? new InputError(`${name}: ${error.message}`) : error;
  }
}

async function cifTable(text: string, name: string): Promise<ReflectionTable> {
  const blocks = parseCif(text, name);
  const [block, ...others] = blocks.filter((candidate) => candidate.table('refln').rows);
  if (!block) {
    const has = (category: string): boolean => blocks.some((other) => other.table(category).rows);
    const hint = has('atom_site')
      ? ' It holds atoms: is it the model?'
      : has('diffrn_refln')
        ? ' It holds only unmerged ones.'
        : '';
    throw new InputError(`${name}: no merged reflections (_refln).${hint}`);
  }
  const table = block.table('refln');
  const valuesOf = (label: string): Float32Array =>
    Float32Array.from(table.column(label), (value, r) => {
      const number = cifNumber(value);
      if (value === undefined || !Number.isNaN(number)) return number;
      throw new InputError(
        `${name}: row ${r + 1} of _refln (from line ${table.line}): ${label} is '${value}', not a number`,
      );
    });
  const columns = Object.entries(REFLN_TYPES)
    .filter(([label]) => table.column(label).some((value) => value !== undefined))
    .map(([label, type]): Column => ({ label, type, values: () => valuesOf(label) }));
  if (columns[2]?.type !== 'H') throw new InputError(`${name}: _refln lacks index_h, index_k or index_l`);
  const status = table.column('status').map((value) => value?.toLowerCase());
  if (status.includes('f')) {
    const values = (): Float32Array =>
      Float32Array.from(status, (value) => (value === 'f' ? STATUS.free : STATUS.work));
    columns.splice(3, 0, { label: STATUS.label, type: 'I', values });
  }
  // Later blocks often leave the cell and the group to the first.
  const cell = [block, ...blocks].map(cifCell).find(isUnitCell) as UnitCell | undefined;
  const stated = [
    block.value('diffrn_radiation', 'pdbx_scattering_type', 'probe'),
    block.value('exptl', 'method'),
    /neutron/i.exec(block.value('diffrn', 'details') ?? '')?.[0],
  ];
  const [radiation, ...further] = radiationsNamedIn(stated.join(' '));
  return {
    name,
    cell,
    wavelength: cifNumber(block.value('diffrn_radiation_wavelength', 'wavelength')) || 0,
    radiation: further.length ? undefined : radiation,
    spaceGroup: (await groupOf(block, cell, name)) ?? (await groupOf(blocks[0], cell, name)),
    rows: table.rows,
    columns,
    rejected: status.includes('o')
      ? Uint8Array.from(status, (value = 'o') => Number(/^[xhl<]$/.test(value)))
      : undefined,
    notes: others.length
      ? [`${name} has ${others.length + 1} blocks of reflections; the first, ${block.name}, is used`]
      : [],
  };
}

export async function readReflectionTable(bytes: Uint8Array, name: string): Promise<ReflectionTable> {
  if (isMtz(bytes)) return mtzTable(bytes, name);
  const text = decodeText(bytes);
  if (isCif(text)) return cifTable(text, name);
  if (isScalepack(text)) return { name, ...(await scalepackTable(text, name)), wavelength: 0, notes: [] };
  if (isUnmergedScalepack(text))
    throw new InputError(
      `${name}: this SCALEPACK file is unmerged, and gives no cell. Have SCALEPACK write the merged one.`,
    );
  const hint = !bytes.length
    ? ' It is empty.'
    : /^(ATOM {2}|HETATM)/m.test(text)
      ? ' It holds atoms: is it the model?'
      : '';
  throw new InputError(`${name}: neither an MTZ file, a structure-factor mmCIF nor a SCALEPACK file.${hint}`);
}
