// Finds the blocks of bitshuffle chunks. Each block's length says where the next begins, and a chain of a thousand
// reads from device memory would take longer than the decoding. So a thread block brings the chunk through shared
// memory, where one thread follows the chain.
#include "diffraction/images/bitshuffle.hpp"

namespace isobit::images {
namespace {

constexpr int WALK_THREADS = 1024, VECTORS = 2 * WALK_THREADS;

__global__ void __launch_bounds__(WALK_THREADS) walkKernel(const __grid_constant__ BlockWalk job) {
  __shared__ uint4 window[VECTORS];
  __shared__ Index resumeAt;
  BlockCursor cursor(job, blockIdx.x);
  for (Index at = cursor.done() ? -1 : cursor.at; at >= 0; at = resumeAt) {
    const Index start = at / 16 * 16;
    for (int i = threadIdx.x; i < VECTORS && start + 16 * i < cursor.end; i += WALK_THREADS)
      window[i] = reinterpret_cast<const uint4*>(&job.decoding.bytes[start])[i];
    __syncthreads();
    if (threadIdx.x == 0) {
      while (!cursor.done() && cursor.at + 4 <= start + 16 * VECTORS)
        cursor.step(reinterpret_cast<const u8*>(window) + (cursor.at - start));
      resumeAt = cursor.done() ? -1 : cursor.at;
    }
    __syncthreads();
  }
  if (threadIdx.x == 0) cursor.finish(job.decoding);
}

void walk(BlockWalk& job) {
  if (job.sizes.size == 0) return;
  walkKernel<<<job.sizes.size, WALK_THREADS, 0, device::stream()>>>(job);
  device::check(cudaGetLastError());
}
ISOBIT_TUNED(BlockWalk, walk);

}  // namespace
}  // namespace isobit::images
