// The engines of kernels/cubes/channels, which judge the channels of a segment by a sample of tiles.
import { defineEngine, definePart, type ParamsOf } from '../../runtime/engine.js';
import { flag, whole } from '../../runtime/params.js';

/** A wide pattern has this many times the power in the widest filters that it has in the tiles. */
export const PATTERN_POWER = 3;

/** The output of cubes.tileMoments for some bands of rows of tiles, one band after another. */
const TILES = definePart({
  name: 'TileSample',
  params: { across: whole(1, 1 << 18), rows: whole(1, 1 << 10), bands: whole(1, 16), channels: whole(1, 1 << 17) },
  inputs: { moments: 'f32' },
});

/** Each channel's σ, and the factor on it for patterns, which is NaN for an empty channel. */
export const channelLevelsEngine = defineEngine(
  { name: 'cubes.channelLevels', parts: [TILES], params: { robust: flag }, outputs: { levels: 'f32', damping: 'f32' } },
  (_, { moments }) => 8 * moments,
);

/** What all pixels of each channel share, and whether an offset that rises with the noise would fit better. */
export const channelOffsetsEngine = defineEngine(
  { name: 'cubes.channelOffsets', parts: [TILES], outputs: { offsets: 'f32' }, results: { followsNoise: 'number' } },
  (_, { moments }) => 12 * moments,
);

export type TileLayout = ParamsOf<typeof TILES>;
