import { describe, expect, test } from 'vitest';
import { likelihoodOf } from '#dist/fitting/fit/open.js';
import { withArraysAsFiles } from '#dist/fitting/model/in-memory.js';
import { Points } from '#dist/fitting/stages/points.js';
import { fit, memoryFileSystem, openLikelihood, simulateEvents } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { useRuntime } from '../support/runtime.js';

const backend = 'wasm';
const random = new Random(2);
const sum = (values) => values.reduce((a, b) => a + b, 0);
const x = Array.from({ length: 2000 }, () => 1 + 2 * random.normal());
const gaussian = {
  data: { x },
  pdf: 'gaussian(x, mean, sigma)',
  range: ['x=-30:30'],
  param: ['mean=0', 'sigma=1:0:'],
  backend,
};
const mean = sum(x) / x.length;
const sigma = Math.sqrt(sum(x.map((value) => (value - mean) ** 2)) / x.length);
const rowsOf = (bytes) =>
  Buffer.from(bytes)
    .toString()
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => line.split(',').map(Number));

describe('a Gaussian, against closed forms', () => {
  test('values, errors, MINOS, a profile and contours', async () => {
    const { result } = await fit({ ...gaussian, minos: true, profile: ['sigma'], contour: ['mean,sigma'] });
    const rise = (m, s) => x.length * (Math.log(s / sigma) + (sigma ** 2 + (m - mean) ** 2) / (2 * s * s) - 0.5);
    expect(result.parameters.mean).toMatchObject({
      value: expect.closeTo(mean, 3),
      error: expect.closeTo(sigma / Math.sqrt(x.length), 5),
    });
    expect(result.parameters.sigma).toMatchObject({
      value: expect.closeTo(sigma, 3),
      error: expect.closeTo(sigma / Math.sqrt(2 * x.length), 5),
    });
    for (const side of result.parameters.sigma.minos)
      expect(rise(mean, result.parameters.sigma.value + side)).toBeCloseTo(0.5, 3);
    const { values, rises } = result.profiles.sigma;
    values.forEach((value, i) => expect(rises[i]).toBeCloseTo(rise(mean, value), 4));
    expect(result.contours.map((curve) => curve.x.length)).toEqual([41, 41]);
    for (const { x: means, y, probability } of result.contours)
      means.forEach((m, i) => expect(rise(m, y[i])).toBeCloseTo(-Math.log(1 - probability), 2));
  });

  test('a constraint, a fixed parameter and a limit', async () => {
    const held = (await fit({ ...gaussian, fix: ['sigma=2'], constrain: ['mean=2:0.1'] })).result.parameters;
    expect(held.sigma).toEqual({ value: 2, error: 0, fixed: true });
    expect(held.mean).toMatchObject({
      value: expect.closeTo((500 * mean + 200) / 600, 3),
      error: expect.closeTo(600 ** -0.5, 6),
    });
    const { result, record } = await fit({ ...gaussian, param: ['mean=0:-1:0.5', 'sigma=1'] });
    expect(result).toMatchObject({ valid: true, parameters: { mean: { value: 0.5, atLimit: true } } });
    expect(record.warnings.join()).toMatch(/mean is at its limit/);
  });

  test('weights', async () => {
    const plain = (await fit(gaussian)).result;
    const weighted = async (w, more) => (await fit({ ...gaussian, data: { x, w }, weight: 'w', ...more })).result;
    expect(await weighted(x.map(() => 1))).toEqual(plain);
    expect((await weighted(x.map(() => 7))).parameters.sigma.error).toBeCloseTo(plain.parameters.sigma.error, 5);
    // Weights that depend on the observable, for which scaling by Σw²/Σw is wrong.
    const w = x.map((value) => 0.2 + (value - 1) ** 2);
    const centre = sum(x.map((value, i) => w[i] * value)) / sum(w);
    const error = Math.sqrt(sum(x.map((value, i) => (w[i] * (value - centre)) ** 2))) / sum(w);
    for (const bins of [undefined, 3000]) {
      const ours = (await weighted(w, { minos: true, bins })).parameters.mean;
      expect(ours.value).toBeCloseTo(centre, 2);
      expect([ours.error / error, ours.minos[1] / error]).toEqual([expect.closeTo(1, 1.7), expect.closeTo(1, 1.7)]);
    }
  });

  test('an error for each event, a derived observable and a cut', async () => {
    const e = x.map((_, i) => 1 + (i % 3));
    const options = {
      data: { u: x.map((value) => value / 2), e },
      define: ['x=2*u'],
      pdf: 'gaussian(x, mean, e)',
      param: ['mean=0'],
      cut: ['e < 3'],
    };
    const weights = e.map((error) => (error < 3 ? error ** -2 : 0));
    const { result } = await fit({ ...gaussian, ...options });
    expect(result.parameters.mean.value).toBeCloseTo(sum(x.map((value, i) => value * weights[i])) / sum(weights), 3);
  });

  test('χ² of bins', async () => {
    const { result, files } = await fit({ ...gaussian, range: ['x=-3:5'], bins: 40, statistic: 'chi2' });
    const rows = rowsOf(files['projection1.csv']);
    expect(sum(rows.map(([, data, , model]) => (data - model) ** 2 / Math.max(data, 1))) / result.chi2).toBeCloseTo(
      1,
      1.5,
    );
  });
});

