// Options of the form NAME=VALUE, and model files.
import { InputError } from '../../base/errors.js';
import type { FileSystem } from '../../base/source.js';
import { formula } from '../../formula/formula.js';
import { readText } from '../../io/compression.js';
import { checkOptions, flagName, flagsOf } from '../../job/flags.js';
import type { OptionShape } from '../../job/option-schemas.js';
import { EVERY_OPTION } from '../commands.js';
import type { Assignments, ModelOptions } from '../options.js';

/** Of one option: parameters, ranges, constraints and so on. Definitions and fixed values only give names, and cost less. */
const MOST_USES = { usual: 1000, ofNames: 20_000 };

const FORMULA_OPTIONS = 'pdf formula define derive prior sigma sigmaX cut weight counts variances edges'.split(' ');
const CALL_OR_ARGUMENT = /(?<![\p{L}\p{N}_])[\p{L}_][\p{L}\p{N}_]*\s*(\(|=(?!=))/gu;

export interface Assignment {
  name: string;
  /** Empty if there was no "=". */
  value: string;
  /** The option as the user would type it, for messages. */
  shown: string;
}

function textsOf(given: Assignments | number = []): readonly string[] {
  if (typeof given === 'number') return [String(given)];
  if (Array.isArray(given)) return given;
  return Object.entries(given).flatMap(([name, value]) => {
    const isListOfLists = Array.isArray(value) && value.length > 0 && value.every(Array.isArray);
    const values: readonly unknown[] = isListOfLists ? value : [value];
    return values.map(
      (each) =>
        `${name}=${[each]
          .flat()
          .map((part) => part ?? '')
          .join(':')}`,
    );
  });
}

export function allAssignmentsOf(option: string, given?: Assignments | number): Assignment[] {
  const texts = textsOf(given);
  const most = option === 'define' || option === 'fix' ? MOST_USES.ofNames : MOST_USES.usual;
  if (texts.length > most)
    throw new InputError(`${flagName(option)} is given ${texts.length} times, and ${most} is the most`);
  return texts.map((text) => {
    const [, left, value = ''] = /^((?:`[^`]*`|[^=])*)(?:=(.*))?$/s.exec(text) as RegExpExecArray;
    const name = left.trim().replace(/^`([^`]*)`$/, '$1');
    const shown = `${flagName(option)} ${text}`;
    if (name === '') throw new InputError(`${shown}: it needs a name before the "="`);
    return { name, value: value.trim(), shown };
  });
}

/** Of several for one name, the last counts, in the place of the first. */
export const assignmentsOf = (option: string, given?: Assignments | number): Assignment[] => [
  ...new Map(allAssignmentsOf(option, given).map((assignment) => [assignment.name, assignment])).values(),
];

/** The numbers between colons, each of which may be a formula of constants. An empty one is undefined. */
export function numbersOf(
  { value, shown }: Assignment,
  form: string,
  counts: readonly number[],
): (number | undefined)[] {
  const refuse = (): never => {
    throw new InputError(`${shown}: it must be given as ${form}`);
  };
  const parts = value.split(':');
  if (!counts.includes(parts.length)) refuse();
  return parts.map((part) => {
    if (part.trim() === '') return undefined;
    try {
      const number = formula(part, {}).value;
      return Number.isNaN(number) ? refuse() : number;
    } catch {
      return refuse();
    }
  });
}

/** `LO:HI:N` as that many points, ends included, and drawn in to any `limits`. */
export function axisOf(assignment: Assignment, limits = { low: -Infinity, high: Infinity }): Float64Array {
  const [first = NaN, last = NaN, count = NaN] = numbersOf(assignment, 'P=LO:HI:N', [3]);
  const low = Math.max(first, limits.low);
  const high = Math.min(last, limits.high);
  if (!(Number.isFinite(high - low) && low < high && Number.isInteger(count) && count >= 2 && count <= 1 << 24))
    throw new InputError(
      `${assignment.shown}: it needs LO below HI within the parameter's limits, and from 2 to 16 million points`,
    );
  return Float64Array.from({ length: count }, (_, i) =>
    i === count - 1 ? high : low + (i * (high - low)) / (count - 1),
  );
}

function textsIn(value: unknown): string[] {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? [value] : [];
  return Object.entries(value).flatMap(([key, item]) =>
    Array.isArray(value) ? textsIn(item) : [key, ...textsIn(item)],
  );
}

/** Every word of the options, each of which may be the name of a column or a parameter. */
export function wordsOf(options: object): string[] {
  const texts = textsIn(Object.values(options));
  return texts.flatMap((text) => [
    ...(text.match(/[\p{L}_][\p{L}\p{N}_]*/gu) ?? []),
    ...(text.match(/[\p{L}_][\p{L}\p{N}_]*(\.[\p{L}\p{N}_]+)+/gu) ?? []),
    ...text.split('`'),
  ]);
}

/** The names whose values a model's formulas use, which those of calls and of named arguments are not. */
export function namesInFormulas(options: ModelOptions): string[] {
  const given = options as Record<string, Assignments | string | undefined>;
  const texts = FORMULA_OPTIONS.flatMap((option) => {
    const value = given[option];
    return typeof value === 'string' ? [value] : textsOf(value);
  });
  const constrained = assignmentsOf('constrain', options.constrain).map(({ name }) => name);
  return wordsOf([...texts, ...constrained].map((text) => text.replace(CALL_OR_ARGUMENT, ' ')));
}

/** Its statements with their line numbers. One goes on while a bracket is open, or a line ends in an operator. */
function statementsOf(text: string): [line: number, statement: string][] {
  const statements: [number, string][] = [];
  let open = false;
  let brackets = 0;
  text.split(/\r\n?|\n/).forEach((raw, i) => {
    const line = raw.replace(/^((?:"[^"]*"|'[^']*'|`[^`]*`|[^#])*)#.*/, '$1').trim();
    if (line === '') return;
    if (open) statements[statements.length - 1][1] += ` ${line}`;
    else statements.push([i + 1, line]);
    const bare = line.replace(/"[^"]*"|'[^']*'|`[^`]*`/g, '0');
    brackets = (open ? brackets : 0) + bare.split(/[([]/).length - bare.split(/[)\]]/).length;
    open = brackets > 0 || /[-+*/^,~=]$/.test(bare);
  });
  return statements;
}

/** Checks the options, and puts those of their model file before them. */
export async function withModelFile<Options extends ModelOptions>(
  options: Options,
  shape: OptionShape,
  files: FileSystem,
): Promise<Options> {
  const given = { ...options } as Record<string, unknown>;
  if (typeof given.bins === 'number') given.bins = textsOf(given.bins);
  checkOptions(shape, given, ['data']);
  // Further files on the command line join the first.
  const { moreData = [] } = given as { moreData?: string[] };
  if (moreData.length > 0) given.data = [given.data, moreData].flat();
  delete given.moreData;
  if (options.model === undefined) return given as Options;
  const flags = flagsOf(shape);
  const merged: Record<string, unknown> = {};
  for (const [line, statement] of statementsOf(await readText(files, options.model))) {
    const [, word, rest] = /^(?:--)?([\w-]*)\s*=?\s*(.*)$/s.exec(statement) as RegExpExecArray;
    const name = EVERY_OPTION.find((option) => flagName(option) === `--${word}`);
    if (!name || name === 'model')
      throw new InputError(
        `${options.model}, line ${line}: "${word || statement}" is not an option. A line starts with one such as param, range, define or pdf`,
      );
    // One file serves several commands, each of which takes what it knows.
    if (!Object.hasOwn(flags, name)) continue;
    const { kind } = flags[name];
    if (kind === 'texts') ((merged[name] ??= []) as string[]).push(rest);
    else if (kind === 'text') merged[name] = rest;
    else merged[name] = kind === 'on' || Number(rest);
  }
  checkOptions(shape, { ...merged, data: given.data });
  // Several ranges of one observable add up, so those given directly must displace the file's.
  const replaced = assignmentsOf('range', given.range as Assignments).map(({ name }) => name);
  if (merged.range)
    merged.range = (merged.range as string[]).filter(
      (text) => !replaced.includes(assignmentsOf('range', [text])[0].name),
    );
  for (const [name, value] of Object.entries(given))
    merged[name] =
      flags[name]?.kind === 'texts' ? [...textsOf(merged[name] as string[]), ...textsOf(value as Assignments)] : value;
  // A misspelt name would leave the file's own definition in force.
  const used = new Set([...namesInFormulas(merged), ...wordsOf([merged.range, merged.by])]);
  const idle = assignmentsOf('define', options.define).find(({ name }) => !used.has(name));
  if (idle) throw new InputError(`${idle.shown}: ${idle.name} appears nowhere in the model`);
  return merged as Options;
}
