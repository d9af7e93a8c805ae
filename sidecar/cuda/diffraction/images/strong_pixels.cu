// The local-statistics spot finder in registers. A warp goes down a strip with four columns to a lane, keeps the
// window's seven rows, and gets its neighbours' columns by shuffles. Each pixel is read once.
#include "diffraction/images/strong_pixels.hpp"

namespace isobit::images {
namespace {

constexpr int PER_LANE = 4;
// The outermost lanes only supply their columns.
constexpr int STRIP_WIDTH = PER_LANE * (TEAM_LANES - 2);
constexpr int STRIP_HEIGHT = 14 * WINDOW - 2 * WINDOW_RADIUS;
constexpr int THREADS = 128;

using Four = Tuple<u32, PER_LANE>;

__device__ Four acrossWindow(const Four& own) {
  const u32 firstTwo = own[0] + own[1], lastTwo = own[2] + own[3], all = firstTwo + lastTwo;
  const auto left = [](u32 value) { return __shfl_up_sync(~0u, value, 1); };
  const auto right = [](u32 value) { return __shfl_down_sync(~0u, value, 1); };
  return {{all + left(all - own[0]), all + left(lastTwo) + right(own[0]), all + left(own[3]) + right(firstTwo),
           all + right(all - own[3])}};
}

__device__ __noinline__ void decide(const StrongPixelSearch& job, Index frame, i32 x, i32 y, WindowSums sums) {
  if (job.isStrong(&job.pixels[frame * job.shape.area()], x, y, sums))
    atomic::setBits(job.flags.word(frame * job.shape.height + y, x), 1u << x % 32);
}

__global__ void __launch_bounds__(THREADS)
    searchKernel(const __grid_constant__ StrongPixelSearch job, i32 across, i32 down) {
  const i32 width = job.shape.width, height = job.shape.height, lane = threadIdx.x % TEAM_LANES;
  const Index strip = (Index(blockIdx.x) * THREADS + threadIdx.x) / TEAM_LANES, frame = strip / (across * down);
  if (frame >= job.shape.frames) return;
  const i32 x = i32(strip % across) * STRIP_WIDTH + (lane - 1) * PER_LANE,
            top = i32(strip / across % down) * STRIP_HEIGHT;
  const i32 bottom = lesser(top + STRIP_HEIGHT, height);
  const i32* const pixels = &job.pixels[frame * job.shape.area()];
  const auto loadRow = [&](i32 y) {
    Tuple<i32, PER_LANE> row;
#pragma unroll
    for (int k = 0; k < PER_LANE; ++k)
      row[k] = u32(y) < u32(height) && u32(x + k) < u32(width) ? __ldg(pixels + y * width + x + k) : MASKED;
    return row;
  };

  Four rows[WINDOW] = {}, packed{}, squares{};
  auto next = loadRow(top - WINDOW_RADIUS);
  for (i32 first = top - 2 * WINDOW_RADIUS; first < bottom; first += WINDOW) {
#pragma unroll
    for (int slot = 0; slot < WINDOW; ++slot) {
      const i32 y = first + slot;
      const auto entering = next;
      next = loadRow(y + WINDOW_RADIUS + 1);
#pragma unroll
      for (int k = 0; k < PER_LANE; ++k) {
        const WindowSums in = WindowSums::of(entering[k]);
        packed[k] += in.packed - rows[slot][k];
        squares[k] += in.squares - square(rows[slot][k] & WindowSums::CLIP);
        rows[slot][k] = in.packed;
      }
      if (y < top || y >= bottom) continue;
      const Four sums = acrossWindow(packed), sumsOfSquares = acrossWindow(squares);
      // Few pixels stand out, so the lanes' first ones are decided together, then their second ones.
      u32 candidates = 0;
#pragma unroll
      for (int k = 0; k < PER_LANE; ++k) {
        const i32 centre = rows[(slot + WINDOW - WINDOW_RADIUS) % WINDOW][k] & WindowSums::CLIP;
        candidates |= u32(job.mayStandOut(centre, sums[k])) << k;
      }
      for (; candidates && lane > 0 && lane < TEAM_LANES - 1; candidates &= candidates - 1) {
        const int k = lowestBit(candidates);
        const auto pick = [k](const Four& four) {
          return k < 2 ? (k ? four[1] : four[0]) : k == 2 ? four[2] : four[3];
        };
        const WindowSums window{pick(sums), pick(sumsOfSquares)};
        if (job.mayBeDispersed(window)) decide(job, frame, x + k, y, window);
      }
    }
  }
}

void search(StrongPixelSearch& job) {
  const Index across = divideUp(job.shape.width, STRIP_WIDTH), down = divideUp(job.shape.height, STRIP_HEIGHT);
  if (job.shape.frames == 0) return;
  searchKernel<<<divideUp(across * down * job.shape.frames * TEAM_LANES, THREADS), THREADS, 0, device::stream()>>>(
      job, i32(across), i32(down));
  device::check(cudaGetLastError());
}
ISOBIT_TUNED(StrongPixelSearch, search);

}  // namespace
}  // namespace isobit::images
