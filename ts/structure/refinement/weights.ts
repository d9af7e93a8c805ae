// The search for the weights of the data and of similarity in B, by sets of trials within the macro-cycles.
import { clamp, sum } from '../../numeric/linalg.js';
import { pow } from '../../numeric/math.js';
import type { ReflectionData } from '../reflections.js';
import type { Geometry } from '../restraints/geometry.js';
import { FEWEST_FREE } from '../sigma-a.js';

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

type Direction = 'down' | 'up';

export const TRIALS_IN_A_SET = 3;
const FIRST_WEIGHTS: Weights = { weight: 4, bWeight: 0.5 };
/** The factor by which a trial changes each weight. */
const STEPS: Weights = { weight: 2, bWeight: 2.5 };
/** A smaller factor would change R-free by less than its rounding, and is not tried. */
const LEAST_STEP = 1.15;
/** The model settles for this many cycles before any trial. */
const SETTLING_CYCLES = 2;
/** A refinement with more cycles than this also leaves its last to settle. */
const SHORT_REFINEMENT = 4;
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
/** The weight keeps to this share of what the geometry allows, as that is only an extrapolation. */
const SAFE_SHARE = 0.95;
/** Geometry whose allowance has grown by this factor in a cycle is still mending from a bad start. */
const MENDING = 1.5;
/** Where the present weights break the limits too, a trial may allow this share of what they do. */
const NO_WORSE = 0.97;
/** Without trials, the weight aims at this share of the most that the geometry allows. */
const BLIND_SHARE = 0.6;

/** The factor by which the weight could grow before the geometry reaches a limit. */
const allowedFactor = (geometry: Geometry): number =>
  Math.min(...LIMITS.map(({ kind, rmsz, power }) => pow(rmsz / Math.max(geometry[kind].rmsz, 0.01), 1 / power)));

/** The two weights take turns. Each is tried both ways, and then further for as long as that helps. */
export class WeightSearch {
  weights: Weights;
  /** The ways in which each weight is still to be tried. */
  private readonly untried: Record<keyof Weights, Direction[]>;
  /** With few free reflections, the differences between trials are noise, so there are none. */
  private readonly hasTrials: boolean;
  private readonly leastBWeight: number;
  /** The safe factor for the weight, as the last cycle's geometry gave it. */
  private lastAllowance = 0;
  private varied: keyof Weights = 'bWeight';

  constructor(
    private readonly fixed: Partial<Weights>,
    private readonly cycles: number,
    { free, dMin }: Pick<ReflectionData, 'free' | 'dMin'>,
  ) {
    this.hasTrials = sum(free) >= FEWEST_FREE;
    this.leastBWeight = LEAST_B_WEIGHT * dMin * dMin;
    this.weights = {
      weight: fixed.weight ?? FIRST_WEIGHTS.weight,
      bWeight: fixed.bWeight ?? Math.max(FIRST_WEIGHTS.bWeight, this.leastBWeight),
    };
    const open = (key: keyof Weights): Direction[] =>
      fixed[key] === undefined && this.hasTrials ? ['down', 'up'] : [];
    this.untried = { weight: open('weight'), bWeight: open('bWeight') };
  }

  /** The weights to try in a cycle, counted from 1, given the geometry before it. */
  candidates(cycle: number, geometry: Geometry): Weights[] {
    const allowance = SAFE_SHARE * allowedFactor(geometry);
    const isStrained = allowance < SAFE_SHARE;
    const isMending = isStrained && allowance > MENDING * this.lastAllowance;
    this.lastAllowance = allowance;

    if (cycle <= SETTLING_CYCLES || isMending) return [this.weights];
    if (this.fixed.weight === undefined && (isStrained || !this.hasTrials)) return [this.setByGeometry(allowance)];
    if (cycle === this.cycles && cycle > SHORT_REFINEMENT) return [this.weights];
    return [this.weights, ...this.nextTrials(allowance)];
  }

  private times(key: keyof Weights, factor: number): Weights {
    return { ...this.weights, [key]: this.weights[key] * factor };
  }

  private setByGeometry(allowance: number): Weights {
    const wanted = this.hasTrials ? allowance : BLIND_SHARE * allowance;
    return this.times('weight', clamp(wanted, 1 / STEPS.weight, STEPS.weight));
  }

  /** The geometry limits a rise in the weight of the data, and `leastBWeight` a fall in that of B. */
  private stepOf(key: keyof Weights, direction: Direction, allowance: number): number {
    if (key === 'weight' && direction === 'up') return Math.min(STEPS.weight, allowance);
    if (key === 'bWeight' && direction === 'down')
      return Math.min(STEPS.bWeight, this.weights.bWeight / this.leastBWeight);
    return STEPS[key];
  }

  /** Varies the weight whose turn it is, or the same one again if the other has been tried every way. */
  private nextTrials(allowance: number): Weights[] {
    const other = this.varied === 'weight' ? 'bWeight' : 'weight';
    if (this.untried[other].length) this.varied = other;
    const key = this.varied;
    return this.untried[key].splice(0).flatMap((direction) => {
      const step = this.stepOf(key, direction, allowance);
      if (step < LEAST_STEP) return [];
      return this.times(key, direction === 'up' ? step : 1 / step);
    });
  }

  /** The best score among those whose geometry is within the limits. The first has the present weights. */
  choose<Outcome extends Tried>(outcomes: readonly Outcome[]): Outcome {
    const [present] = outcomes;
    const isAllowed = ({ geometry }: Tried): boolean =>
      this.fixed.weight !== undefined ||
      allowedFactor(geometry) >= Math.min(1, NO_WORSE * allowedFactor(present.geometry));
    const score = (outcome: Tried): number => {
      const { rWork = 0, rFree } = outcome.fit ?? {};
      if (!isAllowed(outcome) || !rFree) return Infinity;
      return rFree + GAP_SHARE * (rFree - rWork) - (outcome === present ? LEAST_GAIN : 0);
    };
    const chosen = outcomes.reduce((kept, other) => (score(other) < score(kept) ? other : kept));
    if (chosen !== present)
      this.untried[this.varied] = [chosen.weights[this.varied] > this.weights[this.varied] ? 'up' : 'down'];
    this.weights = chosen.weights;
    return chosen;
  }
}
