import { expect, test } from 'vitest';
import { fit, memoryFileSystem } from '#dist/index.js';
import { temporaryFolder } from '../support/folders.js';
import { isobit } from '../support/processes.js';
import { countingWorkspace, randomWorkspace } from '../support/workspaces.js';

const bytesOf = (content) => Buffer.from(typeof content === 'string' ? content : JSON.stringify(content));

function fitOf(workspace, options = {}, others = {}) {
  const files = Object.entries({ 'w.json': workspace, ...others }).map(([name, content]) => [name, bytesOf(content)]);
  return fit({ data: 'w.json', fileSystem: memoryFileSystem(files), backend: 'wasm', ...options });
}

const within = (values, share) =>
  values.map((value) => expect.toSatisfy((found) => Math.abs(found / value - 1) < share));

// From pyhf 0.7.6 with a tolerance of 1e-12. Between them they have every kind of modifier.
const PYHF = [
  { seed: 2, limits: [1.852, 0.5841, 0.8097, 1.1791, 1.7515, 2.5321], significance: 1.2008, nll: 22.06146 },
  { seed: 11, limits: [0.8152, 0.6003, 0.8175, 1.1623, 1.6787, 2.3587], significance: 0, nll: 36.62927 },
];

test.each(PYHF)(
  'limits and significances of random workspace $seed are those of pyhf',
  async ({ seed, limits, significance, nll }) => {
    const { result, failure } = await fitOf(randomWorkspace(seed), { limit: ['mu'], significance: 'mu' });
    expect(failure).toBeUndefined();
    expect([result.limits.mu.upper, ...result.limits.mu.expected]).toEqual(within(limits, 1e-3));
    expect([result.significance, result.nll]).toEqual([expect.closeTo(significance, 2), expect.closeTo(nll, 3)]);
  },
);

test('a counting experiment has the significance of the closed form, and a limit beyond the bounds of its signal', async () => {
  const { result } = await fitOf(countingWorkspace(130, 100), { significance: 'mu', limit: ['mu'] });
  expect(result.significance).toBeCloseTo(Math.sqrt(2 * (130 * Math.log(1.3) - 30)), 4);
  expect(result.limits.mu.upper).toBeGreaterThan(49);
});

test("toys give Helene's exact CLs limit", async () => {
  const atMost = (n, mean) =>
    [1, mean, mean ** 2 / 2, mean ** 3 / 6].slice(0, n + 1).reduce((a, b) => a + b) * Math.exp(-mean);
  const { result } = await fitOf(countingWorkspace(2, 3), { limit: ['mu'], toys: 20_000 });
  const { upper, upperError, expected } = result.limits.mu;
  expect(atMost(2, 3 + upper) / atMost(2, 3)).toBeCloseTo(0.05, 2);
  expect(atMost(3, 3 + expected[2]) / atMost(3, 3)).toBeCloseTo(0.05, 2);
  expect(upperError).toEqual(expect.toSatisfy((error) => error > 0.01 && error < 0.1));
});

test('toys give the Poisson tail as a p-value, or a bound', async () => {
  const found = await fitOf(countingWorkspace(7, 3), { significance: 'mu', toys: 40_000 });
  expect(found.result.discovery.pValue).toBeCloseTo(0.0335, 2.3);
  const beyond = await fitOf(countingWorkspace(30, 3), { significance: 'mu', toys: 1000 });
  expect(beyond.summary).toMatch(/over 3.09σ, p < 0.001/);
});

// Feldman and Cousins's tables IV and X.
test.each([
  [0, 0, 0, 2.44],
  [6, 3, 0.15, 8.47],
  [10, 3, 2.63, 13.5],
])("Feldman and Cousins's interval for %i events over %i", async (events, background, lower, upper) => {
  const { result } = await fitOf(countingWorkspace(events, background), {
    feldmanCousins: ['mu'],
    confidence: 0.9,
    toys: 10_000,
  });
  expect(result.feldmanCousins.mu).toMatchObject({
    lower: expect.closeTo(lower, 0.6),
    upper: expect.closeTo(upper, 0.4),
  });
});

