// Reads a run.json, which may come from anyone.
import * as z from 'zod/mini';
import { host } from '#host';
import { InputError } from '../base/errors.js';
import type { FileSystem } from '../base/source.js';
import { withHome } from '../job/home-folder.js';
import { isOutputName, RECORD_FORMAT, type RunRecord } from '../job/record.js';
import { ARRAY_TYPES, type ElementType } from '../runtime/device-array.js';

const MAX_RECORD_BYTES = 256 << 20;

const size = z.int().check(z.nonnegative());
const digest = z.string().check(z.regex(/^[0-9a-f]{64}$/, 'not a SHA-256 digest'));
const array = z.object({
  type: z.enum(Object.keys(ARRAY_TYPES) as ElementType[]),
  length: size,
  sha256: digest,
  largest: z.number(),
  sums: z.array(z.number()),
});

// Only what a rerun needs. Later versions may add keys without changing the format's number.
const schema = z.object({
  command: z.string(),
  options: z.record(z.string(), z.unknown()),
  seed: size,
  versions: z.record(z.string(), z.string()),
  out: z.optional(z.string()),
  backend: z.object({ used: z.string() }),
  outputs: z.array(
    z.object({ name: z.string().check(z.refine(isOutputName, 'not inside the folder')), size, sha256: digest }),
  ),
  stages: z.array(z.object({ stage: z.string(), engine: z.string(), arrays: z.record(z.string(), array) })),
  inputs: z.array(z.object({ name: z.string(), path: z.optional(z.string()), size, sha256Tree: digest })),
  folders: z.record(z.string(), z.array(z.string())),
  probed: z.array(z.string()),
});

export type StoredRecord = z.infer<typeof schema>;

export async function readRecord(files: FileSystem, path: string): Promise<StoredRecord> {
  const source = await files.open(path);
  if (source.size > MAX_RECORD_BYTES) throw new InputError(`${path}: too large to be a record of a run`);
  const text = new TextDecoder().decode(await source.read(0, source.size));
  let parsed: Partial<RunRecord> | null;
  try {
    parsed = JSON.parse(text);
  } catch (error) {
    throw new InputError(`${path}: not JSON: ${(error as Error).message}`);
  }
  if (typeof parsed?.format !== 'number') throw new InputError(`${path}: not a record of an isobit run`);
  if (parsed.format !== RECORD_FORMAT)
    throw new InputError(`${path}: its format is ${parsed.format}, and this isobit reads ${RECORD_FORMAT}: upgrade it`);
  const { data, error } = schema.safeParse(parsed, { error: () => 'missing or damaged' });
  if (data) return withHome(data, host.homes());
  const [{ path: place, message }] = error.issues;
  throw new InputError(`${path}: ${place.join('.')}: ${message}`);
}
