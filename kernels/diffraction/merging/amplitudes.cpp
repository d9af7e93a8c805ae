// Amplitudes from intensities (French and Wilson, Acta Cryst. A34, 517, 1978), and the free set.
#include "calls/diffraction/merging.hpp"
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
  if (h > 30) return {::sqrtf(h) * (1 - (centric ? 0.375f : 0.125f) / (h * h)), 0.5f / ::sqrtf(h)};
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

// In the order of MERGED_COLUMNS in ts/diffraction/merging/formats/merged-mtz.ts. Each pair is a value and its σ, for
// the mean, I(+) and I(−).
struct FileRow {
  f32 h, k, l, free;
  Moments intensities[3], amplitudes[3];
  f32 counts[2];
};

// The rows of the merged file. A centric reflection has its mean as both mates, as in CCP4's programs. An intensity
// more than 4σ below zero is no measurement of a positive one, and gets no amplitude.
//
// The free flag comes from a random number that depends only on the seed and on the index under the lattice's symmetry,
// so twin mates share it, and so does another data set in the same setting. With a `freeFraction` of 0 it is that
// number.
void fileRows(const calls::MergingFileRows& call) {
  const auto merged = recordsOf<const Merged>(call.merged());
  const WilsonCurve wilson(call);
  const Symmetry lattice = Symmetry::from(call.symmetry);
  const IntegerMatrix change = IntegerMatrix::from(call.changeInTwelfths);
  const u64 seed = call.seed;
  const f64 freeFraction = call.freeFraction;
  const auto rows = recordsOf<FileRow>(call.makeRows(wordsFor<FileRow>(merged.size)));
  parallelFor(
      rows.size,
      ISOBIT_KERNEL(Index u) {
        const Merged& m = merged[u];
        const auto whole = [](f32 index) { return i32(clamp(index, 1.0f - MAX_INDEX, MAX_INDEX - 1.0f)); };
        const Miller twelfths = change * Miller{whole(m.h), whole(m.k), whole(m.l)};
        Miller index{twelfths.h / 12, twelfths.k / 12, twelfths.l / 12};
        if (isPlausible(index)) lattice.toAsu(index);
        const f64 lot = Random(seed, itemOf(index), FREE_SET).uniform();

        const bool centric = m.centric != 0;
        const Moments mean{m.intensity, m.sigma};
        FileRow row{
            m.h,
            m.k,
            m.l,
            f32(freeFraction > 0 ? ::floor(lot / freeFraction) : lot),
            {mean, centric ? mean : Moments{m.plus, m.plusSigma}, centric ? mean : Moments{m.minus, m.minusSigma}},
            {},
            {m.plusCount, centric ? m.plusCount : m.minusCount}};
        const f32 prior = wilson.expected(m.inverseDSquared, m.epsilon) * (centric ? 2.0f : 1.0f);
        for (int i = 0; i < 3; ++i) {
          const f32 intensity = row.intensities[i].mean, sigma = row.intensities[i].deviation;
          const Moments root = sigma > 0 && intensity >= -4 * sigma
                                   ? posterior(intensity / sigma - sigma / prior, centric)
                                   : Moments{missing(), missing()};
          row.intensities[i] = {storable(intensity), storable(sigma)};
          row.amplitudes[i] = {storable(root.mean * ::sqrtf(sigma)), storable(root.deviation * ::sqrtf(sigma))};
        }
        rows[u] = row;
      },
      256);
}
ISOBIT_ENGINE(fileRows);

}  // namespace
}  // namespace isobit::merging
