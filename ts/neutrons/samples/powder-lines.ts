// Lists of powder lines, and McStas's .laz and .lau files of them.
import { InputError } from '../../base/errors.js';
import { cos } from '../../numeric/math.js';
import { DEGREE } from '../../numeric/vec3.js';
import { parseTable } from '../text/table.js';
import { TURN } from '../units.js';

export interface PowderLine {
  /** 1/Å */
  q: number;
  /** Multiplicity times |F|², in barns. */
  strength: number;
  /** The standard deviation of Δd/d. */
  width?: number;
  /** Half the span over which Δd/d is spread evenly, as in MCViNE. */
  spread?: number;
}

/** With the columns that a sample's parameters may replace: a factor of the strength, and a strain in parts per million. */
export interface ListedLine extends PowderLine {
  debyeWaller?: number;
  strain?: number;
}

/** What the file does not say is undefined. */
export interface PowderFile {
  lines: ListedLine[];
  /** Å³: as stated, and from the cell's edges and angles. */
  volume?: number;
  cellVolume?: number;
  /** Formula units in the cell, and of one unit the mass (g/mol) and the cross sections (barns). */
  units?: number;
  weight?: number;
  absorption?: number;
  incoherent?: number;
  /** g/cm³ */
  density?: number;
  debyeWaller?: number;
  width?: number;
}

function volumeOf([a, b, c, ...angles]: number[]): number | undefined {
  const [x, y, z] = [0, 1, 2].map((i) => cos(angles[i] * DEGREE));
  return a * b * c * Math.sqrt(1 - x * x - y * y - z * z + 2 * x * y * z) || undefined;
}

export function parsePowderFile(text: string, path: string): PowderFile {
  const { rows, header } = parseTable(text, path);
  const column = (...names: string[]): ((row: number[]) => number) | undefined => {
    const [number] = header(...names.map((name) => `column_${name}`));
    if (number === undefined || number === 0) return undefined;
    if (rows[0].values[number - 1] === undefined)
      throw new InputError(`${path}: column_${names[0]} is ${number}, but there are ${rows[0].values.length} columns`);
    return (row) => row[number - 1];
  };
  const [j, d, q, inverse] = [column('j'), column('d'), column('q'), column('inv2d', '1/2d', 'sintheta/lambda')];
  const [f, f2, damping, width, strain] = [
    column('F'),
    column('F2'),
    column('DW'),
    column('Dd'),
    column('ppm', 'strain'),
  ];
  if (!j || !(d || q || inverse) || !(f || f2))
    throw new InputError(
      `${path}: the header must give "# column_j", "# column_d" (or column_q) and "# column_F" (or column_F2)`,
    );
  const all = rows
    .map(({ line, values }) => {
      const size = d ? TURN / d(values) : (q?.(values) ?? 2 * TURN * inverse!(values));
      const squared = f2 ? f2(values) : f!(values) * f!(values);
      if (size < 0 || squared < 0 || j(values) < 0)
        throw new InputError(`${path}, line ${line}: a spacing, multiplicity or |F|² is negative`);
      return { q: size, j: j(values), squared, values };
    })
    .filter((row) => row.q > 0 && row.q < Infinity && row.j > 0);
  // A Laue list has a row for each of the j equivalent reflections, so each row counts once. Friedel pairs show that it is one.
  const indices = ['h', 'k', 'l'].map((name, i) => column(name) ?? ((row: number[]) => row[i]));
  const keyOf = (row: number[], sign: number): string => indices.map((index) => sign * index(row) + 0).join();
  const listed = new Set(all.map(({ values }) => keyOf(values, 1)));
  if (all.filter(({ values }) => listed.has(keyOf(values, -1))).length > all.length / 2)
    for (const row of all) row.j = 1;
  const [volume = 1 / header('V_rho')[0] || undefined] = header('Vc', 'V_0');
  return {
    lines: all.map(({ q, j, squared, values }) => ({
      q,
      strength: j * squared,
      debyeWaller: damping && (damping(values) || 1),
      strain: strain?.(values),
      width: width?.(values),
    })),
    volume,
    cellVolume: volumeOf(header('CELL')),
    units: header('nb_atoms')[0] ?? header('multiplicity')[0],
    weight: header('weight')[0],
    absorption: header('sigma_abs', 'sigma_a')[0],
    incoherent: header('sigma_inc', 'sigma_i')[0],
    density: header('density')[0],
    debyeWaller: header('DW', 'Debye_Waller')[0],
    width: header('delta_d_d/d')[0],
  };
}
