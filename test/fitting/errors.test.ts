// Errors on a limit, and on badly scaled data, whose right values are those of the same data moved to the origin.
import { describe, expect, test } from 'vitest';
import { fit, fitCurve, scan } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';

const backend = 'wasm';
const random = new Random(4);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const steps = (count, at) => Array.from({ length: count }, (_, i) => at(i));

function expectAlike(ours, { value, error }, digits = 2) {
  expect((ours.value - value) / error).toBeCloseTo(0, 1.5);
  for (const size of [ours.error, ...(ours.minos ?? [])]) expect(Math.abs(size) / error).toBeCloseTo(1, digits);
}

test('with a yield on its limit, the other has the Poisson error, and the profile sets its own', async () => {
  const x = steps(30, (i) => (i + 0.5) / 3).filter((value) => Math.abs(value - 5) > 0.2);
  const pdf = 'add(ns, gaussian(x, 5, 0.3), nb, polynomial(x, 1))';
  const { result } = await fit({
    data: { x },
    pdf,
    range: ['x=0:10'],
    param: ['ns=1:0:100', 'nb=20:0:100'],
    profile: ['ns'],
    backend,
  });
  const { ns, nb } = result.parameters;
  expect(ns).toMatchObject({ value: 0, atLimit: true });
  expectAlike(nb, { value: 28, error: Math.sqrt(28) });
  const peak = x.map((value) => Math.exp(-0.5 * ((value - 5) / 0.3) ** 2) / (0.3 * Math.sqrt(2 * Math.PI)));
  const nll = (s, b) => s + b - sum(peak.map((height) => Math.log(s * height + b / 10)));
  const rise = (s) => Math.min(...steps(1000, (i) => nll(s, 22 + i / 100))) - nll(0, 28);
  expect(rise(ns.error)).toBeCloseTo(0.5, 3);
  expect(rise(result.profiles.ns.values.at(-1))).toBeCloseTo(4.5, 2);
});

describe.each([
  ['Julian dates', 2459000, 0.3],
  ['Unix times', 1.7e9, 20],
])('%s', (_, origin, span) => {
  const t = steps(40, (i) => origin + (span * i) / 39);
  const since = t.map((value) => value - origin);
  const y = since.map(
    (value) => 1 - (2e-4 * value) / span + 1e-3 * Math.sin((20 * value) / span) + 5e-4 * random.normal(),
  );
  const line = { formula: 'y ~ a + b*t', sigma: '5e-4', param: { a: 1, b: 0 }, backend };

  test('a line has the closed form, in its errors, MINOS and contours', async () => {
    const mean = sum(since) / 40;
    const spread = sum(since.map((value) => (value - mean) ** 2));
    const slope = {
      value: sum(since.map((value, i) => (value - mean) * y[i])) / spread,
      error: 5e-4 / Math.sqrt(spread),
    };
    const { result } = await fitCurve({ ...line, data: { t, y }, minos: true, contour: ['b,a'] });
    expect(result.valid).toBe(true);
    expectAlike(result.parameters.b, slope, 3);
    expectAlike(
      result.parameters.a,
      { value: sum(y) / 40 - slope.value * (origin + mean), error: slope.error * (origin + mean) },
      3,
    );
    expect((Math.max(...result.contours[0].x) - slope.value) / slope.error).toBeCloseTo(
      Math.sqrt(-2 * Math.log(0.317)),
      2,
    );
  });

  test('a line is integrated out as it is at the origin', async () => {
    const model = { ...line, formula: 'y ~ a + b*t + c*s', marginalize: ['a', 'b'], grid: ['c=-1e-3:1e-3:5'] };
    const s = since.map((value) => Math.cos(value));
    const [far, near] = [
      await scan({ ...model, data: { t, y, s } }),
      await scan({ ...model, data: { t: since, y, s } }),
    ];
    expect(far.result.logEvidence).toBeCloseTo(near.result.logEvidence, 3);
  });

  test.each([
    ['without errors', { sigma: undefined }],
    ['with a robust loss', { loss: 'huber' }],
    ['with limits', { param: ['a=1:-1e7:1e7', 'b=0:-1:1'] }],
    ['on a limit', { param: ['a=1', 'b=0:0:1'] }],
    [
      'beside a wave',
      { formula: `y ~ a + b*t + c*sin(20 * (t - t0) / ${span})`, param: { a: 1, b: 0, c: 0 }, minos: true },
    ],
  ])('a line %s', async (_, more) => {
    const from = (t0) => (more.formula ? { t0 } : {});
    const [far, near] = [
      await fitCurve({ ...line, data: { t, y }, fix: from(origin), ...more }),
      await fitCurve({ ...line, data: { t: since, y }, fix: from(0), ...more }),
    ];
    expect(far.result.valid).toBe(true);
    for (const name of far.result.free.slice(1))
      expectAlike({ ...far.result.parameters[name], minos: undefined }, near.result.parameters[name]);
  });

  test('a narrow peak on a sloping background', async () => {
    const events = steps(900, (i) => (i % 3 ? span * random.uniform() ** 0.9 : span * (0.5 + 0.01 * random.normal())));
    const fitAt = (zero) =>
      fit({
        data: { t: events.map((value) => value + origin - (origin - zero)) },
        pdf: `add(f, gaussian(t, m, s), formula(t, a + b * t))`,
        range: { t: [zero, zero + span] },
        param: { f: [0.3, 0, 1], m: zero + 0.49 * span, s: [0.02 * span, 0, null], a: 1, b: 0 },
        // This fixes the scale of a and b, which the normalisation leaves open.
        constrain: { [`a + b * ${zero}`]: [1, 0.1] },
        minos: true,
        backend,
      });
    const [far, near] = [(await fitAt(origin)).result, (await fitAt(0)).result];
    expect(far.valid).toBe(true);
    const { m, b } = near.parameters;
    expectAlike(far.parameters.m, { value: m.value + origin, error: m.error }, 1.5);
    expectAlike({ ...far.parameters.b, minos: undefined }, b, 1.5);
    expect(far.parameters.b.minos[1] / b.minos[1]).toBeCloseTo(1, 1.5);
  });
});

test.each(['y ~ (a + b) * x', 'y ~ a * b * x', 'y ~ exp(a + log(b) + x / 9)'])(
  '%s stays undetermined',
  async (formula) => {
    const data = { x: [1, 2, 3, 4, 5], y: [1.1, 1.9, 3.2, 3.9, 5.1] };
    expect((await fitCurve({ data, formula, sigma: '0.1', param: { a: 1.3, b: 0.7 }, backend })).result.valid).toBe(
      false,
    );
  },
);

test('a curved valley of a likelihood stays undetermined', async () => {
  const data = { x: steps(100, () => 2 + random.normal()) };
  const { result } = await fit({
    data,
    pdf: 'gaussian(x, a * b, 1)',
    range: ['x=-5:9'],
    param: { a: 1.3, b: 0.7 },
    backend,
  });
  expect(result.valid).toBe(false);
});
