import fc from 'fast-check';
import { expect, test } from 'vitest';
import { gradient } from '#dist/formula/derivatives.js';
import { emitAssemblyScript } from '#dist/formula/emit-assemblyscript.js';
import { emitCuda } from '#dist/formula/emit-cuda.js';
import { evaluator } from '#dist/formula/evaluate.js';
import { FUNCTION_NAMES, FUNCTIONS } from '#dist/formula/functions.js';
import { nodesOf } from '#dist/formula/graph.js';
import { defineProgram } from '#dist/formula/program.js';
import { scheduleOf } from '#dist/formula/schedule.js';
import { logarithmOf } from '#dist/formula/simplify.js';
import { Expr, formula } from '#dist/index.js';
import { propertySettings } from '../support/properties.js';

const [a, b] = [Expr.symbol('a'), Expr.symbol('b')];

test.each([
  ['-2^2 + 2^3^2 - 2**-1', 507.5],
  ['1 - 2 - 3 + 8/4/2 + 7 % 4', 0],
  ['1 < 2 < 3 and not 3 < 2 < 5', 1],
  ['0 ? 1 : 2 > 1 ? .5e1 : 3', 5],
  ['max(1, 4, 2) × −cos(pi)', 4],
  ['gamma(5) + lgamma(0.5)', 24 + Math.log(Math.PI) / 2],
  ['sinh(1e-9)*1e9 + tanh(-800) + asinh(-3) + atanh(0.5) + acosh(2)', Math.asinh(-3) + Math.atanh(0.5) + Math.acosh(2)],
])('%s', (text, value) => expect(formula(text, {}).value).toBeCloseTo(value, 12));

test.each([
  ['2 x', /character 3: expected an operator/],
  ['sin(1', /expected ',' or '\)', but the formula ends/],
  ['constructor(1)', /'constructor' is not a function/],
  ['__proto__', /is unknown/],
  ['1; process.exit()', /';' has no meaning/],
  ['atan2(1)', /takes 2 arguments/],
  [`${'('.repeat(5000)}1`, /nested too deeply/],
])('%.20s is refused', (text, message) => expect(() => formula(text, {})).toThrow(message));

test('any text is a formula or an InputError', () => {
  const word = fc.constantFrom(...'a b 1 2.5e ( ) [ ] , + - * / ^ < = ~ ? : ! ` " sin if #'.split(' '), ' ');
  const property = fc.property(fc.array(word, { maxLength: 12 }), (words) => {
    try {
      expect(formula(words.join(''), { a, b })).toBeInstanceOf(Expr);
    } catch (error) {
      expect(error.name).toBe('InputError');
    }
  });
  fc.assert(property, propertySettings(50));
});

test.each(FUNCTION_NAMES.filter((name) => name !== 'if'))('the derivatives of %s match finite differences', (name) => {
  const inner = name === 'acosh' ? '2 + a*b' : 'a*b';
  const value = formula(`${name}(${[inner, 'b^2/a'].slice(0, FUNCTIONS.get(name).length)}) * a`, { a, b });
  const evaluate = evaluator([value, ...gradient(value, [a, b])], [a, b]);
  for (const [x, y] of [
    [0.4, 0.7],
    [1.3, 0.6],
  ]) {
    const slope = (dx, dy) => (evaluate([x + dx, y + dy])[0] - evaluate([x - dx, y - dy])[0]) / 2e-6;
    expect([...evaluate([x, y])].slice(1)).toEqual([
      expect.closeTo(slope(1e-6, 0), 6),
      expect.closeTo(slope(0, 1e-6), 6),
    ]);
  }
});

test('the side that a choice drops does not spoil the derivative', () => {
  const value = formula('if(a > 0, b * sqrt(a) * log(a), b * a)', { a, b });
  expect([...evaluator(gradient(value, [a, b]), [a, b])([-2, 3])]).toEqual([3, -2]);
});

test('the logarithm of an exponential is its exponent', () => {
  const dependsOnA = (node) => nodesOf([node]).includes(a);
  const { perItem, shared } = logarithmOf(formula('b * exp(-a^2) / sqrt(b)', { a, b }), dependsOnA);
  expect(nodesOf([perItem]).map(({ op }) => op)).toEqual(['symbol', 'mul', 'neg']);
  expect(evaluator([shared], [b])([9])[0]).toBeCloseTo(Math.log(3), 14);
});

test("a user's names never reach the generated code", () => {
  const name = '*/ hostile(); /*';
  const schedule = scheduleOf(
    defineProgram(name, (k) => k.output(`${name}1`)(k.item, k.input(name)(k.item).mul(k.parameter(name)))),
  );
  expect(emitAssemblyScript(schedule) + emitCuda(schedule, true)).not.toContain('hostile');
});
