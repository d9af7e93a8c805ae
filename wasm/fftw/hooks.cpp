// What config.h puts in the place of the C library's functions inside FFTW.
#include <cstdlib>

#include "core/math.hpp"

namespace {

// While plans run on several threads, nothing else allocates, so a lock among them is enough.
class Lock {
 public:
  Lock() {
    while (__atomic_exchange_n(&held_, 1, __ATOMIC_ACQUIRE)) continue;
  }
  ~Lock() { __atomic_store_n(&held_, 0, __ATOMIC_RELEASE); }

 private:
  static inline int held_ = 0;
};

}  // namespace

extern "C" {

double isobit_fftw_sin(double x) { return isobit::math::sin(x); }
double isobit_fftw_cos(double x) { return isobit::math::cos(x); }

void* isobit_fftw_malloc(std::size_t bytes) {
  const Lock lock;
  return malloc(bytes);
}

void isobit_fftw_free(void* memory) {
  const Lock lock;
  free(memory);
}
}
