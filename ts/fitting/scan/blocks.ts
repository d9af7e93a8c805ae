// A grid cut into blocks.
import type { DeviceArray } from '../../runtime/device-array.js';

/** The index of its first point, and its size, along each axis. */
export interface Block {
  first: number[];
  size: number[];
}

export interface BlockValues {
  chi2: DeviceArray<'f64'>;
  /** ln(likelihood × prior × the point's weight in the trapezoid rule). */
  logMass: DeviceArray<'f64'>;
}

export interface GridEvaluator {
  /** A power of two, from the model alone. */
  pointsInABlock: number;
  /** `use` must make its requests before it first waits: the next block may then overwrite the values. */
  evaluate<T>(block: Block, use: (values: BlockValues) => Promise<T>): Promise<T>;
}

export const pointsIn = (size: readonly number[]): number => size.reduce((all, length) => all * length, 1);

/** The indices of a point, from its place in row-major order. */
export function indicesOf(place: number, shape: readonly number[]): number[] {
  return shape.map((length, d) => Math.floor(place / pointsIn(shape.slice(d + 1))) % length);
}

/** In row-major order: whole last axes, a power of two along the axis before them, and one along the others. */
export function blocksOf(shape: readonly number[], most: number): { count: number; at(index: number): Block } {
  const sizes = shape.map((length, d) => {
    let size = 1;
    while (size < length && 2 * size * pointsIn(shape.slice(d + 1)) <= most) size *= 2;
    return pointsIn(shape.slice(d)) <= most ? length : size;
  });
  const counts = shape.map((length, d) => Math.ceil(length / sizes[d]));
  const at = (index: number): Block => {
    const first = indicesOf(index, counts).map((i, d) => i * sizes[d]);
    return { first, size: first.map((start, d) => Math.min(sizes[d], shape[d] - start)) };
  };
  return { count: pointsIn(counts), at };
}

export const powerOfTwoBelow = (x: number): number => 1 << (31 - Math.clz32(x));
