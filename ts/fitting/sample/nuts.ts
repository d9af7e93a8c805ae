// The No-U-Turn sampler (Hoffman and Gelman, 2014, arXiv:1111.4246) with multinomial choice along the trajectory
// (Betancourt, 2017, arXiv:1701.02434). It moves in coordinates without limits, whitened by a dense covariance.
import { range, sum } from '../../numeric/linalg.js';
import { exp, log, log1p, pow } from '../../numeric/math.js';
import { cholesky, inner, type Matrix, type Vector } from '../../numeric/matrix.js';
import type { Random } from '../../numeric/random.js';
import { covarianceOfPoints, randomFor, type Sampler, type SamplerState, type Target } from './sampler.js';

const MOST_DOUBLINGS = 10;
const DIVERGENCE = 1000;
const WANTED_ACCEPTANCE = 0.9;
/** Shares of the warm-up after which the covariance is estimated anew, from the steps since the last. */
const WINDOWS = [0.15, 0.3, 0.5, 0.85, 1];

/** A parameter from its free coordinate u: its value, dx/du, and d ln|dx/du| / du. */
function bounded(u: number, low: number, high: number): [number, number, number] {
  if (low === -Infinity) return high === Infinity ? [u, 1, 0] : [high - exp(u), -exp(u), 1];
  if (high === Infinity) return [low + exp(u), exp(u), 1];
  const share = 1 / (1 + exp(-u));
  return [low + (high - low) * share, ((high - low) * share) / (1 + exp(u)), 1 - 2 * share];
}

const unbounded = (x: number, low: number, high: number): number =>
  low === -Infinity && high === Infinity
    ? x
    : (low === -Infinity ? 0 : log(x - low)) + (high === Infinity ? 0 : (low === -Infinity ? 1 : -1) * log(high - x));

interface Place {
  u: Vector;
  x: number[];
  /** Of the posterior, and of its density in u. */
  log: number;
  height: number;
  /** In the whitened coordinates. */
  force: Vector;
}

interface Phase {
  place: Place;
  momentum: Vector;
}

interface Tree {
  /** Its ends, in the order that it was built. */
  near: Phase;
  far: Phase;
  chosen: Place;
  logWeight: number;
  /** The sum of its momenta. */
  drift: Vector;
}

const added = (a: Vector, b: Vector, times = 1): number[] => a.map((value, i) => value + times * b[i]);
const logSum = (a: number, b: number): number => Math.max(a, b) + log1p(exp(-Math.abs(a - b)));

/** Whether the two, end to end, still move on: as a whole, and across their joint. */
function goesOn(first: Tree, second: Tree): boolean {
  const onward = (drift: Vector, a: Phase, b: Phase): boolean =>
    inner(drift, a.momentum) > 0 && inner(drift, b.momentum) > 0;
  return (
    onward(added(first.drift, second.drift), first.near, second.far) &&
    onward(added(first.drift, second.near.momentum), first.near, second.near) &&
    onward(added(second.drift, first.far.momentum), first.far, second.far)
  );
}

