// Compiled programs on the card. NVRTC is 100 MB, so it is loaded only when a program is not in the cache.
#include <cuda.h>
#include <dlfcn.h>
#include <nvrtc.h>

#include <cstdlib>
#include <map>

#include "formula/backend.hpp"

namespace isobit::device {
namespace {

void* openLibrary(const std::string& name) {
  void* const library = dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (!library) throw DeviceError("compiled formulas need " + name + ": " + dlerror());
  return library;
}

void* nvrtc() {
  static void* const library = openLibrary("libnvrtc.so." + std::to_string(CUDART_VERSION / 1000));
  return library;
}

void* driver() {
  static void* const library = openLibrary("libcuda.so.1");
  return library;
}

template <class Function>
Function* find(void* library, const char* name) {
  void* const symbol = dlsym(library, name);
  if (!symbol) throw DeviceError(std::string("this CUDA has no ") + name);
  return reinterpret_cast<Function*>(symbol);
}
#define FROM(library, function) find<decltype(function)>(library(), #function)

void checkDriver(CUresult status) {
  if (status == CUDA_SUCCESS) return;
  const char* message = "an unknown error";
  FROM(driver, cuGetErrorString)(status, &message);
  throw DeviceError(std::string("CUDA: ") + message);
}

int capability(cudaDeviceAttr part) {
  int value;
  check(cudaDeviceGetAttribute(&value, part, 0));
  return value;
}

void checkCompiler(nvrtcResult status) {
  if (status != NVRTC_SUCCESS) throw DeviceError(std::string("NVRTC: ") + FROM(nvrtc, nvrtcGetErrorString)(status));
}

struct Program {
  nvrtcProgram handle = nullptr;

  explicit Program(const std::string& source) {
    checkCompiler(FROM(nvrtc, nvrtcCreateProgram)(&handle, source.c_str(), "program.cu", 0, nullptr, nullptr));
  }
  ~Program() { FROM(nvrtc, nvrtcDestroyProgram)(&handle); }

  std::string log() const {
    std::size_t size = 0;
    checkCompiler(FROM(nvrtc, nvrtcGetProgramLogSize)(handle, &size));
    std::vector<char> text(size + 1);
    checkCompiler(FROM(nvrtc, nvrtcGetProgramLog)(handle, text.data()));
    return text.data();
  }
};

// The newest architecture that NVRTC knows and that is no newer than the card's, as 90 for sm_90.
int newestKnownArchitecture(int card) {
  int count = 0;
  checkCompiler(FROM(nvrtc, nvrtcGetNumSupportedArchs)(&count));
  std::vector<int> known(count);
  checkCompiler(FROM(nvrtc, nvrtcGetSupportedArchs)(known.data()));
  int newest = 0;
  for (const int architecture : known)
    if (architecture <= card && architecture > newest) newest = architecture;
  if (newest == 0) throw DeviceError("this NVRTC no longer compiles for sm_" + std::to_string(card));
  return newest;
}

}  // namespace

// Machine code for a card that NVRTC knows. A newer card gets PTX, which its driver compiles.
std::vector<u8> compileProgram(const std::string& source) {
  const int card = 10 * capability(cudaDevAttrComputeCapabilityMajor) + capability(cudaDevAttrComputeCapabilityMinor);
  // ISOBIT_FORCE_PTX tries the path of a newer card on one that NVRTC knows.
  const int known = newestKnownArchitecture(std::getenv("ISOBIT_FORCE_PTX") ? card - 1 : card);
  const bool asPtx = known != card;
  const std::string architecture = (asPtx ? "-arch=compute_" : "-arch=sm_") + std::to_string(known);
  // By default divisions and roots are correctly rounded, and subnormal numbers are kept.
  const char* const options[] = {architecture.c_str(), "-std=c++20", "-fmad=false", "-w"};
  const Program program(source);
  const nvrtcResult status = FROM(nvrtc, nvrtcCompileProgram)(program.handle, std::size(options), options);
  if (status != NVRTC_SUCCESS)
    throw DeviceError(std::string("NVRTC: ") + FROM(nvrtc, nvrtcGetErrorString)(status) + ": " +
                      program.log().substr(0, 2000));
  std::size_t size = 0;
  checkCompiler((asPtx ? FROM(nvrtc, nvrtcGetPTXSize) : FROM(nvrtc, nvrtcGetCUBINSize))(program.handle, &size));
  std::vector<u8> code(size);
  char* const text = reinterpret_cast<char*>(code.data());
  checkCompiler((asPtx ? FROM(nvrtc, nvrtcGetPTX) : FROM(nvrtc, nvrtcGetCUBIN))(program.handle, text));
  return code;
}

void launchProgram(i64 key, Span<const u8> code, const ProgramLaunch& launch) {
  static std::map<i64, CUfunction> loaded;
  static const auto launchKernel = FROM(driver, cuLaunchKernel);
  if (!loaded.count(key)) {
    // The copy also makes the runtime's context the current one.
    const std::vector<u8> bytes = toHost(code);
    CUmodule module;
    CUfunction function;
    checkDriver(FROM(driver, cuModuleLoadData)(&module, bytes.data()));
    checkDriver(FROM(driver, cuModuleGetFunction)(&function, module, "run"));
    loaded[key] = function;
  }
  void* parameters[] = {const_cast<ProgramLaunch*>(&launch)};
  const Index blocks = divideUp(Index(launch.rows) * launch.chunks, PROGRAM_BLOCK_THREADS / PROGRAM_LANES);
  checkDriver(launchKernel(loaded[key], blocks, 1, 1, PROGRAM_BLOCK_THREADS, 1, 1, 0, stream(), parameters, nullptr));
}

}  // namespace isobit::device
