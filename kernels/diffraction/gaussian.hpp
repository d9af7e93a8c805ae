// The normal distribution in float32, without branches, for rocking curves.
#pragma once

#include "core/math.hpp"

namespace isobit::diffraction {

struct Gaussian {
  f32 density;
  // The share below the point, within 10⁻⁷ (Abramowitz and Stegun, 26.2.17).
  f32 below;

  ISOBIT_INLINE static Gaussian at(f32 t) {
    const f32 density = 0.39894228f * math::expf(-0.5f * t * t), q = 1 / (1 + 0.2316419f * ::fabsf(t));
    const f32 tail =
        density * q * (0.31938153f + q * (-0.356563782f + q * (1.781477937f + q * (-1.821255978f + q * 1.330274429f))));
    return {density, t < 0 ? tail : 1 - tail};
  }
};

}  // namespace isobit::diffraction
