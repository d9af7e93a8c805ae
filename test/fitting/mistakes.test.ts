// Input that is easily got wrong, and must not pass for an answer.
import { describe, expect, test } from 'vitest';
import { fit, fitCurve, memoryFileSystem, sample, scan } from '#dist/index.js';

const backend = 'wasm';
const listOf = (count, item) => Array.from({ length: count }, (_, i) => item(i));
const filesOf = (texts) => memoryFileSystem(Object.entries(texts).map(([name, text]) => [name, Buffer.from(text)]));

describe('a grid that cuts off the posterior', () => {
  // The mean is y ± 1.
  const meanOf = (y, more) => ({ data: { y: [y, y, y, y] }, formula: 'y ~ m', sigma: '2', backend, ...more });

  test.each([
    ['holds no minimum', 10, [2, 6, 81], ['upper']],
    ['is narrower than the interval', 10, [9.5, 10.5, 81], ['lower', 'upper']],
    ['starts at 0, far above the data', -5, [0, 6, 81], ['lower']],
  ])('fails if it %s', async (_, y, m, cutOff) => {
    const { result, failure, summary } = await scan(meanOf(y, { grid: { m } }));
    expect(failure).toMatch(/posterior of m is cut off/);
    expect(result.intervals.m.cutOff).toEqual(cutOff);
    expect(summary).toMatch(/end cuts it off/);
  });

  test('is right where it ends on a declared limit, and only marked where it ends at 0', async () => {
    const declared = await scan(meanOf(3, { grid: { m: [3, 9, 81] }, param: { m: [4, 3, null] } }));
    const physical = await scan(meanOf(0, { grid: { m: [0, 6, 81] } }));
    expect([declared.failure, physical.failure]).toEqual([undefined, undefined]);
    expect(declared.result.intervals.m.mean).toBeCloseTo(3 + Math.sqrt(2 / Math.PI), 2);
    expect([declared, physical].map(({ result }) => result.intervals.m.cutOff)).toEqual([undefined, ['lower']]);
  });

  test('is marked where it is too coarse', async () =>
    expect((await scan(meanOf(3, { grid: { m: [-97, 103, 21] } }))).result.intervals.m.unresolved).toBe(true));

  test('fails for a parameter that is integrated out, also in chains', async () => {
    const model = { data: { x: [0, 0, 1, 1], y: [0, 0, 3, 3] }, formula: 'y ~ a + sinh(b)*x', sigma: '0.3', backend };
    const { failure } = await sample({ ...model, param: { a: [0, -5, 5] }, marginalize: { b: [1, 1.5, 21] } });
    expect(failure).toMatch(/posterior of b is cut off/);
  });
});

describe('a table of bins', () => {
  const n = [10, 80, 300, 300, 80, 10];
  const model = { counts: 'n', pdf: 'gaussian(x, m, 1)', param: { m: 2 }, range: { x: [0, 6] }, backend };
  const fitted = async (x, more, heights = n) =>
    (await fit({ ...model, data: { x, n: heights }, ...more })).result.parameters.m;
  const from = (first) => listOf(6, (i) => first + i);

  test.each([
    [from(0), {}],
    [from(1), {}],
    [from(0), { range: { x: [1, 5] }, edges: ['x=lower'] }],
    [[0, 1.3, 2, 3, 4, 4.7], { edges: ['x=lower'] }],
    [[1.3, 2, 3, 4, 4.7, 6], { edges: ['x=upper'] }],
  ])('has the edges %j', async (x, more) => expect((await fitted(x, more)).value).toBeCloseTo(3, 3));

  test('must say what its values are, where the range or their name leaves doubt', async () => {
    for (const x of [
      [1, 5],
      [0, 5.7],
    ])
      await expect(fitted(from(0), { range: { x } })).rejects.toThrow(/--edges x=lower, upper or centres/);
    const named = { data: { bin_edge: from(0), n }, pdf: 'gaussian(bin_edge, m, 1)', range: { bin_edge: [0.2, 5.8] } };
    await expect(fit({ ...model, ...named })).rejects.toThrow(/as their name says so/);
    await expect(fitted(from(0), { edges: ['X=lower'] })).rejects.toThrow(/X is not an observable/);
  });

  const counts = [13, 81, 310, 296, 77, 9];
  test.each([
    ['a density', (count) => count / 786, {}, /normalised to 1,/],
    ['a density in a narrower range', (count) => count / 786, { range: { x: [2, 6] } }, /normalised to 1,/],
    ['percentages', (count) => count / 7.86, {}, /normalised to 100,/],
    ['shares of the peak', (count) => count / 310, {}, /none above 1/],
    ['a rate', (count) => count / 3.6, {}, /scaled/],
  ])('is no counts if it holds %s', (_, height, more, cause) =>
    expect(fitted(from(0.5), more, counts.map(height))).rejects.toThrow(cause),
  );

  test('that was scaled has the errors of its events, given its variances', async () => {
    const data = { x: from(0.5), n: counts.map((count) => count / 3.6) };
    const { value, error } = await fitted(from(0.5), {}, counts);
    expect(await fitted([], { data, variances: 'n / 3.6' })).toEqual({
      value: expect.closeTo(value, 3),
      error: expect.closeTo(error, 3),
    });
  });
});

