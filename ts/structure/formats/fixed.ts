// Numbers as text with a fixed count of decimals.

/** `toFixed` without a negative zero. */
export function fixed(value: number, decimals: number): string {
  const text = value.toFixed(decimals);
  return text[0] === '-' && Number(text) === 0 ? text.slice(1) : text;
}
