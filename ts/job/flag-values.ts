// An option's value from the text of its flag, and back again, for the page and for `serve`.
import { type Flag, flagName } from './flags.js';

export const DECIMAL_NUMBER = /^\s*[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?\s*$/i;

/** The flag as it is typed, as in "--d-min" or "--no-scaling". */
export const typedName = (option: string, { kind }: Flag): string =>
  kind === 'off' ? flagName(option).replace('--', '--no-') : flagName(option);

/** What is no number stays text, so that the schema's check can show it. */
const numberOrText = (text: string): number | string =>
  DECIMAL_NUMBER.test(text) && Number.isFinite(Number(text)) ? Number(text) : text;

const partsOf = (text: string): string[] => text.trim().split(/\s*,\s*|\s+/);

/** `uses` has the text of each use of the flag. The value is still to be checked. */
export function valueOfUses(flag: Flag, uses: readonly string[]): unknown {
  const last = uses[uses.length - 1];
  switch (flag.kind) {
    case 'on':
    case 'off':
      return flag.kind === 'on';
    case 'text':
      return last;
    case 'texts':
      return uses;
    case 'words':
      return last === 'none' ? [] : partsOf(last.toLowerCase());
    case 'number':
      return numberOrText(last);
    case 'numbers':
      return partsOf(last).map(numberOrText);
    case 'groups':
      return uses.flatMap(partsOf).map(numberOrText);
  }
}

/** The text of each use of the flag that gives the value. A switch has one empty text where it is used. */
export function usesOfValue(flag: Flag, value: unknown): string[] {
  if (value === undefined) return [];
  const list = [value].flat();
  switch (flag.kind) {
    case 'on':
    case 'off':
      return value === (flag.kind === 'on') ? [''] : [];
    case 'texts':
      return list.map(String);
    case 'groups':
      return Array.from({ length: Math.ceil(list.length / flag.size) }, (_, i) =>
        list.slice(i * flag.size, (i + 1) * flag.size).join(),
      );
    case 'words':
      return [list.join() || 'none'];
    default:
      return [list.join()];
  }
}
