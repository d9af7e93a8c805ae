// The cross sections of a unit cell, from MCViNE's .xyz file.
import { InputError } from '../../base/errors.js';
import { apply, determinant, matrixOf, transpose } from '../../numeric/vec3.js';
import type { PhononAtom } from '../samples/laws/phonons.js';
import { PER_METRE } from '../units.js';

/**
 * Coherent, incoherent and absorption (at 2200 m/s) cross sections of the natural elements and deuterium, in barns:
 * the values of the Neutron Data Booklet (Rauch and Waschkowski, 2003), as the public-domain periodictable lists them.
 * The fourth value is the mass, in daltons.
 */
// prettier-ignore
const ELEMENTS: Record<string, readonly [number, number, number, number]> = {
  H: [1.7568, 80.26, 0.3326, 1.0079], He: [1.34, 0, 0.00747, 4.0026], Li: [0.454, 0.92, 70.5, 6.941],
  Be: [7.63, 0.0018, 0.0076, 9.0122], B: [3.54, 1.7, 767, 10.811], C: [5.551, 0.001, 0.0035, 12.011],
  N: [11.01, 0.5, 1.9, 14.007], O: [4.232, 0, 0.00019, 15.999], F: [4.017, 0.0008, 0.0096, 18.998],
  Ne: [2.62, 0.008, 0.039, 20.18], Na: [1.66, 1.62, 0.53, 22.99], Mg: [3.631, 0.08, 0.063, 24.305],
  Al: [1.495, 0.0082, 0.231, 26.982], Si: [2.1633, 0.004, 0.171, 28.085], P: [3.307, 0.005, 0.172, 30.974],
  S: [1.0186, 0.007, 0.53, 32.065], Cl: [11.528, 5.3, 33.5, 35.453], Ar: [0.458, 0.225, 0.675, 39.948],
  K: [1.69, 0.27, 2.1, 39.098], Ca: [2.78, 0.05, 0.43, 40.078], Sc: [19, 4.5, 27.5, 44.956],
  Ti: [1.485, 2.87, 6.09, 47.867], V: [0.01838, 5.08, 5.08, 50.941], Cr: [1.66, 1.83, 3.05, 51.996],
  Mn: [1.75, 0.4, 13.3, 54.938], Fe: [11.22, 0.4, 2.56, 55.845], Co: [0.779, 4.8, 37.18, 58.933],
  Ni: [13.3, 5.2, 4.49, 58.693], Cu: [7.485, 0.55, 3.78, 63.546], Zn: [4.054, 0.077, 1.11, 65.38],
  Ga: [6.675, 0.16, 2.75, 69.723], Ge: [8.42, 0.18, 2.2, 72.64], As: [5.44, 0.06, 4.5, 74.922],
  Se: [7.98, 0.32, 11.7, 78.96], Br: [5.8, 0.1, 6.9, 79.904], Kr: [7.67, 0.01, 25, 83.798],
  Rb: [6.32, 0.5, 0.38, 85.468], Sr: [6.19, 0.06, 1.28, 87.62], Y: [7.55, 0.15, 1.28, 88.906],
  Zr: [6.44, 0.02, 0.185, 91.224], Nb: [6.253, 0.0024, 1.15, 92.906], Mo: [5.67, 0.04, 2.48, 95.95],
  Tc: [5.8, 0.5, 20, 98], Ru: [6.21, 0.4, 2.56, 101.07], Rh: [4.34, 0.3, 144.8, 102.91],
  Pd: [4.39, 0.093, 6.9, 106.42], Ag: [4.407, 0.58, 63.3, 107.87], Cd: [3.04, 3.46, 2520, 112.41],
  In: [2.08, 0.54, 193.8, 114.82], Sn: [4.871, 0.022, 0.626, 118.71], Sb: [3.9, 0, 4.91, 121.76],
  Te: [4.23, 0.09, 4.7, 127.6], I: [3.5, 0.31, 6.15, 126.9], Xe: [3.04, 0, 23.9, 131.29],
  Cs: [3.69, 0.21, 29, 132.91], Ba: [3.23, 0.15, 1.1, 137.33], La: [8.53, 1.13, 8.97, 138.91],
  Ce: [2.94, 0, 0.63, 140.12], Pr: [2.64, 0.015, 11.5, 140.91], Nd: [7.43, 9.2, 50.5, 144.24],
  Pm: [20, 1.3, 168.4, 145], Sm: [0.422, 39, 5922, 150.36], Eu: [6.57, 2.5, 4530, 151.96],
  Gd: [29.3, 151, 49700, 157.25], Tb: [6.84, 0.004, 23.4, 158.93], Dy: [35.9, 54.4, 994, 162.5],
  Ho: [8.06, 0.36, 64.7, 164.93], Er: [7.63, 1.1, 159, 167.26], Tm: [6.28, 0.1, 100, 168.93],
  Yb: [19.42, 4, 34.8, 173.05], Lu: [6.53, 0.7, 74, 174.97], Hf: [7.6, 2.6, 104.1, 178.49],
  Ta: [6, 0.01, 20.6, 180.95], W: [2.97, 1.63, 18.3, 183.84], Re: [10.6, 0.9, 89.7, 186.21],
  Os: [14.4, 0.3, 16, 190.23], Ir: [14.1, 0, 425, 192.22], Pt: [11.58, 0.13, 10.3, 195.08],
  Au: [7.32, 0.43, 98.65, 196.97], Hg: [20.24, 6.6, 372.3, 200.59], Tl: [9.678, 0.21, 3.43, 204.38],
  Pb: [11.115, 0.003, 0.171, 207.2], Bi: [9.148, 0.0084, 0.0338, 208.98], Ra: [13, 0, 12.8, 226],
  Th: [13.36, 0, 7.37, 232.04], Pa: [10.4, 0.1, 200.6, 231.04], U: [8.903, 0.005, 7.57, 238.03],
  Np: [14, 0.5, 175.9, 237], Pu: [7.5, 0.2, 1017.3, 244], Am: [8.7, 0.3, 75.3, 243],
  Cm: [11.3, 0, 16.2, 247], D: [5.592, 2.05, 0.000519, 2.0141],
};

