// What a refinement moves beside positions and B: each gradient against finite differences, and each truth recovered.
import { describe, expect, test } from 'vitest';
import { readModel, readReflections, refine, writePdb } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { add, apply, rotation } from '#dist/numeric/vec3.js';
import { effectiveAmplitudes } from '#dist/structure/effective-amplitudes.js';
import { withDistanceRestraints, findCopies } from '#dist/structure/restraints/distances.js';
import { withTlsApplied } from '#dist/structure/tls.js';
import { useRuntime } from '../../support/runtime';
import { filesWith, modelOf, peptide, record, shaken, topologyOf } from '../restraints/support.js';
import { CONVERGED_R, dataOf, mtzOf, problemAt, twinned } from './support.js';

const backend = useRuntime();
const B_PER_U = 8 * Math.PI ** 2;
const LAW = [0, 1, 0, 1, 0, 0, 0, 0, -1];
const crystal = { cell: [26, 26, 30, 90, 90, 90], spaceGroup: 'P 41' };
const helix = peptide('AACAAAACAAAA', [9, 2, 3]).map((atom) => ({ ...atom, b: 12 + atom.number }));
const truth = modelOf(helix, crystal);
const WHOLE_CHAIN = [{ chain: 'A', first: 1, last: 12, details: '' }];

/** Cysteine 3 in two conformations, and a partly occupied zinc. */
const split = (atoms, share, ofZinc) => [
  ...atoms.flatMap((atom) =>
    atom.number === 3 && atom.atom === 'SG'
      ? [
          { ...atom, altloc: 'A', occupancy: share },
          { ...atom, altloc: 'B', occupancy: 1 - share, xyz: otherRotamer(atoms) },
        ]
      : atom,
  ),
  record('ZN', 20, 'ZN', [4, 10, 3], { occupancy: ofZinc }),
];

function otherRotamer(atoms) {
  const [alpha, beta, gamma] = ['CA', 'CB', 'SG'].map(
    (name) => atoms.find((own) => own.number === 3 && own.atom === name).xyz,
  );
  const from = (origin, x) => x.map((value, axis) => value - origin[axis]);
  const axis = from(alpha, beta).map((value) => value / Math.hypot(...from(alpha, beta)));
  return add(beta, apply(rotation(axis, -2.1), from(beta, gamma)));
}

async function run(model, data, options = {}, files = {}) {
  const fileSystem = filesWith({ model: writePdb(model), data: mtzOf(data), ...files });
  const given = { monlib: 'lib', backend: 'wasm', threads: 1, cycles: 5, mapExtent: 'none', hydrogens: 'none' };
  const outcome = await refine({
    ...given,
    model: 'model',
    data: 'data',
    weight: 4,
    bWeight: 0.2,
    fileSystem,
    ...options,
  });
  return { ...outcome, model: readModel(outcome.files['refined.cif'], 'refined.cif') };
}
const choiceOf = ({ choices }, option) => choices.find((choice) => choice.option === option).value;

describe('the gradient equals finite differences', () => {
  const rough = shaken(helix, new Random(1), 0.1);
  const turned = (atom) => ({ ...atom, chain: 'B', xyz: add(apply(rotation([0, 0, 1], 2), atom.xyz), [9, 6, 9]) });
  const pair = modelOf([...rough, ...shaken(helix, new Random(2), 0.1).map(turned)], crystal);

  // A weight of 1e-9 leaves the restraints alone, and one of 1e6 the data.
  test.each([
    ['anisotropy', 1e6, { freedoms: { displacements: 'anisotropic' } }],
    ['the restraints on anisotropy', 1e-9, { freedoms: { displacements: 'anisotropic' } }],
    ['TLS', 1e6, { freedoms: { tlsGroups: [WHOLE_CHAIN] } }],
    ['occupancies', 1e6, { freedoms: { occupancies: true } }, modelOf(split(rough, 0.6, 0.7), crystal)],
    ["a twin's target", 1e6, { domains: [{ law: LAW, fraction: 0.3 }] }],
    ['NCS, a reference and a jelly', 1e-9, {}, pair],
  ])('for %s', async (_, weight, job, model = modelOf(rough, crystal)) => {
    const single = await dataOf(backend.runtime, truth, 2.2);
    const data = job.domains ? twinned(single, LAW, 0.3) : single;
    const tied = { copies: findCopies(model), reference: truth, jellyBody: true };
    const topology = model === pair ? withDistanceRestraints(await topologyOf(model), tied) : await topologyOf(model);
    const { x: start, evaluate } = await problemAt(
      backend.runtime,
      { topology, data, ...job },
      { weight, bWeight: 1 },
      'final',
    );

    const random = new Random(3);
    const base = 4 * model.atoms.count;
    const x = start.map((value, k) => value + (k < base ? 0.02 : 0.04) * random.normal());
    const { gradient } = await evaluate(x);
    // Along random directions within each kind of parameter: positions, B, and the further ones.
    const kinds = [(k) => k < base && k % 4 < 3, (k) => k < base && k % 4 === 3, (k) => k >= base];
    for (const isOfKind of kinds.slice(0, x.length > base ? 3 : 2))
      for (let round = 0; round < 3; round++) {
        const direction = x.map((_, k) => (isOfKind(k) ? random.normal() : 0));
        const at = async (step) => (await evaluate(x.map((value, k) => value + step * direction[k]))).value;
        const slope = direction.reduce((sum, value, k) => sum + value * gradient[k], 0);
        const typical = Math.hypot(...gradient.filter((_, k) => isOfKind(k)));
        expect(Math.abs(((await at(1e-3)) - (await at(-1e-3))) / 2e-3 - slope) / typical).toBeLessThan(0.01);
      }
  });
});

