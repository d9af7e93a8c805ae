// Predicted spots in order of frame, band of rows and x, so that a frame's spots and a spot's neighbours are found
// fast.
#pragma once

#include "calls/diffraction/integration.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "core/vec3.hpp"

namespace isobit::diffraction {

constexpr i32 BAND_ROWS = 16;

ISOBIT_HD inline i32 bandCount(i32 height) { return i32(divideUp(height, BAND_ROWS)); }
ISOBIT_HD inline i32 bandOf(f32 y, i32 height) { return clamp(floorToInt(y), 0, height - 1) / BAND_ROWS; }

// The first index from `low` to `high` at which below(index) is false.
template <class Below>
ISOBIT_HD i32 bisect(i32 low, i32 high, Below below) {
  while (low < high) {
    const i32 middle = low + (high - low) / 2;
    if (below(middle))
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

// The spots of the consecutive frames that a call is given.
struct Layout {
  Span<const i32> order;       // each spot's row in the table of partials
  Span<const f32> places;      // its x and y
  Span<const i32> bandStarts;  // of these frames only, and one more
  i32 width, height, bands, frames;
  i32 firstSpot, spots;

  // `partials` is the length of the table that `order` points into.
  Layout(const calls::LaidOutSpots& call, i32 width, i32 height, Index partials)
      : order(call.order()),
        places(call.places(i64(2) * order.size)),
        width(width),
        height(height),
        bands(bandCount(height)) {
    const auto all = call.bandStarts();
    require(all.size % bands == 1 % bands && all.size > 0, "the bands do not fit the detector");
    const i64 laidOut = (all.size - 1) / bands, first = inRange(call.first, 0, laidOut);
    frames = i32(inRange(call.count, 0, laidOut - first));
    bandStarts = all.slice(Index(first * bands), frames * bands + 1);
    const std::vector<i32> starts = toHost(bandStarts);
    for (std::size_t i = 0; i < starts.size(); ++i)
      require(starts[i] >= (i ? starts[i - 1] : 0) && starts[i] <= order.size, "the bands are out of order");
    firstSpot = starts.front();
    spots = starts.back() - firstSpot;
    requireWithin(order.slice(firstSpot, spots), 0, partials, "a spot is not in the table");
  }

  i64 pixels() const { return i64(width) * height * frames; }

  // Counted from the call's first frame.
  ISOBIT_HD i32 frameOf(i32 spot) const {
    return bisect(0, frames - 1, [&](i32 frame) { return bandStarts[(frame + 1) * bands] <= spot; });
  }

  // visit(dx, dy, other) for every other spot on the frame within a box about this one.
  template <class Visit>
  ISOBIT_DEVICE void forEachNeighbour(i32 spot, i32 frame, f32 reachX, f32 reachY, Visit visit) const {
    const f32 x = places[2 * Index(spot)], y = places[2 * Index(spot) + 1];
    for (i32 band = bandOf(y - reachY, height); band <= bandOf(y + reachY, height); ++band) {
      const i32 end = bandStarts[frame * bands + band + 1];
      // Only whole pixels of x are in order.
      i32 other =
          bisect(bandStarts[frame * bands + band], end, [&](i32 i) { return places[2 * Index(i)] < x - reachX - 1; });
      for (; other < end && places[2 * Index(other)] < x + reachX + 1; ++other)
        if (other != spot) visit(places[2 * Index(other)] - x, places[2 * Index(other) + 1] - y, other);
    }
  }
};

}  // namespace isobit::diffraction
