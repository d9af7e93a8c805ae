// Each channel's noise level, and the channels whose patterns would pass the filters.
#include "cubes/channels/statistics.hpp"

namespace isobit::cubes::channels {
namespace {

// With fewer, a source may fill the field, and all channels get one level.
constexpr std::size_t FEWEST_TILES = 32;
// A tile with this many times the mean variance holds a source.
constexpr f32 RAISED_VARIANCE = 3;
// A channel has the level of this many around it, unless its own differs by so many standard errors.
constexpr i32 NEIGHBOURS = 15;
constexpr f32 OWN_LEVEL_SIGNIFICANCE = 3;
// A tile has few beams, so its variance is uncertain by this share.
constexpr f32 VARIANCE_ERROR = 0.8f;
// A tenth of Gaussian noise is this many σ below zero. Emission only adds, so it does not raise that measure.
constexpr f32 LOWEST_TENTH = 1.2816f;

f32 positiveOr(f32 value, f32 otherwise) { return value > 0 ? value : otherwise; }

f32 meanVariance(const Values& variances, bool robust) {
  f32 mean = 1e38f;
  for (int round = 0; round < (robust ? 4 : 1); ++round) {
    const f32 limit = RAISED_VARIANCE * mean;
    f64 total = 0;
    i32 count = 0;
    for (const f32 variance : variances) {
      if (!(variance <= limit)) continue;
      total += variance;
      ++count;
    }
    mean = f32(total / count);
  }
  return positiveOr(mean, blank());
}

f32 negativeSpread(const Values& means) { return greater(-quantile(means, 0.1), 0.0f) / LOWEST_TENTH; }

// Each channel's σ in the tiles' units. The variance within tiles gives its course, which a large source hardly moves.
Values findLevels(const Tiles& tiles, bool robust) {
  const i32 depth = i32(tiles.means.size());
  const Values own = listOf(depth, [&](i32 z) { return meanVariance(tiles.variances[z], robust); });
  const i32 stride = depth < 64 ? 1 : 4;
  const f32 typical = median(own),
            between =
                median(listOf(divideUp(depth, stride), [&](i32 k) { return negativeSpread(tiles.means[k * stride]); }));
  const f32 total = positiveOr(typical + square(positiveOr(between, 0)), 1);
  return listOf(depth, [&](i32 z) {
    const std::size_t count = known(tiles.variances[z]).size();
    if (count < FEWEST_TILES || !(own[z] > 0)) return std::sqrt(total);
    const i32 first = clamp(z - NEIGHBOURS / 2, 0, greater(0, depth - NEIGHBOURS));
    const f32 around = median({own.begin() + first, own.begin() + lesser(first + NEIGHBOURS, depth)});
    const bool isOwn = std::fabs(own[z] / around - 1) > OWN_LEVEL_SIGNIFICANCE * VARIANCE_ERROR / std::sqrt(f32(count));
    return std::sqrt(total * ((isOwn ? own[z] : around) / typical));
  });
}

// Patterns are looked for in sums over so many channels.
constexpr i32 PATTERN_WIDTHS[] = {1, 3, 9};
// In standard errors of a channel's spread, each of which is this number over the root of its tiles.
constexpr f32 PATTERN_SIGNIFICANCE = 4.5, SPREAD_ERROR = 1.5;
// A pattern's wings are too faint to tell from noise in the tiles, and are taken to fall by this factor a channel.
constexpr f32 WING_FALL = 3;

// Raises the damping of the channels whose sums over a width have more spread than is usual.
void dampPatterns(const Table& means, const Values& levels, i32 width, Values& damping) {
  const i32 depth = i32(means.size()), stride = i32(divideUp(width, 2));
  Values spreads, counts;
  for (i32 first = 0; first + width <= depth; first += stride) {
    Values sums(means[0].size());
    for (i32 z = first; z < first + width; ++z)
      if (damping[z] > 0) addScaled(sums, means[z], 1 / (levels[z] * damping[z]));
    sums = known(std::move(sums));
    counts.push_back(f32(sums.size()));
    spreads.push_back(positiveOr(negativeSpread(sums), blank()));
  }
  const f32 typical = median(spreads);
  Values factors(depth, 1);
  for (i32 n = 0; n < i32(spreads.size()); ++n) {
    const f32 excess = spreads[n] / typical;
    if (!(counts[n] >= FEWEST_TILES && excess > 1 + PATTERN_SIGNIFICANCE * SPREAD_ERROR / std::sqrt(counts[n])))
      continue;
    const f32 factor = std::sqrt(1 + calls::PATTERN_POWER * (square(excess) - 1));
    for (i32 z = n * stride; z < n * stride + width; ++z) factors[z] = greater(factors[z], factor);
  }
  for (i32 z = 0; z < depth; ++z) damping[z] *= factors[z];
}

// The factor on each channel's σ that brings its noise after smoothing down to that of the others: the statistics of
// interference, or of the Milky Way's emission, differ from those of noise only after a filter. NaN for an empty
// channel.
Values findDamping(const Table& means, const Values& levels) {
  const i32 depth = i32(means.size());
  Values damping = listOf(depth, [&](i32 z) { return known(means[z]).empty() ? blank() : 1.0f; });
  if (known(damping).empty()) return Values(depth, 1);
  for (const i32 width : PATTERN_WIDTHS)
    if (4 * width < depth) dampPatterns(means, levels, width, damping);
  for (i32 z = 1; z < depth; ++z) damping[z] = greater(damping[z], damping[z - 1] / WING_FALL);
  for (i32 z = depth - 2; z >= 0; --z) damping[z] = greater(damping[z], damping[z + 1] / WING_FALL);
  return damping;
}

void channelLevels(const calls::CubesChannelLevels& call) {
  const Tiles tiles(call);
  const Values levels = findLevels(tiles, call.robust);
  sendValues(call.makeLevels(call.channels), levels);
  sendValues(call.makeDamping(call.channels), findDamping(tiles.means, levels));
}
ISOBIT_ENGINE(channelLevels);

}  // namespace
}  // namespace isobit::cubes::channels
