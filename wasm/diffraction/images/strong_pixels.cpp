// The local-statistics spot finder in WebAssembly SIMD: bands of whole rows, four pixels at a time.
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

void searchBand(const StrongPixelSearch& job, Index frame, i32 top, u32* scratch, i32 stride) {
  const i32 width = job.shape.width, height = job.shape.height;
  const i32* const pixels = &job.pixels[frame * job.shape.area()];
  memset(scratch, 0, (WINDOW + 2) * stride * sizeof(u32));
  const ColumnSums columns{scratch + BORDER, scratch + stride + BORDER, scratch + 2 * stride, width, stride};
  u32* const groups = scratch + (WINDOW + 2) * stride;
  for (i32 y = top - 2 * WINDOW_RADIUS; y < lesser(top + BAND, height); ++y) {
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

void searchBands(StrongPixelSearch& job) {
  const Index bands = divideUp(job.shape.height, BAND);
  const i32 stride = divideUp(job.shape.width, 16) * 16 + 2 * BORDER, room = (WINDOW + 3) * stride;
  const Buffer<u32> scratch(i64(room) * device::workerCount());
  forEachRange(bands * job.shape.frames, 1, [&](Index first, Index end, u32 worker) {
    for (Index band = first; band < end; ++band)
      searchBand(job, band / bands, band % bands * BAND, &scratch.span()[worker * room], stride);
  });
}
ISOBIT_TUNED(StrongPixelSearch, searchBands);

}  // namespace
}  // namespace isobit::images
