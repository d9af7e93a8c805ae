// A sample of each channel of a segment, as the moments of small tiles: channels are judged by these.
import type { Span } from '../../job/pieces.js';
import { median, range } from '../../numeric/linalg.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type Box, volume } from '../box.js';
import { tileMomentsEngine } from '../engines.js';
import type { Input } from '../input.js';
import { streamBoxes } from '../sections.js';
import { type Background, standardise } from './model.js';

/** The field is sampled in this many bands of rows, each cut into as many regions. */
export const REGIONS_ACROSS = 4;
/** They give a channel's noise to 1.5%. */
const WANTED_TILES = 640;
/** In beams. Stripes and other patterns that filters respond to still show in the means of such tiles. */
const TILE_WIDTH = 1.5;
const MOST_VOXELS = 1 << 24;

export interface Tiles {
  /** For each channel, a value for each tile; NaN where it has too little data. */
  means: Float32Array[];
  variances: Float32Array[];
  /** The tiles of each region. */
  regions: number[][];
}

/** Without the NaNs. */
export function known(values: ArrayLike<number>): Float64Array {
  const kept = new Float64Array(values.length);
  let count = 0;
  for (let i = 0; i < values.length; i++) if (values[i] === values[i]) kept[count++] = values[i];
  return kept.subarray(0, count);
}

export const knownMedian = (values: ArrayLike<number>): number => median(known(values));

export function addScaled(sums: Float64Array, values: Float32Array, factor: number): void {
  for (let i = 0; i < sums.length; i++) sums[i] += factor * values[i];
}

function unzip(pairs: Float32Array, firsts: Float32Array, seconds: Float32Array): void {
  for (let i = 0; 2 * i < pairs.length; i++) {
    firsts[i] = pairs[2 * i];
    seconds[i] = pairs[2 * i + 1];
  }
}

/** In units of the noise that `background` gives; without one, of the cube as it is. */
export async function measureTiles(
  runtime: Runtime,
  input: Input,
  { first, end }: Span,
  background?: Background,
): Promise<Tiles> {
  const [width, height] = input.cube.size;
  const side = Math.min(Math.max(4, Math.round(TILE_WIDTH * input.beam)), width, height);
  const [across, down] = [Math.ceil(width / side), Math.floor(height / side)];
  const bands = Math.min(REGIONS_ACROSS, down);
  const rows = Math.min(Math.floor(down / bands), Math.ceil(WANTED_TILES / bands / across));
  const channels = Math.ceil(MOST_VOXELS / volume([width, rows * side, 1]));
  const tops = range(bands).map((band) => Math.floor(((band + 0.5) * height) / bands - (rows * side) / 2));
  const boxes = tops.flatMap((top) =>
    range(Math.ceil((end - first) / channels)).map((k): Box => ({
      origin: [0, top, first + k * channels],
      size: [width, rows * side, Math.min(channels, end - first - k * channels)],
    })),
  );
  const perBand = across * rows;
  const [means, variances] = [0, 1].map(() => range(end - first).map(() => new Float32Array(bands * perBand)));
  for await (const voxels of streamBoxes(runtime, input, boxes)) {
    const { origin, size } = voxels.box;
    using standardised = background && (await standardise(runtime, background, voxels));
    const values = standardised?.signal ?? voxels.values;
    const { moments } = await runtime.evaluate(tileMomentsEngine, { size, side }, { values });
    const start = tops.indexOf(origin[1]) * perBand;
    for (let z = 0; z < size[2]; z++) {
      const own = moments.subarray(2 * z * perBand, 2 * (z + 1) * perBand);
      unzip(own, means[origin[2] + z - first].subarray(start), variances[origin[2] + z - first].subarray(start));
    }
  }
  const regions = range(bands * REGIONS_ACROSS).map((): number[] => []);
  for (let tile = 0; tile < bands * perBand; tile++)
    regions[REGIONS_ACROSS * Math.floor(tile / perBand) + Math.floor((REGIONS_ACROSS * (tile % across)) / across)].push(
      tile,
    );
  return { means, variances, regions };
}
