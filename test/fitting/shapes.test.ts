import { describe, expect, test } from 'vitest';
import { densityAt, openLikelihood } from '#dist/index.js';
import { describeWithData, readReference } from '../support/data.js';

const at = (pdf, range, points, more = {}) => densityAt({ pdf, range, backend: 'wasm', ...more }, points);
const expectClose = (actual, expected, accuracy = 1e-9) => {
  const errors = expected.map((value, i) => (value === 0 ? Math.abs(actual[i]) : Math.abs(actual[i] / value - 1)));
  expect(Math.max(...errors)).toBeLessThan(accuracy);
};

describeWithData('reference values', () => {
  const { shapes, three_body: body } = readReference('fits', 'pdf-values');
  const withX = (text) => text.replace('(', '(x, ');
  const SPECIAL = {
    polynomial: (p) => `polynomial(x, [${p.coefficients}], offset=${p.offset}, lowest=${p.lowest_power})`,
    staircase: (p) => `staircase(x, [${p.edges}])`,
    smoothed_histogram: (p) => `histogram(x, [${p.contents}], ${p.smoothing})`,
    product: () => 'product(gaussian(x, 0.2, 1.1), exponential(x, -0.3))',
    composition: (p) => `compose(${withX(p.outer)}, ${withX(p.inner)})`,
    map: (p) => `map(x, [${p.edges}], ${p.pieces.map(withX)})`,
    sum: (p) => `add(${p.fraction}, ${withX(p.first)}, ${withX(p.second)})`,
    convolution: (p) => `convolve(${withX(p.line)}, ${withX(p.resolution)}, ${p.t})`,
    correlated_gaussian: (p) => `correlatedGaussian(x, y, ${Object.values(p)})`,
  };

  test.each(shapes)('$pdf $parameters', async ({ pdf, parameters, range, x, density, accuracy }) => {
    const text = SPECIAL[pdf]?.(parameters) ?? `${pdf}(x, ${Object.values(parameters)})`;
    const [ranges, points] = Array.isArray(range[0])
      ? [
          { x: range[0], y: range[1] },
          { x: x.map((p) => p[0]), y: x.map((p) => p[1]) },
        ]
      : [{ x: range }, { x }];
    expectClose(await at(text, ranges, points, { accuracy: accuracy ? 1e-14 : 1e-11 }), density, accuracy);
  });

  test('a density too small for float64 still has its logarithm', async () => {
    const { parameters, range, x, ln_density: logs } = shapes.find((shape) => shape.ln_density);
    const likelihood = await openLikelihood({
      data: { x },
      pdf: 'gaussian(x, mean, sigma)',
      param: parameters,
      range: { x: range },
      backend: 'wasm',
    });
    const { nll } = await likelihood.evaluate();
    await likelihood.close();
    expectClose([-nll], [logs.reduce((a, b) => a + b)]);
  });

  const points = { s12: body.points_s12_s13.map((p) => p[0]), s13: body.points_s12_s13.map((p) => p[1]) };
  const terms = (coefficient) =>
    body.resonances.map((r, k) => `resonance(${[r.pair, r.mass, r.width, r.spin, coefficient(r, k)]})`);
  const define = {
    decay: `threeBody(s12, s13, ${body.M}, ${body.m1_m2_m3}, ${body.radius})`,
    A: `coherent(decay, ${terms((r) => r.c)})`,
  };

  test('coherent and incoherent sums', async () => {
    expectClose(await at('A', {}, points, { define, accuracy: 2e-11 }), body.coherent_density);
    expectClose(
      await at(`incoherent(decay, ${terms((_, k) => body.incoherent_weights[k])})`, {}, points, {
        define,
        accuracy: 2e-11,
      }),
      body.incoherent_density,
    );
  });

  test.each(body.time_dependent)('mixing with x = $x', async ({ tau, x, y, truth, three_gaussian: smeared }) => {
    expectClose(
      await at(`mixing(A, t, ${[tau, x, y]})`, {}, { ...points, t: truth.t }, { define, accuracy: 2e-11 }),
      truth.density,
    );
    const resolution = `threeGaussians(dt, [${smeared.fractions.slice(0, 2)}], [${smeared.bias}], [${smeared.scale}])`;
    const dt = smeared.t.map(() => smeared.sigma_t);
    expectClose(
      await at(
        `mixing(A, t, ${[tau, x, y]}, ${resolution})`,
        {},
        { ...points, t: smeared.t, dt },
        { define, accuracy: 2e-11 },
      ),
      smeared.density,
    );
  });

  test('threshold damping', async () => {
    const { threshold, k, b, side, x, value } = readReference('fits', 'pdf-values').threshold_damping;
    const density = await at(`damping(x, ${[threshold, k, b, side]})`, { x: [0, 3] }, { x });
    expectClose(
      density.map((each) => each / density[0]),
      value,
    );
  });
});

