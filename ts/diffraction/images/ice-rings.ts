// Recognises the powder rings of hexagonal ice in a list of spots.
import type { SweepGeometry } from '../experiment.js';
import type { Spots } from './spot-list.js';

/** The strong rings' spacings in Å at 100 K (a = 4.497 Å, c = 7.321 Å). */
export const ICE_RINGS = [
  3.895, 3.661, 3.438, 2.667, 2.249, 2.068, 1.947, 1.916, 1.882, 1.719, 1.522, 1.472, 1.443, 1.367, 1.298,
];
/** In 1/Å. With the share below, it allows for a ring's own width and a header that is slightly off. */
const HALF_WIDTH = 0.001;
const RELATIVE_HALF_WIDTH = 0.004;

/** 1/d in 1/Å at each position on the detector. */
export function inverseSpacings(
  { detector, beam }: Pick<SweepGeometry, 'detector' | 'beam'>,
  x: ArrayLike<number>,
  y: ArrayLike<number>,
): Float64Array {
  const { origin, fast, slow, pixelSize } = detector;
  return new Float64Array(x.length).map((_, i) => {
    let along = 0;
    let squared = 0;
    for (let k = 0; k < 3; k++) {
      const position = origin[k] + x[i] * pixelSize[0] * fast[k] + y[i] * pixelSize[1] * slow[k];
      along += position * beam.direction[k];
      squared += position * position;
    }
    return Math.sqrt(Math.max(0, 2 - (2 * along) / Math.sqrt(squared))) / beam.wavelength;
  });
}

/**
 * Flags the spots on every ring that holds clearly more of them than the bands beside it, and gives those rings'
 * spacings. A crystal's own reflections can crowd one band, so a single such ring is not taken for ice.
 */
export function flagIceRings(geometry: Pick<SweepGeometry, 'detector' | 'beam'>, spots: Spots): number[] {
  const rings = ICE_RINGS.map((spacing) => ({
    spacing,
    centre: 1 / spacing,
    half: HALF_WIDTH + RELATIVE_HALF_WIDTH / spacing,
    on: 0,
    beside: 0,
  }));
  // The ring that each small step of 1/d is on (from 1) or beside (from −1).
  const STEPS = 8192;
  const bands = new Int8Array(STEPS).map((_, step) => {
    const within = (widths: number): number =>
      1 + rings.findIndex(({ centre, half }) => Math.abs((step + 0.5) / STEPS - centre) < widths * half);
    return within(1) || -within(3);
  });
  const bandOf = Int8Array.from(
    inverseSpacings(geometry, spots.x, spots.y),
    (s) => bands.at(Math.floor(s * STEPS)) ?? 0,
  );
  for (const band of bandOf) if (band) rings[Math.abs(band) - 1][band > 0 ? 'on' : 'beside']++;
  const steps = (band: number): number => bands.reduce((sum, other) => sum + Number(other === band), 0);
  const icy = rings.map(({ on, beside }, i) => {
    const share = steps(i + 1) / Math.max(1, steps(-i - 1));
    const expected = (beside + 1) * share;
    return on > 1.5 * expected + 4 * Math.sqrt(expected * (1 + share)) + 3;
  });
  if (icy.filter(Boolean).length < 2) return [];
  bandOf.forEach((band, i) => (spots.ice[i] = Number(band > 0 && icy[band - 1])));
  return ICE_RINGS.filter((_, i) => icy[i]);
}
