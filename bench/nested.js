// Nested sampling. $PYTHON with dynesty gives the peer.
// Jobs: aliases, peaks; on request, calibration (the evidence of hard shapes over $SEEDS seeds, against their exact values).
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sample, scan } from '../dist/index.js';
import { Random } from '../dist/numeric/random.js';
import { best, isobit, scratch } from './support/measure.js';
import { peerIn } from './support/peers.js';
import { check, clock, named, onCard, row, runFlags, runOptions, wanted } from './support/rows.js';

process.env.ISOBIT_CACHE = join(scratch, 'cache');
const listOf = (count, item) => Array.from({ length: count }, (_, i) => item(i));
const LOG_ROOT_TWO_PI = Math.log(2 * Math.PI) / 2;
const bell = (z) => Math.exp((-z * z) / 2);

/** The formulas are isobit's and NumPy's at once, with p[0], p[1], … written a, b, … */
const CURVES = {
  aliases: {
    title: 'a frequency with aliases',
    formula: 'a*sin(2*pi*b*x + c)',
    limits: [
      [0, 3],
      [0, 1.5],
      [0, 2 * Math.PI],
    ],
    places: (random) => listOf(40, (i) => i + 0.02 * random.normal()),
    truth: (x) => Math.sin(2 * Math.PI * 0.27 * x + 1),
    error: 0.5,
  },
  peaks: {
    title: 'two peaks that may swap',
    formula: 'a*exp(-(x - b)**2/(2*c**2)) + d*exp(-(x - f)**2/(2*c**2)) + g',
    limits: [
      [0, 5],
      [0, 10],
      [0.1, 2],
      [0, 5],
      [0, 10],
      [-1, 1],
    ],
    places: () => listOf(100, (i) => i / 10),
    truth: (x) => 2 * bell((x - 3) / 0.5) + bell((x - 6) / 0.5),
    error: 0.3,
  },
};
const NAMES = ['a', 'b', 'c', 'd', 'f', 'g'];

/** dynesty gets as many live points, and so has the same error. isobit's time is that of the whole command, with the model compiled before. */
function beside({ title, formula, limits, places, truth, error }) {
  const random = new Random(1);
  const path = join(scratch, 'curve.csv');
  const lines = places(random).map((x) => [x, truth(x) + error * random.normal(), error]);
  writeFileSync(path, ['x,y,e', ...lines].join('\n'));
  const inNumpy = formula.replace(/\b[a-g]\b/g, (name) => `p[${NAMES.indexOf(name)}]`);
  const flags = [
    ...['--formula', `y ~ ${formula}`, '--sigma', 'e', '--sampler', 'nested'],
    ...limits.flatMap(([low, high], i) => ['--param', `${NAMES[i]}=${low + 0.4 * (high - low)}:${low}:${high}`]),
  ];
  const ours = best(3, () => isobit('sample', 'sample', path, ...flags, ...runFlags), clock);
  const { logEvidence, logEvidenceError, steps, walkers } = ours.result;
  const theirs = onCard ? undefined : peerIn('inference.py', 'nested', path, inNumpy, JSON.stringify(limits), walkers);
  const withError = (value, by) => `${value?.toFixed(2)} ± ${by?.toFixed(2)}`;
  row({
    job: `\`sample --sampler nested\`: ${title}, ${limits.length} parameters`,
    holds: !theirs || Math.abs(logEvidence - theirs.logEvidence) < 3 * Math.hypot(logEvidenceError, theirs.error),
    seconds: ours[clock],
    peer: theirs && { name: 'dynesty', seconds: theirs.cpu },
    target: onCard ? undefined : { timesPeer: 20 },
    // Each replaced point needs one likelihood at least, and a batch can replace about all the live ones.
    work: { command: true, f64: steps * lines.length * 50, trips: steps / walkers },
    note: `ln evidence ${withError(logEvidence, logEvidenceError)}; dynesty ${withError(theirs?.logEvidence, theirs?.error)}`,
  });
}

