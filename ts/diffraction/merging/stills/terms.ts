// The terms of the crystals' rocking curves, which kernels/diffraction/stills/partiality.hpp defines. Each crystal's are
// restrained to what is usual among them all, and what is usual is refined with them.
import { clamp, range, square, sum } from '../../../numeric/linalg.js';
import { exp, log } from '../../../numeric/math.js';
import { solvePositive } from '../../../numeric/matrix.js';
import type { RockingWidth } from '../../integrated.js';
import { STILL_TERMS as TERMS } from './engines.js';

export const SCALE = 0;
export const B_FACTOR = 1;
const BLOCK_WIDTH = 9;
const MOSAIC_WIDTH = 10;
const BAND_WIDTH = 11;
const TAILS = 16;
const HALO_HEIGHT = 17;

/** Widths and offsets are in units of the first rocking width at a typical resolution. */
export interface Units {
  typicalLength: number;
  typicalWidth: number;
}

/** What is refined: the scales, which may differ a hundredfold; then the curve's widths and heights; then its details. */
export const Stage = { scales: 0, outline: 1, details: 2 } as const;
export type Stage = (typeof Stage)[keyof typeof Stage];

interface Term {
  from: Stage;
  /** Of the mean over the crystals: where it starts, and the standard deviation of its prior. */
  start: number;
  prior: number;
  /** How much crystals are expected to differ, until they say so themselves. At 0 they do not. */
  spread: number;
  /** A part that fades stops here, from where it can still return. */
  least?: number;
}

const offset = (spread: number): Term => ({ from: Stage.outline, start: 0, prior: 0.5, spread });
const logarithm = (start: number, spread: number, least: number): Term => ({
  from: Stage.outline,
  start,
  prior: 2,
  spread,
  least,
});
const width = (share: number, spread: number): Term => logarithm(log(Math.max(share, 0.1)), spread, -5);
const anisotropy: Term = { from: Stage.details, start: 0, prior: 0.3, spread: 0.1 };

const termsFor = ({ radius, spread }: RockingWidth, { typicalLength, typicalWidth }: Units): Term[] => [
  { from: Stage.scales, start: 0, prior: 10, spread: 3 },
  { from: Stage.scales, start: 0, prior: 100, spread: 10 },
  ...[0.3, 0.3, 0.15, 0.05, 0.05, 0.02, 0.02].map(offset),
  width(radius / typicalWidth, 0.3),
  width((spread * typicalLength) / typicalWidth, 0.3),
  width(0.2, 0),
  ...range(4).map(() => anisotropy),
  // The tails, and the halo's height, width and growth with 1/d².
  { ...logarithm(-1.5, 0, -5), from: Stage.details },
  logarithm(-3, 0.2, -9),
  { from: Stage.details, start: 1, prior: 0.7, spread: 0, least: 0.7 },
  { from: Stage.details, start: 1, prior: 0.3, spread: 0 },
];

/** The spread of a term that is held to its mean. */
const HELD = 1e-3;
/** The most that a logarithm of a width or a height changes in one step. */
const LARGEST_STEP = 0.7;
const MOMENTUM = 0.7;
const BORDERED = TERMS + 1;

/** Shortens a step that would change the curve's shape by more than its derivatives can foresee. */
function limited(step: Float64Array): Float64Array {
  let largest = LARGEST_STEP;
  for (let i = B_FACTOR + 1; i < TERMS; i++) largest = Math.max(largest, Math.abs(step[i]));
  return largest > LARGEST_STEP ? step.map((value) => (value * LARGEST_STEP) / largest) : step;
}

function limitsOfStep({ least = -Infinity }: Term, value: number, term: number): [number, number] {
  return term > B_FACTOR ? [clamp(least - value, -LARGEST_STEP, 0), LARGEST_STEP] : [-Infinity, Infinity];
}

