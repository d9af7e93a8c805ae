// Toy data sets of a binned model: Poisson counts and Gaussian measurements about their means.
#include "calls/fitting.hpp"
#include "core/launch.hpp"
#include "core/math.hpp"
#include "core/philox.hpp"

namespace isobit::fitting {
namespace {

// Below it, a count comes from one uniform number and rises with the mean, so that toys of nearby hypotheses are alike.
constexpr f64 LEAST_MEAN_FOR_REJECTION = 64;
// Neither is ever reached: they only bound the loops.
constexpr i32 MOST_BY_INVERSION = 256, MOST_REJECTIONS = 1000;

ISOBIT_HD inline f64 logFactorial(f64 k) {
  // Stirling's series holds to 1e-12 from 16 on.
  f64 skipped = 1;
  for (; k < 16; k += 1) skipped *= k + 1;
  const f64 inverse = 1 / (k * k);
  return (k + 0.5) * math::log(k) - k + 0.9189385332046728 + (1.0 / 12 - inverse * (1.0 / 360 - inverse / 1260)) / k -
         math::log(skipped);
}

ISOBIT_HD inline f64 poissonByInversion(Random& random, f64 mean) {
  f64 left = random.uniform(), probability = math::exp(-mean);
  i32 count = 0;
  while (left > probability && count < MOST_BY_INVERSION) {
    left -= probability;
    ++count;
    probability *= mean / count;
  }
  return count;
}

// Hörmann's transformed rejection (1993, doi:10.1016/0167-6687(93)90997-4).
ISOBIT_HD inline f64 poissonByRejection(Random& random, f64 mean) {
  const f64 b = 0.931 + 2.53 * ::sqrt(mean), a = -0.059 + 0.02483 * b;
  const f64 scale = 1.1239 + 1.1328 / (b - 3.4), sure = 0.9277 - 3.6224 / (b - 2);
  for (i32 tries = 0; tries < MOST_REJECTIONS; ++tries) {
    const f64 u = random.uniform() - 0.5;
    const f64 v = random.uniform();
    const f64 margin = 0.5 - math::detail::magnitude(u);
    const f64 k = ::floor((2 * a / margin + b) * u + mean + 0.43);
    if (margin >= 0.07 && v <= sure) return k;
    if (k < 0 || (margin < 0.013 && v > margin)) continue;
    if (math::log(v * scale / (a / (margin * margin) + b)) <= k * math::log(mean) - mean - logFactorial(k)) return k;
  }
  return ::floor(mean);
}

ISOBIT_HD inline f64 measured(Random& random, f64 mean, f64 sigma) {
  if (sigma > 0) {
    const f64 radius = ::sqrt(-2 * math::log(random.uniform()));
    return mean + sigma * radius * math::cos(6.283185307179586 * random.uniform());
  }
  if (!(mean > 0)) return 0;
  return mean < LEAST_MEAN_FOR_REJECTION ? poissonByInversion(random, mean) : poissonByRejection(random, mean);
}

// A toy depends on the seed, the stream and its own number alone.
void drawBinned(const calls::FittingBinnedToys& call) {
  const auto means = call.means();
  const auto sigmas = call.sigmas(means.size);
  const auto data = call.makeData(call.count * means.size);
  const u64 seed = u64(call.seed), firstItem = u64(call.first) * u64(means.size);
  const u32 stream = u32(call.stream);
  parallelFor(
      data.size,
      ISOBIT_KERNEL(Index i) {
        Random random(seed, firstItem + u64(i), stream);
        data[i] = measured(random, means[i % means.size], sigmas[i % means.size]);
      },
      1024);
}
ISOBIT_ENGINE(drawBinned);

}  // namespace
}  // namespace isobit::fitting
