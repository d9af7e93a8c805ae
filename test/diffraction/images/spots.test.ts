// The spot finder against a naive one, and on spots whose places are known.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { noisyFrames } from '#dist/conformance/cases/images.js';
import { findSpots } from '#dist/diffraction/images/find-spots.js';
import { readSquares } from '#dist/diffraction/images/frames.js';
import { MASKED, SATURATED } from '#dist/diffraction/images/sweep.js';
import { Random } from '#dist/numeric/random.js';
import { useRuntime } from '../../support/runtime.js';
import { close, contextOf, exposed, plainGeometry, sweepOf } from './support.js';

const backend = useRuntime();
const find = (sweep, options) => findSpots(contextOf(backend.runtime), sweep, options);

/** The dispersion test in big integers, a flood fill, and moments taken directly. */
function naiveSpots(pixels, { width, height, gain }, joinFrames) {
  const at = (x, y, z) =>
    x >= 0 && x < width && y >= 0 && y < height ? (pixels[(z * height + y) * width + x] ?? -1) : -1;
  const usable = (value) => value >= 0 && value !== SATURATED;
  const position = (i) => [i % width, Math.floor(i / width) % height, Math.floor(i / width / height)];
  const strong = Array.from(pixels, (value, i) => {
    const [x, y, z] = position(i);
    let [n, sum, squares] = [0, 0, 0n];
    for (let k = 0; k < 49; k++) {
      const other = at(x - 3 + (k % 7), y - 3 + Math.floor(k / 7), z);
      if (usable(other))
        [n, sum, squares] = [n + 1, sum + Math.min(other, 2 ** 24), squares + BigInt(Math.min(other, 2 ** 24) ** 2)];
    }
    const dispersed =
      Number(BigInt(n) * squares - BigInt(sum) ** 2n) > gain * sum * (n - 1 + 6 * Math.sqrt(2 * (n - 1)));
    return usable(value) && n >= 2 && dispersed && n * Math.min(value, 2 ** 24) - sum > 3 * Math.sqrt(gain * sum * n);
  });
  const spots = [];
  for (let first = strong.indexOf(true); first >= 0; first = strong.indexOf(true, first)) {
    const members = new Set([first]);
    for (const i of members) {
      strong[i] = false;
      const [x, y] = position(i);
      const steps = [
        x > 0 && -1,
        x + 1 < width && 1,
        y > 0 && -width,
        y + 1 < height && width,
        joinFrames && -width * height,
        joinFrames && width * height,
      ];
      for (const step of steps) if (step && strong[i + step]) members.add(i + step);
    }
    const mean = (of) =>
      [...members].reduce((sum, i) => sum + Math.min(pixels[i], 2 ** 22) * of(position(i)), 0) /
      [...members].reduce((sum, i) => sum + Math.min(pixels[i], 2 ** 22), 0);
    const centre = [0, 1, 2].map((axis) => mean((p) => p[axis]));
    const along = (axis) => [...members].map((i) => position(i)[axis]);
    spots.push({
      numbers: [
        ...centre.map((value) => value + 0.5),
        ...centre.map((value, axis) => mean((p) => (p[axis] - value) ** 2)),
      ],
      box: [0, 1, 2].flatMap((axis) => [Math.min(...along(axis)), Math.max(...along(axis)) + 1]),
      counts: [...members].reduce((sum, i) => sum + pixels[i], 0),
      members: [...members].sort((a, b) => a - b).flatMap((i) => [...position(i), pixels[i]]),
    });
  }
  return spots.filter(({ members }) => members.length >= 4 * 2);
}

test('spots are those of a naive finder, for any size of batch', async () => {
  let found = 0;
  const sizes = fc.record(
    {
      width: fc.integer({ min: 1, max: 45 }),
      height: fc.integer({ min: 1, max: 30 }),
      frames: fc.integer({ min: 1, max: 6 }),
    },
    { noNullPrototype: true },
  );
  const property = fc.asyncProperty(
    sizes,
    fc.constantFrom(0.05, 4, 8100, 1e6),
    fc.constantFrom(1, 2.5),
    fc.constantFrom(0, 0.1, 0.1),
    fc.nat(),
    async (size, level, gain, step, seed) => {
      const geometry = plainGeometry({ ...size, scan: { step } });
      geometry.detector.gain = gain;
      const pixels = noisyFrames(new Random(seed), size, level);
      const options = { minPixels: 2, maxPeakOffset: 1000, gatherPixels: true };
      const spots = await find(sweepOf(geometry, pixels), options);
      const expected = naiveSpots(pixels, geometry.detector, step !== 0);
      expect([...spots.gathered.pixels]).toEqual(expected.flatMap(({ members }) => members));
      expect([...spots.box]).toEqual(expected.flatMap(({ box }) => box));
      expect([...spots.counts]).toEqual(expected.map(({ counts }) => counts));
      expected.forEach(({ numbers }, i) =>
        expect(['x', 'y', 'z', 'varianceX', 'varianceY', 'varianceZ'].map((name) => spots[name][i])).toEqual(
          close(numbers, 9),
        ),
      );
      for (const batchSize of [1, 2])
        expect(await find(sweepOf(geometry, pixels), { ...options, batchSize })).toEqual(spots);
      found += spots.count;
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 40 });
  expect(found).toBeGreaterThan(100);
  expect(await backend.runtime.arraysHeld()).toBe(0);
});

