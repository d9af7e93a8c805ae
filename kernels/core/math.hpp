// Elementary and error functions with the same bits on every processor: they use only correctly rounded operations.
// ts/numeric/math.ts does the same operations in the same order. docs/reproducibility.md lists the measured errors.
#pragma once

#include <math.h>

#include "core/math_coefficients.hpp"
#include "core/portable.hpp"

namespace isobit::math {
namespace detail {

// A value with twice the precision: the unrounded sum of its parts.
struct Wide {
  f64 high, low;
};

ISOBIT_HD inline f64 notANumber() { return bitCast<f64>(u64{0x7ff8} << 48); }
ISOBIT_HD inline f64 infinity() { return bitCast<f64>(u64{0x7ff0} << 48); }
ISOBIT_HD inline f64 magnitude(f64 x) { return bitCast<f64>(bitCast<u64>(x) & ~(u64{1} << 63)); }
ISOBIT_HD inline bool isNegative(f64 x) { return bitCast<u64>(x) >> 63; }
ISOBIT_HD inline f64 withSignOf(f64 value, f64 x) { return isNegative(x) ? -value : value; }

// Adding this leaves the nearest integer in the low bits of a sum, for |x| < 2^51.
constexpr f64 kRounder = 0x1.8p52;
ISOBIT_HD inline f64 nearest(f64 x) { return (x + kRounder) - kRounder; }
// For an integer k in [-1022, 1023].
ISOBIT_HD inline f64 twoTo(f64 k) { return bitCast<f64>((bitCast<u64>(k + kRounder) + 1023) << 52); }
// floor(log2 x) for a positive normal x.
ISOBIT_HD inline f64 exponentOf(f64 x) {
  return bitCast<f64>(bitCast<u64>(x) >> 52 | u64{0x433} << 52) - (0x1p52 + 1023);
}
// x / 2^exponentOf(x), in [1, 2).
ISOBIT_HD inline f64 significandOf(f64 x) { return bitCast<f64>(bitCast<u64>(x) << 12 >> 12 | u64{0x3ff} << 52); }

// What rounding took from `sum` = a + b (Knuth) and from `product` = a × b (Dekker).
ISOBIT_HD inline f64 sumError(f64 a, f64 b, f64 sum) {
  const f64 fromB = sum - a;
  return (a - (sum - fromB)) + (b - fromB);
}
ISOBIT_HD inline f64 upperHalf(f64 x) {
  const f64 spread = x * 134217729.0;
  return spread - (spread - x);
}
ISOBIT_HD inline f64 productError(f64 a, f64 b, f64 product) {
  const f64 a1 = upperHalf(a), a2 = a - a1, b1 = upperHalf(b), b2 = b - b1;
  return ((a1 * b1 - product) + a1 * b2 + a2 * b1) + a2 * b2;
}

// exp(x + low) for |x| <= 746. Scaling in two steps rounds a subnormal result once.
ISOBIT_HD inline f64 expWide(f64 x, f64 low) {
  const f64 k = nearest(x * kLog2E);
  const f64 r = x - k * kLn2High, rLow = low - k * kLn2Low, t = r + rLow;
  const f64 head = 1 + r;
  const f64 y = head + ((((1 - head) + r) + rLow) + t * t * expTail(t));
  const f64 half = nearest(0.5 * k);
  return y * twoTo(half) * twoTo(k - half);
}

// A positive finite x as 2^k (1 + f), with 1 + f in [√½, √2].
struct LogArgument {
  f64 k, f;
};
ISOBIT_HD inline LogArgument splitForLog(f64 x) {
  const bool tiny = x < 0x1p-1022;
  const f64 normal = x * (tiny ? 0x1p54 : 1.0), m = significandOf(normal);
  const bool large = m > 1.4142135623730951;
  return {exponentOf(normal) - (tiny ? 54.0 : 0.0) + (large ? 1.0 : 0.0), m * (large ? 0.5 : 1.0) - 1};
}

// log(x) + extra, from log(1 + f) = 2 atanh(s) with s = f / (2 + f), arranged so that the exact f leads.
ISOBIT_HD inline f64 logPlus(f64 x, f64 extra) {
  const auto [k, f] = splitForLog(x);
  const f64 s = f / (2 + f), z = s * s, halfSquare = 0.5 * f * f;
  const f64 rest = s * (halfSquare + z * (kTwoThirds + z * logTail(z))) + (k * kLn2Low + extra);
  return k * kLn2High + (f - (halfSquare - rest));
}

// log(x) to about 2^-64, as pow needs: its exponent multiplies the error.
ISOBIT_HD inline Wide logWide(f64 x) {
  const auto [k, f] = splitForLog(x);
  const f64 divisor = 2 + f, s = f / divisor, back = s * divisor;
  const f64 sLow = (((f - back) - productError(s, divisor, back)) - s * ((2 - divisor) + f)) / divisor;
  const f64 z = s * s, cube = z * s, cubeLow = productError(z, s, cube) + productError(s, s, z) * s;
  const f64 third = kTwoThirds * cube;
  const f64 thirdLow = productError(kTwoThirds, cube, third) + (kTwoThirds * cubeLow + kTwoThirdsLow * cube);
  const f64 series = 2 * s + third, whole = k * kLn2High, sum = whole + series;
  const f64 small = sumError(whole, series, sum) + sumError(2 * s, third, series) + thirdLow + 2 * sLow / (1 - z);
  const f64 low = (small + k * kLn2Low) + cube * z * logTail(z), high = sum + low;
  return {high, (sum - high) + low};
}

// An angle as turns × π/2 + high + low, with |high| about π/4 at most.
struct Reduced {
  i32 turns;
  f64 high, low;
};

// Payne and Hanek's reduction: multiplies x by 2/π in base 2^24, keeping only the columns around the point.
ISOBIT_HD inline __attribute__((noinline)) Reduced reduceLargeAngle(f64 x) {
  const f64 q = ::floor((exponentOf(x) - 52) / 24);
  const f64 whole = x * twoTo(-24 * q);
  const f64 above0 = ::floor(whole * 0x1p-24), above1 = ::floor(above0 * 0x1p-24), x3 = ::floor(above1 * 0x1p-24);
  const f64 x0 = whole - above0 * 0x1p24, x1 = above0 - above1 * 0x1p24, x2 = above1 - x3 * 0x1p24;
  f64 carry = 0, high = 0, low = 0, digit = 0;
  for (i32 column = 8; column >= 0; column--) {
    const i32 j = i32(q) + column - 1;
    const f64 sum = carry + x0 * twoOverPiDigit(j) + x1 * twoOverPiDigit(j + 1) + x2 * twoOverPiDigit(j + 2) +
                    x3 * twoOverPiDigit(j + 3);
    carry = nearest(sum * 0x1p-24);
    digit = sum - carry * 0x1p24;
    if (column == 0) break;
    const f64 total = digit + high;
    low = (low + sumError(digit, high, total)) * 0x1p-24;
    high = total * 0x1p-24;
  }
  const f64 r = high * kHalfPi;
  return {i32(digit), r, productError(high, kHalfPi, r) + (high * kHalfPiLow + low * kHalfPi)};
}

// For a finite x >= 0. Cody and Waite's reduction while its products are exact.
ISOBIT_HD inline Reduced reduceAngle(f64 x) {
  if (x > 0x1p20) return reduceLargeAngle(x);
  const f64 k = nearest(x * kTwoOverPi);
  const f64 a = x - k * kHalfPi1, b = -k * kHalfPi2, c = -k * kHalfPi3, ab = a + b, r = ab + c;
  return {i32(k), r, (sumError(a, b, ab) + sumError(ab, c, r)) - k * kHalfPi4};
}

ISOBIT_HD inline f64 sinReduced(f64 r, f64 low) {
  const f64 z = r * r;
  return r + (r * z * sinTail(z) + low * (1 - 0.5 * z));
}
ISOBIT_HD inline f64 cosReduced(f64 r, f64 low) {
  const f64 z = r * r, head = 1 - 0.5 * z;
  return head + (((1 - head) - 0.5 * z) + (z * z * cosTail(z) - r * low));
}
// sin(x + quarterTurns × π/2) for x >= 0.
ISOBIT_HD inline f64 sinTurned(f64 x, i32 quarterTurns) {
  if (!(x < infinity())) return notANumber();
  const Reduced a = reduceAngle(x);
  const i32 turns = a.turns + quarterTurns;
  const f64 value = turns & 1 ? cosReduced(a.high, a.low) : sinReduced(a.high, a.low);
  return turns & 2 ? -value : value;
}

// eighths × π/4 + atan(t) for |t| <= 1/2.
ISOBIT_HD inline f64 atanFrom(f64 eighths, f64 t) {
  const f64 z = t * t;
  return eighths * (0.5 * kHalfPi) + (t + (t * z * atanTail(z) + eighths * (0.5 * kHalfPiLow)));
}

// quarters × π/2 + 2 × sign × asin(√z) for z in [0, 1/4], with the square root's rounding put back.
ISOBIT_HD inline f64 asinOfRoot(f64 quarters, f64 sign, f64 z) {
  const f64 s = ::sqrt(z), square = s * s;
  const f64 sLow = z > 0 ? ((z - square) - productError(s, s, square)) / (2 * s) : 0.0;
  const f64 base = quarters * kHalfPi, lead = 2 * sign * s, head = base + lead;
  return head + (sumError(base, lead, head) + quarters * kHalfPiLow + 2 * sign * (s * z * asinTail(z) + sLow));
}

// erfc(x) for x >= 1/2.
ISOBIT_HD inline f64 erfcPositive(f64 x) {
  const f64 square = x * x;
  if (square > 746) return 0;
  const f64 scaled = x < 2 ? erfcNear(x - 1.25) : erfcFar(1 / x - 0.25) / x;
  return expWide(-square, -productError(x, x, square)) * scaled;
}

}  // namespace detail

// Branch-free.
ISOBIT_HD inline f64 exp(f64 x) {
  const f64 floored = x < -746 ? -746.0 : x;
  return detail::expWide(floored > 710 ? 710.0 : floored, 0);
}

ISOBIT_HD inline f64 expm1(f64 x) {
  using namespace detail;
  if (x == 0) return x;
  if (!(magnitude(x) < 36)) return exp(x) - 1;
  const f64 k = nearest(x * kLog2E);
  const f64 r = x - k * kLn2High, rLow = -k * kLn2Low, t = r + rLow;
  const f64 base = 1 - twoTo(-k), head = base + r;
  return (head + ((sumError(base, r, head) + rLow) + t * t * expTail(t))) * twoTo(k);
}

// Branch-free.
ISOBIT_HD inline f64 log(f64 x) {
  using namespace detail;
  const f64 value = logPlus(x, 0), special = x == 0 ? -infinity() : x > 0 ? x : notANumber();
  return ((x > 0) & (x < infinity())) ? value : special;
}

ISOBIT_HD inline f64 log1p(f64 x) {
  using namespace detail;
  const f64 u = 1 + x;
  if (u == 1) return x;
  if (!(u > 0 && u < infinity())) return log(u);
  return logPlus(u, sumError(1, x, u) / u);
}

// Special cases are C's: pow(1, NaN) and pow(-1, ±∞) are 1.
ISOBIT_HD inline f64 pow(f64 x, f64 y) {
  using namespace detail;
  if (y == 0 || x == 1) return 1;
  if (x != x || y != y) return notANumber();
  const f64 a = magnitude(x);
  const bool integer = ::floor(y) == y, odd = integer && ::floor(0.5 * y) != 0.5 * y;
  const f64 sign = odd && isNegative(x) ? -1.0 : 1.0, extreme = (a > 1) == (y > 0) ? infinity() : 0.0;
  if (a == 0 || a == infinity()) return sign * extreme;
  if (x < 0 && !integer) return notANumber();
  if (a == 1) return sign;
  const Wide logarithm = logWide(a);
  const f64 product = y * logarithm.high;
  if (magnitude(product) > 746) return sign * extreme;
  return sign * expWide(product, productError(y, logarithm.high, product) + y * logarithm.low);
}

ISOBIT_HD inline f64 sin(f64 x) { return detail::withSignOf(detail::sinTurned(detail::magnitude(x), 0), x); }
ISOBIT_HD inline f64 cos(f64 x) { return detail::sinTurned(detail::magnitude(x), 1); }

ISOBIT_HD inline f64 tan(f64 x) {
  using namespace detail;
  if (!(magnitude(x) < infinity())) return notANumber();
  const Reduced a = reduceAngle(magnitude(x));
  const f64 s = sinReduced(a.high, a.low), c = cosReduced(a.high, a.low);
  return withSignOf(a.turns & 1 ? -c / s : s / c, x);
}

ISOBIT_HD inline f64 asin(f64 x) {
  using namespace detail;
  const f64 a = magnitude(x), z = a * a;
  if (!(a <= 1)) return notANumber();
  return withSignOf(a <= 0.5 ? a + a * z * asinTail(z) : asinOfRoot(1, -1, 0.5 * (1 - a)), x);
}

ISOBIT_HD inline f64 acos(f64 x) {
  using namespace detail;
  const f64 a = magnitude(x), z = a * a;
  if (!(a <= 1)) return notANumber();
  if (a <= 0.5) return kHalfPi - (x + (x * z * asinTail(z) - kHalfPiLow));
  return asinOfRoot(x > 0 ? 0.0 : 2.0, x > 0 ? 1.0 : -1.0, 0.5 * (1 - a));
}

ISOBIT_HD inline f64 atan2(f64 y, f64 x) {
  using namespace detail;
  if (x != x || y != y) return notANumber();
  const f64 a = magnitude(y), b = magnitude(x);
  f64 eighths = 0, t = 0;
  if (a == b) {
    eighths = a == 0 ? 0 : 1;
  } else if (a + a <= b && a < b) {
    t = a / b;
  } else if (b + b <= a && b < a) {
    eighths = 2;
    t = -b / a;
  } else {
    const f64 shrink = a > 1 ? 0.25 : 1.0;  // keeps the sum finite
    eighths = 1;
    t = (shrink * a - shrink * b) / (shrink * a + shrink * b);
  }
  return withSignOf(isNegative(x) ? atanFrom(4 - eighths, -t) : atanFrom(eighths, t), y);
}

ISOBIT_HD inline f64 atan(f64 x) { return atan2(x, 1); }

ISOBIT_HD inline f64 erf(f64 x) {
  using namespace detail;
  if (x != x) return notANumber();
  const f64 a = magnitude(x);
  return withSignOf(a < 1 ? a + a * erfTail(a * a) : a > 6 ? 1.0 : 1 - erfcPositive(a), x);
}

ISOBIT_HD inline f64 erfc(f64 x) {
  using namespace detail;
  if (x != x) return notANumber();
  if (x >= 0.5) return erfcPositive(x);
  return x > -1 ? 1 - (x + x * erfTail(x * x)) : 2 - erfcPositive(-x);
}

ISOBIT_HD inline f64 cbrt(f64 x) {
  using namespace detail;
  const f64 a = magnitude(x);
  if (a == 0 || !(a < infinity())) return x;
  const bool tiny = a < 0x1p-1022;
  const f64 normal = a * (tiny ? 0x1p54 : 1.0), exponent = exponentOf(normal), k = ::floor(exponent / 3);
  const f64 m = significandOf(normal) * twoTo(exponent - 3 * k);
  f64 y = cbrtGuess(m);
  y = (2 * y + m / (y * y)) / 3;
  y = (2 * y + m / (y * y)) / 3;
  // With 17 bits the cube is exact, and the binomial series supplies the rest.
  y = nearest(y * 65536) / 65536;
  const f64 cube = y * y * y, d = (m - cube) / cube / 3;
  return withSignOf((y + y * d * (1 - d * (1 - d * 5 / 3))) * twoTo(k - (tiny ? 18 : 0)), x);
}

// Float32 throughout and branch-free, for loops over pixels.
ISOBIT_HD inline f32 expf(f32 x) {
  using namespace detail;
  const f32 floored = x < -105.0f ? -105.0f : x, clamped = floored > 89.0f ? 89.0f : floored;
  const f32 shifted = clamped * f32(kLog2E) + 0x1.8p23f, k = shifted - 0x1.8p23f;
  const f32 r = (clamped - k * kLn2HighF) - k * kLn2LowF;
  const f32 y = 1.0f + (r + r * r * expTailF(r));
  const u32 biased = bitCast<u32>(shifted) - 0x4b400000u + 254, half = biased >> 1;
  return y * bitCast<f32>(half << 23 & 0x7f800000u) * bitCast<f32>((biased - half) << 23 & 0x7f800000u);
}

// Float32 throughout and branch-free, for loops over pixels.
ISOBIT_HD inline f32 logf(f32 x) {
  using namespace detail;
  const bool tiny = x < 0x1p-126f;
  const u32 rootHalf = 0x3f3504f4u, offset = bitCast<u32>(x * (tiny ? 0x1p24f : 1.0f)) - rootHalf;
  const f32 k = f32(i32(offset) >> 23) - (tiny ? 24.0f : 0.0f);
  const f32 f = bitCast<f32>((offset & 0x7fffffu) + rootHalf) - 1.0f, z = f * f;
  const f32 value = k * kLn2HighF + (f + ((z * f * logTailF(f) + k * kLn2LowF) - 0.5f * z));
  const f32 inf = bitCast<f32>(0x7f800000u), special = x == 0 ? -inf : x > 0 ? x : bitCast<f32>(0x7fc00000u);
  return ((x > 0) & (x < inf)) ? value : special;
}

}  // namespace isobit::math
