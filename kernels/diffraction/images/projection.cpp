// The pre-scan's accumulators: each pixel's sum, maximum and count over a sample of frames and how often it was lit;
// and what is drawn from them, the hot pixels, a coarse image of the background, and the beam stop's shadow.
#include "calls/diffraction/images/ring.hpp"
#include "diffraction/images/rings.hpp"

namespace isobit::images {
namespace {

// With at most 255 frames, this keeps a pixel's sum within 32 bits.
constexpr u32 MAX_COUNT = 1 << 24;
// The background image is counts per pixel and frame, times this.
constexpr f64 BACKGROUND_SCALE = 1024;

// Three planes of a word for each pixel: its sum, its maximum, and its counts of frames.
template <class Word>
struct Projection {
  // Each count has a byte, and none carries.
  static constexpr u32 USABLE = 1, FULL = 1 << 8, LIT = 1 << 16;
  Word *sums, *maxima, *counts;

  Projection(Span<Word> words, Index area) : sums(words.data), maxima(sums + area), counts(maxima + area) {}
  ISOBIT_HD i32 usable(Index place) const { return u8(counts[place] / USABLE); }
  ISOBIT_HD i32 lit(Index place) const { return u8(counts[place] / LIT); }
};

// For each frame and tile, the lowest threshold of the bins that the tile meets.
Buffer<i32> lowestThresholds(Bins bins, Span<const i32> thresholds, Index frames) {
  Buffer<i32> buffer(bins.tiles() * frames);
  const auto lowest = buffer.span();
  parallelFor(
      lowest.size, ISOBIT_KERNEL(Index i) {
        const BinWindow window = bins.tile(i % bins.tiles()).window;
        const i32* const own = &thresholds[i / bins.tiles() * bins.count()];
        i32 least = INT32_MAX;
        for (i32 sector = window.sector; sector < lesser(window.sector + window.sectors, bins.sectors); ++sector)
          for (i32 ring = window.ring; ring < lesser(window.ring + window.rings, bins.rings); ++ring)
            least = lesser(least, own[sector * bins.rings + ring]);
        lowest[i] = least;
      });
  return buffer;
}

// Adds to `projection`. A saturated pixel is lit.
void projectFrames(const calls::ImagesProjectFrames& call) {
  using Planes = Projection<u32>;
  const FrameShape shape = FrameShape::of(call);
  const Bins bins = Bins::given(call, shape);
  const auto pixels = call.pixels(shape.size()), thresholds = call.thresholds(i64(bins.count()) * shape.frames);
  const Planes projection(call.projection(3 * i64(shape.area())), shape.area());
  const Buffer<i32> lowestBuffer = lowestThresholds(bins, thresholds, shape.frames);
  const auto lowest = lowestBuffer.span();
  const i32 tilesAcross = i32(divideUp(shape.width, TILE));
  forEachTeam(
      shape.height, 0, ISOBIT_KERNEL(Team & team, Index y) {
        for (Index frame = 0; frame < shape.frames; ++frame)
          for (i32 tile = 0; tile < tilesAcross; ++tile) {
            const Index start = y * shape.width + tile * TILE;
            const i32 columns = lesser(TILE, shape.width - tile * TILE);
            const i32* __restrict const values = &pixels[frame * shape.area() + start];
            u32* __restrict const sums = projection.sums + start;
            u32* __restrict const maxima = projection.maxima + start;
            u32* __restrict const counts = projection.counts + start;
            const auto add = [=](i32 x) {
              const i32 value = values[x];
              const u32 count = isCount(value) ? lesser<u32>(value, MAX_COUNT) : 0;
              sums[x] += count;
              maxima[x] = greater(maxima[x], count);
              counts[x] += (isCount(value) ? Planes::USABLE : 0) + (value == SATURATED ? Planes::FULL : 0);
              return value;
            };
            const i32 highest = team.reduce(columns, INT32_MIN, add, [](i32 a, i32 b) { return greater(a, b); });
            // Few pixels are lit, so few need to have their own threshold looked up.
            const i32 least = lowest[frame * bins.tiles() + y / TILE * tilesAcross + tile];
            if (highest <= least) continue;
            team.forEach(columns, [&](i32 x) {
              if (values[x] <= least) return;
              const Index bin = bins.indexOf(bins.codes[start + x]);
              if (bin >= 0 && values[x] > thresholds[frame * bins.count() + bin]) counts[x] += Planes::LIT;
            });
          }
      });
}
ISOBIT_ENGINE(projectFrames);

// A pixel is hot if it was lit in `fewestLit` frames. Where reflections may have lasted through all the frames, it must
// also be alone: a reflection lights its neighbours too.
void hotPixels(const calls::ImagesHotPixels& call) {
  const FrameShape shape = FrameShape::of(call, 1);
  const Projection projection(call.projection(3 * i64(shape.area())), shape.area());
  const i32 fewestLit = i32(call.fewestLit);
  const bool alone = call.alone;
  const auto mask = zeroed(call.makeMask(shape.area()));
  parallelFor(
      mask.size, ISOBIT_KERNEL(Index place) {
        if (projection.lit(place) < fewestLit) return;
        const i32 x = i32(place % shape.width), y = i32(place / shape.width);
        i32 litNearby = 0;
        for (i32 j = greater(y - 1, 0); j <= lesser(y + 1, shape.height - 1); ++j)
          for (i32 i = greater(x - 1, 0); i <= lesser(x + 1, shape.width - 1); ++i)
            litNearby += projection.lit(Index(j) * shape.width + i);
        mask[place] = !alone || 2 * (litNearby - projection.lit(place)) < fewestLit;
      });
}
ISOBIT_ENGINE(hotPixels);

struct Cells {
  FrameShape pixels;
  i32 size, across, down;

