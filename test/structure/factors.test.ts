// Structure factors, masks, scales, σA and maps, each against a plain calculation or a peer.
import { expect, test } from 'vitest';
import { ReflectionSymmetry, findSpaceGroup } from '#dist/crystal/space-group.js';
import { cellVolume, readModel, readReflections } from '#dist/index.js';
import { range, thinned } from '#dist/numeric/linalg.js';
import { Random } from '#dist/numeric/random.js';
import { apply, dot, inverse, norm, subtract, transpose } from '#dist/numeric/vec3.js';
import { Crystal } from '#dist/structure/crystal.js';
import { mapEngine, maskEngine, maskFactorsEngine } from '#dist/structure/engines.js';
import { formFactorAt, formFactors, shortFormFactors } from '#dist/structure/form-factors.js';
import { gridFor, symmetryParams } from '#dist/structure/grid.js';
import { asymmetricBox, moved, nearestIntegers } from '#dist/structure/images.js';
import { positionOf } from '#dist/structure/model.js';
import { fitScale } from '#dist/structure/scale.js';
import { MASK_RULE, leastB, maskRadii, scatterersOf } from '#dist/structure/scatterers.js';
import { fitSigmaA } from '#dist/structure/sigma-a.js';
import { describeWithData, readReference, readTable } from '../support/data.js';
import { useRuntime } from '../support/runtime.js';
import { directSum, emptyData, globule, publicFile, simulateData } from './support.js';

const backend = useRuntime();
/** The short form factors are good to this, and aliasing and the atoms' tails add less. */
const FORM_FACTOR_ERROR = 3e-4;
const indexOf = ({ hkl }, r) => [...hkl.subarray(3 * r, 3 * r + 3)];

/** The summed complex difference over the summed amplitude. `expected` has the row and F of each sample. */
async function factorError(model, data, expected) {
  const crystal = await Crystal.open(backend.runtime, data);
  const found = await backend.runtime.read(
    await crystal.atomFactors(scatterersOf(model.atoms, data.dMin), leastB(model.atoms)),
  );
  const total = (term) => expected.reduce((sum, sample) => sum + term(sample), 0);
  return (
    total(([r, [re, im]]) => Math.hypot(found[2 * r] - re, found[2 * r + 1] - im)) / total(([, f]) => Math.hypot(...f))
  );
}

const directSamples = (model, data, count) =>
  Promise.all(thinned(range(data.count), count).map(async (r) => [r, await directSum(model, data, indexOf(data, r))]));

const CRYSTALS = [
  ['P 1', [21, 24, 27, 75, 101, 112]],
  ['P 1', [4.8, 9, 30, 90, 95, 90]],
  ['C 1 2 1', [45, 20, 24, 90, 113, 90]],
  ['R 3', [42, 42, 33, 90, 90, 120]],
  ['R 3:R', [27, 27, 27, 80, 80, 80]],
  ['P 61 2 2', [30, 30, 60, 90, 90, 120]],
  ['F 41 3 2', [56, 56, 56, 90, 90, 90]],
];

test.each(CRYSTALS)(
  'F_calc is the direct sum in %s, with anisotropic, light, heavy and partial atoms',
  async (symbol, cell) => {
    const model = globule(1, 6, [70, -11, 5]);
    const { atoms } = model;
    atoms.u = new Float64Array(6 * atoms.count);
    for (let i = 0; i < atoms.count; i += 3) atoms.u.set([0.2, 0.5, 0.12, 0.08, -0.05, 0.1], 6 * i);
    Object.assign(atoms.element, { 1: 'H', 2: 'Hg', 4: 'D' });
    atoms.occupancy.set([0.5, 1, 0.3, 0]);
    // The origin is a special position in most of these groups.
    atoms.xyz.set([0, 0, 0]);
    atoms.b.set([2, 300], 4);
    const data = await emptyData(cell, symbol, 1.9);
    expect(await factorError(model, data, await directSamples(model, data, 60))).toBeLessThan(5e-4);
  },
);

test('F_calc of 50,000 atoms is the direct sum', async () => {
  const model = globule(2, 6250, [30, 40, 50]);
  const data = await emptyData([125, 135, 240, 90, 100, 90], 'P 1 21 1', 4);
  expect(model.atoms.count).toBe(50_000);
  expect(await factorError(model, data, await directSamples(model, data, 40))).toBeLessThan(1e-3);
});

