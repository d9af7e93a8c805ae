// Merging statistics by resolution, with cctbx's definitions, and the resolution limit.
import { cbrt } from '../../numeric/math.js';
import type { Runtime } from '../../runtime/runtime.js';
import { MERGED, MERGED_WIDTH, possibleEngine } from './engines.js';
import type { Merged } from './merged.js';
import type { ShellStatistics } from './result-schemas.js';
import { indexParams, type Setting } from './setting.js';
import { totalsOf } from './tally.js';

/** From fewer pairs, a correlation is uncertain by more than 0.25, and is not given. */
const LEAST_PAIRS = 16;
/** From fewer reflections, an R factor or a mean square is uncertain by more than a third of itself. */
const LEAST_REPEATED = 6;

/** Pearson's, by Welford's updates. */
export class Correlation {
  count = 0;
  private x = 0;
  private y = 0;
  private xx = 0;
  private yy = 0;
  private xy = 0;

  /** Skips a pair with a NaN. */
  add(x: number, y: number): void {
    if (Number.isNaN(x + y)) return;
    const dx = x - this.x;
    const dy = y - this.y;
    this.x += dx / ++this.count;
    this.y += dy / this.count;
    this.xx += dx * (x - this.x);
    this.yy += dy * (y - this.y);
    this.xy += dx * (y - this.y);
  }

  include(other: Correlation): void {
    const count = this.count + other.count;
    if (other.count === 0) return;
    const [dx, dy, weight] = [other.x - this.x, other.y - this.y, (this.count * other.count) / count];
    this.xx += other.xx + weight * dx * dx;
    this.yy += other.yy + weight * dy * dy;
    this.xy += other.xy + weight * dx * dy;
    this.x += (dx * other.count) / count;
    this.y += (dy * other.count) / count;
    this.count = count;
  }

  value(): number {
    return this.count >= LEAST_PAIRS ? this.xy / Math.sqrt(this.xx * this.yy) : NaN;
  }
}

// prettier-ignore
const ADDITIVE = [
  'observations', 'unique', 'repeated', 'mates', 'intensity', 'signal', 'repeatedSum', 'merge', 'meas', 'pim', 'mateSum',
  'mateDeviation', 'chiSquared', 'freedom', 'pairs', 'bijvoet',
] as const;

class ShellSums {
  observations = 0;
  unique = 0;
  repeated = 0;
  mates = 0;
  intensity = 0;
  signal = 0;
  repeatedSum = 0;
  merge = 0;
  meas = 0;
  pim = 0;
  mateSum = 0;
  mateDeviation = 0;
  chiSquared = 0;
  freedom = 0;
  pairs = 0;
  bijvoet = 0;
  /** The greatest 1/d². */
  last = 0;
  readonly halves = new Correlation();
  readonly differences = new Correlation();

  add(v: Float32Array, at: number): void {
    const n = v[at + MERGED.plusCount] + v[at + MERGED.minusCount];
    const paired = v[at + MERGED.plusCount] > 0 && v[at + MERGED.minusCount] > 0;
    this.observations += n;
    this.unique++;
    this.last = Math.max(this.last, v[at + MERGED.inverseDSquared]);
    this.mates += paired ? 2 : 1;
    this.intensity += v[at + MERGED.intensity];
    this.signal += v[at + MERGED.intensity] / v[at + MERGED.sigma];
    if (n < 2) return;
    this.repeated++;
    this.repeatedSum += v[at + MERGED.sum];
    this.merge += v[at + MERGED.deviation];
    this.meas += v[at + MERGED.deviation] * Math.sqrt(n / (n - 1));
    this.pim += v[at + MERGED.deviation] / Math.sqrt(n - 1);
    this.mateSum += v[at + MERGED.mateSum];
    this.mateDeviation += v[at + MERGED.mateDeviation];
    this.chiSquared += v[at + MERGED.chiSquared];
    this.freedom += v[at + MERGED.freedom];
    this.halves.add(v[at + MERGED.firstHalf], v[at + MERGED.secondHalf]);
    if (!paired) return;
    const difference = v[at + MERGED.plus] - v[at + MERGED.minus];
    const plus = v[at + MERGED.plusSigma];
    const minus = v[at + MERGED.minusSigma];
    this.pairs++;
    this.bijvoet += (difference * difference) / (plus * plus + minus * minus);
    this.differences.add(v[at + MERGED.firstDifference], v[at + MERGED.secondDifference]);
  }

