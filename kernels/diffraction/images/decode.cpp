// The engines that turn a batch of stored frames into preprocessed pixels.
#include "calls/diffraction/images.hpp"
#include "diffraction/images/preprocess.hpp"

namespace isobit::images {
namespace {

constexpr Index RAW_CHUNK = 4096;

void widenRaw(RawDecoding& decoding) {
  const Decoding job = decoding;
  const Index chunks = divideUp(job.area, RAW_CHUNK);
  forEachTeam(
      chunks * job.extents.size, 0, ISOBIT_KERNEL(Team & team, Index task) {
        const Index frame = task / chunks, first = task % chunks * RAW_CHUNK;
        if (job.extents[frame].length / job.type.bytes < job.area) return team.once([&] { job.refuse(frame); });
        const u8* const from = &job.bytes[job.extents[frame].offset + first * job.type.bytes];
        Tally tally{};
        job.write(
            team, frame, first, i32(lesser(RAW_CHUNK, job.area - first)),
            [&](i32 i) { return job.type.read(from + i * job.type.bytes); }, tally);
        job.count(frame, tally);
      });
}

StoredType storedType(const calls::StoredPixels& format) {
  const std::string& name = format.type;
  return {std::stoi(name.substr(1)) / 8, name[0] == 'i', name[0] == 'f', format.bigEndian};
}

PixelRule pixelRule(const calls::FrameDecoding& call) {
  const auto limit = [](f64 value, f64 highest) { return i32(clamp(value, 0.0, highest)); };
  const calls::StoredPixels& format = call.format;
  return {i32(clamp<f64>(format.lowest, -0x400000, INT32_MAX)), limit(format.highest, INT32_MAX),
          limit(format.saturation, INT32_MAX - 1), limit(format.bias, INT32_MAX), call.asStored};
}

// A frame that cannot be decoded, as a missing one of no bytes cannot, comes out all masked.
void reportOutcomes(const calls::FrameDecoding& call, const Decoding& job) {
  std::vector<f64> errors, saturated, damaged;
  for (const FrameOutcome& outcome : toHost(job.outcomes)) {
    if (outcome.damaged) {
      const Index frame = Index(errors.size());
      parallelFor(
          job.area + PIXELS_PER_WORD, ISOBIT_KERNEL(Index i) {
            const Index start = job.wanted.startOf(frame);
            if (i < job.wanted.startOf(frame + 1) - start) job.pixels[start + i] = MASKED;
          });
      damaged.push_back(f64(errors.size()));
    }
    errors.push_back(outcome.damaged ? 0 : outcome.tally[0]);
    saturated.push_back(outcome.damaged ? 0 : outcome.tally[1]);
  }
  call.setErrors(errors);
  call.setSaturated(saturated);
  call.setDamaged(damaged);
}

template <class Run>
void decode(const calls::FrameDecoding& call, Run run, Span<const u32> wanted = {}) {
  const auto bytes = call.bytes();
  const auto mask = call.mask();
  std::vector<Extent> extents;
  Index longest = 0;
  for (const calls::FrameExtent& extent : call.extents) {
    const Index offset = Index(inRange(extent.offset, 0, bytes.size));
    require(offset % 16 == 0, "a frame must start on a multiple of 16 bytes");
    extents.push_back({offset, Index(inRange(extent.length, 0, bytes.size - offset))});
    longest = greater(longest, extents.back().length);
  }
  const FrameShape shape = FrameShape::of(call, i64(extents.size()));
  require(mask.size == 0 || mask.size == divideUp(shape.area(), 8), "the mask is not of the frames' size");
  const Buffer<Extent> onDevice(extents);
  const Buffer<FrameOutcome> outcomes(shape.frames);
  const HeldCells cells(wanted, shape.area(), shape.frames);
  const Decoding job{bytes,
                     onDevice.span(),
                     mask,
                     shape.area(),
                     storedType(call.format),
                     pixelRule(call),
                     call.makePixels(cells.storedPixels()),
                     zeroed(outcomes.span()),
                     cells.view()};
  run(job, longest);
  reportOutcomes(call, job);
}

void raw(const calls::ImagesDecodeRaw& call) {
  decode(call, [](const Decoding& common, Index) {
    RawDecoding job{common};
    schedule(job, widenRaw);
  });
}
ISOBIT_ENGINE(raw);

void byteOffset(const calls::ImagesDecodeByteOffset& call) {
  decode(call, [](const Decoding& common, Index longest) {
    require(!common.type.isFloat && !common.type.bigEndian, "byte-offset streams hold little-endian integers");
    ByteOffsetDecoding job{common, longest};
    schedule(job, decodeByteOffset);
  });
}
ISOBIT_ENGINE(byteOffset);

void scheduleBitshuffle(const Decoding& common, Index) {
  BitshuffleDecoding job{common};
  schedule(job, decodeBitshuffle);
}

void bitshuffle(const calls::ImagesDecodeBitshuffle& call) { decode(call, scheduleBitshuffle); }
ISOBIT_ENGINE(bitshuffle);

// Every block is still inflated, so that damage anywhere in a frame shows.
void wantedCells(const calls::ImagesDecodeWanted& call) { decode(call, scheduleBitshuffle, call.wanted()); }
ISOBIT_ENGINE(wantedCells);

// A bit for each byte that is not zero. The last bits are zeros.
void packMask(const calls::ImagesPackMask& call) {
  const auto mask = call.mask();
  const auto bits = call.makeBits(divideUp(mask.size, 8));
  parallelFor(
      bits.size,
      ISOBIT_KERNEL(Index i) {
        u32 packed = 0;
        // Most pixels are not masked, and the array's padding may be read.
        if (reinterpret_cast<const u64*>(mask.data)[i] != 0)
          for (Index k = 0; k < lesser<Index>(8, mask.size - 8 * i); ++k) packed |= u32(mask[8 * i + k] != 0) << k;
        bits[i] = u8(packed);
      },
      1 << 16);
}
ISOBIT_ENGINE(packMask);

}  // namespace
}  // namespace isobit::images