test.each([undefined, 200])('a simultaneous fit with yields, in %s bins', async (bins) => {
  const text = `x,kind\n${x.map((value, i) => (i % 4 ? `${value},wide` : `${(value + 1) / 2},narrow`)).join('\n')}`;
  const pdf =
    "simultaneous(kind, ['wide', 'narrow'], add(n1, gaussian(x, mean, s)), add(n2, gaussian(x, mean, s / 2)))";
  const fileSystem = memoryFileSystem([['a.csv', Buffer.from(text)]]);
  const { n1, n2, s } = (
    await fit({
      data: 'a.csv',
      fileSystem,
      pdf,
      bins,
      range: ['x=-12:14'],
      param: { n1: 1e3, n2: 1e3, mean: 0, s: 1 },
      backend,
    })
  ).result.parameters;
  expect([n1.value, n2.value, n2.error]).toEqual([
    expect.closeTo(1500, 0),
    expect.closeTo(500, 0),
    expect.closeTo(Math.sqrt(500), 1),
  ]);
  expect(s.value).toBeCloseTo(sigma, 1.5);
});

test('sWeights add up to the yields, and recover another variable', async () => {
  const model = { range: ['x=0:10', 't=0:20'], param: { s: 1500, b: 2500 }, backend };
  const pdf =
    'add(s, product(gaussian(x, 5, 1), exponential(t, -1)), b, product(exponential(x, -0.2), exponential(t, -0.3)))';
  const fileSystem = memoryFileSystem(Object.entries((await simulateEvents({ ...model, pdf })).files));
  const { result, files } = await fit({
    ...model,
    data: 'events.csv',
    fileSystem,
    pdf: 'add(s, gaussian(x, 5, 1), b, exponential(x, -0.2))',
    sweights: true,
  });
  const weights = rowsOf(files['sweights.csv']);
  expect(sum(weights.map((row) => row[2]))).toBeCloseTo(result.parameters.s.value, -0.5);
  for (const row of weights) expect(row[2] + row[3]).toBeCloseTo(1, 3);
  const t = rowsOf(await (await fileSystem.open('events.csv')).read(0, (await fileSystem.open('events.csv')).size)).map(
    (row) => row[1],
  );
  const { c } = (
    await fit({
      data: { t, w: weights.map((row) => row[2]) },
      weight: 'w',
      pdf: 'exponential(t, c)',
      range: ['t=0:20'],
      param: { c: -0.5 },
      backend,
    })
  ).result.parameters;
  expect(Math.abs(c.value + 1)).toBeLessThan(3 * c.error);
});

