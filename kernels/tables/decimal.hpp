// Decimal numbers to float64, correctly rounded.
#pragma once

#include "core/math.hpp"

namespace isobit::decimal {

// A number is digits × 10^exponent. Digits past the nineteenth are dropped.
struct Digits {
  u64 digits;
  i32 exponent;
  bool dropped;
};

// The sum of two float64, which has twice their precision.
struct Wide {
  f64 high, low;
};

ISOBIT_HD inline Wide times(Wide a, f64 b) {
  const f64 high = a.high * b;
  return {high, math::detail::productError(a.high, b, high) + a.low * b};
}

ISOBIT_HD inline Wide over(Wide a, f64 b) {
  const f64 high = a.high / b, back = high * b;
  return {high, ((a.high - back) - math::detail::productError(high, b, back) + a.low) / b};
}

constexpr i32 GREATEST_EXACT_POWER = 22;
// Beyond it the low parts would underflow, or the products overflow.
constexpr i32 GREATEST_EXPONENT = 250;

ISOBIT_HD inline f64 exactPowerOfTen(i32 k) {
  static constexpr f64 POWERS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,  1e10, 1e11,
                                   1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
  return POWERS[k];
}

// False where the number is huge, tiny, or too near a tie to be sure.
ISOBIT_HD inline bool round(Digits number, f64& value) {
  const bool isFraction = number.exponent < 0;
  i32 left = isFraction ? -number.exponent : number.exponent;
  if (number.digits < u64(1) << 53 && left <= GREATEST_EXACT_POWER) {
    // One operation on two exact numbers rounds correctly (Clinger, 1990, doi:10.1145/93548.93557).
    const f64 whole = f64(i64(number.digits));
    value = isFraction ? whole / exactPowerOfTen(left) : whole * exactPowerOfTen(left);
    return true;
  }
  if (left > GREATEST_EXPONENT) return false;
  const f64 upper = f64(i64(number.digits >> 11)) * 2048, lower = f64(i32(number.digits & 2047));
  Wide wide{upper + lower, lower - ((upper + lower) - upper)};
  for (; left > 0; left -= GREATEST_EXACT_POWER) {
    const f64 power = exactPowerOfTen(lesser(left, GREATEST_EXACT_POWER));
    wide = isFraction ? over(wide, power) : times(wide, power);
  }
  // Twelve steps at most have each lost a few parts in 10^31.
  const f64 doubt = wide.high * (number.dropped ? 1.1e-18 : 1e-27);
  value = wide.high + (wide.low + doubt);
  return value == wide.high + (wide.low - doubt);
}

}  // namespace isobit::decimal
