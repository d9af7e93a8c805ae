// The inverse-variance merge with its half sets, and the rows of the unmerged file.
#include "calls/diffraction/merging.hpp"
#include "core/philox.hpp"
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

// Deals observations into two halves of equal size, each split being equally likely.
struct Halves {
  i32 left, toFirst;
  WeightedMean<f64> first{}, second{};

  ISOBIT_HD Halves(i32 count, u32 coin) : left(count), toFirst((count + i32(coin & 1)) / 2) {}

  // `lot` has 16 random bits.
  ISOBIT_HD void deal(Scaled x, u32 lot) {
    const bool isFirst = i32(u64(lot) * u32(left--) >> 16) < toFirst;
    toFirst -= isFirst;
    if (isFirst)
      first.add(x);
    else
      second.add(x);
  }
};

ISOBIT_HD inline f32 meanOf(const WeightedMean<f64>& run) { return run.count ? storable(f32(run.mean())) : missing(); }
ISOBIT_HD inline f32 sigmaOf(const WeightedMean<f64>& run) {
  return run.count ? storable(::sqrtf(f32(1 / run.weight))) : missing();
}

void merge(const calls::MergingMerge& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const bool apart = call.matesApart;
  const u64 seed = call.seed;
  const auto rows = recordsOf<Merged>(call.makeMerged(wordsFor<Merged>(set.uniques.size)));
  parallelFor(
      rows.size,
      ISOBIT_KERNEL(Index u) {
        const Unique unique = set.uniques[u];
        const f32 level = set.levelOf(u);
        WeightedMean<f64> plus, minus;
        set.eachAccepted(u, [&](Index i) {
          if (set.mateOf(u, i))
            minus.add(set.scaled(i, level));
          else
            plus.add(set.scaled(i, level));
        });
        const WeightedMean<f64> both{plus.weight + minus.weight, plus.sum + minus.sum, plus.count + minus.count};
        const f32 mean = meanOf(both), plusMean = meanOf(plus), minusMean = meanOf(minus);
        const auto factorOf = [](i32 n) { return n > 1 ? ::sqrtf(f32(n) / f32(n - 1)) : 0.0f; };
        const f32 plusFactor = factorOf(plus.count), minusFactor = factorOf(minus.count);

        Random random(seed, itemOf(unique.index), HALVES);
        const u32 coins = random.bits();
        Halves halves(both.count, coins), plusHalves(plus.count, coins >> 1), minusHalves(minus.count, coins >> 2);
        f64 sum = 0, deviation = 0, mateSum = 0, mateDeviation = 0, chiSquared = 0;
        set.eachAccepted(u, [&](Index i) {
          const Scaled x = set.scaled(i, level);
          const bool isMinus = set.mateOf(u, i);
          const f32 fromMate = x.value - (isMinus ? minusMean : plusMean), factor = isMinus ? minusFactor : plusFactor;
          sum += x.value;
          deviation += absolute(x.value - mean);
          mateSum += factor > 0 ? x.value : 0;
          mateDeviation += factor * absolute(fromMate);
          chiSquared += square(apart ? fromMate : x.value - mean) / x.variance;
          const u32 lots = random.bits();
          // Weights from the common level would tie the halves together, and give noise a CC½.
          const Scaled alone = set.scaled(i, x.value);
          halves.deal(alone, lots & 0xffff);
          if (isMinus)
            minusHalves.deal(alone, lots >> 16);
          else
            plusHalves.deal(alone, lots >> 16);
        });
        const i32 means = apart ? (plus.count > 0) + (minus.count > 0) : both.count > 0;
        rows[u] = {f32(unique.index.h),
                   f32(unique.index.k),
                   f32(unique.index.l),
                   unique.inverseDSquared,
                   f32(unique.epsilon),
                   f32(unique.centric),
                   f32(unique.absent),
                   mean,
                   sigmaOf(both),
                   plusMean,
                   sigmaOf(plus),
                   minusMean,
                   sigmaOf(minus),
                   f32(plus.count),
                   f32(minus.count),
                   storable(f32(sum)),
                   storable(f32(deviation)),
                   storable(f32(mateSum)),
                   storable(f32(mateDeviation)),
                   storable(f32(chiSquared)),
                   f32(both.count - means),
                   {meanOf(halves.first), meanOf(halves.second)},
                   {storable(meanOf(plusHalves.first) - meanOf(minusHalves.first)),
                    storable(meanOf(plusHalves.second) - meanOf(minusHalves.second))}};
      },
      128);
}
ISOBIT_ENGINE(merge);

