// `isobit trace` against McStas on random instruments: every monitor must agree within its errors.
// Usage: node bench/mcstas.js FIRST LAST [--cache FOLDER] [--mcstas-only]
// It needs conda-forge's mcstas-core, mcstas-data, mcpl-core and ncrystal-core on PATH, and gcc 12 or later as $CC.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { trace } from '../dist/index.js';
import { binsOf } from '../test/support/monitors.js';
import { layoutOf } from './support/layouts.js';

const RAYS = 1e5;
/** A layout that fails is run again with this many times the rays and other seeds, which chance does not survive. */
const SECOND_LOOK = 10;
/** In combined standard errors, for a total. For a monitor's χ², in standard deviations of that. */
const MOST_DEVIATION = 4;
/** A bin takes part in χ² if either side has this many rays in it. */
const LEAST_RAYS = 50;

const { values: flags, positionals } = parseArgs({
  options: { cache: { type: 'string', default: join(tmpdir(), 'isobit-mcstas') }, 'mcstas-only': { type: 'boolean' } },
  allowPositionals: true,
});
const cache = resolve(flags.cache);
const run = (program, args, cwd) => execFileSync(program, args.map(String), { cwd, encoding: 'utf8', stdio: 'pipe' });
const prefix = dirname(dirname(run('sh', ['-c', 'command -v mcstas']).trim()));
const library = join(prefix, 'share/mcstas/resources');

/** The particle list that some layouts start from. */
async function writeBeam() {
  const source = { xwidth: 0.03, yheight: 0.02, focus_aw: 1.5, focus_ah: 1, lambda0: 4, dlambda: 2 };
  const components = [
    { name: 'source', type: 'Source_div', parameters: source },
    { name: 'beam', type: 'MCPL_output', parameters: { weight_mode: 1 } },
  ];
  const { files } = await trace({ instrument: { name: 'beam', components }, rays: RAYS, backend: 'wasm' });
  writeFileSync(join(cache, 'beam.mcpl.gz'), files['beam.mcpl.gz']);
}

function linkFlags(text) {
  const packages = [/MCPL_/.test(text) && 'mcpl', /PowderN/.test(text) && 'ncrystal'].filter(Boolean);
  return packages.flatMap((name) => run(`${name}-config`, ['--show', 'buildflags']).trim().split(/\s+/));
}