test.each([
  ['add(p, convolve(breitWigner(x, q, 1), gaussian(x, 0, 1 + p)), argus(x, 31 + q, -p))', { x: [0.1, 30] }],
  ['product(voigtian(x, q, 1 + p, p), step(x, -20 - q), formula(x, 50 + q*x))', {}],
  ['product(relativisticBreitWigner(x, 3 + q*y, p), histogram(y, [1, p, q], p))', { y: [0, 1] }],
  [
    'mixing(coherent(threeBody(a, b, 1.86, 0.135, 0.14, 0.14), resonance(12, q, 0.15, 1, 1), nonResonant(p, 1)), y, p, q, p/2, threeGaussians(0.2, [0.6], [p, 0], [q, 2]))',
    { y: [0, 1] },
  ],
])('the gradient of %s matches finite differences', async (pdf, range) => {
  const some = (low, high) => x.slice(0, 50).map(() => random.uniform(low, high));
  const data = { x: x.slice(0, 50), y: some(0, 1), a: some(0.9, 1.2), b: some(0.9, 1.2) };
  const likelihood = await openLikelihood({
    data,
    pdf,
    range: { x: [-30, 30], ...range },
    param: { p: 0.4, q: 0.8 },
    accuracy: pdf.startsWith('mixing') ? 1e-7 : 1e-10,
    backend,
  });
  const at = (p, q) => likelihood.evaluate({ p: 0.4 + p, q: 0.8 + q });
  const [middle, ...moved] = await Promise.all([at(0, 0), at(1e-5, 0), at(-1e-5, 0), at(0, 1e-5), at(0, -1e-5)]);
  await likelihood.close();
  expect(middle.gradient).toEqual({
    p: expect.closeTo((moved[0].nll - moved[1].nll) / 2e-5, 3),
    q: expect.closeTo((moved[2].nll - moved[3].nll) / 2e-5, 3),
  });
});

test.each([
  ['two equal components', 'add(f, gaussian(x, 0, a), gaussian(x, 0, b))', ['f=0.5:0:1', 'a=2', 'b=2']],
  ['a fraction of 0', 'add(f, gaussian(x, 0, a), gaussian(x, 0, b))', ['f=0:0:1', 'a=1.5', 'b=3']],
  ['yields of 1', 'add(n, gaussian(x, 0, a), m, gaussian(x, 0, b))', ['n=1', 'm=1', 'a=1.5', 'b=3']],
])('a start with %s still finds the minimum', async (_, pdf, param) => {
  const data = { x: x.map((value, i) => (value - 1) * (i % 2 ? 0.5 : 2)) };
  const { valid, parameters } = (await fit({ ...gaussian, data, pdf, param })).result;
  expect([valid, ...[parameters.a.value, parameters.b.value].sort()]).toEqual([
    true,
    expect.closeTo(1, 0.7),
    expect.closeTo(4, 0.3),
  ]);
});

describe('events in parts', () => {
  const backends = useRuntime();

  test('give the same bits whether they stay on the backend or not, and leave nothing there', async () => {
    const { fileSystem, ...options } = withArraysAsFiles({
      ...gaussian,
      pdf: 'add(0.5, gaussian(x, mean, sigma), gaussian(x, 0, 3))',
    });
    const { runtime } = backends;
    const usual = Points.mostInAPart;
    const evaluate = async (memory, mostInAPart) => {
      Points.mostInAPart = mostInAPart;
      const { likelihood } = await likelihoodOf(
        { ...options, memory },
        { runtime, files: fileSystem, warn() {}, progress() {} },
      );
      const first = await likelihood.problem().evaluate([1, 2]);
      const held = await runtime.arraysHeld();
      expect(await likelihood.problem().evaluate([1, 2])).toEqual(first);
      expect(await runtime.arraysHeld()).toBe(held);
      return first;
    };
    const [resident, streamed, some, whole] = [
      await evaluate(1, 256),
      await evaluate(0, 256),
      await evaluate(1e-5, 256),
      await evaluate(1, usual),
    ];
    expect([streamed, some]).toEqual([resident, resident]);
    expect(whole.value).toBeCloseTo(resident.value, 9);
  });
});

