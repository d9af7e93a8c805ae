// Displacement tensors, which are stored as their elements 11, 22, 33, 12, 13 and 23.
#pragma once

#include "core/vec3.hpp"

namespace isobit::structure {

// B = B_PER_U·U
constexpr f64 B_PER_U = 8 * PI * PI;

// The data's derivatives for an atom: by the part of U that has no trace, as a tensor, and then by B.
constexpr Index SHAPE_SLOPES = 7;

template <class From>
ISOBIT_HD Mat3 tensorAt(const From* e) {
  return {{f64(e[0]), f64(e[3]), f64(e[4])}, {f64(e[3]), f64(e[1]), f64(e[5])}, {f64(e[4]), f64(e[5]), f64(e[2])}};
}

ISOBIT_HD inline void storeTensor(const Mat3& m, f32* e) {
  e[0] = f32(m.a.x), e[1] = f32(m.b.y), e[2] = f32(m.c.z), e[3] = f32(m.a.y), e[4] = f32(m.a.z), e[5] = f32(m.b.z);
}

ISOBIT_HD inline Mat3 sphere(f64 size) { return {{size, 0, 0}, {0, size, 0}, {0, 0, size}}; }
ISOBIT_HD inline f64 trace(const Mat3& m) { return m.a.x + m.b.y + m.c.z; }
ISOBIT_HD inline Mat3 withoutTrace(const Mat3& m) { return m + sphere(-trace(m) / 3); }

// The sum of the products of their elements.
ISOBIT_HD inline f64 contracted(const Mat3& m, const Mat3& n) { return dot(m.a, n.a) + dot(m.b, n.b) + dot(m.c, n.c); }

}  // namespace isobit::structure
