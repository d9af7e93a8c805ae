// The sums behind the error model, and the rejection of outliers.
#include "calls/diffraction/merging.hpp"
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

// Four bins to the octave of the expected intensity, over all of float32, after one for intensities below zero.
constexpr Index LEVEL_BINS = calls::LEVEL_BINS;
ISOBIT_HD inline Index levelBin(f32 level) { return level > 0 ? 1 + Index(bitCast<u32>(level) >> 21) : 0; }

// A reflection weaker than this many σ is binned as if it were that strong. Its mean is mostly noise, and where the
// noise is lopsided, as when negative intensities were set to zero, a bin of low means would hold only those that
// agree.
constexpr f32 LEAST_LEVEL = 3;

// For each bin: the count of normalised deviations δ, Σδ², and Σδ² weighted by the shares of the variance that are due
// to b and to c.
void deviationSums(const calls::MergingDeviationSums& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const bool apart = call.matesApart;
  const f32 cap = square(f32(call.cap));
  tallyOver(
      set.uniques.size, call.makeTally(4 * LEVEL_BINS), ISOBIT_KERNEL(Index u, Tally tally) {
        if (set.first[u + 1] - set.first[u] < 2) return;
        const f32 level = set.levelOf(u);
        WeightedMean<f32> plus, minus;
        set.eachAccepted(u, [&](Index i) { (set.mateOf(u, i) ? minus : plus).add(set.scaled(i, level)); });
        const WeightedMean<f32> both{plus.weight + minus.weight, plus.sum + minus.sum, plus.count + minus.count};
        f32 count = 0, squares = 0, proportional = 0, linear = 0, noise = 0;
        set.eachAccepted(u, [&](Index i) {
          const WeightedMean<f32>& run = !apart ? both : set.mateOf(u, i) ? minus : plus;
          const Scaled x = set.scaled(i, level);
          // The observation is part of its own mean, which takes from the variance of their difference.
          const f32 variance = x.variance - 1 / run.weight;
          if (run.count < 2 || variance < 1e-4f * x.variance) return;
          const f32 deviation = lesser(square(x.value - run.mean()) / variance, cap);
          count += 1;
          noise += set.errors.a * set.observations[i].sigma * set.factors[i];
          squares += deviation;
          proportional += deviation * set.errors.proportionalPart(level) / x.variance;
          linear += deviation * set.errors.linearPart(set.factors[i], level) / x.variance;
        });
        if (count == 0) return;
        const Index at = 4 * levelBin(greater(level, LEAST_LEVEL * noise / count));
        tally.add(at, count);
        tally.add(at + 1, squares);
        tally.add(at + 2, proportional);
        tally.add(at + 3, linear);
      });
}
ISOBIT_ENGINE(deviationSums);

// An anomalous difference goes as F times the scatterers' own F, so ΔI²/(I·εΣ) is alike for all reflections. This is
// its histogram, in the bins above, over the pairs that are strong enough to show it.
void bijvoetSums(const calls::MergingBijvoetSums& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const WilsonCurve wilson(call);
  tallyOver(
      set.uniques.size, call.makeTally(LEVEL_BINS), ISOBIT_KERNEL(Index u, Tally tally) {
        WeightedMean<f32> plus, minus;
        set.eachAccepted(u, [&](Index i) { (set.mateOf(u, i) ? minus : plus).add(set.scaled(i, set.value(i))); });
        if (plus.count == 0 || minus.count == 0) return;
        const f32 level = (plus.mean() + minus.mean()) / 2;
        if (level > 0 && square(level) > 25 * (1 / plus.weight + 1 / minus.weight))
          tally.count(levelBin(square(plus.mean() - minus.mean()) / (level * wilson.expected(set.uniques[u]))));
      });
}
ISOBIT_ENGINE(bijvoetSums);

// The observations of one reflection that are still in question, in order of their value.
struct SortedRun {
  static constexpr i32 BOTH_MATES = 2;
  const Reflections& set;
  Index u;
  const u64* pairs;
  Index count;

