import { findColumn, readMtz } from '#dist/crystal/mtz.js';

/** The values of some columns, for each row of an MTZ file. */
export async function rowsOf(bytes, labels) {
  const mtz = await readMtz(bytes, 'test.mtz');
  const [columns, width] = [labels.map((label) => findColumn(mtz, label)), mtz.columns.length];
  return Array.from({ length: mtz.data.length / width }, (_, row) =>
    columns.map((column) => mtz.data[row * width + column]),
  );
}
