// Answers msgpack requests, on every backend. The messages are described in ts/runtime/protocol.ts.
#pragma once

#include <span>
#include <string>
#include <unordered_map>

#include "core/engine.hpp"

namespace isobit {

constexpr int PROTOCOL_VERSION = 1;
// Limits of one exchange. Larger arrays travel in several.
constexpr std::size_t MAX_MESSAGE_BYTES = std::size_t(16) << 20;
constexpr std::size_t MAX_BULK_BYTES = std::size_t(64) << 20;

// Owns one client's arrays.
class Dispatcher {
 public:
  // Writes take their bytes from `bulkIn` and reads put theirs in `bulkOut`. Never throws: failures are in the reply.
  std::string answer(std::span<const u8> request, std::span<const u8> bulkIn, std::span<u8> bulkOut);

 private:
  class Writer;

  void perform(const Param& operation, std::span<const u8> bulkIn, std::span<u8> bulkOut, Writer& reply);
  void hello(const Param& operation, Writer& reply) const;
  void call(const Param& operation, std::span<const u8> bulkIn, Writer& reply);
  void load(const Param& operation);
  const Array& find(const Param& handle) const;
  const Array& store(const Param& handle, Array array);

  std::unordered_map<i64, Array> arrays_;
};

}  // namespace isobit
