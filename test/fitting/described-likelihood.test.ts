// The likelihood is the one that the user described. Each is written out here again, with Simpson's rule or a closed form.
import { describe, expect, test } from 'vitest';
import { densityAt, fit, fitToySamples, memoryFileSystem, openLikelihood, simulateEvents } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';

const backend = 'wasm';
const sum = (values) => values.reduce((a, b) => a + b, 0);
const steps = (count, at) => Array.from({ length: count }, (_, i) => at(i));
const simpson = (f, low, high, n = 2000) =>
  (sum(steps(n + 1, (i) => f(low + (i * (high - low)) / n) * (i % n ? 2 + 2 * (i % 2) : 1))) * (high - low)) / (3 * n);
const bell = (x, mean, sigma) => Math.exp(-0.5 * ((x - mean) / sigma) ** 2);
const decay = (low, high) => Math.exp(-0.3 * low) - Math.exp(-0.3 * high);
const falling = { pdf: 'exponential(x, c)', param: ['c=-1'], range: ['x=0:10'], backend };

async function nllOf(options) {
  const likelihood = await openLikelihood({ ...options, backend });
  const { nll } = await likelihood.evaluate();
  await likelihood.close();
  return nll;
}

describe('bins', () => {
  test.each([
    ['gaussian(x, m, 0.7)', (x) => bell(x, 2.3, 0.7)],
    ['breitWigner(x, m, 0.4)', (x) => 1 / ((x - 2.3) ** 2 + 0.04)],
    ['polynomial(x, 1, m, 0.5)', (x) => 1 + 2.3 * x + 0.5 * x * x],
    ['relativisticBreitWigner(x, m, 0.1)', (x) => 1 / ((x * x - 2.3 ** 2) ** 2 + 0.23 ** 2)],
    ['formula(x, 1 + 90 * exp(-((x - m) / 0.01)^2 / 2))', (x) => 1 + 90 * bell(x, 2.3, 0.01)],
  ])('%s is integrated over each', async (pdf, f) => {
    const n = [3, 20, 50, 10, 1];
    const areas = n.map((_, bin) => simpson(f, bin, bin + 1));
    const expected = areas.map((area) => (84 * area) / sum(areas));
    const data = { x: [0.5, 1.5, 2.5, 3.5, 4.5], n };
    const nll = await nllOf({ data, counts: 'n', bins: 5, range: ['x=0:5'], pdf, param: ['m=2.3'] });
    expect(nll).toBeCloseTo(sum(expected.map((mean, bin) => mean - n[bin] * Math.log(mean))), 4);
  });

  const unequal = [0, 1, 2, 3, 4, 6, 8, 10];
  const even = steps(26, (i) => 0.4 * i);
  const thirds = steps(31, (i) => i / 3);
  const histogram = (edges, place = (low, high) => (low + high) / 2) => {
    const [low, high] = [edges.slice(0, -1), edges.slice(1)];
    return {
      low,
      high,
      x: low.map((edge, i) => place(edge, high[i])),
      n: low.map((edge, i) => 1e5 * decay(edge, high[i])),
    };
  };
  const withCounts = (data, change) => ({ ...data, n: data.n.map(change) });
  const without = (data, bin) =>
    Object.fromEntries(Object.entries(data).map(([name, values]) => [name, values.toSpliced(bin, 1)]));
  test.each([
    ['as --bins says', histogram(even), { bins: 25 }],
    ['without --bins', histogram(even), {}],
    ['joined by --bins', histogram(even), { bins: 5 }],
    ['other than --bins says', histogram(even), { bins: 10 }],
    ['whose centres are among those of finer --bins', histogram(even), { bins: 75 }],
    ['with rounded centres', histogram(thirds, (low, high) => +((low + high) / 2).toFixed(2)), { bins: 30 }],
    ['by their lower edges', histogram(even, (low) => low), { bins: 25 }],
    ['that are unequal', histogram(unequal), { bins: 7 }],
    [
      'with geometric centres',
      histogram([1, 2, 4, 8, 16], (low, high) => Math.sqrt(low * high)),
      { range: ['x=1:16'] },
    ],
    ['with listed edges', histogram(unequal, (low) => low + 0.1), { bins: [`x=${unequal.join(':')}`] }],
    ['with columns of edges, and a gap', without(histogram(unequal), 3), { edges: ['x=low,high'] }],
    ['that the range cuts through', histogram(even), { range: ['x=0.5:7.1'] }],
    ['that the range passes', histogram(even), { range: ['x=-3:14'] }],
    ['in sidebands', withCounts(histogram(even), (n, i) => (i === 9 ? 3 * n : n)), { range: ['x=0:2.1', 'x=6:10'] }],
    ['under a cut', withCounts(histogram(even), (n, i) => (i === 9 ? 3 * n : n)), { cut: ['x < 2.3 || x > 6'] }],
    ['with an empty cell', withCounts(histogram(even), (n, i) => (i === 2 ? null : n)), { bins: 25 }],
  ])("a file's bins %s", async (_, data, more) => {
    const { result } = await fit({ ...falling, data, counts: 'n', ...more });
    expect(result).toMatchObject({ valid: true, parameters: { c: { value: expect.closeTo(-0.3, 4.5) } } });
  });

  test('values that are no centres are refused', () =>
    expect(
      fit({ ...falling, data: { x: [0.5, 0.9, 4.1, 9.9], n: [4, 3, 2, 1] }, counts: 'n', bins: 4 }),
    ).rejects.toThrow(/not the centres of bins.*--edges/));

  test('toys are drawn from the integrals, and their pulls hold in coarse bins', async () => {
    const model = { pdf: 'gaussian(x, 0, s)', param: ['s=1'], range: ['x=-5:5'], bins: 10, events: 1e6, backend };
    const { files } = await simulateEvents(model);
    const central = Number(Buffer.from(files['events.csv']).toString().split('\n')[5].split(',')[1]);
    // The density at the bin's centre would give 352,065.
    expect(Math.abs(central - 341_345)).toBeLessThan(4 * Math.sqrt(341_345));
    const { s } = (await fitToySamples(model)).result.parameters;
    expect(Math.abs(s.pullMean)).toBeLessThan(3 * s.pullMeanError);
  });
});

