// The likelihood of the working amplitudes given a model, and its gradient for every atom: a density gather, two
// transforms and a gradient gather, whatever the number of atoms. Grids are float32 and totals float64.
#include "calls/structure/refinement.hpp"
#include "core/launch.hpp"
#include "structure/bessel.hpp"
#include "structure/refinement/atom_gradient.hpp"
#include "structure/refinement/observation.hpp"
#include "structure/spectrum.hpp"

namespace isobit::structure {
namespace {

struct Term {
  f64 value;
  Complex derivative;
};

// −ln L of Rice's distribution, or Woolfson's for a centric reflection, less what does not depend on the model.
ISOBIT_HD inline Term termOf(const Observation& seen, Complex fCalc) {
  const Complex model = seen.scale * fCalc + seen.solvent;
  const f32 amplitude = ::sqrtf(dot(model, model)), precision = (seen.centric != 0 ? 0.5f : 1.0f) / seen.variance;
  const f32 x = clamp(2 * precision * seen.amplitude * amplitude, 0.0f, 1e30f);
  const Bessel<f32> b = bessel(x, seen.centric != 0);
  const f32 slope = 2 * precision * (1 - b.ratio * seen.amplitude / greater(amplitude, 1e-20f));
  return {f64(precision) * square(f64(seen.amplitude) - amplitude) + (f64(x) - b.log), (seen.scale * slope) * model};
}

// What turns a composed sum over the blurred grid into the crystal's F.
ISOBIT_HD inline f32 unblurring(const SpectrumView& spectrum, Miller m, f32 pointVolume, f32 blur) {
  return pointVolume * math::expf(lesser(0.25f * blur * spectrum.inverseDSquared(m), 40.0f));
}

// Adds `weight` times the gradient to `atomGradient`.
void evaluateLikelihood(const calls::RefinementLikelihood& call) {
  const Grid grid = Grid::from(call.grid);
  const Symmetry symmetry = Symmetry::from(call.symmetry);
  const Sampling sampling = Sampling::from(call.sampling);
  const Atoms atoms = Atoms::from(call);
  const f64 weight = call.weight;
  const auto observations = observationsOf(call.observations());
  const auto hkl = call.hkl(3 * i64(observations.size));
  const auto gradient = call.atomGradient(4 * i64(atoms.count()));

  const Buffer<f32> gridBuffer(grid.points());
  const Span<f32> values = gridBuffer.span();
  const Blobs blobs(grid, atoms, sampling);
  drawDensity(grid, blobs, values);
  Spectrum spectrum(grid, call.dMin);
  spectrum.transform(values, blobs.rows.span());

  const Buffer<f64> termBuffer(observations.size);
  const Buffer<Complex> derivativeBuffer(observations.size);
  const Span<f64> terms = termBuffer.span();
  const Span<Complex> derivatives = derivativeBuffer.span();
  const SpectrumView view = spectrum.view();
  const f32 pointVolume = f32(grid.pointVolume());
  spectrum.compose(symmetry, hkl, derivatives);
  parallelFor(
      terms.size,
      ISOBIT_KERNEL(Index r) {
        const Miller m = Miller::at(hkl, r);
        const f32 factor = unblurring(view, m, pointVolume, sampling.blur);
        const Term term = termOf(observations[r], factor * derivatives[r]);
        terms[r] = term.value, derivatives[r] = factor * term.derivative;
      },
      1024);
  spectrum.decompose(symmetry, hkl, derivatives);
  spectrum.inverseTransform(values, blobs.rows.span());
  addAtomGradients({grid, blobs.blobs.span(), blobs.shapes.span(), values, weight, gradient});
  call.setTarget(orderedSum<f64>(terms.size, ElementOf<f64>{terms}));
}
ISOBIT_ENGINE(evaluateLikelihood);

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
}  // namespace isobit::structure
