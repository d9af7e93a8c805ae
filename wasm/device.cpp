// The WebAssembly backend: its memory, its threads and the entry points that ts/runtime/wasm calls.
// Every thread instantiates this module on one shared memory. The C library is Emscripten's single-threaded one,
// which is sound because only the main thread allocates or throws.
#include "core/device.hpp"

#include <cstdlib>

#include "core/dispatcher.hpp"
#include "core/launch.hpp"
#include "core/task_pool.hpp"

#define EXPORT(name) extern "C" __attribute__((used, export_name(#name)))

extern "C" __attribute__((import_module("host"), import_name("seconds"))) double hostSeconds();
extern "C" __attribute__((import_module("host"), import_name("startWorkers"))) void hostStartWorkers();

namespace isobit {
namespace {

u32 threadCount = 1;
// A browser's main thread may not wait, so there it spins.
bool mayBlock = true;
bool workersStarted = false;
bool workerFailed = false;

struct Futex {
  static void wait(i32* word, i32 value) {
    if (mayBlock) __builtin_wasm_memory_atomic_wait32(word, value, -1);
  }
  static void wake(i32* word) { __builtin_wasm_memory_atomic_notify(word, ~0u); }
};

TaskPool<Futex> pool;

Dispatcher& dispatcher() {
  static Dispatcher& only = *new Dispatcher;
  return only;
}

struct Job {
  device::Task task;
  const void* context;
  std::size_t pages;
};

void runJob(const void* context, Index i, u32 worker) {
  const Job& job = *static_cast<const Job*>(context);
  // A thread may learn late that another has grown the memory, and would trap on a bulk or atomic access to the
  // new part. Growing by nothing brings it up to date.
  if (__builtin_wasm_memory_size(0) < job.pages) __builtin_wasm_memory_grow(0, 0);
  job.task(job.context, i, worker);
}

// body(offset, length), on every thread if the bytes are many: fresh memory takes a page fault for each 4 KiB.
template <class Body>
void inPieces(std::size_t bytes, Body body) {
  constexpr std::size_t PIECE = 1 << 20;
  if (bytes < 4 * PIECE) return body(0, bytes);
  forEachRange(Index((bytes - 1) / PIECE + 1), 1, [&](Index first, Index end, u32) {
    body(first * PIECE, lesser((end - first) * PIECE, bytes - first * PIECE));
  });
}

}  // namespace

namespace device {

Description describe() { return {"wasm", "WebAssembly", u64(4) << 30, threadCount}; }

void* allocate(std::size_t bytes) {
  void* memory = nullptr;
  if (posix_memalign(&memory, 64, bytes + PADDING) != 0)
    throw DeviceError("out of memory: WebAssembly has 4 GiB at most");
  return memory;
}
void release(void* memory) noexcept { free(memory); }

void copy(void* to, const void* from, std::size_t bytes) {
  u8* const target = static_cast<u8*>(to);
  const u8* const source = static_cast<const u8*>(from);
  const auto piece = [=](std::size_t at, std::size_t length) { __builtin_memmove(target + at, source + at, length); };
  if (target < source + bytes && source < target + bytes) return piece(0, bytes);
  inPieces(bytes, piece);
}
void upload(void* to, const void* host, std::size_t bytes) { copy(to, host, bytes); }
void download(void* host, const void* from, std::size_t bytes) { copy(host, from, bytes); }
void fill(void* to, u8 byte, std::size_t bytes) {
  inPieces(bytes,
           [=](std::size_t at, std::size_t length) { __builtin_memset(static_cast<u8*>(to) + at, byte, length); });
}
void synchronize() {}
f64 seconds() { return hostSeconds(); }

u32 workerCount() { return threadCount; }

void runTasks(Index count, Task task, const void* context) {
  if (threadCount == 1 || count == 1) {
    for (Index i = 0; i < count; ++i) task(context, i, 0);
    return;
  }
  if (!workersStarted) hostStartWorkers();
  workersStarted = true;
  const Job job{task, context, __builtin_wasm_memory_size(0)};
  pool.run(count, runJob, &job);
  if (__atomic_load_n(&workerFailed, __ATOMIC_SEQ_CST)) throw DeviceError("a WebAssembly thread failed");
}

}  // namespace device

EXPORT(configure) void configure(u32 threads, bool blocking) {
  threadCount = threads;
  mayBlock = blocking;
}

EXPORT(reserve) void* reserve(std::size_t bytes) { return malloc(bytes); }
EXPORT(unreserve) void unreserve(void* memory) { free(memory); }

// Gives the address of two words: the reply's address and its length. They last until the next call.
EXPORT(answer)
const void* answer(const u8* request, u32 requestBytes, const u8* bulkIn, u32 inBytes, u8* bulkOut, u32 outBytes) {
  static std::string& reply = *new std::string;
  static u32 place[2];
  reply = dispatcher().answer({request, requestBytes}, {bulkIn, inBytes}, {bulkOut, outBytes});
  place[0] = reinterpret_cast<u32>(reply.data());
  place[1] = reply.size();
  return place;
}

// Frees every array, and says whether the module is fit for another client.
EXPORT(reset) bool reset() {
  dispatcher() = {};
  return !workerFailed;
}

EXPORT(serve) void serve(u32 worker) { pool.serve(worker); }

EXPORT(abandonTask) void abandonTask() {
  __atomic_store_n(&workerFailed, true, __ATOMIC_SEQ_CST);
  pool.finishOne();
}

}  // namespace isobit
