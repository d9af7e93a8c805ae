#include "diffraction/images/wanted.hpp"

namespace isobit::images {
namespace {

i32 countCellsBefore(Span<const u32> bits, Span<i32> before) {
  parallelFor(
      before.size, ISOBIT_KERNEL(Index word) { before[word] = word < bits.size ? countBits(bits[word]) : 0; }, 1 << 16);
  return exclusiveScan(before);
}

}  // namespace

HeldCells::HeldCells(Span<const u32> bits, Index area, Index frames)
    : cells_{bits, {}, area, WantedCells::wordsFor(area)}, storedPixels_(i64(area) * frames) {
  if (cells_.isAll()) return;
  require(bits.size == i64(cells_.frameWords) * frames, "the wanted cells do not fit the frames");
  require(i64(bits.size) * PIXELS_PER_WORD <= INT32_MAX, "the batch has too many pixels");
  before_ = Buffer<i32>(bits.size + 1);
  cells_.before = before_.span();
  storedPixels_ = i64(countCellsBefore(bits, before_.span())) * CELL_PIXELS;
}

}  // namespace isobit::images
