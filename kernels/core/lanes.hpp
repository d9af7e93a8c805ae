// The floats that one item of a launch works on side by side: four SIMD vectors on a CPU, and one float on a card,
// whose threads are its lanes. Every float sees the same operations either way.
#pragma once

#include "core/portable.hpp"

namespace isobit {

// Arrays that are worked on in lanes have lengths that are multiples of this on every backend.
constexpr int LANE_MULTIPLE = 16;

#ifdef __CUDACC__

struct Lanes {
  static constexpr int COUNT = 1;
  f32 value = 0;

  ISOBIT_HD void addScaled(f32 factor, const f32* from) { value += factor * *from; }
  ISOBIT_HD void store(f32* to) const { *to = value; }
};

#else

struct Lanes {
  static constexpr int COUNT = LANE_MULTIPLE;
  using Vector = f32 __attribute__((vector_size(16)));
  Vector a{}, b{}, c{}, d{};

  static Vector load(const f32* from) {
    Vector vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
  }
  void addScaled(f32 factor, const f32* from) {
    a += factor * load(from), b += factor * load(from + 4), c += factor * load(from + 8), d += factor * load(from + 12);
  }
  void store(f32* to) const {
    memcpy(to, &a, 16), memcpy(to + 4, &b, 16), memcpy(to + 8, &c, 16), memcpy(to + 12, &d, 16);
  }
};

#endif

}  // namespace isobit
