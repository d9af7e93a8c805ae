// What stands above a text table's rows: a title, the header and its units. Every line below those is a row or a comment.
import { InputError } from '../../base/errors.js';
import { isMissing, looksNumeric } from './cells.js';
import { COMMENT, filled, isBlank, isSkipped, type Separator, type Splitter, splitterFor } from './syntax.js';

/** How many lines above the first row may be the header. */
const MOST_CANDIDATES = 400;
/** A line with more names than this beyond the table's width is prose. */
const MOST_SURPLUS_NAMES = 2;
/** As a number starts, and a unit such as "1/s" or "10^3 m" does not. */
const START_OF_A_NUMBER = /^\s*(?!1\/|10\s?(\^|\*\*|-\d+ )|1e[+-]?\d+ )[-+−]?[.,]?\d/;

const QUOTED_NAMES = /^("[^"]*"[\s,;]?)+$/;

/** What most rows look like. */
export interface RowPattern {
  separator: Separator;
  split: Splitter;
  width: number;
  /** The most cells that any row has. */
  longest: number;
  endsInASeparator?: boolean;
  /** Whether the first column is different texts, or different whole numbers, as the names of R's rows are. */
  mayHaveRowNames?: boolean;
  /** The places that hold numbers. */
  numeric: readonly number[];
}

export interface Heading {
  header?: string[];
  /** Set if the header lacks one name, and nothing but the first column's cells says that it is theirs. */
  isShifted?: boolean;
  /** The cells of the lines between the header and the rows, such as units. */
  units: string[][];
  /** The line where the header starts, or else the rows. All lines count from 0. */
  top: number;
  /** The line where the rows start. */
  first: number;
}

interface Candidate {
  line: number;
  names: string[];
  isShifted?: boolean;
  /** How many of its names the user has mentioned. */
  mentions: number;
}

/** A row with nothing wrong in it. */
export function isWholeRow(line: string, { split, width, numeric }: RowPattern): boolean {
  if (isSkipped(line)) return false;
  const cells = split(line);
  if (cells.length < width || filled(cells).length > width) return false;
  const due = numeric.map((place) => cells[place]);
  return cells.some(looksNumeric) && due.every((cell) => looksNumeric(cell) || isMissing(cell));
}

/** A row, or what a fault may have left of one. The reader accepts or refuses it, so it is never taken for a title. */
function resemblesRow(line: string, { split, width, numeric }: RowPattern): boolean {
  if (isSkipped(line)) return false;
  const cells = split(line);
  const due = cells.filter((cell, place) => numeric.includes(place) && !isMissing(cell));
  const hasRowWidth = cells.length >= width && filled(cells).length <= width;
  if (hasRowWidth)
    return 2 * due.filter((cell) => START_OF_A_NUMBER.test(cell) || looksNumeric(cell)).length >= due.length;
  const numbers = cells.filter(looksNumeric).length;
  const startsAlike = looksNumeric(cells[0] ?? '') === numeric.includes(0);
  return startsAlike && numbers > 0 && 2 * numbers >= Math.min(filled(cells).length, 2 * numeric.length);
}

function isUnits(line: string, { split }: RowPattern): boolean {
  const cells = split(line);
  return !cells.every(isMissing) && !cells.some((cell) => START_OF_A_NUMBER.test(cell) || looksNumeric(cell));
}

