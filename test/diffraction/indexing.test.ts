import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { exampleSweep, withSecondPanel } from '#dist/diffraction/example-sweep.js';
import { flatDetector } from '#dist/diffraction/experiment.js';
import { findSpots } from '#dist/diffraction/images/find-spots.js';
import { beamCentreOf, shifted } from '#dist/diffraction/images/placement.js';
import { NORMAL_COLUMNS, normalEquationsEngine } from '#dist/diffraction/indexing/engines.js';
import { indexSweeps } from '#dist/diffraction/indexing/index-sweeps.js';
import { knownLattice, orientKnownCell } from '#dist/diffraction/indexing/known-cell.js';
import { initialModel, sweepsOf } from '#dist/diffraction/indexing/model.js';
import { observe } from '#dist/diffraction/indexing/observations.js';
import { solve } from '#dist/diffraction/indexing/solution.js';
import { predictBlock } from '#dist/diffraction/integration/predict.js';
import { modelParams, mountedKnots } from '#dist/diffraction/sweep-model.js';
import { basisOfCell, cellOfBasis } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import {
  add,
  apply,
  cross,
  fromColumns,
  IDENTITY,
  inverse,
  multiply,
  rotation,
  subtract,
  unit,
} from '#dist/numeric/vec3.js';
import { dataPath, describeWithData, readReference, readTable } from '../support/data';
import { useRuntime } from '../support/runtime';
import { simulated, testContext } from '../support/simulated';

const backend = useRuntime();
const closeCell = (cell, expected, share) =>
  cell.forEach((value, i) => expect(Math.abs(value / expected[i] - 1)).toBeLessThan(share));

const geometryOf = (start = 0, frames = 20, distance = 100) => ({
  detector: flatDetector({
    width: 500,
    height: 500,
    pixelSize: [0.172, 0.172],
    origin: [-43, 43, -distance],
    fast: [1, 0, 0],
    slow: [0, -1, 0],
    sensorThickness: 0,
    sensorAttenuation: 0,
    gain: 1,
  }),
  beam: { wavelength: 1, direction: [0, 0, -1], polarisationFraction: 1, polarisationAxis: [1, 0, 0] },
  goniometer: { axis: [1, 0, 0], mounting: IDENTITY, axisStated: true },
  scan: { start, step: 0.5, frames },
});

/** Spots where a cell diffracts, with noise. `counts(hkl)` is 0 to leave one out. */
async function spotsOf(geometry, cell, angle, counts = () => 100) {
  const random = new Random(angle * 100);
  const knots = [multiply(rotation(unit([3, 1, 2]), angle), inverse(basisOfCell(cell)))];
  const prediction = { dMin: 2.5, rocking: { spread: 1e-5, radius: 0 }, follow: [0, 0] };
  const { position, hkl } = await backend.runtime.take(
    (await predictBlock(backend.runtime, { geometry, crystal: { knots } }, prediction, 0, geometry.scan.frames))
      .predicted,
  );
  const rows = Array.from({ length: hkl.length / 3 }, (_, n) => [
    ...position.slice(3 * n, 3 * n + 3).map((value) => value + 0.15 * random.normal()),
    counts(hkl.slice(3 * n, 3 * n + 3)),
  ]);
  return rows.filter((row) => row[3] > 0);
}
const listOf = (rows) =>
  Object.fromEntries(['x', 'y', 'z', 'counts'].map((name, i) => [name, rows.map((row) => row[i])]));

describe('from simulated frames', () => {
  test.each([
    [
      'mC',
      { cell: [120, 45, 60, 90, 112, 90], spaceGroup: 'C2', frames: 8, oscillation: 1.5, beamError: [3, -2] },
      {},
      'as given',
    ],
    [
      'hR',
      { cell: [82, 82, 34, 90, 90, 120], spaceGroup: 'R3', frames: 6, oscillation: -2, mosaicity: 0.3 },
      {},
      'as given',
    ],
    ['cF', { cell: [183, 183, 183, 90, 90, 90], spaceGroup: 'F432', frames: 5, beamError: [-9, 2] }, {}, 'as given'],
    [
      'mP',
      {
        cell: [7, 9, 25, 90, 97, 90],
        spaceGroup: 'P21/c',
        frames: 12,
        oscillation: 2,
        wavelength: 0.71,
        distance: 45,
        bFactor: 2,
      },
      { rotationAxis: [-1, 0, 0] },
      'reversed',
    ],
    ['tP', { frames: 4, oscillation: 1 }, { rotationAxis: [0, 1, 0] }, 'turned by +90° about the beam'],
  ])('finds %s, the beam centre and the axis', async (symbol, options, overrides, axis) => {
    const { truth, open } = await simulated(backend.runtime, options);
    const sweeps = await open(overrides);
    const indexing = await indexSweeps(backend.runtime, sweeps, [
      await findSpots(testContext(backend.runtime), sweeps[0]),
    ]);
    expect([indexing.lattice.symbol, indexing.axis]).toEqual([symbol, axis]);
    closeCell(indexing.lattice.cell, truth.cell, 0.005);
    const { detector, beam } = indexing.sweeps[0].geometry;
    beamCentreOf(detector, beam.direction).forEach((value, i) =>
      expect(Math.abs(value - truth.beamCentre[i])).toBeLessThan(0.2),
    );
    expect(indexing.fraction).toBeGreaterThan(0.97);
  });
});

