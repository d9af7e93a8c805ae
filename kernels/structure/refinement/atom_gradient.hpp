// The derivatives of Σ map × density with respect to one atom's x, y, z and isotropic B, and on request its
// anisotropy and occupancy, in float32.
#pragma once

#include "core/team.hpp"
#include "structure/chords.hpp"
#include "structure/refinement/tensors.hpp"

namespace isobit::structure {

// MOVED is the three sums for the position, but for a factor of −2, and WIDENED that for B. STRETCHED is the six of a
// quarter of the density's second derivatives, but for a multiple of the identity, and FILLED that of the density
// itself.
enum AtomSum { MOVED, WIDENED = 3, PLAIN_SUMS, STRETCHED = PLAIN_SUMS, FILLED = STRETCHED + 6, DETAILED_SUMS };

// For f32 or Floats. COUNT is PLAIN_SUMS or DETAILED_SUMS.
template <class T, int COUNT>
struct AtomSums {
  T of[COUNT];

  ISOBIT_HD friend AtomSums operator+(const AtomSums& a, const AtomSums& b) {
    AtomSums sum;
    for (int s = 0; s < COUNT; ++s) sum.of[s] = a.of[s] + b.of[s];
    return sum;
  }

  // Adds weight·v·vᵀ to the second derivatives.
  ISOBIT_INLINE void stretch(T weight, T x, T y, T z) {
    const T alongX = weight * x, alongY = weight * y;
    of[STRETCHED] += alongX * x, of[STRETCHED + 1] += alongY * y, of[STRETCHED + 2] += weight * z * z;
    of[STRETCHED + 3] += alongX * y, of[STRETCHED + 4] += alongX * z, of[STRETCHED + 5] += alongY * z;
  }
};

struct AtomSlopes {
  const Blob blob;
  const bool isAnisotropic;
  // Each Gaussian's exponent in natural units, and 1/B.
  f32 natural[GAUSSIANS], perB[GAUSSIANS], leastPerB;
  // For an anisotropic atom, the tensor N of each Gaussian exp(rᵀ·N·r).
  f32 form[GAUSSIANS][6];

  // `shape` is null for an isotropic atom.
  ISOBIT_HD AtomSlopes(const Blob& blob, const BlobShape* shape)
      : blob(blob), isAnisotropic(shape != nullptr), leastPerB(1e30f) {
    for (int g = 0; g < GAUSSIANS; ++g) {
      natural[g] = blob.exponent[g] * (1 / LOG2_E), perB[g] = natural[g] * f32(-1 / (4 * PI * PI));
      if (g < blob.gaussians) leastPerB = lesser(leastPerB, perB[g]);
      for (int t = 0; t < 6; ++t)
        form[g][t] = shape && g < blob.gaussians ? shape->exponent[g][t] * ((t < 3 ? 1 : 0.5f) / LOG2_E) : 0;
    }
  }

  // Adds the points at (x, y, z) from the atom, where the map has `value`.
  template <class T, int COUNT>
  ISOBIT_INLINE void add(AtomSums<T, COUNT>& sums, i32 gaussians, T value, T x, f32 y, f32 z) const {
    if (isAnisotropic) return addAnisotropic(sums, gaussians, value, x, y, z);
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
    sums.of[MOVED] += pull * x, sums.of[MOVED + 1] += pull * y, sums.of[MOVED + 2] += pull * z;
    sums.of[WIDENED] += value * (taper * byB + leastPerB * r2 * edge);
    if constexpr (COUNT == DETAILED_SUMS) {
      sums.stretch(f32(-4 * PI * PI) * (value * taper) * byR2Squared, x, y + T{}, z + T{});
      sums.of[FILLED] += value * taper * density;
    }
  }

