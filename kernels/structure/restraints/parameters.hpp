// What the minimiser moves: x, y, z and a parameter for B of each refined atom.
#pragma once

#include "calls/structure/restraints.hpp"
#include "core/vec3.hpp"
#include "structure/restraints/checked.hpp"

namespace isobit::restraints {

// B is a logistic function of its parameter, which keeps it within these limits and makes steps in it relative.
constexpr f64 LOWEST_B = 1, HIGHEST_B = 600;

ISOBIT_HD inline f64 bOfParameter(f64 u) { return LOWEST_B + (HIGHEST_B - LOWEST_B) / (1 + math::exp(-u)); }
ISOBIT_HD inline f64 bPerParameter(f64 b) { return (b - LOWEST_B) * (HIGHEST_B - b) / (HIGHEST_B - LOWEST_B); }

// An atom on a special position may move only along its symmetry element. Site 0 is the general position.
struct Sites {
  Span<const i32> sites;
  Span<const f64> projectors;

  explicit Sites(const calls::AtomSites& call) : sites(call.sites()), projectors(call.projectors()) {
    require(recordsIn(projectors, 9) > 0, "projectors starts with the identity");
  }
  ISOBIT_DEVICE Vec3 allowed(Index atom, Vec3 shift, Checked check) const {
    const i32 site = check.index(sites[atom], projectors.size / 9);
    return site == 0 ? shift : Mat3::at(&projectors[9 * site]) * shift;
  }
};

}  // namespace isobit::restraints
