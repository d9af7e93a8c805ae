// Amplitudes from intensities (French and Wilson, Acta Cryst. A34, 517, 1978), and the free set.
#include "core/philox.hpp"
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

struct Moments {
  f32 mean, deviation;
};

// The posterior of u = √(J/σ) is exp(−(u² − h)²/2), times u for an acentric reflection. The midpoint rule covers all
// of it that is above e⁻¹⁸ of its peak. Four interleaved sums let the loop run in SIMD lanes.
ISOBIT_HD inline Moments posterior(f32 h, bool centric) {
  constexpr i32 POINTS = 64, LANES = 4;
  if (h > 100) return {::sqrtf(h) * (1 - (centric ? 0.375f : 0.125f) / (h * h)), 0.5f / ::sqrtf(h)};
  const f32 low = ::sqrtf(greater(h - 6, 0.0f)), high = ::sqrtf(h > 0 ? h + 6 : 36 / (::sqrtf(h * h + 36) - h));
  const f32 step = (high - low) / POINTS, centre = (low + high) / 2;
  const f32 below = lesser(h, 0.0f), peak = greater(h, 0.0f), slope = centric ? 0 : 1;
  f32 sums[3][LANES] = {};
  for (i32 first = 0; first < POINTS; first += LANES) {
    for (i32 lane = 0; lane < LANES; ++lane) {
      const f32 offset = (f32(first + lane) - (POINTS - 1) / 2.0f) * step, u = centre + offset, t = u * u - peak;
      const f32 density = math::expf(t * (below - 0.5f * t)) * (slope * u + (1 - slope));
      sums[0][lane] += density;
      sums[1][lane] += density * offset;
      sums[2][lane] += density * offset * offset;
    }
  }
  const auto total = [&](int i) { return (sums[i][0] + sums[i][1]) + (sums[i][2] + sums[i][3]); };
  const f32 mean = total(1) / total(0);
  return {centre + mean, ::sqrtf(total(2) / total(0) - mean * mean)};
}

// `values` has I and σ of the mean, of I(+) and of I(−).
struct Intensities {
  f32 inverseDSquared, epsilon, centric;
  f32 values[3][2];
};

// F and σ for the mean and each mate. An intensity more than 4σ below zero is no measurement of a positive one.
void frenchWilson(Call& call) {
  const auto given = recordsOf<const Intensities>(call.input<f32>("intensities"));
  const WilsonCurve wilson(call);
  const auto amplitudes = call.output<f32>("amplitudes", 6 * i64(given.size));
  parallelFor(
      3 * given.size,
      ISOBIT_KERNEL(Index i) {
        const Intensities& row = given[i / 3];
        const f32 intensity = row.values[i % 3][0], sigma = row.values[i % 3][1];
        const f32 prior = wilson.expected(row.inverseDSquared, row.epsilon) * (row.centric != 0 ? 2 : 1);
        const bool usable = sigma > 0 && intensity >= -4 * sigma;
        const Moments u =
            usable ? posterior(intensity / sigma - sigma / prior, row.centric != 0) : Moments{missing(), missing()};
        amplitudes[2 * i] = storable(u.mean * ::sqrtf(sigma));
        amplitudes[2 * i + 1] = storable(u.deviation * ::sqrtf(sigma));
      },
      256);
}
ISOBIT_ENGINE("merging.frenchWilson", frenchWilson);

// A number in (0, 1) for each reflection that depends only on the seed and on its index under the lattice's symmetry.
// Twin mates get the same, and so does another data set in the same setting.
void freeLots(Call& call) {
  const auto indices = recordsOf<const Miller>(call.input<i32>("hkl"));
  const Symmetry lattice = Symmetry::from(call["symmetry"]);
  const IntegerMatrix change = IntegerMatrix::from(call["changeInTwelfths"], 1200);
  const u64 seed = call["seed"].integer(0, i64(1) << 53);
  const auto lots = call.output<f64>("lots", indices.size);
  parallelFor(
      indices.size, ISOBIT_KERNEL(Index i) {
        const Miller scaled = isPlausible(indices[i]) ? change * indices[i] : Miller{};
        Miller index{scaled.h / 12, scaled.k / 12, scaled.l / 12};
        if (isPlausible(index)) lattice.toAsu(index);
        lots[i] = Random(seed, itemOf(index), FREE_SET).uniform();
      });
}
ISOBIT_ENGINE("merging.freeLots", freeLots);

}  // namespace
}  // namespace isobit::merging
