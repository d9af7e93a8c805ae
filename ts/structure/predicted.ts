// Predicted models, whose B column holds a confidence (pLDDT) from 0 to 100 or from 0 to 1, by residue or by atom.
import { median, square } from '../numeric/linalg.js';
import { exp } from '../numeric/math.js';
import { norm, subtract, type Vec3 } from '../numeric/vec3.js';
import { isHydrogen, isWater, positionOf, selectAtoms, type Model } from './model.js';
import type { BColumnOptions } from './options.js';
import { B_PER_U } from './scatterers.js';

/** Below this a residue's place is unreliable. */
export const LEAST_PLDDT = 70;
/** Disordered parts make a second crowd below this. */
const DISORDERED = 50;
/** Words with which prediction programs sign their files, or name the column. */
const SIGNATURES = /pLDDT|_ma_qa_metric|ALPHAFOLD\b.*PREDICTION|ESMFOLD/i;
/** Fewer distinct values are a placeholder, or one B for each domain. */
const FEWEST_VALUES = 5;
/** Residues within this many ångströms of one another count towards burial. */
const BURIAL_RADIUS = 10;
/** In refined models B falls with burial, with a correlation near −0.5. Confidence rises with it. */
const REFINED_CORRELATION = -0.15;
/** A model's error is held to this many ångströms, beyond which an atom adds nothing. */
const LARGEST_ERROR = 3;

const quantile = (sorted: Float64Array, share: number): number => sorted[Math.floor(share * (sorted.length - 1))];

/** Of the B column with the number of neighbours, over one atom of each residue. */
function correlationWithBurial({ atoms, residues }: Model): number {
  const stride = Math.ceil(residues.length / 500);
  const sites = residues.filter((residue) => !isWater(residue)).map(({ first }) => first);
  const neighbours = (point: Vec3): number =>
    sites.filter((other) => norm(subtract(positionOf(atoms, other), point)) < BURIAL_RADIUS).length;
  const sampled = sites.filter((_, n) => n % stride === 0);
  const centred = (values: number[]): number[] => {
    const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
    return values.map((value) => value - mean);
  };
  const burial = centred(sampled.map((atom) => neighbours(positionOf(atoms, atom))));
  const b = centred(sampled.map((atom) => atoms.b[atom]));
  const product = (u: number[], v: number[]): number => u.reduce((sum, value, i) => sum + value * v[i], 0);
  return product(burial, b) / Math.sqrt(product(burial, burial) * product(b, b)) || 0;
}

/**
 * Confidences crowd under a ceiling and trail off below it, and are highest in the core. Refined B crowd above a floor
 * and trail off above it, and are lowest in the core.
 */
function looksPredicted(model: Model): boolean {
  const { atoms, source } = model;
  const values = atoms.b.filter((_, i) => !isHydrogen(atoms.element[i])).sort();
  const highest = quantile(values, 1);
  if (atoms.u || values[0] < 0 || !(highest <= 100) || new Set(values).size < FEWEST_VALUES) return false;
  // No protein has every B below 1 Å².
  if (highest <= 1) return true;
  if (quantile(values, 0.9) < LEAST_PLDDT) return false;
  const isExperimental = Boolean(source?.radiations.length);
  if (!isExperimental && SIGNATURES.test(source?.text ?? '')) return true;
  const burial = correlationWithBurial(model);
  const upper = values.filter((value) => value > DISORDERED);
  const trailsBelow = median(upper) - quantile(upper, 0.02) > quantile(upper, 0.98) - median(upper);
  if (model.cell || isExperimental) return burial > -REFINED_CORRELATION && trailsBelow;
  return burial > REFINED_CORRELATION || trailsBelow;
}

export const holdsPlddt = (model: Model, { bColumn = 'auto' }: BColumnOptions): boolean =>
  bColumn === 'plddt' || (bColumn === 'auto' && looksPredicted(model));

const percentOf = ({ atoms: { b } }: Model): Float64Array =>
  b.some((value) => value > 1) ? b : b.map((value) => 100 * value);

/** With the B of each atom's likely error (Oeffner and others, Acta Cryst. D78, 1303, 2022). */
export function withBFromPlddt(model: Model): Model {
  const errorOf = (plddt: number): number => Math.min(LARGEST_ERROR, 1.5 * exp(4 * (0.7 - plddt / 100)));
  const b = percentOf(model).map((plddt) => (B_PER_U / 3) * square(errorOf(plddt)));
  return { ...model, atoms: { ...model.atoms, b } };
}

/** The residues whose mean pLDDT reaches `LEAST_PLDDT`, with their B. */
export function confidentPart(model: Model): Model {
  const percent = percentOf(model);
  const means = model.residues.map(
    ({ first, end }) => percent.subarray(first, end).reduce((a, b) => a + b) / (end - first),
  );
  return selectAtoms(withBFromPlddt(model), (i) => means[model.atoms.residue[i]] >= LEAST_PLDDT - 1e-9);
}
