// Cubes with the troubles of real ones, each for two seeds at two strengths.
import { describe, expect, test } from 'vitest';
import { CHANNEL } from '../support/sky.js';
import { useRuntime } from '../support/runtime';
import { expectTruth, imageOf, noiseSky, search, sourceAt } from './support';

const backend = useRuntime(1);

const withGalaxies = (sky) =>
  sky.blob([18, 20, 34], { peak: 6, width: 12 }).disc([44, 24, 90], { peak: 6, scale: 2, halfWidth: 14 });
const wave = (amplitude) => (z) => amplitude * Math.sin((2 * Math.PI * z) / 45);

/** Each takes a sky of noise and a strength. */
const CASES = {
  'an absorption line': (sky, k) => withGalaxies(sky).blob([44, 48, 50], { peak: -6 * k * k, width: 12 }),
  'a bright line beside as deep a one': (sky, k) =>
    sky.blob([18, 18, 80], { peak: 40 * k, width: 12 }).blob([46, 46, 45], { peak: -40 * k, width: 12 }),
  'a negative continuum': (sky, k) =>
    withGalaxies(sky)
      .point([44, 48], () => -k)
      .point([18, 48], () => -k),
  'a continuum, level and sloping': (sky, k) =>
    withGalaxies(sky)
      .point([44, 48], () => 2 * k)
      .point([18, 48], (z) => 2 * k * (z / 64 - 1)),
  'a galaxy on a continuum': (sky, k) =>
    sky.blob([32, 32, 64], { peak: 7, width: 12 }).point([32, 32], () => 0.7 * k * k),
  'an offset': (sky, k) => withGalaxies(sky).everywhere(() => 0.3 * k),
  'a ripple': (sky, k) => withGalaxies(sky).everywhere(wave(0.25 * k)),
  'a ripple on a point source': (sky, k) => withGalaxies(sky).point([44, 48], wave(k)),
  'stripes in three channels': (sky, k) => withGalaxies(sky).stripes([58, 60], 3 * k),
  "the Milky Way's emission": (sky, k) => withGalaxies(sky).foreground(60, 4 * k, k, 2.5),
  'a correction for the primary beam': (sky, k) => sky.blob([32, 32, 64], { peak: 3 + k, width: 12 }).primaryBeam(),
  'Hanning smoothing': (sky) => withGalaxies(sky).hanning(),
  'a pair in velocity': (sky, k) =>
    [34, 94].reduce((each, z) => each.blob([32, 32, z], { peak: 10 * k, width: 8 }), sky),
  'a pair on the sky': (sky, k) =>
    [24, 40].reduce((each, x) => each.blob([x, 32, 64], { peak: 8 * k, width: 12 }), sky),
  'a dwarf in the box of a giant': (sky, k) =>
    sky
      .disc([32, 32, 64], { peak: 30 * k, scale: 5, halfWidth: 40, flattening: 0.7 })
      .blob([14, 44, 100], { peak: 8, width: 5 }),
  'two faint horns': (sky, k) => sky.disc([32, 32, 64], { peak: 2.5 + k, scale: 3, halfWidth: 42, flattening: 0.3 }),
  'a faint, large disc': (sky, k) => sky.disc([32, 32, 64], { peak: 1.5 + k / 2, scale: 7, halfWidth: 35 }),
  'a galaxy that fills the band': (sky, k) =>
    sky.disc([32, 32, 64], { peak: 20 * k, scale: 4, halfWidth: 52, flattening: 0.3, dispersion: 3 }),
  'a line over nine tenths of the band': (sky, k) => sky.disc([32, 32, 64], { peak: 10 * k, scale: 2, halfWidth: 57 }),
  'a disc with an absorbed centre': (sky, k) =>
    sky.disc([32, 32, 64], { peak: 10, scale: 4, halfWidth: 30 }).blob([32, 32, 64], { peak: -25 * k, width: 12 }),
  'absorption within a wide line': (sky, k) =>
    sky.blob([32, 32, 64], { peak: 10, size: 3, width: 40 }).blob([32, 32, 64], { peak: -20 - 5 * k, width: 8 }),
  'a continuum too faint for one pixel': (sky, k) => withGalaxies(sky).point([44, 48], () => 0.4 + 0.1 * k),
  'nothing but noise': (sky) => sky,
};

describe.each([
  [1, 1],
  [2, 3],
])('with seed %i at strength %i', (seed, strength) => {
  test.each(Object.keys(CASES))('%s leaves the catalogue true', async (name) => {
    const sky = CASES[name](noiseSky(seed), strength);
    expectTruth(await search(sky), sky);
  });

  test("a face-on disc's mask is tight along its line, and gives its dispersion", async () => {
    const sky = noiseSky(seed).disc([32, 32, 64], { peak: 20 * strength, scale: 5, halfWidth: 1, flattening: 0.95 });
    const { catalogue, files } = await search(sky);
    expect([catalogue.length, catalogue[0].zMin > 52, catalogue[0].zMax < 76]).toEqual([1, true, true]);
    const { values } = await imageOf(backend.runtime, files['moment2.fits']);
    const inner = [...values].filter((_, i) => Math.hypot((i % 64) - 32, (i >> 6) - 32) < 7).sort((a, b) => a - b);
    expect(Math.abs(inner[inner.length >> 1] / CHANNEL - 2)).toBeLessThan(0.25);
  });
});

test('bad channels and offsets are named', async () => {
  const { badChannels, offset, warnings } = await search(
    noiseSky(1)
      .stripes([58, 60], 6)
      .everywhere(() => 0.5),
  );
  expect(badChannels).toHaveLength(1);
  expect([badChannels[0][0] <= 58, badChannels[0][1] >= 60, badChannels[0][1] - badChannels[0][0] < 12]).toEqual([
    true,
    true,
    true,
  ]);
  expect(offset).toBeCloseTo(5e-4, 4);
  expect(warnings.join()).toMatch(/interference.*offset/);
});

test("only a line that reaches the band's edge is flagged for it", async () => {
  const sky = noiseSky(1).blob([18, 18, 14], { peak: 30, width: 8 }).blob([46, 46, 125], { peak: 30, width: 8 });
  const { catalogue } = await search(sky);
  expect(sky.truth.map((galaxy) => sourceAt(catalogue, galaxy).flags)).toEqual([0, 2]);
});

test('the errors match the scatter, where channels are correlated', async () => {
  const sky = noiseSky(3, [128, 128, 240]).hanning();
  for (let n = 0; n < 100; n++) {
    const layer = Math.floor(n / 25);
    const place = [n % 5, Math.floor(n / 5) % 5].map((i) => 11 + 24 * i + 9.3 * (layer % 2));
    sky.blob([...place, 30.4 + 60 * layer], { peak: 5, width: 10 });
  }
  const { catalogue, correlatedChannels } = await search(sky);
  expect(correlatedChannels).toBeCloseTo(16 / 6, 0);
  const pairs = sky.truth.map((galaxy) => [{ ...galaxy, w50: galaxy.width }, sourceAt(catalogue, galaxy)]);
  for (const key of ['flux', 'x', 'y', 'z', 'w50', 'w20']) {
    const squares = pairs.map(([galaxy, source]) => ((source[key] - galaxy[key]) / source[`${key}Error`]) ** 2);
    // A hundred pulls give their width to 7%.
    expect(Math.abs(Math.sqrt(squares.reduce((a, b) => a + b) / pairs.length) - 1), key).toBeLessThan(0.22);
  }
});
