// An amount as integers, whose sums do not depend on their order. ts/neutrons/compiled/run/exact-sums.ts adds them up.
#pragma once

#include "core/portable.hpp"

namespace isobit {

// The amount is (high 2^32 + low) 2^(32 digit - 1054), to its leading 32 bits or more. The key holds the address in its
// lower half, and 1 + kind + 4 digit in its upper.
struct Digits {
  u64 key;
  i64 low, high;
};

constexpr u32 DIGIT_OF_NO_NUMBER = 64;

ISOBIT_INLINE Digits digitsOf(u32 address, u32 kind, f64 amount) {
  const u64 bits = bitCast<u64>(amount);
  const u32 exponent = u32(bits >> 52) & 0x7ff, digit = exponent == 0x7ff ? DIGIT_OF_NO_NUMBER : exponent / 32;
  const u64 key = u64(1 + kind + 4 * digit) << 32 | address;
  if (exponent == 0x7ff) return {key, 1, 0};
  const u64 piece = exponent == 0 ? 0 : (bits << 11 | u64{1} << 63) >> (32 - exponent % 32);
  const i64 sign = bits >> 63 ? -1 : 1;
  return {key, sign * i64(piece & 0xffffffff), sign * i64(piece >> 32)};
}

ISOBIT_INLINE u32 hashOf(u64 key) { return u32(key * 0x9E3779B97F4A7C15u >> 32); }

}  // namespace isobit
