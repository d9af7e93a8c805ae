// The merged reflections on the host, and their mean intensity against resolution.
import { range } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import type { Vec3 } from '../../numeric/vec3.js';
import { MERGED, MERGED_WIDTH, mergeEngine } from './engines.js';
import type { ReflectionSet } from './reflection-set.js';
import type { ErrorModel, ScaleModel } from './scaling/model.js';

const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

/** Rows with the columns of `MERGED`, in order of h, k and l. Each has at least one accepted observation. */
export class Merged {
  readonly count: number;
  private limits?: [number, number];

  constructor(readonly values: Float32Array) {
    this.count = values.length / MERGED_WIDTH;
  }

  at(row: number, column: number): number {
    return this.values[row * MERGED_WIDTH + column];
  }

  index(row: number): Vec3 {
    return [this.at(row, MERGED.h), this.at(row, MERGED.k), this.at(row, MERGED.l)];
  }

  observations(row: number): number {
    return this.at(row, MERGED.plusCount) + this.at(row, MERGED.minusCount);
  }

  /** Moves the kept rows up in place, which leaves this object unusable. */
  keep(wanted: (row: number) => boolean): Merged {
    let kept = 0;
    for (let start = 0, end = 0; start < this.count; start = ++end) {
      while (end < this.count && wanted(end)) end++;
      if (kept < start) this.values.copyWithin(kept * MERGED_WIDTH, start * MERGED_WIDTH, end * MERGED_WIDTH);
      kept += end - start;
    }
    return new Merged(this.values.subarray(0, kept * MERGED_WIDTH));
  }

  /** Those rows alone. */
  copyOf(rows: readonly number[]): Merged {
    const values = new Float32Array(rows.length * MERGED_WIDTH);
    for (let i = 0; i < rows.length; i++)
      for (let k = 0; k < MERGED_WIDTH; k++) values[i * MERGED_WIDTH + k] = this.values[rows[i] * MERGED_WIDTH + k];
    return new Merged(values);
  }

  /** The row of an index in the asymmetric unit, or −1. */
  rowOf([h, k, l]: Vec3): number {
    const { values } = this;
    for (let low = 0, high = this.count; low < high;) {
      const middle = (low + high) >> 1;
      const at = middle * MERGED_WIDTH;
      const order = values[at] - h || values[at + 1] - k || values[at + 2] - l;
      if (order === 0) return middle;
      if (order < 0) low = middle + 1;
      else high = middle;
    }
    return -1;
  }

  /** At most `count` rows from all over. The golden ratio spaces them, so they fall in step with no class of indices. */
  sample(count: number): number[] {
    if (this.count <= count) return range(this.count);
    const step = this.count / count;
    const rows: number[] = [];
    for (let i = 0; i < count; i++) {
      const turns = i * GOLDEN_RATIO;
      rows.push(Math.floor(i * step) + Math.floor((turns - Math.floor(turns)) * Math.floor(step)));
    }
    return rows;
  }

  /** Rows this far apart are enough for a smooth curve. Being odd, it does not fall in step with a centring. */
  get stride(): number {
    return 1 + 2 * Math.floor(this.count / 250_000);
  }

  /** The least and the greatest 1/d². */
  extent(): [number, number] {
    if (!this.limits) {
      let [low, high] = [Infinity, 0];
      for (let at = MERGED.inverseDSquared; at < this.values.length; at += MERGED_WIDTH) {
        if (this.values[at] < low) low = this.values[at];
        if (this.values[at] > high) high = this.values[at];
      }
      this.limits = [low, high];
    }
    return this.limits;
  }
}

export async function mergeSet(
  set: ReflectionSet,
  model: ScaleModel,
  errors: ErrorModel,
  matesApart = true,
): Promise<Merged> {
  const { runtime, context } = set.job;
  const { params, inputs } = model.forEngines(errors);
  const rowsOf = async (range: ReflectionSet['ranges'][number]): Promise<Float32Array> =>
    (await runtime.evaluate(mergeEngine, { ...params, matesApart, seed: context.seed }, { ...inputs, ...range }))
      .merged;
  let values: Float32Array;
  if (set.ranges.length === 1) values = await rowsOf(set.ranges[0]);
  else {
    values = new Float32Array(set.uniques * MERGED_WIDTH);
    let at = 0;
    for (const range of set.ranges) {
      values.set(await rowsOf(range), at);
      at += (range.first.length - 1) * MERGED_WIDTH;
    }
  }
  const all = new Merged(values);
  return all.keep((row) => all.at(row, MERGED.sigma) > 0 && !Number.isNaN(all.at(row, MERGED.intensity)));
}

