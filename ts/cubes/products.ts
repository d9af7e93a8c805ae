// The field's mask and moment maps, and each source's cubelet and spectrum.
import { csvText } from '../io/csv.js';
import { range, square } from '../numeric/linalg.js';
import { rounded } from './catalogue.js';
import type { Cutout } from './cutout.js';
import { type Cube, cardsFor } from './fits/cube.js';
import { emptyImage, imageBytes } from './fits/header.js';
import { maskFile } from './mask-file.js';
import { type Projections, momentsOf } from './measure.js';

/** The three moments as images. `mean` is in channels from the box's first. */
function momentFiles(
  cube: Cube,
  { origin, size }: Pick<Cutout, 'origin' | 'size'>,
  { map, mean, dispersion }: Pick<Projections, 'map' | 'mean' | 'dispersion'>,
): Uint8Array[] {
  const { toWorld, unit } = cube.spectral;
  const width = (z: number): number => Math.abs(toWorld(z + 0.5) - toWorld(z - 0.5));
  const middle = (cube.size[2] - 1) / 2;
  const images = range(3).map(() => new Float32Array(map.length).fill(NaN));
  for (let i = 0; i < map.length; i++) {
    const z = origin[2] + mean[i];
    images[0][i] = map[i] && map[i] * width(z === z ? z : middle);
    if (!(z === z && map[i] > 0)) continue;
    images[1][i] = toWorld(z);
    images[2][i] = dispersion[i] * width(z);
  }
  return images.map((values, order) =>
    imageBytes(
      values,
      size.slice(0, 2),
      cardsFor(
        cube,
        origin,
        2,
        order === 0 ? `${cube.unit.replace('Jy/beam', 'Jy beam-1')} ${unit.replace('m/s', 'm s-1')}`.trim() : unit,
      ),
    ),
  );
}

/** The files of one source, by the ends of their names. */
export function sourceFiles(cube: Cube, cutout: Cutout, projections: Projections): Record<string, Uint8Array | string> {
  const { origin, size, values } = cutout;
  const { runs } = projections;
  const mask = emptyImage(8, size, cardsFor(cube, origin, 3));
  for (let i = 0; i < runs.length; i += 3) {
    const row = mask.view.byteOffset + runs[i] * size[0];
    mask.bytes.fill(1, row + runs[i + 1], row + runs[i + 2]);
  }
  const perBeam = cube.isJyPerBeam && cube.beam ? cube.beam.area : NaN;
  const rows = range(size[2]).map((k) => {
    const [z, total] = [origin[2] + k, projections.spectrum[k]];
    return [
      z,
      cube.spectral.frequency(z),
      cube.spectral.velocity(z),
      total,
      total / perBeam,
      projections.voxels[k],
    ].map(rounded);
  });
  return {
    'cube.fits': imageBytes(values, size, cardsFor(cube, origin, 3, cube.unit)),
    'mask.fits': mask.bytes,
    ...Object.fromEntries(momentFiles(cube, cutout, projections).map((bytes, order) => [`moment${order}.fits`, bytes])),
    'spectrum.csv': csvText(['z', 'frequency', 'velocity', 'sum', 'fluxDensity', 'voxels'], rows),
  };
}

/** Gathers all the sources into images of the whole field. */
export class FieldProducts {
  readonly map: Float64Array;
  private readonly sums: Float64Array[];
  /** Three numbers a run of a mask: its first voxel, its length and its source. */
  private readonly runs: number[] = [];
  private sources = 0;

  constructor(private readonly cube: Cube) {
    [this.map, ...this.sums] = range(4).map(() => new Float64Array(cube.size[0] * cube.size[1]));
  }

  add(id: number, { origin, size }: Cutout, { map, mean, dispersion, runs }: Projections): void {
    const [width, height] = this.cube.size;
    this.sources = id;
    for (let i = 0; i < map.length; i++) {
      const pixel = (origin[1] + Math.floor(i / size[0])) * width + origin[0] + (i % size[0]);
      this.map[pixel] += map[i];
      if (!(map[i] > 0)) continue;
      const z = origin[2] + mean[i];
      this.sums[0][pixel] += map[i];
      this.sums[1][pixel] += map[i] * z;
      this.sums[2][pixel] += map[i] * (square(z) + square(dispersion[i]));
    }
    for (let i = 0; i < runs.length; i += 3) {
      const row = runs[i];
      const start =
        ((origin[2] + Math.floor(row / size[1])) * height + origin[1] + (row % size[1])) * width + origin[0];
      this.runs.push(start + runs[i + 1], runs[i + 2] - runs[i + 1], id);
    }
  }

  files(): Record<string, Uint8Array> {
    const [weights, first, second] = this.sums;
    const { mean, dispersion } = momentsOf(weights, first, second);
    const moments = momentFiles(
      this.cube,
      { origin: [0, 0, 0], size: this.cube.size },
      { map: this.map, mean, dispersion },
    );
    return {
      ...maskFile(this.cube, this.runs, this.sources),
      ...Object.fromEntries(moments.map((bytes, order) => [`moment${order}.fits`, bytes])),
    };
  }
}
