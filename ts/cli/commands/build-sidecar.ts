import type { Command } from 'commander';
import { withOptions } from '../flags.js';
import { BUILD_SIDECAR_COMMAND } from '../options.js';

export default (program: Command): void =>
  void withOptions(program.command('build-sidecar'), BUILD_SIDECAR_COMMAND).action(async (flags) => {
    const { buildSidecarCommand } = await import('../../serve/node-commands.js');
    console.log((await (await buildSidecarCommand()).run(flags)).summary);
  });
