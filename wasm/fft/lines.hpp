// One axis of a Fourier transform with SIMD. Four lines go side by side through SIMD lanes, each with the same
// operations, so the bits depend neither on a line's companions nor on the number of threads.
#pragma once

#include <vector>

#include "core/fft_plan.hpp"

namespace isobit {

class FftLines {
 public:
  static constexpr i32 COUNT = 4;
  using Vector = f32 __attribute__((vector_size(16)));
  // One point of each line.
  struct Points {
    Vector re, im;
  };

  explicit FftLines(i32 length);

  // Transforms `count` ≤ COUNT neighbouring columns. from(i) and to(i) give the address of their points i, or null for
  // points that are zero or not wanted. COUNT values are read there, whatever `count` is.
  template <class From, class To>
  void columns(u32 worker, bool inverse, i32 count, From from, To to) const {
    Points* const in = input(worker);
    for (i32 i = 0; i < length_; ++i) {
      const Complex* const source = from(i);
      const Vector a = source ? load(source) : Vector{}, b = source ? load(source + 2) : Vector{};
      in[i] = {Vector{a[0], a[2], b[0], b[2]}, Vector{a[1], a[3], b[1], b[3]}};
    }
    const Points* const out = run(worker, inverse);
    for (i32 i = 0; i < length_; ++i) {
      Complex* const target = to(i);
      if (!target) continue;
      const Vector re = fft::withoutMinusZero(out[i].re), im = fft::withoutMinusZero(out[i].im);
      if (count == COUNT)
        store(target, Vector{re[0], im[0], re[1], im[1]}), store(target + 2, Vector{re[2], im[2], re[3], im[3]});
      else
        for (i32 c = 0; c < count; ++c) target[c] = {re[c], im[c]};
    }
  }

  // Real rows 2n and 2n + 1 make line n, and share their rounding errors. A null row is zeros, or is not wanted.
  static constexpr i32 ROWS = 2 * COUNT;
  // The first `kept` ≤ length/2 + 1 points of each row's spectrum.
  void forwardRows(u32 worker, const f32* const* rows, Complex* const* spectra, i32 kept) const;
  // The rest of each spectrum is taken as zero.
  void inverseRows(u32 worker, const Complex* const* spectra, i32 kept, f32* const* rows) const;

  static Vector load(const void* from) {
    Vector vector;
    memcpy(&vector, from, sizeof vector);
    return vector;
  }
  static void store(void* to, Vector vector) { memcpy(to, &vector, sizeof vector); }

 private:
  Points* input(u32 worker) const { return &areas_.span()[2 * Index(worker) * length_]; }
  // From the worker's input to the area after it.
  const Points* run(u32 worker, bool inverse) const;

  // Pointers are to the real and imaginary parts, and strides count vectors.
  void leaves(const Vector* re, const Vector* im, i32 in, Vector* outRe, Vector* outIm, i32 count, i32 apart) const;
  void transform(i32 depth, const Vector* re, const Vector* im, i32 in, Vector* outRe, Vector* outIm) const;
  // Puts zeros in place of the null rows that are read, and a worker's spare row in place of those that are written.
  template <class From, class To>
  void withoutNulls(u32 worker, const From* const* from, To* const* to, const From** sources, To** targets) const;

  fft::Plan plan_;
  i32 length_;
  std::vector<Points> roots_;
  // For each step, in the order in which its codelet reads them.
  std::vector<std::vector<Points>> twiddles_;
  Buffer<Points> areas_{i64(2) * length_ * device::workerCount()};
  // A row of zeros, and then each worker's spare row. A row is as long as a real row or a spectrum.
  mutable std::vector<Complex> spareRows_;
};

}  // namespace isobit
