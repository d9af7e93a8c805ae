// What the benchmarks of models share: the public cases, timing on a running backend, and the work that jobs need.
import { spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { cpSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { nodeFileSystem } from '../../dist/base/node-files.js';
import { host } from '../../dist/job/node-host.js';
import { data, scratch, slowestEngines } from './measure.js';
import { backend, check, clock, onCard } from './rows.js';

export const casePath = (...parts) => join(data, 'models', ...parts);
export const referenceOf = (name) => JSON.parse(readFileSync(casePath(name, 'reference.json'), 'utf8'));
export const inflated = (path) => (path.endsWith('.gz') ? gunzipSync(readFileSync(path)) : readFileSync(path));

export function present(...paths) {
  const missing = paths.find((path) => !existsSync(path));
  if (missing) console.error(`skipped, as there is no ${missing}`);
  return !missing;
}

/** A Python that has gemmi's module: $PYTHON, or python3. */
export const python = process.env.PYTHON ?? 'python3';

/** What gemmi_score.py gives for these arguments. Undefined without gemmi. */
export function gemmiScore(...args) {
  const script = fileURLToPath(new URL('gemmi_score.py', import.meta.url));
  const { status, stdout } = spawnSync(python, [script, ...args], { encoding: 'utf8' });
  return status === 0 ? JSON.parse(stdout) : undefined;
}

/** The public cases' monomer library, as the peers need it. */
export function unzippedLibrary() {
  const monlib = join(scratch, 'monomers');
  cpSync(casePath('monomers'), monlib, { recursive: true });
  spawnSync('chmod', ['-R', 'u+w', monlib]);
  for (const file of readdirSync(monlib, { recursive: true }).filter((name) => name.endsWith('.gz')))
    writeFileSync(join(monlib, file.slice(0, -3)), inflated(join(monlib, file)));
  return monlib;
}

export const openBackend = () => host.open(backend, { threads: onCard ? host.cores() : 1 });

export function contextOn(runtime) {
  const quiet = () => {};
  const { signal } = new AbortController();
  return { runtime, files: nodeFileSystem, seed: 0, signal, progress: quiet, warn: quiet, note: quiet };
}

/** From reading the files to the finished outputs in memory, on a backend that is running. The best of a few. */
export async function warm(runtime, analysis, options, repeats) {
  const runs = [];
  while (runs.length < repeats) {
    runtime.times.clear();
    const [start, usage] = [performance.now(), process.cpuUsage()];
    const prepared = await analysis.prepare(options, nodeFileSystem);
    const { result, files, report } = await analysis.run(options, contextOn(runtime), prepared);
    await report();
    const { user, system } = process.cpuUsage(usage);
    const seconds = clock === 'cpu' ? (user + system) / 1e6 : (performance.now() - start) / 1000;
    const digest = [JSON.stringify(result), ...Object.values(files)]
      .reduce((hash, bytes) => hash.update(bytes), createHash('sha256'))
      .digest('hex');
    runs.push({ result, seconds, digest, engines: enginesOf(runtime) });
  }
  check(
    runs.every(({ digest }) => digest === runs[0].digest),
    'a run repeats its own bytes',
  );
  const [best] = runs.toSorted((a, b) => a.seconds - b.seconds);
  return { ...best, note: `first ${runs[0].seconds.toFixed(2)} s; ${best.engines}` };
}

export const enginesOf = ({ times }) =>
  slowestEngines({ engines: [...times].map(([name, time]) => ({ name, ...time })) }, 6);

export const addWork = (...parts) =>
  parts.reduce((total, part) => {
    for (const [key, amount] of Object.entries(part)) total[key] = (total[key] ?? 0) + amount;
    return total;
  }, {});
export const timesWork = (count, work) =>
  Object.fromEntries(Object.entries(work).map(([key, amount]) => [key, count * amount]));

/**
 * The parts of a structure-factor calculation, from a result and its number of atoms. Only an asymmetric unit of each
 * grid counts, though no program transforms so little. A transform is 2.5·log₂N ≈ 55 operations a point, and reads and
 * writes each point once. An atom is two Gaussians at each point within 3 Å, and a mask's sphere 150 rows of 10 operations.
 */
export function partsOf({ reflections, dMin }, atoms) {
  const points = (spacing) => (reflections * (dMin / spacing) ** 3) / ((2 * Math.PI) / 3);
  const transform = (spacing) => ({ bytes: 8 * points(spacing), f32: 55 * points(spacing) });
  return {
    factors: addWork(transform(dMin / 2.5), { f32: ((atoms * 113) / (dMin / 2.5) ** 3) * 2 * 22 }),
    mask: (spacing) => addWork(transform(spacing), { f32: atoms * 1500 }),
    /** Ten steps of nine parameters. */
    scale: { f32: 10 * 200 * reflections, trips: 10 },
    maps: timesWork(2, transform(dMin / 3)),
  };
}

/**
 * An evaluation is structure factors and their adjoint, 100 operations a reflection, and 3,000 an atom for its
 * restraints. The host waits for it and for its preconditioner. Each cycle draws a mask and fits the scale.
 */
export function refinementWork(result, facts = result) {
  const atoms = result.atoms + result.ridingHydrogens;
  const { factors, mask, scale } = partsOf(facts, facts.dMin < 2.5 ? atoms : result.atoms);
  const evaluation = addWork(timesWork(2, factors), { f32: 100 * facts.reflections + 3000 * atoms, trips: 2 });
  const cycle = addWork(factors, mask(Math.min(0.4, facts.dMin / 3)), scale);
  return addWork(timesWork(result.evaluations, evaluation), timesWork(result.cycles.length, cycle));
}