describe('a name that the model does not use', () => {
  const model = { data: { x: [1] }, pdf: 'gaussian(x, mean=m, sigma=1)', range: { x: [-9, 9] }, param: { m: 0 } };

  test.each(['M', 'sigma', 'gaussian', 'x0'])('is refused by --fix: %s', (name) =>
    expect(fit({ ...model, fix: { [name]: 2 }, backend })).rejects.toThrow(`${name} appears nowhere`),
  );

  test("is refused by a --define that was to replace a model file's", async () => {
    const fileSystem = filesOf({ model: 'define width = 1\npdf gaussian(x, m, width)' });
    const options = { ...model, pdf: undefined, model: 'model', fileSystem, backend };
    await expect(fit({ ...options, define: { widht: 2 } })).rejects.toThrow(/widht appears nowhere/);
    expect((await fit({ ...options, define: { width: 2 } })).result.parameters.m.error).toBeCloseTo(2, 2);
  });
});

describe('--start', () => {
  function startedFrom(values) {
    const parameters = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value }]));
    return fitCurve({
      data: { x: [0, 1, 2, 3], y: [1, 2, 5, 9] },
      formula: 'y ~ a + b*x + c*x^2',
      param: { a: 1, b: [1, -5, 5], c: 1 },
      start: 'earlier',
      fileSystem: filesOf({ earlier: JSON.stringify({ parameters }) }),
      backend,
    });
  }

  test('refuses the result of an unrelated model', async () => {
    await expect(startedFrom({ other: 1 })).rejects.toThrow(/none of this model's parameters/);
    await expect(startedFrom({ f: 0.3, mean: 5, sigma: 0.5, c: -0.3 })).rejects.toThrow(/only c of this model's/);
  });

  test('names the parameters that it could not start', async () =>
    expect((await startedFrom({ a: 2, b: 9 })).record.warnings).toEqual([expect.stringMatching(/no value of b, c/)]));
});

describe.each([' ', '\t', ','])("R's write.table with %j", (separator) => {
  function slopeIn(lines, more) {
    const fileSystem = filesOf({ table: `${lines.join('\n').replaceAll(' ', separator)}\n` });
    const options = { data: 'table', formula: 'y ~ b*x', param: { b: 1 }, fileSystem, backend, ...more };
    return fitCurve(options).then(({ result }) => result.parameters.b.value);
  }

  test('is read as it is written by default', async () =>
    expect(await slopeIn(['"x" "y"', '"1" 0.5 1.5', '"2" 2 6', '"3" 4 12'])).toBeCloseTo(3, 8));

  test.each([
    [['x y', '1 0.5 1.5', '2 2 6', '3 4 12'], 'row,x,y'],
    [['x y kind', '1 0.5 1.5 a', '2 2 6 b', '7 4 12 a'], 'row,x,y,kind'],
    [['x y', 'Ag 0.5 1.5', 'Au 2 6', 'Pt 4 12'], 'row,x,y'],
  ])('without quotes says how to read %j', async (lines, columns) => {
    await expect(slopeIn(lines)).rejects.toThrow(`--columns ${columns};`);
    expect(await slopeIn(lines, { columns })).toBeCloseTo(3, 8);
  });
});
