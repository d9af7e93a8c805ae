// The spot extractor: joins flagged pixels that share a side, in a frame or from one frame to the next, and sums each
// component in integers. It works on the sorted list of flagged pixels with a lock-free union-find whose roots are the
// lowest indices, so the components and their order do not depend on the order of the unions.
#include "calls/diffraction/images.hpp"
#include "core/primitives.hpp"
#include "diffraction/images/strong_pixels.hpp"

namespace isobit::images {
namespace {

// A spot's record; spot-joiner.ts has the same list. Moments are about the first pixel.
enum Field {
  FIRST_X,
  FIRST_Y,
  FIRST_Z,
  PIXELS,
  COUNTS,
  WEIGHT,
  SUM_X,
  SUM_Y,
  SUM_Z,
  SUM_XX,
  SUM_YY,
  SUM_ZZ,
  MIN_X,
  MIN_Y,
  MAX_X,
  MAX_Y,
  MAX_Z,
  PEAK,
  PEAK_X,
  PEAK_Y,
  FIELDS
};
// Keeps the moments of a spot exact in float64.
constexpr i32 MAX_WEIGHT = 1 << 22;

// The flagged pixels in the order they are stored. Rows count on through the frames.
struct FlaggedPixels {
  FrameShape shape;
  Span<i32> rowStarts, rows, columns;

  ISOBIT_HD i32 find(i32 row, i32 x) const {
    i32 low = rowStarts[row], high = rowStarts[row + 1];
    const i32 end = high;
    while (low < high) {
      const i32 middle = low + (high - low) / 2;
      if (columns[middle] < x)
        low = middle + 1;
      else
        high = middle;
    }
    return low < end && columns[low] == x ? low : -1;
  }
  ISOBIT_HD Index place(Index i) const { return Index(rows[i]) * shape.width + columns[i]; }
  ISOBIT_HD Tuple<i32, 3> position(Index i) const {
    return {{columns[i], rows[i] % shape.height, rows[i] / shape.height}};
  }
};

struct Forest {
  Span<i32> parents;

