// From reciprocal vectors to candidate bases, by the one-dimensional Fourier search.
import { reducingChange } from '../../crystal/reduction.js';
import { clamp, indicesWhere, quantile, range, square, thinned } from '../../numeric/linalg.js';
import {
  type Mat3,
  type Vec3,
  apply,
  cross,
  determinant,
  dot,
  fromRows,
  inverse,
  multiply,
  norm,
  row,
  scale,
  subtract,
  transpose,
} from '../../numeric/vec3.js';
import type { Runtime } from '../../runtime/runtime.js';
import { searchEngine, sharpenEngine } from './engines.js';

/** Spots lie near basis·p = h + phases. The phases, in turns, come from an error in the beam centre. */
export interface Candidate {
  /** The rows are a, b and c of a reduced, right-handed cell. */
  basis: Mat3;
  phases: Vec3;
}

export interface Reach {
  /** Å */
  maxLength: number;
  maxDirections: number;
}

interface LatticeVector {
  vector: Vec3;
  phase: number;
  coherence: number;
}

const SHORTEST_AXIS = 2.5;
export const LONGEST_AXIS = 1200;
/** Starts are picked from this many of the best directions. */
const MOST_RANKED = 2500;
const vectorAt = (values: ArrayLike<number>, i: number): Vec3 => [values[i], values[i + 1], values[i + 2]];

/** The vectors' components, end to end. */
function componentsOf(vectors: readonly Vec3[]): Float64Array {
  const components = new Float64Array(3 * vectors.length);
  for (let i = 0; i < components.length; i++) components[i] = vectors[(i / 3) | 0][i % 3];
  return components;
}

const forEngines = (vectors: readonly Vec3[]): Float32Array => new Float32Array(componentsOf(vectors));

/** Guesses the longest axis from how close spots come. Pairs nearer than `tooClose` are halves of one spot. */
export function longestAxis(vectors: readonly Vec3[], tooClose: number): number {
  const all = componentsOf(vectors);
  const closest = square(tooClose);
  const nearest = thinned(vectors, 300).map(([x, y, z]) => {
    let least = Infinity;
    for (let at = 0; at < all.length; at += 3) {
      const first = (x - all[at]) * (x - all[at]);
      if (first >= least) continue;
      const distance = first + square(y - all[at + 1]) + square(z - all[at + 2]);
      if (distance < least && distance > closest) least = distance;
    }
    return Math.sqrt(least);
  });
  return clamp(1.5 / quantile(nearest, 0.2), 20, LONGEST_AXIS);
}

async function sharpen(
  runtime: Runtime,
  vectors: Float32Array,
  starts: readonly Vec3[],
  rounds: number,
): Promise<LatticeVector[]> {
  const { sharpened } = await runtime.evaluate(sharpenEngine, { rounds }, { vectors, starts: forEngines(starts) });
  return starts.map((_, n) => ({
    vector: vectorAt(sharpened, 5 * n),
    phase: sharpened[5 * n + 3],
    coherence: sharpened[5 * n + 4],
  }));
}

/** The first `count` whose vectors are further than `apart` from all earlier ones, up to sign. */
function distinct<T extends { vector: Vec3 }>(items: Iterable<T>, count: number, apart: number): T[] {
  const squares: number[] = [];
  const kept: T[] = [];
  for (const item of items) {
    const own = dot(item.vector, item.vector);
    let isNear = false;
    for (let k = 0; k < kept.length && !isNear; k++)
      isNear = squares[k] + own - 2 * Math.abs(dot(kept[k].vector, item.vector)) < apart * apart;
    if (isNear) continue;
    squares.push(own);
    if (kept.push(item) === count) break;
  }
  return kept;
}

