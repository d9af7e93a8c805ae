// The posterior of a curve or a density, for grids and samplers.
import type { Parameter } from '../model/parameters.js';
import type { Context } from '../model/rows.js';
import type { Marginal } from './linear.js';
import type { Model } from './models.js';
import type { Summer } from './summer.js';

export interface GridAxis {
  parameter: Parameter;
  values: Float64Array;
  /** Whether the user chose its points. */
  isGiven: boolean;
}

export interface Posterior extends Model {
  /** By name, as the options declare them, before the ends of grids stand in for limits. */
  declared: ReadonlyMap<string, Parameter>;
  /** Those that are scanned or sampled. */
  outer: Parameter[];
  /** Of those that have one. */
  axes: Map<Parameter, Float64Array>;
  /** Integrated out on a grid. */
  inner: GridAxis[];
  /** The parameters whose priors have no finite integral. */
  unlimited: Parameter[];
  /** From the logarithm of the integral of `terms`. Null where the likelihood is no probability of the data. */
  logEvidenceOf(logIntegral: number, context: Pick<Context, 'warn'>): number | null;
  /** With every prior in its `log`. It still depends on the inner parameters. */
  terms(summer: Summer): Marginal;
}

/** The grid's values along each outer parameter. */
export const axesOf = ({ outer, axes }: Posterior): Float64Array[] =>
  outer.map((parameter) => axes.get(parameter) as Float64Array);

export const shapeOf = (posterior: Posterior): number[] => axesOf(posterior).map(({ length }) => length);
