// Each shape beside its plain definition, normalised by Simpson's rule.
import { expect, test } from 'vitest';
import { densityAt, fit, openLikelihood, simulateEvents } from '#dist/index.js';

const backend = 'wasm';
const listOf = (count, item) => Array.from({ length: count }, (_, i) => item(i));

function integral(f, low, high, steps = 6000) {
  const step = (high - low) / steps;
  return (
    (listOf(steps + 1, (i) => f(low + i * step) * (i === 0 || i === steps ? 1 : 2 + 2 * (i % 2))).reduce(
      (a, b) => a + b,
    ) *
      step) /
    3
  );
}

const bell = (z) => Math.exp((-z * z) / 2);
const tailed = (z, alpha, n) => (z <= alpha ? bell(z) : bell(alpha) * (n / alpha) ** n * (n / alpha - alpha + z) ** -n);
const share = (x) => (x + 2) / 12;

test.each([
  ['bifurcatedGaussian(x, m, 0.5, 2)', (x, m) => bell((x - m) / (x < m ? 0.5 : 2))],
  [
    'doubleCrystalBall(x, m, 0.5, 1.2, 3, 2, 1, sigmaHigh=1)',
    (x, m) => (x < m ? tailed((m - x) / 0.5, 1.2, 3) : tailed(x - m, 2, 1)),
  ],
  [
    'chebyshev(x, 0.3, -0.2, m / 10)',
    (x, m) => [1, 0.3, -0.2, m / 10].reduce((all, c, k) => all + c * Math.cos(k * Math.acos(2 * share(x) - 1)), 0),
  ],
  ['bernstein(x, 1, m, 0.2)', (x, m) => (1 - share(x)) ** 2 + 2 * m * share(x) * (1 - share(x)) + 0.2 * share(x) ** 2],
  ['decay(x, m, 0.7, bias=0.1)', (x, m) => integral((t) => Math.exp(-t / m) * bell((x - 0.1 - t) / 0.7), 0, 16, 1600)],
  ['decay(x, m / 100, 2)', (x, m) => integral((t) => Math.exp((-100 * t) / m) * bell((x - t) / 2), 0, 0.3, 1600)],
])('%s', async (pdf, definition) => {
  const model = { pdf, range: { x: [-2, 10] }, param: { m: 1 }, backend };
  const x = [-1.9, 0.2, 1.1, 3.5, 8];
  const nllAt = (m) =>
    x.length * Math.log(integral((at) => definition(at, m), -2, 10, 600)) -
    x.reduce((all, at) => all + Math.log(definition(at, m)), 0);
  const likelihood = await openLikelihood({ ...model, data: { x } });
  const { nll, gradient } = await likelihood.evaluate();
  await likelihood.close();
  expect([nll, gradient.m]).toEqual([
    expect.closeTo(nllAt(1), 5),
    expect.closeTo((nllAt(1.0001) - nllAt(0.9999)) / 0.0002, 3),
  ]);
});

test("Landau's density is SciPy's", async () => {
  const x = [-3.5, -0.22278, 0.999, 1.001, 7, 900];
  const values = await densityAt({ pdf: 'landau(x, 0, 1)', range: { x: [-10, 1000] }, backend }, { x });
  // scipy.stats.landau(loc=log(π/2), scale=π/2), over its probability within the range.
  const expected = [
    7.1590555883220725e-6, 0.18083765017485354, 0.14539526124711363, 0.14531061075626714, 0.022891520251467276,
    1.2520863552209411e-6,
  ];
  expect([...values].map((value, i) => value / expected[i])).toEqual(x.map(() => expect.closeTo(1, 8)));
});

const PION = 0.13957;
const KAON = 0.49368;
const momentum = (s, a, b) => Math.sqrt(Math.abs((s - (a + b) ** 2) * (s - (a - b) ** 2)) / (4 * s));

/** The ratios of an amplitude's square to a flat one, along s₁₂ at one angle. */
async function intensities(term, first, places) {
  const decay = `threeBody(s12, s13, 1.97, ${first}, ${PION}, ${PION}, radius=0)`;
  const model = { pdf: `coherent(${decay}, ${term})`, accuracy: 1e-4, backend };
  const values = await densityAt(model, { s12: places, s13: places.map(() => 1.2) });
  return [...values].map((value) => value / values[0]);
}
const relative = (values) => values.map((value) => expect.closeTo(value / values[0], 8));

