// The molecular transform: the Fourier transform of a rigid body, sampled finely enough to interpolate.
#pragma once

#include "calls/structure/placement.hpp"
#include "structure/floats.hpp"
#include "structure/symmetry.hpp"

namespace isobit::structure {

// Complex numbers whose parts are f32 or Floats.
template <class T>
struct Waves {
  T re, im;

  ISOBIT_HD friend Waves operator+(Waves a, Waves b) { return {a.re + b.re, a.im + b.im}; }
  ISOBIT_HD friend Waves operator-(Waves a, Waves b) { return {a.re - b.re, a.im - b.im}; }
  ISOBIT_HD friend Waves operator*(T s, Waves a) { return {s * a.re, s * a.im}; }
  ISOBIT_HD friend Waves operator*(Waves a, Waves b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
  ISOBIT_HD friend T dot(Waves a, Waves b) { return a.re * b.re + a.im * b.im; }
};

// The sample at `at` and the step from it to the next.
ISOBIT_HD inline void loadPair(const Complex* values, i32 at, Waves<f32>& first, Waves<f32>& step) {
  const Complex a = values[at], b = values[at + 1];
  first = {a.re, a.im}, step = {b.re - a.re, b.im - a.im};
}

#ifndef __CUDACC__
ISOBIT_INLINE void loadPair(const Complex* values, Ints at, Waves<Floats>& first, Waves<Floats>& step) {
  const Floats a = loadFloats(&values[at[0]].re), b = loadFloats(&values[at[1]].re);
  const Floats c = loadFloats(&values[at[2]].re), d = loadFloats(&values[at[3]].re);
  const Floats abLow{a[0], b[0], a[1], b[1]}, abHigh{a[2], b[2], a[3], b[3]}, cdLow{c[0], d[0], c[1], d[1]},
      cdHigh{c[2], d[2], c[3], d[3]};
  const auto low = [](Floats p, Floats q) { return Floats{p[0], p[1], q[0], q[1]}; };
  const auto high = [](Floats p, Floats q) { return Floats{p[2], p[3], q[2], q[3]}; };
  first = {low(abLow, cdLow), high(abLow, cdLow)};
  step = Waves<Floats>{low(abHigh, cdHigh), high(abHigh, cdHigh)} - first;
}
#endif

template <class T>
ISOBIT_INLINE Vector3<T> times(const Mat3f& m, Vector3<T> v) {
  return {m.a.x * v.x + m.a.y * v.y + m.a.z * v.z, m.b.x * v.x + m.b.y * v.y + m.b.z * v.z,
          m.c.x * v.x + m.c.y * v.y + m.c.z * v.z};
}

// The samples lie at s = (h, k, l) / edges, for |h|, |k| and |l| up to `most`.
struct TransformShape {
  i32 most[3];
  Vec3f edges;

  static TransformShape from(const calls::TransformShape& param) {
    TransformShape shape;
    for (int axis = 0; axis < 3; ++axis) shape.most[axis] = param.most[axis];
    shape.edges = Vec3f::at(param.edges.values);
    return shape;
  }
  ISOBIT_HD i32 span(int axis) const { return 2 * most[axis] + 1; }
  // The complex values are kept for h ≥ 0, and the intensities for all h.
  i64 halfSize() const { return i64(most[0] + 1) * span(1) * span(2); }
  i64 wholeSize() const { return i64(span(0)) * span(1) * span(2); }
};

template <class T>
struct Interpolated {
  Waves<T> value, slope[3];
};

struct MolecularTransform {
  TransformShape shape;
  Span<const Complex> values;

  static MolecularTransform from(const calls::MolecularTransform& call) {
    const auto shape = TransformShape::from(call.shape);
    return {shape, complexes(call.transform(2 * shape.halfSize()))};
  }

  // Trilinear, at a scattering vector in the body's own frame. The slopes are by its components.
  template <class T>
  ISOBIT_INLINE Interpolated<T> at(Vector3<T> s) const {
    // M(−s) is the conjugate of M(s).
    const T sign = s.x < 0.0f ? T{} - 1.0f : T{} + 1.0f;
    T rest[3];
    decltype(nearestInts(sign, 0)) corner{};
    for (int axis = 2; axis >= 0; --axis) {
      const f32 shift = axis ? f32(shape.most[axis]) : 0, last = f32(shape.most[axis]) + shift - 0.01f;
      const T place = atMost(atLeast(sign * s[axis] * shape.edges[axis] + shift, 0.0f), last),
              whole = nearestWhole(place - 0.5f);
      rest[axis] = place - whole;
      corner = corner * (axis ? shape.span(axis) : shape.most[0] + 1) + nearestInts(whole, 0x1p20f);
    }
    const i32 row = shape.most[0] + 1, plane = row * shape.span(1);
    Waves<T> edge[4], alongX[4];
    for (int i = 0; i < 4; ++i) {
      loadPair(values.data + (i & 1) * row + (i >> 1) * plane, corner, edge[i], alongX[i]);
      edge[i] = edge[i] + rest[0] * alongX[i];
    }
    const auto mix = [](T share, Waves<T> a, Waves<T> b) { return a + share * (b - a); };
    const auto turned = [&](f32 length, Waves<T> c) { return Waves<T>{length * sign * c.re, length * c.im}; };
    const Waves<T> near = mix(rest[1], edge[0], edge[1]), far = mix(rest[1], edge[2], edge[3]),
                   value = mix(rest[2], near, far);
    return {
        {value.re, sign * value.im},
        {turned(shape.edges.x, mix(rest[2], mix(rest[1], alongX[0], alongX[1]), mix(rest[1], alongX[2], alongX[3]))),
         turned(shape.edges.y, mix(rest[2], edge[1] - edge[0], edge[3] - edge[2])), turned(shape.edges.z, far - near)}};
  }

  ISOBIT_HD Complex valueAt(Vec3f s) const {
    const Waves<f32> value = at(s).value;
    return {value.re, value.im};
  }
};

// An intensity over its shell's mean is stored in a byte, in steps of one over this.
constexpr f32 INTENSITY_STEPS = 24;

}  // namespace isobit::structure