/** The elements whose coherent scattering length is below zero. */
const NEGATIVE = ['H', 'Li', 'Ti', 'V', 'Mn'];
const SQUARE_FERMIS_A_BARN = 100;

/** Its cross sections are in barns. */
type Atom = PhononAtom & Record<'coherent' | 'incoherent' | 'absorption', number>;

/** In Å³ and per metre. */
export interface Cell {
  volume: number;
  atoms: Atom[];
  scattering: number;
  absorption: number;
}

export function parseXyz(text: string, path: string): Cell {
  const [count, vectors, ...atoms] = text
    .split(/\r\n?|\n/)
    .map((content, i) => ({ place: `${path}, line ${i + 1}`, words: content.trim().split(/\s+/) }))
    .filter(({ words }) => words[0] !== '');
  const edges = matrixOf((i) => (vectors?.words.length === 9 ? Number(vectors.words[i]) : NaN));
  const volume = Math.abs(determinant(edges));
  if (!(volume > 0 && volume < Infinity))
    throw new InputError(`${vectors?.place ?? path}: expected the nine numbers of three cell vectors`);
  if (Number(count.words[0]) !== atoms.length)
    throw new InputError(`${count.place}: counts ${count.words[0]} atoms, but ${atoms.length} follow`);
  const cell: Cell = { volume, atoms: [], scattering: 0, absorption: 0 };
  for (const { place, words } of atoms) {
    const element = Object.keys(ELEMENTS).find((symbol) => symbol.toLowerCase() === words[0].toLowerCase());
    if (!element)
      throw new InputError(
        `${place}: no cross sections are known for "${words[0]}"; give the kernel absorption_coefficient and scattering_coefficient`,
      );
    const [coherent, incoherent, absorption, mass] = ELEMENTS[element];
    const position = apply(transpose(edges), [Number(words[1]), Number(words[2]), Number(words[3])]);
    const length = (NEGATIVE.includes(element) ? -1 : 1) * Math.sqrt((SQUARE_FERMIS_A_BARN * coherent) / (4 * Math.PI));
    cell.atoms.push({ position, length, mass, coherent, incoherent, absorption });
    cell.scattering += (PER_METRE * (coherent + incoherent)) / volume;
    cell.absorption += (PER_METRE * absorption) / volume;
  }
  return cell;
}