describe('a density integrates to 1', () => {
  // NumPy's Gauss-Legendre rule of 12 nodes, which is symmetric, moved to (0, 1).
  const nodes = [
    0.1252334085114689, 0.3678314989981802, 0.5873179542866175, 0.7699026741943047, 0.9041172563704748,
    0.9815606342467192,
  ].flatMap((x) => [(1 - x) / 2, (1 + x) / 2]);
  const weights = [
    0.2491470458134027, 0.2334925365383546, 0.20316742672306573, 0.16007832854334642, 0.10693932599531907,
    0.04717533638651141,
  ].flatMap((w) => [w / 2, w / 2]);
  // Panels whose edges fall on every whole and half number, where the shapes below jump.
  const rule = (low, high, panels) => {
    const width = (high - low) / panels;
    const each = (value) => Array.from({ length: 12 * panels }, (_, i) => value(Math.floor(i / 12), i % 12));
    return { x: each((panel, j) => low + (panel + nodes[j]) * width), w: each((_, j) => weights[j] * width) };
  };
  const total = (values, w) => values.reduce((sum, value, i) => sum + value * w[i], 0);

  test.each([
    ...[1, 1 + 1e-9, 0.999, 0.5].map((n) => `crystalBall(x, 2, 0.5, 1, ${n})`),
    'crystalBall(x, -20, 3, -1, 2)',
    'gaussian(x, 12, 1)',
    'exponential(x, 400)',
    'voigtian(x, 1, 0.3, 1e-9)',
    'polynomial(x, 1, 0.5, offset=-4, lowest=2)',
    'step(x, 1.5, side=below)',
    'formula(x, if(x < m, 1, 3) * (2 + sin(5*x)) + abs(x - 1))',
    'add(100, 300, histogram(x, [1, 5, 2, 0], m), breitWigner(x, 0, 0.2))',
    'map(staircase(x, [-1, m]), gaussian(x, 0, 1), exponential(x, 1), polynomial(x, 1))',
    'convolve(breitWigner(x, 1, 0.3), add(0.6, gaussian(x, 0, 0.1), crystalBall(x, 0, 0.4, 1, 2)))',
  ])('%s', async (pdf) => {
    const { x, w } = rule(-4, 4, 1600);
    expect(total(await at(pdf, { x: [-4, 4] }, { x }, { param: pdf.match(/\bm\b/) ? { m: 0.5 } : {} }), w)).toBeCloseTo(
      1,
      8,
    );
  });

  const onSquare = async (pdf, [low, high], panels, more) => {
    const { x, w } = rule(low, high, panels);
    const points = { x: x.flatMap((value) => x.map(() => value)), y: x.flatMap(() => x) };
    return total(
      await at(pdf, { x: [low, high], y: [low, high] }, points, more),
      w.flatMap((a) => w.map((b) => a * b)),
    );
  };

  test.each([
    'polynomial([x, y], [9, 1, -1, 0.5, 0.2, 0.1])',
    'product(gaussian(x, y / 2, 0.7), exponential(y, -1))',
    'product(relativisticBreitWigner(x, 1 + y / 4, 0.5), gaussian(y, 0, 1))',
    'add(0.3, gaussian(x, 0, 1), product(histogram([x, y], [[1, 2], [3, 4]], 0.1), gaussian(y, 1, 1)))',
  ])('%s', async (pdf) => expect(await onSquare(pdf, [-2, 2], 16)).toBeCloseTo(1, 7));

  test('a histogram times a veto', async () => {
    const define = { decay: 'threeBody(x, y, 1.86484, 0.135, 0.1396, 0.1396)' };
    const pdf =
      'product(histogram([x, y], [[1, 2, 3], [4, 5, 6], [7, 8, 9]], 0.2), veto(decay, [12, 0.5, 0.75], [13, 2, 2.25], [23, 0.2, 0.3]))';
    // The test's own rule does not follow the boundary.
    expect(await onSquare(pdf, [0, 3], 96, { define })).toBeCloseTo(1, 3.5);
  });

  test('mixing with a resolution, in a limited time', async () => {
    const define = {
      A: 'coherent(threeBody(a, b, 1.86, 0.135, 0.14, 0.14), resonance(12, 0.78, 0.15, 1, 1), nonResonant(1, 2))',
    };
    const pdf = 'mixing(A, t, 0.4, 0.6, -0.3, threeGaussians(0.3, [0.7], [0, 0.5], [1, 2]), mistag=0.1)';
    const [{ x: t, w }, plot] = [rule(-0.2, 1, 1), rule(0, 3, 24)];
    const cells = plot.x.flatMap((a, i) =>
      plot.x.flatMap((b, j) => t.map((time, k) => [a, b, time, plot.w[i] * plot.w[j] * w[k]])),
    );
    const [a, b, times, volumes] = [0, 1, 2, 3].map((j) => cells.map((cell) => cell[j]));
    expect(total(await at(pdf, { t: [-0.2, 1] }, { a, b, t: times }, { define }), volumes)).toBeCloseTo(1, 2.5);
  });
});
