import { describe, expect, test } from 'vitest';
import { fitCurve, memoryFileSystem } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { dataPath, describeWithData, readReference } from '../support/data.js';
import { PANTHEON, pantheonOptions } from './support.js';

const curve = async (options) => (await fitCurve({ backend: 'wasm', ...options })).result;
const digits = (value, exact) => -Math.log10(Math.abs(value / exact - 1));

describeWithData('least squares on public data', () => {
  test('the light curve has its exact solution', async () => {
    const { exact } = readReference('fits', 'light-curve');
    const data = dataPath('fits', 'light-curve', 'light_curve.csv');
    const result = await curve({
      data,
      formula: 'flux ~ a*time + b',
      sigma: 'error',
      param: ['a=3', 'b=12'],
      minos: true,
    });
    const { a, b } = result.parameters;
    const pairs = [
      [a.value, exact.a],
      [b.value, exact.b],
      [a.error, exact.sigma_a],
      [b.error, exact.sigma_b],
      [result.chi2, exact.chi2_min],
      [result.covariance[0][1], exact.cov_ab],
    ];
    for (const [ours, theirs] of pairs) expect(digits(ours, theirs)).toBeGreaterThan(9);
    expect(a.minos).toEqual([expect.closeTo(-exact.sigma_a, 4), expect.closeTo(exact.sigma_a, 4)]);
  });

  test.each(Object.entries(readReference('fits', 'nist-strd').problems))('NIST %s', async (name, problem) => {
    for (const start of [problem.start1, problem.start2]) {
      const { valid, parameters } = await curve({
        data: dataPath('fits', 'nist-strd', problem.file),
        formula: `${problem.response} ~ ${problem.model}`,
        param: start.map((value, i) => `b${i + 1}=${value}`),
      });
      expect(valid).toBe(true);
      Object.values(parameters).forEach(({ value, error }, i) => {
        expect(digits(value, problem.certified[i]), `b${i + 1} from ${start}`).toBeGreaterThan(6);
        // Its residuals are 1e-13, of which rounding the data to float64 changes the third digit.
        expect(digits(error, problem.certified_sd[i])).toBeGreaterThan(name === 'Lanczos1' ? 2 : 4);
      });
    }
  });

  test.each(PANTHEON.flatMap((name) => ['lcdm', 'wcdm'].map((model) => [name, model])))(
    'Pantheon %s %s',
    async (name, model) => {
      const reference = readReference('fits', 'pantheon-supernovae').cases[name][model];
      const param = Object.entries(reference.parameters).map(
        ([key, p]) => `${key}=${[p.start, ...p.limits].join(':')}`,
      );
      const result = await curve({ ...pantheonOptions(name), param, fix: reference.fixed, minos: true });
      expect(result.chi2).toBeCloseTo(reference.chi2_min, 5);
      for (const [key, { value, hesse, minos }] of Object.entries(reference.parameters)) {
        const ours = result.parameters[key];
        expect(Math.abs(ours.value - value) / hesse).toBeLessThan(0.002);
        // With systematics and w free, iminuit's HESSE is 0.6% below SciPy's exact Hessian.
        for (const ratio of [ours.error / hesse, ours.minos[0] / minos[0], ours.minos[1] / minos[1]])
          expect(Math.abs(ratio - 1)).toBeLessThan(0.01);
      }
    },
  );
});

