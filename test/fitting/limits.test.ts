import { expect, test } from 'vitest';
import { fit, fitCurve, memoryFileSystem, sample } from '#dist/index.js';
import { countingWorkspace } from '../support/workspaces.js';

const backend = 'wasm';
const listOf = (count, item) => Array.from({ length: count }, (_, i) => item(i));
const counting = (n, pdf, options) =>
  fit({
    data: { x: [0.5], n: [n] },
    counts: 'n',
    bins: 1,
    range: { x: [0, 1] },
    pdf,
    param: { s: [1, 0, 200] },
    backend,
    ...options,
  });
const FLAT = 'polynomial(x, 1)';

test('no events give a limit of 3.0, whatever the background', async () => {
  for (const pdf of [`add(s, ${FLAT})`, `add(s, ${FLAT}, 1.5, ${FLAT})`])
    expect((await counting(0, pdf, { limit: ['s'] })).result.limits.s.upper).toBeCloseTo(-Math.log(0.05), 3);
});

test('a few events without a background get the Poisson limit, and not the asymptotic one', async () => {
  const { limits } = (await counting(1, `add(s, ${FLAT})`, { limit: ['s'] })).result;
  expect(Math.abs(limits.s.upper - 4.744)).toBeLessThan(3 * limits.s.upperError);
});

test('a density and a workspace of one model have the same limits', async () => {
  const tests = (name) => ({ limit: [name], significance: name });
  const ours = (
    await counting(130, `add(s, ${FLAT}, b, ${FLAT})`, {
      ...tests('s'),
      param: { s: 1, b: 100 },
      constrain: { b: [100, 5] },
    })
  ).result;
  const workspace = countingWorkspace(130, 100);
  workspace.channels[0].samples[1].modifiers.push({ name: 'b', type: 'staterror', data: [5] });
  const fileSystem = memoryFileSystem([['w', Buffer.from(JSON.stringify(workspace))]]);
  const theirs = (await fit({ data: 'w', fileSystem, backend, ...tests('mu') })).result;
  const numbers = ({ limits, significance }) => [
    significance,
    ...Object.values(limits).flatMap(({ upper, expected }) => [upper, ...expected]),
  ];
  expect(numbers(ours)).toEqual(numbers(theirs).map((value) => expect.closeTo(value, 2)));
});

test('the Asimov data of events are those of fine bins, also with a second observable', async () => {
  const x = listOf(300, (i) => -Math.log(1 - ((i + 0.5) / 300) * (1 - Math.exp(-2))) / 0.2);
  const pdf = 'add(s, gaussian(x, 5, 0.3), b, exponential(x, c))';
  const model = {
    data: { x, y: x.map((_, i) => (i % 7) / 7) },
    range: { x: [0, 10] },
    pdf,
    param: { s: [5, 0, 99], b: 300, c: -0.2 },
    limit: ['s'],
    backend,
  };
  const expectedOf = async (options) => (await fit({ ...model, ...options })).result.limits.s.expected;
  const binned = await expectedOf({ bins: 2000 });
  expect(await expectedOf({})).toEqual(binned.map((limit) => expect.closeTo(limit, 2)));
  const both = await expectedOf({
    pdf: `product(${pdf}, polynomial(y, 1))`,
    range: { x: [0, 10], y: [0, 1] },
    points: 4,
  });
  expect(both[2] / binned[2]).toBeCloseTo(1, 1.7);
});

test('a limit beyond those of its parameter is a failure, and a parameter that cannot be 0 is refused', async () => {
  const pdf = `add(s, ${FLAT}, 100, ${FLAT})`;
  expect((await counting(100, pdf, { limit: ['s'], param: { s: [1, 0, 5] } })).failure).toMatch(/up to its limit of 5/);
  await expect(counting(100, pdf, { limit: ['s'], param: { s: [2, 1, 5] } })).rejects.toThrow(
    /must be 0 without a signal/,
  );
});

test("the goodness of a fit is Pearson's, with the p-value of its degrees of freedom", async () => {
  const data = { x: [0.5, 1.5, 2.5], n: [90, 100, 125] };
  const { result } = await fit({
    data,
    counts: 'n',
    range: { x: [0, 3] },
    pdf: `add(s, ${FLAT})`,
    param: { s: 300 },
    backend,
  });
  const chi2 = (15 ** 2 + 5 ** 2 + 20 ** 2) / 105;
  expect(result.goodnessOfFit).toMatchObject({
    value: expect.closeTo(chi2, 2),
    degreesOfFreedom: 2,
    pValue: expect.closeTo(Math.exp(-chi2 / 2), 3),
  });
});

test('a blinded value is the same for one phrase, keeps its error, and is in no file', async () => {
  const x = listOf(50, (i) => 3.21 + Math.sin(i) / 2);
  const mean = x.reduce((a, b) => a + b) / 50;
  const secrets = [
    ['a', 'one phrase to hide it'],
    ['b', 'another phrase to hide it'],
  ];
  const fileSystem = memoryFileSystem(secrets.map(([name, text]) => [name, Buffer.from(text)]));
  const common = { data: { x }, param: { m: 3 }, blind: { m: 2 }, derive: ['twice=2*m'], fileSystem, backend };
  const density = { ...common, pdf: 'gaussian(x, m, 1)', range: { x: [-20, 20] } };
  const curve = { ...common, formula: 'x ~ m', sigma: '1', secret: 'a' };
  const runs = [
    await fit({ ...density, secret: 'a', minos: true, profile: ['m'] }),
    await fitCurve(curve),
    await sample({ ...curve, steps: 500 }),
  ];
  const shown = runs[0].result.parameters.m.value;
  expect(Math.abs(shown - mean)).toEqual(expect.toSatisfy((offset) => offset > 0.1 && offset < 2));
  for (const { result, files } of runs) {
    expect(result.parameters.m).toMatchObject({
      value: expect.closeTo(shown, 1.7),
      error: expect.closeTo(50 ** -0.5, 2),
    });
    expect(result.derived.twice.value ?? result.derived.twice.mean).toBeCloseTo(2 * shown, 1.4);
    expect(Object.keys(files).filter((name) => /projection|residuals|band/.test(name))).toEqual([]);
    const text = ['result.json', 'run.json', 'report.html'].map((name) => Buffer.from(files[name])).join();
    for (const hidden of [
      mean.toFixed(7).slice(0, -2),
      Math.abs(shown - mean)
        .toFixed(7)
        .slice(0, -2),
      'phrase',
      'Data and model',
    ])
      expect(text).not.toContain(hidden);
  }
  expect((await fit({ ...density, secret: 'b' })).result.parameters.m.value).not.toBeCloseTo(shown, 2);
});
