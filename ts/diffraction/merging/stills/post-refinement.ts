// Post-refinement of stills: each crystal's scale, B, orientation and rocking curve, against all the other crystals.
import { clamp, indicesWhere, median, range, square, sum } from '../../../numeric/linalg.js';
import { exp, pow } from '../../../numeric/math.js';
import { IDENTITY, type Mat3 } from '../../../numeric/vec3.js';
import type { DeviceArrays, HostArrays } from '../../../runtime/engine.js';
import type { Runtime } from '../../../runtime/runtime.js';
import type { RockingWidth } from '../../integrated.js';
import { totalsOf } from '../tally.js';
import {
  PARTIALITY_BINS,
  STILL_FIELDS,
  STILL_TERMS,
  type StillModelParams,
  VARIANCE_PARTS,
  WILSON_SHELLS,
  bestRowsEngine,
  crystalStepsEngine,
  expectationsEngine,
  groupEngine,
  sharesEngine,
  wholesEngine,
} from './engines.js';
import { B_FACTOR, CrystalTerms, type CurveShape, SCALE, Stage, type Units } from './terms.js';
import { varietyOf } from './variety.js';

const TABLE = { hkl: 'i32', intensity: 'f32', sigma: 'f32', first: 'i32' } as const;

export interface Stills {
  /** Crystal i owns the rows from first[i] to first[i + 1] − 1. The indices are primitive, and the intensities partial. */
  table: HostArrays<typeof TABLE>;
  /** The columns of an orientation are a*, b* and c*, in a frame in which the beam runs along −z. */
  crystals: readonly { orientation: Mat3; wavelength: number }[];
  /** A first guess, and the resolution to which the rows reach. */
  rocking: RockingWidth;
  dMin: number;
}

/** How the whole intensities of some partialities compare with their equivalents. */
export interface PartialityBin {
  /** Its least partiality; the bin before starts where it ends. */
  above: number;
  share: number;
  ratio: number;
}

/** The least and the most rounds of each stage. */
// prettier-ignore
const ROUNDS = [[3, 3], [3, 7], [3, 24]];
/** Refinement ends when a round changes the mean curve by less than this share. */
const SETTLED = 0.012;
/** Of counting, the core's height, the halo's, and the excitation error in units of the core's width. */
const FIRST_VARIANCES = [1, 0.25, 0.25, 0.1];
const LEAST_VARIANCES = [0.25, 4e-4, 4e-4, 2.5e-3];
const MOST_VARIANCES = [100, 2, 2, 2];
/** Tallies look at about this many rows. */
const TALLIED_ROWS = 200_000;
/** A shell's mean takes in its neighbours until it rests on this many well recorded rows. */
const ROWS_IN_A_SHELL = 60;
/** What is usual counts as much as this many of a crystal's own rows. */
const PRIOR_ROWS = 20;
/** A crystal whose scale has a larger relative error shows no reflections where its lattice predicts them. */
const MOST_SCALE_ERROR = 0.6;

export class PostRefinement {
  private readonly units: Units;
  private readonly terms: CrystalTerms;
  /** For each crystal, the factor on its model's variance; 0 once it is left out. */
  private readonly roughness: number[];
  private variances = FIRST_VARIANCES;
  private wilson: Float32Array;
  private grouped?: DeviceArrays<typeof groupEngine.outputs>;

  private constructor(
    private readonly runtime: Runtime,
    private readonly stills: Stills,
    private readonly table: DeviceArrays<typeof TABLE>,
  ) {
    const { crystals, rocking, dMin } = stills;
    const typicalLength = 1 / (2 * dMin);
    this.units = {
      typicalLength,
      typicalWidth: Math.sqrt(square(rocking.radius) + square(rocking.spread * typicalLength)),
    };
    this.terms = new CrystalTerms(crystals.length, rocking, this.units);
    this.roughness = crystals.map(() => 1);
    this.wilson = new Float32Array(WILSON_SHELLS).fill(10 * median(stills.table.sigma.subarray(0, 10_000)) || 1);
  }

  static async start(runtime: Runtime, stills: Stills): Promise<PostRefinement> {
    const columns = Object.entries(TABLE).map(async ([name, type]) => [
      name,
      await runtime.upload(type, stills.table[name as keyof typeof TABLE]),
    ]);
    return new PostRefinement(runtime, stills, Object.fromEntries(await Promise.all(columns)));
  }

  [Symbol.dispose](): void {
    this.runtime.free(this.table, this.grouped);
  }

  leaveOut(crystal: number): void {
    this.roughness[crystal] = 0;
  }

