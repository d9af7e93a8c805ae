// A schema of options as flags, for the command line, model files and the page; and its check, which names the flag.
import * as z from 'zod/mini';
import { InputError } from '../base/errors.js';
import { needsPlaceholder, type OptionShape } from './option-schemas.js';

export const flagName = (option: string): string =>
  `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

/** How a value is written as text. A flag of `texts` or `groups` may be repeated. */
export type Syntax =
  | { kind: 'on' | 'off' | 'number' | 'texts' | 'words' }
  | { kind: 'text'; choices?: string[] }
  | { kind: 'numbers'; fewest: number; most: number }
  | { kind: 'groups'; size: number };

export type Flag = Syntax & { placeholder: string; help: string; required: boolean };

type JsonSchema = z.core.JSONSchema.JSONSchema;

function syntaxOf(schema: JsonSchema): Syntax {
  // Where the library takes several forms, the first is the one that text can give.
  if (schema.anyOf) return syntaxOf(schema.anyOf[0]);
  const type = [schema.type].flat()[0];
  if (type === 'boolean') return { kind: schema.default ? 'off' : 'on' };
  if (type === 'string') return { kind: 'text', choices: schema.enum as string[] | undefined };
  if (type !== 'array') return { kind: 'number' };
  const item = schema.items as JsonSchema;
  if (item.type === 'string') return { kind: item.enum ? 'words' : 'texts' };
  if (schema.groupsOf) return { kind: 'groups', size: schema.groupsOf as number };
  return { kind: 'numbers', fewest: schema.minItems!, most: schema.maxItems! };
}

export function flagsOf(shape: OptionShape): Record<string, Flag> {
  const { properties = {}, required = [] } = z.toJSONSchema(z.object(shape));
  const entries = Object.entries(properties as Record<string, JsonSchema>).map(([option, schema]) => [
    option,
    {
      ...syntaxOf(schema),
      placeholder: schema.placeholder ?? '',
      help: schema.description,
      required: required.includes(option),
    },
  ]);
  return Object.fromEntries(entries);
}

/** Checks those of `options` that the shape has. The messages show `operands` without dashes. */
export function checkOptions(shape: OptionShape, options: object, operands: readonly string[] = []): void {
  for (const [option, schema] of Object.entries(shape)) {
    const value = (options as Record<string, unknown>)[option];
    const [issue] = z.safeParse(schema, value).error?.issues ?? [];
    if (!issue) continue;
    const name = operands.includes(option) ? option : flagName(option);
    if (value === undefined)
      throw new InputError(`${name} must be given: ${z.globalRegistry.get(schema)?.description}`);
    const must = issue.code === 'invalid_union' ? 'be given as' : issue.message;
    const form = needsPlaceholder(must) ? ` ${z.globalRegistry.get(schema)?.placeholder}` : '';
    throw new InputError(`${name} must ${must}${form}, not ${shown(value)}`);
  }
}

const shown = (value: unknown): string => (String(value).match(/^$|\[object /) ? JSON.stringify(value) : String(value));

/** What `commandOptions` says of a command beside its options. */
export interface CommandLayout {
  description: string;
  operands: string[];
  /** The options under each heading. */
  groups: Record<string, string[]>;
}

export const layoutOf = (schema: z.ZodMiniObject): CommandLayout =>
  ({ description: '', operands: [], groups: {}, ...z.globalRegistry.get(schema) }) as CommandLayout;

/** Checks a command's options, and refuses a misspelt one. */
export function checkCommandOptions(schema: z.ZodMiniObject, options: object): void {
  const names = Object.keys(schema.shape);
  const unknown = Object.keys(options).find((name) => !names.includes(name));
  if (unknown) throw new InputError(`there is no option "${unknown}"; the options are ${names.sort().join(', ')}`);
  checkOptions(schema.shape, options, layoutOf(schema).operands);
}
