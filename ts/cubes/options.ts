// The options of `find-sources` and `simulate cube`, with their flags and limits. It loads nothing heavy, as --help reads it.
import type { Flags } from '../job/flags.js';
import type { CubeOverrides } from './fits/cube.js';

export interface SourceOptions extends CubeOverrides {
  /** A cube of weights (1/σ², on any scale) or of noise levels, of the same size. */
  weights?: string;
  noise?: string;
  /** Six numbers a region: the lowest and highest x, y and z, from 0. */
  flagRegion?: readonly number[];
  /** Two numbers a range. */
  flagChannels?: readonly number[];
  /** Full widths at half maximum, in pixels and in channels. */
  spatialFilters?: readonly number[];
  spectralFilters?: readonly number[];
  /** A small FITS cube, used as one more filter. */
  kernel?: string;
  threshold?: number;
  noiseWindow?: readonly number[];
  statistics?: 'robust' | 'plain';
  mean?: 'local' | 'zero';
  linkRadius?: readonly number[];
  minSize?: readonly number[];
  maxSize?: readonly number[];
  grow?: readonly number[];
  reliability?: number;
  cubelets?: 'all' | 'none';
  memory?: number;
}

const ANY_LENGTH = [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12];
const sizes = { value: 'pixels,channels', lengths: [2], whole: true } as const;

export const SOURCE_FLAGS: Flags<SourceOptions> = {
  weights: { value: 'cube', text: true, help: 'weights (1/σ², on any scale); the filters are then weighted' },
  noise: { value: 'cube', text: true, help: 'noise levels, in place of weights' },
  flagRegion: {
    value: 'x0,x1,y0,y1,z0,z1',
    repeats: 6,
    range: [0, 1e6],
    whole: true,
    help: 'leave out a box, from 0 with both ends included (may be repeated)',
  },
  flagChannels: {
    value: 'z0,z1',
    repeats: 2,
    range: [0, 1e6],
    whole: true,
    help: 'leave out channels likewise (may be repeated)',
  },
  beam: {
    value: 'arcsec[,arcsec]',
    lengths: [1, 2],
    range: [1e-6, 1e6],
    help: "the beam's major and minor axes, in place of the header's",
  },
  restFrequency: { value: 'Hz', range: [1e3, 1e16], help: "the line's rest frequency, in place of the header's" },
  spatialFilters: {
    value: 'pixels,…',
    lengths: ANY_LENGTH,
    range: [0, 200],
    help: 'full widths of Gaussians (default: 0, 1 and 2 beams, or 0,4,8)',
  },
  spectralFilters: {
    value: 'channels,…',
    lengths: ANY_LENGTH,
    range: [0, 500],
    help: 'full widths of Gaussians (default: 2.5,5.5,11,22,42)',
  },
  kernel: { value: 'cube', text: true, help: 'a small FITS cube to use as one more filter' },
  threshold: {
    value: 'score',
    range: [2.5, 1000],
    help: 'about that many σ in a middling filter (default: 4, and more above 200 Mvoxel)',
  },
  noiseWindow: {
    ...sizes,
    range: [6, 12_000],
    help: 'over which the mean and σ around a voxel are taken (default: 12 beams or a fifth of the field, and 96 channels)',
  },
  statistics: {
    value: 'kind',
    text: ['robust', 'plain'],
    help: 'quantiles, which sources hardly move, or plain moments (default: robust)',
  },
  mean: {
    value: 'kind',
    text: ['local', 'zero'],
    help: 'the level that thresholds are measured from (default: local)',
  },
  linkRadius: { ...sizes, range: [1, 50], help: 'voxels this close belong to one source (default: 2,2)' },
  minSize: { ...sizes, range: [1, 1e6], help: 'the least extent of a detection (default: 1,1)' },
  maxSize: { ...sizes, range: [1, 1e6], help: 'the largest extent of a detection (default: none)' },
  grow: { ...sizes, range: [0, 50], help: 'how far masks are grown (default: half a beam and 1 channel)' },
  reliability: {
    value: 'share',
    range: [0, 1],
    help: 'the least chance of being real; 0 keeps every positive detection (default: 0.8)',
  },
  cubelets: {
    value: 'which',
    text: ['all', 'none'],
    help: "each source's own cube, mask, moments and spectrum (default: all)",
  },
  memory: {
    value: 'MiB',
    range: [1, 1e6],
    help: "the backend's memory to plan sections for; results do not depend on it",
  },
};

export interface CubeSimulationOptions {
  size?: readonly number[];
  /** In pixels. */
  beam?: number;
  galaxies?: number;
  snr?: readonly number[];
  /** In channels. */
  widths?: readonly number[];
  variation?: number;
}

export const CUBE_SIMULATION_FLAGS: Flags<CubeSimulationOptions> = {
  size: {
    value: 'x,y,z',
    lengths: [3],
    range: [16, 16_384],
    whole: true,
    help: 'pixels and channels (default: 256,256,512)',
  },
  beam: { value: 'pixels', range: [1, 20], help: "the beam's full width (default: 4)" },
  galaxies: { value: 'n', range: [0, 100_000], whole: true, help: 'how many (default: 100)' },
  snr: {
    value: 'low,high',
    lengths: [2],
    range: [0.1, 1e5],
    help: 'integrated S/N, even in its logarithm (default: 2,30)',
  },
  widths: { value: 'low,high', lengths: [2], range: [1, 1000], help: 'line widths in channels (default: 3,55)' },
  variation: {
    value: 'share',
    range: [0, 3],
    help: 'how much the noise rises to the edge of the field and varies over the band (default: 0.3)',
  },
};
