// Spearman's correlation of the two half sets, shell by shell. Outliers cannot sway it, so it says how far the data
// hold any signal before scaling or rejection has changed them.
#include <algorithm>

#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

// A reflection's two half-set means, over the mean intensity at its resolution.
struct HalfPair {
  f32 inverseDSquared, halves[2];
};

// An even sample of the repeated reflections, in order of resolution.
std::vector<HalfPair> samplePairs(Span<const Merged> rows, WilsonCurve wilson, i32 most) {
  const Buffer<i32> rankBuffer(i64(rows.size) + 1);
  const auto ranks = zeroed(rankBuffer.span());
  parallelFor(
      rows.size, ISOBIT_KERNEL(Index i) {
        const Merged& row = rows[i];
        ranks[i] = row.plusCount + row.minusCount > 1 && row.sigma > 0 && row.absent == 0;
      });
  const i32 repeated = exclusiveScan(ranks);
  // An odd stride does not fall in step with a centring.
  const i32 stride = 1 + 2 * (repeated / most);
  const Buffer<HalfPair> pairBuffer(divideUp(repeated, stride));
  const auto pairs = pairBuffer.span();
  parallelFor(
      rows.size, ISOBIT_KERNEL(Index i) {
        if (ranks[i] == ranks[i + 1] || ranks[i] % stride != 0) return;
        const Merged& row = rows[i];
        const f32 expected = wilson.expected(row.inverseDSquared, 1);
        pairs[ranks[i] / stride] = {row.inverseDSquared, {row.half[0] / expected, row.half[1] / expected}};
      });
  std::vector<HalfPair> sample = toHost(pairs);
  std::erase_if(sample,
                [](const HalfPair& pair) { return !isFinite(pair.inverseDSquared + pair.halves[0] + pair.halves[1]); });
  std::stable_sort(sample.begin(), sample.end(),
                   [](const HalfPair& a, const HalfPair& b) { return a.inverseDSquared < b.inverseDSquared; });
  return sample;
}

// For each pair, how many of that half's values lie below its own.
std::vector<f64> ranksOfHalf(const HalfPair* pairs, Index count, int half) {
  std::vector<std::pair<f32, Index>> sorted;
  for (Index i = 0; i < count; ++i) sorted.emplace_back(pairs[i].halves[half], i);
  std::sort(sorted.begin(), sorted.end());
  std::vector<f64> ranks(count);
  for (Index i = 0, below = 0; i < count; ++i) {
    if (sorted[i].first > sorted[below].first) below = i;
    ranks[sorted[i].second] = f64(below);
  }
  return ranks;
}

// It is 0 where either half is all alike.
f64 rankCorrelation(const HalfPair* pairs, Index count) {
  const std::vector<f64> xs = ranksOfHalf(pairs, count, 0), ys = ranksOfHalf(pairs, count, 1);
  f64 x = 0, y = 0, xx = 0, yy = 0, xy = 0;
  for (Index i = 0; i < count; ++i) {
    x += xs[i];
    y += ys[i];
    xx += xs[i] * xs[i];
    yy += ys[i] * ys[i];
    xy += xs[i] * ys[i];
  }
  const f64 n = f64(count), spread = (xx - x * x / n) * (yy - y * y / n);
  return spread > 0 ? (xy - x * y / n) / std::sqrt(spread) : 0;
}

// Shells are of even width in 1/d², but wider where that would leave too few pairs.
void halfCorrelations(const calls::MergingHalfCorrelations& call) {
  const auto pairs = samplePairs(recordsOf<const Merged>(call.merged()), WilsonCurve(call), i32(call.mostPairs));
  const Index count = Index(pairs.size()), least = Index(call.leastInShell);
  std::vector<f64> starts, correlations, counts;
  for (Index first = 0, end = 0; count >= least && first < count; first = end) {
    const f64 width = (f64(pairs.back().inverseDSquared) - pairs[0].inverseDSquared) / f64(call.mostShells);
    while (end < count && (end - first < least || pairs[end].inverseDSquared <= pairs[first].inverseDSquared + width))
      ++end;
    if (count - end < least) end = count;
    starts.push_back(pairs[first].inverseDSquared);
    correlations.push_back(rankCorrelation(&pairs[first], end - first));
    counts.push_back(f64(end - first));
  }
  call.setStarts(starts);
  call.setCorrelations(correlations);
  call.setCounts(counts);
}
ISOBIT_ENGINE(halfCorrelations);

}  // namespace
}  // namespace isobit::merging
