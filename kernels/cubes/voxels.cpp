// From a FITS file's bytes to weighted and flagged voxels. Float32.
#include "calls/cubes.hpp"
#include "cubes/box.hpp"

namespace isobit::cubes {
namespace {

template <class Bits>
ISOBIT_HD Bits bigEndian(const u8* bytes) {
  if constexpr (sizeof(Bits) == 4) return reversed(*reinterpret_cast<const u32*>(bytes));
  Bits bits = 0;
  for (unsigned i = 0; i < sizeof(Bits); ++i) bits = Bits(u64(bits) << 8 | bytes[i]);
  return bits;
}

struct Storage {
  i64 start, strideX, strideY, strideZ;  // in elements
  f64 scale, zero, blankValue;
  bool hasBlank;
};

template <class Stored, class Bits>
void decodeAs(Span<const u8> bytes, Storage storage, Triple size, Span<f32> values) {
  const bool plain = std::is_same_v<Stored, f32> && storage.scale == 1 && storage.zero == 0;
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        const u8* const from =
            &bytes[Index((storage.start + y * storage.strideY + z * storage.strideZ) * sizeof(Bits))];
        f32* const to = &values[(Index(z) * size.y + y) * size.x];
        const Index stride = Index(storage.strideX * sizeof(Bits));
        // Nearly every cube is stored so, and this loop vectorises.
        if (plain && stride == 4)
          return team.forEach(size.x, [=](i32 x) {
            const f32 value = bitCast<f32>(bigEndian<u32>(from + 4 * x));
            to[x] = std::fabs(value) < 1e30f ? value : blank();
          });
        team.forEach(size.x, [=](i32 x) {
          const Stored stored = bitCast<Stored>(bigEndian<Bits>(from + x * stride));
          const f32 value = plain ? f32(stored) : f32(storage.zero + storage.scale * f64(stored));
          const bool flagged = std::is_integral_v<Stored> && storage.hasBlank && f64(stored) == storage.blankValue;
          to[x] = !flagged && std::fabs(value) < 1e30f ? value : blank();
        });
      });
}

// Voxel (x, y, z) is element start + x·strides[0] + y·strides[1] + z·strides[2] of the bytes.
void decode(const calls::CubesDecode& call) {
  const auto bytes = call.bytes();
  const Triple size = tripleOf(call.size), strides = tripleOf(call.strides);
  const i32 bitpix = i32(call.bitpix);
  const Storage storage{call.start,
                        strides.x,
                        strides.y,
                        strides.z,
                        call.scale,
                        call.zero,
                        call.blank.value_or(0),
                        call.blank.has_value()};
  const i64 last =
      storage.start + (size.x - 1) * storage.strideX + (size.y - 1) * storage.strideY + (size.z - 1) * storage.strideZ;
  require(volume(size) == 0 || (last + 1) * std::abs(bitpix / 8) <= bytes.size, "the box is not within the bytes");
  const auto values = call.makeValues(volume(size));
  if (values.size == 0) return;
  switch (bitpix) {
    case 8:
      return decodeAs<u8, u8>(bytes, storage, size, values);
    case 16:
      return decodeAs<i16, u16>(bytes, storage, size, values);
    case 32:
      return decodeAs<i32, u32>(bytes, storage, size, values);
    case 64:
      return decodeAs<i64, u64>(bytes, storage, size, values);
    case -32:
      return decodeAs<f32, u32>(bytes, storage, size, values);
    case -64:
      return decodeAs<f64, u64>(bytes, storage, size, values);
    default:
      throw RequestError("unknown BITPIX");
  }
}
ISOBIT_ENGINE(decode);

// Between a whole cube and the values of a box in it.
template <bool STORES>
void copyBox(const calls::CubeBox& call, Span<f32> cube, Span<f32> values) {
  const Triple whole = tripleOf(call.whole), origin = tripleOf(call.origin), size = tripleOf(call.size);
  for (int i = 0; i < 3; ++i) require(origin[i] + size[i] <= whole[i], "the box is not within the cube");
  if (values.size == 0) return;
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        f32 *const inCube = &cube[(Index(origin.z + z) * whole.y + origin.y + y) * whole.x + origin.x],
                   *const inBox = &values[(Index(z) * size.y + y) * size.x];
        team.forEach(size.x, [=](i32 x) { (STORES ? inCube : inBox)[x] = (STORES ? inBox : inCube)[x]; });
      });
}

// `copyBox` only reads its source.
Span<f32> asSource(Span<const f32> values) { return {const_cast<f32*>(values.data), values.size}; }

void store(const calls::CubesStore& call) {
  copyBox<true>(call, call.cube(volume(tripleOf(call.whole))), asSource(call.values(volume(tripleOf(call.size)))));
}
ISOBIT_ENGINE(store);
void fetch(const calls::CubesFetch& call) {
  copyBox<false>(call, asSource(call.cube(volume(tripleOf(call.whole)))), call.makeValues(volume(tripleOf(call.size))));
}
ISOBIT_ENGINE(fetch);

// Without a branch, so that the loop vectorises.
template <bool IS_NOISE>
void applyWeights(Span<f32> values, Span<f32> weights) {
  parallelFor(
      weights.size, ISOBIT_KERNEL(Index i) {
        const f32 given = weights[i], root = IS_NOISE ? 1 / given : std::sqrt(given);
        const bool usable = given > 1e-30f;
        weights[i] = usable ? root : 0;
        values[i] = usable ? values[i] : blank();
      });
}

// Blanks the flagged regions: six numbers each, the lowest and the highest x, y and z within the box. If there are
// weights, or noise levels, turns them into √weight, and blanks the voxels that have none.
void weigh(const calls::CubesWeigh& call) {
  const Triple size = tripleOf(call.size);
  const auto values = call.values(volume(size)), weights = call.weights();
  const auto regions = call.regions();
  require((weights.size == 0 || weights.size == values.size) && regions.size % 6 == 0,
          "the weights or regions do not fit");
  (call.isNoise ? applyWeights<true> : applyWeights<false>)(values, weights);
  if (regions.size == 0) return;
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        for (const i32* region = regions.data; region < regions.data + regions.size; region += 6) {
          if (y < region[2] || y > region[3] || z < region[4] || z > region[5]) continue;
          const i32 first = clamp(region[0], 0, size.x);
          team.forEach(clamp(region[1], -1, size.x - 1) + 1 - first,
                       [&](i32 x) { values[(Index(z) * size.y + y) * size.x + first + x] = blank(); });
        }
      });
}
ISOBIT_ENGINE(weigh);

}  // namespace
}  // namespace isobit::cubes
