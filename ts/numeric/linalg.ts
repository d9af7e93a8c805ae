// Order statistics, sums and searches for the decisions made on the host. Matrices are in matrix.ts.

/** The element at that share of the sorted values; NaN if there are none. */
export function quantile(values: ArrayLike<number>, share: number): number {
  // Hoare's selection. A NaN counts as the largest value.
  const a = new Float64Array(values);
  for (let i = 0; i < a.length; i++) if (a[i] !== a[i]) a[i] = Infinity;
  const k = Math.min(a.length - 1, Math.floor(share * a.length));
  for (let low = 0, high = a.length - 1; low < high;) {
    const pivot = a[k];
    let i = low;
    let j = high;
    while (i <= j) {
      while (a[i] < pivot) i++;
      while (pivot < a[j]) j--;
      if (i > j) break;
      const swapped = a[i];
      a[i++] = a[j];
      a[j--] = swapped;
    }
    if (j < k) low = i;
    if (k < i) high = j;
  }
  return a[k] ?? NaN;
}

export const median = (values: ArrayLike<number>): number => quantile(values, 0.5);

export const square = (x: number): number => x * x;
export const clamp = (x: number, low: number, high: number): number => Math.min(Math.max(x, low), high);
export const sum = (values: Iterable<number>): number => {
  let total = 0;
  // An iterator costs many times more than an index, until the function has been optimised.
  const list =
    Array.isArray(values) || ArrayBuffer.isView(values) ? (values as unknown as ArrayLike<number>) : [...values];
  for (let i = 0; i < list.length; i++) total += list[i];
  return total;
};

/** 0, 1, … count − 1 */
export function range(count: number): number[] {
  const values: number[] = [];
  for (let i = 0; i + 1 <= count; i++) values.push(i);
  return values;
}

/** Those of 0, 1, … count − 1 that pass a test. */
export function indicesWhere(count: number, test: (i: number) => unknown): number[] {
  const indices: number[] = [];
  for (let i = 0; i < count; i++) if (test(i)) indices.push(i);
  return indices;
}

/** A key's bits and its place fit one double together. */
const MOST_ORDERED = 1 << 22;

/** The places of up to four million positive keys, in rising order of key. Equal keys keep their order. */
export function risingOrder(keys: Float32Array): number[] {
  const bits = new Uint32Array(keys.buffer, keys.byteOffset, keys.length);
  const packed = new Float64Array(keys.length);
  for (let i = 0; i < keys.length; i++) packed[i] = bits[i] * MOST_ORDERED + i;
  packed.sort();
  const order: number[] = [];
  for (let i = 0; i < keys.length; i++) order.push((packed[i] % MOST_ORDERED) | 0);
  return order;
}

/** At most `count` of 0, 1, … length − 1, evenly spread. */
export const thinnedRange = (length: number, count: number): number[] =>
  length <= count ? range(length) : range(count).map((i) => Math.floor(((i + 0.5) * length) / count));

/** At most `count` of the items, evenly spread. */
export const thinned = <T>(items: readonly T[], count: number): T[] =>
  thinnedRange(items.length, count).map((i) => items[i]);

/** Where a function with one minimum between the limits is least, by golden section. */
export function minimise(f: (x: number) => number, low: number, high: number, steps = 16): number {
  const golden = (Math.sqrt(5) - 1) / 2;
  let [a, b] = [high - golden * (high - low), low + golden * (high - low)];
  let [fa, fb] = [f(a), f(b)];
  for (let i = 0; i < steps; i++) {
    if (fa < fb) {
      [high, b, fb] = [b, a, fa];
      fa = f((a = high - golden * (high - low)));
    } else {
      [low, a, fa] = [a, b, fb];
      fb = f((b = low + golden * (high - low)));
    }
  }
  return fa < fb ? a : b;
}
