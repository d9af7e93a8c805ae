// A sample of each channel of a segment, as the moments of small tiles: channels are judged by these.
import type { Span } from '../../job/pieces.js';
import { range } from '../../numeric/linalg.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Owned, Runtime } from '../../runtime/runtime.js';
import { type Box, volume } from '../box.js';
import { tileMomentsEngine } from '../engines.js';
import type { Input } from '../input.js';
import { streamBoxes } from '../sections.js';
import type { TileLayout } from './engines.js';
import { type Background, hasBaselines, standardise } from './model.js';

/** The field is sampled in this many bands of rows. */
const BANDS = 4;
/** They give a channel's noise to 1.5%. */
const WANTED_TILES = 640;
/** In beams. Stripes and other patterns that filters respond to still show in the means of such tiles. */
const TILE_WIDTH = 1.5;
const MOST_VOXELS = 1 << 24;

export type Tiles = Owned<{ layout: TileLayout; moments: DeviceArray<'f32'> }>;

/** In units of the noise that `background` gives; without one, of the cube as it is. */
export async function measureTiles(
  runtime: Runtime,
  input: Input,
  { first, end }: Span,
  background?: Background,
): Promise<Tiles> {
  const [width, height] = input.cube.size;
  const side = Math.min(Math.max(4, Math.round(TILE_WIDTH * input.beam)), width, height);
  const across = Math.ceil(width / side);
  const down = Math.floor(height / side);
  const bands = Math.min(BANDS, down);
  const rows = Math.min(Math.floor(down / bands), Math.ceil(WANTED_TILES / bands / across));
  const channels = Math.ceil(MOST_VOXELS / volume([width, rows * side, 1]));
  const tops = range(bands).map((band) => Math.floor(((band + 0.5) * height) / bands - (rows * side) / 2));
  const boxes = tops.flatMap((top) =>
    range(Math.ceil((end - first) / channels)).map((k): Box => ({
      origin: [0, top, first + k * channels],
      size: [width, rows * side, Math.min(channels, end - first - k * channels)],
    })),
  );
  using parts = runtime.own([] as DeviceArray<'f32'>[]);
  for await (const voxels of streamBoxes(
    runtime,
    input,
    boxes,
    (box) => !background || !hasBaselines(background, box),
  )) {
    using standardised = background && (await standardise(runtime, background, voxels));
    const values = standardised?.signal ?? voxels.values;
    const layout = standardised ? { size: voxels.box.size } : voxels.layout;
    parts.push((await runtime.call(tileMomentsEngine, { ...layout, side }, { values })).moments);
  }
  const layout = { across, rows, bands, channels: end - first };
  return runtime.own({ layout, moments: await runtime.concatenate('f32', parts) });
}
