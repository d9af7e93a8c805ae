// The search for the weights of the data and of similarity in B, by sets of trials within the macro-cycles.
import { pow } from '../../runtime/math.js';
import type { ReflectionData } from '../reflections.js';
import type { Geometry } from '../restraints/geometry.js';

export interface Weights {
  /** Of −ln L, beside half the sum of the restraints' squared z. */
  weight: number;
  /** Of the similarity of neighbouring B. */
  bWeight: number;
}

export interface Tried {
  weights: Weights;
  geometry: Geometry;
  fit?: { rWork: number; rFree: number | null };
}

export const TRIALS_IN_A_SET = 3;
const FIRST_WEIGHTS: Weights = { weight: 4, bWeight: 0.5 };
const STEPS: Weights = { weight: 2, bWeight: 2.5 };
/** The model settles for this many cycles before any trial. */
const SETTLING_CYCLES = 2;
/** A trial's score is R-free plus this share of its gap to R-work, which overfitting widens. */
const GAP_SHARE = 0.25;
/** A change of weight must lower the score by this much. */
const LEAST_GAIN = 2e-4;
/** The least weight on B, over dMin². At low resolution free B would mimic errors in the solvent model. */
const LEAST_B_WEIGHT = 0.025;
/** The most that rms z may be, and the power of the weight with which it grows. */
const LIMITS = [
  { kind: 'bond', rmsz: 0.95, power: 0.75 },
  { kind: 'angle', rmsz: 1.3, power: 0.38 },
] as const;
/** Without a free set, the weight aims at this share of the most that the geometry allows. */
const BLIND_SHARE = 0.6;

/** By how much the weight could be multiplied before the geometry reaches a limit. */
const headroom = (geometry: Geometry): number =>
  Math.min(...LIMITS.map(({ kind, rmsz, power }) => pow(rmsz / Math.max(geometry[kind].rmsz, 0.01), 1 / power)));

/** The two weights take turns. Each is tried both ways, and then further for as long as that helps. */
export class WeightSearch {
  weights: Weights;
  /** Where each may still go: 1 is up, and −1 down. */
  private readonly directions: Record<keyof Weights, number[]>;
  private readonly hasFreeSet: boolean;
  private readonly leastBWeight: number;
  private room = 0;
  private varied: keyof Weights = 'bWeight';

  constructor(
    private readonly fixed: Partial<Weights>,
    private readonly cycles: number,
    { free, dMin }: Pick<ReflectionData, 'free' | 'dMin'>,
  ) {
    const hasFreeSet = (this.hasFreeSet = free.includes(1));
    this.leastBWeight = LEAST_B_WEIGHT * dMin * dMin;
    this.weights = {
      weight: fixed.weight ?? FIRST_WEIGHTS.weight,
      bWeight: fixed.bWeight ?? Math.max(FIRST_WEIGHTS.bWeight, this.leastBWeight),
    };
    const open = (key: keyof Weights): number[] => (fixed[key] === undefined && hasFreeSet ? [-1, 1] : []);
    this.directions = { weight: open('weight'), bWeight: open('bWeight') };
  }

  /** The weights to try in a cycle, counted from 1, given the geometry before it. */
  candidates(cycle: number, geometry: Geometry): Weights[] {
    const { weights, directions } = this;
    const times = (key: keyof Weights, factor: number): Weights => ({ ...weights, [key]: weights[key] * factor });
    const [roomBefore, room] = [this.room, (this.room = 0.95 * headroom(geometry))];
    // Geometry that is bad but mending fast says nothing about the weight.
    if (cycle <= SETTLING_CYCLES || (room < 0.95 && room > 1.5 * roomBefore)) return [weights];
    if (this.fixed.weight === undefined && (room < 0.95 || !this.hasFreeSet)) {
      return [
        times(
          'weight',
          Math.min(Math.max(this.hasFreeSet ? room : BLIND_SHARE * room, 1 / STEPS.weight), STEPS.weight),
        ),
      ];
    }
    // The last cycle is left to settle again.
    if (cycle === this.cycles && cycle > SETTLING_CYCLES + 2) return [weights];
    const other = this.varied === 'weight' ? 'bWeight' : 'weight';
    const key = (this.varied = directions[other].length ? other : this.varied);
    const up = key === 'weight' ? Math.min(STEPS.weight, room) : STEPS.bWeight;
    const down = key === 'weight' ? STEPS.weight : Math.min(STEPS.bWeight, weights.bWeight / this.leastBWeight);
    const factors = directions[key].flatMap((direction) =>
      (direction < 0 ? down : up) < 1.15 ? [] : direction < 0 ? 1 / down : up,
    );
    directions[key] = [];
    return [weights, ...factors.map((factor) => times(key, factor))];
  }

  /** The best score among those whose geometry is within the limits. The first has the present weights. */
  choose<Outcome extends Tried>(outcomes: readonly Outcome[]): Outcome {
    const allowed = (outcome: Tried): boolean =>
      this.fixed.weight !== undefined ||
      headroom(outcome.geometry) >= Math.min(1, 0.97 * headroom(outcomes[0].geometry));
    const score = (outcome: Tried): number => {
      const { rWork = 0, rFree } = outcome.fit ?? {};
      if (!allowed(outcome) || !rFree) return Infinity;
      return rFree + GAP_SHARE * (rFree - rWork) - (outcome === outcomes[0] ? LEAST_GAIN : 0);
    };
    const chosen = outcomes.reduce((kept, other) => (score(other) < score(kept) ? other : kept));
    if (chosen !== outcomes[0])
      this.directions[this.varied] = [Math.sign(chosen.weights[this.varied] - this.weights[this.varied])];
    this.weights = chosen.weights;
    return chosen;
  }
}
