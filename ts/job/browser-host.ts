import { serialHasher } from '../base/digest.js';
import { BackendError, InputError } from '../base/errors.js';
import { memoryFileSystem } from '../base/source.js';
import { openWasm } from '../runtime/wasm/browser.js';
import type { Host } from './host.js';
import { MAX_THREADS } from './options.js';

export const host: Host = {
  describe: () => ({ javascript: navigator.userAgent, system: 'a browser' }),
  homes: () => [],
  cores: () => Math.min(navigator.hardwareConcurrency || 1, MAX_THREADS),
  files: () => memoryFileSystem([]),
  hasher: serialHasher,
  growingDigest: async () => (await import('@noble/hashes/sha2')).sha256.create(),
  outputFolder() {
    throw new InputError('a browser has no folders to write to: leave "out" unset and take the files returned');
  },
  accelerator: () => ({ absent: 'a browser has no sidecar', worthWarning: false }),
  installedBackends: () => ['wasm'],
  cards: () => 0,
  advice: (backend) =>
    backend === 'wasm' && !globalThis.crossOriginIsolated ? ['Threads need a cross-origin isolated page.'] : [],
  async open(backend, options) {
    if (backend !== 'wasm') throw new BackendError(`a browser cannot use the ${backend} sidecar`);
    return openWasm(options);
  },
};
