// Recognises the powder rings of hexagonal ice in a list of spots.
import { ringGeometry, type Instrument } from './rings.js';
import type { Spots } from './spot-list.js';

/** The strong rings' spacings in Å at 100 K (a = 4.497 Å, c = 7.321 Å). */
export const ICE_RINGS = [
  3.895, 3.661, 3.438, 2.667, 2.249, 2.068, 1.947, 1.916, 1.882, 1.719, 1.522, 1.472, 1.443, 1.367, 1.298,
];
/** In 1/Å. With the share below, it allows for a ring's own width and a header that is slightly off. */
const HALF_WIDTH = 0.001;
const RELATIVE_HALF_WIDTH = 0.004;

/** 1/d in 1/Å at each position on the detector. */
export function inverseSpacings(instrument: Instrument, x: ArrayLike<number>, y: ArrayLike<number>): Float64Array {
  const { panels } = ringGeometry(instrument);
  const inverse = new Float64Array(x.length);
  for (let i = 0; i < inverse.length; i++) {
    const { origin, fast, slow } =
      panels.find(({ left, top, right, bottom }) => x[i] >= left && x[i] < right && y[i] >= top && y[i] < bottom) ??
      panels[0];
    const u = origin[0] + x[i] * fast[0] + y[i] * slow[0];
    const v = origin[1] + x[i] * fast[1] + y[i] * slow[1];
    const along = origin[2] + x[i] * fast[2] + y[i] * slow[2];
    inverse[i] =
      Math.sqrt(Math.max(0, 2 - (2 * along) / Math.sqrt(u * u + v * v + along * along))) / instrument.beam.wavelength;
  }
  return inverse;
}

/** Steps of 1/d up to 1/Å. */
const STEPS = 8192;

/** For each step, the ring that it is on, counted from 1, or that it is beside, counted from −1. */
function iceBands(): Int8Array {
  const bands = new Int8Array(STEPS);
  for (const [widths, sign] of [
    [3, -1],
    [1, 1],
  ]) {
    ICE_RINGS.forEach((spacing, i) => {
      const half = widths * (HALF_WIDTH + RELATIVE_HALF_WIDTH / spacing);
      bands.fill(sign * (i + 1), Math.round(STEPS * (1 / spacing - half)), Math.round(STEPS * (1 / spacing + half)));
    });
  }
  return bands;
}

/** How many of `bands` are on and beside each ring. */
function tally(bands: Int8Array): { on: number; beside: number }[] {
  const counts = new Int32Array(256);
  for (let i = 0; i < bands.length; i++) counts[128 + bands[i]]++;
  return ICE_RINGS.map((_, i) => ({ on: counts[129 + i], beside: counts[127 - i] }));
}

/**
 * Flags the spots on every ring that holds clearly more of them than the bands beside it, and gives those rings'
 * spacings. A crystal's own reflections can crowd one band, so a single such ring is not taken for ice.
 */
export function flagIceRings(instrument: Instrument, spots: Spots): number[] {
  const [bands, inverse] = [iceBands(), inverseSpacings(instrument, spots.x, spots.y)];
  const bandOf = new Int8Array(spots.count);
  for (let i = 0; i < bandOf.length; i++) bandOf[i] = inverse[i] < 1 ? bands[Math.floor(inverse[i] * STEPS)] : 0;
  const widths = tally(bands);
  const icy = tally(bandOf).map(({ on, beside }, i) => {
    const share = widths[i].on / widths[i].beside;
    const expected = (beside + 1) * share;
    return on > 1.5 * expected + 4 * Math.sqrt(expected * (1 + share)) + 3;
  });
  if (icy.filter(Boolean).length < 2) return [];
  bandOf.forEach((band, i) => (spots.ice[i] = Number(band > 0 && icy[band - 1])));
  return ICE_RINGS.filter((_, i) => icy[i]);
}
