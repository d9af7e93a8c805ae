// The MD5 digests that some formats carry, by which a file's damage shows.
import { InputError } from './errors.js';
import type { FileSystem, Md5Claim } from './source.js';

/** In base 64, on the calling thread. */
export async function portableMd5({ source, offset, length }: Md5Claim): Promise<string> {
  const { md5 } = await import('@noble/hashes/legacy');
  return btoa(String.fromCharCode(...md5(await source.read(offset, length))));
}

export function md5Mismatch({ source, digest }: Md5Claim, found: string): InputError | undefined {
  if (found === digest) return undefined;
  return new InputError(
    `${source.name}: damaged: its data have the MD5 digest ${found}, but its header says ${digest}`,
  );
}

/** Within a run, other threads do the work, and a mismatch ends the run before it writes anything. */
export async function checkMd5(fileSystem: FileSystem, claim: Md5Claim): Promise<void> {
  if (fileSystem.checkMd5Later) return fileSystem.checkMd5Later(claim);
  const mismatch = md5Mismatch(claim, await portableMd5(claim));
  if (mismatch) throw mismatch;
}
