// The widths of lines at 20% and at 50% of their peaks.
import { square, sum } from '../../numeric/linalg.js';
import { exp } from '../../numeric/math.js';
import type { Runtime } from '../../runtime/runtime.js';
import { lineWidthsEngine } from '../sources/engines.js';

/** A spectrum with its line upwards; each channel's σ, which is 0 outside the mask; and their correlation at 0, 1, … apart. */
export interface Line {
  values: Float64Array;
  sigmas: Float64Array;
  band: readonly number[];
}

/** In channels. */
export type Width = Record<'centre' | 'centreError' | 'width' | 'error', number>;

/** An aperture narrows towards the ends of a line, and so holds less of a source with this σ in pixels there. */
export function withoutTaper({ values, sigmas, band }: Line, voxels: Int32Array, spread: number): Line {
  const shares = values.map((_, k) => 1 - exp(-voxels[k] / (2 * Math.PI * square(spread))) || 1);
  const corrected = (each: Float64Array): Float64Array => each.map((value, k) => value / shares[k]);
  return { values: corrected(values), sigmas: corrected(sigmas), band };
}

/** Where an outline is narrow, noise has chosen its voxels, so no channel counts as better than the usual one. */
export function evened({ values, sigmas, band }: Line): Line {
  const usual = Math.sqrt(sum(sigmas.map(square)) / sigmas.filter(Boolean).length);
  return { values, sigmas: sigmas.map((sigma) => sigma && Math.max(sigma, usual)), band };
}

/** For each line, at 20% and at 50%. The backend works on them side by side. */
export async function lineWidths(runtime: Runtime, lines: readonly Line[]): Promise<Width[][]> {
  const params = { lines: lines.map(({ values, band }) => ({ channels: values.length, band })) };
  const joined = (key: 'values' | 'sigmas'): Float64Array => new Float64Array(lines.flatMap((line) => [...line[key]]));
  const inputs = { values: joined('values'), sigmas: joined('sigmas') };
  const { widths } = await runtime.evaluate(lineWidthsEngine, params, inputs);
  return lines.map((_, n) =>
    [0, 1].map((level) => {
      const [centre, centreError, width, error] = widths.subarray(8 * n + 4 * level, 8 * n + 4 * level + 4);
      return { centre, centreError, width, error };
    }),
  );
}
