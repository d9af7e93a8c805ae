#include "diffraction/integration/layout.hpp"

#include <bit>
#include "calls/diffraction/integration.hpp"

namespace isobit::diffraction {
namespace {

// Where a frame has more than `cap` spots, those with the most of their reflection on it are kept.
void layOut(const calls::IntegrationLayout& call) {
  const auto frame = call.frame();
  const auto partiality = call.partiality(frame.size);
  const auto centre = call.centre(i64(2) * frame.size);
  const i32 width = i32(call.width), height = i32(call.height);
  const i32 first = i32(call.first), frames = i32(inRange(call.end, first, 1 << 24)) - first;
  const i32 cap = i32(call.cap), bands = bandCount(height);
  require(frame.size <= INT32_MAX && i64(frames) * bands < INT32_MAX, "too many spots or frames");
  requireWithin(frame, first, first + frames, "a spot is outside the frames");

  const Buffer<u64> keyBuffer(frame.size);
  const Buffer<i32> rowBuffer(frame.size);
  const Span<u64> keys = keyBuffer.span();
  const Span<i32> rows = rowBuffer.span();
  const auto bandStarts = call.makeBandStarts(i64(frames) * bands + 1);
  const u64 dropped = u64(frames) * bands * width;
  parallelFor(
      frame.size, ISOBIT_KERNEL(Index i) { rows[i] = i32(i); });

  i32 kept = 0;
  for (int capping = 0; capping < 2; ++capping) {
    if (capping) {
      parallelFor(
          frame.size, ISOBIT_KERNEL(Index i) { keys[i] = u64(frame[rows[i]]) << 32 | ~sortKey(partiality[rows[i]]); });
      sortPairs(keys, rows, 57);
    }
    parallelFor(
        frame.size, ISOBIT_KERNEL(Index i) {
          const Index row = rows[i];
          const u64 band = u64(frame[row] - first) * bands + bandOf(centre[2 * row + 1], height);
          keys[i] = capping && i >= cap && frame[rows[i - cap]] == frame[row]
                        ? dropped
                        : band * width + clamp(floorToInt(centre[2 * row]), 0, width - 1);
        });
    sortPairs(keys, rows, std::bit_width(dropped));
    parallelFor(
        bandStarts.size, ISOBIT_KERNEL(Index band) {
          bandStarts[band] = bisect(0, i32(keys.size), [&](i32 i) { return keys[i] < u64(band) * width; });
        });
    kept = toHost(bandStarts.slice(bandStarts.size - 1, 1))[0];
    if (orderedSum<i32>(
            frames,
            ISOBIT_KERNEL(Index f) { return i32(bandStarts[(f + 1) * bands] - bandStarts[f * bands] > cap); }) == 0)
      break;
  }

  const auto order = call.makeOrder(kept);
  const auto places = call.makePlaces(i64(2) * kept);
  const auto faintness = call.makeFaintness(kept);
  parallelFor(
      kept, ISOBIT_KERNEL(Index i) {
        order[i] = rows[i];
        places[2 * i] = centre[2 * Index(rows[i])];
        places[2 * i + 1] = centre[2 * Index(rows[i]) + 1];
        faintness[i] = -2 * math::logf(clamp(partiality[rows[i]], 1e-4f, 1.0f));
      });
}
ISOBIT_ENGINE(layOut);

}  // namespace
}  // namespace isobit::diffraction
