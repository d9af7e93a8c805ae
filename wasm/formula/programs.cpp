// Compiled programs in WebAssembly. Each is a module of its own on the engines' memory; ts/runtime/wasm/instance.ts
// puts its function in each thread's table, and hands it the maths exported here.
#include "core/math.hpp"
#include "formula/backend.hpp"

extern "C" __attribute__((import_module("host"), import_name("linkProgram"))) isobit::ProgramEntry hostLinkProgram(
    double key, const void* code, std::size_t bytes);

namespace isobit {

std::vector<u8> device::compileProgram(const std::string&) {
  throw RequestError("programs for WebAssembly are compiled by the library");
}

ProgramEntry device::linkProgram(i64 key, Span<const u8> code) {
  return hostLinkProgram(f64(key), code.data, code.size);
}

#define EXPORT_MATH(name, ...) __attribute__((used, export_name("math." #name))) f64 name##ForPrograms(__VA_ARGS__)
#define OF_ONE(name) \
  EXPORT_MATH(name, f64 x) { return math::name(x); }
#define OF_TWO(name) \
  EXPORT_MATH(name, f64 a, f64 b) { return math::name(a, b); }

// clang-format off
OF_ONE(exp) OF_ONE(expm1) OF_ONE(log) OF_ONE(log1p) OF_ONE(sin) OF_ONE(cos) OF_ONE(tan) OF_ONE(asin) OF_ONE(acos)
OF_ONE(erf) OF_ONE(erfc) OF_ONE(cbrt) OF_TWO(pow) OF_TWO(atan2)
// clang-format on

}  // namespace isobit
