// Compiled programs by digest. package.json's "#program-cache" is node-program-cache.ts, or this file in a browser.

/** It never fails: at worst it keeps nothing. */
export interface ProgramCache {
  get(key: string): Promise<Uint8Array | undefined>;
  set(key: string, code: Uint8Array): Promise<void>;
}

export const programCache: ProgramCache = { get: async () => undefined, set: async () => {} };
