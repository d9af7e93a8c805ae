// The profiles that a noisy line may have, drawn by a Markov chain. A profile is a box with blurred edges, which covers
// everything from a Gaussian to the two horns of a disc, after Westmeier et al.'s busy function, plus departures from
// that form as large as the data ask for. A team runs one chain. Float32.
#pragma once

#include <cmath>

#include "core/math.hpp"
#include "core/philox.hpp"
#include "core/team.hpp"

namespace isobit::cubes {

// The line is upwards, with a sum near 1. `centre` and `width` are a guess, in channels.
struct NoisyLine {
  const f32 *values, *precisions;
  // Room for a value in each channel, twice.
  f32 *profile, *terms;
  i32 length;
  f32 centre, width;
};

class LinePosterior {
 public:
  ISOBIT_DEVICE LinePosterior(const Team& team, const NoisyLine& line)
      : team_(team),
        line_(line),
        guessedWidth_(math::logf(line.width)),
        state_{1, line.centre, guessedWidth_, -1, 0, 0, USUAL_DEPARTURE},
        steps_{0.1f, 0.1f * line.width, 0.15f, 1, 1, 0.3f, 1.5f} {
    cost_ = costOf(state_);
    for (int round = 0; round < BURN_IN; ++round) sweep(true);
  }

  // Leaves the chain's next profile in the line's.
  ISOBIT_DEVICE void draw() {
    sweep(false);
    const Form form(state_);
    const NoisyLine line = line_;
    const u32 key = random_.bits();
    team_.forEach(line.length, [=](i32 k) {
      // The departure in a channel follows its data as far as it exceeds their noise.
      const f32 height = form.at(k), prior = form.departureVariance(height);
      const f32 variance = prior / (1 + prior * line.precisions[k]);
      line.profile[k] = height + variance * line.precisions[k] * (line.values[k] - height) +
                        std::sqrt(variance) * normalOf(mixed(key + u32(k)));
    });
  }

 private:
  // The width, the blur and the departure are logarithms. The blur is the edges' σ over the box's half-width.
  enum Parameter { FLUX, CENTRE, WIDTH, BLUR, HORNS, TILT, DEPARTURE, PARAMETERS };
  using State = Tuple<f32, PARAMETERS>;

  static constexpr int BURN_IN = 50;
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
  ISOBIT_INLINE static f32 edgeAt(f32 away) {
    const f32 x = clamp(away, -4.0f, 4.0f), xx = x * x;
    const f32 tangent = 1.128f * x * (1 + xx * (0.3f + xx * (0.066f + xx * 0.021f)));
    return tangent / std::sqrt(1 + tangent * tangent);
  }

  struct Form {
    f32 middle, half, perHalf, perEdge, slope, curve, height, departure, besideLine;

    ISOBIT_INLINE explicit Form(const State& state) : middle(state[CENTRE]), departure(math::expf(state[DEPARTURE])) {
      const f32 ratio = math::expf(state[BLUR]), fullWidth = math::expf(state[WIDTH]);
      const f32 boxiness = clamp(GAUSSIAN_FROM - state[BLUR], 0.0f, 1.0f);
      // So the full width at half the peak is about the same for any blur.
      half = fullWidth / 2 / std::sqrt(1 + square(1.1f * ratio));
      perHalf = 1 / half;
      perEdge = 1 / std::sqrt(2 * (square(half * ratio) + CHANNEL_BLUR));
      slope = boxiness * state[TILT];
      curve = boxiness * state[HORNS];
      height = state[FLUX] / (4 * half * (1 + curve / 3));
      besideLine = BESIDE_LINE * state[FLUX] / fullWidth;
    }

    ISOBIT_INLINE f32 at(i32 channel) const {
      const f32 away = f32(channel) - middle, place = clamp(away * perHalf, -1.0f, 1.0f);
      return height * (edgeAt((away + half) * perEdge) - edgeAt((away - half) * perEdge)) *
             (1 + place * (slope + place * curve));
    }
    ISOBIT_INLINE f32 departureVariance(f32 value) const { return square(departure * (value + besideLine)); }
  };

  // MurmurHash3's last step, which gives each channel its own bits from one random word.
  ISOBIT_INLINE static u32 mixed(u32 bits) {
    bits = (bits ^ bits >> 16) * 0x85ebca6bu;
    bits = (bits ^ bits >> 13) * 0xc2b2ae35u;
    return bits ^ bits >> 16;
  }
  // Near enough to a Gaussian of unit σ: the sum of a word's four bytes.
  ISOBIT_INLINE static f32 normalOf(u32 bits) {
    const u32 pairs = (bits & 0xff00ff) + (bits >> 8 & 0xff00ff);
    return f32(i32((pairs & 0xffff) + (pairs >> 16)) - 510) * (1 / 147.8f);
  }

  // −2 ln of the posterior.
  ISOBIT_DEVICE f32 costOf(const State& state) const {
    const bool isAllowed = state[FLUX] > 0 && state[CENTRE] > 0 && state[CENTRE] < f32(line_.length) &&
                           state[BLUR] > SHARPEST && state[BLUR] < SOFTEST && state[HORNS] > LOWEST_HORNS &&
                           std::fabs(state[WIDTH]) < 15 && state[DEPARTURE] < 2;
    if (!isAllowed) return REFUSED;
    const Form form(state);
    f32* __restrict const terms = line_.terms;
    const f32* __restrict const values = line_.values, * __restrict const precisions = line_.precisions;
    team_.forEach(line_.length, [=](i32 k) {
      const f32 height = form.at(k), widening = 1 + form.departureVariance(height) * precisions[k];
      terms[k] = square(values[k] - height) * precisions[k] / widening + math::logf(widening);
    });
    return team_.sum(line_.length, [=](i32 k) { return terms[k]; }) + square(state[WIDTH] - guessedWidth_) +
           square((state[HORNS] - USUAL_HORNS) / HORNS_SCATTER) + square(state[TILT] / TILT_SCATTER) +
           square((state[DEPARTURE] - USUAL_DEPARTURE) / DEPARTURE_SCATTER);
  }

  // Metropolis's step in each parameter. While it adapts, the steps tend to a size at which 4 in 10 are taken.
  ISOBIT_DEVICE void sweep(bool adapts) {
    for (int n = 0; n < PARAMETERS; ++n) {
      State tried = state_;
      tried[n] += steps_[n] * normalOf(random_.bits());
      const f32 cost = costOf(tried);
      const bool isTaken = cost - cost_ < -2 * math::logf(f32(random_.uniform()));
      if (adapts) steps_[n] *= isTaken ? 1.25f : 0.86f;
      if (!isTaken) continue;
      state_ = tried;
      cost_ = cost;
    }
  }

  const Team& team_;
  const NoisyLine line_;
  const f32 guessedWidth_;
  State state_, steps_;
  f32 cost_;
  Random random_{0, 0, 0};
};

}  // namespace isobit::cubes
