// Walks the grid points within an atom's sphere with SIMD, a vector at a time. A row's chord is only a few vectors
// long, and loops of that length are mispredicted. So the chords are listed first, and each pass takes one vector of
// each.
#pragma once

#include "structure/chords.hpp"

namespace isobit::structure {

// body(row, i, d, n) for vectors that start i steps along a row and cover the sphere's points within `steps`. The row
// starts `d` from the atom. `row` is its number in the grid, if the anchor is in row `y` of plane `z` and rows wrap.
// The vector is the nth of its pass.
template <class Body>
ISOBIT_INLINE void forEachChordVector(const Grid& grid, const Blob& blob, const Steps& steps, i32 y, i32 z, Body body) {
  constexpr i32 MOST = CHORD_BLOCK;
  alignas(16) f32 dx[MOST], dy[MOST], dz[MOST];
  alignas(16) i32 rows[MOST], next[MOST], last[MOST];
  u8 open[MOST + 1];
  const auto store = [](void* to, auto vector) { memcpy(to, &vector, sizeof vector); };
  const Floats lanes{0, 1, 2, 3};
  for (i32 j = steps.low[1], k = steps.low[2]; k <= steps.high[2];) {
    i32 listed = 0, count = 0;
    for (; listed < MOST && k <= steps.high[2]; listed += FLOATS) {
      const auto chord = Chord<Floats>::of(grid, blob, steps, f32(j) + lanes, k);
      Ints row = wrapped(y + j, grid.ny) + Ints{0, 1, 2, 3};
      row -= (row >= grid.ny) & grid.ny;
      store(dx + listed, chord.x), store(dy + listed, chord.y), store(dz + listed, chord.z + Floats{});
      store(rows + listed, wrapped(z + k, grid.nz) * grid.ny + row), store(next + listed, chord.first),
          store(last + listed, chord.last);
      for (i32 lane = 0; lane < FLOATS; ++lane) open[count] = u8(listed + lane), count -= chord.live[lane];
      const bool planeEnds = j + FLOATS > steps.high[1];
      j = planeEnds ? steps.low[1] : j + FLOATS, k += planeEnds;
    }
    while (count > 0) {
      i32 left = 0;
      for (i32 n = 0; n < count; ++n) {
        const i32 r = open[n], i = next[r];
        body(rows[r], i, Vec3f{dx[r], dy[r], dz[r]}, n);
        next[r] = i + FLOATS, open[left] = u8(r), left += i + FLOATS <= last[r];
      }
      count = left;
    }
  }
}

}  // namespace isobit::structure
