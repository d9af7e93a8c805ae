import { existsSync } from 'node:fs';
import { availableParallelism, hostname } from 'node:os';
import { nodeFileSystem } from '../../io/node-files.js';
import { buildId, howToBuild, isBuilt } from '../sidecar/node-location.js';
import type { Host } from './host.js';
import { nodeHasher } from './node-hasher.js';
import { nodeOutputFolder } from './node-output.js';
import { MAX_THREADS } from './options.js';

export const host: Host = {
  describe: () => ({
    engines: buildId(),
    javascript: `Node ${process.versions.node}`,
    system: `${process.platform} ${process.arch}`,
    hostname: hostname(),
  }),
  cores: () => Math.min(availableParallelism(), MAX_THREADS),
  files: () => nodeFileSystem,
  hasher: nodeHasher,
  outputFolder: nodeOutputFolder,
  accelerator() {
    const { ISOBIT_AUTO, ISOBIT_SIDECAR_DIR } = process.env;
    if (ISOBIT_AUTO === 'cuda' || ISOBIT_AUTO === 'native') return { backend: ISOBIT_AUTO, forEveryJob: true };
    if (ISOBIT_SIDECAR_DIR || isBuilt('cuda')) return { backend: 'cuda', forEveryJob: false };
    return existsSync('/dev/nvidiactl')
      ? {
          absent: `this machine has a card, but the cuda sidecar is missing: ${howToBuild('cuda')}`,
          worthWarning: true,
        }
      : { absent: 'there is no CUDA card or sidecar here', worthWarning: false };
  },
  installedBackends: () => ['wasm', ...(['native', 'cuda'] as const).filter(isBuilt)],
  async open(backend, options) {
    if (backend === 'wasm') return (await import('../wasm/node.js')).openWasm(options);
    return (await import('../sidecar/node.js')).openSidecar(backend, options);
  },
};