/** The ways to cut a header into names. Between spaces, a name may hold single spaces or have its unit after it. */
function readingsOf(line: string, { separator, split, width }: RowPattern): string[][] {
  const isCommented = COMMENT.test(line) && !/^\s*"/.test(line);
  const bare = isCommented ? line.replace(COMMENT, '') : line;
  if (separator !== 'space') return [split(bare)];
  const unlabelled = bare.trim().replace(/^\S+:\s+/, '');
  const readings = [split(bare), ...[/\s+/, /\s{2,}|\t/, /\s+(?![[(])/].map((gap) => unlabelled.split(gap))];
  return width === 1 ? [...readings, [bare]] : readings;
}

/** The names in a line, if it could be the header. */
function namesIn(line: string, pattern: RowPattern): string[] | undefined {
  const { separator, width, numeric } = pattern;
  const readings = readingsOf(line, pattern);
  // R's write.table gives no name to the first column, which holds the rows' names. By default it quotes the others.
  const lacksOne = readings[0].length === width - 1 && !pattern.endsInASeparator;
  if (lacksOne && QUOTED_NAMES.test(line.trim())) return ['', ...readings[0]];
  // Rows may end in a separator that the header lacks.
  const fewest = separator === 'space' || numeric.includes(width - 1) || width < 3 ? width : width - 1;
  const names = readings.find(({ length }) => length === width) ?? readings[0];
  if (names.length < fewest || filled(names).length > Math.max(width + MOST_SURPLUS_NAMES, pattern.longest))
    return undefined;
  const hasName = names.some((name) => name.trim() !== '' && !looksNumeric(name));
  return hasName ? names.map((name) => name.trim()) : undefined;
}

/** The names in a line, if it could be a header that R wrote without quotes. */
function namesAfterRowNames(
  line: string,
  { split, width, mayHaveRowNames, endsInASeparator }: RowPattern,
): string[] | undefined {
  const names = split(line).map((name) => name.trim());
  const fits = mayHaveRowNames && !endsInASeparator && !isSkipped(line) && names.length === width - 1;
  return fits ? ['', ...names] : undefined;
}

function candidatesIn(
  lines: readonly string[],
  from: number,
  to: number,
  pattern: RowPattern,
  wanted: readonly string[],
): Candidate[] {
  const mentioned = new Set(wanted.map((name) => name.toLowerCase()));
  const isMentioned = (name: string): boolean =>
    [name, name.split(/[[(]/, 1)[0].trimEnd()].some((form) => form !== '' && mentioned.has(form.toLowerCase()));
  const candidates: Candidate[] = [];
  for (let line = Math.max(from, 0); line < Math.min(to, lines.length); line++) {
    if (isBlank(lines[line]) || isWholeRow(lines[line], pattern)) continue;
    const plain = namesIn(lines[line], pattern);
    const shifted = plain?.length === pattern.width ? undefined : namesAfterRowNames(lines[line], pattern);
    const isShifted = shifted?.some(isMentioned);
    const names = isShifted ? shifted : plain;
    if (names) candidates.push({ line, names, isShifted, mentions: names.filter(isMentioned).length });
  }
  return candidates;
}

/** The one with most mentions, and of those the lowest in the file. */
const bestOf = (candidates: readonly Candidate[]): Candidate | undefined =>
  candidates.toSorted((a, b) => b.mentions - a.mentions || b.line - a.line)[0];

function headingUnder(header: Candidate, lines: readonly string[], pattern: RowPattern): Heading {
  const units: string[][] = [];
  let first = header.line + 1;
  for (; first < lines.length && (isSkipped(lines[first]) || isUnits(lines[first], pattern)); first++)
    if (!isSkipped(lines[first])) units.push(pattern.split(lines[first]).map((cell) => cell.trim()));
  return { header: header.names, isShifted: header.isShifted, units, top: header.line, first };
}

/** Rows just above a header are no title: a sort has moved the header, or files were joined without the first's. */
function refuseRowsAbove(name: string, top: number, lines: readonly string[], pattern: RowPattern): void {
  const above = lines.slice(0, top).flatMap((line, index) => (isSkipped(line) ? [] : [index]));
  const rows = above.slice(above.findLastIndex((index) => !isWholeRow(lines[index], pattern)) + 1);
  if (rows.length > 1 || rows[0] === top - 1)
    throw new InputError(
      `${name}, line ${rows[0] + 1}: it is a row, but stands above the header in line ${top + 1}. Move it, or start it with #`,
    );
}

function chooseHeader(lines: readonly string[], pattern: RowPattern, wanted: readonly string[]): Candidate | undefined {
  const wholeRow = lines.findIndex((line) => isWholeRow(line, pattern));
  const end = wholeRow < 0 ? lines.length : wholeRow;
  const above = candidatesIn(lines, end - MOST_CANDIDATES, end, pattern, wanted);
  const wordy = above.filter(({ line }) => !resemblesRow(lines[line], pattern));
  // A header may be mostly numbers, as in "x,2020,2021". So may a damaged row, which has the true header above it.
  const hasPlainHeader = wordy.some(
    ({ line, mentions }) => mentions > 0 || (!isSkipped(lines[line]) && line === end - 2),
  );
  const best = bestOf(hasPlainHeader ? wordy : above.filter((each) => wordy.includes(each) || each.mentions > 0));
  if (best && best.mentions > 0) return best;

  // A preamble may hold lines that look like rows.
  const below = candidatesIn(lines, end, end + MOST_CANDIDATES, pattern, wanted);
  const named = below.find(
    ({ line, mentions }) => mentions > 0 && !isSkipped(lines[line]) && !resemblesRow(lines[line], pattern),
  );
  if (named) return named;

  // Nothing that the user said confirms it, so its place must: rows follow it, and none comes before it.
  return wordy.findLast((candidate) => {
    const { first } = headingUnder(candidate, lines, pattern);
    const followsRow = lines.slice(0, candidate.line).findLast((line) => !isSkipped(line));
    const isAmongRows =
      followsRow !== undefined && looksNumeric(pattern.split(followsRow)[0] ?? '') && resemblesRow(followsRow, pattern);
    return first < lines.length && resemblesRow(lines[first], pattern) && !isAmongRows;
  });
}

/** `wanted` are names that the user has mentioned, which tell a header from a title or a line of units. */
export function headingOf(
  name: string,
  lines: readonly string[],
  pattern: RowPattern,
  wanted: readonly string[],
): Heading {
  const header = chooseHeader(lines, pattern, wanted);
  if (header) {
    refuseRowsAbove(name, header.line, lines, pattern);
    return headingUnder(header, lines, pattern);
  }
  const first = Math.max(
    lines.findIndex((line) => resemblesRow(line, pattern)),
    0,
  );
  const cells = pattern.split(lines[first]);
  const text = pattern.numeric
    .map((place) => cells[place] ?? '')
    .find((cell) => !looksNumeric(cell) && !isMissing(cell));
  if (text !== undefined)
    throw new InputError(
      `${name}, line ${first + 1}: with "${text.slice(0, 60)}" among numbers, it could be a header or a row. Use its names, or start it with #`,
    );
  return { units: [], top: first, first };
}

/** Of a table without rows: the line that holds most of the mentioned names. */
export function loneHeaderIn(
  lines: readonly string[],
  separators: readonly Separator[],
  wanted: readonly string[],
): { separator: Separator; heading: Heading } | undefined {
  const options = separators.flatMap((separator) => {
    const split = splitterFor(separator);
    return lines.flatMap((text, line) => {
      const pattern = { separator, split, width: split(text).length, longest: 0, numeric: [] };
      return candidatesIn(lines, line, line + 1, pattern, wanted).map((candidate) => ({ ...candidate, separator }));
    });
  });
  const best = options.toSorted((a, b) => b.mentions - a.mentions || a.line - b.line)[0];
  if (!best || best.mentions === 0) return undefined;
  return {
    separator: best.separator,
    heading: { header: best.names, units: [], top: best.line, first: best.line + 1 },
  };
}
