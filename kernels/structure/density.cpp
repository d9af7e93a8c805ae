#include "structure/density.hpp"

#include "calls/structure.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"

namespace isobit::structure {
namespace {

constexpr f32 FOUR_PI_SQUARED = f32(4 * PI * PI), FOUR_PI_TO_THREE_HALVES = 44.546624f;

ISOBIT_HD inline bool isNonzero(const f32* tensor) {
  for (int e = 0; e < 6; ++e)
    if (tensor[e] != 0) return true;
  return false;
}

void describeAtoms(const Grid& grid, const Atoms& atoms, Sampling sampling, Span<Blob> blobs, Span<BlobShape> shapes) {
  parallelFor(
      blobs.size,
      ISOBIT_KERNEL(Index i) {
        Blob blob{};
        blob.anchor = grid.anchor(grid.toFractional * Vec3::at(&atoms.xyz[3 * i]));
        // The tensor of B, as its mean and the rest. No eigenvalue is further than `spread` from the mean.
        f32 mean = f32(clamp(atoms.b[i], -1e4, 1e4)), rest[6] = {}, spread = 0;
        if (const f32* u = shapes.size ? &atoms.u[6 * i] : nullptr; u && isNonzero(u)) {
          const f32 isotropic = 2 * FOUR_PI_SQUARED * (u[0] + u[1] + u[2]) / 3;
          mean += isotropic;
          for (int e = 0; e < 6; ++e) {
            rest[e] = 2 * FOUR_PI_SQUARED * u[e] - (e < 3 ? isotropic : 0);
            spread += (e < 3 ? 1 : 2) * rest[e] * rest[e];
          }
          spread = ::sqrtf(spread * (2.0f / 3));
          blob.anisotropic = 1;
        }
        const f32* factors = &atoms.formFactors[2 * GAUSSIANS * lesser<i32>(atoms.element[i], ELEMENTS - 1)];
        const f32 electrons = atLeast(factors[0] + factors[1] + factors[2] + factors[3] + factors[4], 6.0f);
        const f32 occupancy = f32(clamp(atoms.occupancy[i], -1e4, 1e4));
        for (int term = 0; term < GAUSSIANS; ++term) {
          const f32 a = factors[term];
          if (a == 0) continue;
          const i32 g = blob.gaussians++;
          const f32 b = atLeast(factors[GAUSSIANS + term] + mean + sampling.blur, 0.5f);
          f32 cube = b * b * b;
          blob.exponent[g] = -FOUR_PI_SQUARED * LOG2_E / b;
          if (blob.anisotropic) {
            Mat3f tensor{
                {b + rest[0], rest[3], rest[4]}, {rest[3], b + rest[1], rest[5]}, {rest[4], rest[5], b + rest[2]}};
            const bool positive =
                tensor.a.x > 0 && tensor.a.x * tensor.b.y > square(rest[3]) && determinant(tensor) > 1e-3f * cube;
            if (!positive) tensor = {{b, 0, 0}, {0, b, 0}, {0, 0, b}};
            cube = determinant(tensor);
            const Mat3f e = -FOUR_PI_SQUARED * LOG2_E * inverse(tensor);
            const f32 terms[6] = {e.a.x, e.b.y, e.c.z, 2 * e.a.y, 2 * e.a.z, 2 * e.b.z};
            for (int t = 0; t < 6; ++t) shapes[i].exponent[g][t] = terms[t];
          }
          blob.amplitude[g] = occupancy * a * FOUR_PI_TO_THREE_HALVES / ::sqrtf(cube);
          // Beyond exp(−x) lies 2√(x/π)·exp(−x) of a Gaussian, and the factor is near e^1.2 for any x in use.
          const f32 x = math::logf(greater(a, -a) / (electrons * sampling.tail)) + 1.2f;
          blob.radiusSquared = atLeast(x * (b + spread) / FOUR_PI_SQUARED, blob.radiusSquared);
        }
        const f32 finest = greater(grid.perAngstrom[0], greater(grid.perAngstrom[1], grid.perAngstrom[2]));
        blob.radiusSquared = atMost(atLeast(blob.radiusSquared, 0.01f), square(127 / finest));
        blob.taperSlope = 10 / blob.radiusSquared;
        for (int axis = 0; axis < 3; ++axis)
          blob.reach[axis] = occupancy != 0 ? grid.reach(::sqrtf(blob.radiusSquared), axis) : -1;
        blobs[i] = blob;
      },
      128);
}

// visit(brick, point) for each brick along an axis that each lattice image of an atom touches.
template <class Body>
ISOBIT_HD void bricksAlong(i32 point, i32 reach, i32 size, i32 edge, Body visit) {
  for (i32 cell = divideDown(point - reach, size); cell * size <= point + reach; ++cell) {
    const i32 here = point - cell * size, last = lesser(here + reach, size - 1) / edge;
    for (i32 brick = greater(here - reach, 0) / edge; brick <= last; ++brick) visit(brick, here);
  }
}

void sortIntoBricks(Bricks& bricks, const Grid& grid, Span<const Blob> blobs, Tuple<i32, 3> edges) {
  const Buffer<i32> startBuffer(blobs.size + 1);
  const auto starts = startBuffer.span();
  parallelFor(
      starts.size, ISOBIT_KERNEL(Index i) {
        i32 product = i < blobs.size && blobs[i].reach[0] >= 0;
        for (int axis = 0; product && axis < 3; ++axis) {
          i32 count = 0;
          bricksAlong(blobs[i].anchor.point[axis], blobs[i].reach[axis], grid.size(axis), edges[axis],
                      [&](i32, i32) { ++count; });
          product *= count;
        }
        starts[i] = product;
      });
  const i32 total = exclusiveScan(starts), across = bricks.counts[0], down = bricks.counts[1];
  const Buffer<u64> keyBuffer(total);
  const Buffer<i32> orderBuffer(total);
  const Buffer<Visit> listBuffer(total);
  const auto keys = keyBuffer.span();
  const auto order = orderBuffer.span();
  const auto listed = listBuffer.span();
  parallelFor(
      blobs.size,
      ISOBIT_KERNEL(Index i) {
        const Blob& blob = blobs[i];
        i32 at = starts[i];
        if (blob.reach[0] < 0) return;
        bricksAlong(blob.anchor.point[2], blob.reach[2], grid.nz, edges[2], [&](i32 bz, i32 z) {
          bricksAlong(blob.anchor.point[1], blob.reach[1], grid.ny, edges[1], [&](i32 by, i32 y) {
            bricksAlong(blob.anchor.point[0], blob.reach[0], grid.nx, edges[0], [&](i32 bx, i32 x) {
              keys[at] = (bz * down + by) * across + bx;
              order[at] = at;
              listed[at++] = {i32(i), {x, y, z}};
            });
          });
        });
      },
      255);
  int bits = 1;
  while (bricks.count() >> bits) ++bits;
  sortPairs(keys, order, bits);
  bricks.visits = Buffer<Visit>(total);
  bricks.offsets = Buffer<i32>(bricks.count() + 1);
  const auto visits = bricks.visits.span();
  const auto offsets = bricks.offsets.span();
  parallelFor(
      greater<Index>(total, offsets.size), ISOBIT_KERNEL(Index i) {
        if (i < total) visits[i] = listed[order[i]];
        if (i >= offsets.size) return;
        i32 low = 0;
        for (i32 high = total; low < high;) {
          const i32 middle = low + (high - low) / 2;
          if (keys[middle] < u64(i))
            low = middle + 1;
          else
            high = middle;
        }
        offsets[i] = low;
      });
}

// Bricks of 8³ points. A team takes a tile of 4 × 4 × 2, picks out the brick's atoms that come near it, and adds those.
void gatherByTiles(DensityJob& whole) {
  constexpr i32 EDGE = 8, TILES = 16, BATCH = 64;
  struct Near {
    Blob blob;
    Visit visit;
  };
  const DensityJob job = whole;
  const Bricks bricks(job.grid, job.blobs, {EDGE, EDGE, EDGE});
  const Span<const i32> offsets = bricks.offsets.span();
  const Span<const Visit> visits = bricks.visits.span();
  const i32 across = bricks.counts[0], down = bricks.counts[1];
  f32 tileRadius = 0;
  for (const f32 j : {-1.5f, 1.5f})
    for (const f32 k : {-0.5f, 0.5f})
      tileRadius = greater(tileRadius, 1.01f * norm(Vec3f{1.5f * job.grid.xx + j * job.grid.xy + k * job.grid.xz,
                                                          j * job.grid.yy + k * job.grid.yz, k * job.grid.zz}));
  zeroed(job.density);
  forEachTeam(
      bricks.count() * TILES, Team::room<Near>(BATCH) + Team::room<f32>(TEAM_LANES),
      ISOBIT_KERNEL(Team & team, Index item) {
        const Grid& grid = job.grid;
        const i32 brick = i32(item / TILES), tile = i32(item % TILES), end = offsets[brick + 1];
        if (offsets[brick] == end) return;
        const i32 x0 = brick % across * EDGE + tile % 2 * 4, y0 = brick / across % down * EDGE + tile / 2 % 2 * 4;
        const i32 z0 = brick / across / down * EDGE + tile / 4 * 2;
        Near* const near = team.scratch<Near>(BATCH);
        f32* const sums = team.scratch<f32>(TEAM_LANES);
        team.forEach(TEAM_LANES, [&](i32 lane) { sums[lane] = 0; });
        for (i32 first = offsets[brick]; first < end; first += BATCH) {
          const auto reaches = [&](i32 v) {
            const Visit visit = visits[first + v];
            const Blob& blob = job.blobs[visit.atom];
            const Vec3f d = grid.rowStart(blob.anchor, y0 - visit.point[1], z0 - visit.point[2]) +
                            Vec3f{grid.xx * (f32(x0 - visit.point[0]) + 1.5f) + 1.5f * grid.xy + 0.5f * grid.xz,
                                  1.5f * grid.yy + 0.5f * grid.yz, 0.5f * grid.zz};
            return dot(d, d) < square(::sqrtf(blob.radiusSquared) + tileRadius);
          };
          const i32 count = team.compact(lesser(BATCH, end - first), reaches, [&](i32 v, i32 rank) {
            near[rank] = {job.blobs[visits[first + v].atom], visits[first + v]};
          });
          team.forEach(TEAM_LANES, [&](i32 lane) {
            const i32 x = x0 + lane % 4, y = y0 + lane / 4 % 4, z = z0 + lane / 16;
            f32 sum = sums[lane];
            for (i32 n = 0; n < count; ++n) {
              const auto& [blob, visit] = near[n];
              const Vec3f d = grid.rowStart(blob.anchor, y - visit.point[1], z - visit.point[2]);
              const f32 dx = d.x + grid.xx * f32(x - visit.point[0]);
              if (dx * dx + (d.y * d.y + d.z * d.z) < blob.radiusSquared)
                sum +=
                    densityAt(blob, blob.gaussians, blob.anisotropic ? &job.shapes[visit.atom] : nullptr, dx, d.y, d.z);
            }
            sums[lane] = sum;
          });
        }
        team.forEach(TEAM_LANES, [&](i32 lane) {
          const i32 x = x0 + lane % 4, y = y0 + lane / 4 % 4, z = z0 + lane / 16;
          if (x < grid.nx && y < grid.ny && z < grid.nz)
            job.density[(Index(z) * grid.ny + y) * grid.nx + x] = sums[lane];
        });
      });
}

#ifndef __CUDACC__
Buffer<u8> rowsReached(const Grid& grid, Span<const Blob> blobs) {
  Buffer<u8> buffer(grid.rows());
  const auto rows = zeroed(buffer.span());
  const i32 ny = grid.ny, nz = grid.nz;
  for (Index i = 0; i < blobs.size; ++i) {
    const Blob& blob = blobs[i];
    const i32 first = wrapped(blob.anchor.point[1] - blob.reach[1], ny), count = lesser(2 * blob.reach[1] + 1, ny);
    for (i32 k = -blob.reach[2], last = blob.reach[2]; k <= last; ++k) {
      u8* const plane = &rows[wrapped(blob.anchor.point[2] + k, nz) * ny];
      // A few more rows do no harm.
      if (first + count + 8 <= ny)
        for (i32 j = 0; j < count; j += 8) memset(plane + first + lesser(j, greater(count - 8, 0)), 1, 8);
      else
        for (i32 j = 0; j < count; ++j) plane[wrapped(first + j, ny)] = 1;
    }
  }
  return buffer;
}
#endif

void drawAtoms(const calls::StructureDensity& call) {
  const Grid grid = Grid::from(call.grid);
  const Blobs blobs(grid, Atoms::from(call), Sampling::from(call.sampling));
  drawDensity(grid, blobs, zeroed(call.makeDensity(grid.points())));
}
ISOBIT_ENGINE(drawAtoms);

}  // namespace

Blobs::Blobs(const Grid& grid, const Atoms& atoms, Sampling sampling)
    : blobs(atoms.count()), shapes(atoms.u.size ? atoms.count() : 0), rows(0) {
  describeAtoms(grid, atoms, sampling, blobs.span(), shapes.span());
#ifndef __CUDACC__
  rows = rowsReached(grid, blobs.span());
#endif
}

Bricks::Bricks(const Grid& grid, Span<const Blob> blobs, Tuple<i32, 3> edges) {
  for (int axis = 0; axis < 3; ++axis) counts[axis] = divideUp(grid.size(axis), edges[axis]);
  sortIntoBricks(*this, grid, blobs, edges);
}

void drawDensity(const Grid& grid, const Blobs& blobs, Span<f32> density) {
  require(density.size == grid.points(), "a density does not fit its grid");
  DensityJob job{grid, blobs.blobs.span(), blobs.shapes.span(), blobs.rows.span(), density};
  schedule(job, gatherByTiles);
}

}  // namespace isobit::structure