describe('from spot lists', () => {
  const cell = [40, 52, 63, 90, 90, 90];
  const index = (rows, geometry = geometryOf(), known = undefined) =>
    indexSweeps(backend.runtime, [geometry], [listOf(rows)], known);

  test('finds a doubled axis that only weak spots show', async () => {
    const random = new Random(1);
    const rows = await spotsOf(geometryOf(), [40, 52, 126, 90, 90, 90], 1, (h) =>
      h[2] % 2 ? 10 * (random.uniform() < 0.15) : 100,
    );
    closeCell((await index(rows)).lattice.cell, [40, 52, 126, 90, 90, 90], 0.002);
  });

  test('finds one of two crystals', async () => {
    const indexing = await index([
      ...(await spotsOf(geometryOf(), cell, 1)),
      ...(await spotsOf(geometryOf(), cell, 2)),
    ]);
    closeCell(indexing.lattice.cell, cell, 0.002);
    expect(indexing.fraction).toBeLessThan(0.65);
  });

  test('joins screening shots, and refuses a sweep of another crystal', async () => {
    const shots = [0, 45, 90].map((start) => geometryOf(start, 2));
    const lists = await Promise.all(shots.map(async (shot) => listOf(await spotsOf(shot, cell, 1))));
    closeCell((await indexSweeps(backend.runtime, shots, lists)).lattice.cell, cell, 0.003);
    lists[2] = listOf(await spotsOf(shots[2], cell, 2));
    await expect(indexSweeps(backend.runtime, shots, lists)).rejects.toThrow(/sweep 3 does not fit/);
  });

  test('holds to a given cell', async () => {
    const rows = await spotsOf(geometryOf(0, 6), cell, 1);
    closeCell(
      (await index(rows, geometryOf(0, 6), knownLattice(backend.runtime, [52.5, 63, 40, 90, 90, 90]))).lattice.cell,
      cell,
      0.003,
    );
    await expect(
      index(rows, geometryOf(0, 6), knownLattice(backend.runtime, [40, 52, 80, 90, 90, 90], 'P')),
    ).rejects.toThrow(/not the given cell/);
  });

  test.each([25, 400])('refuses %i random spots', async (count) => {
    const random = new Random(count);
    const rows = Array.from({ length: count }, () => [
      random.uniform(150, 350),
      random.uniform(150, 350),
      random.uniform(0, 20),
      100,
    ]);
    await expect(index(rows)).rejects.toThrow(/no convincing lattice/);
  });
});

test('two crystals on one detector correct it together, and each keeps its own cell', async () => {
  const truth = geometryOf(0, 20);
  const header = { ...truth, detector: shifted(truth.detector, [0.1, -0.08, 0]) };
  const cells = [
    [41, 52, 63, 90, 90, 90],
    [35, 35, 80, 90, 90, 120],
  ];
  const spots = [];
  const starts = [];
  for (const [i, cell] of cells.entries()) {
    spots.push(observe(listOf(await spotsOf(truth, cell, 1 + i)), 20));
    const stretched = cell.map((value, k) => (k < 3 ? 1.002 * value : value));
    starts.push(multiply(rotation(unit([3, 1, 2]), 1 + i), inverse(basisOfCell(stretched))));
  }
  const { model, fraction } = await solve(backend.runtime, initialModel([header, header], ...starts), spots, 3);
  expect(fraction).toBeGreaterThan(0.99);
  expect([model.detectors.length, model.beams.length, model.crystals.length]).toEqual([1, 1, 2]);
  for (const [i, { geometry, crystal }] of sweepsOf(model).entries()) {
    // The header is off by half a pixel, and centroids have errors of 0.15.
    expect(beamCentreOf(geometry.detector, geometry.beam.direction)).toEqual(
      [250, 250].map((at) => expect.closeTo(at, 1)),
    );
    closeCell(cellOfBasis(inverse(crystal.knots[0])), cells[i], 0.001);
  }
});

