// Between voxels and runs along x, which have four numbers each: z, y, the first x and the end.
#pragma once

#include "cubes/box.hpp"

namespace isobit::cubes {

// The runs of scores of one level, in order. The scores must last as long as this.
class ScoreRuns {
 public:
  ScoreRuns(Span<const u32> scores, Triple size);
  // A peak is the run's score furthest from 0.
  void write(Span<i32> runs, Span<f32> peaks) const;

  i32 count;

 private:
  Span<const u32> scores_;
  Triple size_;
  // The number of each row's first run.
  Buffer<i32> starts_;
};

// A box at `origin` of a cube. Its voxel (x, y, z) is element corner + x + y·rowPitch + z·planePitch of the values.
struct RunTarget {
  Span<f32> values;
  Index corner, rowPitch, planePitch;
  Triple origin, size;
};

// Gives the voxels of runs one value. What lies outside the box is ignored.
void fillRuns(const RunTarget& target, Span<const i32> runs, f32 value);

}  // namespace isobit::cubes
