// The target on amplitudes: the likelihood of the working set given a model, and its gradient. Totals are float64.
#include "calls/structure/refinement.hpp"
#include "core/launch.hpp"
#include "structure/bessel.hpp"
#include "structure/refinement/factor_chain.hpp"
#include "structure/refinement/observation.hpp"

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

void evaluateLikelihood(const calls::RefinementLikelihood& call) {
  const auto observations = observationsOf(call.observations());
  FactorChain chain(call, observations.size);
  const Span<const Complex> fCalc = chain.factors();

  const Buffer<f64> termBuffer(observations.size);
  const Buffer<Complex> derivativeBuffer(observations.size);
  const Span<f64> terms = termBuffer.span();
  const Span<Complex> derivatives = derivativeBuffer.span();
  parallelFor(
      terms.size,
      ISOBIT_KERNEL(Index r) {
        const Term term = termOf(observations[r], fCalc[r]);
        terms[r] = term.value;
        derivatives[r] = term.derivative;
      },
      1024);
  chain.addGradient(derivatives);
  call.setTarget(orderedSum<f64>(terms.size, ElementOf<f64>{terms}));
}
ISOBIT_ENGINE(evaluateLikelihood);

}  // namespace
}  // namespace isobit::structure
