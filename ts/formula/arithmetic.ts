// Operators and roundings whose exact results matter, as they decide cuts and categories.
import { Expr, int, real, select, withPartials } from './expression.js';

/** 2^27. Two parts of this size hold any whole float64, and each fits an int32. */
const HALF_WORD = 134217728;
/** From 2^53 on, a float64 has lost its lowest bits. */
export const LEAST_INEXACT_WHOLE = 9007199254740992;
/** Three units in the last place, as a share of the number. */
const FEW_ULPS = 6.7e-16;

export const withSignOf = (x: Expr, size: Expr): Expr => select(x.lt(0), size.neg(), size);

const truncated = (x: Expr): Expr => withSignOf(x, x.abs().floor());

/** Halves go away from zero, as in C. */
export function rounded(x: Expr): Expr {
  const below = x.abs().floor();
  return withSignOf(x, select(x.abs().sub(below).ge(0.5), below.add(1), below));
}

/** The whole number that it is within rounding of, if any. The derivative is the value's own. */
export function snappedToWhole(value: Expr): Expr {
  const whole = value.add(0.5).floor();
  return withPartials(select(value.sub(whole).abs().le(value.abs().mul(FEW_ULPS)), whole, value), [[value, real(1)]]);
}

/** What rounding took from the product a·b (Dekker, 1971, doi:10.1007/BF01397083). */
function productError(a: Expr, b: Expr): Expr {
  const upperHalf = (x: Expr): Expr => x.mul(HALF_WORD + 1).sub(x.mul(HALF_WORD + 1).sub(x));
  const aHigh = upperHalf(a);
  const bHigh = upperHalf(b);
  const aLow = a.sub(aHigh);
  const bLow = b.sub(bHigh);
  return aHigh.mul(bHigh).sub(a.mul(b)).add(aHigh.mul(bLow)).add(aLow.mul(bHigh)).add(aLow.mul(bLow));
}

/** It has the divisor's sign, as in NumPy. */
export function modulo(dividend: Expr, divisor: Expr): Expr {
  const a = real(dividend);
  const b = real(divisor);
  const quotient = a.div(b).floor();
  const rest = select(quotient.eq(0), a, a.sub(quotient.mul(b)).sub(productError(quotient, b)));
  // The division may have rounded up to a whole number.
  const hasOvershot = select(b.lt(0), rest.gt(0), rest.lt(0));
  return withPartials(select(hasOvershot, rest.add(b), rest), [
    [a, real(1)],
    [b, quotient.sub(hasOvershot).neg()],
  ]);
}

/** Applies `combine` to the upper and the lower bits. Fractions are dropped first, as in ROOT. */
function byHalves(a: Expr, b: Expr, combine: (a: Expr, b: Expr) => Expr): Expr {
  const [first, second] = [a, b].map((operand) => {
    const whole = truncated(real(operand));
    const high = whole.mul(1 / HALF_WORD).floor();
    return { high: int(high), low: int(whole.sub(high.mul(HALF_WORD))) };
  });
  return real(combine(first.high, second.high))
    .mul(HALF_WORD)
    .add(real(combine(first.low, second.low)));
}

export function bitAnd(a: Expr, b: Expr): Expr {
  if (a.type === 'bool' && b.type === 'bool') return a.and(b);
  return byHalves(a, b, (i, j) => i.commonBits(j));
}

export function bitOr(a: Expr, b: Expr): Expr {
  if (a.type === 'bool' && b.type === 'bool') return a.or(b);
  return byHalves(a, b, (i, j) => i.add(j).sub(i.commonBits(j)));
}

export const shiftedLeft = (a: Expr, bits: Expr): Expr => truncated(real(a)).mul(real(2).pow(truncated(real(bits))));
export const shiftedRight = (a: Expr, bits: Expr): Expr => shiftedLeft(a, real(bits).neg()).floor();
