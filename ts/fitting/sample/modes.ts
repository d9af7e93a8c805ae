// A posterior's separate modes, and Metropolis jumps between them. The jumps keep detailed balance, so the chains spend
// the right share of their time in each mode, however rough the modes' estimated weights are (after Pompe, Holmes and
// Łatuszyński, 2020, doi:10.1214/19-AOS1916).
import { sum } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import { inner, type Matrix, solveLower, type Vector } from '../../numeric/matrix.js';
import type { Random } from '../../numeric/random.js';
import { isWithin, PURPOSES, randomFor, type SamplerState, type Target } from './sampler.js';
import { StudentT } from './student-t.js';

/** It is stored as JSON. */
export interface Mode {
  x: Vector;
  /** Cholesky's factor of the covariance that the curvature there gives. */
  factor: Matrix;
  /** ln(height × volume): Laplace's estimate of its weight, up to a constant. */
  logMass: number;
}

/** Laplace's estimates of the modes' shares of the posterior, raised to a power and normalised again. */
export function sharesOf(modes: readonly Mode[], power = 1): number[] {
  const heaviest = Math.max(...modes.map(({ logMass }) => logMass));
  const weights = modes.map(({ logMass }) => exp(power * (logMass - heaviest)));
  const all = sum(weights);
  return weights.map((weight) => weight / all);
}

/** Divides all of the parameters' space among the modes. */
export class ModeMap {
  private readonly shapes: StudentT[];
  /** How often each is proposed. Light modes get more than their share, as their weights may be underestimated. */
  private readonly chances: number[];
  private readonly logChances: number[];
  private readonly known = new WeakMap<Vector, number>();

  constructor(readonly modes: readonly Mode[]) {
    this.shapes = modes.map(({ x, factor }) => new StudentT(x, factor));
    this.chances = sharesOf(modes, 0.5);
    this.logChances = this.chances.map(log);
  }

  /** The mode that accounts for most of the density at this point. */
  modeOf(x: Vector): number {
    if (this.modes.length === 1) return 0;
    if (!this.known.has(x)) {
      const heights = this.shapes.map((shape, k) => this.modes[k].logMass + shape.logDensity(x));
      this.known.set(x, Math.max(0, heights.indexOf(Math.max(...heights))));
    }
    return this.known.get(x) as number;
  }

  /** Even shares from 0 to 1 give each mode as often as it is proposed. */
  modeAt(share: number): number {
    let left = share;
    for (const [k, chance] of this.chances.entries()) {
      left -= chance;
      if (left < 0) return k;
    }
    return 0;
  }

  /** The point that lies in another mode as this one does in its own. */
  carried(x: Vector, to: number): Vector {
    const own = this.modeOf(x);
    if (own === to) return x;
    const from = this.modes[own];
    const z = solveLower(
      from.factor,
      x.map((value, i) => value - from.x[i]),
    );
    return this.modes[to].x.map((centre, i) => centre + inner(this.modes[to].factor[i], z));
  }

  /** Offers each walker a jump, and gives those that took it. Without a second mode it does nothing. */
  async jump(target: Target, state: SamplerState, seed: number): Promise<number[]> {
    if (this.modes.length === 1) return [];
    const tries = state.positions.flatMap((from, walker) => {
      const random = randomFor(seed, state, walker, PURPOSES.jumps);
      const to = this.modeAt(random.uniform());
      const proposal = random.uniform() < 0.5 ? this.carrying(from, to) : this.drawing(from, to, random);
      if (!proposal || !isWithin(target, proposal.x)) return [];
      return [{ walker, x: proposal.x, needed: state.logs[walker] - proposal.bias + log(random.uniform()) }];
    });
    const logs = await target.logs(tries.map(({ x }) => x));
    const moved: number[] = [];
    for (const [k, { walker, x, needed }] of tries.entries()) {
      if (!(logs[k] > needed)) continue;
      state.positions[walker] = [...x];
      state.logs[walker] = logs[k];
      moved.push(walker);
    }
    return moved;
  }

  /** This jump suits modes of one shape, in any number of dimensions. `bias` is ln(the way back / the way there). */
  private carrying(from: Vector, to: number): { x: Vector; bias: number } | undefined {
    const own = this.modeOf(from);
    const x = this.carried(from, to);
    if (own === to || this.modeOf(x) !== to) return undefined;
    const logStretch = this.shapes[to].logVolume - this.shapes[own].logVolume;
    return { x, bias: logStretch + this.logChances[own] - this.logChances[to] };
  }

  /** This one suits modes of different shapes. */
  private drawing(from: Vector, to: number, random: Random): { x: Vector; bias: number } {
    const x = this.shapes[to].draw(random);
    return { x, bias: this.logMixture(from) - this.logMixture(x) };
  }

  private logMixture(x: Vector): number {
    const logs = this.shapes.map((shape, k) => this.logChances[k] + shape.logDensity(x));
    const peak = Math.max(...logs);
    return peak + log(sum(logs.map((value) => exp(value - peak))));
  }
}