/** Solves the normal equations. The unknown that is furthest beyond its limits is fixed there, and the others are solved again. */
function boundedSolution(
  matrix: Float64Array,
  gradient: Float64Array,
  limits: readonly [number, number][],
): Float64Array {
  for (;;) {
    const solution = solvePositive(matrix, gradient) ?? new Float64Array(TERMS);
    const excesses = solution.map((value, i) => Math.abs(value - clamp(value, ...limits[i])));
    const worst = excesses.indexOf(Math.max(...excesses));
    if (!(excesses[worst] > 0)) return solution;
    const limit = clamp(solution[worst], ...limits[worst]);
    for (let i = 0; i < TERMS; i++) {
      gradient[i] -= matrix[i * TERMS + worst] * limit;
      matrix[i * TERMS + worst] = matrix[worst * TERMS + i] = Number(i === worst);
    }
    gradient[worst] = limit;
  }
}

/** A rocking curve in the user's units. */
export interface CurveShape {
  /** Standard deviations of the core: in 1/Å, in radians, and as a share of the wavelength. */
  pointRadius: number;
  spread: number;
  bandwidth: number;
  /** From 0 for a Gaussian to 1 for a Lorentzian. */
  tails: number;
  /** The halo's height over the core's, at the typical resolution. */
  halo: number;
}

export class CrystalTerms {
  /** One list for each crystal. */
  readonly values: Float64Array[];
  means: number[];
  private readonly table: Term[];
  private learntSpreads: number[];
  private lastShift: Float64Array = new Float64Array(TERMS);

  constructor(
    crystals: number,
    rocking: RockingWidth,
    private readonly units: Units,
  ) {
    this.table = termsFor(rocking, units);
    this.means = this.table.map(({ start }) => start);
    this.learntSpreads = this.table.map(({ spread }) => spread);
    this.values = range(crystals).map(() => Float64Array.from(this.means));
  }

  spreads(stage: Stage): number[] {
    return this.learntSpreads.map((spread, i) => (this.table[i].from > stage ? HELD : Math.max(spread, HELD)));
  }

  /**
   * Takes the step of the means, and that of each crystal in `used` given it. `steps` is the engine's, for these spreads.
   * Gives the relative change of the mean curve.
   */
  step(steps: Float64Array, used: readonly number[], stage: Stage): number {
    const weights = this.spreads(stage).map((spread) => 1 / square(spread));
    const blockOf = (crystal: number): Float64Array =>
      steps.subarray(TERMS * BORDERED * crystal, TERMS * BORDERED * (crystal + 1));
    const shift = this.stepOfMeans(used, blockOf, weights, stage);
    const pulls = shift.map((value, i) => value * weights[i]);
    const squares = new Float64Array(TERMS);
    this.means = this.means.map((mean, i) => mean + shift[i]);
    for (const crystal of used) {
      const [block, terms] = [blockOf(crystal), this.values[crystal]];
      const whole = new Float64Array(TERMS);
      for (let i = 0; i < TERMS; i++) {
        whole[i] = block[i * BORDERED + TERMS];
        for (let j = 0; j < TERMS; j++) whole[i] += block[i * BORDERED + j] * pulls[j];
      }
      const step = limited(whole);
      // The step is linear in the scale and not in its logarithm, which matters for a crystal that is far off.
      const ratio = Math.max(0.1, 1 + step[SCALE]);
      for (let i = 0; i < TERMS; i++) {
        terms[i] += i === SCALE ? log(ratio) : step[i] / Math.max(1, ratio / 2);
        if (this.table[i].spread === 0) terms[i] = this.means[i];
        squares[i] += square(terms[i] - this.means[i]) + block[i * BORDERED + i];
      }
    }
    // The first guess counts as one crystal, so that a few cannot bring a spread to nothing.
    const learnt = ({ from, spread }: Term, i: number): number =>
      i === SCALE || spread === 0 || from > stage
        ? spread
        : Math.sqrt((squares[i] + square(spread)) / (used.length + 1));
    if (stage > Stage.scales) this.learntSpreads = this.table.map(learnt);
    this.centreScales(used);
    return this.changeOfCurve(stage === Stage.details ? this.withMomentum(shift) : shift);
  }

