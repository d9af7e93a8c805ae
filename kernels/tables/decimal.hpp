// Decimal numbers to float64, correctly rounded, and back.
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

ISOBIT_HD inline Wide timesPowerOfTen(Wide wide, i32 exponent) {
  for (i32 left = greater(exponent, -exponent); left > 0; left -= GREATEST_EXACT_POWER) {
    const f64 power = exactPowerOfTen(lesser(left, GREATEST_EXACT_POWER));
    wide = exponent < 0 ? over(wide, power) : times(wide, power);
  }
  return wide;
}

// False where the number is huge, tiny, or too near a tie to be sure.
ISOBIT_HD inline bool round(Digits number, f64& value) {
  const bool isFraction = number.exponent < 0;
  const i32 left = isFraction ? -number.exponent : number.exponent;
  if (number.digits < u64(1) << 53 && left <= GREATEST_EXACT_POWER) {
    // One operation on two exact numbers rounds correctly (Clinger, 1990, doi:10.1145/93548.93557).
    const f64 whole = f64(i64(number.digits));
    value = isFraction ? whole / exactPowerOfTen(left) : whole * exactPowerOfTen(left);
    return true;
  }
  if (left > GREATEST_EXPONENT) return false;
  const f64 upper = f64(i64(number.digits >> 11)) * 2048, lower = f64(i32(number.digits & 2047));
  Wide wide{upper + lower, lower - ((upper + lower) - upper)};
  wide = timesPowerOfTen(wide, number.exponent);
  // Twelve steps at most have each lost a few parts in 10^31.
  const f64 doubt = wide.high * (number.dropped ? 1.1e-18 : 1e-27);
  value = wide.high + (wide.low + doubt);
  return value == wide.high + (wide.low - doubt);
}

// The whole numbers from `low` to `high`, in units of `unit` = 10^places.
struct Interval {
  u64 low, high, unit;
  i32 places;

  // Takes a larger unit, if a multiple of that lies within.
  template <u64 FACTOR, i32 PLACES>
  ISOBIT_HD void coarsen() {
    const u64 least = (low + (FACTOR - 1)) / FACTOR, most = high / FACTOR;
    if (least <= most) *this = {least, most, unit * FACTOR, places + PLACES};
  }
};

// The fewest digits that read back as a positive, finite value, and of those the nearest. A decimal halfway between
// two float64, such as 1e23, is never chosen, so the digits also read back where ties are not rounded to even.
ISOBIT_HD inline Digits shortest(f64 value) {
  // Far from 1, a power of two keeps the low parts from underflowing and the products from overflowing.
  const f64 lift = value < 0x1p-600 ? 300 : value > 0x1p600 ? -300 : 0, lifted = value * math::detail::twoTo(lift);
  constexpr f64 LOG10_OF_2 = 0.30102999566398120;
  const i32 shift = 16 - i32(::floor((math::detail::exponentOf(lifted) - lift) * LOG10_OF_2));
  const Wide wide = timesPowerOfTen({lifted, 0}, shift);
  // From 10^16 to 2 × 10^17, so `high` is whole, and the neighbouring values are more than 1 away.
  const f64 high = wide.high * math::detail::twoTo(-lift), low = wide.low * math::detail::twoTo(-lift);

  constexpr u64 HIDDEN_BIT = u64(1) << 52;
  const u64 bits = bitCast<u64>(value), steps = bits < HIDDEN_BIT ? bits : bits % HIDDEN_BIT + HIDDEN_BIT;
  const f64 above = high / f64(i64(2 * steps)) * (1 - 1e-9);
  const f64 below = steps == HIDDEN_BIT && bits > HIDDEN_BIT ? above / 2 : above;
  const i64 whole = i64(high);
  Interval within{u64(whole - i64(::floor(below - low))), u64(whole + i64(::floor(low + above))), 1, 0};
  within.coarsen<10'000'000'000'000'000, 16>();
  within.coarsen<100'000'000, 8>();
  within.coarsen<10'000, 4>();
  within.coarsen<100, 2>();
  within.coarsen<10, 1>();
  if (within.low == within.high) return {within.low, within.places - shift, false};

  const u64 rounded = u64(whole + i64(::floor(low))), units = rounded / within.unit;
  const f64 excess = f64(i64(2 * (rounded - units * within.unit)) - i64(within.unit)) + 2 * (low - ::floor(low));
  const u64 nearest = units + (excess > 0 || (excess == 0 && units % 2 == 1));
  return {clamp(nearest, within.low, within.high), within.places - shift, false};
}

}  // namespace isobit::decimal
