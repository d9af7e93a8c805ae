// The parts of a batch of frames that are wanted. Integration looks at a few pixels in a hundred, so only those are
// decoded and stored. A frame is cut into cells of 32 consecutive pixels, with a bit for each. The wanted cells are
// stored end to end, so a run of pixels that is wanted throughout stays contiguous.
#pragma once

#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "diffraction/images/bits.hpp"

namespace isobit::images {

constexpr i32 CELL_PIXELS = 32, PIXELS_PER_WORD = 32 * CELL_PIXELS;

struct WantedCells {
  // Each frame's bits take whole words. With no bits at all, every pixel is stored.
  Span<const u32> bits;
  // For each word, the wanted cells in the words before it; and then their total.
  Span<const i32> before;
  Index area, frameWords;

  static Index wordsFor(Index area) { return divideUp(area, PIXELS_PER_WORD); }

  ISOBIT_HD bool isAll() const { return bits.size == 0; }

  // The bits from a pixel's cell to the end of its word.
  ISOBIT_HD u32 bitsFrom(Index frame, u32 pixel) const {
    return isAll() ? ~0u : bits[frame * frameWords + pixel / PIXELS_PER_WORD] >> pixel / CELL_PIXELS % 32;
  }
  ISOBIT_HD bool has(Index frame, u32 pixel) const { return bitsFrom(frame, pixel) & 1; }

  // Where a wanted pixel is stored.
  ISOBIT_HD Index placeOf(Index frame, u32 pixel) const {
    if (isAll()) return frame * area + pixel;
    const Index word = frame * frameWords + pixel / PIXELS_PER_WORD;
    const u32 earlier = bits[word] & ((1u << pixel / CELL_PIXELS % 32) - 1);
    return Index(before[word] + countBits(earlier)) * CELL_PIXELS + pixel % CELL_PIXELS;
  }

  // Where a frame's stored pixels start, or with the number of frames, where they all end.
  ISOBIT_HD Index startOf(Index frame) const {
    return isAll() ? frame * area : Index(before[frame * frameWords]) * CELL_PIXELS;
  }

  // Where those of them end that lie within the frame.
  ISOBIT_HD Index endOfPixels(Index frame) const {
    const u32 last = u32(area - 1);
    return has(frame, last) ? placeOf(frame, last) + 1 : placeOf(frame, last) - last % CELL_PIXELS;
  }
};

// Counts the cells that a client's bits name, and keeps the counts for as long as kernels use them.
class HeldCells {
 public:
  HeldCells(Span<const u32> bits, Index area, Index frames);

  WantedCells view() const { return cells_; }
  i64 storedPixels() const { return storedPixels_; }

 private:
  Buffer<i32> before_{0};
  WantedCells cells_;
  i64 storedPixels_;
};

}  // namespace isobit::images
