// Pseudo-translations: where the contents of the cell nearly repeat after a half or a third of a lattice vector, the
// reflections that an exact repeat would extinguish are systematically weak.
import { range, square, sum } from '../../../numeric/linalg.js';
import { type Vec3, apply, dot, inverse, transpose } from '../../../numeric/vec3.js';
import { MERGED } from '../engines.js';
import type { Merged, WilsonCurve } from '../merged.js';
import type { PseudoTranslation } from '../result-schemas.js';
import type { Setting } from '../setting.js';
import type { Lattice } from './lattice.js';

export interface WeakClass {
  /** Takes the indices as given to a number that is a multiple of `period` for the strong reflections. */
  form: Vec3;
  period: number;
  /** The mean intensity of the weak reflections over that of the strong ones, and the standard error of that. */
  strength: number;
  error: number;
}

/** A class counts as weak below this strength: a Patterson peak of half the origin's. */
const WEAK = 1 / 3;
/** A class is absent if it is within this many standard errors of zero, and as many below this strength. */
const ABSENT = { errors: 3, strength: 0.01 };
/** Weak intensities scatter by about this much of the mean, so no measurement has more weight than that gives. */
const WEAK_SCATTER = 0.05;
const LEAST_REFLECTIONS = 40;
const MOST_REFLECTIONS = 2000;
const MOST_CLASSES = 3;

interface Sample {
  index: Vec3;
  /** In units of the mean intensity at its resolution. */
  intensity: number;
  weight: number;
}

function sampleOf(merged: Merged, setting: Setting, wilson: WilsonCurve): Sample[] {
  const toGiven = inverse(setting.change);
  const noiseAt = (inverseDSquared: number): number => {
    const shell = wilson.shells.find((own) => own.inverseDSquared >= inverseDSquared) ?? wilson.shells.at(-1)!;
    return 1 / Math.max(shell.signal, 0.01);
  };
  const samples: Sample[] = [];
  // Neighbouring rows differ by one in an index, so a stride that 2 or 3 divides would favour a class.
  const stride = 6 * Math.round(merged.count / MOST_REFLECTIONS / 6) + 1;
  for (let row = 0; row < merged.count; row += stride) {
    if (merged.at(row, MERGED.absent) || merged.at(row, MERGED.epsilon) > 1) continue;
    // The weight goes by the shell's noise, as a reflection's own σ grows with its intensity.
    const weight = 1 / (square(WEAK_SCATTER) + square(noiseAt(merged.at(row, MERGED.inverseDSquared))));
    samples.push({ index: apply(toGiven, merged.index(row)), intensity: wilson.normalised(merged, row), weight });
  }
  return samples;
}

/** One form for each half and third of a vector of the primitive lattice, up to sign. */
function formsOf({ toPrimitive }: Lattice): Pick<WeakClass, 'form' | 'period'>[] {
  return [2, 3].flatMap((period) =>
    range(period * period * period)
      .map((n): Vec3 => [n % period, Math.floor(n / period) % period, Math.floor(n / period / period)])
      .filter((vector) => vector.find((value) => value !== 0) === 1)
      .map((vector) => ({ form: apply(transpose(toPrimitive), vector), period })),
  );
}

const isWeakIn = ({ form, period }: Pick<WeakClass, 'form' | 'period'>, index: Vec3): boolean =>
  Math.round(dot(form, index)) % period !== 0;

function meanOf(samples: readonly Sample[]): { mean: number; error: number } {
  const weights = sum(samples.map(({ weight }) => weight));
  const mean = sum(samples.map(({ intensity, weight }) => weight * intensity)) / weights;
  const squares = sum(samples.map(({ intensity, weight }) => square(weight * (intensity - mean))));
  return { mean, error: Math.sqrt(squares) / weights };
}

function measure(candidate: Pick<WeakClass, 'form' | 'period'>, samples: readonly Sample[]): WeakClass[] {
  const weak: Sample[] = [];
  const strong: Sample[] = [];
  for (const sample of samples) (isWeakIn(candidate, sample.index) ? weak : strong).push(sample);
  if (Math.min(weak.length, strong.length) < LEAST_REFLECTIONS) return [];
  const { mean, error } = meanOf(weak);
  const strongMean = meanOf(strong).mean;
  return strongMean > 0 ? [{ ...candidate, strength: mean / strongMean, error: error / strongMean }] : [];
}

/** The weakest class first. Each further one is sought among the reflections that the earlier ones leave strong. */
export function findWeakClasses(merged: Merged, setting: Setting, wilson: WilsonCurve, lattice: Lattice): WeakClass[] {
  const forms = formsOf(lattice);
  const found: WeakClass[] = [];
  let samples = sampleOf(merged, setting, wilson);
  while (found.length < MOST_CLASSES) {
    const [weakest] = forms.flatMap((form) => measure(form, samples)).sort((a, b) => a.strength - b.strength);
    if (!weakest || !(weakest.strength + ABSENT.errors * weakest.error < WEAK)) break;
    found.push(weakest);
    samples = samples.filter(({ index }) => !isWeakIn(weakest, index));
  }
  return found;
}

/** The mean intensity of a reflection's class over that of all reflections. It takes the indices as given. */
export function classFactor(classes: readonly WeakClass[], index: Vec3): number {
  const factors = classes.map((weak) => {
    const strength = Math.max(weak.strength, weak.error);
    const strong = weak.period / (1 + (weak.period - 1) * strength);
    return isWeakIn(weak, index) ? strong * strength : strong;
  });
  return factors.reduce((product, factor) => product * factor, 1);
}

export function pseudoTranslationOf(
  { form, period, strength, error }: WeakClass,
  { change }: Setting,
): PseudoTranslation {
  const [x, y, z] = apply(transpose(inverse(change)), form).map((value) => {
    const twelfths = Math.round((12 * value) / period);
    return (((twelfths % 12) + 12) % 12) / 12;
  });
  const margin = ABSENT.errors * error;
  return { vector: [x, y, z], strength, exact: strength < margin && strength + margin < ABSENT.strength };
}

function fractionText(value: number): string {
  const denominator = [1, 2, 3, 4, 6, 12].find((n) => Math.abs(n * value - Math.round(n * value)) < 1e-3)!;
  return denominator === 1 ? '0' : `${Math.round(denominator * value)}/${denominator}`;
}

/** A sentence for the summary. */
export function describePseudoTranslation({ vector, strength, exact }: PseudoTranslation): string {
  const shift = `(${vector.map(fractionText).join(', ')})`;
  if (exact)
    return `The reflections that a translation by ${shift} extinguishes are absent: the cell is too large, or centred.`;
  const imitated = vector.filter((value) => value !== 0).length > 1 ? 'a centred cell' : 'a smaller cell';
  return `Pseudo-translation by ${shift}: the reflections that ${imitated} would lack are there, with ${(100 * strength).toFixed(1)}% of the others' intensity.`;
}
