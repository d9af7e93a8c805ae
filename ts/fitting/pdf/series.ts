// Chebyshev's and Bernstein's polynomials over an observable's range, with RooFit's conventions.
import { type Expr, real, total } from '../../formula/expression.js';
import { gaussLegendre } from '../stages/gauss-legendre.js';
import type { Arguments, ShapeKind } from './arguments.js';
import { mayBeNegative } from './negative.js';
import { limitsOf, type Shape, withClosedForm } from './shape.js';

/** A bin's integral takes time as their square. */
const MOST_COEFFICIENTS = 30;

/** `valueAt` takes the share of the declared range, also where a composite uses only part of that, or more. */
function series(args: Arguments, degree: number, valueAt: (share: Expr) => Expr, mayFall: boolean): Shape {
  if (degree > MOST_COEFFICIENTS) args.refuse(`its degree may be ${MOST_COEFFICIENTS} at most`);
  const { x, low, high, base } = args.single();
  const [first, last] = limitsOf({ box: args.builder.ranges }, x);
  const at = (place: Expr): Expr => valueAt(place.sub(first).div(last - first));
  const { nodes, weights } = gaussLegendre(Math.ceil((degree + 1) / 2));
  const areaBetween = (from: Expr, to: Expr): Expr =>
    total(Array.from(nodes, (node, i) => at(from.add(to.sub(from).mul(node))).mul(weights[i]))).mul(to.sub(from));
  return {
    ...base,
    raw: at(x),
    ...withClosedForm(low, high, areaBetween),
    signed: mayFall || low < first || high > last,
  };
}

function chebyshev(args: Arguments): Shape {
  const coefficients = args.list('coefficients');
  // Clenshaw's recurrence.
  function valueAt(share: Expr): Expr {
    const u = share.mul(2).sub(1);
    let next = real(0);
    let afterNext = real(0);
    for (const coefficient of coefficients.toReversed()) {
      const current = coefficient.add(u.mul(2).mul(next)).sub(afterNext);
      afterNext = next;
      next = current;
    }
    return u.mul(next).sub(afterNext).add(1);
  }
  const leastValue = real(1).sub(total(coefficients.map((coefficient) => coefficient.abs())));
  return series(args, coefficients.length, valueAt, mayBeNegative(args.builder, [leastValue]));
}

function bernstein(args: Arguments): Shape {
  const coefficients = args.list('coefficients');
  const degree = coefficients.length - 1;
  if (degree < 0) args.refuse('it needs a coefficient');
  function valueAt(share: Expr): Expr {
    let binomial = 1;
    const terms = coefficients.map((coefficient, k) => {
      const basis = share
        .pow(k)
        .mul(
          real(1)
            .sub(share)
            .pow(degree - k),
        )
        .mul(binomial);
      binomial = (binomial * (degree - k)) / (k + 1);
      return coefficient.mul(basis);
    });
    return total(terms);
  }
  return series(args, degree, valueAt, mayBeNegative(args.builder, coefficients));
}

export const SERIES: Readonly<Record<string, ShapeKind>> = {
  chebyshev: { signature: 'x, ...coefficients', build: chebyshev },
  bernstein: { signature: 'x, ...coefficients', build: bernstein },
};
