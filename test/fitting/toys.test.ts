import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { densityAt, fitToySamples, memoryFileSystem, simulateEvents } from '#dist/index.js';
import { mixingModel } from '../../examples/fitting/mixing.js';

const backend = 'wasm';
const lineWidth = readFileSync(new URL('../../examples/fitting/line-width.model', import.meta.url));

test.each([
  [
    'a Gaussian',
    { pdf: 'gaussian(x, mean, sigma)', range: ['x=-5:5'], param: ['mean=0.2', 'sigma=1.1'], events: 2000 },
  ],
  [
    'yields and a constraint',
    {
      pdf: 'add(s, gaussian(x, m, 0.5), b, exponential(x, -0.3))',
      range: ['x=0:10'],
      param: ['s=300', 'b=900', 'm=5'],
      constrain: ['m=5:0.03'],
    },
  ],
  // Coarser and smaller than the examples themselves, which bench/fits.js runs in full.
  [
    'the line width',
    { model: 'm', fileSystem: memoryFileSystem([['m', lineWidth]]), events: 1e5, bins: 540, accuracy: 1e-4 },
  ],
  [
    'mixing',
    {
      ...mixingModel(3),
      pdf: 'mixing(amplitude, t, tau, x, y)',
      range: {},
      fix: ['bias', 'scale'],
      events: 4000,
      accuracy: 1e-6,
    },
  ],
])('the pulls of 100 toys are standard normal: %s', async (_, options) => {
  const { result } = await fitToySamples({ ...options, toys: 100, backend });
  expect(result.valid).toBe(100);
  for (const [name, { pullMean, pullMeanError, pullWidth, pullWidthError }] of Object.entries(result.parameters)) {
    expect(Math.abs(pullMean), name).toBeLessThan(3 * pullMeanError);
    expect(Math.abs(pullWidth - 1), name).toBeLessThan(3 * pullWidthError);
  }
});

test('generated events follow the density, through a jump and a peak that the grid is not told of', async () => {
  const model = { pdf: 'formula(x, if(x < 3, 1, 3) + 400 * exp(-((x - 7.03) / 0.01)^2))', range: ['x=0:10'], backend };
  const { files } = await simulateEvents({ ...model, events: 200_000, format: 'npy' });
  const counts = new Array(100).fill(0);
  for (const value of new Float64Array(files['events.npy'].slice(-1_600_000).buffer)) counts[Math.floor(10 * value)]++;
  const density = await densityAt(model, { x: Array.from({ length: 10_000 }, (_, i) => (i + 0.5) / 1000) });
  const expected = counts.map((_, bin) => 200 * density.subarray(100 * bin, 100 * bin + 100).reduce((a, b) => a + b));
  expect(counts.reduce((chi2, count, bin) => chi2 + (count - expected[bin]) ** 2 / expected[bin], 0)).toBeLessThan(145);
});

test('a pole is refused at once, and not drawn from for ever', () =>
  expect(simulateEvents({ pdf: 'formula(x, 1 / (x - 0.3)^2)', range: ['x=0:1'], events: 10, backend })).rejects.toThrow(
    /no events can be generated/,
  ));

test('a conditional column comes from the data, and is refused without', async () => {
  const model = { pdf: 'gaussian(x, 0, e)', range: ['x=-9:9'], events: 20_000, format: 'npy', backend };
  await expect(simulateEvents(model)).rejects.toThrow(/'e' is unknown/);
  const { files } = await simulateEvents({ ...model, data: { x: [0, 0, 0, 0], e: [0.1, 1, 1, 1] } });
  const values = new Float64Array(files['events.npy'].slice(-320_000).buffer);
  const narrow = values.filter((_, i) => i % 2 === 0 && values[i + 1] === 0.1);
  expect(narrow.length / 20_000).toBeCloseTo(0.25, 1.7);
  expect(Math.sqrt(narrow.reduce((sum, value) => sum + value * value, 0) / narrow.length)).toBeCloseTo(0.1, 2.2);
});

test.each([0.3, 9, 10, 250, 4e4])('bins that expect %d events have Poisson counts', async (mean) => {
  const model = { pdf: 'add(n, polynomial(x, 1))', range: ['x=0:1'], param: { n: 40_000 * mean }, bins: 40_000 };
  const { files } = await simulateEvents({ ...model, format: 'npy', backend });
  const counts = new Float64Array(files['events.npy'].slice(-640_000).buffer).filter((_, i) => i % 2 === 1);
  const offsets = counts.map((count) => (count - mean) / Math.sqrt(mean));
  expect(Math.abs(offsets.reduce((a, b) => a + b) / 200)).toBeLessThan(3.5);
  expect(offsets.reduce((sum, z) => sum + z * z, 0) / 40_000).toBeCloseTo(1, 1.1);
});
