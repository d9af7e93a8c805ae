// The Bessel functions of the Rice distribution, to about 1e-6 (Abramowitz and Stegun 9.8.1 to 9.8.4).
#pragma once

#include "structure/floats.hpp"

namespace isobit::structure {

template <class T>
struct Bessel {
  // ln I0(x), and its derivative I1(x)/I0(x). For a centric reflection, ln cosh x and tanh x.
  T log, ratio;
};

// For f32 with a bool, or Floats with a comparison of them. x is not negative.
template <class T, class Flags>
ISOBIT_INLINE Bessel<T> bessel(T x, Flags centric) {
  // The logarithm is `outside` + `power`·ln(`inside`), and the ratio is `top`/`bottom`.
  const T one = 1.0f + T{};
  T outside = x, power = one, inside = one, top{}, bottom = one;
  const Flags small = (x < 3.75f) & !centric, large = !(small | centric);
  if (anyOf(small)) {
    const T t = x * x * (1 / (3.75f * 3.75f));
    const T i0 =
        1.0f +
        t * (3.5156229f + t * (3.0899424f + t * (1.2067492f + t * (0.2659732f + t * (0.0360768f + t * 0.0045813f)))));
    const T i1 =
        0.5f + t * (0.87890594f +
                    t * (0.51498869f + t * (0.15084934f + t * (0.02658733f + t * (0.00301532f + t * 0.00032411f)))));
    outside = small ? T{} : x, inside = bottom = i0, top = x * i1;
  }
  if (anyOf(large)) {
    const T t = 3.75f / atLeast(x, 3.75f);
    const T i0 = 0.39894228f +
                 t * (0.01328592f +
                      t * (0.00225319f +
                           t * (-0.00157565f +
                                t * (0.00916281f +
                                     t * (-0.02057706f + t * (0.02635537f + t * (-0.01647633f + t * 0.00392377f)))))));
    const T i1 = 0.39894228f +
                 t * (-0.03988024f +
                      t * (-0.00362018f +
                           t * (0.00163801f +
                                t * (-0.01031555f +
                                     t * (0.02282967f + t * (-0.02895312f + t * (0.01787654f - t * 0.00420059f)))))));
    power = large ? 0.5f * one : one, inside = large ? i0 * i0 * t * (1 / 3.75f) : inside;
    top = large ? i1 : top, bottom = large ? i0 : bottom;
  }
  if (anyOf(centric)) {
    const T e = twoTo(-2 * LOG2_E * x);
    inside = centric ? 0.5f + 0.5f * e : inside, top = centric ? 1.0f - e : top, bottom = centric ? 1.0f + e : bottom;
  }
  return {outside + power * logOf(inside), top / bottom};
}

}  // namespace isobit::structure