  /** Says which rows are equivalent: those that `rotations` relate, after each crystal's change of indices. */
  async group(
    rotations: readonly Mat3[],
    changes: readonly Mat3[] = this.roughness.map(() => IDENTITY),
  ): Promise<void> {
    this.runtime.free(this.grouped);
    this.grouped = await this.grouping(rotations, changes);
  }

  /** Refines until the mean curve has settled. The stages come in order. */
  async refine(stage: Stage, progress: () => void): Promise<void> {
    const [least, most] = ROUNDS[stage];
    for (let round = 1; round <= most; round++) {
      progress();
      if ((await this.round(stage)) < SETTLED && round >= least) break;
    }
  }

  /** Each crystal's best measured rows: see `bestRowsEngine`. */
  async bestRows(most: number): Promise<HostArrays<typeof bestRowsEngine.outputs>> {
    using shares = await this.shares();
    return await this.runtime.evaluate(bestRowsEngine, { ...this.shareParams(), most }, { ...this.rows(), ...shares });
  }

  /** The whole intensities on a common scale, with their indices after each crystal's change. The caller frees the arrays. */
  async wholes(
    changes: readonly Mat3[],
    dropsStrays: boolean,
  ): Promise<{
    arrays: DeviceArrays<Omit<typeof wholesEngine.outputs, 'tally'> & { hkl: 'i32' }> & Disposable;
    bins: PartialityBin[];
  }> {
    if (!this.grouped) await this.group([IDENTITY]);
    const { runtime } = this;
    using shares = await this.shares();
    using expectations = await this.expectations(shares);
    const commonVariance = Math.min(this.variances[1], this.variances[2]);
    const { tally, ...arrays } = await runtime.call(
      wholesEngine,
      { ...this.shareParams(), commonVariance, dropsStrays, tallyEvery: this.tallyEvery },
      { ...this.rows(), ...shares, ...expectations },
    );
    const totals = totalsOf((await runtime.take({ tally })).tally);
    const all = sum(range(PARTIALITY_BINS).map((bin) => totals[3 * bin]));
    const bins = range(PARTIALITY_BINS).map((bin) => ({
      above: bin < PARTIALITY_BINS - 1 ? 1 / (2 << bin) : 0,
      share: totals[3 * bin] / all,
      ratio: totals[3 * bin + 1] / totals[3 * bin + 2],
    }));
    const { changed, ...unused } = await this.grouping([], changes);
    runtime.free(unused);
    return { arrays: runtime.own({ ...arrays, hkl: changed }), bins: bins.filter(({ share }) => share > 0) };
  }

  /** A crystal's intensities are the merged ones times scale·exp(−B/2d²). The scale is 0 if it was left out. */
  crystal(n: number): CurveShape & { scale: number; b: number } {
    const terms = this.terms.values[n];
    const scale =
      this.roughness[n] > 0 ? exp(terms[SCALE] + (terms[B_FACTOR] * square(this.units.typicalLength)) / 2) : 0;
    return { ...this.terms.shapeOf(terms, this.stills.crystals[n].wavelength), scale, b: terms[B_FACTOR] };
  }

  /** See `varietyOf`. The rows must have been grouped. */
  async variety(): Promise<number | null> {
    const { runtime } = this;
    const { order, runs } = this.grouped!;
    return varietyOf(this.stills, ...(await Promise.all([runtime.read(order), runtime.read(runs)])));
  }

  meanCurve(): CurveShape {
    return this.terms.shapeOf(this.terms.means, this.stills.crystals[0].wavelength);
  }

  private grouping(
    rotations: readonly Mat3[],
    changes: readonly Mat3[],
  ): Promise<DeviceArrays<typeof groupEngine.outputs>> {
    const { hkl, first } = this.table;
    return this.runtime.call(
      groupEngine,
      { rotations },
      { hkl, first, changes: Int32Array.from(changes.flat(), Math.round) },
    );
  }

  private async round(stage: Stage): Promise<number> {
    const { terms } = this;
    using shares = await this.shares();
    using expectations = await this.expectations(shares);
    const { steps, deviations } = await this.runtime.evaluate(
      crystalStepsEngine,
      { ...this.modelParams(), means: terms.means, spreads: terms.spreads(stage) },
      { ...this.table, crystals: this.records(), ...expectations },
    );
    const size = STILL_TERMS * (STILL_TERMS + 1);
    this.roughness.forEach((_, n) => {
      // The first element is the variance of the scale's logarithm, and the first row ends with its step.
      const isLost = !Number.isFinite(steps[size * n + STILL_TERMS]);
      if (isLost || (stage > Stage.scales && !(steps[size * n] < square(MOST_SCALE_ERROR)))) this.roughness[n] = 0;
    });
    const used = indicesWhere(this.roughness.length, (n) => this.roughness[n] > 0);
    if (used.length === 0) return 0;
    if (stage > Stage.scales) this.refitVariances(deviations, used);
    return terms.step(steps, used, stage);
  }

