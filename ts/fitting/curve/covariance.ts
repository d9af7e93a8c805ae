// The covariance matrix of a curve's data.
import { InputError } from '../../base/errors.js';
import { type FileSystem, memorySource } from '../../base/source.js';
import { readFile, readText } from '../../io/compression.js';
import { decimalOf, numberIn } from '../../io/table/cells.js';
import { isNpy } from '../../io/table/npy-header.js';
import { npyTable } from '../../io/table/npy.js';
import { isSkipped } from '../../io/table/syntax.js';
import { range } from '../../numeric/linalg.js';
import { cholesky } from '../../numeric/matrix.js';
import type { Rows } from '../model/rows.js';

/** Every number in the file, in order. Lines without any, such as a header, are passed over. */
async function numbersIn(files: FileSystem, path: string): Promise<number[]> {
  const bytes = await readFile(files, path);
  if (isNpy(bytes)) {
    const table = await npyTable(memorySource(path, bytes));
    return (await table.read(range(table.names.length), new Set())).flatMap(({ values }) => [...values]);
  }
  const lines = (await readText(files, path)).split(/\r\n?|\n/).map((line) => (isSkipped(line) ? '' : line));
  const cellsOf = (line: string, marks: RegExp): string[] => line.split(marks).filter((cell) => cell !== '');
  const sample = lines
    .filter((line) => line !== '')
    .slice(-200)
    .flatMap((line) => cellsOf(line, /[\s;|"]+/));
  const decimal = sample.every((cell) => numberIn(cell, 'comma') !== undefined || !/\d[.,]/.test(cell))
    ? (decimalOf(sample).decimal ?? 'point')
    : 'point';
  const numbers: number[] = [];
  lines.forEach((line, i) => {
    const values = cellsOf(line, decimal === 'comma' ? /[\s;|"]+/ : /[\s;|",]+/).map((cell) => numberIn(cell, decimal));
    if (values.every(Number.isFinite)) for (const value of values) numbers.push(value as number);
    else if (numbers.length > 0)
      throw new InputError(`${path}, line ${i + 1}: a covariance matrix holds only finite numbers`);
  });
  return numbers;
}

/**
 * L⁻¹ as [column][row], with L·Lᵀ the file's matrix plus the squares of `sigmas`: it makes residuals independent.
 * The file has a row and a column for each row of the table, and may start with their number.
 */
export async function whiteningOf(
  files: FileSystem,
  path: string,
  { count, account: { read: total }, kept }: Rows,
  sigmas?: Float64Array,
): Promise<{ whitening: Float64Array; errors: Float64Array }> {
  let numbers = await numbersIn(files, path);
  if (numbers.length === total * total + 1 && numbers[0] === total) numbers = numbers.slice(1);
  if (numbers.length !== total * total)
    throw new InputError(
      `${path}: it has ${numbers.length} numbers, but the ${total} rows of the data need ${total} × ${total}`,
    );
  const places = kept ?? range(count);
  const at = (i: number, j: number): number =>
    numbers[places[i] * total + places[j]] + (i === j && sigmas ? sigmas[i] * sigmas[i] : 0);
  const matrix = range(count).map((i) =>
    Float64Array.from({ length: i + 1 }, (_, j) => {
      // Printed matrices are symmetric only to their last digit.
      if (Math.abs(at(i, j) - at(j, i)) > 1e-4 * Math.sqrt(at(i, i) * at(j, j)))
        throw new InputError(`${path}: it is not symmetric: compare row ${places[i] + 1}, column ${places[j] + 1}`);
      return (at(i, j) + at(j, i)) / 2;
    }),
  );
  const lower = cholesky(matrix, 1e-13);
  if (!lower)
    throw new InputError(
      `${path}: the matrix is not positive definite${sigmas ? '' : '. If it holds only systematic errors, give --sigma too'}`,
    );
  const whitening = new Float64Array(count * count);
  for (let j = 0; j < count; j++) {
    const column = whitening.subarray(j * count, (j + 1) * count);
    for (let i = j; i < count; i++) {
      const row = lower[i];
      let rest = +(i === j);
      for (let k = j; k < i; k++) rest -= row[k] * column[k];
      column[i] = rest / row[i];
    }
  }
  return { whitening, errors: Float64Array.from(matrix, (row, i) => Math.sqrt(row[i])) };
}
