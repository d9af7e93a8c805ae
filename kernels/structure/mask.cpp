#include "structure/mask.hpp"

#include "core/atomic.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "structure/spectrum.hpp"

namespace isobit::structure {
namespace {

ISOBIT_HD inline i32 onesIn(u32 word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return __builtin_popcount(word);
#endif
}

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
          const Index plane = Index(wrapped(anchor.point[2] + k, grid.nz)) * grid.ny;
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

// Every point within `radius` of solvent becomes solvent.
void growSolvent(const Grid& grid, f32 radius, Span<u32> solvent) {
  const i32 words = wordsInRow(grid), nx = grid.nx, ny = grid.ny, nz = grid.nz;
  const Buffer<StencilRow> stencilBuffer(stencilOf(grid, radius));
  const Buffer<u64> windowBuffer(solvent.size);
  const Span<const StencilRow> stencil = stencilBuffer.span();
  // Each word with 16 bits of the periodic row on either side.
  const auto windows = windowBuffer.span();
  parallelFor(
      solvent.size, ISOBIT_KERNEL(Index i) {
        const i32 word = i32(i % words);
        const u32* const row = &solvent[i - word];
        u64 window = 0;
        for (i32 filled = 0, x = wrapped(word * 32 - 16, nx); filled < 64;) {
          const i32 taken = lesser(32 - x % 32, nx - x);
          window |= u64(row[x / 32] >> x % 32) << filled;
          filled += taken;
          x = x + taken == nx ? 0 : x + taken;
        }
        windows[i] = window;
      });
  parallelFor(
      solvent.size, ISOBIT_KERNEL(Index i) {
        const i32 word = i32(i) % words, row = i32(i) / words, y = row % ny, z = row / ny;
        const u32 all = lowBits(nx - word * 32);
        u32 bits = solvent[i];
        for (Index s = 0; s < stencil.size && (bits & all) != all; ++s) {
          const StencilRow step = stencil[s];
          const u64 window = windows[(Index(wrapped(z + step.k, nz)) * ny + wrapped(y + step.j, ny)) * words + word];
          for (i32 shift = step.low; window && shift <= step.high; ++shift) bits |= u32(window >> (16 + shift));
        }
        solvent[i] = bits & all;
      });
}

void maskInto(Call& call, const Grid& grid, Span<u32> solvent) {
  const auto radii = call.input<f32>("radii");
  drawMask(grid, Symmetry::from(call["symmetry"]), call.input<f64>("xyz", 3 * i64(radii.size)), radii,
           MaskRule::from(call["rule"]), solvent);
}

void maskBits(Call& call) {
  const Grid grid = Grid::from(call["grid"]);
  maskInto(call, grid, call.output<u32>("solvent", grid.rows() * wordsInRow(grid)));
}
ISOBIT_ENGINE("structure.mask", maskBits);

// The transform of a solvent of one electron per Å³.
void maskFactors(Call& call) {
  const Grid grid = Grid::from(call["grid"]);
  const auto hkl = call.input<i32>("hkl");
  const auto factors = complexes(call.output<f32>("fMask", hkl.size / 3 * 2));
  const i32 words = wordsInRow(grid), nx = grid.nx;
  const Buffer<u32> bitBuffer(grid.rows() * words);
  const Buffer<f32> valueBuffer(grid.points());
  const auto bits = bitBuffer.span();
  const auto values = valueBuffer.span();
  maskInto(call, grid, bits);
#ifdef __CUDACC__
  parallelFor(
      values.size, ISOBIT_KERNEL(Index i) {
        const u32 row = u32(i) / nx, x = u32(i) % nx;
        values[i] = f32(bits[row * words + x / 32] >> x % 32 & 1);
      });
#else
  parallelFor(bits.size, [=](Index i) {
    using Words = u32 __attribute__((vector_size(16)));
    const i32 x = i % words * 32, count = lesser(32, nx - x);
    f32* const to = &values[i / words * nx + x];
    i32 bit = 0;
    for (; bit + 4 <= count; bit += 4) {
      const Words ones = Words(((bits[i] >> bit) & Words{1, 2, 4, 8}) != 0) & bitCast<u32>(1.0f);
      memcpy(to + bit, &ones, sizeof ones);
    }
    for (; bit < count; ++bit) to[bit] = f32(bits[i] >> bit & 1);
  });
#endif
  Spectrum spectrum(grid, call["dMin"].number());
  spectrum.transform(values);
  const SpectrumView view = spectrum.view();
  const f32 volume = f32(grid.pointVolume());
  parallelFor(
      factors.size, ISOBIT_KERNEL(Index r) { factors[r] = volume * view.factor(Miller::at(hkl, r)); });
  const i32 solventPoints = orderedSum<i32>(
      bits.size, ISOBIT_KERNEL(Index i) { return onesIn(bits[i]); });
  call.result("solventFraction", f64(solventPoints) / f64(grid.points()));
}
ISOBIT_ENGINE("structure.maskFactors", maskFactors);

}  // namespace

void drawMask(const Grid& grid, const Symmetry& symmetry, Span<const f64> xyz, Span<const f32> radii, MaskRule rule,
              Span<u32> solvent) {
  require(solvent.size == grid.rows() * wordsInRow(grid) && xyz.size == 3 * radii.size, "a mask's arrays do not fit");
  require(i64(radii.size) * symmetry.count * symmetry.centrings < 1 << 27, "too many atoms for a mask");
  const i32 words = wordsInRow(grid), nx = grid.nx;
  parallelFor(
      solvent.size, ISOBIT_KERNEL(Index i) { solvent[i] = lowBits(nx - i32(i) % words * 32); });
  SpheresJob job{grid, symmetry, xyz, radii, rule.probe, solvent};
  schedule(job, clearSpheres);
  if (rule.island > 0) fillIslands(grid, floorToInt(rule.island / grid.pointVolume()), solvent);
  if (rule.shrink > 0) growSolvent(grid, rule.shrink, solvent);
}

}  // namespace isobit::structure
