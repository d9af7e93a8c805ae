// An affine-invariant ensemble sampler. Each half of the walkers moves in one call, by what the other half holds:
// the stretch move (Goodman and Weare, 2010, doi:10.2140/camcos.2010.5.65), differential evolution (ter Braak, 2006,
// doi:10.1007/s11222-006-8769-1), or a fresh draw from a Student's t fitted to that half.
import { range } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';
import { cholesky, type Vector } from '../../numeric/matrix.js';
import type { Random } from '../../numeric/random.js';
import type { ModeMap } from './modes.js';
import { covarianceOfPoints, isWithin, randomFor, type Sampler, type SamplerState, type Target } from './sampler.js';
import { StudentT } from './student-t.js';

const STRETCH = 2;
/** How often each move is made. The rest are fresh draws. */
const SHARES = { stretch: 0.1, evolution: 0.25 };
/** Among several modes, this share of the moves ignores them, and so crosses low barriers. */
const SHARE_ACROSS_MODES = 0.25;
/** A fresh draw is seldom accepted in more dimensions. */
const MOST_DIMENSIONS_DRAWN = 10;

/** A proposal, and the logarithm of the ratio of the way back to the way there. */
type Move = (x: Vector, random: Random) => [proposal: number[], bias: number];

const stretch =
  (others: readonly Vector[]): Move =>
  (x, random) => {
    const [partner, root] = [others[random.integer(others.length)], 1 + (STRETCH - 1) * random.uniform()];
    const z = (root * root) / STRETCH;
    return [x.map((value, i) => partner[i] + z * (value - partner[i])), (x.length - 1) * log(z)];
  };

const evolve =
  (others: readonly Vector[]): Move =>
  (x, random) => {
    const first = random.integer(others.length);
    const [a, b] = [others[first], others[(first + 1 + random.integer(others.length - 1)) % others.length]];
    // A whole difference can jump between modes.
    const size = random.uniform() < 0.1 ? 1 : (2.38 / Math.sqrt(2 * x.length)) * random.uniform(0.5, 1.3);
    return [x.map((value, i) => value + size * (a[i] - b[i])), 0];
  };

function draw(others: readonly Vector[]): Move {
  const n = others[0].length;
  const { mean, covariance } = covarianceOfPoints(others);
  const factor = n <= MOST_DIMENSIONS_DRAWN && others.length > 2 * n + 2 ? cholesky(covariance, 1e-12) : undefined;
  if (!factor) return evolve(others);
  const shape = new StudentT(mean, factor);
  return (x, random) => {
    const proposal = shape.draw(random);
    return [proposal, shape.logDensity(x) - shape.logDensity(proposal)];
  };
}

function kindOfMove(choice: number): (others: readonly Vector[]) => Move {
  if (choice < SHARES.stretch) return stretch;
  return choice < SHARES.stretch + SHARES.evolution ? evolve : draw;
}

/** Each walker moves as if all the others were in its own mode. It may not leave that, as the way back would differ. */
function withinModes(map: ModeMap, kind: (others: readonly Vector[]) => Move, others: readonly Vector[]): Move {
  const moves: Move[] = [];
  return (x, random) => {
    const mode = map.modeOf(x);
    moves[mode] ??= kind(others.map((other) => map.carried(other, mode)));
    const [proposal, bias] = moves[mode](x, random);
    return [proposal, map.modeOf(proposal) === mode ? bias : -Infinity];
  };
}

function shuffled(count: number, random: Random): number[] {
  const order = range(count);
  for (let i = count - 1; i > 0; i--) {
    const j = random.integer(i + 1);
    [order[i], order[j]] = [order[j], order[i]];
  }
  return order;
}

export function ensembleSampler(target: Target, map: ModeMap, seed: number): Sampler {
  async function moveAll(state: SamplerState, moving: readonly number[], move: Move): Promise<void> {
    const { positions, logs } = state;
    const tries = moving
      .map((walker) => {
        const random = randomFor(seed, state, walker);
        const [x, bias] = move(positions[walker], random);
        return { walker, x, needed: logs[walker] - bias + log(random.uniform()) };
      })
      .filter(({ x, needed }) => needed < Infinity && isWithin(target, x));
    const values = await target.logs(tries.map(({ x }) => x));
    for (const [k, { walker, x, needed }] of tries.entries()) {
      if (!(values[k] > needed)) continue;
      positions[walker] = x;
      logs[walker] = values[k];
      state.accepted++;
    }
  }

  async function advance(state: SamplerState): Promise<void> {
    const { length } = state.positions;
    const shared = randomFor(seed, state, length);
    const order = shuffled(length, shared);
    const halves = [order.slice(0, length >> 1), order.slice(length >> 1)];
    for (const [half, moving] of halves.entries()) {
      const kind = kindOfMove(shared.uniform());
      const others = halves[1 - half].map((walker) => state.positions[walker]);
      const heedsModes = map.modes.length > 1 && shared.uniform() > SHARE_ACROSS_MODES;
      await moveAll(state, moving, heedsModes ? withinModes(map, kind, others) : kind(others));
    }
    await map.jump(target, state, seed);
    state.step++;
  }
  return {
    advance,
    async warmUp(state, steps, onStep) {
      for (let step = 0; step < steps; step++, onStep()) await advance(state);
    },
  };
}
