// Text tables of plain and odd rows, and numbers to write.
import * as declared from '../../io/table/engines.js';
import type { Random } from '../../numeric/random.js';
import { type Case, withCases } from '../run-cases.js';

type RowsCase = Case<{ separator: number; mark: number }, { text: 'u8'; targets: 'i32'; isText: 'i32' }>;

const ODD_CELLS = ['', 'NA', '.', '1e', '"7"', ' "a', '#', 'é', '9007199254740993', '1e-300', '1e99999', '1 2'];
const TEXTS = ['GG', '"a b"', '', 'x'.repeat(700)];

export function rowsCases(random: Random): RowsCase[] {
  const pick = (list: readonly string[]): string => list[random.integer(list.length)];
  const digits = (most: number): string =>
    Array.from({ length: 1 + random.integer(most) }, () => random.integer(10)).join('');
  const table = (separator: string, mark: string, rows: number): RowsCase => {
    const exponent = (): string => pick(['', '', `e${random.integer(500) - 250}`, 'E+03']);
    const number = (): string => `${pick(['', '-', '+', ' '])}${digits(6)}${mark}${digits(18)}${exponent()}`;
    const cell = (usual: string): string => (random.integer(30) === 0 ? pick(ODD_CELLS) : usual);
    const row = (): string => [number(), pick(TEXTS), digits(3), pick(TEXTS), number()].map(cell).join(separator);
    const text = Array.from({ length: rows }, () => row() + pick(['\n', '\n', '\r\n', '\r', '\n\n'])).join('');
    return {
      params: { separator: separator.charCodeAt(0), mark: mark.charCodeAt(0) },
      inputs: {
        text: new TextEncoder().encode(text),
        targets: Int32Array.of(2, -1, 0, 3, 1),
        isText: Int32Array.of(0, 0, 0, 1),
      },
    };
  };
  return [table(',', '.', 1), table(',', '.', 700), table(';', ',', 90), table('\t', '.', 90), table(' ', '.', 90)];
}

export function writeRowsCases(random: Random): Case<object, { values: 'f64'; decimals: 'i32' }>[] {
  const edges = [0, -0, NaN, Infinity, -Infinity, Number.MIN_VALUE, Number.MAX_VALUE, 1e21, 1e23, 1e-7, -0.5, 0.0625];
  const anyBits = new Float64Array(Uint8Array.from({ length: 8 * 600 }, () => random.integer(256)).buffer);
  const usual = Float64Array.from({ length: 900 }, () => 100 * random.normal());
  const columns: [Float64Array, number[]][] = [
    [new Float64Array(0), [-1]],
    [Float64Array.of(...edges, ...edges), [-1, 3]],
    [anyBits, [-1, -1, 2]],
    [usual, [-1, 0, 4, 9]],
  ];
  return columns.map(([values, decimals]) => ({ params: {}, inputs: { values, decimals: Int32Array.from(decimals) } }));
}

export const tableEngines = [
  withCases(declared.rowsEngine, rowsCases),
  withCases(declared.writeRowsEngine, writeRowsCases),
];