test.each([
  ['one panel', exampleSweep(1)],
  ['two', withSecondPanel(exampleSweep(1))],
])('the gradient of refinement is that of its residuals, on %s', async (_, sweep) => {
  sweep.geometry.detector.panels[0].sensorThickness = 0;
  const block = await predictBlock(
    backend.runtime,
    sweep,
    { dMin: 3, rocking: { spread: 1e-4, radius: 0 }, follow: [0, 0], minZeta: 0.3 },
    0,
    5,
  );
  const { hkl, position } = await backend.runtime.take(block.predicted);
  const random = new Random(0);
  const spots = Float64Array.from(position, (value, i) => value + (i % 3 < 2 ? 0.3 : 0.05) * random.normal());
  const model = modelParams(sweep.geometry);
  const evaluate = (raw) => {
    const [s0, origin, fast, slow] = [9, 12, 15, 18].map((at) => raw.slice(at, at + 3));
    // The other panels keep their coordinates on the first one's axes.
    const [first] = model.panels;
    const before = inverse(fromColumns(first.fast, first.slow, cross(first.fast, first.slow)));
    const carried = (vector) => apply(fromColumns(fast, slow, cross(fast, slow)), apply(before, vector));
    const panels = model.panels.map((panel) => ({
      ...panel,
      origin: add(origin, carried(subtract(panel.origin, first.origin))),
      fast: carried(panel.fast),
      slow: carried(panel.slow),
    }));
    const params = { model: { ...model, s0, panels }, scales: [1, 1, 1], robustness: Infinity, reject: Infinity };
    const inputs = {
      knots: Float64Array.from(raw.slice(0, 9)),
      spots,
      hkl,
      sigmas: spots.map(() => 1),
      segments: Int32Array.of(0, hkl.length / 3),
    };
    return backend.runtime.evaluate(normalEquationsEngine, params, inputs);
  };
  const { origin, fast, slow } = model.panels[0];
  const raw = [...mountedKnots(sweep), ...model.s0, ...origin, ...fast, ...slow];
  const { normals } = await evaluate(raw);
  for (let i = 0; i < raw.length; i++) {
    const chi2 = async (step) => (await evaluate(raw.with(i, raw[i] + step))).normals.at(-1);
    const slope = ((await chi2(1e-8)) - (await chi2(-1e-8))) / 2e-8;
    // On the scale of the terms: ζ in the weights moves a little too.
    expect(Math.abs(slope / 2 + normals[i * NORMAL_COLUMNS + 21])).toBeLessThan(
      1e-3 * Math.sqrt(normals[i * NORMAL_COLUMNS + i] * normals.at(-1)),
    );
  }
});

describeWithData('real spot lists', () => {
  test('a DNA complex gets the stored cell', async () => {
    const { imported_geometry: header, refined_geometry: refined } = readReference('diffraction/sweep_spots_dna');
    const geometry = geometryOf(0, 9);
    geometry.detector = flatDetector({
      ...geometry.detector.panels[0],
      width: 2463,
      height: 2527,
      origin: header.origin_mm,
      gain: 1,
    });
    geometry.beam.wavelength = header.wavelength_A;
    geometry.scan.step = 0.2;
    const rows = readTable('diffraction/sweep_spots_dna/spots.csv').map((row) => [
      row.x_px,
      row.y_px,
      row.z_frame,
      row.counts,
    ]);
    const { lattice } = await indexSweeps(backend.runtime, [geometry], [listOf(rows)]);
    expect(lattice.symbol).toBe('tP');
    closeCell(lattice.cell, refined.cell, 0.005);
  });

  test('every lysozyme still indexes as many spots as the published answer', async () => {
    const { files, cell } = readReference('diffraction/still_spots_lysozyme');
    const lists = Object.keys(files).map((name) =>
      readFileSync(dataPath('diffraction/still_spots_lysozyme', name), 'utf8')
        .trim()
        .split('\n')
        .slice(1)
        .map((line) => line.trim().split(/\s+/).map(Number)),
    );
    const lattices = await orientKnownCell(backend.runtime, basisOfCell(cell), lists);
    Object.values(files).forEach((published, n) => {
      const indexed = lists[n].filter((p) =>
        apply(lattices[n].basis, p).every((h) => Math.abs(h - Math.round(h)) < 0.2),
      ).length;
      expect(indexed).toBeGreaterThanOrEqual(published.n_within_0_2_of_integer_hkl);
      expect(Math.abs(lattices[n].indexed - indexed)).toBeLessThan(2);
    });
  });
});
