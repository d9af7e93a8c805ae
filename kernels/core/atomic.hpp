// Atomic operations on 32- and 64-bit integers. There are none for floating point: their order would show.
// Each gives the value from before.
#pragma once

#include "core/portable.hpp"

namespace isobit::atomic {

#ifdef __CUDACC__

template <class T>
using Unsigned = std::conditional_t<sizeof(T) == 4, unsigned, unsigned long long>;
template <class T>
using Ordered = std::conditional_t<std::is_signed_v<T>, std::make_signed_t<Unsigned<T>>, Unsigned<T>>;

template <class T>
__device__ T load(const T& target) {
  return *static_cast<const volatile T*>(&target);
}
template <class T>
__device__ T add(T& target, std::type_identity_t<T> value) {
  return T(atomicAdd(reinterpret_cast<Unsigned<T>*>(&target), Unsigned<T>(value)));
}
template <class T>
__device__ T setBits(T& target, std::type_identity_t<T> bits) {
  return T(atomicOr(reinterpret_cast<Unsigned<T>*>(&target), Unsigned<T>(bits)));
}
template <class T>
__device__ T compareAndSwap(T& target, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return T(atomicCAS(reinterpret_cast<Unsigned<T>*>(&target), Unsigned<T>(expected), Unsigned<T>(value)));
}
template <class T>
__device__ T min(T& target, std::type_identity_t<T> value) {
  return T(atomicMin(reinterpret_cast<Ordered<T>*>(&target), Ordered<T>(value)));
}
template <class T>
__device__ T max(T& target, std::type_identity_t<T> value) {
  return T(atomicMax(reinterpret_cast<Ordered<T>*>(&target), Ordered<T>(value)));
}

#else

template <class T>
T load(const T& target) {
  return __atomic_load_n(&target, __ATOMIC_RELAXED);
}
template <class T>
T add(T& target, std::type_identity_t<T> value) {
  return __atomic_fetch_add(&target, value, __ATOMIC_RELAXED);
}
template <class T>
T setBits(T& target, std::type_identity_t<T> bits) {
  return __atomic_fetch_or(&target, bits, __ATOMIC_RELAXED);
}
template <class T>
T compareAndSwap(T& target, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  __atomic_compare_exchange_n(&target, &expected, value, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}
// Swaps `value` in for as long as it comes before what is there.
template <class T, class Before>
T improve(T& target, T value, Before before) {
  T seen = load(target);
  while (before(value, seen) &&
         !__atomic_compare_exchange_n(&target, &seen, value, true, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
    continue;
  return seen;
}
template <class T>
T min(T& target, std::type_identity_t<T> value) {
  return improve(target, value, [](T a, T b) { return a < b; });
}
template <class T>
T max(T& target, std::type_identity_t<T> value) {
  return improve(target, value, [](T a, T b) { return a > b; });
}

#endif

}  // namespace isobit::atomic
