// The choice of the weights of the data and of similarity in B. The geometry limits the first, and within that limit
// R-free chooses among trials, which run inside the macro-cycles.
import { clamp, sum } from '../../numeric/linalg.js';
import { pow } from '../../numeric/math.js';
import type { ReflectionData } from '../reflections.js';
import type { Geometry } from '../restraints/geometry.js';
import { FEWEST_FREE } from '../sigma-a.js';
import type { RefinementOptions } from './options.js';
import type { Weights } from './result-schemas.js';

/** What one macro-cycle made of the model with these weights. Only trials that have rivals are scored. */
export interface TrialOutcome {
  weights: Weights;
  geometry: Geometry;
  fit?: { rWork: number; rFree: number | null };
}

type Direction = 'down' | 'up';

/** What a macro-cycle does with the weights: keeps them, sets the data's from the geometry, or tries others beside them. */
type Plan = 'keep' | 'followGeometry' | 'tryOthers';

/** A set has the present weights, and one weight changed each way. */
export const TRIALS_IN_A_SET = 3;
const FIRST_WEIGHTS: Weights = { weight: 4, bWeight: 0.5 };
/** A trial multiplies or divides one weight by this factor. */
const STEPS: Weights = { weight: 2, bWeight: 2.5 };
/** A smaller factor would change R-free by less than its rounding, and is not tried. */
const LEAST_STEP = 1.15;
/** Where trials end most often. */
const USUAL_B_WEIGHT = 0.2;
/** The weight on B is at least this times dMin². At low resolution, free B would mimic errors in the solvent model. */
const LEAST_B_WEIGHT = 0.025;

/** The model settles for this many cycles before the weights may change. */
const SETTLING_CYCLES = 2;
/** A refinement with more cycles than this also leaves its last to settle. */
const SHORT_REFINEMENT = 4;

/** The rms z of each kind may reach `rmsz`, and grows as this `power` of the data's weight. */
const GEOMETRY_LIMITS = [
  { kind: 'bond', rmsz: 0.95, power: 0.75 },
  { kind: 'angle', rmsz: 1.3, power: 0.38 },
] as const;
/** At this resolution in ångströms the limits hold as they are. Finer data know the geometry better than a dictionary, and widen them. */
const LIMITS_HOLD_TO = 1.4;
const WIDEST_LIMITS = 2;

/** The factor on the limits of rms z. */
export const geometryLatitude = (dMin: number): number => clamp(LIMITS_HOLD_TO / dMin, 1, WIDEST_LIMITS);

/** An rms z counts as at least this, so that a model without bonds allows a finite weight. */
const LEAST_RMSZ = 0.01;
/** The weight keeps to this share of what the geometry allows, as that is only an extrapolation. */
const SAFE_SHARE = 0.95;
/** Without R-free to guide it, the weight aims at this share of the safe one. */
const UNGUIDED_SHARE = 0.6;
/** Strained geometry whose safe factor has grown this much in a cycle is still recovering from a bad start. */
const RECOVERY_FACTOR = 1.5;
/** Where the present weights break the limits too, a trial's geometry may allow this share of what theirs does. */
const NO_WORSE = 0.97;

/** A trial's score is R-free plus this share of its gap to R-work, which overfitting widens. */
const GAP_SHARE = 0.25;
/** A change of weight must lower the score by this much. */
const LEAST_GAIN = 2e-4;

/** The factor by which the data's weight could grow before the geometry reaches a limit. Below 1, it has passed one. */
function allowedFactor(geometry: Geometry, latitude: number): number {
  const factors = GEOMETRY_LIMITS.map(({ kind, rmsz, power }) => {
    const present = Math.max(geometry[kind].rmsz, LEAST_RMSZ);
    return pow((latitude * rmsz) / present, 1 / power);
  });
  return Math.min(...factors);
}

function keepsGeometry(trial: TrialOutcome, present: TrialOutcome, latitude: number): boolean {
  const needed = Math.min(1, NO_WORSE * allowedFactor(present.geometry, latitude));
  return allowedFactor(trial.geometry, latitude) >= needed;
}

/** The lower, the better. */
function scoreOf({ fit }: TrialOutcome): number {
  if (!fit?.rFree) return Infinity;
  return fit.rFree + GAP_SHARE * (fit.rFree - fit.rWork);
}

const scaled = (weights: Weights, key: keyof Weights, factor: number): Weights => ({
  ...weights,
  [key]: weights[key] * factor,
});

/** The two weights take turns. Each is tried both ways, and then further for as long as that helps. */
export class WeightSearch {
  weights: Weights;
  /** With few free reflections, the differences between trials are noise, so there are none. */
  private readonly hasTrials: boolean;
  private readonly leastBWeight: number;
  private readonly latitude: number;
  /** The ways in which each weight is still to be tried. */
  private readonly untried: Record<keyof Weights, Direction[]>;
  /** The weight that the last set of trials varied. */
  private varied: keyof Weights = 'bWeight';
  /** The factor by which the data's weight may safely grow, from the geometry before this cycle and before the last. */
  private safeFactor = 0;
  private earlierSafeFactor = 0;