describe('cuts and several ranges', () => {
  const random = new Random(3);
  const x = steps(200, () => random.uniform(0, 10));
  const y = x.map(() => random.uniform(0, 4));
  const sidebands = x.filter((value) => value < 2 || value > 6);
  const inSidebands = (f) => simpson(f, 0, 2) + simpson(f, 6, 10);
  const exponential = (value) => Math.exp(-value);
  const sidebandNll = -sum(sidebands.map((value) => Math.log(exponential(value) / inSidebands(exponential))));

  test.each([
    { cut: ['x < 2 || x > 6'] },
    { cut: ['abs(x - 4) > 2 && y > -1'] },
    { cut: ['!(4 < x^2 < 36)'] },
    { range: ['x=6:10', 'x=0:2'] },
    {
      range: {
        x: [
          [0, 2],
          [6, 10],
        ],
      },
    },
    { data: { u: x.map(Math.exp) }, define: ['x=log(u)'], cut: ['u < exp(2) || u > exp(6)'] },
  ])('the density is normalised over what is kept (%#)', async (more) =>
    expect(await nllOf({ ...falling, data: { x, y }, ...more })).toBeCloseTo(sidebandNll, 7),
  );

  test("a range that is given directly displaces the model file's", async () => {
    const fileSystem = memoryFileSystem([['m', Buffer.from('range x = 0:10')]]);
    expect(await nllOf({ ...falling, data: { x }, model: 'm', fileSystem, range: ['x=0:2', 'x=6:10'] })).toBeCloseTo(
      sidebandNll,
      7,
    );
  });

  test('yields count the events that are kept', async () => {
    const peak = (value) => 1 / ((value ** 2 - 49) ** 2 + 49);
    const rate = (value) =>
      (30 * peak(value)) / inSidebands(peak) + (90 * exponential(value)) / inSidebands(exponential);
    const pdf = 'add(30, relativisticBreitWigner(x, 7, 1), 90, exponential(x, c))';
    expect(await nllOf({ ...falling, data: { x }, pdf, cut: ['x < 2 || x > 6'] })).toBeCloseTo(
      120 - sum(sidebands.map((value) => Math.log(rate(value)))),
      6,
    );
  });

  test('a cut on two observables, and one that differs between events', async () => {
    const kept = steps(200, (i) => i).filter((i) => x[i] > 2 * y[i]);
    const above = (value) => Math.exp(-2 * value) - Math.exp(-10);
    const area = simpson((value) => above(value) * bell(value, 1, 1), 0, 4);
    const model = { ...falling, data: { x, y }, cut: ['x > 2 * y'] };
    expect(
      await nllOf({ ...model, pdf: 'product(exponential(x, c), gaussian(y, 1, 1))', range: ['x=0:10', 'y=0:4'] }),
    ).toBeCloseTo(-sum(kept.map((i) => Math.log((exponential(x[i]) * bell(y[i], 1, 1)) / area))), 4);
    expect(await nllOf(model)).toBeCloseTo(-sum(kept.map((i) => Math.log(exponential(x[i]) / above(y[i])))), 5);
  });

  test('toys keep to the sidebands', async () => {
    const { c } = (await fitToySamples({ ...falling, param: ['c=-0.3'], range: ['x=0:2', 'x=6:10'], events: 500 }))
      .result.parameters;
    expect(Math.abs(c.pullMean)).toBeLessThan(3 * c.pullMeanError);
  });
});

