// Likelihood fits, with events loaded and the model compiled; and once from cold. Usage: node bench/fits.js [toys]
// $PYTHON with iminuit and numba, or with JAX, gives the peers.
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { fitToySamples, memoryFileSystem, openLikelihood, simulateEvents } from '../dist/index.js';
import { erfc } from '../dist/runtime/math.js';
import { mixingModel } from '../examples/fitting/mixing.js';
import { hasCard, scratch } from './support/measure.js';
import { check, fastest, peer } from './support/peers.js';

process.env.ISOBIT_CACHE = join(scratch, 'cache');
const card = hasCard();
const backend = card ? { backend: 'cuda' } : { backend: 'wasm', threads: 1 };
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

async function timeFit(title, options, verify) {
  const cold = await fastest(1, async () => {
    const likelihood = await openLikelihood({ ...options, ...backend });
    await likelihood.fit();
    return likelihood;
  });
  const warm = await fastest(card ? 5 : 2, () => cold.value.fit());
  await cold.value.close();
  check(warm.value.valid && verify(warm.value), `${title}: ${JSON.stringify(warm.value).slice(0, 600)}`);
  const key = card ? 'wall' : 'cpu';
  console.log(`${title}: ${warm[key].toPrecision(3)} s ${key} with HESSE; ${cold[key].toPrecision(3)} s from cold`);
  return warm;
}

function compare(ours, theirs) {
  if (!theirs) return;
  check(Math.abs(ours.value.nll - theirs.nll) < 0.01, `iminuit's minimum is ${theirs.nll}, and ours ${ours.value.nll}`);
  console.log(
    `  iminuit with numba: ${theirs.cpu.toPrecision(3)} s cpu, ${(theirs.cpu / ours.cpu).toFixed(1)} times as long`,
  );
}

const isNear =
  (truth) =>
  ({ parameters }) =>
    Object.entries(truth).every(
      ([name, value]) => Math.abs(parameters[name].value - [value].flat()[0]) < 4.5 * parameters[name].error,
    );

async function generated(options, events) {
  const { files, result } = await simulateEvents({ ...options, events, format: 'npy', ...backend });
  return {
    data: 'events.npy',
    fileSystem: memoryFileSystem(Object.entries(files)),
    truth: Object.fromEntries(Object.entries(result.parameters).map(([name, { value }]) => [name, value])),
  };
}

async function fits() {
  const x = shuffled(
    quantiles(
      1e7,
      [-5, 5],
      (at) => bell((at - 0.2) / 1.1) / 1.1,
      (at) => bellArea((at - 0.2) / 1.1),
    ),
  );
  const gaussian = {
    data: { x },
    pdf: 'gaussian(x, mean, sigma)',
    range: ['x=-5:5'],
    param: ['mean=0:-10:10', 'sigma=1:0.5:1.5'],
  };
  const first = await timeFit('Gaussian, 10M events', gaussian, ({ nll }) => Math.abs(nll - 15141641.18427) < 1e-3);
  if (!card) compare(first, peer('gaussian', saved('gaussian', x)));

  const mixture = {
    ...gaussian,
    pdf: 'add(f, gaussian(x, mean, sigma), exponential(x, c))',
    param: ['f=0.7', 'mean=0', 'sigma=1', 'c=-0.1'],
  };
  const likelihood = await openLikelihood({ ...mixture, ...backend });
  const once = await fastest(card ? 300 : 2, () => likelihood.evaluate());
  await likelihood.close();
  console.log(`Gaussian + exponential, 10M events, value and gradient: ${(1000 * once.wall).toPrecision(3)} ms`);
  const jax = card && peer('jax_gradient', saved('gaussian', x));
  if (jax) check(Math.abs(jax.nll - once.value.nll) < 1e-4, "JAX's likelihood");
  if (jax) console.log(`  JAX: ${(1000 * jax.wall).toPrecision(3)} ms`);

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
  const mixed = shuffled(Float64Array.from([...peak.map((z) => 5 + z / 2), ...slope]));
  const param = ['f=0.4:0:1', 'mean=4.9:4:6', 'sigma=0.6:0.2:1', 'alpha=1.2:0.5:3', 'n=4:1.1:20', 'c=-0.2:-1:-0.01'];
  const ball = {
    data: { x: mixed },
    pdf: 'add(f, crystalBall(x, mean, sigma, alpha, n), exponential(x, c))',
    range: ['x=0:10'],
    param,
  };
  const second = await timeFit(
    'Crystal Ball + exponential, 1M events',
    ball,
    ({ nll }) => Math.abs(nll - 1994521.87) < 2e-3,
  );
  if (!card) compare(second, peer('crystal_ball', saved('mixed', mixed)));

  // Both start away from the truth.
  const { truth, fileSystem, data } = await generated(lineWidth, 1e6);
  const path = saved('bins.npy', await (await fileSystem.open(data)).read(0, (await fileSystem.open(data)).size));
  const away = [
    'width=1.2e-4:1e-5:1e-3',
    'delta=0:-1e-4:1e-4',
    'epsilon=0:-0.5:1',
    'slope=-3:-20:20',
    'background=0.2:0:1',
  ];
  await timeFit(
    'D*+ line width, 2,700 bins',
    { ...lineWidth, data: path, counts: 'count', param: away },
    isNear(truth),
  );

  const [model, events] = [mixingModel(), card ? 1e6 : 2e4];
  const { truth: mixingTruth, ...sample } = await generated(model, events);
  const moved = Object.entries(model.param).map(([name, value]) => [
    name,
    [value].flat().map((part, k) => (k > 0 ? part : part * 0.9)),
  ]);
  await timeFit(
    `D0 mixing, ${events} events, 35 parameters`,
    { ...model, ...sample, param: Object.fromEntries(moved) },
    isNear(mixingTruth),
  );
}

/** Pulls in standard errors from 0 and 1. The digest of the toys is the same on every backend. */
async function toys() {
  const gaussian = {
    pdf: 'gaussian(x, mean, sigma)',
    range: ['x=-5:5'],
    param: ['mean=0.2', 'sigma=1.1'],
    events: card ? 1e6 : 1e4,
  };
  const cases = {
    Gaussian: gaussian,
    'line width': { ...lineWidth, events: 1e6 },
    mixing: { ...mixingModel(card ? 15 : 3), events: card ? 1e5 : 5e3 },
  };
  for (const [name, options] of Object.entries(cases)) {
    const { value, wall } = await fastest(1, () => fitToySamples({ ...options, toys: 200, backend: backend.backend }));
    const all = Object.entries(value.result.parameters).flatMap(([key, p]) => [
      [`mean of ${key}`, p.pullMean / p.pullMeanError],
      [`width of ${key}`, (p.pullWidth - 1) / p.pullWidthError],
    ]);
    const [worst, off] = all.reduce((a, b) => (Math.abs(b[1]) > Math.abs(a[1]) ? b : a));
    const digest = createHash('sha256').update(value.files['toys.csv']).digest('hex').slice(0, 12);
    console.log(
      `${name}: ${value.result.valid} valid toys of ${options.events} events in ${wall.toFixed(1)} s; furthest of ${all.length} is the ${worst}, ${off.toFixed(2)} standard errors; ${digest}`,
    );
  }
}

await (process.argv[2] === 'toys' ? toys() : fits());