test('the asymptotic interval is that of a Gaussian mean', async () => {
  const workspace = countingWorkspace(1e6 - 1000, 1e6, { signal: 1000 });
  const { result } = await fitOf(workspace, { feldmanCousins: ['mu'], confidence: 0.9, method: 'asymptotic' });
  expect(result.feldmanCousins.mu).toMatchObject({ lower: 0, upper: expect.closeTo(0.81, 1.9) });
});

test('an impact is the shift with the nuisance parameter held, and a pull its distance from its measurement', async () => {
  const { result, files } = await fitOf(countingWorkspace(130, 100, { signal: 10, error: 5 }), {
    derive: ['events=10*mu'],
  });
  expect(result.impacts.ranking).toEqual([
    {
      name: 'b[0]',
      postFit: [0.5, -0.5].map((shift) => expect.closeTo(shift, 3)),
      preFit: [0.5, -0.5].map((shift) => expect.closeTo(shift, 3)),
    },
  ]);
  expect(result.pulls['b[0]']).toEqual({ pull: expect.closeTo(0, 3), error: expect.closeTo(1, 2) });
  expect(result.derived.events).toEqual({
    value: expect.closeTo(30, 2),
    error: expect.closeTo(Math.sqrt(130 + 25), 1.5),
  });
  expect(Buffer.from(files['report.html']).toString()).toMatch(/Impacts on mu/);
});

const PATCH = [{ op: 'replace', path: '/channels/0/samples/0/data', value: [20] }];
// Python: hashlib.sha256(json.dumps(json.loads(TEXT), sort_keys=True, ensure_ascii=False).encode())
const TEXT = JSON.stringify(countingWorkspace(130, 100))
  .replace('[100]', '[1.00e2]')
  .replace('[1]', '[0.00001]')
  .replace('search', 'recherche à');
const DIGEST = 'cb4a43575c12087f2b7b38ea7dded4cfd517f869dcc1d97a9a919b6622b79bbb';
const setOf = (sha256) => ({
  metadata: { digests: { sha256 } },
  patches: [
    { metadata: { name: 'heavy' }, patch: PATCH },
    { metadata: { name: 'light' }, patch: [] },
  ],
});

test('a patch set is applied to the workspace that it names, through the command line', async () => {
  const cwd = temporaryFolder({ 'w.json': TEXT, 'set.json': JSON.stringify(setOf(DIGEST)) });
  const { stdout } = await isobit('fit w.json --patch set.json --patch-name heavy --json --backend wasm'.split(' '), {
    cwd,
  });
  expect(JSON.parse(stdout).parameters.mu.value).toBeCloseTo(1.5, 3);
  await expect(fitOf(TEXT, { patch: ['s'], patchName: ['heavy'] }, { s: setOf('00') })).rejects.toThrow(
    /made for another workspace/,
  );
  await expect(fitOf(TEXT, { patch: ['s'] }, { s: setOf(DIGEST) })).rejects.toThrow(/one of heavy, light/);
});

test.each([
  [{ op: 'replace', path: '/channels/0/samples/1/data', value: [1, 2] }, /sample background: it has 2 bins/],
  [
    { op: 'replace', path: '/channels/0/samples/0/modifiers/0/type', value: 'other' },
    /modifiers\/0\/type: it must be normfactor/,
  ],
  [{ op: 'replace', path: '/observations/0/name', value: 'other' }, /channel only has no observation/],
  [{ op: 'remove', path: '/channels/3' }, /operation 1 does not apply/],
  [{ op: 'replace', path: '/channels/0/samples/1/data/0', value: null }, /data\/0: it must be a number/],
])('a wrong workspace is refused by its place %#', (operation, message) =>
  expect(fitOf(countingWorkspace(1, 1), { patch: ['p'] }, { p: [operation] })).rejects.toThrow(message),
);

test('toys and their fits give the same bytes on the sidecar', async () => {
  const options = { limit: ['mu'], toys: 100, points: 5 };
  const [ours, theirs] = await Promise.all(
    ['wasm', 'native'].map((backend) => fitOf(randomWorkspace(4), { ...options, backend })),
  );
  expect(theirs.files['result.json']).toEqual(ours.files['result.json']);
});
