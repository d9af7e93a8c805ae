// The No-U-Turn sampler (Hoffman and Gelman, 2014, arXiv:1111.4246) with multinomial choice along the trajectory
// (Betancourt, 2017, arXiv:1701.02434). It moves in coordinates without limits, whitened by a dense covariance.
import { clamp, range, sum } from '../../numeric/linalg.js';
import { exp, log, log1p, pow } from '../../numeric/math.js';
import { cholesky, inner, type Matrix, type Vector } from '../../numeric/matrix.js';
import type { Random } from '../../numeric/random.js';
import type { Mode, ModeMap } from './modes.js';
import { covarianceOfPoints, randomFor, type Sampler, type SamplerState, type Target } from './sampler.js';

const MOST_DOUBLINGS = 10;
const DIVERGENCE = 1000;
const WANTED_ACCEPTANCE = 0.9;
/** Shares of the warm-up after which the covariance is estimated anew, from the steps since the last. */
const WINDOWS = [0.15, 0.3, 0.5, 0.85, 1];
const FEWEST_DRAWS_TO_LEARN_FROM = 20;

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

/** A first guess at the factor of a mode's covariance in the free coordinates. */
function factorOf({ x, factor }: Mode, { low, high }: Target): Matrix {
  const slopes = x.map((value, i) => {
    if (low[i] === -Infinity && high[i] === Infinity) return 1;
    // On a limit the guess would stretch without end, so it is taken a standard deviation inside.
    const margin = Math.min(Math.sqrt(inner(factor[i], factor[i])), (high[i] - low[i]) / 2);
    return bounded(unbounded(clamp(value, low[i] + margin, high[i] - margin), low[i], high[i]), low[i], high[i])[1];
  });
  // Columns may change their sign, which keeps the diagonal positive.
  return factor.map((row, i) => range(i + 1).map((j) => (row[j] / slopes[i]) * Math.sign(slopes[j])));
}

/** The old covariance counts as a few draws, which keeps the new one positive. */
function learnt(old: Matrix, seen: readonly Vector[]): Matrix {
  if (seen.length < FEWEST_DRAWS_TO_LEARN_FROM) return old;
  const { covariance } = covarianceOfPoints(seen);
  const kept = (old.length + 5) / (seen.length + old.length + 5);
  const blended = covariance.map((row, i) =>
    range(i + 1).map((j) => (1 - kept) * row[j] + kept * inner(old[j], old[i])),
  );
  return cholesky(blended) ?? old;
}

const factorsIn = ({ factor, otherFactors = [] }: SamplerState): Matrix[] => [factor as Matrix, ...otherFactors];

function setFactors(state: SamplerState, [first, ...others]: Matrix[]): void {
  state.factor = first;
  if (others.length > 0) state.otherFactors = others;
}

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

export function nutsSampler(target: Target, map: ModeMap, seed: number): Sampler {
  const { low, high } = target;
  const freeOf = (x: Vector): number[] => x.map((value, i) => unbounded(value, low[i], high[i]));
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
      if (!(logWeight > -DIVERGENCE)) {
        // A trajectory that meets an impossible region only ends there, which biases nothing.
        diverged ||= Number.isFinite(logWeight);
        return undefined;
      }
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

  /** Each mode has a metric of its own, so a chain may not leave its mode but by a jump: the way back would differ. */
  async function move(state: SamplerState, chain: number): ReturnType<typeof transition> {
    const { free, stepSizes } = state as Required<SamplerState>;
    const mode = map.modeOf(state.positions[chain]);
    const factor = factorsIn(state)[mode];
    const [known, place] = places.get(free[chain]) ?? [];
    const start = place && known === factor ? place : await placeAt(free[chain], factor);
    const moved = await transition(start, stepSizes[chain], factor, randomFor(seed, state, chain));
    return map.modeOf(moved.place.x) === mode ? moved : { ...moved, place: start };
  }

  /** One step of every chain. Gives their acceptances. */
  async function advanceAll(state: SamplerState): Promise<number[]> {
    const { free } = state as Required<SamplerState>;
    const results = await Promise.all(free.map((_, chain) => move(state, chain)));
    places.clear();
    for (const [chain, { place, acceptance, diverged }] of results.entries()) {
      places.set(place.u, [factorsIn(state)[map.modeOf(state.positions[chain])], place]);
      free[chain] = place.u as number[];
      state.positions[chain] = place.x;
      state.logs[chain] = place.log;
      state.accepted += acceptance;
      state.divergent += +diverged;
    }
    for (const chain of await map.jump(target, state, seed)) free[chain] = freeOf(state.positions[chain]);
    state.step++;
    return results.map(({ acceptance }) => acceptance);
  }

  async function warmUp(state: SamplerState, steps: number, onStep: () => void): Promise<void> {
    const free = state.positions.map(freeOf);
    const sizes = free.map(() => 0.5);
    state.free = free;
    setFactors(
      state,
      map.modes.map((mode) => factorOf(mode, target)),
    );
    state.stepSizes = sizes;
    for (const [window, share] of WINDOWS.entries()) {
      // Nesterov's dual averaging of each chain's step size, begun anew in each window.
      const tuning = sizes.map((size) => ({ aim: log(2 * size), shortfall: 0, average: log(size) }));
      const seen = map.modes.map((): Vector[] => []);
      for (let round = 1; state.step < Math.round(share * steps); round++, onStep()) {
        (await advanceAll(state)).forEach((acceptance, chain) => {
          const own = tuning[chain];
          own.shortfall += (WANTED_ACCEPTANCE - acceptance - own.shortfall) / (round + 10);
          const logSize = own.aim - (Math.sqrt(round) / 0.1) * own.shortfall;
          own.average += pow(round, -0.75) * (logSize - own.average);
          sizes[chain] = exp(logSize);
        });
        for (const [chain, u] of free.entries()) seen[map.modeOf(state.positions[chain])].push(u);
      }
      tuning.forEach(({ average }, chain) => (sizes[chain] = exp(average)));
      if (window > 0 && share < 1)
        setFactors(
          state,
          factorsIn(state).map((old, mode) => learnt(old, seen[mode])),
        );
    }
  }

  return { warmUp, advance: async (state) => void (await advanceAll(state)) };
}
