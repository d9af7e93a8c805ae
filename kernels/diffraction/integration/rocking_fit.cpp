// Fits the width of the rocking curve to how strong reflections share their counts among frames, in one call. Float64.
#include <utility>

#include "calls/diffraction/integration.hpp"
#include "core/launch.hpp"
#include "core/math.hpp"
#include "core/primitives.hpp"

namespace isobit::diffraction {
namespace {

// Where a function with one minimum between the limits is least, by golden section.
template <class Function>
f64 goldenSection(Function f, f64 low, f64 high, int steps) {
  const f64 golden = (std::sqrt(5.0) - 1) / 2;
  f64 a = high - golden * (high - low), b = low + golden * (high - low), fa = f(a), fb = f(b);
  for (int i = 0; i < steps; ++i) {
    if (fa < fb) {
      high = std::exchange(b, a);
      a = high - golden * (high - low);
      fb = std::exchange(fa, f(a));
    } else {
      low = std::exchange(a, b);
      b = low + golden * (high - low);
      fa = std::exchange(fb, f(b));
    }
  }
  return fa < fb ? a : b;
}

struct RockingCurves {
  Span<const f64> d, edges, counts, weights;
  // Curve n has the counts and weights from first[n] to first[n + 1] − 1, and one edge more.
  Span<const i32> first;
};

// Each curve has its own intensity, and the logarithm keeps a few odd ones from deciding.
f64 rockingMisfit(RockingCurves curves, f64 spread, f64 radius) {
  const Buffer<f64> buffer(curves.d.size);
  const auto misfits = buffer.span();
  parallelFor(
      misfits.size, ISOBIT_KERNEL(Index n) {
        const f64 perRadian = 1 / std::sqrt(2 * (square(spread) + square(radius * curves.d[n])));
        f64 cc = 0, cp = 0, pp = 1e-30, below = math::erf(curves.edges[curves.first[n] + n] * perRadian);
        for (Index i = curves.first[n]; i < curves.first[n + 1]; ++i) {
          const f64 above = math::erf(curves.edges[i + n + 1] * perRadian), share = above - below;
          below = above;
          cc += curves.weights[i] * curves.counts[i] * curves.counts[i];
          cp += curves.weights[i] * curves.counts[i] * share;
          pp += curves.weights[i] * share * share;
        }
        misfits[n] = math::log(1 + (cc - cp * cp / pp) / (4.0 * (curves.first[n + 1] - curves.first[n])));
      });
  return orderedSum<f64>(misfits.size, ElementOf<f64>{misfits});
}

// The width is the log of σ at a typical resolution, and the share of its square that is due to a lattice point's size.
void fitRocking(const calls::IntegrationFitRocking& call) {
  const auto d = call.d(), counts = call.counts();
  const RockingCurves curves{d, call.edges(i64(counts.size) + d.size), counts, call.weights(counts.size),
                             call.first(i64(d.size) + 1)};
  requireOffsets(curves.first, counts.size, "the curves are not in order");
  const auto misfit = [&](f64 logSigma, f64 share) {
    const f64 sigma = math::exp(logSigma);
    return rockingMisfit(curves, sigma * std::sqrt(1 - share), sigma * std::sqrt(share) / call.typical);
  };
  const f64 rough = goldenSection([&](f64 value) { return misfit(value, 0.3); }, call.start - 2.5, call.start + 1, 8);
  const f64 share = call.fitsShare ? goldenSection([&](f64 value) { return misfit(rough, value); }, 0, 1, 8) : 0;
  call.setLogSigma(goldenSection([&](f64 value) { return misfit(value, share); }, rough - 0.3, rough + 0.3, 6));
  call.setShare(share);
}
ISOBIT_ENGINE(fitRocking);

}  // namespace
}  // namespace isobit::diffraction
