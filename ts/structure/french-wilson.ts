// Amplitudes from intensities (French and Wilson, Acta Cryst. A34, 517, 1978), for files that have none. Reading needs
// no backend, so the posterior of kernels/diffraction/merging/amplitudes.cpp is tabulated here.
import { exp } from '../numeric/math.js';
import { interpolate, shellMeans, wilsonShells } from './shells.js';

const [LOWEST, HIGHEST, STEP] = [-20, 30, 0.125];

/** The mean and deviation of u = √(J/σ), whose posterior is exp(−(u² − h)²/2), times u if acentric. */
function integrate(h: number, centric: boolean): [number, number] {
  const [low, high] = [Math.sqrt(Math.max(h - 6, 0)), Math.sqrt(h + (h > 0 ? 6 : Math.sqrt(h * h + 36)))];
  let [total, first, second] = [0, 0, 0];
  for (let i = 0.5; i < 48; i++) {
    const u = low + ((high - low) * i) / 48;
    const density = exp(-0.5 * (u * u - h) * (u * u - h)) * (centric ? 1 : u);
    total += density;
    first += density * u;
    second += density * u * u;
  }
  return [first / total, Math.sqrt(second / total - (first * first) / (total * total))];
}

const tables: [number, number][][] = [[], []];

function posterior(h: number, centric: number): [number, number] {
  if (h >= HIGHEST) return [Math.sqrt(h) * (1 - (centric ? 0.375 : 0.125) / (h * h)), 0.5 / Math.sqrt(h)];
  // Far below zero only the width of the posterior changes.
  const shrink = h < LOWEST ? Math.sqrt(LOWEST / h) : 1;
  const place = (Math.max(h, LOWEST) - LOWEST) / STEP;
  const node = (i: number): [number, number] => (tables[centric][i] ??= integrate(LOWEST + i * STEP, centric > 0));
  const [a, b, share] = [node(Math.floor(place)), node(Math.floor(place) + 1), place % 1];
  return [shrink * (a[0] + share * (b[0] - a[0])), shrink * (a[1] + share * (b[1] - a[1]))];
}

/** Replaces intensities and their σ with amplitudes and theirs. One more than 4σ below zero becomes NaN. */
export function frenchWilson(
  values: Float32Array,
  sigma: Float32Array,
  s2: Float64Array,
  epsilon: Uint8Array,
  centric: Uint8Array,
): void {
  const shells = wilsonShells(s2);
  const noise = shellMeans(shells, sigma);
  const reduced = values.map((intensity, r) => intensity / epsilon[r]);
  const means = shellMeans(shells, reduced).map((mean, shell) => Math.max(mean, 0.05 * noise[shell], 1e-30));
  const expected = interpolate(shells, s2, means);
  for (let r = 0; r < values.length; r++) {
    if (!(sigma[r] > 0)) values[r] = Math.sqrt(Math.max(values[r], 0));
    else if (values[r] < -4 * sigma[r]) values[r] = NaN;
    else {
      const h = values[r] / sigma[r] - sigma[r] / (expected[r] * epsilon[r] * (1 + centric[r]));
      const [mean, deviation] = posterior(h, centric[r]);
      values[r] = mean * Math.sqrt(sigma[r]);
      sigma[r] = deviation * Math.sqrt(sigma[r]);
    }
  }
}
