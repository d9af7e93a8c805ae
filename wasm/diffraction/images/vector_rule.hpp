// PixelRule::apply in WebAssembly SIMD, 16 pixels at a time.
#pragma once

#include <wasm_simd128.h>

#include "diffraction/images/preprocess.hpp"

namespace isobit::images {

inline v128_t load(const void* from) { return wasm_v128_load(from); }

class VectorRule {
 public:
  explicit VectorRule(const Decoding& job)
      : mask_(job.mask.size ? job.mask.data : nullptr),
        rule_(job.rule),
        type_(job.type),
        kept_(~0u >> (32 - 8 * type_.bytes)),
        bottom_(greater(rule_.lowest, 0)),
        top_(lesser(lesser(rule_.highest, rule_.saturation),
                    i32(type_.isSigned || type_.bytes == 4 ? kept_ >> 1 : kept_))),
        isPlain_(!type_.isFloat && !type_.bigEndian && !rule_.asStored && top_ >= bottom_) {}

  // Stored values from 0 to this are counts as they stand. It is negative if none are.
  i32 highestUnchanged() const { return isPlain_ && bottom_ == 0 && rule_.bias == 0 ? top_ : -1; }

  // The mask's bits for 128 pixels from `first`, which is a multiple of 8.
  v128_t maskAt(Index first) const { return mask_ ? load(mask_ + first / 8) : wasm_i32x4_splat(0); }

  // Widens and preprocesses, in place, a frame's pixels from `first`, which is a multiple of 8. They hold their stored
  // bytes, with zeros or anything in the spare ones.
  [[gnu::always_inline]] void apply(i32* pixels, Index first, Index count) {
    const v128_t lowest = wasm_i32x4_splat(bottom_), range = wasm_i32x4_splat(top_ - bottom_);
    const v128_t bias = wasm_i32x4_splat(rule_.bias);
    Index i = 0;
    for (; isPlain_ && i + 16 <= count; i += 16) {
      v128_t values[4], furthest = wasm_i32x4_splat(0);
      for (int k = 0; k < 4; ++k) {
        values[k] = load(pixels + i + 4 * k);
        furthest = wasm_u32x4_max(furthest, wasm_i32x4_sub(values[k], lowest));
      }
      u16 mask = 0;
      if (mask_) memcpy(&mask, mask_ + (first + i) / 8, sizeof mask);
      if (mask || wasm_v128_any_true(wasm_u32x4_gt(furthest, range))) {
        applyInFull(mask, pixels + i);
        continue;
      }
      for (int k = 0; k < 4 && rule_.bias; ++k)
        wasm_v128_store(pixels + i + 4 * k, wasm_i32x4_sub(wasm_i32x4_max(values[k], bias), bias));
    }
    for (; i < count; ++i)
      pixels[i] = rule_.apply(type_.widen(pixels[i] & kept_), mask_ && mask_[(first + i) / 8] >> i % 8 & 1, tally_);
  }

  Tally tally() const {
    Tally total = tally_;
    for (int kind = 0; kind < 2; ++kind)
      for (int lane = 0; lane < 4; ++lane) total[kind] += counted_[kind][lane];
    return total;
  }

 private:
  // For 16 little-endian integers. Gaps make a tenth of a frame come here.
  [[gnu::always_inline]] void applyInFull(u32 mask, i32* pixels) {
    const int spare = 32 - 8 * type_.bytes;
    const v128_t bias = wasm_i32x4_splat(rule_.bias);
    for (int k = 0; k < 4; ++k) {
      const v128_t bits = wasm_v128_and(wasm_i32x4_splat(mask >> 4 * k), wasm_i32x4_make(1, 2, 4, 8));
      const v128_t unmasked = wasm_i32x4_eq(bits, wasm_i32x4_splat(0));
      const v128_t raised = wasm_i32x4_shl(load(pixels + 4 * k), spare);
      const v128_t stored = type_.isSigned ? wasm_i32x4_shr(raised, spare) : wasm_u32x4_shr(raised, spare);
      const v128_t error = wasm_v128_or(wasm_i32x4_lt(stored, wasm_i32x4_splat(rule_.lowest)),
                                        wasm_i32x4_gt(stored, wasm_i32x4_splat(rule_.highest)));
      const v128_t usable = wasm_v128_andnot(unmasked, error);
      const v128_t saturated = wasm_v128_and(usable, wasm_i32x4_gt(stored, wasm_i32x4_splat(rule_.saturation)));
      counted_[0] = wasm_i32x4_sub(counted_[0], wasm_v128_and(error, unmasked));
      counted_[1] = wasm_i32x4_sub(counted_[1], saturated);
      const v128_t counts = wasm_i32x4_sub(wasm_i32x4_max(stored, bias), bias);
      const v128_t value = wasm_v128_bitselect(wasm_i32x4_splat(SATURATED), counts, saturated);
      wasm_v128_store(pixels + 4 * k, wasm_v128_bitselect(value, wasm_i32x4_splat(MASKED), usable));
    }
  }

  const u8* mask_;
  PixelRule rule_;
  StoredType type_;
  u32 kept_;
  // Values from `bottom_` to `top_` mean the same whatever the type's size and sign, and need only lose the bias.
  i32 bottom_, top_;
  bool isPlain_;
  Tally tally_{};
  v128_t counted_[2] = {};
};

}  // namespace isobit::images