test("Flatté's amplitude on both sides of its second threshold", async () => {
  const intensity = (s) => {
    const [open, second] = [PION, KAON].map((mass) => (2 * momentum(s, mass, mass)) / Math.sqrt(s));
    const isAbove = s > 4 * KAON ** 2;
    return (
      1 /
      ((0.965 ** 2 - s + (isAbove ? 0 : 0.965 * 0.695 * second)) ** 2 +
        (0.965 * (0.165 * open + (isAbove ? 0.695 * second : 0))) ** 2)
    );
  };
  const places = [0.6, 0.95, 1, 1.4];
  expect(await intensities(`flatte(12, 0.965, 0.165, 0.695, ${KAON}, ${KAON}, 1)`, PION, places)).toEqual(
    relative(places.map(intensity)),
  );
});

test('the LASS amplitude is unitary, with the sum of its two phases', async () => {
  const intensity = (s) => {
    const [q, q0] = [s, 1.425 ** 2].map((each) => momentum(each, KAON, PION));
    const phase =
      Math.atan2(q, 1 / 2.07 + (3.32 * q * q) / 2) +
      Math.atan2((1.425 ** 2 * 0.27 * q) / (q0 * Math.sqrt(s)), 1.425 ** 2 - s);
    return (s * Math.sin(phase) ** 2) / q ** 2;
  };
  const places = [0.9, 1.4, 2, 2.5];
  expect(await intensities('lass(12, 1.425, 0.27, 2.07, 3.32, 1)', KAON, places)).toEqual(
    relative(places.map(intensity)),
  );
});

test("Gounaris and Sakurai's amplitude differs from a Breit-Wigner by its dispersive term", async () => {
  const [m, width] = [0.775, 0.149];
  const q = (s) => momentum(s, PION, PION);
  const h = (s) => ((2 / Math.PI) * q(s) * Math.log((Math.sqrt(s) + 2 * q(s)) / (2 * PION))) / Math.sqrt(s);
  const slope = (h(m * m + 1e-5) - h(m * m - 1e-5)) / 2e-5;
  const shift = (s) =>
    ((width * m * m) / q(m * m) ** 3) * (q(s) ** 2 * (h(s) - h(m * m)) + (m * m - s) * q(m * m) ** 2 * slope);
  const imaginary = (s) => (m * m * width * (q(s) / q(m * m)) ** 3) / Math.sqrt(s);
  const ratio = (s) => ((m * m - s) ** 2 + imaginary(s) ** 2) / ((m * m - s + shift(s)) ** 2 + imaginary(s) ** 2);
  const places = [0.6, 0.3, 0.9, 1.3];
  const plain = await intensities(`resonance(12, ${m}, ${width}, 1, 1)`, PION, places);
  const found = await intensities(`gounarisSakurai(12, ${m}, ${width}, 1)`, PION, places);
  expect(found.map((value, i) => value / plain[i])).toEqual(relative(places.map(ratio)));
});

test('fit fractions of terms that do not interfere add up to 1, with the binomial error', async () => {
  // A flat term and a P wave are orthogonal over the plot.
  const pdf = `coherent(threeBody(s12, s13, 1.97, ${PION}, ${PION}, ${PION}), rho, nonResonant(c))`;
  const model = { pdf, define: { rho: 'resonance(12, 0.775, 0.149, 1, 1)' }, param: { c: 4 }, accuracy: 1e-6, backend };
  const { files } = await simulateEvents({ ...model, events: 3000, format: 'npy' });
  const values = new Float64Array(files['events.npy'].slice(-48_000).buffer);
  const [s12, s13] = [0, 1].map((j) => values.filter((_, i) => i % 2 === j));
  const { fitFractions, parameters } = (await fit({ ...model, data: { s12, s13 }, fitFractions: true })).result;
  const { value, error } = fitFractions.rho;
  expect(fitFractions['all terms']).toEqual({ value: expect.closeTo(1, 4), error: expect.closeTo(0, 4) });
  expect(error).toBeCloseTo((2 * value * (1 - value) * parameters.c.error) / parameters.c.value, 5);
});

test("yields that may be negative go with each event's own resolution", async () => {
  const t = listOf(200, (i) => (i % 2 ? -Math.log((i + 0.5) / 200) : Math.sin(i) / 10));
  const { result } = await fit({
    data: { t, error: t.map((_, i) => 0.07 + (i % 3) / 100) },
    pdf: 'add(slow, decay(t, 1, error), prompt, gaussian(t, 0, error))',
    range: { t: [-1, 10] },
    param: { slow: 50, prompt: 150 },
    backend,
  });
  expect(result.valid).toBe(true);
  expect(result.parameters.slow.value + result.parameters.prompt.value).toBeCloseTo(200, 1);
});
