// How far a model is from its restraints: the root mean squares, and the worst outliers by name.
import { type Model, atomLabel, residueLabel } from '../model.js';
import type { Deviations, Outlier, Clash } from '../refinement/result-schemas.js';
import { CHIRAL, PLANE, TORSION, TETHER } from './dictionary.js';
import type { Topology } from './topology.js';

export const KIND_NAMES = ['bond', 'angle', 'torsion', 'chiral', 'plane', 'metal'] as const;
export type KindName = (typeof KIND_NAMES)[number];

export type Geometry = Record<KindName, Deviations>;

/** As in kernels/structure/restraints/terms.hpp. */
const REPULSION_SIGMA = 0.2;
export const OUTLIER_Z = 4;

export function geometryOf({ arrays: { kinds, targets } }: Topology, deviations: Float32Array): Geometry {
  const sums = new Float64Array(3 * KIND_NAMES.length);
  for (let r = 0; r < kinds.length && (kinds[r] & 255) < TETHER; r++) {
    const at = 3 * (kinds[r] & 255);
    const z = deviations[r] / targets[2 * r + 1];
    sums[at]++;
    sums[at + 1] += deviations[r] * deviations[r];
    sums[at + 2] += z * z;
  }
  const rms = (kind: number, k: number): number => Math.sqrt(sums[3 * kind + k] / Math.max(1, sums[3 * kind]));
  return Object.fromEntries(
    KIND_NAMES.map((name, kind) => [name, { count: sums[3 * kind], rmsd: rms(kind, 1), rmsz: rms(kind, 2) }]),
  ) as Geometry;
}

function labelOf(model: Model, { carriers, name, altloc }: Topology['hydrogens'], atom: number): string {
  const h = atom - model.atoms.count;
  if (h < 0) return atomLabel(model, atom);
  return `${residueLabel(model.residues[model.atoms.residue[carriers[4 * h]]])}/${name[h]}${altloc[h] && `.${altloc[h]}`}`;
}

/** All those beyond OUTLIER_Z, the worst first. */
export function outliersOf(
  { model, hydrogens, arrays }: Topology,
  deviations: Float32Array,
  overlaps: Float32Array,
): Outlier[] {
  const { kinds, targets, starts, slotAtoms } = arrays;
  const label = (atom: number): string => labelOf(model, hydrogens, atom);
  const outliers: Outlier[] = [];
  for (let r = 0; r < kinds.length && (kinds[r] & 255) < TETHER; r++) {
    const [kind, z] = [kinds[r] & 255, deviations[r] / targets[2 * r + 1]];
    if (Math.abs(z) <= OUTLIER_Z) continue;
    const ideal =
      (kind === TORSION || kind === CHIRAL) && kinds[r] >> 8 > 1 ? null : kind === PLANE ? 0 : targets[2 * r];
    outliers.push({
      kind: KIND_NAMES[kind],
      atoms: Array.from(slotAtoms.subarray(starts[r], starts[r + 1]), label),
      deviation: deviations[r],
      ideal,
      z,
    });
  }
  for (let i = 0; 2 * i < overlaps.length; i++) {
    if (overlaps[2 * i] <= OUTLIER_Z * REPULSION_SIGMA) continue;
    const [deviation, other] = [-overlaps[2 * i], overlaps[2 * i + 1]];
    if (other >= i || overlaps[2 * other + 1] !== i)
      outliers.push({
        kind: 'contact',
        atoms: [label(i), label(other)],
        deviation,
        ideal: null,
        z: deviation / REPULSION_SIGMA,
      });
  }
  return outliers.sort((a, b) => Math.abs(b.z) - Math.abs(a.z));
}

/** In ångströms. The restraints' radii are about 0.1 larger than MolProbity's, whose limit is 0.4. */
const LEAST_CLASH = 0.5;
/** Atoms this many bonds apart are held by their angles and torsions, and do not clash. */
const BONDED_REACH = 4;

function areBonded(graph: Topology['arrays'], a: number, b: number, steps: number): boolean {
  if (a === b || steps === 0) return a === b;
  const { bondStarts, bonds } = graph;
  return bonds.subarray(bondStarts[a], bondStarts[a + 1]).some((entry) => areBonded(graph, entry >> 1, b, steps - 1));
}

/** Each atom's deepest overlap, where that is a clash. Riding hydrogens count. */
export function clashesOf({ model, hydrogens, arrays }: Topology, overlaps: Float32Array): Clash[] {
  const clashes: Clash[] = [];
  for (let i = 0; 2 * i < overlaps.length; i++) {
    const other = overlaps[2 * i + 1];
    if (overlaps[2 * i] < LEAST_CLASH || (other < i && overlaps[2 * other + 1] === i)) continue;
    if (other !== i && areBonded(arrays, i, other, BONDED_REACH)) continue;
    clashes.push({ atoms: [i, other].map((atom) => labelOf(model, hydrogens, atom)), overlap: overlaps[2 * i] });
  }
  return clashes.sort((a, b) => b.overlap - a.overlap);
}
