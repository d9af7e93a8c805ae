// Transforms on the CPU, axis by axis.
#ifndef __CUDACC__

#include "core/fft_lines.hpp"
#include "core/launch.hpp"

namespace isobit {
namespace {

using Vector = FftLines::Vector;
constexpr i32 ROWS = FftLines::ROWS;

struct Block {
  Vector rows[4];
};

inline Block transposed(Vector a, Vector b, Vector c, Vector d) {
  const Vector abLow{a[0], b[0], a[1], b[1]}, abHigh{a[2], b[2], a[3], b[3]};
  const Vector cdLow{c[0], d[0], c[1], d[1]}, cdHigh{c[2], d[2], c[3], d[3]};
  const auto low = [](Vector p, Vector q) { return Vector{p[0], p[1], q[0], q[1]}; };
  const auto high = [](Vector p, Vector q) { return Vector{p[2], p[3], q[2], q[3]}; };
  return {{low(abLow, cdLow), high(abLow, cdLow), low(abHigh, cdHigh), high(abHigh, cdHigh)}};
}

// Four floats from `at` of every other row, a vector for each.
template <class T>
inline Block loadAcross(const T* const* rows, i32 at) {
  return transposed(FftLines::load(rows[0] + at), FftLines::load(rows[2] + at), FftLines::load(rows[4] + at),
                    FftLines::load(rows[6] + at));
}

template <class T>
inline void storeAcross(T* const* rows, i32 at, const Block& block) {
  for (int n = 0; n < 4; ++n) FftLines::store(rows[2 * n] + at, block.rows[n]);
}

// Transforms the middle axis of [outer][length][inner] in place.
void transformColumns(Span<Complex> data, i32 length, Index inner, bool inverse) {
  const FftLines lines(length);
  const Index groups = divideUp(inner, FftLines::COUNT);
  forEachRange(data.size / (length * inner) * groups, 16, [&](Index first, Index end, u32 worker) {
    for (Index task = first; task < end; ++task) {
      const Index column = task % groups * FftLines::COUNT;
      const auto at = [start = &data[task / groups * length * inner + column], inner](i32 i) {
        return start + i * inner;
      };
      lines.columns(worker, inverse, i32(lesser<Index>(FftLines::COUNT, inner - column)), at, at);
    }
  });
}

void transformSlowAxes(const FftShape& shape, Span<Complex> spectrum, bool inverse) {
  Index inner = shape.axes.back() / 2 + 1;
  for (int axis = int(shape.axes.size()) - 2; axis >= 0; inner *= shape.axes[axis--])
    transformColumns(spectrum, shape.axes[axis], inner, inverse);
}

// body(lines, worker, real rows, their spectra, the points in a spectrum's row)
template <class Real, class Body>
void transformRows(const FftShape& shape, Span<Real> real, Span<Complex> spectrum, Body body) {
  const i32 length = shape.axes.back(), width = length / 2 + 1;
  // Rows share their rounding with those of their own array alone, so that no array depends on its batch.
  const Index arrays = shape.axes.size() > 1 ? shape.batch : 1, count = Index(shape.rows()) / arrays;
  const Index groups = divideUp(count, ROWS);
  const FftLines lines(length);
  forEachRange(arrays * groups, 8, [&](Index first, Index end, u32 worker) {
    for (Index group = first; group < end; ++group) {
      Real* rows[ROWS];
      Complex* spectra[ROWS];
      for (i32 n = 0; n < ROWS; ++n) {
        const Index row = group / groups * count + lesser(group % groups * ROWS + n, count - 1);
        rows[n] = &real[row * length], spectra[n] = &spectrum[row * width];
      }
      body(lines, worker, rows, spectra, width);
    }
  });
}

bool hasWork(const FftShape& shape, Index realSize, Index spectrumSize) {
  require(realSize == shape.realSize() && spectrumSize == shape.spectrumSize(),
          "a transform's arrays do not fit its shape");
  return realSize > 0;
}

}  // namespace

void FftLines::forwardRows(u32 worker, const f32* const* rows, Complex* const* spectra, i32 kept) const {
  const i32 length = length_;
  Points* const in = input(worker);
  i32 x = 0;
  for (; x + 4 <= length; x += 4) {
    const Block even = loadAcross(rows, x), odd = loadAcross(rows + 1, x);
    for (int i = 0; i < 4; ++i) in[x + i] = {even.rows[i], odd.rows[i]};
  }
  for (; x < length; ++x)
    for (int n = 0; n < COUNT; ++n) in[x].re[n] = rows[2 * n][x], in[x].im[n] = rows[2 * n + 1][x];
  const Points* const out = run(worker, false);
  // Twice point h of the spectra of the even rows, and of the odd ones.
  const auto even = [&](i32 h) -> Points {
    const Points p = out[h], q = out[h ? length - h : 0];
    return {p.re + q.re, p.im - q.im};
  };
  const auto odd = [&](i32 h) -> Points {
    const Points p = out[h], q = out[h ? length - h : 0];
    return {p.im + q.im, q.re - p.re};
  };
  const auto write = [&](auto point, Complex* const* to) {
    for (i32 h = 0; h + 1 < kept; h += 2) {
      const Points a = point(h), b = point(h + 1);
      storeAcross(to, h, transposed(0.5f * a.re, 0.5f * a.im, 0.5f * b.re, 0.5f * b.im));
    }
    const Points last = point(kept - 1);
    for (int n = 0; n < COUNT; ++n) to[2 * n][kept - 1] = {0.5f * last.re[n], 0.5f * last.im[n]};
  };
  write(odd, spectra + 1), write(even, spectra);
}

void FftLines::inverseRows(u32 worker, const Complex* const* spectra, i32 kept, f32* const* rows) const {
  const i32 length = length_;
  Points* const in = input(worker);
  const auto place = [&](i32 h, Points even, Points odd) {
    if (h == 0 || 2 * h == length) {
      in[h] = {even.re, odd.re};
      return;
    }
    in[h] = {even.re - odd.im, even.im + odd.re}, in[length - h] = {even.re + odd.im, odd.re - even.im};
  };
  for (i32 h = 0; h < kept; h += 2) {
    const Block even = loadAcross(spectra, h), odd = loadAcross(spectra + 1, h);
    place(h, {even.rows[0], even.rows[1]}, {odd.rows[0], odd.rows[1]});
    if (h + 1 < kept) place(h + 1, {even.rows[2], even.rows[3]}, {odd.rows[2], odd.rows[3]});
  }
  for (i32 h = kept; h <= length - kept; ++h) in[h] = Points{};
  const Points* const out = run(worker, true);
  i32 x = 0;
  for (; x + 4 <= length; x += 4) {
    storeAcross(rows + 1, x, transposed(out[x].im, out[x + 1].im, out[x + 2].im, out[x + 3].im));
    storeAcross(rows, x, transposed(out[x].re, out[x + 1].re, out[x + 2].re, out[x + 3].re));
  }
  for (; x < length; ++x)
    for (int n = 0; n < COUNT; ++n) rows[2 * n + 1][x] = out[x].im[n], rows[2 * n][x] = out[x].re[n];
}

void realFft(const FftShape& shape, Span<const f32> real, Span<Complex> spectrum) {
  if (!hasWork(shape, real.size, spectrum.size)) return;
  transformRows(shape, real, spectrum, [](const FftLines& lines, u32 worker, auto rows, auto spectra, i32 width) {
    lines.forwardRows(worker, rows, spectra, width);
  });
  transformSlowAxes(shape, spectrum, false);
}

void inverseRealFft(const FftShape& shape, Span<Complex> spectrum, Span<f32> real) {
  if (!hasWork(shape, real.size, spectrum.size)) return;
  transformSlowAxes(shape, spectrum, true);
  transformRows(shape, real, spectrum, [](const FftLines& lines, u32 worker, auto rows, auto spectra, i32 width) {
    lines.inverseRows(worker, spectra, width, rows);
  });
}

}  // namespace isobit

#endif
