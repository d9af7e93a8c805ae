// A schema of options as a command's arguments and flags.
import { Option, type Command } from 'commander';
import type * as z from 'zod/mini';
import { typedName } from '../job/flag-values.js';
import { type Flag, flagName, flagsOf, layoutOf } from '../job/flags.js';
import { number, numbers } from './arguments.js';

export function optionFor(name: string, flag: Flag): Option {
  const withValue = (suffix = ''): Option => new Option(`${flagName(name)} <${flag.placeholder}${suffix}>`, flag.help);
  switch (flag.kind) {
    case 'on':
    case 'off':
      return new Option(typedName(name, flag), flag.help);
    case 'text':
      return flag.choices ? withValue().choices(flag.choices) : withValue();
    case 'texts':
      // A list that must be given is of files, which a shell's pattern may give all at once.
      return flag.required
        ? withValue('...')
        : withValue().argParser((text, before: string[] = []) => [...before, text]);
    case 'words':
      return withValue().argParser((text) => (text === 'none' ? [] : text.toLowerCase().split(/\s*,\s*/)));
    case 'number':
      return withValue().argParser(number);
    case 'numbers':
      return withValue().argParser((text) => numbers(text, flag.fewest, flag.most));
    case 'groups':
      return withValue().argParser((text, before: number[] = []) => [...before, ...numbers(text, flag.size)]);
  }
}

function argumentFor(name: string, { kind, required }: Flag): string {
  const word = kind === 'texts' ? `${name}...` : name;
  return required ? `<${word}>` : `[${word}]`;
}

export function withOptions(command: Command, schema: z.ZodMiniObject): Command {
  const { description, operands, groups } = layoutOf(schema);
  const flags = flagsOf(schema.shape);
  command.description(description);
  for (const name of operands) command.argument(argumentFor(name, flags[name]), flags[name].help);
  for (const [heading, names] of Object.entries(groups))
    for (const name of names) command.addOption(optionFor(name, flags[name]).helpGroup(heading));
  return command;
}
