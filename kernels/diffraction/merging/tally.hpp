// Sums over observations into many bins, in fixed point. Integer sums do not depend on their order, so they are the
// same for any schedule and however the observations are split into ranges.
#pragma once

#include "core/atomic.hpp"
#include "core/launch.hpp"

namespace isobit::merging {

// A term keeps 20 bits after the point and saturates at ±2²⁰. Callers make their terms dimensionless.
struct Tally {
  static constexpr f32 ONE = 0x1p20f;
  u64* bins;

  ISOBIT_DEVICE void add(Index bin, f32 term) const { addExactly(bin, i64(clamp(term, -ONE, ONE) * ONE)); }
  ISOBIT_DEVICE void count(Index bin) const { addExactly(bin, i64(ONE)); }

 private:
  ISOBIT_DEVICE void addExactly(Index bin, i64 term) const {
#ifdef __CUDACC__
    atomic::add(bins[bin], u64(term));
#else
    bins[bin] += u64(term);
#endif
  }
};

inline void addCopies(Span<u64> copies, Span<i64> totals) {
  parallelFor(
      totals.size, ISOBIT_KERNEL(Index bin) {
        u64 total = 0;
        for (Index at = bin; at < copies.size; at += totals.size) total += copies[at];
        totals[bin] = i64(total);
      });
}

// Calls body(i, tally) for each i below `count`, and writes the sums to `totals`.
template <class Body>
void tallyOver(Index count, Span<i64> totals, Body body, Index grain = 512) {
  const Index bins = totals.size;
#ifdef __CUDACC__
  // Neighbouring threads add to different copies, so few atomics meet. All copies together stay in the L2 cache.
  const Index copies = clamp<Index>(lesser(count, (Index(1) << 19) / greater<Index>(bins, 1)), 1, 4096);
  const Buffer<u64> buffer(copies * bins);
  const Span<u64> all = zeroed(buffer.span());
  parallelFor(
      count, ISOBIT_KERNEL(Index i) { body(i, Tally{all.data + u32(i) % u32(copies) * bins}); }, grain);
#else
  const Buffer<u64> buffer(i64(count > grain ? device::workerCount() : 1) * bins);
  const Span<u64> all = zeroed(buffer.span());
  forEachRange(count, grain, [&](Index first, Index end, u32 worker) {
    const Body local = body;
    const Tally tally{all.data + (count > grain ? worker * bins : 0)};
    for (Index i = first; i < end; ++i) local(i, tally);
  });
#endif
  addCopies(all, totals);
}

}  // namespace isobit::merging
