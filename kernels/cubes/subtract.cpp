// Takes baselines off a box of voxels, and adds small cubes to it. A voxel without data stays so. Float32.
#include <cmath>

#include "calls/cubes.hpp"
#include "core/primitives.hpp"
#include "cubes/box.hpp"

namespace isobit::cubes {
namespace {

// From `offsets.size` channels, starting at `first`: each channel's offset, times each pixel's scale if there
// are `scales`; and at the rising `places` of a plane a
// polynomial with three `terms` in t, which runs from −1 to 1 over a segment of `channels`. The box lacks the
// first `skipped` of those.
void subtractBaselines(const calls::CubesSubtract& call) {
  const Triple size = tripleOf(call.size);
  const auto values = call.values(volume(size));
  const auto offsets = call.offsets();
  const auto scales = call.scales();
  const auto places = call.places();
  const auto terms = call.terms(i64(3) * places.size);
  const Index area = Index(size.x) * size.y, first = Index(call.first);
  require(first + offsets.size <= size.z, "the channels are not within the box");
  require(scales.size == 0 || scales.size == area, "the scales do not fit");
  requireWithin(places, 0, area, "a place is outside the plane");
  if (values.size == 0) return;
  forEachRow(
      {size.x, size.y, i32(offsets.size)}, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        const f32 offset = offsets[z];
        if (offset == 0) return;
        f32* const row = &values[(first + z) * area + Index(y) * size.x];
        if (scales.size == 0) return team.forEach(size.x, [=](i32 x) { row[x] = row[x] == 0 ? 0 : row[x] - offset; });
        const f32* const own = &scales[Index(y) * size.x];
        team.forEach(size.x, [=](i32 x) { row[x] = row[x] == 0 ? 0 : row[x] - offset * own[x]; });
      });
  const i32 skipped = i32(call.skipped), channels = i32(call.channels);
  constexpr Index PIECE = 1024;
  const Index pieces = divideUp(places.size, PIECE);
  forEachTeam(
      pieces * offsets.size, 0, ISOBIT_KERNEL(Team & team, Index n) {
        const Index z = n / pieces, from = n % pieces * PIECE;
        const f32 t = f32(2 * (skipped + z) + 1) / f32(channels) - 1;
        f32* const plane = &values[(first + z) * area];
        team.forEach(i32(lesser(PIECE, places.size - from)), [=](i32 i) {
          const f32* const own = &terms[3 * (from + i)];
          f32& value = plane[places[from + i]];
          if (value != 0) value -= own[0] + t * (own[1] + t * own[2]);
        });
      });
}
ISOBIT_ENGINE(subtractBaselines);

// Adds `stamp` to the box of its size at `origin` of `values`. With a `spectrum`, the stamp is one plane times that.
void addStamp(const calls::CubesAddStamp& call) {
  const Triple whole = tripleOf(call.whole), origin = tripleOf(call.origin), size = tripleOf(call.size);
  for (int i = 0; i < 3; ++i) require(origin[i] + size[i] <= whole[i], "the stamp is not within the box");
  const auto values = call.values(volume(whole));
  const auto spectrum = call.spectrum();
  require(spectrum.size == 0 || spectrum.size == size.z, "the spectrum does not fit the stamp");
  const auto stamp = call.stamp(volume({size.x, size.y, spectrum.size ? 1 : size.z}));
  if (stamp.size == 0) return;
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        f32* const row = &values[(Index(origin.z + z) * whole.y + origin.y + y) * whole.x + origin.x];
        const f32* const added = &stamp[(Index(spectrum.size ? 0 : z) * size.y + y) * size.x];
        const f32 factor = spectrum.size ? spectrum[z] : 1;
        team.forEach(size.x, [=](i32 x) { row[x] = row[x] == 0 ? 0 : row[x] + factor * added[x]; });
      });
}
ISOBIT_ENGINE(addStamp);

}  // namespace
}  // namespace isobit::cubes
