// Materials whose scattering is the sum of several laws'.
import { type Expr, real, select, total, type Value } from '../../formula/expression.js';
import { sum } from '../../numeric/linalg.js';
import type { Ray } from '../ray.js';
import { deflected, times, type Vector, vectorOf } from '../vector.js';
import { chosenScattering, type Material, type Scattering, scatteringOf } from './law.js';

const sumOf = (parts: readonly Material[], ray: Ray, speed: Expr): Expr =>
  total(parts.map((part) => scatteringOf(part, ray, speed)));

/** A part is chosen in proportion to its weight, and then drawn from. */
export function mixture(parts: readonly Material[], weights: readonly number[], absorption: number): Material {
  return {
    absorption,
    scattering: (ray, speed) => sumOf(parts, ray, speed),
    scatter(ray, speed) {
      const [pick, all] = [ray.uniform(), sumOf(parts, ray, speed)];
      const choices = parts.map((part, i) => (): Scattering => {
        const drawn = part.scatter(ray, speed);
        const share = select(all.gt(0), scatteringOf(part, ray, speed).div(all), 0);
        return { ...drawn, weight: share.mul(ray.number(sum(weights) / weights[i])).mul(drawn.weight ?? 1) };
      });
      return chosenScattering(ray, speed, choices, (i) => pick.lt(ray.number(sum(weights.slice(0, i)) / sum(weights))));
    },
  };
}

/** Each draw's way, as a unit vector. */
function directionsOf(ray: Ray, speed: Expr, draws: readonly Scattering[]): Vector[] {
  const [ahead, turn] = [times(ray.velocity, real(1).div(speed)), ray.uniform()];
  return draws.map(({ direction, cosine }) => direction ?? deflected(ahead, real(cosine ?? 1), turn));
}

/**
 * Every part is drawn from, and one draw is kept, in proportion to the part's weight times the square root of what the
 * draw would scatter. By weight alone, a part that scatters far more than the others would multiply a ray's weight at
 * each order; by its scattering alone, faint lines would get no rays. With `average`, the parts' mean attenuates.
 */
export function composite(parts: readonly Material[], weights: readonly number[], average: boolean): Material {
  const scattering = (ray: Ray, speed: Expr): Expr => sumOf(parts, ray, speed).div(average ? parts.length : 1);
  return {
    absorption: sum(parts.map(({ absorption }) => absorption)) / parts.length,
    scattering,
    scatter(ray, speed) {
      const draws = parts.map((part) => part.scatter(ray, speed));
      const strengths = draws.map(({ weight = 1 }, i) => scatteringOf(parts[i], ray, speed).mul(weight));
      const odds = strengths.map((strength, i) => strength.abs().sqrt().mul(ray.number(weights[i])));
      const pick = ray.uniform().mul(total(odds));
      const kept = (values: readonly Value[]): Expr =>
        values.map(real).reduceRight((later, value, i) => select(pick.lt(total(odds.slice(0, i + 1))), value, later));
      const keptOf = (key: 'cosine' | 'speed' | 'spin', usual: Value): Expr | undefined =>
        draws.some((draw) => draw[key] !== undefined) ? kept(draws.map((draw) => draw[key] ?? usual)) : undefined;
      const directions = draws.some(({ direction }) => direction) ? directionsOf(ray, speed, draws) : undefined;
      const weight = kept(strengths)
        .mul(total(odds))
        .div(kept(odds).mul(scattering(ray, speed)));
      return {
        direction: directions && vectorOf((axis) => kept(directions.map((direction) => direction[axis]))),
        cosine: directions ? undefined : keptOf('cosine', 1),
        speed: keptOf('speed', speed),
        spin: keptOf('spin', 1),
        weight: select(total(odds).eq(0), 0, weight),
      };
    },
  };
}
