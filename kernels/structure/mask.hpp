// The flat bulk-solvent mask of Refmac and gemmi, one bit a point. Every step is exact.
#pragma once

#include "calls/structure.hpp"
#include "structure/floats.hpp"
#include "structure/grid.hpp"
#include "structure/symmetry.hpp"

namespace isobit::structure {

struct MaskRule {
  // In ångströms: what is added to each atom's radius, and how far the solvent then grows back.
  f32 probe, shrink;
  // Pockets of solvent up to this many Å³ are filled.
  f64 island;

  static MaskRule from(const calls::MaskRule& param) { return {f32(param.probe), f32(param.shrink), param.island}; }
};

// Each row starts a new word. Bit x % 32 of word x / 32 is set for solvent, and the spare bits are clear.
ISOBIT_HD inline i32 wordsInRow(const Grid& grid) { return (grid.nx + 31) / 32; }

ISOBIT_HD inline u32 lowBits(i32 count) { return count >= 32 ? ~0u : (1u << count) - 1; }

ISOBIT_HD inline i32 onesIn(u32 word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return __builtin_popcount(word);
#endif
}

// The whole steps within a distance in steps, for f32 or Floats. A point right on a sphere may fall on either side.
template <class T>
ISOBIT_HD inline auto stepsWithin(T steps) {
  return nearestInts(steps - 0.5f, 0x1p20f);
}

// For the schedules that clear the bits within each symmetry image of each atom.
struct SpheresJob {
  Grid grid;
  Symmetry symmetry;
  Span<const f64> xyz;
  Span<const f32> radii;
  f32 probe;
  // Flags the planes to draw.
  Span<const u8> planes;
  Span<u32> solvent;

  struct Sphere {
    Anchor anchor;
    // Zero if the atom displaces no solvent.
    f32 radius;
  };

  ISOBIT_HD Index count() const { return radii.size * symmetry.count * symmetry.centrings; }
  ISOBIT_HD Sphere sphere(i32 i) const {
    const i32 atom = i % i32(radii.size);
    if (!(radii[atom] > 0)) return {};
    return {grid.anchor(symmetry.moved(grid.toFractional * Vec3::at(&xyz[3 * atom]), i / i32(radii.size))),
            lesser(radii[atom], 10.0f) + probe};
  }
};

// From every symmetry image of each atom whose radius is positive, as the call's `xyz`, `radii` and `rule` give them.
// Only the planes that `wanted` flags are sure to be right.
void drawMask(const calls::SolventMask& call, const Grid& grid, const Symmetry& symmetry, const std::vector<u8>& wanted,
              Span<u32> solvent);

}  // namespace isobit::structure
