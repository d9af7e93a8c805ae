// The flags that `process` adds to those of images and merging.
import {
  between,
  commandOptions,
  numbers,
  offSwitch,
  onSwitch,
  option,
  type OptionsOf,
  wholeBetween,
} from '../../job/option-schemas.js';
import { IMAGE_FLAGS, IMAGES, SPOT_FLAGS } from '../images/options.js';
import { MERGING_FLAGS, PARTIAL_FLAGS } from '../merging/options.js';

/** In ångströms and degrees. */
export const CELL = numbers(between(2, 2400), 6);

export const CRYSTAL_FLAGS = {
  cell: option('a,b,c,al,be,ga', CELL, 'the conventional cell, to within a few per cent'),
  backgroundTrim: option(
    'share',
    between(0, 0.4),
    'take the background as a mean trimmed by this share at each end (default: clip outliers)',
  ),
  maxPerFrame: option(
    'n',
    wholeBetween(1, 1e9),
    'integrate only the best-recorded n reflections of a frame (default: one to 16 pixels)',
  ),
};
export const WATCH_FLAGS = {
  watch: onSwitch('follow the frames while the detector writes them, and report on what has come'),
  silence: option('seconds', between(0, 1e6), 'stop watching once no file has changed for this long (default: 60)'),
};
export type WatchOptions = OptionsOf<typeof WATCH_FLAGS>;
export type CrystalOptions = OptionsOf<typeof CRYSTAL_FLAGS>;

/** What `process` takes without a model. */
export const SWEEP_GROUPS = {
  'Indexing and integration:': {
    ...CRYSTAL_FLAGS,
    maxLattices: option('n', wholeBetween(1, 16), 'the most crystals to index and merge (default: 4)'),
  },
  'Geometry and masks:': {
    ...IMAGE_FLAGS,
    prescan: offSwitch("do not look for hot pixels, the beam stop's shadow and the beam centre"),
  },
  'Spot finding:': {
    ...SPOT_FLAGS,
    allSpots: onSwitch('search every frame of a long sweep for spots, not a fifth of them'),
  },
  'Scaling and merging:': { ...MERGING_FLAGS, ...PARTIAL_FLAGS },
  'While collecting:': WATCH_FLAGS,
};
export const SWEEPS_COMMAND = commandOptions('rotation images to a merged MTZ file', IMAGES, SWEEP_GROUPS);
export type SweepOptions = OptionsOf<typeof SWEEPS_COMMAND.shape>;
