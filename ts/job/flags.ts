// Tables of options, from which both the command line's flags and the library's checks are made.
import { InputError } from '../base/errors.js';

export interface Flag {
  /** As the help shows it, as in "x,y". */
  value: string;
  help: string;
  /** Text, which may be limited to some words; otherwise numbers. */
  text?: true | readonly string[];
  /** Each use of the flag adds a text to a list. The library may also take a record, which its reader checks. */
  list?: true;
  /** A list of some of these words: on the command line with commas between them, or "none". */
  among?: readonly string[];
  /** True or false, and on the command line without a value. One that is on by default is `off`, as in --no-scaling. */
  switch?: true | 'off';
  /** How many numbers a list may have. Without it the value is one number. */
  lengths?: readonly number[];
  /** Each use of the flag adds that many numbers to a list. */
  repeats?: number;
  range?: readonly [number, number];
  whole?: boolean;
}

export type Flags<Options> = Record<keyof Options, Flag>;

export const flagName = (option: string): string =>
  `--${option.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;

function fault(flag: Flag, value: unknown): string | undefined {
  if (flag.switch) return typeof value === 'boolean' ? undefined : 'be true or false';
  const { among } = flag;
  if (among)
    return Array.isArray(value) && value.every((item) => among.includes(item))
      ? undefined
      : `be some of ${among.join(', ')}`;
  if (flag.list) {
    const valid = Array.isArray(value) ? value.every((item) => typeof item === 'string') : typeof value === 'object';
    return valid && value !== null ? undefined : `be a list of ${flag.value}`;
  }
  if (flag.text === true) return typeof value === 'string' && value !== '' ? undefined : `be given as ${flag.value}`;
  if (flag.text) return flag.text.includes(value as string) ? undefined : `be one of ${flag.text.join(', ')}`;
  const { lengths, repeats, range: [low, high] = [-Infinity, Infinity], whole } = flag;
  const list: unknown[] = lengths || repeats ? (Array.isArray(value) ? value : [NaN]) : [value];
  if (lengths ? !lengths.includes(list.length) : list.length % (repeats ?? 1) !== 0) return `be given as ${flag.value}`;
  const fits = (item: unknown): boolean =>
    typeof item === 'number' && item >= low && item <= high && (!whole || Number.isInteger(item));
  return list.every(fits) ? undefined : `be ${whole ? 'whole and ' : ''}from ${low} to ${high}`;
}

/** Checks those of `options` that the flags describe. */
export function checkOptions<Options>(flags: Flags<Options>, options: NoInfer<Options>): void {
  for (const option in flags) {
    const must = options[option] === undefined ? undefined : fault(flags[option], options[option]);
    if (must) throw new InputError(`${flagName(option)} must ${must}, not ${options[option]}`);
  }
}
