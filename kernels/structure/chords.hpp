// The chords in which the rows of a grid cut an atom's sphere. Every backend walks them in one order. The rows of the
// atom's box are taken in blocks. In a block, each pass takes the next four points of every chord that has any left.
#pragma once

#include "structure/density.hpp"

namespace isobit::structure {

constexpr i32 CHORD_POINTS = 4;
// The rows of a block. Each plane's rows are padded to a multiple of CHORD_POINTS.
constexpr i32 CHORD_BLOCK = 256;

// Steps from an atom's anchor, with both ends included.
struct Steps {
  i32 low[3], high[3];

  ISOBIT_HD static Steps around(const Blob& blob) {
    return {{-blob.reach[0], -blob.reach[1], -blob.reach[2]}, {blob.reach[0], blob.reach[1], blob.reach[2]}};
  }
};

// Of one row, or for Floats of four neighbouring ones.
template <class T>
struct Chord {
  using Whole = decltype(nearestInts(T{}, 0));
  // From the atom to the row's point at the anchor's x.
  T x, y;
  f32 z;
  // The steps along the row at which the chord starts and ends, and whether it has any point.
  Whole first, last, live;

  ISOBIT_INLINE static Chord of(const Grid& grid, const Blob& blob, const Steps& steps, T j, i32 k) {
    const T x = (blob.anchor.offset[0] + grid.xz * f32(k)) + grid.xy * j;
    const T y = (blob.anchor.offset[1] + grid.yz * f32(k)) + grid.yy * j;
    const f32 z = blob.anchor.offset[2] + grid.zz * f32(k), perStep = 1 / grid.xx;
    const T halfSquared = blob.radiusSquared - (y * y + z * z);
    // A little too wide, as points beyond the radius add zero.
    const T half = squareRoot(atLeast(halfSquared, 0.0f)) + 0.01f;
    const Whole first = nearestInts(atLeast((-half - x) * perStep + 0.5f, f32(steps.low[0])), 1e6f);
    const Whole last = nearestInts(atMost((half - x) * perStep - 0.5f, f32(steps.high[0])), 1e6f);
    return {x, y, z, first, last, (halfSquared > 0.0f) & (first <= last) & (j <= f32(steps.high[1]))};
  }
};

}  // namespace isobit::structure
