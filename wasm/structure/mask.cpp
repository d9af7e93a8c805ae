// The mask's spheres for SIMD. Each thread owns a slab of planes, so none needs atomics, and takes four rows at a time.
#include "structure/mask.hpp"

#include "core/launch.hpp"

namespace isobit::structure {
namespace {

void clearRun(u32* row, i32 first, i32 count, i32 nx) {
  if (count <= 32 && u32(first) < u32(nx) && first + count <= nx) {
    const u64 bits = ((u64(1) << count) - 1) << (first & 31);
    const u32 upper = u32(bits >> 32);
    row[first >> 5] &= ~u32(bits);
    row[(first >> 5) + (upper != 0)] &= ~upper;
    return;
  }
  for (i32 x = wrapped(first, nx), left = lesser(count, nx); left > 0;) {
    const i32 taken = lesser(lesser(left, 32 - x % 32), nx - x);
    row[x / 32] &= ~(lowBits(taken) << x % 32);
    left -= taken;
    x = x + taken == nx ? 0 : x + taken;
  }
}

void clearPlane(const Grid& grid, const SpheresJob::Sphere& sphere, i32 k, u32* plane) {
  const auto [anchor, radius] = sphere;
  const i32 reach = grid.reach(radius, 1), words = wordsInRow(grid), nx = grid.nx, ny = grid.ny;
  const f32 x = anchor.offset[0] + grid.xz * f32(k), y = anchor.offset[1] + grid.yz * f32(k),
            z = anchor.offset[2] + grid.zz * f32(k);
  const f32 perAngstrom = 1 / grid.xx;
  for (i32 j = -reach; j <= reach; j += FLOATS) {
    const Floats steps = f32(j) + Floats{0, 1, 2, 3}, dx = x + grid.xy * steps, dy = y + grid.yy * steps;
    const Floats left = radius * radius - (dy * dy + z * z), half = squareRoot(atLeast(left, 0.0f));
    const Ints low = -stepsWithin((half + dx) * perAngstrom);
    const Ints count = (stepsWithin((half - dx) * perAngstrom) - low + 1) & (left > 0.0f) & (steps <= f32(reach));
#pragma GCC unroll 4
    for (int lane = 0; lane < FLOATS; ++lane)
      if (count[lane] > 0)
        clearRun(plane + wrapped(anchor.point[1] + j + lane, ny) * words, anchor.point[0] + low[lane], count[lane], nx);
  }
}

void clearBySlabs(const SpheresJob& job) {
  const Buffer<SpheresJob::Sphere> buffer(job.count());
  const auto spheres = buffer.span();
  parallelFor(spheres.size, [&](Index i) { spheres[i] = job.sphere(i32(i)); });
  std::vector<i32> drawn;
  for (i32 z = 0; z < job.grid.nz; ++z)
    if (job.planes[z]) drawn.push_back(z);
  const Index count = drawn.size(),
              slabs = lesser<Index>(count, device::workerCount() > 1 ? 3 * device::workerCount() : 1);
  parallelFor(
      slabs,
      [&](Index slab) {
        const Grid grid = job.grid;
        const i32 first = drawn[slab * count / slabs], last = drawn[(slab + 1) * count / slabs - 1];
        for (Index i = 0; i < spheres.size; ++i) {
          if (spheres[i].radius == 0) continue;
          const i32 reach = grid.reach(spheres[i].radius, 2), centre = spheres[i].anchor.point[2];
          if (wrapped(centre + reach - first, grid.nz) > last - first + 2 * reach) continue;
          for (i32 k = -reach; k <= reach; ++k)
            if (const i32 z = wrapped(centre + k, grid.nz); z >= first && z <= last && job.planes[z])
              clearPlane(grid, spheres[i], k, &job.solvent[Index(z) * grid.ny * wordsInRow(grid)]);
        }
      },
      1);
}
ISOBIT_TUNED(SpheresJob, clearBySlabs);

}  // namespace
}  // namespace isobit::structure
