// The noise of sums over a mask, allowing for its correlation on the sky and along the band. Float64.
#pragma once

#include "cubes/sources/masks.hpp"

namespace isobit::cubes {

using Numbers = std::vector<f64>;

// The variance of a weighted sum along an axis, of values with unit variance and these correlations at 0, 1, … apart.
inline f64 varianceOfSum(const Numbers& weights, const Numbers& correlations) {
  f64 total = 0;
  for (std::size_t lag = 0; lag < correlations.size(); ++lag) {
    f64 products = 0;
    for (std::size_t i = lag; i < weights.size(); ++i) products += weights[i] * weights[i - lag];
    total += (lag == 0 ? 1 : 2) * correlations[lag] * products;
  }
  return total;
}

// The factor by which correlation raises the variance of a long sum.
inline f64 sharedOver(const Numbers& correlations) {
  f64 total = -1;
  for (const f64 each : correlations) total += 2 * each;
  return total;
}

class MaskNoise {
 public:
  // The correlations on the scale of a mask, and the factor on its voxels' σ there.
  const Numbers sky, band;
  const f64 excess;

  explicit MaskNoise(const calls::MaskCorrelations& call)
      : sky(call.sky), band(call.band), excess(call.excess), reach_(i32(sky.size())), below_(2 * reach_ + 1) {
    require(!sky.empty() && !band.empty(), "the correlations are missing");
    for (i32 d = 1 - reach_; d < reach_; ++d) {
      const Sums last = below_[reach_ + d];
      below_[reach_ + d + 1] = {last.plain + sky[std::abs(d)], last.levered + d * sky[std::abs(d)]};
    }
  }

  // visit(i, j, weight) for the pairs of runs of one channel whose rows are correlated. The weight is that
  // correlation, doubled if the runs differ, as each pair comes once.
  template <class Visit>
  void forEachPair(const Runs& mask, Visit visit) const {
    for (std::size_t i = 0; i < mask.size(); ++i)
      for (std::size_t j = i; j < mask.size() && mask[j].z == mask[i].z && mask[j].y < mask[i].y + reach_; ++j)
        visit(i, j, (i == j ? 1 : 2) * sky[mask[j].y - mask[i].y]);
  }

  // The sum of the correlations along x of all pairs of a voxel of one run and one of another.
  f64 sharedBy(const Run& a, const Run& b) const {
    return ramp(b.end - a.first) + ramp(b.first - a.end) - ramp(b.end - a.end) - ramp(b.first - a.first);
  }

  // The same, with each pair weighted by the product of their distances along x from a centre.
  f64 momentOf(const Run& a, const Run& b, f64 centre) const {
    f64 moment = 0;
    for (i32 x = a.first; x < a.end; ++x) {
      const Sums &low = below(b.first - x), &high = below(b.end - x);
      moment += (x - centre) * ((x - centre) * (high.plain - low.plain) + high.levered - low.levered);
    }
    return moment;
  }

  // Of the sum over a mask that is not empty, for voxels of unit σ.
  f64 varianceOver(const Runs& mask) const {
    Numbers channels(mask.back().z - mask[0].z + 1);
    forEachPair(mask, [&](std::size_t i, std::size_t j, f64 weight) {
      channels[mask[i].z - mask[0].z] += weight * sharedBy(mask[i], mask[j]);
    });
    for (f64& each : channels) each = std::sqrt(greater(0.0, each));
    return square(excess) * varianceOfSum(channels, band);
  }

 private:
  // Over all distances d below a limit: of the correlation, and of d times it.
  struct Sums {
    f64 plain, levered;
  };

  const Sums& below(i32 limit) const { return below_[clamp(limit + reach_, 0, 2 * reach_)]; }
  // The correlations of all pairs of a voxel before x = 0 and one at or after x = −limit.
  f64 ramp(i32 limit) const { return limit * below(limit).plain - below(limit).levered; }

  i32 reach_;
  std::vector<Sums> below_;
};

}  // namespace isobit::cubes
