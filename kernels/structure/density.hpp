// The electron density of one copy of a model: up to five Gaussians an atom, gathered over bricks of the grid.
#pragma once

#include "calls/structure.hpp"
#include "structure/floats.hpp"
#include "structure/grid.hpp"

namespace isobit::structure {

constexpr int GAUSSIANS = 5;
// The rows of the table of form factors, by atomic number. Each is a1…a5 and b1…b5. A term whose a is zero costs
// nothing.
constexpr int ELEMENTS = 99;

struct Atoms {
  Span<const f64> xyz, b, occupancy;
  // Cartesian U11, U22, U33, U12, U13, U23, which add to the isotropic B. Empty if all are zero.
  Span<const f32> u;
  Span<const u8> element;
  Span<const f32> formFactors;

  // From the inputs of those names.
  static Atoms from(const calls::Scatterers& call) {
    const auto element = call.element();
    const i64 count = element.size;
    const Atoms atoms{call.xyz(3 * count),
                      call.b(count),
                      call.occupancy(count),
                      call.u(),
                      element,
                      call.formFactors(2 * GAUSSIANS * ELEMENTS)};
    require(atoms.u.size == 0 || atoms.u.size == 6 * count, "u has six numbers an atom, or none");
    return atoms;
  }
  ISOBIT_HD Index count() const { return element.size; }
};

// How atoms are sampled: `blur` is added to each B, and about `tail` of an atom's electrons lie beyond its radius.
// An atom lighter than carbon may lose as many as carbon does.
struct Sampling {
  f32 blur, tail;

  static Sampling from(const calls::DensitySampling& param) { return {f32(param.blur), f32(param.tail)}; }
};

// An atom on a grid. Its density is taper(r²) × Σ amplitude·2^(exponent·r²), in electrons per Å³.
// For a Gaussian of total width B, exponent = −4π²·log₂e / B.
struct Blob {
  Anchor anchor;
  // It lies within this many points of its anchor along each axis. Negative for an atom with no occupancy.
  i32 reach[3];
  i32 anisotropic;
  f32 radiusSquared, taperSlope;
  // How many of these are in use.
  i32 gaussians;
  f32 amplitude[GAUSSIANS], exponent[GAUSSIANS];

  // Falls from 1 to 0 over the last tenth of r², so that a moving atom changes the grid continuously.
  template <class T>
  ISOBIT_HD T taper(T r2) const {
    return atMost(atLeast((radiusSquared - r2) * taperSlope, 0.0f), 1.0f);
  }
};

// An anisotropic atom's exponents, as the factors of x², y², z², xy, xz and yz.
struct BlobShape {
  f32 exponent[GAUSSIANS][6];
};

// The density at (x, y, z) from an atom, for f32 or Floats. `shape` is null for an isotropic one.
template <class T>
ISOBIT_INLINE T densityAt(const Blob& blob, i32 gaussians, const BlobShape* shape, T x, f32 y, f32 z) {
  const T r2 = x * x + (y * y + z * z);
  T sum{};
  if (shape) {
    for (int g = 0; g < gaussians; ++g) {
      const f32* e = shape->exponent[g];
      sum += blob.amplitude[g] *
             twoTo(x * (e[0] * x + (e[3] * y + e[4] * z)) + (y * (e[1] * y + e[5] * z) + e[2] * z * z));
    }
  } else {
    for (int g = 0; g < gaussians; ++g) sum += blob.amplitude[g] * twoTo(blob.exponent[g] * r2);
  }
  return sum * blob.taper(r2);
}

// body(blob.gaussians), with the count known to the compiler where it is small, so that loops over it unroll.
template <class Body>
ISOBIT_INLINE auto withGaussians(const Blob& blob, Body body) {
  if (blob.gaussians == 1) return body(std::integral_constant<i32, 1>());
  if (blob.gaussians == 2) return body(std::integral_constant<i32, 2>());
  if (blob.gaussians == 3) return body(std::integral_constant<i32, 3>());
  return body(blob.gaussians);
}

struct Blobs {
  Buffer<Blob> blobs;
  // Empty unless the atoms have `u`.
  Buffer<BlobShape> shapes;
  // One byte for each row of the grid: whether any atom may reach it. Empty on a card, which reads every row.
  Buffer<u8> rows;

  Blobs(const Grid& grid, const Atoms& atoms, Sampling sampling);
};

// Every point adds the atoms that reach it in the model's order, so all schedules give the same bits.
// Rows that `blobs.rows` does not flag may be left as they were.
void drawDensity(const Grid& grid, const Blobs& blobs, Span<f32> density);

// For the schedules of drawDensity.
struct DensityJob {
  Grid grid;
  Span<const Blob> blobs;
  Span<const BlobShape> shapes;
  Span<const u8> rows;
  Span<f32> density;
};

// An atom in a brick. Its anchor is at `point`, which is outside the cell for a lattice image.
struct Visit {
  i32 atom, point[3];
};

// The visits of each brick, in the model's order. Bricks count with x fastest.
struct Bricks {
  i32 counts[3];
  Buffer<i32> offsets{0};
  Buffer<Visit> visits{0};

  Bricks(const Grid& grid, Span<const Blob> blobs, Tuple<i32, 3> edges);
  Index count() const { return Index(counts[0]) * counts[1] * counts[2]; }
};

}  // namespace isobit::structure
