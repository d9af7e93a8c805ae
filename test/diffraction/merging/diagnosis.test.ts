// Each trouble is put into made-up data, and must be named with its true size; sound data must give no finding.
import { readFileSync } from 'node:fs';
import { gunzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { readMtz } from '#dist/crystal/mtz.js';
import { product, reciprocalMetric } from '#dist/crystal/unit-cell.js';
import { merge } from '#dist/index.js';
import { dataPath, describeWithData } from '../../support/data.js';
import { makeObservations, stream } from '../../support/observations.js';
import { ON_WASM, mergeOf, mtzRows } from './support.js';

const ORTHORHOMBIC = { spaceGroup: 'P212121', cell: [34, 41, 48, 90, 90, 90], frames: 100, dMin: 2.4 };
const TETRAGONAL = { spaceGroup: 'P41', cell: [48, 48, 41, 90, 90, 90], frames: 100, dMin: 2.6 };
const SWAP = [0, 1, 0, 1, 0, 0, 0, 0, -1];

async function diagnosed(crystal, options = {}) {
  const run = await mergeOf(await makeObservations(crystal), { corrections: ['decay'], formats: ['mtz'], ...options });
  return { ...run, measures: run.result.measures, kinds: run.result.diagnostics.map(({ kind }) => kind) };
}

const dOf = (cell, { H, K, L }) => product(reciprocalMetric(cell), [H, K, L], [H, K, L]) ** -0.5;

describe('the diagnosis', () => {
  test.each([
    ORTHORHOMBIC,
    { ...TETRAGONAL, strength: 150 },
    { spaceGroup: 'R3', cell: [66, 66, 50, 90, 90, 120], frames: 90, dMin: 2.6 },
  ])('is silent on a sound crystal of $spaceGroup', async (crystal) => {
    const { kinds, result, measures, summary } = await diagnosed(crystal);
    expect([kinds, result.iceRings]).toEqual([[], []]);
    expect(summary).toContain('Anomalous signal: none');
    expect(Math.abs(result.twinning.meanL - 0.5)).toBeLessThan(0.04);
    expect(Math.abs(measures.moments.acentric.second - 2)).toBeLessThan(0.15);
  });

  test('names ice rings and leaves their reflections out, unless told to keep them', async () => {
    const rings = [3.895, 3.661, 3.438, 2.249, 2.068];
    const onRing = ({ inverseDSquared }) =>
      rings.reduce((sum, d) => sum + Math.exp(-(((Math.sqrt(inverseDSquared) - 1 / d) / 0.0015) ** 2) / 2), 0);
    const crystal = {
      ...{ ...ORTHORHOMBIC, frames: 60, dMin: 2, wilsonB: 30 },
      change: (truth, place) => truth + 200 * onRing(place),
      background: (place) => 1 + 6 * onRing(place),
    };
    const nearRings = async ({ files, result }) =>
      (await mtzRows(files['merged.mtz'])).filter((row) =>
        rings.some((d) => Math.abs(1 / dOf(result.cell, row) - 1 / d) < 0.0029),
      ).length;
    const run = await diagnosed(crystal);
    expect([run.kinds, run.result.iceRings, await nearRings(run)]).toEqual([['ice'], rings, 0]);
    expect(run.result.rows.excluded / run.result.rows.given).toBeLessThan(0.2);
    const kept = await diagnosed(crystal, { keepIce: true });
    expect(kept.result.diagnostics[0].action).toContain('kept as asked');
    expect(await nearRings(kept)).toBeGreaterThan(300);
  });

  test('gives the B and the limit along each axis of an anisotropic crystal', async () => {
    const change = (truth, { index }) => truth * Math.exp((-60 * (index[2] / 48) ** 2) / 2);
    const { kinds, measures } = await diagnosed({ ...ORTHORHOMBIC, frames: 180, dMin: 2.1, strength: 600, change });
    const [a, b, c] = measures.anisotropy.axes;
    expect(kinds).toEqual(['anisotropy']);
    expect([a.direction, b.direction, c.direction]).toEqual(['a*', 'b*', 'c*']);
    expect(Math.abs(c.b - 60)).toBeLessThan(6);
    expect([a.atEdge, b.atEdge, c.atEdge]).toEqual([true, true, false]);
    // There the mean intensity is a third of the noise of an observation.
    expect(Math.abs(c.dMin - Math.sqrt(75 / 2 / Math.log(600 / 3)))).toBeLessThan(0.25);
  });

  test('finds a translation between two copies, at any vector', async () => {
    const vector = [0.5, 0.31, 0.5];
    const change = (truth, { index }) =>
      truth * (1 + 0.8 * Math.cos(2 * Math.PI * index.reduce((sum, h, i) => sum + h * vector[i], 0)));
    const crystal = { spaceGroup: 'P21', cell: [41, 48, 55, 90, 105, 90], frames: 180, dMin: 3.2, change };
    const { kinds, measures } = await diagnosed(crystal);
    expect(kinds).toEqual(['translationalNcs']);
    measures.pattersonPeak.vector.forEach((part, i) => expect(Math.abs(part - vector[i])).toBeLessThan(0.01));
    expect(Math.abs(measures.pattersonPeak.height - 0.4)).toBeLessThan(0.07);
  });

  test.each([0.1, 0.42])('gives the law of a twin with a fraction of %f, and its true group', async (fraction) => {
    const { kinds, result, measures } = await diagnosed({ ...TETRAGONAL, twin: { law: SWAP, fraction } });
    expect([kinds, result.spaceGroup]).toEqual([['twinning'], 'P 41']);
    expect(measures.twinLaws).toMatchObject([{ law: 'k,h,-l', verdict: 'twin' }]);
    expect(Math.abs(measures.twinLaws[0].fraction - fraction)).toBeLessThan(0.025);
  });

  test('names only the true law of a twin whose lattice allows five', async () => {
    const crystal = { spaceGroup: 'P222', cell: [44, 44, 44, 90, 90, 90], frames: 100, dMin: 2.8 };
    const { measures } = await diagnosed({ ...crystal, twin: { law: SWAP, fraction: 0.3 } }, { spaceGroup: 'P222' });
    expect(measures.twinLaws.map(({ verdict }) => verdict).sort()).toEqual(['none', 'none', 'none', 'none', 'twin']);
  });

  test('names the rotation that a perfect twin may only imitate', async () => {
    const { kinds, result, measures } = await diagnosed({ ...TETRAGONAL, twin: { law: SWAP, fraction: 0.5 } });
    expect([kinds, result.symmetry.laueGroup]).toEqual([['twinning'], '4/mmm']);
    expect(measures.twinLaws).toMatchObject([{ law: 'k,h,-l', verdict: 'merged' }]);
  });

  test('does not take pseudo-symmetry for twinning', async () => {
    // Half of the pairs that the rotation relates have one intensity.
    const change = (truth, { index: [h, k, l], inverseDSquared }, intensityOf) =>
      (h * h + k * k + Math.abs(l)) % 5 < 2.5
        ? 5000 *
          Math.exp(-7.5 * inverseDSquared) *
          intensityOf([Math.max(h * h, k * k), Math.min(h * h, k * k) + 1, Math.abs(l)])
        : truth;
    const { kinds, measures } = await diagnosed({ ...TETRAGONAL, change }, { spaceGroup: 'P4' });
    expect(kinds).toEqual(['pseudoSymmetry']);
    expect(Math.abs(measures.twinLaws[0].cc - 0.6)).toBeLessThan(0.1);
  });

  test('measures the loss of resolution, and suggests a last frame that keeps the data complete', async () => {
    const crystal = {
      ...ORTHORHOMBIC,
      frames: 240,
      effect: ({ z, inverseDSquared }) => Math.exp((-z / 20) * inverseDSquared),
    };
    const { kinds, measures, result } = await diagnosed(crystal);
    const { deltaB, onsetFrame, lastFrame, changes } = measures.damage;
    expect([kinds, changes]).toEqual([['radiationDamage'], false]);
    expect(Math.abs(deltaB - 24)).toBeLessThan(1);
    expect(Math.abs(onsetFrame - 20 * Math.LN2 * 2.4 ** 2)).toBeLessThan(4);
    expect(result.diagnostics[0].action).toContain(`--exclude-frames ${lastFrame + 1}-240`);
    const early = await diagnosed(crystal, { excludeFrames: [`${lastFrame + 1}-240`] });
    expect(early.result.overall.unique / result.overall.unique).toBeGreaterThan(0.89);
    expect(lastFrame).toBeLessThan(130);
  });

  test('gives the Rcp of its definition, and sees a change of the structure in it', async () => {
    const change = (truth, { index, z }, intensityOf) =>
      truth * (z < 120 ? 1 : 0.7 + 0.3 * intensityOf(index.map((h) => 2 * Math.abs(h) + 1)));
    const observations = await makeObservations({ ...ORTHORHOMBIC, frames: 180, dMin: 3, change });
    const { result } = await mergeOf(observations, { scaling: false, rejection: false, formats: [] });
    const { curve, changes, onsetFrame } = result.measures.damage;
    expect(changes).toBe(true);
    expect(Math.abs(onsetFrame - 125)).toBeLessThan(6);

    const { hkl, intensity, z } = observations;
    const runs = new Map();
    intensity.forEach((_, row) => {
      const index = [...hkl.subarray(3 * row, 3 * row + 3)];
      const key = `${index.map(Math.abs)} ${Math.sign(index[0] * index[1] * index[2]) + 0}`;
      runs.set(key, [...(runs.get(key) ?? []), row]);
    });
    for (const { frame, rcp } of [curve[30], curve.at(-1)]) {
      let [difference, mean] = [0, 0];
      for (const run of runs.values())
        for (const i of run)
          for (const j of run.filter((other) => other > i && Math.max(z[i], z[other]) < frame)) {
            difference += Math.abs(intensity[i] - intensity[j]);
            mean += (intensity[i] + intensity[j]) / 2;
          }
      expect(rcp / (difference / mean)).toBeCloseTo(1, 2);
    }
  });

  test.each([
    [0.03, 360, 'strong', 'ccAnom'],
    [0.05, 40, 'strong', 'bijvoetExcess'],
    [0, 360, 'none', 'ccAnom'],
  ])('calls Bijvoet differences of %f on %i frames %s', async (anomalous, frames, signal, from) => {
    const { measures, kinds } = await diagnosed({ ...ORTHORHOMBIC, dMin: 2.8, anomalous, frames }, { corrections: [] });
    expect(measures.anomalous).toMatchObject({ signal, from });
    expect(kinds).toEqual(anomalous ? ['anomalousSignal'] : []);
  });
});

describe('exclusions', async () => {
  const observations = await makeObservations({ ...ORTHORHOMBIC, dMin: 3 });

  test('take exactly the frames and bands that are named, in any range of memory', async () => {
    const options = {
      excludeFrames: ['11-20', '95,98-200'],
      excludeResolution: [4.01, 4.2, 3.39, 3.3],
      corrections: [],
    };
    const { result, files, record } = await mergeOf(observations, options);
    const isOut = (frame, d) =>
      (frame > 10 && frame <= 20) || frame === 95 || frame >= 98 || (d > 4.01 && d < 4.2) || (d > 3.3 && d < 3.39);
    const named = observations.z.filter((z, row) => isOut(Math.floor(z) + 1, observations.d[row])).length;
    expect(result.rows.excluded).toBe(named);
    expect((await mtzRows(files['unmerged.mtz'])).filter((row) => isOut(row.BATCH, dOf(result.cell, row)))).toEqual([]);
    expect(result.frames.filter(({ excluded }) => excluded)).toHaveLength(14);
    expect(record.warnings.join()).not.toContain('left out');
    expect((await mergeOf(observations, { ...options, memory: 1 })).result).toEqual(result);
  });

  test.each([
    [{ excludeFrames: ['20-10'] }, /first-last.*not '20-10'/],
    [{ excludeFrames: ['101-120'] }, /names no frame: the frames are 1-100/],
    [{ excludeFrames: ['1-100'] }, /leaves none/],
    [{ excludeResolution: [3, 3] }, /two different limits/],
    [{ excludeResolution: [3] }, /--exclude-resolution must be given as d1,d2/],
    [{ excludeResolution: [1, 100] }, /no reflection.*not excluded/],
  ])('refuse %j', (options, message) => expect(mergeOf(observations, options)).rejects.toThrow(message));
});

describeWithData('the diagnosis of real data', () => {
  /** A merged file as two observations of each reflection, whose mean and error are the file's. */
  async function twiceOver(path) {
    const { cell, spaceGroup, columns, data } = await readMtz(gunzipSync(readFileSync(dataPath(path))), path);
    const at = columns.findIndex(({ type }) => type === 'J' || type === 'F');
    const { normal, uniform } = stream(1);
    const rows = Array.from({ length: data.length / columns.length }, (_, i) => data.subarray(i * columns.length))
      .filter((row) => row[at + 1] > 0)
      .flatMap((row) => {
        const [value, error] = [row[at], row[at + 1]];
        const [mean, sigma] = columns[at].type === 'J' ? [value, error] : [value ** 2, error * (2 * value + error)];
        const shift = sigma * normal();
        return [mean + shift, mean - shift].map((intensity) => ({ row, intensity, sigma: Math.SQRT2 * sigma }));
      });
    const observations = {
      ...{ cell, spaceGroup: spaceGroup.name, sweeps: [{ frames: 50, start: 0, step: 1 }] },
      hkl: rows.flatMap(({ row }) => [row[0], row[1], row[2]]),
      ...{ intensity: rows.map((row) => row.intensity), sigma: rows.map((row) => row.sigma) },
      z: rows.map(() => 50 * uniform()),
    };
    return (await mergeOf(observations, { spaceGroup: spaceGroup.name, scaling: false, formats: [] })).result;
  }

  test('1L2H is a twin', async () => {
    const [law] = (await twiceOver('models/twin_1l2h/data.mtz.gz')).measures.twinLaws;
    expect(law).toMatchObject({ law: 'k,h,-l', verdict: 'twin' });
    expect(Math.abs(law.fraction - 0.35)).toBeLessThan(0.04);
  });

  test('the β-lactamase complex is anisotropic, and no twin', async () => {
    const { diagnostics, measures } = await twiceOver('models/mr_beta_blip/data.mtz.gz');
    expect(diagnostics.map(({ kind }) => kind)).toEqual(['anisotropy']);
    expect(measures.twinLaws).toMatchObject([{ law: '-h,-k,l', verdict: 'none' }]);
  });

  test("γ-adaptin has xenon's anomalous signal, and nothing wrong", async () => {
    const unmerged = [dataPath('diffraction/unmerged_gamma/HKLOUT_unmerged.mtz')];
    const { result } = await merge({ ...ON_WASM, unmerged, formats: [], corrections: ['decay'] });
    expect(result.diagnostics.map(({ kind }) => kind)).toEqual(['anomalousSignal']);
    expect(result.measures.anomalous.signal).toBe('strong');
  });
});
