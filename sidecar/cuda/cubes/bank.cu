// The filter bank on a card, in two launches for each group. The first makes the sums over the sky, and stores them as
// columns: strips of 32 pixels, each with all its channels in a row. The second takes a column through every filter
// of the group, so that it is read from memory once and then from the first-level cache.
#include "cubes/bank.hpp"

namespace isobit::cubes {
namespace {

constexpr i32 STRIP = 32, SEGMENT = 256, ROWS = 4, SKY_THREADS = 128;
constexpr i32 SLAB = 256, COLUMN_THREADS = 256, LANES = STRIP / 4;

struct Columns {
  f32* data;
  i32 strips, depth;
  Index apart;  // from the sums to their variances

  __device__ f32* at(i32 strip, i32 y, i32 channel) const {
    return data + ((Index(y) * strips + strip) * depth + channel) * STRIP;
  }
};

// A block takes a segment of a few rows of one channel, so that a tap's weight is fetched once for them all.
__global__ void __launch_bounds__(SKY_THREADS)
    smoothKernel(const __grid_constant__ Bank bank, Group group, Columns columns, i32 across, i32 down) {
  extern __shared__ float4 line[];
  const i32 left = blockIdx.x % across * SEGMENT, top = blockIdx.x / across % down * ROWS,
            channel = blockIdx.x / across / down, source = blockIdx.y;
  const i32 width = lesser(SEGMENT, columns.strips * STRIP - left);
  const f32* const weights = bank.weights[source];
  const f32* rows[ROWS];
#pragma unroll
  for (int row = 0; row < ROWS; ++row)
    rows[row] = bank.source[source] + (channel - group.before) * bank.planePitch +
                lesser(top + row, bank.size.y - 1) * bank.rowPitch + left + group.across.start;
  for (i32 x = threadIdx.x; x < width + group.across.count - 1; x += SKY_THREADS) {
    f32 sums[ROWS] = {};
    for (i32 k = group.gather.first; k < group.gather.first + group.gather.count; ++k) {
      const f32 weight = __ldg(weights + k);
      const i32 at = x + __ldg(bank.offsets + k);
#pragma unroll
      for (int row = 0; row < ROWS; ++row) sums[row] += weight * __ldg(rows[row] + at);
    }
    line[x] = {sums[0], sums[1], sums[2], sums[3]};
  }
  __syncthreads();
  for (i32 x = threadIdx.x; x < width; x += SKY_THREADS) {
    f32 sums[ROWS] = {};
    for (i32 k = 0; k < group.across.count; ++k) {
      const f32 weight = __ldg(weights + group.across.first + k);
      const float4 values = line[x + k];
      sums[0] += weight * values.x, sums[1] += weight * values.y;
      sums[2] += weight * values.z, sums[3] += weight * values.w;
    }
#pragma unroll
    for (int row = 0; row < ROWS; ++row)
      if (top + row < bank.size.y)
        columns.at((left + x) / STRIP, top + row, channel)[source * columns.apart + x % STRIP] = sums[row];
  }
}

__device__ Tuple<f32, 4> alongBand(const f32* weights, i32 count, const f32* from) {
  Tuple<f32, 4> sums{};
#pragma unroll 4
  for (i32 k = 0; k < count; ++k) {
    const f32 weight = __ldg(weights + k);
    const float4 values = __ldg(reinterpret_cast<const float4*>(from) + k * LANES);
    sums[0] += weight * values.x, sums[1] += weight * values.y;
    sums[2] += weight * values.z, sums[3] += weight * values.w;
  }
  return sums;
}

__device__ __noinline__ void offer(const Bank& bank, i32 filter, i32 x, i32 y, i32 plane, f32 sum, f32 variance) {
  bank.offer(bank.filters[filter], x, y, plane, sum, variance);
}

// A thread takes four pixels of a plane.
template <bool WEIGHTED>
__global__ void __launch_bounds__(COLUMN_THREADS)
    filterKernel(const __grid_constant__ Bank bank, Group group, Columns columns, i32 slabs) {
  const i32 slab = blockIdx.x % slabs * SLAB, strip = blockIdx.x / slabs % columns.strips,
            y = blockIdx.x / slabs / columns.strips;
  const i32 lane = threadIdx.x % LANES * 4, x = strip * STRIP + lane, end = lesser(slab + SLAB, bank.size.z);
  const f32* const column = columns.at(strip, y, group.before) + lane;
  for (i32 n = group.firstFilter; n < group.endFilter; ++n) {
    const Filter filter = bank.filters[n];
    const Taps taps = filter.taps;
    for (i32 plane = (slab + filter.step - 1) / filter.step + threadIdx.x / LANES; plane * filter.step < end;
         plane += COLUMN_THREADS / LANES) {
      const f32* const from = column + (plane * filter.step + taps.start) * STRIP;
      const auto sums = alongBand(bank.weights[0] + taps.first, taps.count, from);
      const auto variances = alongBand(bank.weights[1] + taps.first, WEIGHTED ? taps.count : 0, from + columns.apart);
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (x + i >= bank.size.x) break;
        if (bank.filtered)
          bank.filtered[bank.placeOf(filter, x + i, y, plane)] =
              WEIGHTED ? Bank::normalised(sums[i], variances[i]) : sums[i];
        else if (WEIGHTED ? sums[i] * sums[i] > Bank::screenOf(filter) * variances[i] : fabsf(sums[i]) > filter.cut)
          offer(bank, n, x + i, y, plane, sums[i], variances[i]);
      }
    }
  }
}

}  // namespace

void runBank(const Bank& bank, const std::vector<Group>& groups) {
  const Triple size = bank.size;
  const i32 strips = divideUp(size.x, STRIP), across = divideUp(size.x, SEGMENT), down = divideUp(size.y, ROWS),
            slabs = divideUp(size.z, SLAB);
  i32 reach = 0;
  for (const Group& group : groups) reach = greater(reach, group.before + group.after);
  const Index apart = Index(strips) * STRIP * size.y * (size.z + reach);
  require(apart / STRIP <= INT32_MAX, "the box is too large");
  const Buffer<f32> sums(bank.sources * apart);
  for (const Group& group : groups) {
    const Columns columns{sums.span().data, strips, size.z + group.before + group.after, bank.sources == 2 ? apart : 0};
    smoothKernel<<<dim3(across * down * columns.depth, bank.sources), SKY_THREADS,
                   (SEGMENT + group.across.count) * sizeof(float4), device::stream()>>>(bank, group, columns, across,
                                                                                        down);
    device::check(cudaGetLastError());
    const auto kernel = bank.sources == 2 ? filterKernel<true> : filterKernel<false>;
    kernel<<<slabs * strips * size.y, COLUMN_THREADS, 0, device::stream()>>>(bank, group, columns, slabs);
    device::check(cudaGetLastError());
  }
}

}  // namespace isobit::cubes
