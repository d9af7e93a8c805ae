// How often each kind of interval holds the truth, over $TOYS (1,000) data sets that this script draws itself.
// Jobs: errors, asymptotic, counting, templates, curves, posterior.
import { fit, fitCurve, memoryFileSystem, sample } from '../dist/index.js';
import { Random } from '../dist/numeric/random.js';
import { countingWorkspace, poissonCount } from '../test/support/workspaces.js';
import { check, runOptions, wanted } from './support/rows.js';

const TOYS = Number(process.env.TOYS ?? 1000);
const ONE_SIGMA = 0.6827;
/** In standard errors of the measured share. One of the 18 rows passes it by chance in 1% of runs. */
const TOLERANCE = 3.5;

const listOf = (count, item) => Array.from({ length: count }, (_, i) => item(i));
const isWithin = (truth, { value, error }) => Math.abs(value - truth) <= error;
const isWithinMinos = (truth, { value, minos }) => value + minos[0] <= truth && truth <= value + minos[1];
const isBetween = (truth, [low, high]) => low <= truth && truth <= high;

async function resultOf(run) {
  const { result, failure } = await run;
  check(!failure, failure);
  return result;
}

const fitWorkspace = (workspace, options) =>
  resultOf(
    fit({
      data: 'workspace',
      fileSystem: memoryFileSystem([['workspace', Buffer.from(JSON.stringify(workspace))]]),
      ...options,
      ...runOptions,
    }),
  );

/** `toy` gives a row for each interval: its name, its claim, whether it held the truth, and whether it may hold it more often. */
async function measure(toy) {
  const trials = [];
  for (let seed = 0; seed < TOYS; seed++) trials.push(await toy(new Random(seed)));
  for (const [k, [name, claim, , mayExceed]] of trials[0].entries()) {
    const share = trials.filter((rows) => rows[k][2]).length / TOYS;
    const excess = (share - claim) / Math.sqrt((claim * (1 - claim)) / TOYS);
    const holds = excess > -TOLERANCE && (mayExceed || excess < TOLERANCE);
    const claimed = `${mayExceed ? 'at least ' : ''}${(100 * claim).toFixed(1)}%`;
    console.log(`| ${name} | ${claimed} | ${(100 * share).toFixed(1)}% |${holds ? '' : ' FAILS'}`);
    if (!holds) process.exitCode = 1;
  }
}

/** A peak of 60 events on 200 flat ones. */
async function errors(random) {
  const x = [
    ...listOf(poissonCount(random, 60), () => 5 + 0.4 * random.normal()),
    ...listOf(poissonCount(random, 200), () => random.uniform(0, 10)),
  ];
  const { parameters, derived, goodnessOfFit } = await resultOf(
    fit({
      data: { x },
      pdf: 'add(s, gaussian(x, 5, width), b, polynomial(x, 1))',
      range: { x: [0, 10] },
      param: { s: [60, 0, 500], b: [200, 0, 500], width: [0.4, 0.05, 2] },
      derive: { purity: 's / (s + b)' },
      minos: true,
      ...runOptions,
    }),
  );
  return [
    ['HESSE, of a yield', ONE_SIGMA, isWithin(60, parameters.s)],
    ['MINOS, of a width', ONE_SIGMA, isWithinMinos(0.4, parameters.width)],
    ['A derived ratio', ONE_SIGMA, isWithin(60 / 260, derived.purity)],
    ['Goodness of fit, p > 0.1', 0.9, goodnessOfFit.pValue > 0.1],
  ];
}

/** Three bins whose background has a common factor and its own in each bin. Their measurements are drawn too. */
function searchWorkspace(random, strength) {
  const [signal, background] = [
    [2, 10, 4],
    [80, 50, 30],
  ];
  const modifiers = [
    { name: 'scale', type: 'normsys', data: { hi: 1.1, lo: 0.9 } },
    { name: 'stat', type: 'staterror', data: background.map((count) => 0.05 * count) },
  ];
  const samples = [
    { name: 'signal', data: signal, modifiers: [{ name: 'mu', type: 'normfactor', data: null }] },
    { name: 'background', data: background, modifiers },
  ];
  const parameters = [
    { name: 'scale', auxdata: [random.normal()] },
    { name: 'stat', auxdata: background.map(() => 1 + 0.05 * random.normal()) },
  ];
  const data = signal.map((count, bin) => poissonCount(random, strength * count + background[bin]));
  return {
    channels: [{ name: 'only', samples }],
    observations: [{ name: 'only', data }],
    measurements: [{ name: 'search', config: { poi: 'mu', parameters } }],
    version: '1.0.0',
  };
}

