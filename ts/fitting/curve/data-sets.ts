// Several data sets in one fit: --separate gives each its own copy of a parameter, and they share all the others.
import { InputError } from '../../base/errors.js';
import { findColumn, type TableSource } from '../../io/table/open.js';
import { FILE_COLUMN } from '../../io/table/several.js';
import { allAssignmentsOf, type Assignment } from '../model/assignments.js';
import { type Context, tableOf } from '../model/rows.js';
import type { CurveModelOptions, DataOptions, ModelOptions, PosteriorOptions } from '../options.js';

const MOST_SETS = 200;

type Options = DataOptions & ModelOptions & CurveModelOptions & PosteriorOptions & { data?: TableSource };

/** One value of the column that tells the sets apart. */
interface DataSet {
  suffix: string;
  /** The value as a formula writes it. */
  literal: string;
}

function textSet(label: string, by: string): DataSet {
  const quote = label.includes("'") ? '"' : "'";
  if (label.includes(quote))
    throw new InputError(`--by ${by}: "${label}" holds both kinds of quote, so no formula can name it`);
  return { suffix: label.replace(/[^\p{L}\p{N}]+/gu, '_'), literal: quote + label + quote };
}

async function setsIn(options: Options, by: string, context: Context): Promise<DataSet[]> {
  const table = await tableOf(options, { ...context, warn: () => {} });
  const place = findColumn(table, by);
  if (place === undefined)
    throw new InputError(
      options.by === undefined
        ? '--separate needs several files, or --by with a column'
        : `--by: ${table.name} has no column ${by}`,
    );
  const [{ values, labels }] = await table.read([place], new Set([place]));
  const codes = [...new Set(values)].filter((value) => !Number.isNaN(value));
  const numbers = labels ? codes.map((code) => Number(labels[code])) : codes;
  const sets = numbers.every(Number.isFinite)
    ? [...new Set(numbers)]
        .sort((a, b) => a - b)
        .map((value) => ({ suffix: String(value).replace('-', 'm').replace('.', 'p'), literal: String(value) }))
    : codes.map((code) => textSet(labels?.[code] ?? '', by));
  if (sets.length < 2 || sets.length > MOST_SETS)
    throw new InputError(`--by ${by}: it has ${sets.length} different values, and needs from 2 to ${MOST_SETS}`);
  if (new Set(sets.map(({ suffix }) => suffix)).size < sets.length)
    throw new InputError(
      `--by ${by}: some of its values differ only in signs, and would give parameters the same name`,
    );
  return sets;
}

const chosenAmong = (name: string, by: string, sets: readonly DataSet[]): string =>
  sets.map(({ suffix, literal }) => `if(\`${by}\` == ${literal}, \`${name}_${suffix}\`, 0)`).join(' + ');

/**
 * The options with a parameter P_VALUE for each value of the column, and P defined as the one of a row's own set. What an
 * option says of P holds for each of them, unless it also names that one.
 */
export async function withDataSets<Given extends Options>(options: Given, context: Context): Promise<Given> {
  const separate = (options.separate ?? []).flatMap((names) => names.split(',')).map((name) => name.trim());
  if (separate.length === 0) return options;
  const by = options.by ?? FILE_COLUMN;
  const declared = allAssignmentsOf('param', options.param).map(({ name }) => name);
  const stray = separate.find((name) => !declared.includes(name));
  if (stray !== undefined) throw new InputError(`--separate: ${stray} needs a --param`);
  const sets = await setsIn(options, by, context);
  const textOf = (name: string, value: string): string => `\`${name}\`${value && '='}${value}`;
  const spread = (assignments: readonly Assignment[]): string[] =>
    assignments.flatMap(({ name, value, shown }) => {
      if (!separate.includes(name)) return [shown.slice(shown.indexOf(' ') + 1)];
      const copies = sets.map(({ suffix }) => `${name}_${suffix}`);
      return copies
        .filter((copy) => !assignments.some((each) => each.name === copy))
        .map((copy) => textOf(copy, value));
    });
  const changed = (['param', 'fix', 'constrain', 'prior', 'marginalize'] as const)
    .filter((option) => options[option] !== undefined)
    .map((option) => [option, spread(allAssignmentsOf(option, options[option]))]);
  const choices = separate.map((name) => textOf(name, chosenAmong(name, by, sets)));
  return {
    ...options,
    ...Object.fromEntries(changed),
    by,
    define: [...spread(allAssignmentsOf('define', options.define)), ...choices],
  };
}
