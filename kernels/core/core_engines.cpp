// The core's building blocks as engines, so that pipelines and the conformance suite can call them.
#include "calls/runtime.hpp"
#include "core/fft.hpp"
#include "core/launch.hpp"
#include "core/philox.hpp"
#include "core/primitives.hpp"

namespace isobit {
namespace {

template <class T>
Span<T> copyInto(Span<T> to, Span<const T> from) {
  device::copy(to.data, from.data, from.size * sizeof(T));
  return to;
}

void sum(const calls::CoreSum& call) {
  const auto values = call.values();
  call.setSum(orderedSum<f64>(values.size, ElementOf<const f64>{values}));
}
ISOBIT_ENGINE(sum);

void scan(const calls::CoreScan& call) {
  const auto counts = call.counts();
  call.setTotal(exclusiveScan(copyInto(call.makeOffsets(counts.size), counts)));
}
ISOBIT_ENGINE(scan);

void sort(const calls::CoreSort& call) {
  const auto keys = copyInto(call.makeSorted(call.keys().size), call.keys());
  const auto order = call.makeOrder(keys.size);
  parallelFor(
      order.size, ISOBIT_KERNEL(Index i) { order[i] = i32(i); });
  sortPairs(keys, order, int(call.keyBits));
}
ISOBIT_ENGINE(sort);

void random(const calls::CoreRandom& call) {
  const u64 seed = call.seed;
  const Index perItem = Index(call.perItem);
  const auto bits = call.makeBits(call.items * perItem);
  parallelFor(
      bits.size / perItem, ISOBIT_KERNEL(Index item) {
        Random random(seed, item);
        for (Index i = 0; i < perItem; ++i) bits[item * perItem + i] = random.bits();
      });
}
ISOBIT_ENGINE(random);

void fft(const calls::CoreFft& call) {
  FftShape shape{{}, Index(call.batch)};
  for (const i64 axis : call.axes) shape.axes.push_back(int(axis));
  if (call.inverse) {
    const auto values = call.values(2 * shape.spectrumSize());
    const Buffer<Complex> spectrum(shape.spectrumSize());
    device::copy(spectrum.span().data, values.data, values.size * sizeof(f32));
    inverseRealFft(shape, spectrum.span(), call.makeTransform(shape.realSize()));
  } else {
    const auto values = call.values(shape.realSize());
    const auto transform = call.makeTransform(2 * shape.spectrumSize());
    realFft(shape, values, {reinterpret_cast<Complex*>(transform.data), transform.size / 2});
  }
}
ISOBIT_ENGINE(fft);

}  // namespace
}  // namespace isobit
