// Offsets and ripples that whole channels share. A galaxy raises some regions of the field; only these raise them all.
#include "cubes/channels/statistics.hpp"

namespace isobit::cubes::channels {
namespace {

// With fewer regions of a few tiles each, one source may fill the field.
constexpr std::size_t FEWEST_REGIONS = 10, FEWEST_IN_REGION = 3;
// Offsets are looked for in running means over so many channels.
constexpr i32 OFFSET_WIDTHS[] = {1, 3, 9, 27};
// In σ of a region: all but one of them must be this far to one side of zero. Noise does so once in 10⁷.
constexpr f32 SHIFTED = 0.6f;
// The quartiles of regions that agree are this many σ apart at most, twice the usual, plus a share of their offset.
constexpr f32 FLAT_SPREAD = 2.7f, FLAT_SHARE = 0.25f;
// Channels this far apart have independent noise.
constexpr i32 LAG = 4;
// So many channels give each tile's level and noise.
constexpr std::size_t NOISE_CHANNELS = 96;
constexpr f32 SIGMA_PER_MAD = 1.4826f;

f32 scatter(const Values& values) {
  return SIGMA_PER_MAD * median(listOf(values.size(), [&](i32 i) { return std::fabs(values[i]); }));
}

// The mean of the middle half, which favours neither side as the median of an even number would.
f32 middleMean(const Values& given) {
  const Values values = known(given);
  const i32 count = i32(values.size()), dropped = count / 4;
  const f32 low = quantile(values, (dropped + 0.5) / count), high = quantile(values, (count - dropped - 0.5) / count);
  // The values that are dropped count as the limits here, which are then taken off.
  f64 total = -dropped * (f64(low) + high);
  for (const f32 value : values) total += clamp(value, low, high);
  return f32(total / (count - 2 * dropped));
}

Values column(const Table& table, i32 n) {
  return listOf(table.size(), [&](i32 row) { return table[row][n]; });
}

// At most `count` of the rows, evenly spread.
Table thinned(const Table& table, std::size_t count) {
  if (table.size() <= count) return table;
  return listOf(count, [&](i32 i) { return table[(2 * i + 1) * table.size() / (2 * count)]; });
}

// For each tile, over a sample of the channels.
Values tileMedians(const Table& table) {
  const Table sampled = thinned(table, NOISE_CHANNELS);
  return listOf(table[0].size(), [&](i32 tile) { return median(column(sampled, tile)); });
}

Values runningMean(const Values& values, i32 width) {
  return listOf(values.size(), [&](i32 z) {
    const i32 first = clamp(z - width / 2, 0, i32(values.size()) - width);
    f32 total = 0;
    i32 count = 0;
    for (i32 k = first; k < first + width; ++k) {
      total += values[k] == values[k] ? values[k] : 0;
      count += values[k] == values[k];
    }
    return 2 * count > width ? total / f32(count) : blank();
  });
}

// Each region is known, and in units of its own σ.
bool allShifted(const Values& regions) {
  const std::size_t spared = regions.size() > FEWEST_REGIONS + 3 ? 1 : 0;
  std::size_t above = 0, below = 0;
  for (const f32 value : regions) {
    above += value > SHIFTED;
    below += value < -SHIFTED;
  }
  return regions.size() >= FEWEST_REGIONS && greater(above, below) + spared >= regions.size();
}

bool isFlat(const Values& regions) {
  return quantile(regions, 0.75) - quantile(regions, 0.25) < FLAT_SPREAD + FLAT_SHARE * std::fabs(median(regions));
}

// For each channel, the regions' running means in units of their noise at that width.
Table standardisedMeans(const Table& spectra, const Values& sigmas, i32 width) {
  const Table smoothed = listOf(spectra.size(), [&](i32 n) { return runningMean(spectra[n], width); });
  Table channels = listOf(spectra[0].size(), [&](i32 z) {
    return known(listOf(spectra.size(), [&](i32 n) { return smoothed[n][z] / sigmas[n]; }));
  });
  // The regions' scatter about one another allows for correlated channels.
  Values deviations;
  for (std::size_t z = 0; z < channels.size(); z += width) {
    const f32 middle = middleMean(channels[z]);
    for (const f32 value : channels[z]) deviations.push_back(value - middle);
  }
  const f32 noise = greater(scatter(deviations), 1 / std::sqrt(f32(width)));
  for (Values& regions : channels)
    for (f32& value : regions) value /= noise;
  return channels;
}

// Fills the NaNs with straight lines between their neighbours.
Values interpolated(const Values& values) {
  const i32 length = i32(values.size());
  return listOf(length, [&](i32 z) {
    i32 before = z, after = z;
    while (before >= 0 && values[before] != values[before]) --before;
    while (after < length && values[after] != values[after]) ++after;
    if (before < 0) return after < length ? values[after] : 0;
    if (after == length || after == before) return values[before];
    return values[before] + (values[after] - values[before]) * f32(z - before) / f32(after - before);
  });
}

// From each region's spectrum; empty if no offset is significant.
Values offsetsOf(const Table& spectra) {
  const i32 depth = i32(spectra[0].size());
  const Values sigmas = listOf(spectra.size(), [&](i32 n) {
    return scatter(listOf(depth - LAG, [&](i32 z) { return spectra[n][z] - spectra[n][z + LAG]; })) / std::sqrt(2.0f);
  });
  const Values levels = listOf(spectra.size(), [&](i32 n) { return middleMean(spectra[n]); });
  const f32 level = middleMean(levels);
  const Table varying =
      listOf(spectra.size(), [&](i32 n) { return listOf(depth, [&](i32 z) { return spectra[n][z] - levels[n]; }); });
  std::vector<Table> scales;
  bool varies = false;
  for (const i32 width : OFFSET_WIDTHS) {
    if (3 * width >= depth) break;
    scales.push_back(standardisedMeans(varying, sigmas, width));
    for (const Values& regions : scales.back()) varies |= allShifted(regions) && isFlat(regions);
  }
  if (!varies) {
    // A middle mean of n channels has about the error of a mean of n/2, allowing a little for their correlation.
    const Values inSigmas = listOf(
        spectra.size(), [&](i32 n) { return levels[n] / sigmas[n] * std::sqrt(f32(known(spectra[n]).size()) / 2); });
    return allShifted(known(inSigmas)) ? Values(depth, level) : Values();
  }
  // Where the regions disagree on one of the three finer scales there is emission, and the offset comes from the
  // channels on either side.
  scales.resize(lesser<std::size_t>(scales.size(), 3));
  return interpolated(listOf(depth, [&](i32 z) {
    for (const Table& channels : scales)
      if (!channels[z].empty() && !isFlat(channels[z])) return blank();
    return level + middleMean(column(varying, z));
  }));
}

// In standard errors of the skew: a channel that is crowded, and one that may be.
constexpr f32 CROWDED = 3.5f, SUSPECT = 1.8f;
// A crowd that hardly shows in the skew cannot raise the regions by this many σ of a tile.
constexpr f32 BEYOND_A_CROWD = 0.6f;

// An offset moves all tiles alike. A crowd of sources may raise every region too, but it stretches the upper side of
// the tiles' scatter beyond the lower, which noisy channels and stripes do not. Gives that skew's significance.
Values crowding(const Table& means) {
  const i32 depth = i32(means.size());
  Values significances(depth);
  for (const i32 width : OFFSET_WIDTHS) {
    if (width == 1 || 3 * width >= depth) continue;
    for (i32 first = 0; first + width <= depth; first += width / 3) {
      Values sums(means[0].size());
      for (i32 z = first; z < first + width; ++z) addScaled(sums, means[z], 1);
      sums = known(std::move(sums));
      const f32 low = quantile(sums, 0.08), high = quantile(sums, 0.92);
      const f32 significance = (high + low - 2 * median(sums)) / (high - low) * std::sqrt(f32(sums.size()));
      for (i32 z = first; z < first + width; ++z) significances[z] = greater(significances[z], significance);
    }
  }
  return significances;
}

// Of the regions that have enough channels with data.
Table regionSpectra(const Table& means, const std::vector<std::vector<i32>>& regions) {
  Table spectra;
  for (const std::vector<i32>& tiles : regions) {
    const Values spectrum = listOf(means.size(), [&](i32 z) {
      const Values own = known(listOf(tiles.size(), [&](i32 i) { return means[z][tiles[i]]; }));
      return own.size() < FEWEST_IN_REGION ? blank() : middleMean(own);
    });
    if (known(spectrum).size() > 2 * LAG) spectra.push_back(spectrum);
  }
  return spectra;
}

// Empty unless some offset is significant: to take an estimate off a clean cube would only add its error.
Values findOffsets(const Table& means, const std::vector<std::vector<i32>>& regions) {
  const Table spectra = regionSpectra(means, regions);
  const Values rough = spectra.size() >= FEWEST_REGIONS ? offsetsOf(spectra) : Values();
  if (rough.empty()) return {};
  // A continuum would skew the tiles in every channel.
  const Values levels = tileMedians(means);
  Table varying = means;
  for (Values& channel : varying) addScaled(channel, levels, -1);
  const Values skews = crowding(varying);
  const auto outsideCrowds = [&](f32 limit) {
    return offsetsOf(listOf(spectra.size(), [&](i32 n) {
      return listOf(skews.size(), [&](i32 z) { return skews[z] > limit ? blank() : spectra[n][z]; });
    }));
  };
  const Table few = thinned(varying, 9);
  const f32 tileNoise = median(listOf(few.size(), [&](i32 n) { return scatter(few[n]); }));
  const bool isLarge = std::any_of(rough.begin(), rough.end(),
                                   [&](f32 offset) { return std::fabs(offset) > BEYOND_A_CROWD * tileNoise; });
  return isLarge || !outsideCrowds(SUSPECT).empty() ? outsideCrowds(CROWDED) : Values();
}

// The ratio of the noisiest tenth of the field to the quietest, from which the shape of an offset matters.
constexpr f32 UNEVEN = 1.4f;
// A source counts as no more than a tile of 4σ.
constexpr f32 MOST_TILE_CHI2 = 16;

// Whether the offsets rise with the noise, as they do in a cube that was divided by the primary beam.
bool followsNoise(const Tiles& tiles, const Values& even) {
  Values sigmas = tileMedians(tiles.variances);
  for (f32& each : sigmas) each = std::sqrt(each);
  if (!(quantile(sigmas, 0.9) > UNEVEN * quantile(sigmas, 0.1))) return false;
  Table standardised = tiles.means;
  for (Values& channel : standardised)
    for (std::size_t tile = 0; tile < sigmas.size(); ++tile) channel[tile] /= sigmas[tile];
  const Values scaled = findOffsets(standardised, tiles.regions);
  // The χ² of the scaled offsets less that of the even ones.
  f64 difference = 0;
  for (std::size_t z = 0; z < scaled.size(); ++z)
    for (std::size_t tile = 0; tile < sigmas.size(); ++tile) {
      const f32 value = standardised[z][tile];
      const f32 own = lesser(square(value - scaled[z]), MOST_TILE_CHI2) -
                      lesser(square(value - even[z] / sigmas[tile]), MOST_TILE_CHI2);
      if (own == own) difference += own;
    }
  return difference < 0;
}

void channelOffsets(const calls::CubesChannelOffsets& call) {
  const Tiles tiles(call);
  Values offsets = findOffsets(tiles.means, tiles.regions);
  offsets.resize(call.channels);
  sendValues(call.makeOffsets(call.channels), offsets);
  call.setFollowsNoise(followsNoise(tiles, offsets));
}
ISOBIT_ENGINE(channelOffsets);

}  // namespace
}  // namespace isobit::cubes::channels
