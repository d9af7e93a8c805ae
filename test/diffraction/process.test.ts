import { describe, expect, test } from 'vitest';
import { AnalysisError, InputError, processImages } from '#dist/index.js';
import { dataPath, describeWithData, readReference, readTable } from '../support/data';
import { rowsOf } from '../support/mtz-rows';
import { useRuntime } from '../support/runtime';
import { correlation, mean, simulated } from '../support/simulated';

const backend = useRuntime();
const sameBytes = (a, b) => expect(Buffer.compare(a, b)).toBe(0);
const closeCell = (cell, expected, share) =>
  cell.forEach((value, i) => expect(Math.abs(value / expected[i] - 1)).toBeLessThan(share));

/** A tetragonal merged file against true [I(+), I(−)], after one scale and B. */
async function againstTruth({ files, result: { cell } }, truth) {
  const rows = (await rowsOf(files['merged.mtz'], ['H', 'K', 'L', 'IMEAN', 'I(+)', 'I(-)'])).flatMap(
    ([h, k, l, intensity, plus, minus]) => {
      const pair = truth.get([h, k, l].join()) ?? [];
      const expected = mean(pair.filter(Number.isFinite));
      const s2 = (h * h + k * k) / cell[0] ** 2 + (l * l) / cell[2] ** 2;
      return Number.isFinite(expected)
        ? [{ intensity, expected, s2, difference: plus - minus, trueDifference: pair[0] - pair[1] }]
        : [];
    },
  );
  const expected = rows.map((row) => row.expected);
  const fits = Array.from({ length: 161 }, (_, i) => {
    const corrected = rows.map(({ intensity, s2 }) => intensity * Math.exp(((i - 80) / 20) * (s2 / 2)));
    const scale = mean(expected) / mean(corrected);
    return { corrected, r: mean(corrected.map((value, n) => Math.abs(scale * value - expected[n]))) / mean(expected) };
  });
  const { corrected, r } = fits.sort((a, b) => a.r - b.r)[0];
  const pairs = rows.filter((row) => Number.isFinite(row.difference + row.trueDifference));
  return {
    r,
    cc: correlation(corrected, expected),
    anomalous: correlation(
      pairs.map((row) => row.difference),
      pairs.map((row) => row.trueDifference),
    ),
  };
}

describe('process', () => {
  test('merges a flawed simulated sweep to its true intensities', async () => {
    const options = {
      frames: 50,
      oscillation: 1.2,
      size: [360, 400],
      photons: 10_000,
      anomalous: 0.05,
      beamError: [4, -3],
      beamStop: 18,
      hotPixels: 20,
      slip: 0.15,
      format: 'hdf5',
    };
    const { truth, files, intensities } = await simulated(backend.runtime, options);
    const run = await processImages({ images: ['images'], fileSystem: files, backend: 'wasm' });
    expect(run.result.lattice).toBe('tP');
    closeCell(run.result.cell, truth.cell, 0.001);
    const { r, anomalous } = await againstTruth(run, intensities);
    expect(r).toBeLessThan(0.025);
    expect(anomalous).toBeGreaterThan(0.7);
    expect(Object.keys(run.files)).toEqual(expect.arrayContaining(['merged.mtz', 'unmerged.mtz', 'report.html']));
  });

  test('searches a long sweep for spots only in part', async () => {
    const { truth, files } = await simulated(backend.runtime, {
      frames: 200,
      oscillation: 0.3,
      size: [400, 400],
      distance: 60,
      photons: 30_000,
      background: 0.3,
      bFactor: 10,
    });
    const run = await processImages({ images: ['images'], fileSystem: files, backend: 'wasm', dMin: 4 });
    closeCell(run.result.cell, truth.cell, 0.001);
    expect(run.result.sweeps[0].framesSearched).toBe(50);
  });

  test('says what is wrong with blank frames, stills and a cell that is none', async () => {
    const small = { frames: 3, size: [128, 128] };
    const attempt = async (simulation, options = {}) =>
      processImages({
        images: ['images'],
        fileSystem: (await simulated(backend.runtime, simulation)).files,
        ...options,
      });
    await expect(attempt({ ...small, photons: 0 })).rejects.toThrow(AnalysisError);
    await expect(attempt({ ...small, oscillation: 0 })).rejects.toThrow(/isobit stills/);
    await expect(attempt(small, { cell: [50, 50, 50, 30, 30, 170] })).rejects.toThrow(InputError);
  });
});

