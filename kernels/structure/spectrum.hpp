// The Fourier transform of a grid, as far out as a resolution limit, and structure factors from it.
#pragma once

#include "structure/grid.hpp"
#include "structure/symmetry.hpp"

namespace isobit::structure {

// Holds S(h) = Σ value·exp(−2πi h·x) for h ≥ 0. What lies beyond the limit is undefined.
struct SpectrumView {
  Span<Complex> values;
  // The complex values in a row, and the grid's rows and planes.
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

  // Where S(m) is if m.h ≥ 0, and otherwise S(−m), its conjugate. −1 beyond the limit.
  // On the plane h = 0 both mates are stored, so whoever writes one must write the other.
  ISOBIT_HD Index locate(Miller m) const { return withinLimit(m) ? place(m) : -1; }

  // `locate` for a reflection that is within the limit. −1 if the grid is too coarse for it.
  ISOBIT_HD Index place(Miller m) const {
    const i32 flip = m.h < 0 ? -1 : 1, h = flip * m.h, k = flip * m.k, l = flip * m.l;
    if (h > most[0] || u32(k + most[1]) > u32(2 * most[1]) || u32(l + most[2]) > u32(2 * most[2])) return -1;
    return (Index(l + (l < 0) * nz) * ny + (k + (k < 0) * ny)) * width + h;
  }

  // Σ value·exp(+2πi m·x), the sign of a structure factor, for a reflection that is within the limit.
  ISOBIT_HD Complex read(Miller m) const {
    const Index at = place(m);
    return at < 0 ? Complex{} : Complex{values[at].re, values[at].im * f32(2 * (m.h < 0) - 1)};
  }

  ISOBIT_HD Complex factor(Miller m) const { return withinLimit(m) ? read(m) : Complex{}; }

  // The same sum over every copy in the cell. Times the volume of a grid point, it is the crystal's F.
  ISOBIT_HD Complex compose(const Symmetry& symmetry, Miller m) const {
    Complex sum{};
    if (!withinLimit(m)) return sum;
    for (i32 op = 0; op < symmetry.count; ++op) sum = sum + symmetry.phase(m, op) * read(symmetry.image(m, op));
    return f32(symmetry.centringFactor(m)) * sum;
  }
};

// Its layout differs between backends: reach its values through `locate`.
class Spectrum {
 public:
  // Uninitialised. The limit is 1% beyond `dMin`, and below the grid's Nyquist frequency.
  Spectrum(const Grid& grid, f64 dMin);
  const SpectrumView& view() const { return view_; }

  // On a CPU, rows of zeros and columns beyond the limit cost nothing.
  void transform(Span<const f32> values);

  // value(x) = Σ S(h)·exp(+2πi h·x) over both halves. The spectrum must be zero beyond the limit, and is destroyed.
  // If `rowsWanted` is not empty, only the rows that it flags are sure to be written.
  void inverseTransform(Span<f32> values, Span<const u8> rowsWanted = {});

 private:
  Grid grid_;
  Buffer<Complex> buffer_{0};
  SpectrumView view_;
};

}  // namespace isobit::structure
