// The target for a twin, whose every observation holds one reflection from each domain. Totals are float64.
//
// The observed amplitude is taken to be normal about the root of the domains' expected intensity, with the variance
// that the sum of their Rice distributions has. ts/structure/twin-errors.ts works out both.
#include "calls/structure/refinement.hpp"
#include "core/launch.hpp"
#include "structure/refinement/factor_chain.hpp"
#include "structure/restraints/checked.hpp"

namespace isobit::structure {
namespace {

// One domain has scale × F_calc + solvent at this reflection, in which D and the overall scale are included.
struct TwinObservation {
  Complex solvent;
  f32 amplitude, scale;
  // The intensity that is expected beside the model's, and 1/variance of the amplitude.
  f32 background, precision;
};

void evaluateTwinnedLikelihood(const calls::RefinementTwinnedLikelihood& call) {
  const Index count = restraints::recordsIn(call.observations(), 6);
  const Span<const TwinObservation> observations{reinterpret_cast<const TwinObservation*>(call.observations().data),
                                                 count};
  const auto fractions = call.fractions();
  const Index domains = fractions.size;
  require(domains >= 1 && domains <= 48, "a twin has from 1 to 48 domains");
  const auto mates = call.mates(i64(domains) * count);
  const auto useStarts = call.useStarts(count + 1), uses = call.uses();

  FactorChain chain(call, count);
  const Span<const Complex> fCalc = chain.factors();
  const Buffer<Complex> modelBuffer(count);
  const Buffer<f64> termBuffer(count);
  const Buffer<f32> slopeBuffer(count);
  const auto models = modelBuffer.span();
  const auto terms = termBuffer.span();
  const auto byIntensity = slopeBuffer.span();
  const restraints::IndexCheck indices;
  const restraints::Checked check = indices.checked();
  parallelFor(
      count, ISOBIT_KERNEL(Index r) { models[r] = observations[r].scale * fCalc[r] + observations[r].solvent; });
  parallelFor(
      count, ISOBIT_KERNEL(Index r) {
        const TwinObservation seen = observations[r];
        f32 intensity = seen.background;
        for (Index domain = 0; domain < domains; ++domain) {
          if (mates[domains * r + domain] < 0) continue;
          const Complex model = models[check.index(mates[domains * r + domain], count)];
          intensity += fractions[domain] * dot(model, model);
        }
        const f32 expected = ::sqrtf(greater(intensity, 1e-30f));
        terms[r] = 0.5 * f64(seen.precision) * square(f64(seen.amplitude) - expected);
        byIntensity[r] = 0.5f * seen.precision * (1 - seen.amplitude / expected);
      });
  parallelFor(
      count, ISOBIT_KERNEL(Index r) {
        f32 slope = 0;
        const restraints::Range own = check.range(useStarts, r, uses.size);
        for (i32 k = own.first; k < own.end; ++k) {
          const i32 use = check.index(uses[k], mates.size);
          slope += fractions[use % domains] * byIntensity[use / domains];
        }
        models[r] = (2 * slope * observations[r].scale) * models[r];
      });
  chain.addGradient(models);
  call.setTarget(orderedSum<f64>(terms.size, ElementOf<f64>{terms}));
  indices.finish();
}
ISOBIT_ENGINE(evaluateTwinnedLikelihood);

}  // namespace
}  // namespace isobit::structure
