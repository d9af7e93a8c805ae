// The passes from which the portable schedules build a transform, one axis at a time.
#pragma once

#include "core/fft.hpp"

namespace isobit::fft {

// Real rows and their spectra. Rows 2n and 2n + 1 of an array go through one complex transform, and so share their
// rounding errors. An array's odd last row is paired with zeros.
struct Rows {
  i32 length;
  // The rows of each array, and the arrays.
  Index count, arrays;
  // The first `kept` ≤ length/2 + 1 points of a row's spectrum are stored, at steps of `width` from row to row.
  i32 kept, width;
};

// A row that `flags` has as 0 counts as zeros. With no flags, every row is read.
void forwardRows(const Rows& rows, Span<const f32> real, Span<const u8> flags, Span<Complex> spectra);
// What is not stored of a spectrum counts as zeros.
void inverseRows(const Rows& rows, Span<const Complex> spectra, Span<f32> real);

// Where columns of complex points lie. Neighbouring columns are next to each other.
struct Columns {
  Complex* data;
  // From point to point of a column, and from one block of columns to the next.
  Index step, blockStep;
  // Only the frequencies within ±`most` are there. The negative ones end at point `stored`.
  i32 most, stored;

  // Null for a point that is not there.
  ISOBIT_HD Complex* at(Index block, Index column, i32 i, i32 length) const {
    if (i > most && i < length - most) return nullptr;
    return data + block * blockStep + (i <= most ? i : i - length + stored) * step + column;
  }
};

// Transforms `blocks` blocks of `count` columns. Points that `from` lacks are zeros. `to` may be the same memory.
void transformColumns(i32 length, Index count, Index blocks, const Columns& from, const Columns& to, bool inverse);

}  // namespace isobit::fft
