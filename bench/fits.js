// Likelihood fits with HESSE, from their starting values, with the events loaded and the model compiled; and one whole
// command from an empty cache. The log gives the time with compiling, for isobit and for its peers.
// Jobs: gaussian, ball, width, mixing, command, lifetime; on request, toys. $PYTHON with iminuit and numba, ROOT or JAX gives the peers.
import { createHash } from 'node:crypto';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { fitToySamples, openLikelihood, simulateEvents } from '../dist/index.js';
import { erfc } from '../dist/numeric/math.js';
import { Random } from '../dist/numeric/random.js';
import { mixingModel } from '../examples/fitting/mixing.js';
import { best, inputBytes, isobit, scratch, slowestEngines } from './support/measure.js';
import { fastest, peer } from './support/peers.js';
import { backend, check, clock, named, onCard, row, runFlags, runOptions, wanted } from './support/rows.js';
import workloads from './workloads/fitting.js';

process.env.ISOBIT_CACHE = join(scratch, 'cache');
const lineWidth = { model: fileURLToPath(new URL('../examples/fitting/line-width.model', import.meta.url)) };

/** The (i + ½)/count quantiles of a shape, by Newton's method from the one before. */
function quantiles(count, [low, high], density, area) {
  const [first, all] = [area(low), area(high) - area(low)];
  let x = low;
  return Float64Array.from({ length: count }, (_, i) => {
    for (let step = 1; Math.abs(step) > 1e-8; x += step)
      step = Math.min((first + (all * (i + 0.5)) / count - area(x)) / density(x), 0.1);
    return x;
  });
}
const shuffled = (list) => list.map((_, j) => list[(618031 * j) % list.length]);
const bell = (z) => Math.exp((-z * z) / 2);
const bellArea = (z) => Math.sqrt(Math.PI / 2) * erfc(-z / Math.SQRT2);

function saved(name, values) {
  writeFileSync(join(scratch, name), values);
  return join(scratch, name);
}

/**
 * Of a value and its gradient at one event. A sum of two shapes has two exponentials, a logarithm and a division; one
 * event in eight lies in a Crystal Ball's tail, which takes a power for one of those.
 */
const OPERATIONS = { gaussian: 4, mixture: 82, ball: 95 };

/** No minimiser needs fewer than about five steps, and the Hessian takes a gradient for each parameter, in one more pass. */
const workOfFit = (parameters, bytes, operations) => ({
  bytes: 6 * bytes,
  f64: (5 + parameters) * operations,
  trips: 6,
});

/** `peers` has, by each one's name, a job of peers.py and its arguments. The row takes the fastest. */
async function fitRow(job, options, { isRight, peers = {}, target, work }) {
  const cold = await fastest(1, async () => {
    const likelihood = await openLikelihood({ ...options, ...runOptions });
    await likelihood.fit();
    return likelihood;
  });
  const warm = await fastest(onCard ? 5 : 2, () => cold.value.fit());
  await cold.value.close();
  const others = Object.entries(onCard ? {} : peers).flatMap(([name, args]) => {
    const theirs = peer(...args);
    if (!theirs) return [];
    check(Math.abs(warm.value.nll - theirs.nll) < 0.01, `the minimum of ${name} is ${theirs.nll}`);
    return [{ name, seconds: theirs.cpu, withCompiling: theirs.cpu + theirs.compiling }];
  });
  const beside = others.map(
    ({ name, seconds, withCompiling }) =>
      `; ${name}: ${seconds.toPrecision(3)} s, and ${withCompiling.toPrecision(3)} s`,
  );
  row({
    job: `\`fit\`, loaded: ${job}`,
    holds: warm.value.valid && isRight(warm.value),
    seconds: warm[clock],
    peer: others.toSorted((a, b) => a.seconds - b.seconds)[0],
    target: target[onCard ? 'card' : 'wasm'],
    work,
    note: `${cold[clock].toPrecision(3)} s with loading and compiling${beside.join('')}`,
  });
}

const isNear =
  (truth) =>
  ({ parameters }) =>
    Object.entries(truth).every(
      ([name, { value }]) => Math.abs(parameters[name].value - value) < 4.5 * parameters[name].error,
    );

async function generated(options, events) {
  const { files, result } = await simulateEvents({ ...options, events, format: 'npy', ...runOptions });
  return { data: saved('events.npy', files['events.npy']), truth: result.parameters };
}

