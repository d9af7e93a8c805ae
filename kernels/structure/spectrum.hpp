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

  // Where S(m) is if m.h ≥ 0, and otherwise S(−m), its conjugate. −1 beyond the limit.
  // On the plane h = 0 both mates are stored, so whoever writes one must write the other.
  ISOBIT_HD Index locate(Miller m) const {
    if (m.h < 0) m = -m;
    if (m.h > most[0] || greater(m.k, -m.k) > most[1] || greater(m.l, -m.l) > most[2]) return -1;
    if (!(inverseDSquared(m) <= limitSquared)) return -1;
    return (Index(m.l < 0 ? m.l + nz : m.l) * ny + (m.k < 0 ? m.k + ny : m.k)) * width + m.h;
  }

  // Σ value·exp(+2πi m·x): the sign of a structure factor.
  ISOBIT_HD Complex factor(Miller m) const {
    const Index at = locate(m);
    return at < 0 ? Complex{} : m.h < 0 ? values[at] : conjugate(values[at]);
  }

  // The same sum over every copy in the cell. Times the volume of a grid point, it is the crystal's F.
  ISOBIT_HD Complex compose(const Symmetry& symmetry, Miller m) const {
    Complex sum{};
    for (i32 op = 0; op < symmetry.count; ++op) sum = sum + symmetry.phase(m, op) * factor(symmetry.image(m, op));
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
