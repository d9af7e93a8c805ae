// χ² grids with the model compiled, and a whole run of each sampler. $PYTHON with NumPy and emcee gives the peers.
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { host } from '../dist/runtime/run/node-host.js';
import { withArraysAsFiles } from '../dist/fitting/model/in-memory.js';
import { posteriorOf } from '../dist/fitting/posterior/posterior.js';
import { scanGrid } from '../dist/fitting/scan/grid.js';
import { Random } from '../dist/runtime/random.js';
import { data, hasCard, isobit, scratch } from './support/measure.js';
import { check, fastest, peer } from './support/peers.js';

process.env.ISOBIT_CACHE = join(scratch, 'cache');
const card = hasCard();
const runtime = await host.open(card ? 'cuda' : 'wasm', { threads: 1 });
const random = new Random(1);
const x = Float64Array.from({ length: 1000 }, () => random.uniform(0, 2));
const error = x.map(() => random.uniform(0.1, 0.3));

async function timeGrid(formula, curve, side) {
  const y = x.map((value, i) => curve(value, 2, 1) + error[i] * random.normal());
  const { fileSystem, ...options } = withArraysAsFiles({
    data: { x, y, error },
    formula,
    sigma: 'error',
    grid: { a: [1.9, 2.1, side], b: [0.9, 1.1, side] },
  });
  const quiet = () => {};
  const context = { runtime, files: fileSystem, seed: 0, warn: quiet, note: quiet, progress: quiet };
  const posterior = await posteriorOf(options, true, context);
  const cold = await fastest(1, () => scanGrid(posterior, false, context));
  runtime.times.clear();
  const runs = card ? 10 : 2;
  const warm = await fastest(runs, () => scanGrid(posterior, false, context, cold.value.evaluator));
  const { chi2, indices } = warm.value.totals.best;
  const [a, b] = [1.9 + (0.2 * indices[0]) / (side - 1), 0.9 + (0.2 * indices[1]) / (side - 1)];
  check(
    Math.abs(x.reduce((sum, value, i) => sum + ((y[i] - curve(value, a, b)) / error[i]) ** 2, 0) - chi2) < 1e-8,
    formula,
  );
  const [key, kernel] = [card ? 'wall' : 'cpu', runtime.times.get('fitting.grid').seconds / runs];
  console.log(
    `${formula}, ${side}² × 1,000: ${(1000 * warm[key]).toPrecision(3)} ms ${key} with marginals, ${(1000 * kernel).toPrecision(3)} ms for the points and ${((1000 * runtime.times.get('fitting.project').seconds) / runs).toPrecision(3)} for their sums; ${cold[key].toPrecision(3)} s from cold`,
  );
  return { ...warm, y, chi2 };
}

const side = card ? 4096 : 1024;
const line = await timeGrid('y ~ a*x + b', (value, a, b) => a * value + b, side);
if (!card) {
  writeFileSync(join(scratch, 'line'), Float64Array.from([...x, ...line.y, ...error]));
  const numpy = peer('numpy_grid', join(scratch, 'line'), side);
  if (numpy) check(Math.abs(numpy.chi2 - line.chi2) < 1e-8, "NumPy's least χ²");
  if (numpy)
    console.log(`  NumPy: ${numpy.cpu.toPrecision(3)} s cpu, ${(numpy.cpu / line.cpu).toFixed(1)} times as long`);
}
await timeGrid('y ~ a*exp(-b*x)', (value, a, b) => a * Math.exp(-b * value), card ? 4096 : 512);
await timeGrid('y ~ 1/(1 + exp(b - a*x))', (value, a, b) => 1 / (1 + Math.exp(b - a * value)), card ? 4096 : 256);
await runtime.close();

const table = join(data, 'fits/pantheon-supernovae/lcparam_full_long_zhel.txt');
if (!card && existsSync(table)) {
  const formula = 'mb ~ M + 5*log10((1 + zhel) * integral(1/sqrt(Om*(1+z)^3 + (1-Om)*(1+z)^(3*(1+w))), z, 0, zcmb))';
  const flags = [
    '--formula',
    formula,
    '--sigma',
    'dmb',
    '--threads',
    1,
    ...['Om=0.3:0:0.6', 'w=-1:-2.2:-0.4', 'M=24:23:25'].flatMap((each) => ['--param', each]),
  ];
  const emcee = peer('emcee_pantheon', table);
  if (emcee)
    console.log(`Pantheon, emcee: ${emcee.effective.toFixed(0)} effective samples in ${emcee.cpu.toFixed(1)} s cpu`);
  for (const [sampler, state] of [
    ['ensemble', 'cold'],
    ['ensemble', 'cached'],
    ['nuts', 'cached'],
  ]) {
    const { result, cpu } = isobit(sampler, 'sample', table, ...flags, '--sampler', sampler);
    const { Om } = result.parameters;
    check(Math.abs(Om.mean - 0.345954) < 4 * Om.meanError, `the mean of Om, ${Om.mean}`);
    const effective = Math.min(...Object.values(result.parameters).map((each) => each.effectiveSamples));
    const ratio = emcee ? `, ${(effective / cpu / (emcee.effective / emcee.cpu)).toFixed(1)} times emcee's rate` : '';
    console.log(
      `Pantheon, ${sampler}, the whole command, ${state}: ${effective.toFixed(0)} effective samples in ${cpu.toFixed(1)} s cpu${ratio}`,
    );
  }
}