  include(other: ShellSums): this {
    for (const key of ADDITIVE) this[key] += other[key];
    this.halves.include(other.halves);
    this.differences.include(other.differences);
    return this;
  }

  statistics(low: number, high: number, possible: number, acentric: number): ShellStatistics {
    const ccHalf = this.halves.value();
    const ratio = (part: number, whole: number): number => (whole > 0 ? part / whole : NaN);
    const overRepeats = (part: number, whole: number): number =>
      this.repeated < LEAST_REPEATED ? NaN : ratio(part, whole);
    return {
      dMax: 1 / Math.sqrt(low),
      dMin: 1 / Math.sqrt(high),
      observations: this.observations,
      unique: this.unique,
      repeated: this.repeated,
      multiplicity: this.observations / this.unique,
      completeness: Math.min(1, this.unique / possible),
      meanIntensity: this.intensity / this.unique,
      iOverSigma: this.signal / this.unique,
      rMerge: overRepeats(this.merge, this.repeatedSum),
      rMeas: overRepeats(this.meas, this.repeatedSum),
      rPim: overRepeats(this.pim, this.repeatedSum),
      ccHalf,
      ccStar: Math.sqrt((2 * ccHalf) / (1 + ccHalf)),
      chiSquared: overRepeats(this.chiSquared, this.freedom),
      anomalousCompleteness: Math.min(1, ratio(this.pairs, acentric)),
      anomalousMultiplicity: this.observations / this.mates,
      anomalousRMeas: overRepeats(this.mateDeviation, this.mateSum),
      ccAnom: this.differences.value(),
      bijvoetExcess: this.pairs < LEAST_REPEATED ? NaN : this.bijvoet / this.pairs - 1,
    };
  }
}

/** Values of 1/d² that cut a range into shells of equal volume. */
function equalVolumes([low, high]: readonly [number, number], shells: number): Float32Array {
  const [inner, outer] = [low * Math.sqrt(low), high * Math.sqrt(high)];
  return Float32Array.from({ length: shells + 1 }, (_, i) => {
    const radius = cbrt(inner + ((outer - inner) * i) / shells);
    return i === 0 ? low : i === shells ? high : radius * radius;
  });
}

function sumByShell(merged: Merged, edges: Float32Array, stride = 1): ShellSums[] {
  const shells = Array.from(edges.subarray(1), () => new ShellSums());
  for (let at = 0, shell = 0; at < merged.values.length; at += stride * MERGED_WIDTH) {
    const inverseDSquared = merged.values[at + MERGED.inverseDSquared];
    while (shell > 0 && inverseDSquared < edges[shell]) shell--;
    while (shell + 1 < shells.length && inverseDSquared >= edges[shell + 1]) shell++;
    shells[shell].add(merged.values, at);
  }
  return shells;
}

/** The statistics of all of `merged`, then those of its shells. */
export async function shellStatistics(
  runtime: Runtime,
  merged: Merged,
  setting: Setting,
  count: number,
): Promise<{ overall: ShellStatistics; shells: ShellStatistics[] }> {
  const extent = merged.count > 0 ? merged.extent() : ([1, 1] as const);
  const edges = equalVolumes(extent, count);
  const sums = sumByShell(merged, edges);
  // A shell's possible reflections are counted to its last observed one, so each shell has a remainder after it.
  const split = Float32Array.from(
    sums.flatMap(({ last }, i) => [edges[i], last ? Math.min(last * (1 + 2e-7), edges[i + 1]) : edges[i + 1]]),
  );
  const possible = totalsOf(
    (await runtime.evaluate(possibleEngine, indexParams(setting, extent[1]), { edges: split })).tally,
  );
  const total = (parity: number): number =>
    possible.reduce((sum, value, i) => (i % 2 === parity ? sum + value : sum), 0);
  return {
    overall: sums
      .reduce((all, shell) => all.include(shell), new ShellSums())
      .statistics(extent[0], extent[1], total(0), total(1)),
    shells: sums.map((shell, i) => shell.statistics(edges[i], edges[i + 1], possible[4 * i], possible[4 * i + 1])),
  };
}

/** The statistics of the strongest part of the data. */
export type CoreStatistics = Pick<ShellStatistics, 'dMin' | 'ccHalf' | 'rMeas' | 'iOverSigma'>;

