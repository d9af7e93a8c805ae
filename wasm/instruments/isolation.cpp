// Traces rays in isolation: each finds the shared memory as the first one did, because what it changes is undone.
//
// ts/neutrons/compiled/module/guard-stores.ts puts a call of isolation_note before every store that may be shared. It
// leaves alone the functions whose names start with "isolation_", so whatever those use must be inlined.
#include <unistd.h>

#include "digits.h"
#include "support.h"

using namespace isobit;

extern "C" {
ISOBIT_IMPORT("sums") void takeSums(const Digits* sums, u32 count);
ISOBIT_IMPORT("visits") void takeVisits(const u8* visits, u32 bytes);
// An unknown word that a ray changed, while the run is learning which those are. Once for each ray.
ISOBIT_IMPORT("scratch") void takeScratch(u32 address);
// A ray in which a component changed a word that is not yet known.
ISOBIT_IMPORT("witness") void takeWitness(u32 component, f64 ray);
int isobit_is_isolated;
}

namespace {

// Sums are kept in pages of neighbouring words, as a monitor's bins are. A hash table finds the page for a key.
constexpr u32 PAGE_WORDS = 32, PAGES = 1 << 17, SLOTS = 2 * PAGES, HANDED_AT_ONCE = 1 << 12, QUEUE = 128;
constexpr u64 WORD_IN_PAGE = 8 * (PAGE_WORDS - 1);
// A ray that changes more words than this is building a table, which every ray would have to build again.
constexpr u32 MOST_CHANGED = 1 << 17;
constexpr u32 VISIT_BYTES = 1 << 22;
constexpr u32 MOST_ADDITIONS = 1 << 30;
constexpr u32 MOST_COMPONENTS = 1 << 16;
enum Mark : u8 { CHANGED = 1, KNOWN = 2 };

struct Sum {
  i64 low, high;
};

// Most of it is never touched, and so takes no memory.
struct alignas(65536) Workspace {
  u8 visits[VISIT_BYTES];
  Sum pages[PAGES][PAGE_WORDS];
  struct {
    u32 address, kind;
    f64 amount;
  } queue[QUEUE];
  struct {
    Sum* sum;
    Sum amount;
  } placed[QUEUE];
  struct {
    u64 key;
    u32 page;
  } table[SLOTS];
  u32 slotOfPage[PAGES];
  Digits gathered[HANDED_AT_ONCE];
  u64 formerValues[MOST_CHANGED];
  u32 changedWords[MOST_CHANGED];
  struct {
    u32 count;
    u64 lastRay;
  } witnesses[MOST_COMPONENTS];
  u32 endings[MOST_COMPONENTS];
  // Two bits for each word of the address space.
  u8 marks[1 << 27];
  u32 queued, visitBytes, pageCount, additions, changedCount, effectsToSkip, mostWitnesses;
  bool isTracing, isLearning;
} work;

ISOBIT_INLINE const IsobitRay& ray() { return *reinterpret_cast<const IsobitRay*>(ISOBIT_OWN); }
ISOBIT_INLINE u64& wordAt(u32 word) { return *reinterpret_cast<u64*>(8 * word); }
ISOBIT_INLINE u8 bitOf(u32 word, Mark mark) { return mark << word % 4 * 2; }
ISOBIT_INLINE bool isMarked(u32 word, Mark mark) { return work.marks[word / 4] & bitOf(word, mark); }

ISOBIT_INLINE void noteUnknown(u32 word) {
  if (work.isLearning) return isMarked(word, CHANGED) ? void() : takeScratch(8 * word);
  auto& seen = work.witnesses[ray().component % MOST_COMPONENTS];
  if (seen.count == work.mostWitnesses || (seen.count > 0 && seen.lastRay == ray().number)) return;
  seen = {seen.count + 1, ray().number};
  takeWitness(ray().component, f64(ray().number));
}

// A card that gives a ray up has already made its first sums and records.
ISOBIT_INLINE bool isAlreadyMade() { return work.effectsToSkip > 0 && work.effectsToSkip--; }

}  // namespace

