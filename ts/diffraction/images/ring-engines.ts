// The engines that work by rings about the beam: azimuthal integration, the adaptive finder and the pre-scan.
import { defineEngine, shape } from '../../runtime/engine.js';
import type { Vec3 } from '../../numeric/vec3.js';
import type { FrameShape } from './engines.js';

/** The detector in millimetres, in a frame whose z is the beam and whose x is the direction of polarisation. */
export interface RingGeometry {
  width: number;
  height: number;
  origin: Vec3;
  fastStep: Vec3;
  slowStep: Vec3;
  /** To the detector's plane. */
  distance: number;
  polarisation: number;
}

/** Bins are stored sector by sector. */
export interface BinCounts {
  rings: number;
  sectors: number;
}

export interface Binning extends BinCounts {
  /** Rings are equal steps of 2θ in degrees, of 2·sin θ, or of tan 2θ. */
  radial: 'twoTheta' | 'chord' | 'tangent';
  radialRange: readonly number[];
  /** In degrees, from the fast towards the slow direction of a detector in the usual position. */
  azimuthRange: readonly number[];
  /** Whether to make the weights and the totals. */
  corrections: boolean;
}

/** A correction of 1, in fixed point. */
export const UNIT_WEIGHT = 1_000_000;
/** A bin has its counts, and the number and the two weights of its unusable pixels. */
export const SUMS_PER_BIN = 4;

const BINS = { codes: 'i32', windows: 'i32' } as const;

/** `weights` are each pixel's solid angle, and that times its polarisation factor. `totals` are the sums of a masked frame. */
export const pixelBins = defineEngine({
  name: 'images.pixelBins',
  params: shape<RingGeometry & Binning>(),
  inputs: {},
  outputs: { ...BINS, weights: 'i32', totals: 'i64' },
  memory: ({ width, height, rings, sectors }) => 12 * width * height + 32 * rings * sectors,
});

/** Adds to `sums`, which holds the bins once, or once for each frame. */
export const azimuthalSums = defineEngine({
  name: 'images.azimuthalSums',
  params: shape<FrameShape & BinCounts & { perFrame: boolean }>(),
  inputs: { pixels: 'i32', ...BINS, weights: 'i32', sums: 'i64' },
  outputs: {},
  memory: () => 0,
});

/** x0, y0, x1, y1 of a box; x, y, radius and 0 of a circle; or the limits of 2θ and of the azimuth. */
export interface RegionShape {
  kind: 'box' | 'circle' | 'azimuthal';
  limits: readonly number[];
}
export const REGIONS_PER_MAP = 32;

/** Bit n of a pixel's word says whether region n holds its centre. */
export const regionMap = defineEngine({
  name: 'images.regionMap',
  params: shape<RingGeometry & { regions: RegionShape[] }>(),
  inputs: {},
  outputs: { members: 'u32' },
  memory: ({ width, height }) => 4 * width * height,
});

/** For each frame and region: the counts, the usable pixels, the saturated pixels and the highest count. */
export const regionSums = defineEngine({
  name: 'images.regionSums',
  params: shape<FrameShape & { regions: number }>(),
  inputs: { pixels: 'i32', members: 'u32' },
  outputs: { sums: 'i64' },
  memory: ({ frames, regions }) => 32 * frames * regions,
});

/** Per frame: each ring's mean and robust mean, and each bin's highest value that is background. */
export const ringBackground = defineEngine({
  name: 'images.ringBackground',
  params: shape<FrameShape & BinCounts & { gain: number; sigma: number }>(),
  inputs: { pixels: 'i32', ...BINS },
  outputs: { profile: 'f64', background: 'f64', thresholds: 'i32' },
  memory: ({ frames, rings, sectors }) => 2100 * frames * rings * sectors,
});

/** Clears the flags of the pixels that are not above their bin's threshold. */
export const keepAboveRings = defineEngine({
  name: 'images.keepAboveRings',
  params: shape<FrameShape & BinCounts>(),
  inputs: { pixels: 'i32', ...BINS, thresholds: 'i32', flags: 'u32' },
  outputs: {},
  memory: () => 0,
});

/** Adds up to 255 frames in all to `projection`, which has three words for each pixel. */
export const projectFrames = defineEngine({
  name: 'images.projectFrames',
  params: shape<FrameShape & BinCounts>(),
  inputs: { pixels: 'i32', ...BINS, thresholds: 'i32', projection: 'u32' },
  outputs: {},
  memory: () => 0,
});

interface Size {
  width: number;
  height: number;
}

export const hotPixels = defineEngine({
  name: 'images.hotPixels',
  params: shape<Size & { fewestLit: number; alone: boolean }>(),
  inputs: { projection: 'u32' },
  outputs: { mask: 'u8' },
  memory: ({ width, height }) => width * height,
});

/** The background in cells of cell × cell pixels, in 1024ths of a count, and the pixels times frames behind each. */
export const backgroundImage = defineEngine({
  name: 'images.backgroundImage',
  params: shape<Size & { cell: number; gain: number }>(),
  inputs: { projection: 'u32', mask: 'u8' },
  outputs: { image: 'i32', exposures: 'i32' },
  memory: ({ width, height, cell }) => (8 * width * height) / cell / cell,
});

/** `reference` is each ring's corrected background where there is no shadow. The codes and weights are the cells'. */
export const shadowMask = defineEngine({
  name: 'images.shadowMask',
  params: shape<Size & { cell: number; gain: number }>(),
  inputs: { image: 'i32', exposures: 'i32', codes: 'i32', weights: 'i32', reference: 'f64' },
  outputs: { mask: 'u8', unshadowed: 'i32' },
  results: shape<{ shadowedCells: number }>(),
  memory: ({ width, height }, { image }) => width * height + 24 * image,
});

export const MAX_SYMMETRY_SIDE = 256;
export const MAX_SYMMETRY_VALUE = 127;

/** The x, y and correlation of an image's best centres of symmetry. Values beyond ±127 are masked. */
export const symmetryCentres = defineEngine({
  name: 'images.symmetryCentres',
  params: shape<Size & { peaks: number }>(),
  inputs: { values: 'i32' },
  outputs: {},
  results: shape<{ centres: number[] }>(),
  memory: () => 16 << 20,
});
