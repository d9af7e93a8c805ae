// The cross sections of a unit cell, from MCViNE's .xyz file.
import { InputError } from '../../base/errors.js';
import { determinant, matrixOf } from '../../numeric/vec3.js';
import { PER_METRE } from '../units.js';

/**
 * Coherent, incoherent and absorption (at 2200 m/s) cross sections of the natural elements and deuterium, in barns:
 * the values of the Neutron Data Booklet (Rauch and Waschkowski, 2003), as the public-domain periodictable lists them.
 */
// prettier-ignore
const ELEMENTS: Record<string, readonly [number, number, number]> = {
  H: [1.7568, 80.26, 0.3326], He: [1.34, 0, 0.00747], Li: [0.454, 0.92, 70.5], Be: [7.63, 0.0018, 0.0076],
  B: [3.54, 1.7, 767], C: [5.551, 0.001, 0.0035], N: [11.01, 0.5, 1.9], O: [4.232, 0, 0.00019],
  F: [4.017, 0.0008, 0.0096], Ne: [2.62, 0.008, 0.039], Na: [1.66, 1.62, 0.53], Mg: [3.631, 0.08, 0.063],
  Al: [1.495, 0.0082, 0.231], Si: [2.1633, 0.004, 0.171], P: [3.307, 0.005, 0.172], S: [1.0186, 0.007, 0.53],
  Cl: [11.528, 5.3, 33.5], Ar: [0.458, 0.225, 0.675], K: [1.69, 0.27, 2.1], Ca: [2.78, 0.05, 0.43],
  Sc: [19, 4.5, 27.5], Ti: [1.485, 2.87, 6.09], V: [0.01838, 5.08, 5.08], Cr: [1.66, 1.83, 3.05],
  Mn: [1.75, 0.4, 13.3], Fe: [11.22, 0.4, 2.56], Co: [0.779, 4.8, 37.18], Ni: [13.3, 5.2, 4.49],
  Cu: [7.485, 0.55, 3.78], Zn: [4.054, 0.077, 1.11], Ga: [6.675, 0.16, 2.75], Ge: [8.42, 0.18, 2.2],
  As: [5.44, 0.06, 4.5], Se: [7.98, 0.32, 11.7], Br: [5.8, 0.1, 6.9], Kr: [7.67, 0.01, 25],
  Rb: [6.32, 0.5, 0.38], Sr: [6.19, 0.06, 1.28], Y: [7.55, 0.15, 1.28], Zr: [6.44, 0.02, 0.185],
  Nb: [6.253, 0.0024, 1.15], Mo: [5.67, 0.04, 2.48], Tc: [5.8, 0.5, 20], Ru: [6.21, 0.4, 2.56],
  Rh: [4.34, 0.3, 144.8], Pd: [4.39, 0.093, 6.9], Ag: [4.407, 0.58, 63.3], Cd: [3.04, 3.46, 2520],
  In: [2.08, 0.54, 193.8], Sn: [4.871, 0.022, 0.626], Sb: [3.9, 0, 4.91], Te: [4.23, 0.09, 4.7],
  I: [3.5, 0.31, 6.15], Xe: [3.04, 0, 23.9], Cs: [3.69, 0.21, 29], Ba: [3.23, 0.15, 1.1],
  La: [8.53, 1.13, 8.97], Ce: [2.94, 0, 0.63], Pr: [2.64, 0.015, 11.5], Nd: [7.43, 9.2, 50.5],
  Pm: [20, 1.3, 168.4], Sm: [0.422, 39, 5922], Eu: [6.57, 2.5, 4530], Gd: [29.3, 151, 49700],
  Tb: [6.84, 0.004, 23.4], Dy: [35.9, 54.4, 994], Ho: [8.06, 0.36, 64.7], Er: [7.63, 1.1, 159],
  Tm: [6.28, 0.1, 100], Yb: [19.42, 4, 34.8], Lu: [6.53, 0.7, 74], Hf: [7.6, 2.6, 104.1],
  Ta: [6, 0.01, 20.6], W: [2.97, 1.63, 18.3], Re: [10.6, 0.9, 89.7], Os: [14.4, 0.3, 16],
  Ir: [14.1, 0, 425], Pt: [11.58, 0.13, 10.3], Au: [7.32, 0.43, 98.65], Hg: [20.24, 6.6, 372.3],
  Tl: [9.678, 0.21, 3.43], Pb: [11.115, 0.003, 0.171], Bi: [9.148, 0.0084, 0.0338], Ra: [13, 0, 12.8],
  Th: [13.36, 0, 7.37], Pa: [10.4, 0.1, 200.6], U: [8.903, 0.005, 7.57], Np: [14, 0.5, 175.9],
  Pu: [7.5, 0.2, 1017.3], Am: [8.7, 0.3, 75.3], Cm: [11.3, 0, 16.2], D: [5.592, 2.05, 0.000519]
};

/** In Å³ and per metre. */
export interface Cell {
  volume: number;
  scattering: number;
  absorption: number;
}

export function parseXyz(text: string, path: string): Cell {
  const [count, vectors, ...atoms] = text
    .split(/\r\n?|\n/)
    .map((content, i) => ({ place: `${path}, line ${i + 1}`, words: content.trim().split(/\s+/) }))
    .filter(({ words }) => words[0] !== '');
  const volume = vectors?.words.length === 9 ? Math.abs(determinant(matrixOf((i) => Number(vectors.words[i])))) : NaN;
  if (!(volume > 0 && volume < Infinity))
    throw new InputError(`${vectors?.place ?? path}: expected the nine numbers of three cell vectors`);
  if (Number(count.words[0]) !== atoms.length)
    throw new InputError(`${count.place}: counts ${count.words[0]} atoms, but ${atoms.length} follow`);
  const cell = { volume, scattering: 0, absorption: 0 };
  for (const { place, words } of atoms) {
    const element = Object.keys(ELEMENTS).find((symbol) => symbol.toLowerCase() === words[0].toLowerCase());
    if (!element)
      throw new InputError(
        `${place}: no cross sections are known for "${words[0]}"; give the kernel absorption_coefficient and scattering_coefficient`,
      );
    const [coherent, incoherent, absorption] = ELEMENTS[element];
    cell.scattering += (PER_METRE * (coherent + incoherent)) / volume;
    cell.absorption += (PER_METRE * absorption) / volume;
  }
  return cell;
}
