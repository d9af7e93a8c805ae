// Counting bits. Those of <bit> compile for CUDA without a warning, and give wrong answers there.
#pragma once

#include "core/portable.hpp"

namespace isobit::images {

#ifdef __CUDA_ARCH__
__device__ inline i32 countBits(u32 bits) { return __popc(bits); }
__device__ inline i32 lowestBit(u32 bits) { return __ffs(int(bits)) - 1; }
__device__ inline i32 lowestBit(u64 bits) { return __ffsll(static_cast<long long>(bits)) - 1; }
__device__ inline i32 highestBit(u32 bits) { return 31 - __clz(int(bits)); }
#else
ISOBIT_HD inline i32 countBits(u32 bits) { return __builtin_popcount(bits); }
// The place of a set bit, of which there must be one.
ISOBIT_HD inline i32 lowestBit(u32 bits) { return __builtin_ctz(bits); }
ISOBIT_HD inline i32 lowestBit(u64 bits) { return __builtin_ctzll(bits); }
ISOBIT_HD inline i32 highestBit(u32 bits) { return 31 - __builtin_clz(bits); }
#endif

}  // namespace isobit::images
