// The anomalous terms of X-ray form factors, by the method of Cromer and Liberman (J. Chem. Phys. 53, 1891, 1970).
import { callGemmi } from '../crystal/gemmi.js';
import { atomicNumber } from './elements.js';
import { isHydrogen } from './model.js';
import type { Dispersion } from './result-schemas.js';

/** In eV·Å. */
const ENERGY_TIMES_WAVELENGTH = 12398.42;
/** In ångströms. A file's wavelength outside these is a placeholder. */
const WAVELENGTHS = [0.2, 6];
/** The tables end at uranium. */
const HEAVIEST = 92;
/** In electrons. Smaller terms are left out. */
const LEAST_TERM = 0.2;

/** The elements with a term worth counting. Rounding to 0.01 keeps the C library's last bits out of the results. */
export function dispersionOf(elements: readonly string[], wavelength = 0): Dispersion[] {
  if (!(wavelength > WAVELENGTHS[0] && wavelength < WAVELENGTHS[1])) return [];
  const termsOf = (element: string): Dispersion => {
    const { reply } = callGemmi<number[]>(
      'dispersion',
      '',
      atomicNumber(element),
      ENERGY_TIMES_WAVELENGTH / wavelength,
    );
    const [real, imaginary] = reply.map((term) => Math.round(100 * term) / 100);
    return { element, real, imaginary };
  };
  return [...new Set(elements)]
    .filter((element) => !isHydrogen(element) && atomicNumber(element) <= HEAVIEST)
    .sort()
    .map(termsOf)
    .filter(({ real, imaginary }) => Math.max(Math.abs(real), imaginary) >= LEAST_TERM);
}
