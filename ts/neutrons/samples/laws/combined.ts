// Laws that are made of others.
import { determinant, IDENTITY, type Mat3, multiply, row, transpose } from '../../../numeric/vec3.js';
import { isVector } from '../../instrument.js';
import { data, demand, flag, notNegative } from '../../settings.js';
import { VS2E } from '../../units.js';
import { rotated, transformed, vectorOf } from '../../vector.js';
import { transformInto } from '../crossing.js';
import { defineLaw, type Law, type Material } from '../law.js';
import { composite } from '../mixtures.js';
import { interpolated, isNumbers, isRising } from './tables.js';

const container = defineLaw({
  type: 'Composite',
  parameters: { laws: data(), weights: data(null), average: flag() },
  async make({ laws, weights: given, average }, materialOf) {
    demand(Array.isArray(laws) && laws.length > 0, 'it needs one or more laws');
    const weights = given ?? laws.map(() => 1);
    demand(
      isNumbers(weights) && weights.length === laws.length && weights.every((weight) => weight > 0),
      'each law needs a weight above 0',
    );
    const parts: Material[] = [];
    for (const law of laws as Law[]) parts.push(await materialOf(law));
    demand(!parts.some((part) => part.absorptionAt), 'a curve of absorption belongs outside the Composite');
    return composite(parts, [...weights], average === 1);
  },
});

function isRotation(axes: unknown): axes is Mat3 {
  if (!isNumbers(axes) || axes.length !== 9) return false;
  const matrix = axes as Mat3;
  const product = multiply(transpose(matrix), matrix);
  return determinant(matrix) > 0 && product.every((value, i) => Math.abs(value - IDENTITY[i]) < 1e-3);
}

/** A point r of the law's frame is origin + axes·r in the sample's. */
const turned = defineLaw({
  type: 'Turned',
  parameters: { law: data(), axes: data(), origin: data([0, 0, 0]) },
  async make({ law, axes, origin }, materialOf) {
    demand(isRotation(axes), 'axes must be the nine numbers of a rotation, row by row');
    demand(isVector(origin), 'origin must be three finite numbers');
    const material = await materialOf(law as Law);
    return {
      ...material,
      scatter(ray, speed) {
        const { position, velocity } = ray;
        const inward = transformInto({ origin, axes }, (value) => ray.number(value), true, true);
        [ray.position, ray.velocity] = [transformed(inward, position), rotated(inward, velocity)];
        const drawn = material.scatter(ray, speed);
        [ray.position, ray.velocity] = [position, velocity];
        if (!drawn.direction) return drawn;
        const rows = [0, 1, 2].map((i) => vectorOf((j) => ray.number(row(axes, i)[j])));
        return { ...drawn, direction: rotated({ rows }, drawn.direction) };
      },
    };
  },
});

/** Another absorption for a law: per metre at 2200 m/s, or as `coefficients` per metre at `energies`. */
const absorbing = defineLaw({
  type: 'Absorbing',
  parameters: { law: data(), absorption: notNegative(0), energies: data(null), coefficients: data(null) },
  async make({ law, absorption, energies, coefficients }, materialOf) {
    const material = { ...(await materialOf(law as Law)), absorption };
    if (energies === null) return material;
    demand(
      isRising(energies) &&
        isNumbers(coefficients) &&
        coefficients.length === energies.length &&
        coefficients.every((value) => value >= 0),
      'it needs rising energies, each with a coefficient from 0',
    );
    return {
      ...material,
      absorptionAt: (ray, speed) => interpolated(ray, energies, coefficients, speed.square().mul(VS2E)),
    };
  },
});

export const COMBINED_LAWS = [container, turned, absorbing];
