// Real Fourier transforms in float32: FFTW on the CPU and cuFFT on the card. They agree only to rounding.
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
};

void realFft(const FftShape& shape, Span<const f32> real, Span<Complex> spectrum);
// Destroys the spectrum.
void inverseRealFft(const FftShape& shape, Span<Complex> spectrum, Span<f32> real);

}  // namespace isobit
