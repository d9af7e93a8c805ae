// Real Fourier transforms in float32, with the same bits on every backend. fft_plan.hpp says how.
#pragma once

#include "core/device.hpp"

namespace isobit {

struct alignas(8) Complex {
  f32 re, im;
};

// `batch` arrays of one shape, one after another. The last axis is the fastest, and in a spectrum it holds
// n/2 + 1 points. Neither direction is normalised; forward is exp(−2πi…).
struct FftShape {
  std::vector<int> axes;
  Index batch = 1;

  i64 rows() const {
    require(!axes.empty() && axes.size() <= 3 && batch >= 0, "a transform has one to three axes");
    f64 points = f64(greater<Index>(batch, 1));
    for (const int axis : axes) points *= axis > 0 ? axis : 1e30;
    require(points < 0x1p40, "a transform has an axis of a bad length");
    return batch == 0 ? 0 : i64(points) / axes.back();
  }
  i64 realSize() const { return rows() == 0 ? 0 : rows() * axes.back(); }
  i64 spectrumSize() const { return rows() == 0 ? 0 : rows() * (axes.back() / 2 + 1); }
  // Rows share their rounding with those of their own array alone, so that no array depends on its batch. A batch of
  // single rows counts as one array.
  Index arraysOfRows() const { return axes.size() > 1 ? batch : 1; }

  bool hasWork(Index realCount, Index spectrumCount) const {
    require(realCount == realSize() && spectrumCount == spectrumSize(), "a transform's arrays do not fit its shape");
    return realCount > 0;
  }
};

void realFft(const FftShape& shape, Span<const f32> real, Span<Complex> spectrum);
// Destroys the spectrum.
void inverseRealFft(const FftShape& shape, Span<Complex> spectrum, Span<f32> real);

// The same by cuFFT on a card, and so equal only to rounding. They may only propose candidates, which shared arithmetic
// then scores again.
void proposingFft(const FftShape& shape, Span<const f32> real, Span<Complex> spectrum);
void inverseProposingFft(const FftShape& shape, Span<Complex> spectrum, Span<f32> real);

// For the schedules of realFft and inverseRealFft.
struct ForwardFftJob {
  FftShape shape;
  Span<const f32> real;
  Span<Complex> spectrum;
};
struct InverseFftJob {
  FftShape shape;
  Span<Complex> spectrum;
  Span<f32> real;
};

}  // namespace isobit
