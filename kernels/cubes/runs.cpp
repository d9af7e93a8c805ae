// From the voxels' scores to the runs that linking works on, and back.
#include "cubes/runs.hpp"

#include "calls/cubes.hpp"
#include "core/primitives.hpp"
#include "cubes/bank.hpp"

namespace isobit::cubes {
namespace {

// A score's sign, and its size to the step of 2, 3, 4, 6, 8, 12, … below it.
ISOBIT_HD u32 levelOf(u32 key) { return key >> 23 << 1 | (key & 1); }
ISOBIT_HD bool begins(const u32* row, i32 x) {
  return row[x] != 0 && (x == 0 || levelOf(row[x]) != levelOf(row[x - 1]));
}

i32 numberRuns(Span<const u32> scores, Triple size, Span<i32> starts) {
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        const u32* const row = &scores[(Index(z) * size.y + y) * size.x];
        if (team.total(size.x, [=](i32 x) { return i32(row[x] != 0); }) == 0) return;
        const i32 count = team.total(size.x, [&](i32 x) { return i32(begins(row, x)); });
        team.once([&] { starts[Index(z) * size.y + y] = count; });
      });
  return exclusiveScan(starts);
}

void writeRuns(Span<const u32> scores, Triple size, Span<const i32> starts, Span<i32> runs, Span<f32> peaks) {
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        const Index number = Index(z) * size.y + y;
        if (starts[number] == starts[number + 1]) return;
        const u32* const row = &scores[number * size.x];
        team.compact(
            size.x, [&](i32 x) { return begins(row, x); },
            [&](i32 x, i32 rank) {
              i32 end = x + 1;
              u32 peak = row[x];
              for (; end < size.x && levelOf(row[end]) == levelOf(row[x]); ++end) peak = greater(peak, row[end]);
              const Index n = starts[number] + rank;
              runs[4 * n] = z, runs[4 * n + 1] = y, runs[4 * n + 2] = x, runs[4 * n + 3] = end;
              peaks[n] = scoreOf(peak);
            });
      });
}

void findRuns(const calls::CubesRuns& call) {
  const Triple size = tripleOf(call.size);
  const ScoreRuns found(call.scores(volume(size)), size);
  const auto runs = call.makeRuns(i64(4) * found.count);
  found.write(runs, call.makePeaks(found.count));
}
ISOBIT_ENGINE(findRuns);

}  // namespace

ScoreRuns::ScoreRuns(Span<const u32> scores, Triple size)
    : scores_(scores), size_(size), starts_(i64(size.y) * size.z + 1) {
  count = numberRuns(scores, size, zeroed(starts_.span()));
}

void ScoreRuns::write(Span<i32> runs, Span<f32> peaks) const { writeRuns(scores_, size_, starts_.span(), runs, peaks); }

void fillRuns(const RunTarget& given, Span<const i32> runs, f32 value) {
  const RunTarget target = given;
  const Triple origin = target.origin, size = target.size;
  require(target.corner + i64(size.z - 1) * target.planePitch + i64(size.y - 1) * target.rowPitch + size.x <=
              target.values.size,
          "the box is not within the values");
  parallelFor(
      runs.size / 4, ISOBIT_KERNEL(Index n) {
        const i32 z = runs[4 * n] - origin.z, y = runs[4 * n + 1] - origin.y;
        if (u32(z) >= u32(size.z) || u32(y) >= u32(size.y)) return;
        f32* const row = &target.values[target.corner + z * target.planePitch + y * target.rowPitch];
        for (i32 x = greater(runs[4 * n + 2] - origin.x, 0); x < lesser(runs[4 * n + 3] - origin.x, size.x); ++x)
          row[x] = value;
      });
}

}  // namespace isobit::cubes
