// The engines that turn a batch of stored frames into preprocessed pixels.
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

StoredType storedType(const Param& format) {
  const std::string& name = format["type"].text();
  const std::string bits = name.empty() ? name : name.substr(1);
  const bool isInteger = (bits == "8" || bits == "16" || bits == "32") && (name[0] == 'u' || name[0] == 'i');
  require(isInteger || name == "f32", "the pixel type is unknown");
  return {std::stoi(bits) / 8, name[0] == 'i', name[0] == 'f', format["bigEndian"].flag()};
}

PixelRule pixelRule(const Call& call) {
  const auto limit = [&](const char* name, f64 highest) {
    return i32(clamp(call["format"][name].number(), 0.0, highest));
  };
  return {limit("lowest", INT32_MAX), limit("highest", INT32_MAX), limit("saturation", INT32_MAX - 1),
          limit("bias", INT32_MAX), call["asStored"].flag()};
}

// A frame that cannot be decoded, as a missing one of no bytes cannot, comes out all masked.
void reportOutcomes(Call& call, const Decoding& job) {
  std::vector<f64> errors, saturated, damaged;
  for (const FrameOutcome& outcome : toHost(job.outcomes)) {
    if (outcome.damaged) {
      const Span<i32> pixels = job.pixels.slice(Index(errors.size()) * job.area, job.area);
      parallelFor(
          pixels.size, ISOBIT_KERNEL(Index i) { pixels[i] = MASKED; });
      damaged.push_back(f64(errors.size()));
    }
    errors.push_back(outcome.damaged ? 0 : outcome.tally[0]);
    saturated.push_back(outcome.damaged ? 0 : outcome.tally[1]);
  }
  call.result("errors", errors);
  call.result("saturated", saturated);
  call.result("damaged", damaged);
}

template <class Run>
void decode(Call& call, Run run) {
  const auto bytes = call.input<u8>("bytes");
  const auto mask = call.input<u8>("mask");
  std::vector<Extent> extents;
  Index longest = 0;
  for (const Param& extent : call["extents"].list()) {
    const Index offset = Index(extent["offset"].integer(0, bytes.size));
    require(offset % 16 == 0, "a frame must start on a multiple of 16 bytes");
    extents.push_back({offset, Index(extent["length"].integer(0, bytes.size - offset))});
    longest = greater(longest, extents.back().length);
  }
  const FrameShape shape = FrameShape::of(call, i64(extents.size()));
  require(mask.size == 0 || mask.size == shape.area(), "the mask is not of the frames' size");
  const Buffer<Extent> onDevice(extents);
  const Buffer<FrameOutcome> outcomes(shape.frames);
  const Decoding job{bytes,
                     onDevice.span(),
                     mask,
                     shape.area(),
                     storedType(call["format"]),
                     pixelRule(call),
                     call.output<i32>("pixels", shape.size()),
                     zeroed(outcomes.span())};
  run(job, longest);
  reportOutcomes(call, job);
}

void raw(Call& call) {
  decode(call, [](const Decoding& common, Index) {
    RawDecoding job{common};
    schedule(job, widenRaw);
  });
}
ISOBIT_ENGINE("images.decodeRaw", raw);

void byteOffset(Call& call) {
  decode(call, [](const Decoding& common, Index longest) {
    require(!common.type.isFloat && !common.type.bigEndian, "byte-offset streams hold little-endian integers");
    ByteOffsetDecoding job{common, longest};
    schedule(job, decodeByteOffset);
  });
}
ISOBIT_ENGINE("images.decodeByteOffset", byteOffset);

void bitshuffle(Call& call) {
  decode(call, [](const Decoding& common, Index) {
    BitshuffleDecoding job{common};
    schedule(job, decodeBitshuffle);
  });
}
ISOBIT_ENGINE("images.decodeBitshuffle", bitshuffle);

}  // namespace
}  // namespace isobit::images
