// What a backend provides. WebAssembly, the native build and CUDA each link one implementation.
// All work is ordered as it is submitted. Only the dispatcher's thread calls these.
#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "core/portable.hpp"

#ifdef __CUDACC__
#include <cuda_runtime.h>
#endif

namespace isobit {

// The request is malformed or inconsistent: the caller's bug.
struct RequestError : std::runtime_error {
  using runtime_error::runtime_error;
};
// The user's data are damaged or unreadable.
struct DataError : std::runtime_error {
  using runtime_error::runtime_error;
};
// The backend failed or ran out of memory.
struct DeviceError : std::runtime_error {
  using runtime_error::runtime_error;
};

inline void require(bool condition, const char* what) {
  if (!condition) throw RequestError(what);
}

namespace device {

struct Description {
  std::string backend;  // "wasm", "native" or "cuda"
  std::string name;
  u64 memoryBytes;  // total, not free
  u32 threads;
};
Description describe();

// Uninitialised and aligned to 64 bytes. At least PADDING more bytes may be read past the end, so that vector loads
// need no special case there. Throws DeviceError.
constexpr std::size_t PADDING = 64;
void* allocate(std::size_t bytes);
void release(void* memory) noexcept;

// The host's bytes may be reused as soon as these return.
void upload(void* to, const void* host, std::size_t bytes);
void download(void* host, const void* from, std::size_t bytes);
void copy(void* to, const void* from, std::size_t bytes);
void fill(void* to, u8 byte, std::size_t bytes);
// Waits for all launches, and throws what went wrong in them.
void synchronize();
// A monotonic clock.
f64 seconds();

struct FileRange {
  std::string path;
  u64 offset, length;
  u64 destination;  // bytes into the buffer
};
// Reads byte ranges of files into `buffer`. It may return early: `awaitLoad` is called before every use of any
// buffer, and throws DataError if a read into it failed. `release` must wait too.
void load(void* buffer, std::vector<FileRange> ranges);
void awaitLoad(const void* buffer);

#ifdef __CUDACC__
// Every launch goes on this stream.
cudaStream_t stream();
// Throws DeviceError.
void check(cudaError_t status);
#else
// Runs task(context, i, worker) for each i below `count` and waits. `worker` is below workerCount(), and no two
// tasks run under one number at once. Tasks neither allocate nor throw.
using Task = void (*)(const void* context, Index i, u32 worker);
void runTasks(Index count, Task task, const void* context);
u32 workerCount();
#endif

}  // namespace device

// Device memory for the length of a scope. Kernels capture its span(), never the Buffer.
template <class T>
class Buffer {
 public:
  explicit Buffer(i64 count) {
    if (count < 0 || u64(count) > u64(PTRDIFF_MAX) / sizeof(T))
      throw DeviceError("out of memory: an array is too large for this backend");
    span_ = {static_cast<T*>(device::allocate(count * sizeof(T))), Index(count)};
  }
  explicit Buffer(const std::vector<T>& host) : Buffer(i64(host.size())) {
    device::upload(span_.data, host.data(), host.size() * sizeof(T));
  }
  Buffer(Buffer&& other) noexcept : span_(other.span_) { other.span_ = {}; }
  Buffer& operator=(Buffer&& other) noexcept {
    std::swap(span_, other.span_);
    return *this;
  }
  ~Buffer() {
    if (span_.data) device::release(span_.data);
  }

  Span<T> span() const { return span_; }

 private:
  Span<T> span_;
};

template <class T>
Span<T> zeroed(Span<T> span) {
  device::fill(span.data, 0, span.size * sizeof(T));
  return span;
}

template <class T>
std::vector<std::remove_const_t<T>> toHost(Span<T> span) {
  std::vector<std::remove_const_t<T>> host(span.size);
  device::download(host.data(), span.data, span.size * sizeof(T));
  return host;
}

}  // namespace isobit
