// The portable functions as an engine, so that their bits can be compared between backends and with TypeScript's.
#include "calls/runtime.hpp"
#include "core/launch.hpp"
#include "core/math.hpp"

namespace isobit {
namespace {

// In the order of MATH_FUNCTIONS in ts/runtime/engines.ts.
constexpr int FUNCTIONS = 17;

ISOBIT_HD f64 apply(int function, f64 x, f64 y) {
  switch (function) {
    case 0:
      return math::exp(x);
    case 1:
      return math::expm1(x);
    case 2:
      return math::log(x);
    case 3:
      return math::log1p(x);
    case 4:
      return math::pow(x, y);
    case 5:
      return math::sin(x);
    case 6:
      return math::cos(x);
    case 7:
      return math::tan(x);
    case 8:
      return math::asin(x);
    case 9:
      return math::acos(x);
    case 10:
      return math::atan(x);
    case 11:
      return math::atan2(x, y);
    case 12:
      return math::erf(x);
    case 13:
      return math::erfc(x);
    case 14:
      return math::cbrt(x);
    case 15:
      return math::expf(f32(x));
    default:
      return math::logf(f32(x));
  }
}

void evaluate(const calls::CoreMath& call) {
  const int function = int(call.function);
  const auto first = call.first(), second = call.second(first.size);
  const auto values = call.makeValues(first.size);
  parallelFor(
      values.size, ISOBIT_KERNEL(Index i) { values[i] = apply(function, first[i], second[i]); }, 512);
}
ISOBIT_ENGINE(evaluate);

}  // namespace
}  // namespace isobit
