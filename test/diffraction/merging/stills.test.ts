import { describe, expect, test } from 'vitest';
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { basisOfCell } from '#dist/crystal/unit-cell.js';
import { mergeStills } from '#dist/diffraction/merging/stills/merge-stills.js';
import { IDENTITY, apply, inverse, multiply, rotation, unit } from '#dist/numeric/vec3.js';
import { stream } from '../../support/observations.js';
import { useRuntime } from '../../support/runtime.js';
import { testContext } from '../../support/simulated.js';
import { correlation, mean, mtzRows } from './support.js';

const backend = useRuntime();
const cell = [30, 30, 36, 90, 90, 120];
const D_MIN = 2.6;
const WAYS = [IDENTITY, [-1, 0, 0, 0, -1, 0, 0, 0, 1], [0, 1, 0, 1, 0, 0, 0, 0, -1], [0, -1, 0, -1, 0, 0, 0, 0, -1]];

const keyOf = ([h, k, l]) =>
  Math.max(
    ...[
      [h, k],
      [k, -h - k],
      [-h - k, h],
    ].map(([u, v]) => Math.abs((u * 100 + v) * 100 + l)),
  );

/** A peak with shoulders of another shape than isobit's halo has. */
const peakOnShoulders = (lag) => Math.exp(-(lag ** 2) / 2) + 0.06 * Math.exp(-Math.abs(lag) / 4);

/**
 * Crystals of P3, each with its own scale, B, rocking width and error of orientation, in any of the four ways to index it.
 * The first guess of the width is three times too large.
 */
function stillsOf(count, { factor = () => 1, isTwinned = false, isMeasured = () => true } = {}) {
  const { uniform, normal } = stream(5);
  const reciprocal = inverse(basisOfCell(cell));
  const steps = Array.from({ length: 29 }, (_, i) => i - 14);
  const points = steps
    .flatMap((h) => steps.flatMap((k) => steps.map((l) => [h, k, l])))
    .map((index) => ({ index, squared: Math.hypot(...apply(reciprocal, index)) ** 2 }))
    .filter(({ squared }) => squared > 0 && squared < D_MIN ** -2);
  const truth = new Map(
    points.map(({ index, squared }) => [keyOf(index), -3000 * Math.log(uniform()) * Math.exp(-8 * squared)]),
  );
  const turn = (angle) => rotation(unit([normal(), normal(), normal()]), angle);
  const columns = { hkl: [], intensity: [], sigma: [], first: [0] };
  const position = [];
  const truths = [];
  const crystals = Array.from({ length: count }, (_, still) => {
    const [scale, b, spread] = [Math.exp(0.8 * normal()), 8 * normal(), 0.004 * Math.exp(0.2 * normal())];
    const orientation = multiply(multiply(turn(6 * uniform()), turn(6 * uniform())), reciprocal);
    const way = WAYS[Math.floor(4 * uniform())];
    for (const { index, squared } of points) {
      const [x, y, z] = apply(orientation, index);
      const [gap, width] = [squared / 2 - z, Math.sqrt(2e-4 ** 2 + spread ** 2 * squared)];
      if (Math.abs(gap) > 0.03 * Math.sqrt(squared) || !isMeasured(x, y)) continue;
      const whole = mean((isTwinned ? WAYS : [IDENTITY]).map((other) => truth.get(keyOf(apply(other, index)))));
      const counts =
        (whole * factor(normal) * scale * Math.exp((-b * squared) / 2) * peakOnShoulders(gap / width) * 0.001) / width;
      columns.hkl.push(...apply(way, index));
      columns.intensity.push(counts + Math.sqrt(counts + 50) * normal());
      columns.sigma.push(Math.sqrt(counts + 50));
      position.push(500 + 1000 * x, 500 + 1000 * y, still + 0.5);
    }
    columns.first.push(columns.sigma.length);
    truths.push({ scale, b, spread });
    return { orientation: multiply(turn(0.002), multiply(orientation, way)), wavelength: 1 };
  });
  const typed = (name) => (['hkl', 'first'].includes(name) ? Int32Array : Float32Array).from(columns[name]);
  const stills = {
    table: Object.fromEntries(Object.keys(columns).map((name) => [name, typed(name)])),
    position: Float32Array.from(position),
    crystals,
    batches: crystals.map((_, still) => still + 1),
    batchCount: count,
    rocking: { radius: 3e-4, spread: 0.012 },
    dMin: D_MIN,
    toGiven: IDENTITY,
  };
  return { stills, truths, intensityOf: (index) => truth.get(keyOf(index)) };
}

