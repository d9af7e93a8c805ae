// Damaged models, tables and stored results must give a result or a message, and soon.
// Usage: node bench/fuzz-fits.js models|tables|stored FIRST_SEED COUNT
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { fit, fitCurve, fitToySamples, memoryFileSystem, sample, scan, simulateEvents } from '../dist/index.js';
import { npyBytes, npyTextBytes } from '../dist/io/table/npy.js';
import { openTable } from '../dist/io/table/open.js';
import { damagedBytes, damagedText, fuzz, pick } from './support/fuzz.js';

const fixture = (path) => readFileSync(new URL(`../test/${path}`, import.meta.url));
const filesOf = (files) => memoryFileSystem(Object.entries(files).map(([name, bytes]) => [name, Buffer.from(bytes)]));
const rows = Array.from({ length: 12 }, (_, i) => [
  i / 4 + 0.125,
  1 + ((i * 7) % 5) / 4,
  0.5,
  9 - (i >> 1),
  'ab'[i % 2],
]);
const TABLE = `x,y,e,n,kind\n${rows.join('\n')}\n`;

const PEAK = 'range x=0:3\nparam m=1:0:3\n';
const LINE = 'formula y ~ a + b*x\nsigma e\nparam a=1:-5:5\nparam b=0:-5:5\n';
const MODELS = [
  [fit, `${PEAK}pdf add(f, crystalBall(x, m, 1, 1, 2), polynomial(x, 1, 0.1, offset=1))\nparam f=0.5:0:1\nminos`],
  [fit, `${PEAK}pdf add(s, voigtian(x, m, 1, 0.5), 3, argus(x, 3.1, -1))\nparam s=5\nsweights\nprofile s`],
  [fit, `${PEAK}pdf product(gaussian(x, m, 1), histogram(x, [1, 2, 3], smoothing=0.1))\ncounts n\nbins 6`],
  [fit, `${PEAK}pdf gaussian(x, m, 1)\ncounts n\nedges x=x - 0.125, x + 0.125\nstatistic chi2\ncut x < 1 || x > 2`],
  [
    fit,
    `${PEAK}pdf simultaneous(kind, ['a', 'b'], G, exponential(x, -m))\ndefine G=johnsonSU(x, m, 1, 0, 1)\nweight e`,
  ],
  [fit, `${PEAK}pdf map(x, [0, 1, 3], step(x, 0.1), formula(x, 1 + abs(x - m)))\nbins x=0:1:2:3\nconstrain m=1:0.1`],
  [fit, `${PEAK}pdf convolve(breitWigner(x, m, 1), gaussian(x, 0, 0.3), -1, 4)\naccuracy 1e-4\ncut (n & 1) == 0`],
  [fit, `${PEAK}range y=1:2\npdf product(gaussian(x, m, 1), polynomial([x, y], 1, 0.1, 0.1))\nrange y=2:3`],
  [fitCurve, `${LINE}loss huber\nloss-scale 2\ncontour a,b\ncut 0 < x < 2.5 && kind != 'c'`],
  [fitCurve, 'formula log(y) ~ a * integral(exp(-b*t), t, 0, x)\nparam a=1\nparam b=1:0:9\nfix b\nsigma 0.1'],
  [scan, `${LINE}grid a=0:2:9\nmarginalize b\nprior b=normal(0, 1 + a)\nprior a=1 + a^2`],
  [scan, `${PEAK}pdf gaussian(x, m, s)\ngrid m=0:3:9\nmarginalize s=0.5:3:9\nprior s=logUniform()`],
  [scan, `${LINE}formula y ~ a + b*x^p\ngrid p=0:2:5\nmarginalize a\nmarginalize b`],
  [sample, `${LINE}steps 10\nwarm-up 10\nwalkers 8\nthin 1\nprior a=logNormal(0, 1)`],
  [sample, `${PEAK}pdf gaussian(x, m, 1)\nsampler nuts\nsteps 10\nwarm-up 10`],
  [fitToySamples, `${PEAK}pdf add(20, gaussian(x, m, 1))\ntoys 2\nbins 5`],
  [
    simulateEvents,
    'pdf coherent(threeBody(a, b, 1.86, 0.135, 0.14, 0.14), resonance(12, 0.77, 0.15, 1, 1, 0))\nevents 10',
  ],
];
const quick = { backend: 'wasm', threads: 1 };

function models(random) {
  const [analysis, clean] = pick(random, MODELS);
  const model = damagedText(random, clean);
  const data = analysis === simulateEvents ? {} : { data: 't.csv' };
  const fileSystem = filesOf({ 't.csv': TABLE, model });
  return { shown: model, run: () => analysis({ ...quick, ...data, model: 'model', fileSystem }) };
}

const RECORDS =
  "{'descr': [('a', '<f8'), ('p', '>i2', (2,)), ('q', [('r', '|u1'), ('s', '<U2')])], 'fortran_order': False, 'shape': (3,), }";

function npyWith(header) {
  const text = Buffer.from(`${header}\n`);
  return Buffer.concat([
    Buffer.from('\x93NUMPY\x01\x00', 'latin1'),
    Buffer.of(text.length, 0),
    text,
    Buffer.alloc(63, 1),
  ]);
}

function tables(random) {
  const bytes = pick(random, [
    () => damagedText(random, TABLE),
    () => damagedText(random, `# A title\n${TABLE.replaceAll(',', ';').replaceAll('.', ',').replaceAll('a', '"a"')}`),
    () => damagedBytes(random, Buffer.from(`\ufeff${TABLE.replaceAll(',', ' ')}`, pick(random, ['utf8', 'utf16le']))),
    () => damagedBytes(random, pick(random, [npyBytes(new Float64Array(6), [3, 2]), npyTextBytes(['1', 'ab'])])),
    () => npyWith(damagedText(random, RECORDS)),
    () => damagedBytes(random, gunzipSync(fixture(`io/fixtures/${pick(random, ['zlib', 'lz4', 'zstd'])}.root.gz`))),
  ])();
  async function run() {
    const table = await openTable(filesOf({ table: bytes }), 'table', {}, ['x', 'y']);
    const places = [...table.names.keys()].slice(0, 4);
    await table.read(places, new Set());
  }
  return { shown: Buffer.from(bytes).toString('latin1', 0, 160), run };
}

function stored(random) {
  const old = (name) => fixture(`fitting/fixtures/from-0.1.0/${name}`);
  const files = {
    't.csv': old('line.csv'),
    'result.json': old('fit/result.json'),
    'old/state.json': old('ensemble/state.json'),
    'old/chain.npy': old('ensemble/chain.npy'),
    'c.txt': '5\n2 1 0 0 0\n1 2 0 0 0\n0 0 1 0 0\n0 0 0 1 0\n0 0 0 0 1\n',
  };
  const name = pick(random, Object.keys(files).slice(1));
  files[name] = name.endsWith('.npy') ? damagedBytes(random, files[name]) : damagedText(random, String(files[name]));
  const common = { ...quick, data: 't.csv', sigma: '0.4', fileSystem: filesOf(files) };
  const run = () =>
    name.startsWith('old')
      ? sample({ ...common, formula: 'y ~ a*x + b', param: ['a=1:0:2', 'b=1'], resume: 'old', steps: 10 })
      : fitCurve({
          ...common,
          formula: 'y ~ m*x + s',
          param: ['m=1'],
          fix: ['s'],
          start: 'result.json',
          covariance: 'c.txt',
        });
  return { shown: [name, String(files[name]).slice(0, 800)], run };
}

await fuzz({ models, tables, stored });
