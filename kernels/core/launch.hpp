// Portable schedules: loops over items, over teams, and sums in a fixed tree.
// A body is written `ISOBIT_KERNEL(Index i) { … }` and captures spans and plain values by copy.
#pragma once

#include "core/device.hpp"
#include "core/team.hpp"

namespace isobit {

// What one team may ask for: a block's static limit of shared memory on every supported card.
constexpr Index MAX_TEAM_SCRATCH = 48 * 1024;

#ifdef __CUDACC__

namespace detail {
template <class Body>
__global__ void itemKernel(Index count, const __grid_constant__ Body body) {
  const Index i = Index(blockIdx.x) * blockDim.x + threadIdx.x;
  if (i < count) body(i);
}

template <class Body>
__global__ void teamKernel(Index count, Index scratchBytes, const __grid_constant__ Body body) {
  extern __shared__ __align__(16) u8 scratch[];
  const Index i = (Index(blockIdx.x) * blockDim.x + threadIdx.x) / TEAM_LANES;
  if (i >= count) return;
  Team team(scratch + threadIdx.x / TEAM_LANES * scratchBytes);
  body(team, i);
}
}  // namespace detail

template <class Body>
void parallelFor(Index count, Body body, Index grain = 4096) {
  if (count <= 0) return;
  const int threads = grain < 256 ? 64 : 256;
  detail::itemKernel<<<divideUp(count, threads), threads, 0, device::stream()>>>(count, body);
  device::check(cudaGetLastError());
}

template <class Body>
void forEachTeam(Index count, Index scratchBytes, Body body) {
  scratchBytes = Team::room<u8>(scratchBytes);
  require(scratchBytes <= MAX_TEAM_SCRATCH, "a team asks for too much scratch memory");
  if (count <= 0) return;
  const Index teams = lesser<Index>(4, MAX_TEAM_SCRATCH / greater<Index>(scratchBytes, 1));
  detail::teamKernel<<<divideUp(count, teams), teams * TEAM_LANES, teams * scratchBytes, device::stream()>>>(
      count, scratchBytes, body);
  device::check(cudaGetLastError());
}

#else

// body(first, end, worker) over ranges of at least `grain` items. The ranges depend on the number of threads, so
// no result may depend on them. For CPU schedules only.
template <class Body>
void forEachRange(Index count, Index grain, Body body) {
  if (count <= 0) return;
  const Index size = greater(grain, divideUp(count, 16 * device::workerCount()));
  const auto task = [&](Index i, u32 worker) { body(i * size, i * size + lesser(size, count - i * size), worker); };
  device::runTasks(
      divideUp(count, size),
      [](const void* context, Index i, u32 worker) { (*static_cast<decltype(&task)>(context))(i, worker); }, &task);
}

// body(i) for each i below `count`. `grain` items are worth waking a thread for: lower it for heavy items.
template <class Body>
void parallelFor(Index count, Body body, Index grain = 4096) {
  forEachRange(count, grain, [&](Index first, Index end, u32) {
    // A local copy lets the compiler keep the captures in registers, and so vectorise.
    const Body local = body;
    for (Index i = first; i < end; ++i) local(i);
  });
}

// body(team, i) for each i below `count`.
template <class Body>
void forEachTeam(Index count, Index scratchBytes, Body body) {
  require(scratchBytes <= MAX_TEAM_SCRATCH, "a team asks for too much scratch memory");
  forEachRange(count, 1, [&](Index first, Index end, u32) {
    alignas(16) u8 scratch[MAX_TEAM_SCRATCH];
    const Body local = body;
    for (Index i = first; i < end; ++i) {
      Team team(scratch);
      local(team, i);
    }
  });
}

#endif

constexpr Index SUM_CHUNK = 2048;

template <class T, class Term>
void sumChunks(Index count, Term term, Span<T> sums) {
  forEachTeam(
      sums.size, 0, ISOBIT_KERNEL(Team & team, Index chunk) {
        const Index first = chunk * SUM_CHUNK;
        const T sum = team.sum(i32(lesser(SUM_CHUNK, count - first)), [&](i32 i) -> T { return term(first + i); });
        team.once([&] { sums[chunk] = sum; });
      });
}

template <class T>
struct ElementOf {
  Span<T> span;
  ISOBIT_HD T operator()(Index i) const { return span[i]; }
};

// The sum of term(i), brought to the host. The tree depends on `count` alone: team sums of SUM_CHUNK terms, repeated.
template <class T, class Term>
T orderedSum(Index count, Term term) {
  if (count <= 0) return T{};
  Buffer<T> sums(divideUp(count, SUM_CHUNK));
  sumChunks(count, term, sums.span());
  while (sums.span().size > 1) {
    Buffer<T> fewer(divideUp(sums.span().size, SUM_CHUNK));
    sumChunks(sums.span().size, ElementOf<T>{sums.span()}, fewer.span());
    sums = std::move(fewer);
  }
  return toHost(sums.span())[0];
}

// A backend may replace the portable schedule of a job with one tuned to its hardware, which gives the same bits.
// `Job` is a plain struct in a header. The engine calls schedule(job, portable); a file under wasm/ or sidecar/cuda/
// says ISOBIT_TUNED(Job, function). A job that gives results to the host has a field for them.
template <class Job>
inline void (*tunedSchedule)(Job&) = nullptr;

template <class Job, class Portable>
void schedule(Job& job, Portable portable) {
  if (tunedSchedule<Job>)
    tunedSchedule<Job>(job);
  else
    portable(job);
}

#define ISOBIT_TUNED(Job, function)                      \
  [[maybe_unused]] static const bool function##IsTuned = \
      (::isobit::tunedSchedule<Job> = [](Job& job) { function(job); })

}  // namespace isobit
