// The core's building blocks as engines, so that pipelines and the conformance suite can call them.
#include "core/engine.hpp"
#include "core/fft.hpp"
#include "core/launch.hpp"
#include "core/philox.hpp"
#include "core/primitives.hpp"

namespace isobit {
namespace {

template <class T>
Span<T> copyOf(Call& call, const char* name, Span<const T> from) {
  const Span<T> to = call.output<T>(name, from.size);
  device::copy(to.data, from.data, from.size * sizeof(T));
  return to;
}

void sum(Call& call) {
  const auto values = call.input<f64>("values");
  call.result("sum", orderedSum<f64>(values.size, ElementOf<const f64>{values}));
}
ISOBIT_ENGINE("core.sum", sum);

void scan(Call& call) { call.result("total", exclusiveScan(copyOf(call, "offsets", call.input<i32>("counts")))); }
ISOBIT_ENGINE("core.scan", scan);

void sort(Call& call) {
  const auto keys = copyOf(call, "sorted", call.input<u64>("keys"));
  const auto order = call.output<i32>("order", keys.size);
  parallelFor(
      order.size, ISOBIT_KERNEL(Index i) { order[i] = i32(i); });
  sortPairs(keys, order, int(call["keyBits"].integer(0, 64)));
}
ISOBIT_ENGINE("core.sort", sort);

void random(Call& call) {
  const u64 seed = call["seed"].integer(0, i64(1) << 53);
  const Index perItem = Index(call["perItem"].integer(1, 1 << 20));
  const auto bits = call.output<u32>("bits", call["items"].integer(0, INT32_MAX) * perItem);
  parallelFor(
      bits.size / perItem, ISOBIT_KERNEL(Index item) {
        Random random(seed, item);
        for (Index i = 0; i < perItem; ++i) bits[item * perItem + i] = random.bits();
      });
}
ISOBIT_ENGINE("core.random", random);

void fft(Call& call) {
  FftShape shape{{}, Index(call["batch"].integer(0, INT32_MAX))};
  for (const Param& axis : call["axes"].list()) shape.axes.push_back(int(axis.integer(1, INT32_MAX)));
  if (call["inverse"].flag()) {
    const auto values = call.input<f32>("values", 2 * shape.spectrumSize());
    const Buffer<Complex> spectrum(shape.spectrumSize());
    device::copy(spectrum.span().data, values.data, values.size * sizeof(f32));
    inverseRealFft(shape, spectrum.span(), call.output<f32>("transform", shape.realSize()));
  } else {
    const auto values = call.input<f32>("values", shape.realSize());
    const auto transform = call.output<f32>("transform", 2 * shape.spectrumSize());
    realFft(shape, values, {reinterpret_cast<Complex*>(transform.data), transform.size / 2});
  }
}
ISOBIT_ENGINE("core.fft", fft);

}  // namespace
}  // namespace isobit