test.runIf(process.platform === 'linux')('parts spread over devices give the bytes of one device', async () => {
  const usual = Points.mostInAPart;
  Points.mostInAPart = 256;
  const options = { ...gaussian, pdf: 'convolve(gaussian(x, mean, sigma), gaussian(x, 0, 1))', accuracy: 1e-6 };
  const runs = [await fit(options), await fit({ ...options, backend: 'native', devices: [0, 1, 2], memory: 4e-6 })];
  Points.mostInAPart = usual;
  expect(runs[1].record.backend.device.split(' + ')).toHaveLength(3);
  expect(runs[1].record.outputs).toEqual(runs[0].record.outputs);
});

describe('what goes wrong is said', () => {
  test.each([
    [
      { pdf: 'argus(x, mean + 4, -sigma)' },
      'AnalysisError',
      /row \d+ \(from 0\): the model gives this event no probability/,
    ],
    [{ param: ['mean=0', 'sigma=-1'] }, 'AnalysisError', /no density at the starting values/],
    [{ pdf: 'gaussian(x, mean)' }, 'InputError', /'sigma' is missing: it is gaussian\(x, mean, sigma\)/],
    [{ pdf: 'gausian(x, mean, sigma)' }, 'InputError', /a shape belongs here/],
    [{ pdf: 'add(1, 2, 3, gaussian(x, mean, sigma))' }, 'InputError', /1 shapes need 0 fractions, or 1 yields/],
    [{ pdf: 'p', define: ['p=add(1, p)'] }, 'InputError', /defined by itself/],
    [{ range: [] }, 'InputError', /needs a range/],
    [{ range: ['x=50:60'] }, 'InputError', /none of its 2000 rows/],
    [{ param: ['mean=5:0:1', 'sigma=1'] }, 'InputError', /outside the limits/],
    [{ cut: ['x > mean'] }, 'InputError', /may not depend on the parameter mean/],
  ])('%j', (more, name, message) =>
    expect(fit({ ...gaussian, ...more })).rejects.toMatchObject({ name, message: expect.stringMatching(message) }),
  );

  test('a fit that the data do not determine is invalid', async () => {
    const { result, failure } = await fit({ ...gaussian, pdf: 'gaussian(x, a + b, 2)', param: ['a=0', 'b=1'] });
    expect([result.valid, failure]).toEqual([false, expect.stringMatching(/a and b look interchangeable/)]);
  });
});

test('yields without limits find the minimum from far away, and may still end below zero', async () => {
  const events = Array.from({ length: 2000 }, (_, i) => (i % 3 ? random.uniform(0, 10) : 5 + random.normal() / 2));
  const pdf = 'add(ns, gaussian(x, m, s), nb, exponential(x, c))';
  const options = { pdf, range: ['x=0:10'], param: ['ns=700', 'nb=1300', 'm=5', 's=0.5', 'c=0.01'], backend };
  const likelihood = await openLikelihood({ ...options, data: { x: events } });
  const { nll } = await likelihood.fit();
  for (const [ns, nb] of [
    [1, 1],
    [1, 1e6],
    [1e6, 1],
    [1e-3, 1e-3],
  ])
    for (const shape of [
      { m: 5, s: 1, c: -0.1 },
      { m: 6, s: 0.3, c: 0.1 },
    ])
      expect(await likelihood.fit({ start: { ns, nb, ...shape } })).toMatchObject({
        valid: true,
        nll: expect.closeTo(nll, 3),
      });
  await likelihood.close();

  const dip = Array.from({ length: 1000 }, (_, i) => i / 100).filter((value, i) => Math.abs(value - 5) > 0.5 || i % 2);
  const { result } = await fit({ ...options, data: { x: dip }, fix: ['m', 's'] });
  expect(result.valid).toBe(true);
  expect(result.parameters.ns.value).toBeLessThan(-3 * result.parameters.ns.error);
});
