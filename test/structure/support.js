// Crystals made for the tests, and the plain sums that the engines are held to.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { writeMtz } from '#dist/crystal/mtz-writer.js';
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { memoryFileSystem, mr, validate, writePdb } from '#dist/index.js';
import { keepingWarnings } from '#dist/job/warnings.js';
import { Random } from '#dist/numeric/random.js';
import { add, apply, dot, inverse, norm, scale, subtract, transpose, unit } from '#dist/numeric/vec3.js';
import { Crystal } from '#dist/structure/crystal.js';
import { atomicNumber } from '#dist/structure/elements.js';
import { formFactors } from '#dist/structure/form-factors.js';
import { toCartesian } from '#dist/structure/grid.js';
import { assemble, positionOf } from '#dist/structure/model.js';
import { applyScale } from '#dist/structure/scale.js';
import { amplitudesOf } from '#dist/structure/sigma-a.js';
import { completeData } from '#dist/structure/simulation/simulate-crystal.js';
import { dataPath } from '../support/data.js';

export const encode = (text) => new TextEncoder().encode(text);
export const publicFile = (...parts) => gunzipSync(readFileSync(dataPath('models', ...parts)));

/** A ball of residues at about a protein's density, each of eight atoms around a Cα. Chains have 400 of them. */
export function globule(seed, residues, centre = [0, 0, 0]) {
  const random = new Random(seed);
  const direction = () => unit([random.normal(), random.normal(), random.normal()]);
  const reach = Math.ceil(Math.cbrt(residues));
  const steps = Array.from({ length: 2 * reach + 1 }, (_, i) => 5.1 * (i - reach));
  const sites = steps
    .flatMap((x) => steps.flatMap((y) => steps.map((z) => add([x, y, z], scale(direction(), 2)))))
    .sort((a, b) => norm(a) - norm(b))
    .slice(0, residues);
  const records = sites.flatMap((site, r) =>
    ['CA', 'N', 'C', 'O', 'CB', 'CG', 'SD', 'CE'].map((atom, i) => ({
      ...{ chain: String.fromCharCode(65 + Math.floor(r / 400)), number: 1 + (r % 400), insertion: '', name: 'MET' },
      ...{ atom, altloc: '', hetero: false, element: atom === 'SD' && r % 9 ? 'C' : atom[0], charge: 0 },
      xyz: add(add(site, centre), scale(direction(), i ? random.uniform(1.4, 2.9) : 0)).map((x) => +x.toFixed(3)),
      occupancy: 1,
      b: +random.uniform(15, 40).toFixed(2),
    })),
  );
  return { name: 'globule', ...assemble(records), links: [], cisPeptides: [], notes: [] };
}

export const emptyData = async (cell, symbol, dMin) => completeData(cell, await findSpaceGroup(symbol, cell), dMin);

/** The R of a perfect model against `simulateData`'s errors, which are uniform with a deviation of 5%. */
export const NOISE_R = (0.05 * 1.73) / 2;

export const TRUE_SCALE = { kOverall: 0.5, kSol: 0.36, bSol: 45, bOverall: [4, 4, 4, 0, 0, 0] };

/** The model's own amplitudes, with bulk solvent and a relative error of `noise`. */
export async function simulateData(runtime, model, cell, symbol, dMin, { noise = 0.05, truth = TRUE_SCALE } = {}) {
  const data = await emptyData(cell, symbol, dMin);
  const crystal = await Crystal.open(runtime, data);
  const factors = await crystal.factorsOf(model.atoms);
  const { fModel } = await runtime.take(await applyScale(crystal, factors, truth));
  runtime.free(factors);
  crystal[Symbol.dispose]();
  const random = new Random(5);
  const fObs = amplitudesOf(fModel).map((f) => f * (1 + noise * random.uniform(-1.73, 1.73)));
  return { ...data, fObs, sigma: fObs.map((f) => noise * f) };
}

