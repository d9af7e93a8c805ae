import { expect, test } from 'vitest';
import { sample, scan } from '#dist/index.js';

const backend = 'wasm';
const LOG_ROOT_TWO_PI = Math.log(2 * Math.PI) / 2;
const listOf = (count, item) => Array.from({ length: count }, (_, i) => item(i));

function expectEvidence({ logEvidence, logEvidenceError, converged }, expected) {
  expect(converged).toBe(true);
  expect(logEvidenceError).toBeLessThanOrEqual(0.1);
  expect(Math.abs(logEvidence - expected)).toBeLessThan(3 * logEvidenceError);
}

test('several modes turn sampling to nested, with the evidence and the shares of a quadrature', async () => {
  const t = listOf(30, (i) => i + 0.02 * Math.sin(7 * i));
  const data = { t, y: t.map((time, i) => Math.sin(2 * Math.PI * 0.27 * time) + 0.5 * Math.cos(40 * i * i)) };
  const model = {
    data,
    formula: 'y ~ A*sin(2*pi*f*t)',
    sigma: '0.5',
    param: { A: [1, 0, 3], f: [1.27, 0, 1.5] },
    backend,
  };
  const { result, files } = await sample(model);
  const grid = (await scan({ ...model, grid: { A: [0, 3, 100], f: [0, 1.5, 3000] } })).result;
  expect(result.sampler).toBe('nested');
  expectEvidence(result, grid.logEvidence);
  const { mean, meanError } = result.parameters.f;
  expect(Math.abs(mean - grid.intervals.f.mean)).toBeLessThan(3 * meanError);
  expect(Object.keys(files)).toEqual(expect.arrayContaining(['chain.npy', 'chain.csv']));
});

test('priors of every kind give the closed form', async () => {
  const { result } = await sample({
    data: { k: [0, 1, 2], y: [1, -2, 0.5] },
    formula: 'y ~ if(k == 0, a, if(k == 1, b, log(c)))',
    sigma: '0.1',
    param: { a: 0, b: 0, c: [1, 0, null] },
    prior: { a: 'normal(0, 2)', c: 'logNormal(0, 1)' },
    constrain: { b: [-1, 1] },
    sampler: 'nested',
    backend,
  });
  const logNormal = (offset, prior) =>
    -(offset ** 2) / (2 * (prior ** 2 + 0.01)) - Math.log(prior ** 2 + 0.01) / 2 - LOG_ROOT_TWO_PI;
  expectEvidence(result, logNormal(1, 2) + logNormal(1, 1) + logNormal(0.5, 1));
  expect(result.parameters.a).toMatchObject({ mean: expect.closeTo(0.9975, 2), sd: expect.closeTo(0.0999, 2) });
});

test('a likelihood that is impossible in most of the prior, and flat in the rest', async () => {
  const model = {
    data: { y: [0] },
    formula: 'y ~ 0.5 + 1e-9 * sqrt(0.05 - a)',
    sigma: '1',
    param: { a: [0.01, 0, 1] },
  };
  const { result } = await sample({ ...model, sampler: 'nested', backend });
  expectEvidence(result, Math.log(0.05) - 0.125 - LOG_ROOT_TWO_PI);
});

test('a prior without limits, and the options of chains, are refused', async () => {
  const model = { data: { y: [0] }, formula: 'y ~ a', sigma: '1', sampler: 'nested', backend };
  await expect(sample({ ...model, param: { a: 0 } })).rejects.toThrow(/give a both limits/);
  await expect(sample({ ...model, param: { a: [0, -1, 1] }, steps: 50 })).rejects.toThrow(
    /--steps goes with Markov chains/,
  );
});

test("a grid keeps to its parameter's limits, and they are the prior's", async () => {
  const model = { data: { y: [0] }, formula: 'y ~ a', sigma: '1', backend };
  const beyond = (await scan({ ...model, param: { a: [1, 0, 10] }, grid: { a: [-10, 10, 400] } })).result;
  expect([beyond.logEvidence, beyond.intervals.a.mean]).toEqual(
    [Math.log(0.05), Math.sqrt(2 / Math.PI)].map((value) => expect.closeTo(value, 3)),
  );
  const inside = (await scan({ ...model, param: { a: [1, -50, 50] }, grid: { a: [-6, 6, 100] } })).result;
  expect(inside.logEvidence).toBeCloseTo(Math.log(0.01), 4);
});
