// What math.ts needs beyond arithmetic. A compiler with bit casts, such as AssemblyScript, replaces this file alone.

const view = new DataView(new ArrayBuffer(8));
const POWERS = new Float64Array(2046);
for (let i = 0; i < POWERS.length; i++) {
  view.setUint32(0, (i + 1) << 20);
  POWERS[i] = view.getFloat64(0);
}

/** 2^k for an integer k in [-1022, 1023]. */
export function twoTo(k: number): number {
  return POWERS[(k + 1022) | 0];
}

/** floor(log2 x) for a positive normal x. */
export function exponentOf(x: number): number {
  view.setFloat64(0, x);
  return (view.getUint16(0) >> 4) - 1023;
}

/** Element j of a table, and 0 before its start. */
export function elementAt(table: number[], j: number): number {
  return j < 0 ? 0 : table[j];
}

/** The nearest float32. */
export function single(x: number): number {
  return Math.fround(x);
}