/** `columns` maps `LABEL:T` to values or to a function of the row. By default they are F, SIGF and FREE. */
export function mtzOf(data, columns) {
  const { cell, spaceGroup, hkl } = data;
  const all = Object.entries({
    ...Object.fromEntries(['H:H', 'K:H', 'L:H'].map((key, axis) => [key, (r) => hkl[3 * r + axis]])),
    ...(columns ?? { 'F:F': data.fObs, 'SIGF:Q': data.sigma, 'FREE:I': (r) => 1 - data.free[r] }),
  });
  const header = {
    ...{ title: '', cell, spaceGroup, batches: [], history: [], sortedBy: 0 },
    columns: all.map(([key]) => ({ label: key.slice(0, -2), type: key.at(-1), dataset: 0 })),
    datasets: [{ id: 0, name: 'made', cell, wavelength: 1 }],
  };
  const values = Float32Array.from({ length: (hkl.length / 3) * all.length }, (_, i) => {
    const [column, row] = [all[i % all.length][1], Math.floor(i / all.length)];
    return typeof column === 'function' ? column(row) : column[row];
  });
  return writeMtz(header, values);
}

/** F(h) over every atom and every operator, as [re, im]. */
export async function directSum({ atoms }, { cell, spaceGroup }, index) {
  const table = formFactors();
  const toFractional = inverse(toCartesian(cell));
  let [re, im] = [0, 0];
  for (const { rotation, translation } of spaceGroup.operators) {
    const s = apply(transpose(toFractional), apply(transpose(rotation), index));
    const [x, y, z] = s;
    const quarter = dot(s, s) / 4;
    const f0 = (at) =>
      [0, 1, 2, 3, 4].reduce((sum, g) => sum + table[at + g] * Math.exp(-table[at + 5 + g] * quarter), 0);
    const forms = Object.fromEntries(
      [...new Set(atoms.element)].map((symbol) => [symbol, f0(10 * atomicNumber(symbol))]),
    );
    for (let i = 0; i < atoms.count; i++) {
      const u = atoms.u?.subarray(6 * i, 6 * i + 6);
      const decay = u?.[0]
        ? 2 *
          Math.PI ** 2 *
          (u[0] * x * x + u[1] * y * y + u[2] * z * z + 2 * (u[3] * x * y + u[4] * x * z + u[5] * y * z))
        : atoms.b[i] * quarter;
      const f = atoms.occupancy[i] * forms[atoms.element[i]] * Math.exp(-decay);
      const phase = 2 * Math.PI * (dot(s, positionOf(atoms, i)) + dot(index, translation) / 24);
      re += f * Math.cos(phase);
      im += f * Math.sin(phase);
    }
  }
  return [re, im];
}

export function rmsDistance(a, b) {
  const squares = a.atoms.name.map((_, i) => norm(subtract(positionOf(a.atoms, i), positionOf(b.atoms, i))) ** 2);
  return Math.sqrt(squares.reduce((sum, value) => sum + value) / squares.length);
}

export function correlation(a, b) {
  const centred = (values, mean = values.reduce((p, q) => p + q) / values.length) =>
    Array.from(values, (value) => value - mean);
  const [x, y] = [centred(a), centred(b)];
  const product = (u, v) => u.reduce((sum, value, i) => sum + value * v[i], 0);
  return product(x, y) / Math.sqrt(product(x, x) * product(y, y));
}

const ON_ONE_THREAD = { backend: 'wasm', threads: 1 };
const modelFile = (model) => encode(typeof model === 'string' ? model : writePdb(model));
const withWarnings = (run) => ({ ...run, warnings: run.record.warnings });

/** Runs `validate` on a model, or the text of one, and data, as files in memory. */
export async function validated(model, data, options) {
  const fileSystem = memoryFileSystem([
    ['model', modelFile(model)],
    ['data', mtzOf(data)],
  ]);
  return withWarnings(await validate({ ...ON_ONE_THREAD, model: 'model', data: 'data', fileSystem, ...options }));
}

/** Runs `mr` likewise, for as many copies of each model as it finds. */
export async function searched(models, data, options) {
  const files = models.map((model, n) => [`model${n}`, modelFile(model)]);
  const fileSystem = memoryFileSystem([...files, ['data', mtzOf(data)]]);
  const search = files.map(([name]) => name);
  return withWarnings(await mr({ ...ON_ONE_THREAD, mapExtent: 'none', search, data: 'data', fileSystem, ...options }));
}

/** What `validateModel` and `searchModels` need of a run. */
export const contextOf = (runtime) => keepingWarnings({ runtime, seed: 0, progress() {}, warn() {}, note() {} });
