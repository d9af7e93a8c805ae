// What a backend provides for compiled programs.
#pragma once

#include <string>
#include <vector>

#include "core/device.hpp"
#include "formula/program.hpp"

namespace isobit::device {

// Machine code for this device. Throws DeviceError with the compiler's message.
std::vector<u8> compileProgram(const std::string& source);

// `key` is a digest of the code, which is loaded only once.
#ifdef __CUDACC__
void launchProgram(i64 key, Span<const u8> code, const ProgramLaunch& launch);
#else
// The dispatcher's thread calls this first. After that a task may, and must: an entry is good on one thread only.
ProgramEntry linkProgram(i64 key, Span<const u8> code);
#endif

}  // namespace isobit::device
