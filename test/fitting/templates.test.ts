import { expect, test } from 'vitest';
import { densityAt, fit, fitToySamples, memoryFileSystem, openLikelihood } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';

const backend = 'wasm';
const listOf = (count, item) => Array.from({ length: count }, (_, i) => item(i));
const sumOf = (values) => values.reduce((a, b) => a + b, 0);
const data = { x: [0.5, 1.5, 2.5, 3.5, 4.5], n: [70, 95, 160, 60, 0], p: [0, 9, 40, 7, 0], q: [30, 22, 15, 14, 2] };
const table = { data, counts: 'n', range: { x: [0, 5] }, param: { a: 150, b: 250 }, backend };
const filesOf = (texts) =>
  memoryFileSystem(Object.entries(texts).map(([name, lines]) => [name, Buffer.from(lines.join('\n'))]));

test('a histogram of a column, or of a list as long as the table, keeps its edges in a narrower range', async () => {
  const narrow = { ...table, range: { x: [1, 4] } };
  const whole = {
    ...narrow,
    data: Object.fromEntries(Object.entries(data).map(([name, cells]) => [name, cells.slice(1, 4)])),
  };
  const { parameters } = (
    await fit({ ...whole, pdf: 'add(a, histogram(x, [9, 40, 7]), b, histogram(x, [22, 15, 14]))' })
  ).result;
  const pdf = `add(a, histogram(x, [${data.p}]), b, histogram(x, q))`;
  expect((await fit({ ...narrow, pdf })).result.parameters.a.value).toBeCloseTo(parameters.a.value, 1);
});

/** Barlow and Beeston's likelihood of one bin, by turns over each template's true content. */
function profiled(observed, counts, strengths) {
  const term = (count, mean) => mean - count + (count > 0 ? count * Math.log(count / mean) : 0);
  let truths = counts.map((count) => count + 0.1);
  const meanOf = () => sumOf(truths.map((truth, k) => truth * strengths[k]));
  for (let round = 0; round < 20_000; round++) {
    const ratio = observed / meanOf();
    truths = truths.map((truth, k) => (counts[k] + truth * strengths[k] * (ratio || 0)) / (1 + strengths[k]));
  }
  return term(observed, meanOf()) + sumOf(counts.map((count, k) => term(count, truths[k])));
}

test("the likelihood of templates is Barlow and Beeston's, also in their empty bins", async () => {
  const likelihood = await openLikelihood({ ...table, pdf: 'add(a, template(x, p), b, template(x, q))' });
  const naive = (a, b) => sumOf(data.n.map((n, i) => profiled(n, [data.p[i], data.q[i]], [a / 56, b / 83])));
  const constant = sumOf(data.n.map((n) => n && n - n * Math.log(n)));
  for (const [a, b] of [
    [150, 250],
    [400, 30],
    [5, 900],
  ]) {
    const { nll, gradient } = await likelihood.evaluate({ a, b });
    expect(nll).toBeCloseTo(naive(a, b) + constant, 4);
    expect(gradient.a).toBeCloseTo((naive(a + 0.01, b) - naive(a - 0.01, b)) / 0.02, 4);
  }
  await likelihood.close();
});

test("the yield of a lone template has the data's error alone, and toys with new templates have unit pulls", async () => {
  const lone = await fit({ ...table, pdf: 'add(b, template(x, q))', param: { b: 250 } });
  expect(lone.result.parameters.b).toMatchObject({
    value: expect.closeTo(385, 0),
    error: expect.closeTo(Math.sqrt(385), 0.5),
  });
  const larger = { ...data, p: data.p.map((count) => 5 * count + 20), q: data.q.map((count) => 5 * count) };
  const pdf = 'add(a, template(x, p), b, template(x, q))';
  const { result } = await fitToySamples({ ...table, data: larger, pdf, param: { a: 900, b: 1500 }, toys: 400 });
  for (const { pullWidth, pullWidthError } of Object.values(result.parameters))
    expect(Math.abs(pullWidth - 1)).toBeLessThan(3 * pullWidthError);
});

test('weighted events of a file make the template that their sums would', async () => {
  const events = data.x.flatMap((x, i) => listOf(data.q[i], (k) => `${x},${1 + (k % 2)},1`));
  const fileSystem = filesOf({ 'mc.csv': ['x,w,good', ...events, '2.5,50,0'] });
  const sums = {
    ...data,
    w: data.q.map((count) => count + (count >> 1)),
    v: data.q.map((count) => count + 3 * (count >> 1)),
  };
  const fitWith = async (shape) =>
    (await fit({ ...table, data: sums, fileSystem, pdf: `add(a, template(x, p), b, ${shape})` })).result;
  const ofEvents = await fitWith("template(x, 'mc.csv', weight=w, cut=good == 1)");
  expect(ofEvents.nll).toBeCloseTo((await fitWith('template(x, w, errors=sqrt(v))')).nll, 6);
});

const gaussian = (x, mean, sigma) => Math.exp(-(((x - mean) / sigma) ** 2) / 2) / (sigma * Math.sqrt(2 * Math.PI));
const finely = listOf(1000, (i) => (i + 0.5) / 50);
const weighted = (mean, sigma) => ['x,w', ...finely.map((x) => `${x},${gaussian(x, mean, sigma)}`)];

test("morphing is HistFactory's vertically, and moves a peak by moments", async () => {
  const shapes = 'histogram(x, [3, 7]), histogram(x, [5, 5]), histogram(x, [6, 4])';
  const at = async (p) =>
    (
      await densityAt(
        { pdf: `morph(p, [-1, 0, 1], ${shapes})`, range: { x: [0, 2] }, param: { p }, backend },
        { x: [0.5] },
      )
    )[0];
  expect([await at(-2), await at(0.5)]).toEqual(
    [0.1, 0.5 + 0.075 - (0.1 / 16) * 0.25 * (15 - 2.5 + 3 / 16)].map((value) => expect.closeTo(value, 12)),
  );

  const fileSystem = filesOf({ 'a.csv': weighted(6, 0.5), 'b.csv': weighted(12, 1.1) });
  const pdf =
    "morph(m, [6, 12], template(x, 'a.csv', weight=w, bins=200), template(x, 'b.csv', weight=w, bins=200), method=moments)";
  const x = [7, 8, 9];
  const values = await densityAt({ pdf, range: { x: [0, 20] }, param: { m: 8 }, fileSystem, backend }, { x });
  expect([...values]).toEqual(x.map((place) => expect.closeTo(gaussian(place, 8, 0.7), 2.2)));
});

test('a kernel estimate follows its sample, up to an edge', async () => {
  const random = new Random(3);
  const fileSystem = filesOf({ 's.csv': ['x', ...listOf(20_000, () => Math.abs(random.normal()))] });
  const x = [0.01, 0.7, 2];
  const values = await densityAt(
    { pdf: "kernelEstimate(x, 's.csv')", range: { x: [0, 6] }, fileSystem, backend },
    { x },
  );
  expect([...values]).toEqual(x.map((place) => expect.closeTo(2 * gaussian(place, 0, 1), 1.3)));
});
