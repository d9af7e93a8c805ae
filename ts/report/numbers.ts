// Numbers as reports and summaries show them.

/** A dash stands for a value that does not exist. A list's values have spaces between them. */
export function fixed(value: number | null | readonly number[], decimals: number): string {
  if (typeof value === 'object') return value?.map((each) => fixed(each, decimals)).join(' ') ?? '-';
  return Number.isFinite(value) ? value.toFixed(decimals) : '-';
}

export const percent = (part: number, whole: number): string => `${((100 * part) / Math.max(whole, 1)).toFixed(1)}%`;
