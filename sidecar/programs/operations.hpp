// The operations of the program form that are more than a C++ operator. ts/formula/expression.ts defines them.
namespace isobit::program {

#ifdef __CUDACC__
// The card's conversions saturate.
ISOBIT_LANE i32 toInt(f64 x) { return x == x ? __double2int_rz(x) : 0; }
ISOBIT_LANE i64 toLong(f64 x) { return x == x ? __double2ll_rz(x) : 0; }
#else
ISOBIT_LANE i32 toInt(f64 x) { return x == x ? i32(clamp(x, -0x1p31, 0x1p31 - 1)) : 0; }
ISOBIT_LANE i64 toLong(f64 x) { return x >= 0x1p63 ? INT64_MAX : x == x ? i64(greater(x, -0x1p63)) : 0; }
#endif

ISOBIT_LANE i32 quotient(i32 a, i32 b) { return b > 0 ? a / b : 0; }

ISOBIT_LANE Tuple<u32, 4> philox(u32 counter, u32 purpose, u32 itemLow, u32 itemHigh, u32 seedLow, u32 seedHigh) {
  return isobit::philox({counter, purpose, itemLow, itemHigh}, u64(seedHigh) << 32 | seedLow);
}
ISOBIT_LANE f64 word(const Tuple<u32, 4>& block, i32 which) { return (block[which] + 0.5) * 0x1p-32; }

template <int count, bool oneRow>
ISOBIT_LANE const f64* numbersOf(const ProgramLaunch& launch, i32 row) {
  if constexpr (oneRow && count <= PROGRAM_INLINE_NUMBERS)
    return launch.inlineNumbers;
  else
    return reinterpret_cast<const f64*>(launch.numbers) + i64(row) * count;
}

template <class T>
ISOBIT_LANE T load(const ProgramArray& array, i32 index) {
  const T* const place = reinterpret_cast<const T*>(array.address) + lesser(u32(index), greater(array.length, 1u) - 1);
#ifdef __CUDACC__
  return __ldg(place);
#else
  return *place;
#endif
}

template <class T, class Value>
ISOBIT_LANE void store(const ProgramArray& array, i32 index, Value value) {
  if (u32(index) < array.length) reinterpret_cast<T*>(array.address)[index] = T(value);
}

ISOBIT_LANE void tally(const ProgramArray& array, u32 copy, i32 index, f64 value) {
  const u64 added = u64(toLong(value));
  if (u32(index) >= array.length || added == 0) return;
  u64* const place = reinterpret_cast<u64*>(array.address) + (u64(copy & array.copyMask) * array.length + index);
#ifdef __CUDACC__
  asm volatile("red.global.add.u64 [%0], %1;" ::"l"(place), "l"(added));
#else
  if (array.copyMask == 0)
    __atomic_fetch_add(place, added, __ATOMIC_RELAXED);
  else
    *place += added;
#endif
}

}  // namespace isobit::program
