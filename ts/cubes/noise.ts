// The local mean and standard deviation around every voxel: a level for each channel, times a smooth grid.
import type { AnalysisContext } from '../job/analysis.js';
import type { Span } from '../job/pieces.js';
import { divide } from '../job/units.js';
import { clamp } from '../numeric/linalg.js';
import type { Runtime } from '../runtime/runtime.js';
import { type Triple, triple } from './box.js';
import { noiseLevelsEngine, tileMomentsEngine } from './engines.js';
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

/** Averages each cell's mean and variance with those around it on the sky that have data, and gives mean and σ. */
function smooth(grid: Float32Array, [nx, ny]: Triple): Float32Array {
  const smoothed = new Float32Array(grid.length);
  for (let cell = 0; cell < grid.length / 2; cell++) {
    const x = cell % nx;
    const y = ((cell - x) / nx) % ny;
    let means = 0;
    let variances = 0;
    let count = 0;
    for (let j = y > 0 ? -1 : 0; j <= (y < ny - 1 ? 1 : 0); j++)
      for (let i = x > 0 ? -1 : 0; i <= (x < nx - 1 ? 1 : 0); i++) {
        const at = 2 * (cell + j * nx + i);
        if (!(grid[at + 1] > 0)) continue;
        means += grid[at];
        variances += grid[at + 1];
        count++;
      }
    // A cell with no data near it has only stray voxels, which take their channel's level.
    smoothed[2 * cell] = count > 0 ? means / count : 0;
    smoothed[2 * cell + 1] = count > 0 ? Math.sqrt(variances / count) : 1;
  }
  return smoothed;
}

export function noiseCells(size: Triple, { window }: NoiseSettings): NoiseCells {
  const side = Math.min(Math.max(Math.round(window[0] / 3), Math.ceil(size[0] / 4096)), 4096);
  const cell: Triple = [side, side, Math.round(window[1] / 3)];
  return { cell, cells: triple((i) => Math.ceil(size[i] / cell[i])) };
}

/** As in cubes.noiseLevels. */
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
export async function fitNoise(
  runtime: Runtime,
  moments: Float32Array,
  { cell, cells }: NoiseCells,
  { robust, localMean }: NoiseSettings,
): Promise<NoiseModel> {
  const params = { tiles: cells[0] * cells[1], side: cell[2], robust, localMean };
  const { channels, grid } = await runtime.evaluate(noiseLevelsEngine, params, { moments });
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
        const voxels = Math.min(voxelsOn(runtime), runtime.backend === 'cuda' ? 1 << 26 : 1 << 20);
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
  if (input.held) input.held.isFull = band.end - band.first === input.cube.size[2];
  return moments;
}
