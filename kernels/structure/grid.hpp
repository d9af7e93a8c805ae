// A grid over the unit cell, with x fastest. Cartesian axes are the PDB's: a along x, and b in the xy plane.
#pragma once

#include "calls/structure.hpp"
#include "core/vec3.hpp"

namespace isobit::structure {

// For an integer of either sign.
ISOBIT_HD inline i32 wrapped(i32 i, i32 n) {
  if (u32(i) < u32(n)) return i;
  const i32 rest = i % n;
  return rest < 0 ? rest + n : rest;
}

ISOBIT_HD inline i32 divideDown(i32 i, i32 n) { return i >= 0 ? i / n : -((n - 1 - i) / n); }

// A position, as the nearest grid point and the Cartesian vector from the position to that point.
struct Anchor {
  i32 point[3];
  f32 offset[3];
};

struct Grid {
  i32 nx, ny, nz;
  Mat3 toCartesian, toFractional;
  // The Cartesian step of one point along each axis: (xx, 0, 0), (xy, yy, 0) and (xz, yz, zz).
  f32 xx, xy, yy, xz, yz, zz;
  // The points along each axis that one ångström can span.
  f32 perAngstrom[3];

  Grid(const Mat3& cell, i32 nx, i32 ny, i32 nz) : nx(nx), ny(ny), nz(nz), toCartesian(cell) {
    require(cell.b.x == 0 && cell.c.x == 0 && cell.c.y == 0, "a cell's matrix must be upper triangular");
    for (const f64 edge : {cell.a.x, cell.b.y, cell.c.z}) require(edge > 0.1 && edge < 1e5, "a cell's edge is absurd");
    for (const f64 shear : {cell.a.y, cell.a.z, cell.b.z}) require(shear > -1e5 && shear < 1e5, "a cell is absurd");
    require(nx >= 4 && ny >= 4 && nz >= 4 && i64(nx) * ny * nz <= 1 << 29, "a grid is too small or too large");
    toFractional = inverse(cell);
    xx = cell.a.x / nx, xy = cell.a.y / ny, yy = cell.b.y / ny, xz = cell.a.z / nz, yz = cell.b.z / nz;
    zz = cell.c.z / nz;
    perAngstrom[0] = nx * norm(toFractional.a), perAngstrom[1] = ny * norm(toFractional.b);
    perAngstrom[2] = nz * norm(toFractional.c);
  }

  // From a `Grid` of ts/structure/grid.ts.
  static Grid from(const calls::CellGrid& param) {
    const auto& size = param.size;
    const auto along = [&](int axis) { return i32(size[axis]); };
    return {Mat3::at(param.toCartesian.values), along(0), along(1), along(2)};
  }

  ISOBIT_HD i32 size(int axis) const { return axis == 0 ? nx : axis == 1 ? ny : nz; }
  ISOBIT_HD Index rows() const { return Index(ny) * nz; }
  ISOBIT_HD Index points() const { return rows() * nx; }
  ISOBIT_HD f64 volume() const { return toCartesian.a.x * toCartesian.b.y * toCartesian.c.z; }
  ISOBIT_HD f64 pointVolume() const { return volume() / f64(points()); }

  // The scattering vector of Miller indices, with a length of 1/d.
  ISOBIT_HD Vec3 scatteringVector(const i32* hkl) const { return transpose(toFractional) * Vec3::at(hkl); }

  ISOBIT_HD Anchor anchor(Vec3 fractional) const {
    Anchor anchor;
    f64 rest[3];
    for (int axis = 0; axis < 3; ++axis) {
      const f64 place = clamp(fractional[axis], -1e4, 1e4) * size(axis), nearest = std::rint(place);
      anchor.point[axis] = wrapped(i32(nearest), size(axis));
      rest[axis] = (nearest - place) / size(axis);
    }
    (toCartesian * Vec3::at(rest)).store(anchor.offset);
    return anchor;
  }

  // The vector from an anchored position to the point (0, j, k) steps from its anchor. Each step in i adds xx to x.
  ISOBIT_HD Vec3f rowStart(const Anchor& anchor, i32 j, i32 k) const {
    return {(anchor.offset[0] + xz * f32(k)) + xy * f32(j), (anchor.offset[1] + yz * f32(k)) + yy * f32(j),
            anchor.offset[2] + zz * f32(k)};
  }

  // The steps from an anchor, along an axis, that hold all of a sphere.
  ISOBIT_HD i32 reach(f32 radius, int axis) const {
    return i32(clamp(radius * perAngstrom[axis] + 0.51f, 0.0f, 128.0f));
  }
};

}  // namespace isobit::structure
