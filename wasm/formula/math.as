// The portable maths for two values at once, with the operations of kernels/core/math.hpp in the same order.
// Unusual arguments, and the functions that are not here, go one by one to the engines' module.

@external("engines", "math.exp") declare function expOne(x: f64): f64;
@external("engines", "math.expm1") declare function expm1One(x: f64): f64;
@external("engines", "math.log") declare function logOne(x: f64): f64;
@external("engines", "math.log1p") declare function log1pOne(x: f64): f64;
@external("engines", "math.pow") declare function powOne(a: f64, b: f64): f64;
@external("engines", "math.sin") declare function sinOne(x: f64): f64;
@external("engines", "math.cos") declare function cosOne(x: f64): f64;
@external("engines", "math.tan") declare function tanOne(x: f64): f64;
@external("engines", "math.asin") declare function asinOne(x: f64): f64;
@external("engines", "math.acos") declare function acosOne(x: f64): f64;
@external("engines", "math.atan2") declare function atan2One(a: f64, b: f64): f64;
@external("engines", "math.erf") declare function erfOne(x: f64): f64;
@external("engines", "math.erfc") declare function erfcOne(x: f64): f64;
@external("engines", "math.cbrt") declare function cbrtOne(x: f64): f64;

const ROUNDER: f64 = 6755399441055744.0;
const SMALLEST_NORMAL: f64 = 2.2250738585072014e-308;

@inline function nearest(x: v128): v128 {
  return f64x2.sub(f64x2.add(x, f64x2.splat(ROUNDER)), f64x2.splat(ROUNDER));
}
// For a sum k + ROUNDER.
@inline function twoTo(shifted: v128): v128 {
  return i64x2.shl(i64x2.add(shifted, i64x2.splat(1023)), 52);
}
@inline function sumError(a: v128, b: v128, sum: v128): v128 {
  const fromB = f64x2.sub(sum, a);
  return f64x2.add(f64x2.sub(a, f64x2.sub(sum, fromB)), f64x2.sub(b, fromB));
}
@inline function upperHalf(x: v128): v128 {
  const spread = f64x2.mul(x, f64x2.splat(134217729.0));
  return f64x2.sub(spread, f64x2.sub(spread, x));
}
@inline function productError(a: v128, b: v128, product: v128): v128 {
  const a1 = upperHalf(a), a2 = f64x2.sub(a, a1), b1 = upperHalf(b), b2 = f64x2.sub(b, b1);
  const leading = f64x2.add(f64x2.sub(f64x2.mul(a1, b1), product), f64x2.mul(a1, b2));
  return f64x2.add(f64x2.add(leading, f64x2.mul(a2, b1)), f64x2.mul(a2, b2));
}
@inline function isPositiveNormal(x: v128): bool {
  return i64x2.all_true(v128.and(f64x2.ge(x, f64x2.splat(SMALLEST_NORMAL)), f64x2.lt(x, f64x2.splat(Infinity))));
}

@inline function expWide(x: v128, low: v128): v128 {
  const k = nearest(f64x2.mul(x, f64x2.splat(kLog2E)));
  const r = f64x2.sub(x, f64x2.mul(k, f64x2.splat(kLn2High))), rLow = f64x2.sub(low, f64x2.mul(k, f64x2.splat(kLn2Low)));
  const t = f64x2.add(r, rLow), head = f64x2.add(f64x2.splat(1), r);
  const lost = f64x2.add(f64x2.add(f64x2.sub(f64x2.splat(1), head), r), rLow);
  const y = f64x2.add(head, f64x2.add(lost, f64x2.mul(f64x2.mul(t, t), expTail(t))));
  const shiftedHalf = f64x2.add(f64x2.mul(f64x2.splat(0.5), k), f64x2.splat(ROUNDER));
  const rest = f64x2.sub(k, f64x2.sub(shiftedHalf, f64x2.splat(ROUNDER)));
  return f64x2.mul(f64x2.mul(y, twoTo(shiftedHalf)), twoTo(f64x2.add(rest, f64x2.splat(ROUNDER))));
}
@inline function expBoth(x: v128): v128 {
  return expWide(f64x2.pmin(f64x2.pmax(x, f64x2.splat(-746)), f64x2.splat(710)), f64x2.splat(0));
}

