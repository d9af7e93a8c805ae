// Gathers all the sources into the mask and the moment maps of the whole field.
import { type Box, placeIn } from '../box.js';
import type { Cube } from '../fits/cube.js';
import type { MeasuredSource } from '../measuring/measure-sources.js';
import { emptySums, type MomentSums } from '../measuring/projections.js';
import { momentFiles, momentMaps } from './images.js';
import { maskFile } from './mask-file.js';

export class FieldProducts {
  readonly box: Box;
  readonly sums: MomentSums;
  /** Three numbers a run of a mask: its first voxel, its length and its source. */
  private readonly runs: number[] = [];
  private highestId = 0;

  constructor(private readonly cube: Cube) {
    this.box = { origin: [0, 0, 0], size: cube.size };
    this.sums = emptySums(cube.size[0] * cube.size[1]);
  }

  add({ source, labelled: mask, cutout: { origin, size }, projections }: MeasuredSource): void {
    const { sums, box } = this;
    const { map, first, second, variances, channels } = projections;
    const front = origin[2];
    for (let i = 0; i < map.length; i++) {
      if (channels[i] === 0) continue;
      const pixel = placeIn(box, origin[0] + (i % size[0]), origin[1] + Math.floor(i / size[0]), 0);
      sums.map[pixel] += map[i];
      sums.first[pixel] += first[i] + front * map[i];
      sums.second[pixel] += second[i] + front * (2 * first[i] + front * map[i]);
      sums.variances[pixel] += variances[i];
      sums.channels[pixel] += channels[i];
    }
    for (let i = 0; i < mask.length; i += 4)
      this.runs.push(placeIn(box, mask[i + 2], mask[i + 1], mask[i]), mask[i + 3] - mask[i + 2], source.id);
    this.highestId = source.id;
  }

  files(): Record<string, Uint8Array> {
    const { cube, box, sums } = this;
    const moments = momentFiles(cube, box, momentMaps(cube, box, sums, 1));
    return {
      ...maskFile(cube, this.runs, this.highestId),
      ...Object.fromEntries(moments.map((bytes, order) => [`moment${order}.fits`, bytes])),
    };
  }
}
