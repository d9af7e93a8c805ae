// Where a lattice has more symmetry than its crystals, each still is indexed in an arbitrary one of several ways.
// Each in turn takes the way that correlates best with all the others, until none changes (Kabsch, Acta Cryst. D70,
// 2204, 2014).
import { product, reciprocalMetric, type UnitCell } from '../../../crystal/unit-cell.js';
import { exp } from '../../../numeric/math.js';
import { apply, type Mat3, type Vec3 } from '../../../numeric/vec3.js';
import { Correlation } from '../statistics.js';
import { keyOf } from '../symmetry/reference.js';
import type { StillTable } from './scale-stills.js';

/** The rows of a still that are compared: those nearest the Ewald sphere, at the lowest resolution. */
const MOST_ROWS = 400;
const GREATEST_LAG = 1.5;
const SHELLS = 30;
const MOST_ROUNDS = 15;

interface Still {
  /** For each row and then each way, the number of its unique reflection. */
  uniques: Int32Array;
  /** Normalised by resolution and by the still's own strength. */
  values: Float64Array;
}

/** Gives a number to each set of equivalents, and keeps those of all the ways for each index that it has seen. */
function numbering(rotations: readonly Mat3[], ways: readonly Mat3[]): { of(index: Vec3): number[]; count(): number } {
  const [numbers, seen] = [new Map<number, number>(), new Map<number, number[]>()];
  const numberOf = (index: Vec3): number => {
    const images = rotations.map((rotation) => apply(rotation, index).map(Math.round) as unknown as Vec3);
    const key = Math.max(...images.flatMap(([h, k, l]) => [keyOf([h, k, l]), keyOf([-h, -k, -l])]));
    return numbers.get(key) ?? numbers.set(key, numbers.size).size - 1;
  };
  return {
    of: (index) =>
      seen.get(keyOf(index)) ??
      seen
        .set(
          keyOf(index),
          ways.map((way) => numberOf(apply(way, index))),
        )
        .get(keyOf(index))!,
    count: () => numbers.size,
  };
}

function prepare(
  { hkl, intensity, sigma, lag, first }: StillTable,
  cell: UnitCell,
  uniquesOf: (index: Vec3) => number[],
): Still[] {
  const metric = reciprocalMetric(cell);
  const indexAt = (row: number): Vec3 => [hkl[3 * row], hkl[3 * row + 1], hkl[3 * row + 2]];
  const chosen = Array.from(first.subarray(1), (end, still) => {
    const rows: { row: number; radius: number; value: number }[] = [];
    for (let row = first[still]; row < end; row++) {
      if (!(sigma[row] > 0 && Math.abs(lag[row]) < GREATEST_LAG && Number.isFinite(intensity[row]))) continue;
      rows.push({
        row,
        radius: product(metric, indexAt(row), indexAt(row)),
        value: intensity[row] * exp((lag[row] * lag[row]) / 2),
      });
    }
    return rows.sort((a, b) => a.radius - b.radius).slice(0, MOST_ROWS);
  });
  const edge = chosen.reduce((most, rows) => Math.max(most, rows.at(-1)?.radius ?? 0), 0);
  const shellOf = (radius: number): number => Math.min(SHELLS - 1, Math.floor((SHELLS * radius) / edge));
  const [sums, counts] = [new Float64Array(SHELLS), new Float64Array(SHELLS)];
  for (const rows of chosen) {
    for (const { radius, value } of rows) {
      sums[shellOf(radius)] += Math.abs(value);
      counts[shellOf(radius)]++;
    }
  }
  return chosen.map((rows) => {
    const values = Float64Array.from(
      rows,
      ({ radius, value }) => (value * counts[shellOf(radius)]) / sums[shellOf(radius)] || 0,
    );
    const strength = values.reduce((sum, value) => sum + Math.abs(value), 0) / rows.length || 1;
    return {
      uniques: Int32Array.from(rows.flatMap(({ row }) => uniquesOf(indexAt(row)))),
      values: values.map((value) => Math.min(6, value / strength)),
    };
  });
}

export interface Resolution {
  /** For each still, which of the ways it takes. */
  choices: Uint8Array;
  /** The stills' mean correlation with the rest, in the chosen way and in the next best. */
  cc: number;
  nextCc: number;
}

/** Choosing the best of ways that are all alike leaves the next one at least this share of its correlation. */
const ALIKE = 0.7;

export const isResolved = ({ cc, nextCc }: Pick<Resolution, 'cc' | 'nextCc'>): boolean => nextCc <= ALIKE * cc;

/** `rotations` are the crystal's symmetry and `ways` the alternatives, the identity first, all on the table's indices. */
export function resolveAmbiguity(
  table: StillTable,
  cell: UnitCell,
  rotations: readonly Mat3[],
  ways: readonly Mat3[],
): Resolution {
  const numbers = numbering(rotations, ways);
  const stills = prepare(table, cell, numbers.of);
  const [sums, counts] = [new Float64Array(numbers.count()), new Int32Array(numbers.count())];
  const choices = new Uint8Array(stills.length);
  const deposit = ({ uniques, values }: Still, way: number, sign: number): void =>
    values.forEach((value, row) => {
      sums[uniques[row * ways.length + way]] += sign * value;
      counts[uniques[row * ways.length + way]] += sign;
    });
  const agreement = ({ uniques, values }: Still, way: number): number => {
    const correlation = new Correlation();
    for (let row = 0; row < values.length; row++) {
      const unique = uniques[row * ways.length + way];
      if (counts[unique] > 0) correlation.add(values[row], sums[unique] / counts[unique]);
    }
    return correlation.value() || 0;
  };

  let [cc, nextCc] = [0, 0];
  for (let round = 0, changes = Infinity; round < MOST_ROUNDS && changes > stills.length / 1000; round++) {
    [cc, nextCc, changes] = [0, 0, round === 0 ? Infinity : 0];
    stills.forEach((still, i) => {
      if (round > 0) deposit(still, choices[i], -1);
      const scores = ways.map((_, way) => ({ way, score: agreement(still, way) })).sort((a, b) => b.score - a.score);
      changes += Number(scores[0].way !== choices[i]);
      deposit(still, (choices[i] = scores[0].way), 1);
      cc += scores[0].score;
      nextCc += scores[1].score;
    });
  }
  const measured = stills.filter(({ values }) => values.length > 0).length;
  return { choices, cc: cc / measured, nextCc: nextCc / measured };
}
