// The Fourier transform of a grid, as far out as a resolution limit, and structure factors from it.
#pragma once

#include "structure/grid.hpp"
#include "structure/symmetry.hpp"

namespace isobit::structure {

// Holds S(h) = Σ value·exp(−2πi h·x) for h ≥ 0. What lies beyond the limit is undefined.
struct SpectrumView {
  Span<Complex> values;
  // The complex values in a row, the rows in a plane, and the planes.
  i32 width, ny, nz;
  // The greatest |h|, |k| and |l| within the limit.
  i32 most[3];
  // 1/d² is |s|², with s = h·a* + k·b* + l·c*.
  Mat3f reciprocal;
  f32 limitSquared;

  ISOBIT_HD f32 inverseDSquared(Miller m) const {
    const Vec3f s = reciprocal * m.vector();
    return dot(s, s);
  }

  // If it holds for a reflection, it holds for its symmetry mates.
  ISOBIT_HD bool withinLimit(Miller m) const { return inverseDSquared(m) <= limitSquared; }

  // Where S(m) is if m.h ≥ 0, and otherwise S(−m), its conjugate. −1 if the grid is too coarse for it.
  // On the plane h = 0 both mates are stored, so whoever writes one must write the other. It has no branches.
  ISOBIT_HD i32 place(Miller m) const {
    const i32 flip = m.h >> 31, h = (m.h ^ flip) - flip, k = (m.k ^ flip) - flip, l = (m.l ^ flip) - flip;
    const bool held = (h <= most[0]) & (u32(k + most[1]) <= u32(2 * most[1])) & (u32(l + most[2]) <= u32(2 * most[2]));
    return i32((u32(l + (l >> 31 & nz)) * ny + (k + (k >> 31 & ny))) * width + h) | (i32(held) - 1);
  }

  // The same, and −1 beyond the limit.
  ISOBIT_HD i32 locate(Miller m) const { return withinLimit(m) ? place(m) : -1; }
};

// For the schedules of the two transforms. `rows` holds their flags.
struct ForwardSpectrumJob {
  Grid grid;
  SpectrumView view;
  Span<const f32> values;
  Span<const u8> rows;
};
struct InverseSpectrumJob {
  Grid grid;
  SpectrumView view;
  Span<f32> values;
  Span<const u8> rows;
};

// Reach its values through `locate`.
class Spectrum {
 public:
  // Uninitialised. The limit is 1% beyond `dMin`, and below the grid's Nyquist frequency.
  Spectrum(const Grid& grid, f64 dMin);
  const SpectrumView& view() const { return view_; }

  // `rowsUsed` flags the grid's rows that are not all zero, or is empty if any may be so. The others are not read.
  // Flags only save time: they change no bit of the result.
  void transform(Span<const f32> values, Span<const u8> rowsUsed = {});

  // value(x) = Σ S(h)·exp(+2πi h·x) over both halves. The spectrum must be zero beyond the limit, and is destroyed.
  // If `rowsWanted` is not empty, only the rows that it flags are sure to be written.
  void inverseTransform(Span<f32> values, Span<const u8> rowsWanted = {});

  // For each reflection, Σ value·exp(+2πi h·x) over every copy of the grid in the cell, or 0 beyond the limit. Times
  // the volume of a grid point, it is the crystal's F.
  void compose(const Symmetry& symmetry, Span<const i32> hkl, Span<Complex> factors) const;

  // The adjoint of `compose`. From ∂T/∂Re F + i·∂T/∂Im F, it makes the spectrum whose inverse transform is the
  // derivative of T by each grid point. No two reflections may be equivalent.
  void decompose(const Symmetry& symmetry, Span<const i32> hkl, Span<const Complex> derivatives);

 private:
  // Zeroes all that an inverse transform reads.
  void clear();

  Grid grid_;
  Buffer<Complex> buffer_{0};
  SpectrumView view_;
};

}  // namespace isobit::structure
