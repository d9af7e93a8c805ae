// One pattern for NaNs, the checks of index arrays, and the CPU's scan and sort. CUDA's are in
// sidecar/cuda/core/primitives.cu.
#include "core/primitives.hpp"

#include "core/launch.hpp"

namespace isobit {

template <class Bits>
static void unify(Span<Bits> numbers, Bits infinity, Bits quiet) {
  parallelFor(
      numbers.size,
      ISOBIT_KERNEL(Index i) { numbers[i] = Bits(numbers[i] << 1) > Bits(infinity << 1) ? quiet : numbers[i]; },
      1 << 16);
}

void unifyNans(Span<u32> numbers) { unify<u32>(numbers, 0x7f800000, 0x7fc00000); }
void unifyNans(Span<u64> numbers) { unify<u64>(numbers, 0x7ff0000000000000, 0x7ff8000000000000); }

void requireWithin(Span<const i32> indices, i64 low, i64 end, const char* what) {
  require(orderedSum<i32>(
              indices.size, ISOBIT_KERNEL(Index i) { return i32(indices[i] < low || indices[i] >= end); }) == 0,
          what);
}

void requireOffsets(Span<const i32> offsets, Index total, const char* what) {
  const i32 faults = orderedSum<i32>(
      offsets.size, ISOBIT_KERNEL(Index i) {
        return i32((i == 0 ? offsets[0] != 0 : offsets[i] < offsets[i - 1]) ||
                   (i + 1 == offsets.size && offsets[i] != total));
      });
  require(offsets.size > 0 && faults == 0, what);
}

#ifndef __CUDACC__

// One thread: a scan runs at the speed of memory.
i32 exclusiveScan(Span<i32> counts) {
  i64 total = 0;
  for (Index i = 0; i < counts.size; ++i) {
    const i32 count = counts[i];
    counts[i] = i32(total);
    total += count;
  }
  if (total < 0 || total > INT32_MAX) throw DeviceError("out of memory: more than 2^31 items");
  return i32(total);
}

// Least significant digit first. Each thread counts, then scatters, its own part of the input.
void sortPairs(Span<u64> keys, Span<i32> values, int keyBits) {
  require(keys.size == values.size && keyBits >= 0 && keyBits <= 64, "sort: bad sizes");
  const Index count = keys.size;
  if (count < 2 || keyBits == 0) return;
  const int passes = divideUp(keyBits, count < 4096 ? 8 : 11);
  const int digitBits = divideUp(keyBits, passes);
  const Index digits = Index(1) << digitBits;
  const Index parts = lesser<Index>(device::workerCount(), divideUp(count, 32768));
  const Index partSize = divideUp(count, parts);
  const Buffer<u64> spareKeys(count);
  const Buffer<i32> spareValues(count), table(parts * digits);
  Span<u64> from = keys, to = spareKeys.span();
  Span<i32> fromValues = values, toValues = spareValues.span();

  for (int shift = 0; shift < keyBits; shift += digitBits) {
    const u32 mask = (1u << lesser(digitBits, keyBits - shift)) - 1;
    const Span<i32> places = zeroed(table.span());
    const auto eachKey = [&](auto visit) {
      parallelFor(
          parts,
          [=](Index part) {
            i32* const mine = &places[part * digits];
            for (Index i = part * partSize, end = lesser(count, i + partSize); i < end; ++i)
              visit(i, mine[u32(from[i] >> shift) & mask]);
          },
          1);
    };
    eachKey([](Index, i32& seen) { ++seen; });
    i32 next = 0;
    bool allAlike = false;
    for (Index digit = 0; digit < digits; ++digit) {
      const i32 start = next;
      for (Index part = 0; part < parts; ++part) {
        const i32 seen = places[part * digits + digit];
        places[part * digits + digit] = next;
        next += seen;
      }
      allAlike |= next - start == count;
    }
    if (allAlike) continue;
    eachKey([=](Index i, i32& place) {
      const i32 at = place++;
      to[at] = from[i];
      toValues[at] = fromValues[i];
    });
    std::swap(from, to);
    std::swap(fromValues, toValues);
  }
  if (from.data == keys.data) return;
  device::copy(keys.data, from.data, count * sizeof(u64));
  device::copy(values.data, fromValues.data, count * sizeof(i32));
}

#endif

}  // namespace isobit
