import { expect, test } from 'vitest';
import { fitCurve, memoryFileSystem } from '#dist/index.js';

const backend = 'wasm';
const cellsOf = (bytes) =>
  Buffer.from(bytes)
    .toString()
    .trim()
    .split('\n')
    .slice(1)
    .map((line) => line.split(',').map(Number));

test("errors in x give York's line through Pearson's points", async () => {
  const data = {
    x: [0, 0.9, 1.8, 2.6, 3.3, 4.4, 5.2, 6.1, 6.5, 7.4],
    y: [5.9, 5.4, 4.4, 4.6, 3.5, 3.7, 2.8, 2.8, 2.4, 1.5],
    wx: [1000, 1000, 500, 800, 200, 80, 60, 20, 1.8, 1],
    wy: [1, 1.8, 4, 8, 20, 20, 70, 70, 100, 500],
  };
  const { result } = await fitCurve({
    data,
    formula: 'y ~ a + b*x',
    sigma: 'wy^-0.5',
    sigmaX: 'wx^-0.5',
    param: { a: 5, b: -1 },
    backend,
  });
  const { parameters, chi2 } = result;
  expect([parameters.a.value, parameters.b.value, chi2]).toEqual(
    [5.47991, -0.480533, 11.86635].map((value) => expect.closeTo(value, 4)),
  );
});

test('with errors in x, χ² of a curve is the sum of the least distances to it', async () => {
  const data = { x: [0.2, 0.9, 1.3, 2.1, 2.4], y: [1.1, 1.7, 3.2, 4.9, 7.9] };
  const { result } = await fitCurve({
    data,
    formula: 'y ~ exp(k*x)',
    sigma: '0.2',
    sigmaX: { x: 0.15 },
    param: { k: 1 },
    backend,
  });
  const k = result.parameters.k.value;
  const distances = data.x.map((x, i) => {
    const shifts = Array.from({ length: 20_001 }, (_, step) => step / 2000 - 5);
    return Math.min(...shifts.map((z) => z * z + ((data.y[i] - Math.exp(k * (x + 0.15 * z))) / 0.2) ** 2));
  });
  expect(result.chi2).toBeCloseTo(
    distances.reduce((a, b) => a + b),
    4,
  );
});

test('the band of a line, and a value derived from it, have the textbook errors even at Julian dates', async () => {
  const t = [-2, -1, 0, 1, 2].map((day) => 2460000 + day);
  const options = {
    formula: 'y ~ a + b*t',
    sigma: '0.5',
    param: { a: 0, b: 0 },
    derive: { later: 'a + b*2460003' },
    backend,
  };
  const { result, files } = await fitCurve({ data: { t, y: [1, 2, 2, 4, 5] }, ...options });
  const errorAt = (time) => 0.5 * Math.sqrt(1 / 5 + (time - 2460000) ** 2 / 10);
  for (const [time, , error] of cellsOf(files['band.csv'])) expect(error).toBeCloseTo(errorAt(time), 4);
  expect(result.derived.later).toEqual({ value: expect.closeTo(5.8, 5), error: expect.closeTo(errorAt(2460003), 4) });
  expect(result.pValue).toBeCloseTo(0.361805, 5);
});

test('data sets share a slope and keep their own offsets, by file or by a column', async () => {
  const lines = (name, offset) => [0, 1, 2].map((x) => `${x},${offset + 2 * x},${name}`);
  const tables = {
    'a.csv': lines('north', 1),
    'b.csv': lines('south pole', 7),
    'all.csv': [...lines('north', 1), ...lines('south pole', 7)],
  };
  const fileSystem = memoryFileSystem(
    Object.entries(tables).map(([name, rows]) => [name, Buffer.from(['x,y,site', ...rows].join('\n'))]),
  );
  const model = { formula: 'y ~ c + b*x', sigma: '1', param: { c: 0, b: 0 }, separate: ['c'], fileSystem, backend };
  const valuesOf = async (options) =>
    Object.entries((await fitCurve({ ...model, ...options })).result.parameters).map(([name, { value, error }]) => [
      name,
      +value.toFixed(5),
      +error.toFixed(3),
    ]);
  expect(await valuesOf({ data: ['a.csv', 'b.csv'] })).toEqual([
    ['c_0', 1, 0.764],
    ['c_1', 7, 0.764],
    ['b', 2, 0.5],
  ]);
  expect(await valuesOf({ data: 'all.csv', by: 'site' })).toEqual([
    ['c_north', 1, 0.764],
    ['c_south_pole', 7, 0.764],
    ['b', 2, 0.5],
  ]);
});
