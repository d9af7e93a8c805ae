/** Rows as lines for a terminal, in columns set to the right. With `namesFirst`, the first is set to the left. */
export function alignedText(rows: readonly (readonly string[])[], { namesFirst = false } = {}): string[] {
  const widths = rows[0].map((_, i) => rows.reduce((most, row) => Math.max(most, row[i].length), 0));
  return rows.map((row) =>
    row.map((cell, i) => (namesFirst && i === 0 ? cell.padEnd(widths[i]) : cell.padStart(widths[i]))).join('  '),
  );
}
