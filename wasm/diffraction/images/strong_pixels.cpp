// The local-statistics spot finder in WebAssembly SIMD: bands of whole rows, eight pixels at a time while
// the counts are small, and four at a time from the row where they are not.
#include "diffraction/images/strong_pixels.hpp"

#include <wasm_simd128.h>

namespace isobit::images {
namespace {

constexpr i32 BAND = 96;
// Zeros on both sides of the columns' sums, for windows that pass the edge.
constexpr i32 BORDER = 16;

v128_t loadPixels(const void* from) { return wasm_v128_load(from); }

// The sums of each column over the window's rows. Those rows are kept packed, to be taken out again.
struct ColumnSums {
  u32 *packed, *squares, *history;
  i32 width, stride;

  // Puts a row, or none, in the place of the one that entered seven rows before.
  void advance(const i32* row, i32 slot) const {
    u32 *const sums = packed, *const sumSquares = squares, *const old = history + slot * stride;
    const auto exchange = [&](i32 x, v128_t in) {
      const v128_t out = loadPixels(old + x), values = wasm_i32x4_const_splat(WindowSums::CLIP);
      const v128_t entering = wasm_v128_and(in, values), leaving = wasm_v128_and(out, values);
      wasm_v128_store(old + x, in);
      wasm_v128_store(sums + x, wasm_i32x4_add(loadPixels(sums + x), wasm_i32x4_sub(in, out)));
      const v128_t change =
          wasm_i32x4_sub(wasm_i32x4_dot_i16x8(entering, entering), wasm_i32x4_dot_i16x8(leaving, leaving));
      wasm_v128_store(sumSquares + x, wasm_i32x4_add(loadPixels(sumSquares + x), change));
    };
    const auto general = [&](i32 x) {
      u32 in[4];
      for (int k = 0; k < 4; ++k) in[k] = WindowSums::of(row && x + k < width ? row[x + k] : MASKED).packed;
      exchange(x, loadPixels(in));
    };
    const v128_t one = wasm_i32x4_splat(1 << WindowSums::COUNT_SHIFT), clip = wasm_i32x4_splat(WindowSums::CLIP - 1),
                 zero = wasm_i32x4_splat(0);
    i32 x = 0;
    for (const i32 whole = row ? width - 3 : 0; x < whole; x += 4) {
      const v128_t pixels = loadPixels(row + x);
      if (wasm_v128_any_true(wasm_i32x4_gt(pixels, clip)))
        general(x);
      else
        exchange(x, wasm_v128_andnot(wasm_v128_or(pixels, one), wasm_i32x4_gt(zero, pixels)));
    }
    for (; x < width; x += 4) general(x);
  }
};

v128_t windowSum(const u32* centre) {
  const v128_t left =
      wasm_i32x4_add(wasm_i32x4_add(loadPixels(centre - 3), loadPixels(centre - 2)), loadPixels(centre - 1));
  const v128_t right =
      wasm_i32x4_add(wasm_i32x4_add(loadPixels(centre + 1), loadPixels(centre + 2)), loadPixels(centre + 3));
  return wasm_i32x4_add(wasm_i32x4_add(left, right), loadPixels(centre));
}

// Lists, without branching, the groups of four pixels in which one may pass StrongPixelSearch::mayStandOut.
i32 listCandidates(const i32* row, const u32* packed, i32 width, f32 signalFactor, u32* groups) {
  const v128_t factor = wasm_f32x4_splat(signalFactor), sumBits = wasm_i32x4_splat(WindowSums::SUM_BITS);
  const v128_t countBits = wasm_i32x4_splat(WindowSums::COUNT_BITS), clip = wasm_i32x4_splat(WindowSums::CLIP - 1);
  i32 count = 0;
  for (i32 x = 0; x < width; x += 4) {
    const v128_t sums = windowSum(packed + x), pixels = loadPixels(row + x);
    const v128_t sum = wasm_f32x4_convert_i32x4(wasm_v128_and(sums, sumBits));
    const v128_t n = wasm_f32x4_convert_i32x4(wasm_v128_and(wasm_u32x4_shr(sums, WindowSums::COUNT_SHIFT), countBits));
    const v128_t excess = wasm_f32x4_sub(wasm_f32x4_mul(n, wasm_f32x4_convert_i32x4(pixels)), sum);
    const v128_t signedSquare = wasm_f32x4_mul(excess, wasm_f32x4_abs(excess));
    const v128_t passes = wasm_f32x4_gt(signedSquare, wasm_f32x4_mul(factor, wasm_f32x4_mul(n, sum)));
    const u32 lanes = wasm_i32x4_bitmask(wasm_v128_or(passes, wasm_i32x4_gt(pixels, clip)));
    groups[count] = x << 4 | lanes;
    count += lanes != 0;
  }
  return count;
}

void searchWide(const StrongPixelSearch& job, Index frame, i32 top, i32 bottom, u32* scratch, i32 stride) {
  const i32 width = job.shape.width, height = job.shape.height;
  const i32* const pixels = &job.pixels[frame * job.shape.area()];
  memset(scratch, 0, (WINDOW + 2) * stride * sizeof(u32));
  const ColumnSums columns{scratch + BORDER, scratch + stride + BORDER, scratch + 2 * stride, width, stride};
  u32* const groups = scratch + (WINDOW + 2) * stride;
  for (i32 y = top - 2 * WINDOW_RADIUS; y < bottom; ++y) {
    const i32 entering = y + WINDOW_RADIUS;
    columns.advance(entering >= 0 && entering < height ? pixels + entering * width : nullptr,
                    (entering + WINDOW) % WINDOW);
    if (y < top) continue;
    const i32 count = listCandidates(pixels + y * width, columns.packed, width, job.signalFactor, groups);
    for (i32 i = 0; i < count; ++i)
      for (u32 lanes = groups[i] & 15; lanes; lanes &= lanes - 1) {
        const i32 x = (groups[i] >> 4) + __builtin_ctz(lanes);
        WindowSums sums{};
        for (i32 k = x - WINDOW_RADIUS; k <= x + WINDOW_RADIUS; ++k)
          sums = {sums.packed + columns.packed[k], sums.squares + columns.squares[k]};
        if (x < width && job.mayBeDispersed(sums) && job.isStrong(pixels, x, y, sums))
          job.flags.word(frame * height + y, x) |= 1u << x % 32;
      }
  }
}

// Tests in 16 bits that never discard a strong pixel. They take every window as whole, with zeros for the pixels that
// are no counts, and each count as at most CLIP.
struct NarrowTests {
  static constexpr i32 CLIP = 36, PIXELS = WINDOW * WINDOW;
  static_assert(PIXELS * CLIP * CLIP <= 0xffff);
  // 2048 / PIXELS rounded down, and the most that it can multiply.
  static constexpr i32 RECIPROCAL = 41, LARGEST_FACTOR = 0x7fff / RECIPROCAL;