/** Spheres, a flood fill and a dilation, point by point. */
function plainMask({ atoms }, { size, toCartesian }, { operators }) {
  const points = range(size[0] * size[1] * size[2]).map((i) => [
    i % size[0],
    Math.floor(i / size[0]) % size[1],
    Math.floor(i / size[0] / size[1]),
  ]);
  const at = (point, step) =>
    [2, 1, 0].reduce((i, axis) => i * size[axis] + ((point[axis] + step[axis] + size[axis]) % size[axis]), 0);
  const fractional = (point) => point.map((i, axis) => i / size[axis]);
  const radii = maskRadii(atoms);
  const spheres = operators.flatMap((operator) =>
    range(atoms.count).map((i) => [moved(operator, apply(inverse(toCartesian), positionOf(atoms, i))), radii[i] + 1]),
  );
  const solvent = points
    .map(fractional)
    .map((x) =>
      spheres.every(
        ([centre, radius]) =>
          norm(apply(toCartesian, subtract(subtract(x, centre), nearestIntegers(subtract(x, centre))))) > radius,
      ),
    );
  const steps = range(125).map((n) => [(n % 5) - 2, (Math.floor(n / 5) % 5) - 2, Math.floor(n / 25) - 2]);
  const neighbours = steps.filter((step) => step.every((i) => Math.abs(i) < 2));
  const pointVolume = (toCartesian[0] * toCartesian[4] * toCartesian[8]) / points.length;
  const seen = new Set();
  let islands = 0;
  for (const start of points.keys()) {
    if (!solvent[start] || seen.has(start)) continue;
    const part = new Set([start]);
    for (const i of part)
      for (const step of neighbours) if (solvent[at(points[i], step)]) part.add(at(points[i], step));
    for (const i of part) seen.add(i);
    if (part.size * pointVolume > MASK_RULE.island) continue;
    islands++;
    for (const i of part) solvent[i] = false;
  }
  const near = steps.filter((step) => norm(apply(toCartesian, fractional(step))) <= MASK_RULE.shrink);
  return { islands, solvent: points.map((point) => near.some((step) => solvent[at(point, step)])) };
}

test.each([
  ['P 1', [21, 13, 14, 80, 101, 95], 26],
  ['R 3', [24, 24, 16, 90, 90, 120], 2],
])('the mask in %s is exactly the plain one', async (symbol, cell, residues) => {
  const [model, group] = [globule(3, residues, [3.1, 1.2, 0.7]), await findSpaceGroup(symbol)];
  // Carbons at the corners and faces of a cube enclose a pocket.
  const around = range(27)
    .map((n) => [(n % 3) - 1, (Math.floor(n / 3) % 3) - 1, Math.floor(n / 9) - 1])
    .filter((step) => dot(step, step) % 2);
  model.atoms.element.fill('C', 0, around.length);
  model.atoms.xyz.set(around.flatMap((step) => [0, 0, 7].map((x, axis) => x + (3.8 * step[axis]) / norm(step))));
  const grid = gridFor(cell, group, 0.6);
  const { solvent } = await backend.runtime.evaluate(
    maskEngine,
    { grid, symmetry: symmetryParams(group), rule: MASK_RULE },
    { xyz: model.atoms.xyz, radii: maskRadii(model.atoms) },
  );
  const [plain, [nx]] = [plainMask(model, grid, group), grid.size];
  const bit = (i) => (solvent[Math.floor(i / nx) * Math.ceil(nx / 32) + ((i % nx) >> 5)] >>> ((i % nx) % 32)) & 1;
  expect(plain.islands).toBeGreaterThan(0);
  expect(plain.solvent).toContain(true);
  expect(plain.solvent.filter((expected, i) => expected !== !!bit(i)).length).toBe(0);
});

