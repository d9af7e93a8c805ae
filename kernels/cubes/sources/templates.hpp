// Templates of sources: a Gaussian spot on the sky, which rotation may shift from channel to channel, times a line
// profile. ts/cubes/sources/template.ts makes the family. Voxels and weights are float32, and the rest is float64.
#pragma once

#include "core/math.hpp"
#include "cubes/sources/masks.hpp"

namespace isobit::cubes {

// Weights along an axis, the first of which is `start` voxels away, and the σ that they leave of unit noise.
struct Line {
  i32 start, count;
  const f32* weights;
  f64 sigma;

  // Their sum with a row of `length` values, when they are centred on its element `centre`.
  f32 over(const f32* row, i32 length, i32 centre) const {
    const i32 first = centre + start, end = lesser(count, length - first);
    i32 i = greater(0, -first);
    // Four sums at once make one vector.
    f32 lanes[4] = {};
    for (; i + 4 <= end; i += 4)
      for (int l = 0; l < 4; ++l) lanes[l] += weights[i + l] * row[first + i + l];
    f32 total = (lanes[0] + lanes[2]) + (lanes[1] + lanes[3]);
    for (; i < end; ++i) total += weights[i] * row[first + i];
    return total;
  }
};

struct Spot {
  // The σ in pixels of the source that it matches, and its bonus on a squared S/N.
  f64 spread, bonus;
  // Centred on a pixel, and half-way to the next.
  Line lines[2];
};

struct Profile {
  f64 channels, bonus;
  bool isGaussian;
  Line line;
};

struct TemplateFamily {
  std::vector<Spot> spots;
  std::vector<Profile> profiles;

  explicit TemplateFamily(const calls::CubesFitTemplate& call)
      : weights_(toHost(call.weights())), units_(toHost(call.units())) {
    constexpr std::size_t SPOT_NUMBERS = 10, PROFILE_NUMBERS = 7;
    const std::vector<f64> spotRows = toHost(call.spots()), profileRows = toHost(call.profiles());
    for (std::size_t at = 0; at + SPOT_NUMBERS <= spotRows.size(); at += SPOT_NUMBERS) {
      const f64* const row = &spotRows[at];
      spots.push_back({clamp(row[0], 0.1, 1e3), row[1], {lineOf(row + 2), lineOf(row + 6)}});
    }
    for (std::size_t at = 0; at + PROFILE_NUMBERS <= profileRows.size(); at += PROFILE_NUMBERS) {
      const f64* const row = &profileRows[at];
      profiles.push_back({clamp(row[0], 1.0, 1e4), row[1], row[2] != 0, lineOf(row + 3)});
    }
    require(spots.size() >= 4 && !profiles.empty() && units_.size() == spots.size() * profiles.size(),
            "the family's tables do not fit");
  }

  // The σ of a voxel on the scale of a template.
  f64 unitOf(i32 spot, i32 profile) const { return units_[spot * profiles.size() + profile]; }

 private:
  // From its start, the place and the count of its weights, and its σ.
  Line lineOf(const f64* numbers) const {
    const i64 first = inRange(floorToInt(numbers[1]), 0, i64(weights_.size()));
    return {i32(inRange(floorToInt(numbers[0]), -MAX_SIDE, 0)),
            i32(inRange(floorToInt(numbers[2]), 1, i64(weights_.size()) - first)), weights_.data() + first, numbers[3]};
  }

  std::vector<f32> weights_;
  std::vector<f64> units_;
};

// A place or a step on the sky, in half pixels.
struct Halves {
  i32 x = 0, y = 0;

  friend Halves operator+(Halves a, Halves b) { return {a.x + b.x, a.y + b.y}; }
  friend Halves operator-(Halves a, Halves b) { return {a.x - b.x, a.y - b.y}; }
  Halves times(f64 factor) const { return {floorToInt(factor * x + 0.5), floorToInt(factor * y + 0.5)}; }
  // In pixels.
  f64 squaredLength() const { return (square(f64(x)) + square(f64(y))) / 4; }
};

// A template's place and form on the sky. The end of the line in the higher channels is off the centre by the shear,
// and the other end as far the other way.
struct Track {
  Halves place, shear;
  i32 spot = 0;

  bool isSheared() const { return shear.x != 0 || shear.y != 0; }
};

struct Template : Track {
  i32 z = 0, profile = 0;
  // The filter's σ in standardised voxels, its value over that, and the square of this with its bonuses.
  f64 sigma = 1, snr = 0, merit = 0;
};

// A line is cut into four zones, and each has a share of the shear.
constexpr int ZONES = 4;
constexpr f64 ZONE_SHIFTS[ZONES] = {-1, -0.35, 0.35, 1};

// The zone of a channel so far from the centre.
inline int zoneOf(const Profile& profile, i32 away) {
  return clamp(floorToInt(4 * away / profile.channels) + 2, 0, ZONES - 1);
}

// A shear gives noise more chances, as many as the places of the line's ends that the spot can tell apart.
inline f64 shearPenalty(const Track& track, const Spot& spot) {
  return track.isSheared() ? 1 + 2 * math::log(1 + 3 * track.shear.squaredLength() / square(spot.spread)) : 0;
}

}  // namespace isobit::cubes