describe('narrow peaks in a formula', () => {
  test.each([
    ['exp(-(x - m)^2 / (2 * w^2))', 0.02 * Math.sqrt(2 * Math.PI)],
    ['exp(-abs(x - m) / w)', 0.04],
    ['w^4 / ((x - m)^2 + w^2)^2', 0.01 * Math.PI],
    ['1 / cosh((x - m) / w)^2', 0.04],
    ['if(abs(x - m) < w, 1, 0)', 0.04],
    ['exp(-(log(x / m) * m / w)^2 / 2)', 0.02 * Math.sqrt(2 * Math.PI)],
    // No rule follows this one, which is found by search.
    ['exp(-(sin((x - m) / 1000) * 1000 / w)^2 / 2)', 0.02 * Math.sqrt(2 * Math.PI)],
  ])('%s is in the integral', async (peak, area) => {
    const model = { pdf: `formula(x, 1 + 3700 * ${peak})`, param: ['m=437.3', 'w=0.02'], range: ['x=1:1001'], backend };
    const [height] = await densityAt(model, { x: [437.3] });
    expect((height * (1000 + 3700 * area)) / 3701).toBeCloseTo(1, 6);
  });

  test('one that narrows and moves in the fit gives the result of the closed form', async () => {
    const random = new Random(1);
    const data = { x: steps(600, (i) => (i % 3 ? random.uniform(0, 1000) : 437.3 + 0.02 * random.normal())) };
    const model = { data, range: ['x=0:1000'], param: ['f=0.2:0:1', 'm=436', 's=3:1e-4:'], backend };
    const exact = (await fit({ ...model, pdf: 'add(f, gaussian(x, m, s), polynomial(x, 1))' })).result;
    const pdf = 'formula(x, (1 - f) / 1000 + f * exp(-(x - m)^2 / (2 * s^2)) / (s * sqrt(2 * pi)))';
    const { result } = await fit({ ...model, pdf });
    expect(result).toMatchObject({ valid: true, nll: expect.closeTo(exact.nll, 4) });
    expect(result.goodness.x.chi2).toBeLessThan(50);
  });

  test.each(['1 / cosh(z)^2', 'exp(-z - exp(-z))', '1 / (1 + exp(z)) / (1 + exp(-z))', '(exp(z) + exp(-z))^-1.3'])(
    '%s has a slope where its exponentials overflow',
    async (peak) => {
      const data = { x: [100, 436.99, 437, 437.01, 900] };
      const model = { pdf: `formula(x, 1 + 1e6 * ${peak})`, define: ['z = (x - m) / 0.01'], range: ['x=0:1000'] };
      const { result } = await fit({ ...model, data, param: ['m=437.005'], backend });
      expect(result).toMatchObject({ valid: true, parameters: { m: { value: expect.closeTo(437, 2) } } });
    },
  );

  test('one in two observables', async () => {
    const pdf = 'formula([x, y], 1 + 1e5 * exp(-((x - 43.7)^2 + (y - 21.3)^2 + (x - 43.7) * (y - 21.3)) / 0.01))';
    const [height] = await densityAt({ pdf, range: ['x=0:100', 'y=0:100'], backend }, { x: [1], y: [1] });
    expect(height * (1e4 + (1e3 * Math.PI) / Math.sqrt(0.75))).toBeCloseTo(1, 6);
  });

  test('an integral that does not converge makes the fit invalid', async () => {
    const { failure } = await fit({ ...falling, data: { x: [1, 2, 3] }, pdf: 'formula(x, exp(c * x) / x)' });
    expect(failure).toMatch(/the integral over x does not converge/);
  });
});

