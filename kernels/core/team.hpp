// A team is 32 lanes working on one item: a warp on CUDA, and one thread's loop elsewhere.
// Code between a team's calls runs on every lane with the same values, so it writes memory only inside `once`.
#pragma once

#include "core/portable.hpp"

namespace isobit {

constexpr int TEAM_LANES = 32;

class Team {
 public:
  ISOBIT_DEVICE explicit Team(u8* scratch) : scratch_(scratch) {}

  // The room that scratch<T>(count) takes of a launch's `scratchBytes`.
  template <class T>
  ISOBIT_HD static constexpr Index room(Index count) {
    return (count * Index(sizeof(T)) + 15) / 16 * 16;
  }

  // Uninitialised memory of the team's own: shared memory on CUDA.
  template <class T>
  ISOBIT_DEVICE T* scratch(Index count) {
    T* const start = reinterpret_cast<T*>(scratch_);
    scratch_ += room<T>(count);
    return start;
  }

  // body(i) for each i below `count`, in no order. The team sees all the writes afterwards.
  template <class Body>
  ISOBIT_DEVICE void forEach(i32 count, Body body) const {
#ifdef __CUDACC__
    __syncwarp();
    for (i32 i = lane(); i < count; i += TEAM_LANES) body(i);
    __syncwarp();
#else
    for (i32 i = 0; i < count; ++i) body(i);
#endif
  }

  // As forEach, for a count that is mostly below the lanes, where a card gains by not unrolling. It does not wait
  // for the other lanes before it starts.
  template <class Body>
  ISOBIT_DEVICE void forFew(i32 count, Body body) const {
#ifdef __CUDACC__
    if (lane() < count) body(lane());
#pragma unroll 1
    for (i32 first = TEAM_LANES; first < count; first += TEAM_LANES)
      if (first + lane() < count) body(first + lane());
    __syncwarp();
#else
    forEach(count, body);
#endif
  }

  // body(x, y) over a rectangle.
  template <class Body>
  ISOBIT_DEVICE void forEachCell(i32 width, i32 height, Body body) const {
#ifdef __CUDACC__
    forEach(width * height, [&](i32 i) { body(i % width, i / width); });
#else
    for (i32 y = 0; y < height; ++y)
      for (i32 x = 0; x < width; ++x) body(x, y);
#endif
  }

  template <class Body>
  ISOBIT_DEVICE void once(Body body) const {
    forEach(1, [&](i32) { body(); });
  }

  // The sum of term(i) in a fixed order: lane l adds terms l, l + 32, …, and the lanes are added by halves.
  // A term is a number, a Tuple or any plain struct with operator+ whose {} is zero.
  template <class Term>
  ISOBIT_DEVICE auto sum(i32 count, Term term) const {
    using T = decltype(term(0));
#ifdef __CUDACC__
    return reduce(count, T{}, term, [](const T& a, const T& b) { return T(a + b); });
#else
    T lanes[TEAM_LANES] = {};
    i32 first = 0;
    for (; first + TEAM_LANES <= count; first += TEAM_LANES)
      for (int l = 0; l < TEAM_LANES; ++l) lanes[l] = lanes[l] + term(first + l);
    for (int l = 0; l < count - first; ++l) lanes[l] = lanes[l] + term(first + l);
    addHalves<TEAM_LANES / 2>(lanes);
    return lanes[0];
#endif
  }

  // For an operation whose order cannot matter: integer sums, minima, maxima under a total order.
  template <class T, class Term, class Combine>
  ISOBIT_DEVICE T reduce(i32 count, T identity, Term term, Combine combine) const {
    T total = identity;
    forEach(count, [&](i32 i) { total = combine(total, term(i)); });
#ifdef __CUDACC__
    for (int half = TEAM_LANES / 2; half > 0; half /= 2) total = combine(total, exchange(total, half));
#endif
    return total;
  }

  // A sum of integers, or of a Tuple of them.
  template <class Term>
  ISOBIT_DEVICE auto total(i32 count, Term term) const {
    using T = decltype(term(0));
    return reduce(count, T{}, term, [](const T& a, const T& b) { return T(a + b); });
  }

  // Adds to a counter that only this team touches, from inside `forEach`.
  ISOBIT_DEVICE static void count(i32& counter, i32 amount = 1) {
#ifdef __CUDACC__
    atomicAdd(&counter, amount);
#else
    counter += amount;
#endif
  }

  // emit(i, rank) for each i that keep(i) accepts, ranked in order of i. Gives their number.
  template <class Keep, class Emit>
  ISOBIT_DEVICE i32 compact(i32 count, Keep keep, Emit emit) const {
    i32 kept = 0;
#ifdef __CUDACC__
    __syncwarp();
    for (i32 first = 0; first < count; first += TEAM_LANES) {
      const i32 i = first + lane();
      const bool mine = i < count && keep(i);
      const u32 votes = __ballot_sync(~0u, mine);
      if (mine) emit(i, kept + __popc(votes & ((1u << lane()) - 1)));
      kept += __popc(votes);
    }
    __syncwarp();
#else
    for (i32 i = 0; i < count; ++i)
      if (keep(i)) emit(i, kept++);
#endif
    return kept;
  }

 private:
#ifdef __CUDACC__
  __device__ static i32 lane() { return threadIdx.x % TEAM_LANES; }

  template <class T>
  __device__ static T exchange(T value, int distance) {
    u32 words[(sizeof(T) + 3) / 4] = {};
    memcpy(words, &value, sizeof value);
#pragma unroll
    for (u32& word : words) word = __shfl_xor_sync(~0u, word, distance);
    memcpy(&value, words, sizeof value);
    return value;
  }
#else
  template <int HALF, class T>
  static void addHalves(T* lanes) {
    for (int l = 0; l < HALF; ++l) lanes[l] = lanes[l] + lanes[l + HALF];
    if constexpr (HALF > 1) addHalves<HALF / 2>(lanes);
  }
#endif

  u8* scratch_;
};

}  // namespace isobit
