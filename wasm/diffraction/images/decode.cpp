// The decoders in WebAssembly SIMD. Each decodes a run of pixels and preprocesses it while it is in the cache.
#include <wasm_simd128.h>

#include "diffraction/images/bitshuffle.hpp"
#include "diffraction/images/byte_offset.hpp"

namespace isobit::images {
namespace {

constexpr Index RUN = 4096;

v128_t load(const void* from) { return wasm_v128_load(from); }

// PixelRule::apply on 16 little-endian integers, with a byte of `mask` for each. Gaps make a tenth of a frame come
// here.
[[gnu::always_inline]] inline void applyRule(const PixelRule& rule, const StoredType& type, v128_t mask, i32* pixels,
                                             v128_t (&counted)[2]) {
  const int spare = 32 - 8 * type.bytes;
  const v128_t free8 = wasm_i8x16_eq(mask, wasm_i32x4_splat(0)), bias = wasm_i32x4_splat(rule.bias);
  for (int k = 0; k < 4; ++k) {
    const v128_t free16 = k < 2 ? wasm_i16x8_extend_low_i8x16(free8) : wasm_i16x8_extend_high_i8x16(free8);
    const v128_t unmasked = k % 2 ? wasm_i32x4_extend_high_i16x8(free16) : wasm_i32x4_extend_low_i16x8(free16);
    const v128_t raised = wasm_i32x4_shl(load(pixels + 4 * k), spare);
    const v128_t stored = type.isSigned ? wasm_i32x4_shr(raised, spare) : wasm_u32x4_shr(raised, spare);
    const v128_t error = wasm_v128_or(wasm_i32x4_lt(stored, wasm_i32x4_splat(rule.lowest)),
                                      wasm_i32x4_gt(stored, wasm_i32x4_splat(rule.highest)));
    const v128_t usable = wasm_v128_andnot(unmasked, error);
    const v128_t saturated = wasm_v128_and(usable, wasm_i32x4_gt(stored, wasm_i32x4_splat(rule.saturation)));
    counted[0] = wasm_i32x4_sub(counted[0], wasm_v128_and(error, unmasked));
    counted[1] = wasm_i32x4_sub(counted[1], saturated);
    const v128_t counts = wasm_i32x4_sub(wasm_i32x4_max(stored, bias), bias);
    const v128_t value = wasm_v128_bitselect(wasm_i32x4_splat(SATURATED), counts, saturated);
    wasm_v128_store(pixels + 4 * k, wasm_v128_bitselect(value, wasm_i32x4_splat(MASKED), usable));
  }
}

// Widens and preprocesses, in place, pixels that hold their stored bytes with zeros or anything in the spare ones.
void finishRun(const Decoding& job, Index frame, Index first, Index count) {
  i32* const pixels = &job.pixels[frame * job.area + first];
  const u8* const mask = job.mask.size ? &job.mask[first] : nullptr;
  const PixelRule rule = job.rule;
  const StoredType type = job.type;
  const u32 kept = ~0u >> (32 - 8 * type.bytes);
  const bool plain = !type.isFloat && !type.bigEndian && !rule.asStored;
  // Values from `bottom` to `top` mean the same whatever the type's size and sign, and need only lose the bias.
  const i32 bottom = greater(rule.lowest, 0);
  const i32 top =
      lesser(lesser(rule.highest, rule.saturation), i32(type.isSigned || type.bytes == 4 ? kept >> 1 : kept));
  const v128_t lowest = wasm_i32x4_splat(bottom), range = wasm_i32x4_splat(top - bottom),
               bias = wasm_i32x4_splat(rule.bias);
  Tally tally{};
  v128_t counted[2] = {};
  for (Index i = 0; i < count; i += 16) {
    if (plain && top >= bottom && i + 16 <= count) {
      v128_t values[4], furthest = wasm_i32x4_splat(0);
      for (int k = 0; k < 4; ++k)
        furthest = wasm_u32x4_max(furthest, wasm_i32x4_sub(values[k] = load(pixels + i + 4 * k), lowest));
      if (!wasm_v128_any_true(mask ? wasm_v128_or(wasm_u32x4_gt(furthest, range), load(mask + i))
                                   : wasm_u32x4_gt(furthest, range))) {
        for (int k = 0; k < 4 && rule.bias; ++k)
          wasm_v128_store(pixels + i + 4 * k, wasm_i32x4_sub(wasm_i32x4_max(values[k], bias), bias));
        continue;
      }
      applyRule(rule, type, mask ? load(mask + i) : wasm_i32x4_splat(0), pixels + i, counted);
      continue;
    }
    for (Index j = i; j < lesser(i + 16, count); ++j)
      pixels[j] = rule.apply(type.widen(pixels[j] & kept), mask && mask[j], tally);
  }
  for (int kind = 0; kind < 2; ++kind)
    for (int lane = 0; lane < 4; ++lane) tally[kind] += counted[kind][lane];
  job.count(frame, tally);
}

void widenRaw(RawDecoding& job) {
  const Index runs = divideUp(job.area, RUN);
  parallelFor(
      runs * job.extents.size,
      [&](Index task) {
        const Index frame = task / runs, first = task % runs * RUN, count = lesser(RUN, job.area - first);
        if (job.extents[frame].length / job.type.bytes < job.area) return job.refuse(frame);
        const u8* __restrict const from = &job.bytes[job.extents[frame].offset + first * job.type.bytes];
        i32* __restrict const to = &job.pixels[frame * job.area + first];
        if (job.type.bytes == 4)
          memcpy(to, from, 4 * count);
        else if (job.type.bytes == 2)
          for (Index i = 0; i < count; ++i) to[i] = reinterpret_cast<const u16*>(from)[i];
        else
          for (Index i = 0; i < count; ++i) to[i] = from[i];
        finishRun(job, frame, first, count);
      },
      16);
}
ISOBIT_TUNED(RawDecoding, widenRaw);

v128_t runningSums16(v128_t values) {
  values = wasm_i16x8_add(values, wasm_i64x2_shl(values, 16));
  values = wasm_i16x8_add(values, wasm_i64x2_shl(values, 32));
  return wasm_i16x8_add(
      values, wasm_i8x16_swizzle(values, wasm_i8x16_const(-1, -1, -1, -1, -1, -1, -1, -1, 6, 7, 6, 7, 6, 7, 6, 7)));
}

// Writes the pixels of 16 one-byte differences, and gives the last in every lane.
v128_t addSixteen(v128_t differences, v128_t value, i32* to) {
  for (const v128_t half : {wasm_i16x8_extend_low_i8x16(differences), wasm_i16x8_extend_high_i8x16(differences)}) {
    const v128_t sums = runningSums16(half), upper = wasm_i32x4_add(value, wasm_i32x4_extend_high_i16x8(sums));
    wasm_v128_store(to, wasm_i32x4_add(value, wasm_i32x4_extend_low_i16x8(sums)));
    wasm_v128_store(to + 4, upper);
    value = wasm_i32x4_shuffle(upper, upper, 3, 3, 3, 3);
    to += 8;
  }
  return value;
}

bool decodeStream(const Decoding& job, Index frame) {
  const u8* in = &job.bytes[job.extents[frame].offset];
  const u8* const end = in + job.extents[frame].length;
  u32 value = 0;
  for (Index first = 0; first < job.area; first += RUN) {
    const Index count = lesser(RUN, job.area - first);
    i32* out = &job.pixels[frame * job.area + first];
    for (i32* const last = out + count; out < last;) {
      v128_t carried = wasm_i32x4_splat(value);
      for (Index rounds = lesser(last - out, end - in) / 16; rounds > 0; --rounds, in += 16, out += 16) {
        const v128_t differences = load(in);
        if (wasm_v128_any_true(wasm_i8x16_eq(differences, wasm_u8x16_splat(ESCAPE)))) break;
        carried = addSixteen(differences, carried, out);
      }
      value = wasm_i32x4_extract_lane(carried, 0);
      for (i32* const stop = out + lesser<Index>(16, last - out); out < stop;) {
        const Token token = readToken(in);
        if (token.length > end - in) return false;
        in += token.length;
        *out++ = value += token.difference;
      }
    }
    finishRun(job, frame, first, count);
  }
  return true;
}

// A stream is serial, and a batch has a frame for each thread.
void decodeStreams(ByteOffsetDecoding& job) {
  parallelFor(
      job.extents.size,
      [&](Index frame) {
        if (!decodeStream(job, frame)) job.refuse(frame);
      },
      1);
}
ISOBIT_TUNED(ByteOffsetDecoding, decodeStreams);

// What the copies of whole vectors may write past the end of a block.
constexpr Index SLACK = 64;

bool inflateBlock(const u8* stored, i32 length, u8* planes, i32 size) {
  const auto copy = [](u8* to, const u8* from, i32 count) {
    i32 i = 0;
    do wasm_v128_store(to + i, load(from + i));
    while ((i += 16) < count);
  };
  return parseLz4(
      stored, length, size, [&](i32 from, i32 to, i32 count) { copy(planes + to, stored + from, count); },
      [&](i32 distance, i32 to, i32 count) {
        u8* const out = planes + to;
        if (distance >= 16) return copy(out, out - distance, count);
        // A short period is repeated to fill a vector, which is stored at whole periods.
        static constexpr auto PERIODS = [] {
          Tuple<Tuple<u8, 16>, 16> periods{};
          for (int period = 1; period < 16; ++period)
            for (int i = 0; i < 16; ++i) periods.values[period].values[i] = u8(i % period);
          return periods;
        }();
        const v128_t pattern = wasm_i8x16_swizzle(load(out - distance), load(&PERIODS[distance]));
        const i32 step = 16 - (PERIODS[distance][15] + 1 == distance ? 0 : PERIODS[distance][15] + 1);
        for (i32 i = 0; i < count; i += step) wasm_v128_store(out + i, pattern);
      });
}

v128_t zipLow(v128_t a, v128_t b) {
  return wasm_i8x16_shuffle(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}
v128_t zipHigh(v128_t a, v128_t b) {
  return wasm_i8x16_shuffle(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

// One byte of each of 128 elements, from 16 bytes of each of eight planes. Says whether any is not zero.
__attribute__((always_inline)) inline bool unshuffleBytes(const u8* planes, i32 planeBytes, v128_t (&rows)[8]) {
  v128_t any = wasm_i32x4_splat(0);
#pragma unroll
  for (int bit = 0; bit < 8; ++bit) any = wasm_v128_or(any, rows[bit] = load(planes + bit * planeBytes));
  if (!wasm_v128_any_true(any)) return false;
    // After the bits are transposed between the rows, byte j of row k belongs to element 8j + k.
#pragma unroll
  for (int distance = 1; distance < 8; distance *= 2) {
    const v128_t which = wasm_u8x16_splat(distance == 1 ? 0x55 : distance == 2 ? 0x33 : 0x0f);
#pragma unroll
    for (int k = 0; k < 8; ++k) {
      if (k & distance) continue;
      const v128_t differing =
          wasm_v128_and(wasm_v128_xor(wasm_u64x2_shr(rows[k], distance), rows[k + distance]), which);
      rows[k] = wasm_v128_xor(rows[k], wasm_i64x2_shl(differing, distance));
      rows[k + distance] = wasm_v128_xor(rows[k + distance], differing);
    }
  }
#pragma unroll
  for (int round = 0; round < 3; ++round) {
    const v128_t before[8] = {rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7]};
#pragma unroll
    for (int k = 0; k < 4; ++k) {
      rows[2 * k] = zipLow(before[k], before[k + 4]);
      rows[2 * k + 1] = zipHigh(before[k], before[k + 4]);
    }
  }
  return true;
}

void unshuffleBlock(const u8* planes, i32 elements, i32 elementBytes, i32* out) {
  const i32 planeBytes = elements / 8;
  i32 column = 0;
  for (; column + 16 <= planeBytes; column += 16) {
    for (i32 byte = 0; byte < elementBytes; ++byte) {
      v128_t rows[8];
      if (!unshuffleBytes(planes + 8 * byte * planeBytes + column, planeBytes, rows) && byte > 0) continue;
#pragma unroll
      for (int k = 0; k < 8; ++k) {
        const v128_t low = wasm_u16x8_extend_low_u8x16(rows[k]), high = wasm_u16x8_extend_high_u8x16(rows[k]);
        const v128_t wide[4] = {wasm_u32x4_extend_low_u16x8(low), wasm_u32x4_extend_high_u16x8(low),
                                wasm_u32x4_extend_low_u16x8(high), wasm_u32x4_extend_high_u16x8(high)};
        i32* const to = out + 8 * column + 16 * k;
        if (byte == 0)
          for (int q = 0; q < 4; ++q) wasm_v128_store(to + 4 * q, wide[q]);
        else
          for (int q = 0; q < 4; ++q)
            wasm_v128_store(to + 4 * q, wasm_v128_or(load(to + 4 * q), wasm_i32x4_shl(wide[q], 8 * byte)));
      }
    }
  }
  for (; column < planeBytes; ++column) {
    const auto eight = unshuffleEight(planes, planeBytes, column, elementBytes);
    memcpy(out + 8 * column, &eight, sizeof eight);
  }
}

void decodeBlocks(BitshuffleDecoding& job) {
  const BlockList list(job);
  const Index room = list.largestBytes + SLACK;
  // Huge blocks, of which there are then few, do not get a buffer for every thread.
  const bool shared = room > 1 << 24;
  const Buffer<u8> scratch(i64(room) * (shared ? 1 : device::workerCount()));
  forEachRange(list.blocks.span().size, shared ? list.blocks.span().size : 16, [&](Index first, Index end, u32 worker) {
    u8* const planes = &scratch.span()[shared ? 0 : worker * room];
    for (Index i = first; i < end; ++i) {
      const Block block = list.blocks.span()[i];
      if (block.elements == 0) continue;
      if (!inflateBlock(&job.bytes[block.offset], block.length, planes, block.elements * job.type.bytes)) {
        job.refuse(block.frame);
        continue;
      }
      unshuffleBlock(planes, block.elements, job.type.bytes, &job.pixels[block.frame * job.area + block.first]);
      finishRun(job, block.frame, block.first, block.elements);
    }
  });
}
ISOBIT_TUNED(BitshuffleDecoding, decodeBlocks);

}  // namespace
}  // namespace isobit::images
