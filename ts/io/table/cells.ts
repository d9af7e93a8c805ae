// Numbers as people and spreadsheets write them.

export type Decimal = 'point' | 'comma';

const PLAIN = /^[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]?\d+)?$/;
const MISSING = /^(|-+|[–—?.]|[+-]?nan|na|n\/a|n\.a\.|null|none|#n\/a|#name\?|#(div\/0|value|ref|num|null)!)$/i;
// Digits in threes, between spaces, apostrophes or the mark that is not the decimal one.
const GROUPED = {
  point: /^[+-]?[1-9]\d{0,2}([,'’\s]\d{3})+(\.\d*)?$/,
  comma: /^[+-]?[1-9]\d{0,2}([.'’\s]\d{3})+(,\d*)?$/,
};

export const isMissing = (cell: string): boolean => MISSING.test(cell.trim());

/** NaN for a missing value, and undefined for text. */
export function numberIn(cell: string, decimal: Decimal): number | undefined {
  if (decimal === 'point' && PLAIN.test(cell)) return Number(cell);
  let text = cell.trim().replaceAll('−', '-');
  if (MISSING.test(text)) return NaN;
  if (/^[+-]?inf(inity)?$/i.test(text)) return text[0] === '-' ? -Infinity : Infinity;
  if (/^(true|false)$/i.test(text)) return +(text.length === 4);
  if (GROUPED[decimal].test(text)) text = text.replace(decimal === 'point' ? /[,'’\s]/g : /[.'’\s]/g, '');
  if (decimal === 'comma') text = text.includes('.') ? '' : text.replace(',', '.');
  // Fortran writes its exponents with a D.
  text = text.replace(/(?<=[\d.])[dD](?=[+-]?\d+$)/, 'e');
  return PLAIN.test(text) ? Number(text) : undefined;
}

/** Whether it is a number under either decimal mark. */
export const looksNumeric = (cell: string): boolean =>
  !isMissing(cell) && (numberIn(cell, 'point') ?? numberIn(cell, 'comma')) !== undefined;

/** The mark that these cells prove, if any; or else a cell such as "1,234" that reads differently under each. */
export function decimalOf(cells: Iterable<string>): { decimal?: Decimal; doubtful?: string } {
  const votes = { point: 0, comma: 0 };
  let doubtful: string | undefined;
  for (const cell of cells) {
    const [point, comma] = [numberIn(cell, 'point'), numberIn(cell, 'comma')];
    if (Object.is(point, comma)) continue;
    if (point === undefined || comma === undefined) votes[comma === undefined ? 'point' : 'comma']++;
    else doubtful ??= cell;
  }
  return votes.point + votes.comma > 0 ? { decimal: votes.comma > votes.point ? 'comma' : 'point' } : { doubtful };
}
