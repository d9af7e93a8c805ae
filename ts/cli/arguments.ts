// Parsers for option values. Commander names the option in front of their messages.
import { InvalidArgumentError, Option } from 'commander';
import { DECIMAL_NUMBER } from '../job/flag-values.js';
import { BACKEND_CHOICES } from '../job/options.js';

export function number(text: string): number {
  const value = Number(text);
  if (!DECIMAL_NUMBER.test(text) || !Number.isFinite(value)) throw new InvalidArgumentError('It must be a number.');
  return value;
}

export function positiveNumber(text: string): number {
  if (!(number(text) > 0)) throw new InvalidArgumentError('It must be above 0.');
  return number(text);
}

export function integer(text: string): number {
  if (!Number.isSafeInteger(number(text))) throw new InvalidArgumentError('It must be a whole number.');
  return number(text);
}

export function positiveInteger(text: string): number {
  positiveNumber(text);
  return integer(text);
}

/** Numbers between commas or spaces, as in `--cell 78,78,37,90,90,90`. */
export function numbers(text: string, fewest: number, most = fewest): number[] {
  const parts = text.trim().split(/\s*,\s*|\s+/);
  const count = most > fewest ? `${fewest} to ${most}` : fewest;
  if (parts.length < fewest || parts.length > most)
    throw new InvalidArgumentError(`It must be ${count} numbers with commas between them.`);
  return parts.map(number);
}

export const devices = (text: string): 'all' | number[] => (text === 'all' ? text : text.split(',').map(integer));

export const backendOption = (description: string): Option =>
  new Option('--backend <name>', description).choices(BACKEND_CHOICES);

export const threadsOption = (): Option =>
  new Option('--threads <n>', 'CPU threads (default: every core)').argParser(positiveInteger);
