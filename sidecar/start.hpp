// What the sidecar's two builds provide beyond core/device.hpp.
#pragma once

#include <span>

#include "core/device.hpp"

namespace isobit {

// The package's version and a checksum of the engines' sources. The library refuses a sidecar with another.
extern const char BUILD_ID[];

namespace device {
// Returns at once. A failure to start is thrown by the first call that needs the device.
void start(u32 threads);
// Advice that transfers are about to use this block, which stays mapped, and may later come again at a greater length.
void expectTransfers(std::span<u8> block) noexcept;
}  // namespace device

}  // namespace isobit
