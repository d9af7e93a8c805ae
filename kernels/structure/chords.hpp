// Walks the grid points within an atom's sphere on a CPU, a vector at a time. A row's chord is only a few vectors long,
// and loops of that length are mispredicted. So the chords are listed first, and each pass takes one vector of each.
#pragma once

#include "structure/density.hpp"

#ifndef __CUDACC__

namespace isobit::structure {

// Steps from an atom's anchor, with both ends included.
struct Steps {
  i32 low[3], high[3];
};

// body(row, i, d) for vectors that start i steps along a row and cover the sphere's points within `steps`. The row
// starts `d` from the atom. `row` is its number in the grid, if the anchor is in row `y` of plane `z` and rows wrap.
template <class Body>
ISOBIT_INLINE void forEachChordVector(const Grid& grid, const Blob& blob, const Steps& steps, i32 y, i32 z, Body body) {
  constexpr i32 MOST = 256;
  alignas(16) f32 dx[MOST], dy[MOST], dz[MOST];
  alignas(16) i32 rows[MOST], next[MOST], last[MOST];
  u8 open[MOST + 1];
  const auto store = [](void* to, auto vector) { memcpy(to, &vector, sizeof vector); };
  const f32 perStep = 1 / grid.xx, lowest = f32(steps.low[0]), highest = f32(steps.high[0]);
  const Floats lanes{0, 1, 2, 3};
  for (i32 j = steps.low[1], k = steps.low[2]; k <= steps.high[2];) {
    i32 listed = 0, count = 0;
    for (; listed < MOST && k <= steps.high[2]; listed += FLOATS) {
      const Floats along = f32(j) + lanes;
      const Floats startX = (blob.anchor.offset[0] + grid.xz * f32(k)) + grid.xy * along;
      const Floats startY = (blob.anchor.offset[1] + grid.yz * f32(k)) + grid.yy * along;
      const f32 startZ = blob.anchor.offset[2] + grid.zz * f32(k);
      const Floats room = blob.radiusSquared - (startY * startY + startZ * startZ);
      // A little too wide, as points beyond the radius add zero.
      const Floats half = squareRoot(atLeast(room, 0.0f)) + 0.01f;
      const Ints first = nearestInts(atLeast((-half - startX) * perStep + 0.5f, lowest), 1e6f);
      const Ints end = nearestInts(atMost((half - startX) * perStep - 0.5f, highest), 1e6f);
      const Ints live = (room > 0.0f) & (first <= end) & (along <= f32(steps.high[1]));
      Ints row = wrapped(y + j, grid.ny) + Ints{0, 1, 2, 3};
      row -= (row >= grid.ny) & grid.ny;
      store(dx + listed, startX), store(dy + listed, startY), store(dz + listed, startZ + Floats{});
      store(rows + listed, wrapped(z + k, grid.nz) * grid.ny + row), store(next + listed, first),
          store(last + listed, end);
      for (i32 lane = 0; lane < FLOATS; ++lane) open[count] = u8(listed + lane), count -= live[lane];
      const bool planeEnds = j + FLOATS > steps.high[1];
      j = planeEnds ? steps.low[1] : j + FLOATS, k += planeEnds;
    }
    while (count > 0) {
      i32 left = 0;
      for (i32 n = 0; n < count; ++n) {
        const i32 r = open[n], i = next[r];
        body(rows[r], i, Vec3f{dx[r], dy[r], dz[r]});
        next[r] = i + FLOATS, open[left] = u8(r), left += i + FLOATS <= last[r];
      }
      count = left;
    }
  }
}

}  // namespace isobit::structure

#endif