// The planes that are made lie around a mirror at z = 0, 1/8 or none, and the longest cell leaves most of them undrawn.
test.each([
  ['P 61 2 2', [20, 20, 110, 90, 90, 120]],
  ['P 41 2 2', [21, 21, 37, 90, 90, 90]],
  ['I 21 21 21', [24, 26, 31, 90, 90, 90]],
  ['R 3', [30, 30, 27, 90, 90, 120]],
  ['P 21 3', [29, 29, 29, 90, 90, 90]],
])('F_mask in %s is the plain sum over the whole mask', async (symbol, cell) => {
  const [{ atoms }, data] = [globule(3, 9, [6, 2, 3]), await emptyData(cell, symbol, 4)];
  const grid = gridFor(cell, data.spaceGroup, 0.9);
  const params = { grid, symmetry: symmetryParams(data.spaceGroup), rule: MASK_RULE };
  const hkl = Int32Array.from(thinned(range(data.count), 8).flatMap((r) => indexOf(data, r)));
  const inputs = { xyz: atoms.xyz, radii: maskRadii(atoms) };
  const { solvent } = await backend.runtime.evaluate(maskEngine, params, inputs);
  const { fMask, solventFraction } = await backend.runtime.evaluate(
    maskFactorsEngine,
    { ...params, dMin: 4 },
    { ...inputs, hkl },
  );
  const [[nx, ny, nz], sums] = [grid.size, new Float64Array(fMask.length)];
  let points = 0;
  for (let i = 0; i < nx * ny * nz; i++) {
    const [x, row] = [i % nx, Math.floor(i / nx)];
    if (!((solvent[row * Math.ceil(nx / 32) + (x >> 5)] >>> (x % 32)) & 1)) continue;
    points++;
    for (let r = 0; r < 8; r++) {
      const turns =
        (hkl[3 * r] * x) / nx + (hkl[3 * r + 1] * (row % ny)) / ny + (hkl[3 * r + 2] * Math.floor(row / ny)) / nz;
      sums[2 * r] += Math.cos(2 * Math.PI * turns);
      sums[2 * r + 1] += Math.sin(2 * Math.PI * turns);
    }
  }
  expect(solventFraction).toBeCloseTo(points / (nx * ny * nz), 5);
  sums.forEach((sum, i) => expect(fMask[i]).toBeCloseTo((sum * cellVolume(cell)) / (nx * ny * nz), 1));
});

test.each([0.8, 1.2, 2, 4])('short form factors hold their tolerance to %f Å, for every element', async (dMin) => {
  const [full, elements] = [formFactors(), Uint8Array.from(range(98), (i) => i + 1)];
  for (const tolerance of [1e-2, 3e-4]) {
    const short = shortFormFactors(elements, dMin, tolerance);
    const errors = [...elements].flatMap((z) =>
      range(30).map((i, _, all, s2 = i / 29 / dMin ** 2) => {
        const f = formFactorAt(full, z, s2);
        return Math.abs(formFactorAt(short, z, s2) - f) / Math.max(f, formFactorAt(full, 6, s2));
      }),
    );
    expect(Math.max(...errors)).toBeLessThan(1.3 * tolerance);
    // Carbon, nitrogen and oxygen have lost their fourth Gaussian.
    if (dMin > 1) expect([6, 7, 8].map((z) => short[10 * z + 3])).toEqual([0, 0, 0]);
  }
});

test('the scale fit recovers its parameters despite outliers, and ignores the free set', async () => {
  const [model, truth] = [globule(4, 40), { kOverall: 3e-3, kSol: 0.41, bSol: 62, bOverall: [31, 22, 40, 0, -5, 0] }];
  const data = await simulateData(backend.runtime, model, [35, 30, 28, 90, 105, 90], 'P 21', 2, {
    noise: 0.002,
    truth,
  });
  data.fObs = data.fObs.map((f, r) => (data.free[r] ? 1e4 : r % 150 ? f : 1.5 * f));
  const crystal = await Crystal.open(backend.runtime, data);
  const found = await fitScale(crystal, await crystal.factorsOf(model.atoms));
  expect(found.kOverall / truth.kOverall).toBeCloseTo(1, 2);
  expect(found.kSol).toBeCloseTo(truth.kSol, 2);
  expect(Math.abs(found.bSol - truth.bSol)).toBeLessThan(1);
  found.bOverall.forEach((b, i) => expect(Math.abs(b - truth.bOverall[i])).toBeLessThan(0.15));
});

test.each([0.5, 0.9])('σA of %f is recovered from correlated Gaussians', async (sigmaA) => {
  const [data, random] = [await emptyData([50, 60, 70, 90, 90, 90], 'P 21 21 21', 2), new Random(6)];
  const amplitudes = data.fObs.map((_, r) => {
    const parts = data.centric[r] ? [Math.SQRT2 * random.normal()] : [random.normal(), random.normal()];
    const size = Math.sqrt(data.epsilon[r]) * Math.exp(-5 * data.s2[r]);
    data.fObs[r] =
      2 *
      size *
      Math.hypot(
        ...parts.map((part) => sigmaA * part + Math.sqrt((1 - sigmaA ** 2) * (1 + data.centric[r])) * random.normal()),
      );
    return size * Math.hypot(...parts);
  });
  const { shells, d } = fitSigmaA({ ...data, free: data.free.map((_, r) => r % 3 === 0) }, amplitudes);
  expect(shells.reduce((sum, shell) => sum + shell.sigmaA, 0) / shells.length).toBeCloseTo(sigmaA, 1);
  expect(d.reduce((sum, value) => sum + value) / d.length / 2).toBeCloseTo(sigmaA, 1);
});

