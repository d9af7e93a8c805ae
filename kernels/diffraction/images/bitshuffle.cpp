// Bitshuffle-LZ4 decoding with a team to a block, after Jon Wright's GPU decoder: all lanes parse the LZ4 sequences
// alike and share the copying, and the bit planes go from scratch memory straight into preprocessing.
#include "diffraction/images/bitshuffle.hpp"

namespace isobit::images {
namespace {

// Larger blocks, which detectors do not write, are decoded in device memory.
constexpr i32 MAX_SCRATCH_BLOCK = 32 * 1024;
constexpr i32 GROUP = 8 * TEAM_LANES;
// A lane's eight elements take nine words, so that lanes write to different banks of shared memory.
constexpr i32 STAGE_WORDS = 9 * TEAM_LANES;
// Before that, the stage holds a block's stored bytes, if they fit: parsing reads them one by one.
constexpr i32 STAGE_BYTES = 2048;
static_assert(STAGE_BYTES >= 4 * STAGE_WORDS);

// What a lane copies at once.
struct alignas(16) Sixteen {
  u32 words[4];
};
// A match of this many bytes is worth aligning.
constexpr i32 LONG_MATCH = 160;

// Elements per block, or 0 for a bad header.
ISOBIT_DEVICE i32 blockElements(const Decoding& job, Index frame) {
  const Extent extent = job.extents[frame];
  if (extent.length < CHUNK_HEADER_BYTES) return 0;
  const u8* const header = &job.bytes[extent.offset];
  const u32 blockBytes = bigEndian32(header + 8) ? bigEndian32(header + 8) : 8192;
  if (bigEndian32(header) != 0 || bigEndian32(header + 4) != u64(job.area) * job.type.bytes) return 0;
  if (blockBytes % (8 * job.type.bytes) != 0) return 0;
  const i32 elements = i32(lesser<u32>(blockBytes / job.type.bytes, u32(divideUp(job.area, 8) * 8)));
  // A block takes five bytes at least.
  return job.area / elements > extent.length / 5 ? 0 : elements;
}

void walkBlocks(BlockWalk& walk) {
  const BlockWalk job = walk;
  parallelFor(
      job.sizes.size,
      ISOBIT_KERNEL(Index frame) {
        BlockCursor cursor(job, frame);
        while (!cursor.done()) cursor.step(&job.decoding.bytes[cursor.at]);
        cursor.finish(job.decoding);
      },
      1);
}

// A match that overlaps itself repeats its first `distance` bytes.
ISOBIT_DEVICE inline void copyMatch(const Team& team, u8* out, i32 distance, i32 count) {
  if (distance >= count && count < LONG_MATCH) return team.forFew(count, [&](i32 i) { out[i] = out[i - distance]; });
  const bool isPowerOfTwo = (distance & (distance - 1)) == 0;
  // The high planes are runs of zeros or repeat each other, and make up most of a block.
  if (isPowerOfTwo && count >= LONG_MATCH) {
    const i32 head = 32 - i32(reinterpret_cast<std::uintptr_t>(out) % 16), pieces = (count - head) / 16;
    const i32 period = greater(distance / 16, 1), tail = head + 16 * pieces;
    const auto repeat = [&](i32 i) { out[i] = out[(i & (distance - 1)) - distance]; };
    Sixteen* const aligned = reinterpret_cast<Sixteen*>(out + head);
    team.forFew(head, repeat);
    team.forFew(pieces, [&](i32 i) { aligned[i] = aligned[(i & (period - 1)) - period]; });
    team.forFew(count - tail, [&](i32 i) { repeat(tail + i); });
  } else if (isPowerOfTwo || distance >= count) {
    const i32 period = isPowerOfTwo ? distance - 1 : ~0;
    team.forFew(count, [&](i32 i) { out[i] = out[(i & period) - distance]; });
  } else {
    team.forFew(count, [&](i32 i) { out[i] = out[u32(i) % u32(distance) - Index(distance)]; });
  }
}

ISOBIT_DEVICE inline bool inflate(const Team& team, const u8* stored, i32 length, u8* planes, i32 size) {
  return parseLz4(
      stored, length, size,
      [&](i32 from, i32 to, i32 count) { team.forFew(count, [&](i32 i) { planes[to + i] = stored[from + i]; }); },
      [&](i32 distance, i32 to, i32 count) { copyMatch(team, planes + to, distance, count); });
}

ISOBIT_DEVICE inline void decodeBlock(const Team& team, const Decoding& job, const Block& block, u8* planes,
                                      u32* stage) {
  const i32 skipped = i32(block.offset % 16), size = block.elements * job.type.bytes;
  bool sound;
  if (block.length <= STAGE_BYTES - skipped) {
    const Sixteen* const from = reinterpret_cast<const Sixteen*>(&job.bytes[block.offset - skipped]);
    team.forEach((skipped + block.length + 15) / 16, [&](i32 i) { reinterpret_cast<Sixteen*>(stage)[i] = from[i]; });
    sound = inflate(team, reinterpret_cast<const u8*>(stage) + skipped, block.length, planes, size);
  } else {
    sound = inflate(team, &job.bytes[block.offset], block.length, planes, size);
  }
  if (!sound) return team.once([&] { job.refuse(block.frame); });
  Tally tally{};
  if (!job.wanted.isAll()) {
    team.forEach(block.elements / 8, [&](i32 column) {
      const Index first = block.first + 8 * column;
      if (job.wanted.has(block.frame, u32(first)))
        writeEight(job, block.frame, first, unshuffleEight(planes, block.elements / 8, column, job.type.bytes), tally);
    });
    return job.count(block.frame, tally);
  }
  for (i32 first = 0; first < block.elements; first += GROUP) {
    const i32 count = lesser(GROUP, block.elements - first);
    team.forEach(count / 8, [&](i32 lane) {
      const auto elements = unshuffleEight(planes, block.elements / 8, first / 8 + lane, job.type.bytes);
      for (int i = 0; i < 8; ++i) stage[9 * lane + i] = elements[i];
    });
    job.write(
        team, block.frame, block.first + first, count, [&](i32 i) { return job.type.widen(stage[i + i / 8]); }, tally);
  }
  job.count(block.frame, tally);
}

void listBlocks(Decoding job, BlockList& list) {
  const Buffer<i32> sizeBuffer(job.extents.size);
  const auto sizes = sizeBuffer.span();
  parallelFor(
      sizes.size, ISOBIT_KERNEL(Index frame) { sizes[frame] = blockElements(job, frame); });
  std::vector<Index> firstBlocks{0};
  for (const i32 elements : toHost(sizes)) {
    firstBlocks.push_back(firstBlocks.back() + (elements ? divideUp(job.area / 8 * 8, elements) : 0));
    list.largestBytes = greater(list.largestBytes, elements * job.type.bytes);
  }
  list.blocks = Buffer<Block>(firstBlocks.back());
  const Buffer<Index> firstBuffer(firstBlocks);
  BlockWalk walk{job, sizes, firstBuffer.span(), zeroed(list.blocks.span())};
  schedule(walk, walkBlocks);
}

}  // namespace

BlockList::BlockList(const Decoding& job) { listBlocks(job, *this); }

void decodeBitshuffle(BitshuffleDecoding& decoding) {
  const Decoding job = decoding;
  const BlockList list(job);
  const auto blocks = list.blocks.span();
  const i32 blockBytes = list.largestBytes;
  if (blockBytes <= MAX_SCRATCH_BLOCK) {
    return forEachTeam(
        blocks.size, STAGE_BYTES + blockBytes, ISOBIT_KERNEL(Team & team, Index i) {
          u32* const stage = team.scratch<u32>(STAGE_BYTES / 4);
          if (blocks[i].elements) decodeBlock(team, job, Block(blocks[i]), team.scratch<u8>(blockBytes), stage);
        });
  }
  const Buffer<u8> planeBuffer(i64(job.area) * job.extents.size * job.type.bytes);
  const auto planes = planeBuffer.span();
  forEachTeam(
      blocks.size, STAGE_BYTES, ISOBIT_KERNEL(Team & team, Index i) {
        const Block block = blocks[i];
        if (block.elements)
          decodeBlock(team, job, block, &planes[(block.frame * job.area + block.first) * job.type.bytes],
                      team.scratch<u32>(STAGE_BYTES / 4));
      });
}

}  // namespace isobit::images
