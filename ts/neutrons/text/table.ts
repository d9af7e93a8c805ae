// McStas's data files: rows of numbers, under comment lines that hold named values.
import { InputError } from '../../base/errors.js';

export interface Table {
  rows: { line: number; values: number[] }[];
  /** The numbers after the first of these words to open a comment line. */
  header(...names: string[]): number[];
}

const NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)([ed][+-]?\d+)?$/i;
const numberOf = (word: string): number => (NUMBER.test(word) ? Number(word.replace(/d/i, 'e')) : NaN);

export function parseTable(text: string, path: string): Table {
  const [comments, rows]: [string[][], Table['rows']] = [[], []];
  text.split(/\r\n?|\n/).forEach((content, i) => {
    const comment = /^\s*[#%;/]+(.*)/.exec(content)?.[1];
    if (comment !== undefined) return void comments.push(comment.trim().split(/[\s=:]+/));
    const data = content.replace(/#.*/, '').trim();
    if (data === '') return;
    // Commas separate only where nothing else does, so that a decimal comma is never read as two numbers.
    const words = data.split(/[^,\s]\s+[^,\s]|;/.test(data) ? /[\s;]+/ : /\s*,\s*/);
    const bad = words.find((word) => !Number.isFinite(numberOf(word)));
    if (bad !== undefined) throw new InputError(`${path}, line ${i + 1}: "${bad.slice(0, 40)}" is not a number`);
    if (words.length !== (rows[0]?.values ?? words).length)
      throw new InputError(
        `${path}, line ${i + 1}: has ${words.length} numbers, but the first row has ${rows[0].values.length}`,
      );
    rows.push({ line: i + 1, values: words.map(numberOf) });
  });
  if (rows.length === 0) throw new InputError(`${path}: has no rows of numbers`);
  return {
    rows,
    header(...names) {
      const named = comments.filter(([first, second]) => names.includes(first) && /^[-+.\d]/.test(second));
      if (named.length === 0) return [];
      const values = named[0].slice(1).map(numberOf);
      if (Number.isNaN(values[0]))
        throw new InputError(`${path}: "${named[0][1]}" after ${named[0][0]} is not a number`);
      return values;
    },
  };
}
