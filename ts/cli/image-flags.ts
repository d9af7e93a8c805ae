// The arguments and flags of the commands that read detector images.
import type { Command } from 'commander';
import { IMAGE_FLAGS, SPOT_FLAGS } from '../diffraction/images/options.js';
import { withFlags } from './flags.js';

/** Adds `<images...>` and the flags of ImageOverrides. */
export const withImages = (command: Command): Command =>
  withFlags(
    command.argument('<images...>', 'image files, a folder of them, or an HDF5 master file'),
    'Geometry and masks:',
    IMAGE_FLAGS,
  );

/** Adds the flags of SpotOptions. */
export const withSpotFlags = (command: Command): Command => withFlags(command, 'Spot finding:', SPOT_FLAGS);