  ISOBIT_DEVICE i32 root(i32 node) const {
    for (i32 parent = atomic::load(parents[node]); parent != node;) {
      const i32 above = atomic::load(parents[parent]);
      if (above != parent) atomic::min(parents[node], above);
      node = parent;
      parent = above;
    }
    return node;
  }
  ISOBIT_DEVICE void join(i32 a, i32 b) const {
    while ((a = root(a)) != (b = root(b)))
      if (atomic::compareAndSwap(parents[greater(a, b)], greater(a, b), lesser(a, b)) == greater(a, b)) return;
  }
};

// Bits beyond the row's end are not the client's to set.
ISOBIT_HD u32 flagsAt(Span<const u32> flags, FrameShape shape, Index row, i32 word) {
  const i32 spare = greater(32 * (word + 1) - shape.width, 0);
  return flags[row * divideUp(shape.width, 32) + word] & ~0u >> spare;
}

void countFlags(Span<const u32> flags, FrameShape shape, Span<i32> counts) {
  forEachTeam(
      counts.size - 1, 0, ISOBIT_KERNEL(Team & team, Index row) {
        const i32 count = team.total(i32(divideUp(shape.width, 32)),
                                     [&](i32 word) { return countBits(flagsAt(flags, shape, row, word)); });
        team.once([&] { counts[row] = count; });
      });
}

void listFlags(Span<const u32> flags, FlaggedPixels list, Forest forest) {
  parallelFor(
      list.rowStarts.size - 1,
      ISOBIT_KERNEL(Index row) {
        for (i32 i = list.rowStarts[row], word = 0; i < list.rowStarts[row + 1]; ++word)
          for (u32 bits = flagsAt(flags, list.shape, row, word); bits; bits &= bits - 1, ++i) {
            list.rows[i] = i32(row);
            list.columns[i] = 32 * word + lowestBit(bits);
            forest.parents[i] = i;
          }
      },
      128);
}

// Leaves each pixel with its root as its parent, and each root with its component's size.
void label(FlaggedPixels list, Forest forest, bool joinFrames, Span<i32> sizes) {
  parallelFor(
      list.rows.size, ISOBIT_KERNEL(Index i) {
        const i32 row = list.rows[i], x = list.columns[i], height = list.shape.height;
        const i32 neighbours[] = {i > list.rowStarts[row] && list.columns[i - 1] == x - 1 ? i32(i - 1) : -1,
                                  row % height ? list.find(row - 1, x) : -1,
                                  joinFrames && row >= height ? list.find(row - height, x) : -1};
        for (const i32 other : neighbours)
          if (other >= 0) forest.join(i32(i), other);
      });
  parallelFor(
      list.rows.size, ISOBIT_KERNEL(Index i) {
        const i32 root = forest.root(i32(i));
        atomic::min(forest.parents[i], root);
        atomic::add(sizes[root], 1);
      });
}

// `numbers` goes from each kept root to its spot, and steps up by one after it.
void sumSpots(FlaggedPixels list, Span<const i32> roots, Span<const i32> numbers, Span<const i32> pixels,
              Span<f64> records) {
  const Buffer<i64> sumBuffer(records.size);
  const auto sums = zeroed(sumBuffer.span());
  parallelFor(
      roots.size, ISOBIT_KERNEL(Index i) {
        const i32 root = roots[i];
        if (numbers[root + 1] == numbers[root]) return;
        i64* const spot = &sums[Index(numbers[root]) * FIELDS];
        const auto at = list.position(i), first = list.position(root);
        const i64 value = greater(pixels[list.place(i)], 0), weight = lesser<i64>(value, MAX_WEIGHT);
        atomic::add(spot[PIXELS], 1);
        atomic::add(spot[COUNTS], value);
        atomic::add(spot[WEIGHT], weight);
        for (int axis = 0; axis < 3; ++axis) {
          const i64 offset = at[axis] - first[axis];
          if (i == root) spot[FIRST_X + axis] = at[axis];
          if (offset == 0) continue;
          atomic::add(spot[SUM_X + axis], weight * offset);
          atomic::add(spot[SUM_XX + axis], weight * offset * offset);
          if (offset > 0)
            atomic::max(spot[MAX_X + axis], offset);
          else
            atomic::min(spot[MIN_X + axis], offset);
        }
        // Of equal peaks, that of the lowest y and then x.
        atomic::max(spot[PEAK], value << 32 | ~(u32(at[1]) << 16 | at[0]));
      });
  parallelFor(
      records.size / FIELDS, ISOBIT_KERNEL(Index number) {
        const i64* const spot = &sums[number * FIELDS];
        f64* const record = &records[number * FIELDS];
        for (int field = 0; field < MIN_X; ++field) record[field] = f64(spot[field]);
        for (int axis = 0; axis < 2; ++axis) record[MIN_X + axis] = f64(spot[FIRST_X + axis] + spot[MIN_X + axis]);
        for (int axis = 0; axis < 3; ++axis) record[MAX_X + axis] = f64(spot[FIRST_X + axis] + spot[MAX_X + axis]);
        record[PEAK] = f64(spot[PEAK] >> 32);
        record[PEAK_X] = ~u32(spot[PEAK]) & 0xffff;
        record[PEAK_Y] = ~u32(spot[PEAK]) >> 16;
      });
}

// For some of the flagged pixels: the place in the frame, the frame, the value, and the spot or −1.
void describePixels(Span<i32> out, FlaggedPixels list, Span<const i32> roots, Span<const i32> numbers,
                    Span<const i32> pixels, Index first) {
  parallelFor(
      out.size / 4, ISOBIT_KERNEL(Index i) {
        const Index place = list.place(first + i);
        const i32 root = roots[first + i];
        out[4 * i] = i32(place % list.shape.area());
        out[4 * i + 1] = i32(place / list.shape.area());
        out[4 * i + 2] = pixels[place];
        out[4 * i + 3] = numbers[root + 1] > numbers[root] ? numbers[root] : -1;
      });
}

// With `joinFrames`, a component in the first or last frame may go on in another batch: it is kept whatever its size,
// and those frames' flagged pixels are listed.
void extractSpots(const calls::ImagesExtractSpots& call) {
  const FrameShape shape = FrameShape::of(call);
  const auto pixels = call.pixels(shape.size());
  const auto flags = call.flags(PixelFlags::sizeFor(shape));
  const bool joinFrames = call.joinFrames;
  const i32 fewest = i32(call.minPixels), most = i32(call.maxPixels);

  const Buffer<i32> rowStarts(i64(shape.height) * shape.frames + 1);
  countFlags(flags, shape, zeroed(rowStarts.span()));
  const i32 count = exclusiveScan(rowStarts.span());
  const Buffer<i32> rows(count), columns(count), parents(count), numberBuffer(i64(count) + 1);
  const FlaggedPixels list{shape, rowStarts.span(), rows.span(), columns.span()};
  const auto roots = parents.span(), numbers = zeroed(numberBuffer.span());
  listFlags(flags, list, {roots});
  label(list, {roots}, joinFrames, numbers);

  const auto startOfFrame = [&](Index frame) { return toHost(list.rowStarts.slice(frame * shape.height, 1))[0]; };
  const bool hasEdges = joinFrames && shape.frames > 0;
  const i32 headEnd = hasEdges ? startOfFrame(1) : 0, tailStart = hasEdges ? startOfFrame(shape.frames - 1) : count;
  parallelFor(
      count, ISOBIT_KERNEL(Index i) { numbers[i] = numbers[i] >= fewest && numbers[i] <= most; });
  parallelFor(
      count, ISOBIT_KERNEL(Index i) {
        if (i < headEnd || i >= tailStart) atomic::max(numbers[roots[i]], 1);
      });
  sumSpots(list, roots, numbers, pixels, call.makeRecords(i64(exclusiveScan(numbers)) * FIELDS));
  describePixels(call.makeHead(4 * i64(headEnd)), list, roots, numbers, pixels, 0);
  describePixels(call.makeTail(4 * i64(count - tailStart)), list, roots, numbers, pixels, tailStart);
  describePixels(call.makeMembers(call.gatherPixels ? 4 * i64(count) : 0), list, roots, numbers, pixels, 0);
  call.setFlagged(count);
}
ISOBIT_ENGINE(extractSpots);

// Squares of side 2·radius + 1 about (x, y, frame); what lies outside the batch is masked.
void gatherSquares(const calls::ImagesGatherSquares& call) {
  const FrameShape shape = FrameShape::of(call);
  const auto pixels = call.pixels(shape.size());
  const auto centres = call.centres();
  const i32 radius = i32(call.radius), side = 2 * radius + 1;
  const auto squares = call.makeSquares(i64(centres.size / 3) * side * side);
  forEachTeam(
      centres.size / 3, 0, ISOBIT_KERNEL(Team & team, Index n) {
        team.forEach(side * side, [&](i32 i) {
          const i64 x = i64(centres[3 * n]) + i % side - radius, y = i64(centres[3 * n + 1]) + i / side - radius,
                    frame = centres[3 * n + 2];
          const bool inside =
              x >= 0 && x < shape.width && y >= 0 && y < shape.height && frame >= 0 && frame < shape.frames;
          squares[n * side * side + i] = inside ? pixels[Index((frame * shape.height + y) * shape.width + x)] : MASKED;
        });
      });
}
ISOBIT_ENGINE(gatherSquares);

// The greatest pixel in each square of side `bin`, for a picture; −∞ where all are masked.
void preview(const calls::ImagesPreview& call) {
  const FrameShape shape = FrameShape::of(call);
  const auto pixels = call.pixels(shape.size());
  const Index bin = call.bin, columns = divideUp(shape.width, bin), rows = divideUp(shape.height, bin);
  const auto greatest = call.makeGreatest(columns * rows * shape.frames);
  parallelFor(
      greatest.size, ISOBIT_KERNEL(Index i) {
        const Index left = i % columns * bin, top = i / columns % rows * bin, frame = i / columns / rows;
        i32 most = MASKED;
        for (Index y = top; y < lesser<Index>(top + bin, shape.height); ++y)
          for (Index x = left; x < lesser<Index>(left + bin, shape.width); ++x)
            most = greater(most, pixels[(frame * shape.height + y) * shape.width + x]);
        greatest[i] = most == MASKED ? -INFINITY : f32(most);
      });
}
ISOBIT_ENGINE(preview);

}  // namespace
}  // namespace isobit::images
