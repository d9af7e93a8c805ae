// Lists the lattice points within a resolution limit that pass a cheap test, in order of h, k and l.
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

inline Vec3 axisLengths(const Mat3& orientation) {
  const Mat3 basis = inverse(orientation);
  return {norm(basis.a), norm(basis.b), norm(basis.c)};
}

struct PointList {
  Buffer<LatticePoint> points;
  // Row r of crystal c starts at rowStarts[c·rows + r]; the last entry is the total.
  Buffer<i32> rowStarts;
};

// For each of several crystals, the points p = orientations[crystal]·h that keep(crystal, p) accepts.
template <class Keep>
PointList latticePoints(LatticeRows rows, Span<const f64> orientations, Keep keep) {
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
          const i32 kept = team.compact(
              length,
              [&](i32 i) { return (first.h || first.k || first.l + i) && keep(crystal, base + f64(i) * along); },
              [&](i32 i, i32 rank) {
                if (filling) points[starts[task] + rank] = {first.h, first.k, i16(first.l + i)};
              });
          if (!filling) team.once([&] { starts[task] = kept; });
        });
  }
  return {std::move(list), std::move(rowStarts)};
}

}  // namespace isobit::diffraction
