// From atoms to structure factors.
#include "calls/structure.hpp"
#include "core/launch.hpp"
#include "structure/density.hpp"
#include "structure/spectrum.hpp"

namespace isobit::structure {
namespace {

// In electrons a cell, with exp(+2πi h·x).
void atomFactors(const calls::StructureAtomFactors& call) {
  const Grid grid = Grid::from(call.grid);
  const Symmetry symmetry = Symmetry::from(call.symmetry);
  const Sampling sampling = Sampling::from(call.sampling);
  const auto hkl = call.hkl();
  const auto factors = complexes(call.makeFCalc(hkl.size / 3 * 2));
  const Buffer<f32> density(grid.points());
  const Blobs blobs(grid, Atoms::from(call), sampling);
  drawDensity(grid, blobs, density.span());
  Spectrum spectrum(grid, call.dMin);
  spectrum.transform(density.span(), blobs.rows.span());
  spectrum.compose(symmetry, hkl, factors);
  const SpectrumView view = spectrum.view();
  const f32 volume = f32(grid.pointVolume());
  parallelFor(
      factors.size,
      ISOBIT_KERNEL(Index r) {
        const Miller m = Miller::at(hkl, r);
        factors[r] = volume * math::expf(lesser(0.25f * sampling.blur * view.inverseDSquared(m), 40.0f)) * factors[r];
      },
      1024);
}
ISOBIT_ENGINE(atomFactors);

}  // namespace
}  // namespace isobit::structure