const WILSON_POINTS = 512;

/** The mean of I/ε at even steps of 1/d², as the engines take it. It is always positive. */
export class WilsonCurve {
  readonly wilson = new Float32Array(WILSON_POINTS + 1).fill(1);
  readonly wilsonStep: number;
  /** The shells that it joins. */
  readonly shells: { inverseDSquared: number; mean: number; signal: number; count: number }[] = [];

  constructor(merged: Merged) {
    this.wilsonStep = Math.max(merged.extent()[1], 1e-6) / WILSON_POINTS;
    const sums = new Float64Array(5 * (WILSON_POINTS + 1));
    const { values, stride } = merged;
    for (let row = 0; row < values.length; row += stride * MERGED_WIDTH) {
      if (values[row + MERGED.absent]) continue;
      const at = 5 * Math.floor(values[row + MERGED.inverseDSquared] / this.wilsonStep);
      // The plain mean, as the weighted one is low where the equivalents are not really equivalent.
      const epsilon = values[row + MERGED.epsilon];
      const sigma = values[row + MERGED.sigma];
      const observations = values[row + MERGED.plusCount] + values[row + MERGED.minusCount];
      sums[at]++;
      sums[at + 1] += values[row + MERGED.inverseDSquared];
      sums[at + 2] += values[row + MERGED.sum] / observations / epsilon;
      sums[at + 3] += sigma / epsilon;
      sums[at + 4] += values[row + MERGED.intensity] / sigma;
    }
    this.joinShells(sums, Math.max(40, 2 * Math.sqrt(merged.count)));
    this.interpolate();
  }

  at(inverseDSquared: number): number {
    return this.wilson[Math.min(WILSON_POINTS, Math.round(inverseDSquared / this.wilsonStep))];
  }

  /** I/(εΣ) */
  normalised(merged: Merged, row: number): number {
    return (
      merged.at(row, MERGED.intensity) /
      merged.at(row, MERGED.epsilon) /
      this.at(merged.at(row, MERGED.inverseDSquared))
    );
  }

  /** The greatest 1/d² to which the shells' mean I/σ stays above `signal`. */
  limitOfSignal(signal: number): number {
    return this.shells.find((shell) => shell.signal < signal)?.inverseDSquared ?? Infinity;
  }

  private joinShells(sums: Float64Array, size: number): void {
    let left = sums.reduce((count, value, i) => (i % 5 ? count : count + value), 0);
    let shell = [0, 0, 0, 0, 0];
    for (let at = 0; left > 0; at += 5) {
      shell = shell.map((value, i) => value + sums[at + i]);
      left -= sums[at];
      const [count, inverseDSquared, intensity, sigma, signal] = shell;
      if (left > 0 && (count < size || left < size / 2)) continue;
      // Where there is only noise, the mean is taken to be its own standard error.
      const mean = Math.max(intensity, sigma / Math.sqrt(count)) / count;
      this.shells.push({ inverseDSquared: inverseDSquared / count, mean, signal: signal / count, count });
      shell = [0, 0, 0, 0, 0];
    }
  }

  private interpolate(): void {
    const { shells } = this;
    for (let point = 0, above = 0; shells.length > 0 && point <= WILSON_POINTS; point++) {
      const at = point * this.wilsonStep;
      while (above < shells.length - 1 && shells[above].inverseDSquared < at) above++;
      const [from, to] = [shells[Math.max(0, above - 1)], shells[above]];
      const share =
        from === to ? 0 : Math.min(1, (at - from.inverseDSquared) / (to.inverseDSquared - from.inverseDSquared));
      this.wilson[point] = from.mean * exp(share * log(to.mean / from.mean));
    }
  }
}
