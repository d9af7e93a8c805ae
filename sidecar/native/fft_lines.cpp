// FftLines from the system's FFTW.
#include "core/fft_lines.hpp"

#include <fftw3.h>

namespace isobit {

struct FftLines::Plan {
  fftwf_plan forward, inverse;

  ~Plan() { fftwf_destroy_plan(forward), fftwf_destroy_plan(inverse); }
};

// FFTW is quickest with each real part beside its imaginary one, so the points are rearranged around its plans.
FftLines::FftLines(i32 length) : length_(length) {
  const auto in = reinterpret_cast<fftwf_complex*>(input(0));
  const auto plan = [&](int sign) {
    return fftwf_plan_many_dft(1, &length, COUNT, in, nullptr, COUNT, 1, in + length * COUNT, nullptr, COUNT, 1, sign,
                               FFTW_ESTIMATE);
  };
  plan_.reset(new Plan{plan(FFTW_FORWARD), plan(FFTW_BACKWARD)});
  if (!plan_->forward || !plan_->inverse) throw DeviceError("FFTW could not make a plan");
}
FftLines::~FftLines() = default;

const FftLines::Points* FftLines::run(u32 worker, bool inverse) const {
  Points *const in = input(worker), *const out = in + length_;
  for (i32 i = 0; i < length_; ++i) {
    const auto [re, im] = in[i];
    in[i] = {Vector{re[0], im[0], re[1], im[1]}, Vector{re[2], im[2], re[3], im[3]}};
  }
  fftwf_execute_dft(inverse ? plan_->inverse : plan_->forward, reinterpret_cast<fftwf_complex*>(in),
                    reinterpret_cast<fftwf_complex*>(out));
  for (i32 i = 0; i < length_; ++i) {
    const auto [a, b] = out[i];
    out[i] = {Vector{a[0], a[2], b[0], b[2]}, Vector{a[1], a[3], b[1], b[3]}};
  }
  return out;
}

}  // namespace isobit
