// The CUDA executor: one stream for all launches, a memory pool, and file reads through pinned buffers.
#include <cufft.h>

#include <bit>
#include <chrono>
#include <cstdlib>
#include <future>
#include <map>
#include <thread>

#include "core/device.hpp"
#include "file_loader.hpp"
#include "start.hpp"

namespace isobit::device {
namespace {

constexpr u32 MOST_READERS = 12;

// Finding the card and making its context take tenths of a second each. They run behind the first requests, and a
// request waits only for the step that it needs.
std::shared_future<Description> card;
std::shared_future<cudaStream_t> launches;
std::shared_future<u8*> pinned;  // a piece for each reader
bool hasPool = false;
FileLoader* loader;

// The bulk blocks by their start, with how much of each is pinned. The card reaches pinned memory directly, whereas
// the driver copies any other through a buffer of its own.
std::map<const u8*, std::size_t> blocks;
constexpr std::size_t LEAST_PINNED = 256 << 10;

Description findCard(u32 threads) {
  int count = 0, driver = 0;
  const cudaError_t status = cudaGetDeviceCount(&count);
  if (status == cudaErrorInsufficientDriver) {
    cudaDriverGetVersion(&driver);
    throw DeviceError(driver == 0
                          ? "no NVIDIA driver is installed"
                          : "the NVIDIA driver supports CUDA " + std::to_string(driver / 1000) +
                                ", and the sidecar was built with CUDA " + std::to_string(CUDART_VERSION / 1000));
  }
  check(status);
  cudaDeviceProp properties;
  check(cudaGetDeviceProperties(&properties, 0));
  if (10 * properties.major + properties.minor < 75)
    throw DeviceError(std::string(properties.name) + " is too old: compute capability 7.5 is needed");
  hasPool = properties.memoryPoolsSupported;
  return {"cuda", properties.name, properties.totalGlobalMem, threads};
}

cudaStream_t makeContext() {
  card.get();
  cudaStream_t made;
  check(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
  if (hasPool) {
    // By default the pool hands freed memory back at every synchronisation.
    cudaMemPool_t pool;
    u64 keep = UINT64_MAX;
    check(cudaDeviceGetDefaultMemPool(&pool, 0));
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep));
  }
  return made;
}

u8* pinPieces(u32 readers) {
  launches.get();
  u8* memory;
  check(cudaMallocHost(&memory, readers * FileLoader::PIECE_BYTES));
  return memory;
}

// cuFFT loads much of itself at its first plan, whatever the size.
void warmFft() {
  cufftHandle plan;
  if (cufftPlan1d(&plan, 256, CUFFT_R2C, 1) == CUFFT_SUCCESS) cufftDestroy(plan);
}

// A reader waits for its copy, which takes a tenth as long as its read, while the others read.
void deliver(u32 reader, u8* destination, std::size_t bytes, const FileLoader::Read& read) {
  thread_local cudaStream_t copies = nullptr;
  if (!copies) check(cudaStreamCreateWithFlags(&copies, cudaStreamNonBlocking));
  u8* const piece = std::shared_future(pinned).get() + reader * FileLoader::PIECE_BYTES;
  read(piece);
  check(cudaMemcpyAsync(destination, piece, bytes, cudaMemcpyHostToDevice, copies));
  check(cudaStreamSynchronize(copies));
}

}  // namespace

void start(u32 threads) {
  // One stream needs one queue to the card, and making the default eight takes 80 ms longer.
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", false);
  const u32 readers = clamp(threads * 3 / 4, 1u, MOST_READERS);
  card = std::async(std::launch::deferred, findCard, threads);
  launches = std::async(std::launch::deferred, makeContext);
  pinned = std::async(std::launch::deferred, pinPieces, readers);
  loader = new FileLoader(readers, deliver);
  std::thread([] {
    try {
      pinned.get();
      warmFft();
    } catch (const std::exception&) {
      // The futures keep the failure for whoever needs them.
    }
  }).detach();
}

void expectTransfers(std::span<u8> block) noexcept {
  std::size_t& held = blocks[block.data()];
  if (block.size() <= held || (held == 0 && block.size() < LEAST_PINNED)) return;
  try {
    synchronize();
    // One copy cannot span two registrations, nor leave one.
    if (held) check(cudaHostUnregister(block.data()));
    held = 0;
    check(cudaHostRegister(block.data(), std::bit_ceil(block.size()), cudaHostRegisterDefault));
    held = std::bit_ceil(block.size());
  } catch (const std::exception&) {
    // Pageable memory serves too, and a failed card is reported by the request that needs it.
  }
}

void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // so that the next launch is not blamed
  throw DeviceError(status == cudaErrorMemoryAllocation ? "out of memory on the card"
                                                        : std::string("CUDA: ") + cudaGetErrorString(status));
}

cudaStream_t stream() { return launches.get(); }
Description describe() { return card.get(); }

void* allocate(std::size_t bytes) {
  const cudaStream_t on = stream();
  void* memory = nullptr;
  check(hasPool ? cudaMallocAsync(&memory, bytes + PADDING, on) : cudaMalloc(&memory, bytes + PADDING));
  return memory;
}

void release(void* memory) noexcept {
  loader->cancel(memory);
  hasPool ? cudaFreeAsync(memory, stream()) : cudaFree(memory);
}

// A copy from pageable memory has left the host's bytes by the time it returns. One from pinned memory is waited for.
void upload(void* to, const void* host, std::size_t bytes) {
  if (bytes) check(cudaMemcpyAsync(to, host, bytes, cudaMemcpyHostToDevice, stream()));
  for (const auto& [start, held] : blocks)
    if (host >= start && host < start + held) synchronize();
}

void download(void* host, const void* from, std::size_t bytes) {
  if (bytes) check(cudaMemcpyAsync(host, from, bytes, cudaMemcpyDeviceToHost, stream()));
  synchronize();
}

void copy(void* to, const void* from, std::size_t bytes) {
  if (bytes) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice, stream()));
}

void fill(void* to, u8 byte, std::size_t bytes) {
  if (bytes) check(cudaMemsetAsync(to, byte, bytes, stream()));
}

void synchronize() { check(cudaStreamSynchronize(stream())); }
f64 seconds() { return std::chrono::duration<f64>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

void load(void* buffer, std::vector<FileRange> ranges) {
  // The readers' streams are not ordered after the buffer's allocation and earlier uses.
  synchronize();
  loader->load(buffer, std::move(ranges));
}

void awaitLoad(const void* buffer) { loader->await(buffer); }

}  // namespace isobit::device
