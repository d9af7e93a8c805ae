// The flat bulk-solvent mask of Refmac and gemmi, one bit a point. Every step is exact.
#pragma once

#include "structure/grid.hpp"
#include "structure/symmetry.hpp"

namespace isobit::structure {

struct MaskRule {
  // In ångströms: what is added to each atom's radius, and how far the solvent then grows back.
  f32 probe, shrink;
  // Pockets of solvent up to this many Å³ are filled.
  f64 island;

  static MaskRule from(const Param& param) {
    return {f32(param["probe"].number(0, 5)), f32(param["shrink"].number(0, 5)), param["island"].number(0, 1e9)};
  }
};

// Each row starts a new word. Bit x % 32 of word x / 32 is set for solvent, and the spare bits are clear.
ISOBIT_HD inline i32 wordsInRow(const Grid& grid) { return (grid.nx + 31) / 32; }

// From every symmetry image of each atom whose radius is positive.
void drawMask(const Grid& grid, const Symmetry& symmetry, Span<const f64> xyz, Span<const f32> radii, MaskRule rule,
              Span<u32> solvent);

}  // namespace isobit::structure
