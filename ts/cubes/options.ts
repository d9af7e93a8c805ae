// The options of `find-sources` and `simulate cube`.
import {
  required,
  between,
  commandOptions,
  groupsOf,
  numbers,
  oneOf,
  option,
  type OptionsOf,
  text,
  wholeBetween,
} from '../job/option-schemas.js';

export const SOURCE_FLAGS = {
  weights: option('fits', text, 'a cube or an image of weights (1/σ², on any scale); the filters are then weighted'),
  noise: option('fits', text, 'a cube or an image of noise levels, in place of weights'),
  mask: option('cube', text, "measure this mask's sources in place of a search"),
  maskUse: option('use', oneOf(['only', 'add']), 'with add, the rest of the cube is searched too (default: only)'),
  region: option(
    'x0,x1,y0,y1,z0,z1',
    numbers(wholeBetween(0, 1e6), 6),
    'search only this box, from 0 with both ends included',
  ),
  flagRegion: option(
    'x0,x1,y0,y1,z0,z1',
    groupsOf(6, wholeBetween(0, 1e6)),
    'leave out a box, from 0 with both ends included (may be repeated)',
  ),
  flagChannels: option('z0,z1', groupsOf(2, wholeBetween(0, 1e6)), 'leave out channels likewise (may be repeated)'),
  beam: option(
    'arcsec[,arcsec]',
    numbers(between(1e-6, 1e6), 1, 2),
    "the beam's major and minor axes, in place of the header's",
  ),
  restFrequency: option('Hz', between(1e3, 1e16), "the line's rest frequency, in place of the header's"),
  distance: option('Mpc', between(1e-6, 1e6), "the sources' distance for HI masses, in place of their redshifts'"),
  spatialFilters: option(
    'pixels,…',
    numbers(between(0, 200), 1, 12),
    'full widths of Gaussians (default: 0.55 and 1.6 beams)',
  ),
  spectralFilters: option(
    'channels,…',
    numbers(between(0, 500), 1, 12),
    'full widths of Gaussians (default: 2.8,7,16,36)',
  ),
  kernel: option('cube', text, 'a small FITS cube to use as one more filter'),
  threshold: option(
    'score',
    between(2.5, 1000),
    'about that many σ in a middling filter (default: 4, and up to 4.8 in large cubes)',
  ),
  noiseWindow: option(
    'pixels,channels',
    numbers(wholeBetween(6, 12_000), 2),
    'the least detail of the noise map, and the channels that share one map and continuum (default: 1.5 beams and 256)',
  ),
  statistics: option(
    'kind',
    oneOf(['robust', 'plain']),
    'whether the noise is measured without what sources raise (default: robust)',
  ),
  mean: option(
    'kind',
    oneOf(['local', 'zero']),
    'with zero, no offset, continuum or ripple is taken off (default: local)',
  ),
  linkRadius: option(
    'pixels,channels',
    numbers(wholeBetween(1, 50), 2),
    'voxels this close belong to one source (default: 2,2)',
  ),
  minSize: option(
    'pixels,channels',
    numbers(wholeBetween(1, 1e6), 2),
    'the least extent of a detection (default: 1,1)',
  ),
  maxSize: option(
    'pixels,channels',
    numbers(wholeBetween(1, 1e6), 2),
    'the largest extent of a detection (default: none)',
  ),
  grow: option(
    'pixels,channels',
    numbers(wholeBetween(0, 50), 2),
    'how far masks are grown (default: for as long as that adds flux)',
  ),
  reliability: option(
    'share',
    between(0, 1),
    'the least chance of being real; 0 keeps every positive detection (default: 0.95)',
  ),
  cubelets: option(
    'which',
    oneOf(['all', 'none']),
    "each source's own cube, mask, maps and spectrum, also under SoFiA's names (default: all)",
  ),
  inject: option(
    'n',
    wholeBetween(1, 1e6),
    'also add so many known galaxies to the cube, for completeness and flux bias',
  ),
  injectSnr: option('low,high', numbers(between(0.1, 1e5), 2), 'their S/N, even in its logarithm (default: 2,30)'),
  memory: option('MiB', between(1, 1e6), "the backend's memory to plan sections for; results do not depend on it"),
};
export type SourceOptions = OptionsOf<typeof SOURCE_FLAGS>;

export const CUBE_SIMULATION_FLAGS = {
  size: option('x,y,z', numbers(wholeBetween(16, 16_384), 3), 'pixels and channels (default: 256,256,512)'),
  beam: option('pixels', between(1, 20), "the beam's full width (default: 4)"),
  galaxies: option('n', wholeBetween(0, 100_000), 'how many (default: 100)'),
  snr: option('low,high', numbers(between(0.1, 1e5), 2), 'integrated S/N, even in its logarithm (default: 2,30)'),
  widths: option('low,high', numbers(between(1, 1000), 2), 'line widths in channels (default: 3,55)'),
  variation: option(
    'share',
    between(0, 3),
    'how much the noise rises to the edge of the field and varies over the band (default: 0.3)',
  ),
};
export type CubeSimulationOptions = OptionsOf<typeof CUBE_SIMULATION_FLAGS>;

export const FIND_SOURCES_COMMAND = commandOptions(
  'find and measure the sources in a spectral-line cube',
  { cube: required('file', text, 'a FITS file') },
  { 'The search:': SOURCE_FLAGS },
);
export type FindSourcesOptions = OptionsOf<typeof FIND_SOURCES_COMMAND.shape>;

export const SIMULATE_CUBE_COMMAND = commandOptions(
  'an HI cube with galaxies, and its weights',
  {},
  { 'The observation:': CUBE_SIMULATION_FLAGS },
);
