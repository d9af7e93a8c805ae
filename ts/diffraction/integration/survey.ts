// Fits the spots' rocking width and their motion to the strong spots of a few frames.
import { clamp, median, quantile, range, square, sum, thinned } from '../../numeric/linalg.js';
import { exp, log } from '../../numeric/math.js';
import { solvePositive } from '../../numeric/matrix.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { RockingWidth } from '../integrated.js';
import { ANY_SHARPNESS, fitRockingEngine, SURVEY_FIELDS } from './engines.js';

/** A run of frames: its predictions, and the survey engine's row for each partial. */
export interface SurveyedBlock {
  position: Float32Array;
  zeta: Float32Array;
  d: Float32Array;
  correction: Float32Array;
  firstPartial: Int32Array;
  frame: Int32Array;
  rows: Float32Array;
  drift?: Float32Array;
  lag?: Float32Array;
}

/** The places of a partial's fields in its row. A partial that could not be measured has no variance. */
export const COUNTS = 0;
export const VARIANCE = 1;
export const LENGTH = 2;
const OFFSET = 3;
export const ACROSS = 5;
export const ALONG = 6;
const PEAK = 7;

export interface StrongPartial {
  block: SurveyedBlock;
  reflection: number;
  partial: number;
  /** Where its fields start in the block's rows. */
  at: number;
}

/** A partial is strong above the first of these I/σ, or above the second where the first leaves fewer than `enough`. */
const STRONG = { signal: 10, weakSignal: 4, enough: 200 };
/** Real spots are taken to stay within `margin` times the sharpness that all but `share` of them have. */
const SHARPNESS = { share: 0.05, margin: 2, least: 0.5, leastPartials: 40 };

function partialsAbove(blocks: readonly SurveyedBlock[], signal: number): StrongPartial[] {
  const found: StrongPartial[] = [];
  for (const block of blocks)
    for (let reflection = 0; reflection < block.d.length; reflection++)
      for (let partial = block.firstPartial[reflection]; partial < block.firstPartial[reflection + 1]; partial++) {
        const at = SURVEY_FIELDS * partial;
        if (block.rows[at + COUNTS] > signal * Math.sqrt(block.rows[at + VARIANCE]))
          found.push({ block, reflection, partial, at });
      }
  return found;
}

/** The counts of a partial's brightest pixel, as a multiple of all its other pixels. */
const sharpnessOf = ({ block: { rows }, at }: StrongPartial): number =>
  rows[at + PEAK] / Math.max(rows[at + COUNTS] - rows[at + PEAK], 1);

const squaredOffsetOf = ({ block: { rows }, at }: StrongPartial): number =>
  square(rows[at + OFFSET]) + square(rows[at + OFFSET + 1]);

/** The greatest sharpness of a real spot. It is huge for spots of one pixel. */
function fitSharpness(strong: readonly StrongPartial[]): number {
  if (strong.length < SHARPNESS.leastPartials) return ANY_SHARPNESS;
  const sample = thinned(strong, 1000);
  // A zinger falls anywhere and pulls the centroid there. So the half nearest to their predictions are real spots, even
  // where the crystal is so weak that many strong partials are zingers.
  const typicalOffset = median(sample.map(squaredOffsetOf));
  const real = sample.filter((partial) => squaredOffsetOf(partial) <= typicalOffset);
  return clamp(SHARPNESS.margin * quantile(real.map(sharpnessOf), 1 - SHARPNESS.share), SHARPNESS.least, ANY_SHARPNESS);
}

/** The strong partials that are not zingers, and the sharpness that tells the two apart. */
export function strongPartials(blocks: readonly SurveyedBlock[]): { strong: StrongPartial[]; sharpest: number } {
  const strongest = partialsAbove(blocks, STRONG.signal);
  const candidates = strongest.length >= STRONG.enough ? strongest : partialsAbove(blocks, STRONG.weakSignal);
  const sharpest = fitSharpness(candidates);
  return { strong: candidates.filter((partial) => sharpnessOf(partial) <= sharpest), sharpest };
}

