// Works out how a text table was saved: its separator, decimal mark, header and first row.
import { dsvFormat } from 'd3-dsv';
import { InputError } from '../../runtime/errors.js';
import { range } from '../../runtime/linalg.js';
import { type Decimal, decimalOf, isMissing, looksNumeric } from './cells.js';
import type { TableOptions } from './table.js';

// In order of preference where two read the rows equally well.
export const SEPARATORS = { tab: '\t', semicolon: ';', bar: '|', comma: ',', space: ' ' };
type Separator = keyof typeof SEPARATORS;
const SAMPLED_LINES = 400;

export interface Dialect {
  separator: Separator;
  split(line: string): string[];
  decimal: Decimal;
  width: number;
  /** The first line of data, from 0. */
  first: number;
  header?: string[];
}

// A spreadsheet's errors start with # too.
const COMMENT = /^\s*"?(#(?!N\/A|NAME\?|(?:DIV\/0|VALUE|REF|NUM|NULL)!)|%|!|\/\/)+/;
/** Blank lines, comments, and rules such as "-----". */
export const isSkipped = (line: string): boolean => /^([\s,;|"=+:_-]*|```\w*)$/.test(line) || COMMENT.test(line);

function splitter(separator: Separator): (line: string) => string[] {
  const mark = SEPARATORS[separator];
  const format = dsvFormat(mark);
  if (separator === 'space')
    return (line) =>
      (line.replace(/\s#.*/, '').match(/"[^"]*"|\S+/g) ?? []).map((cell) => cell.replace(/^"(.*)"$/, '$1'));
  const beforeQuote = new RegExp(`(^|[${mark}]) +"`, 'g');
  const afterQuote = new RegExp(`" +(?=[${mark}])`, 'g');
  return (line) =>
    line.includes('"')
      ? format.parseRows(line.trimEnd().replace(beforeQuote, '$1"').replace(afterQuote, '"'))[0]
      : line.split(mark);
}

function commonest(values: number[]): number {
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0] ?? 0;
}

/** The cells without the empty ones at the end. */
const filled = (cells: string[]): string[] => cells.slice(0, cells.findLastIndex((cell) => cell.trim() !== '') + 1);

/** The rows that hold numbers, and how well the separator explains them. */
function trial(separator: Separator, sample: string[]): { separator: Separator; rows: string[][]; score: number } {
  const all = sample.map(splitter(separator)).filter((cells) => cells.some(looksNumeric));
  const width = commonest(all.map((cells) => cells.length));
  const rows = all.filter((cells) => cells.length === width);
  // Characters in numbers, so that cutting "1,5" in two gains nothing.
  const inNumbers = (cell: string): number => (looksNumeric(cell) ? cell.replace(/\D/g, '').length : 0);
  const score = rows.flat().reduce((sum, cell) => sum + inNumbers(cell), 0);
  // "1 234" may be one number, but not when no separator is in sight.
  return { separator, rows, score: width === 1 && separator !== 'space' ? score - 0.5 : score };
}

/** The names in a line above the data, if it could be their header. */
function namesIn(line: string, separator: Separator, width: number): string[] | undefined {
  const bare = COMMENT.test(line) && !/^\s*"/.test(line) ? line.replace(COMMENT, '') : line;
  const spaced = bare.trim().replace(/^\S+:\s+/, '');
  // Names may hold single spaces, or have their units after them.
  const readings =
    separator === 'space'
      ? [splitter('space')(bare), spaced.split(/\s+/), spaced.split(/\s{2,}|\t/), spaced.split(/\s+(?![[(])/)]
      : [splitter(separator)(bare)];
  if (separator === 'space' && width === 1) readings.push([bare]);
  const fitting =
    readings.find((names) => names.length === width) ?? (readings[0].length > width ? readings[0] : undefined);
  return fitting?.some((name) => name.trim() !== '' && !looksNumeric(name))
    ? fitting.map((name) => name.trim())
    : undefined;
}

function headerOf(
  above: string[],
  separator: Separator,
  width: number,
  wanted: readonly string[],
): string[] | undefined {
  const candidates = above
    .slice(-SAMPLED_LINES)
    .reverse()
    .map((line) => namesIn(line, separator, width))
    .filter((names) => names !== undefined);
  const lowered = new Set(wanted.map((name) => name.toLowerCase()));
  // A line of prose may hold a wanted word, but has more words than the table has columns.
  const merit = (names: string[]): number =>
    filled(names).length > width + 2 ? -1 : names.filter((name) => lowered.has(name.toLowerCase())).length;
  const best = candidates.reduce<string[] | undefined>(
    (best, names) => (!best || merit(names) > merit(best) ? names : best),
    undefined,
  );
  return best && merit(best) >= 0 ? best : undefined;
}

/** The first row of data: it follows any preamble, which may itself hold a few lines that look like data. */
function firstRow(
  lines: readonly string[],
  split: Dialect['split'],
  width: number,
  numeric: number[],
  spaced: boolean,
): number {
  let first = -1;
  let [clean, others, afterText] = [0, 0, true];
  for (let i = 0; i < lines.length && clean < SAMPLED_LINES; i++) {
    if (isSkipped(lines[i])) continue;
    const cells = split(lines[i]);
    const numbers = (numeric.length > 0 ? numeric.map((j) => cells[j] ?? '') : cells).filter(looksNumeric).length;
    const texts = numeric.filter((j) => !isMissing(cells[j] ?? '') && !looksNumeric(cells[j])).length;
    const fits = spaced
      ? cells.length === width
      : filled(cells).length <= width && (numbers > 1 || cells.length >= width);
    // One bad cell leaves a row of data, which the reader then refuses; so a header is mostly text.
    const isData = fits && numbers > 0 && numbers >= texts;
    if (isData && (first < 0 || (afterText && others > clean))) [first, clean, others] = [i, 0, 0];
    if (isData && texts === 0) clean++;
    else others++;
    afterText = !isData;
  }
  return Math.max(first, 0);
}

/** `wanted` are names that the user has mentioned, which tell a header from a title or a row of units. */
export function dialectOf(
  name: string,
  lines: readonly string[],
  options: TableOptions,
  wanted: readonly string[],
): Dialect {
  const stride = Math.ceil(lines.length / SAMPLED_LINES);
  let sample = lines.filter((line, i) => i % stride === 0 && !isSkipped(line));
  if (stride > 1 && sample.length < 20) sample = lines.filter((line) => !isSkipped(line)).slice(-SAMPLED_LINES);
  const candidates = options.separator ? [options.separator] : (Object.keys(SEPARATORS) as Separator[]);
  const trials = candidates.map((separator) => trial(separator, sample));
  const best = trials.reduce((best, next) => (next.score > best.score ? next : best));
  if (best.rows.length === 0) throw new InputError(`${name}: it holds no rows of numbers`);
  const dialect = (separator: Separator, rows: string[][]): Dialect => {
    const [split, width] = [splitter(separator), rows[0].length];
    const numeric = range(width).filter((j) => 2 * rows.filter((cells) => looksNumeric(cells[j])).length > rows.length);
    const first = firstRow(lines, split, width, numeric, separator === 'space');
    const { decimal: proven, doubtful } = decimalOf(rows.flat());
    let decimal = options.decimal ?? proven;
    if (!decimal && doubtful && (doubtful.includes(',') || separator === 'semicolon'))
      throw new InputError(
        `${name}: "${doubtful}" could have a decimal mark or a mark of thousands. Give --decimal point or --decimal comma`,
      );
    decimal ??= 'point';
    return {
      separator,
      split,
      decimal,
      width,
      first,
      header: headerOf(lines.slice(0, first), separator, width, wanted),
    };
  };

  // "1,5" on every line is two whole numbers or one with a decimal comma, and "1,5 2,5" is never cut at commas.
  const whole = trials.find(({ separator }) => separator === 'space');
  if (best.separator !== 'comma' || !whole || whole.score < best.score || options.separator)
    return dialect(best.separator, best.rows);
  const cut = options.decimal === 'comma' ? undefined : dialect('comma', best.rows);
  if (
    cut &&
    (cut.header || options.decimal === 'point' || cut.width > 2 || best.rows.flat().some((cell) => cell.includes('.')))
  )
    return cut;
  const uncut = dialect('space', whole.rows);
  if (uncut.header || options.decimal) return uncut;
  throw new InputError(
    `${name}: "${best.rows[0].join()}" could be two numbers or one. Give --separator comma or --decimal comma`,
  );
}
