// The start of a program's source. NVRTC has no standard library, so this stands in for the little that is used.
#ifdef __CUDACC_RTC__
namespace std {
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned;
using int64_t = long long;
using uint64_t = unsigned long long;
using ptrdiff_t = long long;
template <class A, class B>
constexpr bool is_same_v = false;
template <class A>
constexpr bool is_same_v<A, A> = true;
template <class T>
constexpr bool is_const_v = is_same_v<T, const T>;
template <bool>
struct enable_if {};
template <>
struct enable_if<true> {
  using type = void;
};
template <bool condition>
using enable_if_t = typename enable_if<condition>::type;
}  // namespace std
#define ISOBIT_LANE __device__ __forceinline__
#else
#include <math.h>

#include <cstdint>
#include <cstring>
#include <type_traits>
#define ISOBIT_LANE static inline
#endif
