// The density gather for SIMD: a brick is 16 × 16 whole rows, and each atom's rows are walked four points at a time.
#include "structure/density.hpp"

#include "core/launch.hpp"

namespace isobit::structure {
namespace {

constexpr i32 EDGE = 16;

void addAtom(const DensityJob& job, const Visit& visit, i32 y0, i32 z0) {
  const Grid& grid = job.grid;
  const Blob blob = job.blobs[visit.atom];
  const BlobShape* const shape = blob.anisotropic ? &job.shapes[visit.atom] : nullptr;
  const i32 nx = grid.nx, x = visit.point[0], y = visit.point[1], z = visit.point[2];
  const i32 firstJ = greater(y0 - y, -blob.reach[1]), lastJ = lesser(lesser(y0 + EDGE, grid.ny) - 1 - y, blob.reach[1]);
  const i32 lastK = lesser(lesser(z0 + EDGE, grid.nz) - 1 - z, blob.reach[2]);
  const f32 xx = grid.xx, perAngstrom = 1 / xx;
  for (i32 k = greater(z0 - z, -blob.reach[2]); k <= lastK; ++k) {
    for (i32 j = firstJ; j <= lastJ; ++j) {
      const Vec3f d = grid.rowStart(blob.anchor, j, k);
      const f32 left = blob.radiusSquared - (d.y * d.y + d.z * d.z);
      if (!(left > 0)) continue;
      // A little too wide, as points beyond the radius add zero.
      const f32 half = ::sqrtf(left) + 0.01f;
      i32 i = greater(i32(::ceilf((-half - d.x) * perAngstrom)), -x);
      const i32 last = lesser(i32(::floorf((half - d.x) * perAngstrom)), nx - 1 - x);
      f32* const row = &job.density[(Index(z + k) * grid.ny + y + j) * nx] + x;
      for (Floats steps = f32(i) + Floats{0, 1, 2, 3}; i <= last; i += FLOATS, steps += f32(FLOATS)) {
        const Floats values = densityAt(blob, shape, d.x + xx * steps, d.y, d.z);
        if (x + i + FLOATS <= nx)
          storeFloats(row + i, loadFloats(row + i) + values);
        else
          for (i32 lane = 0; i + lane <= last; ++lane) row[i + lane] += values[lane];
      }
    }
  }
}

void gatherByRows(const DensityJob& job) {
  const Grid& grid = job.grid;
  const Bricks bricks(grid, job.blobs, {grid.nx, EDGE, EDGE});
  const auto offsets = bricks.offsets.span();
  parallelFor(
      bricks.count(),
      [&](Index brick) {
        const i32 y0 = brick % bricks.counts[1] * EDGE, z0 = brick / bricks.counts[1] * EDGE;
        for (i32 z = z0; z < lesser(z0 + EDGE, grid.nz); ++z)
          zeroed(job.density.slice((Index(z) * grid.ny + y0) * grid.nx, lesser(EDGE, grid.ny - y0) * grid.nx));
        for (i32 v = offsets[brick]; v < offsets[brick + 1]; ++v) addAtom(job, bricks.visits.span()[v], y0, z0);
      },
      1);
}
ISOBIT_TUNED(DensityJob, gatherByRows);

}  // namespace
}  // namespace isobit::structure
