import { expect, test } from 'vitest';
import { prescan } from '#dist/diffraction/images/prescan/prescan.js';
import { SATURATED } from '#dist/diffraction/images/sweep.js';
import { Random } from '#dist/numeric/random.js';
import { useRuntime } from '../../support/runtime.js';
import { contextOf, exposed, plainGeometry, sweepOf } from './support.js';

const backend = useRuntime();
const SIZE = { width: 210, height: 170 };
const BEAM = [97.3, 91.6];
const radius = (x, y) => Math.hypot(x - BEAM[0], y - BEAM[1]);
const water = (x, y) => (y > 40 && y < 46 ? -1 : 3 + 8 * Math.exp(-(((radius(x, y) - 55) / 12) ** 2)));
/** How far outside a beam stop that is off centre, and its arm. */
const fromStop = (x, y) =>
  Math.min(Math.hypot(x - BEAM[0] - 2, y - BEAM[1]) - 12, x < BEAM[0] ? Math.abs(y - BEAM[1]) - 3 : Infinity);

function scan(pixels, { beam = BEAM, step = 5, ...rest } = {}) {
  const geometry = plainGeometry({ ...SIZE, beam, distance: 300, scan: { step } });
  return prescan(contextOf(backend.runtime), { ...sweepOf(geometry, pixels), ...rest });
}
const offBy = ({ x, y }) => Math.hypot(x - BEAM[0], y - BEAM[1]);

test('a clean sweep gets no mask', async () => {
  const found = await scan(exposed(new Random(1), SIZE, 6, water));
  expect([found.hotPixels, found.shadowPixels]).toEqual([0, 0]);
  expect(offBy(found.beamCentres[0])).toBeLessThan(0.3);
  expect(await backend.runtime.arraysHeld()).toBe(0);
});

test.each([[BEAM], [[107, 92]], [[30, 150]]])(
  'the shadow and the beam are found when the header says %j',
  async (beam) => {
    const found = await scan(
      exposed(new Random(2), SIZE, 6, (x, y) => (fromStop(x, y) < 0 ? 0.1 : water(x, y))),
      { beam },
    );
    expect(found.beamCentres.map(({ method }) => method)).toEqual(['background', 'symmetry']);
    expect(offBy(found.beamCentres[0])).toBeLessThan(0.4);
    expect(offBy(found.beamCentres[1])).toBeLessThan(1.5);
    const wrong = found.sweep.mask.filter((masked, i) => {
      const outside = fromStop((i % SIZE.width) + 0.5, Math.floor(i / SIZE.width) + 0.5);
      return masked ? outside > 4.5 : outside < 0;
    });
    expect(wrong).toHaveLength(0);
  },
);

test('hot pixels are masked, but not a reflection that lasts through a short sweep', async () => {
  const pixels = exposed(
    new Random(3),
    SIZE,
    8,
    (x, y) => water(x, y) + 300 * Math.exp(-((x - 150) ** 2 + (y - 30) ** 2) / 2),
  );
  const hot = [5, 3000, 20_000];
  for (let frame = 0; frame < 8; frame++)
    hot.forEach((place, i) => (pixels[frame * SIZE.width * SIZE.height + place] = [60, 5000, SATURATED][i]));
  const { sweep } = await scan(pixels, { step: 0.1 });
  expect([...sweep.mask.keys()].filter((place) => sweep.mask[place])).toEqual(hot);
});

test('a background that is flat, or absent, gives no centre and no mask', async () => {
  for (const level of [0, 5]) {
    const found = await scan(
      exposed(new Random(4), SIZE, 2, () => level),
      { unknown: ['distance'] },
    );
    expect(found.shadowPixels).toBe(0);
    expect(found.beamCentres.filter(({ uncertainty }) => uncertainty < 3)).toEqual([]);
  }
});

test("a CCD's gain comes from its noise", async () => {
  const pixels = exposed(new Random(5), SIZE, 1, () => 80).map((photons) => Math.round(2.4 * photons));
  expect((await scan(pixels, { gainKnown: false })).sweep.detector.gain).toBeCloseTo(2.4, 1);
});
