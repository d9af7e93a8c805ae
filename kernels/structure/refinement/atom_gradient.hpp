// The derivatives of Σ map × density with respect to one atom's x, y, z and isotropic B, in float32.
#pragma once

#include "core/team.hpp"
#include "structure/chords.hpp"

namespace isobit::structure {

// For f32 or Floats. `moved` is the sum for the position, but for a factor of −2; `widened` is that for B.
template <class T>
struct AtomSums {
  T moved[3], widened;

  ISOBIT_HD friend AtomSums operator+(const AtomSums& a, const AtomSums& b) {
    return {{a.moved[0] + b.moved[0], a.moved[1] + b.moved[1], a.moved[2] + b.moved[2]}, a.widened + b.widened};
  }
};

struct AtomSlopes {
  const Blob blob;
  // Null for an isotropic atom.
  const BlobShape* const shape;
  // Each Gaussian's exponent in natural units, and 1/B.
  f32 natural[GAUSSIANS], perB[GAUSSIANS], leastPerB;

  ISOBIT_HD AtomSlopes(const Blob& blob, const BlobShape* shape) : blob(blob), shape(shape), leastPerB(1e30f) {
    for (int g = 0; g < GAUSSIANS; ++g) {
      natural[g] = blob.exponent[g] * (1 / LOG2_E), perB[g] = natural[g] * f32(-1 / (4 * PI * PI));
      if (g < blob.gaussians) leastPerB = lesser(leastPerB, perB[g]);
    }
  }

  // Adds the points at (x, y, z) from the atom, where the map has `value`.
  template <class T>
  ISOBIT_INLINE void add(AtomSums<T>& sums, i32 gaussians, T value, T x, f32 y, f32 z) const {
    if (shape) return addAnisotropic(sums, gaussians, value, x, y, z);
    const T r2 = x * x + (y * y + z * z);
    T density{}, byR2{}, byR2Squared{};
    for (int g = 0; g < GAUSSIANS && g < gaussians; ++g) {
      const T term = blob.amplitude[g] * twoTo(blob.exponent[g] * r2), slope = natural[g] * term;
      density += term, byR2 += slope, byR2Squared += perB[g] * slope;
    }
    // A Gaussian widens as heat spreads: its derivative by B is its Laplacian over 16π².
    const T byB = f32(1.5 / (4 * PI * PI)) * byR2 - r2 * byR2Squared;
    // The taper has a slope of its own, and moves out with the widest Gaussian.
    const T taper = blob.taper(r2);
    const T edge = taper * (1.0f - taper) > 0.0f ? blob.taperSlope * density : T{};
    const T pull = value * (taper * byR2 - edge);
    sums.moved[0] += pull * x, sums.moved[1] += pull * y, sums.moved[2] += pull * z;
    sums.widened += value * (taper * byB + leastPerB * r2 * edge);
  }

  // A Gaussian exp(rᵀ·N·r) has the gradient 2·N·r and the Laplacian 2·tr N + 4·|N·r|², each times itself.
  template <class T>
  ISOBIT_INLINE void addAnisotropic(AtomSums<T>& sums, i32 gaussians, T value, T x, f32 y, f32 z) const {
    T density{}, slope[3]{}, laplacian{};
    for (int g = 0; g < GAUSSIANS && g < gaussians; ++g) {
      const f32* e = shape->exponent[g];
      const T u = e[0] * x + 0.5f * (e[3] * y + e[4] * z);
      const T v = 0.5f * e[3] * x + (e[1] * y + 0.5f * e[5] * z);
      const T w = 0.5f * e[4] * x + (0.5f * e[5] * y + e[2] * z);
      const T term = blob.amplitude[g] * twoTo(u * x + (v * y + w * z));
      density += term, slope[0] += term * u, slope[1] += term * v, slope[2] += term * w;
      laplacian += term * (2 / LOG2_E * (e[0] + e[1] + e[2]) + 4 / (LOG2_E * LOG2_E) * (u * u + (v * v + w * w)));
    }
    const T r2 = x * x + (y * y + z * z), taper = blob.taper(r2);
    const T edge = taper * (1.0f - taper) > 0.0f ? blob.taperSlope * density : T{};
    const T inside = taper * (1 / LOG2_E);
    sums.moved[0] += value * (inside * slope[0] - edge * x);
    sums.moved[1] += value * (inside * slope[1] - edge * y);
    sums.moved[2] += value * (inside * slope[2] - edge * z);
    sums.widened += value * (taper * f32(1 / (16 * PI * PI)) * laplacian + leastPerB * r2 * edge);
  }
};

// The nth chord of a pass adds its points to the sums of group n modulo this. So a team has one lane for each sum, and
// SIMD has one vector for each group.
constexpr i32 GRADIENT_SUMS = TEAM_LANES / CHORD_POINTS;

struct GradientJob {
  Grid grid;
  Span<const Blob> blobs;
  Span<const BlobShape> shapes;
  // The derivative of the target by each point of the density.
  Span<const f32> map;
  f64 weight;
  // For each atom, by x, y, z and B.
  Span<f64> gradient;

  ISOBIT_HD const BlobShape* shapeOf(Index atom) const { return blobs[atom].anisotropic ? &shapes[atom] : nullptr; }

  ISOBIT_HD void addToGradient(Index atom, const AtomSums<f32>& sums) const {
    for (int axis = 0; axis < 3; ++axis) gradient[4 * atom + axis] -= 2 * weight * sums.moved[axis];
    gradient[4 * atom + 3] += weight * sums.widened;
  }
};

// Adds `weight` times the atoms' derivatives to `gradient`.
void addAtomGradients(GradientJob job);

}  // namespace isobit::structure
