// From the voxels' scores to the runs that linking works on.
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

// The runs of scores of one level along x, in order: z, y, the first x and the end, and the score furthest from 0.
void findRuns(const calls::CubesRuns& call) {
  const Triple size = tripleOf(call.size);
  const auto scores = call.scores(volume(size));
  const Buffer<i32> startBuffer(i64(size.y) * size.z + 1);
  const Span<i32> starts = zeroed(startBuffer.span());
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        const u32* const row = &scores[(Index(z) * size.y + y) * size.x];
        if (team.total(size.x, [=](i32 x) { return i32(row[x] != 0); }) == 0) return;
        const i32 count = team.total(size.x, [&](i32 x) { return i32(begins(row, x)); });
        team.once([&] { starts[Index(z) * size.y + y] = count; });
      });
  const i32 count = exclusiveScan(starts);
  const auto runs = call.makeRuns(i64(4) * count);
  const auto peaks = call.makePeaks(count);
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
ISOBIT_ENGINE(findRuns);

}  // namespace
}  // namespace isobit::cubes
