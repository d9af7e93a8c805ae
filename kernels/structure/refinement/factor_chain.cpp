// See factor_chain.hpp.
#include "structure/refinement/factor_chain.hpp"

#include "core/launch.hpp"
#include "structure/refinement/atom_gradient.hpp"

namespace isobit::structure {
namespace {

// Turns composed sums over the blurred grid into the crystal's F. The factor is real, so it is its own adjoint.
void unblur(const Grid& grid, SpectrumView spectrum, f32 blur, Span<const i32> hkl, Span<Complex> values) {
  const f32 pointVolume = f32(grid.pointVolume());
  parallelFor(
      values.size,
      ISOBIT_KERNEL(Index r) {
        const f32 exponent = 0.25f * blur * spectrum.inverseDSquared(Miller::at(hkl, r));
        values[r] = (pointVolume * math::expf(lesser(exponent, 40.0f))) * values[r];
      },
      1024);
}

// The two linear halves of an evaluation, each on an input of its own, so that they can be checked as adjoints.
void transformBothWays(const calls::RefinementAdjoint& call) {
  const Grid grid = Grid::from(call.grid);
  const Symmetry symmetry = Symmetry::from(call.symmetry);
  const auto derivatives = complexes(call.derivatives());
  const auto hkl = call.hkl(3 * i64(derivatives.size));
  const auto density = call.density(grid.points());
  const auto factors = complexes(call.makeFactors(2 * i64(derivatives.size)));
  Spectrum spectrum(grid, call.dMin);
  spectrum.transform(density);
  spectrum.compose(symmetry, hkl, factors);
  spectrum.decompose(symmetry, hkl, derivatives);
  spectrum.inverseTransform(call.makeMap(grid.points()));
}
ISOBIT_ENGINE(transformBothWays);

}  // namespace

FactorChain::FactorChain(const calls::RefinedFactors& call, Index reflections)
    : grid_(Grid::from(call.grid)),
      symmetry_(Symmetry::from(call.symmetry)),
      sampling_(Sampling::from(call.sampling)),
      atoms_(Atoms::from(call)),
      weight_(call.weight),
      hkl_(call.hkl(3 * i64(reflections))),
      gradient_(call.atomGradient(4 * i64(atoms_.count()))),
      detailed_(call.detailed()),
      shapeGradient_(call.shapeGradient()),
      occupancyGradient_(call.occupancyGradient()),
      values_(grid_.points()),
      blobs_(grid_, atoms_, sampling_),
      spectrum_(grid_, call.dMin),
      factors_(reflections) {
  const auto fits = [&](Index size, Index width) { return size == 0 || size == width * atoms_.count(); };
  require(fits(detailed_.size, 1) && fits(shapeGradient_.size, SHAPE_SLOPES) && fits(occupancyGradient_.size, 1),
          "the details of a gradient are for every atom, or for none");
  drawDensity(grid_, blobs_, values_.span());
  spectrum_.transform(values_.span(), blobs_.rows.span());
  spectrum_.compose(symmetry_, hkl_, factors_.span());
  unblur(grid_, spectrum_.view(), sampling_.blur, hkl_, factors_.span());
}

void FactorChain::addGradient(Span<Complex> derivatives) {
  unblur(grid_, spectrum_.view(), sampling_.blur, hkl_, derivatives);
  spectrum_.decompose(symmetry_, hkl_, derivatives);
  spectrum_.inverseTransform(values_.span(), blobs_.rows.span());
  addAtomGradients({grid_, blobs_.blobs.span(), blobs_.shapes.span(), values_.span(), weight_, gradient_, detailed_,
                    atoms_.occupancy, shapeGradient_, occupancyGradient_});
}

}  // namespace isobit::structure