  /**
   * The equivalents follow a change of the curve and so hide part of it, which leaves the steps too short. So a term
   * that keeps its direction also repeats a share of its last step, and one that turns back goes only halfway. Gives the whole step.
   */
  private withMomentum(shift: Float64Array): Float64Array {
    this.lastShift = shift.map((value, i) => {
      if (i < BLOCK_WIDTH) return value;
      const whole = clamp(
        value * this.lastShift[i] < 0 ? value / 2 : value + MOMENTUM * this.lastShift[i],
        ...limitsOfStep(this.table[i], this.means[i] - value, i),
      );
      this.means[i] += whole - value;
      for (const terms of this.values) terms[i] += whole - value;
      return whole;
    });
    return this.lastShift;
  }

  /** The normal equations of the means are what is left when the crystals' own terms are eliminated. */
  private stepOfMeans(
    used: readonly number[],
    blockOf: (crystal: number) => Float64Array,
    weights: readonly number[],
    stage: Stage,
  ): Float64Array {
    const [matrix, gradient] = [new Float64Array(TERMS * TERMS), new Float64Array(TERMS)];
    this.table.forEach(({ from, start, prior }, i) => {
      const weight = 1 / square(from > stage ? HELD / 1000 : prior);
      matrix[i * TERMS + i] = weight + used.length * weights[i];
      gradient[i] = from > stage ? 0 : weight * (start - this.means[i]);
    });
    for (const crystal of used) {
      const block = blockOf(crystal);
      for (let i = 0; i < TERMS; i++) {
        gradient[i] += weights[i] * (this.values[crystal][i] + block[i * BORDERED + TERMS] - this.means[i]);
        for (let j = 0; j < TERMS; j++) matrix[i * TERMS + j] -= weights[i] * block[i * BORDERED + j] * weights[j];
      }
    }
    return boundedSolution(
      matrix,
      gradient,
      this.table.map((term, i) => limitsOfStep(term, this.means[i], i)),
    );
  }

  /** Equivalents cannot tell an overall scale or B. */
  private centreScales(used: readonly number[]): void {
    for (const term of [SCALE, B_FACTOR]) {
      const mean = sum(used.map((crystal) => this.values[crystal][term])) / used.length;
      for (const terms of this.values) terms[term] -= mean;
      this.means[term] = 0;
    }
  }

  /** Roughly the relative change of the mean curve. A part that has faded away may go on fading. */
  private changeOfCurve(shift: Float64Array): number {
    const parts = [BLOCK_WIDTH, MOSAIC_WIDTH, BAND_WIDTH].map((term) => exp(2 * this.means[term]));
    const ofWidth = sum(parts.map((part, i) => part * shift[BLOCK_WIDTH + i])) / sum(parts);
    const { tails, halo } = this.shapeOf(this.means, 1);
    const ofHalo = [...shift.subarray(HALO_HEIGHT)].map((value) => Math.min(1, 20 * halo) * value);
    return Math.max(...[ofWidth, tails * (1 - tails) * shift[TAILS], ...ofHalo].map(Math.abs));
  }

  shapeOf(terms: ArrayLike<number>, wavelength: number): CurveShape {
    const { typicalLength, typicalWidth } = this.units;
    const [block, mosaic, band] = [BLOCK_WIDTH, MOSAIC_WIDTH, BAND_WIDTH].map(
      (term) => typicalWidth * exp(terms[term]),
    );
    return {
      pointRadius: block,
      spread: mosaic / typicalLength,
      bandwidth: (2 * band) / (wavelength * square(typicalLength)),
      tails: 1 / (1 + exp(-terms[TAILS])),
      halo: exp(terms[HALO_HEIGHT] - terms[HALO_HEIGHT + 1]),
    };
  }
}