async function latticeVectors(
  runtime: Runtime,
  all: readonly Vec3[],
  { maxLength, maxDirections }: Reach,
): Promise<LatticeVector[]> {
  // A direction that is slightly off scrambles the phases of distant spots, so the search uses the nearer ones.
  const lengths = all.map(norm);
  const limit = Math.max(quantile(lengths, 300 / all.length), Math.min(30 / maxLength, quantile(lengths, 0.98)));
  const inner = thinned(
    all.filter((_, i) => lengths[i] <= limit),
    800,
  );
  const typical = Math.sqrt(inner.reduce((total, p) => total + dot(p, p), 0) / inner.length);
  const spacing = 0.8 / (maxLength * typical);
  const binsPerUnit = 4 * maxLength;
  let bins = 256;
  while (bins < Math.min(2.5 * limit * binsPerUnit, 4096)) bins *= 2;
  const directions = Math.round(clamp((2 * Math.PI) / square(spacing), 7000, maxDirections));
  const vectors = forEngines(inner);
  const { peaks } = await runtime.evaluate(
    searchEngine,
    { directions, bins, binsPerUnit, minLength: SHORTEST_AXIS, maxLength },
    { vectors },
  );
  await runtime.checkpoint('lattice search', searchEngine, { peaks });

  const heights = new Float64Array(directions);
  for (let d = 0; d < directions; d++) heights[d] = peaks[4 * d + 3];
  const lowest = quantile(heights, 1 - (MOST_RANKED + 1) / directions);
  const ranked = indicesWhere(directions, (d) => heights[d] >= lowest)
    .sort((a, b) => heights[b] - heights[a])
    .slice(0, MOST_RANKED);
  const starts = distinct(
    ranked.map((d) => ({ vector: vectorAt(peaks, 4 * d) })),
    100,
    0.5 / typical,
  );
  const rough = await sharpen(
    runtime,
    vectors,
    starts.map(({ vector }) => vector),
    8,
  );
  const fine = await sharpen(
    runtime,
    forEngines(all),
    rough.map(({ vector }) => vector),
    4,
  );
  // A vector can slide into the origin's peak, where all spots have one index.
  const spansPlanes = ({ vector }: LatticeVector): boolean => {
    const turns = thinned(inner, 100).map((p) => dot(p, vector));
    return (
      norm(vector) >= SHORTEST_AXIS &&
      norm(vector) < 1.2 * maxLength &&
      quantile(turns, 0.9) - quantile(turns, 0.1) > 0.8
    );
  };
  return distinct(
    fine.filter(spansPlanes).sort((a, b) => b.coherence - a.coherence),
    30,
    0.4 / typical,
  );
}

