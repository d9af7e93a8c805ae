#include "structure/mask.hpp"

#include "calls/structure.hpp"
#include "core/atomic.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"

namespace isobit::structure {
namespace {

ISOBIT_HD inline i32 lowestOne(u32 word) { return onesIn((word & (0 - word)) - 1); }

// Clears the bits from `first` to `end` − 1 of a row.
ISOBIT_DEVICE inline void clearBits(u32* row, i32 first, i32 end) {
  for (i32 word = first / 32; word * 32 < end; ++word) {
    const u32 bits = lowBits(end - word * 32) & ~lowBits(greater(first - word * 32, 0));
    if (!(atomic::load(row[word]) & bits)) continue;
#ifdef __CUDACC__
    atomicAnd(&row[word], ~bits);
#else
    __atomic_fetch_and(&row[word], ~bits, __ATOMIC_RELAXED);
#endif
  }
}

// Several threads share out the planes of each sphere.
void clearSpheres(SpheresJob& whole) {
  constexpr i32 SHARES = 8;
  const SpheresJob job = whole;
  parallelFor(
      job.count() * SHARES,
      ISOBIT_KERNEL(Index item) {
        const Grid& grid = job.grid;
        const auto [anchor, radius] = job.sphere(i32(item / SHARES));
        const f32 perAngstrom = 1 / grid.xx;
        const i32 reachJ = grid.reach(radius, 1), reachK = grid.reach(radius, 2);
        for (i32 k = i32(item % SHARES) - reachK; k <= reachK; k += SHARES) {
          const Index z = wrapped(anchor.point[2] + k, grid.nz), plane = z * grid.ny;
          if (!job.planes[z]) continue;
          for (i32 j = -reachJ; j <= reachJ; ++j) {
            const Vec3f d = grid.rowStart(anchor, j, k);
            const f32 left = radius * radius - (d.y * d.y + d.z * d.z);
            if (!(left > 0)) continue;
            const f32 half = ::sqrtf(left);
            const i32 low = -stepsWithin((half + d.x) * perAngstrom);
            const i32 count = lesser(stepsWithin((half - d.x) * perAngstrom) - low + 1, grid.nx);
            if (count <= 0) continue;
            const i32 first = wrapped(anchor.point[0] + low, grid.nx);
            u32* const row = &job.solvent[(plane + wrapped(anchor.point[1] + j, grid.ny)) * wordsInRow(grid)];
            clearBits(row, first, lesser(first + count, grid.nx));
            if (first + count > grid.nx) clearBits(row, 0, first + count - grid.nx);
          }
        }
      },
      1024);
}

// A stretch of solvent along a row.
struct Run {
  i32 first, end;
};

// The root of each set is its lowest run, so the sets do not depend on the order of the unions.
ISOBIT_DEVICE inline i32 rootOf(Span<i32> parents, i32 run) {
  for (i32 parent = atomic::load(parents[run]); parent != run;) {
    const i32 above = atomic::load(parents[parent]);
    if (above != parent) atomic::min(parents[run], above);
    run = parent, parent = above;
  }
  return run;
}

ISOBIT_DEVICE inline void unite(Span<i32> parents, i32 a, i32 b) {
  for (;;) {
    a = rootOf(parents, a), b = rootOf(parents, b);
    const i32 high = greater(a, b);
    if (a == b || atomic::compareAndSwap(parents[high], high, lesser(a, b)) == high) return;
  }
}

// Points touch by faces, edges and corners, and across the cell's walls.
void fillIslands(const Grid& grid, i32 mostPoints, Span<u32> solvent) {
  const i32 words = wordsInRow(grid), nx = grid.nx, ny = grid.ny, nz = grid.nz;
  const Buffer<i32> offsetBuffer(grid.rows() + 1);
  const auto offsets = offsetBuffer.span();
  parallelFor(
      offsets.size, ISOBIT_KERNEL(Index row) {
        i32 starts = 0;
        for (u32 word = 0, before = 0; row + 1 < offsets.size && word < u32(words); ++word) {
          const u32 bits = solvent[row * words + word];
          starts += onesIn(bits & ~(bits << 1 | before));
          before = bits >> 31;
        }
        offsets[row] = starts;
      });
  const i32 total = exclusiveScan(offsets);
  const Buffer<Run> runBuffer(total);
  const Buffer<i32> parentBuffer(total), sizeBuffer(total);
  const auto runs = runBuffer.span();
  const auto parents = parentBuffer.span(), sizes = zeroed(sizeBuffer.span());
  parallelFor(
      grid.rows(), ISOBIT_KERNEL(Index row) {
        i32 at = offsets[row];
        u32 before = 0;
        for (i32 word = 0; word <= words; ++word) {
          const u32 bits = word < words ? solvent[row * words + word] : 0;
          for (u32 edges = bits ^ (bits << 1 | before); edges; edges &= edges - 1) {
            const i32 bit = lowestOne(edges);
            if (bits >> bit & 1)
              runs[at].first = word * 32 + bit, parents[at] = at;
            else
              runs[at++].end = word * 32 + bit;
          }
          before = bits >> 31;
        }
      });
  parallelFor(
      grid.rows() * 5,
      ISOBIT_KERNEL(Index item) {
        // The row itself, and the four of its eight neighbours that come later.
        const i32 row = i32(item / 5), which = i32(item % 5) + 1;
        const i32 other = wrapped(row / ny + which / 3, nz) * ny + wrapped(row % ny + which % 3 - 1, ny);
        const i32 a0 = offsets[row], aEnd = offsets[row + 1], b0 = offsets[other], bEnd = offsets[other + 1];
        if (a0 == aEnd || b0 == bEnd) return;
        if (runs[a0].first == 0 && runs[bEnd - 1].end == nx) unite(parents, a0, bEnd - 1);
        if (runs[b0].first == 0 && runs[aEnd - 1].end == nx) unite(parents, b0, aEnd - 1);
        for (i32 a = a0, b = b0; other != row && a < aEnd && b < bEnd;) {
          if (runs[a].first <= runs[b].end && runs[b].first <= runs[a].end) unite(parents, a, b);
          ++(runs[a].end < runs[b].end ? a : b);
        }
      },
      1024);
  parallelFor(
      total, ISOBIT_KERNEL(Index run) {
        // Counting stops once a set is known to be large, which spares the bulk's counter.
        i32& size = sizes[rootOf(parents, i32(run))];
        if (atomic::load(size) <= mostPoints) atomic::add(size, runs[run].end - runs[run].first);
      });
  parallelFor(
      grid.rows(), ISOBIT_KERNEL(Index row) {
        for (i32 run = offsets[row]; run < offsets[row + 1]; ++run)
          if (sizes[rootOf(parents, run)] <= mostPoints)
            clearBits(&solvent[row * words], runs[run].first, runs[run].end);
      });
}

// The steps (low…high, j, k) that lie within the shrink's radius.
struct StencilRow {
  i32 j, k, low, high;
};

std::vector<StencilRow> stencilOf(const Grid& grid, f32 radius) {
  require(grid.reach(radius, 0) <= 16, "a mask's grid is too fine for its shrink");
  std::vector<StencilRow> stencil;
  for (i32 k = -grid.reach(radius, 2); k <= grid.reach(radius, 2); ++k) {
    for (i32 j = -grid.reach(radius, 1); j <= grid.reach(radius, 1); ++j) {
      StencilRow row{j, k, 17, -17};
      for (i32 i = -16; i <= 16; ++i) {
        const Vec3f d = grid.rowStart({}, j, k) + Vec3f{grid.xx * f32(i), 0, 0};
        if (dot(d, d) <= radius * radius) row.low = lesser(row.low, i), row.high = i;
      }
      if (row.low <= row.high) stencil.push_back(row);
    }
  }
  return stencil;
}

// The planes within `steps` of a flagged one.
std::vector<u8> widened(const std::vector<u8>& planes, i32 steps) {
  const i32 count = i32(planes.size());
  std::vector<u8> wide(count);
  for (i32 z = 0; z < count; ++z)
    for (i32 k = -steps; planes[z] && k <= steps; ++k) wide[wrapped(z + k, count)] = 1;
  return wide;
}

// In the planes wanted, every point within `radius` of solvent becomes solvent.
void growSolvent(const Grid& grid, f32 radius, const std::vector<u8>& wanted, Span<u32> solvent) {
  const i32 words = wordsInRow(grid), nx = grid.nx, ny = grid.ny, nz = grid.nz;
  const Buffer<StencilRow> stencilBuffer(stencilOf(grid, radius));
  const Buffer<u64> windowBuffer(solvent.size);
  const Buffer<u8> wantedBuffer(wanted), nearBuffer(widened(wanted, grid.reach(radius, 2)));
  const Span<const u8> grown = wantedBuffer.span(), near = nearBuffer.span();
  const Span<const StencilRow> stencil = stencilBuffer.span();
  // Each word with 16 bits of the periodic row on either side.
  const auto windows = windowBuffer.span();
  parallelFor(
      grid.rows(),
      ISOBIT_KERNEL(Index row) {
        if (!near[i32(row) / ny]) return;
        const u32* const bits = &solvent[row * words];
        for (i32 word = 0; word < words; ++word) {
          u64 window = 0;
          for (i32 filled = 0, x = wrapped(word * 32 - 16, nx); filled < 64;) {
            const i32 taken = lesser(32 - (x & 31), nx - x);
            window |= u64(bits[x >> 5] >> (x & 31)) << filled;
            filled += taken;
            x = x + taken == nx ? 0 : x + taken;
          }
          windows[row * words + word] = window;
        }
      },
      512);
  parallelFor(
      grid.rows(),
      ISOBIT_KERNEL(Index row) {
        const i32 y = i32(row) % ny, z = i32(row) / ny;
        if (!grown[z]) return;
        u32* const bits = &solvent[row * words];
        for (Index s = 0; s < stencil.size; ++s) {
          const StencilRow step = stencil[s];
          const u64* const from = &windows[(Index(wrapped(z + step.k, nz)) * ny + wrapped(y + step.j, ny)) * words];
          for (i32 shift = step.low; shift <= step.high; ++shift)
            for (i32 word = 0; word < words; ++word) bits[word] |= u32(from[word] >> (16 + shift));
        }
        bits[words - 1] &= lowBits(nx - (words - 1) * 32);
      },
      256);
}

void maskBits(const calls::StructureMask& call) {
  const Grid grid = Grid::from(call.grid);
  drawMask(call, grid, Symmetry::from(call.symmetry), std::vector<u8>(grid.nz, 1),
           call.makeSolvent(grid.rows() * wordsInRow(grid)));
}
ISOBIT_ENGINE(maskBits);

}  // namespace

void drawMask(const calls::SolventMask& call, const Grid& grid, const Symmetry& symmetry, const std::vector<u8>& wanted,
              Span<u32> solvent) {
  // In ångströms. Planes further from those wanted stay solvent, so a pocket that reaches them is not filled.
  constexpr f32 LONGEST_POCKET = 10;
  const auto radii = call.radii();
  const auto xyz = call.xyz(3 * i64(radii.size));
  const MaskRule rule = MaskRule::from(call.rule);
  require(i64(radii.size) * symmetry.count * symmetry.centrings < 1 << 27, "too many atoms for a mask");
  const i32 words = wordsInRow(grid), nx = grid.nx;
  parallelFor(
      grid.rows(), ISOBIT_KERNEL(Index row) {
        for (i32 word = 0; word < words; ++word) solvent[row * words + word] = lowBits(nx - word * 32);
      });
  const Buffer<u8> drawn(widened(wanted, grid.reach(rule.shrink + LONGEST_POCKET, 2)));
  SpheresJob job{grid, symmetry, xyz, radii, rule.probe, drawn.span(), solvent};
  schedule(job, clearSpheres);
  if (rule.island > 0) fillIslands(grid, floorToInt(rule.island / grid.pointVolume()), solvent);
  if (rule.shrink > 0) growSolvent(grid, rule.shrink, wanted, solvent);
}

}  // namespace isobit::structure
