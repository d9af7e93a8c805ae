// Masses and column densities of optically thin neutral hydrogen, after Meyer et al. (2017), PASA 34, 52.
import { range, square, sum } from '../../numeric/linalg.js';
import { fluxScale } from '../fits/flux-scale.js';
import type { Cube } from '../fits/cube.js';
import { pixelArea } from '../fits/sky.js';
import { HI_FREQUENCY, SPEED_OF_LIGHT } from '../fits/spectral.js';

/** Solar masses for a flux of 1 Jy Hz at a luminosity distance of 1 Mpc. */
const MASS_PER_FLUX = 49.7;
/** Atoms per cm² for 1 Jy Hz per square arcsecond, at no redshift. */
const COLUMN_PER_BRIGHTNESS = 2.64e20;
/** A flat universe: Hubble's constant in m/s per Mpc, and the density of matter. */
const HUBBLE = 70_000;
const MATTER = 0.3;
/** Below this speed in m/s, a galaxy's own motion says as much as its distance does. */
const HUBBLE_FLOW_FROM = 300_000;

export const isHydrogen = (cube: Cube): boolean =>
  Math.abs((cube.spectral.restFrequency ?? 0) / HI_FREQUENCY - 1) < 1e-4 && fluxScale(cube, 0).unit === 'Jy Hz';

/** In Mpc. Undefined for a source too near for its redshift to give one. */
export function luminosityDistance(redshift: number): number | undefined {
  if (!(redshift * SPEED_OF_LIGHT > HUBBLE_FLOW_FROM)) return undefined;
  const steps = 64;
  const inverseRates = range(steps).map((i) => {
    const stretch = 1 + (redshift * (i + 0.5)) / steps;
    return 1 / Math.sqrt(MATTER * stretch * stretch * stretch + 1 - MATTER);
  });
  return ((1 + redshift) * SPEED_OF_LIGHT * redshift * sum(inverseRates)) / (HUBBLE * steps);
}

export const hydrogenMass = (flux: number, distance: number): number => MASS_PER_FLUX * square(distance) * flux;

/** What turns a pixel's sum along the band, at about a channel, into atoms per cm². */
export function columnDensityScale(cube: Cube, z: number): number {
  const stretch = 1 / cube.spectral.frequencyRatio(z)!;
  return (
    (COLUMN_PER_BRIGHTNESS * square(square(stretch)) * fluxScale(cube, z).factor) / (pixelArea(cube.sky) * square(3600))
  );
}