  /** Each part of the variance is multiplied by the mean squared deviation of the rows in which it has a share. */
  private refitVariances(deviations: Float32Array, used: readonly number[]): void {
    const sumOf = (crystal: number, part: number, kind: number): number =>
      deviations[2 * (VARIANCE_PARTS * crystal + part) + kind];
    const ofModel = (crystal: number, kind: number): number =>
      sumOf(crystal, 1, kind) + sumOf(crystal, 2, kind) + sumOf(crystal, 3, kind);
    const ratioOf = (of: (crystal: number, kind: number) => number): number =>
      (sum(used.map((n) => of(n, 1))) + PRIOR_ROWS) / (sum(used.map((n) => of(n, 0))) + PRIOR_ROWS);
    // The parts share their rows, so the plain ratio would converge slowly.
    this.variances = this.variances.map((variance, part) =>
      clamp(
        variance *
          pow(
            ratioOf((n, kind) => sumOf(n, part, kind)),
            part > 0 ? 1.5 : 1,
          ),
        LEAST_VARIANCES[part],
        MOST_VARIANCES[part],
      ),
    );
    const usual = ratioOf(ofModel);
    for (const n of used)
      this.roughness[n] = ((this.roughness[n] * ofModel(n, 1)) / usual + PRIOR_ROWS) / (ofModel(n, 0) + PRIOR_ROWS);
    const middle = median(used.map((n) => this.roughness[n]));
    for (const n of used) this.roughness[n] /= middle;
  }

  /** What the model says of each row. The shells' mean intensities follow it. */
  private async shares(): Promise<DeviceArrays<{ shares: 'f32' }> & Disposable> {
    const { runtime, wilson } = this;
    const { shares, tally } = await runtime.call(
      sharesEngine,
      { ...this.modelParams(), ...this.shareParams(), tallyEvery: this.tallyEvery },
      { ...this.table, crystals: this.records(), wilson },
    );
    const totals = totalsOf((await runtime.take({ tally })).tally);
    this.wilson = wilson.map((before, middle) => {
      let [rows, intensity, sigma] = [0, 0, 0];
      for (let reach = 0; reach < WILSON_SHELLS && rows < ROWS_IN_A_SHELL; reach++)
        for (const shell of new Set([middle - reach, middle + reach])) {
          if (shell < 0 || shell >= WILSON_SHELLS) continue;
          rows += totals[3 * shell];
          intensity += totals[3 * shell + 1] * wilson[shell];
          sigma += totals[3 * shell + 2] * wilson[shell];
        }
      // Where there is only noise, the mean is taken to be its own standard error.
      return Math.max(intensity, sigma / Math.sqrt(rows)) / rows || before;
    });
    return runtime.own({ shares });
  }

  private expectations(
    shares: DeviceArrays<{ shares: 'f32' }>,
  ): Promise<DeviceArrays<{ expectations: 'f32' }> & Disposable> {
    const { order, runs } = this.grouped!;
    return this.runtime.call(expectationsEngine, this.shareParams(), { ...this.rows(), ...shares, order, runs });
  }

  private get tallyEvery(): number {
    return 1 + Math.floor(this.table.sigma.length / TALLIED_ROWS);
  }

  private rows(): Omit<DeviceArrays<typeof TABLE>, 'hkl'> & { wilson: Float32Array } {
    const { intensity, sigma, first } = this.table;
    return { intensity, sigma, first, wilson: this.wilson };
  }

  private records(): Float32Array {
    const records = new Float32Array(STILL_FIELDS * this.roughness.length);
    this.stills.crystals.forEach(({ wavelength, orientation }, n) => {
      records.set(this.terms.values[n], STILL_FIELDS * n);
      records.set([this.roughness[n], wavelength, ...orientation], STILL_FIELDS * n + STILL_TERMS);
    });
    return records;
  }

  private modelParams(): StillModelParams {
    return { ...this.units, variances: this.variances };
  }

  private shareParams(): { shellWidth: number; countingVariance: number } {
    return { shellWidth: 1 / (this.stills.dMin * WILSON_SHELLS), countingVariance: this.variances[0] };
  }
}
