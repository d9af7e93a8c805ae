// How far from the Ewald sphere a reflection is still seen. See RockingWidth in ts/diffraction/integrated.ts.
#pragma once

#include "core/engine.hpp"
#include "core/vec3.hpp"

namespace isobit::diffraction {

struct Rocking {
  f64 spread, radius;
  f64 reach;  // in standard deviations

  explicit Rocking(const Call& call)
      : spread(call["rocking"]["spread"].number(0, 1)),
        radius(call["rocking"]["radius"].number(0, 1)),
        reach(call["reach"].number(0, 10)) {
    require(spread + radius > 0, "the rocking curve has no width");
  }

  // In radians, for a lattice point at that distance from the origin.
  ISOBIT_HD f64 sigma(f64 length) const { return std::sqrt(square(spread) + square(radius / length)); }
};

}  // namespace isobit::diffraction