async function gaussian() {
  const z = (at) => (at - 0.2) / 1.1;
  const [density, area] = [(at) => bell(z(at)) / 1.1, (at) => bellArea(z(at))];
  const x = shuffled(quantiles(1e7, [-5, 5], density, area));
  const events = { data: { x }, range: ['x=-5:5'] };
  const model = { pdf: 'gaussian(x, mean, sigma)', param: ['mean=0:-10:10', 'sigma=1:0.5:1.5'] };
  const path = saved('gaussian', x);
  await fitRow(
    'Gaussian, 10M events',
    { ...events, ...model },
    {
      isRight: ({ nll }) => Math.abs(nll - 15141641.18427) < 1e-3,
      peers: {
        'iminuit with numba': ['gaussian', path],
        RooFit: ['roofit', path, 'Gaussian::model(x[-5,5], mean[0,-10,10], sigma[1,0.5,1.5])'],
      },
      target: { card: { seconds: 0.01 }, wasm: { timesPeer: 1 } },
      work: workOfFit(2, 8e7, 1e7 * OPERATIONS.gaussian),
    },
  );

  const mixture = {
    pdf: 'add(f, gaussian(x, mean, sigma), exponential(x, c))',
    param: ['f=0.7', 'mean=0', 'sigma=1', 'c=-0.1'],
  };
  const likelihood = await openLikelihood({ ...events, ...mixture, ...runOptions });
  const once = await fastest(onCard ? 300 : 2, () => likelihood.evaluate());
  await likelihood.close();
  const jax = onCard && peer('jax_gradient', path);
  const peakArea = Math.sqrt(2 * Math.PI) * (1 - erfc(5 / Math.SQRT2));
  const at = (value) => (0.7 * bell(value)) / peakArea + (0.03 * Math.exp(-0.1 * value)) / (2 * Math.sinh(0.5));
  const nll = x.reduce((sum, value) => sum - Math.log(at(value)), 0);
  row({
    job: 'One value and gradient: Gaussian + exponential, 10M events',
    holds: [once.value, ...(jax ? [jax] : [])].every((each) => Math.abs(each.nll - nll) < 1e-3),
    seconds: once[clock],
    peer: jax ? { name: 'JAX', seconds: jax.wall } : undefined,
    target: onCard ? { seconds: 4e-4 } : undefined,
    work: { bytes: 8e7, f64: 1e7 * OPERATIONS.mixture, trips: 1 },
  });
}

async function ball() {
  const tail = (z) => 1 - (1.5 + z) / 2;
  const peak = quantiles(
    3e5,
    [-10, 10],
    (z) => (z > -1.5 ? bell(z) : bell(1.5) / tail(z) ** 3),
    (z) => (z > -1.5 ? bell(1.5) + bellArea(z) - bellArea(-1.5) : bell(1.5) / tail(z) ** 2),
  );
  const slope = quantiles(
    7e5,
    [0, 10],
    (at) => 0.3 * Math.exp(-0.3 * at),
    (at) => -Math.exp(-0.3 * at),
  );
  const x = shuffled(Float64Array.from([...peak.map((z) => 5 + z / 2), ...slope]));
  const options = {
    data: { x },
    pdf: 'add(f, crystalBall(x, mean, sigma, alpha, n), exponential(x, c))',
    range: ['x=0:10'],
    param: ['f=0.4:0:1', 'mean=4.9:4:6', 'sigma=0.6:0.2:1', 'alpha=1.2:0.5:3', 'n=4:1.1:20', 'c=-0.2:-1:-0.01'],
  };
  const path = saved('ball', x);
  const peakPdf = 'CBShape::peak(x[0,10], mean[4.9,4,6], sigma[0.6,0.2,1], alpha[1.2,0.5,3], n[4,1.1,20])';
  await fitRow('Crystal Ball + exponential, 1M events', options, {
    isRight: ({ nll }) => Math.abs(nll - 1994521.87) < 2e-3,
    peers: {
      'iminuit with numba': ['crystal_ball', path],
      RooFit: ['roofit', path, `SUM::model(f[0.4,0,1] * ${peakPdf}, Exponential::slope(x, c[-0.2,-1,-0.01]))`],
    },
    target: { wasm: { timesPeer: 5 } },
    work: workOfFit(6, 8e6, 1e6 * OPERATIONS.ball),
  });
}

async function width() {
  const { data, truth } = await generated(lineWidth, 1e6);
  const param = [
    'width=1.2e-4:1e-5:1e-3',
    'delta=0:-1e-4:1e-4',
    'epsilon=0:-0.5:1',
    'slope=-3:-20:20',
    'background=0.2:0:1',
  ];
  // At each bin, three Gaussians out to 6σ in steps of a bin, 1,260 terms: a product and a sum for the value and 3 slopes.
  await fitRow(
    'D*⁺ line width, 2,700 bins',
    { ...lineWidth, data, counts: 'count', param },
    { isRight: isNear(truth), target: { card: { seconds: 0.2 } }, work: workOfFit(5, 0, 2700 * 1260 * 8) },
  );
}

