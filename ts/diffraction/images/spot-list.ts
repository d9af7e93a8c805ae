// The spots of a sweep, as columns.
import { indicesWhere } from '../../numeric/linalg.js';
import { compareRecords, FIELD, FIELDS, MAX_SPOT_EXTENT, type Member } from './spot-joiner.js';

/** Spots are in the order of their first pixels: by frame, then y, then x. */
export interface Spots {
  count: number;
  /** Centroids weighted by counts. Pixel (i, j) is centred on (i + ½, j + ½), and frame n on z = n + ½. */
  x: Float64Array;
  y: Float64Array;
  z: Float64Array;
  /** The sum over the strong pixels, background included. */
  counts: Float64Array;
  /** The number of strong pixels. */
  pixels: Int32Array;
  /** Six per spot: x0, x1, y0, y1, z0, z1, with the ends excluded. */
  box: Int32Array;
  /** Weighted second moments of the pixels' centres about the centroid, in pixels² and frames². */
  varianceX: Float64Array;
  varianceY: Float64Array;
  varianceZ: Float64Array;
  /** 1 for a spot on a recognised ice ring. */
  ice: Uint8Array;
  /** With `gatherPixels`: spot i has the pixels from offsets[i] to offsets[i + 1], each as x, y, frame and value. */
  gathered?: { offsets: Int32Array; pixels: Int32Array };
}

/** The centroids of the spots that have pixels on a frame. */
export function spotsOn({ count, box, x, y }: Spots, frame: number): { x: number[]; y: number[] } {
  const here = indicesWhere(count, (i) => box[6 * i + 4] <= frame && frame < box[6 * i + 5]);
  return { x: here.map((i) => x[i]), y: here.map((i) => y[i]) };
}

export interface SpotLimits {
  minPixels: number;
  maxPixels: number;
  /** How far the brightest pixel may be from the centroid, in pixels. Overlapping spots and streaks fail this. */
  maxPeakOffset: number;
}

/** Collects the records that pass the limits. */
export class SpotCollector {
  private records = new Float64Array(1024 * FIELDS);
  private count = 0;
  private readonly members: Member[][] = [];
  constructor(
    private readonly limits: SpotLimits,
    /** The frames' width, where pixels are gathered. */
    private readonly gatherWidth?: number,
  ) {}

  private passes(records: Float64Array, at: number): boolean {
    const { minPixels, maxPixels, maxPeakOffset } = this.limits;
    const pixels = records[at + FIELD.pixels];
    if (pixels < minPixels || pixels > maxPixels) return false;
    if (records[at + FIELD.max + 2] - records[at + FIELD.first + 2] >= MAX_SPOT_EXTENT) return false;
    let squared = 0;
    for (let axis = at; axis < at + 2; axis++) {
      if (records[axis + FIELD.max] - records[axis + FIELD.min] >= MAX_SPOT_EXTENT) return false;
      const offset =
        records[axis + FIELD.first] +
        records[axis + FIELD.sum] / records[at + FIELD.weight] -
        records[axis + FIELD.peakAt];
      squared += offset * offset;
    }
    return squared <= maxPeakOffset * maxPeakOffset;
  }

  add(records: Float64Array, at: number, members?: Member[]): void {
    if (!this.passes(records, at)) return;
    const to = this.count++ * FIELDS;
    if (to === this.records.length) {
      const larger = new Float64Array(2 * to);
      larger.set(this.records);
      this.records = larger;
    }
    for (let field = 0; field < FIELDS; field++) this.records[to + field] = records[at + field];
    if (this.gatherWidth) this.members.push(members ?? []);
  }

  finish(): Spots {
    const { records, count } = this;
    const order = Array.from({ length: count }, (_, i) => i).sort((i, j) =>
      compareRecords(records, i * FIELDS, records, j * FIELDS),
    );
    const [x, y, z, varianceX, varianceY, varianceZ, counts] = Array.from({ length: 7 }, () => new Float64Array(count));
    const [centroids, variances] = [
      [x, y, z],
      [varianceX, varianceY, varianceZ],
    ];
    const [pixels, box] = [new Int32Array(count), new Int32Array(6 * count)];
    order.forEach((from, i) => {
      const at = from * FIELDS;
      const weight = records[at + FIELD.weight];
      for (let axis = 0; axis < 3; axis++) {
        const mean = records[at + FIELD.sum + axis] / weight;
        centroids[axis][i] = records[at + FIELD.first + axis] + 0.5 + mean;
        variances[axis][i] = Math.max(0, records[at + FIELD.sumSquares + axis] / weight - mean * mean);
        box[6 * i + 2 * axis] = records[at + (axis < 2 ? FIELD.min : FIELD.first) + axis];
        box[6 * i + 2 * axis + 1] = records[at + FIELD.max + axis] + 1;
      }
      counts[i] = records[at + FIELD.counts];
      pixels[i] = records[at + FIELD.pixels];
    });
    const spots: Spots = {
      count,
      x,
      y,
      z,
      counts,
      pixels,
      box,
      varianceX,
      varianceY,
      varianceZ,
      ice: new Uint8Array(count),
    };
    if (this.gatherWidth) spots.gathered = this.gather(order, this.gatherWidth);
    return spots;
  }

  private gather(order: number[], width: number): Spots['gathered'] {
    const offsets = new Int32Array(order.length + 1);
    order.forEach((from, i) => (offsets[i + 1] = offsets[i] + this.members[from].length));
    const pixels = new Int32Array(4 * offsets[order.length]);
    order.forEach((from, i) => {
      const sorted = this.members[from].sort((a, b) => a[1] - b[1] || a[0] - b[0]);
      sorted.forEach(([place, frame, value], k) =>
        pixels.set([place % width, Math.floor(place / width), frame, value], 4 * (offsets[i] + k)),
      );
    });
    return { offsets, pixels };
  }
}
