// Data calculated from a model, for refinements whose answer is known.
import { writeMtz } from '#dist/crystal/mtz-writer.js';
import { ReflectionSymmetry, findSpaceGroup } from '#dist/crystal/space-group.js';
import { Random } from '#dist/numeric/random.js';
import { Crystal } from '#dist/structure/crystal.js';
import { openRefiner, problemOf } from '#dist/structure/refinement/refiner.js';
import { reflectionData } from '#dist/structure/reflections.js';

/** The R of a perfect model against normal errors of 3%. A refined one must come within a quarter of that. */
const NOISE_R = 0.03 * Math.sqrt(2 / Math.PI);
export const CONVERGED_R = 1.25 * NOISE_R;

/** The model's amplitudes with bulk solvent and 3% of noise. One in eight is free. */
export async function dataOf(runtime, model, dMin, radiation) {
  const [{ cell }, random] = [model, new Random(7)];
  const spaceGroup = await findSpaceGroup(model.spaceGroup, cell);
  const [symmetry, [H, K, L], indices] = [
    new ReflectionSymmetry(spaceGroup),
    cell.map((edge) => Math.floor(edge / dMin)),
    [],
  ];
  for (let h = -H; h <= H; h++)
    for (let k = -K; k <= K; k++) for (let l = -L; l <= L; l++) if (symmetry.isInAsu([h, k, l])) indices.push(h, k, l);
  const length = indices.length / 3;
  const free = Uint8Array.from({ length }, () => random.uniform() < 0.125);
  const source = { name: 'data.mtz', cell, spaceGroup, columns: [], notes: [], freeSet: { column: 'FREE', flag: 0 } };
  const data = reflectionData(
    source,
    { hkl: Int32Array.from(indices), fObs: new Float32Array(length), sigma: new Float32Array(length), free },
    { dMin },
  );
  const crystal = await Crystal.open(runtime, { ...data, radiation });
  const { fCalc, fMask } = await runtime.take(await crystal.factorsOf(model.atoms));
  crystal[Symbol.dispose]();
  data.s2.forEach((s2, r) => {
    const solvent = 0.35 * Math.exp(-10 * s2);
    const amplitude =
      2 * Math.hypot(fCalc[2 * r] + solvent * fMask[2 * r], fCalc[2 * r + 1] + solvent * fMask[2 * r + 1]);
    [data.fObs[r], data.sigma[r]] = [amplitude * (1 + 0.03 * random.normal()), 0.03 * amplitude];
  });
  return data;
}

export function mtzOf({ cell, spaceGroup, hkl, fObs, sigma, free }, withFlags = true) {
  const types = { H: 'H', K: 'H', L: 'H', FP: 'F', SIGFP: 'Q', ...(withFlags && { FREE: 'I' }) };
  const columns = Object.entries(types).map(([label, type]) => ({ label, type, dataset: 0 }));
  const rows = [...fObs].flatMap((f, r) =>
    [...hkl.subarray(3 * r, 3 * r + 3), f, sigma[r], 1 - free[r]].slice(0, columns.length),
  );
  const datasets = [{ id: 0, name: 'HKL_base', cell, wavelength: 0 }];
  return writeMtz(
    { title: '', cell, spaceGroup, columns, datasets, batches: [], history: [] },
    Float32Array.from(rows),
  );
}

/** The data of a twin in a group whose asymmetric unit `law` maps onto itself but for the sign of l, as in P 4. */
export function twinned(data, law, fraction) {
  const { hkl, fObs } = data;
  const rows = new Map(Array.from(fObs, (_, r) => [hkl.subarray(3 * r, 3 * r + 3).join(), r]));
  const mateOf = (r) => {
    const [h, k, l] = [0, 3, 6].map(
      (at) => law[at] * hkl[3 * r] + law[at + 1] * hkl[3 * r + 1] + law[at + 2] * hkl[3 * r + 2],
    );
    return rows.get([h, k, Math.abs(l)].join()) ?? r;
  };
  return { ...data, fObs: fObs.map((f, r) => Math.sqrt((1 - fraction) * f * f + fraction * fObs[mateOf(r)] ** 2)) };
}

/** The minimiser's problem as a macro-cycle sets it up, with riding hydrogens, and the parameters of the start. */
export async function problemAt(runtime, { freedoms, ...given }, weights, sampling) {
  const plain = { displacements: 'isotropic', tlsGroups: [], occupancies: false };
  const job = { hydrogensScatter: true, domains: [], freedoms: { ...plain, ...freedoms }, ...given };
  const refiner = await openRefiner({ note() {} }, { runtime, trials: 1 }, job);
  const { parametrisation, factors, target, restraints } = refiner;
  const [space] = refiner.spaces;
  const x = parametrisation.start;
  factors.sample(parametrisation.sharpestB(x), sampling);
  await Promise.all([parametrisation.place(space, x), restraints.findContacts(space), factors.drawSolvent(space)]);
  const fit = await target.fit(await factors.of(space));
  const { table } = target.expect(fit, await factors.readSolvent());
  await target.hold(table);
  return { x, table, evaluate: problemOf(refiner, space, weights).evaluate };
}