/** Each monitor's total and bins, as [intensity, error, count]. They are kept under the layout's digest. */
function mcstasMonitors(path, rays) {
  const text = readFileSync(path, 'utf8');
  const kept = join(cache, `${createHash('sha256').update(`${rays} ${text}`).digest('hex').slice(0, 20)}.json`);
  if (existsSync(kept)) return JSON.parse(readFileSync(kept, 'utf8'));
  const folder = `${kept}.${process.pid}`;
  mkdirSync(folder);
  try {
    run('mcstas', ['-I', library, '-o', 'layout.c', path], folder);
    // Guide_curved reads variables that it has not set, which should be zero.
    const options = ['-O0', '-w', '-ftrivial-auto-var-init=zero', '-o', 'layout', 'layout.c', '-lm'];
    run(process.env.CC ?? 'gcc', [...options, ...linkFlags(text)], folder);
    const log = run('./layout', ['-n', rays, '-s', rays + 1, '-d', 'out', 'on=1'], folder);
    const monitors = {};
    for (const [, name, ...rest] of log.matchAll(/^Detector: (\w+)_I=(\S+) \w+=(\S+) \w+=(\S+) "(.*)"/gm)) {
      const file = join(folder, 'out', rest[3]);
      monitors[name] = {
        total: rest.slice(0, 3).map(Number),
        bins: existsSync(file) ? binsOf(readFileSync(file)) : [],
      };
    }
    writeFileSync(kept, JSON.stringify(monitors));
    return monitors;
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/**
 * The difference of two [intensity, error, count] in standard errors. McStas takes the copies of a SPLIT as independent,
 * so its error may leave out what they share; ours, which has that, stands in for it.
 */
function deviation(ours, theirs, hasCopies) {
  const variance = (hasCopies ? 2 : 1) * ours[1] ** 2 + theirs[1] ** 2;
  // McStas prints six digits.
  return variance === 0 ? 0 : (ours[0] - theirs[0]) / Math.sqrt(variance + (1e-5 * theirs[0]) ** 2);
}

async function compare(path, rays) {
  const theirs = mcstasMonitors(path, rays);
  const { result, files } = await trace({ instrument: path, rays, seed: rays, backend: 'wasm', threads: 1 });
  const hasCopies = /SPLIT|repeat_count/.test(readFileSync(path, 'utf8'));
  return Object.entries(result.monitors).map(([name, { intensity, error, count }]) => {
    const { total, bins } = theirs[name];
    const ourBins = binsOf(files[`${name}.dat`]);
    const filled =
      ourBins.length > 1 ? [...ourBins.keys()].filter((i) => Math.max(ourBins[i][2], bins[i][2]) >= LEAST_RAYS) : [];
    const chi2 = filled.reduce((sum, i) => sum + deviation(ourBins[i], bins[i], hasCopies) ** 2, 0);
    const z = deviation([intensity, error, count], total, hasCopies);
    // Wilson and Hilferty's cube root makes χ² nearly normal.
    const spread = 2 / (9 * filled.length);
    const shapeZ = filled.length > 0 ? (Math.cbrt(chi2 / filled.length) - 1 + spread) / Math.sqrt(spread) : 0;
    const agrees = Math.abs(z) < MOST_DEVIATION && shapeZ < MOST_DEVIATION;
    return { name, intensity, count, theirs: total, z, shapeZ, chi2, bins: filled.length, agrees };
  });
}

function writeLayout(seed) {
  const path = join(cache, `layout${seed}.instr`);
  const located = layoutOf(seed)
    .replace(/reflections="/g, `$&${library}/data/`)
    .replace('filename="beam', `filename="${cache}/beam`);
  writeFileSync(path, located);
  return path;
}

mkdirSync(cache, { recursive: true });
if (!existsSync(join(cache, 'beam.mcpl.gz'))) await writeBeam();
const [first, last = first] = positionals.map(Number);
const counts = { layouts: 0, secondLooks: 0, failed: 0 };
const lit = [];
for (let seed = first; seed <= last; seed++) {
  const path = writeLayout(seed);
  counts.layouts++;
  try {
    if (flags['mcstas-only']) {
      mcstasMonitors(path, RAYS);
      continue;
    }
    let monitors = await compare(path, RAYS);
    if (!monitors.every(({ agrees }) => agrees)) {
      counts.secondLooks++;
      monitors = await compare(path, SECOND_LOOK * RAYS);
    }
    lit.push(...monitors.filter(({ count }) => count >= LEAST_RAYS));
    const wrong = monitors.filter(({ agrees }) => !agrees);
    if (wrong.length > 0) counts.failed++;
    for (const { name, intensity, count, theirs, z, shapeZ } of wrong)
      console.log(
        `${seed} ${name}: ${intensity.toPrecision(5)} (${count} rays), McStas ${theirs[0]} (${theirs[2]}); ` +
          `total off by ${z.toFixed(1)} σ, shape by ${shapeZ.toFixed(1)} σ`,
      );
  } catch (error) {
    counts.failed++;
    console.log(`${seed}: ${error.message.slice(0, 600)}`);
  }
}
const sumOf = (term) => lit.reduce((sum, monitor) => sum + term(monitor), 0);
console.log(
  `${counts.layouts} layouts, ${counts.secondLooks} run twice, ${counts.failed} failed. ` +
    `${lit.length} monitors with rays: totals differ by ${Math.sqrt(sumOf(({ z }) => z * z) / lit.length).toFixed(2)} σ rms; ` +
    `χ² is ${(sumOf(({ chi2 }) => chi2) / sumOf(({ bins }) => bins)).toFixed(2)} a bin, over ${sumOf(({ bins }) => bins)} bins.`,
);
process.exitCode = counts.failed > 0 ? 1 : 0;
