// Nested sampling (Skilling, 2006, doi:10.1214/06-BA127). Each live point starts a thread of replacements, and threads of
// any runs merge into one run (Higson et al., 2018, doi:10.1214/17-BA1075), so more are added until the error is met.
import { range, square, sum } from '../../numeric/linalg.js';
import { exp, expm1, log, log1p } from '../../numeric/math.js';
import { Random } from '../../numeric/random.js';
import type { Context } from '../model/rows.js';
import { PURPOSES } from '../sample/sampler.js';
import { isAbove, type Level, Replacements, type Sample } from './replacements.js';
import type { UnitCube } from './unit-cube.js';

/** A run ends once the live points could add no more than this share to the evidence. They are then counted too. */
const REMAINDER = 0.02;
/** The information that a first run is sized for at least, so that a simple posterior gets enough draws too. */
const LEAST_INFORMATION = 10;
/** On the number of live points that the error calls for. */
const RESERVE = 1.12;
const MOST_RUNS = 5;
const MOST_LIVE_POINTS = 1 << 20;
/** For each dimension: a run that has shrunk the prior by more than this, as a logarithm, is chasing a pole. */
const DEEPEST = 60;

export interface DeadPoint extends Sample {
  thread: number;
  /** Its thread ends with it. */
  isLast: boolean;
}

export interface Weighed {
  logEvidence: number;
  error: number;
  information: number;
  /** Each point's share of the posterior. */
  weights: Float64Array;
}

export interface NestedRun extends Weighed {
  /** In rising order. */
  points: DeadPoint[];
  threads: number;
  evaluations: number;
  /** Why it cannot be trusted. */
  failure?: string;
}

const logSum = (a: number, b: number): number => (a === -Infinity ? b : Math.max(a, b) + log1p(exp(-Math.abs(a - b))));

/** The evidence of some threads' points, in rising order. Its error is that of the shrinkage at each point, to first order. */
export function weighed(points: readonly DeadPoint[]): Weighed {
  let live = points.filter(({ isLast }) => isLast).length;
  let logVolume = 0;
  const steps = points.map(({ logLikelihood, isLast }) => {
    const logWeight = logLikelihood + logVolume + (live > 1 ? log(-expm1(-1 / live)) : 0);
    logVolume = live > 1 ? logVolume - 1 / live : -Infinity;
    const step = { logWeight, logRest: logLikelihood + logVolume, live };
    if (isLast) live--;
    return step;
  });
  const heaviest = steps.reduce((most, { logWeight }) => Math.max(most, logWeight), -Infinity);
  const logEvidence = heaviest + log(sum(steps.map(({ logWeight }) => exp(logWeight - heaviest))));
  const weights = Float64Array.from(steps, ({ logWeight }) => exp(logWeight - logEvidence));
  let later = 1;
  let variance = 0;
  let information = 0;
  for (const [k, step] of steps.entries()) {
    later -= weights[k];
    variance += square((later - exp(step.logRest - logEvidence)) / step.live);
    if (weights[k] > 0) information += weights[k] * (points[k].logLikelihood - logEvidence);
  }
  return { logEvidence, error: Math.sqrt(variance), information, weights };
}

function rankAmong(live: readonly Level[], level: Level): number {
  let first = 0;
  for (let end = live.length; first < end;) {
    const middle = (first + end) >> 1;
    if (isAbove(live[middle], level)) end = middle;
    else first = middle + 1;
  }
  return first;
}

/**
 * Even draws take every rank among the live points equally often (Fowlie, Handley and Su, 2020,
 * doi:10.1093/mnras/staa2345). Kolmogorov's distance passes this many of its units once in 100,000 runs.
 */
const UNEVEN_RANKS = 2.47;
/** A lesser distance than this shifts the evidence by less than its error. */
const HARMLESS_DISTANCE = 0.005;

function areUneven(ranks: Float64Array): boolean {
  const all = sum(ranks);
  let below = 0;
  let distance = 0;
  for (const [rank, count] of ranks.entries()) {
    below += count;
    distance = Math.max(distance, Math.abs(below / all - (rank + 1) / ranks.length));
  }
  return distance > Math.max(UNEVEN_RANKS / Math.sqrt(all), HARMLESS_DISTANCE);
}

const rising = (a: Level, b: Level): number => +isAbove(a, b) - +isAbove(b, a);

async function runThreads(
  cube: UnitCube,
  firstThread: number,
  count: number,
  { seed, progress }: Context,
): Promise<Pick<NestedRun, 'points' | 'evaluations' | 'failure'>> {
  const random = new Random(seed, firstThread, PURPOSES.nested);
  const replacements = new Replacements(cube, random);
  const first = await replacements.at(range(count).map(() => range(cube.dimensions).map(() => random.uniform())));
  const inThread = ({ point, logLikelihood, key }: Sample, thread: number): DeadPoint => ({
    point,
    logLikelihood,
    key,
    thread,
    isLast: false,
  });
  const live = first.map((sample, k) => inThread(sample, firstThread + k)).sort(rising);
  const dead: DeadPoint[] = [];
  const ranks = new Float64Array(count);
  const highestPeak = Math.max(...cube.peaks.map(({ logLikelihood }) => logLikelihood));
  const logShare = log(-expm1(-1 / count));
  let logEvidence = -Infinity;
  let failure: string | undefined;
  for (;;) {
    const logVolume = -dead.length / count;
    if (Math.max(live[count - 1].logLikelihood, highestPeak) + logVolume < logEvidence + log(REMAINDER)) break;
    if (-logVolume > DEEPEST * cube.dimensions) {
      failure = 'the likelihood rises without end, as it does at a pole or where a width can shrink to 0';
      break;
    }
    progress('nested sampling', Math.min(dead.length, count * (cube.information + 8)), count * (cube.information + 8));
    for (const sample of await replacements.above(live, logVolume)) {
      if (!isAbove(sample, live[0])) continue;
      const rank = rankAmong(live, sample) - 1;
      const lowest = live.shift() as DeadPoint;
      live.splice(rank, 0, inThread(sample, lowest.thread));
      ranks[rank]++;
      logEvidence = logSum(logEvidence, lowest.logLikelihood - dead.length / count + logShare);
      dead.push(lowest);
    }
  }
  if (areUneven(ranks))
    failure ??=
      'new points do not cover the prior evenly. Try other parameters, narrower limits, or --sampler ensemble';
  for (const sample of live) sample.isLast = true;
  return { points: dead.concat(live), evaluations: replacements.evaluations, failure };
}

export async function nestedRun(cube: UnitCube, wantedError: number, context: Context): Promise<NestedRun> {
  const fewest = 100 + 25 * cube.dimensions;
  let wanted = (RESERVE * Math.max(cube.information, LEAST_INFORMATION)) / square(wantedError);
  let points: DeadPoint[] = [];
  let threads = 0;
  let evaluations = 0;
  for (let round = 1; ; round++) {
    const count = Math.min(Math.max(Math.ceil(wanted) - threads, fewest), MOST_LIVE_POINTS);
    const added = await runThreads(cube, threads, count, context);
    points = points.concat(added.points).sort(rising);
    threads += count;
    evaluations += added.evaluations;
    const run = { ...weighed(points), points, threads, evaluations, failure: added.failure };
    if (run.error <= wantedError || run.failure) return run;
    if (round === MOST_RUNS)
      return { ...run, failure: `the error of ln evidence stays at ${run.error.toPrecision(2)}` };
    wanted = RESERVE * threads * square(run.error / wantedError);
  }
}
