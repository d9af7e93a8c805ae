// Transforms on the CPU, as one-dimensional FFTW plans over rows and columns. Every line of an axis goes through
// the same plan in an aligned work area, so the bits do not depend on the number of threads.
#ifndef __CUDACC__

#include "core/fft.hpp"

#include <fftw3.h>

#include "core/launch.hpp"

namespace isobit {
namespace {

// Columns are moved this many at a time, to use whole cache lines.
constexpr Index COLUMNS = 8;

fftwf_complex* fftw(Complex* values) { return reinterpret_cast<fftwf_complex*>(values); }

// A plan, and an input and an output area of `points` complex values for each worker.
class Lines {
 public:
  template <class MakePlan>
  Lines(Index points, MakePlan makePlan)
      : stride_(divideUp(points, 8) * 8),
        areas_(i64(2) * stride_ * device::workerCount()),
        plan_(makePlan(input(0), output(0))) {
    if (!plan_) throw DeviceError("FFTW could not make a plan");
  }
  ~Lines() { fftwf_destroy_plan(plan_); }

  Complex* input(u32 worker) const { return &areas_.span()[2 * worker * stride_]; }
  Complex* output(u32 worker) const { return input(worker) + stride_; }
  fftwf_plan plan() const { return plan_; }

 private:
  Index stride_;
  Buffer<Complex> areas_;
  fftwf_plan plan_;
};

// Transforms the middle axis of [outer][length][inner] in place.
void transformColumns(Span<Complex> data, int length, Index inner, int sign) {
  const Lines lines(length * COLUMNS, [&](Complex* in, Complex* out) {
    return fftwf_plan_many_dft(1, &length, COLUMNS, fftw(in), nullptr, COLUMNS, 1, fftw(out), nullptr, COLUMNS, 1, sign,
                               FFTW_ESTIMATE);
  });
  const Index groups = divideUp(inner, COLUMNS);
  forEachRange(data.size / (length * inner) * groups, 4, [&](Index first, Index end, u32 worker) {
    Complex *in = lines.input(worker), *out = lines.output(worker);
    for (Index task = first; task < end; ++task) {
      const Index column = task % groups * COLUMNS, width = lesser(COLUMNS, inner - column);
      Complex* const start = &data[task / groups * length * inner + column];
      for (Index i = 0; i < length; ++i)
        for (Index c = 0; c < COLUMNS; ++c) in[i * COLUMNS + c] = c < width ? start[i * inner + c] : Complex{};
      fftwf_execute_dft(lines.plan(), fftw(in), fftw(out));
      for (Index i = 0; i < length; ++i)
        for (Index c = 0; c < width; ++c) start[i * inner + c] = out[i * COLUMNS + c];
    }
  });
}

void transformSlowAxes(const FftShape& shape, Span<Complex> spectrum, int sign) {
  Index inner = shape.axes.back() / 2 + 1;
  for (int axis = int(shape.axes.size()) - 2; axis >= 0; inner *= shape.axes[axis--])
    transformColumns(spectrum, shape.axes[axis], inner, sign);
}

template <class From, class To, class Execute>
void transformRows(const Lines& lines, Index rows, Span<From> from, Span<To> to, Execute execute) {
  const Index fromRow = from.size / rows, toRow = to.size / rows;
  forEachRange(rows, 16, [&](Index first, Index end, u32 worker) {
    for (Index row = first; row < end; ++row) {
      memcpy(lines.input(worker), &from[row * fromRow], fromRow * sizeof(From));
      execute(lines.input(worker), lines.output(worker));
      memcpy(&to[row * toRow], lines.output(worker), toRow * sizeof(To));
    }
  });
}

}  // namespace

void realFft(const FftShape& shape, Span<const f32> real, Span<Complex> spectrum) {
  require(real.size == shape.realSize() && spectrum.size == shape.spectrumSize(),
          "a transform's arrays do not fit its shape");
  if (real.size == 0) return;
  const int length = shape.axes.back();
  const Lines lines(length / 2 + 1, [&](Complex* in, Complex* out) {
    return fftwf_plan_dft_r2c_1d(length, &in->re, fftw(out), FFTW_ESTIMATE);
  });
  transformRows(lines, Index(shape.rows()), real, spectrum,
                [&](Complex* in, Complex* out) { fftwf_execute_dft_r2c(lines.plan(), &in->re, fftw(out)); });
  transformSlowAxes(shape, spectrum, FFTW_FORWARD);
}

void inverseRealFft(const FftShape& shape, Span<Complex> spectrum, Span<f32> real) {
  require(real.size == shape.realSize() && spectrum.size == shape.spectrumSize(),
          "a transform's arrays do not fit its shape");
  if (real.size == 0) return;
  const int length = shape.axes.back();
  transformSlowAxes(shape, spectrum, FFTW_BACKWARD);
  const Lines lines(length / 2 + 1, [&](Complex* in, Complex* out) {
    return fftwf_plan_dft_c2r_1d(length, fftw(in), &out->re, FFTW_ESTIMATE);
  });
  transformRows(lines, Index(shape.rows()), spectrum, real,
                [&](Complex* in, Complex* out) { fftwf_execute_dft_c2r(lines.plan(), fftw(in), &out->re); });
}

}  // namespace isobit

#endif
