#include "core/engine.hpp"

namespace isobit {

void Param::refuse(const std::string& expected) const { throw RequestError("'" + name + "' must be " + expected); }

bool Param::has(const char* key) const {
  for (const Param& item : items)
    if (kind == Kind::record && item.name == key) return item.kind != Kind::missing;
  return false;
}

const Param& Param::operator[](const char* key) const {
  if (kind != Kind::record) refuse("a record");
  // A view is compared inline, where std::string calls into the library.
  for (const Param& item : items)
    if (std::string_view(item.name) == key) return item;
  throw RequestError(std::string("'") + key + "' is missing");
}

const std::vector<Param>& Param::list() const {
  if (kind != Kind::list) refuse("a list");
  return items;
}

const std::string& Param::text() const {
  if (kind != Kind::text) refuse("text");
  return string;
}

const std::string& Param::word(std::initializer_list<const char*> allowed) const {
  for (const char* word : allowed)
    if (text() == word) return string;
  refuse("one of its declared words");
}

f64 Param::numberOrNan() const {
  if (kind != Kind::number) refuse("a number");
  return value;
}

f64 Param::number(f64 low, f64 high) const {
  if (numberOrNan() != value) refuse("a number");
  if (value < low || value > high) refuse("from " + std::to_string(low) + " to " + std::to_string(high));
  return value;
}

i64 Param::integer(i64 low, i64 high) const {
  const bool whole = number() >= -0x1p53 && value <= 0x1p53 && f64(i64(value)) == value;
  if (!whole || i64(value) < low || i64(value) > high)
    refuse("an integer from " + std::to_string(low) + " to " + std::to_string(high));
  return i64(value);
}

static i64 byteLength(const std::string& type, i64 length) {
  require(length >= 0 && length <= i64(1) << 53, "an array has a bad length");
  if (type == "u8") return length;
  if (type == "u16") return length * 2;
  if (type == "i32" || type == "u32" || type == "f32") return length * 4;
  require(type == "i64" || type == "u64" || type == "f64", "unknown element type");
  return length * 8;
}

Array::Array(std::string type, i64 length) : type(type), length(length), bytes(byteLength(type, length)) {}

const Array& Call::findInput(const char* name, const char* type, i64 length) const {
  const auto found = inputs_.find(name);
  const std::string label = std::string("input '") + name + "' ";
  if (found == inputs_.end()) throw RequestError(label + "is missing");
  const Array& array = *found->second;
  if (array.type != type) throw RequestError(label + "is " + array.type + ", not " + type);
  if (length != ANY_LENGTH && array.length != length)
    throw RequestError(label + "has " + std::to_string(array.length) + " elements, not " + std::to_string(length));
  return array;
}

const Array& Call::makeOutput(const char* name, const char* type, i64 length) {
  const auto [place, isNew] = outputs_.try_emplace(name, type, length);
  require(isNew, "an engine made one output twice");
  return place->second;
}

void Call::result(const char* name, f64 value) { numbers_[name] = value; }
void Call::result(const char* name, std::vector<f64> values) { lists_[name] = std::move(values); }

std::map<std::string, Engine>& engines() {
  static std::map<std::string, Engine> table;
  return table;
}

}  // namespace isobit
