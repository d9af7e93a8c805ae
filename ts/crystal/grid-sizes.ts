// The sizes of grids over a cell that Fourier transforms take quickly.

/** The least multiple of `factor`, from `least` up, with no prime factor above 5. */
export function smoothSize(least: number, factor = 2): number {
  for (let size = Math.ceil(Math.max(least, 4) / factor - 1e-9) * factor; ; size += factor) {
    let rest = size;
    for (const prime of [2, 3, 5]) while (rest % prime === 0) rest /= prime;
    if (rest === 1) return size;
  }
}
