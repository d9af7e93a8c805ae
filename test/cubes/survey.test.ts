// What survey teams give and take: masks, regions and weights; names, masses and angles; injection and the report.
import { beforeAll, expect, test } from 'vitest';
import { CHANNEL, fitsFile, PIXEL } from '../support/sky.js';
import { useRuntime } from '../support/runtime';
import { expectTruth, imageOf, noiseSky, search, sourceAt } from './support';

const backend = useRuntime(1);
const HI = 1420405751.768;
const C = 299_792.458;

let sky, found, disc;
beforeAll(async () => {
  sky = noiseSky(4)
    .blob([18, 20, 30], { peak: 8, width: 10 })
    .disc([40, 40, 85], { peak: 20, scale: 3, halfWidth: 20, angle: 60 });
  found = await search(sky, { cubelets: 'all' });
  disc = sourceAt(found.catalogue, sky.truth[1]);
});

test('a galaxy has the name, flux, mass, column density and angle of the textbook', async () => {
  const [, hours, minutes, seconds] = /^J(\d\d)(\d\d)([\d.]+)-2959\d\d\.\d$/.exec(disc.name).map(Number);
  expect(15 * (hours + minutes / 60 + seconds / 3600)).toBeCloseTo(disc.ra, 3);
  const stretch = HI / disc.frequency;
  expect(found.velocityConvention).toBe('optical');
  expect(disc.fluxKms / ((disc.flux * C * stretch ** 2) / HI)).toBeCloseTo(1, 4);
  expect(disc.distance / ((C * (stretch - 1)) / 70)).toBeCloseTo(1.01, 2);
  expect(disc.hiMass / ((2.356e5 * disc.distance ** 2 * disc.fluxKms) / stretch ** 2)).toBeCloseTo(1, 2);
  const { values } = await imageOf(backend.runtime, found.files[`cubelets/${disc.id}_moment0.fits`]);
  expect(disc.columnDensity / ((2.33e20 * stretch ** 4 * Math.max(...values)) / (4 * 3600 * PIXEL) ** 2)).toBeCloseTo(
    1,
    2,
  );
  // The higher channels approach, and east is towards −x.
  expect(Math.abs(disc.kinematicAngle - 240)).toBeLessThan(6);
});

test('the position-velocity diagram runs along the rotation', async () => {
  const { values, size } = await imageOf(backend.runtime, found.files[`cubelets/${disc.id}_pv.fits`]);
  const peakChannelAt = (offset) => {
    const column = [...values].filter((_, i) => i % size[0] === (size[0] >> 1) + offset);
    return column.indexOf(Math.max(...column));
  };
  expect(Math.abs(peakChannelAt(6) - peakChannelAt(-6) - 38)).toBeLessThan(5);
});

test('the report has sky axes, and four pictures of each source', () => {
  const page = Buffer.from(found.files['report.html']).toString();
  expect(page).toContain('Right ascension');
  for (const title of ['Moment 1', 'Spectrum', 'Position-velocity diagram'])
    expect(page.split(title).length).toBeGreaterThan(2);
});

test("a search's own mask gives its fluxes again, and a part of it leaves the rest to be found", async () => {
  const again = await search(sky, { mask: 'mask.fits' }, { 'mask.fits': found.files['mask.fits'] });
  expect(again.catalogue.map(({ id, flux }) => [id, flux])).toEqual(found.catalogue.map(({ id, flux }) => [id, flux]));
  const { values } = await imageOf(backend.runtime, found.files['mask.fits']);
  const part = fitsFile(
    values.map((id) => 7 * (id === disc.id)),
    sky.size,
  );
  const added = await search(sky, { mask: 'mask.fits', maskUse: 'add' }, { 'mask.fits': part });
  expectTruth(added, sky);
  expect(added.catalogue.map(({ id }) => id)).toEqual([7, 8]);
});

test("a region's sources keep the coordinates of the whole cube", async () => {
  const inRegion = await search(sky, { region: [15, 63, 14, 63, 50, 127] });
  expectTruth(inRegion, { truth: sky.truth.slice(1) });
  expect(Math.abs(inRegion.catalogue[0].frequency - disc.frequency)).toBeLessThan(CHANNEL);
});

test('an image of weights does what a cube of noise levels does', async () => {
  const levelAt = (i) => (i % 64 < 30 ? 4 : 1);
  const uneven = Object.assign(sky.copy(), { values: sky.values.map((value, i) => value * levelAt(i)) });
  const weights = fitsFile(
    new Float32Array(64 * 64).map((_, i) => levelAt(i) ** -2),
    [64, 64],
  );
  const noise = fitsFile(
    sky.values.map((_, i) => levelAt(i)),
    sky.size,
  );
  const weighted = await search(uneven, { weights: 'weights.fits' }, { 'weights.fits': weights });
  expect(weighted.catalogue).toEqual(
    (await search(uneven, { noise: 'noise.fits' }, { 'noise.fits': noise })).catalogue,
  );
  expect(weighted.catalogue[0].rms / found.catalogue[0].rms).toBeCloseTo(4, 0);
});

test('injection finds the strong and misses the faint, and leaves the catalogue as it was', async () => {
  const { injection, catalogue } = await search(sky, { inject: 10, injectSnr: [1.5, 40] });
  expect(catalogue).toEqual(found.catalogue);
  expect(injection.injected).toBe(10);
  const filled = injection.bins.filter(({ injected }) => injected > 0);
  expect([filled[0].completeness, filled.at(-1).completeness]).toEqual([0, 1]);
  expect(Math.abs(filled.at(-1).fluxRatio - 1)).toBeLessThan(0.2);
});
