// How far from the Ewald sphere a reflection is still seen. See RockingWidth in ts/diffraction/integrated.ts.
#pragma once

#include "calls/diffraction/integration.hpp"
#include "core/vec3.hpp"

namespace isobit::diffraction {

struct Rocking {
  f64 spread, radius;
  f64 reach;  // in standard deviations

  explicit Rocking(const calls::Rocking& call)
      : spread(call.rocking.spread), radius(call.rocking.radius), reach(call.reach) {
    require(spread + radius > 0, "the rocking curve has no width");
  }

  // In radians, for a lattice point at that distance from the origin.
  ISOBIT_HD f64 sigma(f64 length) const { return std::sqrt(square(spread) + square(radius / length)); }
};

}  // namespace isobit::diffraction