  struct Median {
    // The median's variance is taken as π/2 times the mean's.
    f32 value, variance;
    i32 count;
  };

  ISOBIT_HD Index operator[](Index rank) const { return Index(u32(pairs[rank])); }

  ISOBIT_HD Median weightedMedian(i32 mate) const {
    const f32 level = set.value((*this)[count / 2]);
    const auto belongs = [&](Index rank) { return mate == BOTH_MATES || set.mateOf(u, (*this)[rank]) == mate; };
    // A shadowed observation has a small σ. The floor keeps it from outweighing the others.
    const auto weightOf = [&](f32 variance) { return 1 / (variance + square(0.2f * level)); };
    f32 total = 0, precision = 0, below = 0;
    Median median{};
    for (Index rank = 0; rank < count; ++rank) {
      if (!belongs(rank)) continue;
      const f32 variance = set.scaled((*this)[rank], level).variance;
      total += weightOf(variance);
      precision += 1 / variance;
      ++median.count;
    }
    for (Index rank = 0; rank < count && 2 * below < total; ++rank) {
      if (!belongs(rank)) continue;
      below += weightOf(set.scaled((*this)[rank], level).variance);
      median.value = set.value((*this)[rank]);
    }
    median.variance = 1.5708f / precision;
    return median;
  }

  // Squared, in standard deviations. `anomalous` times the intensity is the variance of a Bijvoet difference.
  ISOBIT_HD f32 distance(Index i, const Median& median, f32 anomalous = 0) const {
    const Scaled x = set.scaled(i, median.value);
    return square(x.value - median.value) /
           (x.variance + median.variance + anomalous * greater((x.value + median.value) / 2, 0.0f));
  }

  ISOBIT_HD f32 separation(Index i, Index j, f32 anomalous = 0) const {
    const f32 level = greater((set.value(i) + set.value(j)) / 2, 0.0f);
    return square(set.value(i) - set.value(j)) /
           (set.scaled(i, level).variance + set.scaled(j, level).variance + anomalous * level);
  }
};

struct Limits {
  // The squared number of standard deviations; the greatest credible intensity; the factor for Bijvoet differences.
  f32 deviation, greatest, anomalous;
};

// For three or more equivalents. A mate with three of its own is tested against its own weighted median. Otherwise the
// median is that of both mates, with room for an anomalous difference.
ISOBIT_HD inline void testAgainstMedian(const SortedRun& run, Limits limits, Span<u8> verdicts) {
  const SortedRun::Median plus = run.weightedMedian(0), minus = run.weightedMedian(1);
  const SortedRun::Median both = lesser(plus.count, minus.count) < 3 ? run.weightedMedian(SortedRun::BOTH_MATES) : plus;
  Index lowerPlus = -1, lowerMinus = -1;
  for (Index rank = 0; rank < run.count; ++rank) {
    const Index i = run[rank];
    const bool isMinus = run.set.mateOf(run.u, i);
    const SortedRun::Median own = isMinus ? minus : plus, other = isMinus ? plus : minus;
    if ((own.count >= 3 ? run.distance(i, own) : run.distance(i, both, limits.anomalous)) > limits.deviation)
      verdicts[i] = DISCORDANT;
    // Where a mate's only two observations disagree, the other mate says which is wrong.
    const Index j = isMinus ? lowerMinus : lowerPlus;
    if (own.count == 2 && j >= 0 && run.separation(i, j) > limits.deviation)
      verdicts[absolute(run.set.value(i) - other.value) > absolute(run.set.value(j) - other.value) ? i : j] =
          DISCORDANT;
    (isMinus ? lowerMinus : lowerPlus) = i;
  }
}

