// χ² grids with their marginals, with the model compiled; and a whole run of each sampler on the CPU.
// Jobs: line, waves, logistic, samplers. $PYTHON with NumPy and emcee gives the peers.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withArraysAsFiles } from '../dist/fitting/model/in-memory.js';
import { posteriorOf } from '../dist/fitting/posterior/build.js';
import { scanGrid } from '../dist/fitting/scan/grid.js';
import { Random } from '../dist/numeric/random.js';
import { host } from '../dist/job/node-host.js';
import { data, isobit, scratch, slowestEngines } from './support/measure.js';
import { fastest, peer } from './support/peers.js';
import { backend, check, clock, onCard, row, runFlags, wanted } from './support/rows.js';

process.env.ISOBIT_CACHE = join(scratch, 'cache');
const random = new Random(1);
const x = Float64Array.from({ length: 1000 }, () => random.uniform(0, 2));
const error = x.map(() => random.uniform(0.1, 0.3));

/** `operations` are for each point and datum, leaving out what depends on one axis alone. `side` is the CPU's. */
const GRIDS = {
  line: { formula: 'a*x + b', curve: (t, a, b) => a * t + b, operations: 3, side: 1024 },
  waves: {
    formula: 'exp(-x/a)*cos(b*x)',
    curve: (t, a, b) => Math.exp(-t / a) * Math.cos(b * t),
    operations: 4,
    side: 512,
  },
  logistic: {
    formula: '1/(1 + exp(b - a*x))',
    curve: (t, a, b) => 1 / (1 + Math.exp(b - a * t)),
    operations: 29,
    side: 256,
  },
};

async function gridRow(runtime, { formula, curve, operations, side }, isTarget) {
  const y = x.map((value, i) => curve(value, 2, 1) + error[i] * random.normal());
  const { fileSystem, ...options } = withArraysAsFiles({
    data: { x, y, error },
    formula: `y ~ ${formula}`,
    sigma: 'error',
    grid: { a: [1.9, 2.1, side], b: [0.9, 1.1, side] },
  });
  const quiet = () => {};
  const context = { runtime, files: fileSystem, seed: 0, warn: quiet, note: quiet, progress: quiet };
  const posterior = await posteriorOf(options, true, context);
  const cold = await fastest(1, () => scanGrid(posterior, false, context));
  runtime.times.clear();
  const runs = onCard ? 20 : 3;
  const warm = await fastest(runs, () => scanGrid(posterior, false, context, cold.value.evaluator));
  const { chi2, indices } = warm.value.totals.best;
  const [a, b] = [1.9, 0.9].map((low, d) => low + (0.2 * indices[d]) / (side - 1));
  const path = join(scratch, 'line');
  writeFileSync(path, Float64Array.from([...x, ...y, ...error]));
  const numpy = isTarget && !onCard && peer('numpy_grid', path, side);
  if (numpy) check(Math.abs(numpy.chi2 - chi2) < 1e-8, "NumPy's least χ²");
  const milliseconds = (name) => ((1000 * runtime.times.get(`fitting.${name}`).seconds) / runs).toPrecision(3);
  row({
    job: `\`scan\`, compiled: \`${formula}\`, ${side}² points × 1,000 data`,
    holds: Math.abs(x.reduce((sum, value, i) => sum + ((y[i] - curve(value, a, b)) / error[i]) ** 2, 0) - chi2) < 1e-8,
    seconds: warm[clock],
    peer: numpy ? { name: 'NumPy', seconds: numpy.cpu } : undefined,
    target: isTarget ? (onCard ? { seconds: 0.007 } : { timesPeer: 5 }) : undefined,
    // Each point's mass takes an exponential, and goes into three marginals and profiles.
    work: { f64: side * side * (x.length * operations + 30), trips: 1 },
    note: `${milliseconds('grid')} ms for the points, ${milliseconds('project')} for the marginals; ${cold[clock].toPrecision(3)} s with compiling`,
  });
}

const runtime = await host.open(backend, { threads: 1 });
for (const [name, grid] of Object.entries(GRIDS))
  if (wanted(name)) await gridRow(runtime, { ...grid, ...(onCard && { side: 4096 }) }, name === 'line');
await runtime.close();

const table = join(data, 'fits/pantheon-supernovae/lcparam_full_long_zhel.txt');
if (!onCard && wanted('samplers') && existsSync(table)) {
  const formula = 'mb ~ M + 5*log10((1 + zhel) * integral(1/sqrt(Om*(1+z)^3 + (1-Om)*(1+z)^(3*(1+w))), z, 0, zcmb))';
  const params = ['Om=0.3:0:0.6', 'w=-1:-2.2:-0.4', 'M=24:23:25'].flatMap((each) => ['--param', each]);
  const emcee = peer('emcee_pantheon', table);
  for (const sampler of ['ensemble', 'nuts']) {
    const flags = ['--formula', formula, '--sigma', 'dmb', ...params, '--sampler', sampler, ...runFlags];
    const { result, run, cpu } = isobit(sampler, 'sample', table, ...flags);
    const { Om } = result.parameters;
    const effective = Math.min(...Object.values(result.parameters).map((each) => each.effectiveSamples));
    row({
      job: `\`sample\`, ${sampler}: Pantheon, ${Math.round(effective).toLocaleString('en')} effective samples`,
      holds: Math.abs(Om.mean - 0.345954) < 4 * Om.meanError,
      seconds: cpu,
      peer: emcee && { name: 'emcee, for as many', seconds: (emcee.cpu * effective) / emcee.effective },
      target: sampler === 'ensemble' ? { timesPeer: 10 } : undefined,
      // A value for each step of each walker: for each supernova, 20 nodes of its integral, a logarithm and its residual.
      work: { command: true, f64: result.walkers * result.steps * 1048 * (40 + 20 + 5) },
      note: slowestEngines(run),
    });
  }
}
