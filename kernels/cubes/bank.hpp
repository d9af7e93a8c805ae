// The filter bank of the source finder, after Westerlund and Harris's Parallel Gaussian Source Finder. Float32.
// A filter is three sums, each from zero and in the order of its taps: over any offsets (a pass along y, or a general
// kernel), along x, and along z. A group of filters shares the first two.
#pragma once

#include <cmath>

#include "calls/cubes.hpp"
#include "core/atomic.hpp"
#include "cubes/box.hpp"

namespace isobit::cubes {

// A schedule may read this many floats beyond the last one that a result needs.
constexpr i32 BANK_SLACK = 64;
constexpr i32 MAX_AXIS_TAPS = calls::MAX_AXIS_TAPS;

// Part of the bank's weights. Along an axis, the first tap is `start` voxels away and the others follow it.
struct Taps {
  i32 first, count, start;
};

struct Filter {
  Taps taps;
  i32 step;  // a plane of its output stands for this many channels
  f32 cut;
  f64 sigma, bonus;
  Index output;  // where its planes start among those of all the filters
};

struct Group {
  Taps gather, across;
  i32 firstFilter, endFilter;
  // The channels that its filters need before and after their own.
  i32 before, after;
};

// Scores as integers that order by size, so that the highest is the same in whatever order they come.
ISOBIT_HD inline u32 scoreKey(f32 size, bool isPositive) { return bitCast<u32>(size) << 1 | u32(isPositive); }
ISOBIT_HD inline f32 scoreOf(u32 key) { return bitCast<f32>(key >> 1 | ~key << 31); }

struct Bank {
  Triple size;
  // Voxel (x, y, z) is element x + y·rowPitch + z·planePitch of each source. The second one, and its weights, give the
  // variance of weighted filters.
  i32 sources;
  const f32 *source[2], *weights[2];
  Index rowPitch, planePitch;
  const i32* offsets;
  const Filter* filters;

  // One of three gets the results: every value, each voxel's highest score, or the values beyond the cuts in no order.
  f32* filtered;
  u32* scores;
  struct {
    Span<u64> places;
    i32 *values, *count;
  } candidates;

  ISOBIT_HD Index placeOf(const Filter& filter, i32 x, i32 y, i32 plane) const {
    return filter.output + (Index(plane) * size.y + y) * size.x + x;
  }

  ISOBIT_HD static f32 normalised(f32 sum, f32 variance) { return variance > 0 ? sum / std::sqrt(variance) : 0; }
  // A weighted sum whose square is at most this times its variance is below the cut, and needs no root.
  ISOBIT_HD static f32 screenOf(const Filter& filter) { return 0.99f * filter.cut * filter.cut; }

  ISOBIT_DEVICE void offer(const Filter& filter, i32 x, i32 y, i32 plane, f32 sum, f32 variance) const {
    if (sources == 2 && !(sum * sum > screenOf(filter) * variance)) return;
    const f32 value = sources == 2 ? normalised(sum, variance) : sum;
    if (!(std::fabs(value) > filter.cut)) return;
    if (scores) {
      const u32 key = scoreKey(f32(std::sqrt(greater(square(value / filter.sigma) + filter.bonus, 1e-6))), value > 0);
      for (i32 z = plane * filter.step; z < lesser((plane + 1) * filter.step, size.z); ++z)
        atomic::max(scores[(Index(z) * size.y + y) * size.x + x], key);
    } else if (const i32 n = atomic::add(*candidates.count, 1); n < candidates.places.size) {
      candidates.places[n] = u64(placeOf(filter, x, y, plane));
      candidates.values[n] = bitCast<i32>(value);
    }
  }
};

// In bank_cpu.cpp and sidecar/cuda/cubes/bank.cu. The box is not empty.
void runBank(const Bank& bank, const std::vector<Group>& groups);

}  // namespace isobit::cubes