// A positive normal x is 2^k (1 + f), with 1 + f in [√½, √2]. Subtracting the least such 1 + f from its bits
// leaves k in their exponent.
@inline function logOffset(x: v128): v128 {
  return i64x2.add(x, i64x2.splat(0x3ff0000000000000 - 0x3fe6a09e667f3bce));
}
@inline function logExponent(x: v128): v128 {
  const bits = v128.or(i64x2.shr_u(logOffset(x), 52), i64x2.splat(0x4330000000000000));
  return f64x2.sub(bits, f64x2.splat(4503599627371519.0));
}
@inline function logFraction(x: v128): v128 {
  const bits = i64x2.add(v128.and(logOffset(x), i64x2.splat(0xfffffffffffff)), i64x2.splat(0x3fe6a09e667f3bce));
  return f64x2.sub(bits, f64x2.splat(1));
}
// Branch-free, as lanes that a select will drop often hold negative numbers.
@inline function logBoth(x: v128): v128 {
  const tiny = f64x2.lt(x, f64x2.splat(SMALLEST_NORMAL));
  const normal = v128.bitselect(f64x2.mul(x, f64x2.splat(1.8014398509481984e+16)), x, tiny);
  const k = f64x2.sub(logExponent(normal), v128.and(tiny, f64x2.splat(54))), f = logFraction(normal);
  const s = f64x2.div(f, f64x2.add(f64x2.splat(2), f)), z = f64x2.mul(s, s), halfSquare = f64x2.mul(f64x2.mul(f64x2.splat(0.5), f), f);
  const series = f64x2.mul(z, f64x2.add(f64x2.splat(kTwoThirds), f64x2.mul(z, logTail(z))));
  const rest = f64x2.add(f64x2.mul(s, f64x2.add(halfSquare, series)), f64x2.add(f64x2.mul(k, f64x2.splat(kLn2Low)), f64x2.splat(0)));
  const value = f64x2.add(f64x2.mul(k, f64x2.splat(kLn2High)), f64x2.sub(f, f64x2.sub(halfSquare, rest)));
  // All bits set is a NaN.
  const finite = v128.bitselect(value, x, f64x2.lt(x, f64x2.splat(Infinity)));
  const signed = v128.or(finite, f64x2.lt(x, f64x2.splat(0)));
  return v128.bitselect(f64x2.splat(-Infinity), signed, f64x2.eq(x, f64x2.splat(0)));
}

function powBoth(x: v128, y: v128): v128 {
  const k = logExponent(x), f = logFraction(x);
  const divisor = f64x2.add(f64x2.splat(2), f), s = f64x2.div(f, divisor), back = f64x2.mul(s, divisor);
  const left = f64x2.sub(f64x2.sub(f, back), productError(s, divisor, back));
  const sLow = f64x2.div(f64x2.sub(left, f64x2.mul(s, f64x2.add(f64x2.sub(f64x2.splat(2), divisor), f))), divisor);
  const z = f64x2.mul(s, s), cube = f64x2.mul(z, s);
  const cubeLow = f64x2.add(productError(z, s, cube), f64x2.mul(productError(s, s, z), s));
  const third = f64x2.mul(f64x2.splat(kTwoThirds), cube);
  const thirdRest = f64x2.add(f64x2.mul(f64x2.splat(kTwoThirds), cubeLow), f64x2.mul(f64x2.splat(kTwoThirdsLow), cube));
  const thirdLow = f64x2.add(productError(f64x2.splat(kTwoThirds), cube, third), thirdRest);
  const twice = f64x2.mul(f64x2.splat(2), s), series = f64x2.add(twice, third);
  const whole = f64x2.mul(k, f64x2.splat(kLn2High)), sum = f64x2.add(whole, series);
  const lost = f64x2.add(f64x2.add(sumError(whole, series, sum), sumError(twice, third, series)), thirdLow);
  const small = f64x2.add(lost, f64x2.div(f64x2.mul(f64x2.splat(2), sLow), f64x2.sub(f64x2.splat(1), z)));
  const low = f64x2.add(f64x2.add(small, f64x2.mul(k, f64x2.splat(kLn2Low))), f64x2.mul(f64x2.mul(cube, z), logTail(z)));
  const high = f64x2.add(sum, low), product = f64x2.mul(y, high);
  const usual = v128.and(f64x2.le(f64x2.abs(product), f64x2.splat(746)), f64x2.ne(product, f64x2.splat(0)));
  if (isPositiveNormal(x) && i64x2.all_true(usual))
    return expWide(product, f64x2.add(productError(y, high, product), f64x2.mul(y, f64x2.add(f64x2.sub(sum, high), low))));
  return reals(
    powOne(f64x2.extract_lane(x, 0), f64x2.extract_lane(y, 0)),
    powOne(f64x2.extract_lane(x, 1), f64x2.extract_lane(y, 1)),
  );
}

