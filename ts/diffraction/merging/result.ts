// What scaling and merging put in result.json. A figure that the data do not define is NaN, or null in the file.

/** A copy with seven significant digits, which is all that float32 intensities give. */
export function rounded<T>(value: T): T {
  if (typeof value === 'number')
    return (Number.isInteger(value) ? value + 0 : Number.isFinite(value) ? Number(value.toPrecision(7)) : NaN) as T;
  if (Array.isArray(value)) return value.map(rounded) as T;
  if (typeof value !== 'object' || value === null) return value;
  const copy = { ...value };
  for (const key in copy) copy[key] = rounded(copy[key]);
  return copy;
}
