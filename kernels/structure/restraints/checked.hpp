// Index checks inside kernels. A minimiser calls its engines hundreds of times, and checking each index array in a
// launch of its own would cost a card more than the work does.
#pragma once

#include "core/atomic.hpp"
#include "core/device.hpp"

namespace isobit::restraints {

struct Range {
  i32 first, end;
};

// Gives safe values in place of bad ones, and remembers that it did.
struct Checked {
  i32* fault;

  // `end` is positive.
  ISOBIT_DEVICE i32 index(i32 value, Index end) const {
    if (value >= 0 && value < end) return value;
    atomic::setBits(*fault, 1);
    return 0;
  }
  ISOBIT_DEVICE Range range(Span<const i32> offsets, Index row, Index total) const {
    const Range range{offsets[row], offsets[row + 1]};
    if (range.first >= 0 && range.first <= range.end && range.end <= total) return range;
    atomic::setBits(*fault, 1);
    return {0, 0};
  }
};

class IndexCheck {
 public:
  IndexCheck() { zeroed(fault_.span()); }
  Checked checked() const { return {fault_.span().data}; }
  // Call it after the last launch.
  void finish() const { require(toHost(fault_.span())[0] == 0, "an index or an offset is out of range"); }

 private:
  Buffer<i32> fault_{1};
};

// How many records of `width` elements an array holds.
template <class T>
Index recordsIn(Span<T> array, Index width) {
  require(array.size % width == 0 && array.size < Index(1) << 28, "an array does not hold whole records");
  return array.size / width;
}

}  // namespace isobit::restraints
