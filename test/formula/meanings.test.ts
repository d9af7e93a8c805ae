// Operators and functions mean what they do in NumPy and ROOT. The values are NumPy's and SciPy's, or else C's.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { densityAt, fit, fitCurve, formula } from '#dist/index.js';
import { propertySettings } from '../support/properties.js';

const backend = 'wasm';
const valueOf = (text, values = {}) => formula(text, values).value + 0;

test.each([
  ['6 & 3', 2],
  ['6 | 3', 7],
  ['2 & 1', 0],
  ['1 | 2 & 4', 1],
  ['5 & 1 + 2', 1],
  ['(5 & 4) == 4', 1],
  ['2 > 1 & 3 > 2 | 0 > 1', 1],
  ['(2 > 1) & 2', 0],
  ['0x1F & 1 << 4', 16],
  ['-7 >> 1', -4],
  ['0b101 ^ 2', 25],
  ['!0 && !(1 > 2)', 1],
  ['3 * !0', 3],
  ['not 1 == 2', 1],
  ['-7 % 3', 2],
  ['7 % -3', -2],
  ['1 % 0.1', 0.09999999999999995],
  ['9007199254740991 % 10', 1],
  ['round(-1.5)', -2],
  ['round(0.49999999999999994)', 0],
  ['round(4503599627370497)', 4503599627370497],
  ['log10(1000)', 3],
  ['floor(log10(1e15))', 15],
  ['log2(2^29)', 29],
  ['gamma(5)', 24],
  ['gamma(-2)', NaN],
  ['gamma(0)', Infinity],
  ['sign(sqrt(-1))', NaN],
  ['acosh(-1e9)', NaN],
])('%s is %d', (text, value) => expect(valueOf(text)).toBe(value));

test.each([
  ['gamma(-1.5)', 2.363271801207355],
  ['gamma(-0.5)', -3.5449077018110318],
  ['lgamma(-2.5)', -0.05624371649767405],
  ['hypot(3e200, 4e200)', 5e200],
  ['hypot(3e-200, 4e-200)', 5e-200],
  ['asinh(-1e200)', Math.asinh(-1e200)],
  ['acosh(1e200)', Math.acosh(1e200)],
  ['acosh(1.0000000001)', Math.acosh(1.0000000001)],
  ['atanh(-0.9999999999)', Math.atanh(-0.9999999999)],
  ['cosh(710)', Math.cosh(710)],
  ['sinh(-710)', Math.sinh(-710)],
])('%s is near %d', (text, value) => expect(valueOf(text) / value).toBeCloseTo(1, 12));

test.each([
  ['5 & 1 == 1', /needs brackets/],
  ['1 < 2 | 4', /needs brackets/],
  ['!1 == 2', /'!' before '==' needs brackets/],
  ['!1 + 2', /needs brackets/],
  ['1 == 2 == 0', /Use brackets/],
  ['1 < 3 > 2', /Use brackets/],
  ['max(1, 2, 3, out=4)', /without names/],
])('%s is refused', (text, message) => expect(() => valueOf(text)).toThrow(message));

test('&, | and % agree with exact integers', () => {
  const property = fc.property(fc.maxSafeInteger(), fc.maxSafeInteger(), fc.integer({ min: 1 }), (a, b, n) => {
    expect(valueOf('a & b', { a, b })).toBe(Number(BigInt(a) & BigInt(b)));
    expect(valueOf('a | b', { a, b })).toBe(Number(BigInt(a) | BigInt(b)));
    expect(valueOf('a % n', { a, n })).toBe(((a % n) + n) % n);
  });
  fc.assert(property, propertySettings(10));
});

test('a compiled model rounds a quotient as the formula does', async () => {
  const x = [49, 98, 147, 196];
  const values = await densityAt(
    { pdf: 'formula(x, floor(x / 49) + (x / 49 < 2))', range: ['x=0:200'], backend },
    { x },
  );
  expect([...values].map((value) => (2 * value) / values[0])).toEqual(
    [2, 2, 3, 4].map((value) => expect.closeTo(value, 9)),
  );
});

const line = { data: { x: [1, 2, 3, 4], y: [2, 4.1, 5.9, 8] }, param: { a: 1 }, backend };
const slope = (2 + 8.2 + 17.7 + 32) / 30;
const doubling = (count, step) => Array.from({ length: count }, (_, i) => `d${i + 1}=${step(`d${i}`)}`);

test('definitions that each use the last twice are read once', async () => {
  const define = ['d0=x', ...doubling(100, (last) => `(${last} + ${last}) / 2`)];
  expect((await fitCurve({ ...line, formula: 'y ~ a * d100', define })).result.parameters.a.value).toBeCloseTo(
    slope,
    9,
  );
});

test('a sum of 4,000 terms is fitted', async () => {
  const { result } = await fitCurve({ ...line, formula: `y ~ a * (${Array(4000).fill('x').join('+')})` });
  expect(4000 * result.parameters.a.value).toBeCloseTo(slope, 9);
});

test.each([
  [{ formula: `y ~ ${Array(20_000).fill('a*x').join('+')}` }, /too large: 10000 operations/],
  [{ formula: `y ~ ${Array(2000).fill('gamma(a*x)').join('+')}` }, /too large: 10000 operations/],
  [{ formula: `y ~ max(a${', x'.repeat(20_000)})` }, /too large: 10000 operations/],
  [{ formula: `y ~ ${'integral('.repeat(4)}a${', t, 0, x)'.repeat(4)}` }, /integrals are nested too deeply/],
  [{ param: Array.from({ length: 1001 }, (_, i) => `p${i}=1`) }, /--param is given 1001 times/],
  [{ formula: 'y ~ a * d999', define: ['d0=x', ...doubling(999, (last) => `${last} + 1`)] }, /nested too deeply/],
])('a model beyond the limits is refused (%#)', (model, message) =>
  expect(fitCurve({ ...line, ...model })).rejects.toMatchObject({
    name: 'InputError',
    message: expect.stringMatching(message),
  }),
);

test.each([
  [
    { pdf: 'd9', define: ['d0=gaussian(x, a, 1)', ...doubling(9, (last) => `convolve(${last}, d0)`)] },
    /nested too deeply/,
  ],
  [{ pdf: 'convolve(gaussian(x, a, 1), gaussian(x, 0, 1), 0, 1)', range: ['x=0:1e9'] }, /at most 100 times as wide/],
])('a convolution beyond the limits is refused (%#)', (model, message) =>
  expect(densityAt({ param: ['a=1'], range: ['x=0:3'], backend, ...model }, { x: [1] })).rejects.toThrow(message),
);

test('a formula with too many functions to inline has their values', async () => {
  const terms = Array.from({ length: 460 }, (_, i) => `sin(x + ${i})`).join(' + ');
  const y = line.data.x.map((x) => (2 * Math.sin(230) * Math.sin(x + 229.5)) / Math.sin(0.5));
  const { result } = await fitCurve({ ...line, data: { x: line.data.x, y }, formula: `y ~ a * (${terms})` });
  expect(result.parameters.a.value).toBeCloseTo(2, 9);
});

test('shapes that each use the last twice are built once', async () => {
  const define = ['d0=gaussian(x, a, 1)', ...doubling(60, (last) => `add(0.5, ${last}, ${last})`)];
  const { result } = await fit({ ...line, pdf: 'd60', range: ['x=-9:14'], define });
  expect(result.parameters.a.value).toBeCloseTo(2.5, 3);
});