// Writes G⟨I⟩ at each accepted observation's row of `expected`: what its partials should add up to.
void expectedIntensities(const calls::MergingExpected& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const auto before = call.before();
  const auto expected = call.makeExpected(before.size);
  device::copy(expected.data, before.data, before.size * sizeof(f32));
  parallelFor(
      set.uniques.size,
      ISOBIT_KERNEL(Index u) {
        const f32 level = set.levelOf(u);
        set.eachAccepted(u, [&](Index i) {
          const u32 row = set.observations[i].row;
          if (row < u32(expected.size)) expected[row] = storable(level / set.factors[i]);
        });
      },
      512);
}
ISOBIT_ENGINE(expectedIntensities);

struct FrameLabel {
  // The angle at z is start + z·step.
  f32 batch, start, step;
};

constexpr Index UNMERGED_COLUMNS = 11;

// The accepted observations to a resolution, as rows of H K L M/ISYM BATCH I SIGI SCALEUSED XDET YDET ROT and then
// `extraColumns` values that `extras` holds for each row of the original table.
void unmergedRows(const calls::MergingUnmerged& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const auto labels = recordsOf<const FrameLabel>(call.labels(3 * i64(set.model.frames)));
  const auto extras = call.extras();
  const Index extraColumns = Index(call.extraColumns), width = UNMERGED_COLUMNS + extraColumns;
  const f32 limit = f32(call.greatestInverseDSquared);
  require(extras.size >= extraColumns || set.observations.size == 0, "the extra columns are missing");

  const Buffer<i32> placeBuffer(i64(set.uniques.size) + 1);
  const auto places = zeroed(placeBuffer.span());
  parallelFor(
      set.uniques.size, ISOBIT_KERNEL(Index u) {
        if (set.uniques[u].inverseDSquared <= limit) set.eachAccepted(u, [&](Index) { ++places[u]; });
      });
  const auto rows = call.makeRows(i64(exclusiveScan(places)) * width);
  parallelFor(
      set.uniques.size,
      ISOBIT_KERNEL(Index u) {
        if (places[u] == places[u + 1]) return;
        const Miller index = set.uniques[u].index;
        const f32 level = set.levelOf(u);
        f32* to = &rows[places[u] * width];
        set.eachAccepted(u, [&](Index i) {
          const Observation o = set.observations[i];
          const FrameLabel label = labels[set.model.frameOf(o)];
          const f32 row[UNMERGED_COLUMNS] = {f32(index.h),
                                             f32(index.k),
                                             f32(index.l),
                                             f32(o.isym()),
                                             label.batch,
                                             storable(set.value(i)),
                                             storable(::sqrtf(set.scaled(i, level).variance)),
                                             set.factors[i],
                                             o.x,
                                             o.y,
                                             storable(label.start + o.z * label.step)};
          for (const f32 value : row) *to++ = value;
          for (Index j = 0; j < extraColumns; ++j)
            *to++ = storable(extras[within(o.row, extras.size / extraColumns) * extraColumns + j]);
        });
      },
      512);
}
ISOBIT_ENGINE(unmergedRows);

// The least and the greatest value in each column, for an MTZ file's header: ±∞ where it has none.
void columnRanges(const calls::MergingRanges& call) {
  constexpr Index BLOCK = 256;
  const auto rows = call.rows();
  const Index width = Index(call.width), count = rows.size / width;
  const auto ranges = call.makeRanges(2 * width);
  const Buffer<u32> keyBuffer(2 * width);
  const auto keys = zeroed(keyBuffer.span());
  parallelFor(
      divideUp(count, BLOCK) * width,
      ISOBIT_KERNEL(Index task) {
        const Index column = task % width, start = task / width * BLOCK;
        f32 low = f32(math::detail::infinity()), high = -low;
        for (Index row = start; row < lesser(start + BLOCK, count); ++row) {
          low = lesser(low, rows[row * width + column]);
          high = greater(high, rows[row * width + column]);
        }
        atomic::max(keys[2 * column], sortKey(-low));
        atomic::max(keys[2 * column + 1], sortKey(high));
      },
      256);
  parallelFor(
      ranges.size, ISOBIT_KERNEL(Index i) {
        const f32 value =
            keys[i] == 0 ? -f32(math::detail::infinity()) : bitCast<f32>(keys[i] >> 31 ? keys[i] ^ 1u << 31 : ~keys[i]);
        ranges[i] = i % 2 ? value : -value;
      });
}
ISOBIT_ENGINE(columnRanges);

}  // namespace
}  // namespace isobit::merging
