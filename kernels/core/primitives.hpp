// Scans, sorts, one pattern for NaNs and checks of index arrays, for engines to build on.
#pragma once

#include "core/device.hpp"

namespace isobit {

// Replaces counts with the sums of those before them, and gives the total, which must fit in an i32.
// Pass one more element than there are items, holding 0, to get offsets that end with the total.
i32 exclusiveScan(Span<i32> counts);

// Sorts both arrays by the low `keyBits` bits of the keys. Stable.
void sortPairs(Span<u64> keys, Span<i32> values, int keyBits = 64);

// Keys that sort as the numbers do.
ISOBIT_HD inline u32 sortKey(f32 value) {
  const u32 bits = bitCast<u32>(value);
  return bits >> 31 ? ~bits : bits | 1u << 31;
}
ISOBIT_HD inline u64 sortKey(f64 value) {
  const u64 bits = bitCast<u64>(value);
  return bits >> 63 ? ~bits : bits | u64(1) << 63;
}

// Gives every NaN among the bits of float32 or float64 numbers one pattern. Hardware differs in the sign and payload of
// those it makes, so no engine may depend on either.
void unifyNans(Span<u32> numbers);
void unifyNans(Span<u64> numbers);

// Indices come from the client, so an engine checks them before it follows them. Both throw RequestError(what).
void requireWithin(Span<const i32> indices, i64 low, i64 end, const char* what);
// Offsets start at 0, never fall, and end at `total`.
void requireOffsets(Span<const i32> offsets, Index total, const char* what);

}  // namespace isobit
