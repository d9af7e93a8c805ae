// How a posterior's sums are made: as stages, or as loops within one program (scan/one-program.ts).
import type { Expr } from '../../formula/expression.js';
import { hint } from '../stages/grid.js';
import type { Points } from '../stages/points.js';
import { sumOverPoints } from '../stages/stages.js';

export interface Summer {
  /** Over the data. */
  sum(term: Expr): Expr;
  /** Over other points, which have no columns. */
  sumAt(points: Points, term: Expr): Expr;
  /** Applied to what is tabulated: it may drop the derivatives. */
  kept(value: Expr): Expr;
}

export function stagedSummer(points: Points, withGradient: boolean): Summer {
  const kept = (value: Expr): Expr => (withGradient ? value : hint(value));
  return {
    kept,
    sum: (term) => sumOverPoints('fitting.likelihood', points, kept(term)),
    sumAt: (others, term) => sumOverPoints('fitting.signs', others, hint(term)),
  };
}
