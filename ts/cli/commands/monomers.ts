import type { Command } from 'commander';
import { InputError } from '../../base/errors.js';
import { withOptions } from '../flags.js';
import { MONOMERS_COMMAND } from '../options.js';

export default (program: Command): void =>
  void withOptions(program.command('monomers'), MONOMERS_COMMAND).action(async (models: string[], flags) => {
    const { monomersCommand } = await import('../../serve/node-commands.js');
    const { summary, failure } = await (await monomersCommand()).run({ models, ...flags });
    console.log(summary);
    if (failure) throw new InputError(failure);
  });
