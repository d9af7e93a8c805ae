// Atoms as the engines take them, and how finely they are sampled.
import { log } from '../numeric/math.js';
import { atomicNumber } from './elements.js';
import type { Sampling } from './engines.js';
import { DEUTERIUM, shortFormFactors, type Radiation } from './form-factors.js';
import { isAnisotropic, isHydrogen, type Atoms } from './model.js';
import { leastExcess } from './tensors.js';

export interface Scatterers {
  xyz: Float64Array;
  b: Float64Array;
  occupancy: Float64Array;
  /** Adds to B. It is empty if all atoms are isotropic. */
  u: Float32Array;
  /** Rows of `formFactors`. */
  element: Uint8Array;
  formFactors: Float32Array;
}

/** B = B_PER_U·U */
export const B_PER_U = 8 * Math.PI * Math.PI;

/** Each atom's row of the table of form factors. Only neutrons tell deuterium from hydrogen. */
export const formFactorRows = (elements: readonly string[], radiation?: Radiation): Uint8Array =>
  new Uint8Array(
    elements.map((symbol) => (symbol === 'D' && radiation === 'neutron' ? DEUTERIUM : atomicNumber(symbol))),
  );

/** Each atom's displacement as an equivalent isotropic B, and the rest of its U, which has no trace. */
export function splitDisplacements(atoms: Atoms): Pick<Scatterers, 'b' | 'u'> {
  const b = atoms.b.slice();
  const u = new Float32Array(atoms.u ?? []);
  for (let i = 0; atoms.u && i < atoms.count; i++) {
    if (!isAnisotropic(atoms, i)) continue;
    const mean = (atoms.u[6 * i] + atoms.u[6 * i + 1] + atoms.u[6 * i + 2]) / 3;
    b[i] = B_PER_U * mean;
    for (let e = 6 * i; e < 6 * i + 3; e++) u[e] = atoms.u[e] - mean;
  }
  return { b, u };
}

/** The form factors are good to `tolerance` up to `dMin`. */
export function scatterersOf(atoms: Atoms, dMin: number, radiation?: Radiation, tolerance = 3e-4): Scatterers {
  const element = formFactorRows(atoms.element, radiation);
  const formFactors = shortFormFactors(element, dMin, tolerance, radiation);
  return { xyz: atoms.xyz, occupancy: atoms.occupancy, ...splitDisplacements(atoms), element, formFactors };
}

/** For each atom, how far its B along its sharpest direction is below its equivalent isotropic B. */
export function sharpenings({ b, u }: Pick<Scatterers, 'b' | 'u'>): Float64Array {
  return b.map((_, i) => (u.length ? -B_PER_U * leastExcess(u, 6 * i) : 0));
}

/** No atom is sharper than this B, along any direction. */
export function leastB(atoms: Atoms): number {
  const split = splitDisplacements(atoms);
  const sharpening = sharpenings(split);
  let least = Infinity;
  for (let i = 0; i < atoms.count; i++)
    if (atoms.occupancy[i] !== 0) least = Math.min(least, split.b[i] - sharpening[i]);
  return Number.isFinite(least) ? Math.max(least, -50) : 0;
}

/**
 * For a grid spacing of dMin / (2·rate). The blur holds the nearest alias of the sharpest atom, at `dMin`, to `alias`
 * of its true value.
 */
export const samplingFor = (dMin: number, rate: number, sharpestB: number, alias = 2e-3, tail = 5e-5): Sampling => ({
  blur: Math.min(1e4, Math.max(0, (-log(alias) * dMin * dMin) / (rate * (rate - 1)) - sharpestB)),
  tail,
});

/** Refmac's, as gemmi has them. */
export const MASK_RULE = { probe: 1, shrink: 0.8, island: 50 };
const MASK_RADII: Record<string, number> = { C: 2, N: 1.12, O: 1.08 };

/** In ångströms; zero for hydrogens and unoccupied atoms, which displace no solvent. */
export const maskRadii = ({ element, occupancy }: Pick<Atoms, 'element' | 'occupancy'>): Float32Array =>
  new Float32Array(
    element.map((symbol, i) => (isHydrogen(symbol) || !(occupancy[i] > 0) ? 0 : (MASK_RADII[symbol] ?? 1.6))),
  );