/** Regresses the centroids' offsets on the lattice points' motion. Without evidence, spots stand still. */
export function fitFollowing(strong: readonly StrongPartial[], previous: readonly number[]): number[] {
  const matrix = [10, 0, 0, 10];
  const gradient = previous.map((value) => -10 * value);
  for (const { block, reflection, partial, at } of thinned(strong, 1000))
    for (let axis = 0; axis < 2; axis++) {
      const motion = [0, 2].map((k) => (block.lag?.[partial] ?? 0) * (block.drift?.[4 * reflection + k + axis] ?? 0));
      const offset = block.rows[at + OFFSET + axis];
      const weight = 1 / (0.1 + square(offset) + square(motion[0]) + square(motion[1]));
      for (let i = 0; i < 4; i++) matrix[i] += weight * motion[i >> 1] * motion[i & 1];
      for (let i = 0; i < 2; i++) gradient[i] += weight * motion[i] * offset;
    }
  const change = solvePositive(matrix, gradient) ?? [0, 0];
  return previous.map((value, i) => clamp(value + change[i], -0.5, 1.5));
}

interface RockingCurve {
  d: number;
  /** ζ·(φ − predicted φ) at the frames' edges, in radians. */
  edges: number[];
  counts: number[];
  weights: number[];
}

function rockingCurves(strong: readonly StrongPartial[], step: number): RockingCurve[] {
  const once = strong.filter(
    ({ block, reflection }, i) => block !== strong[i - 1]?.block || reflection !== strong[i - 1].reflection,
  );
  return thinned(once, 700).flatMap(({ block, reflection }) => {
    const partials = range(block.firstPartial[reflection + 1] - block.firstPartial[reflection]).map(
      (i) => block.firstPartial[reflection] + i,
    );
    const [counts, variances] = [COUNTS, VARIANCE].map((field) =>
      partials.map((partial) => block.rows[SURVEY_FIELDS * partial + field]),
    );
    const perFrame = Math.abs(block.zeta[reflection] * step);
    if (partials.length < 2 || Math.abs(block.zeta[reflection]) < 0.25 || variances.includes(0)) return [];
    const first = block.frame[partials[0]] - block.position[3 * reflection + 2];
    // No curve is exactly Gaussian, so strong spots count for little more than middling ones.
    const misfit = square(0.03 * sum(counts));
    return [
      {
        d: block.d[reflection],
        edges: range(partials.length + 1).map((i) => (first + i) * perFrame),
        counts,
        weights: variances.map((variance) => 1 / (variance + misfit)),
      },
    ];
  });
}

/** From the log of the width at a typical resolution, and the share of its square that is due to a lattice point's size. */
export const widthOf = (logSigma: number, share: number, typical: number): RockingWidth => ({
  spread: exp(logSigma) * Math.sqrt(1 - share),
  radius: (exp(logSigma) * Math.sqrt(share)) / typical,
});

/** The widths that best share strong reflections among their frames; undefined where too few span two. `step` is in radians. */
export async function fitRocking(
  runtime: Runtime,
  strong: readonly StrongPartial[],
  step: number,
  guess: RockingWidth,
): Promise<RockingWidth | undefined> {
  const all = rockingCurves(strong, step);
  if (all.length < 8) return undefined;
  const curves = thinned(
    all,
    clamp(Math.floor((2000 * all.length) / sum(all.map(({ edges }) => edges.length))), 100, 500),
  );
  const typical = median(curves.map(({ d }) => d));
  const start = log(Math.sqrt(square(guess.spread) + square(guess.radius * typical)));
  const first = new Int32Array(curves.length + 1);
  curves.forEach(({ counts }, n) => (first[n + 1] = first[n] + counts.length));
  const column = (name: keyof RockingCurve): Float64Array => new Float64Array(curves.flatMap((curve) => curve[name]));
  const { logSigma, share } = await runtime.evaluate(
    fitRockingEngine,
    { typical, start, fitsShare: curves.length >= 40 },
    { first, d: column('d'), edges: column('edges'), counts: column('counts'), weights: column('weights') },
  );
  return widthOf(logSigma, share, typical);
}
