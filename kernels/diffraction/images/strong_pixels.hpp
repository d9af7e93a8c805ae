// The local-statistics spot finder (Kabsch 2010, Acta Cryst. D66, 133). A pixel is strong where its 7 × 7 window varies
// more than counting explains, and it stands above that window's mean.
//
// The sums are integers and the decision is float64. Schedules first discard nearly all pixels with running sums of
// clipped values in float32, by tests that never discard a strong pixel.
#pragma once

#include <cmath>

#include "diffraction/images/preprocess.hpp"

namespace isobit::images {

constexpr i32 WINDOW_RADIUS = 3, WINDOW = 2 * WINDOW_RADIUS + 1;

// A bit for each pixel, with each row in whole words.
struct PixelFlags {
  Span<u32> words;
  i32 rowWords;

  static i64 sizeFor(FrameShape shape) { return i64(divideUp(shape.width, 32)) * shape.height * shape.frames; }
  PixelFlags(FrameShape shape, Span<u32> words) : words(words), rowWords(i32(divideUp(shape.width, 32))) {}
  // Rows count on through the frames.
  ISOBIT_HD u32& word(Index row, i32 x) const { return words[row * rowWords + x / 32]; }
};

// Sums over clipped pixels that fit two words for a whole window.
struct WindowSums {
  static constexpr i32 CLIP = 8191;
  static constexpr int COUNT_SHIFT = 19, CLIPPED_SHIFT = 25;
  static constexpr u32 SUM_BITS = (1 << COUNT_SHIFT) - 1, COUNT_BITS = 63;

  u32 packed, squares;

  ISOBIT_HD static WindowSums of(i32 pixel) {
    if (!isCount(pixel)) return {0, 0};
    const u32 clipped = lesser(pixel, CLIP);
    return {clipped | 1 << COUNT_SHIFT | u32(pixel >= CLIP) << CLIPPED_SHIFT, clipped * clipped};
  }
};

struct StrongPixelSearch {
  // Larger counts enter the sums as this, which keeps them within 64 bits.
  static constexpr i32 MAX_COUNT = 1 << 24;
  // Far more than the rounding of the float32 tests.
  static constexpr f32 MARGIN = 0.999f;

  FrameShape shape;
  Span<const i32> pixels;
  PixelFlags flags;  // start as zeros
  f64 gain, sigmaBackground, sigmaStrong;
  // The same for the float32 tests.
  f32 signalFactor, dispersionFactor, dispersionSigma;

  ISOBIT_HD bool passes(i32 pixel, i32 n, i64 sum, i64 squares) const {
    if (!isCount(pixel) || n < 2) return false;
    const f64 expected = gain * f64(sum);
    return f64(n * squares - sum * sum) > expected * (n - 1 + sigmaBackground * std::sqrt(2.0 * (n - 1))) &&
           f64(i64(n) * lesser(pixel, i32(MAX_COUNT)) - sum) > sigmaStrong * std::sqrt(expected * n);
  }

  // The running sums are exact unless a pixel of the window was clipped.
  ISOBIT_HD bool isStrong(const i32* frame, i32 x, i32 y, WindowSums sums) const {
    const i32 pixel = frame[Index(y) * shape.width + x];
    if (sums.packed >> WindowSums::CLIPPED_SHIFT == 0)
      return passes(pixel, sums.packed >> WindowSums::COUNT_SHIFT, sums.packed & WindowSums::SUM_BITS, sums.squares);
    i32 n = 0;
    i64 sum = 0, squares = 0;
    for (i32 j = greater(y - WINDOW_RADIUS, 0); j < lesser(y + WINDOW_RADIUS + 1, shape.height); ++j)
      for (i32 i = x - WINDOW_RADIUS; i <= x + WINDOW_RADIUS; ++i) {
        const i32 other = u32(i) < u32(shape.width) ? frame[Index(j) * shape.width + i] : MASKED;
        const i32 value = isCount(other) ? lesser(other, i32(MAX_COUNT)) : 0;
        n += isCount(other);
        sum += value;
        squares += i64(value) * value;
      }
    return passes(pixel, n, sum, squares);
  }

  // Clipping the neighbours lowers the mean, so it only lets more pixels through.
  ISOBIT_HD bool mayStandOut(i32 pixel, u32 packed) const {
    const i32 sum = packed & WindowSums::SUM_BITS, n = packed >> WindowSums::COUNT_SHIFT & WindowSums::COUNT_BITS;
    const f32 excess = f32(n * clamp(pixel, 0, i32(WindowSums::CLIP)) - sum);
    return (pixel >= WindowSums::CLIP) | (excess * std::abs(excess) > signalFactor * f32(n * sum));
  }

  ISOBIT_HD bool mayBeDispersed(WindowSums sums) const {
    if (sums.packed >> WindowSums::CLIPPED_SHIFT) return true;
    const u32 sum = sums.packed & WindowSums::SUM_BITS, n = sums.packed >> WindowSums::COUNT_SHIFT;
    const f32 spread = f32(u64(n) * sums.squares - u64(sum) * sum), degrees = f32(greater(n, 1u) - 1);
    return spread > dispersionFactor * f32(sum) * (degrees + dispersionSigma * std::sqrt(2 * degrees));
  }
};

}  // namespace isobit::images
