// A few items at once, for arithmetic that a short or branching loop would keep scalar: a SIMD vector of float32 on a
// CPU, and one item on a card, whose threads are the lanes.
#pragma once

#include "core/portable.hpp"

namespace isobit {

#ifdef __CUDACC__
constexpr int LANES = 1;
#else
constexpr int LANES = 4;
#endif

// Goes before a loop of few rounds, where unrolling would cost more than the loop.
#if defined(__CUDACC__)
#define ISOBIT_PLAIN_LOOP _Pragma("unroll 1")
#elif defined(__clang__)
#define ISOBIT_PLAIN_LOOP _Pragma("clang loop unroll(disable) vectorize(disable)")
#else
#define ISOBIT_PLAIN_LOOP
#endif

// body(lane) for each lane. It must be free of branches, and touch only its own lane's elements.
template <class Body>
ISOBIT_INLINE void forEachLane(Body body) {
#ifdef __wasm_simd128__
#pragma clang loop unroll(disable) vectorize(assume_safety) vectorize_width(LANES)
#endif
  for (int lane = 0; lane < LANES; ++lane) body(lane);
}

}  // namespace isobit
