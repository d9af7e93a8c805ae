// The portable schedule of a whole array's transform. wasm/fft/arrays.cpp has the one for SIMD.
#include "core/fft_passes.hpp"
#include "core/launch.hpp"

namespace isobit {
namespace {

fft::Rows rowsOf(const FftShape& shape) {
  const i32 width = shape.axes.back() / 2 + 1;
  return {shape.axes.back(), Index(shape.rows()) / shape.arraysOfRows(), shape.arraysOfRows(), width, width};
}

void transformSlowAxes(const FftShape& shape, Span<Complex> spectrum, bool inverse) {
  Index inner = shape.axes.back() / 2 + 1;
  for (int axis = int(shape.axes.size()) - 2; axis >= 0; --axis) {
    const i32 length = shape.axes[axis];
    const fft::Columns columns{spectrum.data, inner, length * inner, length, length};
    fft::transformColumns(length, inner, spectrum.size / (length * inner), columns, columns, inverse);
    inner *= length;
  }
}

void forwardByPasses(ForwardFftJob& job) {
  fft::forwardRows(rowsOf(job.shape), job.real, {}, job.spectrum);
  transformSlowAxes(job.shape, job.spectrum, false);
}

void inverseByPasses(InverseFftJob& job) {
  transformSlowAxes(job.shape, job.spectrum, true);
  fft::inverseRows(rowsOf(job.shape), job.spectrum, job.real);
}

}  // namespace

void realFft(const FftShape& shape, Span<const f32> real, Span<Complex> spectrum) {
  ForwardFftJob job{shape, real, spectrum};
  if (shape.hasWork(real.size, spectrum.size)) schedule(job, forwardByPasses);
}

void inverseRealFft(const FftShape& shape, Span<Complex> spectrum, Span<f32> real) {
  InverseFftJob job{shape, spectrum, real};
  if (shape.hasWork(real.size, spectrum.size)) schedule(job, inverseByPasses);
}

#ifndef __CUDACC__

void proposingFft(const FftShape& shape, Span<const f32> real, Span<Complex> spectrum) {
  realFft(shape, real, spectrum);
}

void inverseProposingFft(const FftShape& shape, Span<Complex> spectrum, Span<f32> real) {
  inverseRealFft(shape, spectrum, real);
}

#endif

}  // namespace isobit
