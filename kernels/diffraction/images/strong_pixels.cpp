// The local-statistics spot finder with a team to a strip of a frame, which keeps running sums of its columns.
#include "diffraction/images/strong_pixels.hpp"
#include "calls/diffraction/images.hpp"

namespace isobit::images {
namespace {

// With the window's margins, a strip is a whole number of rounds of the lanes.
constexpr i32 COLUMNS = 8 * TEAM_LANES, STRIP_WIDTH = COLUMNS - 2 * WINDOW_RADIUS, STRIP_HEIGHT = 64;

void searchStrips(StrongPixelSearch& search) {
  const StrongPixelSearch job = search;
  const i32 width = job.shape.width, height = job.shape.height;
  const Index across = divideUp(width, STRIP_WIDTH), down = divideUp(height, STRIP_HEIGHT);
  forEachTeam(
      across * down * job.shape.frames, 2 * Team::room<u32>(COLUMNS), ISOBIT_KERNEL(Team & team, Index strip) {
        u32* const packed = team.scratch<u32>(COLUMNS);
        u32* const squares = team.scratch<u32>(COLUMNS);
        const Index frame = strip / (across * down);
        const i32 left = i32(strip % across) * STRIP_WIDTH, top = i32(strip / across % down) * STRIP_HEIGHT;
        const i32* const pixels = &job.pixels[frame * job.shape.area()];
        team.forEach(COLUMNS, [&](i32 i) { packed[i] = squares[i] = 0; });
        for (i32 y = top - 2 * WINDOW_RADIUS; y < lesser(top + STRIP_HEIGHT, height); ++y) {
          const i32 entering = y + WINDOW_RADIUS, leaving = entering - WINDOW;
          const bool enters = entering >= 0 && entering < height, leaves = leaving >= greater(top - WINDOW_RADIUS, 0);
          team.forEach(COLUMNS, [&](i32 i) {
            const i32 x = left - WINDOW_RADIUS + i;
            if (x < 0 || x >= width) return;
            const auto in = WindowSums::of(enters ? pixels[entering * width + x] : MASKED);
            const auto out = WindowSums::of(leaves ? pixels[leaving * width + x] : MASKED);
            packed[i] += in.packed - out.packed;
            squares[i] += in.squares - out.squares;
          });
          if (y < top) continue;
          team.forEach(lesser(STRIP_WIDTH, width - left), [&](i32 i) {
            const i32 x = left + i;
            WindowSums sums{};
            for (int k = 0; k < WINDOW; ++k) sums.packed += packed[i + k];
            if (!job.mayStandOut(pixels[y * width + x], sums.packed)) return;
            for (int k = 0; k < WINDOW; ++k) sums.squares += squares[i + k];
            if (job.mayBeDispersed(sums) && job.isStrong(pixels, x, y, sums))
              atomic::setBits(job.flags.word(frame * height + y, x), 1u << x % 32);
          });
        }
      });
}

void strongPixels(const calls::ImagesStrongPixels& call) {
  const FrameShape shape = FrameShape::of(call);
  const f64 gain = call.gain, background = call.sigmaBackground, strong = call.sigmaStrong;
  const f64 lenient = gain * StrongPixelSearch::MARGIN;
  StrongPixelSearch job{shape,
                        call.pixels(shape.size()),
                        {shape, zeroed(call.makeFlags(PixelFlags::sizeFor(shape)))},
                        gain,
                        background,
                        strong,
                        f32(lenient * strong * strong),
                        f32(lenient),
                        f32(background)};
  schedule(job, searchStrips);
}
ISOBIT_ENGINE(strongPixels);

}  // namespace
}  // namespace isobit::images
