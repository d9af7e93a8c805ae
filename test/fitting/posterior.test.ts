import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { diagnose } from '#dist/fitting/sample/diagnostics.js';
import { blocksOf, indicesOf } from '#dist/fitting/scan/blocks.js';
import { gather, memoryFileSystem, runShard, sample, scan } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { dataPath, describeWithData, readReference } from '../support/data.js';
import { PANTHEON, pantheonOptions } from './support.js';

const backend = 'wasm';
const near = (value, tolerance) => expect.closeTo(value, -Math.log10(2 * tolerance));
/** What makes exp(−χ²/2) a density, for independent errors. */
const logNormalisation = (errors) => -errors.reduce((sum, error) => sum + Math.log(error * Math.sqrt(2 * Math.PI)), 0);
function columnOf(path, place) {
  const rows = readFileSync(path, 'utf8').trim().split('\n').slice(1);
  return rows.map((row) => +row.trim().split(/[ ,]+/)[place]);
}
const surfaceOf = ({ files }, length) => new Float64Array(files['surface.npy'].slice(-8 * length).buffer);

describeWithData('posteriors of public data', () => {
  const line = () => ({
    data: dataPath('fits', 'light-curve', 'light_curve.csv'),
    formula: 'flux ~ a*time + b',
    sigma: 'error',
    backend,
  });

  test("the light curve's surface, on a grid that is not square", async () => {
    const { grid, exact } = readReference('fits', 'light-curve');
    const run = await scan({ ...line(), grid: { a: grid.a, b: grid.b } });
    const surface = surfaceOf(run, 256 * 200);
    expect(run.result).toMatchObject({ bestIndex: grid.argmin, chi2: near(grid.chi2_min, 1e-10) });
    expect(surface.reduce((a, b) => a + b)).toEqual(near(grid.chi2_sum, 1e-5));
    for (const [place, value] of Object.entries(grid.corners))
      expect(surface[place.split(',').reduce((i, j) => 200 * i + +j)]).toEqual(near(value, 1e-9));

    // The second is large enough for tiles.
    for (const [a, b] of [
      [300, 77],
      [1201, 1003],
    ]) {
      const { result, record } = await scan({ ...line(), grid: { a: [2, 7, a], b: [8, 15, b] }, surface: 'none' });
      expect(record.warnings).toEqual([]);
      const logIntegral = exact.ln_integral_of_exp_minus_half_chi2 + logNormalisation(columnOf(line().data, 2));
      expect(result.logEvidence).toEqual(near(logIntegral - Math.log(35), 1e-8));
      for (const name of ['a', 'b']) {
        const [mean, sd] = [exact[name], exact[`sigma_${name}`]];
        expect(result.intervals[name]).toMatchObject({
          mean: near(mean, 1e-7),
          sd: near(sd, 1e-7),
          profile: [near(mean - sd, 0.02), near(mean + sd, 0.02)],
        });
      }
    }
  });

  test.each([
    [['a=4:7:100', 'b=8:15:100'], /lower edge of the grid in a/],
    [['a=2:7:100', 'b=8:15:15'], /falls between the grid's points in b/],
  ])('a poor grid %j is pointed out', async (grid, warning) =>
    expect((await scan({ ...line(), grid })).record.warnings.join()).toMatch(warning),
  );

  const expectMarginal = (ours, { mean, sd, q16_q50_q84: [low, median, high] }) =>
    expect(ours).toMatchObject({
      mean: near(mean, 1e-5),
      sd: near(sd, 1e-5),
      median: near(median, 1e-4),
      interval68: [near(low, 1e-4), near(high, 1e-4)],
    });

  test.each(PANTHEON)('Pantheon %s: grids and both samplers', async (name) => {
    const { lcdm_grid: line, wcdm_grid: plane } = readReference('fits', 'pantheon-supernovae').cases[name];
    const options = { ...pantheonOptions(name), backend };
    const flat = await scan({
      ...options,
      grid: { Om: line.Om },
      fix: ['w=-1'],
      param: ['M=24:23:25'],
      marginalize: ['M'],
    });
    expectMarginal(flat.result.intervals.Om, line.posterior_Om);
    const { result } = await scan({
      ...options,
      grid: { Om: plane.Om, w: plane.w, M: [23, 25, 3] },
      marginalize: ['M'],
    });
    expect(result).toMatchObject({ bestIndex: plane.argmin, chi2: near(plane.chi2_min, 1e-5) });
    // The reference leaves the likelihood unnormalised.
    if (!options.covariance)
      expect(result.logEvidence).toEqual(near(plane.ln_evidence + logNormalisation(columnOf(options.data, 5)), 1e-5));
    for (const key of ['Om', 'w']) expectMarginal(result.intervals[key], plane[`posterior_${key}`]);

    for (const more of [
      { sampler: 'ensemble', steps: 400, warmUp: 100, walkers: 32 },
      { sampler: 'nuts', steps: 600, warmUp: 200, marginalize: ['M'] },
    ]) {
      const { parameters } = (
        await sample({ ...options, param: ['Om=0.3:0:0.6', 'w=-1:-2.2:-0.4', 'M=24:23:25'], ...more })
      ).result;
      for (const key of ['Om', 'w']) {
        const [ours, { mean, sd }] = [parameters[key], plane[`posterior_${key}`]];
        expect(ours.effectiveSamples).toBeGreaterThan(300);
        expect(Math.abs(ours.mean - mean)).toBeLessThan(3 * ours.meanError);
        expect(Math.abs(ours.sd - sd)).toBeLessThan(3 * ours.meanError);
      }
    }
  });
});

describe('nuisance parameters', () => {
  const [x, y] = [
    [0, 1, 2, 3, 4],
    [1.2, 1.9, 3.3, 3.8, 5.4],
  ];
  const line = { data: { x, y }, formula: 'y ~ a*x + b', sigma: '0.4', backend };
  const gaussian = (z, sigma) => Math.exp((-0.5 * z * z) / sigma ** 2) / (sigma * Math.sqrt(2 * Math.PI));
  const trapezoid = (low, high, n, f) =>
    Array.from({ length: n }, (_, i) => f(low + (i * (high - low)) / (n - 1)) * (i % (n - 1) ? 1 : 0.5)).reduce(
      (a, b) => a + b,
    ) *
    ((high - low) / (n - 1));
  const likelihood = (a, b) => x.reduce((all, value, i) => all * gaussian(y[i] - a * value - b, 0.4), 1);
  const moment = (power) =>
    trapezoid(
      0,
      2,
      81,
      (a) => a ** power * trapezoid(-4, 6, 401, (b) => likelihood(a, b) * gaussian(b - 2 * a, 0.5 + a / 10)),
    ) / 2;

  test.each([
    ['in closed form', { marginalize: ['b'], prior: ['b=normal(2*a, 0.5 + a/10)'] }],
    ['on a grid', { marginalize: ['b=-4:6:201'], prior: ['b=normal(2*a, 0.5 + a/10)'] }],
    ['with a formula', { marginalize: ['b=-4:6:201'], prior: ['b=7*exp(-((b - 2*a)/(0.5 + a/10))^2/2)'] }],
  ])('a prior that depends on the outer parameter, %s', async (how, more) => {
    const { result } = await scan({ ...line, grid: ['a=0:2:81'], ...more });
    expect(result.logEvidence).toEqual(near(Math.log(moment(0)), 1e-6));
    expect(result.intervals.a.mean).toEqual(near(moment(1) / moment(0), 1e-6));
    if (how !== 'on a grid') return;
    for (const sampler of ['ensemble', 'nuts']) {
      const { a } = (
        await sample({
          ...line,
          ...more,
          marginalize: ['b=-1:4:21'],
          param: ['a=1:0:2'],
          sampler,
          steps: 300,
          warmUp: 100,
          walkers: 8,
        })
      ).result.parameters;
      expect(Math.abs(a.mean - result.intervals.a.mean)).toBeLessThan(3 * a.meanError);
    }
  });

  test('two linear parameters whose slopes depend on the outer one', async () => {
    const model = { ...line, formula: 'y ~ a*x^p + b', grid: ['p=0.5:2:16'] };
    const closed = await scan({ ...model, param: ['a=1:-2:5', 'b=1:-4:6'], marginalize: ['a', 'b'] });
    const summed = await scan({ ...model, marginalize: ['a=-2:5:401', 'b=-4:6:101'] });
    expect(closed.result.logEvidence).toEqual(near(summed.result.logEvidence, 1e-6));
    expect(closed.result.intervals.p.mean).toEqual(near(summed.result.intervals.p.mean, 1e-6));
  });

  test("errors that are fitted give the mean Student's spread", async () => {
    const { result } = await scan({
      ...line,
      formula: 'y ~ c',
      sigma: 's',
      grid: ['c=-40:46:861'],
      marginalize: ['s=0.2:150:1500'],
      prior: ['s=logUniform()'],
    });
    const variance = y.reduce((sum, value) => sum + (value - 3.12) ** 2, 0) / 4;
    // The 84th percentile of t with four degrees of freedom.
    expect(result.intervals.c.interval68[1]).toEqual(near(3.12 + 1.1344 * Math.sqrt(variance / 5), 3e-3));
  });
});

describe("a density's posterior", () => {
  const random = new Random(5);
  const x = Array.from({ length: 300 }, () => 1 + random.normal());
  const mean = x.reduce((a, b) => a + b) / x.length;

  // The first is one program over the grid; the second needs an integral at each point.
  test.each(['gaussian(x, m, 1)', 'formula(x, exp(-(x - m)^2/2))'])('%s', async (pdf) => {
    const options = { data: { x }, pdf, range: ['x=-9:11'], backend };
    expect((await scan({ ...options, grid: ['m=0.5:1.5:101'] })).result.intervals.m).toMatchObject({
      mean: near(mean, 1e-8),
      sd: near(300 ** -0.5, 1e-8),
    });
    const { m } = (await sample({ ...options, param: ['m=0'], steps: 200, warmUp: 50, walkers: 16 })).result.parameters;
    expect(Math.abs(m.mean - mean)).toBeLessThan(3 * m.meanError);
  });
});

describe('chains', () => {
  const options = {
    data: { x: [0, 1, 2], y: [0.1, 0.2, -0.1] },
    formula: 'y ~ a*x + b',
    sigma: '1',
    param: ['a=1:0:', 'b=0:-3:3'],
    warmUp: 40,
    thin: 3,
    backend,
  };

  test.each(['ensemble', 'nuts'])(
    '%s: a resumed run is the unbroken one, and a short one is doubted',
    async (sampler) => {
      const first = await sample({ ...options, sampler, steps: 31 });
      expect([first.result.converged, first.failure]).toEqual([false, expect.stringMatching(/not converged/)]);
      const fileSystem = memoryFileSystem(Object.entries(first.files).map(([name, bytes]) => [`first/${name}`, bytes]));
      const [resumed, whole] = [
        await sample({ ...options, steps: 50, resume: 'first', fileSystem }),
        await sample({ ...options, sampler, steps: 81 }),
      ];
      for (const name of ['chain.npy', 'state.json', 'result.json'])
        expect(Buffer.compare(resumed.files[name], whole.files[name])).toBe(0);
      await expect(sample({ ...options, sigma: '2', resume: 'first', fileSystem })).rejects.toThrow(/another model/);
    },
  );

  test.each(['ensemble', 'nuts'])('%s: a posterior cut off by a limit', async (sampler) => {
    const { c } = (
      await sample({
        data: { y: [0] },
        formula: 'y ~ c',
        sigma: '1',
        param: ['c=1:0:'],
        sampler,
        steps: 500,
        warmUp: 100,
        backend,
      })
    ).result.parameters;
    expect(Math.abs(c.mean - Math.sqrt(2 / Math.PI))).toBeLessThan(3 * c.meanError);
    expect(Math.abs(c.sd - Math.sqrt(1 - 2 / Math.PI))).toBeLessThan(3 * c.meanError);
  });

  test.each([0, 0.5, 0.98])('the autocorrelation time of an autoregression with %d', (rho) => {
    const random = new Random(1);
    let value = 0;
    const chains = Array.from({ length: 8 }, () =>
      new Float64Array(40_000).map(() => (value = rho * value + random.normal())),
    );
    expect(diagnose(chains).time / ((1 + rho) / (1 - rho))).toEqual(near(1, 0.15));
    expect(diagnose(chains).rHat).toBeLessThan(1.01);
    expect(
      diagnose(
        chains.with(
          0,
          chains[0].map((each) => each + 20),
        ),
      ).rHat,
    ).toBeGreaterThan(1.2);
  });
});

test('blocks cover a grid once, in order', () => {
  for (const [shape, most] of [
    [[5, 7, 3], 8],
    [[5, 7, 3], 64],
    [[100], 16],
    [[3, 40], 16],
  ]) {
    const blocks = blocksOf(shape, most);
    const points = Array.from({ length: blocks.count }, (_, i) => blocks.at(i)).flatMap(({ first, size }) =>
      Array.from({ length: size.reduce((a, b) => a * b) }, (_, k) => indicesOf(k, size).map((i, d) => first[d] + i)),
    );
    expect(points).toEqual(Array.from({ length: shape.reduce((a, b) => a * b) }, (_, k) => indicesOf(k, shape)));
  }
});

test('tiles that pass the ends of both axes give every point its own χ²', async () => {
  const x = Float64Array.from({ length: 400 }, (_, i) => i / 100);
  const curve = (t, a, b) => Math.exp(-t / a) * Math.cos(b * t);
  const data = { x, y: x.map((t) => curve(t, 2, 1)) };
  const grid = { a: [1, 3, 251], b: [0, 2, 245] };
  const surface = surfaceOf(
    await scan({ data, formula: 'y ~ exp(-x/a)*cos(b*x)', sigma: '1', grid, backend }),
    251 * 245,
  );
  for (let place = surface.length - 1; place >= 0; place -= 61) {
    const [a, b] = [1 + Math.floor(place / 245) / 125, (place % 245) / 122];
    const chi2 = x.reduce((sum, t, i) => sum + (data.y[i] - curve(t, a, b)) ** 2, 0);
    expect(surface[place]).toEqual(near(chi2, 1e-10));
  }
});

test('a grid is scanned again where its integral is too coarse at the best point, also in a gather', async () => {
  const events = `x\n${Array.from({ length: 20 }, (_, i) => 0.1 * Math.sin(i * i)).join('\n')}\n`;
  const files = [['events.csv', new TextEncoder().encode(events)]];
  const common = () => ({ backend, fileSystem: memoryFileSystem(files) });
  const model = { data: 'events.csv', range: ['x=-4:6'], grid: ['m=-0.1:0.1:3', 's=0.07:8:40'] };
  const options = { ...model, pdf: 'formula(x, exp(-((x - m)/s)^2/2))' };
  const whole = await scan({ ...options, ...common() });
  const exact = await scan({ ...model, pdf: 'gaussian(x, m, s)', ...common() });
  expect(whole.result.chi2).toEqual(near(exact.result.chi2, 1e-6));
  for (const index of [0, 1]) {
    const part = await runShard({ command: 'scan', options, shard: { index, count: 2 }, ...common() });
    files.push(...Object.entries(part.files).map(([name, content]) => [`parts/${name}`, content]));
  }
  expect((await gather({ parts: ['parts'], ...common() })).record.outputs).toEqual(whole.record.outputs);
});