async function mixing() {
  const [model, events] = [mixingModel(), onCard ? 1e6 : 2e4];
  const { data, truth } = await generated(model, events);
  const moved = (value) => [value].flat().map((part, k) => (k > 0 ? part : part * 0.9));
  const param = Object.fromEntries(Object.entries(model.param).map(([name, value]) => [name, moved(value)]));
  // An event has 2 × 15 complex amplitudes, each in a product for the value and one for the slopes; its time takes 500.
  await fitRow(
    `D⁰ mixing, 35 parameters, ${events.toLocaleString('en')} events`,
    { ...model, data, param },
    {
      isRight: isNear(truth),
      target: { card: { seconds: 2 } },
      work: workOfFit(35, events * 30 * 16, events * (30 * 16 + 500)),
    },
  );
}

function command() {
  const { args, size, holds } = workloads.find(({ name }) => name === 'fit');
  const line = args(1);
  const fromCold = () => {
    rmSync(join(process.env.ISOBIT_CACHE, 'programs'), { recursive: true, force: true });
    return isobit('fit', ...line, ...runFlags);
  };
  const ours = best(2, fromCold, clock);
  const cached = isobit('fit', ...line, ...runFlags);
  const { events } = ours.result;
  row({
    job: `\`fit\`: a new model of 4 parameters, ${size(1)}`,
    holds: holds(ours.result),
    seconds: ours[clock],
    work: { ...workOfFit(4, 8 * events, events * OPERATIONS.mixture), command: true, files: inputBytes(ours.run) },
    note: `${cached[clock].toPrecision(3)} s with its programs cached; ${slowestEngines(ours.run)}`,
  });
}

/** The whole command, with the model compiled before. */
function lifetime() {
  const random = new Random(1);
  const lines = Array.from({ length: 5500 }, () => {
    const error = random.uniform(0.05, 0.3);
    return [-1.5 * Math.log(random.uniform()) + error * random.normal(), error];
  });
  const path = saved('lifetimes.csv', ['t,error', ...lines].join('\n'));
  const flags = ['--pdf', 'decay(t, tau, error)', '--range', 't=-2:15', '--param', 'tau=1:0.1:5', ...runFlags];
  const ours = best(4, () => isobit('fit', 'fit', path, ...flags), clock);
  const { value, error } = ours.result.parameters.tau;
  row({
    job: "`fit`: a lifetime with each event's resolution, 5,500 events",
    holds: Math.abs(value - 1.5) < 4 * error,
    seconds: ours[clock],
    target: onCard ? undefined : { seconds: 0.5 },
    // Ten values, each of three error functions and their slopes.
    work: { command: true, f64: 10 * 5500 * 200, trips: 10 },
  });
}

/** Pulls in standard errors from 0 and 1. The digest of the toys is the same on every backend. */
async function toys() {
  const peak = {
    pdf: 'gaussian(x, mean, sigma)',
    range: ['x=-5:5'],
    param: ['mean=0.2', 'sigma=1.1'],
    events: onCard ? 1e6 : 1e4,
  };
  const cases = {
    Gaussian: peak,
    'line width': { ...lineWidth, events: 1e6 },
    mixing: { ...mixingModel(onCard ? 15 : 3), events: onCard ? 1e5 : 5e3 },
  };
  for (const [name, options] of Object.entries(cases)) {
    const { value, wall } = await fastest(1, () => fitToySamples({ ...options, toys: 200, backend }));
    const all = Object.entries(value.result.parameters).flatMap(([key, p]) => [
      [`mean of ${key}`, p.pullMean / p.pullMeanError],
      [`width of ${key}`, (p.pullWidth - 1) / p.pullWidthError],
    ]);
    const [worst, off] = all.reduce((a, b) => (Math.abs(b[1]) > Math.abs(a[1]) ? b : a));
    const digest = createHash('sha256').update(value.files['toys.csv']).digest('hex').slice(0, 12);
    console.error(
      `${name}: ${value.result.valid} valid toys of ${options.events} events in ${wall.toFixed(1)} s; furthest of ${all.length} is the ${worst}, ${off.toFixed(2)} standard errors; ${digest}`,
    );
  }
}

for (const [name, job] of Object.entries({ gaussian, ball, width, mixing, command, lifetime }))
  if (wanted(name)) await job();
if (named('toys')) await toys();
