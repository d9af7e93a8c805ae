// The centre of a faint source, under a Gaussian window that follows it, after SExtractor's windowed positions. A plain
// centroid gives the noise at a mask's rim the longest lever, and scatters several times as much. Float64.
#pragma once

#include "core/math.hpp"
#include "cubes/sources/mask_noise.hpp"

namespace isobit::cubes {

struct Centre {
  Vec3 place, errors;
};

class WindowedCentre {
 public:
  // `usage` has, for each channel, how many times its noise enters a sum.
  WindowedCentre(const Block& block, const Runs& mask, const MaskNoise& noise, const Numbers& usage, Vec3 sigmas)
      : block_(block), mask_(mask), noise_(noise), usage_(usage), sigmas_(sigmas) {}

  // From where the window starts. The errors are for voxels of unit σ.
  Centre from(Vec3 centre) {
    for (int round = 1;; ++round) {
      placeWindow(centre);
      const Moments moments = windowedMoments();
      const Mat3 compliance = complianceOf(moments);
      const Vec3 steps = compliance * moments.first;
      bool hasMoved = false;
      const auto stepAlong = [&](int i) {
        hasMoved |= std::fabs(steps[i]) > LAST_STEP;
        return steps[i] == steps[i] ? sigmas_[i] * clamp(steps[i], -LONGEST_STEP, LONGEST_STEP) : 0;
      };
      centre = centre + Vec3{stepAlong(0), stepAlong(1), stepAlong(2)};
      if (round == MOST_ROUNDS || !hasMoved) return {centre, errorsOf(compliance)};
    }
  }

 private:
  static constexpr int MOST_ROUNDS = 8;
  // In the window's σ: the longest step, and one so small that it ends the search.
  static constexpr f64 LONGEST_STEP = 0.33, LAST_STEP = 0.02;
  // A window as wide as its source feels a pull of half its offset. Noise may feign less, but not under this.
  static constexpr f64 LEAST_STIFFNESS = 0.2;
  // Rotation couples the place on the sky to that in the band. This limit keeps the two from being undetermined.
  static constexpr f64 MOST_COUPLING = 0.65;

  // Along one axis of the box: the distances from the window's centre in its σ, and its values there.
  struct Axis {
    Numbers offsets, weights;
  };

  // The sums of the windowed voxels: alone, and times each offset, its square, and the offset along the band.
  struct Moments {
    f64 total = 0;
    Vec3 first{}, second{}, withBand{};
  };

  void placeWindow(Vec3 centre) {
    for (int i = 0; i < 3; ++i) {
      axes_[i] = {};
      for (i32 n = 0; n < block_.size[i]; ++n) {
        axes_[i].offsets.push_back((block_.origin[i] + n - centre[i]) / sigmas_[i]);
        axes_[i].weights.push_back(math::exp(-square(axes_[i].offsets[n]) / 2));
      }
    }
  }

  Moments windowedMoments() const {
    const auto& [across, down, along] = axes_;
    Moments sums;
    for (const Run& run : mask_) {
      const f32* const row = &block_.values[block_.placeOf(block_.origin.x, run.y, run.z)];
      const i32 j = run.y - block_.origin.y, k = run.z - block_.origin.z;
      f64 total = 0, x = 0, xx = 0;
      for (i32 n = run.first - block_.origin.x; n < run.end - block_.origin.x; ++n) {
        const f64 value = row[n] * across.weights[n];
        total += value;
        x += value * across.offsets[n];
        xx += value * square(across.offsets[n]);
      }
      const f64 weight = down.weights[j] * along.weights[k], dy = down.offsets[j], dz = along.offsets[k];
      const Vec3 first = weight * Vec3{x, total * dy, total * dz};
      sums.total += weight * total;
      sums.first = sums.first + first;
      sums.second = sums.second + Vec3{weight * xx, first.y * dy, first.z * dz};
      sums.withBand = sums.withBand + dz * first;
    }
    return sums;
  }

  // The steps of the window's centre for a unit of each first moment: the inverse of its stiffness.
  static Mat3 complianceOf(const Moments& sums) {
    const auto own = [&](int i) { return greater(LEAST_STIFFNESS, 1 - sums.second[i] / sums.total); };
    const auto coupling = [&](int i) {
      const f64 limit = MOST_COUPLING * std::sqrt(own(i) * own(2));
      return clamp(-sums.withBand[i] / sums.total, -limit, limit);
    };
    const Mat3 stiffness{{own(0), 0, coupling(0)}, {0, own(1), coupling(1)}, {coupling(0), coupling(1), own(2)}};
    return 1 / sums.total * inverse(stiffness);
  }

  // Of the window's first moment along an axis.
  f64 momentVariance(int levered) const {
    f64 product = 1;
    for (int i = 0; i < 3; ++i) {
      Numbers weights = axes_[i].weights;
      for (std::size_t n = 0; n < weights.size(); ++n)
        weights[n] *= (i == levered ? axes_[i].offsets[n] : 1) * (i == 2 ? usage_[n] : 1);
      product *= varianceOfSum(weights, i == 2 ? noise_.band : noise_.sky);
    }
    return product;
  }

  Vec3 errorsOf(const Mat3& compliance) const {
    Vec3 variances{};
    for (int i = 0; i < 3; ++i) {
      const Vec3 column = compliance * Vec3{f64(i == 0), f64(i == 1), f64(i == 2)};
      variances = variances + momentVariance(i) * Vec3{square(column.x), square(column.y), square(column.z)};
    }
    return {sigmas_.x * std::sqrt(variances.x), sigmas_.y * std::sqrt(variances.y), sigmas_.z * std::sqrt(variances.z)};
  }

  const Block& block_;
  const Runs& mask_;
  const MaskNoise& noise_;
  const Numbers& usage_;
  const Vec3 sigmas_;
  Axis axes_[3];
};

}  // namespace isobit::cubes
