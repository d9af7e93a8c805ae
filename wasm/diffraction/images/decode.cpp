// The raw and byte-offset decoders in WebAssembly SIMD. Each decodes a run of pixels and preprocesses it while it is in
// the cache.
#include <wasm_simd128.h>

#include "diffraction/images/byte_offset.hpp"
#include "diffraction/images/vector_rule.hpp"

namespace isobit::images {
namespace {

constexpr Index RUN = 4096;

// Widens and preprocesses, in place, pixels that hold their stored bytes with zeros or anything in the spare ones.
void finishRun(const Decoding& job, Index frame, Index first, Index count) {
  VectorRule rule(job);
  rule.apply(&job.pixels[frame * job.area + first], first, count);
  job.count(frame, rule.tally());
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

}  // namespace
}  // namespace isobit::images
