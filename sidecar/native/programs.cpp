// Compiled programs without a card: the host's compiler takes the source that NVRTC would, so tests can run it.
#include <dlfcn.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <map>

#include "formula/backend.hpp"

namespace isobit::device {
namespace {

struct PrivateFolder {
  std::string path = std::filesystem::temp_directory_path() / "isobit-program-XXXXXX";

  PrivateFolder() {
    if (!mkdtemp(path.data())) throw DeviceError("could not make a folder to compile in");
  }
  ~PrivateFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path, ignored);
  }
};

}  // namespace

std::vector<u8> compileProgram(const std::string& source) {
  const PrivateFolder folder;
  const std::string input = folder.path + "/program.cpp", output = folder.path + "/program.so";
  std::ofstream(input) << source;
  const char* const words[] = {"c++",     "-std=c++20", "-O1", "-ffp-contract=off", "-fno-math-errno", "-w",
                               "-shared", "-fPIC",      "-o",  output.c_str(),      input.c_str(),     nullptr};
  pid_t compiler;
  int status = 1;
  if (posix_spawnp(&compiler, words[0], nullptr, nullptr, const_cast<char* const*>(words), environ) != 0)
    throw DeviceError("the native sidecar needs c++ on PATH to compile formulas");
  if (waitpid(compiler, &status, 0) < 0 || status != 0) throw DeviceError("c++ could not compile a formula");
  std::ifstream made(output, std::ios::binary);
  return {std::istreambuf_iterator<char>(made), {}};
}

ProgramEntry linkProgram(i64 key, Span<const u8> code) {
  static std::map<i64, ProgramEntry> loaded;
  if (const auto found = loaded.find(key); found != loaded.end()) return found->second;
  // The file stays open: the loader knows a library by its path, so no later one may get this number.
  const int file = memfd_create("program", MFD_CLOEXEC);
  const bool written = file >= 0 && write(file, code.data, code.size) == code.size;
  void* const library = written ? dlopen(("/proc/self/fd/" + std::to_string(file)).c_str(), RTLD_NOW) : nullptr;
  void* const entry = library ? dlsym(library, "run") : nullptr;
  if (!entry) throw DeviceError("a compiled formula could not be loaded");
  return loaded[key] = reinterpret_cast<ProgramEntry>(entry);
}

}  // namespace isobit::device
