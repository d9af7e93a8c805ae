// Evidence against closed forms and plain sums over grids.
import { describe, expect, test } from 'vitest';
import { memoryFileSystem, sample, scan } from '#dist/index.js';

const backend = 'wasm';
const near = (value, tolerance) => expect.closeTo(value, -Math.log10(2 * tolerance));
const sum = (values) => values.reduce((a, b) => a + b, 0);
const gaussian = (z, sigma) => Math.exp((-0.5 * z * z) / sigma ** 2) / (sigma * Math.sqrt(2 * Math.PI));
const evidenceOf = async (options) => (await scan({ ...options, backend })).result.logEvidence;

describe('the likelihood is a density of the data', () => {
  // With one point, the integral over its mean is the integral over the data: 1.
  const onePoint = { data: { y: [0.3] }, formula: 'y ~ c', sigma: '0.7', grid: ['c=-200:200:20001'] };

  test.each([
    [{}],
    [{ sigma: 'sqrt(0.49 + s^2)', marginalize: ['s=0:1:3'] }],
    [{ loss: 'huber' }],
    [{ loss: 'soft-l1', lossScale: 0.5 }],
    [{ loss: 'cauchy' }],
  ])('of a curve with %j', async (more) =>
    expect(await evidenceOf({ ...onePoint, ...more })).toEqual(near(-Math.log(400), 1e-5)),
  );

  test('with a covariance matrix and a constraint', async () => {
    const fileSystem = memoryFileSystem([['c.txt', new TextEncoder().encode('2 1\n1 3\n')]]);
    const model = { data: { y: [1, 2] }, formula: 'y ~ c', covariance: 'c.txt', constrain: ['c=0:1'], fileSystem };
    // The data have the covariance [[3, 2], [2, 4]] about 0, whose determinant is 8 and whose χ² is 1.
    const expected = -0.5 - Math.log(2 * Math.PI * Math.sqrt(8) * 20);
    expect(await evidenceOf({ ...model, grid: ['c=-10:10:201'] })).toEqual(near(expected, 1e-9));
  });

  test.each([
    // Four events have the Poisson probability n⁴e⁻ⁿ/4!, which integrates to 1, and each has the density 1/2.
    ['events with a yield', {}, Math.log(1 / 16 / 60)],
    ['bins with a yield', { bins: 2 }, Math.log(4 / 16 / 60)],
  ])('of %s', async (_, more, expected) => {
    const model = { data: { x: [0.1, 0.2, 0.3, 1.5] }, pdf: 'add(n, polynomial(x, 1))', range: ['x=0:2'] };
    expect(await evidenceOf({ ...model, ...more, grid: ['n=0:60:601'] })).toEqual(near(expected, 1e-6));
  });

  test('of bins whose total is given', async () => {
    // A binomial probability integrates to 1 / (N + 1).
    const model = { data: { x: [0.1, 0.2, 0.3, 1.5] }, pdf: 'histogram(x, [p, 1 - p])', range: ['x=0:2'], bins: 2 };
    expect(await evidenceOf({ ...model, grid: ['p=0:1:1001'] })).toEqual(near(Math.log(1 / 5), 1e-5));
  });
});

