// Post-refinement of stills: each crystal's scale, B, rocking width and tilt against the mean of all the others.
// kernels/diffraction/merging/stills.cpp has the model.
import { reciprocalMetric } from '../../../crystal/unit-cell.js';
import { sum as sumOf } from '../../../numeric/linalg.js';
import { exp, log } from '../../../numeric/math.js';
import type { Vec3 } from '../../../numeric/vec3.js';
import type { DeviceArray } from '../../../runtime/device-array.js';
import type { ParamsOf } from '../../../runtime/engine.js';
import { elementTypeOf, type Runtime } from '../../../runtime/runtime.js';
import type { Dataset } from '../dataset.js';
import { STILL_TERMS as TERMS, otherEquivalentsEngine, stillSumsEngine, wholeStillsEngine } from '../engines.js';
import { startJob, type MergingContext } from '../job.js';
import type { MergingOptions } from '../options.js';
import { ReflectionSet } from '../reflection-set.js';
import { BandMatrix } from '../scaling/band-matrix.js';
import { ScaleModel } from '../scaling/model.js';
import type { Setting } from '../setting.js';

/** Still i owns the rows from first[i] to first[i + 1] − 1. Intensities are not divided by partiality. */
export interface StillTable {
  hkl: Int32Array;
  intensity: Float32Array;
  sigma: Float32Array;
  /** From the Ewald sphere, in standard deviations of the rocking curve. */
  lag: Float32Array;
  /** x, y, and the still's number plus ½. */
  position: Float32Array;
  first: Int32Array;
}

type HeldTable = { [Name in keyof StillTable]: DeviceArray<StillTable[Name] extends Int32Array ? 'i32' : 'f32'> };

async function upload(runtime: Runtime, table: StillTable): Promise<HeldTable> {
  const columns = Object.entries(table).map(async ([name, values]) => [
    name,
    await runtime.upload(elementTypeOf(values), values),
  ]);
  return Object.fromEntries(await Promise.all(columns));
}

const ROUNDS = 8;
const TRIANGLE = (TERMS * (TERMS + 1)) / 2;
const SUMS = TRIANGLE + TERMS + 4;
/** How much the terms are expected to differ between crystals, until the crystals themselves say. */
const FIRST_SPREADS = [3, 10, 0.4, 0.3, 0.3, 0.3];

function beamAndReach({ position }: StillTable): Vec3 {
  const stride = 3 * Math.ceil(position.length / 60_000);
  const along = (axis: number): number[] =>
    Array.from({ length: position.length / stride }, (_, i) => position[i * stride + axis]);
  const mean = (values: number[]): number => sumOf(values) / values.length || 0;
  const [x, y] = [mean(along(0)), mean(along(1))];
  return [x, y, mean(along(0).map((value) => Math.abs(value - x))) || 1];
}

export class StillScales {
  private readonly terms: Float64Array;
  private readonly centre: Vec3;
  private means = FIRST_SPREADS.map(() => 0);
  private spreads = FIRST_SPREADS;
  private relativeError = 0.5;
  private lagError = 0.3;
  private pivot = 0;
  private held: { table?: HeldTable; others?: DeviceArray<'f32'>; whole?: Record<string, DeviceArray> } = {};

  constructor(
    private readonly context: MergingContext,
    private readonly table: StillTable,
    private readonly crystal: Omit<Dataset, 'tables'>,
  ) {
    this.terms = new Float64Array(TERMS * (table.first.length - 1));
    this.centre = beamAndReach(table);
  }

  /** The data as they now scale. They last until the next call, or `free`. */
  async dataset(): Promise<Dataset> {
    const { runtime } = this.context;
    const { first } = this.table;
    const { hkl, position } = (this.held.table ??= await upload(runtime, this.table));
    this.held.others ??= await runtime.allocate('f32', 2 * this.table.lag.length);
    runtime.free(this.held.whole);
    const { whole, wholeSigma, fractions } = (this.held.whole = await runtime.call(
      wholeStillsEngine,
      this.params(),
      this.inputs(),
    ));
    const appliedB = Float64Array.from(first.subarray(1), (_, still) => this.terms[TERMS * still + 1]);
    return {
      ...this.crystal,
      tables: [{ hkl, intensity: whole, sigma: wholeSigma, position, sweep: new Int32Array(whole.length) }],
      extras: { columns: [{ label: 'FRACTIONCALC', type: 'R' }], values: fractions },
      appliedScales: appliedB.map((b, still) => exp(this.terms[TERMS * still] + (b * this.pivot) / 2)),
      appliedB,
    };
  }