  explicit Cells(const calls::FrameCells& call)
      : pixels(FrameShape::of(call, 1)),
        size(i32(call.cell)),
        across(i32(divideUp(pixels.width, size))),
        down(i32(divideUp(pixels.height, size))) {}
  ISOBIT_HD Index count() const { return Index(across) * down; }
};

// Cells of size × size pixels. `exposures` counts the pixels and frames behind each; one with under half its pixels is
// masked. A pixel's maximum is left out where the other frames show that it was a reflection.
void backgroundImage(const calls::ImagesBackgroundImage& call) {
  const Cells cells(call);
  const Projection projection(call.projection(3 * i64(cells.pixels.area())), cells.pixels.area());
  const auto mask = call.mask(cells.pixels.area());
  const f32 gain = f32(call.gain);
  const auto image = call.makeImage(cells.count()), exposures = call.makeExposures(cells.count());
  parallelFor(
      cells.count(),
      ISOBIT_KERNEL(Index cell) {
        const i32 left = i32(cell % cells.across) * cells.size, top = i32(cell / cells.across) * cells.size;
        i64 sum = 0;
        i32 exposure = 0, used = 0;
        for (i32 y = top; y < lesser(top + cells.size, cells.pixels.height); ++y)
          for (i32 x = left; x < lesser(left + cells.size, cells.pixels.width); ++x) {
            const Index place = Index(y) * cells.pixels.width + x;
            const i32 usable = projection.usable(place);
            if (mask[place] || usable == 0) continue;
            const u32 own = projection.sums[place], maximum = projection.maxima[place];
            bool reflection = usable > 1 && f32(maximum) > 3 * gain;
            if (reflection) {
              const f32 others = f32(own - maximum) / f32(usable - 1), excess = f32(maximum) - others - 3 * gain;
              reflection = excess > 0 && excess * excess > 25 * gain * others;
            }
            sum += own - (reflection ? maximum : 0);
            exposure += usable - reflection;
            ++used;
          }
        const bool enough = 2 * used > cells.size * cells.size;
        image[cell] = enough ? i32(lesser(f64(sum) * BACKGROUND_SCALE / exposure + 0.5, SATURATED - 1.0)) : MASKED;
        exposures[cell] = enough ? exposure : 0;
      },
      1024);
}
ISOBIT_ENGINE(backgroundImage);

// Counts that were seen and that were expected, in sixteenths. Sums wrap, and differences of them are right.
using Exposure = Tuple<u64, 2>;
constexpr f64 EXPOSURE_SCALE = 16;
constexpr f64 SHADOW_SHARE = 0.4, SHADOW_SIGMAS = 5;

// Makes each entry the sum of all above and to the left of it.
void sumAreas(Span<Exposure> table, Index across, Index down) {
  parallelFor(
      down,
      ISOBIT_KERNEL(Index y) {
        for (Index x = 1; x < across; ++x) table[y * across + x] = table[y * across + x] + table[y * across + x - 1];
      },
      64);
  parallelFor(
      across,
      ISOBIT_KERNEL(Index x) {
        for (Index y = 1; y < down; ++y) table[y * across + x] = table[y * across + x] + table[(y - 1) * across + x];
      },
      128);
}

// A cell is in shadow if a square about it, of any of four sizes, has far fewer counts than `reference` predicts for
// its rings; the weaker the background, the larger the square that it takes. The shadow is widened to take in its
// penumbra. Gives it as a mask of pixels, and as the image without it.
void shadowMask(const calls::ImagesShadowMask& call) {
  const Cells cells(call);
  const auto image = call.image(cells.count()), exposures = call.exposures(cells.count());
  const auto codes = call.codes(cells.count()), weights = call.weights(2 * i64(cells.count()));
  const auto reference = call.reference();
  const f64 gain = call.gain;
  const Index stride = cells.across + 1;
  const Buffer<Exposure> tableBuffer(i64(stride) * (cells.down + 1));
  const auto table = zeroed(tableBuffer.span());
  parallelFor(
      cells.count(), ISOBIT_KERNEL(Index cell) {
        if (!isCount(image[cell]) || codes[cell] < 0 || (codes[cell] & 0xffff) >= reference.size) return;
        const f64 scale = exposures[cell] * (EXPOSURE_SCALE / BACKGROUND_SCALE),
                  expected = reference[codes[cell] & 0xffff] * weights[2 * cell + 1] / UNIT_WEIGHT;
        table[(cell / cells.across + 1) * stride + cell % cells.across + 1] = {
            {u64(clamp(image[cell] * scale + 0.5, 0.0, 1e15)), u64(clamp(expected * scale + 0.5, 0.0, 1e15))}};
      });
  sumAreas(table, stride, cells.down + 1);

  const Buffer<i32> shadowBuffer(cells.count());
  const auto shadow = zeroed(shadowBuffer.span());
  parallelFor(
      cells.count(), ISOBIT_KERNEL(Index cell) {
        const i32 x = i32(cell % cells.across), y = i32(cell / cells.across);
        for (i32 radius = 1; radius <= 8 && isCount(image[cell]); radius *= 2) {
          const Index left = greater(x - radius, 0), right = lesser(x + radius + 1, cells.across);
          const Index top = greater(y - radius, 0) * stride, bottom = lesser(y + radius + 1, cells.down) * stride;
          const auto sum = [&](int k) {
            return f64(i64(table[bottom + right][k] - table[bottom + left][k] - table[top + right][k] +
                           table[top + left][k])) /
                   EXPOSURE_SCALE;
          };
          const f64 seen = sum(0), expected = sum(1);
          if (seen >= SHADOW_SHARE * expected || square(expected - seen) <= square(SHADOW_SIGMAS) * gain * expected)
            continue;
          const i32 margin = 2 + radius / 4;
          for (i32 j = greater(y - margin, 0); j <= lesser(y + margin, cells.down - 1); ++j)
            for (i32 i = greater(x - margin, 0); i <= lesser(x + margin, cells.across - 1); ++i)
              if (!atomic::load(shadow[Index(j) * cells.across + i]))
                atomic::setBits(shadow[Index(j) * cells.across + i], 1);
          return;
        }
      });
  const auto mask = zeroed(call.makeMask(cells.pixels.area()));
  const auto lit = call.makeUnshadowed(cells.count());
  forEachTeam(
      cells.pixels.height, 0, ISOBIT_KERNEL(Team & team, Index y) {
        const i32* const row = &shadow[y / cells.size * cells.across];
        team.forEach(cells.across, [&](i32 cell) {
          for (i32 x = cell * cells.size; row[cell] && x < lesser((cell + 1) * cells.size, cells.pixels.width); ++x)
            mask[y * cells.pixels.width + x] = 1;
        });
      });
  parallelFor(
      cells.count(), ISOBIT_KERNEL(Index cell) { lit[cell] = shadow[cell] ? MASKED : image[cell]; });
  call.setShadowedCells(orderedSum<i32>(shadow.size, ElementOf<i32>{shadow}));
}
ISOBIT_ENGINE(shadowMask);

}  // namespace
}  // namespace isobit::images
