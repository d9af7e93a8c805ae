// Reads a HistFactory workspace in pyhf's JSON, and applies patches and patch sets to it.
import { applyPatch, type Operation } from 'rfc6902';
import * as z from 'zod/mini';
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { readText } from '../../io/compression.js';
import type { WorkspaceOptions } from '../options.js';
import { digestsAgree } from './digest.js';

const MOST_LISTED = 8;

const name = z.string('it must be a name');
const number = z.number('it must be a number');
const listOf = <Item extends z.ZodMiniType>(item: Item): z.ZodMiniArray<Item> => z.array(item, 'it must be a list');
const someOf = <Item extends z.ZodMiniType>(item: Item): z.ZodMiniArray<Item> =>
  listOf(item).check(z.minLength(1, 'it may not be empty'));
const recordOf = <Shape extends z.core.$ZodShape>(shape: Shape): z.ZodMiniObject<Shape> =>
  z.object(shape, `it must hold ${Object.keys(shape).join(', ')}`);
const numbers = someOf(number);

const Modifier = z.discriminatedUnion(
  'type',
  [
    z.object({ name, type: z.literal(['normfactor', 'lumi', 'shapefactor']) }),
    z.object({ name, type: z.literal(['shapesys', 'staterror']), data: numbers }),
    z.object({ name, type: z.literal('normsys'), data: recordOf({ hi: number, lo: number }) }),
    z.object({ name, type: z.literal('histosys'), data: recordOf({ hi_data: numbers, lo_data: numbers }) }),
  ],
  'it must be normfactor, normsys, histosys, shapesys, staterror, shapefactor or lumi',
);
export type Modifier = z.infer<typeof Modifier>;

const Settings = recordOf({
  name,
  inits: z.optional(numbers),
  bounds: z.optional(someOf(z.tuple([number, number], 'it must be two numbers'))),
  auxdata: z.optional(numbers),
  factors: z.optional(numbers),
  sigmas: z.optional(numbers),
  fixed: z.optional(z.boolean('it must be true or false')),
});
export type Settings = z.infer<typeof Settings>;

const Workspace = recordOf({
  channels: someOf(recordOf({ name, samples: someOf(recordOf({ name, data: numbers, modifiers: listOf(Modifier) })) })),
  observations: someOf(recordOf({ name, data: numbers })),
  measurements: someOf(recordOf({ name, config: recordOf({ poi: z.nullable(name), parameters: listOf(Settings) }) })),
});
export type Workspace = z.infer<typeof Workspace>;

const Patch = listOf(z.looseObject({ op: name, path: name }, 'it must be an operation of a JSON patch'));
const PatchSet = recordOf({
  metadata: recordOf({ digests: z.optional(z.record(z.string(), z.string())) }),
  patches: someOf(recordOf({ metadata: recordOf({ name }), patch: Patch })),
});

export const listed = (names: readonly string[]): string =>
  names.length > MOST_LISTED ? `${names.slice(0, MOST_LISTED).join(', ')}, …` : names.join(', ');

function parsed(text: string, path: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InputError(`${path}: it is not valid JSON (${(error as Error).message})`);
  }
}

function checked<Schema extends z.ZodMiniType>(schema: Schema, value: unknown, path: string): z.infer<Schema> {
  const { data, error } = z.safeParse(schema, value);
  if (!error) return data as z.infer<Schema>;
  const [issue] = error.issues;
  throw new InputError(`${path}: /${issue.path.join('/')}: ${issue.message}`);
}

/** The patch of a set that --patch-name chooses. A set names the workspace that it was made for by its digest. */
async function chosenFrom(
  set: z.infer<typeof PatchSet>,
  path: string,
  workspace: { path: string; text: string },
  wanted: readonly string[],
): Promise<unknown[]> {
  const names = set.patches.map(({ metadata }) => metadata.name);
  const chosen = wanted.length === 0 && names.length === 1 ? names : wanted.filter((each) => names.includes(each));
  if (chosen.length === 0) throw new InputError(`${path}: give --patch-name, as one of ${listed(names)}`);
  if (!(await digestsAgree(workspace.text, set.metadata.digests ?? {})))
    throw new InputError(`${path}: its digest is not that of ${workspace.path}, so it was made for another workspace`);
  return chosen.flatMap((each) => set.patches[names.indexOf(each)].patch);
}

export async function readWorkspace(files: FileSystem, path: string, options: WorkspaceOptions): Promise<Workspace> {
  const text = await readText(files, path);
  const workspace = parsed(text, path);
  const { patch: patches = [], patchName: wanted = [] } = options;
  const unused = new Set(wanted);
  for (const patchPath of patches) {
    const content = parsed(await readText(files, patchPath), patchPath);
    const set = Array.isArray(content) ? undefined : checked(PatchSet, content, patchPath);
    for (const { metadata } of set?.patches ?? []) unused.delete(metadata.name);
    const operations = set
      ? await chosenFrom(set, patchPath, { path, text }, wanted)
      : checked(Patch, content, patchPath);
    for (const [k, operation] of (operations as Operation[]).entries()) {
      const [error] = applyPatch(workspace, [operation]);
      if (error) throw new InputError(`${patchPath}: operation ${k + 1} does not apply to ${path}: ${error.message}`);
    }
  }
  if (unused.size > 0) throw new InputError(`--patch-name ${[...unused][0]}: no patch set of --patch has it`);
  return checked(Workspace, workspace, patches.length > 0 ? `${path}, as patched` : path);
}
