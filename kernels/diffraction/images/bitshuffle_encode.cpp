// Bitshuffle-LZ4 encoding, for simulated frames. The matcher is greedy over a hash table, as a detector's is, so that
// the streams are as hard to decode as real ones.
#include "calls/diffraction/images.hpp"
#include "core/primitives.hpp"
#include "diffraction/images/bitshuffle.hpp"

namespace isobit::images {
namespace {

constexpr i32 BLOCK_BYTES = 8192;
// The most that a block takes, with the chunk's header before it and its last elements after it.
constexpr Index SLOT_BYTES = BLOCK_BYTES + 128;
constexpr int HASH_BITS = 10;
// LZ4 requires that a block end in five literals, and that no match start in its last twelve bytes.
constexpr i32 LAST_LITERALS = 5, LAST_MATCH = 12;

struct Writer {
  u8* at;

  ISOBIT_HD void bigEndian(u32 value) {
    for (int shift = 24; shift >= 0; shift -= 8) *at++ = u8(value >> shift);
  }
  ISOBIT_HD void extension(i32 count) {
    if (count < 15) return;
    for (count -= 15; count >= 255; count -= 255) *at++ = 255;
    *at++ = u8(count);
  }
  // The last sequence has no match.
  ISOBIT_HD void sequence(const u8* literals, i32 count, i32 distance, i32 matched) {
    *at++ = u8(lesser(count, 15) << 4 | clamp(matched - MIN_MATCH, 0, 15));
    extension(count);
    for (i32 i = 0; i < count; ++i) *at++ = literals[i];
    if (matched == 0) return;
    *at++ = u8(distance);
    *at++ = u8(distance >> 8);
    extension(matched - MIN_MATCH);
  }
};

// `bytes` is aligned, and may be read a word past its end.
ISOBIT_HD void compressLz4(const u8* bytes, i32 size, u16* table, Writer& out) {
  const auto four = [words = reinterpret_cast<const u32*>(bytes)](i32 at) {
    return u32((u64(words[at / 4 + 1]) << 32 | words[at / 4]) >> at % 4 * 8);
  };
  const i32 end = size - LAST_LITERALS;
  i32 anchor = 0;
  for (i32 at = 1; at < size - LAST_MATCH;) {
    u16& slot = table[four(at) * 2654435761u >> (32 - HASH_BITS)];
    const i32 earlier = slot;
    slot = u16(at);
    if (four(earlier) != four(at)) {
      // The longer nothing has matched, the less likely it becomes.
      at += 1 + (at - anchor) / 64;
      continue;
    }
    i32 matched = MIN_MATCH;
    while (at + matched + 4 <= end && four(earlier + matched) == four(at + matched)) matched += 4;
    while (at + matched < end && bytes[earlier + matched] == bytes[at + matched]) ++matched;
    out.sequence(bytes + anchor, at - anchor, at - earlier, matched);
    anchor = at += matched;
  }
  out.sequence(bytes + anchor, size - anchor, 0, 0);
}

// Negative pixels are stored as the type's maximum, and no count as more than `overload`.
void encodeBitshuffle(const calls::ImagesEncodeBitshuffle& call) {
  const FrameShape shape = FrameShape::of(call);
  const auto pixels = call.pixels(shape.size());
  const i32 elementBytes = i32(call.elementBytes);
  require(elementBytes != 3, "elements have 1, 2 or 4 bytes");
  const u32 maximum = ~0u >> (32 - 8 * elementBytes), overload = u32(inRange(call.overload, 0, maximum));
  const Index area = shape.area(), whole = area / 8 * 8, elements = BLOCK_BYTES / elementBytes;
  const Index blocks = greater<Index>(1, divideUp(whole, elements)), tasks = blocks * shape.frames;
  require(tasks <= INT32_MAX / SLOT_BYTES, "the batch has too many pixels");
  const Buffer<u8> slotBuffer(tasks * SLOT_BYTES);
  const Buffer<i32> offsetBuffer(tasks + 1);
  const auto slots = slotBuffer.span();
  const auto offsets = zeroed(offsetBuffer.span());

  forEachTeam(
      tasks, Team::room<u8>(BLOCK_BYTES + 4) + Team::room<u16>(1 << HASH_BITS), ISOBIT_KERNEL(Team & team, Index task) {
        u8* const planes = team.scratch<u8>(BLOCK_BYTES + 4);
        u16* const table = team.scratch<u16>(1 << HASH_BITS);
        const i32* const frame = &pixels[task / blocks * area];
        const auto stored = [&](Index i) { return frame[i] < 0 ? maximum : lesser(u32(frame[i]), overload); };
        const Index first = task % blocks * elements;
        const i32 columns = i32(lesser(elements, whole - first) / 8);
        team.forEach(1 << HASH_BITS, [&](i32 i) { table[i] = 0; });
        team.forEach(columns, [&](i32 column) {
          for (i32 byte = 0; byte < elementBytes; ++byte) {
            u64 bits = 0;
            for (int i = 0; i < 8; ++i) bits |= u64(stored(first + 8 * column + i) >> 8 * byte & 0xff) << 8 * i;
            bits = transposeBits(bits);
            for (int bit = 0; bit < 8; ++bit) planes[(8 * byte + bit) * columns + column] = u8(bits >> 8 * bit);
          }
        });
        team.once([&] {
          Writer out{&slots[task * SLOT_BYTES]};
          if (first == 0) {
            out.bigEndian(0);
            out.bigEndian(u32(area * elementBytes));
            out.bigEndian(BLOCK_BYTES);
          }
          if (columns > 0) {
            Writer length = out;
            out.at += 4;
            compressLz4(planes, 8 * columns * elementBytes, table, out);
            length.bigEndian(u32(out.at - length.at - 4));
          }
          for (Index i = whole; i < area && task % blocks == blocks - 1; ++i)
            for (i32 byte = 0; byte < elementBytes; ++byte) *out.at++ = u8(stored(i) >> 8 * byte);
          offsets[task] = i32(out.at - &slots[task * SLOT_BYTES]);
        });
      });

  const auto bytes = call.makeBytes(exclusiveScan(offsets));
  const auto ends = call.makeEnds(shape.frames);
  forEachTeam(
      tasks, 0, ISOBIT_KERNEL(Team & team, Index task) {
        const u8* const from = &slots[task * SLOT_BYTES];
        u8* const to = &bytes[offsets[task]];
        team.forEach(offsets[task + 1] - offsets[task], [&](i32 i) { to[i] = from[i]; });
        if (task % blocks == 0) team.once([&] { ends[task / blocks] = offsets[task + blocks]; });
      });
}
ISOBIT_ENGINE(encodeBitshuffle);

}  // namespace
}  // namespace isobit::images
