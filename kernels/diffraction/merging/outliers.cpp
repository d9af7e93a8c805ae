// The sums behind the error model, and the rejection of outliers.
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

// Four bins to the octave of the expected intensity, over all of float32, after one for intensities below zero.
constexpr Index LEVEL_BINS = 1 + 4 * 256;
ISOBIT_HD inline Index levelBin(f32 level) { return level > 0 ? 1 + Index(bitCast<u32>(level) >> 21) : 0; }

// For each bin: the count of normalised deviations δ, Σδ², and Σδ² weighted by the share of the variance that is due
// to b. Then the count and Σδ² of differences between Friedel mates.
void deviationSums(Call& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const bool apart = call["matesApart"].flag();
  const f32 cap = square(f32(call["cap"].number(1, 1e3)));
  tallyOver(
      set.uniques.size, call.output<i64>("tally", 3 * LEVEL_BINS + 2), ISOBIT_KERNEL(Index u, Tally tally) {
        if (set.first[u + 1] - set.first[u] < 2) return;
        const f32 level = set.levelOf(u);
        WeightedMean<f32> plus, minus;
        set.eachAccepted(u, [&](Index i) { (set.mateOf(u, i) ? minus : plus).add(set.scaled(i, level)); });
        const WeightedMean<f32> both{plus.weight + minus.weight, plus.sum + minus.sum, plus.count + minus.count};
        f32 count = 0, squares = 0, proportional = 0;
        set.eachAccepted(u, [&](Index i) {
          const WeightedMean<f32>& run = !apart ? both : set.mateOf(u, i) ? minus : plus;
          const Scaled x = set.scaled(i, level);
          // The observation is part of its own mean, which takes from the variance of their difference.
          const f32 variance = x.variance - 1 / run.weight;
          if (run.count < 2 || variance < 1e-4f * x.variance) return;
          const f32 deviation = lesser(square(x.value - run.mean()) / variance, cap);
          count += 1;
          squares += deviation;
          proportional += deviation * set.errors.variance(0, level) / x.variance;
        });
        const Index at = 3 * levelBin(level);
        tally.add(at, count);
        tally.add(at + 1, squares);
        tally.add(at + 2, proportional);
        if (plus.count == 0 || minus.count == 0) return;
        tally.count(3 * LEVEL_BINS);
        tally.add(3 * LEVEL_BINS + 1,
                  lesser(square(plus.mean() - minus.mean()) / (1 / plus.weight + 1 / minus.weight), 100.0f));
      });
}
ISOBIT_ENGINE("merging.deviationSums", deviationSums);

// Shell's sort, in place. Runs are short, and the keys are all different.
ISOBIT_HD inline void sortRun(u64* keys, Index count) {
  Index gap = 1;
  while (gap < count / 9) gap = 3 * gap + 1;
  for (; gap > 0; gap /= 3) {
    for (Index i = gap; i < count; ++i) {
      const u64 key = keys[i];
      Index j = i;
      for (; j >= gap && keys[j - gap] > key; j -= gap) keys[j] = keys[j - gap];
      keys[j] = key;
    }
  }
}

// The observations of one reflection that are still in question, in order of their value.
struct SortedRun {
  static constexpr i32 BOTH_MATES = 2;
  const Reflections& set;
  Index u;
  const u64* pairs;
  Index count;

  struct Median {
    f32 value, level, weight;
    i32 count;
  };

  ISOBIT_HD Index operator[](Index rank) const { return Index(u32(pairs[rank])); }

