// Sets of voxels as runs along x, and boxes of values, on the host. The work on one source is a chain of small
// decisions, too little for a card or for threads, so the engines of this folder fetch its box and work there.
#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include "calls/cubes/sources.hpp"
#include "cubes/box.hpp"

namespace isobit::cubes {

struct Run {
  i32 z, y, first, end;
};

// The runs of a mask do not overlap, and are in the order of z, y and x.
using Runs = std::vector<Run>;

struct Box {
  Triple origin, size;

  Triple end() const { return origin + size; }
  Index area() const { return Index(size.x) * size.y; }
  Index placeOf(i32 x, i32 y, i32 z) const {
    return (Index(z - origin.z) * size.y + y - origin.y) * size.x + x - origin.x;
  }
  bool holds(const Box& inner) const {
    for (int i = 0; i < 3; ++i)
      if (inner.origin[i] < origin[i] || inner.end()[i] > end()[i]) return false;
    return true;
  }
};

constexpr i64 MOST_SOURCE_VOXELS = i64(1) << 28;

inline Box boxOf(const calls::SourceBox& call) {
  const Box box{tripleOf(call.origin), tripleOf(call.size)};
  require(volume(box.size) <= MOST_SOURCE_VOXELS, "the box is too large");
  return box;
}

// The box with a margin, cut to a cube.
inline Box grown(const Box& box, Triple margin, Triple limits) {
  const Triple low = box.origin - margin, high = box.end() + margin;
  const Triple origin{greater(low.x, 0), greater(low.y, 0), greater(low.z, 0)};
  return {origin, Triple{lesser(high.x, limits.x), lesser(high.y, limits.y), lesser(high.z, limits.z)} - origin};
}

struct Block : Box {
  std::vector<f32> values;

  Block(const Box& box, Span<const f32> array) : Box(box) {
    require(array.size >= volume(size), "the box is not within the values");
    values = toHost(array.slice(0, Index(volume(size))));
  }
};

// In any order, and anywhere in a cube.
inline Runs runsOf(Span<const i32> numbers) {
  require(numbers.size % 4 == 0, "a run has four numbers");
  const Runs runs = toHost(Span<const Run>{reinterpret_cast<const Run*>(numbers.data), numbers.size / 4});
  for (const Run& run : runs)
    require(u32(run.z | run.y | run.first | run.end) < 2 * MAX_SIDE && run.first < run.end, "a run is out of range");
  return runs;
}

// Of a mask that is not empty.
inline Box boxOfMask(const Runs& mask) {
  Triple low{mask[0].first, mask[0].y, mask[0].z}, high{mask[0].end, mask[0].y + 1, mask.back().z + 1};
  for (const Run& run : mask) {
    low.x = lesser(low.x, run.first);
    low.y = lesser(low.y, run.y);
    high.x = greater(high.x, run.end);
    high.y = greater(high.y, run.y + 1);
  }
  return {low, high - low};
}

// Checked to be in order, and not empty.
inline Runs maskOf(Span<const i32> numbers) {
  const Runs mask = runsOf(numbers);
  require(!mask.empty(), "the mask is empty");
  for (std::size_t i = 1; i < mask.size(); ++i) {
    const Run &last = mask[i - 1], &run = mask[i];
    require(last.z != run.z   ? last.z < run.z
            : last.y != run.y ? last.y < run.y
                              : last.end <= run.first,
            "the mask's runs are out of order");
  }
  return mask;
}

inline i64 voxelsIn(const Runs& mask) {
  i64 count = 0;
  for (const Run& run : mask) count += run.end - run.first;
  return count;
}

// Fills an output from the host.
template <class T, class Item>
void send(Span<T> output, const std::vector<Item>& items) {
  device::upload(output.data, items.data(), items.size() * sizeof(Item));
}

// How far voxels are grown: by a circle on the sky, and by channels towards the start and the end of the band.
struct Growth {
  i32 pixels = 0, before = 0, after = 0;
};

// visit(first, end) with the places in a box of the grown runs, cut to the box. Where they overlap, a place comes
// again.
template <class Visit>
void forEachStretch(Span<const Run> runs, Growth growth, const Box& box, Visit visit) {
  std::vector<i32> reaches;
  for (i32 j = -growth.pixels; j <= growth.pixels; ++j)
    reaches.push_back(i32(std::sqrt(square(growth.pixels + 0.4) - square(f64(j)))));
  const Triple low = box.origin, high = box.end();
  for (Index n = 0; n < runs.size; ++n) {
    const Run run = runs[n];
    for (i32 z = greater(run.z - growth.before, low.z); z <= lesser(run.z + growth.after, high.z - 1); ++z)
      for (i32 y = greater(run.y - growth.pixels, low.y); y <= lesser(run.y + growth.pixels, high.y - 1); ++y) {
        const i32 reach = reaches[y - run.y + growth.pixels];
        const i32 first = greater(run.first - reach, low.x), end = lesser(run.end + reach, high.x);
        if (first < end) visit(box.placeOf(first, y, z), box.placeOf(end, y, z));
      }
  }
}

inline Span<const Run> spanOf(const Runs& runs) { return {runs.data(), Index(runs.size())}; }

// A label for each voxel of a box, where 0 is none.
class Canvas {
 public:
  explicit Canvas(const Box& box) : box_(box), labels_(volume(box.size)) {}

  // Labels the voxels of the grown runs that have no label yet.
  void paint(const Runs& runs, u8 label, Growth growth = {}) {
    u8* const labels = labels_.data();
    forEachStretch(spanOf(runs), growth, box_, [=](Index first, Index end) {
      for (Index i = first; i < end; ++i) labels[i] = labels[i] ? labels[i] : label;
    });
  }

  // Labels the voxels of the runs, whatever they had.
  void relabel(const Runs& runs, u8 label) {
    u8* const labels = labels_.data();
    forEachStretch(spanOf(runs), {}, box_, [=](Index first, Index end) {
      for (Index i = first; i < end; ++i) labels[i] = label;
    });
  }

  Runs maskOf(u8 label) const {
    Runs mask;
    const u8* row = labels_.data();
    const i32 width = box_.size.x, left = box_.origin.x;
    for (i32 z = box_.origin.z; z < box_.end().z; ++z)
      for (i32 y = box_.origin.y; y < box_.end().y; ++y, row += width)
        for (i32 x = 0; x < width; ++x) {
          if (row[x] != label) continue;
          const i32 first = x;
          while (x < width && row[x] == label) ++x;
          mask.push_back({z, y, left + first, left + x});
        }
    return mask;
  }

 private:
  Box box_;
  std::vector<u8> labels_;
};

}  // namespace isobit::cubes
