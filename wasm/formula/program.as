// What a compiled program needs beside the maths: its arrays, conversions between lanes, and random numbers.
// It must use no static data and no stack: the memory belongs to the engines' module.

const LANES: i32 = 32;

// The layout is ProgramLaunch's, in kernels/formula/program.hpp.
function arrayAddress(launch: usize, slot: usize, copy: u32): usize {
  return load<u32>(launch + 16 * slot) + 8 * (copy & copyMask(launch, slot)) * arrayLength(launch, slot);
}
function copyMask(launch: usize, slot: usize): u32 {
  return load<u32>(launch + 16 * slot, 12);
}
function arrayLength(launch: usize, slot: usize): u32 {
  return load<u32>(launch + 16 * slot, 8);
}

// A lane that is masked, or outside the array, adds zero to the first element, which saves a branch.
@inline function tallyBoth(array: usize, length: u32, copies: u32, index: v128, value: v128, mask: v128): void {
  const wanted = v128.and(mask, i32x4.lt_u(index, i32x4.splat(length)));
  const offsets = i32x4.shl(v128.and(index, wanted), 3), kept = f64x2.trunc(v128.and(value, wanted));
  const first = array + i32x4.extract_lane(offsets, 0), second = array + i32x4.extract_lane(offsets, 2);
  if (copies != 0 && i64x2.all_true(f64x2.lt(f64x2.abs(kept), f64x2.splat(2251799813685248.0)))) {
    const whole = i64x2.sub(f64x2.add(kept, f64x2.splat(ROUNDER)), f64x2.splat(ROUNDER));
    store<i64>(first, load<i64>(first) + i64x2.extract_lane(whole, 0));
    store<i64>(second, load<i64>(second) + i64x2.extract_lane(whole, 1));
  } else tallyAtomically(first, second, kept);
}
function tallyAtomically(first: usize, second: usize, values: v128): void {
  const a = i64(f64x2.extract_lane(values, 0)), b = i64(f64x2.extract_lane(values, 1));
  if (a != 0) atomic.add<i64>(first, a);
  if (b != 0) atomic.add<i64>(second, b);
}

@inline function reals(first: f64, second: f64): v128 {
  return f64x2.replace_lane(f64x2.splat(first), 1, second);
}
@inline function ints(first: i32, second: i32): v128 {
  const low = i32x4.replace_lane(i32x4.splat(first), 1, second);
  return i32x4.shuffle(low, low, 0, 0, 1, 1);
}
@inline function toRealBoth(x: v128): v128 {
  return f64x2.convert_low_i32x4_s(i32x4.shuffle(x, x, 0, 2, 0, 2));
}
@inline function toIntBoth(x: v128): v128 {
  const low = i32x4.trunc_sat_f64x2_s_zero(x);
  return i32x4.shuffle(low, low, 0, 0, 1, 1);
}
@inline function quotient(a: i32, b: i32): i32 {
  return b > 0 ? a / b : 0;
}
@inline function quotientBoth(a: v128, b: v128): v128 {
  return ints(
    quotient(i32x4.extract_lane(a, 0), i32x4.extract_lane(b, 0)),
    quotient(i32x4.extract_lane(a, 2), i32x4.extract_lane(b, 2)),
  );
}

// Philox4x32-10 for two items. It gives words 0, 0, 2, 2 of their blocks, and leaves words 1, 1, 3, 3 here.
let oddWords: v128 = i32x4(0, 0, 0, 0);
function philoxBoth(counter: v128, purpose: v128, itemLow: v128, itemHigh: v128, seedLow: v128, seedHigh: v128): v128 {
  let even = i32x4.shuffle(counter, itemLow, 0, 2, 4, 6);
  let odd = i32x4.shuffle(purpose, itemHigh, 0, 2, 4, 6);
  let key = i32x4.shuffle(seedLow, seedHigh, 0, 2, 4, 6);
  const factors = i32x4(0xd2511f53, 0xd2511f53, 0xcd9e8d57, 0xcd9e8d57);
  const bump = i32x4(0x9e3779b9, 0x9e3779b9, 0xbb67ae85, 0xbb67ae85);
  for (let round = 0; round < 10; round++) {
    const a = i64x2.extmul_low_i32x4_u(even, factors), b = i64x2.extmul_high_i32x4_u(even, factors);
    even = v128.xor(i32x4.shuffle(b, a, 1, 3, 5, 7), v128.xor(odd, key));
    odd = i32x4.shuffle(b, a, 0, 2, 4, 6);
    key = i32x4.add(key, bump);
  }
  oddWords = odd;
  return even;
}
@inline function lowUniforms(words: v128): v128 {
  return f64x2.mul(f64x2.add(f64x2.convert_low_i32x4_u(words), f64x2.splat(0.5)), f64x2.splat(2.3283064365386963e-10));
}
@inline function highUniforms(words: v128): v128 {
  return lowUniforms(i32x4.shuffle(words, words, 2, 3, 2, 3));
}
