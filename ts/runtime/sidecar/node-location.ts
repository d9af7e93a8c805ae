// Where the sidecars and their addon are.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';

export type SidecarKind = 'cuda' | 'native';

export const PACKAGE_ROOT = fileURLToPath(new URL('../../../', import.meta.url));

const isCheckout = (): boolean => existsSync(join(PACKAGE_ROOT, 'ts'));

/** The version and the checksum of the engines' sources that a sidecar must have been built from. */
export const buildId = (): string => readFileSync(new URL('build-id.txt', import.meta.url), 'utf8').trim();

/** An installed package may be read-only, so its sidecars live in the user's cache. */
export function sidecarFolder(): string {
  const { ISOBIT_SIDECAR_DIR, ISOBIT_CACHE, XDG_CACHE_HOME } = process.env;
  if (ISOBIT_SIDECAR_DIR) return resolve(ISOBIT_SIDECAR_DIR);
  if (isCheckout()) return join(PACKAGE_ROOT, 'build', 'sidecar');
  return resolve(ISOBIT_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'isobit'), `sidecar-${buildId()}`);
}

export const sidecarPath = (kind: SidecarKind): string => join(sidecarFolder(), `isobit-${kind}`);

export const isBuilt = (kind: SidecarKind): boolean => existsSync(sidecarPath(kind));

export function howToBuild(kind: SidecarKind): string {
  if (process.platform !== 'linux') return 'it needs Linux';
  if (isCheckout()) return `build it with "make ${kind === 'cuda' ? 'sidecar' : 'native'}"`;
  return `build it with "isobit build-sidecar${kind === 'cuda' ? '' : ' --native'}"`;
}

/** bindings/shared_memory.cpp */
export interface SharedMemory {
  readonly descriptor: number;
  write(offset: number, bytes: Uint8Array): void;
  read(offset: number, bytes: Uint8Array): void;
  close(): void;
}

/** Nothing, where the addon is absent or the system refuses. */
export function createSharedMemory(bytes: number): SharedMemory | undefined {
  try {
    return new (createRequire(import.meta.url)(join(sidecarFolder(), 'shared-memory.node')).SharedMemory)(bytes);
  } catch {
    return undefined;
  }
}