  async refine(setting: Setting, options: MergingOptions): Promise<void> {
    const { runtime } = this.context;
    for (let round = 0; round < ROUNDS; round++) {
      this.context.progress('post-refinement', round, ROUNDS);
      const job = await startJob(this.context, await this.dataset(), options);
      this.pivot = job.resolution[1] / 4;
      using set = await ReflectionSet.sort(job, setting);
      const { params, inputs } = new ScaleModel(job.dataset.sweeps, 0).forEngines({
        a: 1,
        b: this.relativeError,
        c: 0,
      });
      for (const range of set.ranges) {
        const before = this.held.others!;
        this.held.others = (
          await runtime.call(otherEquivalentsEngine, params, { ...inputs, ...range, before })
        ).expected;
        runtime.free(before);
      }
      this.step((await runtime.evaluate(stillSumsEngine, this.params(), this.inputs())).sums, round);
    }
  }

  [Symbol.dispose](): void {
    this.context.runtime.free(this.held);
  }

  /** One Gauss–Newton step for each crystal, restrained to what is usual among them all; then what is usual again. */
  private step(sums: Float32Array, round: number): void {
    const fitted: { terms: Float64Array; variances: number[] }[] = [];
    const classes = [0, 0, 0, 0];
    for (let still = 0; still < this.terms.length / TERMS; still++) {
      const own = sums.subarray(SUMS * still, SUMS * (still + 1));
      if (!(own[0] > 0) || own.some(Number.isNaN)) continue;
      const terms = this.terms.subarray(TERMS * still, TERMS * (still + 1));
      const normal = new BandMatrix(TERMS, TERMS - 1);
      // The first rounds find the scales alone.
      const weights = this.spreads.map((spread, i) => (i > 0 && round < 2 ? 1e9 : 1 / (spread * spread)));
      for (let i = 0, at = 0; i < TERMS; i++)
        for (let j = 0; j <= i; j++) normal.add(i, j, own[at++] + (i === j ? weights[i] : 0));
      const solve = normal.solver();
      const step = solve(terms.map((term, i) => own[TRIANGLE + i] - weights[i] * (term - this.means[i])));
      // The step is linear in G and not in ln G, which matters for a crystal that is far off.
      const ratio = Math.max(0.1, 1 + step[0]);
      step.forEach((value, i) => (terms[i] += i === 0 ? log(ratio) : value / Math.max(1, ratio)));
      fitted.push({ terms, variances: weights.map((_, i) => solve(terms.map((__, j) => Number(i === j)))[i]) });
      classes.forEach((_, i) => (classes[i] += own[TRIANGLE + TERMS + i]));
    }
    if (fitted.length === 0) return;
    const meanOf = (value: (crystal: (typeof fitted)[number]) => number): number =>
      sumOf(fitted.map(value)) / fitted.length;
    const means = this.means.map((_, i) => meanOf(({ terms }) => terms[i]));
    if (round >= 2) {
      const spreadOf = (i: number): number =>
        Math.sqrt(meanOf(({ terms, variances }) => (terms[i] - means[i]) * (terms[i] - means[i]) + variances[i]));
      this.spreads = this.spreads.map((spread, i) => (i === 0 ? spread : spreadOf(i)));
    }
    // Equivalents cannot tell an overall scale or B.
    for (const { terms } of fitted) for (const i of [0, 1]) terms[i] -= means[i];
    this.means = [0, 0, ...means.slice(2)];
    const adjusted = (error: number, count: number, squares: number): number =>
      count < 30 || round === 0 ? error : Math.max(0.02, Math.min(1, error * Math.sqrt(squares / count)));
    this.relativeError = adjusted(this.relativeError, classes[0], classes[1]);
    this.lagError = adjusted(this.lagError, classes[2], classes[3]);
  }

  private params(): ParamsOf<typeof stillSumsEngine> {
    const { pivot, relativeError, lagError } = this;
    return { metric: reciprocalMetric(this.crystal.cell), centre: this.centre, pivot, relativeError, lagError };
  }

  private inputs(): HeldTable & { crystals: Float32Array; others: DeviceArray<'f32'> } {
    return { ...this.held.table!, crystals: new Float32Array(this.terms), others: this.held.others! };
  }
}