  constructor(
    /** Those that the user gave. */
    private readonly fixed: Partial<Weights> & Pick<RefinementOptions, 'weightTrials'>,
    private readonly cycles: number,
    { free, dMin }: Pick<ReflectionData, 'free' | 'dMin'>,
  ) {
    this.hasTrials = fixed.weightTrials !== 'off' && sum(free) >= FEWEST_FREE;
    this.leastBWeight = LEAST_B_WEIGHT * dMin * dMin;
    this.latitude = geometryLatitude(dMin);
    this.weights = {
      weight: fixed.weight ?? FIRST_WEIGHTS.weight,
      bWeight:
        fixed.bWeight ??
        Math.max(fixed.weightTrials === 'off' ? USUAL_B_WEIGHT : FIRST_WEIGHTS.bWeight, this.leastBWeight),
    };
    const waysToTry = (key: keyof Weights): Direction[] => (this.hasTrials && this.isFree(key) ? ['down', 'up'] : []);
    this.untried = { weight: waysToTry('weight'), bWeight: waysToTry('bWeight') };
  }

  /** The weights to run in a cycle, counted from 1, given the geometry before it. `choose` then takes their outcomes. */
  weightsToRun(cycle: number, geometry: Geometry): Weights[] {
    this.earlierSafeFactor = this.safeFactor;
    this.safeFactor = SAFE_SHARE * allowedFactor(geometry, this.latitude);
    switch (this.planFor(cycle)) {
      case 'keep':
        return [this.weights];
      case 'followGeometry':
        return [this.weightsForGeometry()];
      case 'tryOthers':
        return [this.weights, ...this.nextTrials()];
    }
  }

  /** The best score among the outcomes that keep the geometry. They are in the order of `weightsToRun`. */
  choose<Outcome extends TrialOutcome>([first, ...trials]: readonly Outcome[]): Outcome {
    let chosen = first;
    let scoreToBeat = scoreOf(first) - LEAST_GAIN;
    for (const trial of trials) {
      // A user who fixes the data's weight has also chosen the geometry.
      if (this.isFree('weight') && !keepsGeometry(trial, first, this.latitude)) continue;
      if (!(scoreOf(trial) < scoreToBeat)) continue;
      chosen = trial;
      scoreToBeat = scoreOf(trial);
    }
    if (chosen !== first) this.goFurtherTowards(chosen.weights);
    this.weights = chosen.weights;
    return chosen;
  }

  private isFree(key: keyof Weights): boolean {
    return this.fixed[key] === undefined;
  }

  private planFor(cycle: number): Plan {
    const isStrained = this.safeFactor < SAFE_SHARE;
    const isRecovering = isStrained && this.safeFactor > RECOVERY_FACTOR * this.earlierSafeFactor;
    if (cycle <= SETTLING_CYCLES || isRecovering) return 'keep';
    if (this.isFree('weight') && (isStrained || !this.hasTrials)) return 'followGeometry';
    const isLastOfMany = cycle === this.cycles && cycle > SHORT_REFINEMENT;
    return isLastOfMany ? 'keep' : 'tryOthers';
  }

  /** Moves the data's weight towards what the geometry allows, by one step at most. */
  private weightsForGeometry(): Weights {
    const factor = this.hasTrials ? this.safeFactor : UNGUIDED_SHARE * this.safeFactor;
    return scaled(this.weights, 'weight', clamp(factor, 1 / STEPS.weight, STEPS.weight));
  }

  /** The geometry limits a rise in the weight of the data, and `leastBWeight` a fall in that of B. */
  private stepOf(key: keyof Weights, direction: Direction): number {
    if (key === 'weight' && direction === 'up') return Math.min(STEPS.weight, this.safeFactor);
    if (key === 'bWeight' && direction === 'down')
      return Math.min(STEPS.bWeight, this.weights.bWeight / this.leastBWeight);
    return STEPS[key];
  }

  /** Varies the weight whose turn it is, or the same one again if the other has been tried every way. */
  private nextTrials(): Weights[] {
    const other = this.varied === 'weight' ? 'bWeight' : 'weight';
    if (this.untried[other].length) this.varied = other;
    const directions = this.untried[this.varied];
    this.untried[this.varied] = [];

    const trials: Weights[] = [];
    for (const direction of directions) {
      const step = this.stepOf(this.varied, direction);
      if (step >= LEAST_STEP) trials.push(scaled(this.weights, this.varied, direction === 'up' ? step : 1 / step));
    }
    return trials;
  }

  private goFurtherTowards(better: Weights): void {
    const key = this.varied;
    this.untried[key] = [better[key] > this.weights[key] ? 'up' : 'down'];
  }
}
