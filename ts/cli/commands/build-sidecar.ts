import type { Command } from 'commander';

export default (program: Command): void =>
  void program
    .command('build-sidecar')
    .description('compile the CUDA sidecar for this machine (Linux)')
    .option('--native', 'compile the sidecar without CUDA instead')
    .action(async ({ native }) => {
      const { buildSidecar } = await import('../../runtime/sidecar/node-build.js');
      console.log(`Built ${await buildSidecar(native ? 'native' : 'cuda')}. "isobit selftest" checks it.`);
    });
