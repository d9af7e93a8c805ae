// The portable maths as an engine.
import { defineEngine, type Engine, shape } from './engine.js';
import { twoTo } from '../numeric/math-bits.js';
import type { Random } from '../numeric/random.js';

export const MATH_FUNCTIONS = 'exp expm1 log log1p pow sin cos tan asin acos atan atan2 erf erfc cbrt expf logf'.split(
  ' ',
);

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

/** `function` indexes MATH_FUNCTIONS. Only pow and atan2 use `second`. */
export const mathEngine = defineEngine({
  name: 'core.math',
  params: shape<{ function: number }>(),
  inputs: { first: 'f64', second: 'f64' },
  outputs: { values: 'f64' },
  memory: (_, { first }) => 8 * first,
  cases: (random) => [
    { params: { function: 0 }, inputs: { first: new Float64Array(), second: new Float64Array() } },
    ...MATH_FUNCTIONS.map((_, i) => ({ params: { function: i }, inputs: mathArguments(random) })),
  ],
});

export const runtimeEngines: Engine[] = [mathEngine];
