// Scattering factors as sums of Gaussians, and shorter sums that do as well up to a resolution (Agarwal, Acta Cryst.
// A34, 791, 1978). Drawing an atom costs in proportion to their number.
import { callGemmi } from '../crystal/gemmi.js';
import { range, square } from '../numeric/linalg.js';
import { exp } from '../numeric/math.js';
import { solvePositive } from '../numeric/matrix.js';
import { atomicNumber } from './elements.js';
import type { Dispersion } from './result-schemas.js';

export type Radiation = 'x-ray' | 'neutron' | 'electron';

/** The numbers of an element: a1…a5 and b1…b5. A constant term has a b of zero. */
const GAUSSIANS = 5;
const ROW = 2 * GAUSSIANS;
const CARBON = 6;
const SAMPLES = 12;
/** In ångströms. Beyond it few elements can spare a Gaussian, and the samples would miss errors. */
const FINEST = 0.8;
/** The b, in Å², from which sums of one, two and three Gaussians are fitted. */
const STARTS = [[12], [5, 32], [1.5, 13, 45]];

/** The row of deuterium in the table for neutrons. */
export const DEUTERIUM = 0;

const NAMES: Record<Radiation, RegExp> = { 'x-ray': /x-?ray/i, neutron: /neutron/i, electron: /electron(?! micro)/i };

/** In a file's words on its experiment, such as `NEUTRON DIFFRACTION`. */
export const radiationsNamedIn = (text: string): Radiation[] =>
  (Object.keys(NAMES) as Radiation[]).filter((radiation) => NAMES[radiation].test(text));

const tables: Partial<Record<Radiation, Float32Array>> = {};

/** A row for each atomic number, of the neutral atom: in electrons for X-rays, Å for electrons and fm for neutrons. */
export function formFactors(radiation: Radiation = 'x-ray'): Float32Array {
  tables[radiation] ??= new Float32Array(callGemmi('formFactors', radiation).attachment.buffer);
  return tables[radiation];
}

/** At 1/d² = `s2`. */
export function formFactorAt(factors: Float32Array, element: number, s2: number): number {
  let total = 0;
  for (let g = ROW * element; g < ROW * element + GAUSSIANS; g++)
    total += factors[g] * exp((-factors[g + GAUSSIANS] * s2) / 4);
  return total;
}

interface Samples {
  /** 1/4d² */
  x: number[];
  f: number[];
  /** The error allowed. */
  allowed: number[];
}

/** By Gauss–Newton steps. Gives the a and then the b, or nothing if no step meets the samples. */
function fitGaussians({ x, f, allowed }: Samples, widths: number[]): number[] | undefined {
  const [count, size] = [widths.length, 2 * widths.length];
  const p = [...widths.map(() => f[0] / count), ...widths];
  const slopes = new Float64Array(size);
  for (let step = 0; step < 3 + 3 * count; step++) {
    const [normal, right] = [new Float64Array(size * size), new Float64Array(size)];
    let worst = 0;
    for (let i = 0; i < x.length; i++) {
      let residual = f[i] / allowed[i];
      for (let g = 0; g < count; g++) {
        slopes[g] = exp(-p[count + g] * x[i]) / allowed[i];
        slopes[count + g] = -x[i] * p[g] * slopes[g];
        residual -= p[g] * slopes[g];
      }
      worst = Math.max(worst, Math.abs(residual));
      for (let a = 0; a < size; a++) {
        right[a] += slopes[a] * residual;
        for (let b = 0; b <= a; b++) normal[a * size + b] += slopes[a] * slopes[b] * (a === b ? 1 + 1e-9 : 1);
      }
    }
    if (worst <= 1) return p;
    const change = solvePositive(normal, right);
    if (!change) return undefined;
    // Every a and b stays positive.
    const share = Math.min(1, ...p.map((value, i) => (change[i] < 0 ? (-0.7 * value) / change[i] : 1)));
    change.forEach((value, i) => (p[i] += share * value));
  }
  return undefined;
}

/**
 * A table in which each of `elements` has as few Gaussians as keep within `tolerance` of its form factor, or of
 * carbon's if that is larger, up to `dMin`.
 */
export function shortFormFactors(
  elements: Uint8Array,
  dMin: number,
  tolerance: number,
  radiation?: Radiation,
): Float32Array {
  const full = formFactors(radiation);
  // A nucleus has one constant term.
  if (dMin < FINEST || radiation === 'neutron') return full;
  const short = full.slice();
  // Closer at the ends, where errors gather.
  const s2 = range(SAMPLES)
    .map((i) => i / (SAMPLES - 1))
    .map((t) => (t * t * (3 - 2 * t)) / square(dMin));
  const least = s2.map((value) => formFactorAt(full, CARBON, value));
  for (const element of new Set(elements)) {
    const f = s2.map((value) => formFactorAt(full, element, value));
    const allowed = f.map((value, i) => tolerance * Math.max(value, least[i]));
    const samples = { x: s2.map((value) => value / 4), f, allowed };
    const p = STARTS.reduce<number[] | undefined>((found, start) => found ?? fitGaussians(samples, start), undefined);
    if (!p) continue;
    short.fill(0, ROW * element, ROW * (element + 1));
    short.set(p.slice(0, p.length / 2), ROW * element);
    short.set(p.slice(p.length / 2), ROW * element + GAUSSIANS);
  }
  return short;
}

/** A table for X-rays with f′ added to the constant terms, which stand last. */
export function withDispersion(table: Float32Array, dispersion: readonly Dispersion[] = []): Float32Array {
  const corrected = dispersion.length ? table.slice() : table;
  for (const { element, real } of dispersion) corrected[ROW * atomicNumber(element) + GAUSSIANS - 1] += real;
  return corrected;
}

/** A table in which each element scatters only its f″. */
export function imaginaryFormFactors(dispersion: readonly Dispersion[]): Float32Array {
  const terms = dispersion.map(({ element, imaginary }) => ({ element, real: imaginary, imaginary }));
  return withDispersion(new Float32Array(formFactors().length), terms);
}
