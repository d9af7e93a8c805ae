// Scan and sort on the card, by CUB. Both are exact, so any algorithm gives the CPU's bits.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

#include "core/launch.hpp"
#include "core/primitives.hpp"

namespace isobit {
namespace {

// CUB is called twice: first with no memory, to learn how much it needs.
template <class Algorithm>
void withWorkArea(Algorithm algorithm) {
  std::size_t bytes = 0;
  device::check(algorithm(nullptr, bytes));
  const Buffer<u8> area(bytes);
  device::check(algorithm(area.span().data, bytes));
}

}  // namespace

i32 exclusiveScan(Span<i32> counts) {
  if (counts.size == 0) return 0;
  const i64 total = orderedSum<i64>(
      counts.size, ISOBIT_KERNEL(Index i) { return i64(counts[i]); });
  if (total < 0 || total > INT32_MAX || counts.size > INT32_MAX)
    throw DeviceError("out of memory: more than 2^31 items");
  withWorkArea([&](void* area, std::size_t& bytes) {
    return cub::DeviceScan::ExclusiveSum(area, bytes, counts.data, counts.data, int(counts.size), device::stream());
  });
  return i32(total);
}

void sortPairs(Span<u64> keys, Span<i32> values, int keyBits) {
  require(keys.size == values.size && keys.size <= INT32_MAX && keyBits >= 0 && keyBits <= 64, "sort: bad sizes");
  if (keys.size < 2 || keyBits == 0) return;
  const Buffer<u64> spareKeys(keys.size);
  const Buffer<i32> spareValues(keys.size);
  cub::DoubleBuffer<u64> bothKeys(keys.data, spareKeys.span().data);
  cub::DoubleBuffer<i32> bothValues(values.data, spareValues.span().data);
  withWorkArea([&](void* area, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(area, bytes, bothKeys, bothValues, int(keys.size), 0, keyBits,
                                           device::stream());
  });
  if (bothKeys.Current() == keys.data) return;
  device::copy(keys.data, bothKeys.Current(), keys.size * sizeof(u64));
  device::copy(values.data, bothValues.Current(), keys.size * sizeof(i32));
}

}  // namespace isobit