/** The core is the innermost of this many shells of equal volume, and as many more as give it enough pairs. */
const CORE_SHELLS = 10;
const LEAST_CORE_PAIRS = 100;

export function coreStatistics(merged: Merged): CoreStatistics {
  const edges = equalVolumes(merged.extent(), CORE_SHELLS);
  const shells = sumByShell(merged, edges, merged.stride);
  const hasPairs = shells.reduce((pairs, { halves }) => pairs + halves.count, 0) >= LEAST_PAIRS;
  const core = new ShellSums();
  let used = 0;
  while (used < CORE_SHELLS && (hasPairs ? core.halves.count : core.unique) < LEAST_CORE_PAIRS)
    core.include(shells[used++]);
  const { dMin, ccHalf, rMeas, iOverSigma } = core.statistics(edges[0], edges[used], 1, 1);
  return { dMin, ccHalf, rMeas, iOverSigma };
}

interface Point {
  at: number;
  value: number;
  weight: number;
}

/** Neighbouring points as one, at their middle. `first` and `last` are where they start and end. */
type Pool = Point & { first: number; last: number };

/** The nearest curve that never rises, by pooling adjacent violators. */
export function falling(points: Point[]): Pool[] {
  const pools: Pool[] = [];
  for (const point of points) {
    let pool = { ...point, first: point.at, last: point.at };
    while (pools.length > 0 && pools[pools.length - 1].value <= pool.value) {
      const before = pools.pop()!;
      const weight = before.weight + pool.weight;
      const mean = (key: 'at' | 'value'): number => (before[key] * before.weight + pool[key] * pool.weight) / weight;
      pool = { at: mean('at'), value: mean('value'), weight, first: before.first, last: pool.last };
    }
    pools.push(pool);
  }
  return pools;
}

export interface ResolutionLimit {
  /** Infinite where the signal lasts to the edge of the data. */
  inverseDSquared: number;
  /** `none`: even the first shell is below the limit. */
  by: 'ccHalf' | 'iOverSigma' | 'edge' | 'none';
  /** The curve that decided, over all the data. */
  curve: { inverseDSquared: number; ccHalf: number; iOverSigma: number }[];
}

export const USUAL_CC_HALF_LIMIT = 0.3;
/** Where the multiplicity is too low for CC½, this mean I/σ stands in for it. */
const LEAST_SIGNAL = 0.7;

export function resolutionLimit(
  merged: Merged,
  ccHalfLimit: number,
  shellsWanted = Math.sqrt(merged.count) / 4,
): ResolutionLimit {
  const extent = merged.extent();
  const count = Math.max(1, Math.min(50, Math.floor(shellsWanted)));
  const edges = Float32Array.from({ length: count + 1 }, (_, i) => extent[0] + ((extent[1] - extent[0]) * i) / count);
  const shells = sumByShell(merged, edges, merged.stride)
    .map((sums, i) => ({
      sums,
      inverseDSquared: (edges[i] + edges[i + 1]) / 2,
      ccHalf: sums.halves.value(),
      iOverSigma: sums.signal / sums.unique,
    }))
    .filter(({ sums }) => sums.unique > 0);
  const curve = shells.map(({ inverseDSquared, ccHalf, iOverSigma }) => ({ inverseDSquared, ccHalf, iOverSigma }));
  const paired = shells.filter(({ ccHalf }) => !Number.isNaN(ccHalf));
  const by = paired.length >= 0.6 * shells.length ? 'ccHalf' : 'iOverSigma';
  const limit = by === 'ccHalf' ? ccHalfLimit : LEAST_SIGNAL;
  const smoothed = falling(
    (by === 'ccHalf' ? paired : shells).map((shell) => ({
      at: shell.inverseDSquared,
      value: shell[by],
      weight: by === 'ccHalf' ? shell.sums.halves.count : shell.sums.unique,
    })),
  );
  const below = ccHalfLimit > 0 ? smoothed.findIndex(({ value }) => value < limit) : -1;
  if (below <= 0) return { inverseDSquared: Infinity, by: below < 0 ? 'edge' : 'none', curve };
  const from = smoothed[below - 1];
  const to = smoothed[below];
  const crossing = from.at + ((to.at - from.at) * (from.value - limit)) / (from.value - to.value);
  // A long stretch of noise is one pool, whose middle is far from where the signal ends.
  return { inverseDSquared: Math.min(crossing, to.first), by, curve };
}
