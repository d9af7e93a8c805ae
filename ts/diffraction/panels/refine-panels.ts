// Refines the places of single panels and their groups, as far as the spots support it. Sweeps and stills share this.
import { indicesWhere, square, sum } from '../../numeric/linalg.js';
import { log } from '../../numeric/math.js';
import { cholesky, inner, solveFactored } from '../../numeric/matrix.js';
import type { Detector } from '../experiment.js';
import { FAMILIES, type Family, type Freedom, freedomsOf, motionsOf } from './bodies.js';
import { type PanelEquations, type Pattern, panelEquations } from './equations.js';
import { type PanelMotion, largestDistance, withPanelsMoved } from './motions.js';

/** More spots than this would only find distortions that are too small to matter. */
export const SPOTS_FOR_PANELS = 12_000;
/** In pixels: the standard deviations of a body's motion that are tried, for a calibration that is nearly right and a rough one. */
const PRIORS = [0.3, 2];
const PRIOR_OF_WHOLE = 20;
/** A family of motions is let in if it raises the logarithm of the evidence by this much. */
const LEAST_GAIN = 10;
/** In pixels: motions that are all smaller than this change no intensity, and are not made. */
const LEAST_MOTION = 0.1;
const MOST_ROUNDS = 4;

type Priors = Partial<Record<Family, number>>;

/** The likeliest amount of each freedom, and the logarithm of the evidence for these priors. */
function solved(
  { matrix, gradient }: PanelEquations,
  freedoms: readonly Freedom[],
  priors: Priors,
): { priors: Priors; amounts: Float64Array; evidence: number } {
  const free = indicesWhere(freedoms.length, (i) => priors[freedoms[i].family]);
  const sigmas = free.map((i) => priors[freedoms[i].family]!);
  const lower = cholesky(
    free.map((i, n) => free.slice(0, n + 1).map((j) => matrix[i][j] + (i === j ? 1 / square(sigmas[n]) : 0))),
  );
  const amounts = new Float64Array(freedoms.length);
  if (!lower) return { priors, amounts, evidence: -Infinity };
  const pulls = free.map((i) => gradient[i]);
  solveFactored(lower, pulls).forEach((amount, n) => (amounts[free[n]] = amount));
  // Occam's factor is each freedom's posterior width over its prior's.
  const occam = sum(lower.map((row, n) => log(row[n] * sigmas[n])));
  return { priors, amounts, evidence: inner(amounts, gradient) / 2 - occam };
}

/** Lets in one family of motions after another, each if the evidence favours it. Empty if none is. */
function supportedMotions(detector: Detector, freedoms: readonly Freedom[], equations: PanelEquations): PanelMotion[] {
  const rigid = solved(equations, freedoms, { whole: PRIOR_OF_WHOLE });
  let best = rigid;
  for (const family of FAMILIES.filter((name) => freedoms.some((freedom) => freedom.family === name))) {
    const [trial] = PRIORS.map((sigma) => solved(equations, freedoms, { ...best.priors, [family]: sigma })).sort(
      (a, b) => b.evidence - a.evidence,
    );
    if (trial.evidence > best.evidence + LEAST_GAIN) best = trial;
  }
  return best === rigid ? [] : motionsOf(detector, freedoms, best.amounts);
}

export interface PanelProblem<State> {
  /** With its panels where its description has them. */
  detector: Detector;
  patternsOf(state: State): Promise<Pattern[]>;
  /** Moves the panels from their stated places, and refines all else again. */
  refitted(state: State, motions: PanelMotion[]): Promise<State>;
}

/** `before` are the motions that `start` already has. It comes back as it is if the spots ask for no change. */
export async function refinePanels<State>(
  { detector, patternsOf, refitted }: PanelProblem<State>,
  start: State,
  before: readonly PanelMotion[] = [],
): Promise<State> {
  const freedoms = freedomsOf(detector);
  let state = start;
  let motions = before;
  for (let round = 0; round < MOST_ROUNDS; round++) {
    const patterns = (await patternsOf(state)).filter(({ spots }) => spots.length > 0);
    if (patterns.length === 0) break;
    const next = supportedMotions(detector, freedoms, panelEquations(patterns, freedoms, motions));
    if (largestDistance(withPanelsMoved(detector, motions), withPanelsMoved(detector, next)) < LEAST_MOTION) break;
    state = await refitted(state, next);
    motions = next;
  }
  return state;
}
