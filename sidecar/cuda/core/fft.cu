// The transforms that only propose candidates, by cuFFT.
#include <cufft.h>

#include <list>

#include "core/fft.hpp"

namespace isobit {
namespace {

void check(cufftResult status) {
  if (status == CUFFT_ALLOC_FAILED) throw DeviceError("out of memory in cuFFT");
  if (status != CUFFT_SUCCESS) throw DeviceError("cuFFT failed with status " + std::to_string(status));
}

struct Plan {
  FftShape shape;
  cufftType type;
  cufftHandle handle;
  std::size_t workBytes;
};

// Making a plan takes far longer than running it, so the latest few are kept, without their work areas.
const Plan& planFor(const FftShape& shape, cufftType type) {
  constexpr std::size_t KEPT = 16;
  static std::list<Plan> plans;
  for (auto plan = plans.begin(); plan != plans.end(); ++plan) {
    if (plan->type != type || plan->shape.axes != shape.axes || plan->shape.batch != shape.batch) continue;
    plans.splice(plans.begin(), plans, plan);
    return plans.front();
  }
  if (plans.size() == KEPT) {
    cufftDestroy(plans.back().handle);
    plans.pop_back();
  }
  Plan plan{shape, type, 0, 0};
  check(cufftCreate(&plan.handle));
  try {
    std::vector<long long> axes(shape.axes.begin(), shape.axes.end());
    check(cufftSetAutoAllocation(plan.handle, 0));
    check(cufftMakePlanMany64(plan.handle, int(axes.size()), axes.data(), nullptr, 1, 0, nullptr, 1, 0, type,
                              shape.batch, &plan.workBytes));
    check(cufftSetStream(plan.handle, device::stream()));
  } catch (...) {
    cufftDestroy(plan.handle);
    throw;
  }
  return plans.emplace_front(plan);
}

template <class Execute>
void transform(const FftShape& shape, cufftType type, Index realSize, Index spectrumSize, Execute execute) {
  if (!shape.hasWork(realSize, spectrumSize)) return;
  const Plan& plan = planFor(shape, type);
  const Buffer<u8> work(plan.workBytes);
  check(cufftSetWorkArea(plan.handle, work.span().data));
  check(execute(plan.handle));
}

}  // namespace

void proposingFft(const FftShape& shape, Span<const f32> real, Span<Complex> spectrum) {
  transform(shape, CUFFT_R2C, real.size, spectrum.size, [&](cufftHandle plan) {
    return cufftExecR2C(plan, const_cast<f32*>(real.data), reinterpret_cast<cufftComplex*>(spectrum.data));
  });
}

void inverseProposingFft(const FftShape& shape, Span<Complex> spectrum, Span<f32> real) {
  transform(shape, CUFFT_C2R, real.size, spectrum.size, [&](cufftHandle plan) {
    return cufftExecC2R(plan, reinterpret_cast<cufftComplex*>(spectrum.data), real.data);
  });
}

}  // namespace isobit