describe('stills', () => {
  test.each(['P3', undefined])('are indexed alike and post-refined one by one, with the group %s', async (name) => {
    const { stills, truths, intensityOf } = stillsOf(80);
    const group = name && (await findSpaceGroup(name));
    const { result, files, crystals } = await mergeStills(testContext(backend.runtime), { ...stills, group }, {});
    expect(await backend.runtime.arraysHeld()).toBe(0);
    expect([result.spaceGroup, result.ambiguity.ways.length]).toEqual(['P 3', 4]);

    const merged = await mtzRows(files['merged.mtz']);
    const truthsOf = (rows, way) => rows.map(({ H, K, L }) => intensityOf(apply(way, [H, K, L])));
    const agreements = WAYS.map((way) =>
      correlation(
        merged.map(({ IMEAN }) => IMEAN),
        truthsOf(merged, way),
      ),
    );
    expect(Math.max(...agreements)).toBeGreaterThan(0.99);
    const agreementOf = (key) => correlation(...[crystals, truths].map((list) => list.map((crystal) => crystal[key])));
    expect(agreementOf('b')).toBeGreaterThan(0.95);
    expect(agreementOf('scale')).toBeGreaterThan(0.97);
    expect(agreementOf('spread')).toBeGreaterThan(0.85);
    expect(result.partiality.mosaicity).toBeCloseTo((0.004 * 180) / Math.PI, 1.4);

    // Against the truth, a whole intensity does not depend on the share of it that was recorded.
    const rows = await mtzRows(files['unmerged.mtz']);
    const way = WAYS[agreements.indexOf(Math.max(...agreements))];
    const ratioOf = (some) => mean(some.map(({ I }) => I)) / mean(truthsOf(some, way));
    for (const [low, high] of [
      [0, 0.03],
      [0.03, 0.1],
      [0.1, 0.3],
      [0.3, 0.7],
      [0.7, 2],
    ]) {
      const some = rows.filter(({ FRACTIONCALC }) => FRACTIONCALC >= low && FRACTIONCALC < high);
      expect(Math.abs(ratioOf(some) / ratioOf(rows) - 1)).toBeLessThan(0.12);
    }
  });

  test.each([
    [
      'whose intensities are largely random',
      { factor: (normal) => Math.exp(1.1 * normal()) },
      /agree poorly|do not agree/,
    ],
    ['that fit every way of indexing as a twin does', { isTwinned: true }, /merge like a twin/],
  ])('%s fail', async (_, settings, reason) => {
    const stills = { ...stillsOf(60, settings).stills, group: await findSpaceGroup('P3') };
    expect((await mergeStills(testContext(backend.runtime), stills, {})).failure).toMatch(reason);
  });

  test('fail if they are too few to tell their ways of indexing apart', async () => {
    const stills = {
      ...stillsOf(10, { isMeasured: (x, y) => x > 0.1 && y > 0 }).stills,
      group: await findSpaceGroup('P1'),
    };
    expect((await mergeStills(testContext(backend.runtime), stills, {})).failure).toMatch(
      /too few reflections in common/,
    );
  });

  test('refute a group that is too high', async () => {
    const stills = { ...stillsOf(40).stills, group: await findSpaceGroup('P321') };
    const { failure } = await mergeStills(testContext(backend.runtime), stills, { spaceGroup: 'P321' });
    expect(failure).toMatch(/less symmetry than P 3 2 1: their stills fall into 4 ways/);
  });

  test('lose a stray spot that falls where little of a reflection is expected', async () => {
    const { stills, intensityOf } = stillsOf(12);
    const { intensity } = stills.table;
    // Most faint rows are far from the Ewald sphere.
    const faint = [...intensity.keys()].filter((row) => intensity[row] < 10);
    for (const row of faint.filter((_, i) => i % 40 === 0)) intensity[row] = 400;
    const { files } = await mergeStills(
      testContext(backend.runtime),
      { ...stills, group: await findSpaceGroup('P3') },
      {},
    );
    const rows = await mtzRows(files['merged.mtz']);
    const agreementIn = (way) =>
      correlation(
        rows.map(({ IMEAN }) => IMEAN),
        rows.map(({ H, K, L }) => intensityOf(apply(way, [H, K, L]))),
      );
    expect(Math.max(...WAYS.map(agreementIn))).toBeGreaterThan(0.85);
  });

  test('that are too few give unmerged intensities and a warning', async () => {
    const context = testContext(backend.runtime);
    const { result, files } = await mergeStills(context, stillsOf(2).stills, {});
    expect([result.lattice, result.partiality, Object.keys(files)]).toEqual(['hP', null, ['unmerged.mtz']]);
    expect(context.warnings.join()).toContain('too few to scale');
  });
});