/** A likelihood of exp(−Σ residual²/2) in a box, as a curve with a row for each residual. */
function modelOf(residuals, [low, high], dimensions) {
  return {
    data: { k: residuals.map((_, k) => k), y: residuals.map(() => 0) },
    formula: `y ~ ${residuals.map((residual, k) => `if(k == ${k}, ${residual}, 0)`).join(' + ')}`,
    sigma: '1',
    param: Object.fromEntries(listOf(dimensions, (i) => [`p${i}`, [low + 0.37 * (high - low), low, high]])),
  };
}

/** `logIntegral` is that of exp(−Σ residual²/2). Without one, a grid of 2,000 points a side gives the evidence. */
const SHAPES = {
  'An egg box of 18 modes': {
    residuals: ['sqrt(2 * (244 - (2 + cos(p0/2) * cos(p1/2))^5))'],
    box: [0, 10 * Math.PI],
    dimensions: 2,
  },
  'Two thin rings': { residuals: ['(hypot(abs(p0) - 3.5, p1) - 2) / 0.1'], box: [-6, 6], dimensions: 2 },
  "Rosenbrock's valley": { residuals: ['1 - p0', '10 * (p1 - p0^2)'], box: [-5, 5], dimensions: 2 },
  'Modes of unlike widths, in 4 dimensions': {
    residuals: listOf(4, (i) => `if(p0 > 0, (p${i} - 2) / 0.05, (p${i} + 2) / 0.1)`),
    box: [-5, 5],
    dimensions: 4,
    logIntegral: 4 * LOG_ROOT_TWO_PI + Math.log(0.05 ** 4 + 0.1 ** 4),
  },
  'A bent ridge in 8 dimensions': {
    residuals: listOf(8, (i) => (i % 2 ? `(p${i} - p${i - 1}^2 + 1) / 0.2` : `p${i} / 0.5`)),
    box: [-5, 5],
    dimensions: 8,
    logIntegral: 8 * LOG_ROOT_TWO_PI + 4 * Math.log(0.1),
  },
  'Two correlated modes in 16 dimensions': {
    residuals: listOf(16, (i) => (i === 0 ? '(abs(p0) - 2) / 0.3' : `(p${i} - p${i - 1} / 2) / 0.4`)),
    box: [-5, 5],
    dimensions: 16,
    logIntegral: 16 * LOG_ROOT_TWO_PI + Math.log(2 * 0.3) + 15 * Math.log(0.4),
  },
};

async function calibration() {
  const seeds = Number(process.env.SEEDS ?? 10);
  const pulls = [];
  for (const [name, { residuals, box, dimensions, logIntegral }] of Object.entries(SHAPES)) {
    const model = { ...modelOf(residuals, box, dimensions), ...runOptions };
    const exact =
      logIntegral === undefined
        ? (await scan({ ...model, grid: { p0: [...box, 2000], p1: [...box, 2000] } })).result.logEvidence
        : logIntegral - residuals.length * LOG_ROOT_TWO_PI - dimensions * Math.log(box[1] - box[0]);
    for (let seed = 0; seed < seeds; seed++) {
      const { result, failure } = await sample({ ...model, sampler: 'nested', evidenceError: 0.25, seed });
      check(!failure, `${name}: ${failure}`);
      pulls.push((result.logEvidence - exact) / result.logEvidenceError);
    }
    console.error(
      `${name}: ${exact.toFixed(3)}; pulls ${pulls
        .slice(-seeds)
        .map((pull) => pull.toFixed(1))
        .join(' ')}`,
    );
  }
  const mean = pulls.reduce((a, b) => a + b) / pulls.length;
  const width = Math.hypot(...pulls) / Math.sqrt(pulls.length);
  console.error(`${pulls.length} pulls: mean ${mean.toFixed(2)}, root mean square ${width.toFixed(2)}`);
  check(Math.abs(mean) < 3 / Math.sqrt(pulls.length), 'the evidence is biased');
  check(Math.abs(width - 1) < 3 / Math.sqrt(2 * pulls.length), "the evidence's error is wrong");
}

for (const [name, curve] of Object.entries(CURVES)) if (wanted(name)) beside(curve);
if (named('calibration')) await calibration();
