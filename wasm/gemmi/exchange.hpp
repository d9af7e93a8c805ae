// How the entry points talk to TypeScript: each reads `request`, and returns JSON, with bulk data in `attachment`.
#pragma once
#include <emscripten.h>

#include <gemmi/unitcell.hpp>

#include "json.hpp"

inline std::string request, attachment;

inline const char* reply(json::Text text) {
  static json::Text kept;
  kept = std::move(text);
  return kept.c_str();
}

inline json::Text describeCell(const gemmi::UnitCell& cell) {
  return json::array(std::array{cell.a, cell.b, cell.c, cell.alpha, cell.beta, cell.gamma}, json::number);
}
