// `spots` and `azint` through their exported functions.
import { expect, test } from 'vitest';
import { azint, memoryFileSystem, spots } from '#dist/index.js';
import { Random } from '#dist/numeric/random.js';
import { dataPath, describeWithData, readTable } from '../../support/data.js';
import { useRuntime } from '../../support/runtime.js';
import { close, exposed, plainGeometry, writeFrames } from './support.js';

const backend = useRuntime();
const [WIDTH, HEIGHT, BEAM] = [150, 90, [40.2, 51.7]];
const ON_ONE_THREAD = { backend: 'wasm', threads: 1 };

function rowsOf(bytes) {
  const [names, ...rows] = new TextDecoder()
    .decode(bytes)
    .trimEnd()
    .split('\n')
    .map((line) => line.split(','));
  return rows.map((row) =>
    Object.fromEntries(
      names.map((name, i) => [name, row[i] === '' ? NaN : name === 'region' ? row[i] : Number(row[i])]),
    ),
  );
}

async function onFrames(pixels, more = {}) {
  const geometry = plainGeometry({ width: WIDTH, height: HEIGHT, beam: BEAM, distance: 30 });
  const files = [
    ...(await writeFrames(backend.runtime, 'cbf', geometry, pixels)),
    ...Object.entries(more).map(([name, text]) => [name, new TextEncoder().encode(text)]),
  ];
  return { images: ['images'], fileSystem: memoryFileSystem(files), ...ON_ONE_THREAD };
}

/** Each pixel's 2θ and azimuth in degrees, and its corrections. */
const angles = Array.from({ length: WIDTH * HEIGHT }, (_, i) => {
  const [x, y] = [0.172 * ((i % WIDTH) + 0.5 - BEAM[0]), 0.172 * (Math.floor(i / WIDTH) + 0.5 - BEAM[1])];
  const [twoTheta, azimuth] = [Math.atan(Math.hypot(x, y) / 30), Math.atan2(y, x)];
  const polarisation = 0.5 * (1 + Math.cos(twoTheta) ** 2 - 0.98 * Math.cos(2 * azimuth) * Math.sin(twoTheta) ** 2);
  return {
    twoTheta: (180 / Math.PI) * twoTheta,
    azimuth: (180 / Math.PI) * azimuth,
    correction: Math.cos(twoTheta) ** 3 * polarisation,
  };
});
const noisy = exposed(new Random(1), { width: WIDTH, height: HEIGHT }, 2, (x, y, frame) =>
  Math.floor(x) === 70 + frame ? -1 : 20 + y,
);

test.each([1, 7, 360])('a profile in %i sectors is the naive sum', async (sectors) => {
  const { files } = await azint({
    ...(await onFrames(noisy)),
    bins: 11,
    range: [3, 25],
    sectors,
    azimuthRange: [-100, 180],
    perFrame: true,
  });
  const expected = Array.from({ length: 11 * sectors }, () => [0, 0, 0]);
  noisy.forEach((value, i) => {
    const { twoTheta, azimuth, correction } = angles[i % angles.length];
    if (value < 0 || twoTheta < 3 || twoTheta >= 25 || azimuth < -100) return;
    const bin = expected[11 * Math.floor(((azimuth + 100) / 280) * sectors) + Math.floor((twoTheta - 3) / 2)];
    [1, value, correction].forEach((term, k) => (bin[k] += term));
  });
  const rows = rowsOf(files['profile.csv']);
  expect(rows.map((row) => [row.n_pixels, row.sum_counts])).toEqual(expected.map((bin) => bin.slice(0, 2)));
  expect(rows.map((row) => row.mean_solid_angle_polarization || 0)).toEqual(
    close(
      expected.map(([, counts, weight]) => counts / weight || 0),
      3,
    ),
  );
  const frames = [1, 2].map((n) => rowsOf(files[`frames/profile_1_0000${n}.csv`]));
  expect(rows.map((row) => row.sum_counts)).toEqual(
    frames[0].map((row, i) => row.sum_counts + frames[1][i].sum_counts),
  );
});

