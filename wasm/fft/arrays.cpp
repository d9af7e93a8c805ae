// The transforms of whole arrays with SIMD, axis by axis.
#include "core/launch.hpp"
#include "fft/lines.hpp"

namespace isobit {
namespace {

constexpr i32 ROWS = FftLines::ROWS;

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
  const Index arrays = shape.arraysOfRows(), count = Index(shape.rows()) / arrays;
  const Index groups = divideUp(count, ROWS);
  const FftLines lines(length);
  forEachRange(arrays * groups, 8, [&](Index first, Index end, u32 worker) {
    for (Index group = first; group < end; ++group) {
      Real* rows[ROWS] = {};
      Complex* spectra[ROWS] = {};
      for (i32 n = 0; n < ROWS && group % groups * ROWS + n < count; ++n) {
        const Index row = group / groups * count + group % groups * ROWS + n;
        rows[n] = &real[row * length], spectra[n] = &spectrum[row * width];
      }
      body(lines, worker, rows, spectra, width);
    }
  });
}

void forwardByLines(const ForwardFftJob& job) {
  transformRows(job.shape, job.real, job.spectrum,
                [](const FftLines& lines, u32 worker, auto rows, auto spectra, i32 width) {
                  lines.forwardRows(worker, rows, spectra, width);
                });
  transformSlowAxes(job.shape, job.spectrum, false);
}
ISOBIT_TUNED(ForwardFftJob, forwardByLines);

void inverseByLines(const InverseFftJob& job) {
  transformSlowAxes(job.shape, job.spectrum, true);
  transformRows(job.shape, job.real, job.spectrum,
                [](const FftLines& lines, u32 worker, auto rows, auto spectra, i32 width) {
                  lines.inverseRows(worker, spectra, width, rows);
                });
}
ISOBIT_TUNED(InverseFftJob, inverseByLines);

}  // namespace
}  // namespace isobit
