// A density of states to the Debye–Waller factor and the spectra of n phonons, in the incoherent approximation.
// See Squires, Introduction to the Theory of Thermal Neutron Scattering, chapter 3.
import { indicesWhere, range, sum } from '../../../numeric/linalg.js';
import { expm1 } from '../../../numeric/math.js';
import { demand } from '../../settings.js';
import { BOLTZMANN, KS2E, NEUTRON_MASS } from '../../units.js';
import { isNumbers, isRising, type Numbers } from './tables.js';

/** From zero to the highest phonon. */
const STEPS = 400;

export interface PhononSpectra {
  /** The Debye–Waller factor is exp(−core·Q²), with this in Å². */
  core: number;
  /** In meV. */
  highest: number;
  step: number;
  /** For one phonon, from a loss of −highest to +highest. Its integral is 1. */
  single: Float64Array;
}

/** g(E)/E², which is smooth at zero where g is not: straight between the given points, and level below the first. */
function reducedDensity(energies: Numbers, density: Numbers): (E: number) => number {
  const points = range(energies.length).filter((i) => energies[i] > 0);
  const reduced = (i: number): number => density[i] / (energies[i] * energies[i]);
  return (E) => {
    const upper = points.find((i) => energies[i] >= E) ?? points.at(-1)!;
    if (upper === points[0]) return reduced(upper);
    const share = (E - energies[upper - 1]) / (energies[upper] - energies[upper - 1]);
    return reduced(upper - 1) + share * (reduced(upper) - reduced(upper - 1));
  };
}

/** `density` is in any unit, at `energies` in meV. The mass is in daltons, and the temperature in kelvins. */
export function phononSpectra(energies: unknown, density: unknown, mass: number, temperature: number): PhononSpectra {
  demand(
    isRising(energies) && isNumbers(density) && density.length === energies.length && energies[0] >= 0,
    'the density of states needs rising energies from 0 on, each with a value',
  );
  demand(
    density.every((value) => value >= 0) && density.some((value, i) => value > 0 && energies[i] > 0),
    'the density of states must be positive somewhere, and negative nowhere',
  );
  const last = indicesWhere(density.length, (i) => density[i] > 0).at(-1)!;
  const highest = energies[Math.min(last + 1, energies.length - 1)];
  const [step, thermal] = [highest / STEPS, BOLTZMANN * temperature];
  const reduced = range(STEPS + 1)
    .map((i) => i * step)
    .map(reducedDensity(energies, density));
  // Halving the last point makes each plain sum below the trapezium rule.
  reduced[STEPS] /= 2;
  const states = step * sum(reduced.map((value, i) => value * i * step * i * step));
  const spectrum = Float64Array.from(range(2 * STEPS + 1), (i) => {
    const E = (i - STEPS) * step;
    return (reduced[Math.abs(i - STEPS)] / states) * (E === 0 ? thermal : E / -expm1(-E / thermal));
  });
  const area = step * sum(spectrum);
  return { core: (KS2E * NEUTRON_MASS * area) / mass, highest, step, single: spectrum.map((value) => value / area) };
}

/** The spectra of `first` to `last` phonons, one after another, each from a loss of −last·highest to +last·highest. */
export function spectraOfOrders({ single, step }: PhononSpectra, first: number, last: number): Float64Array {
  const width = 2 * STEPS * last + 1;
  const all = new Float64Array((last - first + 1) * width);
  let spectrum = single;
  for (let order = 1; ; order++) {
    if (order >= first) all.set(spectrum, (order - first) * width + (last - order) * STEPS);
    if (order === last) return all;
    const next = new Float64Array(spectrum.length + 2 * STEPS);
    for (let i = 0; i < spectrum.length; i++)
      for (let j = 0; j < single.length; j++) next[i + j] += spectrum[i] * single[j] * step;
    spectrum = next;
  }
}