test('arms that meet only in a later batch become one spot, and a skipped frame parts them', async () => {
  const pixels = new Int32Array(20 * 20 * 4);
  const light = (x, z) => (pixels[(z * 20 + 10) * 20 + x] = 100);
  for (const z of [0, 1, 2]) [8, 10].forEach((x) => light(x, z));
  [8, 9, 10].forEach((x) => light(x, 3));
  const sweep = sweepOf(plainGeometry({ width: 20, height: 20 }), pixels);
  for (const batchSize of [1, 2, 3, 4]) expect([...(await find(sweep, { batchSize })).pixels]).toEqual([9]);
  expect([...(await find(sweep, { frames: [0, 1, 3], minPixels: 1 })).pixels]).toEqual([2, 2, 3]);
});

const SIZE = { width: 240, height: 240, distance: 45 };
const spacingAt = (x, y) => 1 / (2 * Math.sin(Math.atan((0.172 * Math.hypot(x - 120, y - 120)) / 45) / 2));
const peak = (x, y, [u, v], counts) =>
  (counts / (2 * Math.PI * 0.64)) * Math.exp(-((x - u) ** 2 + (y - v) ** 2) / 1.28);

test('the adaptive finder keeps the spots that stand on a powder ring, but not the ring', async () => {
  const places = [
    [60.3, 70.6],
    [150.8, 130.2],
    [120.5, 30.5],
  ];
  const ring = (x, y) => 60 * Math.exp(-((Math.hypot(x - 120, y - 120) - 90) ** 2) / 1.5);
  const pixels = exposed(
    new Random(1),
    SIZE,
    1,
    (x, y) => 2 + ring(x, y) + places.reduce((sum, place) => sum + peak(x, y, place, 3000), 0),
  );
  const sweep = sweepOf(plainGeometry(SIZE), pixels);
  const options = { maxPeakOffset: 100 };
  expect((await find(sweep, options)).pixels.reduce((a, b) => a + b)).toBeGreaterThan(300);
  const { x, y, rings } = await find(sweep, { ...options, finder: 'adaptive' });
  expect([...x].flatMap((u, i) => [u, y[i]])).toEqual(close([places[2], places[0], places[1]].flat(), 0));
  const flat = [...rings.background.slice(3, 22)];
  expect(flat.reduce((a, b) => a + b) / flat.length).toBeCloseTo(2, 1);
  expect(Math.max(...rings.profile.slice(5, 22))).toBeGreaterThan(4);
});

test('grains on ice rings are flagged, and the same number at random are not', async () => {
  const random = new Random(2);
  const onIce = (x, y) => [3.895, 3.661, 2.667].some((spacing) => Math.abs(1 / spacingAt(x, y) - 1 / spacing) < 0.0015);
  const spotsWith = (chance) => {
    const pixels = new Int32Array(240 * 240 * 20).map((_, i) =>
      random.uniform() < chance((i % 240) + 0.5, (Math.floor(i / 240) % 240) + 0.5) ? 50 : 0,
    );
    return find(sweepOf(plainGeometry({ ...SIZE, scan: { step: 0 } }), pixels), { minPixels: 1 });
  };
  const icy = await spotsWith((x, y) => (onIce(x, y) ? 0.02 : 0.001));
  expect(icy.iceRings).toEqual([3.895, 3.661, 2.667]);
  expect([...icy.ice].filter((flag, i) => !flag && onIce(icy.x[i], icy.y[i])).length).toBeLessThan(3);
  expect((await spotsWith(() => 0.002)).iceRings).toEqual([]);
});

test('squares come back from their frames, masked beyond the edge', async () => {
  const sweep = sweepOf(
    plainGeometry({ width: 4, height: 3 }),
    Int32Array.from({ length: 36 }, (_, i) => i),
  );
  const squares = await readSquares(
    backend.runtime,
    sweep,
    [
      { x: 1.5, y: 1.2, frame: 2 },
      { x: 3, y: 0, frame: 0 },
    ],
    1,
  );
  expect([...squares]).toEqual([
    24,
    25,
    26,
    28,
    29,
    30,
    32,
    33,
    34,
    MASKED,
    MASKED,
    MASKED,
    2,
    3,
    MASKED,
    6,
    7,
    MASKED,
  ]);
});
