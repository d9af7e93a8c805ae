// Floats that share their arithmetic: a SIMD vector on a CPU, and one float on a card. Each sees the same operations.
#pragma once

#include <math.h>

#include "core/portable.hpp"

namespace isobit::structure {

#ifdef __CUDACC__

using Floats = f32;
using Ints = i32;
ISOBIT_HD inline Floats gathered(const u8* table, Ints at) { return table[at]; }

#else

using Floats = f32 __attribute__((vector_size(16)));
using Ints = i32 __attribute__((vector_size(16)));
inline Floats gathered(const u8* table, Ints at) {
  return __builtin_convertvector((Ints{table[at[0]], table[at[1]], table[at[2]], table[at[3]]}), Floats);
}
#ifdef __wasm_simd128__
inline bool anyOf(Ints flags) { return __builtin_wasm_bitmask_i32x4(flags); }
inline Floats squareRoot(Floats x) { return __builtin_wasm_sqrt_f32x4(x); }
inline Floats atLeast(Floats x, f32 low) { return __builtin_wasm_pmax_f32x4(low - Floats{}, x); }
inline Floats atMost(Floats x, f32 high) { return __builtin_wasm_pmin_f32x4(high - Floats{}, x); }
#else
inline bool anyOf(Ints flags) { return (flags[0] | flags[1]) | (flags[2] | flags[3]); }
inline Floats squareRoot(Floats x) { return Floats{::sqrtf(x[0]), ::sqrtf(x[1]), ::sqrtf(x[2]), ::sqrtf(x[3])}; }
inline Floats atLeast(Floats x, f32 low) { return low < x ? x : low - Floats{}; }
inline Floats atMost(Floats x, f32 high) { return x < high ? x : high - Floats{}; }
#endif
using Bits = u32 __attribute__((vector_size(16)));
inline Floats timesTwoTo(Floats x, Floats biased) { return Floats(Bits(x) + (Bits(biased) << 23)); }

#endif

constexpr int FLOATS = sizeof(Floats) / sizeof(f32);

ISOBIT_HD inline bool anyOf(bool flag) { return flag; }
ISOBIT_HD inline f32 squareRoot(f32 x) { return ::sqrtf(x); }
// A NaN gives the limit.
ISOBIT_HD inline f32 atLeast(f32 x, f32 low) { return low < x ? x : low; }
ISOBIT_HD inline f32 atMost(f32 x, f32 high) { return x < high ? x : high; }
// x·2^k, where the low bits of `biased` hold k.
ISOBIT_HD inline f32 timesTwoTo(f32 x, f32 biased) {
  return bitCast<f32>(bitCast<u32>(x) + (bitCast<u32>(biased) << 23));
}

ISOBIT_HD inline Floats loadFloats(const f32* from) {
#ifdef __CUDACC__
  return *from;
#else
  Floats values;
  memcpy(&values, from, sizeof values);
  return values;
#endif
}

ISOBIT_HD inline void storeFloats(f32* to, Floats values) {
#ifdef __CUDACC__
  *to = values;
#else
  memcpy(to, &values, sizeof values);
#endif
}

// of(i) for each i below FLOATS.
template <class Of>
ISOBIT_INLINE Floats floatsOf(Of of) {
#ifdef __CUDACC__
  return of(0);
#else
  return Floats{of(0), of(1), of(2), of(3)};
#endif
}

// The nearest integers within ±`most`, which is below 2²², for f32 or Floats.
template <class T>
ISOBIT_HD inline auto nearestInts(T x, f32 most) {
  using Whole = std::conditional_t<sizeof(T) == sizeof(f32), i32, Ints>;
  return bitCast<Whole>(atMost(atLeast(x, -most), most) + 0x1.8p23f) - 0x4b400000;
}

// The nearest whole numbers, below 2²².
template <class T>
ISOBIT_HD inline T nearestWhole(T x) {
  return (x + 0x1.8p23f) - 0x1.8p23f;
}

constexpr f32 LOG2_E = 1.44269504f;

// 2^x to 4 parts in a million, for f32 or Floats below 127. It stops falling at 2^−60, well above the subnormals.
template <class T>
ISOBIT_HD inline T twoTo(T exponent) {
  const T x = atLeast(exponent, -60.0f), biased = x + 0x1.8p23f, f = x - (biased - 0x1.8p23f);
  return timesTwoTo(1.0f + f * (0.6931242f + f * (0.24022349f + f * (0.055906425f + f * 0.009671013f))), biased);
}

// ln x to about 1e-7, for f32 or Floats. It stops falling at x = 1e-30.
template <class T>
ISOBIT_INLINE T logOf(T x) {
  using Whole = decltype(nearestInts(x, 0));
  constexpr i32 ROOT_HALF = 0x3f3504f4;
  const Whole offset = bitCast<Whole>(atLeast(x, 1e-30f)) - ROOT_HALF;
  const T twos = bitCast<T>((offset >> 23) + 0x4b400000) - 0x1.8p23f,
          rest = bitCast<T>((offset & 0x7fffff) + ROOT_HALF);
  const T s = (rest - 1.0f) / (rest + 1.0f), s2 = s * s;
  return twos * 0.69314718f + s * (2.0f + s2 * (2.0f / 3 + s2 * (2.0f / 5 + s2 * (2.0f / 7 + s2 * (2.0f / 9)))));
}

}  // namespace isobit::structure
