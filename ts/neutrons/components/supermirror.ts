// The reflectivity of a guide's wall.
import { InputError } from '../../base/errors.js';
import { type Expr, select } from '../../formula/expression.js';
import { f } from '../../formula/formula.js';
import { readText } from '../../io/compression.js';
import type { ComponentContext } from '../component.js';
import type { Ray } from '../ray.js';
import { interpolated } from '../samples/laws/tables.js';
import { fraction, notNegative } from '../settings.js';
import { parseTable } from '../text/table.js';
import { K2V } from '../units.js';

export type Coating = Record<'R0' | 'Qc' | 'alpha' | 'm' | 'W', number>;

/** A coating's parameters, with these defaults. */
export const coating = (
  R0: number,
  Qc: number,
  alpha: number,
  m: number,
): Record<keyof Coating, ReturnType<typeof fraction>> => ({
  R0: fraction(R0),
  Qc: notNegative(Qc),
  alpha: notNegative(alpha),
  m: notNegative(m),
  W: notNegative(0.003),
});

/** From 0 to 1, of the speed at right angles to the wall. */
export type Mirror = (ray: Ray, normalSpeed: Expr) => Expr;

/** With alpha = W = 0, McStas takes the curve from m alone, by Jacobsen's fit to measured mirrors. */
function curveOf({ R0, Qc, alpha, m, W }: Coating): Coating & { beta: number } {
  if (alpha !== 0 || W !== 0) return { R0: m > 0 && Qc > 0 && W > 0 ? R0 : 0, Qc, alpha, m, W: W || 1, beta: 0 };
  const edge = 0.9853 * m + 0.1978;
  const x = 0.9853 * edge - 0.7875;
  return {
    R0: m > 0 && Qc > 0 ? R0 : 0,
    Qc,
    m: edge,
    W: 0.0022 - 0.0002 * x,
    alpha: 5.0944 + 0.2304 * x,
    beta: 68.1137 - 7.6251 * x,
  };
}

export const supermirror =
  (coating: Coating): Mirror =>
  (ray, normalSpeed) => {
    const { R0, Qc, alpha, beta, m, W } = ray.numbers(curveOf(coating));
    const q = normalSpeed.abs().mul(2 / K2V);
    const [x, beyond] = [f`(${q} - ${m} * ${Qc}) * (1 / ${W})`, f`${q} - min(${m}, 1) * ${Qc}`];
    // ½(1 − tanh x) is 1 / (1 + exp 2x).
    const falling = f`max(0, (1 - ${beyond} * (${alpha} - ${beta} * ${beyond})) / (1 + exp(2 * min(${x}, 10))))`;
    return R0.mul(select(beyond.le(0), 1, select(x.gt(10), 0, falling)));
  };

/** From a file of q (1/Å) and reflectivity, with straight lines between its rows and level ones beyond. */
export async function measuredMirror(name: string, { files, locate }: ComponentContext): Promise<Mirror> {
  const path = await locate(name);
  const { rows } = parseTable(await readText(files, path), path);
  const bad = rows.find(({ values }, i) => !(values[1] >= 0) || values[0] <= rows[i - 1]?.values[0]);
  if (bad || rows.length < 2)
    throw new InputError(`${path}, line ${(bad ?? rows[0]).line}: expected rows of rising q, each with a reflectivity`);
  const [qs, values] = [0, 1].map((column) => rows.map((row) => row.values[column]));
  return (ray, normalSpeed) => interpolated(ray, qs, values, normalSpeed.abs().mul(2 / K2V)).min(1);
}