// sin(x + quarterTurns × π/2) for x in [0, 2^20].
@inline function sinTurned(x: v128, quarterTurns: i64): v128 {
  const shifted = f64x2.add(f64x2.mul(x, f64x2.splat(kTwoOverPi)), f64x2.splat(ROUNDER)), k = f64x2.sub(shifted, f64x2.splat(ROUNDER));
  const a = f64x2.sub(x, f64x2.mul(k, f64x2.splat(kHalfPi1)));
  const b = f64x2.mul(k, f64x2.splat(-kHalfPi2)), c = f64x2.mul(k, f64x2.splat(-kHalfPi3)), ab = f64x2.add(a, b), r = f64x2.add(ab, c);
  const low = f64x2.sub(f64x2.add(sumError(a, b, ab), sumError(ab, c, r)), f64x2.mul(k, f64x2.splat(kHalfPi4)));
  const z = f64x2.mul(r, r), halfZ = f64x2.mul(f64x2.splat(0.5), z), head = f64x2.sub(f64x2.splat(1), halfZ);
  const sine = f64x2.add(r, f64x2.add(f64x2.mul(f64x2.mul(r, z), sinTail(z)), f64x2.mul(low, head)));
  const cosineRest = f64x2.sub(f64x2.mul(f64x2.mul(z, z), cosTail(z)), f64x2.mul(r, low));
  const cosine = f64x2.add(head, f64x2.add(f64x2.sub(f64x2.sub(f64x2.splat(1), head), halfZ), cosineRest));
  const turns = i64x2.add(shifted, i64x2.splat(quarterTurns));
  const odd = i64x2.neg(v128.and(turns, i64x2.splat(1)));
  return v128.xor(v128.bitselect(cosine, sine, odd), i64x2.shl(i64x2.shr_u(turns, 1), 63));
}
@inline function anyLarge(x: v128): bool {
  return v128.any_true(f64x2.gt(f64x2.abs(x), f64x2.splat(1048576)));
}
@inline function sinBoth(x: v128): v128 {
  let value = v128.xor(sinTurned(f64x2.abs(x), 0), v128.and(x, f64x2.splat(-0.0)));
  if (anyLarge(x)) value = reals(sinOne(f64x2.extract_lane(x, 0)), sinOne(f64x2.extract_lane(x, 1)));
  return value;
}
@inline function cosBoth(x: v128): v128 {
  let value = sinTurned(f64x2.abs(x), 1);
  if (anyLarge(x)) value = reals(cosOne(f64x2.extract_lane(x, 0)), cosOne(f64x2.extract_lane(x, 1)));
  return value;
}

@inline function withSignOf(size: v128, sign: v128): v128 {
  return v128.bitselect(sign, size, f64x2.splat(-0.0));
}
@inline function atan2Both(y: v128, x: v128): v128 {
  const a = f64x2.abs(y), b = f64x2.abs(x), zero = f64x2.splat(0), one = f64x2.splat(1), equal = f64x2.eq(a, b);
  const flat = v128.and(f64x2.le(f64x2.add(a, a), b), f64x2.lt(a, b)), steep = v128.and(f64x2.le(f64x2.add(b, b), a), f64x2.lt(b, a));
  const shrink = v128.bitselect(f64x2.splat(0.25), one, f64x2.gt(a, one)), sa = f64x2.mul(shrink, a), sb = f64x2.mul(shrink, b);
  const above = v128.bitselect(a, v128.bitselect(f64x2.neg(b), f64x2.sub(sa, sb), steep), flat);
  const below = v128.bitselect(b, v128.bitselect(a, f64x2.add(sa, sb), steep), flat);
  const octant = v128.andnot(v128.bitselect(f64x2.splat(2), one, steep), v128.or(flat, v128.and(equal, f64x2.eq(a, zero))));
  const sign = v128.and(x, f64x2.splat(-0.0));
  const eighths = v128.bitselect(f64x2.sub(f64x2.splat(4), octant), octant, f64x2.lt(v128.or(sign, one), zero));
  const t = v128.xor(v128.andnot(f64x2.div(above, below), equal), sign), z = f64x2.mul(t, t);
  const rest = f64x2.add(f64x2.mul(f64x2.mul(t, z), atanTail(z)), f64x2.mul(eighths, f64x2.splat(0.5 * kHalfPiLow)));
  return withSignOf(f64x2.add(f64x2.mul(eighths, f64x2.splat(0.5 * kHalfPi)), f64x2.add(t, rest)), y);
}
// Beyond 1, the square root is NaN.
@inline function asinBoth(x: v128): v128 {
  const a = f64x2.abs(x), small = f64x2.le(a, f64x2.splat(0.5));
  const z = v128.bitselect(f64x2.mul(a, a), f64x2.mul(f64x2.splat(0.5), f64x2.sub(f64x2.splat(1), a)), small);
  const s = f64x2.sqrt(z), square = f64x2.mul(s, s), tail = f64x2.mul(f64x2.mul(v128.bitselect(a, s, small), z), asinTail(z));
  const lost = f64x2.div(f64x2.sub(f64x2.sub(z, square), productError(s, s, square)), f64x2.mul(f64x2.splat(2), s));
  const base = f64x2.splat(kHalfPi), lead = f64x2.mul(f64x2.splat(-2), s), head = f64x2.add(base, lead);
  const rest = f64x2.mul(f64x2.splat(-2), f64x2.add(tail, v128.and(lost, f64x2.gt(z, f64x2.splat(0)))));
  const large = f64x2.add(head, f64x2.add(f64x2.add(sumError(base, lead, head), f64x2.splat(kHalfPiLow)), rest));
  return withSignOf(v128.bitselect(f64x2.add(a, tail), large, small), x);
}