// For one or two. Only Wilson's statistics can tell which is wrong, and a pair that disagrees without that is no
// measurement: one of them lay in a shadow or on a zinger.
ISOBIT_HD inline void testAgainstWilson(const SortedRun& run, Limits limits, Span<u8> verdicts) {
  const Reflections& set = run.set;
  const Index bottom = run[0], top = run[run.count - 1];
  // A lone observation gets room for anisotropy and pseudo-translation.
  const f32 greatest = limits.greatest * (run.count == 1 ? 4.0f : 1.0f);
  const Scaled high = set.scaled(top, greatest), low = set.scaled(bottom, 0);
  const bool unsupported = run.count == 1 || 3 * low.value < high.value;
  const bool sameMate = set.mateOf(run.u, bottom) == set.mateOf(run.u, top);
  if (low.value < 0 && square(low.value) > limits.deviation * low.variance)
    verdicts[bottom] = BEYOND_WILSON;
  else if (unsupported && high.value > greatest && square(high.value - greatest) > limits.deviation * high.variance)
    verdicts[top] = BEYOND_WILSON;
  else if (run.separation(bottom, top, sameMate ? 0 : limits.anomalous) > limits.deviation)
    verdicts[bottom] = verdicts[top] = DISCORDANT;
}

// Beyond the signal, equivalents cannot judge each other. Each is held to Wilson's statistics alone.
ISOBIT_HD inline void testEachAlone(const SortedRun& run, Limits limits, Span<u8> verdicts) {
  for (Index rank = 0; rank < run.count; ++rank)
    testAgainstWilson(SortedRun{run.set, run.u, run.pairs + rank, 1}, limits, verdicts);
}

// Decides afresh about every observation. One has faded if damage since the frame with `freshB` has weakened it by more
// than exp(`fadedDecay`), and left its error larger than the intensity that is usual at its resolution.
void reject(const calls::MergingReject& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const WilsonCurve wilson(call);
  const auto badFrames = call.badFrames(set.model.frames);
  const f32 limit = square(f32(call.limit)), wilsonLimit = f32(call.wilsonLimit);
  const f32 anomalous = f32(call.anomalous), signalLimit = f32(call.signalLimit);
  const f32 freshB = f32(call.freshB), fadedDecay = f32(call.fadedDecay);
  const auto verdicts = call.makeVerdicts(set.observations.size);
  const Buffer<u64> pairBuffer(set.observations.size);
  const auto pairs = pairBuffer.span();

  tallyOver(
      set.uniques.size, call.makeTally(REJECTION_KINDS), ISOBIT_KERNEL(Index u, Tally tally) {
        const Index start = set.first[u], end = set.first[u + 1];
        SortedRun run{set, u, pairs.data + start, 0};
        const f32 expected = wilson.expected(set.uniques[u]);
        for (Index i = start; i < end; ++i) {
          const Index frame = set.model.frameOf(set.observations[i]);
          const f32 decay =
              0.5f * (set.model.terms[set.model.frames + frame] - freshB) * set.uniques[u].inverseDSquared;
          const bool faded = decay > fadedDecay && set.scaled(i, 0).variance > square(expected);
          verdicts[i] = badFrames[frame] ? ON_BAD_FRAME : faded ? FADED : ACCEPTED;
          if (verdicts[i] == ACCEPTED) pairs[start + run.count++] = u64(sortKey(set.value(i))) << 32 | u32(i);
        }
        sortRun(pairs.data + start, run.count);

        // Centric intensities have a tail twice as long.
        const Limits limits{limit, expected * wilsonLimit * (set.uniques[u].centric ? 2.0f : 1.0f),
                            expected * anomalous};
        if (set.uniques[u].inverseDSquared > signalLimit)
          testEachAlone(run, limits, verdicts);
        else if (run.count >= 3)
          testAgainstMedian(run, limits, verdicts);
        else if (run.count > 0)
          testAgainstWilson(run, limits, verdicts);
        for (Index i = start; i < end; ++i)
          if (verdicts[i] != ACCEPTED) tally.count(verdicts[i]);
      });
}
ISOBIT_ENGINE(reject);

}  // namespace
}  // namespace isobit::merging
