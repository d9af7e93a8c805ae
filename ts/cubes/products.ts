// The mask cube, the moment maps, and each source's cubelet and spectrum.
import { gzipSync } from 'fflate';
import { range, square } from '../runtime/linalg.js';
import { cell } from './catalogue.js';
import { volume } from './engines.js';
import { type Cube, cardsFor } from './fits/cube.js';
import { headerBytes, imageBytes, paddingAfter } from './fits/header.js';
import type { Cutout, Projections } from './measure.js';

/** A larger mask is written gzipped, as it is nearly all zeros. */
const MAX_PLAIN_MASK = 1 << 28;
const GZIP_BLOCK = 1 << 16;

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
    if (z === z && map[i] > 0) [images[1][i], images[2][i]] = [toWorld(z), dispersion[i] * width(z)];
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
  const { origin, size, values, mask } = cutout;
  const perBeam = cube.isJyPerBeam && cube.beam ? cube.beam.area : NaN;
  const rows = range(size[2]).map((k) => {
    const [z, total] = [origin[2] + k, projections.spectrum[k]];
    return `${[z, cube.spectral.frequency(z), cube.spectral.velocity(z), total, total / perBeam, projections.voxels[k]].map(cell).join(',')}\n`;
  });
  return {
    'cube.fits': imageBytes(values, size, cardsFor(cube, origin, 3, cube.unit)),
    'mask.fits': imageBytes(
      mask.map((value) => value & 1),
      size,
      cardsFor(cube, origin, 3),
    ),
    ...Object.fromEntries(momentFiles(cube, cutout, projections).map((bytes, order) => [`moment${order}.fits`, bytes])),
    'spectrum.csv': `z,frequency,velocity,sum,fluxDensity,voxels\n${rows.join('')}`,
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

  add(id: number, { origin, size, mask }: Cutout, { map, mean, dispersion }: Projections): void {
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
    for (let row = 0; row < size[1] * size[2]; row++) {
      const start =
        ((origin[2] + Math.floor(row / size[1])) * height + origin[1] + (row % size[1])) * width + origin[0];
      for (let x = 0; x < size[0]; x++) {
        const first = x;
        while (x < size[0] && mask[row * size[0] + x] === 1) x++;
        if (x > first) this.runs.push(start + first, x - first, id);
      }
    }
  }

  files(): Record<string, Uint8Array> {
    const [weights, first, second] = this.sums;
    const mean = first.map((total, i) => total / weights[i]);
    const dispersion = second.map((total, i) => Math.sqrt(Math.max(0, total / weights[i] - square(mean[i]))));
    const moments = momentFiles(
      this.cube,
      { origin: [0, 0, 0], size: this.cube.size },
      { map: this.map, mean, dispersion },
    );
    return { ...this.maskFile(), ...Object.fromEntries(moments.map((bytes, order) => [`moment${order}.fits`, bytes])) };
  }

  private maskFile(): Record<string, Uint8Array> {
    const { cube, runs } = this;
    const each = this.sources < 256 ? 1 : this.sources < 32_768 ? 2 : 4;
    const header = headerBytes(8 * each, cube.size, cardsFor(cube, [0, 0, 0], 3));
    const length = each * volume(cube.size) + paddingAfter(each * volume(cube.size));
    const blocks = new Map<number, Uint8Array>();
    const blockAt = (n: number): Uint8Array => new Uint8Array(Math.min(GZIP_BLOCK, length - n * GZIP_BLOCK));
    const runsOf = new Map<number, number[]>();
    for (let i = 0; i < runs.length; i += 3)
      for (let n = Math.floor((each * runs[i]) / GZIP_BLOCK); n * GZIP_BLOCK < each * (runs[i] + runs[i + 1]); n++)
        (runsOf.get(n) ?? runsOf.set(n, []).get(n)!).push(i);
    // A gzip file may have many members, so one block of zeros is compressed once and repeated.
    const zipped = length > MAX_PLAIN_MASK;
    const stored = (bytes: Uint8Array): Uint8Array => (zipped ? gzipSync(bytes, { level: 1, mtime: 0 }) : bytes);
    const count = Math.ceil(length / GZIP_BLOCK);
    for (const n of new Set([...runsOf.keys(), count - 1])) {
      const block = blockAt(n);
      for (const i of runsOf.get(n) ?? []) {
        const start = each * runs[i] - n * GZIP_BLOCK;
        for (let at = Math.max(start, 0); at < Math.min(start + each * runs[i + 1], block.length); at++)
          block[at] = runs[i + 2] >> (8 * (each - 1 - (at % each)));
      }
      blocks.set(n, stored(block));
    }
    const zeros = stored(new Uint8Array(GZIP_BLOCK));
    const parts = [stored(header), ...range(count).map((n) => blocks.get(n) ?? zeros)];
    const bytes = new Uint8Array(parts.reduce((total, part) => total + part.length, 0));
    parts.reduce((at, part) => (bytes.set(part, at), at + part.length), 0);
    return { [zipped ? 'mask.fits.gz' : 'mask.fits']: bytes };
  }
}
