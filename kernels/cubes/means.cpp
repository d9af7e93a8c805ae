// Weighted means of a box under a separable filter, at a lattice of places. Float32.
#include "calls/cubes.hpp"
#include "cubes/box.hpp"

namespace isobit::cubes {
namespace {

// Along one axis: `count` places, `step` apart. The first weight of the first place falls on voxel `first` of the box.
struct Comb {
  Span<const f32> weights;
  i32 first, step, count;

  ISOBIT_HD i32 startOf(i32 place) const { return first + place * step; }
  // The taps of a place that fall on a row of `length` voxels.
  ISOBIT_HD i32 firstTap(i32 place) const { return greater(0, -startOf(place)); }
  ISOBIT_HD i32 endTap(i32 place, i32 length) const { return lesser(i32(weights.size), length - startOf(place)); }
};

// The sums along z, then y, then x, each in the order of its taps. Voxels beyond the box count as 0.
void latticeMeans(const calls::CubesLatticeMeans& call) {
  const Triple size = tripleOf(call.size), first = tripleOf(call.first), step = tripleOf(call.step),
               count = tripleOf(call.count);
  const auto signal = call.signal();
  require(signal.size >= volume(size), "the box is not within the signal");
  const Comb across{call.across(), first.x, step.x, count.x}, down{call.down(), first.y, step.y, count.y},
      along{call.along(), first.z, step.z, count.z};
  for (int i = 0; i < 3; ++i) require(i64(step[i]) * count[i] <= 2 * MAX_SIDE, "the lattice is too large");
  const auto means = call.makeMeans(volume(count));
  const Buffer<f32> planeBuffer(volume({size.x, size.y, count.z})), rowBuffer(volume({size.x, count.y, count.z}));
  const Span<f32> planes = planeBuffer.span(), rows = rowBuffer.span();
  const Index area = Index(size.x) * size.y;
  constexpr Index PIECE = 1024;
  const i32 pieces = i32(divideUp(area, PIECE));
  forEachRow(
      {1, pieces, count.z}, ISOBIT_KERNEL(Team & team, i32 piece, i32 z) {
        const i32 length = i32(lesser(PIECE, area - piece * PIECE));
        f32* __restrict const sums = &planes[z * area + piece * PIECE];
        team.forEach(length, [=](i32 i) { sums[i] = 0; });
        for (i32 k = along.firstTap(z); k < along.endTap(z, size.z); ++k) {
          const f32 weight = along.weights[k];
          const f32* __restrict const from = &signal[(along.startOf(z) + k) * area + piece * PIECE];
          team.forEach(length, [=](i32 i) { sums[i] += weight * from[i]; });
        }
      });
  forEachRow(
      count, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        f32* __restrict const sums = &rows[(Index(z) * count.y + y) * size.x];
        team.forEach(size.x, [=](i32 x) { sums[x] = 0; });
        for (i32 k = down.firstTap(y); k < down.endTap(y, size.y); ++k) {
          const f32 weight = down.weights[k];
          const f32* __restrict const from = &planes[z * area + Index(down.startOf(y) + k) * size.x];
          team.forEach(size.x, [=](i32 x) { sums[x] += weight * from[x]; });
        }
        team.forEach(count.x, [=](i32 x) {
          f32 mean = 0;
          for (i32 k = across.firstTap(x); k < across.endTap(x, size.x); ++k)
            mean += across.weights[k] * sums[across.startOf(x) + k];
          // A place whose own pixel has no data gives none.
          const i32 column = across.startOf(x) + i32(across.weights.size - 1) / 2,
                    row = down.startOf(y) + i32(down.weights.size - 1) / 2;
          const bool hasData = u32(column) < u32(size.x) && u32(row) < u32(size.y) &&
                               planes[z * area + Index(row) * size.x + column] != 0;
          means[(Index(z) * count.y + y) * count.x + x] = hasData ? mean : 0;
        });
      });
}
ISOBIT_ENGINE(latticeMeans);

}  // namespace
}  // namespace isobit::cubes
