// Times another build beside this one: the same commands on the same input, in turns, in one run.
// Usage: node bench/compare.js OTHER_CHECKOUT [--runs 3] [JOB]...
// The jobs are in support/compared-jobs.js. Without names, it runs all that this machine can.
import { readFileSync, rmSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { COMPARED_JOBS } from './support/compared-jobs.js';
import { hasCard, isobitOf, root, scratch, slowestEngines } from './support/measure.js';
import { check } from './support/rows.js';
import { duration, table } from './support/tables.js';

const { values, positionals } = parseArgs({
  options: { runs: { type: 'string', default: '3' } },
  allowPositionals: true,
});
const [other, ...names] = positionals;
if (!other) throw new Error('give the folder of another built checkout');
const unknown = names.find((name) => !COMPARED_JOBS.some((job) => job.name === name));
if (unknown) throw new Error(`${unknown} is none of ${COMPARED_JOBS.map(({ name }) => name).join(', ')}`);
const otherVersion = JSON.parse(readFileSync(join(other, 'package.json'), 'utf8')).version;
const runs = Number(values.runs);

const canRun = ({ backend, threads = 1 }) => (backend === 'cuda' ? hasCard() : threads <= availableParallelism());
const median = (numbers) => numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
/** One thread is timed by the CPU's clock, which a busy host disturbs less. */
const clockOf = ({ threads }) => (threads === 1 ? 'cpu' : 'wall');

function optionsOf({ options, plain, backend, threads }, version) {
  return { ...options, ...(version !== '0.1.0' && plain), backend, ...(threads && { threads }) };
}

const flagsOf = (options) =>
  Object.entries(options).flatMap(([name, value]) =>
    [value].flat().flatMap((each) => [`--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`, each]),
  );

/** Each build's median. A job that compiles a model first runs once to fill the cache. */
function timeCommands(job, operands) {
  const builds = [{ checkout: resolve(other), version: otherVersion }, { checkout: root }];
  const once = ({ checkout, version }) => {
    const flags = flagsOf(optionsOf(job, version));
    const timed = isobitOf(checkout, [], 'compared', job.command, ...Object.values(operands), ...flags);
    check(job.holds(timed.result), `${job.name} in ${checkout}`);
    rmSync(timed.out, { recursive: true });
    return timed;
  };
  if (['trace', 'fit'].includes(job.command)) builds.forEach(once);
  const rounds = Array.from({ length: runs }, () => builds.map(once));
  return builds.map(({ checkout }, build) => {
    const seconds = rounds.map((round) => round[build][clockOf(job)]);
    const listed = seconds.map((each) => each.toFixed(2)).join(' ');
    console.error(`${job.name} in ${checkout}: ${listed} s; ${slowestEngines(rounds[0][build].run)}`);
    return median(seconds);
  });
}

/** The median of the runs after a server's first two. */
async function timeServed(job, operands) {
  const { ServeClient } = await import('../test/support/serve-client.js');
  const client = new ServeClient();
  const options = { ...operands, ...optionsOf(job), out: join(scratch, 'served') };
  const seconds = [];
  for (let run = 0; run < runs + 2; run++) {
    const start = performance.now();
    const { done, error } = await client.run(job.command, options);
    seconds.push((performance.now() - start) / 1000);
    check(done && job.holds(done.result), `${job.name} through serve: ${error?.message}`);
    rmSync(options.out, { recursive: true });
  }
  await client.close();
  console.error(`${job.name} through serve: ${seconds.map((each) => each.toFixed(2)).join(' ')} s`);
  return median(seconds.slice(2));
}

function rowOf(job, way, before, now, target) {
  const where = job.backend === 'cuda' ? 'The card' : `WebAssembly, ${job.threads} thread${job.threads > 1 ? 's' : ''}`;
  const aim = target && otherVersion === '0.1.0' ? `${target}${before / now < target ? ' **missed**' : ''}` : '';
  return [
    `${where}: \`${job.command}\`, ${job.title}${way}`,
    duration(before),
    duration(now),
    (before / now).toFixed(2),
    aim,
  ];
}

const inputs = new Map();
const rows = [];
for (const job of COMPARED_JOBS.filter((each) => (names.length > 0 ? names.includes(each.name) : canRun(each)))) {
  if (!inputs.has(job.input)) inputs.set(job.input, job.input());
  const operands = inputs.get(job.input);
  const [before, now] = timeCommands(job, operands);
  rows.push(rowOf(job, '', before, now, job.target));
  if (job.served) rows.push(rowOf(job, ', through `serve`', before, await timeServed(job, operands), job.served));
}
console.log(table(['Job', otherVersion, 'This build', 'Times as fast', 'Target'], rows));
