// The sidecar without CUDA: host memory and host threads.
#include "core/device.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "core/task_pool.hpp"
#include "file_loader.hpp"
#include "start.hpp"

namespace isobit::device {
namespace {

struct Futex {
  static void wait(i32* word, i32 value) { syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, nullptr); }
  static void wake(i32* word) { syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT32_MAX); }
};

TaskPool<Futex> pool;
u32 threadCount = 1;
FileLoader* loader;

u64 physicalMemory() {
  static const u64 bytes = u64(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  return bytes;
}

}  // namespace

void start(u32 threads) {
  threadCount = threads;
  for (u32 worker = 1; worker < threads; ++worker) std::thread([worker] { pool.serve(worker); }).detach();
  loader = new FileLoader(lesser(threads, 8u),
                          [](u32, u8* destination, std::size_t, const FileLoader::Read& read) { read(destination); });
}

void expectTransfers(std::span<u8>) noexcept {}

Description describe() { return {"native", "host threads", physicalMemory(), threadCount}; }

void* allocate(std::size_t bytes) {
  void* memory = nullptr;
  // Linux may grant more than it has, and kill a process later.
  if (bytes > physicalMemory() || posix_memalign(&memory, 64, bytes + PADDING) != 0)
    throw DeviceError("out of memory for an array of " + std::to_string(bytes) + " bytes");
  return memory;
}

void release(void* memory) noexcept {
  loader->cancel(memory);
  free(memory);
}

void copy(void* to, const void* from, std::size_t bytes) {
  if (bytes) memmove(to, from, bytes);
}
void upload(void* to, const void* host, std::size_t bytes) { copy(to, host, bytes); }
void download(void* host, const void* from, std::size_t bytes) { copy(host, from, bytes); }
void fill(void* to, u8 byte, std::size_t bytes) {
  if (bytes) memset(to, byte, bytes);
}
void synchronize() {}
f64 seconds() { return std::chrono::duration<f64>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void load(void* buffer, std::vector<FileRange> ranges) { loader->load(buffer, std::move(ranges)); }
void awaitLoad(const void* buffer) { loader->await(buffer); }

u32 workerCount() { return threadCount; }

void runTasks(Index count, Task task, const void* context) {
  require(count <= INT32_MAX, "too many tasks");
  if (count > 0) pool.run(i32(count), task, context);
}

}  // namespace isobit::device
