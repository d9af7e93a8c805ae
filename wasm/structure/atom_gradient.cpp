// The atoms' gradients with SIMD: a vector holds four points of a chord.
#include "structure/refinement/atom_gradient.hpp"

#include "core/launch.hpp"
#include "structure/chord_vectors.hpp"

namespace isobit::structure {
namespace {

template <int COUNT, class Count>
AtomSums<f32, COUNT> sumOverRows(const Grid grid, const Blob blob, const BlobShape* shape, Count gaussians,
                                 const f32* map) {
  const AtomSlopes slopes(blob, shape);
  const Floats lanes = grid.xx * Floats{0, 1, 2, 3};
  const i32 nx = grid.nx, x = blob.anchor.point[0];
  AtomSums<Floats, COUNT> sums[GRADIENT_SUMS] = {};
  const auto addVector = [&](i32 row, i32 i, Vec3f d, i32 n) {
    const f32* const from = &map[Index(row) * nx];
    const auto around = [&](i32 lane) { return from[wrapped(x + i + lane, nx)]; };
    const Floats value =
        u32(x + i) <= u32(nx - FLOATS) ? loadFloats(from + x + i) : Floats{around(0), around(1), around(2), around(3)};
    slopes.add(sums[u32(n) % GRADIENT_SUMS], gaussians, value, (d.x + grid.xx * f32(i)) + lanes, d.y, d.z);
  };
  forEachChordVector(grid, blob, Steps::around(blob), blob.anchor.point[1], blob.anchor.point[2], addVector);
  // By halves, as a team adds its lanes.
  for (i32 half = GRADIENT_SUMS / 2; half > 0; half /= 2)
    for (i32 n = 0; n < half; ++n) sums[n] = sums[n] + sums[n + half];
  const auto total = [](Floats points) { return (points[0] + points[2]) + (points[1] + points[3]); };
  AtomSums<f32, COUNT> totals;
  for (int s = 0; s < COUNT; ++s) totals.of[s] = total(sums[0].of[s]);
  return totals;
}

template <int COUNT>
void gatherAtom(const GradientJob& job, Index atom) {
  const Blob& blob = job.blobs[atom];
  job.addToGradient(atom, withGaussians(blob, [&](auto gaussians) {
                      return sumOverRows<COUNT>(job.grid, blob, job.shapeOf(atom), gaussians, job.map.data);
                    }));
}

void gatherByVectors(const GradientJob& job) {
  parallelFor(
      job.blobs.size,
      [&](Index atom) {
        if (job.isDetailed(atom))
          gatherAtom<DETAILED_SUMS>(job, atom);
        else
          gatherAtom<PLAIN_SUMS>(job, atom);
      },
      1);
}
ISOBIT_TUNED(GradientJob, gatherByVectors);

}  // namespace
}  // namespace isobit::structure
