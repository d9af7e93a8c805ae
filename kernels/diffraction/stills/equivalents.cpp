// Sorts the reflections of stills into runs of equivalents.
#include "calls/diffraction/merging/stills.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "core/vec3.hpp"

namespace isobit::diffraction {
namespace {

using Indices = Vector3<i32>;
constexpr i32 INDEX_BITS = 13, LARGEST_INDEX = (1 << (INDEX_BITS - 1)) - 1, MOST_ROTATIONS = 24;

template <class Integer>
ISOBIT_HD Indices bounded(const Integer* values) {
  const auto one = [&](int i) { return i32(clamp<i64>(values[i], -LARGEST_INDEX, LARGEST_INDEX)); };
  return {one(0), one(1), one(2)};
}

template <class Integer>
ISOBIT_HD Matrix3<i32> boundedMatrix(const Integer* values) {
  return {bounded(values), bounded(values + 3), bounded(values + 6)};
}

// The same for a reflection and its Friedel mate.
ISOBIT_HD u64 keyOfPair(Indices h) {
  const i64 packed = (i64(h.x) * (1 << INDEX_BITS) + h.y) * (1 << INDEX_BITS) + h.z;
  return u64(packed < 0 ? -packed : packed) & ((u64(1) << 3 * INDEX_BITS) - 1);
}

void groupStills(const calls::StillsGroup& call) {
  const auto hkl = call.hkl(), first = call.first();
  const Index count = hkl.size / 3;
  require(hkl.size % 3 == 0 && count < INT32_MAX, "the indices are not triples");
  requireOffsets(first, count, "the stills' reflections are not in order");
  const auto changes = call.changes(9 * i64(first.size - 1));
  const i32 order = i32(call.rotations.size());
  require(order <= MOST_ROTATIONS, "there are too many rotations");
  Tuple<Matrix3<i32>, MOST_ROTATIONS> rotations{};
  for (i32 i = 0; i < order; ++i) rotations[i] = boundedMatrix(call.rotations[i].values);

  const auto changed = call.makeChanged(hkl.size), run = call.makeRun(count), rows = call.makeOrder(count);
  const Buffer<u64> keyBuffer(count);
  const Span<u64> keys = keyBuffer.span();
  forEachTeam(
      first.size - 1, 0, ISOBIT_KERNEL(Team & team, Index crystal) {
        const Matrix3<i32> change = boundedMatrix(&changes[9 * crystal]);
        team.forEach(first[crystal + 1] - first[crystal], [&](i32 offset) {
          const Index row = Index(first[crystal]) + offset;
          (change * bounded(&hkl[3 * row])).store(&changed[3 * row]);
          const Indices h = bounded(&changed[3 * row]);
          u64 key = keyOfPair(h);
          for (i32 i = 0; i < order; ++i) key = greater(key, keyOfPair(rotations[i] * h));
          keys[row] = key;
          rows[row] = i32(row);
        });
      });
  sortPairs(keys, rows, 3 * INDEX_BITS);

  const Buffer<i32> numberBuffer(count + 1);
  const Span<i32> numbers = numberBuffer.span();
  parallelFor(
      count + 1, ISOBIT_KERNEL(Index i) { numbers[i] = i < count && (i == 0 || keys[i] != keys[i - 1]); });
  const auto runs = call.makeRuns(i64(exclusiveScan(numbers)) + 1);
  parallelFor(
      count + 1, ISOBIT_KERNEL(Index i) {
        if (i == count || numbers[i + 1] > numbers[i]) runs[numbers[i]] = i32(i);
        if (i < count) run[rows[i]] = numbers[i + 1] - 1;
      });
}
ISOBIT_ENGINE(groupStills);

}  // namespace
}  // namespace isobit::diffraction
