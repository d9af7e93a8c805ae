// Lists of powder lines: McStas's .laz and .lau files, and the plain form of MCViNE's peaks.py.
import { InputError } from '../../runtime/errors.js';
import { cos } from '../../runtime/math.js';
import { DEGREE } from '../../runtime/vec3.js';
import { expressionsOf, quantityOf, real } from '../text/expression.js';
import { parseTable } from '../text/table.js';
import { TURN } from '../units.js';

export interface PowderLine {
  /** 1/Å */
  q: number;
  /** Multiplicity times |F|², in barns. */
  strength: number;
  /** The standard deviation of Δd/d. */
  width?: number;
}

/** What the file does not say is undefined. */
export interface PowderFile {
  lines: PowderLine[];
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
      const size = d ? TURN / d(values) : q ? q(values) : 2 * TURN * inverse!(values);
      const squared = f2 ? f2(values) : f!(values) * f!(values);
      if (size < 0 || squared < 0 || j(values) < 0)
        throw new InputError(`${path}, line ${line}: a spacing, multiplicity or |F|² is negative`);
      return { q: size * (1 - 1e-6 * (strain?.(values) ?? 0)), j: j(values), squared, values };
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
      strength: j * squared * (damping?.(values) || 1),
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
  };
}

/** The Python is read, not run: it may hold Peak(…) calls with keywords, and assignments of numbers. */
export function parsePeaks(text: string, path: string): PowderFile {
  const [lines, names]: [PowderLine[], Map<string, number>] = [[], new Map()];
  text.split(/\r\n?|\n/).forEach((content, i) => {
    const place = `${path}, line ${i + 1}`;
    const value = (formula: string): number =>
      quantityOf(expressionsOf(formula, place, 'mcvine')[0], (name) =>
        names.has(name) ? real(names.get(name)!) : undefined,
      ).value;
    const rest = content.replace(/#.*/, '').replace(/Peak\(([^()]*)\)\s*,?/g, (_, inner: string) => {
      const given = Object.fromEntries(inner.split(',').map((pair) => pair.split('=').map((part) => part.trim())));
      lines.push({ q: value(given.q ?? ''), strength: value(given.multiplicity ?? '') * value(given.F_squared ?? '') });
      return '';
    });
    if (/^\s*(from \S+ import Peak|class cross_sections:|(peaks\s*=\s*\[)?\s*\]?)\s*$/.test(rest)) return;
    const [, name, formula] = /^\s*(\w+)\s*=(.*)$/.exec(rest) ?? [];
    if (!name) throw new InputError(`${place}: only Peak(…) and assignments of numbers are supported`);
    names.set(name, value(formula));
  });
  if (lines.length === 0) throw new InputError(`${path}: has no Peak(…)`);
  return { lines, cellVolume: names.get('unitcell_volume'), units: 1, absorption: names.get('abs') };
}
