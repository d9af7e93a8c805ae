// The gain of a detector that integrates charge, from how much its background varies.
import type { AnalysisContext } from '../../../job/analysis.js';
import { median } from '../../../numeric/linalg.js';
import { readFrame } from '../frames.js';
import { SATURATED, type Sweep } from '../sweep.js';

const SIDE = 7;
/** The median of χ² over its degrees of freedom, for the 48 of a window. */
const MEDIAN_OF_CHI_SQUARED = 0.9862;
const SAMPLES = 10_000;

/** The median ratio of variance to mean in small windows. Undefined if too few have counts. */
export function estimateGain(pixels: Int32Array, width: number, height: number): number | undefined {
  const spacing = Math.max(SIDE, Math.floor(Math.sqrt((width * height) / SAMPLES)));
  const ratios: number[] = [];
  for (let top = 0; top + SIDE <= height; top += spacing) {
    for (let left = 0; left + SIDE <= width; left += spacing) {
      let [sum, squares] = [0, 0];
      for (let i = 0; i < SIDE * SIDE; i++) {
        const value = pixels[(top + Math.floor(i / SIDE)) * width + left + (i % SIDE)];
        sum += value >= 0 && value !== SATURATED ? value : NaN;
        squares += value * value;
      }
      if (sum > SIDE * SIDE) ratios.push((SIDE * SIDE * squares - sum * sum) / (SIDE * SIDE - 1) / sum);
    }
  }
  return ratios.length < 20 ? undefined : Number((median(ratios) / MEDIAN_OF_CHI_SQUARED).toPrecision(3));
}

/**
 * The sweep with an estimate of a gain that nothing gave. It is never put below 1: light that spreads over several
 * pixels smooths the noise, which makes the estimate low.
 */
export async function withGain(context: Pick<AnalysisContext, 'runtime' | 'note'>, sweep: Sweep): Promise<Sweep> {
  if (sweep.gainKnown) return sweep;
  const { width, height } = sweep.detector;
  const estimate = estimateGain(
    await readFrame(context.runtime, sweep, sweep.frames.findIndex(Boolean)),
    width,
    height,
  );
  const gain = Math.min(1e5, Math.max(1, estimate ?? 1));
  context.note(
    `${sweep.name}: the header gives no gain; going by the background's noise, ${gain} is used (see --gain)`,
  );
  return { ...sweep, detector: { ...sweep.detector, gain } };
}
