// What a compiled program is given. This header also goes into every program's source.
//
// The items of a row are cut into chunks of PROGRAM_LANES × steps. Lane l of a chunk takes its items l, l + 32, … in
// order, and the lanes' sums are added by halves: a warp's work on a card, and one call elsewhere.
#pragma once

#include "core/portable.hpp"

namespace isobit {

constexpr int PROGRAM_LANES = 32;
constexpr int PROGRAM_ARRAYS = 64;
// With these, a launch stays within the 4 KiB that every card takes as a kernel's parameters.
constexpr int PROGRAM_INLINE_NUMBERS = 368;
constexpr int PROGRAM_BLOCK_THREADS = 128;

struct ProgramArray {
  u64 address;
  u32 length;
  // A tally's copies lie end to end, and a thread or block adds to copy `its number & copyMask`. CPU threads have one
  // each, or else the mask is 0 and they add atomically.
  u32 copyMask;
};

// wasm/formula/program.as reads `arrays` by its offsets.
struct ProgramLaunch {
  ProgramArray arrays[PROGRAM_ARRAYS];
  u64 numbers;    // the address of [row][number]
  u64 chunkSums;  // the address of [row][sum][chunk]
  i32 rows, items, steps, chunks;
  f64 inlineNumbers[PROGRAM_INLINE_NUMBERS];  // the first numbers again, where a card needs no registers for them
};

// A program on a CPU. It does the items from `first` to before `end`, and writes laneSums[sum][lane].
using ProgramEntry = void (*)(const ProgramLaunch* launch, const f64* numbers, i32 row, i32 first, i32 end, u32 copy,
                              f64* laneSums);

}  // namespace isobit