test('fine data make atoms anisotropic by themselves, and their shapes come back', async () => {
  const shape = [0.12, -0.04, -0.08, 0.05, 0, -0.03];
  const stretched = helix.map((atom) => ({
    ...atom,
    u: shape.map((part, e) => part + (e < 3 ? atom.b / B_PER_U : 0)),
  }));
  // The second half leans the other way, which no overall anisotropy can imitate.
  for (const { u, number } of stretched) if (number > 6) [u[0], u[2], u[3]] = [u[2], u[0], -u[3]];
  const data = await dataOf(backend.runtime, modelOf(stretched, crystal), 1.35);
  const { result, model } = await run(modelOf(shaken(helix, new Random(1), 0.05), crystal), data);
  expect([choiceOf(result, 'adp'), result.rFree < CONVERGED_R]).toEqual(['anisotropic', true]);
  const contrast = (u, first, second) => [0, 2, 3].map((e) => u(first, e) - u(second, e));
  const found = contrast((atom, e) => model.atoms.u[6 * atom + e], 6, 55);
  contrast((atom, e) => stretched[atom].u[e], 6, 55).forEach((value, n) =>
    expect(Math.abs(found[n] - value)).toBeLessThan(0.03),
  );
});

test('a libration comes back, and the written groups give the written atoms', async () => {
  const none = [0, 0, 0, 0, 0, 0, 0, 0, 0];
  const centre = [0, 1, 2].map((axis) => helix.reduce((sum, { xyz }) => sum + xyz[axis], 0) / helix.length);
  const l = [30, 8, 0, 8, 12, 0, 0, 0, 20];
  const plain = modelOf(
    helix.map((atom) => ({ ...atom, b: 15 })),
    crystal,
  );
  const rocking = withTlsApplied(
    { ...plain, tls: [{ selections: WHOLE_CHAIN, origin: centre, t: none, l, s: none }] },
    'residual',
  );
  const { result, model } = await run(plain, await dataOf(backend.runtime, rocking, 1.8), {
    tls: 'chains',
    cycles: 6,
    bWeight: 2,
  });
  expect([result.tlsGroups, result.asWritten.rFree < 0.035]).toEqual([1, true]);
  model.tls[0].l.forEach((value, e) => expect(Math.abs(value - l[e])).toBeLessThan(3));
  const again = withTlsApplied({ ...model, atoms: { ...model.atoms, u: undefined } }, 'total');
  again.atoms.u.forEach((value, at) => expect(value).toBeCloseTo(model.atoms.u[at], 2));
});

test('conformations and a partial ion find their occupancies, and the conformations add up to one', async () => {
  const data = await dataOf(backend.runtime, modelOf(split(helix, 0.75, 0.4), crystal), 1.6);
  const { atoms } = (await run(modelOf(split(helix, 0.5, 0.7), crystal), data)).model;
  const [a, b] = ['A', 'B'].map((altloc) => atoms.occupancy[atoms.altloc.indexOf(altloc)]);
  expect([a, a + b, atoms.occupancy.at(-1)]).toEqual([
    expect.closeTo(0.75, 1),
    expect.closeTo(1, 2),
    expect.closeTo(0.4, 1),
  ]);
});