describe('limits of parameters that are integrated out', () => {
  const x = [0, 1, 2, 3, 4, 5];
  const y = [1.2, 1.9, 3.3, 3.8, 5.4, 5.9];
  const model = { data: { x, y }, formula: 'y ~ a + b*x^p + c*cos(x)', sigma: '0.3', backend };

  /** ln ∫ likelihood × flat prior over a and b, by Simpson's rule, and the least χ² among its points. */
  function integral(p, [a0, a1], [b0, b1]) {
    const n = 160;
    const weight = (i) => (i % n === 0 ? 1 : 2 + 2 * (i % 2)) / (3 * n);
    const powers = x.map((t) => t ** p);
    let [all, least] = [0, Infinity];
    for (let i = 0; i <= n; i++)
      for (let j = 0; j <= n; j++) {
        const [a, b] = [a0 + ((a1 - a0) * i) / n, b0 + ((b1 - b0) * j) / n];
        const chi2 = sum(powers.map((power, k) => ((y[k] - a - b * power) / 0.3) ** 2));
        all += weight(i) * weight(j) * Math.exp(-chi2 / 2);
        least = Math.min(least, chi2);
      }
    return { mass: all * gaussian(0, 0.3) ** x.length, least };
  }

  test.each([
    ['that cut into the peak', [1, 2], [0.5, 0.9]],
    ['far out in a tail', [2, 2.3], [1.2, 1.3]],
  ])('two pairs %s', async (_, a, b) => {
    const options = { ...model, fix: ['c=0'], marginalize: ['a', 'b'], param: { a: [a[0], ...a], b: [b[0], ...b] } };
    const { result } = await scan({ ...options, grid: ['p=0.9:1.1:3'] });
    const [low, middle, high] = [0.9, 1, 1.1].map((p) => integral(p, a, b));
    expect(result.logEvidence).toEqual(near(Math.log((low.mass + 2 * middle.mass + high.mass) / 4), 1e-4));
    expect(result.chi2).toEqual(near(Math.min(low.least, middle.least, high.least), 2e-3));
  });

  test('three pairs, or one beside an open parameter, give what a grid of them all gives, also in chains', async () => {
    const grid = ['p=0.5:1.8:27'];
    const limited = { ...model, param: ['a=1:1:2', 'b=0.8:0.5:0.9', 'c=0:-0.1:0.3'], marginalize: ['a', 'b', 'c'] };
    const whole = await scan({ ...model, grid: [...grid, 'a=1:2:41', 'b=0.5:0.9:101', 'c=-0.1:0.3:41'] });
    const { mean, sd } = whole.result.intervals.p;
    expect((await scan({ ...limited, grid })).result).toMatchObject({
      logEvidence: near(whole.result.logEvidence, 1e-3),
      intervals: { p: { mean: near(mean, 1e-3 * sd) } },
    });
    const chains = { sampler: 'nuts', steps: 100, warmUp: 20, walkers: 2 };
    const { result } = await sample({ ...limited, ...chains, param: [...limited.param, 'p=1:0.5:1.8'] });
    expect(Math.abs(result.parameters.p.mean - mean)).toBeLessThan(3 * result.parameters.p.meanError);
    expect(result.mode.p).toEqual(near(whole.result.intervals.p.median, sd / 2));

    const one = await scan({ ...model, grid, fix: ['c=0'], param: ['b=0.8:0.5:0.9'], marginalize: ['b', 'a'] });
    const two = await scan({ ...model, grid: [...grid, 'a=-2:4:61', 'b=0.5:0.9:401'], fix: ['c=0'] });
    expect(one.result.logEvidence).toEqual(near(two.result.logEvidence + Math.log(6), 1e-4));
    expect(one.result.best.b).toBeLessThanOrEqual(0.9);
  });

  test('a grid that isobit chooses is made as fine as the likelihood needs', async () => {
    // The peak in b is a twentieth as wide as the first steps. With b = ∛u, its integral is a Gaussian's over 3b².
    const options = {
      data: { y: [8] },
      formula: 'y ~ b^3 + c',
      sigma: '0.06',
      param: ['b=1:0:10'],
      marginalize: ['b'],
    };
    expect(await evidenceOf({ ...options, grid: ['c=-0.01:0.01:3'] })).toEqual(near(-Math.log(12 * 10), 1e-3));
  });
});

test('a density that is negative anywhere has no part in a posterior', async () => {
  const options = {
    data: { x: [0.2, 0.5, 0.6, 1, 1.1, 1.5, 2] },
    pdf: 'polynomial(x, 1, a)',
    range: ['x=0:5'],
    backend,
  };
  expect((await scan({ ...options, grid: ['a=-0.3:0.1:41'] })).result.best.a).toEqual(near(-0.2, 1e-9));
  const { files } = await sample({ ...options, param: ['a=0:-0.3:0.1'], steps: 30, warmUp: 10 });
  const draws = new Float64Array(files['chain.npy'].slice(128).buffer).filter((_, i) => i % 2 === 0);
  expect(Math.min(...draws)).toBeGreaterThan(-0.2 - 1e-6);
});

test('weighted events give a posterior as wide as their weighted mean, and no evidence', async () => {
  const data = { x: [-1, 0, 2, 0.5], w: [3, 3, 3, 3] };
  const model = { data, pdf: 'gaussian(x, m, 1)', range: ['x=-20:20'], weight: 'w', grid: ['m=-4:5:91'], backend };
  expect((await scan(model)).result).toMatchObject({ logEvidence: null, intervals: { m: { sd: near(0.5, 1e-6) } } });
});
