// The flags of the commands that refine a model.
import type { Command } from 'commander';
import { REFINEMENT_FLAGS } from '../structure/refinement/options.js';
import { defaultLibrary } from '../structure/restraints/library-location.js';
import { withFlags } from './flags.js';

/** The default library becomes an option, so that run.json records it and `verify` needs no environment. */
export const withRefinementFlags = (command: Command): Command =>
  withFlags(command, 'Refinement:', REFINEMENT_FLAGS).hook('preAction', () => {
    const { model = command.name() === 'refine', monlib = defaultLibrary() } = command.opts();
    if (model) command.setOptionValue('monlib', monlib);
  });
