// Each source's own cube, mask, maps, slice and spectrum.
import { csvText } from '../../io/csv.js';
import { range } from '../../numeric/linalg.js';
import { janskysPerValue } from '../fits/flux-scale.js';
import { type Cube, cardsFor } from '../fits/cube.js';
import { imageBytes } from '../fits/header.js';
import { columnDensityScale } from '../measuring/hydrogen.js';
import type { MeasuredSource } from '../measuring/measure-sources.js';
import { type Slice, sliceAngle, sliceOf } from '../measuring/position-velocity.js';
import { Canvas } from '../sources/mask.js';
import { labelFile, mapFile, momentFiles, momentMaps, sliceFile } from './images.js';
import { rounded } from './votable.js';

/** What both a source's files and its part of the report are made from. */
export interface Cubelet extends MeasuredSource {
  /** 1 for each voxel of the mask. */
  labels: Uint8Array;
  moments: Float32Array[];
  slice: Slice;
}

export function cubeletOf(cube: Cube, measuredSource: MeasuredSource): Cubelet {
  const { cutout, projections, measured } = measuredSource;
  const { labels } = new Canvas(cutout).relabel(cutout.mask, 1);
  const moments = momentMaps(cube, cutout, projections, measured.sign);
  return { ...measuredSource, labels, moments, slice: sliceOf(cutout, labels, measured, sliceAngle(measured)) };
}

export const CUBELET_FILES = /^\d+_((cube|mask|moment[012]|pv|column_density)\.fits|spectrum\.csv)$/;

/** By the ends of their names. */
export function cubeletFiles(cube: Cube, cubelet: Cubelet): Record<string, Uint8Array | string> {
  const { source, cutout, projections, measured, labels, moments, slice } = cubelet;
  const { origin, size, values } = cutout;
  const rows = range(size[2]).map((k) => {
    const z = origin[2] + k;
    const janskys = janskysPerValue(cube, z) ?? NaN;
    const total = projections.spectrum[k];
    const errors = janskys * measured.spectrumErrors[k];
    return [
      z,
      cube.spectral.frequency(z),
      cube.spectral.velocity(z),
      total,
      janskys * total,
      projections.voxels[k],
      errors,
    ].map(rounded);
  });
  const perSum = source.columnDensity === null ? undefined : columnDensityScale(cube, source.z);
  return {
    'cube.fits': imageBytes(values, size, cardsFor(cube, origin, 3, cube.unit)),
    'mask.fits': labelFile(labels, 1, size, cardsFor(cube, origin, 3)),
    ...Object.fromEntries(momentFiles(cube, cutout, moments).map((bytes, order) => [`moment${order}.fits`, bytes])),
    'pv.fits': sliceFile(cube, cutout, slice),
    ...(perSum && {
      'column_density.fits': mapFile(
        cube,
        cutout,
        projections.map.map((total) => perSum * total),
        'cm-2',
      ),
    }),
    'spectrum.csv': csvText(['z', 'frequency', 'velocity', 'sum', 'fluxDensity', 'voxels', 'fluxDensityError'], rows),
  };
}