describeWithData('public sweeps, with no options', () => {
  const process = (name, options = {}) =>
    processImages({ images: [dataPath('diffraction', name, 'images')], backend: 'wasm', threads: 2, ...options });

  test('insulin gets its axis, cell and summed intensities', async () => {
    const { result, files } = await process('sweep_insulin');
    expect(result.lattice).toBe('cI');
    closeCell(result.cell, [78.2, 78.2, 78.2, 90, 90, 90], 0.015);
    expect(result.indexed / result.spots).toBeGreaterThan(0.85);
    expect(result.sweeps[0].rotationAxis[1]).toBeCloseTo(-1);
    const ours = await rowsOf(files['unmerged.mtz'], ['XDET', 'YDET', 'ISUM', 'LP', 'FRACTIONCALC']);
    const pairs = readTable('diffraction/sweep_insulin/integrated.csv')
      .filter((row) => row.partiality > 0.9 && Number.isFinite(row.I_sum))
      .flatMap((row) =>
        ours
          .filter(([x, y, sum]) => Number.isFinite(sum) && Math.hypot(x - row.x_px, y - row.y_px) < 1.5)
          .map(([, , sum, lp, fraction]) => [(sum * fraction) / lp, row.I_sum]),
      );
    expect(pairs.length).toBeGreaterThan(270);
    expect(
      correlation(
        pairs.map(([a]) => a),
        pairs.map(([, b]) => b),
      ),
    ).toBeGreaterThan(0.98);
    sameBytes((await process('sweep_insulin', { threads: 1 })).files['unmerged.mtz'], files['unmerged.mtz']);
  });

  test('cysteine gets its cell from two sweeps on a two-theta arm', async () => {
    const { result, record } = await process('sweep_cysteine_12');
    closeCell(result.cell, [5.48, 8.22, 12.15, 90, 90, 90], 0.015);
    expect(result.sweeps).toHaveLength(2);
    expect(record.warnings.join()).toMatch(/too few to scale/);
  });

  test('lysozyme merges to its true intensities, on any number of threads and from a beam centre 10 pixels off', async () => {
    const truth = new Map(
      readTable('diffraction/simulated_lysozyme/true_intensities.csv').map((row) => [
        [row.h, row.k, row.l].join(),
        [row.I_plus, row.I_minus],
      ]),
    );
    const runs = [
      await process('simulated_lysozyme'),
      await process('simulated_lysozyme', { beamCentre: [247.4, 305.9] }),
    ];
    for (const run of runs) {
      expect(run.result.spaceGroup).toMatch(/^P 4. 2.? 2$/);
      expect(run.result.overall.unique).toBeGreaterThan(9500);
      closeCell(run.result.cell, readReference('diffraction/simulated_lysozyme').truth.cell, 2e-4);
      const { r, cc, anomalous } = await againstTruth(run, truth);

      expect(cc).toBeGreaterThan(0.999);
      expect(r).toBeLessThan(0.023);
      expect(anomalous).toBeGreaterThan(0.5);
    }
    sameBytes((await process('simulated_lysozyme', { threads: 1 })).files['merged.mtz'], runs[0].files['merged.mtz']);

    // The frames' scales and decay come back too, and the axis that was not measured stays undecided.
    const { result } = runs[0];
    const frames = readTable('diffraction/simulated_lysozyme/true_frame_scales.csv');
    const scatter = (values) => Math.sqrt(mean(values.map((value) => (value - mean(values)) ** 2)));
    expect(scatter(result.frames.map(({ scale }, i) => Math.log(scale / frames[i].scale)))).toBeLessThan(0.004);
    expect(scatter(result.frames.map(({ b }, i) => b - frames[i].B_A2))).toBeLessThan(0.06);
    expect(result.symmetry.axes.map(({ verdict }) => verdict)).toEqual([
      'undecided: not measured',
      'screw axis: l = 4n',
    ]);
    expect(result.symmetry.possible).toContain('P 43 21 2');
  });
});
