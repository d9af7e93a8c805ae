// The backbone's torsions, and the regions that a hard-sphere alanine can reach (Ramachandran and Sasisekharan, Adv.
// Protein Chem. 23, 283, 1968). They are worked out here from ideal geometry, so they rest on no survey of structures.
import { range, indicesWhere } from '../../numeric/linalg.js';
import { atan2, cos, sin } from '../../numeric/math.js';
import { type Vec3, subtract, cross, dot, unit, DEGREE, add, scale, norm } from '../../numeric/vec3.js';
import { type Residue, type Model, positionOf } from '../model.js';
import { polymersOf } from '../sequences.js';

/** In degrees: the step of the map, and how far outside its regions a residue may lie. */
export const MAP_STEP = 10;
const TOLERANCE = 15;
/** In ångströms. A longer C–N is a break in the chain. */
const LONGEST_PEPTIDE = 2;
/** The angle N–Cα–C opens under strain, which admits the bridge between the helix and the strand. */
const ANGLES_AT_ALPHA = [107, 111, 116];
/** The extreme limits of contact, in ångströms. */
const LIMITS: Record<string, number> = {
  CC: 3,
  CH: 2.2,
  CN: 2.8,
  CO: 2.7,
  HH: 1.9,
  HN: 2.2,
  HO: 2.2,
  NN: 2.6,
  NO: 2.6,
  OO: 2.6,
};

/** In degrees, with IUPAC's sign. */
export function torsionOf(a: Vec3, b: Vec3, c: Vec3, d: Vec3): number {
  const axis = subtract(c, b);
  const first = cross(subtract(b, a), axis);
  const second = cross(axis, subtract(d, c));
  return atan2(dot(cross(first, second), unit(axis)), dot(first, second)) / DEGREE;
}

/** The atom bonded to `c` at this length, angle to `b` and torsion from `a`. */
function following([a, b, c]: Vec3[], length: number, angle: number, torsion: number): Vec3 {
  const along = unit(subtract(c, b));
  const normal = unit(cross(subtract(b, a), along));
  const across = add(scale(cross(normal, along), cos(torsion * DEGREE)), scale(normal, sin(torsion * DEGREE)));
  return add(c, scale(add(scale(along, -cos(angle * DEGREE)), scale(across, sin(angle * DEGREE))), length));
}

interface Alanine {
  c: Vec3;
  beta: Vec3;
  before: Record<'cBefore' | 'hOwn' | 'oBefore', Vec3>[];
  after: Record<'nAfter' | 'oOwn' | 'hAfter', Vec3>[];
}

const N: Vec3 = [1.458, 0, 0];
const ALPHA: Vec3 = [0, 0, 0];

/** An alanine with this angle at Cα, and the atoms that each φ and each ψ of the map place. */
function alanineOf(angle: number): Alanine {
  const c: Vec3 = [1.525 * cos(angle * DEGREE), 1.525 * sin(angle * DEGREE), 0];
  const before = MAP_ANGLES.map((phi) => {
    const cBefore = following([c, ALPHA, N], 1.329, 121.7, phi);
    const hOwn = following([c, ALPHA, N], 1, 119, phi + 180);
    return { cBefore, hOwn, oBefore: following([ALPHA, N, cBefore], 1.231, 123, 0) };
  });
  const after = MAP_ANGLES.map((psi) => {
    const nAfter = following([N, ALPHA, c], 1.329, 116.2, psi);
    const oOwn = following([N, ALPHA, c], 1.231, 120.8, psi + 180);
    return { nAfter, oOwn, hAfter: following([ALPHA, c, nAfter], 1, 119, 0) };
  });
  return { c, beta: following([c, N, ALPHA], 1.53, 110.5, -122.5), before, after };
}

function isFreeOfClashes({ c, beta, before, after }: Alanine, phiCell: number, psiCell: number): boolean {
  const { cBefore, hOwn, oBefore } = before[phiCell];
  const { nAfter, oOwn, hAfter } = after[psiCell];
  // Pairs three bonds apart, whose distance φ or ψ sets, are softer than the rest by this many ångströms.
  const near = 0.2;
  const pairs: [string, Vec3, Vec3, number?][] = [
    ['CC', cBefore, beta, near],
    ['CC', cBefore, c, near],
    ['CO', cBefore, oOwn],
    ['CN', cBefore, nAfter],
    ['CH', cBefore, hAfter],
    ['CO', oBefore, beta],
    ['CO', oBefore, c],
    ['OO', oBefore, oOwn],
    ['NO', oBefore, nAfter],
    ['HO', oBefore, hAfter, 0.4],
    ['HH', hOwn, hAfter],
    ['HN', hOwn, nAfter],
    ['HN', N, hAfter],
    ['NN', N, nAfter, near],
    ['CN', beta, nAfter],
    ['CH', beta, hAfter],
  ];
  return pairs.every(([kind, a, b, softer = 0]) => norm(subtract(a, b)) > LIMITS[kind] - softer);
}

/** The middles of the map's cells along either axis. */
export const MAP_ANGLES = range(360 / MAP_STEP).map((cell) => -180 + MAP_STEP * (cell + 0.5));

let allowed: boolean[][] | undefined;

/** By ψ, and then by φ. */
export function allowedRegions(): boolean[][] {
  if (allowed) return allowed;
  const alanines = ANGLES_AT_ALPHA.map(alanineOf);
  const cells = range(MAP_ANGLES.length);
  allowed = cells.map((psi) => cells.map((phi) => alanines.some((alanine) => isFreeOfClashes(alanine, phi, psi))));
  return allowed;
}

function isAllowed(phi: number, psi: number): boolean {
  const cellsNear = (angle: number): number[] =>
    indicesWhere(
      MAP_ANGLES.length,
      (cell) => 180 - Math.abs(180 - Math.abs(MAP_ANGLES[cell] - angle)) <= TOLERANCE + MAP_STEP / 2,
    );
  const columns = cellsNear(phi);
  return cellsNear(psi).some((line) => columns.some((column) => allowedRegions()[line][column]));
}

export interface BackboneAngles {
  residue: Residue;
  phi: number;
  psi: number;
  /** Glycine is never one, as it has no Cβ. A D-amino acid is judged by its mirror image. */
  isOutlier: boolean;
}

/** For each amino acid with a neighbour on both sides, in its first conformation. */
export function backboneAngles(model: Model): BackboneAngles[] {
  const { atoms } = model;
  const atomOf = (residue: Residue | undefined, name: string): Vec3 | undefined => {
    const place = residue ? atoms.name.slice(residue.first, residue.end).indexOf(name) : -1;
    return place < 0 ? undefined : positionOf(atoms, residue!.first + place);
  };
  return polymersOf(model).flatMap(({ residues }) =>
    residues.flatMap((residue, r) => {
      const [n, alpha, c, beta] = ['N', 'CA', 'C', 'CB'].map((name) => atomOf(residue, name));
      const before = atomOf(residues[r - 1], 'C');
      const after = atomOf(residues[r + 1], 'N');
      if (!n || !alpha || !c || !before || !after) return [];
      if (Math.max(norm(subtract(before, n)), norm(subtract(c, after))) > LONGEST_PEPTIDE) return [];
      const phi = torsionOf(before, n, alpha, c);
      const psi = torsionOf(n, alpha, c, after);
      const hand = beta ? -Math.sign(torsionOf(c, n, alpha, beta)) : 0;
      return [{ residue, phi, psi, isOutlier: hand !== 0 && !isAllowed(hand * phi, hand * psi) }];
    }),
  );
}