  // The sum of squares must exceed sum × (sum + excess) / PIXELS.
  i32 excess;
  // Up to this sum, a window with a clipped pixel is sure to pass that test. Above it, none is put to it.
  i32 largestTested = CLIP - 1;
  // PIXELS × the square of sigmaStrong × the gain, in sixteenths.
  i32 signalFactor;

  explicit NarrowTests(const StrongPixelSearch& job) {
    f64 least = INFINITY;
    for (i32 n = 2; n <= PIXELS; ++n)
      least = lesser(least, (n - 1 + job.sigmaBackground * std::sqrt(2.0 * (n - 1))) / n);
    excess = i32(lesser<f64>(PIXELS * least * job.dispersionFactor, LARGEST_FACTOR));
    signalFactor = i32(lesser<f64>(16.0 * PIXELS * job.signalFactor, 0x7fff));
    for (i32 sum = CLIP;
         sum <= PIXELS * CLIP && CLIP * CLIP + square(sum - CLIP) / (PIXELS - 1) > sum * (sum + excess) / PIXELS + 1;
         ++sum)
      largestTested = sum;
  }

  // Zero in the lanes that pass. The product is rounded to the nearest, so a tie passes.
  v128_t lackOfDispersion(v128_t sums, v128_t squares) const {
    const v128_t factor =
        wasm_i16x8_min(wasm_i16x8_add(sums, wasm_i16x8_splat(excess)), wasm_i16x8_splat(LARGEST_FACTOR));
    const v128_t least =
        wasm_i16x8_q15mulr_sat(wasm_i16x8_shl(sums, 4), wasm_i16x8_mul(factor, wasm_i16x8_splat(RECIPROCAL)));
    const v128_t lack = wasm_u16x8_sub_sat(wasm_i16x8_max(least, wasm_i16x8_splat(1)), squares);
    return wasm_v128_andnot(lack, wasm_i16x8_gt(sums, wasm_i16x8_splat(largestTested)));
  }

