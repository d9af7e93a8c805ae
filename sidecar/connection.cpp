#include "connection.hpp"

#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <bit>

#include "core/dispatcher.hpp"
#include "start.hpp"

namespace isobit {
namespace {

static_assert(std::endian::native == std::endian::little);
constexpr u32 MAGIC = 0x626f7369;  // "isob"

struct RequestHeader {
  u32 magic, messageBytes, inBytes, outBytes;
};

struct ReplyHeader {
  u32 magic, messageBytes, outBytes;
  // If set, the message is the reason as text, and the connection ends.
  u32 refused;
};

// False if the stream ends first.
bool receive(int socket, void* data, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t got = read(socket, static_cast<u8*>(data) + done, size - done);
    if (got <= 0 && !(got < 0 && errno == EINTR)) return false;
    done += greater<ssize_t>(got, 0);
  }
  return true;
}

// A pipeline's next request usually follows within a millisecond, and waking a core that has gone to sleep takes a
// good part of that.
void lingerFor(int socket) {
  const f64 until = device::seconds() + 1e-3;
  pollfd request{socket, POLLIN, 0};
  while (poll(&request, 1, 0) == 0 && device::seconds() < until) sched_yield();
}

// A client that has left shows at the next receive.
void transmit(int socket, const void* data, std::size_t size) {
  for (std::size_t done = 0; done < size;) {
    const ssize_t sent = send(socket, static_cast<const u8*>(data) + done, size - done, MSG_NOSIGNAL);
    if (sent < 0 && errno != EINTR) return;
    done += greater<ssize_t>(sent, 0);
  }
}

void reply(int socket, std::string message, std::span<const u8> bulk, bool refused) {
  const ReplyHeader header{MAGIC, u32(message.size()), u32(bulk.size()), refused};
  message.insert(0, reinterpret_cast<const char*>(&header), sizeof header);
  transmit(socket, message.data(), message.size());
  transmit(socket, bulk.data(), bulk.size());
}

// Bulk data coming in, then bulk data going out. Pages cost nothing until they are touched.
u8* mapBulkArea(int sharedMemory) {
  constexpr std::size_t bytes = 2 * MAX_BULK_BYTES;
  struct stat status;
  if (sharedMemory >= 0 && (fstat(sharedMemory, &status) != 0 || std::size_t(status.st_size) < bytes))
    throw DeviceError("the shared memory is too small");
  const int flags = sharedMemory >= 0 ? MAP_SHARED : MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  void* const area = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags, sharedMemory, 0);
  if (area == MAP_FAILED) throw DeviceError("out of memory for transfers");
  return static_cast<u8*>(area);
}

}  // namespace

void serve(int socket, int sharedMemory, std::atomic<bool>& busy) {
  u8* const area = mapBulkArea(sharedMemory);
  const bool shared = sharedMemory >= 0;
  const auto refuse = [&](const char* reason) { reply(socket, reason, {}, true); };
  Dispatcher dispatcher;
  std::vector<u8> message;
  for (RequestHeader header; receive(socket, &header.magic, sizeof header.magic);) {
    if (header.magic != MAGIC) return refuse("not an isobit frame");
    if (!receive(socket, &header.messageBytes, sizeof header - sizeof header.magic))
      return refuse("the frame is truncated");
    if (header.messageBytes > MAX_MESSAGE_BYTES || header.inBytes > MAX_BULK_BYTES || header.outBytes > MAX_BULK_BYTES)
      return refuse("the frame is too large");
    message.resize(header.messageBytes);
    const std::span<u8> in(area, header.inBytes), out(area + MAX_BULK_BYTES, header.outBytes);
    if (!receive(socket, message.data(), message.size()) || !(shared || receive(socket, in.data(), in.size())))
      return refuse("the frame is truncated");
    busy = true;
    for (const auto block : {in, out}) device::expectTransfers(block);
    reply(socket, dispatcher.answer(message, in, out), shared ? std::span<u8>() : out, false);
    busy = false;
    lingerFor(socket);
  }
}

}  // namespace isobit
