// A request to an engine. The engine itself sees it through the struct in calls/ that follows from its declaration in
// TypeScript. See docs/adding-an-engine.md.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/device.hpp"

namespace isobit {

constexpr f64 UNLIMITED = __builtin_inf();

// A parameter as TypeScript sent it. Each accessor checks, and throws RequestError with the parameter's name.
class Param {
 public:
  enum class Kind { missing, number, text, list, record };
  Kind kind = Kind::missing;
  std::string name, string;
  f64 value = 0;  // booleans are 0 and 1
  std::vector<Param> items;

  // A field of a record.
  const Param& operator[](const char* key) const;
  bool has(const char* key) const;
  const std::vector<Param>& list() const;
  const std::string& text() const;
  const std::string& word(std::initializer_list<const char*> allowed) const;
  f64 numberOrNan() const;
  f64 number(f64 low = -UNLIMITED, f64 high = UNLIMITED) const;
  i64 integer(i64 low, i64 high) const;
  bool flag() const { return integer(0, 1) != 0; }

  template <class T, int N, class Read>
  Tuple<T, N> tuple(Read read) const {
    if (list().size() != N) refuse("a list of " + std::to_string(N) + " numbers");
    Tuple<T, N> result;
    for (int i = 0; i < N; ++i) result[i] = read(items[i]);
    return result;
  }

  template <class T, class Read>
  std::vector<T> list(Read read) const {
    std::vector<T> result;
    result.reserve(list().size());
    for (const Param& item : items) result.push_back(read(item));
    return result;
  }

 private:
  [[noreturn]] void refuse(const std::string& expected) const;
};

// For a parameter whose limits depend on the rest of the request.
inline i64 inRange(i64 value, i64 low, i64 high) {
  require(value >= low && value <= high, "a parameter does not agree with the rest of the request");
  return value;
}

template <class To, class From, int N>
Tuple<To, N> tupleOf(const Tuple<From, N>& from) {
  Tuple<To, N> to;
  for (int i = 0; i < N; ++i) to[i] = To(from[i]);
  return to;
}

template <class T>
constexpr const char* elementName() {
  if constexpr (std::is_same_v<T, u8>)
    return "u8";
  else if constexpr (std::is_same_v<T, u16>)
    return "u16";
  else if constexpr (std::is_same_v<T, i32>)
    return "i32";
  else if constexpr (std::is_same_v<T, u32>)
    return "u32";
  else if constexpr (std::is_same_v<T, i64>)
    return "i64";
  else if constexpr (std::is_same_v<T, u64>)
    return "u64";
  else if constexpr (std::is_same_v<T, f32>)
    return "f32";
  else {
    static_assert(std::is_same_v<T, f64>);
    return "f64";
  }
}

// An array that a client holds by handle.
struct Array {
  Array(std::string type, i64 length);

  std::string type;
  i64 length;
  Buffer<u8> bytes;
};

class Call {
 public:
  static constexpr i64 ANY_LENGTH = -1;

  explicit Call(const Param& params) : params_(params) {}

  const Param& params() const { return params_; }

  template <class T>
  Span<const T> input(const char* name, i64 length = ANY_LENGTH) const {
    return update<T>(name, length);
  }

  // An input that the engine changes in place.
  template <class T>
  Span<T> update(const char* name, i64 length = ANY_LENGTH) const {
    return view<T>(findInput(name, elementName<T>(), length));
  }

  // Uninitialised: the engine writes every element.
  template <class T>
  Span<T> output(const char* name, i64 length) {
    return view<T>(makeOutput(name, elementName<T>(), length));
  }

  // Small results travel in the reply.
  void result(const char* name, f64 value);
  void result(const char* name, std::vector<f64> values);

 private:
  friend class Dispatcher;

  template <class T>
  static Span<T> view(const Array& array) {
    return {reinterpret_cast<T*>(array.bytes.span().data), Index(array.length)};
  }
  const Array& findInput(const char* name, const char* type, i64 length) const;
  const Array& makeOutput(const char* name, const char* type, i64 length);

  const Param& params_;
  std::map<std::string, const Array*> inputs_;
  std::map<std::string, Array> outputs_;
  std::map<std::string, f64> numbers_;
  std::map<std::string, std::vector<f64>> lists_;
};

using Engine = void (*)(Call&);
std::map<std::string, Engine>& engines();

template <class Declared>
bool registerEngine(void (*function)(const Declared&)) {
  static const auto kept = function;
  engines()[Declared::NAME] = [](Call& call) { kept(Declared(call)); };
  return true;
}

// Registers `void function(const calls::AreaName&)` as the engine "area.name".
#define ISOBIT_ENGINE(function) \
  [[maybe_unused]] static const bool function##IsRegistered = ::isobit::registerEngine(function)

}  // namespace isobit