  // Both sides of the comparison are in units of 128, and rounding keeps their order.
  v128_t mayStandOut(v128_t pixels, v128_t sums) const {
    const v128_t above = wasm_i16x8_shl(wasm_u16x8_sub_sat(wasm_i16x8_mul(pixels, wasm_i16x8_splat(PIXELS)), sums), 4);
    const v128_t needed = wasm_i16x8_q15mulr_sat(wasm_i16x8_shl(sums, 4), wasm_i16x8_splat(signalFactor));
    const v128_t passes = wasm_v128_and(wasm_i16x8_ge(wasm_i16x8_q15mulr_sat(above, above), needed),
                                        wasm_i16x8_gt(above, wasm_i16x8_splat(0)));
    return wasm_v128_or(passes, wasm_i16x8_eq(pixels, wasm_i16x8_splat(CLIP)));
  }
};

// As ColumnSums, in 16 bits.
struct NarrowColumns {
  u16 *sums, *squares, *history;
  i32 width, stride;

  const u16* rowAt(i32 y) const { return history + (y + WINDOW) % WINDOW * stride; }

  void advance(const i32* row, i32 y) const {
    u16 *const columns = sums, *const columnSquares = squares, *const old = const_cast<u16*>(rowAt(y));
    const auto exchange = [&](i32 x, v128_t in) {
      const v128_t out = loadPixels(old + x), change = wasm_i16x8_sub(in, out);
      wasm_v128_store(old + x, in);
      wasm_v128_store(columns + x, wasm_i16x8_add(loadPixels(columns + x), change));
      wasm_v128_store(columnSquares + x,
                      wasm_i16x8_add(loadPixels(columnSquares + x), wasm_i16x8_mul(change, wasm_i16x8_add(in, out))));
    };
    // Adding one turns SATURATED negative, and narrowing makes zeros of all that is.
    const auto narrowed = [one = wasm_i32x4_splat(1), clip = wasm_i16x8_splat(NarrowTests::CLIP)](const i32* eight) {
      const v128_t raised =
          wasm_u16x8_narrow_i32x4(wasm_i32x4_add(loadPixels(eight), one), wasm_i32x4_add(loadPixels(eight + 4), one));
      return wasm_u16x8_min(wasm_u16x8_sub_sat(raised, wasm_i16x8_splat(1)), clip);
    };
    i32 x = 0;
    for (const i32 whole = row ? width - 7 : 0; x < whole; x += 8) exchange(x, narrowed(row + x));
    for (; x < width; x += 8) {
      i32 last[8] = {};
      for (i32 k = 0; row && k < width - x; ++k) last[k] = row[x + k];
      exchange(x, narrowed(last));
    }
  }
};

v128_t narrowWindowSum(const u16* centre) {
  const v128_t left =
      wasm_i16x8_add(wasm_i16x8_add(loadPixels(centre - 3), loadPixels(centre - 2)), loadPixels(centre - 1));
  const v128_t right =
      wasm_i16x8_add(wasm_i16x8_add(loadPixels(centre + 1), loadPixels(centre + 2)), loadPixels(centre + 3));
  return wasm_i16x8_add(wasm_i16x8_add(left, right), loadPixels(centre));
}

// The sums of WindowSums::of over a window. One at the frame's edge counts as clipped, so that it is summed exactly.
WindowSums sumsAbout(const FrameShape& shape, const i32* pixels, i32 x, i32 y) {
  if (lesser(x, y) < WINDOW_RADIUS || x + WINDOW_RADIUS >= shape.width || y + WINDOW_RADIUS >= shape.height)
    return {1u << WindowSums::CLIPPED_SHIFT, 0};
  const v128_t one = wasm_i32x4_splat(1 << WindowSums::COUNT_SHIFT), zero = wasm_i32x4_splat(0);
  v128_t packed = zero, squares = zero, brightest = zero;
  for (i32 j = y - WINDOW_RADIUS; j <= y + WINDOW_RADIUS; ++j) {
    const i32* const centre = pixels + j * shape.width + x;
    for (const v128_t four : {loadPixels(centre - 3), wasm_i32x4_replace_lane(loadPixels(centre), 0, MASKED)}) {
      const v128_t counts = wasm_i32x4_max(four, zero);
      brightest = wasm_i32x4_max(brightest, counts);
      packed = wasm_i32x4_add(packed, wasm_v128_andnot(wasm_v128_or(four, one), wasm_i32x4_gt(zero, four)));
      squares = wasm_i32x4_add(squares, wasm_i32x4_dot_i16x8(counts, counts));
    }
  }
  if (wasm_v128_any_true(wasm_i32x4_ge(brightest, wasm_i32x4_splat(WindowSums::CLIP))))
    return {1u << WindowSums::CLIPPED_SHIFT, 0};
  const auto total = [](v128_t lanes) { return u32(lanes[0]) + u32(lanes[1]) + u32(lanes[2]) + u32(lanes[3]); };
  return {total(packed), total(squares)};
}

// Gives the first row that has too many candidates for these tests to pay, or `bottom`.
i32 searchNarrow(const StrongPixelSearch& job, const NarrowTests tests, Index frame, i32 top, i32 bottom, u32* scratch,
                 i32 stride) {
  const i32 width = job.shape.width, height = job.shape.height;
  const i32* const pixels = &job.pixels[frame * job.shape.area()];
  u16* const halves = reinterpret_cast<u16*>(scratch);
  memset(halves, 0, (WINDOW + 2) * stride * sizeof(u16));
  const NarrowColumns columns{halves + BORDER, halves + stride + BORDER, halves + 2 * stride, width, stride};
  u32* const groups = reinterpret_cast<u32*>(halves + (WINDOW + 2) * stride);
  for (i32 y = top - 2 * WINDOW_RADIUS; y < bottom; ++y) {
    const i32 entering = y + WINDOW_RADIUS;
    columns.advance(entering >= 0 && entering < height ? pixels + entering * width : nullptr, entering);
    if (y < top) continue;
    const u16* const centres = columns.rowAt(y);
    i32 count = 0, candidates = 0;
    for (i32 x = 0; x < width; x += 8) {
      const v128_t sums = narrowWindowSum(columns.sums + x);
      const v128_t lack = tests.lackOfDispersion(sums, narrowWindowSum(columns.squares + x));
      if (__builtin_expect(wasm_i16x8_all_true(lack), true)) continue;
      const v128_t dispersed = wasm_i16x8_eq(lack, wasm_i16x8_splat(0));
      const u32 lanes = wasm_i16x8_bitmask(wasm_v128_and(dispersed, tests.mayStandOut(loadPixels(centres + x), sums)));
      groups[count++] = x << 8 | lanes;
      candidates += countBits(lanes);
    }
    if (candidates > width / 16 + 16) return y;
    for (i32 i = 0; i < count; ++i)
      for (u32 lanes = groups[i] & 255; lanes; lanes &= lanes - 1) {
        const i32 x = (groups[i] >> 8) + lowestBit(lanes);
        if (job.isStrong(pixels, x, y, sumsAbout(job.shape, pixels, x, y)))
          job.flags.word(frame * height + y, x) |= 1u << x % 32;
      }
  }
  return bottom;
}

void searchBands(StrongPixelSearch& job) {
  const Index bands = divideUp(job.shape.height, BAND);
  const i32 stride = divideUp(job.shape.width, 16) * 16 + 2 * BORDER, room = (WINDOW + 3) * stride;
  const Buffer<u32> scratch(i64(room) * device::workerCount());
  const NarrowTests tests(job);
  forEachRange(bands * job.shape.frames, 1, [&](Index first, Index end, u32 worker) {
    u32* const own = &scratch.span()[worker * room];
    for (Index band = first; band < end; ++band) {
      const i32 top = band % bands * BAND, bottom = lesser(top + BAND, job.shape.height);
      const i32 reached = searchNarrow(job, tests, band / bands, top, bottom, own, stride);
      if (reached < bottom) searchWide(job, band / bands, reached, bottom, own, stride);
    }
  });
}
ISOBIT_TUNED(StrongPixelSearch, searchBands);

}  // namespace
}  // namespace isobit::images
