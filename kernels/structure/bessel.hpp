// The Bessel functions of the Rice distribution, to about 1e-6 (Abramowitz and Stegun 9.8.1 to 9.8.4).
#pragma once

#include "core/math.hpp"

namespace isobit::structure {

struct Bessel {
  // ln I0(x), and its derivative I1(x)/I0(x). For a centric reflection, ln cosh x and tanh x.
  f32 log, ratio;
};

// x is not negative.
ISOBIT_HD inline Bessel bessel(f32 x) {
  if (x < 3.75f) {
    const f32 t = x * x * (1 / (3.75f * 3.75f));
    const f32 i0 = 1 + t * (3.5156229f +
                            t * (3.0899424f + t * (1.2067492f + t * (0.2659732f + t * (0.0360768f + t * 0.0045813f)))));
    const f32 i1 =
        0.5f + t * (0.87890594f +
                    t * (0.51498869f + t * (0.15084934f + t * (0.02658733f + t * (0.00301532f + t * 0.00032411f)))));
    return {math::logf(i0), x * i1 / i0};
  }
  const f32 t = 3.75f / x;
  const f32 i0 = 0.39894228f +
                 t * (0.01328592f +
                      t * (0.00225319f +
                           t * (-0.00157565f +
                                t * (0.00916281f +
                                     t * (-0.02057706f + t * (0.02635537f + t * (-0.01647633f + t * 0.00392377f)))))));
  const f32 i1 = 0.39894228f +
                 t * (-0.03988024f +
                      t * (-0.00362018f +
                           t * (0.00163801f +
                                t * (-0.01031555f +
                                     t * (0.02282967f + t * (-0.02895312f + t * (0.01787654f - t * 0.00420059f)))))));
  return {x + 0.5f * math::logf(i0 * i0 / x), i1 / i0};
}

ISOBIT_HD inline Bessel hyperbolic(f32 x) {
  const f32 e = math::expf(-2 * x);
  return {x + math::logf(0.5f + 0.5f * e), (1 - e) / (1 + e)};
}

}  // namespace isobit::structure
