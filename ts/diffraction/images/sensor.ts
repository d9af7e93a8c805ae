// Attenuation by the sensor materials in use, from the NIST tables of Hubbell and Seltzer.
import { exp, log } from '../../numeric/math.js';

/** Photon energy times wavelength, in keV·Å. */
export const KEV_ANGSTROM = 12.398419843320026;

/** Density in g/cm³; pairs of energy in keV and mass attenuation in cm²/g. An energy stands twice at an edge. */
const MATERIALS: Record<string, { names: RegExp; density: number; table: number[] }> = {
  Si: {
    names: /^(si|silicon)$/i,
    density: 2.33,
    table: [
      2, 2777, 3, 978.4, 4, 452.9, 5, 245, 6, 147, 8, 64.68, 10, 33.89, 15, 10.34, 20, 4.464, 30, 1.436, 40, 0.7012, 50,
      0.4385, 60, 0.3207, 80, 0.2228, 100, 0.1835, 150, 0.1448, 200, 0.1275,
    ],
  },
  CdTe: {
    names: /^(cdte|cadmium[ _]?telluride)$/i,
    density: 6.2,
    table: [
      2, 1664, 3, 614.6, 3.537, 406.4, 3.537, 778.7, 3.727, 684, 3.727, 860.1, 4.018, 715.1, 4.018, 793.4, 4.341, 656.2,
      4.341, 932.8, 4.612, 813.5, 4.612, 943.8, 4.939, 799.9, 4.939, 865.3, 6, 528.6, 8, 249.2, 10, 138.1, 15, 46.57,
      20, 21.44, 26.711, 9.834, 26.711, 29.43, 30, 21.82, 31.814, 18.73, 31.814, 34.92, 40, 19.3, 50, 10.67, 60, 6.542,
      80, 3.019, 100, 1.671, 150, 0.6071, 200, 0.3246,
    ],
  },
  GaAs: {
    names: /^(gaas|gallium[ _]?arsenide)$/i,
    density: 5.32,
    table: [
      2, 2731, 3, 970.2, 4, 453.9, 5, 249.5, 6, 152.4, 8, 69.6, 10, 37.8, 10.3671, 34.25, 10.3671, 126, 11.8667, 88.99,
      11.8667, 168.5, 15, 92.2, 20, 42.58, 30, 13.97, 40, 6.262, 50, 3.365, 60, 2.042, 80, 0.9587, 100, 0.5598, 150,
      0.2509, 200, 0.1671,
    ],
  },
};

/** In 1/mm, interpolated between logarithms; undefined for a material that is not tabulated. */
export function sensorAttenuation(material: string, wavelength: number): number | undefined {
  const found = Object.values(MATERIALS).find(({ names }) => names.test(material.trim()));
  if (!found) return undefined;
  const { table, density } = found;
  const energy = KEV_ANGSTROM / wavelength;
  let i = 0;
  while (i + 4 < table.length && table[i + 2] <= energy) i += 2;
  const along = log(energy / table[i]) / log(table[i + 2] / table[i]);
  return (table[i + 1] * exp(along * log(table[i + 3] / table[i + 1])) * density) / 10;
}

/** The material whose attenuation is nearest. */
export function materialOf(attenuation: number, wavelength: number): string {
  const mismatch = (material: string): number => Math.abs(log(sensorAttenuation(material, wavelength)! / attenuation));
  return Object.keys(MATERIALS).reduce((best, material) => (mismatch(material) < mismatch(best) ? material : best));
}
