#include "core/dispatcher.hpp"

#include <list>

#define MSGPACK_NO_BOOST
#include <msgpack/pack.hpp>
#include <msgpack/unpack.hpp>

#include "core/primitives.hpp"

namespace isobit {
namespace {

constexpr i64 MAX_SAFE = i64(1) << 53;
// Beyond these, an output is quicker through the bulk block, even at the cost of a second exchange.
constexpr Index MAX_ENCLOSED_BYTES = 128 << 10;
constexpr std::size_t MAX_ENCLOSING_REPLY = 1 << 20;

Param toParam(const msgpack::object& object, std::string name) {
  Param param;
  param.name = std::move(name);
  const auto number = [&](f64 value) {
    param.kind = Param::Kind::number;
    param.value = value;
  };
  switch (object.type) {
    case msgpack::type::NIL:
      break;
    case msgpack::type::BOOLEAN:
      number(object.via.boolean);
      break;
    case msgpack::type::POSITIVE_INTEGER:
      number(f64(object.via.u64));
      break;
    case msgpack::type::NEGATIVE_INTEGER:
      number(f64(object.via.i64));
      break;
    case msgpack::type::FLOAT32:
    case msgpack::type::FLOAT64:
      number(object.via.f64);
      break;
    case msgpack::type::STR:
      param.kind = Param::Kind::text;
      param.string.assign(object.via.str.ptr, object.via.str.size);
      break;
    case msgpack::type::ARRAY:
      param.kind = Param::Kind::list;
      param.items.reserve(object.via.array.size);
      for (u32 i = 0; i < object.via.array.size; ++i)
        param.items.push_back(toParam(object.via.array.ptr[i], param.name));
      break;
    case msgpack::type::MAP:
      param.kind = Param::Kind::record;
      param.items.reserve(object.via.map.size);
      for (u32 i = 0; i < object.via.map.size; ++i) {
        const auto& [key, value] = object.via.map.ptr[i];
        require(key.type == msgpack::type::STR && key.via.str.size <= 64, "a key is not a short text");
        param.items.push_back(toParam(value, {key.via.str.ptr, key.via.str.size}));
      }
      break;
    default:
      throw RequestError("a message holds binary data; arrays travel as inputs");
  }
  return param;
}

Param parse(std::span<const u8> request) {
  require(request.size() <= MAX_MESSAGE_BYTES, "the message is too long");
  // A list cannot have more items than the message has bytes, so a false length allocates little.
  const std::size_t items = lesser<std::size_t>(request.size(), 1 << 18);
  const msgpack::unpack_limit limit(items, 256, request.size(), 0, 0, 12);
  std::size_t used = 0;
  try {
    const auto root =
        msgpack::unpack(reinterpret_cast<const char*>(request.data()), request.size(), used, nullptr, nullptr, limit);
    require(used == request.size(), "bytes follow the message");
    return toParam(root.get(), "request");
  } catch (const msgpack::unpack_error& error) {
    throw RequestError(std::string("malformed message: ") + error.what());
  }
}

// The elements that a read touches, in whole or in part.
template <class Word>
Span<Word> wordsOf(const Array& array, const u8* from, std::size_t length) {
  u8* const start = array.bytes.span().data;
  const Index first = (from - start) / sizeof(Word), end = (from - start + length + sizeof(Word) - 1) / sizeof(Word);
  return {reinterpret_cast<Word*>(start) + first, end - first};
}

void download(const Array& array, const u8* from, std::span<u8> host) {
  if (host.empty()) return;
  if (array.type == "f32") unifyNans(wordsOf<u32>(array, from, host.size()));
  if (array.type == "f64") unifyNans(wordsOf<u64>(array, from, host.size()));
  device::download(host.data(), from, host.size());
}

// The bytes that an operation names, in an array and in the exchange's bulk data.
template <class Byte>
std::pair<u8*, std::span<Byte>> transfer(const Param& operation, const Array& array, std::span<Byte> bulk) {
  const Span<u8> bytes = array.bytes.span();
  const i64 length = operation["length"].integer(0, lesser<i64>(bytes.size, bulk.size()));
  const i64 offset = operation["offset"].integer(0, bytes.size - length);
  return {bytes.data + offset, bulk.subspan(operation["bulk"].integer(0, bulk.size() - length), length)};
}

// An input that comes with its call, as its type, its length and its offset in the exchange's bulk data.
Array fromBulk(const Param& input, std::span<const u8> bulk) {
  const std::vector<Param>& fields = input.list();
  require(fields.size() == 3, "an input is neither a handle nor a type, a length and an offset");
  Array array(fields[0].text(), fields[1].integer(0, i64(bulk.size())));
  const Span<u8> bytes = array.bytes.span();
  const i64 offset = fields[2].integer(0, i64(bulk.size()) - bytes.size);
  if (bytes.size > 0) device::upload(bytes.data, bulk.data() + offset, bytes.size);
  return array;
}

}  // namespace

class Dispatcher::Writer {
 public:
  std::string bytes;

