// A minimum as users read it: values and errors by name, with what was asked of the profile likelihood.
import { InputError } from '../../base/errors.js';
import { sum } from '../../numeric/linalg.js';
import { type Matrix, matrixOf } from '../../numeric/matrix.js';
import { type Parameter, placeOf } from '../model/parameters.js';
import type { Context } from '../model/rows.js';
import type { ErrorOptions } from '../options.js';
import type { Estimates, Estimate } from '../result-schemas.js';
import type { Fitted } from './minimise.js';
import type { Problem } from './problem.js';
import { contour, CONTOUR_LEVELS, minos, profileScan, withErrorsOnLimits } from './profile.js';

/** The parameters that --profile and --contour name. It refuses a wrong name before any work is done. */
export function requestsOf(
  free: readonly Parameter[],
  { profile = [], contour: pairs = [] }: ErrorOptions,
): { profiled: number[]; paired: number[][] } {
  const paired = pairs.map((pair) => pair.split(',').map((name) => placeOf(free, name, '--contour')));
  if (paired.some((pair) => pair.length !== 2 || pair[0] === pair[1]))
    throw new InputError('--contour needs two different parameters, as in --contour a,b');
  return {
    profiled: profile.flatMap((names) => names.split(',')).map((name) => placeOf(free, name, '--profile')),
    paired,
  };
}

function failureOf(best: Fitted, free: readonly Parameter[]): string | undefined {
  if (!best.converged)
    return `the minimiser did not converge (EDM ${best.edm.toPrecision(2)}). Try other starting values, or limits`;
  if (best.covariance) return undefined;
  const { metric } = best;
  const pairs = free.flatMap((_, i) =>
    free
      .slice(0, i)
      .map((_, j) => ({ i, j, likeness: Math.abs(metric[i][j]) / Math.sqrt(metric[i][i] * metric[j][j]) })),
  );
  const worst = pairs.reduce((a, b) => (b.likeness > a.likeness ? b : a), { i: 0, j: 0, likeness: 0 });
  const culprit = worst.likeness > 0.99 ? `; ${free[worst.j].name} and ${free[worst.i].name} look interchangeable` : '';
  return `the data do not determine every parameter (the Hessian is not positive definite)${culprit}. Fix or constrain one`;
}

/** The covariance to report, with the variances on limits scaled as the others are on average. */
function withVariancesOnLimits(reported: Matrix, own: Matrix, atLimit: readonly boolean[], usualScale = 1): Matrix {
  const ratios = reported.flatMap((row, i) => (atLimit[i] ? [] : [row[i] / own[i][i]]));
  const scale = ratios.length > 0 ? sum(ratios) / ratios.length : usualScale;
  return reported.map((row, i) => (atLimit[i] ? row.with(i, scale * own[i][i]) : row));
}

/** A minimum, and what its caller knows of it beside the likelihood. */
export interface Outcome {
  best: Fitted;
  /** The one to report. Where it differs from the fit's own, the profile is scaled to agree with it. */
  covariance?: Matrix;
  /** Σw² / Σw, of weighted events. */
  weightScale?: number;
  /** Why it is invalid, whatever the minimiser made of it. */
  failure?: string;
}

export async function estimatesOf(
  parameters: readonly Parameter[],
  problem: Problem,
  outcome: Outcome,
  options: ErrorOptions,
  { warn, progress }: Context,
): Promise<{ estimates: Estimates; failure?: string }> {
  const free = parameters.filter(({ fixed }) => !fixed);
  const { profiled, paired } = requestsOf(free, options);
  const best = await withErrorsOnLimits(problem, outcome.best);
  const covariance =
    outcome.covariance &&
    best.covariance &&
    withVariancesOnLimits(outcome.covariance, best.covariance, best.atLimit, outcome.weightScale);
  let failure = outcome.failure ?? failureOf(best, free);
  const errors = free.map((_, i) => (covariance?.[i][i] ? Math.sqrt(covariance[i][i]) : null));
  const scales = free.map((_, i) => (covariance?.[i][i] ?? 0) / (best.covariance?.[i][i] ?? 0) || 1);
  const entries = free.map(({ offset }, i): Estimate => ({
    value: best.x[i],
    error: errors[i],
    ...(best.atLimit[i] && { atLimit: true }),
    ...(offset !== undefined && { blinded: true }),
  }));
  free.forEach(
    ({ name }, i) =>
      best.atLimit[i] &&
      warn(
        `${name} is at its limit, ${+best.x[i].toPrecision(6)}, so its error is one-sided, and the others' errors hold it there`,
      ),
  );

  const estimates: Estimates = {
    valid: !failure,
    edm: best.edm,
    parameters: Object.fromEntries(
      parameters.map((p): [string, Estimate] => [
        p.name,
        p.fixed ? { value: p.start, error: 0, fixed: true } : entries[free.indexOf(p)],
      ]),
    ),
    free: free.map(({ name }) => name),
    covariance: covariance ?? null,
    correlation: covariance
      ? matrixOf(free.length, free.length, (i, j) =>
          i === j ? 1 : covariance[i][j] / Math.sqrt(covariance[i][i] * covariance[j][j]) || 0,
        )
      : null,
  };
  if (failure) return { estimates, failure: `the fit is invalid: ${failure}` };

  if (options.minos) {
    progress('MINOS');
    (await Promise.all(free.map((_, i) => minos(problem, best, i, scales[i])))).forEach((sides, i) => {
      entries[i].minos = sides.map(({ x, status }) =>
        status === 'found' || status === 'limit' ? x[i] - best.x[i] : null,
      ) as Estimate['minos'];
      sides.forEach(({ status, x }, side) => {
        const which = `the ${side ? 'upper' : 'lower'} MINOS error of ${free[i].name}`;
        if (status === 'limit' && !best.atLimit[i]) warn(`${which} stops at the parameter's limit`);
        if (status === 'failed') warn(`${which} was not found`);
        if (status === 'lower minimum')
          failure = `the fit is invalid: there is a lower minimum near ${free.map(({ name }, j) => `${name}=${+x[j].toPrecision(6)}`).join(' ')}. Start there`;
      });
    });
  }
  if (profiled.length + paired.length > 0) progress('profiling');
  if (profiled.length > 0)
    estimates.profiles = Object.fromEntries(
      await Promise.all(profiled.map(async (i) => [free[i].name, await profileScan(problem, best, i, scales[i])])),
    );
  const curves = paired.flatMap(([i, j]) =>
    CONTOUR_LEVELS.map(async (probability) => ({
      parameters: [free[i].name, free[j].name] as [string, string],
      probability,
      ...(await contour(problem, best, [i, j], probability, Math.sqrt(scales[i] * scales[j]))),
    })),
  );
  if (curves.length > 0) estimates.contours = await Promise.all(curves);
  return { estimates: { ...estimates, valid: !failure }, failure };
}