/** How many bits are set in all three. */
function sharedBits(a: Int32Array, b: Int32Array, c: Int32Array): number {
  let count = 0;
  for (let w = 0; w < a.length; w++) {
    let word = a[w] & b[w] & c[w];
    word = (word - ((word >>> 1) & 0x55555555)) | 0;
    word = (word & 0x33333333) + ((word >>> 2) & 0x33333333);
    count += Math.imul((word + (word >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
  }
  return count;
}

/** Bases of three vectors, best first. Supercells index as many spots as the cell does, so the smallest leads. */
function triples(all: readonly Vec3[], found: readonly LatticeVector[]): Mat3[] {
  const components = componentsOf(all);
  const fits = found.map(({ vector: [x, y, z], phase }) => {
    const bits = new Int32Array(Math.ceil(all.length / 32));
    for (let i = 0, at = 0; at < components.length; i++, at += 3) {
      const turns = components[at] * x + components[at + 1] * y + components[at + 2] * z - phase;
      if (Math.abs(turns - Math.round(turns)) < 0.25) bits[i >> 5] |= 1 << (i & 31);
    }
    return bits;
  });
  const lengths = found.map(({ vector }) => norm(vector));
  const scored: { places: Vec3; volume: number; count: number }[] = [];
  for (let i = 0; i < found.length; i++)
    for (let j = 0; j < i; j++)
      for (let k = 0; k < j; k++) {
        const volume = Math.abs(dot(found[i].vector, cross(found[j].vector, found[k].vector)));
        if (volume < 0.15 * lengths[i] * lengths[j] * lengths[k]) continue;
        scored.push({ places: [i, j, k], volume, count: sharedBits(fits[i], fits[j], fits[k]) });
      }
  scored.sort((a, b) => b.count - a.count);
  const volumes: typeof scored = [];
  for (const triple of scored) {
    if (triple.count < 0.8 * scored[0].count) break;
    if (!volumes.some(({ volume }) => Math.abs(triple.volume / volume - 1) < 0.15)) volumes.push(triple);
  }
  const close = ({ count }: (typeof scored)[number]): boolean => count >= 0.92 * scored[0].count;
  return [
    ...volumes.filter(close).sort((a, b) => a.volume - b.volume),
    ...volumes.filter((triple) => !close(triple)),
  ].map(({ places: [i, j, k] }) => fromRows(found[i].vector, found[j].vector, found[k].vector));
}

/** A place between lattice points, u/prime in indices. `axis` is the place of u's leading 1. */
export interface LatticeFraction {
  fraction: Vec3;
  axis: number;
  prime: number;
}

/** The fractions, up to multiples, at which a lattice can lack points. */
export function latticeFractions(primes: readonly number[]): LatticeFraction[] {
  return primes.flatMap((prime) =>
    range(prime * prime * prime)
      .map((n): Vec3 => [n % prime, Math.floor(n / prime) % prime, Math.floor(n / prime / prime)])
      .filter((u) => u.find((value) => value !== 0) === 1)
      .map((u) => {
        const fraction = scale(u, 1 / prime);
        const wrapped = subtract(fraction, [+(fraction[0] > 0.5), +(fraction[1] > 0.5), +(fraction[2] > 0.5)]);
        return { fraction: wrapped, axis: u.indexOf(1), prime };
      }),
  );
}

const withRow = (matrix: Mat3, place: number, vector: Vec3): Mat3 =>
  fromRows(...(range(3).map((i) => (i === place ? vector : row(matrix, i))) as [Vec3, Vec3, Vec3]));

export const reduced = (basis: Mat3): Mat3 => multiply(reducingChange(basis), basis);

/** The reduced orientation of the finer reciprocal lattice that also has points at a fraction. */
export function withPointsAt(orientation: Mat3, { fraction, axis }: LatticeFraction): Mat3 {
  const finer = transpose(withRow(transpose(orientation), axis, apply(orientation, fraction)));
  return inverse(reduced(inverse(finer)));
}

/** Reduces and sharpens a basis, and shrinks it for as long as a fraction of it is a lattice vector too. */
async function primitive(runtime: Runtime, vectors: Float32Array, start: Mat3): Promise<Candidate | undefined> {
  const fractions = latticeFractions([2, 3, 5]);
  for (let basis = start, round = 0; round < 5; round++) {
    const axes = await sharpen(
      runtime,
      vectors,
      range(3).map((i) => row(reduced(basis), i)),
      3,
    );
    basis = fromRows(axes[0].vector, axes[1].vector, axes[2].vector);
    if (!(determinant(basis) > 0.3 * norm(axes[0].vector) * norm(axes[1].vector) * norm(axes[2].vector)))
      return undefined;
    const parts = await sharpen(
      runtime,
      vectors,
      fractions.map(({ fraction }) => apply(transpose(basis), fraction)),
      0,
    );
    const weakest = Math.min(...axes.map(({ coherence }) => coherence));
    const n = parts.findIndex(({ vector, coherence }) => coherence > 0.85 * weakest && norm(vector) >= SHORTEST_AXIS);
    if (n < 0) return { basis, phases: [axes[0].phase, axes[1].phase, axes[2].phase] };
    basis = withRow(basis, fractions[n].axis, parts[n].vector);
  }
  return undefined;
}

/** Up to three different lattices that the reciprocal vectors suggest, the likeliest first. */
export async function searchLattices(runtime: Runtime, all: readonly Vec3[], reach: Reach): Promise<Candidate[]> {
  const vectors = forEngines(all);
  const candidates: Candidate[] = [];
  for (const basis of triples(all, await latticeVectors(runtime, all, reach)).slice(0, 4)) {
    const candidate = await primitive(runtime, vectors, basis);
    if (
      candidate &&
      !candidates.some((other) => Math.abs(determinant(other.basis) / determinant(candidate.basis) - 1) < 0.05)
    )
      candidates.push(candidate);
  }
  return candidates.slice(0, 3);
}
