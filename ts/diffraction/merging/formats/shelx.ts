// SHELX's HKLF 4 reflections, and the instructions that give their cell and symmetry.
import { InputError } from '../../../base/errors.js';
import { column, encodeLines, mapped } from '../../../io/text-lines.js';
import { determinant } from '../../../numeric/vec3.js';
import type { Products } from './products.js';
import type { Unmerged } from './unmerged-mtz.js';

/** What F8.2 holds. Negative values have one digit fewer. */
const LARGEST = 99_999;

export function writeShelx(
  { together: { set }, dataSets, result }: Products,
  unmerged: Unmerged,
): Record<string, Uint8Array> {
  if (dataSets.length > 1)
    set.job.context.warn(
      'shelx.hkl holds all the wavelengths, told apart only by its last column, which is the sweep.',
    );
  let greatest = 0;
  for (const { hkl, intensity, sigma } of unmerged.rows()) {
    if (hkl.some((index) => Math.abs(index) > 999))
      throw new InputError(`SHELX's format has no room for the index ${hkl.join(' ')}`);
    greatest = Math.max(greatest, intensity, -10.01 * intensity, sigma);
  }
  const factor = LARGEST / greatest;
  const line = (hkl: readonly number[], intensity: number, sigma: number, batch: number): string =>
    hkl.map((index) => column(index, 4)).join('') + column(intensity, 8, 2) + column(sigma, 8, 2) + column(batch, 4);
  const rows = mapped(unmerged.rows(), (row) =>
    line(row.hkl, factor * row.intensity, Math.max(0.01, factor * row.sigma), Math.min(999, row.sweep + 1)),
  );

  // A positive LATT adds an inversion at the origin, and so half of the operators.
  const { group, cell } = set.setting;
  const operators = group.operators.slice(1, group.primitiveOperators);
  const centric = operators.some(({ triplet }) => triplet === '-x,-y,-z');
  const instructions = [
    `TITL isobit in ${group.name}`,
    `CELL ${dataSets[0].wavelength.toFixed(5)} ${cell.map((value) => value.toFixed(4)).join(' ')}`,
    `ZERR ${group.operators.length} ${result.cellErrors?.map((error) => error.toFixed(4)).join(' ') ?? '0 0 0 0 0 0'}`,
    `LATT ${(centric ? 1 : -1) * ('PIRFABC'.indexOf(group.centring) + 1)}`,
    ...operators
      .filter(({ rotation }) => !centric || determinant(rotation) > 0)
      .map(({ triplet }) => `SYMM ${triplet.toUpperCase()}`),
    'REM Give the contents of the cell in SFAC and UNIT.',
    'SFAC C H N O',
    'UNIT 0 0 0 0',
    'HKLF 4',
    'END',
  ];
  return { 'shelx.hkl': encodeLines(rows, [line([0, 0, 0], 0, 0, 0)]), 'shelx.ins': encodeLines(instructions) };
}
