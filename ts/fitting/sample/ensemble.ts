// An affine-invariant ensemble sampler. Each half of the walkers moves in one call, by what the other half holds:
// the stretch move (Goodman and Weare, 2010, doi:10.2140/camcos.2010.5.65), differential evolution (ter Braak, 2006,
// doi:10.1007/s11222-006-8769-1), or a fresh draw from a Student's t fitted to that half.
import { range } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';
import { cholesky, inner, solveLower, type Vector } from '../../numeric/matrix.js';
import type { Random } from '../../numeric/random.js';
import { covarianceOfPoints, randomFor, type Sampler, type SamplerState, type Target } from './sampler.js';

const STRETCH = 2;
const FREEDOM = 4;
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
  const spreadOf = (z: Vector): number => 1 + inner(z, z) / FREEDOM;
  return (x, random) => {
    // χ² with four degrees of freedom.
    const width = Math.sqrt(FREEDOM / (-2 * log(random.uniform() * random.uniform())));
    const z = x.map(() => width * random.normal());
    const from = solveLower(
      factor,
      x.map((value, i) => value - mean[i]),
    );
    return [
      mean.map((centre, i) => centre + inner(factor[i], z)),
      ((FREEDOM + n) / 2) * log(spreadOf(z) / spreadOf(from)),
    ];
  };
}

export function ensembleSampler(target: Target, seed: number): Sampler {
  async function advance(state: SamplerState): Promise<void> {
    const { positions, logs } = state;
    const shared = randomFor(seed, state, positions.length);
    const order = range(positions.length);
    for (let i = order.length - 1; i > 0; i--) {
      const j = shared.integer(i + 1);
      [order[i], order[j]] = [order[j], order[i]];
    }
    const halves = [order.slice(0, order.length >> 1), order.slice(order.length >> 1)];
    for (const [half, moving] of halves.entries()) {
      const choice = shared.uniform();
      const move = (choice < 0.1 ? stretch : choice < 0.35 ? evolve : draw)(
        halves[1 - half].map((walker) => positions[walker]),
      );
      const tries = moving
        .map((walker) => {
          const random = randomFor(seed, state, walker);
          const [x, bias] = move(positions[walker], random);
          return { walker, x, needed: logs[walker] - bias + log(random.uniform()) };
        })
        .filter(({ x }) => x.every((value, i) => value >= target.low[i] && value <= target.high[i]));
      (await target.logs(tries.map(({ x }) => x))).forEach((value, k) => {
        const { walker, x, needed } = tries[k];
        if (value > needed) [positions[walker], logs[walker], state.accepted] = [x, value, state.accepted + 1];
      });
    }
    state.step++;
  }
  return {
    advance,
    async warmUp(state, steps, _, onStep) {
      for (let step = 0; step < steps; step++, onStep()) await advance(state);
    },
  };
}
