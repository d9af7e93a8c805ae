// The structure factors of atoms, and the way back from a target's derivatives to the atoms' gradients. It is the part
// that every target of refinement shares: a density gather, two transforms and a gradient gather, whatever the number
// of atoms. Grids are float32.
#pragma once

#include "calls/structure/refinement.hpp"
#include "structure/density.hpp"
#include "structure/spectrum.hpp"

namespace isobit::structure {

// A target's engine makes one, reads `factors`, and gives its derivatives to `addGradient`. Both ways run within one
// call, so that they share the grid and the atoms' Gaussians.
class FactorChain {
 public:
  FactorChain(const calls::RefinedFactors& call, Index reflections);

  // F_calc of each reflection, in electrons a cell.
  Span<const Complex> factors() const { return factors_.span(); }

  // From ∂T/∂Re F + i·∂T/∂Im F of each reflection, which it overwrites, adds `weight` times the gradient of T to
  // `atomGradient`. It may be called once.
  void addGradient(Span<Complex> derivatives);

 private:
  Grid grid_;
  Symmetry symmetry_;
  Sampling sampling_;
  Atoms atoms_;
  f64 weight_;
  Span<const i32> hkl_;
  Span<f64> gradient_;
  Span<const u8> detailed_;
  Span<f32> shapeGradient_, occupancyGradient_;
  Buffer<f32> values_;
  Blobs blobs_;
  Spectrum spectrum_;
  Buffer<Complex> factors_;
};

}  // namespace isobit::structure
