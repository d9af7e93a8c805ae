// How parts of the data agree with the rest: those measured at each dose, and those of each crystal.
#include "calls/diffraction/merging.hpp"
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

// In the order of DOSE_SUMS in ts/diffraction/merging/engines.ts.
enum DoseSum { FIRST_SEEN, DOSE_PAIRS, PAIR_DIFFERENCE, PAIR_INTENSITY, PAIR_CHI_SQUARED, DOSE_SUMS };

// An observation is paired with at most this many of its equivalents, evenly spread, so that the work stays linear.
constexpr Index MOST_PARTNERS = 12;
// A pair counts as no more than five standard deviations apart.
constexpr f32 GREATEST_CHI_SQUARED = 25;

// For each step of dose: the reflections first measured there, and the pairs of equivalents whose later member was.
// Summed up to a dose, the pairs' differences over their intensities are Rcp (Winter et al., Acta Cryst. D75, 242,
// 2019). Outliers count too, as damage makes them. Reflections beyond the 1/d² of `signalLimit` are left out.
void doseSums(const calls::MergingDoseSums& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const WilsonCurve wilson(call);
  const auto doses = call.doses(set.model.frames);
  const Index steps = Index(call.steps);
  const f32 signalLimit = f32(call.signalLimit);
  const bool apart = call.matesApart;
  tallyOver(
      set.uniques.size, call.makeTally(steps * DOSE_SUMS), ISOBIT_KERNEL(Index u, Tally tally) {
        if (set.uniques[u].absent || set.uniques[u].inverseDSquared > signalLimit) return;
        const auto counts = [&](Index i) { return set.rejections[i] == ACCEPTED || set.rejections[i] == DISCORDANT; };
        const auto doseOf = [&](Index i) { return within(doses[set.model.frameOf(set.observations[i])], steps); };
        const Index start = set.first[u], end = set.first[u + 1], stride = 1 + (end - start - 1) / (MOST_PARTNERS + 1);
        Index earliest = steps;
        for (Index i = start; i < end; ++i) {
          if (!counts(i)) continue;
          earliest = lesser(earliest, doseOf(i));
          for (Index j = i + 1; j < end; j += stride) {
            if (!counts(j) || (apart && set.mateOf(u, i) != set.mateOf(u, j))) continue;
            const f32 level = (set.value(i) + set.value(j)) / 2, difference = set.value(i) - set.value(j);
            const f32 variance = set.scaled(i, level).variance + set.scaled(j, level).variance;
            const Index at = greater(doseOf(i), doseOf(j)) * DOSE_SUMS;
            tally.count(at + DOSE_PAIRS);
            tally.add(at + PAIR_DIFFERENCE, absolute(difference) / wilson.means[0]);
            tally.add(at + PAIR_INTENSITY, level / wilson.means[0]);
            tally.add(at + PAIR_CHI_SQUARED, lesser(square(difference) / variance, GREATEST_CHI_SQUARED));
          }
        }
        if (earliest < steps) tally.count(earliest * DOSE_SUMS + FIRST_SEEN);
      });
}
ISOBIT_ENGINE(doseSums);

// In the order of CRYSTAL_SUMS in ts/diffraction/merging/engines.ts. WITH and WITHOUT each start three sums.
enum CrystalSum {
  MEASURED,
  ALONE,
  COMPARED,
  WEIGHT,
  WITH,
  WITHOUT = WITH + 3,
  EXCESS = WITHOUT + 3,
  EXCESS_WEIGHT,
  CRYSTAL_SUMS
};

// The weighted sums of some normalised intensities of one reflection.
struct Scatter {
  f64 weight = 0, sum = 0, squares = 0;
  i32 count = 0;

  ISOBIT_HD void add(Scaled x) {
    const f64 w = 1 / f64(x.variance);
    weight += w;
    sum += w * x.value;
    squares += w * x.value * x.value;
    ++count;
  }
  ISOBIT_HD Scatter without(const Scatter& part) const {
    return {weight - part.weight, sum - part.sum, squares - part.squares, count - part.count};
  }
  ISOBIT_HD f32 mean() const { return f32(sum / weight); }
  // From the scatter itself, so that it holds whatever the standard deviations say.
  ISOBIT_HD f32 varianceOfMean() const { return f32((squares - sum * sum / weight) / (weight * (count - 1))); }
};

// For each crystal, the sums from which CC½ follows with and without it, on its own reflections (Assmann, Brehm and
// Diederichs, J. Appl. Cryst. 49, 1021, 2016): those of the means, of their squares and of their variances. EXCESS is
// the squared difference of its intensities from the others', less what their errors explain. Outliers count too.
void crystalSums(const calls::MergingCrystalSums& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const WilsonCurve wilson(call);
  const auto crystalOfFrame = call.crystalOfFrame(set.model.frames);
  const Index crystals = Index(call.crystals);
  const f32 signalLimit = f32(call.signalLimit);
  const Buffer<u64> keyBuffer(set.observations.size);
  const auto keys = keyBuffer.span();
  tallyOver(
      set.uniques.size, call.makeTally(crystals * CRYSTAL_SUMS), ISOBIT_KERNEL(Index u, Tally tally) {
        if (set.uniques[u].absent || set.uniques[u].inverseDSquared > signalLimit) return;
        const f32 level = set.levelOf(u), expected = wilson.expected(set.uniques[u]);
        const auto normalised = [&](Index i) {
          const Scaled x = set.scaled(i, level);
          return Scaled{capped(x.value / expected), clamp(x.variance / expected / expected, 1e-6f, 1e6f)};
        };
        const Index first = set.first[u], last = set.first[u + 1];
        Scatter all;
        for (Index i = first; i < last; ++i) {
          all.add(normalised(i));
          keys[i] = u64(within(crystalOfFrame[set.model.frameOf(set.observations[i])], crystals)) << 32 | u32(i);
        }
        sortRun(keys.data + first, last - first);
        for (Index start = first, end = first; start < last; start = end) {
          Scatter own;
          for (; end < last && keys[end] >> 32 == keys[start] >> 32; ++end) own.add(normalised(Index(u32(keys[end]))));
          const Scatter others = all.without(own);
          const Index at = Index(keys[start] >> 32) * CRYSTAL_SUMS;
          tally.count(at + MEASURED);
          if (others.count == 0) {
            tally.count(at + ALONE);
            continue;
          }
          const f32 noise = f32(1 / own.weight + 1 / others.weight), excessWeight = 1 / square(1 + 4 * noise);
          tally.add(at + EXCESS, excessWeight * (square(own.mean() - others.mean()) - noise));
          tally.add(at + EXCESS_WEIGHT, excessWeight);
          if (others.count < 2) continue;
          // A reflection whose error is as large as the mean intensity says little either way.
          const f32 weight = 1 / square(1 + f32(1 / others.weight));
          const auto addMoments = [&](Index to, const Scatter& scatter) {
            tally.add(to, weight * scatter.mean());
            tally.add(to + 1, weight * square(scatter.mean()));
            tally.add(to + 2, weight * scatter.varianceOfMean());
          };
          tally.count(at + COMPARED);
          tally.add(at + WEIGHT, weight);
          addMoments(at + WITH, all);
          addMoments(at + WITHOUT, others);
        }
      });
}
ISOBIT_ENGINE(crystalSums);

}  // namespace
}  // namespace isobit::merging
