// The parts of one line of a text table: comments, separators and quotes.
import { dsvFormat } from 'd3-dsv';

// In order of preference where two read the rows equally well.
export const SEPARATORS = { tab: '\t', semicolon: ';', bar: '|', comma: ',', space: ' ' };
export type Separator = keyof typeof SEPARATORS;
export type Splitter = (line: string) => string[];

// A spreadsheet's errors start with # too.
export const COMMENT = /^\s*"?(#(?!N\/A|NAME\?|(?:DIV\/0|VALUE|REF|NUM|NULL)!)|%|!|\/\/)+/;
// Blank lines, rules such as "-----", Markdown's fences, and the byte that ends a file from DOS.
// eslint-disable-next-line no-control-regex
const BLANK = /^([\s,;|"=+:_\x1a-]*|```\w*)$/;
// Every control character but white space, the end of a file from DOS and the escape that colours a log.
// eslint-disable-next-line no-control-regex
const BINARY = /[\x00-\x08\x0e-\x19\x1c-\x1f]/;

export const isBlank = (line: string): boolean => BLANK.test(line);
export const isSkipped = (line: string): boolean => BLANK.test(line) || COMMENT.test(line);
export const isBinary = (text: string): boolean => BINARY.test(text);

function splitAtSpaces(line: string): string[] {
  const cells = line.replace(/\s#.*/, '').match(/"[^"]*"|\S+/g) ?? [];
  return cells.map((cell) => cell.replace(/^"(.*)"$/, '$1'));
}

export function splitterFor(separator: Separator): Splitter {
  if (separator === 'space') return splitAtSpaces;
  const mark = SEPARATORS[separator];
  const format = dsvFormat(mark);
  const beforeQuote = new RegExp(`(^|[${mark}]) +"`, 'g');
  const afterQuote = new RegExp(`" +(?=[${mark}])`, 'g');
  const quoted = '"(?:[^"]|"")*"';
  // The parser would take whatever follows a closing quote for a separator.
  const textAfterQuote = new RegExp(`^(?:(?:${quoted}|[^"${mark}][^${mark}]*)?[${mark}])*${quoted}[^"${mark}]`);
  return (line) => {
    if (!line.includes('"')) return line.split(mark);
    const tidy = line
      .replace(/(?<! ) +$/, '')
      .replace(beforeQuote, '$1"')
      .replace(afterQuote, '"');
    return textAfterQuote.test(tidy) ? line.split(mark) : format.parseRows(tidy)[0];
  };
}

/** The cells without the empty ones at the end. */
export const filled = (cells: readonly string[]): string[] =>
  cells.slice(0, cells.findLastIndex((cell) => cell.trim() !== '') + 1);
