// libbzip2's decoder as a module of its own. ts/io/bzip2.ts feeds it and drains it through two fixed buffers.
#include <bzlib.h>

#define EXPORT(name) extern "C" __attribute__((export_name(#name)))

namespace {
constexpr unsigned BUFFER_BYTES = 1 << 18;
char input[BUFFER_BYTES], output[BUFFER_BYTES];
bz_stream stream;
}  // namespace

EXPORT(bufferBytes) unsigned bufferBytes() { return BUFFER_BYTES; }
EXPORT(inputStart) char* inputStart() { return input; }
EXPORT(outputStart) char* outputStart() { return output; }

EXPORT(startStream) void startStream() {
  BZ2_bzDecompressEnd(&stream);
  BZ2_bzDecompressInit(&stream, 0, 0);
}

// Decodes from the first `length` bytes of the input, and gives libbzip2's status.
EXPORT(decode) int decode(unsigned length) {
  stream.next_in = input;
  stream.avail_in = length;
  stream.next_out = output;
  stream.avail_out = BUFFER_BYTES;
  return BZ2_bzDecompress(&stream);
}

EXPORT(bytesUnread) unsigned bytesUnread() { return stream.avail_in; }
EXPORT(bytesMade) unsigned bytesMade() { return BUFFER_BYTES - stream.avail_out; }

// The library asks for this where it is built without stdio.
extern "C" void bz_internal_error(int) { __builtin_trap(); }
