// Whether the ends of a grid cut off the posterior, which makes its intervals those of the grid and not of the data.
import { log } from '../../numeric/math.js';
import type { Parameter } from '../model/parameters.js';
import type { Posterior } from './posterior.js';

/** Of the peak, for a Gaussian: three standard deviations out, and two, where the 95% interval ends. */
const NEGLIGIBLE_END = 0.011;
const DECISIVE_END = 0.135;
/** Of the peak: a parameter whose marginal varies less than this has no effect, so no other grid would do better. */
const FLAT = 1e-6;
/** In standard deviations: data may put a physical quantity this far below 0, or a fraction above 1. */
const FARTHEST_FLUCTUATION = 3;

const SIDES = ['lower', 'upper'] as const;

export interface GridEnds {
  /** The ends that are no limits of the parameter, and where its marginal has not yet fallen off. */
  cutOff?: (typeof SIDES)[number][];
  /** Set if that leaves no trustworthy answer. */
  failure?: string;
}

/** Whether a Gaussian through the marginal's outermost three points peaks far beyond them. */
function peaksFarBeyond([atEnd, next, third]: Float64Array): boolean {
  const [first, second, last] = [atEnd, next, third].map(log);
  const curvature = 2 * second - first - last;
  const rise = first - second - curvature / 2;
  return rise > 0 && !(rise <= FARTHEST_FLUCTUATION * Math.sqrt(curvature));
}

/** `density` is the marginal at the grid's `values`. */
export function gridEndsOf(
  { declared }: Posterior,
  { name }: Parameter,
  values: Float64Array,
  density: Float64Array,
  warn: (message: string) => void,
): GridEnds {
  const { low, high } = declared.get(name) ?? {};
  const [first] = values;
  const last = values[values.length - 1];
  const peak = density.reduce((a, b) => Math.max(a, b));
  const ends = [
    { side: SIDES[0], isLimit: first === low, isPhysical: first === 0, inward: density },
    {
      side: SIDES[1],
      isLimit: last === high,
      isPhysical: last === 0 || (first === 0 && last === 1),
      inward: density.toReversed(),
    },
  ].filter(({ isLimit, inward }) => !isLimit && inward[0] > NEGLIGIBLE_END * peak);
  if (ends.length === 0) return {};

  const cutOff = ends.map(({ side }) => side);
  warn(`the posterior touches the ${cutOff.join(' and the ')} edge of the grid in ${name}`);
  const isFlat = density.every((value) => value > (1 - FLAT) * peak);
  const isDecisive = ends.some(
    ({ isPhysical, inward }) => inward[0] > DECISIVE_END * peak && (!isPhysical || peaksFarBeyond(inward)),
  );
  if (isFlat || !isDecisive) return { cutOff };
  return {
    cutOff,
    failure: `the posterior of ${name} is cut off by its grid. Widen the grid; or if the prior ends there, say so with --param ${name}=START:LO:HI`,
  };
}
