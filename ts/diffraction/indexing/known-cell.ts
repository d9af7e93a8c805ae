// Indexing with a cell that is known beforehand.
import { InputError } from '../../base/errors.js';
import { type Centring, TO_PRIMITIVE, basisOfCell, isUnitCell } from '../../crystal/unit-cell.js';
import { clamp, median, range, square, sum } from '../../numeric/linalg.js';
import {
  type Mat3,
  type Vec3,
  apply,
  determinant,
  dot,
  fromRows,
  multiply,
  norm,
  row,
  transpose,
} from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { knownCellEngine } from './engines.js';
import { type Candidate, LONGEST_AXIS, reduced } from './lattice-search.js';

export interface KnownLattice {
  /** Whether a reduced basis is this lattice. */
  matches(basis: Mat3): boolean;
  search(vectors: readonly Vec3[]): Promise<Candidate[]>;
}

export interface StillLattice {
  /** The rows a, b and c in the frame of the spots. */
  basis: Mat3;
  /** Spots are near basis·(p − shift) = h. */
  shift: Vec3;
  /** How many spots have all three indices within the tolerance of integers. */
  indexed: number;
}

export interface KnownCellOptions {
  /** On each Miller index: 0.2 by default. */
  tolerance?: number;
  /** Also fits the shift that an error in the beam centre gives. */
  fitShift?: boolean;
  /** A fifth of the search, which is enough for most stills with one lattice and few stray spots. */
  isQuick?: boolean;
}

/** The reduced primitive basis of a user's cell. */
export function primitiveBasis(cell: readonly number[], centring: Centring): Mat3 {
  if (!isUnitCell(cell) || cell.slice(0, 3).some((length) => length < 2 || length > 2 * LONGEST_AXIS))
    throw new InputError(
      `--cell ${cell} is not a cell: give a,b,c from 2 to ${2 * LONGEST_AXIS} Å and angles in degrees that enclose a volume`,
    );
  return reduced(multiply(TO_PRIMITIVE[centring], basisOfCell(cell)));
}

/** The best orientation of a right-handed primitive cell for each list of reciprocal vectors, in 1/Å. */
export async function orientKnownCell(
  runtime: Runtime,
  cell: Mat3,
  stills: readonly (readonly Vec3[])[],
  { tolerance = 0.2, fitShift = false, isQuick = false }: KnownCellOptions = {},
): Promise<StillLattice[]> {
  const offsets = new Int32Array(stills.length + 1);
  const vectors = new Float32Array(3 * sum(stills.map(({ length }) => length)));
  stills.forEach((spots, n) => {
    const squares = spots.map((p) => dot(p, p));
    const outwards = range(spots.length).sort((a, b) => squares[a] - squares[b]);
    for (let k = 0; k < 3 * spots.length; k++) vectors[3 * offsets[n] + k] = spots[outwards[Math.floor(k / 3)]][k % 3];
    offsets[n + 1] = offsets[n] + spots.length;
  });
  // The sampling depends on the cell alone, so that a still's result does not depend on the others in its call.
  const lengths = range(3).map((i) => norm(row(cell, i)));
  const directions = clamp(Math.round(3 * square(median(lengths))), 16_384, 131_072);
  const params = {
    cell,
    ...(isQuick ? { axes: 1, directions: directions >> 1, candidates: 3 } : { axes: 2, directions, candidates: 12 }),
    spins: clamp(Math.round(5 * lengths[2]), 360, 2000),
    tolerance,
    fitShift,
  };
  const { lattices } = await runtime.evaluate(knownCellEngine, params, { vectors, offsets });
  return stills.map((_, n) => {
    const values = [...lattices.subarray(13 * n, 13 * n + 13)];
    return {
      basis: values.slice(0, 9) as unknown as Mat3,
      shift: values.slice(9, 12) as unknown as Vec3,
      indexed: values[12],
    };
  });
}

const SMALL_ROWS = range(27).map((n): Vec3 => [(n % 3) - 1, (Math.floor(n / 3) % 3) - 1, Math.floor(n / 9) - 1]);

/** Whether two reduced bases span one lattice, to 4% in length and 3° in angle. Near a tie, reduction may choose differently. */
export function sameLattice(known: Mat3, basis: Mat3): boolean {
  if (Math.abs(determinant(basis) / determinant(known) - 1) > 0.12) return false;
  const vectors = SMALL_ROWS.map((u) => apply(transpose(basis), u));
  const [as, bs, cs] = range(3).map((i) => vectors.filter((v) => Math.abs(norm(v) / norm(row(known, i)) - 1) < 0.04));
  const cosine = (m: Mat3, i: number): number =>
    dot(row(m, i), row(m, (i + 1) % 3)) / (norm(row(m, i)) * norm(row(m, (i + 1) % 3)));
  return as.some((a) =>
    bs.some((b) =>
      cs.some((c) => range(3).every((i) => Math.abs(cosine(fromRows(a, b, c), i) - cosine(known, i)) < 0.05)),
    ),
  );
}

/** A cell given without a space group may have any centring. */
export function knownLattice(runtime: Runtime, cell: readonly number[], centring?: Centring): KnownLattice {
  const bases = (centring ? [centring] : (Object.keys(TO_PRIMITIVE) as Centring[])).map((kind) =>
    primitiveBasis(cell, kind),
  );
  return {
    matches: (basis) => bases.some((known) => sameLattice(known, basis)),
    async search(vectors) {
      const found = (
        await Promise.all(bases.map((basis) => orientKnownCell(runtime, basis, [vectors], { fitShift: true })))
      ).flat();
      const most = Math.max(...found.map(({ indexed }) => indexed));
      return found
        .filter(({ indexed }) => indexed >= 0.85 * most)
        .sort((a, b) => determinant(a.basis) - determinant(b.basis))
        .map(({ basis, shift }) => ({ basis, phases: apply(basis, shift) }));
    },
  };
}
