// What a shard stores: part-I-of-N.json, and a file for each piece. docs/clusters.md describes the format.
import * as z from 'zod/mini';
import { host } from '#host';
import { sha256 } from '../base/digest.js';
import { InputError } from '../base/errors.js';
import { type FileSystem, sibling } from '../base/source.js';
import { withHome, withoutHome } from '../job/home-folder.js';
import type { Span } from '../job/pieces.js';
import type { OutputRecord } from '../job/record.js';
import { sum } from '../numeric/linalg.js';
import { MAX_SHARDS, partName, type Shard, SHARDED_COMMANDS } from './commands.js';

const PART_FORMAT = 1;
const MAX_PART_BYTES = 256 << 20;

const whole = z.int().check(z.nonnegative());
const schema = z.object({
  command: z.enum(SHARDED_COMMANDS),
  options: z.record(z.string(), z.unknown()),
  seed: whole,
  shard: z.object({ index: whole, count: whole.check(z.maximum(MAX_SHARDS)) }),
  versions: z.record(z.string(), z.string()),
  started: z.string(),
  seconds: z.number(),
  backend: z.object({ used: z.string(), device: z.string() }),
  engines: z.array(z.object({ name: z.string(), backend: z.string(), calls: z.number(), seconds: z.number() })),
  /** The units in each group of the whole job. */
  counts: z.array(whole),
  pieces: z.array(z.object({ group: whole, first: whole, end: whole, size: whole, sha256: z.string() })),
  inputs: z.array(
    z.object({
      name: z.string(),
      path: z.optional(z.string()),
      size: whole,
      stamp: z.optional(z.string()),
      head: z.string(),
      /** The runs of 4 MiB chunks that the shard worked on, with their SHA-256s in hexadecimal, joined. */
      chunks: z.array(z.object({ first: whole, sha256: z.string().check(z.regex(/^[0-9a-f]*$/)) })),
    }),
  ),
  folders: z.record(z.string(), z.array(z.string())),
  probed: z.array(z.string()),
});

export type PartRecord = z.infer<typeof schema>;
/** With the path of its JSON file. */
export type Part = PartRecord & { path: string };

export const isPartName = (path: string): boolean => /(^|[\\/])part-\d+-of-\d+\.json$/.test(path);
export const pieceName = (shard: Shard, piece: number): string => `${partName(shard)}.${piece}.bin`;

/** The product passes 2^53 for a long run of rays. */
export function shareOf(counts: readonly number[], { index, count }: Shard): Span {
  const at = (i: number): number => Number((BigInt(sum(counts)) * BigInt(i)) / BigInt(count));
  return { first: at(index), end: at(index + 1) };
}

const checksumOf = (content: object): Promise<string> => sha256(new TextEncoder().encode(JSON.stringify(content)));

export async function partText(record: PartRecord): Promise<string> {
  const content = { format: PART_FORMAT, ...record, inputs: withoutHome(record.inputs, host.homes()) };
  return `${JSON.stringify({ ...content, checksum: await checksumOf(content) }, null, 2)}\n`;
}

const damaged = (path: string, how: string): InputError =>
  new InputError(`${path}: the part is damaged: ${how}. Run its shard again`);

export async function readPart(files: FileSystem, path: string): Promise<Part> {
  const source = await files.open(path);
  if (source.size > MAX_PART_BYTES) throw damaged(path, 'it is too large');
  const text = new TextDecoder().decode(await source.read(0, source.size));
  let parsed: { format?: unknown; checksum?: unknown };
  try {
    parsed = { ...JSON.parse(text) };
  } catch {
    throw damaged(path, 'it is not JSON');
  }
  const { checksum, ...content } = parsed;
  if (typeof content.format === 'number' && content.format !== PART_FORMAT)
    throw new InputError(`${path}: its format is ${content.format}, and this isobit reads ${PART_FORMAT}`);
  if (checksum !== (await checksumOf(content))) throw damaged(path, 'its checksum does not match');
  const { data, error } = schema.safeParse(content);
  if (!data) throw damaged(path, `"${error.issues[0].path.join('.')}" is missing or wrong`);
  if (data.shard.index >= data.shard.count) throw damaged(path, 'it has no place among the shards');
  return { ...withHome(data, host.homes()), path };
}

export async function readPiece(files: FileSystem, part: Part, piece: number): Promise<Uint8Array> {
  const path = sibling(part.path, pieceName(part.shard, piece));
  if (!(await files.isFile(path))) throw damaged(path, 'this file of it is missing');
  const [source, expected] = [await files.open(path), part.pieces[piece]];
  if (source.size !== expected.size) throw damaged(path, `it has ${source.size} bytes, not ${expected.size}`);
  const bytes = await source.read(0, source.size);
  if ((await sha256(bytes)) !== expected.sha256) throw damaged(path, 'its checksum does not match');
  return bytes;
}

/** The files of the sound part that a folder holds for this shard, as they were written. */
export async function storedFiles(files: FileSystem, folder: string, shard: Shard): Promise<OutputRecord[]> {
  const name = `${partName(shard)}.json`;
  try {
    const { path, pieces } = await readPart(files, `${folder}/${name}`);
    const source = await files.open(path);
    const itself = { name, size: source.size, sha256: await sha256(await source.read(0, source.size)) };
    return [itself, ...pieces.map(({ size, sha256 }, piece) => ({ name: pieceName(shard, piece), size, sha256 }))];
  } catch (error) {
    if (error instanceof InputError) return [];
    throw error;
  }
}

export type Job = Pick<PartRecord, 'command' | 'options' | 'seed' | 'versions'> & { shard: Pick<Shard, 'count'> };

/** What makes a job the same job. The machine and the backend do not. */
export function jobFacts({ command, options, seed, shard, versions }: Job): Map<string, string> {
  const facts: [string, unknown][] = [
    ['command', command],
    ['version of isobit', versions.isobit],
    ['build of isobit', versions.build],
    ['number of shards', shard.count],
    ['seed', seed],
    ...Object.keys(options)
      .sort()
      .map((name): [string, unknown] => [`option "${name}"`, options[name]]),
  ];
  return new Map(facts.flatMap(([name, value]) => (value === undefined ? [] : [[name, JSON.stringify(value)]])));
}

/** In words, how `job` differs from `other`. */
export function jobDifference(job: Job, other: Job): string | undefined {
  const [facts, others] = [jobFacts(job), jobFacts(other)];
  const name = [...facts.keys(), ...others.keys()].find((key) => facts.get(key) !== others.get(key));
  const show = (value = 'the default'): string => (value.length > 80 ? `${value.slice(0, 80)}…` : value);
  return name && `its ${name} is ${show(facts.get(name))}, not ${show(others.get(name))}`;
}
