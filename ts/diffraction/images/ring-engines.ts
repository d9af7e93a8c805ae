// The engines that work by rings about the beam: azimuthal integration, the adaptive finder and the pre-scan.
import { defineEngine, definePart, type ParamsOf } from '../../runtime/engine.js';
import { flag, list, real, record, tuple, type ValueOf, whole, word } from '../../runtime/params.js';
import { PLANE_FIELDS } from '../panel-plane.js';
import { FRAME_SIZE, FRAMES, GAIN } from './engines.js';

/** A panel in millimetres, in a frame whose z is the beam and whose x is the direction of polarisation. */
const RING_PLANE = record('RingPlane', {
  ...PLANE_FIELDS,
  /** From the sample to the plane. */
  distance: real(),
  /** Of a pixel at that distance, relative to the largest of any panel. */
  solidAngle: real(0, 1),
});
const PLANE = definePart({ name: 'DetectorPlanes', parts: [FRAME_SIZE], params: { panels: list(RING_PLANE) } });

/** Bins are stored sector by sector. */
const BIN_COUNTS = definePart({ name: 'BinCounts', params: { rings: whole(1, 0xffff), sectors: whole(1, 0x7fff) } });

/** A correction of 1, in fixed point. */
export const UNIT_WEIGHT = 1_000_000;
/** A bin has its counts, and the number and the two weights of its unusable pixels. */
export const SUMS_PER_BIN = 4;

const BINS = { codes: 'i32', windows: 'i32' } as const;
const GIVEN_BINS = definePart({ name: 'GivenBins', parts: [BIN_COUNTS], inputs: BINS });

/** `weights` are each pixel's solid angle, and that times its polarisation factor. `totals` are the sums of a masked frame. */
export const pixelBins = defineEngine(
  {
    name: 'images.pixelBins',
    parts: [PLANE, BIN_COUNTS],
    params: {
      polarisation: real(0, 1),
      /** Rings are equal steps of 2θ in degrees, of 2·sin θ, or of tan 2θ. */
      radial: word('twoTheta', 'chord', 'tangent'),
      radialRange: tuple(2),
      /** In degrees, from the fast towards the slow direction of a detector in the usual position. */
      azimuthRange: tuple(2),
      /** Whether to make the weights and the totals. */
      corrections: flag,
    },
    outputs: { ...BINS, weights: 'i32', totals: 'i64' },
  },
  ({ width, height, rings, sectors }) => 12 * width * height + 32 * rings * sectors,
);

/** Adds to `sums`, which holds the bins once, or once for each frame. */
export const azimuthalSums = defineEngine(
  {
    name: 'images.azimuthalSums',
    parts: [FRAMES, GIVEN_BINS],
    params: { perFrame: flag },
    inputs: { pixels: 'i32', weights: 'i32' },
    updates: { sums: 'i64' },
  },
  () => 0,
);

/** x0, y0, x1, y1 of a box; x, y, radius and 0 of a circle; or the limits of 2θ and of the azimuth. */
const REGION = record('RegionShape', { kind: word('box', 'circle', 'azimuthal'), limits: tuple(4) });
export const REGIONS_PER_MAP = 32;

/** Bit n of a pixel's word says whether region n holds its centre. */
export const regionMap = defineEngine(
  { name: 'images.regionMap', parts: [PLANE], params: { regions: list(REGION) }, outputs: { members: 'u32' } },
  ({ width, height }) => 4 * width * height,
);

/** For each frame and region: the counts, the usable pixels, the saturated pixels and the highest count. */
export const regionSums = defineEngine(
  {
    name: 'images.regionSums',
    parts: [FRAMES],
    params: { regions: whole(0, REGIONS_PER_MAP) },
    inputs: { pixels: 'i32', members: 'u32' },
    outputs: { sums: 'i64' },
  },
  ({ frames, regions }) => 32 * frames * regions,
);

/** Per frame: each ring's mean and robust mean, and each bin's highest value that is background. */
export const ringBackground = defineEngine(
  {
    name: 'images.ringBackground',
    parts: [FRAMES, GIVEN_BINS],
    params: { gain: GAIN, sigma: real(0, 1e3) },
    inputs: { pixels: 'i32' },
    outputs: { profile: 'f64', background: 'f64', thresholds: 'i32' },
  },
  ({ frames, rings, sectors }) => 2100 * frames * rings * sectors,
);

/** Clears the flags of the pixels that are not above their bin's threshold. */
export const keepAboveRings = defineEngine(
  {
    name: 'images.keepAboveRings',
    parts: [FRAMES, GIVEN_BINS],
    inputs: { pixels: 'i32', thresholds: 'i32' },
    updates: { flags: 'u32' },
  },
  () => 0,
);

/** Adds up to 255 frames in all to `projection`, which has three planes of a word for each pixel. */
export const projectFrames = defineEngine(
  {
    name: 'images.projectFrames',
    parts: [FRAMES, GIVEN_BINS],
    inputs: { pixels: 'i32', thresholds: 'i32' },
    updates: { projection: 'u32' },
  },
  () => 0,
);

export const hotPixels = defineEngine(
  {
    name: 'images.hotPixels',
    parts: [FRAME_SIZE],
    params: { fewestLit: whole(1, 256), alone: flag },
    inputs: { projection: 'u32' },
    outputs: { mask: 'u8' },
  },
  ({ width, height }) => width * height,
);

const CELLS = definePart({ name: 'FrameCells', parts: [FRAME_SIZE], params: { cell: whole(1, 1024) } });

/** The background in cells of cell × cell pixels, in 1024ths of a count, and the pixels times frames behind each. */
export const backgroundImage = defineEngine(
  {
    name: 'images.backgroundImage',
    parts: [CELLS],
    params: { gain: GAIN },
    inputs: { projection: 'u32', mask: 'u8' },
    outputs: { image: 'i32', exposures: 'i32' },
  },
  ({ width, height, cell }) => (8 * width * height) / cell / cell,
);

/** `reference` is each ring's corrected background where there is no shadow. The codes and weights are the cells'. */
export const shadowMask = defineEngine(
  {
    name: 'images.shadowMask',
    parts: [CELLS],
    params: { gain: GAIN },
    inputs: { image: 'i32', exposures: 'i32', codes: 'i32', weights: 'i32', reference: 'f64' },
    outputs: { mask: 'u8', unshadowed: 'i32' },
    results: { shadowedCells: 'number' },
  },
  ({ width, height }, { image }) => width * height + 24 * image,
);

export const MAX_SYMMETRY_SIDE = 256;
export const MAX_SYMMETRY_VALUE = 127;

/** The x, y and correlation of an image's best centres of symmetry. Values beyond ±127 are masked. */
export const symmetryCentres = defineEngine(
  {
    name: 'images.symmetryCentres',
    params: { width: whole(1, MAX_SYMMETRY_SIDE), height: whole(1, MAX_SYMMETRY_SIDE), peaks: whole(1, 16) },
    inputs: { values: 'i32' },
    results: { centres: 'numbers' },
  },
  () => 16 << 20,
);

export type BinCounts = ParamsOf<typeof BIN_COUNTS>;
export type RingGeometry = ParamsOf<typeof PLANE> & Pick<ParamsOf<typeof pixelBins>, 'polarisation'>;
export type Binning = Omit<ParamsOf<typeof pixelBins>, keyof RingGeometry>;
export type RegionShape = ValueOf<typeof REGION>;