async function asymptotic(random) {
  const options = { limit: ['mu'], feldmanCousins: ['mu'], method: 'asymptotic', points: 4 };
  const [none, weak, strong] = [
    await fitWorkspace(searchWorkspace(random, 0), { limit: ['mu'], significance: 'mu', points: 4 }),
    await fitWorkspace(searchWorkspace(random, 1), options),
    await fitWorkspace(searchWorkspace(random, 5), options),
  ];
  const { upper, expected } = none.limits.mu;
  const { lower: from, upper: to } = weak.feldmanCousins.mu;
  return [
    ['Asymptotic CLs, of a signal of 1σ', 0.95, weak.limits.mu.upper >= 1, true],
    ['Asymptotic CLs, of a signal of 5σ', 0.95, strong.limits.mu.upper >= 5],
    ['Its expected ±1σ band, without a signal', ONE_SIGMA, isBetween(upper, [expected[1], expected[3]])],
    ['Asymptotic significance under 1.28σ, without a signal', 0.9, none.significance < 1.2816],
    ['Asymptotic Feldman-Cousins, of a signal of 1σ', 0.95, isBetween(1, [from, to])],
  ];
}

/** A count's result depends on nothing else, so each is found once. Whole counts make an interval hold more than it claims. */
const ofCounts = new Map();
async function counting(random) {
  async function found(signal) {
    const count = poissonCount(random, signal + 3);
    const options = { limit: ['mu'], feldmanCousins: ['mu'], significance: 'mu', confidence: 0.9, toys: 2000 };
    if (!ofCounts.has(count)) ofCounts.set(count, await fitWorkspace(countingWorkspace(count, 3), options));
    return ofCounts.get(count);
  }
  const [none, weak, strong] = [await found(0), await found(2), await found(7)];
  const { lower, upper } = weak.feldmanCousins.mu;
  return [
    ['CLs from toys, of 7 events over 3', 0.9, strong.limits.mu.upper >= 7, true],
    ['Feldman-Cousins from toys, of 2 events over 3', 0.9, isBetween(2, [lower, upper]), true],
    ['Significance from toys under 1.28σ, without a signal', 0.9, none.significance < 1.2816, true],
  ];
}

/** The templates hold as many events as the data, and are drawn anew. */
async function templates(random) {
  const x = listOf(12, (bin) => bin + 0.5);
  const scaled = (heights, events) => heights.map((height) => (events * height) / heights.reduce((a, b) => a + b));
  const peak = scaled(
    x.map((at) => Math.exp(-((at - 6) ** 2) / 8)),
    400,
  );
  const slope = scaled(
    x.map((at) => Math.exp(-at / 8)),
    1000,
  );
  const drawn = (means) => means.map((mean) => poissonCount(random, mean));
  const data = { x, n: drawn(peak.map((mean, bin) => mean + slope[bin])), p: drawn(peak), q: drawn(slope) };
  const { parameters } = await resultOf(
    fit({
      data,
      counts: 'n',
      range: { x: [0, 12] },
      pdf: 'add(s, template(x, p), b, template(x, q))',
      param: { s: [400, 0, 5000], b: [1000, 0, 5000] },
      minos: true,
      ...runOptions,
    }),
  );
  return [
    ['HESSE, of a yield with small templates', ONE_SIGMA, isWithin(400, parameters.s)],
    ['MINOS, of the same', ONE_SIGMA, isWithinMinos(400, parameters.s)],
  ];
}

async function curves(random) {
  const curve = (x) => 10 * Math.exp(-x / 2);
  const places = listOf(20, (i) => i / 4);
  const data = {
    x: places.map((x) => x + 0.05 * random.normal()),
    y: places.map((x) => curve(x) + 0.1 * random.normal()),
  };
  const model = { formula: 'y ~ A*exp(-x/tau)', sigma: '0.1', sigmaX: '0.05', param: { A: 8, tau: 1 } };
  const { result, files } = await fitCurve({ data, ...model, ...runOptions });
  const lines = Buffer.from(files['band.csv']).toString().trim().split('\n');
  const [x, value, error] = lines[lines.length >> 1].split(',').map(Number);
  return [
    ["A curve's parameter, with errors in x", ONE_SIGMA, isWithin(2, result.parameters.tau)],
    ['Its band', ONE_SIGMA, isWithin(curve(x), { value, error })],
  ];
}

/** A credible interval covers when the truth is drawn from the prior. The sign of `a` makes two modes. */
async function posterior(random) {
  const [a, b] = [random.uniform(-1, 2), random.uniform(-1, 1)];
  const x = listOf(6, (i) => i / 5);
  const { parameters } = await resultOf(
    sample({
      data: { x, y: x.map((at) => a * a * at + b + 0.2 * random.normal()) },
      formula: 'y ~ a^2*x + b',
      sigma: '0.2',
      param: { a: [0.5, -1, 2], b: [0, -1, 1] },
      sampler: 'nested',
      evidenceError: 0.3,
      ...runOptions,
    }),
  );
  return [
    ['Nested sampling, the 68% interval', 0.68, isBetween(a, parameters.a.interval68)],
    ['Nested sampling, the 95% interval', 0.95, isBetween(b, parameters.b.interval95)],
  ];
}

console.log('| Interval | Claims | Covers |\n|---|---|---|');
for (const [name, toy] of Object.entries({ errors, asymptotic, counting, templates, curves, posterior }))
  if (wanted(name)) await measure(toy);