  ISOBIT_HD Median weightedMedian(i32 mate) const {
    const auto belongs = [&](Index rank) { return mate == BOTH_MATES || set.mateOf(u, (*this)[rank]) == mate; };
    Median median{0, set.value((*this)[count / 2]), 0, 0};
    const auto weightOf = [&](Index rank) { return 1 / set.scaled((*this)[rank], median.level).variance; };
    for (Index rank = 0; rank < count; ++rank) {
      if (!belongs(rank)) continue;
      median.weight += weightOf(rank);
      ++median.count;
    }
    f32 below = 0;
    for (Index rank = 0; rank < count && 2 * below < median.weight; ++rank) {
      if (!belongs(rank)) continue;
      below += weightOf(rank);
      median.value = set.value((*this)[rank]);
    }
    return median;
  }

  // In standard deviations, squared. A median's variance is π/2 times a mean's.
  ISOBIT_HD f32 distance(Index i, const Median& median) const {
    const Scaled x = set.scaled(i, median.level);
    return square(x.value - median.value) / (x.variance + 1.5708f / median.weight);
  }
};

// Decides afresh about every observation. With three or more equivalents, the test is against their weighted median:
// that of the observation's own Friedel mate where it has three, and otherwise that of both, with the wider limit
// that an anomalous difference needs. With fewer, only Wilson's statistics can tell which is wrong.
void reject(Call& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const WilsonCurve wilson(call);
  const auto badFrames = call.input<u8>("badFrames", set.model.frames);
  const f32 limit = square(f32(call["limit"].number())), mateLimit = square(f32(call["mateLimit"].number()));
  const f32 wilsonLimit = f32(call["wilsonLimit"].number());
  const auto verdicts = call.output<u8>("verdicts", set.observations.size);
  const Buffer<u64> pairBuffer(set.observations.size);
  const auto pairs = pairBuffer.span();

  tallyOver(
      set.uniques.size, call.output<i64>("tally", REJECTION_KINDS), ISOBIT_KERNEL(Index u, Tally tally) {
        const Index start = set.first[u], end = set.first[u + 1];
        SortedRun run{set, u, pairs.data + start, 0};
        for (Index i = start; i < end; ++i) {
          verdicts[i] = badFrames[set.model.frameOf(set.observations[i])] ? ON_BAD_FRAME : ACCEPTED;
          if (verdicts[i] == ACCEPTED) pairs[start + run.count++] = u64(sortKey(set.value(i))) << 32 | u32(i);
        }
        sortRun(pairs.data + start, run.count);

        if (run.count >= 3) {
          const SortedRun::Median plus = run.weightedMedian(0), minus = run.weightedMedian(1);
          const SortedRun::Median both =
              lesser(plus.count, minus.count) < 3 ? run.weightedMedian(SortedRun::BOTH_MATES) : plus;
          for (Index rank = 0; rank < run.count; ++rank) {
            const Index i = run[rank];
            const SortedRun::Median& own = set.mateOf(u, i) ? minus : plus;
            if (own.count >= 3 ? run.distance(i, own) > limit : run.distance(i, both) > mateLimit)
              verdicts[i] = DISCORDANT;
          }
        } else if (run.count > 0) {
          // Centric intensities have a tail twice as long. A lone observation gets room for anisotropy and
          // pseudo-translation, and one of a pair is safe if the other bears it out.
          const f32 greatest = wilson.expected(set.uniques[u]) * wilsonLimit * (set.uniques[u].centric ? 2 : 1) *
                               (run.count == 1 ? 4 : 1);
          const Index top = run[run.count - 1];
          const Scaled high = set.scaled(top, greatest), low = set.scaled(run[0], 0);
          const bool alone = run.count == 1 || 3 * low.value < high.value;
          if (alone && high.value > greatest && square(high.value - greatest) > limit * high.variance)
            verdicts[top] = BEYOND_WILSON;
          if (low.value < 0 && square(low.value) > limit * low.variance) verdicts[run[0]] = BEYOND_WILSON;
        }
        for (Index i = start; i < end; ++i)
          if (verdicts[i] != ACCEPTED) tally.count(verdicts[i]);
      });
}
ISOBIT_ENGINE("merging.reject", reject);

}  // namespace
}  // namespace isobit::merging