export function nutsSampler(target: Target, seed: number): Sampler {
  const { low, high } = target;
  const places = new Map<Vector, [Matrix, Place]>();

  async function placeAt(u: Vector, factor: Matrix): Promise<Place> {
    const maps = u.map((value, i) => bounded(value, low[i], high[i]));
    const x = maps.map(([value]) => value);
    const { log: value, gradient } = await target.slope(x);
    const slopes = maps.map(([, slope, bend], i) => gradient[i] * slope + bend);
    const force = slopes.map((_, j) => slopes.reduce((all, slope, i) => (i < j ? all : all + factor[i][j] * slope), 0));
    return { u, x, log: value, height: value + sum(maps.map(([, slope]) => log(Math.abs(slope)))), force };
  }

  async function transition(
    start: Place,
    size: number,
    factor: Matrix,
    random: Random,
  ): Promise<{ place: Place; acceptance: number; diverged: boolean }> {
    const origin: Phase = { place: start, momentum: start.u.map(() => random.normal()) };
    const energyOf = ({ place, momentum }: Phase): number => inner(momentum, momentum) / 2 - place.height;
    const energy = energyOf(origin);
    let [leaps, accepted, diverged] = [0, 0, false];
    const joined = (first: Tree, second: Tree, chance: (all: number) => number): Tree => {
      const logWeight = logSum(first.logWeight, second.logWeight);
      const chosen = log(random.uniform()) < chance(logWeight) ? second.chosen : first.chosen;
      return { near: first.near, far: second.far, chosen, logWeight, drift: added(first.drift, second.drift) };
    };
    async function grow(from: Phase, step: number, depth: number): Promise<Tree | undefined> {
      if (depth > 0) {
        const first = await grow(from, step, depth - 1);
        const second = first && (await grow(first.far, step, depth - 1));
        return first && second && goesOn(first, second)
          ? joined(first, second, (all) => second.logWeight - all)
          : undefined;
      }
      const half = added(from.momentum, from.place.force, step / 2);
      const place = await placeAt(
        added(
          from.place.u,
          factor.map((row) => inner(row, half)),
          step,
        ),
        factor,
      );
      const phase = { place, momentum: added(half, place.force, step / 2) };
      const logWeight = energy - energyOf(phase);
      leaps++;
      if (!(logWeight > -DIVERGENCE)) return void (diverged = true);
      accepted += Math.min(1, exp(logWeight));
      return { near: phase, far: phase, chosen: place, logWeight, drift: phase.momentum };
    }

    let tree: Tree = { near: origin, far: origin, chosen: start, logWeight: 0, drift: origin.momentum };
    for (let depth = 0, way = 1, moving = true; moving && depth < MOST_DOUBLINGS; depth++) {
      if (random.uniform() < 0.5) [tree, way] = [{ ...tree, near: tree.far, far: tree.near }, -way];
      const branch = await grow(tree.far, way * size, depth);
      if (!branch) break;
      moving = goesOn(tree, branch);
      const before = tree.logWeight;
      tree = joined(tree, branch, () => branch.logWeight - before);
    }
    return { place: tree.chosen, acceptance: accepted / leaps, diverged };
  }

  /** One step of every chain. Gives their acceptances. */
  async function advanceAll(state: SamplerState): Promise<number[]> {
    const { free, stepSizes, factor } = state as Required<SamplerState>;
    const moves = free.map(async (u, chain) => {
      const [known, place] = places.get(u) ?? [];
      return transition(
        place && known === factor ? place : await placeAt(u, factor),
        stepSizes[chain],
        factor,
        randomFor(seed, state, chain),
      );
    });
    const results = await Promise.all(moves);
    places.clear();
    results.forEach(({ place, acceptance, diverged }, chain) => {
      [free[chain], state.positions[chain], state.logs[chain]] = [place.u as number[], place.x, place.log];
      places.set(place.u, [factor, place]);
      state.accepted += acceptance;
      state.divergent += +diverged;
    });
    state.step++;
    return results.map(({ acceptance }) => acceptance);
  }

  async function warmUp(state: SamplerState, steps: number, guess: Matrix, onStep: () => void): Promise<void> {
    const free = (state.free = state.positions.map((x) => x.map((value, i) => unbounded(value, low[i], high[i]))));
    const slopes = covarianceOfPoints(free).mean.map((u, i) => {
      const slope = bounded(u, low[i], high[i])[1];
      // Near a limit the guess would stretch without end.
      return low[i] === -Infinity && high[i] === Infinity
        ? 1
        : Math.sign(slope) * Math.max(Math.abs(slope), Math.sqrt(guess[i][i]));
    });
    state.factor = cholesky(guess.map((row, i) => row.map((value, j) => value / (slopes[i] * slopes[j])))) as Matrix;
    const sizes = (state.stepSizes = free.map(() => 0.5));
    for (const [window, share] of WINDOWS.entries()) {
      // Nesterov's dual averaging of each chain's step size, begun anew in each window.
      const tuning = sizes.map((size) => ({ aim: log(2 * size), shortfall: 0, average: log(size) }));
      const seen: Vector[] = [];
      for (let round = 1; state.step < Math.round(share * steps); round++, onStep()) {
        (await advanceAll(state)).forEach((acceptance, chain) => {
          const own = tuning[chain];
          own.shortfall += (WANTED_ACCEPTANCE - acceptance - own.shortfall) / (round + 10);
          const logSize = own.aim - (Math.sqrt(round) / 0.1) * own.shortfall;
          own.average += pow(round, -0.75) * (logSize - own.average);
          sizes[chain] = exp(logSize);
        });
        seen.push(...free);
      }
      tuning.forEach(({ average }, chain) => (sizes[chain] = exp(average)));
      if (window === 0 || share === 1 || seen.length < 20) continue;
      // The old covariance counts as a few draws, which keeps the new one positive.
      const [{ covariance }, old]: [{ covariance: Matrix }, Matrix] = [covarianceOfPoints(seen), state.factor];
      const kept = (low.length + 5) / (seen.length + low.length + 5);
      state.factor =
        cholesky(
          covariance.map((row, i) => range(i + 1).map((j) => (1 - kept) * row[j] + kept * inner(old[j], old[i]))),
        ) ?? old;
    }
  }

  return { warmUp, advance: async (state) => void (await advanceAll(state)) };
}
