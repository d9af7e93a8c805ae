// sWeights (Pivk and Le Diberder, 2005, doi:10.1016/j.nima.2005.08.106).
import { AnalysisError, InputError } from '../../base/errors.js';
import { Expr, real, total } from '../../formula/expression.js';
import { inverse, type Vector } from '../../numeric/matrix.js';
import type { Density } from '../pdf/density.js';
import type { Component } from '../pdf/shape.js';
import { Points } from '../stages/points.js';
import { productsAt } from '../stages/products.js';
import { valuesAtPoints } from '../stages/stages.js';
import type { Sample } from './sample.js';

export function requireComponents({ shape }: Density): readonly Component[] {
  if (!shape.components || shape.components.length < 2 || shape.components[0].isCategory)
    throw new InputError('--sweights needs a model that is a sum, add(…), of two or more shapes');
  return shape.components;
}

/** For each component, a weight for each event. They add up to the component's yield, and to each event's own weight. */
export async function sWeightsOf(
  density: Density,
  events: Sample,
  values: Vector,
): Promise<[name: string, weights: Float64Array][]> {
  const components = requireComponents(density);
  const symbol = Expr.symbol('weight');
  const contents = new Map(density.columns.map((column, j) => [column.symbol, events.columns[j]]));
  if (events.weights) contents.set(symbol, events.weights);
  const points = new Points(density.computation, [...contents.keys()]);
  points.fill(contents, events.count);
  const weight = events.weights ? symbol : real(1);
  const ratios = components.map((component) => component.density.div(density.value));
  const covariance = inverse(await productsAt(points, weight, ratios)({ values }), 1e-12);
  if (!covariance) throw new AnalysisError('there are no sWeights: the components cannot be told apart');
  // The density is of one event, so the ratios are N times those of the paper.
  const factors = covariance.map((row) =>
    row.map((element) => density.computation.setting(element * events.sumOfWeights)),
  );
  const weights = await valuesAtPoints(
    'fitting.sweights',
    points,
    factors.map((row) => total(row.map((factor, j) => factor.mul(ratios[j]))).mul(weight)),
  )({ values });
  return components.map(({ name }, k) => [name, weights[k]]);
}
