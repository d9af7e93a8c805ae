// isobit's maths and random numbers, under the names that prelude.h gives them.
#include "core/math.hpp"
#include "core/philox.hpp"
#include "support.h"

extern "C" {

#define FORWARD(name) \
  double isobit_##name(double x) { return isobit::math::name(x); }
FORWARD(expm1)
FORWARD(log)
FORWARD(log1p)
FORWARD(asin)
FORWARD(acos)
FORWARD(atan)
FORWARD(erf)
FORWARD(erfc)
FORWARD(cbrt)
#undef FORWARD

// The same bits as the plain functions give, sooner: most angles in an instrument need no reduction, and the far tails
// of Gaussians would go through subnormal numbers.
static bool isReduced(double x) { return __builtin_fabs(x) < 0.78 && x != 0; }
double isobit_sin(double x) { return isReduced(x) ? isobit::math::detail::sinReduced(x, 0) : isobit::math::sin(x); }
double isobit_cos(double x) { return isReduced(x) ? isobit::math::detail::cosReduced(x, 0) : isobit::math::cos(x); }
double isobit_tan(double x) { return isReduced(x) ? isobit_sin(x) / isobit_cos(x) : isobit::math::tan(x); }
double isobit_exp(double x) { return x < -746 ? 0 : isobit::math::exp(x); }

double isobit_atan2(double y, double x) { return isobit::math::atan2(y, x); }
double isobit_any_power(double base, double power) { return isobit::math::pow(base, power); }

uint64_t isobit_seed;

void isobit_draw_block(uint64_t* state, uint64_t block) {
  using isobit::u32, isobit::u64;
  const auto bits = isobit::philox({u32(block), u32(state[2]), u32(state[1]), u32(state[1] >> 32)}, isobit_seed);
  state[3] = u64(bits[1]) << 32 | bits[0];
  state[4] = u64(bits[3]) << 32 | bits[2];
}
}