describe('least squares on made data', () => {
  const random = new Random(3);
  const x = Array.from({ length: 200 }, (_, i) => (i + 1) / 40);

  test('robust losses ignore outliers that least squares follows', async () => {
    const y = x.map((value, i) => 2 * value + 1 + 0.1 * random.normal() + (i % 10 === 0 ? 8 : 0));
    const line = { data: { x, y }, formula: 'y ~ a*x + b', param: { a: 0, b: 0 } };
    expect((await curve(line)).parameters.b.value).toBeGreaterThan(1.7);
    for (const more of [{ loss: 'huber' }, { loss: 'soft-l1', sigma: '0.1' }, { loss: 'cauchy' }]) {
      const { b } = (await curve({ ...line, ...more })).parameters;
      expect(Math.abs(b.value - 1)).toBeLessThan(0.06);
      // Least squares on the clean points would give 0.015.
      expect(b.error).toSatisfy((error) => error > 0.012 && error < 0.024);
    }
  });

  test('integrals whose integrand or limits vary, to infinity too', async () => {
    const y = x.map((value) => 3 / (0.7 + value) + (2 / 3) * (0.7 * value) ** 1.5);
    const formula = 'y ~ a * integral(exp(-(k + x) * t), t, 0, inf) + integral(sqrt(t), t, 0, k * x)';
    const { a, k } = (await curve({ data: { x, y }, formula, param: { a: 1, k: 1 }, sigma: '0.01' })).parameters;
    expect([a.value, k.value]).toEqual([expect.closeTo(3, 6), expect.closeTo(0.7, 6)]);
  });

  test('limits and constraints hold', async () => {
    const data = { y: [1, 2, 3] };
    expect((await curve({ data, formula: 'y ~ c', sigma: '1', param: ['c=0:-1:1.5'] })).parameters.c).toMatchObject({
      value: 1.5,
      atLimit: true,
    });
    const { c } = (await curve({ data, formula: 'y ~ c', sigma: '1', param: ['c=0'], constrain: ['c=6:1'] }))
      .parameters;
    expect([c.value, c.error]).toEqual([expect.closeTo(3, 9), expect.closeTo(0.5, 9)]);
  });

  test('parameters that cannot be told apart make an invalid fit', async () => {
    const { result, failure } = await fitCurve({
      data: { x, y: x.map((value) => value + random.normal()) },
      formula: 'y ~ a*b*x',
      param: { a: 1, b: 2 },
      backend: 'wasm',
    });
    expect([result.valid, failure]).toEqual([false, expect.stringContaining('a and b')]);
  });

  test.each([
    [{ sigma: 'e' }, /a\.csv, line 4: the error \(e\) is 0, and must be above 0/],
    [{ sigma: '-1' }, /line 2: the error/],
    [{ formula: 'y ~ a*z' }, /'z' is unknown.*the columns of a.csv are x, y, e/],
    [{ formula: 'y ~ a*log(x - 2)' }, /line 2: the formula gives NaN/],
    [{ formula: 'a*x' }, /must be "y ~ formula"/],
    [{ param: ['a=1', 'b=2'] }, /b appears nowhere/],
    [{ covariance: 'short.txt' }, /it has 4 numbers, but the 3 rows/],
  ])('%j is refused', async (more, message) => {
    const texts = { 'a.csv': 'x,y,e\n1,2,1\n2,3,1\n3,5,0\n', 'short.txt': '1 0\n0 1\n' };
    const fileSystem = memoryFileSystem(Object.entries(texts).map(([name, text]) => [name, Buffer.from(text)]));
    await expect(curve({ data: 'a.csv', formula: 'y ~ a*x', param: ['a=1'], fileSystem, ...more })).rejects.toThrow(
      message,
    );
  });
});

test('integrals within one another are refined, and one that cannot converge makes the fit invalid', async () => {
  const x = [1, 2, 3];
  const model = {
    data: { x, y: x.map((t) => (2 * (1 - Math.cos(60 * t))) / 3600) },
    sigma: '1e-3',
    param: ['a=1'],
    backend: 'wasm',
  };
  const waves = await fitCurve({ ...model, formula: 'y ~ a * integral(integral(cos(60*s), s, 0, t), t, 0, x)' });
  expect(waves.result).toMatchObject({ valid: true, parameters: { a: { value: expect.closeTo(2, 5) } } });
  for (const integrand of ['1 / (t - 0.4)^2', 'integral(1, s, 0, t) / (t - 0.4)^2']) {
    const { failure } = await fitCurve({ ...model, formula: `y ~ a * integral(${integrand}, t, 0, x)` });
    expect(failure).toMatch(/the integral over t does not converge/);
  }
});