extern "C" {

void ISOBIT_EXPORT(isolation_note)(u32 address, u32 bytes) {
  if (!work.isTracing || bytes == 0) return;
  for (u32 word = address / 8; word <= (address + bytes - 1) / 8; ++word) {
    if (!isMarked(word, KNOWN) && (work.isLearning || !ray().is_replayed)) noteUnknown(word);
    if (isMarked(word, CHANGED)) continue;
    if (work.changedCount == MOST_CHANGED) __builtin_trap();
    work.marks[word / 4] |= bitOf(word, CHANGED);
    work.formerValues[work.changedCount] = wordAt(word);
    work.changedWords[work.changedCount++] = word;
  }
}

void ISOBIT_EXPORT(isolation_hand_over_pages)() {
  u32 count = 0;
  for (u32 page = 0; page < work.pageCount; ++page) {
    u64& key = work.table[work.slotOfPage[page]].key;
    for (u32 word = 0; word < PAGE_WORDS; ++word) {
      auto& sum = work.pages[page][word];
      if (sum.low || sum.high) work.gathered[count++] = {key + 8 * word, sum.low, sum.high};
      sum = {};
      if (count == HANDED_AT_ONCE) takeSums(work.gathered, count), count = 0;
    }
    key = 0;
  }
  takeSums(work.gathered, count);
  work.pageCount = work.additions = 0;
}

// In two tight loops, the processor waits for many of the scattered sums at once.
void ISOBIT_EXPORT(isolation_add_queued)() {
  const u32 count = work.queued;
  u32 pageCount = work.pageCount;
  for (u32 i = 0; i < count; ++i) {
    const Digits digits = digitsOf(work.queue[i].address, work.queue[i].kind, work.queue[i].amount);
    const u64 key = digits.key & ~WORD_IN_PAGE;
    u32 slot = hashOf(key) % SLOTS;
    while (work.table[slot].key != key && work.table[slot].key != 0) slot = (slot + 1) % SLOTS;
    if (work.table[slot].key == 0) work.slotOfPage[pageCount] = slot, work.table[slot] = {key, pageCount++};
    work.placed[i] = {&work.pages[work.table[slot].page][(digits.key & WORD_IN_PAGE) / 8], {digits.low, digits.high}};
  }
  for (u32 i = 0; i < count; ++i) {
    const auto& [sum, amount] = work.placed[i];
    sum->low += amount.low;
    sum->high += amount.high;
  }
  work.queued = 0, work.pageCount = pageCount, work.additions += count;
  if (pageCount > PAGES - QUEUE || work.additions > MOST_ADDITIONS) isolation_hand_over_pages();
}

void ISOBIT_EXPORT(isolation_hand_over_sums)() {
  isolation_add_queued();
  isolation_hand_over_pages();
}

void ISOBIT_EXPORT(isolation_hand_over_visits)() {
  takeVisits(work.visits, work.visitBytes);
  work.visitBytes = 0;
}

void ISOBIT_EXPORT(isolation_add)(void* place, int kind, double amount) {
  if (isAlreadyMade()) return;
  work.queue[work.queued] = {u32(reinterpret_cast<uintptr_t>(place)), u32(kind), amount};
  if (++work.queued == QUEUE) isolation_add_queued();
}

void ISOBIT_EXPORT(isolation_record)(const void* visit, uint32_t bytes) {
  if (isAlreadyMade()) return;
  if (work.visitBytes + bytes > VISIT_BYTES) isolation_hand_over_visits();
  __builtin_memcpy(work.visits + work.visitBytes, visit, bytes);
  work.visitBytes += bytes;
}

void ISOBIT_EXPORT(isolation_defer)() { __builtin_trap(); }

// How many rays have ended in a component.
u32 ISOBIT_EXPORT(isolation_endings)(u32 component) { return work.endings[component % MOST_COMPONENTS]; }

void ISOBIT_EXPORT(isolation_trace)(f64 first, u32 count, u32 effectsToSkip) {
  work.isTracing = true;
  work.effectsToSkip = effectsToSkip;
  for (u32 i = 0; i < count; ++i) {
    isobit_ray(u64(first) + i);
    ++work.endings[ray().component % MOST_COMPONENTS];
    while (work.changedCount > 0) {
      const u32 word = work.changedWords[--work.changedCount];
      wordAt(word) = work.formerValues[work.changedCount];
      work.marks[word / 4] &= ~bitOf(word, CHANGED);
    }
  }
  work.isTracing = false;
}

// Starts a stage of the run.
void ISOBIT_EXPORT(isolation_begin)(bool isLearning, u32 components, u32 mostWitnesses) {
  work.isLearning = isLearning;
  work.mostWitnesses = mostWitnesses;
  for (u32 i = 0; i <= components && i < MOST_COMPONENTS; ++i) work.witnesses[i].count = 0;
}

void ISOBIT_EXPORT(isolation_know)(u32 address) { work.marks[address / 32] |= bitOf(address / 8, KNOWN); }

// The start of the workspace, its size, the room for visits at its start, and the end of the heap.
uintptr_t ISOBIT_EXPORT(isolation_layout)(int which) {
  const uintptr_t values[] = {uintptr_t(&work), sizeof work, VISIT_BYTES, uintptr_t(sbrk(0))};
  return values[which];
}
}
