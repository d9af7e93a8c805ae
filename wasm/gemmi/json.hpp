// Just enough JSON to describe gemmi's structures to TypeScript.
#pragma once
#include <cmath>
#include <cstdio>
#include <initializer_list>
#include <string>
#include <utility>

namespace json {

using Text = std::string;

inline Text number(double value) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.17g", value);
  return std::isfinite(value) ? digits : "null";
}

inline Text boolean(bool value) { return value ? "true" : "false"; }

// Bytes are read as Latin-1: old files are in no stated encoding.
inline Text string(const std::string& value) {
  Text text = "\"";
  for (unsigned char c : value) {
    if (c >= 32 && c <= 126 && c != '"' && c != '\\') {
      text += char(c);
      continue;
    }
    char escaped[8];
    std::snprintf(escaped, sizeof escaped, "\\u%04x", c);
    text += escaped;
  }
  text += '"';
  return text;
}

template <class Range, class Describe>
Text array(const Range& items, Describe describe) {
  Text text = "[";
  for (const auto& item : items) {
    if (text.size() > 1) text += ',';
    text += describe(item);
  }
  text += ']';
  return text;
}

inline Text object(std::initializer_list<std::pair<const char*, Text>> fields) {
  Text text = "{";
  for (const auto& [name, value] : fields) text += (text.size() > 1 ? "," : "") + string(name) + ':' + value;
  return text + '}';
}

}  // namespace json
