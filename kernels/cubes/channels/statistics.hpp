// The moments of a sample of tiles in each channel of a segment, and their order statistics. They are few, and what is
// decided from them is a chain of small steps, so the engines of this folder work on the host. NaN is no data.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "calls/cubes/background.hpp"
#include "cubes/box.hpp"

namespace isobit::cubes::channels {

using Values = std::vector<f32>;
using Table = std::vector<Values>;

// A value for each of 0, 1, … count − 1.
template <class ValueAt>
auto listOf(std::size_t count, ValueAt valueAt) {
  std::vector<decltype(valueAt(0))> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = valueAt(i32(i));
  return values;
}

inline Values known(Values values) {
  std::size_t count = 0;
  for (const f32 value : values) {
    values[count] = value;
    count += value == value;
  }
  values.resize(count);
  return values;
}

// The element at that share of the sorted values that are known; NaN if there are none. It is never −0, so it does not
// depend on how equal values are ordered.
inline f32 quantile(const Values& values, f64 share) {
  Values kept = known(values), other(kept.size());
  if (kept.empty()) return blank();
  // Hoare's selection, which copies the side that it keeps, as that takes no branches.
  for (std::size_t count = kept.size(), rank = lesser(count - 1, std::size_t(share * f64(count)));; kept.swap(other)) {
    const f32 pivot = kept[rank];
    u32 below = 0, above = 0;
    for (std::size_t i = 0; i < count; ++i) {
      below += kept[i] < pivot;
      above += kept[i] > pivot;
    }
    if (rank >= below && rank < count - above) return pivot + 0.0f;
    const f32 side = rank < below ? -1 : 1;
    if (rank >= below) rank -= count - above;
    std::size_t next = 0;
    for (std::size_t i = 0; i < count; ++i) {
      other[next] = kept[i];
      next += side * kept[i] > side * pivot;
    }
    count = next;
  }
}

inline f32 median(const Values& values) { return quantile(values, 0.5); }

inline void addScaled(Values& sums, const Values& values, f32 factor) {
  f32* __restrict const to = sums.data();
  const f32* __restrict const from = values.data();
  for (std::size_t i = 0, count = sums.size(); i < count; ++i) to[i] += factor * from[i];
}

// The sample is some bands of rows, each cut into this many regions.
constexpr i32 REGIONS_ACROSS = 4;

struct Tiles {
  // For each channel, a value for each tile.
  Table means, variances;
  // The tiles of each region.
  std::vector<std::vector<i32>> regions;

  // The moments are those of cubes.tileMoments, for one band after another.
  explicit Tiles(const calls::TileSample& call) : regions(call.bands * REGIONS_ACROSS) {
    const Index across = Index(call.across), depth = Index(call.channels);
    const Values moments = toHost(call.moments(2 * call.across * call.rows * call.bands * call.channels));
    const Index perBand = across * Index(call.rows), count = perBand * Index(call.bands);
    means = variances = Table(depth, Values(count));
    const f32* from = moments.data();
    for (Index first = 0; first < count; first += perBand)
      for (Index z = 0; z < depth; ++z)
        for (Index tile = first; tile < first + perBand; ++tile, from += 2) {
          means[z][tile] = from[0];
          variances[z][tile] = from[1];
        }
    for (i32 tile = 0; tile < count; ++tile)
      regions[REGIONS_ACROSS * (tile / perBand) + REGIONS_ACROSS * (tile % across) / across].push_back(tile);
  }
};

inline void sendValues(Span<f32> output, const Values& values) {
  device::upload(output.data, values.data(), values.size() * sizeof(f32));
}

}  // namespace isobit::cubes::channels
