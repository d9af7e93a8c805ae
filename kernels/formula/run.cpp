// Runs the programs of ts/formula/ over rows of items, and finishes their sums and tallies.
#include "calls/formula.hpp"
#include "core/launch.hpp"
#include "formula/backend.hpp"

namespace isobit {
namespace {

constexpr i64 MAX_ITEMS = calls::MAX_PROGRAM_ITEMS;
// Chunk sums that one team adds.
constexpr Index FAN_IN = 512;

template <class T>
u64 addressOf(Span<T> span) {
  return u64(reinterpret_cast<std::uintptr_t>(span.data));
}

// This fixes the tree of the sums, so it depends on the number of items alone. It leaves a card enough warps.
i32 stepsForSums(i64 items) {
  i32 steps = 4;
  while (steps < 32 && items >= i64(steps) << 17) steps *= 2;
  return steps;
}

struct Tally {
  Span<i64> target;
  Buffer<i64> copies;
  u32 count;
};

// A CPU thread has a copy of each tally to itself. On a card, copies spread the atomic additions. Large tallies have
// no copies, which would take longer to clear and add than the run.
u32 tallyCopies(i64 elements) {
#ifdef __CUDACC__
  u32 copies = 128;
  while (copies > 1 && copies * elements > 1 << 20) copies /= 2;
  return copies;
#else
  return elements <= 1 << 21 ? device::workerCount() : 1;
#endif
}

u32 copyMask(u32 copies) {
#ifdef __CUDACC__
  return copies - 1;
#else
  return copies == device::workerCount() ? ~0u : 0;
#endif
}

void addCopies(Span<i64> target, Span<const i64> copies, u32 count) {
  parallelFor(
      target.size, ISOBIT_KERNEL(Index i) {
        u64 sum = u64(target[i]);
        for (u32 copy = 0; copy < count; ++copy) sum += u64(copies[copy * target.size + i]);
        target[i] = i64(sum);
      });
}

template <class T>
ProgramArray arrayOf(Span<T> span) {
  require(span.size <= INT32_MAX, "an array is too long for a program");
  return {addressOf(span), u32(span.size), 0};
}

std::vector<Tally> bindArrays(const calls::FormulaRun& call, ProgramLaunch& launch) {
  const std::vector<std::string>& types = call.types;
  require(types.size() <= PROGRAM_ARRAYS, "a program has too many arrays");
  const auto name = [](std::size_t slot) { return std::to_string(slot); };
  std::vector<Tally> tallies;
  for (std::size_t slot = 0; slot < types.size(); ++slot) {
    const std::string& type = types[slot];
    ProgramArray& array = launch.arrays[slot];
    if (type == "f64")
      array = arrayOf(call.untyped.update<f64>(name(slot).c_str()));
    else if (type == "f32")
      array = arrayOf(call.untyped.update<f32>(name(slot).c_str()));
    else if (type == "i32")
      array = arrayOf(call.untyped.update<i32>(name(slot).c_str()));
    else {
      const Span<i64> target = call.untyped.update<i64>(name(slot).c_str());
      array = arrayOf(target);
      const u32 copies = tallyCopies(target.size);
      array.copyMask = copyMask(copies);
      if (copies == 1) continue;
      tallies.push_back({target, Buffer<i64>(i64(target.size) * copies), copies});
      array.address = addressOf(zeroed(tallies.back().copies.span()));
    }
  }
  return tallies;
}

#ifndef __CUDACC__
// `cost` is the operations in one item, roughly.
void runChunks(i64 key, Span<const u8> code, const ProgramLaunch& launch, Span<const f64> numbers, Span<f64> chunkSums,
               Index sums, f64 cost) {
  constexpr f64 WORTH_A_THREAD = 3e5;
  const i32 size = launch.steps * PROGRAM_LANES;
  const Index perRow = numbers.size / launch.rows;
  const Buffer<f64> scratch(i64(device::workerCount()) * sums * PROGRAM_LANES);
  device::linkProgram(key, code);
  forEachRange(Index(launch.rows) * launch.chunks, 1 + Index(WORTH_A_THREAD / (cost * lesser(size, launch.items))),
               [&](Index from, Index to, u32 worker) {
                 const ProgramEntry entry = device::linkProgram(key, code);
                 f64* const laneSums = scratch.span().data + worker * sums * PROGRAM_LANES;
                 for (Index i = from; i < to; ++i) {
                   const i32 row = i32(i / launch.chunks), chunk = i32(i % launch.chunks), first = chunk * size;
                   entry(&launch, numbers.data + row * perRow, row, first, lesser(first + size, launch.items), worker,
                         laneSums);
                   for (Index sum = 0; sum < sums; ++sum) {
                     f64* const lanes = laneSums + sum * PROGRAM_LANES;
#pragma GCC unroll 5
                     for (int half = PROGRAM_LANES / 2; half > 0; half /= 2)
                       for (int l = 0; l < half; ++l) lanes[l] = lanes[l] + lanes[l + half];
                     chunkSums[(row * sums + sum) * launch.chunks + chunk] = lanes[0];
                   }
                 }
               });
}
#endif

// [series][count] to [series][count / FAN_IN].
Buffer<f64> addGroups(Span<const f64> values, Index count) {
  const Index groups = divideUp(count, FAN_IN);
  Buffer<f64> result(values.size / count * groups);
  const Span<f64> fewer = result.span();
  forEachTeam(
      fewer.size, 0, ISOBIT_KERNEL(Team & team, Index i) {
        const Index within = i % groups * FAN_IN, first = i / groups * count + within;
        const f64 sum = team.sum(i32(lesser(FAN_IN, count - within)), [&](i32 j) { return values[first + j]; });
        team.once([&] { fewer[i] = sum; });
      });
  return result;
}

void runProgram(const calls::FormulaRun& call) {
  ProgramLaunch launch{};
  const i64 key = call.key;
  const auto code = call.code();
  const Index sums = call.sums;
  const f64 cost = call.cost;
  launch.items = i32(call.items);
  launch.rows = i32(call.rows);
#ifdef __CUDACC__
  launch.steps = sums > 0 ? stepsForSums(launch.items) : cost < 2000 && launch.items >= 1 << 23 ? 8 : 1;
#else
  launch.steps = sums > 0 ? stepsForSums(launch.items) : launch.items >= 1 << 13 ? 8 : 1;
#endif
  launch.chunks = i32(divideUp(launch.items, launch.steps * PROGRAM_LANES));
  require(i64(launch.rows) * launch.chunks <= MAX_ITEMS, "a program is run for too many items at once");

  const std::vector<f64>& hostNumbers = call.numbers;
  require(hostNumbers.size() % launch.rows == 0, "the rows have different counts of numbers");
  const std::size_t inlined = lesser<std::size_t>(hostNumbers.size(), PROGRAM_INLINE_NUMBERS);
  for (std::size_t i = 0; i < inlined; ++i) launch.inlineNumbers[i] = hostNumbers[i];
  const Buffer<f64> numbers(hostNumbers);
  Buffer<f64> chunkSums(i64(launch.rows) * sums * launch.chunks);
  launch.numbers = addressOf(numbers.span());
  launch.chunkSums = addressOf(chunkSums.span());
  const std::vector<Tally> tallies = bindArrays(call, launch);

#ifdef __CUDACC__
  device::launchProgram(key, code, launch);
#else
  runChunks(key, code, launch, numbers.span(), chunkSums.span(), sums, cost);
#endif

  for (const Tally& tally : tallies) addCopies(tally.target, tally.copies.span(), tally.count);
  if (sums == 0) return;
  for (Index count = launch.chunks; count > 1; count = divideUp(count, FAN_IN))
    chunkSums = addGroups(chunkSums.span(), count);
  call.setSums(toHost(chunkSums.span()));
}
ISOBIT_ENGINE(runProgram);

void compileProgram(const calls::FormulaCompile& call) {
  const std::vector<u8> source = toHost(call.source());
  const std::vector<u8> code = device::compileProgram({source.begin(), source.end()});
  device::upload(call.makeCode(code.size()).data, code.data(), code.size());
}
ISOBIT_ENGINE(compileProgram);

}  // namespace
}  // namespace isobit
