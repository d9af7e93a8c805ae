// Bitshuffle with LZ4 (Masui et al. 2015; HDF5 filter 32008). A chunk is a header and independent blocks. Each block is
// LZ4 over its elements' bit planes: bit b of element i is bit i % 8 of byte i / 8 of plane b.
#pragma once

#include "core/lanes.hpp"
#include "diffraction/images/preprocess.hpp"

namespace isobit::images {

constexpr Index CHUNK_HEADER_BYTES = 12;
constexpr i32 MIN_MATCH = 4;

ISOBIT_HD inline u32 bigEndian32(const u8* at) { return u32(at[0]) << 24 | at[1] << 16 | at[2] << 8 | at[3]; }

// Transposes an 8 × 8 matrix of bits (Warren, Hacker's Delight, section 7-3).
ISOBIT_HD inline u64 transposeBits(u64 bits) {
  const auto swap = [&](int distance, u64 which) {
    const u64 differing = (bits ^ bits >> distance) & which;
    bits ^= differing ^ differing << distance;
  };
  swap(7, 0x00aa00aa00aa00aa);
  swap(14, 0x0000cccc0000cccc);
  swap(28, 0x00000000f0f0f0f0);
  return bits;
}

// Eight elements, from byte `column` of each plane.
ISOBIT_HD inline Tuple<u32, 8> unshuffleEight(const u8* planes, i32 planeBytes, i32 column, i32 elementBytes) {
  Tuple<u32, 8> elements{};
  for (i32 byte = 0; byte < elementBytes; ++byte) {
    u64 bits = 0;
    for (int bit = 0; bit < 8; ++bit) bits |= u64(planes[(8 * byte + bit) * planeBytes + column]) << 8 * bit;
    if (bits == 0) continue;
    bits = transposeBits(bits);
    for (int i = 0; i < 8; ++i) elements[i] |= u32(bits >> 8 * i & 0xff) << 8 * byte;
  }
  return elements;
}

// Preprocesses and stores the eight pixels from `first`, which are wanted.
ISOBIT_DEVICE inline void writeEight(const Decoding& job, Index frame, Index first, const Tuple<u32, 8>& elements,
                                     Tally& tally) {
  i32* const out = &job.pixels[job.wanted.placeOf(frame, u32(first))];
  const u32 masked = job.mask.size ? job.mask[first / 8] : 0;
  for (int i = 0; i < 8; ++i) out[i] = job.rule.apply(job.type.widen(elements[i]), masked >> i & 1, tally);
}

// Parses an LZ4 block, and says whether it is sound and gives exactly `size` bytes. Every copy that it asks for,
// literals(from, to, count) or match(distance, to, count), is within bounds.
template <class Literals, class Match>
ISOBIT_DEVICE bool parseLz4(const u8* stored, i32 length, i32 size, Literals literals, Match match) {
  i32 in = 0, out = 0;
  const auto extend = [&](i32 count) {
    if (__builtin_expect(count < 15, true)) return count;
    ISOBIT_PLAIN_LOOP
    for (u8 more = 255; more == 255; count += more) {
      if (in == length || count > size) return INT32_MAX - MIN_MATCH;
      more = stored[in++];
    }
    return count;
  };
  while (in < length) {
    const u8 token = stored[in++];
    const i32 plain = extend(token >> 4);
    if (plain > length - in || plain > size - out) return false;
    literals(in, out, plain);
    in += plain;
    out += plain;
    if (length - in < 2) break;
    const i32 distance = stored[in] | stored[in + 1] << 8;
    in += 2;
    const i32 repeated = extend(token & 15) + MIN_MATCH;
    if (u32(distance - 1) >= u32(out) || repeated > size - out) return false;
    match(distance, out, repeated);
    out += repeated;
  }
  return in == length && out == size;
}

struct Block {
  Index offset;  // in the batch's bytes
  i32 length;
  i32 frame, first, elements;  // no elements: nothing to do
};

struct BlockWalk {
  Decoding decoding;
  // Per frame: the elements in a block, or 0 for a bad header; and the place of its first block in `blocks`.
  Span<const i32> sizes;
  Span<const Index> firsts;
  Span<Block> blocks;  // start as zeros
};

// Goes through one frame's blocks and lists them.
struct BlockCursor {
  Index at, end;
  i32 frame, elements, first = 0, whole;
  Block* next;
  bool sound;

  ISOBIT_DEVICE BlockCursor(const BlockWalk& job, Index frame)
      : at(job.decoding.extents[frame].offset + CHUNK_HEADER_BYTES),
        end(job.decoding.extents[frame].offset + job.decoding.extents[frame].length),
        frame(i32(frame)),
        elements(job.sizes[frame]),
        whole(i32(job.decoding.area / 8 * 8)),
        next(job.blocks.data + job.firsts[frame]),
        sound(elements > 0) {}

  ISOBIT_DEVICE bool done() const { return !sound || first >= whole; }

  // `header` holds the four bytes at `at`.
  ISOBIT_DEVICE void step(const u8* header) {
    sound = end - at >= 4 && bigEndian32(header) <= u32(lesser<Index>(end - at - 4, INT32_MAX));
    if (!sound) return;
    const i32 length = i32(bigEndian32(header));
    *next++ = {at + 4, length, frame, first, lesser(elements, whole - first)};
    at += 4 + Index(length);
    first += elements;
  }

  ISOBIT_DEVICE void finish(const Decoding& job) const {
    if (!sound || end - at < (job.area - whole) * job.type.bytes) return job.refuse(frame);
    Tally tally{};
    for (Index i = whole; i < job.area; ++i) {
      if (!job.wanted.has(frame, u32(i))) continue;
      const i32 stored = job.type.read(&job.bytes[at + (i - whole) * job.type.bytes]);
      job.pixels[job.wanted.placeOf(frame, u32(i))] = job.rule.apply(stored, job.isMasked(i), tally);
    }
    // The last cells may reach beyond the frame.
    for (Index i = job.wanted.endOfPixels(frame); i < job.wanted.startOf(frame + 1); ++i) job.pixels[i] = MASKED;
    job.count(frame, tally);
  }
};

// Where every block of a batch is. Finding them also refuses damaged frames, and writes the up to 7 elements that
// follow a frame's last block as they are.
struct BlockList {
  explicit BlockList(const Decoding& job);

  Buffer<Block> blocks{0};
  i32 largestBytes = 0;
};

}  // namespace isobit::images
