// The rocking width of single frames, such as screening shots. No reflection is seen on two frames there, so the width
// comes from how the intensities fall off, on average, as reflections lie further outside the frame.
import { median, minimise, range, square, sum, thinned } from '../../numeric/linalg.js';
import { erf, erfc, exp, log } from '../../numeric/math.js';
import type { RockingWidth } from '../integrated.js';
import { SURVEY_FIELDS } from './engines.js';
import { COUNTS, type SurveyedBlock, VARIANCE, widthOf } from './survey.js';

interface Partial {
  d: number;
  /** ζ·(φ − predicted φ) at the frame's edges, in radians. */
  edges: [number, number];
  /** Corrected for the Lorentz factor and polarisation, but not for partiality. */
  intensity: number;
  sigma: number;
}

const LEAST_ZETA = 0.25;
const MOST_PARTIALS = 2000;
/** The mean intensity is taken as constant within a shell that has this many strong partials. */
const STRONG_PER_SHELL = 40;
const STRONG_SIGNAL = 3;
/** The share of partials that the model does not explain: neighbours' tails, ice, a second crystal. */
const OUTLIERS = 0.03;
/**
 * Diffuse scattering and small domains give a rocking curve long tails, which would widen a Gaussian. So a share of
 * each reflection is taken to be seen however far off it is: whichever of these fits best.
 */
const TAILS = [0.003, 0.02];
/** The widths first tried, as logarithms relative to the guess. The likelihood can have more than one maximum. */
const TRIAL_WIDTHS = [-3, -2.5, -2, -1.5, -1, -0.5, 0, 0.5];

function partialsOf(blocks: readonly SurveyedBlock[], step: number): Partial[] {
  return blocks.flatMap(({ d, zeta, correction, position, firstPartial, frame, rows }) =>
    range(d.length).flatMap((n) => {
      const perFrame = Math.abs(zeta[n] * step);
      const own = range(firstPartial[n + 1] - firstPartial[n]).map((i) => firstPartial[n] + i);
      return own
        .filter((i) => rows[SURVEY_FIELDS * i + VARIANCE] > 0 && Math.abs(zeta[n]) >= LEAST_ZETA)
        .map((i): Partial => {
          const start = frame[i] - position[3 * n + 2];
          return {
            d: d[n],
            edges: [start * perFrame, (start + 1) * perFrame],
            intensity: rows[SURVEY_FIELDS * i + COUNTS] * correction[n],
            sigma: Math.sqrt(rows[SURVEY_FIELDS * i + VARIANCE]) * correction[n],
          };
        });
    }),
  );
}

/** From low resolution outwards. Partials beyond the last full shell have too little signal to say anything. */
function shellsOf(partials: readonly Partial[]): Partial[][] {
  const shells: Partial[][] = [];
  let shell: Partial[] = [];
  let strong = 0;
  for (const partial of partials.toSorted((a, b) => b.d - a.d)) {
    shell.push(partial);
    if (partial.intensity > STRONG_SIGNAL * partial.sigma) strong++;
    if (strong < STRONG_PER_SHELL) continue;
    shells.push(shell);
    shell = [];
    strong = 0;
  }
  return shells;
}

/** The density of a measurement whose true value has Wilson's exponential distribution about `mean`. */
function wilsonDensity({ intensity, sigma }: Partial, mean: number): number {
  const cut = sigma / mean - intensity / sigma;
  // Far from the cut the exact form overflows, and the noise alone shapes the density.
  if (cut > 5) return exp(-square(intensity / sigma) / 2) / (Math.sqrt(2 * Math.PI) * mean * cut);
  return (exp(square(sigma / mean) / 2 - intensity / mean) * erfc(cut * Math.SQRT1_2)) / (2 * mean);
}

function negativeLogLikelihood(shells: readonly Partial[][], { spread, radius }: RockingWidth, tail: number): number {
  let total = 0;
  for (const shell of shells) {
    const shares = shell.map(({ d, edges }) => {
      const perRadian = 1 / Math.sqrt(2 * (square(spread) + square(radius * d)));
      return (erf(edges[1] * perRadian) - erf(edges[0] * perRadian)) / 2 + tail;
    });
    const mean = sum(shell.map(({ intensity }) => intensity)) / sum(shares);
    shell.forEach((partial, i) => {
      const explained = wilsonDensity(partial, mean * shares[i]);
      total -= log((1 - OUTLIERS) * explained + OUTLIERS * wilsonDensity(partial, mean) + 1e-300);
    });
  }
  return total;
}

/** Undefined where too few reflections are strong. `step` is in radians. */
export function fitRockingToFallOff(
  blocks: readonly SurveyedBlock[],
  step: number,
  guess: RockingWidth,
): RockingWidth | undefined {
  const shells = shellsOf(thinned(partialsOf(blocks, step), MOST_PARTIALS)).filter(
    (shell) => sum(shell.map(({ intensity }) => intensity)) > 0,
  );
  if (shells.length === 0) return undefined;
  const typical = median(shells.flat().map(({ d }) => d));
  const misfit = (logSigma: number, share: number, tail: number): number =>
    negativeLogLikelihood(shells, widthOf(logSigma, share, typical), tail);
  const start = log(Math.sqrt(square(guess.spread) + square(guess.radius * typical)));
  const [{ rough, tail }] = TAILS.flatMap((tail) =>
    TRIAL_WIDTHS.map((offset) => ({ rough: start + offset, tail, misfit: misfit(start + offset, 0.3, tail) })),
  ).sort((a, b) => a.misfit - b.misfit);
  const share = shells.length < 3 ? 0 : minimise((value) => misfit(rough, value, tail), 0, 1, 5);
  const logSigma = minimise((value) => misfit(value, share, tail), rough - 0.5, rough + 0.5, 6);
  return widthOf(logSigma, share, typical);
}
