// The flags of the fitting commands.
import type { Command } from 'commander';
import { FLAG_GROUPS, type FittingCommand } from '../fitting/flags.js';
import { withFlags } from './flags.js';

export const DATA_HELP = 'a table: CSV or other text, .npy, a folder of .npy columns, or ROOT';

export const withFittingFlags = (command: Command, name: FittingCommand): Command =>
  Object.entries(FLAG_GROUPS[name]).reduce((sofar, [heading, flags]) => withFlags(sofar, heading, flags), command);
