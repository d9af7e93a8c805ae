// The bitshuffle-LZ4 decoder in WebAssembly SIMD. A block's planes stay in the cache, and each pixel is stored once.
#include "diffraction/images/bitshuffle.hpp"

#include "diffraction/images/vector_rule.hpp"

namespace isobit::images {
namespace {

// What the copies of whole vectors may write past the end of a block.
constexpr Index SLACK = 128;
// The pixels of one vector of each plane.
constexpr i32 GROUP_PIXELS = 128;

// For each distance of a match up to 16, the swizzle that repeats so many bytes to fill a vector.
constexpr auto PERIODS = [] {
  Tuple<Tuple<u8, 16>, 17> periods{};
  for (int period = 1; period <= 16; ++period)
    for (int i = 0; i < 16; ++i) periods.values[period].values[i] = u8(i % period);
  return periods;
}();

// Copies the bytes from 16 to `count`, and up to 63 more. `from` is 16 bytes or more behind `to`, or apart from it.
[[gnu::always_inline]] inline void copyRest(u8* to, const u8* from, i32 count) {
#pragma nounroll
  for (i32 i = 16; i < count; i += 64)
#pragma unroll
    for (int k = 0; k < 64; k += 16) wasm_v128_store(to + i + k, load(from + i + k));
}

// Most literals and matches take one vector, and the branch on that is the only one that is hard to predict.
[[gnu::noinline]] bool inflateBlock(const u8* stored, i32 length, u8* planes, i32 size) {
  return parseLz4(
      stored, length, size,
      [&](i32 from, i32 to, i32 count) {
        wasm_v128_store(planes + to, load(stored + from));
        copyRest(planes + to, stored + from, count);
      },
      [&](i32 distance, i32 to, i32 count) {
        u8* const out = planes + to;
        const v128_t first = wasm_i8x16_swizzle(load(out - distance), load(&PERIODS[lesser(distance, 16)]));
        wasm_v128_store(out, first);
        if (count <= 16) return;
        if (distance >= 16) return copyRest(out, out - distance, count);
        // The vector is stored again at whole periods.
        const i32 left = PERIODS[distance][15] + 1, step = left == distance ? 16 : 16 - left;
#pragma nounroll
        for (i32 i = step; i < count; i += 4 * step)
#pragma unroll
          for (int k = 0; k < 4; ++k) wasm_v128_store(out + i + k * step, first);
      });
}

v128_t zipLow(v128_t a, v128_t b) {
  return wasm_i8x16_shuffle(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}
v128_t zipHigh(v128_t a, v128_t b) {
  return wasm_i8x16_shuffle(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
}

// Says whether a vector of any of `count` planes has a bit set.
[[gnu::always_inline]] inline bool hasBits(const u8* planes, i32 planeBytes, i32 count) {
  v128_t any = wasm_i32x4_splat(0);
#pragma nounroll
  for (i32 first = 0; first < count; first += 8)
#pragma unroll
    for (int bit = 0; bit < 8; ++bit) any = wasm_v128_or(any, load(planes + (first + bit) * planeBytes));
  return wasm_v128_any_true(any);
}

// One byte of each of 128 elements, from a vector of each of eight planes.
[[gnu::always_inline]] inline void unshuffleBytes(const u8* planes, i32 planeBytes, v128_t (&rows)[8]) {
#pragma unroll
  for (int bit = 0; bit < 8; ++bit) rows[bit] = load(planes + bit * planeBytes);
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
}

// visit(quarter, pixels) for four pixels at a time of 16 bytes.
template <class Visit>
[[gnu::always_inline]] inline void widen(v128_t bytes, Visit visit) {
  const v128_t zero = wasm_i32x4_splat(0), low = zipLow(bytes, zero), high = zipHigh(bytes, zero);
  visit(0, wasm_i16x8_shuffle(low, zero, 0, 8, 1, 9, 2, 10, 3, 11));
  visit(1, wasm_i16x8_shuffle(low, zero, 4, 12, 5, 13, 6, 14, 7, 15));
  visit(2, wasm_i16x8_shuffle(high, zero, 0, 8, 1, 9, 2, 10, 3, 11));
  visit(3, wasm_i16x8_shuffle(high, zero, 4, 12, 5, 13, 6, 14, 7, 15));
}

// A group's pixels in the batch. `cells` has a bit for each of its four cells that is wanted.
struct GroupPlace {
  Index first;  // in its frame
  u32 cells;
  i32* out;
};

// visit(row, out) for the rows of 16 pixels that are wanted. The others go to `spare`, which saves a branch.
template <class Visit>
[[gnu::always_inline]] inline void forEachRow(GroupPlace place, i32* spare, Visit visit) {
#pragma unroll
  for (int cell = 0; cell < 4; ++cell) {
    const u32 isWanted = place.cells >> cell & 1;
    i32* const to = isWanted ? place.out : spare;
    visit(2 * cell, to);
    visit(2 * cell + 1, to + 16);
    place.out += CELL_PIXELS * isWanted;
  }
}

// The higher bytes, and then the rule, for a group whose lowest bytes are stored.
[[gnu::noinline]] void finishGroup(const u8* planes, i32 planeBytes, i32 elementBytes, GroupPlace place, i32* spare,
                                   VectorRule& rule) {
  for (i32 byte = 1; byte < elementBytes; ++byte) {
    if (!hasBits(planes + 8 * byte * planeBytes, planeBytes, 8)) continue;
    v128_t rows[8];
    unshuffleBytes(planes + 8 * byte * planeBytes, planeBytes, rows);
    forEachRow(place, spare, [&](int row, i32* to) {
      widen(rows[row], [&](int quarter, v128_t bits) {
        wasm_v128_store(to + 4 * quarter, wasm_v128_or(load(to + 4 * quarter), wasm_i32x4_shl(bits, 8 * byte)));
      });
    });
  }
  if (place.cells == 15) return rule.apply(place.out, place.first, GROUP_PIXELS);
  for (u32 cells = place.cells; cells; cells &= cells - 1, place.out += CELL_PIXELS)
    rule.apply(place.out, place.first + CELL_PIXELS * lowestBit(cells), CELL_PIXELS);
}

// Nearly all groups hold small counts and no masked pixel, and are done once their lowest bytes are stored.
[[gnu::noinline]] void unshuffleBlock(const Decoding& shared, const Block& block, const u8* planes, i32* spare) {
  const Decoding job = shared;
  VectorRule rule(job);
  const i32 planeBytes = block.elements / 8, unchanged = rule.highestUnchanged();
  const v128_t highest = wasm_u8x16_splat(u8(clamp(unchanged, 0, 255)));
  const bool hasGroups = job.wanted.isAll() || block.first % GROUP_PIXELS == 0;
  const i32 grouped = hasGroups ? planeBytes / 16 * 16 : 0;
  for (i32 column = 0; column < grouped; column += 16) {
    const u32 first = block.first + 8 * column, cells = job.wanted.bitsFrom(block.frame, first) & 15;
    if (cells == 0) continue;
    const GroupPlace place{Index(first), cells, &job.pixels[job.wanted.placeOf(block.frame, first)]};
    v128_t rows[8], brightest = wasm_i32x4_splat(0);
    unshuffleBytes(planes + column, planeBytes, rows);
    forEachRow(place, spare, [&](int row, i32* to) {
      brightest = wasm_u8x16_max(brightest, rows[row]);
      widen(rows[row], [&](int quarter, v128_t counts) { wasm_v128_store(to + 4 * quarter, counts); });
    });
    if (unchanged < 0 || wasm_v128_any_true(wasm_v128_or(rule.maskAt(first), wasm_u8x16_sub_sat(brightest, highest))) ||
        hasBits(planes + 8 * planeBytes + column, planeBytes, 8 * job.type.bytes - 8))
      finishGroup(planes + column, planeBytes, job.type.bytes, place, spare, rule);
  }
  Tally tally = rule.tally();
  for (i32 column = grouped; column < planeBytes; ++column)
    if (job.wanted.has(block.frame, block.first + 8 * column))
      writeEight(job, block.frame, block.first + 8 * column, unshuffleEight(planes, planeBytes, column, job.type.bytes),
                 tally);
  job.count(block.frame, tally);
}

void decodeBlocks(BitshuffleDecoding& job) {
  const BlockList list(job);
  const Index room = list.largestBytes + SLACK;
  // Huge blocks, of which there are then few, do not get a buffer for every thread.
  const bool shared = room > 1 << 24;
  const Buffer<u8> scratch(i64(room) * (shared ? 1 : device::workerCount()));
  forEachRange(list.blocks.span().size, shared ? list.blocks.span().size : 16, [&](Index first, Index end, u32 worker) {
    u8* const planes = &scratch.span()[shared ? 0 : worker * room];
    i32 spare[CELL_PIXELS] = {};
    for (Index i = first; i < end; ++i) {
      const Block block = list.blocks.span()[i];
      if (block.elements == 0) continue;
      if (!inflateBlock(&job.bytes[block.offset], block.length, planes, block.elements * job.type.bytes)) {
        job.refuse(block.frame);
        continue;
      }
      unshuffleBlock(job, block, planes, spare);
    }
  });
}
ISOBIT_TUNED(BitshuffleDecoding, decodeBlocks);

}  // namespace
}  // namespace isobit::images
