// The local mean and standard deviation around every voxel: a level for each channel, times a smooth grid.
import type { AnalysisContext } from '../runtime/analysis.js';
import { clamp, quantile, square } from '../runtime/linalg.js';
import type { Runtime } from '../runtime/runtime.js';
import { divide, type Span } from '../runtime/units.js';
import { type Triple, triple, volume } from './box.js';
import { tileMomentsEngine } from './engines.js';
import { type Input, planSections, streamBoxes } from './sections.js';

export interface NoiseCells {
  /** The size of the grid's cells in voxels, and their number. The window about a voxel is three cells each way. */
  cell: Triple;
  cells: Triple;
}

export interface NoiseModel extends NoiseCells {
  /** Each cell's mean and σ, in units of the channel's level. */
  grid: Float32Array;
  /** NaN for an empty channel. */
  channels: Float32Array;
}

export interface NoiseSettings {
  /** In pixels and channels. */
  window: readonly number[];
  robust: boolean;
  localMean: boolean;
}

/** Of the first `count` values. Emission only adds, so the robust level is below the median. Its scale does not matter. */
function level(values: Float32Array, count: number, robust: boolean, share: number): number {
  if (robust) return quantile(values.subarray(0, count), share);
  let total = 0;
  for (let i = 0; i < count; i++) total += values[i];
  return total / count;
}

/** Averages each cell's mean and variance with those around it on the sky that have data, and gives mean and σ. */
function smooth(grid: Float32Array, [nx, ny, nz]: Triple): Float32Array {
  let sums = new Float64Array(3 * nx * ny * nz);
  for (let i = 0; i < grid.length / 2; i++) if (grid[2 * i + 1] > 0) sums.set([grid[2 * i], grid[2 * i + 1], 1], 3 * i);
  for (const [stride, length] of [
    [3, nx],
    [3 * nx, ny],
  ]) {
    const from = sums;
    sums = new Float64Array(from);
    for (let i = 0; i < from.length; i++) {
      const place = Math.floor(i / stride) % length;
      sums[i] += (place > 0 ? from[i - stride] : 0) + (place < length - 1 ? from[i + stride] : 0);
    }
  }
  // A cell with no data near it has only stray voxels, which take their channel's level.
  return grid.map((_, i) =>
    sums[3 * (i >> 1) + 2] > 0
      ? i & 1
        ? Math.sqrt(sums[3 * (i >> 1) + 1] / sums[3 * (i >> 1) + 2])
        : sums[3 * (i >> 1)] / sums[3 * (i >> 1) + 2]
      : i & 1,
  );
}

export function noiseCells(size: Triple, { window }: NoiseSettings): NoiseCells {
  const side = Math.min(Math.max(Math.round(window[0] / 3), Math.ceil(size[0] / 4096)), 4096);
  const cell: Triple = [side, side, Math.round(window[1] / 3)];
  return { cell, cells: triple((i) => Math.ceil(size[i] / cell[i])) };
}

/** The first channel of a cell's window. At the ends of the band it slides inwards, so that a line never fills it. */
const windowStart = (k: number, channels: number, depth: number): number =>
  Math.max(0, Math.min((k - 1) * channels, depth - 3 * channels));

/** The channels whose moments fix the model over a band: the windows of the cells that its voxels lie between. */
export function noiseReach({ cell, cells }: NoiseCells, { first, end }: Span, depth: number): Span {
  const cellAt = (z: number): number => clamp(Math.floor(z / cell[2] - 0.5), 0, cells[2] - 1);
  const last = Math.min(cellAt(end) + 1, cells[2] - 1);
  return {
    first: windowStart(cellAt(first), cell[2], depth),
    end: Math.min(depth, windowStart(last, cell[2], depth) + 3 * cell[2]),
  };
}

/** `moments` has the mean and σ of every tile of every channel. */
export function fitNoise(
  moments: Float32Array,
  depth: number,
  { cell, cells }: NoiseCells,
  { robust, localMean }: NoiseSettings,
): NoiseModel {
  const tiles = cells[0] * cells[1];
  const [means, squares] = [0, 1].map(() => new Float32Array(Math.max(tiles, 3 * cell[2])));
  const channels = new Float32Array(depth).map((_, z) => {
    let count = 0;
    for (let at = 2 * z * tiles; at < 2 * (z + 1) * tiles; at += 2)
      if (moments[at + 1] > 0) squares[count++] = moments[at + 1];
    return level(squares, count, robust, 0.4);
  });
  const grid = new Float32Array(2 * volume(cells));
  for (let k = 0; k < cells[2]; k++)
    for (let tile = 0; tile < tiles; tile++) {
      const first = windowStart(k, cell[2], depth);
      let count = 0;
      let above = 0;
      for (let z = first; z < Math.min(depth, first + 3 * cell[2]); z++) {
        const at = 2 * (z * tiles + tile);
        if (!(moments[at + 1] > 0)) continue;
        if (moments[at] > 0) above++;
        means[count] = moments[at] / channels[z];
        squares[count++] = square(moments[at + 1] / channels[z]);
      }
      // A baseline holds three channels in four to one side of zero. Emission does not, and must not be taken off.
      const isOffset = !robust || Math.abs(above / count - 0.5) > 0.25;
      grid[2 * (k * tiles + tile)] = localMean && isOffset ? level(means, count, robust, 0.5) : 0;
      grid[2 * (k * tiles + tile) + 1] = level(squares, count, robust, 0.4);
    }
  return { cell, cells, channels, grid: smooth(grid, cells) };
}

/** Reads a band once. The moments of other channels are zero, as those of empty ones are. */
export async function measureMoments(
  { runtime, runtimes, progress }: AnalysisContext,
  input: Input,
  voxelsOn: (runtime: Runtime) => number,
  { cell: [side], cells }: NoiseCells,
  band: Span,
): Promise<Float32Array> {
  const moments = new Float32Array(2 * cells[0] * cells[1] * input.cube.size[2]);
  const pieces = divide(
    { runtime, runtimes, progress },
    {
      stage: 'measuring the noise',
      counts: [band.end - band.first],
      async compute({ runtime, first, end, advance }) {
        const own = { first: band.first + first, end: band.first + end };
        const voxels = Math.min(voxelsOn(runtime), runtime.backend === 'cuda' ? 1 << 26 : 1 << 22);
        const boxes = planSections(input.cube, own, voxels, [0, 0, 0], [1, side, 1]);
        for await (const { box, values } of streamBoxes(runtime, input, boxes)) {
          const part = (await runtime.evaluate(tileMomentsEngine, { size: box.size, side }, { values })).moments;
          const perChannel = part.length / box.size[2];
          for (let z = 0; z < box.size[2]; z++)
            moments.set(
              part.subarray(z * perChannel, (z + 1) * perChannel),
              2 * cells[0] * ((box.origin[2] + z) * cells[1] + box.origin[1] / side),
            );
          advance(box.origin[2] - own.first);
        }
      },
    },
  );
  for await (const piece of pieces) void piece;
  return moments;
}
