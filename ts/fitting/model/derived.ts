// Quantities that follow from the parameters, with their errors to first order.
import { InputError } from '../../base/errors.js';
import { gradient } from '../../formula/derivatives.js';
import { evaluator } from '../../formula/evaluate.js';
import { type Expr, real } from '../../formula/expression.js';
import { square, sum } from '../../numeric/linalg.js';
import { applied, inner, type Matrix, transposed, type Vector } from '../../numeric/matrix.js';
import type { Fitted } from '../minimise/minimise.js';
import type { DerivedOptions } from '../options.js';
import type { Derived } from '../result-schemas.js';
import { assignmentsOf } from './assignments.js';
import { type Names, sourceOf } from './names.js';
import type { Parameter } from './parameters.js';

export interface Derivation {
  name: string;
  value: Expr;
}

/** `--derive NAME` alone takes a definition of that name. */
export function derivationsOf(names: Names, { derive }: DerivedOptions): Derivation[] {
  return assignmentsOf('derive', derive).map(({ name, value: text, shown }) => {
    const value = real(names.expression(sourceOf(text || name)));
    if (names.columnsIn([value]).length > 0) throw new InputError(`${shown}: it may depend on parameters alone`);
    return { name, value };
  });
}

/** The values at which formulas see each blinded parameter as it is reported, so that they do not reveal it. */
export const asReported = (free: readonly Parameter[], x: Vector): Vector =>
  x.map((value, i) => value + (free[i].offset ?? 0));

/** The error of a quantity with these slopes. The axes of a badly scaled minimum keep the digits that its covariance loses. */
export function propagated(slopes: Vector, best: Fitted, covariance: Matrix | null): number | null {
  if (!covariance) return null;
  const isOwn = covariance.every((row, i) => row[i] === best.covariance?.[i][i]);
  const variance =
    best.axes && isOwn
      ? sum(applied(transposed(best.axes), slopes).map(square))
      : inner(slopes, applied(covariance, slopes));
  return Number.isFinite(variance) ? Math.sqrt(Math.max(variance, 0)) : null;
}

/** From each quantity's value and then its slopes, end to end. */
export function derivedFrom(
  derivations: readonly Derivation[],
  numbers: Vector,
  best: Fitted,
  covariance: Matrix | null,
): Derived | undefined {
  const width = best.x.length + 1;
  const entries = derivations.map(({ name }, k) => {
    const [value, ...slopes] = numbers.slice(k * width, (k + 1) * width);
    return [name, { value: Number.isFinite(value) ? value : null, error: propagated(slopes, best, covariance) }];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

export const withSlopes = (derivations: readonly Derivation[], symbols: readonly Expr[]): Expr[] =>
  derivations.flatMap(({ value }) => [value, ...gradient(value, symbols)]);

export function derivedAt(
  derivations: readonly Derivation[],
  free: readonly Parameter[],
  best: Fitted,
  covariance: Matrix | null,
): Derived | undefined {
  const symbols = free.map(({ symbol }) => symbol);
  const numbers = evaluator(withSlopes(derivations, symbols), symbols)(asReported(free, best.x));
  return derivedFrom(derivations, numbers, best, covariance);
}
