// From stored values to preprocessed pixels, which every decoder does as it writes. All integers.
#pragma once

#include <vector>

#include "calls/diffraction/images.hpp"
#include "core/atomic.hpp"
#include "core/launch.hpp"
#include "diffraction/images/wanted.hpp"

namespace isobit::images {

constexpr i32 MASKED = INT32_MIN;
constexpr i32 SATURATED = INT32_MAX;
constexpr i64 MAX_SIDE = 0xffff;
constexpr i64 MAX_PIXELS = 1 << 28;

// Neither masked nor saturated.
ISOBIT_HD inline bool isCount(i32 pixel) { return u32(pixel) < u32(SATURATED); }

// Adds to a team's scratch memory, which on a CPU no other thread sees.
template <class T>
ISOBIT_DEVICE inline void addInTeam(T& target, std::type_identity_t<T> value) {
#ifdef __CUDACC__
  atomic::add(target, value);
#else
  target += value;
#endif
}

// The size of a batch of frames. Their pixels together can be counted in an i32.
struct FrameShape {
  i32 width, height, frames;

  ISOBIT_HD Index area() const { return Index(width) * height; }
  ISOBIT_HD Index size() const { return area() * frames; }

  static FrameShape of(const calls::FrameSize& call, i64 frames) {
    const i64 width = call.width, height = call.height;
    require(width * height <= MAX_PIXELS && width * height * frames <= INT32_MAX, "the batch has too many pixels");
    return {i32(width), i32(height), i32(frames)};
  }
  static FrameShape of(const calls::Frames& call) { return of(call, call.frames); }
};

struct StoredType {
  i32 bytes;
  bool isSigned, isFloat, bigEndian;

  // From the stored bytes, read as a little-endian number. Unsigned values from 2³¹ up become negative, so errors.
  ISOBIT_HD i32 widen(u32 bits) const {
    const int spare = 32 - 8 * bytes;
    if (bigEndian) bits = (bits << 24 | (bits & 0xff00) << 8 | (bits >> 8 & 0xff00) | bits >> 24) >> spare;
    if (!isFloat) return isSigned ? i32(bits << spare) >> spare : i32(bits);
    const f32 value = bitCast<f32>(bits);
    if (!(value > -0x1p23f)) return -0x800000;
    if (value < 0) return i32(value - 0.5f);
    return value < 0x1p23f ? i32(value + 0.5f) : value < 0x1p31f ? i32(value) : INT32_MAX;
  }
  ISOBIT_HD i32 read(const u8* at) const {
    u32 bits = at[0];
    if (bytes > 1) bits |= at[1] << 8;
    if (bytes > 2) bits |= at[2] << 16 | u32(at[3]) << 24;
    return widen(bits);
  }
};

// The numbers of error pixels and of saturated ones. A pixel under the user's mask is neither.
using Tally = Tuple<i32, 2>;

struct PixelRule {
  i32 lowest, highest, saturation, bias;
  // Leaves the stored values as they are.
  bool asStored;

  ISOBIT_HD i32 apply(i32 stored, bool masked, Tally& tally) const {
    if (asStored) return stored;
    const bool error = stored < lowest || stored > highest, saturated = !error && stored > saturation;
    tally[0] += error && !masked;
    tally[1] += saturated && !masked;
    return masked || error ? MASKED : saturated ? SATURATED : greater(stored, bias) - bias;
  }
};

// A frame's bytes within the batch's.
struct Extent {
  Index offset, length;
};

struct FrameOutcome {
  Tally tally;
  i32 damaged;
};

// What the decoders have in common.
struct Decoding {
  Span<const u8> bytes;
  Span<const Extent> extents;
  // A bit for each pixel of a frame, or none.
  Span<const u8> mask;
  Index area;
  StoredType type;
  PixelRule rule;
  Span<i32> pixels;
  // Start as zeros. The pixels of a damaged frame are overwritten afterwards.
  Span<FrameOutcome> outcomes;
  // Only bitshuffle, whose blocks are independent, leaves any out.
  WantedCells wanted;

  ISOBIT_HD bool isMasked(Index pixel) const { return mask.size && mask[u32(pixel) / 8] >> u32(pixel) % 8 & 1; }

  ISOBIT_DEVICE void count(Index frame, Tally tally) const {
    for (int kind = 0; kind < 2; ++kind)
      if (tally[kind]) atomic::add(outcomes[frame].tally[kind], tally[kind]);
  }
  ISOBIT_DEVICE void refuse(Index frame) const { atomic::max(outcomes[frame].damaged, 1); }

  // Preprocesses stored(i) into pixel first + i of a frame, with the lanes on neighbouring pixels.
  template <class Stored>
  ISOBIT_DEVICE void write(const Team& team, Index frame, Index first, i32 size, Stored stored, Tally& tally) const {
    i32* const out = &pixels[frame * area + first];
    team.forEach(size, [&](i32 i) { out[i] = rule.apply(stored(i), isMasked(first + i), tally); });
  }
};

struct RawDecoding : Decoding {};
struct ByteOffsetDecoding : Decoding {
  Index longest;
};
struct BitshuffleDecoding : Decoding {};

void decodeByteOffset(ByteOffsetDecoding& job);
void decodeBitshuffle(BitshuffleDecoding& job);

}  // namespace isobit::images
