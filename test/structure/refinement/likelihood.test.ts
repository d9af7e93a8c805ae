import { describe, expect, test } from 'vitest';
import { Random } from '#dist/numeric/random.js';
import { gridPoints } from '#dist/structure/engines.js';
import { gridFor, symmetryParams } from '#dist/structure/grid.js';
import { adjointEngine, likelihoodEngine } from '#dist/structure/refinement/engines.js';
import { scatterersOf } from '#dist/structure/scatterers.js';
import { useRuntime } from '../../support/runtime';
import { modelOf, peptide, shaken, topologyOf } from '../restraints/support.js';
import { dataOf, problemAt } from './support.js';

const backend = useRuntime();
const dot = (a, b) => a.reduce((sum, value, i) => sum + value * b[i], 0);

describe.each([
  ['C 1 2 1', [34, 15, 19, 90, 107, 90]],
  ['I 21 3', [42, 42, 42, 90, 90, 90]],
  ['P 61 2 2', [27, 27, 40, 90, 90, 120]],
  ['R 3', [33, 33, 22, 90, 90, 120]],
])('in %s', (spaceGroup, cell) => {
  const truth = modelOf(peptide('ACAA', [6, 2, 3]), { cell, spaceGroup });
  const start = modelOf(shaken(peptide('ACAA', [6, 2, 3]), new Random(1), 0.15), { cell, spaceGroup });

  test('the adjoint passes the dot-product test', async () => {
    const random = new Random(2);
    const data = await dataOf(backend.runtime, truth, 3);
    expect([data.centric.some(Boolean) || spaceGroup === 'R 3', data.epsilon.some((epsilon) => epsilon > 1)]).toEqual([
      true,
      true,
    ]);
    const params = { grid: gridFor(cell, undefined, 1.2), symmetry: symmetryParams(data.spaceGroup), dMin: 3 };
    const [density, derivatives] = [gridPoints(params.grid), 2 * data.count].map((length) =>
      Float32Array.from({ length }, () => random.normal()),
    );
    const { factors, map } = await backend.runtime.evaluate(adjointEngine, params, {
      hkl: data.hkl,
      density,
      derivatives,
    });
    const typical = Math.sqrt(dot(factors, factors));
    expect(typical).toBeGreaterThan(100);
    expect(Math.abs(dot(factors, derivatives) - dot(density, map))).toBeLessThan(1e-5 * typical);
  });

  test("the target is Rice's and Woolfson's, from a direct sum of F", async () => {
    const data = await dataOf(backend.runtime, truth, 4);
    const { operators } = data.spaceGroup;
    const [atoms, grid] = [scatterersOf(start.atoms), gridFor(cell, undefined, 1.1)];
    const [a, b, c, , d, e, , , f] = grid.toCartesian;
    const fractional = (x, y, z) => [(x - (b * (y - (e * z) / f)) / d - (c * z) / f) / a, (y - (e * z) / f) / d, z / f];
    // The mean of exp(x·(cos φ − 1)) over the phase is exp(−x)·I0(x), or over two phases exp(−x)·cosh x.
    const mean = (x, phases) =>
      Array.from({ length: phases }, (_, k) => Math.exp(x * (Math.cos((2 * Math.PI * k) / phases) - 1))).reduce(
        (sum, term) => sum + term,
      ) / phases;
    let expected = 0;
    const observations = Array.from(data.s2).flatMap((s2, r) => {
      const [h, seen] = [
        data.hkl.subarray(3 * r, 3 * r + 3),
        [5, -3, data.fObs[r], 1.8, 900 * data.epsilon[r], data.centric[r]],
      ];
      let [re, im] = seen;
      atoms.element.forEach((z, i) => {
        const row = atoms.formFactors.subarray(10 * z);
        const form =
          [0, 1, 2, 3, 4].reduce((sum, g) => sum + row[g] * Math.exp((-row[5 + g] * s2) / 4), 0) *
          Math.exp((-atoms.b[i] * s2) / 4);
        const x = fractional(...atoms.xyz.subarray(3 * i, 3 * i + 3));
        for (const { rotation, translation } of operators) {
          const phase =
            2 *
            Math.PI *
            dot(
              [...h],
              translation.map((shift, k) => shift / 24 + dot(x, rotation.slice(3 * k))),
            );
          [re, im] = [re + seen[3] * form * Math.cos(phase), im + seen[3] * form * Math.sin(phase)];
        }
      });
      const [amplitude, precision] = [Math.hypot(re, im), (data.centric[r] ? 0.5 : 1) / seen[4]];
      expected +=
        precision * (seen[2] - amplitude) ** 2 -
        Math.log(mean(2 * precision * seen[2] * amplitude, data.centric[r] ? 2 : 2000));
      return seen;
    });
    const params = {
      grid,
      symmetry: symmetryParams(data.spaceGroup),
      sampling: { blur: 90, tail: 1e-6 },
      dMin: 4,
      weight: 1,
    };
    const inputs = {
      ...atoms,
      hkl: data.hkl,
      observations: Float32Array.from(observations),
      atomGradient: new Float64Array(4 * start.atoms.count),
      detailed: new Uint8Array(),
      shapeGradient: new Float32Array(),
      occupancyGradient: new Float32Array(),
    };
    expect((await backend.runtime.call(likelihoodEngine, params, inputs)).target / expected).toBeCloseTo(1, 3);
  });

  /** The likelihood with riding hydrogens, as a macro-cycle sets it up, and next to nothing of the restraints. */
  async function likelihoodOf(data, { sampling = 'minimising', model = start } = {}) {
    const job = { topology: await topologyOf(model), data };
    const { x, evaluate, table } = await problemAt(backend.runtime, job, { weight: 1e8, bWeight: 0 }, sampling);
    return { x, evaluate, table, ...(await evaluate(x)) };
  }

  // A step can carry grid points across the ends of an atom's taper, which the coarser sampling makes higher.
  test.each([
    ['final', 'isotropic', 0.003],
    ['minimising', 'isotropic', 0.02],
    ['final', 'anisotropic', 0.003],
  ])('the gradient in position and B equals finite differences (%s, %s)', async (sampling, kind, tolerance) => {
    const tensor = [0.4, 0.25, 0.15, 0.08, -0.05, 0.03];
    const u = Float64Array.from({ length: 6 * start.atoms.count }, (_, at) => tensor[at % 6]);
    const model = kind === 'isotropic' ? start : { ...start, atoms: { ...start.atoms, u } };
    const data = await dataOf(backend.runtime, truth, 2.5);
    const { x, evaluate, gradient } = await likelihoodOf(data, { sampling, model });
    for (const [isB, step] of [
      [false, 0.004],
      [true, 0.02],
    ]) {
      const all = [...x.keys()].filter((k) => (k % 4 === 3) === isB);
      const size = Math.sqrt(all.reduce((sum, k) => sum + gradient[k] ** 2, 0) / all.length);
      for (const k of all.filter((_, i) => i % 4 === 0)) {
        const at = async (shift) => (await evaluate(x.with(k, x[k] + shift))).value;
        expect(Math.abs(((await at(step)) - (await at(-step))) / (2 * step) - gradient[k]) / size).toBeLessThan(
          tolerance,
        );
      }
    }
  });

  test('free reflections do not enter it', async () => {
    const data = await dataOf(backend.runtime, truth, 3);
    const { evaluate, x, value, gradient, table } = await likelihoodOf(data);
    const observed = Array.from({ length: table.length / 6 }, (_, row) => table[6 * row + 2]);
    expect(observed.sort()).toEqual([...data.fObs.filter((_, r) => !data.free[r])].sort());
    expect(await evaluate(x)).toEqual({ value, gradient });
  });
});
