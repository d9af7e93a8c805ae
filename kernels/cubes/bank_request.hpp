// From the parameters of a call to a filter bank that can run.
#pragma once

#include <algorithm>

#include "cubes/bank.hpp"

namespace isobit::cubes {

// A call's bank, checked so that every tap of every voxel is within its arrays.
struct BankRequest {
  Bank bank{};
  std::vector<Group> groups;
  std::vector<Filter> filters;
  i64 outputs = 0;

  explicit BankRequest(const calls::FilterBank& call) {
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

  void run() { run(groups); }
  void run(const std::vector<Group>& chosen) {
    if (outputs == 0) return;
    const Buffer<Filter> onDevice(filters);
    bank.filters = onDevice.span().data;
    runBank(bank, chosen);
  }
};

}  // namespace isobit::cubes
