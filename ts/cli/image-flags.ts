// The arguments and flags of the commands that read detector images.
import { Option, type Command } from 'commander';
import { flagName, type Flag } from '../runtime/flags.js';
import { IMAGE_FLAGS, SPOT_FLAGS } from '../diffraction/images/options.js';
import { number, numbers } from './arguments.js';

function optionFor(name: string, flag: Flag): Option {
  const option = new Option(`${flagName(name)} <${flag.value}>`, flag.help);
  const { text, lengths, repeats } = flag;
  if (text) return text === true ? option : option.choices(text);
  if (repeats) return option.argParser((value, before: number[] = []) => [...before, ...numbers(repeats)(value)]);
  if (!lengths) return option.argParser(number);
  return option.argParser((value) =>
    numbers(lengths.find((count) => count === value.split(',').length) ?? lengths[0])(value),
  );
}

export function withFlags(command: Command, heading: string, flags: Record<string, Flag>): Command {
  for (const [name, flag] of Object.entries(flags)) command.addOption(optionFor(name, flag).helpGroup(heading));
  return command;
}

/** Adds `<images...>` and the flags of ImageOverrides. */
export const withImages = (command: Command): Command =>
  withFlags(
    command.argument('<images...>', 'image files, a folder of them, or an HDF5 master file'),
    'Geometry and masks:',
    IMAGE_FLAGS,
  );

/** Adds the flags of SpotOptions. */
export const withSpotFlags = (command: Command): Command => withFlags(command, 'Spot finding:', SPOT_FLAGS);
