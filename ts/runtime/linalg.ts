// Small dense algebra and order statistics for the decisions made on the host.

/** Solves A·x = b for a symmetric n×n matrix, of which the lower triangle is read. Undefined unless it is positive definite. */
export function solvePositive(matrix: ArrayLike<number>, b: ArrayLike<number>): Float64Array | undefined {
  const n = b.length;
  const lower = new Float64Array(matrix);
  const x = Float64Array.from(b);
  for (let i = 0; i < n; i++) {
    for (let j = 0; j <= i; j++) {
      let sum = lower[i * n + j];
      for (let k = 0; k < j; k++) sum -= lower[i * n + k] * lower[j * n + k];
      if (i === j && !(sum > 0)) return undefined;
      lower[i * n + j] = i === j ? Math.sqrt(sum) : sum / lower[j * n + j];
    }
    for (let k = 0; k < i; k++) x[i] -= lower[i * n + k] * x[k];
    x[i] /= lower[i * n + i];
  }
  for (let i = n - 1; i >= 0; i--) {
    for (let k = i + 1; k < n; k++) x[i] -= lower[k * n + i] * x[k];
    x[i] /= lower[i * n + i];
  }
  return x;
}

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
  for (const value of values) total += value;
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

/** At most `count` of the items, evenly spread. */
export const thinned = <T>(items: readonly T[], count: number): T[] =>
  items.length <= count ? [...items] : range(count).map((i) => items[Math.floor(((i + 0.5) * items.length) / count)]);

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
