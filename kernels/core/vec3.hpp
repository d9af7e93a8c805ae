// Vectors and row-major 3×3 matrices.
#pragma once

#include <cmath>

#include "core/math.hpp"

namespace isobit {

template <class T>
struct Vector3 {
  T x, y, z;

  template <class From>
  ISOBIT_HD static Vector3 at(const From* values) {
    return {T(values[0]), T(values[1]), T(values[2])};
  }
  template <class To>
  ISOBIT_HD void store(To* values) const {
    values[0] = To(x), values[1] = To(y), values[2] = To(z);
  }
  ISOBIT_HD T operator[](int i) const { return i == 0 ? x : i == 1 ? y : z; }

  ISOBIT_HD friend Vector3 operator+(Vector3 a, Vector3 b) { return {a.x + b.x, a.y + b.y, a.z + b.z}; }
  ISOBIT_HD friend Vector3 operator-(Vector3 a, Vector3 b) { return {a.x - b.x, a.y - b.y, a.z - b.z}; }
  ISOBIT_HD friend Vector3 operator*(T s, Vector3 a) { return {s * a.x, s * a.y, s * a.z}; }
  ISOBIT_HD friend T dot(Vector3 a, Vector3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
  ISOBIT_HD friend T norm(Vector3 a) { return std::sqrt(dot(a, a)); }
  ISOBIT_HD friend Vector3 unit(Vector3 a) { return (1 / norm(a)) * a; }
  ISOBIT_HD friend Vector3 cross(Vector3 a, Vector3 b) {
    return {a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x};
  }
  // To the nearest integers, ties to even.
  ISOBIT_HD friend Vector3 rounded(Vector3 a) { return {std::rint(a.x), std::rint(a.y), std::rint(a.z)}; }
};

template <class T>
struct Matrix3 {
  Vector3<T> a, b, c;  // rows

  template <class From>
  ISOBIT_HD static Matrix3 at(const From* values) {
    return {Vector3<T>::at(values), Vector3<T>::at(values + 3), Vector3<T>::at(values + 6)};
  }
  template <class To>
  ISOBIT_HD void store(To* values) const {
    a.store(values), b.store(values + 3), c.store(values + 6);
  }

  ISOBIT_HD friend Vector3<T> operator*(const Matrix3& m, Vector3<T> v) {
    return {dot(m.a, v), dot(m.b, v), dot(m.c, v)};
  }
  ISOBIT_HD friend Matrix3 operator*(const Matrix3& m, const Matrix3& n) {
    const Matrix3 t = transpose(n);
    return {t * m.a, t * m.b, t * m.c};
  }
  ISOBIT_HD friend Matrix3 operator*(T s, const Matrix3& m) { return {s * m.a, s * m.b, s * m.c}; }
  ISOBIT_HD friend Matrix3 operator+(const Matrix3& m, const Matrix3& n) { return {m.a + n.a, m.b + n.b, m.c + n.c}; }
  ISOBIT_HD friend Matrix3 transpose(const Matrix3& m) {
    return {{m.a.x, m.b.x, m.c.x}, {m.a.y, m.b.y, m.c.y}, {m.a.z, m.b.z, m.c.z}};
  }
  ISOBIT_HD friend T determinant(const Matrix3& m) { return dot(m.a, cross(m.b, m.c)); }
  ISOBIT_HD friend Matrix3 inverse(const Matrix3& m) {
    return (1 / determinant(m)) * transpose(Matrix3{cross(m.b, m.c), cross(m.c, m.a), cross(m.a, m.b)});
  }
};

using Vec3 = Vector3<f64>;
using Mat3 = Matrix3<f64>;
using Vec3f = Vector3<f32>;
using Mat3f = Matrix3<f32>;

constexpr f64 PI = 3.141592653589793;

// A right-handed rotation about a unit axis.
struct Rotation {
  Vec3 axis;
  f64 cosine, sine;

  ISOBIT_HD Rotation(Vec3 axis, f64 radians) : axis(axis), cosine(math::cos(radians)), sine(math::sin(radians)) {}
  // By series, to 1e-12 for up to 0.1 radians.
  ISOBIT_HD static Rotation slight(Vec3 axis, f64 x) {
    const f64 x2 = x * x;
    return {axis, 1 - x2 * (0.5 - x2 * (1.0 / 24 - x2 * (1.0 / 720))),
            x * (1 - x2 * (1.0 / 6 - x2 * (1.0 / 120 - x2 * (1.0 / 5040))))};
  }
  ISOBIT_HD Vec3 operator()(Vec3 v) const { return turn(v, sine); }
  ISOBIT_HD Vec3 undo(Vec3 v) const { return turn(v, -sine); }

 private:
  ISOBIT_HD Rotation(Vec3 axis, f64 cosine, f64 sine) : axis(axis), cosine(cosine), sine(sine) {}
  ISOBIT_HD Vec3 turn(Vec3 v, f64 s) const {
    return cosine * v + s * cross(axis, v) + ((1 - cosine) * dot(axis, v)) * axis;
  }
};

// The integer at or below a number, held within ±2^30. A NaN gives the lowest.
template <class T>
ISOBIT_HD inline i32 floorToInt(T value) {
  return i32(std::floor(clamp(value, T(-0x1p30), T(0x1p30))));
}

}  // namespace isobit