test.each([CRYSTALS[0], CRYSTALS[3], CRYSTALS[5]])('a map in %s is the sum of its waves', async (symbol, cell) => {
  const [model, data] = [globule(7, 1, [5, 6, 7]), await emptyData(cell, symbol, 4)];
  const factors = await Promise.all(range(data.count).map((r) => directSum(model, data, indexOf(data, r))));
  const grid = gridFor(cell, data.spaceGroup, 1.3);
  const params = {
    grid,
    symmetry: symmetryParams(data.spaceGroup),
    dMin: 4,
    box: { origin: [0, 0, 0], size: grid.size },
    peakLevel: 5,
  };
  const { values, rms, peaks } = await backend.runtime.evaluate(mapEngine, params, {
    hkl: data.hkl,
    coefficients: Float32Array.from(factors.flat()),
  });
  const symmetry = new ReflectionSymmetry(data.spaceGroup);
  for (const i of thinned(range(values.length), 7)) {
    const x = [
      i % grid.size[0],
      Math.floor(i / grid.size[0]) % grid.size[1],
      Math.floor(i / grid.size[0] / grid.size[1]),
    ].map((n, axis) => n / grid.size[axis]);
    let expected = 0;
    factors.forEach(([re, im], r) => {
      const h = indexOf(data, r);
      for (const { rotation, translation } of data.spaceGroup.operators.slice(0, data.spaceGroup.primitiveOperators)) {
        const angle = 2 * Math.PI * (dot(apply(transpose(rotation), h), x) + dot(h, translation) / 24);
        expected +=
          ((symmetry.isCentric(h) ? 1 : 2) * (re * Math.cos(angle) + im * Math.sin(angle))) / symmetry.epsilon(h);
      }
    });
    expect(values[i]).toBeCloseTo(expected / cellVolume(cell), 5);
  }
  expect(rms / Math.sqrt(values.reduce((sum, value) => sum + value * value, 0) / values.length)).toBeCloseTo(1, 4);
  expect(Math.max(...peaks.filter((_, i) => i % 4 === 3))).toBeGreaterThanOrEqual(
    values.reduce((a, b) => Math.max(a, b)),
  );
});

test.each(['P 1', 'C 2', 'P 21 21 21', 'P 43 21 2', 'R 3:R', 'H 3 2', 'P 31 1 2', 'P 65 2 2', 'P 21 3', 'I 41 3 2'])(
  'the box of %s holds an image of every point',
  async (symbol) => {
    const [group, random] = [await findSpaceGroup(symbol), new Random(8)];
    const corner = asymmetricBox(group);
    const inBox = (x) => x.every((value, axis) => value - Math.floor(value) <= corner[axis]);
    const points = range(2000).map(() => [random.uniform(), random.uniform(), random.uniform()]);
    expect(points.every((x) => group.operators.some((operator) => inBox(moved(operator, x))))).toBe(true);
    expect(corner[0] * corner[1] * corner[2] * group.operators.length).toBeLessThan(4);
  },
);

describeWithData("gemmi's direct sums", () => {
  test.each(['5orl', '1g8a', '3io0', '4iid', 'hewl'])('F_calc of %s', async (name) => {
    const data = await readReflections(publicFile(name, 'data.mtz.gz'), name);
    const samples = readTable('models', name, 'fcalc_direct.csv');
    expect(data.columns).toEqual(readReference('models', name).columns.slice(0, -1));
    const polar = ({ f_direct: f, phi_direct: phi }, r) => [
      r,
      [Math.cos, Math.sin].map((wave) => f * wave((phi * Math.PI) / 180)),
    ];
    const sampled = { ...data, hkl: Int32Array.from(samples.flatMap(({ h, k, l }) => [h, k, l])) };
    expect(
      await factorError(readModel(publicFile(name, 'model.pdb.gz'), name), sampled, samples.map(polar)),
    ).toBeLessThan(FORM_FACTOR_ERROR);
  });
});
