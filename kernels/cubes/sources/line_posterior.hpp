// The profiles that a noisy line may have, drawn by a Markov chain. A profile is a box with blurred edges, which covers
// everything from a Gaussian to the two horns of a disc, after Westmeier et al.'s busy function, plus departures from
// that form as large as the data ask for. Float32.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "core/math.hpp"
#include "core/philox.hpp"

namespace isobit::cubes {

class LinePosterior {
 public:
  // The line is upwards, with a sum near 1.
  LinePosterior(const std::vector<f32>& values, const std::vector<f32>& sigmas, f32 centre, f32 width)
      : length_(i32(values.size() + 3) / 4 * 4),
        values_(values),
        precisions_(length_),
        form_(length_),
        terms_(length_),
        guessedWidth_(math::logf(width)),
        state_{1, centre, guessedWidth_, -1, 0, 0, USUAL_DEPARTURE},
        steps_{0.1f, 0.1f * width, 0.15f, 1, 1, 0.3f, 1.5f} {
    values_.resize(length_);
    for (std::size_t k = 0; k < sigmas.size(); ++k) precisions_[k] = 1 / square(sigmas[k]);
    cost_ = costOf(state_);
    for (int round = 0; round < BURN_IN; ++round) sweep(true);
  }

  // The next profile of the chain, in each channel.
  const std::vector<f32>& draw() {
    sweep(false);
    costOf(state_);
    for (i32 k = 0; k < length_; ++k) {
      // The departure in a channel follows its data as far as it exceeds their noise.
      const f32 prior = departureVariance(form_[k]), variance = prior / (1 + prior * precisions_[k]);
      form_[k] += variance * precisions_[k] * (values_[k] - form_[k]) + std::sqrt(variance) * normal();
    }
    return form_;
  }

 private:
  // The widths and the departure are logarithms. The blur is the edges' σ over the box's half-width.
  enum Parameter { FLUX, CENTRE, WIDTH, BLUR, HORNS, TILT, DEPARTURE, PARAMETERS };
  using State = std::array<f32, PARAMETERS>;

  static constexpr int BURN_IN = 60;
  // Any blur between these is as likely. Above the third, a line is a Gaussian, and has no horns.
  static constexpr f32 SHARPEST = -2.8f, SOFTEST = 2, GAUSSIAN_FROM = -0.3f;
  // A disc's horns are about twice its middle, and its sides are about alike.
  static constexpr f32 USUAL_HORNS = 0.8f, HORNS_SCATTER = 1, LOWEST_HORNS = -0.6f, TILT_SCATTER = 0.25f;
  // A line departs from the form by about 3% of its height, and beside it by half of that.
  static constexpr f32 USUAL_DEPARTURE = -3.5f, DEPARTURE_SCATTER = 1, BESIDE_LINE = 0.5f;
  // The variance with which a channel blurs any edge.
  static constexpr f32 CHANNEL_BLUR = 0.1f;
  static constexpr f32 REFUSED = 3e38f;

  // Within 0.001 of erf(x), and quick in vectors.
  static f32 edgeAt(f32 away) {
    const f32 x = clamp(away, -4.0f, 4.0f), xx = x * x;
    const f32 tangent = 1.128f * x * (1 + xx * (0.3f + xx * (0.066f + xx * 0.021f)));
    return tangent / std::sqrt(1 + tangent * tangent);
  }

  f32 uniform() { return (f32(random_.bits() >> 8) + 0.5f) * 0x1p-24f; }
  // Near enough to a Gaussian of unit σ: the sum of a word's four bytes.
  f32 normal() {
    const u32 bits = random_.bits(), pairs = (bits & 0xff00ff) + (bits >> 8 & 0xff00ff);
    return (f32((pairs & 0xffff) + (pairs >> 16)) - 510) / 147.8f;
  }

  f32 departureVariance(f32 height) const { return square(departure_ * (height + besideLine_)); }

  // −2 ln of the posterior. It leaves the state's form in each channel.
  f32 costOf(const State& state) {
    const auto [flux, centre, width, blur, horns, tilt, departure] = state;
    if (!(flux > 0 && centre > 0 && centre < f32(length_) && blur > SHARPEST && blur < SOFTEST &&
          horns > LOWEST_HORNS && std::fabs(width) < 15 && departure < 2))
      return REFUSED;
    const f32 ratio = math::expf(blur), fullWidth = math::expf(width);
    const f32 half = fullWidth / 2 / std::sqrt(1 + square(1.1f * ratio));
    const f32 perEdge = 1 / std::sqrt(2 * (square(half * ratio) + CHANNEL_BLUR)), perHalf = 1 / half, middle = centre;
    const f32 boxiness = clamp(GAUSSIAN_FROM - blur, 0.0f, 1.0f), slope = boxiness * tilt, curve = boxiness * horns;
    const f32 height = flux / (4 * half * (1 + curve / 3));
    departure_ = math::expf(departure);
    besideLine_ = BESIDE_LINE * flux / fullWidth;
    f32* __restrict const form = form_.data();
    f32* __restrict const terms = terms_.data();
    const f32 *const values = values_.data(), *const precisions = precisions_.data();
    for (i32 k = 0, length = length_; k < length; ++k) {
      const f32 away = f32(k) - middle, place = clamp(away * perHalf, -1.0f, 1.0f);
      form[k] = height * (edgeAt((away + half) * perEdge) - edgeAt((away - half) * perEdge)) *
                (1 + place * (slope + place * curve));
      const f32 widening = 1 + departureVariance(form[k]) * precisions[k];
      terms[k] = square(values[k] - form[k]) * precisions[k] / widening + math::logf(widening);
    }
    f32 lanes[4] = {};
    for (i32 k = 0; k < length_; k += 4)
      for (int l = 0; l < 4; ++l) lanes[l] += terms[k + l];
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]) + square(width - guessedWidth_) +
           square((horns - USUAL_HORNS) / HORNS_SCATTER) + square(tilt / TILT_SCATTER) +
           square((departure - USUAL_DEPARTURE) / DEPARTURE_SCATTER);
  }

  // Metropolis's step in each parameter. While it adapts, the steps tend to a size at which 4 in 10 are taken.
  void sweep(bool adapts) {
    for (int n = 0; n < PARAMETERS; ++n) {
      State tried = state_;
      tried[n] += steps_[n] * normal();
      const f32 cost = costOf(tried);
      const bool isTaken = cost - cost_ < -2 * math::logf(uniform());
      if (adapts) steps_[n] *= isTaken ? 1.25f : 0.86f;
      if (!isTaken) continue;
      state_ = tried;
      cost_ = cost;
    }
  }

  // Of whole vectors.
  const i32 length_;
  std::vector<f32> values_, precisions_, form_, terms_;
  const f32 guessedWidth_;
  State state_, steps_;
  f32 cost_, departure_ = 0, besideLine_ = 0;
  Random random_{0, 0, 0};
};

}  // namespace isobit::cubes
