// The flags that `process` and `stills` add to those of images and merging. It loads nothing heavy, as --help reads it.
import type { Flags } from '../../job/flags.js';
import type { IntegrationOptions } from '../integration/integrator.js';

export interface CrystalOptions extends IntegrationOptions {
  /** The conventional cell, in ångströms and degrees. */
  cell?: readonly number[];
}

export const CRYSTAL_FLAGS: Flags<CrystalOptions> = {
  cell: {
    value: 'a,b,c,al,be,ga',
    lengths: [6],
    range: [2, 2400],
    help: 'the conventional cell, to within a few per cent',
  },
  backgroundTrim: {
    value: 'share',
    range: [0, 0.4],
    help: 'take the background as a mean trimmed by this share at each end (default: clip outliers)',
  },
  maxPerFrame: {
    value: 'n',
    range: [1, 1e9],
    whole: true,
    help: 'integrate only the best-recorded n reflections of a frame (default: one to 16 pixels)',
  },
};
