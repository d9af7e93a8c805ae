// Lists the lattice points within a resolution limit and near the Ewald sphere that pass a cheap test,
// in order of h, k and l.
#pragma once

#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "core/vec3.hpp"

namespace isobit::diffraction {

struct LatticePoint {
  i16 h, k, l;

  ISOBIT_HD Vec3 vector() const { return {f64(h), f64(k), f64(l)}; }
};

// The rows of constant h and k that cross a sphere.
struct LatticeRows {
  i32 hMax, kMax;
  f64 radius;

  // `lengths` are those of a, b and c.
  LatticeRows(Vec3 lengths, f64 radius)
      : hMax(floorToInt(lengths.x * radius)), kMax(floorToInt(lengths.y * radius)), radius(radius) {
    for (int i = 0; i < 3; ++i)
      require(lengths[i] * radius >= 0 && lengths[i] * radius < 4000, "the cell is too large for this resolution");
  }

  ISOBIT_HD i32 count() const { return (2 * hMax + 1) * (2 * kMax + 1); }

  // The row's first point inside the sphere, and how many follow it.
  ISOBIT_HD LatticePoint first(const Mat3& orientation, i32 row, i32& points) const {
    const i32 h = row / (2 * kMax + 1) - hMax, k = row % (2 * kMax + 1) - kMax;
    const Vec3 base = orientation * Vec3{f64(h), f64(k), 0}, along = transpose(orientation).c;
    const f64 middle = -dot(base, along) / dot(along, along);
    const f64 reach2 = square(middle) + (square(radius) - dot(base, base)) / dot(along, along);
    const f64 reach = std::sqrt(greater(reach2, 0.0));
    const i32 low = clamp(-floorToInt(reach - middle), -8000, 8000),
              high = clamp(floorToInt(middle + reach), -8000, 8000);
    points = reach2 >= 0 ? greater(high - low + 1, 0) : 0;
    return {i16(h), i16(k), i16(low)};
  }
};

// The places along a row that can lie in a shell: those from `first`, less `skipped` of them after the first `before`.
struct RowInShell {
  i32 first, before, skipped, count;

  ISOBIT_HD i32 operator[](i32 n) const { return first + n + (n < before ? 0 : skipped); }
};

// The points p with |curvature·p²/2 + s0·p| ≤ gap: a shell about the Ewald sphere, whose own curvature is 1.
struct EwaldShell {
  Vec3 s0;
  f64 curvature, gap;

  // For the row base + i·along, with i from 0 to length − 1. It errs by a place on the generous side.
  ISOBIT_HD RowInShell crossing(Vec3 base, Vec3 along, i32 length) const {
    // Along the row the measure is a parabola, lowest + steepness·(i − middle)².
    const f64 steepness = curvature * dot(along, along) / 2;
    const f64 middle = -dot(curvature * base + s0, along) / (2 * steepness);
    const f64 lowest = curvature * dot(base, base) / 2 + dot(s0, base) - steepness * square(middle);
    if (!(lowest <= gap)) return {0, 0, 0, 0};
    const f64 outer = std::sqrt((gap - lowest) / steepness) + 1;
    const f64 inner = greater(std::sqrt(greater(-gap - lowest, 0.0) / steepness) - 1, 0.0);
    const auto placeAfter = [=](f64 i) { return floorToInt(clamp(i + 1, 0.0, f64(length))); };
    const i32 first = placeAfter(middle - outer), end = placeAfter(middle + outer);
    const i32 hollow = placeAfter(middle - inner), skipped = placeAfter(middle + inner) - hollow;
    return {first, hollow - first, skipped, end - first - skipped};
  }
};

inline Vec3 axisLengths(const Mat3& orientation) {
  const Mat3 basis = inverse(orientation);
  return {norm(basis.a), norm(basis.b), norm(basis.c)};
}

struct PointList {
  Buffer<LatticePoint> points;
  // Row r of crystal c starts at rowStarts[c·rows + r]; the last entry is the total.
  Buffer<i32> rowStarts;
};

// For each of several crystals, the points p = orientations[crystal]·h that keep(crystal, p) accepts. They must all lie
// in `shell`.
template <class Keep>
PointList latticePoints(LatticeRows rows, Span<const f64> orientations, EwaldShell shell, Keep keep) {
  const i64 tasks = i64(orientations.size / 9) * rows.count();
  Buffer<i32> rowStarts(tasks + 1);
  const Span<i32> starts = zeroed(rowStarts.span());
  Buffer<LatticePoint> list(0);
  for (int filling = 0; filling < 2; ++filling) {
    if (filling) list = Buffer<LatticePoint>(exclusiveScan(starts));
    const Span<LatticePoint> points = list.span();
    forEachTeam(
        Index(tasks), 0, ISOBIT_KERNEL(Team & team, Index task) {
          if (filling && starts[task] == starts[task + 1]) return;
          const i32 crystal = i32(task / rows.count());
          const Mat3 orientation = Mat3::at(&orientations[9 * crystal]);
          i32 length;
          const LatticePoint first = rows.first(orientation, i32(task % rows.count()), length);
          const Vec3 base = orientation * first.vector(), along = transpose(orientation).c;
          if (length == 0) return;
          const RowInShell places = shell.crossing(base, along, length);
          const i32 kept = team.compact(
              places.count,
              [&](i32 n) {
                const i32 i = places[n];
                return (first.h || first.k || first.l + i) && keep(crystal, base + f64(i) * along);
              },
              [&](i32 n, i32 rank) {
                if (filling) points[starts[task] + rank] = {first.h, first.k, i16(first.l + places[n])};
              });
          if (!filling) team.once([&] { starts[task] = kept; });
        });
  }
  return {std::move(list), std::move(rowStarts)};
}

}  // namespace isobit::diffraction
