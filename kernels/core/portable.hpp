// What lets one source compile for WebAssembly, the host and CUDA.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#define ISOBIT_HD __host__ __device__
#define ISOBIT_DEVICE __device__
#else
#define ISOBIT_HD
#define ISOBIT_DEVICE
#endif
// For the arithmetic of an inner loop, which is larger than a compiler would inline unasked.
#define ISOBIT_INLINE ISOBIT_HD inline __attribute__((always_inline))
// Opens the lambda that is the body of a launch.
#define ISOBIT_KERNEL [=] ISOBIT_DEVICE

namespace isobit {

using i8 = std::int8_t;
using u8 = std::uint8_t;
using i16 = std::int16_t;
using u16 = std::uint16_t;
using i32 = std::int32_t;
using u32 = std::uint32_t;
using i64 = std::int64_t;
using u64 = std::uint64_t;
using f32 = float;
using f64 = double;
// A count or position: 32 bits on WebAssembly. Check a product of sizes in i64 before narrowing it to this.
using Index = std::ptrdiff_t;

template <class To, class From>
ISOBIT_HD inline To bitCast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Comparisons rather than fmin and fmax, whose treatment of NaN and −0 differs between targets.
template <class T>
ISOBIT_HD constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}
template <class T>
ISOBIT_HD constexpr T greater(T a, T b) {
  return a < b ? b : a;
}
// A NaN gives `low`, so the result is always safe to convert to an integer.
template <class T>
ISOBIT_HD constexpr T clamp(T value, T low, T high) {
  return lesser(greater(low, value), high);
}
template <class T>
ISOBIT_HD constexpr T square(T value) {
  return value * value;
}
ISOBIT_HD constexpr Index divideUp(Index count, Index size) { return (count + size - 1) / size; }

// A view of device memory. Only kernels may read through it.
template <class T>
struct Span {
  T* data = nullptr;
  Index size = 0;

  ISOBIT_HD T& operator[](Index i) const { return data[i]; }
  ISOBIT_HD Span slice(Index first, Index count) const { return {data + first, count}; }
  template <class U, class = std::enable_if_t<std::is_same_v<U, const T> && !std::is_const_v<T>>>
  ISOBIT_HD operator Span<U>() const {
    return {data, size};
  }
};

// N values that add element by element, for making several sums in one pass.
template <class T, int N>
struct Tuple {
  T values[N];

  ISOBIT_HD T& operator[](int i) { return values[i]; }
  ISOBIT_HD const T& operator[](int i) const { return values[i]; }
  ISOBIT_HD friend Tuple operator+(Tuple a, const Tuple& b) {
    for (int i = 0; i < N; ++i) a[i] += b[i];
    return a;
  }
};

}  // namespace isobit
