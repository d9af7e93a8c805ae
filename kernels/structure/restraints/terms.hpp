// The geometric quantities that are restrained, with their derivatives. Angles are in radians.
#pragma once

#include "core/vec3.hpp"

namespace isobit::restraints {

// As in ts/structure/restraints/dictionary.ts. A metal link is a bond that the statistics keep apart.
// A tether holds a distance to a value, and a likeness holds two distances to each other. Both give way under strain.
enum Kind : i32 { BOND, ANGLE, TORSION, CHIRAL, PLANE, METAL, TETHER, LIKENESS, KINDS };

// What a restraint leaves for each of its atoms. The atom's gradient is residual × slope, in units of sigma.
struct alignas(8) Slot {
  Vec3f slope;
  f32 residual;
  // In a plane: the atom's place along the two principal axes, each scaled to a unit sum of squares.
  f32 along[2];
};
constexpr Index SLOT_FLOATS = sizeof(Slot) / sizeof(f32);

constexpr f64 REPULSION_SIGMA = 0.2;

// Geman and McClure's energy is z²/2 over 1 + this·z², so its pull is greatest at 4σ and then fades.
constexpr f64 GIVING_WAY = 0.02;

// Keeps coincident and collinear atoms from dividing by zero.
constexpr f64 TINY = 1e-20;
ISOBIT_HD inline f64 safeNorm(Vec3 v) { return std::sqrt(dot(v, v) + TINY); }

// Each takes the atoms' positions and replaces them with the derivatives of the value that it gives.

ISOBIT_HD inline f64 distance(Vec3* x) {
  const Vec3 d = x[0] - x[1];
  const f64 length = safeNorm(d);
  x[0] = (1 / length) * d, x[1] = (-1 / length) * d;
  return length;
}

ISOBIT_HD inline f64 angle(Vec3* x) {
  const Vec3 u = x[0] - x[1], v = x[2] - x[1], normal = cross(u, v);
  const f64 area = safeNorm(normal);
  x[0] = (1 / (area * (dot(u, u) + TINY))) * cross(u, normal);
  x[2] = (1 / (area * (dot(v, v) + TINY))) * cross(normal, v);
  x[1] = -1.0 * (x[0] + x[2]);
  return math::atan2(area, dot(u, v));
}

// With IUPAC's sign.
ISOBIT_HD inline f64 torsion(Vec3* x) {
  const Vec3 f = x[0] - x[1], g = x[1] - x[2], h = x[3] - x[2], a = cross(f, g), b = cross(h, g);
  const f64 length = safeNorm(g), alongF = dot(f, g) / square(length), alongH = dot(h, g) / square(length);
  const Vec3 first = (-length / (dot(a, a) + 1e-8)) * a, last = (length / (dot(b, b) + 1e-8)) * b;
  const Vec3 shared = alongF * first + alongH * last;
  x[0] = first, x[1] = -1.0 * (first + shared), x[2] = shared - last, x[3] = last;
  return math::atan2(dot(cross(b, a), g) / length, dot(a, b));
}

// The centre comes first.
ISOBIT_HD inline f64 chiralVolume(Vec3* x) {
  const Vec3 a = x[1] - x[0], b = x[2] - x[0], c = x[3] - x[0];
  x[1] = cross(b, c), x[2] = cross(c, a), x[3] = cross(a, b);
  x[0] = -1.0 * (x[1] + x[2] + x[3]);
  return dot(a, x[1]);
}

// The eigenvectors of a symmetric matrix by Jacobi's rotations, the least eigenvalue's last.
struct PrincipalAxes {
  Vec3 axes[3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  f64 moments[3];

  ISOBIT_HD explicit PrincipalAxes(const Mat3& m) : moments{m.a.x, m.b.y, m.c.z} {
    // The element that leaves out each axis.
    f64 off[3] = {m.b.z, m.a.z, m.a.y};
    for (int sweep = 0; sweep < 5; ++sweep) {
      rotate(0, 1, off[2], off[1], off[0]);
      rotate(0, 2, off[1], off[2], off[0]);
      rotate(1, 2, off[0], off[2], off[1]);
    }
    putLast(0), putLast(1);
  }

 private:
  ISOBIT_HD void rotate(int p, int q, f64& pq, f64& pr, f64& qr) {
    if (!(std::abs(pq) > 1e-14)) return;
    const f64 theta = (moments[q] - moments[p]) / (2 * pq);
    const f64 t = (theta < 0 ? -1 : 1) / (std::abs(theta) + std::sqrt(theta * theta + 1));
    const f64 c = 1 / std::sqrt(t * t + 1), s = t * c, before = pr;
    moments[p] -= t * pq, moments[q] += t * pq, pq = 0;
    pr = c * before - s * qr, qr = s * before + c * qr;
    const Vec3 axis = axes[p];
    axes[p] = c * axis - s * axes[q], axes[q] = s * axis + c * axes[q];
  }
  ISOBIT_HD void putLast(int k) {
    if (!(moments[k] < moments[2])) return;
    const f64 moment = moments[k];
    const Vec3 axis = axes[k];
    moments[k] = moments[2], axes[k] = axes[2], moments[2] = moment, axes[2] = axis;
  }
};

}  // namespace isobit::restraints
