// A libFuzzer target for the dispatcher and every engine behind it, the image decoders among them.
// An input is a 16-bit length, a message of that length, and bulk bytes. tools/fuzz-seeds.js writes the first ones.
#include "core/dispatcher.hpp"
#include "file_loader.hpp"
#include "start.hpp"

namespace isobit {

// In place of file_loader.cpp, so that made-up paths are never opened.
void FileLoader::load(void*, std::vector<device::FileRange>) { throw DataError("no files while fuzzing"); }
void FileLoader::await(const void*) {}
void FileLoader::cancel(const void*) noexcept {}

}  // namespace isobit

extern "C" int LLVMFuzzerInitialize(int*, char***) {
  isobit::device::start(1);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  if (size < 2) return 0;
  const std::span<const std::uint8_t> rest(data + 2, size - 2);
  const std::size_t length = isobit::lesser<std::size_t>(data[0] | data[1] << 8, rest.size());
  std::vector<std::uint8_t> out(256);
  isobit::Dispatcher().answer(rest.first(length), rest.subspan(length), out);
  return 0;
}

// A request for much memory is refused, as by a small machine.
extern "C" const char* __asan_default_options() { return "allocator_may_return_null=1:max_allocation_size_mb=32"; }
