// The options of `stills`.
import { commandOptions, offSwitch, option, type OptionsOf, wholeBetween } from '../../job/option-schemas.js';
import { IMAGE_FLAGS, IMAGES, SPOT_FLAGS } from '../images/options.js';
import { MERGING_FLAGS } from '../merging/options.js';
import { CELL, CRYSTAL_FLAGS, WATCH_FLAGS } from '../process/options.js';

export const STILLS_COMMAND = commandOptions(
  'serial stills to a merged MTZ file and a CrystFEL stream',
  { ...IMAGES },
  {
    'Indexing and integration:': {
      ...CRYSTAL_FLAGS,
      cell: option(
        'a,b,c,al,be,ga',
        CELL,
        'the conventional cell, which counts as primitive unless --space-group gives a centring (default: from the spots)',
      ),
      maxLattices: option('n', wholeBetween(1, 16), 'the most lattices to index on one still (default: 6)'),
      stream: offSwitch('do not write a CrystFEL stream'),
    },
    'Geometry and masks:': {
      ...IMAGE_FLAGS,
      prescan: offSwitch("do not look for hot pixels, the beam stop's shadow and the beam centre"),
    },
    'Spot finding:': SPOT_FLAGS,
    'Scaling and merging:': MERGING_FLAGS,
    'While collecting:': WATCH_FLAGS,
  },
);
export type StillsOptions = OptionsOf<typeof STILLS_COMMAND.shape>;
