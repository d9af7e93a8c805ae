// Monitors' tables, read from isobit's and McStas's files and from the references, and their agreement.

const rowsOf = (text) =>
  text
    .split('\n')
    .filter((line) => /^[-\d]/.test(line))
    .map((line) => line.trim().split(/[ ,]+/).map(Number));

/** A table in McStas's format, as [intensity, error, count] for each bin. The first axis runs fastest. */
export function binsOf(file) {
  const text = Buffer.from(file).toString();
  if (text.includes('# type: array_1d')) return rowsOf(text).map((row) => row.slice(1, 4));
  const values = rowsOf(text).flat();
  const count = values.length / 3;
  return values.slice(0, count).map((intensity, i) => [intensity, values[count + i], values[2 * count + i]]);
}

/** The same of a reference's CSV file, which leaves out the empty bins of two axes. */
export function referenceBinsOf(text, axes) {
  if (axes.length === 1) return rowsOf(text).map((row) => row.slice(1));
  const bins = Array.from({ length: axes[0].bins * axes[1].bins }, () => [0, 0, 0]);
  for (const [i, j, ...values] of rowsOf(text)) bins[j * axes[0].bins + i] = values;
  return bins;
}

export const totalOf = (bins) =>
  bins.reduce(([sum, error, count], bin) => [sum + bin[0], Math.hypot(error, bin[1]), count + bin[2]], [0, 0, 0]);

/** The difference of two [intensity, error], in combined standard errors. */
export const zOf = (ours, theirs) => (ours[0] - theirs[0]) / Math.hypot(ours[1], theirs[1]);

/** χ² per bin, over the bins with 100 rays or more on both sides. */
export function chiSquareOf(ours, theirs) {
  const zs = ours.flatMap((bin, i) => (Math.min(bin[2], theirs[i][2]) >= 100 ? [zOf(bin, theirs[i])] : []));
  return { chi2: zs.reduce((sum, z) => sum + z * z, 0) / zs.length, bins: zs.length };
}
