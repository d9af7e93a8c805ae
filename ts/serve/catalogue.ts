// Commands as plain data. The build makes the page's forms and the Python functions from it.
import { type CommandLayout, type Flag, flagsOf, layoutOf } from '../job/flags.js';
import type { Command } from './commands.js';

/** `isPath` says that the option names files or folders. */
export type DescribedFlag = Flag & { isPath: boolean };

export interface CommandDescription extends CommandLayout {
  name: string;
  flags: Record<string, DescribedFlag>;
  /** The names of the flags that it shares with other commands, such as `backend`. No group lists them. */
  common: string[];
}

/** The words of a placeholder that stand for a path. It only decides what is offered: any text can name a file. */
const PATH_WORDS = /\b(files?|dirs?|paths?|data|cube|image|model|table|cif|mtz|pdb|fits|fasta|json)\b/i;

function isPath(flag: Flag, isOperand: boolean): boolean {
  const isFreeText = flag.kind === 'texts' || (flag.kind === 'text' && !flag.choices);
  return isFreeText && (isOperand || PATH_WORDS.test(flag.placeholder)) && !flag.placeholder.includes('=');
}

export function describeCommand(name: string, { options, common }: Omit<Command, 'run'>): CommandDescription {
  const layout = layoutOf(options);
  const flags = Object.entries(flagsOf({ ...options.shape, ...common }));
  return {
    name,
    ...layout,
    flags: Object.fromEntries(
      flags.map(([option, flag]) => [option, { ...flag, isPath: isPath(flag, layout.operands.includes(option)) }]),
    ),
    common: Object.keys(common),
  };
}
