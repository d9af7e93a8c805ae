// Works out how a text table was saved: its separator, decimal mark, width and heading.
import { InputError } from '../../base/errors.js';
import { range, sum } from '../../numeric/linalg.js';
import { type Decimal, decimalOf, looksNumeric } from './cells.js';
import { type Heading, headingOf, loneHeaderIn, type RowPattern } from './header.js';
import { filled, isSkipped, type Separator, SEPARATORS, splitterFor } from './syntax.js';
import type { TableOptions } from './table.js';

const SAMPLED_LINES = 400;
const FEWEST_SAMPLED_LINES = 20;

export interface Dialect extends RowPattern, Heading {
  decimal: Decimal;
  /** A sample of the rows that have every cell. */
  wholeRows: string[][];
}

/** How a separator cuts the sampled lines. */
interface Trial {
  separator: Separator;
  /** The lines that hold numbers and have the commonest width. */
  rows: string[][];
  /** The digits that it leaves in numbers, so that cutting "1,5" in two gains nothing. */
  score: number;
}

function commonest(values: number[]): number {
  const counts = new Map<number, number>();
  for (const value of values) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1] || b[0] - a[0])[0]?.[0] ?? 0;
}

function trialOf(separator: Separator, sample: string[]): Trial {
  const all = sample.map(splitterFor(separator)).filter((cells) => cells.some(looksNumeric));
  const width = commonest(all.map((cells) => cells.length));
  const rows = all.filter((cells) => cells.length === width);
  // Rows may lack their last cells, so those of other widths count too, unless they were not cut at all.
  const counted = all.filter((cells) => cells.length === width || (cells.length > 1 && width > 1));
  const digits = sum(counted.flat().map((cell) => (looksNumeric(cell) ? cell.replace(/\D/g, '').length : 0)));
  // "1 234" may be one number, but not when no separator is in sight.
  return { separator, rows, score: width === 1 && separator !== 'space' ? digits - 0.5 : digits };
}

function sampleOf(lines: readonly string[]): string[] {
  const stride = Math.ceil(lines.length / SAMPLED_LINES);
  const spread = lines.filter((line, i) => i % stride === 0 && !isSkipped(line));
  if (stride === 1 || spread.length >= FEWEST_SAMPLED_LINES) return spread;
  return lines.filter((line) => !isSkipped(line)).slice(-SAMPLED_LINES);
}

function decimalIn(name: string, { separator, rows }: Trial, options: TableOptions): Decimal {
  const { decimal: proven, doubtful } = decimalOf(rows.flat());
  const decimal = options.decimal ?? proven;
  if (!decimal && doubtful && (doubtful.includes(',') || separator === 'semicolon'))
    throw new InputError(
      `${name}: "${doubtful}" could have a decimal mark or a mark of thousands. Give --decimal point or --decimal comma`,
    );
  return decimal ?? 'point';
}

function patternOf({ separator, rows }: Trial, sample: readonly string[]): RowPattern {
  const split = splitterFor(separator);
  const width = rows[0].length;
  const holdsNumbers = (place: number): boolean =>
    2 * rows.filter((cells) => looksNumeric(cells[place])).length > rows.length;
  const numeric = range(width).filter(holdsNumbers);
  const longer = sample
    .map(split)
    .filter((cells) => cells.length > width && numeric.every((place) => looksNumeric(cells[place])));
  const endsInASeparator = rows.every((cells) => cells[width - 1] === '');
  const firsts = rows.map(([cell]) => cell.trim());
  const isRowName = (cell: string): boolean => /^\d+$/.test(cell) || !numeric.includes(0);
  return {
    separator,
    split,
    width,
    numeric,
    endsInASeparator,
    // Two whole numbers about a comma are more likely one number.
    mayHaveRowNames:
      (width > 2 || separator !== 'comma') && firsts.every(isRowName) && new Set(firsts).size === firsts.length,
    longest: Math.max(width, ...longer.map(({ length }) => length)),
  };
}

/** The table is as wide as its longest rows that the header has names for, though most rows may be shorter. */
function withFullWidth(
  pattern: RowPattern,
  heading: Heading,
  lines: readonly string[],
  usual: string[][],
): Pick<Dialect, 'width' | 'wholeRows'> {
  const named = filled(heading.header ?? []).length;
  if (named <= pattern.width) return { width: pattern.width, wholeRows: usual };
  const rows = lines
    .slice(heading.first)
    .filter((line) => !isSkipped(line))
    .map(pattern.split);
  const longer = rows.filter(
    (cells) => cells.length > pattern.width && cells.length <= named && cells.some(looksNumeric),
  );
  const width = longer.reduce((most, { length }) => Math.max(most, length), pattern.width);
  return { width, wholeRows: rows.filter(({ length }) => length === width).slice(0, SAMPLED_LINES) };
}

/** Either end may lack its name, and each reading puts other values under all the names. */
function refuseShortHeader(name: string, { header = [], top }: Heading): never {
  const names = header.slice(1).join(',');
  throw new InputError(
    `${name}, line ${top + 1}: the header has one name fewer than the rows have values. If the first column names the rows, as R writes it, give --columns row,${names}; if the last has no name, give --columns ${names}`,
  );
}

function dialectWithoutRows(
  name: string,
  lines: readonly string[],
  separators: Separator[],
  wanted: readonly string[],
): Dialect {
  const found = loneHeaderIn(lines.slice(0, SAMPLED_LINES), separators, wanted);
  if (!found) throw new InputError(`${name}: it holds no rows of numbers`);
  const { separator, heading } = found;
  const width = heading.header?.length ?? 0;
  return {
    ...heading,
    separator,
    split: splitterFor(separator),
    width,
    longest: width,
    numeric: [],
    decimal: 'point',
    wholeRows: [],
  };
}

/** `wanted` are names that the user has mentioned, which tell a header from a title or a line of units. */
export function dialectOf(
  name: string,
  lines: readonly string[],
  options: TableOptions,
  wanted: readonly string[],
): Dialect {
  const sample = sampleOf(lines);
  const separators = options.separator ? [options.separator] : (Object.keys(SEPARATORS) as Separator[]);
  const trials = separators.map((separator) => trialOf(separator, sample));
  const best = trials.reduce((best, next) => (next.score > best.score ? next : best));
  if (best.rows.length === 0) return dialectWithoutRows(name, lines, separators, wanted);
  const dialectFrom = (trial: Trial): Dialect => {
    const pattern = patternOf(trial, sample);
    const decimal = decimalIn(name, trial, options);
    const heading = headingOf(name, lines, pattern, wanted);
    if (heading.isShifted && !options.columns) refuseShortHeader(name, heading);
    return { ...pattern, ...heading, ...withFullWidth(pattern, heading, lines, trial.rows), decimal };
  };

  // "1,5" on every line is two whole numbers or one with a decimal comma, and "1,5 2,5" is never cut at commas.
  const uncut = trials.find(({ separator }) => separator === 'space');
  if (best.separator !== 'comma' || !uncut || uncut.score < best.score) return dialectFrom(best);
  if (options.decimal !== 'comma') {
    const cut = dialectFrom(best);
    const hasPoints = options.decimal === 'point' || best.rows.flat().some((cell) => cell.includes('.'));
    if (cut.header || hasPoints || cut.width > 2) return cut;
  }
  const whole = dialectFrom(uncut);
  if (whole.header || options.decimal) return whole;
  throw new InputError(
    `${name}: "${best.rows[0].join()}" could be two numbers or one. Give --separator comma or --decimal comma`,
  );
}
