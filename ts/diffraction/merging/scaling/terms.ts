// The parts of ln G. The engines see only tables, with a cell for each frame, direction or patch of the detector.
// A term says how its parameters fill its table and what restrains them.
import { once } from '../../../job/units.js';
import { DIRECTION_SIDE, PIXEL_SIDE } from '../engines.js';
import { BandMatrix, smoothingRestraint, withDiagonal, type Smoothness } from './band-matrix.js';

export interface Term {
  readonly cells: number;
  readonly size: number;
  expand(parameters: Float64Array): Float64Array;
  /** The transpose of `expand`. */
  collect(cells: Float64Array): Float64Array;
  /** From the data's weight in each cell: the restraint, and that plus the data's own normal matrix. */
  matrices(weights: Float64Array): { restraint: BandMatrix; normal: BandMatrix };
}

/** A value for each frame. */
export function curve(frames: number, smoothness: Smoothness): Term {
  return {
    cells: frames,
    size: frames,
    expand: (parameters) => parameters,
    collect: (cells) => cells,
    matrices(weights) {
      const restraint = smoothingRestraint(weights, smoothness);
      return { restraint, normal: withDiagonal(restraint, weights) };
    },
  };
}

/** `basisAt` gives the functions that are not zero in a cell, as [parameter, value] in rising order. The normal matrix, which only guides the steps, may take a `standIn` for a cell. */
function surface(
  cells: number,
  deviations: number[],
  basisAt: (cell: number) => [number[], number[]],
  standIn = (cell: number): number => cell,
): Term {
  const size = deviations.length;
  const rows = Array.from({ length: cells }, (_, cell) => basisAt(cell));
  const width = rows[0][0].length;
  const which = new Uint16Array(cells * width);
  const basis = new Float64Array(cells * width);
  rows.forEach(([parameters, values], cell) => {
    which.set(parameters, cell * width);
    basis.set(values, cell * width);
  });
  return {
    cells,
    size,
    expand(parameters) {
      const table = new Float64Array(cells);
      for (let cell = 0, at = 0; cell < cells; cell++) {
        let sum = 0;
        for (const end = at + width; at < end; at++) sum += basis[at] * parameters[which[at]];
        table[cell] = sum;
      }
      return table;
    },
    collect(table) {
      const sums = new Float64Array(size);
      for (let cell = 0; cell < cells; cell++)
        if (table[cell] !== 0)
          for (let at = cell * width; at < (cell + 1) * width; at++) sums[which[at]] += basis[at] * table[cell];
      return sums;
    },
    matrices(weights) {
      const restraint = new BandMatrix(size, which[width - 1] - which[0]);
      deviations.forEach((deviation, i) => restraint.add(i, i, 1 / (deviation * deviation)));
      const normal = restraint.copy();
      const pooled = new Float64Array(cells);
      for (let cell = 0; cell < cells; cell++) pooled[standIn(cell)] += weights[cell];
      for (let cell = 0; cell < cells; cell++)
        if (pooled[cell] > 0) normal.addSquare(which, basis, cell * width, (cell + 1) * width, pooled[cell]);
      return { restraint, normal };
    },
  };
}

const HARMONIC_ORDER = 6;

/** The real spherical harmonics of orders 1 and up, each with a mean square of 1, order by order. */
export function harmonics(x: number, y: number, z: number): number[] {
  const values: number[] = new Array((HARMONIC_ORDER + 1) * (HARMONIC_ORDER + 1)).fill(0);
  let [cosine, sine, diagonal] = [1, 0, 1];
  for (let m = 0; m <= HARMONIC_ORDER; m++) {
    let before = 0;
    let legendre = diagonal;
    for (let l = m; l <= HARMONIC_ORDER; l++) {
      values[l * l + l - m] = Math.SQRT2 * legendre * sine;
      values[l * l + l + m] = (m ? Math.SQRT2 : 1) * legendre * cosine;
      const lag = l > m ? Math.sqrt((l * l - m * m) / (4 * l * l - 1)) * before : 0;
      before = legendre;
      legendre = Math.sqrt((4 * (l + 1) * (l + 1) - 1) / ((l + 1) * (l + 1) - m * m)) * (z * legendre - lag);
    }
    [cosine, sine] = [cosine * x - sine * y, cosine * y + sine * x];
    diagonal *= Math.sqrt((2 * m + 3) / (2 * m + 2));
  }
  return values.slice(1);
}

/** The middle of a cell of grouping.cpp's octahedral map. */
function directionOf(cell: number): [number, number, number] {
  const u = (2 * (cell % DIRECTION_SIDE) + 1) / DIRECTION_SIDE - 1;
  const v = (2 * Math.floor(cell / DIRECTION_SIDE) + 1) / DIRECTION_SIDE - 1;
  const z = 1 - Math.abs(u) - Math.abs(v);
  const x = z < 0 ? (1 - Math.abs(v)) * Math.sign(u) : u;
  const y = z < 0 ? (1 - Math.abs(u)) * Math.sign(v) : v;
  const length = Math.sqrt(x * x + y * y + z * z);
  return [x / length, y / length, z / length];
}

/** Over the diffracted beam's direction in the crystal. The incident beam's absorption is part of the frame's scale. */
export const absorptionSurface = once<void, Term>(() => {
  const deviations = harmonics(0, 0, 1).map((_, i) => 0.04 / Math.floor(Math.sqrt(i + 1)));
  const all = deviations.map((_, i) => i);
  return surface(
    DIRECTION_SIDE * DIRECTION_SIDE,
    deviations,
    (cell) => [all, harmonics(...directionOf(cell))],
    (cell) => cell & ~(DIRECTION_SIDE + 1),
  );
});

/** Over the detector's face, bilinear between knots. */
function detectorSurface(knots: number, deviation: number): Term {
  return surface(PIXEL_SIDE * PIXEL_SIDE, new Array(knots * knots).fill(deviation), (cell) => {
    const [x, y] = [cell % PIXEL_SIDE, Math.floor(cell / PIXEL_SIDE)].map(
      (at) => ((at + 0.5) * (knots - 1)) / PIXEL_SIDE,
    );
    const [corner, s, t] = [Math.floor(y) * knots + Math.floor(x), x % 1, y % 1];
    return [
      [corner, corner + 1, corner + knots, corner + knots + 1],
      [(1 - s) * (1 - t), s * (1 - t), (1 - s) * t, s * t],
    ];
  });
}

export const modulationSurface = once<void, Term>(() => detectorSurface(9, 0.03));
/** For shadows and uneven modules. */
export const fineModulationSurface = once<void, Term>(() => detectorSurface(25, 0.05));
