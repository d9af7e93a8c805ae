// Carries the data file's own columns into maps.mtz, in whatever indexing the model has settled.
import { isFreeColumn } from '../../crystal/free-flags.js';
import type { DataFile, ReflectionData } from '../reflections.js';
import { isCalculated } from './columns.js';
import type { Column, ReflectionTable } from './reflection-table.js';

/** The usual MTZ labels of mmCIF's items. */
// prettier-ignore
const MTZ_LABELS: Record<string, string> = {
  F_meas_au: 'FP', F_meas_sigma_au: 'SIGFP', F_meas: 'F', F_meas_sigma: 'SIGF',
  intensity_meas: 'IMEAN', intensity_sigma: 'SIGIMEAN', F_squared_meas: 'I', F_squared_sigma: 'SIGI',
  pdbx_F_plus: 'F(+)', pdbx_F_plus_sigma: 'SIGF(+)', pdbx_F_minus: 'F(-)', pdbx_F_minus_sigma: 'SIGF(-)',
  pdbx_I_plus: 'I(+)', pdbx_I_plus_sigma: 'SIGI(+)', pdbx_I_minus: 'I(-)', pdbx_I_minus_sigma: 'SIGI(-)',
};
/** Phases and Hendrickson–Lattman coefficients, which change with a reflection's indices. */
const PHASE_TYPES = 'PA';

/** Whether it describes an earlier model: a calculated amplitude, or the phase or weight that follows one. */
function isOfModel(columns: Column[], at: number): boolean {
  const { type } = columns[at];
  if ('FGJK'.includes(type)) return isCalculated(columns, columns[at]);
  if (type === 'P') return 'FG'.includes(columns[at - 1].type) && isOfModel(columns, at - 1);
  return type === 'W' && columns.some((other, i) => other.type === 'P' && isOfModel(columns, i));
}

/** All but the indices, the free flags, an earlier model's columns, and the `used` ones if those are FP and SIGFP. */
export function columnsToCarry({ columns }: ReflectionTable, used: readonly Column[]): DataFile['columns'] {
  const labelOf = ({ label }: Column): string => MTZ_LABELS[label] ?? label;
  const isWrittenAnyway = (column: Column): boolean => used.includes(column) && /^(SIG)?FP$/.test(labelOf(column));
  return columns
    .filter((column, at) => at >= 3 && !isFreeColumn(column) && !isOfModel(columns, at) && !isWrittenAnyway(column))
    .map((column) => ({ label: labelOf(column), type: column.type, values: column.values }));
}

/** The column of the other Friedel mate, or the same one. */
function mateColumn(columns: DataFile['columns'], at: number): number {
  const { label, type } = columns[at];
  const swapped = label.replace(/\([+-]\)/, (sign) => (sign === '(+)' ? '(-)' : '(+)'));
  const named = columns.findIndex((other) => other.label === swapped);
  if (swapped !== label && named >= 0) return named;
  if (!'GLKM'.includes(type)) return at;
  // Under other labels, the mates of one type take turns.
  const alike = [...columns.keys()].filter((i) => columns[i].type === type);
  return alike[alike.indexOf(at) ^ 1] ?? at;
}

/** With a value for each of the data's reflections, and under labels that are not `taken`. */
export function carriedColumns(
  { file, fileRow }: ReflectionData,
  taken: readonly string[],
): { label: string; type: string; values: Float32Array }[] {
  if (!file || !fileRow) return [];
  const labels = new Set(taken);
  const columns = file.columns.filter(({ type }) => file.asIndexed || !PHASE_TYPES.includes(type));
  const stored = columns.map((column) => column.values());
  return columns.map(({ label: given, type }, at) => {
    const mate = stored[mateColumn(columns, at)];
    // An anomalous difference changes its sign with its mates.
    const sign = type === 'D' ? -1 : 1;
    const values = new Float32Array(fileRow.length);
    for (let r = 0; r < values.length; r++)
      values[r] = fileRow[r] > 0 ? stored[at][fileRow[r] - 1] : sign * mate[-fileRow[r] - 1];
    let label = given;
    for (let n = 2; labels.has(label); n++) label = `${given}_${n}`;
    labels.add(label);
    return { label, type, values };
  });
}
