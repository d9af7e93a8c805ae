// New points above a level of the likelihood, a batch at a time: by rejection from ellipsoids where those are tight, and
// otherwise by walks from live points.
import { clamp, range } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import type { Vector } from '../../numeric/matrix.js';
import type { Random } from '../../numeric/random.js';
import { Bound, type Cluster, clustersOf, Ellipsoid, fewestInACluster, isInTheCube } from './ellipsoids.js';
import type { Peak, UnitCube } from './unit-cube.js';

/** Of the live points: how many a batch should replace. */
const SHARE_REPLACED = 0.3;
const MOST_DRAWS = 1 << 15;
/** A peak has an ellipsoid of its own until it holds so many times the points that a cluster needs. */
const WELL_POPULATED = 3;
/** On the axes of that ellipsoid, for what Laplace's shape misses. */
const PEAK_MARGIN = 1.3;
/** The shares of a walk's steps that leap by the whole difference of any two points, or to a draw from the bound. */
const LEAPS = { byDifference: 0.1, anywhere: 0.1 };
const WANTED_ACCEPTANCE = 0.25;
/** Rejection is tried again after so many batches of walks. */
const BATCHES_BEFORE_A_RETRY = 8;

/** Points of equal likelihood are ordered by a random key, so that a plateau shrinks as a slope does. */
export interface Level {
  logLikelihood: number;
  key: number;
}

export interface Sample extends Level {
  point: Vector;
}

export const isAbove = (a: Level, b: Level): boolean =>
  a.logLikelihood > b.logLikelihood || (a.logLikelihood === b.logLikelihood && a.key > b.key);

export class Replacements {
  evaluations = 0;
  /** A random walk forgets its start in about three steps for each dimension. */
  private readonly stepsOfAWalk: number;
  private stepSize: number;
  private batchesToWalk = 0;

  constructor(
    private readonly cube: UnitCube,
    private readonly random: Random,
  ) {
    this.stepsOfAWalk = 20 + 14 * cube.dimensions;
    this.stepSize = 1 / Math.sqrt(cube.dimensions);
  }

  async at(points: readonly Vector[]): Promise<Sample[]> {
    this.evaluations += points.length;
    const logs = points.length > 0 ? await this.cube.logLikelihoods(points) : [];
    return points.map((point, k) => ({ point, logLikelihood: logs[k], key: this.random.uniform() }));
  }

  /** Even draws from above the lowest of the live points, which fill exp(logVolume) of the cube. */
  async above(live: readonly Sample[], logVolume: number): Promise<Sample[]> {
    const [level] = live;
    const { bound, clusters } = this.boundOf(live, logVolume);
    const wanted = Math.ceil(SHARE_REPLACED * live.length);
    const efficiency = exp(logVolume - bound.logVolume);
    if (this.batchesToWalk > 0 || efficiency * this.stepsOfAWalk < 1) {
      this.batchesToWalk--;
      return this.walks(live, wanted, bound, clusters);
    }
    const tries = clamp(Math.ceil(wanted / efficiency), wanted, MOST_DRAWS);
    const points: Vector[] = [];
    for (let k = 0; k < tries; k++) {
      const point = bound.draw(this.random);
      if (point) points.push(point);
    }
    const found = (await this.at(points)).filter((sample) => isAbove(sample, level));
    this.batchesToWalk = found.length * this.stepsOfAWalk < tries / 2 ? BATCHES_BEFORE_A_RETRY : 0;
    return found;
  }

  /** Laplace's contour of a peak, at most as large as all that is left. */
  private contourOf({ centre, factor, logLikelihood }: Peak, level: Level, logVolume: number): Ellipsoid {
    const shape = new Ellipsoid(centre, factor);
    const radius = PEAK_MARGIN * Math.sqrt(2 * (logLikelihood - level.logLikelihood));
    return shape.scaled(Math.min(radius, exp((logVolume - shape.logVolume) / centre.length)));
  }

  /** A known peak stays within the bound however few points it has, so it is neither missed nor lost by chance. */
  private boundOf(live: readonly Sample[], logVolume: number): { bound: Bound; clusters: Cluster[] } {
    const points = live.map(({ point }) => point);
    const fewest = fewestInACluster(this.cube.dimensions);
    const sparse = this.cube.peaks
      .filter(({ logLikelihood }) => logLikelihood > live[0].logLikelihood)
      .map((peak) => this.contourOf(peak, live[0], logVolume))
      .filter((contour) => points.filter((point) => contour.holds(point)).length < WELL_POPULATED * fewest);
    const others = points.filter((point) => !sparse.some((contour) => contour.holds(point)));
    const clusters = clustersOf(others.length >= fewest ? others : points, logVolume - log(live.length));
    return { bound: new Bound([...clusters.map(({ ellipsoid }) => ellipsoid), ...sparse]), clusters };
  }

  /** Metropolis steps by differential evolution (ter Braak, 2006, doi:10.1007/s11222-006-8769-1), all walks together. */
  private async walks(
    live: readonly Sample[],
    count: number,
    bound: Bound,
    clusters: readonly Cluster[],
  ): Promise<Sample[]> {
    const { random } = this;
    const [level] = live;
    const members = clusters.flatMap(({ points }) => points.map(() => points));
    const all = live.map(({ point }) => point);
    const walkers = range(count).map(() => live[1 + random.integer(live.length - 1)]);
    const shifted = (from: Vector, among: readonly Vector[], size: number): Vector => {
      const a = among[random.integer(among.length)];
      const b = among[random.integer(among.length)];
      const to = from.slice();
      for (let i = 0; i < to.length; i++) to[i] += size * (a[i] - b[i]);
      return to;
    };
    const proposalFrom = (from: Vector): Vector | undefined => {
      const kind = random.uniform();
      if (kind < LEAPS.anywhere) return bound.holds(from) ? bound.draw(random) : undefined;
      if (kind < LEAPS.anywhere + LEAPS.byDifference) return shifted(from, all, 1);
      return shifted(from, members[random.integer(members.length)], this.stepSize * random.uniform(0.25, 1.75));
    };
    let accepted = 0;
    for (let step = 0; step < this.stepsOfAWalk; step++) {
      const proposals = walkers.map(({ point }) => proposalFrom(point));
      const moving = range(count).filter((k) => proposals[k] && isInTheCube(proposals[k]));
      for (const [j, sample] of (await this.at(moving.map((k) => proposals[k] as Vector))).entries())
        if (isAbove(sample, level)) {
          walkers[moving[j]] = sample;
          accepted++;
        }
    }
    this.stepSize = Math.min(this.stepSize * exp(2 * (accepted / (count * this.stepsOfAWalk) - WANTED_ACCEPTANCE)), 1);
    // A copy, in case a walk has not moved.
    return walkers.map((walker) => ({ ...walker }));
  }
}
