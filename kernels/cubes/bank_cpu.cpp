// The filter bank on a CPU. A task takes a tile of the sky down the band, through all three sums, so that nothing
// between the source and the results leaves the processor's own cache.
#ifndef __CUDACC__

#include "cubes/bank.hpp"

namespace isobit::cubes {
namespace {

using Vector = f32 __attribute__((vector_size(16)));
using Flags = i32 __attribute__((vector_size(16)));

// Six sums at once hide the latency of an addition. V8 loads all their terms first, so more would not fit its
// registers.
constexpr i32 VECTORS = 6, BLOCK = 4 * VECTORS;
constexpr i32 TILE_WIDTH = 264, TILE_ROWS = 6, TILE_DEPTH = 2048;
// The channels that are filtered between two moves of the column.
constexpr i32 SLAB = 64;
// An odd number of cache lines, which spreads a column's channels over the cache's sets.
constexpr i32 PITCH = TILE_WIDTH * TILE_ROWS;
static_assert(PITCH % 32 == 16);

struct Block {
  Vector sums[VECTORS] = {};

  __attribute__((always_inline)) void add(f32 weight, const f32* from) {
#pragma GCC unroll 6
    for (int i = 0; i < VECTORS; ++i) {
      Vector values;
      memcpy(&values, from + 4 * i, sizeof values);
      sums[i] += weight * values;
    }
  }
  __attribute__((always_inline)) void store(f32* to) const {
#pragma GCC unroll 6
    for (int i = 0; i < VECTORS; ++i) memcpy(to + 4 * i, &sums[i], sizeof(Vector));
  }
};

template <i32 STRIDE>
__attribute__((always_inline)) inline Block along(const f32* weights, i32 count, const f32* from) {
  Block block;
  for (const f32* const end = weights + count; weights != end; ++weights, from += STRIDE) block.add(*weights, from);
  return block;
}

template <class Test>
__attribute__((always_inline)) inline bool any(Test test) {
  Flags flags = {};
#pragma GCC unroll 6
  for (int i = 0; i < VECTORS; ++i) flags |= test(i);
  const auto halves = bitCast<Tuple<u64, 2>>(flags);
  return halves[0] | halves[1];
}

struct Tile {
  i32 x, y, z, width, rows, depth;
};

// The sums over the sky of one channel of a tile.
__attribute__((noinline)) void smoothPlane(const Bank& bank, const Group& group, const Tile& tile, i32 source, i32 z,
                                           f32* to) {
  const f32 *const gather = bank.weights[source] + group.gather.first, *const across =
                                                                           bank.weights[source] + group.across.first;
  const i32* const offsets = bank.offsets + group.gather.first;
  const i32 gathered = group.gather.count, count = group.across.count, width = divideUp(tile.width, BLOCK) * BLOCK;
  const bool passesOn = count == 1 && across[0] == 1;
  alignas(64) f32 line[TILE_WIDTH + MAX_AXIS_TAPS + BLOCK];
  for (i32 row = 0; row < tile.rows; ++row, to += TILE_WIDTH) {
    const f32* const from =
        bank.source[source] + (z * bank.planePitch + (tile.y + row) * bank.rowPitch + tile.x + group.across.start);
    for (i32 x = 0; x < width + count - 1; x += BLOCK) {
      Block block;
      for (i32 k = 0; k < gathered; ++k) block.add(gather[k], from + x + offsets[k]);
      block.store((passesOn ? to : line) + x);
    }
    if (!passesOn)
      for (i32 x = 0; x < width; x += BLOCK) along<1>(across, count, line + x).store(to + x);
  }
}

// Less than any variance that a filter's weights, which are not negative, make of these channels of a block.
void boundVariances(const f32* weights, i32 count, const f32* from, i32 channels, f32* bounds) {
  f32 total = 0;
  for (i32 k = 0; k < count; ++k) total += weights[k];
  f32 least[BLOCK];
  memcpy(least, from, sizeof least);
  for (i32 k = 1; k < channels; ++k)
    for (i32 i = 0; i < BLOCK; ++i) least[i] = lesser(least[i], from[k * PITCH + i]);
  // Rounding takes off less than this, unless the products underflow.
  for (i32 i = 0; i < BLOCK; ++i) bounds[i] = least[i] > 1e-25f ? 0.999f * total * least[i] : 0;
}

// Planes `first` to before `end` of a block of columns, whose variances are `apart` floats further on. `from` is the
// first plane's first tap.
template <bool WEIGHTED>
__attribute__((noinline)) void filterBlock(const Bank& bank, const Filter& filter, i32 x, i32 y, i32 first, i32 end,
                                           const f32* from, Index apart) {
  const i32 count = filter.taps.count, width = lesser(BLOCK, bank.size.x - x);
  const f32 limit = WEIGHTED ? Bank::screenOf(filter) : filter.cut;
  const f32* const squares = bank.weights[1] + filter.taps.first;
  // Most sums are too small to stand out even against the bound, and need no variance.
  f32 bounds[BLOCK];
  if (WEIGHTED && first < end)
    boundVariances(squares, count, from + apart, (end - 1 - first) * filter.step + count, bounds);
  for (i32 plane = first; plane < end; ++plane, from += filter.step * PITCH) {
    const Block block = along<PITCH>(bank.weights[0] + filter.taps.first, count, from);
    const auto mayStandOut = [&](int i) -> Flags {
      if (!WEIGHTED) return Vector(Flags(block.sums[i]) & INT32_MAX) > limit;
      Vector bound;
      memcpy(&bound, bounds + 4 * i, sizeof bound);
      return block.sums[i] * block.sums[i] > limit * bound;
    };
    if (!bank.filtered && !any(mayStandOut)) continue;
    f32 sums[BLOCK], variances[BLOCK];
    block.store(sums);
    if (WEIGHTED) along<PITCH>(squares, count, from + apart).store(variances);
    if (bank.filtered) {
      f32* const to = bank.filtered + bank.placeOf(filter, x, y, plane);
      for (i32 i = 0; i < width; ++i) to[i] = WEIGHTED ? Bank::normalised(sums[i], variances[i]) : sums[i];
    } else {
      i32 passing = !WEIGHTED;
      for (i32 i = 0; WEIGHTED && i < BLOCK; ++i) passing |= sums[i] * sums[i] > limit * variances[i];
      for (i32 i = 0; passing && i < width; ++i)
        bank.offer(filter, x + i, y, plane, sums[i], WEIGHTED ? variances[i] : 0);
    }
  }
}

// Channel k of `column` is channel slab − before + k of the box.
void filterTile(const Bank& bank, const Group& group, const Tile& tile, f32* column, Index apart) {
  const i32 reach = group.before + group.after;
  for (i32 slab = tile.z; slab < tile.z + tile.depth; slab += SLAB) {
    const i32 depth = lesser(SLAB, tile.z + tile.depth - slab), kept = slab == tile.z ? 0 : reach;
    for (i32 source = 0; source < bank.sources; ++source) {
      f32* const own = column + source * apart;
      __builtin_memmove(own, own + SLAB * PITCH, sizeof(f32) * kept * PITCH);
      for (i32 k = kept; k < depth + reach; ++k)
        smoothPlane(bank, group, tile, source, slab - group.before + k, own + k * PITCH);
    }
    for (i32 row = 0; row < tile.rows; ++row)
      for (i32 x = 0; x < tile.width; x += BLOCK)
        for (i32 n = group.firstFilter; n < group.endFilter; ++n) {
          const Filter& filter = bank.filters[n];
          const i32 first = divideUp(slab, filter.step), end = divideUp(slab + depth, filter.step);
          const i32 channel = first * filter.step - slab + group.before + filter.taps.start;
          (bank.sources == 2 ? filterBlock<true>
                             : filterBlock<false>)(bank, filter, tile.x + x, tile.y + row, first, end,
                                                   column + channel * PITCH + row * TILE_WIDTH + x, apart);
        }
  }
}

}  // namespace

void runBank(const Bank& bank, const std::vector<Group>& groups) {
  i32 reach = 0;
  for (const Group& group : groups) reach = greater(reach, group.before + group.after);
  const Index apart = (SLAB + reach) * PITCH;
  const Buffer<f32> columns(i64(device::workerCount()) * bank.sources * apart);
  const Triple size = bank.size;
  const i32 across = divideUp(size.x, TILE_WIDTH), down = divideUp(size.y, TILE_ROWS);
  // Tiles that share rows of the source follow one another.
  forEachRange(Index(across) * down * divideUp(size.z, TILE_DEPTH), 1, [&](Index first, Index end, u32 worker) {
    for (Index n = first; n < end; ++n) {
      const i32 x = n / down % across * TILE_WIDTH, y = n % down * TILE_ROWS, z = n / down / across * TILE_DEPTH;
      const Tile tile{
          x, y, z, lesser(TILE_WIDTH, size.x - x), lesser(TILE_ROWS, size.y - y), lesser(TILE_DEPTH, size.z - z)};
      for (const Group& group : groups)
        filterTile(bank, group, tile, &columns.span()[worker * bank.sources * apart], apart);
    }
  });
}

}  // namespace isobit::cubes

#endif
