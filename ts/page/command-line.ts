// A job as the line that a POSIX shell would run. Whatever the user typed stays one word.
import { typedName, usesOfValue } from '../job/flag-values.js';
import type { CommandDescription } from '../serve/catalogue.js';

const quoted = (word: string): string =>
  /^[\w%+,./:@-][\w%+,./:=@-]*$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

export function commandLineOf(
  { name, flags, operands }: CommandDescription,
  options: Record<string, unknown>,
  out?: string,
): string {
  const usesOf = (option: string): string[] => usesOfValue(flags[option], options[option]);
  const bare = operands.flatMap(usesOf);
  const flagged = Object.keys(flags)
    .filter((option) => !operands.includes(option))
    .flatMap((option) => usesOf(option).flatMap((use) => [typedName(option, flags[option]), ...(use ? [use] : [])]));
  if (out !== undefined) flagged.push('--out', out);
  const words = bare.some((word) => word.startsWith('-')) ? [...flagged, '--', ...bare] : [...bare, ...flagged];
  return ['isobit', name, ...words.map(quoted)].join(' ');
}
