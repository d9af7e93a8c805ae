// What the searches for lattice vectors share.
#pragma once

#include "core/vec3.hpp"

namespace isobit::diffraction {

// Direction i of `count`, spread evenly over the upper hemisphere along a Fibonacci spiral.
ISOBIT_HD inline Vec3f hemisphereDirection(i32 i, i32 count) {
  constexpr f64 GOLDEN_ANGLE = 2.399963229728653;
  const f64 z = 1 - (i + 0.5) / count, radius = std::sqrt(1 - z * z);
  return {f32(radius * math::cos(i * GOLDEN_ANGLE)), f32(radius * math::sin(i * GOLDEN_ANGLE)), f32(z)};
}

// cos(2π·turns) to about 1e-3, with no branch.
ISOBIT_HD inline f32 roughCosine(f32 turns) {
  const f32 t = 1 - 4 * std::fabs(turns - std::rint(turns)), t2 = t * t;
  return t * (1.5704f - t2 * (0.6427f - 0.0723f * t2));
}

}  // namespace isobit::diffraction
