// From integration's partials to fulls: the rocking curves refitted along each sweep, and a scale for each frame.
import { sum as sumOf } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import { DEGREE } from '../../numeric/vec3.js';
import type { DeviceArray } from '../../runtime/device-array.js';
import type { Inputs } from '../../runtime/engine.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { IntegratedData } from '../integrated.js';
import { degreesPerFrame, firstFrames } from './dataset.js';
import { COMBINE_COUNTS, combineEngine, partialScaleSumsEngine, rockingSumsEngine, type PARTIALS } from './engines.js';
import type { PartialOptions } from './options.js';
import { smooth } from './scaling/band-matrix.js';
import { totalsOf } from './tally.js';

export type Fulls = Record<'intensity' | 'sigma' | 'centroid' | 'extras', DeviceArray<'f32'>>;
export type CombineCounts = Record<(typeof COMBINE_COUNTS)[number], number>;

const ROCKING_ROUNDS = 3;
const ROCKING_DEGREES = 5;
/** A frame that records less than this share of what its neighbours predict is blank. */
const BLANK = 0.1;

/** Every `stride`th of `totals`, from the `offset`th, for the frames from `first` to `end`. */
const columnOf = (totals: Float64Array, offset: number, first: number, end: number): Float64Array =>
  Float64Array.from({ length: end - first }, (_, frame) => totals[4 * (first + frame) + offset]);

export class Partials {
  /** For each frame: the shift of the rocking curves in frames, ln of their widening, and the frame's flux and scale. */
  readonly shift: Float64Array;
  readonly logWidening: Float64Array;
  readonly scale: Float64Array;
  private readonly first: number[];

  constructor(
    private readonly runtime: Runtime,
    private readonly data: IntegratedData,
    private readonly options: PartialOptions,
  ) {
    this.first = firstFrames(data.sweeps.map(({ geometry }) => geometry.scan));
    const frames = this.first[data.sweeps.length];
    [this.shift, this.logWidening, this.scale] = [0, 0, 1].map((value) => new Float64Array(frames).fill(value));
    data.sweeps.forEach(({ flux, blank }, i) => {
      const usual = flux && sumOf(flux) / flux.length;
      if (flux && usual)
        this.scale.set(
          flux.map((value) => (value > 0 ? value / usual : 1)),
          this.first[i],
        );
      blank?.forEach((isBlank, frame) => {
        if (isBlank) this.scale[this.first[i] + frame] = 0;
      });
    });
  }

  /** Fits the centre and the width of the rocking curves to how strong reflections spread over the frames. */
  async fitRocking(): Promise<void> {
    for (let round = 0; round < ROCKING_ROUNDS; round++) {
      const totals = totalsOf((await this.runtime.evaluate(rockingSumsEngine, this.params(), this.inputs())).tally);
      this.data.sweeps.forEach(({ geometry: { scan } }, i) => {
        const [first, end] = [this.first[i], this.first[i + 1]];
        const step = degreesPerFrame(scan);
        const update = (values: Float64Array, offset: number, level: number, limit: number): void => {
          const weights = columnOf(totals, offset + 1, first, end);
          const weighted = columnOf(totals, offset, first, end).map(
            (gradient, frame) => gradient + weights[frame] * values[first + frame],
          );
          const fitted = smooth(weighted, weights, {
            width: ROCKING_DEGREES / step,
            drift: (level * Math.sqrt(step)) / 10,
            level,
          });
          values.set(
            fitted.map((value) => Math.max(-limit, Math.min(limit, value))),
            first,
          );
        };
        update(this.shift, 0, 0.03 / step, 0.5 / step);
        update(this.logWidening, 2, 0.2, 1);
      });
    }
  }

  /**
   * Scales each frame's partials against `expected`, the fulls that their equivalents give. The smoothing is that at
   * which each half of the reflections best predicts the other. Says whether any scale changed.
   */
  async fitFrameScales(expected: DeviceArray<'f32'>): Promise<boolean> {
    const totals = totalsOf(
      (await this.runtime.evaluate(partialScaleSumsEngine, this.params(), { ...this.inputs(), expected })).tally,
    );
    let changed = false;
    this.data.sweeps.forEach((_, i) => {
      const [first, end] = [this.first[i], this.first[i + 1]];
      const [evenSums, evenWeights, oddSums, oddWeights] = [0, 1, 2, 3].map((offset) =>
        columnOf(totals, offset, first, end),
      );
      const weights = evenWeights.map((weight, frame) => weight + oddWeights[frame]);
      const mean = (sumOf(evenSums) + sumOf(oddSums)) / sumOf(weights);
      if (!(mean > 0)) return;
      const even = evenSums.map((sum, frame) => sum / mean - evenWeights[frame]);
      const odd = oddSums.map((sum, frame) => sum / mean - oddWeights[frame]);
      const misfit = (curve: Float64Array | undefined, excess: Float64Array, weight: Float64Array): number =>
        sumOf(
          excess.map((value, frame) => {
            const residual = value - weight[frame] * (curve?.[frame] ?? 0);
            return weight[frame] > 0 ? (residual * residual) / weight[frame] : 0;
          }),
        );
      const unchanged = misfit(undefined, even, evenWeights) + misfit(undefined, odd, oddWeights);
      const [best] = [0.003, 0.01, 0.03, 0.1, 1]
        .map((drift) => ({ width: 0, drift, level: 1 }))
        .map((smoothness) => ({
          smoothness,
          misfit:
            misfit(smooth(even, evenWeights, smoothness), odd, oddWeights) +
            misfit(smooth(odd, oddWeights, smoothness), even, evenWeights),
        }))
        .sort((a, b) => a.misfit - b.misfit);
      if (!(best.misfit < 0.8 * unchanged && unchanged - best.misfit > 20)) return;
      smooth(
        even.map((value, frame) => value + odd[frame]),
        weights,
        best.smoothness,
      ).forEach((excess, frame) => {
        const scale = this.scale[first + frame] * (1 + excess);
        this.scale[first + frame] = 1 + excess < BLANK ? 0 : scale;
      });
      changed = true;
    });
    return changed;
  }

  /** The caller frees the fulls. */
  async combine(leastFraction: number): Promise<{ fulls: Fulls; counts: CombineCounts }> {
    const { tally, intensity, sigma, centroid, extras } = await this.runtime.call(
      combineEngine,
      { ...this.params(), leastFraction },
      this.inputs(),
    );
    const totals = totalsOf((await this.runtime.take({ tally })).tally);
    const counts = Object.fromEntries(COMBINE_COUNTS.map((name, i) => [name, totals[i]])) as CombineCounts;
    return { fulls: { intensity, sigma, centroid, extras }, counts };
  }

  private params(): { leastZeta: number; preferFit: boolean } {
    return { leastZeta: this.options.minZeta ?? 0.05, preferFit: this.options.intensities !== 'sum' };
  }

  private inputs(): Inputs<typeof PARTIALS> {
    const { sweeps, reflections, partials } = this.data;
    const table = sweeps.flatMap(({ geometry: { scan }, rocking }, i) => [
      this.first[i],
      scan.frames,
      scan.step * DEGREE,
      rocking.spread,
      rocking.radius,
    ]);
    const states = new Float32Array(3 * this.scale.length);
    for (let frame = 0; frame < this.scale.length; frame++) {
      states[3 * frame] = this.shift[frame];
      states[3 * frame + 1] = exp(this.logWidening[frame]);
      states[3 * frame + 2] = this.scale[frame];
    }
    return { ...reflections, ...partials, sweeps: Float32Array.from(table), states };
  }
}
