// A table of flags as a command's options.
import { Option, type Command } from 'commander';
import { flagName, type Flag } from '../job/flags.js';
import { number, numbers } from './arguments.js';

function optionFor(name: string, flag: Flag): Option {
  if (flag.switch) return new Option(flagName(name).replace('--', flag.switch === 'off' ? '--no-' : '--'), flag.help);
  const option = new Option(`${flagName(name)} <${flag.value}>`, flag.help);
  const { text, lengths, repeats } = flag;
  if (flag.list) return option.argParser((value, before: string[] = []) => [...before, value]);
  if (flag.among) return option.argParser((value) => (value === 'none' ? [] : value.toLowerCase().split(/\s*,\s*/)));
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