describe('a density that is negative where no event lies', () => {
  const data = { x: steps(50, (i) => 4 * (1 - Math.sqrt((i + 0.5) / 50))) };

  test.each([
    ['polynomial(x, 1, a)', 'a=0'],
    ['formula(x, 1 + a * x)', 'a=0'],
    ['add(a, polynomial(x, 0, 1), polynomial(x, 1))', 'a=0'],
  ])('%s is invalid', async (pdf, param) => {
    const { result, failure } = await fit({ data, pdf, param: [param], range: ['x=0:4.5'], backend });
    expect([result.valid, failure]).toEqual([false, expect.stringMatching(/negative at x = 4.5/)]);
  });
});

describe('no events', () => {
  const counting = { pdf: 'add(s, polynomial(x, 1))', param: ['s=1:0:20'], range: ['x=0:1'], profile: ['s'], backend };
  const fileSystem = memoryFileSystem([['none.csv', Buffer.from('x\n')]]);

  test.each([
    ['an empty bin', { data: { x: [0.5], n: [0] }, counts: 'n', bins: 1 }],
    ['a range without events', { data: { x: [3, 4] } }],
    ['a header alone', { data: 'none.csv', fileSystem }],
    ['a yield without limits', { data: { x: [3] }, param: ['s=1'] }],
  ])('%s gives a yield of 0, and the likelihood exp(−s)', async (_, more) => {
    const { result } = await fit({ ...counting, ...more });
    expect(result).toMatchObject({
      valid: true,
      events: 0,
      parameters: { s: { value: 0, error: expect.closeTo(0.5, 3) } },
    });
    const { values, rises } = result.profiles.s;
    expect(rises).toEqual(values.map((value) => expect.closeTo(value, 9)));
  });
});

test('a resonance below its threshold has the amplitude of its effective mass', async () => {
  const [parent, kaon, pion, mass, width] = [1.86484, 0.493677, 0.13957, 0.97, 0.1];
  const pdf = `coherent(threeBody(a, b, ${parent}, ${kaon}, ${kaon}, ${pion}), resonance(12, ${mass}, ${width}, 0, 1))`;
  const [first, second] = await densityAt({ pdf, accuracy: 1e-6, backend }, { a: [1.1, 2], b: [1.4, 1] });
  const [least, most] = [2 * kaon, parent - pion];
  const effective = least + ((most - least) / 2) * (1 + Math.tanh((mass - (least + most) / 2) / (most - least)));
  const momentum = (s) => Math.sqrt(s / 4 - kaon ** 2);
  const running = (s) => (width * mass * momentum(s)) / (momentum(effective ** 2) * Math.sqrt(s));
  const intensity = (s) => 1 / ((mass ** 2 - s) ** 2 + (mass * running(s)) ** 2);
  expect(first / second / (intensity(1.1) / intensity(2))).toBeCloseTo(1, 9);
});
