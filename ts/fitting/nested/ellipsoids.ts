// Ellipsoids that together hold the live points, as in MultiNest (Feroz, Hobson and Bridges, 2009,
// doi:10.1111/j.1365-2966.2009.14548.x), and even draws from their union.
import { range, sum } from '../../numeric/linalg.js';
import { exp, log, pow } from '../../numeric/math.js';
import { cholesky, type Matrix, type Vector } from '../../numeric/matrix.js';
import type { Random } from '../../numeric/random.js';
import { logFactorial } from '../fit/chi2.js';
import { covarianceOfPoints } from '../sample/sampler.js';

/** An ellipsoid is made larger than its points by a factor on its volume, which grows for few points, or one on its axes. */
const MARGIN = { volume: 1.5, forFewPoints: 40, axes: 1.08 };
/** A cluster is split if that leaves less than this share of its volume. */
const WORTH_SPLITTING = 0.6;
/** It is not tried where the ellipsoid is within this factor of the volume that its points stand for. */
const TIGHT_ENOUGH = 3;
const HISTOGRAM_BINS = 32;
/** Keeps the covariance of points on a line positive, as a share of its diagonal and absolutely. */
const JITTER = { relative: 1e-12, absolute: 1e-32 };

/** By Marsaglia's polar method, which takes one logarithm for two numbers. */
function fillWithNormals(values: number[], random: Random): void {
  for (let i = 0; i < values.length;) {
    const u = random.uniform(-1, 1);
    const v = random.uniform(-1, 1);
    const squared = u * u + v * v;
    if (squared >= 1) continue;
    const scale = Math.sqrt((-2 * log(squared)) / squared);
    values[i++] = u * scale;
    if (i < values.length) values[i++] = v * scale;
  }
}

export class Ellipsoid {
  readonly logVolume: number;
  private readonly offsets: number[];

  /** It is the unit ball times the lower triangular `factor`. */
  constructor(
    readonly centre: Vector,
    readonly factor: Matrix,
  ) {
    const half = centre.length / 2;
    this.logVolume = half * log(Math.PI) - logFactorial(half) + sum(factor.map((row, i) => log(row[i])));
    this.offsets = [...centre];
  }

  scaled(by: number): Ellipsoid {
    return new Ellipsoid(
      this.centre,
      this.factor.map((row) => row.map((length) => length * by)),
    );
  }

  /** 1 on its surface. It stops once the sum has passed `enough`. */
  squaredDistance(point: Vector, enough = Infinity): number {
    const { centre, factor, offsets } = this;
    let total = 0;
    for (let i = 0; i < centre.length && total <= enough; i++) {
      let rest = point[i] - centre[i];
      for (let j = 0; j < i; j++) rest -= factor[i][j] * offsets[j];
      offsets[i] = rest / factor[i][i];
      total += offsets[i] * offsets[i];
    }
    return total;
  }

  holds(point: Vector): boolean {
    return this.squaredDistance(point, 1) <= 1;
  }

  draw(random: Random): number[] {
    const { centre, factor, offsets } = this;
    fillWithNormals(offsets, random);
    let squares = 0;
    for (let i = 0; i < centre.length; i++) squares += offsets[i] * offsets[i];
    const scale = exp(log(random.uniform()) / centre.length) / Math.sqrt(squares);
    const point = centre.slice();
    for (let i = 0; i < point.length; i++) {
      const row = factor[i];
      let step = 0;
      for (let j = 0; j <= i; j++) step += row[j] * offsets[j];
      point[i] += scale * step;
    }
    return point;
  }
}

export interface Cluster {
  ellipsoid: Ellipsoid;
  points: readonly Vector[];
}

export const fewestInACluster = (dimensions: number): number => 2 * dimensions + 4;

/** It would hold each point even if it had been made without that one, and has a margin beyond that. */
function clusterOf(points: readonly Vector[]): Cluster {
  const count = points.length;
  const { mean, covariance } = covarianceOfPoints(points);
  const jittered = covariance.map((row, i) => row.with(i, row[i] * (1 + JITTER.relative) + JITTER.absolute));
  const factor =
    cholesky(jittered) ?? jittered.map((row, i) => range(i + 1).map((j) => (i === j ? Math.sqrt(row[i]) : 0)));
  const shape = new Ellipsoid(mean, factor);
  let farthest = 0;
  for (const point of points) farthest = Math.max(farthest, shape.squaredDistance(point));
  const leftOut = (count * farthest) / Math.max(count - 2 - farthest, 1);
  const margin = Math.max(pow(MARGIN.volume + MARGIN.forFewPoints / count, 1 / mean.length), MARGIN.axes);
  return { ellipsoid: shape.scaled(Math.sqrt(leftOut || 1) * margin), points };
}

