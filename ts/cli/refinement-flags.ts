// The flags of the commands that refine a model.
import { type Command, Option } from 'commander';
import { REFINEMENT_FLAGS } from '../structure/refinement/options.js';
import { defaultLibrary } from '../structure/restraints/library-location.js';
import { withFlags } from './image-flags.js';

const HEADING = 'Refinement:';

export const ligandOption = (): Option =>
  new Option('--ligand <cif>', 'a restraint dictionary of your own; may be repeated').argParser(
    (path, before: string[] = []) => [...before, path],
  );

/** The default library becomes an option, so that run.json records it and `verify` needs no environment. */
export const withRefinementFlags = (command: Command, refines = (): boolean => true): Command =>
  withFlags(command, HEADING, REFINEMENT_FLAGS)
    .addOption(ligandOption().helpGroup(HEADING))
    .hook('preAction', () => {
      if (refines()) command.setOptionValue('monlib', command.opts().monlib ?? defaultLibrary());
    });