  void write(const char* data, std::size_t size) { bytes.append(data, size); }
  msgpack::packer<Writer> packer() { return msgpack::packer<Writer>(*this); }
  Writer& record(std::size_t fields) { return packer().pack_map(u32(fields)), *this; }
  Writer& list(std::size_t items) { return packer().pack_array(u32(items)), *this; }
  Writer& text(const std::string& value) {
    return packer().pack_str(u32(value.size())).pack_str_body(value.data(), u32(value.size())), *this;
  }
  // Room for binary data, which lasts until the next write.
  std::span<u8> binary(std::size_t size) {
    packer().pack_bin(u32(size));
    bytes.resize(bytes.size() + size);
    return {reinterpret_cast<u8*>(bytes.data()) + bytes.size() - size, size};
  }
  // Always float64: msgpack's own packer makes integers of whole numbers, which would arrive as BigInts when large.
  Writer& number(f64 value) {
    char packed[9] = {char(0xcb)};
    for (int i = 1; i < 9; ++i) packed[i] = char(bitCast<u64>(value) >> (64 - 8 * i));
    write(packed, sizeof packed);
    return *this;
  }

  // Runs `step`; if it fails, its part of the reply is the error.
  template <class Step>
  void attempt(Step step) {
    const std::size_t start = bytes.size();
    const auto fail = [&](const char* kind, const char* message) {
      bytes.resize(start);
      record(2).text("error").text(kind).text("message").text(message);
    };
    try {
      step();
    } catch (const RequestError& error) {
      fail("request", error.what());
    } catch (const DataError& error) {
      fail("data", error.what());
    } catch (const std::bad_alloc&) {
      fail("device", "out of memory");
    } catch (const std::exception& error) {
      fail("device", error.what());
    }
  }
};

std::string Dispatcher::answer(std::span<const u8> request, std::span<const u8> bulkIn, std::span<u8> bulkOut) {
  Writer reply;
  reply.attempt([&] {
    const Param operations = parse(request);
    reply.list(operations.list().size());
    for (const Param& operation : operations.list()) reply.attempt([&] { perform(operation, bulkIn, bulkOut, reply); });
  });
  return std::move(reply.bytes);
}

void Dispatcher::perform(const Param& operation, std::span<const u8> bulkIn, std::span<u8> bulkOut, Writer& reply) {
  const std::string& kind = operation["op"].text();
  if (kind == "hello") return hello(operation, reply);
  if (kind == "call") return call(operation, bulkIn, reply);
  if (kind == "allocate") {
    const Array& array =
        store(operation["handle"], Array(operation["type"].text(), operation["length"].integer(0, MAX_SAFE)));
    if (operation["zeroed"].flag()) zeroed(array.bytes.span());
  } else if (kind == "write") {
    const auto [target, bulk] = transfer(operation, find(operation["handle"]), bulkIn);
    if (!bulk.empty()) device::upload(target, bulk.data(), bulk.size());
  } else if (kind == "read") {
    const Array& array = find(operation["handle"]);
    const auto [source, bulk] = transfer(operation, array, bulkOut);
    download(array, source, bulk);
  } else if (kind == "copy") {
    const Span<u8> from = find(operation["source"]).bytes.span(), to = find(operation["handle"]).bytes.span();
    require(from.data != to.data, "an array is copied onto itself");
    const i64 length = operation["length"].integer(0, lesser(from.size, to.size));
    device::copy(to.data + operation["offset"].integer(0, to.size - length),
                 from.data + operation["sourceOffset"].integer(0, from.size - length), length);
  } else if (kind == "load") {
    load(operation);
  } else if (kind == "free") {
    require(arrays_.erase(operation["handle"].integer(0, MAX_SAFE)) == 1, "stale or unknown handle");
  } else {
    throw RequestError("unknown operation '" + kind.substr(0, 64) + "'");
  }
  reply.record(0);
}

void Dispatcher::hello(const Param& operation, Writer& reply) const {
  if (operation["version"].number() != PROTOCOL_VERSION)
    throw DeviceError("the backend speaks protocol version " + std::to_string(PROTOCOL_VERSION) +
                      ", and the library another");
  const device::Description device = device::describe();
  reply.record(7)
      .text("version")
      .number(PROTOCOL_VERSION)
      .text("backend")
      .text(device.backend)
      .text("device")
      .text(device.name);
  reply.text("memory")
      .number(f64(device.memoryBytes))
      .text("threads")
      .number(device.threads)
      .text("arrays")
      .number(f64(arrays_.size()));
  reply.text("engines").list(engines().size());
  for (const auto& engine : engines()) reply.text(engine.first);
}

void Dispatcher::call(const Param& operation, std::span<const u8> bulkIn, Writer& reply) {
  const auto engine = engines().find(operation["engine"].text());
  if (engine == engines().end())
    throw RequestError("unknown engine '" + operation["engine"].text().substr(0, 64) + "'");
  Call call(operation["params"]);
  std::list<Array> given;
  for (const Param& input : operation["inputs"].items)
    call.inputs_[input.name] =
        input.kind == Param::Kind::list ? &given.emplace_back(fromBulk(input, bulkIn)) : &find(input);
  const f64 start = device::seconds();
  engine->second(call);
  device::synchronize();

  // All or none of the outputs are stored.
  const Param& handles = operation["outputs"];
  require(handles.items.size() == call.outputs_.size(), "the engine's outputs are not the declared ones");
  const bool enclose = operation.has("enclose") && operation["enclose"].flag();
  std::map<i64, Array*> made;
  for (auto& [name, array] : call.outputs_) {
    const i64 handle = handles[name.c_str()].integer(0, MAX_SAFE);
    require(!arrays_.count(handle) && made.emplace(handle, &array).second, "the handle is in use");
  }
  reply.record(3).text("seconds").number(device::seconds() - start).text("outputs").record(made.size());
  for (const auto& [name, array] : call.outputs_) {
    const Span<u8> bytes = array.bytes.span();
    const bool enclosed = enclose && bytes.size <= MAX_ENCLOSED_BYTES && reply.bytes.size() < MAX_ENCLOSING_REPLY;
    reply.text(name).list(enclosed ? 3 : 2).text(array.type).number(f64(array.length));
    if (!enclosed) continue;
    download(array, bytes.data, reply.binary(bytes.size));
    made.erase(handles[name.c_str()].integer(0, MAX_SAFE));
  }
  for (const auto& [handle, array] : made) arrays_.emplace(handle, std::move(*array));
  reply.text("results").record(call.numbers_.size() + call.lists_.size());
  for (const auto& [name, value] : call.numbers_) reply.text(name).number(value);
  for (const auto& [name, values] : call.lists_) {
    reply.text(name).list(values.size());
    for (const f64 value : values) reply.number(value);
  }
}

void Dispatcher::load(const Param& operation) {
  const Span<u8> bytes = find(operation["handle"]).bytes.span();
  std::vector<device::FileRange> ranges;
  for (const Param& range : operation["ranges"].list()) {
    const i64 length = range["length"].integer(0, bytes.size);
    ranges.push_back({range["path"].text(), u64(range["offset"].integer(0, MAX_SAFE)), u64(length),
                      u64(range["destination"].integer(0, bytes.size - length))});
  }
  device::load(bytes.data, std::move(ranges));
}

const Array& Dispatcher::find(const Param& handle) const {
  const auto found = arrays_.find(handle.integer(0, MAX_SAFE));
  require(found != arrays_.end(), "stale or unknown handle");
  device::awaitLoad(found->second.bytes.span().data);
  return found->second;
}

const Array& Dispatcher::store(const Param& handle, Array array) {
  const auto [place, isNew] = arrays_.try_emplace(handle.integer(0, MAX_SAFE), std::move(array));
  require(isNew, "the handle is in use");
  return place->second;
}

}  // namespace isobit
