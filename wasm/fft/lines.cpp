// FFTW's codelets are compiled here with a vector of four lines where they expect a float. That is several times faster
// in WebAssembly than FFTW's own plans, whose vectors hold two complex numbers and need shuffles.
#include "fft/lines.hpp"

namespace isobit {
namespace {

using Vector = FftLines::Vector;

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

}  // namespace

FftLines::FftLines(i32 length)
    : plan_(length),
      length_(length),
      roots_(length),
      twiddles_(plan_.stepCount),
      spareRows_((length + 2) * (1 + device::workerCount())) {
  for (i32 i = 0; i < length; ++i) {
    const Complex root = plan_.root(i);
    roots_[i] = {root.re + Vector{}, root.im + Vector{}};
  }
  for (i32 number = 0; number < plan_.stepCount; ++number) {
    const fft::Plan::Step step = plan_.steps[number];
    for (i32 m = 0; m < step.part; ++m)
      for (i32 k = 1; k < step.radix; ++k) twiddles_[number].push_back(roots_[plan_.twiddleOf(step, m, k)]);
  }
}

void FftLines::leaves(const Vector* re, const Vector* im, i32 in, Vector* outRe, Vector* outIm, i32 count,
                      i32 apart) const {
  const i32 leaf = plan_.leaf;
  switch (plan_.leafIsSum ? 0 : leaf) {
#define ISOBIT_LEAF(RADIX) \
  case RADIX:              \
    return fft::n1_##RADIX(re, im, outRe, outIm, in, 2, count, apart, 2 * RADIX);
    ISOBIT_EACH_RADIX(ISOBIT_LEAF)
  }
  for (i32 at = 0; at < count * leaf; ++at) {
    Points sum{};
    for (i32 i = 0; i < leaf; ++i) {
      const Points& root = roots_[plan_.leafRootOf(i, at % leaf)];
      const i32 from = at / leaf * apart + i * in;
      fft::addTerm(sum.re, sum.im, root.re, root.im, re[from], im[from]);
    }
    outRe[2 * at] = sum.re, outIm[2 * at] = sum.im;
  }
}

void FftLines::transform(i32 depth, const Vector* re, const Vector* im, i32 in, Vector* outRe, Vector* outIm) const {
  if (depth == 0) return leaves(re, im, in, outRe, outIm, 1, 0);
  const auto [radix, part] = plan_.steps[depth - 1];
  if (depth == 1)
    leaves(re, im, in * radix, outRe, outIm, radix, in);
  else
    for (i32 k = 0; k < radix; ++k)
      transform(depth - 1, re + k * in, im + k * in, in * radix, outRe + 2 * k * part, outIm + 2 * k * part);
  switch (radix) {
#define ISOBIT_STEP(RADIX) \
  case RADIX:              \
    return fft::t1_##RADIX(outRe, outIm, &twiddles_[depth - 1][0].re, 2 * part, 0, part, 2);
    ISOBIT_EACH_RADIX(ISOBIT_STEP)
  }
}

// Swapping the real and imaginary parts on both sides makes the inverse.
const FftLines::Points* FftLines::run(u32 worker, bool inverse) const {
  Points *const in = input(worker), *const out = in + length_;
  transform(plan_.stepCount, &in->re + inverse, &in->im - inverse, 2, &out->re + inverse, &out->im - inverse);
  return out;
}

template <class From, class To>
void FftLines::withoutNulls(u32 worker, const From* const* from, To* const* to, const From** sources,
                            To** targets) const {
  for (i32 n = 0; n < ROWS; ++n) {
    sources[n] = from[n] ? from[n] : reinterpret_cast<const From*>(spareRows_.data());
    targets[n] = to[n] ? to[n] : reinterpret_cast<To*>(&spareRows_[(1 + worker) * (length_ + 2)]);
  }
}

void FftLines::forwardRows(u32 worker, const f32* const* givenRows, Complex* const* givenSpectra, i32 kept) const {
  const f32* rows[ROWS];
  Complex* spectra[ROWS];
  withoutNulls(worker, givenRows, givenSpectra, rows, spectra);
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
  const auto half = [](Vector twice) { return fft::withoutMinusZero(0.5f * twice); };
  const auto write = [&](auto point, Complex* const* to) {
    for (i32 h = 0; h + 1 < kept; h += 2) {
      const Points a = point(h), b = point(h + 1);
      storeAcross(to, h, transposed(half(a.re), half(a.im), half(b.re), half(b.im)));
    }
    const Points last = point(kept - 1);
    for (int n = 0; n < COUNT; ++n) to[2 * n][kept - 1] = {half(last.re)[n], half(last.im)[n]};
  };
  write(odd, spectra + 1), write(even, spectra);
}

void FftLines::inverseRows(u32 worker, const Complex* const* givenSpectra, i32 kept, f32* const* givenRows) const {
  const Complex* spectra[ROWS];
  f32* rows[ROWS];
  withoutNulls(worker, givenSpectra, givenRows, spectra, rows);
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
  const auto even = [&](i32 x) { return fft::withoutMinusZero(out[x].re); };
  const auto odd = [&](i32 x) { return fft::withoutMinusZero(out[x].im); };
  i32 x = 0;
  for (; x + 4 <= length; x += 4) {
    storeAcross(rows + 1, x, transposed(odd(x), odd(x + 1), odd(x + 2), odd(x + 3)));
    storeAcross(rows, x, transposed(even(x), even(x + 1), even(x + 2), even(x + 3)));
  }
  for (; x < length; ++x)
    for (int n = 0; n < COUNT; ++n) rows[2 * n + 1][x] = odd(x)[n], rows[2 * n][x] = even(x)[n];
}

}  // namespace isobit
