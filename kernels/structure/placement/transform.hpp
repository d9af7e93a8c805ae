// The molecular transform: the Fourier transform of a rigid body, sampled finely enough to interpolate.
#pragma once

#include "structure/floats.hpp"
#include "structure/symmetry.hpp"

namespace isobit::structure {

// Two complex numbers that lie side by side.
#ifdef __CUDACC__
struct Quad {
  f32 v[4];
  ISOBIT_HD f32 operator[](int i) const { return v[i]; }
  ISOBIT_HD friend Quad operator+(Quad a, Quad b) { return {a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]}; }
  ISOBIT_HD friend Quad operator-(Quad a, Quad b) { return {a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]}; }
  ISOBIT_HD friend Quad operator*(f32 s, Quad a) { return {s * a[0], s * a[1], s * a[2], s * a[3]}; }
};
ISOBIT_HD inline Quad loadQuad(const Complex* from) {
  const Complex a = from[0], b = from[1];
  return {a.re, a.im, b.re, b.im};
}
#else
using Quad = Floats;
inline Quad loadQuad(const Complex* from) { return loadFloats(&from->re); }
#endif

// The samples lie at s = (h, k, l) / edges, for |h|, |k| and |l| up to `most`.
struct TransformShape {
  i32 most[3];
  Vec3f edges;

  static TransformShape from(const Param& param) {
    TransformShape shape;
    require(param["most"].list().size() == 3, "a transform has three axes");
    for (int axis = 0; axis < 3; ++axis) shape.most[axis] = param["most"].list()[axis].integer(1, 500);
    shape.edges = Vec3f::at(param["edges"].tuple<3, f32>().values);
    return shape;
  }
  ISOBIT_HD i32 span(int axis) const { return 2 * most[axis] + 1; }
  // The complex values are kept for h ≥ 0, and the intensities for all h.
  i64 halfSize() const { return i64(most[0] + 1) * span(1) * span(2); }
  i64 wholeSize() const { return i64(span(0)) * span(1) * span(2); }
};

struct Interpolated {
  Complex value, slope[3];
};

struct MolecularTransform {
  TransformShape shape;
  Span<const Complex> values;

  static MolecularTransform from(const Call& call) {
    const auto shape = TransformShape::from(call["shape"]);
    return {shape, complexes(call.input<f32>("transform", 2 * shape.halfSize()))};
  }

  // Trilinear, at a scattering vector in the body's own frame. The slopes are by its components.
  ISOBIT_HD Interpolated at(Vec3f s) const {
    const f32 sign = s.x < 0 ? -1 : 1;
    const auto place = [&](f32 x, int axis, f32 shift) {
      return atMost(atLeast(sign * x + shift, 0.0f), f32(shape.most[axis]) + shift - 0.01f);
    };
    const f32 x = place(s.x * shape.edges.x, 0, 0), y = place(s.y * shape.edges.y, 1, f32(shape.most[1]));
    const f32 z = place(s.z * shape.edges.z, 2, f32(shape.most[2]));
    const i32 i = i32(x), j = i32(y), k = i32(z), row = shape.most[0] + 1, plane = row * shape.span(1);
    const f32 u = x - f32(i), v = y - f32(j), w = z - f32(k);
    const Complex* const corner = &values[k * plane + j * row + i];
    const Quad a = loadQuad(corner), b = loadQuad(corner + plane);
    const Quad stepA = loadQuad(corner + row) - a, stepB = loadQuad(corner + plane + row) - b;
    const Quad near = a + v * stepA, alongZ = (b + v * stepB) - near;
    const Quad ends = near + w * alongZ, alongY = stepA + w * (stepB - stepA);
    const auto mix = [&](Quad q) { return Complex{q[0] + u * (q[2] - q[0]), q[1] + u * (q[3] - q[1])}; };
    // M(−s) is the conjugate of M(s).
    const auto turned = [&](f32 edge, Complex c) { return Complex{edge * sign * c.re, edge * c.im}; };
    const Complex value = mix(ends);
    return {{value.re, sign * value.im},
            {turned(shape.edges.x, {ends[2] - ends[0], ends[3] - ends[1]}), turned(shape.edges.y, mix(alongY)),
             turned(shape.edges.z, mix(alongZ))}};
  }
};

// An intensity over its shell's mean is stored in a byte, in steps of one over this.
constexpr f32 INTENSITY_STEPS = 24;

}  // namespace isobit::structure
