// Philox4x32-10 counter-based random numbers (Salmon et al., 2011, doi:10.1145/2063384.2063405).
#pragma once

#include "core/portable.hpp"

namespace isobit {

ISOBIT_INLINE Tuple<u32, 4> philox(Tuple<u32, 4> counter, u64 key) {
  u32 key0 = u32(key), key1 = u32(key >> 32);
  for (int round = 0; round < 10; ++round, key0 += 0x9E3779B9u, key1 += 0xBB67AE85u) {
    const u64 a = u64(0xD2511F53u) * counter[0], b = u64(0xCD9E8D57u) * counter[2];
    counter = {u32(b >> 32) ^ counter[1] ^ key0, u32(b), u32(a >> 32) ^ counter[3] ^ key1, u32(a)};
  }
  return counter;
}

// The numbers of one item. `purpose` keeps apart the uses of one seed.
class Random {
 public:
  ISOBIT_HD Random(u64 seed, u64 item, u32 purpose = 0)
      : seed_(seed), counter_{0, purpose, u32(item), u32(item >> 32)} {}

  ISOBIT_INLINE u32 bits() {
    if (left_ == 0) {
      block_ = philox(counter_, seed_);
      ++counter_[0];
      left_ = 4;
    }
    // Shifting, not indexing, keeps the block in registers.
    const u32 next = block_[0];
    block_ = {block_[1], block_[2], block_[3], 0};
    --left_;
    return next;
  }

  // In (0, 1), with 32 random bits.
  ISOBIT_INLINE f64 uniform() { return (bits() + 0.5) * 0x1p-32; }

 private:
  u64 seed_;
  Tuple<u32, 4> counter_, block_{};
  int left_ = 0;
};

}  // namespace isobit
