// The rows of the merged file: intensities, amplitudes and the free set.
#include "calls/diffraction/merging.hpp"
#include "core/philox.hpp"
#include "crystal/french_wilson.hpp"
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

using french_wilson::Moments;

// In the order of MERGED_COLUMNS in ts/diffraction/merging/formats/merged-mtz.ts. Each pair is a value and its σ, for
// the mean, I(+) and I(−).
struct FileRow {
  f32 h, k, l, free;
  Moments intensities[3], amplitudes[3];
  f32 counts[2];
};

// The rows of the merged file. A centric reflection has its mean as both mates, as in CCP4's programs.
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
        const f32 expected = wilson.expected(m.inverseDSquared, m.epsilon);
        for (int i = 0; i < 3; ++i) {
          const Moments intensity = row.intensities[i];
          const Moments amplitude = french_wilson::amplitudeOf(intensity, expected, centric);
          row.intensities[i] = {storable(intensity.mean), storable(intensity.deviation)};
          row.amplitudes[i] = {storable(amplitude.mean), storable(amplitude.deviation)};
        }
        rows[u] = row;
      },
      256);
}
ISOBIT_ENGINE(fileRows);

}  // namespace
}  // namespace isobit::merging
