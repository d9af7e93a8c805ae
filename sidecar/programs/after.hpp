// The end of a program's source: the entry point around the program's runLane, which makes SUMS sums.
using namespace isobit;

#ifdef __CUDACC__

// A program may ask for so many blocks on a multiprocessor, which limits its registers.
#ifdef ISOBIT_LEAST_BLOCKS
#define ISOBIT_BOUNDS __launch_bounds__(PROGRAM_BLOCK_THREADS, ISOBIT_LEAST_BLOCKS)
#else
#define ISOBIT_BOUNDS __launch_bounds__(PROGRAM_BLOCK_THREADS)
#endif

extern "C" __global__ void ISOBIT_BOUNDS run(const __grid_constant__ ProgramLaunch launch) {
  const i32 lane = threadIdx.x % PROGRAM_LANES;
  const i32 warp = blockIdx.x * (PROGRAM_BLOCK_THREADS / PROGRAM_LANES) + threadIdx.x / PROGRAM_LANES;
  const i32 row = launch.rows == 1 ? 0 : warp / launch.chunks, chunk = warp - row * launch.chunks;
  if (row >= launch.rows || chunk >= launch.chunks) return;
  const i32 size = launch.steps * PROGRAM_LANES, first = chunk * size;
  f64 sums[SUMS + 1] = {};
  runLane(launch, row, first + lane, lesser(first + size, launch.items), blockIdx.x, sums);
#pragma unroll
  for (int i = 0; i < SUMS; ++i) {
    f64 sum = sums[i];
#pragma unroll
    for (int half = PROGRAM_LANES / 2; half > 0; half /= 2) sum = sum + __shfl_down_sync(~0u, sum, half);
    if (lane == 0) reinterpret_cast<f64*>(launch.chunkSums)[(i64(row) * SUMS + i) * launch.chunks + chunk] = sum;
  }
}

#else

extern "C" void run(const ProgramLaunch* launch, const f64*, i32 row, i32 first, i32 end, u32 copy, f64* laneSums) {
  for (int lane = 0; lane < PROGRAM_LANES; ++lane) {
    f64 sums[SUMS + 1] = {};
    runLane(*launch, row, first + lane, end, copy, sums);
    for (int i = 0; i < SUMS; ++i) laneSums[i * PROGRAM_LANES + lane] = sums[i];
  }
}

#endif
