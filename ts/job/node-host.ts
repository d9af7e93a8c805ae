import { existsSync, realpathSync } from 'node:fs';
import { availableParallelism, homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { nodeFileSystem } from '../base/node-files.js';
import type { BackendName } from '../runtime/protocol.js';
import { cardCount } from '../runtime/sidecar/node-devices.js';
import { createSharedMemory, howToBuild, isBuilt } from '../runtime/sidecar/node-location.js';
import { warmSidecars } from '../runtime/sidecar/node-warm.js';
import { openWasm } from '../runtime/wasm/node.js';
import type { Host } from './host.js';
import { nodeHasher } from './node-hasher.js';
import { NodeOutputFolder } from './node-output.js';
import { MAX_THREADS } from './options.js';

// The second device is WSL's.
const hasDriver = (): boolean => existsSync('/dev/nvidiactl') || existsSync('/usr/lib/wsl/lib/libcuda.so');
const isOnPath = (program: string): boolean =>
  (process.env.PATH ?? '').split(delimiter).some((folder) => existsSync(join(folder, program)));

function advice(backend: BackendName): string[] {
  if (backend === 'wasm' || process.platform !== 'linux') return [];
  const lines = backend === 'native' ? ['It is the sidecar without CUDA, for tests: no job needs it.'] : [];
  if (backend === 'cuda' && !hasDriver())
    lines.push('It needs an NVIDIA card of compute capability 7.5 or more, and its driver: none shows here.');
  if (isBuilt(backend)) {
    const memory = createSharedMemory(4096);
    if (!memory) lines.push(`The shared-memory addon is missing, so transfers are slower: ${howToBuild(backend)}.`);
    memory?.close();
  } else {
    const lacking = ['make', 'g++', ...(backend === 'cuda' ? ['nvcc'] : [])].filter((program) => !isOnPath(program));
    if (lacking.length > 0) lines.push(`To build it, first put these on PATH: ${lacking.join(', ')}.`);
  }
  return lines;
}

function homes(): string[] {
  const home = resolve(homedir());
  // Some containers have the root as the home folder, and some have none.
  if (dirname(home) === home || !homedir() || !existsSync(home)) return [];
  return [...new Set([home, realpathSync(home)])];
}

export const host: Host = {
  describe: () => ({ javascript: `Node ${process.versions.node}`, system: `${process.platform} ${process.arch}` }),
  homes,
  cores: () => Math.min(availableParallelism(), MAX_THREADS),
  files: () => nodeFileSystem,
  hasher: nodeHasher,
  growingDigest: async () => (await import('node:crypto')).createHash('sha256'),
  outputFolder: (path, writer) => new NodeOutputFolder(path, writer),
  accelerator() {
    const { ISOBIT_AUTO, ISOBIT_SIDECAR_DIR } = process.env;
    if (ISOBIT_AUTO === 'cuda' || ISOBIT_AUTO === 'native') return { backend: ISOBIT_AUTO, forEveryJob: true };
    if (ISOBIT_SIDECAR_DIR || isBuilt('cuda')) return { backend: 'cuda', forEveryJob: false };
    return hasDriver()
      ? {
          absent: `this machine has a card, but the cuda sidecar is missing: ${howToBuild('cuda')}`,
          worthWarning: true,
        }
      : { absent: 'there is no CUDA card or sidecar here', worthWarning: false };
  },
  installedBackends: () => ['wasm', ...(['native', 'cuda'] as const).filter(isBuilt)],
  cards: cardCount,
  advice,
  open: (backend, options) => (backend === 'wasm' ? openWasm(options) : warmSidecars.open(backend, options)),
};
