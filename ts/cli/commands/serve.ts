import type { Command } from 'commander';

export default (program: Command): void =>
  void program
    .command('serve')
    .description('run jobs for one program, in msgpack over standard input and output, keeping the backends warm')
    .action(async () => (await import('../../serve/node-serve.js')).serve());
