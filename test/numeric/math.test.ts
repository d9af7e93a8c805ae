import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { engineNamed } from '#dist/conformance/engines.js';
import { casesOf } from '#dist/conformance/run-cases.js';
import * as math from '#dist/numeric/math.js';
import { MATH_FUNCTIONS, mathEngine } from '#dist/runtime/engines.js';
import { useRuntime } from '../support/runtime.js';
import { largestErrors, largestSingleError } from '../support/ulps.js';

const backend = useRuntime();
const table = readFileSync(new URL('math-reference.csv', import.meta.url), 'utf8');
const WIDER_BOUNDS = { expm1: 1.2, tan: 2.2, atan2: 1.5, erf: 1.2, erfc: 3.5 };

test('errors against mpmath stay within their bounds in ulps', () => {
  const errors = largestErrors(table);
  expect(Object.keys(errors)).toEqual(MATH_FUNCTIONS.slice(0, -2));
  for (const [name, error] of Object.entries(errors)) expect(error, name).toBeLessThan(WIDER_BOUNDS[name] ?? 1);
});

test.each(['expf', 'logf'])('%s is within 1.1 ulps over all of float32', (name) => {
  expect(largestSingleError(name, 40_009)).toBeLessThan(1.1);
});

test('C++ and TypeScript give the same bits', async () => {
  const rows = table.trim().split('\n');
  const [first, second] = [1, 2].map((column) => Float64Array.from(rows, (row) => Number(row.split(',')[column])));
  const hard = MATH_FUNCTIONS.map((_, i) => ({ params: { function: i }, inputs: { first, second } }));
  for (const { params, inputs } of [...(await casesOf(engineNamed(mathEngine.name))), ...hard]) {
    const name = MATH_FUNCTIONS[params.function];
    const { values } = await backend.runtime.evaluate(mathEngine, params, inputs);
    const differing = [...inputs.first].filter((x, i) => !Object.is(math[name](x, inputs.second[i]), values[i]));
    expect(differing, name).toEqual([]);
  }
});

test('special values are those that ECMAScript prescribes', () => {
  const special = [0, -0, Infinity, -Infinity, NaN];
  const ordinary = [0.5, 1, 2, 3, 5e-324, Number.MAX_VALUE].flatMap((x) => [x, -x]);
  for (const name of MATH_FUNCTIONS.filter((name) => name in Math))
    for (const x of [...special, ...ordinary])
      for (const y of [...special, ...ordinary]) {
        const expected = Math[name](x, y);
        const followsC = name === 'pow' && (x === 1 || (x === -1 && Math.abs(y) === Infinity));
        if (followsC) expect(math.pow(x, y)).toBe(1);
        else if (special.includes(x) || special.includes(expected) || (Math[name].length > 1 && special.includes(y)))
          expect(math[name](x, y), `${name}(${x}, ${y})`).toBe(expected);
      }
  expect(special.map(math.erf)).toEqual([0, -0, 1, -1, NaN]);
  expect(special.map(math.erfc)).toEqual([1, 1, 0, 2, NaN]);
  expect(special.map(math.expf)).toEqual([1, 1, Infinity, 0, NaN]);
  expect([...special, 1, -1].map(math.logf)).toEqual([-Infinity, -Infinity, Infinity, NaN, NaN, 0, NaN]);
});

test('results that are whole numbers come out exactly', () => {
  for (let n = 0; n <= 22; n++) expect(math.pow(10, n)).toBe(Number(`1e${n}`));
  for (let n = -1000; n <= 1000; n++) expect([math.cbrt(n * n * n), math.pow(n, 3)]).toEqual([n, n * n * n]);
});
