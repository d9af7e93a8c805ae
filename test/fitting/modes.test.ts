// Samplers on posteriors with several modes, or with no finite integral; and what 0.1.0 stored.
import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { describe, expect, test } from 'vitest';
import { fit, memoryFileSystem, sample } from '#dist/index.js';

const short = { backend: 'wasm', warmUp: 100 };
const resumable = ({ files }) =>
  memoryFileSystem(Object.entries(files).map(([name, bytes]) => [`first/${name}`, bytes]));

describe.each([
  { sampler: 'ensemble', walkers: 32, steps: 300 },
  { sampler: 'nuts', steps: 500 },
])('$sampler', (chains) => {
  test('modes of different widths get their weights, also after a resume', async () => {
    // Two Gaussians, at 4 and at −5. The second is 300 times narrower and has 100 times the prior: a quarter of all.
    const model = { data: { y: [0] }, formula: 'y ~ if(a < 0, 300 * (a + 5), a - 4)', sigma: '1', ...short, ...chains };
    const options = { ...model, param: ['a=4:-10:10'], prior: ['a=if(a < 0, 100, 1)'] };
    const whole = await sample(options);
    const { converged, modes, parameters } = whole.result;
    expect([converged, ...modes.map(({ values }) => +values.a.toFixed(2))]).toEqual([true, 4, -5]);
    expect(Math.abs(parameters.a.mean - (0.75 * 4 - 0.25 * 5))).toBeLessThan(3 * parameters.a.meanError);
    const fileSystem = resumable(await sample({ ...options, steps: chains.steps - 20 }));
    const resumed = await sample({ ...options, steps: 20, resume: 'first', fileSystem });
    expect(Buffer.compare(resumed.files['chain.npy'], whole.files['chain.npy'])).toBe(0);
  });

  test("a frequency's aliases are found from any one of them", async () => {
    // At whole times, f, 1 + f and 2 + f give the same curve. Each basin is a thousandth of the prior.
    const t = Array.from({ length: 25 }, (_, i) => (i * i * 37) % 331);
    const data = { t, y: t.map((time) => Math.sin(2 * Math.PI * 0.21 * time)) };
    const options = { data, formula: 'y ~ A * sin(2*pi*f*t)', sigma: '0.3', param: ['A=1:0:3', 'f=1.21:0:3'] };
    const { modes } = (await sample({ ...options, ...short, ...chains })).result;
    expect(modes.map(({ values }) => +values.f.toFixed(3)).sort()).toEqual([0.21, 1.21, 2.21]);
    for (const { share } of modes) expect(Math.abs(share - 1 / 3)).toBeLessThan(0.05);
  });
});

describe('a prior without limits', () => {
  const line = { data: { x: [0, 1, 2, 3], y: [1.1, 1.9, 3.2, 3.9] }, sigma: '0.2', ...short, warmUp: 10, steps: 10 };

  test.each([
    ['y ~ a*b*x + 1', ['a=1', 'b=1'], /improper: .* bounds a and b/],
    ['y ~ (a + b)*x + 1', ['a=1', 'b=1'], /improper: .* bounds a and b/],
    ['y ~ 1 + x*exp(-x/a)', ['a=5:0:'], /improper: .* bounds a\./],
    ['y ~ x + 2*sin(a)', ['a=0.5'], /may be improper. Give a limits/],
  ])('leaves %s without a posterior', async (formula, param, failure) => {
    const run = await sample({ ...line, formula, param });
    expect([run.result.converged, run.failure]).toEqual([false, expect.stringMatching(failure)]);
  });

  test('does no harm where the data bound the parameter, even by a power law', async () => {
    const run = await sample({ ...line, formula: 'y ~ a*x + 1', sigma: 's', param: ['a=1', 's=1:0:'] });
    expect(run.failure).toMatch(/Go on with --resume/);
  });
});

describe('files of 0.1.0', () => {
  const stored = (name) => fileURLToPath(new URL(`fixtures/from-0.1.0/${name}`, import.meta.url));
  const events = { data: stored('events.csv'), range: ['x=-10:10'], backend: 'wasm' };

  test.each([
    ['ensemble', { data: stored('line.csv'), formula: 'y ~ a*x + b', sigma: '0.4', param: ['a=1:0:2', 'b=1'] }],
    ['nuts', { ...events, pdf: 'add(n, gaussian(x, m, 2))', param: ['m=0:-5:5', 'n=5:0:50'] }],
  ])('chains of %s go on, with every earlier draw', async (sampler, model) => {
    const { result, files } = await sample({ ...model, resume: stored(sampler), steps: 10, backend: 'wasm' });
    const earlier = readFileSync(stored(`${sampler}/chain.npy`));
    expect(result).toMatchObject({ sampler, steps: 20 });
    expect(Buffer.compare(files['chain.npy'].subarray(128, earlier.length), earlier.subarray(128))).toBe(0);
  });

  test('a result gives its values to --start', async () => {
    const start = stored('fit/result.json');
    const earlier = JSON.parse(readFileSync(start));
    const { result } = await fit({ ...events, pdf: 'gaussian(x, m, s)', param: ['m=-3'], fix: ['s'], start });
    expect(result.parameters.s.value).toBe(earlier.parameters.s.value);
    expect(result.nllAtStart).toBeCloseTo(earlier.nll, 10);
  });
});
