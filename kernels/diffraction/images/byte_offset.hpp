// CBF's byte-offset code. Each pixel is its difference from the one before, as a signed byte; the most negative
// value escapes to 16 bits, then likewise to 32 and 64. Sums wrap at 32 bits.
#pragma once

#include "diffraction/images/preprocess.hpp"

namespace isobit::images {

constexpr u8 ESCAPE = 0x80;
constexpr int LONGEST_TOKEN = 15;

struct Token {
  u32 difference;
  i32 length;
};

// May look at LONGEST_TOKEN bytes.
ISOBIT_HD inline Token readToken(const u8* at) {
  if (at[0] != ESCAPE) return {u32(i8(at[0])), 1};
  const u16 middle = u16(at[1] | at[2] << 8);
  if (middle != 0x8000) return {u32(i16(middle)), 3};
  const auto word = [](const u8* from) { return u32(from[0] | from[1] << 8 | from[2] << 16) | u32(from[3]) << 24; };
  if (word(at + 3) != 0x80000000) return {word(at + 3), 7};
  return {word(at + 7), LONGEST_TOKEN};
}

}  // namespace isobit::images