test('regions may overlap, and their names stay text', async () => {
  const regions = [
    { name: '=1+1 <b>', type: 'box', x: [60, 80], y: [10, 30] },
    { type: 'circle', centre: [70, 25], radius: 9.3 },
    { type: 'azimuthal', twoTheta: [5, 12], azimuth: [150, -120] },
    ...Array(32).fill({ type: 'azimuthal', d: [3, 5] }),
  ];
  const spacing = (i) => 0.5 / Math.sin((angles[i].twoTheta * Math.PI) / 360);
  const holds = [
    (x, y) => x > 60 && x < 80 && y > 10 && y < 30,
    (x, y) => Math.hypot(x - 70, y - 25) <= 9.3,
    (x, y, i) =>
      angles[i].twoTheta >= 5 && angles[i].twoTheta < 12 && (angles[i].azimuth >= 150 || angles[i].azimuth < -120),
    ...Array(32).fill((x, y, i) => spacing(i) > 3 && spacing(i) < 5),
  ];
  const { files } = await azint({ ...(await onFrames(noisy, { 'r.json': JSON.stringify(regions) })), roi: 'r.json' });
  const expected = [0, 1].flatMap((frame) =>
    holds.map((inside) => {
      const values = noisy
        .subarray(frame * angles.length, (frame + 1) * angles.length)
        .filter((value, i) => value >= 0 && inside((i % WIDTH) + 0.5, Math.floor(i / WIDTH) + 0.5, i));
      return [values.reduce((a, b) => a + b), values.length, Math.max(...values)];
    }),
  );
  const rows = rowsOf(files['roi.csv']);
  expect(rows.map((row) => [row.sum_counts, row.n_pixels, row.maximum])).toEqual(expected);
  expect(rows[0].region).toBe("'=1+1 <b>");
  expect(new TextDecoder().decode(files['report.html'])).not.toContain('1 <b>');
  const misspelt = await onFrames(noisy, { 'r.json': '[{"type": "circle", "centre": [1, 2], "radius": "3"}]' });
  await expect(azint({ ...misspelt, roi: 'r.json' })).rejects.toThrow(/^r.json: region 1, radius: /);
});

test('spots.csv has a spot where it was put', async () => {
  const pixels = exposed(
    new Random(2),
    { width: WIDTH, height: HEIGHT },
    3,
    (x, y, frame) => 1 + 2000 * Math.exp(-((x - 100.3) ** 2) - (y - 20.8) ** 2 - (frame - 1) ** 2),
  );
  const { result, files } = await spots({ ...(await onFrames(pixels)), pixels: true });
  const [spot] = rowsOf(files['spots.csv']);
  expect([result.spots, result.sweeps[0].spotsPerFrame]).toEqual([1, [0, 1, 0]]);
  expect([spot.x_px, spot.y_px, spot.z_frame]).toEqual(close([100.3, 20.8, 1.5], 0.5));
  expect(spot.d_angstrom).toBeCloseTo(
    0.5 / Math.sin(Math.atan((0.172 * Math.hypot(100.3 - BEAM[0], 20.8 - BEAM[1])) / 30) / 2),
    2,
  );
  expect(rowsOf(files['pixels.csv']).reduce((sum, row) => sum + row.counts, 0)).toBe(spot.counts);
});

describeWithData('CeO2 powder rings', () => {
  const folder = dataPath('diffraction/powder_ceo2');
  const calibrated = { images: [folder], poni: `${folder}/CeO2_Pilatus1M.poni`, flip: 'vertical', ...ON_ONE_THREAD };

  test("the three profiles are pyFAI's", async () => {
    const rows = rowsOf(
      (await azint({ ...calibrated, bins: 1500, range: [0, 30], polarisation: 0.995 })).files['profile.csv'],
    );
    const reference = readTable('diffraction/powder_ceo2/pyfai_profile.csv');
    expect(rows.map((row) => row.n_pixels)).toEqual(reference.map((row) => row.n_pixels));
    for (const name of ['mean_uncorrected', 'mean_solid_angle', 'mean_solid_angle_polarization']) {
      expect(
        Math.max(...reference.map((row, i) => (row.n_pixels < 100 ? 0 : Math.abs(rows[i][name] / row[name] - 1)))),
      ).toBeLessThan(1e-5);
    }
  });

  test("the rings give the calibration's beam centre, from a start 48 pixels off", async () => {
    const [x, y] = (await azint(calibrated)).result.sweeps[0].beamCentre;
    const [u, v] = (await azint({ ...calibrated, beamCentre: [450, 500], findBeamCentre: true })).result.sweeps[0]
      .beamCentre;
    expect(Math.hypot(u - x, v - y)).toBeLessThan(1);
  });
});
