// Random counts.
import { log } from '../../numeric/math.js';
import type { Random } from '../../numeric/random.js';

function logFactorial(k: number): number {
  if (k < 16) return k < 2 ? 0 : log(k) + logFactorial(k - 1);
  const inverse = 1 / (k * k);
  return (k + 0.5) * log(k) - k + 0.9189385332046728 + (1 / 12 - inverse * (1 / 360 - inverse / 1260)) / k;
}

/** By waiting times for a small mean, and otherwise by Hörmann's transformed rejection (doi:10.1016/0167-6687(93)90997-4). */
export function poisson(random: Random, mean: number): number {
  if (!(mean >= 10)) {
    let count = 0;
    for (let time = -log(random.uniform()); time < mean; time -= log(random.uniform())) count++;
    return count;
  }
  const b = 0.931 + 2.53 * Math.sqrt(mean);
  const a = -0.059 + 0.02483 * b;
  const [scale, sure] = [1.1239 + 1.1328 / (b - 3.4), 0.9277 - 3.6224 / (b - 2)];
  for (;;) {
    const [u, v] = [random.uniform() - 0.5, random.uniform()];
    const margin = 0.5 - Math.abs(u);
    const k = Math.floor(((2 * a) / margin + b) * u + mean + 0.43);
    if (margin >= 0.07 && v <= sure) return k;
    if (k < 0 || (margin < 0.013 && v > margin)) continue;
    if (log((v * scale) / (a / (margin * margin) + b)) <= k * log(mean) - mean - logFactorial(k)) return k;
  }
}

/** Walker's alias table: take any cell, keep it with its `chance`, and otherwise take its `alias`. */
export function aliasTable(masses: Float64Array): { chance: Float64Array; alias: Float64Array } {
  const mean = masses.reduce((sum, mass) => sum + mass, 0) / masses.length;
  const chance = masses.map((mass) => mass / mean);
  const alias = masses.map((_, cell) => cell);
  const [light, heavy]: number[][] = [[], []];
  chance.forEach((share, cell) => (share < 1 ? light : heavy).push(cell));
  while (light.length > 0 && heavy.length > 0) {
    const [small, large] = [light.pop() as number, heavy[heavy.length - 1]];
    alias[small] = large;
    chance[large] -= 1 - chance[small];
    if (chance[large] < 1) light.push(heavy.pop() as number);
  }
  return { chance, alias };
}
