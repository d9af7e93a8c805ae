// Cases for the building blocks of kernels/core.
import { twoTo } from '../../numeric/math-bits.js';
import type { Random } from '../../numeric/random.js';
import * as declared from '../../runtime/engines.js';
import { withCases } from '../run-cases.js';

const SIZES = [0, 1, 33, 2049, 70_001];

const SPECIAL = [0, 0.5, 1, 2, 3, 709.9, 745, 5e-324, 1e-40, Number.MAX_VALUE, Infinity, NaN].flatMap((x) => [x, -x]);

/** Every pair of special values, then random ones: most near 1, and some of any size. */
export function mathArguments(random: Random): { first: Float64Array; second: Float64Array } {
  const any = (i: number): number => {
    const exponent = i % 8 === 0 ? random.integer(2040) - 1020 : random.integer(14) - 4;
    return random.uniform(-1, 1) * random.uniform() * twoTo(exponent);
  };
  const randoms = (): number[] => Array.from({ length: 1001 }, (_, i) => any(i));
  return {
    first: new Float64Array([...SPECIAL.flatMap((x) => SPECIAL.map(() => x)), ...randoms()]),
    second: new Float64Array([...SPECIAL.flatMap(() => SPECIAL), ...randoms()]),
  };
}

export const coreEngines = [
  withCases(declared.sumEngine, (random) =>
    SIZES.map((length) => ({
      params: {},
      inputs: { values: Float64Array.from({ length }, () => 1 / random.uniform(-1, 1)) },
    })),
  ),
  withCases(declared.scanEngine, (random) =>
    SIZES.map((length) => ({ params: {}, inputs: { counts: Int32Array.from({ length }, () => random.integer(9)) } })),
  ),
  withCases(declared.sortEngine, (random) =>
    SIZES.map((length, i) => ({
      params: { keyBits: [64, 1, 5, 64, 23][i] },
      inputs: { keys: new BigUint64Array(Uint32Array.from({ length: 2 * length }, () => random.bits()).buffer) },
    })),
  ),
  withCases(declared.randomEngine, (random) =>
    SIZES.map((items) => ({ params: { seed: random.bits() * 4099, items, perItem: 5 }, inputs: {} })),
  ),
  // Between them the lengths have every radix, as leaf and as step, and prime factors that have no codelet.
  withCases(declared.fftEngine, (random) =>
    [
      [0, 8],
      [3, 1],
      [37, 256],
      [2, 15, 14],
      [1, 6, 10, 9],
      [1, 192, 160],
      [3, 1152],
      [2, 75, 81],
      [1, 2, 3, 4],
      [1, 5, 8, 96],
      [3, 63, 32],
      [1, 48, 64],
      [3, 3600],
    ].flatMap(([batch, ...axes]) =>
      [false, true].map((inverse) => {
        const rows = axes.slice(0, -1).reduce((a, b) => a * b, batch);
        const length = rows * (inverse ? 2 * (Math.floor(axes.at(-1)! / 2) + 1) : axes.at(-1)!);
        return {
          params: { axes, batch, inverse },
          inputs: { values: Float32Array.from({ length }, () => random.uniform(-1, 1)) },
        };
      }),
    ),
  ),
  withCases(declared.mathEngine, (random) => [
    { params: { function: 0 }, inputs: { first: new Float64Array(), second: new Float64Array() } },
    ...declared.MATH_FUNCTIONS.map((_, i) => ({ params: { function: i }, inputs: mathArguments(random) })),
  ]),
];
