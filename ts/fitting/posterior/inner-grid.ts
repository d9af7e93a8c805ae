// The grid on which nuisance parameters are integrated out, where they have no closed form.
import { InputError } from '../../base/errors.js';
import { sum } from '../../numeric/linalg.js';
import { inner as dot, type Vector } from '../../numeric/matrix.js';
import { axisOf } from '../model/assignments.js';
import type { Parameter } from '../model/parameters.js';
import type { Context } from '../model/rows.js';
import { evaluatorOf, NARROWEST } from './evaluate.js';
import { gridEndsOf } from './grid-ends.js';
import type { GridAxis, Posterior } from './posterior.js';

const FIRST_POINTS = 101;
/** In a whole inner grid that isobit chooses. */
const MOST_POINTS = 1 << 17;
/** The sum of the points' squared shares, for a Gaussian that is `NARROWEST` steps wide. */
const MOST_CONCENTRATED = 1 / (2 * Math.sqrt(Math.PI) * NARROWEST);
/** By this share, every other point alone may miss that Gaussian's integral. It shows several narrow peaks too. */
const MOST_UNEVEN = 0.2;

function evenAxis(parameter: Parameter, points: number): GridAxis {
  const { name, low, high } = parameter;
  return { parameter, values: axisOf({ name, value: `${low}:${high}:${points}`, shown: name }), isGiven: false };
}

export function innerAxisOf(parameter: Parameter, given?: Float64Array): GridAxis {
  const { name, low, high } = parameter;
  if (!Number.isFinite(high - low))
    throw new InputError(
      `--marginalize ${name}: it has no closed form, so it needs a grid, as in --marginalize ${name}=LO:HI:N`,
    );
  return given ? { parameter, values: given, isGiven: true } : evenAxis(parameter, FIRST_POINTS);
}

/** For each axis, its points' shares of the integral. `values` are those of every free parameter. */
async function sharesAlongAxes(posterior: Posterior, values: Vector): Promise<Float64Array[]> {
  const { inner, outer, names } = posterior;
  if (inner.length === 0) return [];
  const x = outer.map((parameter) => values[names.free.indexOf(parameter)]);
  const [{ shares }] = await evaluatorOf(posterior, false)([x]);
  let stride = shares.length;
  return inner.map(({ values: { length } }) => {
    const marginal = new Float64Array(length);
    stride /= length;
    shares.forEach((share, k) => (marginal[Math.floor(k / stride) % length] += share));
    return marginal;
  });
}

function isTooCoarse(shares: Float64Array): boolean {
  const unevenness = Math.abs(2 * sum(shares.filter((_, i) => i % 2 === 0)) - 1);
  return dot(shares, shares) > MOST_CONCENTRATED || unevenness > MOST_UNEVEN;
}

export async function coarseAxesAt(posterior: Posterior, values: Vector): Promise<GridAxis[]> {
  const shares = await sharesAlongAxes(posterior, values);
  return posterior.inner.filter((_, d) => isTooCoarse(shares[d]));
}

/** Halves the steps of the axes that isobit chose, for as long as they are too coarse at these values. */
export async function withFinerInnerGrid(posterior: Posterior, values: Vector): Promise<Posterior> {
  for (;;) {
    const coarse = (await coarseAxesAt(posterior, values)).filter(({ isGiven }) => !isGiven);
    const inner = posterior.inner.map((axis) =>
      coarse.includes(axis) ? evenAxis(axis.parameter, 2 * axis.values.length - 1) : axis,
    );
    if (coarse.length === 0 || inner.reduce((all, axis) => all * axis.values.length, 1) > MOST_POINTS) return posterior;
    posterior = { ...posterior, inner };
  }
}

/** Warns of a grid of the user's that is too coarse or too short. Gives the failure, if it is much too short. */
export async function checkInnerGrid(
  posterior: Posterior,
  values: Vector,
  { warn }: Context,
): Promise<string | undefined> {
  let failure: string | undefined;
  for (const [d, shares] of (await sharesAlongAxes(posterior, values)).entries()) {
    const { parameter, values: points, isGiven } = posterior.inner[d];
    // An end point has half the weight.
    const density = shares.map((share, i) => (i === 0 || i === shares.length - 1 ? 2 * share : share));
    const ends = gridEndsOf(posterior, parameter, points, density, warn);
    failure ??= ends.failure;
    if (isGiven && isTooCoarse(shares))
      warn(
        `the likelihood of ${parameter.name} falls between the points of its grid: give it more, or a narrower range`,
      );
  }
  return failure;
}