test('a twin refines to the noise with its fraction, and its maps keep the measurements', async () => {
  const data = twinned(await dataOf(backend.runtime, truth, 1.8), LAW, 0.35);
  const start = modelOf(shaken(helix, new Random(1), 0.1), crystal);
  const { result, files } = await run(start, data);
  expect([result.twinning.law, result.twinning.fraction]).toEqual(['k,h,-l', expect.closeTo(0.35, 1)]);
  expect(result.rFree).toBeLessThan(CONVERGED_R);
  expect((await readReflections(files['maps.mtz'], '')).fObs).toEqual(data.fObs);
  expect((await run(start, data, { twin: 'off', cycles: 2 })).result.rFree).toBeGreaterThan(0.12);
});

test('coarse data get two B a residue and a jelly, and a reference brings a model nearer home', async () => {
  const data = await dataOf(backend.runtime, truth, 3.8);
  const start = modelOf(shaken(helix, new Random(1), 0.2), crystal);
  const alone = await run(start, data, { weight: 0.5, keep: 'refined' });
  expect(['adp', 'jellyBody'].map((option) => choiceOf(alone.result, option))).toEqual(['group', 'on']);
  expect(new Set(alone.model.atoms.b.subarray(0, 4)).size).toBe(1);
  const guided = await run(
    start,
    data,
    { weight: 0.5, keep: 'refined', referenceModel: 'known' },
    { known: writePdb(truth) },
  );
  const hydrogenBonds = ({ atoms: { xyz } }) =>
    helix.flatMap(({ atom, number }, i) => {
      const j = atom === 'O' ? helix.findIndex((other) => other.atom === 'N' && other.number === number + 4) : -1;
      return j < 0 ? [] : Math.hypot(...[0, 1, 2].map((axis) => xyz[3 * i + axis] - xyz[3 * j + axis]));
    });
  const errorOf = ({ model }) =>
    Math.hypot(...hydrogenBonds(model).map((length, n) => length - hydrogenBonds(truth)[n]));
  expect(errorOf(guided)).toBeLessThan(0.6 * errorOf(alone));
});

test('an omit map shows what is there, and not what is only in the model', async () => {
  const zinc = (number, xyz) => record('ZN', number, 'ZN', xyz);
  const data = await dataOf(backend.runtime, modelOf([...helix, zinc(20, [4, 10, 3])], crystal), 2);
  const model = modelOf([...helix, zinc(20, [4, 10, 3]), { ...zinc(21, [1, 8, 7]), occupancy: 0.3 }], crystal);
  const { result } = await run(model, data, { omit: ['ZN'], cycles: 1, occupancies: 'off' });
  expect(result.omitPeaks.filter(({ distance }) => distance < 1).map(({ nearestAtom }) => nearestAtom)).toEqual([
    'A/ZN 20/ZN',
  ]);
  await expect(run(model, data, { omit: ['A/40-50'] })).rejects.toThrow(/--omit A\/40-50 selects nothing/);
});

test.each([0, 1])(
  'an effective amplitude has the moments of the true intensity, by quadrature (centric %i)',
  (centric) => {
    const cases = [
      [4, 0.1],
      [1, 0.5],
      [0.2, 0.3],
      [-0.5, 1],
      [2, 3],
      [0.05, 0.02],
    ];
    const column = (n) => Float32Array.from(cases, (own) => 50 * own[n]);
    const { amplitude, reliability } = effectiveAmplitudes({
      intensity: column(0),
      sigma: column(1),
      expected: new Float64Array(cases.length).fill(50),
      centric: new Uint8Array(cases.length).fill(centric),
    });
    cases.forEach(([intensity, sigma], r) => {
      const moments = [0, 0, 0];
      for (let e = 0.0005; e < 6; e += 0.001) {
        const prior = centric ? Math.exp((-e * e) / 2) : e * Math.exp(-e * e);
        moments.forEach(
          (_, n) => (moments[n] += e ** (2 * n) * prior * Math.exp(-(((intensity - e * e) / sigma) ** 2) / 2)),
        );
      }
      const [signal, rest] = [(reliability[r] * amplitude[r]) ** 2, 1 - reliability[r] ** 2];
      const second = (signal + rest) ** 2 + (1 + centric) * rest * (rest + 2 * signal);
      expect((signal + rest) / (moments[1] / moments[0])).toBeCloseTo(1, 1);
      expect(second / (moments[2] / moments[0])).toBeCloseTo(1, 1);
    });
  },
);
