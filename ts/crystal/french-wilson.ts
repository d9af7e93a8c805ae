// Amplitudes from intensities without a backend. The method is in kernels/crystal/french_wilson.hpp.
import { callGemmi } from './gemmi.js';

export interface Intensities {
  intensity: Float32Array;
  sigma: Float32Array;
  /** The mean intensity at each reflection's resolution, times its ε. */
  expected: Float64Array;
  centric: Uint8Array;
}

/** Both are NaN for an intensity that has no σ, or is more than 4σ below zero. */
export function frenchWilson({
  intensity,
  sigma,
  expected,
  centric,
}: Intensities): Record<'amplitude' | 'sigma', Float32Array> {
  const rows = new Float32Array(4 * intensity.length);
  for (let r = 0; r < intensity.length; r++) {
    rows[4 * r] = intensity[r];
    rows[4 * r + 1] = sigma[r];
    rows[4 * r + 2] = expected[r];
    rows[4 * r + 3] = centric[r];
  }
  const pairs = new Float32Array(callGemmi('amplitudes', new Uint8Array(rows.buffer)).attachment.buffer);
  return { amplitude: intensity.map((_, r) => pairs[2 * r]), sigma: intensity.map((_, r) => pairs[2 * r + 1]) };
}
