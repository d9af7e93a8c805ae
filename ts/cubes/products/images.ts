// Moment maps, masks and slices as FITS images.
import type { Box } from '../box.js';
import { channelWidth } from '../fits/flux-scale.js';
import { type Cube, cardsFor } from '../fits/cube.js';
import { emptyImage, type Header, imageBytes } from '../fits/header.js';
import { pixelArea } from '../fits/sky.js';
import type { Slice } from '../measuring/position-velocity.js';
import { momentsOf, type MomentSums } from '../measuring/projections.js';

/** In the units of the spectral axis. `sums` count channels from the box's first. */
export function momentMaps({ spectral }: Cube, { origin, size }: Box, sums: MomentSums, sign: number): Float32Array[] {
  const { mean, dispersion } = momentsOf(sums, sign);
  const usualWidth = channelWidth(spectral.toWorld, origin[2] + (size[2] - 1) / 2);
  const maps = [Float32Array.from(sums.map), Float32Array.from(mean), Float32Array.from(dispersion)];
  for (let i = 0; i < mean.length; i++) {
    if (sums.channels[i] === 0) continue;
    const z = origin[2] + mean[i];
    const width = channelWidth(spectral.toWorld, z) || usualWidth;
    maps[0][i] *= width;
    maps[1][i] = spectral.toWorld(z);
    maps[2][i] *= width;
  }
  return maps;
}

/** An image of the sky over a box. */
export const mapFile = (cube: Cube, { origin, size }: Box, values: ArrayLike<number>, unit?: string): Uint8Array =>
  imageBytes(Float32Array.from(values), size.slice(0, 2), cardsFor(cube, origin, 2, unit));

export function momentFiles(cube: Cube, box: Box, maps: readonly Float32Array[]): Uint8Array[] {
  const { unit } = cube.spectral;
  const integrated = `${cube.unit.replace(/Jy\/(beam|pixel|sr)$/, 'Jy $1-1')} ${unit.replace('m/s', 'm s-1')}`.trim();
  return maps.map((values, order) => mapFile(cube, box, values, order === 0 ? integrated : unit));
}

/** An image that is `value` where `labels` is not zero. */
export function labelFile(labels: Uint8Array, value: number, axes: readonly number[], cards: Header): Uint8Array {
  const bytesEach = value < 256 ? 1 : 4;
  const { bytes, view } = emptyImage(8 * bytesEach, axes, cards);
  for (let i = labels.indexOf(1); i >= 0 && i < labels.length; i++) {
    if (!labels[i]) continue;
    if (bytesEach === 1) bytes[view.byteOffset + i] = value;
    else view.setInt32(4 * i, value);
  }
  return bytes;
}

/** The first axis is the offset from the source, and the second the cube's spectral one. */
export function sliceCards(cube: Cube, { origin }: Box, { length, angle }: Slice, unit?: string): Header {
  const { CTYPE3, CUNIT3, CRPIX3, CRVAL3, CDELT3, RESTFRQ, SPECSYS, BMAJ, BMIN, BPA } = cardsFor(cube, origin, 3);
  return {
    CTYPE1: 'ANGLE',
    CUNIT1: 'deg',
    CRPIX1: (length + 1) / 2,
    CRVAL1: 0,
    CDELT1: Math.sqrt(pixelArea(cube.sky)),
    CTYPE2: CTYPE3,
    CUNIT2: CUNIT3,
    CRPIX2: CRPIX3,
    CRVAL2: CRVAL3,
    CDELT2: CDELT3,
    RESTFRQ,
    SPECSYS,
    BUNIT: unit,
    BMAJ,
    BMIN,
    BPA,
    PVD_PA: angle,
  };
}

export const sliceFile = (cube: Cube, box: Box, slice: Slice): Uint8Array =>
  imageBytes(slice.values, [slice.length, box.size[2]], sliceCards(cube, box, slice, cube.unit));
