import { describe, expect, test } from 'vitest';
import { findSpaceGroup } from '#dist/crystal/space-group.js';
import { mergeStills } from '#dist/diffraction/merging/stills/merge-stills.js';
import { makeObservations, stream } from '../../support/observations.js';
import { useRuntime } from '../../support/runtime.js';
import { testContext } from '../../support/simulated.js';
import { correlation, mean, mtzRows } from './support.js';

const backend = useRuntime();
const cell = [36, 36, 44, 90, 90, 120];

/** Crystals of P31, each with its own scale, B, rocking width and offset, in any of the four ways to index it. */
async function stillsOf(count, { factor = () => 1, isTwinned = false } = {}) {
  const { hkl, truth, x, y, d } = await makeObservations({ spaceGroup: 'P31', cell, frames: 180, dMin: 2.6 });
  const { uniform, normal } = stream(5);
  const ways = [
    ([h, k, l]) => [h, k, l],
    ([h, k, l]) => [-h, -k, l],
    ([h, k, l]) => [k, h, -l],
    ([h, k, l]) => [-k, -h, -l],
  ];
  const crystals = Array.from({ length: count }, () => ({
    scale: Math.exp(0.8 * normal()),
    b: 8 * normal(),
    width: Math.exp(0.15 * normal()),
    offset: 0.2 * normal(),
  }));
  const indexAt = (row) => hkl.subarray(3 * row, 3 * row + 3);
  const known = new Map(Array.from(truth, (value, row) => [indexAt(row).join(), value]));
  const columns = { hkl: [], intensity: [], sigma: [], lag: [], position: [], first: [0] };
  crystals.forEach(({ scale, b, width, offset }, still) => {
    const way = ways[Math.floor(4 * uniform())];
    for (let n = 0; n < 250; n++) {
      const [row, lag] = [Math.floor(uniform() * truth.length), 5 * uniform() - 2.5];
      const own = isTwinned
        ? mean(ways.map((other) => known.get(other(indexAt(row)).join()) ?? truth[row]))
        : truth[row];
      const counts =
        own *
        factor(normal) *
        scale *
        Math.exp(-b / (2 * d[row] ** 2) - ((lag + offset + 0.05 * normal()) / width) ** 2 / 2);
      columns.hkl.push(...way(indexAt(row)));
      columns.intensity.push(counts + Math.sqrt(counts + 50) * normal());
      columns.sigma.push(Math.sqrt(counts + 50));
      columns.lag.push(lag);
      columns.position.push(x[row], y[row], still + 0.5);
    }
    columns.first.push(columns.lag.length);
  });
  const table = Object.fromEntries(
    Object.entries(columns).map(([name, list]) => [
      name,
      (['hkl', 'first'].includes(name) ? Int32Array : Float32Array).from(list),
    ]),
  );
  return { table, crystals, cell, wavelength: 1, truth: known, ways };
}

describe('stills', () => {
  test.each(['P31', undefined])('are indexed alike and scaled one by one, with the group %s', async (name) => {
    const stills = await stillsOf(80);
    const group = name && (await findSpaceGroup(name));
    const { result, files } = await mergeStills(testContext(backend.runtime), { ...stills, group }, {});
    expect(await backend.runtime.arraysHeld()).toBe(0);
    expect([result.spaceGroup, result.ambiguity.ways.length]).toEqual(['P 31', 4]);
    const rows = await mtzRows(files['merged.mtz']);
    const agreements = stills.ways.map((way) => {
      const pairs = rows
        .map(({ H, K, L, IMEAN }) => [IMEAN, stills.truth.get(way([H, K, L]).join())])
        .filter(([, known]) => known !== undefined);
      return correlation(...[0, 1].map((i) => pairs.map((pair) => pair[i])));
    });
    expect(Math.max(...agreements)).toBeGreaterThan(0.997);
    expect(
      correlation(
        result.frames.map(({ b }) => b),
        stills.crystals.map(({ b }) => b),
      ),
    ).toBeGreaterThan(0.99);
    expect(
      correlation(
        result.frames.map(({ scale }) => Math.log(scale)),
        stills.crystals.map(({ scale }) => Math.log(scale)),
      ),
    ).toBeGreaterThan(0.97);
  });

  test.each([
    ['whose partialities are wrong', { factor: (normal) => Math.exp(0.95 * normal()) }, /agree poorly/],
    ['that fit every way of indexing as a twin does', { isTwinned: true }, /merge like a twin/],
  ])('%s fail, although their half sets correlate', async (_, settings, reason) => {
    const stills = { ...(await stillsOf(120, settings)), group: await findSpaceGroup('P31') };
    const { result, failure } = await mergeStills(testContext(backend.runtime), stills, {});
    expect(result.shells[0].ccHalf).toBeGreaterThan(0.7);
    expect(failure).toMatch(reason);
  });

  test('that are too few give unmerged intensities and a warning', async () => {
    const context = testContext(backend.runtime);
    const { result, files } = await mergeStills(context, await stillsOf(2), {});
    expect([result.lattice, result.overall.observations, Object.keys(files)]).toEqual(['hP', 500, ['unmerged.mtz']]);
    expect(context.warnings.join()).toContain('too few to scale');
  });
});
