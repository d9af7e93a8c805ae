// Reads byte ranges of files into device buffers on several threads, while the dispatcher goes on with other work.
#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "core/device.hpp"

namespace isobit {

class FileLoader {
 public:
  // Ranges are cut to this size, so that one large range also keeps every thread busy.
  static constexpr std::size_t PIECE_BYTES = std::size_t(3) << 20;

  // Fills host memory with a piece's bytes.
  using Read = std::function<void(u8* host)>;
  // Brings one piece to `destination` on the device. `thread` is below the number of threads.
  using Deliver = void (*)(u32 thread, u8* destination, std::size_t bytes, const Read& read);

  // The threads start with the first load and never end, so a FileLoader must not be destroyed.
  FileLoader(u32 threads, Deliver deliver) : threads_(threads), deliver_(deliver) {}

  void load(void* buffer, std::vector<device::FileRange> ranges);
  // Waits for the loads into a buffer, which go ahead of all others, and throws the failure of the earliest range that
  // failed.
  void await(const void* buffer);
  // Drops the loads into a buffer, and waits for those under way.
  void cancel(const void* buffer) noexcept;

 private:
  struct Load {
    std::vector<device::FileRange> pieces;
    std::size_t started = 0, running = 0, firstFailed = SIZE_MAX;
    std::exception_ptr failure;
  };

  [[noreturn]] void work(u32 thread);

  const u32 threads_;
  const Deliver deliver_;
  u32 threadsStarted_ = 0;
  std::mutex mutex_;
  std::condition_variable queued_, finished_;
  std::map<const void*, Load> loads_;
  std::deque<u8*> queue_;  // buffers with pieces not yet started, oldest first
};

}  // namespace isobit
