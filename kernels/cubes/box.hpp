// A box of voxels, with x fastest. A blank voxel is NaN.
#pragma once

#include "calls/cubes.hpp"
#include "core/engine.hpp"
#include "core/launch.hpp"
#include "core/vec3.hpp"

namespace isobit::cubes {

using Triple = Vector3<i32>;

inline Triple tripleOf(const Tuple<i64, 3>& given) { return {i32(given[0]), i32(given[1]), i32(given[2])}; }

constexpr i32 MAX_SIDE = 1 << 20;

inline i64 volume(Triple size) { return i64(size.x) * size.y * size.z; }

ISOBIT_HD inline f32 blank() { return bitCast<f32>(u32(0x7fc00000)); }

// Between FITS's byte order and that of every backend.
ISOBIT_HD inline u32 reversed(u32 bits) {
  return bits << 24 | (bits & 0xff00) << 8 | (bits >> 8 & 0xff00) | bits >> 24;
}

// The rows of a box. The array holds the box alone, or with a `corner` it is a whole cube.
struct Rows {
  const f32* first = nullptr;
  Index rowPitch = 0, planePitch = 0;

  Rows() = default;
  Rows(Span<const f32> array, Triple size, const std::optional<calls::CubeCorner>& corner) {
    const Triple whole = corner ? tripleOf(corner->whole) : size, origin = corner ? tripleOf(corner->origin) : Triple{};
    for (int i = 0; i < 3; ++i) require(origin[i] + size[i] <= whole[i], "the box is not within the cube");
    require(array.size >= volume(whole), "the array is too short for its box");
    if (volume(size) == 0) return;
    rowPitch = whole.x;
    planePitch = rowPitch * whole.y;
    first = array.data + origin.z * planePitch + origin.y * rowPitch + origin.x;
  }

  ISOBIT_HD const f32* at(i32 y, i32 z) const { return first + z * planePitch + y * rowPitch; }
};

// Each voxel's √weight, if a call has any.
inline Rows weightsOf(const calls::WeightedVoxels& call) {
  return call.weights().size > 0 ? Rows(call.weights(), tripleOf(call.size), call.weightsAt) : Rows();
}

// body(team, y, z) for every row of a box.
template <class Body>
void forEachRow(Triple size, Body body) {
  require(i64(size.y) * size.z <= INT32_MAX, "the box has too many rows");
  forEachTeam(
      Index(size.y) * size.z, 0,
      ISOBIT_KERNEL(Team & team, Index row) { body(team, i32(row) % size.y, i32(row) / size.y); });
}

}  // namespace isobit::cubes
