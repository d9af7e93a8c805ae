// Frames on the socket. ts/runtime/sidecar/frames.ts describes them.
#pragma once

#include <atomic>

namespace isobit {

// Answers requests until the client leaves or breaks the framing. `sharedMemory` is a descriptor, or -1.
void serve(int socket, int sharedMemory, std::atomic<bool>& busy);

}  // namespace isobit
