// Records travel to colleagues, so they name the user's home folder as "~".

type Replace = (text: string) => string;

/** A copy of a JSON value with `replace` applied to every text in it, keys included. */
function withTexts<T>(value: T, replace: Replace): T {
  if (typeof value === 'string') return replace(value) as T;
  if (Array.isArray(value)) return value.map((item) => withTexts(item, replace)) as T;
  if (typeof value !== 'object' || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [replace(key), withTexts(item, replace)])) as T;
}

/** A path starts an option's value, or follows the "=" of an assignment. Elsewhere a "/" may be a formula's division. */
const IN_VALUES = '(?<=^|=)';
const IN_SENTENCES = '(?<![\\w.~/\\\\-])';
const literally = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');

function hiding<T>(value: T, homes: readonly string[], start: string): T {
  if (homes.length === 0) return value;
  const home = new RegExp(`${start}(${homes.map(literally).join('|')})(?![\\w.-])`, 'g');
  return withTexts(value, (text) => text.replace(home, '~'));
}

/** For options and paths. `homes` are the spellings of the home folder. */
export const withoutHome = <T>(value: T, homes: readonly string[]): T => hiding(value, homes, IN_VALUES);

/** For messages, which nothing reads back. */
export const messagesWithoutHome = <T>(value: T, homes: readonly string[]): T => hiding(value, homes, IN_SENTENCES);

/** Undoes `withoutHome`, with the reader's own home folder. */
export function withHome<T>(value: T, [home]: readonly string[]): T {
  if (home === undefined) return value;
  const mark = new RegExp(`${IN_VALUES}~(?=$|[\\\\/])`, 'g');
  return withTexts(value, (text) => text.replace(mark, () => home));
}
