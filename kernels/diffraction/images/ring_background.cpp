// Each ring's robust background, from one pass that makes a histogram of its pixels' values. It sets the adaptive spot
// finder's threshold, and the level above which the pre-scan calls a pixel lit.
#include "calls/diffraction/images/ring.hpp"
#include "diffraction/images/rings.hpp"
#include "diffraction/images/strong_pixels.hpp"

namespace isobit::images {
namespace {

// Values below 64 have a level each; above, an octave has 32, up to the last level, which takes all the rest.
constexpr i32 EXACT_LEVELS = 64, LEVELS = 512;
constexpr i32 SLOTS = 2048;
// A sector with fewer pixels goes by its whole ring alone.
constexpr i64 FEWEST_PIXELS = 50;
constexpr f64 CLIP_SIGMAS = 4;

ISOBIT_HD i32 levelOf(u32 value) {
  if (value < EXACT_LEVELS) return value;
  const int shift = highestBit(value) - 5;
  return lesser(32 * shift + i32(value >> shift), LEVELS - 1);
}
ISOBIT_HD i32 lowestAt(i32 level) { return level < EXACT_LEVELS ? level : (32 + level % 32) << (level / 32 - 1); }
ISOBIT_HD f64 middleOf(i32 level) { return 0.5 * (lowestAt(level) + lowestAt(level + 1) - 1); }

// `remainders` are what the values have beyond their levels' lowest, which makes the profile exact.
void countLevels(Bins bins, Span<const i32> pixels, Index frames, Span<u32> histograms, Span<i64> remainders) {
  forEachTeam(
      bins.tiles() * frames, Team::room<u32>(SLOTS), ISOBIT_KERNEL(Team & team, Index task) {
        const Index frame = task / bins.tiles();
        const Tile tile = bins.tile(task % bins.tiles());
        const BinWindow window = tile.window;
        const u32 slots = window.slots() <= SLOTS / 4 ? u32(window.slots()) : 0;
        // A slot has its lowest levels here, and its remainder in the last place.
        const i32 room = slots ? lesser<i32>(SLOTS / slots, 2 * EXACT_LEVELS) : 0;
        const i32* const values = &pixels[frame * bins.width * bins.height];
        const i32* const codes = bins.codes.data;
        u32* const local = team.scratch<u32>(SLOTS);
        team.forEach(slots * room, [&](i32 i) { local[i] = 0; });
        const u32 common = lesser(greater(room - 1, 0), i32(EXACT_LEVELS));
        const auto placeOf = [=](i32 code, i32 value) {
          return ((code >= 0) & (u32(value) < common) & (window.slotOf(code) < slots))
                     ? window.slotOf(code) * room + value
                     : ELSEWHERE;
        };
        bins.scatter(
            team, tile, values, local, placeOf, [](i32) { return 1u; },
            [&](Index place) {
              const i32 code = codes[place], value = values[place];
              if (code < 0 || !isCount(value)) return;
              const u32 slot = window.slotOf(code);
              const i32 level = levelOf(value);
              if (slot < slots && level < room - 1)
                addInTeam(local[slot * room + level], 1);
              else if (bins.indexOf(code) >= 0)
                atomic::add(histograms[(frame * bins.count() + bins.indexOf(code)) * LEVELS + level], 1);
              if (value < EXACT_LEVELS) return;
              if (slot < slots && level < LEVELS - 1)
                addInTeam(local[slot * room + room - 1], value - lowestAt(level));
              else if (bins.indexOf(code) >= 0)
                atomic::add(remainders[frame * bins.count() + bins.indexOf(code)], value - lowestAt(level));
            });
        team.forEach(slots * room, [&](i32 i) {
          if (local[i] == 0 || bins.indexOf(window.codeOf(i / room)) < 0) return;
          const Index bin = frame * bins.count() + bins.indexOf(window.codeOf(i / room));
          if (i % room == room - 1)
            atomic::add(remainders[bin], local[i]);
          else
            atomic::add(histograms[bin * LEVELS + i % room], local[i]);
        });
      });
}

struct Background {
  i64 pixels, lowestSum;
  f64 mean, spread;
};

// Starts from the median and the interquartile range, and then twice takes the mean and the standard deviation of what
// lies below a cut. The spread is never less than counting's, and the cut leaves 2 counts over for a sparse background.
ISOBIT_HD Background backgroundOf(const u32* histogram, i32 levels, f64 gain) {
  Background found{};
  for (i32 level = 0; level < levels; ++level) {
    found.pixels += histogram[level];
    found.lowestSum += i64(histogram[level]) * lowestAt(level);
  }
  if (found.pixels == 0) return found;
  f64 quartiles[3];
  i64 below = histogram[0];
  for (i32 level = 0, k = 0; k < 3; ++k) {
    while (4 * below < (k + 1) * found.pixels) below += histogram[++level];
    quartiles[k] = middleOf(level);
  }
  found.mean = quartiles[1];
  found.spread = greater((quartiles[2] - quartiles[0]) / 1.349, std::sqrt(gain * found.mean));
  for (int round = 0; round < 2; ++round) {
    const f64 cut = found.mean + CLIP_SIGMAS * found.spread + 2 * gain;
    f64 n = 0, sum = 0, squares = 0;
    for (i32 level = 0; level < levels && lowestAt(level) <= cut; ++level) {
      n += histogram[level];
      sum += histogram[level] * middleOf(level);
      squares += histogram[level] * square(middleOf(level));
    }
    found.mean = sum / n;
    found.spread = std::sqrt(greater(squares / n - square(found.mean), gain * found.mean));
  }
  return found;
}

// `profile` and `background` are per frame and ring: the mean of all usable pixels, and the robust mean. `thresholds`
// are per frame, sector and ring: the highest value that is background both for the sector and for its whole ring.
void ringBackground(const calls::ImagesRingBackground& call) {
  const FrameShape shape = FrameShape::of(call);
  const Bins bins = Bins::given(call, shape);
  const f64 gain = call.gain, sigmas = call.sigma;
  const i64 cells = i64(bins.count()) * shape.frames;
  require(cells <= INT32_MAX / LEVELS, "there are too many bins");
  const Buffer<u32> histogramBuffer(cells * LEVELS);
  const Buffer<i64> remainderBuffer(cells);
  const auto histograms = zeroed(histogramBuffer.span());
  const auto remainders = zeroed(remainderBuffer.span());
  countLevels(bins, call.pixels(shape.size()), shape.frames, histograms, remainders);

  const auto profile = call.makeProfile(i64(bins.rings) * shape.frames), background = call.makeBackground(profile.size);
  const auto thresholds = call.makeThresholds(cells);
  forEachTeam(
      profile.size, Team::room<u32>(LEVELS), ISOBIT_KERNEL(Team & team, Index ring) {
        const auto binOf = [&](i32 sector) {
          return (ring / bins.rings * bins.sectors + sector) * bins.rings + ring % bins.rings;
        };
        const auto thresholdOf = [&](const Background& found) {
          return i32(lesser(found.mean + sigmas * found.spread + gain, f64(SATURATED)));
        };
        u32* const whole = team.scratch<u32>(LEVELS);
        team.forEach(LEVELS, [&](i32 level) { whole[level] = 0; });
        for (i32 sector = 0; sector < bins.sectors; ++sector)
          team.forEach(LEVELS,
                       [&, own = &histograms[binOf(sector) * LEVELS]](i32 level) { whole[level] += own[level]; });
        const i32 levels = team.reduce(
            LEVELS, 0, [&](i32 level) { return whole[level] ? level + 1 : 0; },
            [](i32 a, i32 b) { return greater(a, b); });
        const Background found = backgroundOf(whole, levels, gain);
        const i64 remainder = team.total(bins.sectors, [&](i32 sector) { return remainders[binOf(sector)]; });
        team.forEach(bins.sectors, [&](i32 sector) {
          const Background own =
              bins.sectors > 1 ? backgroundOf(&histograms[binOf(sector) * LEVELS], levels, gain) : found;
          thresholds[binOf(sector)] = greater(thresholdOf(found), own.pixels >= FEWEST_PIXELS ? thresholdOf(own) : 0);
        });
        team.once([&] {
          profile[ring] = found.pixels ? f64(found.lowestSum + remainder) / f64(found.pixels) : 0;
          background[ring] = found.mean;
        });
      });
}
ISOBIT_ENGINE(ringBackground);

// Clears the flags of the pixels that are not above their bin's threshold.
void keepAboveRings(const calls::ImagesKeepAboveRings& call) {
  const FrameShape shape = FrameShape::of(call);
  const Bins bins = Bins::given(call, shape);
  const auto pixels = call.pixels(shape.size()), thresholds = call.thresholds(i64(bins.count()) * shape.frames);
  const PixelFlags flags(shape, call.flags(PixelFlags::sizeFor(shape)));
  parallelFor(
      flags.words.size, ISOBIT_KERNEL(Index i) {
        for (u32 bits = flags.words[i]; bits; bits &= bits - 1) {
          const Index row = i / flags.rowWords, x = i % flags.rowWords * 32 + lowestBit(bits);
          const Index bin = x < shape.width ? bins.indexOf(bins.codes[row % shape.height * shape.width + x]) : -1;
          if (bin < 0 || pixels[row * shape.width + x] <= thresholds[row / shape.height * bins.count() + bin])
            flags.words[i] &= ~(1u << x % 32);
        }
      });
}
ISOBIT_ENGINE(keepAboveRings);

}  // namespace
}  // namespace isobit::images
