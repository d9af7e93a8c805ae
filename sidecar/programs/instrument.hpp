// The machine on which a card runs an instrument's WebAssembly, once ts/neutrons/compiled/module/to-cuda.ts has turned
// it into C++. The translation defines STACK_TOP, STACK_BYTES, OWN, OWN_BYTES, RAY_BYTES and MOST_SCRATCH before this.
//
// A thread traces one ray. It has its own stack, its own record of the ray, and its own copy of the words that rays are
// known to change. The rest of the memory is only read. Whatever else a ray attempts, the thread gives it up, and the
// host traces it again.
namespace isobit {

#ifdef __CUDACC__
#define ISOBIT_APART static __device__ __noinline__
#else
#define ISOBIT_APART static __attribute__((noinline))
#endif

// The arrays and numbers of a launch, in the order of ts/neutrons/compiled/run/card.ts.
enum Array { MEMORY, WORD_MAP, SCRATCH, TABLE, GATHERED, VISITS, GIVEN_UP, WAITING, COUNTERS };
// A pass takes its rays from WAITING at TAKEN_FROM, unless that is negative, and adds those that it defers at
// DEFERRED_TO.
enum Number { IS_GATHERING, FIRST_RAY, SCRATCH_WORDS, TAKEN_FROM, DEFERRED_TO };
// The count of effects is spread over the rest of the array, as every ray adds to it.
enum Counter { TAKEN_SLOTS, VISIT_WORDS, FULL_AT, RAYS_GIVEN_UP, RAYS_DEFERRED, GATHERED_SLOTS, EFFECTS };
constexpr u32 EFFECT_COUNTERS = 256;

// A thread's memory starts with an unused word, so that 0 in the map can mean a shared one.
constexpr u32 STACK_AT = 8, OWN_AT = STACK_AT + STACK_BYTES, SCRATCH_AT = OWN_AT + OWN_BYTES;
constexpr u32 STACK_BOTTOM = STACK_TOP - STACK_BYTES;
// About two seconds of a card's clock: a ray that takes longer may never end, and only the host can be stopped.
constexpr i64 MOST_CYCLES = 3000000000;
constexpr u32 MOST_PROBES = 64;

struct Thread {
  u64 words[SCRATCH_AT / 8 + MOST_SCRATCH];
  const ProgramLaunch* launch;
  // Effects are sums and records. An earlier pass may have made the first ones.
  u32 item, effects, effectsMade;
  i64 started;
};

// Passed by value, so that it stays in registers.
struct Machine {
  Thread* thread;
  const u64* shared;
  // For each word of the memory, its place among the thread's words, or 0.
  const u16* map;
  u32 words;
};

template <class T>
ISOBIT_LANE T* arrayOf(const ProgramLaunch& launch, Array which) {
  return reinterpret_cast<T*>(launch.arrays[which].address);
}

// The arrays are handed over as i32.
ISOBIT_LANE u32 wordsIn(const ProgramLaunch& launch, Array which) { return launch.arrays[which].length / 2; }

#ifdef __CUDACC__
ISOBIT_LANE u64 addAtomically(u64* place, u64 amount) { return atomicAdd(place, amount); }
ISOBIT_LANE u64 claim(u64* place, u64 key) { return atomicCAS(place, 0, key); }
ISOBIT_LANE void lowerTo(u64* place, u64 value) { atomicMin(place, value); }
ISOBIT_LANE u32 slotOf(const u16* entry) {
  u32 slot;
  asm("ld.global.nc.u16 %0, [%1];" : "=r"(slot) : "l"(entry));
  return slot;
}
ISOBIT_LANE i64 cycles() { return clock64(); }
[[noreturn]] ISOBIT_LANE void endThread() {
  asm volatile("exit;");
  __builtin_unreachable();
}
ISOBIT_LANE u32 leadingZeros(u64 x) { return __clzll(x); }
ISOBIT_LANE u32 onesIn(u64 x) { return __popcll(x); }
#else
struct GivenUp {};
ISOBIT_LANE u64 addAtomically(u64* place, u64 amount) { return __atomic_fetch_add(place, amount, __ATOMIC_RELAXED); }
ISOBIT_LANE u64 claim(u64* place, u64 key) { return __sync_val_compare_and_swap(place, 0, key); }
ISOBIT_LANE void lowerTo(u64* place, u64 value) {
  for (u64 seen = *place; value < seen;) seen = __sync_val_compare_and_swap(place, seen, value);
}
ISOBIT_LANE u32 slotOf(const u16* entry) { return *entry; }
// Without a card's clock, each look at it counts as a thousandth of the time allowed.
ISOBIT_LANE i64 cycles() {
  static thread_local i64 now;
  return now += MOST_CYCLES / 1000;
}
[[noreturn]] ISOBIT_LANE void endThread() { throw GivenUp(); }
ISOBIT_LANE u32 leadingZeros(u64 x) { return x ? __builtin_clzll(x) : 64; }
ISOBIT_LANE u32 onesIn(u64 x) { return __builtin_popcountll(x); }
#endif

ISOBIT_LANE u64* counterOf(const ProgramLaunch& launch, Counter which) {
  return arrayOf<u64>(launch, COUNTERS) + which;
}

ISOBIT_LANE void countEffects(const Thread& thread) {
  if (thread.effects)
    addAtomically(counterOf(*thread.launch, EFFECTS) + thread.item / 32 % EFFECT_COUNTERS, thread.effects);
}

[[noreturn]] ISOBIT_LANE void leaveRay(const Thread& thread, u64* list, Counter length) {
  countEffects(thread);
  list[addAtomically(counterOf(*thread.launch, length), 1)] =
      u64(thread.item) << 32 | greater(thread.effects, thread.effectsMade);
  endThread();
}

[[noreturn]] ISOBIT_APART void giveUp(Thread* thread) {
  leaveRay(*thread, arrayOf<u64>(*thread->launch, GIVEN_UP), RAYS_GIVEN_UP);
}

// isolation_defer. The next pass traces the ray again from its start, among others that get this far.
[[noreturn]] ISOBIT_APART void defer(Machine m) {
  const ProgramLaunch& launch = *m.thread->launch;
  leaveRay(*m.thread, arrayOf<u64>(launch, WAITING) + u32(launch.inlineNumbers[DEFERRED_TO]), RAYS_DEFERRED);
}

ISOBIT_LANE bool isAlreadyMade(Thread& thread) { return thread.effects < thread.effectsMade && ++thread.effects; }

ISOBIT_LANE void demand(const Machine& m, bool holds) {
  if (!holds) giveUp(m.thread);
}

ISOBIT_LANE u32 checkedStack(const Machine& m, u32 pointer) {
  demand(m, pointer - STACK_BOTTOM <= STACK_BYTES && pointer % 16 == 0);
  return pointer;
}

// The thread's memory, at a place that the translation has found to be in bounds and aligned.
template <class T>
ISOBIT_LANE T& ownAt(const Machine& m, u32 offset) {
#ifdef __CUDACC__
  __builtin_assume(__isLocal(m.thread));
#endif
  return *reinterpret_cast<T*>(reinterpret_cast<u8*>(m.thread) + offset);
}

// A branch at each access would make the code slow to compile. So an access that may not be made goes somewhere
// harmless instead, and is remembered here, until the function calls another, or returns.
struct Doubts {
  // The highest word that was reached for, and the lowest slot that was stored to.
  u32 word = 0, slot = 1;
};

ISOBIT_LANE void settle(const Machine& m, const Doubts& doubts) {
  demand(m, (doubts.word < m.words) & (doubts.slot > 0));
}

ISOBIT_APART void checkTime(Thread* thread) {
  if (cycles() - thread->started > MOST_CYCLES) giveUp(thread);
}

// At the head of a loop. `turns` is the function's own.
ISOBIT_LANE void turn(const Machine& m, const Doubts& doubts, u32& turns) {
  if (++turns % 4096 == 0) settle(m, doubts), checkTime(m.thread);
}

// A misaligned address counts as out of bounds.
template <class T>
ISOBIT_LANE u32 wordAt(const Machine& m, Doubts& doubts, u32 address) {
  const u32 word = sizeof(T) == 8 ? address >> 3 | address << 29 : address >> 3 | (address & (sizeof(T) - 1)) << 29;
  doubts.word = greater(doubts.word, word);
  return lesser(word, m.words - 1);
}

template <class T>
ISOBIT_LANE T load(const Machine& m, Doubts& doubts, u32 address) {
  const u32 word = wordAt<T>(m, doubts, address), slot = slotOf(m.map + word);
  const u64* const place = (slot ? m.thread->words : m.shared) + (slot ? slot : word);
  return *reinterpret_cast<const T*>(reinterpret_cast<const u8*>(place) + (address & (8 - sizeof(T))));
}

template <class T>
ISOBIT_LANE void store(const Machine& m, Doubts& doubts, u32 address, T value) {
  const u32 slot = slotOf(m.map + wordAt<T>(m, doubts, address));
  doubts.slot = lesser(doubts.slot, slot);
  ownAt<T>(m, 8 * slot + (address & (8 - sizeof(T)))) = value;
}

// For a place that the translation has found to be in bounds and aligned, and that no thread has a copy of.
template <class T>
ISOBIT_LANE T loadShared(const Machine& m, u32 address) {
  const T* const place = reinterpret_cast<const T*>(reinterpret_cast<const u8*>(m.shared) + address);
#ifdef __CUDACC__
  return __ldg(place);
#else
  return *place;
#endif
}

template <class T>
ISOBIT_LANE T load(const Machine& m, u32 address) {
  Doubts doubts;
  const T value = load<T>(m, doubts, address);
  return settle(m, doubts), value;
}

template <class T>
ISOBIT_LANE void store(const Machine& m, u32 address, T value) {
  Doubts doubts;
  store<T>(m, doubts, address, value);
  settle(m, doubts);
}

// For addresses that the compiler did not promise to be aligned.
ISOBIT_APART u64 loadBytes(Machine m, u32 address, u32 count) {
  if (count == 8 && address % 8 == 0) return load<u64>(m, address);
  u64 value = 0;
#pragma unroll 1
  for (u32 i = 0; i < count; ++i) value |= u64(load<u8>(m, address + i)) << 8 * i;
  return value;
}

ISOBIT_APART void storeBytes(Machine m, u32 address, u32 count, u64 value) {
  if (count == 8 && address % 8 == 0) return store<u64>(m, address, value);
#pragma unroll 1
  for (u32 i = 0; i < count; ++i) store<u8>(m, address + i, u8(value >> 8 * i));
}

// The place of a range among the thread's bytes, or 0 unless all of it is in the stack or in the ray's record.
ISOBIT_LANE u32 ownRange(u32 address, u32 bytes) {
  if (address - STACK_BOTTOM <= STACK_BYTES && bytes <= STACK_TOP - address) return address - STACK_BOTTOM + STACK_AT;
  return address - OWN <= OWN_BYTES && bytes <= OWN + OWN_BYTES - address ? address - OWN + OWN_AT : 0;
}

template <class T>
ISOBIT_LANE void copyAs(const Machine& m, u32 to, u32 from, u32 bytes) {
  const u32 ownTo = ownRange(to, bytes), ownFrom = ownRange(from, bytes);
  const bool overlaps = to - from < bytes;
  if (ownTo && ownFrom && !overlaps) {
#pragma unroll 4
    for (u32 i = 0; i < bytes; i += sizeof(T)) ownAt<T>(m, ownTo + i) = ownAt<T>(m, ownFrom + i);
    return;
  }
#pragma unroll 1
  for (u32 done = 0; done < bytes; done += sizeof(T)) {
    const u32 i = overlaps ? bytes - sizeof(T) - done : done;
    store<T>(m, to + i, load<T>(m, from + i));
  }
}

ISOBIT_APART void copyMemory(Machine m, u32 to, u32 from, u32 bytes) {
  const u32 whole = (to | from) % 8 == 0 && to - from >= bytes ? bytes & ~7u : 0;
  copyAs<u64>(m, to, from, whole);
  if (whole < bytes) copyAs<u8>(m, to + whole, from + whole, bytes - whole);
}

ISOBIT_APART void fillMemory(Machine m, u32 to, u32 byte, u32 bytes) {
  const u32 own = ownRange(to, bytes);
  const u64 pattern = u8(byte) * 0x0101010101010101u;
  u32 i = 0;
#pragma unroll 1
  for (; i < bytes && (to + i) % 8 != 0; ++i) store<u8>(m, to + i, u8(byte));
  if (own) {
#pragma unroll 4
    for (; bytes - i >= 8; i += 8) ownAt<u64>(m, own + i) = pattern;
  }
#pragma unroll 1
  for (; bytes - i >= 8; i += 8) store<u64>(m, to + i, pattern);
#pragma unroll 1
  for (; i < bytes; ++i) store<u8>(m, to + i, u8(byte));
}

// isolation_add of wasm/instruments/isolation.cpp.
ISOBIT_APART void addExactly(Machine m, u32 address, u32 kind, f64 amount) {
  if (isAlreadyMade(*m.thread)) return;
  const ProgramLaunch& launch = *m.thread->launch;
  const Digits digits = digitsOf(address, kind, amount);
  const u32 mask = wordsIn(launch, TABLE) / 3 - 1;
  for (u32 probe = 0; probe < MOST_PROBES; ++probe) {
    u64* const sum = arrayOf<u64>(launch, TABLE) + 3 * ((hashOf(digits.key) + probe) & mask);
    // A key never changes during a launch, so a stale 0 is the worst that this can read.
    u64 key = *sum;
    if (key == 0 && (key = claim(sum, digits.key)) == 0) addAtomically(counterOf(launch, TAKEN_SLOTS), 1);
    if (key != 0 && key != digits.key) continue;
    if (digits.low) addAtomically(sum + 1, digits.low);
    if (digits.high) addAtomically(sum + 2, digits.high);
    ++m.thread->effects;
    return;
  }
  giveUp(m.thread);
}

// isolation_record. FULL_AT becomes the start of the first visit that did not fit.
ISOBIT_APART void recordVisit(Machine m, u32 visit, u32 bytes) {
  if (isAlreadyMade(*m.thread)) return;
  const ProgramLaunch& launch = *m.thread->launch;
  const u32 own = ownRange(visit, bytes);
  demand(m, own != 0 && own % 8 == 0);
  const u64 start = addAtomically(counterOf(launch, VISIT_WORDS), bytes / 8);
  if (start + bytes / 8 > wordsIn(launch, VISITS)) lowerTo(counterOf(launch, FULL_AT), start), giveUp(m.thread);
  for (u32 i = 0; i < bytes / 8; ++i) arrayOf<u64>(launch, VISITS)[start + i] = ownAt<u64>(m, own + 8 * i);
  ++m.thread->effects;
}

// WebAssembly's operations that C++ has no operator for.
template <class T>
ISOBIT_LANE T turnedLeft(T x, T count) {
  constexpr T mask = 8 * sizeof(T) - 1;
  return x << (count & mask) | x >> (-count & mask);
}

template <class T>
ISOBIT_LANE T divisor(const Machine& m, T x, T y) {
  demand(m, y != 0 && !(T(-1) < 0 && y == T(-1) && x == T(u64{1} << (8 * sizeof(T) - 1))));
  return y;
}

// Beyond its range a conversion traps or saturates, and either is left to the host.
template <class T>
ISOBIT_LANE T truncated(const Machine& m, f64 x) {
  constexpr f64 half = f64(u64{1} << (8 * sizeof(T) - 1));
  demand(m, T(-1) < 0 ? x >= -half && x < half : x > -1 && x < 2 * half);
  return T(x);
}

template <class Bits, class T>
ISOBIT_LANE T withSign(T x, Bits sign) {
  constexpr Bits top = Bits{1} << (8 * sizeof(T) - 1);
  return bitCast<T>(Bits((bitCast<Bits>(x) & ~top) | (sign & top)));
}

// The lesser or the greater. A NaN wins, and -0 is below 0.
template <class Bits, class T>
ISOBIT_LANE T chosen(T x, T y, bool wantsLesser) {
  const Bits a = bitCast<Bits>(x), b = bitCast<Bits>(y);
  if (x == y) return bitCast<T>(Bits(wantsLesser ? a | b : a & b));
  return x != x || y != y ? x + y : (x < y) == wantsLesser ? x : y;
}

ISOBIT_LANE void traceRay(Machine m, u64 number);

// Moves a sum to the list that the host reads.
ISOBIT_LANE void gatherSlot(const ProgramLaunch& launch, i32 slot) {
  u64* const sum = arrayOf<u64>(launch, TABLE) + 3 * slot;
  if (sum[0] == 0) return;
  u64* const to = arrayOf<u64>(launch, GATHERED) + 3 * addAtomically(counterOf(launch, GATHERED_SLOTS), 1);
  for (int i = 0; i < 3; ++i) to[i] = sum[i], sum[i] = 0;
}

ISOBIT_LANE void traceItem(const ProgramLaunch& launch, i32 item) {
  Thread thread;
  const i32 takenFrom = i32(launch.inlineNumbers[TAKEN_FROM]);
  const u64 entry = takenFrom < 0 ? u64(item) << 32 : arrayOf<u64>(launch, WAITING)[takenFrom + item];
  thread.launch = &launch, thread.started = cycles();
  thread.item = u32(entry >> 32), thread.effects = 0, thread.effectsMade = u32(entry);
  const Machine m{&thread, arrayOf<u64>(launch, MEMORY), arrayOf<u16>(launch, WORD_MAP), wordsIn(launch, MEMORY)};
  // The padding in a particle is never set, but counts in its digest.
  for (u32 i = 0; i < RAY_BYTES / 8; ++i) thread.words[OWN_AT / 8 + i] = 0;
  for (u32 i = 0, count = u32(launch.inlineNumbers[SCRATCH_WORDS]); i < count; ++i)
    thread.words[SCRATCH_AT / 8 + i] = arrayOf<u64>(launch, MEMORY)[arrayOf<u32>(launch, SCRATCH)[i]];
  traceRay(m, u64(launch.inlineNumbers[FIRST_RAY]) + thread.item);
  countEffects(thread);
}

// On a card, a launch has a thread for each item.
constexpr int SUMS = 0;
ISOBIT_LANE void runLane(const ProgramLaunch& launch, i32, i32 first, i32 end, u32, f64*) {
  for (i32 item = first; item < end; item += PROGRAM_LANES) {
    if (launch.inlineNumbers[IS_GATHERING]) {
      gatherSlot(launch, item);
      continue;
    }
#ifdef __CUDACC__
    return traceItem(launch, item);
#else
    try {
      traceItem(launch, item);
    } catch (GivenUp) {
    }
#endif
  }
}

}  // namespace isobit