  // A Gaussian exp(rᵀ·N·r) has the gradient 2·N·r and the Hessian 2·N + 4·N·r·rᵀ·N, each times itself.
  template <class T, int COUNT>
  ISOBIT_INLINE void addAnisotropic(AtomSums<T, COUNT>& sums, i32 gaussians, T value, T x, f32 y, f32 z) const {
    const T r2 = x * x + (y * y + z * z), taper = blob.taper(r2), inside = value * taper;
    T density{};
    for (int g = 0; g < GAUSSIANS && g < gaussians; ++g) {
      const f32* n = form[g];
      const T u = n[0] * x + (n[3] * y + n[4] * z), v = n[3] * x + (n[1] * y + n[5] * z);
      const T w = n[4] * x + (n[5] * y + n[2] * z);
      const T term = blob.amplitude[g] * twoTo(LOG2_E * (u * x + (v * y + w * z))), weight = inside * term;
      const T alongU = weight * u, alongV = weight * v, alongW = weight * w;
      const T uu = alongU * u + 0.5f * n[0] * weight, vv = alongV * v + 0.5f * n[1] * weight;
      const T ww = alongW * w + 0.5f * n[2] * weight;
      density += term;
      sums.of[MOVED] += alongU, sums.of[MOVED + 1] += alongV, sums.of[MOVED + 2] += alongW;
      sums.of[WIDENED] += f32(1 / (4 * PI * PI)) * (uu + vv + ww);
      if constexpr (COUNT == DETAILED_SUMS) {
        sums.of[STRETCHED] += uu, sums.of[STRETCHED + 1] += vv, sums.of[STRETCHED + 2] += ww;
        sums.of[STRETCHED + 3] += alongU * v + 0.5f * n[3] * weight;
        sums.of[STRETCHED + 4] += alongU * w + 0.5f * n[4] * weight;
        sums.of[STRETCHED + 5] += alongV * w + 0.5f * n[5] * weight;
      }
    }
    const T edge = taper * (1.0f - taper) > 0.0f ? value * blob.taperSlope * density : T{};
    sums.of[MOVED] -= edge * x, sums.of[MOVED + 1] -= edge * y, sums.of[MOVED + 2] -= edge * z;
    sums.of[WIDENED] += leastPerB * r2 * edge;
    if constexpr (COUNT == DETAILED_SUMS) sums.of[FILLED] += inside * density;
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

  // Whether each atom's anisotropy and occupancy are wanted. Empty if no atom's are.
  Span<const u8> detailed;
  Span<const f64> occupancy;
  // Each is written unless it is empty: SHAPE_SLOPES for each atom, and one.
  Span<f32> shapeGradient, occupancyGradient;

  ISOBIT_HD const BlobShape* shapeOf(Index atom) const { return blobs[atom].anisotropic ? &shapes[atom] : nullptr; }
  ISOBIT_HD bool isDetailed(Index atom) const { return detailed.size && detailed[atom]; }

  template <int COUNT>
  ISOBIT_HD void addToGradient(Index atom, const AtomSums<f32, COUNT>& sums) const {
    for (int axis = 0; axis < 3; ++axis) gradient[4 * atom + axis] -= 2 * weight * sums.of[MOVED + axis];
    gradient[4 * atom + 3] += weight * sums.of[WIDENED];

    f32 tensor[6] = {}, filled = 0;
    if constexpr (COUNT == DETAILED_SUMS) {
      // A density's derivative by U is half its Hessian.
      const f32* second = &sums.of[STRETCHED];
      const f32 mean = (second[0] + second[1] + second[2]) / 3;
      for (int t = 0; t < 6; ++t) tensor[t] = 2 * (t < 3 ? second[t] - mean : second[t]);
      filled = occupancy[atom] != 0 ? f32(sums.of[FILLED] / occupancy[atom]) : 0;
    }
    if (occupancyGradient.size) occupancyGradient[atom] = f32(weight * filled);
    if (!shapeGradient.size) return;
    for (int t = 0; t < 6; ++t) shapeGradient[SHAPE_SLOPES * atom + t] = f32(weight * tensor[t]);
    shapeGradient[SHAPE_SLOPES * atom + 6] = f32(weight * sums.of[WIDENED]);
  }
};

// Adds `weight` times the atoms' derivatives to `gradient`.
void addAtomGradients(GradientJob job);

}  // namespace isobit::structure
