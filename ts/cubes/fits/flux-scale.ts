// What turns the sums of a cube's values into fluxes.
import { square } from '../../numeric/linalg.js';
import { DEGREE } from '../../numeric/vec3.js';
import type { Cube } from './cube.js';
import { pixelArea } from './sky.js';
import { SPEED_OF_LIGHT } from './spectral.js';

const BOLTZMANN = 1.380649e-23;
const JANSKY = 1e-26;

/** What turns a sum over pixels of a channel into janskys; undefined if the header does not say enough. */
export function janskysPerValue({ brightness, beam, sky, spectral }: Cube, z: number): number | undefined {
  if (!brightness) return undefined;
  const { kind, scale } = brightness;
  if (kind === 'pixel') return scale;
  if (kind === 'beam') return beam && scale / (beam.areas?.[Math.round(z)] ?? beam.area);
  if (!sky.types[0]) return undefined;
  const steradians = pixelArea(sky) * square(DEGREE);
  if (kind === 'steradian') return scale * steradians;
  // The law of Rayleigh and Jeans, by which brightness temperature is defined.
  const frequency = spectral.frequency(z);
  return frequency && (scale * steradians * 2 * BOLTZMANN * square(frequency / SPEED_OF_LIGHT)) / JANSKY;
}

/** The width of a channel in a quantity; NaN if the axis does not give it. */
export const channelWidth = (valueAt: (z: number) => number | undefined, z: number): number =>
  Math.abs((valueAt(z + 0.5) ?? NaN) - (valueAt(z - 0.5) ?? NaN));

/** What turns a sum of voxels at a channel into a flux, and that flux's unit. */
export function fluxScale(cube: Cube, z: number): { factor: number; unit: string } {
  const janskys = janskysPerValue(cube, z);
  if (janskys === undefined) return { factor: 1, unit: cube.unit };
  const hertz = channelWidth(cube.spectral.frequency, z);
  if (hertz > 0) return { factor: janskys * hertz, unit: 'Jy Hz' };
  const speed = channelWidth(cube.spectral.velocity, z);
  return speed > 0 ? { factor: janskys * speed, unit: 'Jy m/s' } : { factor: janskys, unit: 'Jy channel' };
}

/** Why fluxes are plain sums, if they are. */
export function unitWarning(cube: Cube): string | undefined {
  const { brightness, header, unit } = cube;
  if (janskysPerValue(cube, 0) !== undefined) return undefined;
  const plainSums = "so fluxes are plain sums in the cube's unit";
  if (!brightness) return `The unit "${unit}" is not a brightness in janskys or kelvins, ${plainSums}.`;
  if (brightness.kind !== 'beam')
    return `A flux from ${unit} needs the size of a pixel, and from kelvins the frequency, ${plainSums}. Give --rest-frequency if that is missing.`;
  return `The header has ${header.BMAJ === undefined ? 'no beam' : `an impossible beam (BMAJ = ${header.BMAJ})`}, ${plainSums}. Give --beam.`;
}
