// Files into arrays, where the host can read them (ts/runtime/wasm/instance.ts). The threads share the reading.
#include "core/launch.hpp"

namespace isobit::device {
namespace {

constexpr u64 TASK_BYTES = 1 << 20;
constexpr u32 COMPLAINT_BYTES = 120;

// As the host reads it: three doubles.
struct Piece {
  f64 offset, length, address;
};

// Pieces of one file, which is opened once for them.
struct Reading {
  const std::string* path;
  u32 first, count;
  char complaint[COMPLAINT_BYTES];
};

}  // namespace

// On failure it leaves the cause in `complaint`, which comes zeroed.
extern "C" __attribute__((import_module("host"), import_name("readFile"))) void hostReadFile(
    const char* path, u32 pathBytes, const void* pieces, u32 count, char* complaint, u32 complaintBytes);

void load(void* buffer, std::vector<FileRange> ranges) {
  std::vector<Piece> pieces;
  std::vector<Reading> readings;
  u64 bytes = 0;
  for (const FileRange& range : ranges)
    for (u64 done = 0; done < range.length; done += TASK_BYTES) {
      if (readings.empty() || bytes >= TASK_BYTES || *readings.back().path != range.path) {
        readings.push_back({&range.path, u32(pieces.size()), 0, {}});
        bytes = 0;
      }
      const u64 length = lesser(TASK_BYTES, range.length - done);
      pieces.push_back(
          {f64(range.offset + done), f64(length), f64(reinterpret_cast<u32>(buffer) + range.destination + done)});
      ++readings.back().count;
      bytes += length;
    }
  forEachRange(readings.size(), 1, [&](Index first, Index end, u32) {
    for (Index i = first; i < end; ++i) {
      auto& [path, piece, count, complaint] = readings[i];
      hostReadFile(path->data(), path->size(), &pieces[piece], count, complaint, COMPLAINT_BYTES - 1);
    }
  });
  for (const Reading& reading : readings)
    if (reading.complaint[0]) throw DataError(*reading.path + ": " + reading.complaint);
}

void awaitLoad(const void*) {}

}  // namespace isobit::device
