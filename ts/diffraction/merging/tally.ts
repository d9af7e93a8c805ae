// The fixed-point sums of kernels/diffraction/merging/tally.hpp, as numbers.

const ONE = 1 << 20;
const WORD = 0x100000000;

/** Adds tallies exactly, by halves of each word, so that the totals do not depend on how the data were split. */
export function totalsOf(...tallies: BigInt64Array[]): Float64Array {
  const words = tallies.map(({ buffer, byteOffset, length }) => new Int32Array(buffer, byteOffset, 2 * length));
  const totals = new Float64Array(tallies[0].length);
  for (let bin = 0; bin < totals.length; bin++) {
    let low = 0;
    let high = 0;
    for (const halves of words) {
      low += halves[2 * bin] >>> 0;
      high += halves[2 * bin + 1];
    }
    totals[bin] = (high * WORD + low) / ONE;
  }
  return totals;
}
