// The engines that run the filter bank, which differ in what they keep of its results.
#include "cubes/bank.hpp"

#include <algorithm>

#include "calls/cubes.hpp"
#include "core/primitives.hpp"

namespace isobit::cubes {
namespace {

// A call's bank, checked so that every tap of every voxel is within its arrays.
struct Request {
  Bank bank{};
  std::vector<Group> groups;
  std::vector<Filter> filters;
  i64 outputs = 0;

  explicit Request(const calls::FilterBank& call) {
    const auto signal = call.signal(), precision = call.precision();
    const auto offsets = call.offsets();
    const auto weights = call.weights(2 * i64(offsets.size));
    require(precision.size == 0 || precision.size == signal.size, "the precision does not fit the signal");
    const Triple size = bank.size = tripleOf(call.size);
    const i64 corner = inRange(call.corner, 0, signal.size);
    bank.rowPitch = call.rowPitch, bank.planePitch = call.planePitch;
    bank.sources = precision.size ? 2 : 1;
    bank.source[0] = signal.data + corner, bank.source[1] = precision.size ? precision.data + corner : nullptr;
    bank.weights[0] = weights.data, bank.weights[1] = weights.data + offsets.size;
    bank.offsets = offsets.data;

    const auto tapsOf = [&](const calls::TapRange& taps, i64 most) -> Taps {
      const i64 first = inRange(taps.first, 0, offsets.size);
      return {i32(first), i32(inRange(taps.count, 1, lesser(most, offsets.size - first))), i32(taps.start)};
    };
    const auto steps = toHost(offsets);
    for (const calls::FilterGroup& item : call.groups) {
      Group group{tapsOf(item.gather, INT32_MAX), tapsOf(item.across, MAX_AXIS_TAPS), i32(filters.size()), 0, 0, 0};
      for (const calls::BankFilter& each : item.filters) {
        const Filter filter{
            tapsOf(each.taps, MAX_AXIS_TAPS), i32(each.step), f32(each.cut), each.sigma, each.bonus, Index(outputs)};
        group.before = greater(group.before, -filter.taps.start);
        group.after = greater(group.after, filter.taps.start + filter.taps.count - 1);
        outputs += volume({size.x, size.y, i32(divideUp(size.z, filter.step))});
        require(outputs <= PTRDIFF_MAX / 2 && volume(size) <= INT32_MAX, "the box is too large");
        filters.push_back(filter);
      }
      group.endFilter = i32(filters.size());
      const auto gathered = steps.begin() + group.gather.first;
      const auto [low, high] = std::minmax_element(gathered, gathered + group.gather.count);
      const i64 first = corner + group.across.start + *low - i64(group.before) * bank.planePitch,
                last = corner + group.across.start + *high + i64(size.z - 1 + group.after) * bank.planePitch +
                       i64(size.y - 1) * bank.rowPitch + size.x - 1 + group.across.count - 1;
      require(volume(size) == 0 || (first >= 0 && last + BANK_SLACK < signal.size), "a tap is outside the signal");
      groups.push_back(group);
    }
  }

  void run() {
    if (outputs == 0) return;
    const Buffer<Filter> onDevice(filters);
    bank.filters = onDevice.span().data;
    runBank(bank, groups);
  }
};

// Every filter's planes, one filter after another.
void filter(const calls::CubesFilter& call) {
  Request request(call);
  request.bank.filtered = call.makeFiltered(request.outputs).data;
  request.run();
}
ISOBIT_ENGINE(filter);

// The key of each voxel's highest score, ±√((value/sigma)² + bonus), among the filters that are beyond their cuts
// there.
void score(const calls::CubesScore& call) {
  Request request(call);
  const auto scores = call.makeScores(volume(request.bank.size));
  parallelFor(
      scores.size, ISOBIT_KERNEL(Index i) { scores[i] = 0; });
  request.bank.scores = scores.data;
  request.run();
}
ISOBIT_ENGINE(score);

// The values of cubes.filter that are beyond their filters' cuts, in order, with their places.
void findCandidates(const calls::CubesCandidates& call) {
  Request request(call);
  require(request.outputs <= INT32_MAX, "the box is too large");
  const Buffer<i32> counter(1);
  // If there are more than expected, the first pass has counted them.
  for (i64 room = request.outputs / 64;;) {
    const Buffer<u64> keyBuffer(room);
    const Buffer<i32> bitBuffer(room);
    request.bank.candidates = {keyBuffer.span(), bitBuffer.span().data, zeroed(counter.span()).data};
    request.run();
    const i32 count = toHost(counter.span())[0];
    if (count > room) {
      room = count;
      continue;
    }
    const auto keys = keyBuffer.span().slice(0, count);
    const auto bits = bitBuffer.span().slice(0, count), places = call.makePlaces(count);
    const auto values = call.makeValues(count);
    sortPairs(keys, bits, 31);
    return parallelFor(
        count, ISOBIT_KERNEL(Index i) { places[i] = i32(keys[i]), values[i] = bitCast<f32>(bits[i]); });
  }
}
ISOBIT_ENGINE(findCandidates);

// A plane of `values` stands for `step` planes of `present`.
Tuple<f64, 2> sumNegatives(Span<const f32> values, Span<const f32> present, i32 area, i32 step, f32 limit) {
  const Buffer<Tuple<f64, 2>> buffer(area ? values.size / area : 0);
  const Span<Tuple<f64, 2>> planes = buffer.span();
  forEachTeam(
      planes.size, 0, ISOBIT_KERNEL(Team & team, Index plane) {
        const f32 *const own = &values[plane * area], *const voxels = &present[plane * step * area];
        const auto counts = [=](i32 i) { return i32(own[i] < 0) & i32(own[i] > -limit) & i32(voxels[i] != 0); };
        const i32 count = team.total(area, counts);
        const f32 squares = team.sum(area, [=](i32 i) { return counts(i) ? square(own[i]) : 0.0f; });
        team.once([&] { planes[plane] = Tuple<f64, 2>{f64(count), f64(squares)}; });
      });
  return orderedSum<Tuple<f64, 2>>(
      planes.size, ISOBIT_KERNEL(Index plane) { return planes[plane]; });
}

// Of one filter's planes from `first`, the number and the sum of squares of the negative values, which emission does
// not reach, without those beyond four times their r.m.s. Only the voxels that are not zero in `present` count.
void negativeNoise(const calls::CubesNegativeNoise& call) {
  const Triple size = tripleOf(call.size);
  const auto filtered = call.filtered(), present = call.present();
  const i32 step = i32(call.step);
  require(present.size >= volume(size) && i64(size.x) * size.y <= INT32_MAX, "the box is not within what is present");
  const i32 area = size.x * size.y;
  const Index first = Index(inRange(call.first, 0, filtered.size));
  const auto values =
      filtered.slice(first, Index(inRange(i64(area) * divideUp(size.z, step), 0, filtered.size - first)));
  const auto rough = sumNegatives(values, present, area, step, 1e15f);
  const auto sums = sumNegatives(values, present, area, step, f32(4 * std::sqrt(rough[1] / greater(rough[0], 1.0))));
  call.setCount(sums[0]);
  call.setSquares(sums[1]);
}
ISOBIT_ENGINE(negativeNoise);

}  // namespace
}  // namespace isobit::cubes