/** Otsu's threshold along one axis: the cut that explains the greatest share of the variance there. */
function bestCutAlong(points: readonly Vector[], axis: number, fewest: number): { share: number; at: number } {
  let low = Infinity;
  let high = -Infinity;
  for (const point of points) {
    low = Math.min(low, point[axis]);
    high = Math.max(high, point[axis]);
  }
  const counts = new Array<number>(HISTOGRAM_BINS).fill(0);
  for (const point of points)
    counts[Math.min(Math.floor((HISTOGRAM_BINS * (point[axis] - low)) / (high - low)) || 0, HISTOGRAM_BINS - 1)]++;
  const all = points.length;
  const mean = sum(counts.map((count, bin) => count * bin)) / all;
  const variance = sum(counts.map((count, bin) => count * (bin - mean) * (bin - mean)));
  const best = { share: 0, at: NaN };
  for (let bin = 0, below = 0, moment = 0; bin + 1 < HISTOGRAM_BINS; bin++) {
    below += counts[bin];
    moment += counts[bin] * (bin - mean);
    const share = (moment * moment * all) / (below * (all - below) * variance);
    if (below >= fewest && all - below >= fewest && share > best.share)
      Object.assign(best, { share, at: low + ((bin + 1) * (high - low)) / HISTOGRAM_BINS });
  }
  return best;
}

const volumeBeside = (clusters: readonly Cluster[], logVolume: number): number =>
  sum(clusters.map(({ ellipsoid }) => exp(ellipsoid.logVolume - logVolume)));

/** `logVolumeOfAPoint` is what each live point stands for. */
export function clustersOf(points: readonly Vector[], logVolumeOfAPoint: number): Cluster[] {
  const whole = clusterOf(points);
  const { logVolume, centre } = whole.ellipsoid;
  const fewest = fewestInACluster(centre.length);
  if (points.length < 2 * fewest || logVolume < logVolumeOfAPoint + log(TIGHT_ENOUGH * points.length)) return [whole];
  const cuts = centre.map((_, axis) => ({ axis, ...bestCutAlong(points, axis, fewest) }));
  const { axis, at } = cuts.reduce((a, b) => (b.share > a.share ? b : a));
  const sides: Vector[][] = [[], []];
  for (const point of points) sides[point[axis] < at ? 0 : 1].push(point);
  if (sides.some(({ length }) => length < fewest)) return [whole];
  const parts = sides.flatMap((side) => clustersOf(side, logVolumeOfAPoint));
  return volumeBeside(parts, logVolume) < WORTH_SPLITTING ? parts : [whole];
}

export const isInTheCube = (point: Vector): boolean => point.every((share) => share > 0 && share < 1);

/** The part of the unit cube that lies in any of the ellipsoids. */
export class Bound {
  /** Of what `draw` draws from: the sum of the ellipsoids, or the cube if that is smaller. */
  readonly logVolume: number;
  private readonly shares: number[];

  constructor(private readonly ellipsoids: readonly Ellipsoid[]) {
    const largest = Math.max(...ellipsoids.map(({ logVolume }) => logVolume));
    const volumes = ellipsoids.map(({ logVolume }) => exp(logVolume - largest));
    this.shares = volumes.map((volume) => volume / sum(volumes));
    this.logVolume = Math.min(largest + log(sum(volumes)), 0);
  }

  holds(point: Vector): boolean {
    return this.ellipsoids.some((ellipsoid) => ellipsoid.holds(point));
  }

  /** An even draw, or undefined where the try has missed. */
  draw(random: Random): Vector | undefined {
    const { ellipsoids, shares } = this;
    if (this.logVolume === 0) {
      const point = ellipsoids[0].centre.map(() => random.uniform());
      return this.holds(point) ? point : undefined;
    }
    let chosen = 0;
    for (let left = random.uniform() - shares[0]; left > 0 && chosen + 1 < shares.length; left -= shares[chosen])
      chosen++;
    const point = ellipsoids[chosen].draw(random);
    // Where ellipsoids overlap, the point belongs to the first of them.
    for (let k = 0; k < chosen; k++) if (ellipsoids[k].holds(point)) return undefined;
    return isInTheCube(point) ? point : undefined;
  }
}
