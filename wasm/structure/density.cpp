// The density gather for SIMD: a brick is 32 × 16 whole rows, and each atom's rows are walked four points at a time.
#include "core/launch.hpp"
#include "structure/chord_vectors.hpp"

namespace isobit::structure {
namespace {

constexpr i32 BRICK_ROWS = 32, BRICK_PLANES = 16;

// A shape is passed by value, so that the compiler knows that no store to the grid changes it.
const BlobShape* addressOf(const BlobShape& shape) { return &shape; }
const BlobShape* addressOf(std::nullptr_t) { return nullptr; }

template <class Count, class Shape>
void addAtom(const DensityJob& job, const Visit& visit, Count gaussians, Shape shape, i32 y0, i32 z0) {
  const Grid grid = job.grid;
  const Blob blob = job.blobs[visit.atom];
  const i32 nx = grid.nx, x = visit.point[0], y = visit.point[1], z = visit.point[2];
  const i32 low[3] = {-x, y0 - y, z0 - z};
  const i32 high[3] = {nx - 1 - x, lesser(y0 + BRICK_ROWS, grid.ny) - 1 - y,
                       lesser(z0 + BRICK_PLANES, grid.nz) - 1 - z};
  Steps steps;
  for (int axis = 0; axis < 3; ++axis)
    steps.low[axis] = greater(low[axis], -blob.reach[axis]), steps.high[axis] = lesser(high[axis], blob.reach[axis]);
  f32* const density = job.density.data;
  forEachChordVector(grid, blob, steps, y, z, [&](i32 row, i32 i, Vec3f d, i32) {
    const Floats along = __builtin_convertvector(i + Ints{0, 1, 2, 3}, Floats);
    const Floats values = densityAt(blob, gaussians, addressOf(shape), d.x + grid.xx * along, d.y, d.z);
    f32* const to = density + (Index(row) * nx + x + i);
    if (x + i + FLOATS <= nx) return storeFloats(to, loadFloats(to) + values);
    to[0] += values[0];
    if (x + i + 1 < nx) to[1] += values[1];
    if (x + i + 2 < nx) to[2] += values[2];
  });
}

void gatherByRows(const DensityJob& job) {
  const Grid& grid = job.grid;
  const Bricks bricks(grid, job.blobs, {grid.nx, BRICK_ROWS, BRICK_PLANES});
  const auto offsets = bricks.offsets.span();
  parallelFor(
      bricks.count(),
      [&](Index brick) {
        const i32 y0 = brick % bricks.counts[1] * BRICK_ROWS, z0 = brick / bricks.counts[1] * BRICK_PLANES;
        for (i32 z = z0; z < lesser(z0 + BRICK_PLANES, grid.nz); ++z)
          for (Index row = Index(z) * grid.ny + y0, end = row + lesser(BRICK_ROWS, grid.ny - y0); row < end; ++row)
            if (job.rows[row]) zeroed(job.density.slice(row * grid.nx, grid.nx));
        for (i32 v = offsets[brick]; v < offsets[brick + 1]; ++v) {
          const Visit& visit = bricks.visits.span()[v];
          const Blob& blob = job.blobs[visit.atom];
          withGaussians(blob, [&](auto gaussians) {
            if (blob.anisotropic) return addAtom(job, visit, gaussians, job.shapes[visit.atom], y0, z0);
            addAtom(job, visit, gaussians, nullptr, y0, z0);
          });
        }
      },
      1);
}
ISOBIT_TUNED(DensityJob, gatherByRows);

}  // namespace
}  // namespace isobit::structure
