// From a FITS file's bytes to voxels of unit noise. Float32, with float64 sums.
#include "cubes/bank.hpp"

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
void decode(Call& call) {
  const auto bytes = call.input<u8>("bytes");
  const Triple size = tripleOf(call["size"], 0, MAX_SIDE), strides = tripleOf(call["strides"], 0, INT32_MAX);
  const i32 bitpix = i32(call["bitpix"].integer(-64, 64));
  const bool hasBlank = call.params().has("blank");
  const Storage storage{call["start"].integer(0, INT32_MAX),
                        strides.x,
                        strides.y,
                        strides.z,
                        call["scale"].number(),
                        call["zero"].number(),
                        hasBlank ? call["blank"].number() : 0,
                        hasBlank};
  const i64 last =
      storage.start + (size.x - 1) * storage.strideX + (size.y - 1) * storage.strideY + (size.z - 1) * storage.strideZ;
  require(volume(size) == 0 || (last + 1) * std::abs(bitpix / 8) <= bytes.size, "the box is not within the bytes");
  const auto values = call.output<f32>("values", volume(size));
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
ISOBIT_ENGINE("cubes.decode", decode);

// Blanks the flagged regions: six numbers each, the lowest and the highest x, y and z within the box. If there are
// weights, or noise levels, turns them into √weight and multiplies the values by that.
void weigh(Call& call) {
  const Triple size = tripleOf(call["size"], 0, MAX_SIDE);
  const auto values = call.update<f32>("values", volume(size)), weights = call.update<f32>("weights");
  const auto regions = call.input<i32>("regions");
  require((weights.size == 0 || weights.size == values.size) && regions.size % 6 == 0,
          "the weights or regions do not fit");
  const bool isNoise = call["isNoise"].flag();
  parallelFor(
      weights.size, ISOBIT_KERNEL(Index i) {
        const bool usable = weights[i] > 1e-30f;
        weights[i] = !usable ? 0 : isNoise ? 1 / weights[i] : std::sqrt(weights[i]);
        values[i] = usable ? values[i] * weights[i] : blank();
      });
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
ISOBIT_ENGINE("cubes.weigh", weigh);

// The mean and the standard deviation of every square tile of every channel; NaN where under a quarter of it has data.
// Exact zeros count as no data, as that is how empty channels and edges are often stored.
void tileMoments(Call& call) {
  const Triple size = tripleOf(call["size"], 0, MAX_SIDE);
  const auto values = call.input<f32>("values", volume(size));
  const i32 side = i32(call["side"].integer(1, 1 << 12)), across = i32(divideUp(size.x, side)),
            down = i32(divideUp(size.y, side));
  const auto moments = call.output<f32>("moments", i64(2) * across * down * size.z);
  // Neighbouring pixels share their noise, so a large tile is sampled.
  const i32 step = greater(side / 16, 1);
  forEachTeam(
      moments.size / 2, 0, ISOBIT_KERNEL(Team & team, Index tile) {
        const i32 left = i32(tile % across) * side, top = i32(tile / across % down) * side;
        const i32 columns = i32(divideUp(lesser(side, size.x - left), step)),
                  rows = i32(divideUp(lesser(side, size.y - top), step));
        const f32* const corner = &values[(tile / across / down * size.y + top) * size.x + left];
        const auto sums = team.sum(columns, [=](i32 column) {
          Tuple<f64, 3> sum{};
          for (i32 row = 0; row < rows; ++row) {
            const f64 value = corner[(Index(row) * size.x + column) * step];
            if (std::fabs(value) > 0) sum = sum + Tuple<f64, 3>{1, value, value * value};
          }
          return sum;
        });
        team.once([&] {
          const bool enough = 4 * sums[0] >= columns * rows;
          moments[2 * tile] = enough ? f32(sums[1] / sums[0]) : blank();
          moments[2 * tile + 1] =
              enough ? f32(std::sqrt(greater(sums[2] / sums[0] - square(sums[1] / sums[0]), 0.0))) : blank();
        });
      });
}
ISOBIT_ENGINE("cubes.tileMoments", tileMoments);

// Where a voxel lies between the centres of two cells of a grid.
struct Between {
  i32 below, above;
  f32 share;

  ISOBIT_HD Between(i32 voxel, i32 side, i32 cells) {
    const f32 place = clamp((f32(voxel) + 0.5f) / f32(side) - 0.5f, 0.0f, f32(cells - 1));
    below = i32(place), above = lesser(below + 1, cells - 1), share = place - f32(below);
  }
  template <class At>
  ISOBIT_HD f32 mix(At at) const {
    return at(below) + share * (at(above) - at(below));
  }
};

void zeroAround(Span<f32> array, Triple padded, Triple margin, Triple size) {
  zeroed(array.slice(array.size - BANK_SLACK, BANK_SLACK));
  forEachRow(
      padded, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        f32* const row = &array[(Index(z) * padded.y + y) * padded.x];
        const bool crosses = u32(y - margin.y) < u32(size.y) && u32(z - margin.z) < u32(size.z);
        const i32 end = crosses ? margin.x + size.x : 0;
        team.forEach(crosses ? margin.x : 0, [=](i32 x) { row[x] = 0; });
        team.forEach(padded.x - end, [=](i32 x) { row[end + x] = 0; });
      });
}

// Gives (value − local mean)/local σ, clipped, in an array of `padded` size where the box starts at `margin` and all
// else is 0. `grid` has the mean and σ of each cell, both in units of their channel's σ. With weights, `signal` is also
// multiplied by each voxel's 1/σ, whose square is `precision`.
void standardise(Call& call) {
  const Triple size = tripleOf(call["size"], 0, MAX_SIDE), origin = tripleOf(call["origin"], 0, MAX_SIDE);
  const Triple padded = tripleOf(call["padded"], 0, MAX_SIDE), margin = tripleOf(call["margin"], 0, MAX_SIDE);
  const Triple side = tripleOf(call["cell"], 1, MAX_SIDE), cells = tripleOf(call["cells"], 1, MAX_SIDE);
  const auto values = call.input<f32>("values", volume(size)), weights = call.input<f32>("weights");
  const auto grid = call.input<f32>("grid", 2 * volume(cells)), channels = call.input<f32>("channels");
  for (int i = 0; i < 3; ++i) require(margin[i] + size[i] <= padded[i], "the box is not within its padding");
  require((weights.size == 0 || weights.size == values.size) && origin.z + size.z <= channels.size && cells.x <= 4096,
          "the weights, channels or grid do not fit");
  const f32 clip = f32(call["clip"].number(0, 1e30));
  const auto signal = call.output<f32>("signal", volume(padded) + BANK_SLACK),
             precision = call.output<f32>("precision", weights.size ? signal.size : 0);
  for (const Span<f32> array : {signal, precision})
    if (array.size) zeroAround(array, padded, margin, size);
  require(i64(size.y) * size.z <= INT32_MAX, "the box has too many rows");
  forEachTeam(
      Index(size.y) * size.z, Team::room<f32>(2 * cells.x), ISOBIT_KERNEL(Team & team, Index row) {
        const i32 y = i32(row) % size.y, z = i32(row) / size.y;
        const Between inY(origin.y + y, side.y, cells.y), inZ(origin.z + z, side.z, cells.z);
        const f32 unit = channels[origin.z + z];
        f32* const line = team.scratch<f32>(2 * cells.x);
        team.forEach(2 * cells.x, [&](i32 i) {
          line[i] = unit * inZ.mix([&](i32 k) {
            return inY.mix([&](i32 j) { return grid[(Index(k) * cells.y + j) * 2 * cells.x + i]; });
          });
        });
        const Index to = (Index(margin.z + z) * padded.y + margin.y + y) * padded.x + margin.x;
        const f32* __restrict const from = &values[row * size.x], * __restrict const roots =
                                                                      weights.size ? &weights[row * size.x] : nullptr;
        f32* __restrict const out = &signal[to], * __restrict const squares = weights.size ? &precision[to] : nullptr;
        // From the middle of one cell to that of the next, the mean and σ are straight lines.
        for (i32 next = 0; next <= cells.x; ++next) {
          const i64 middle = i64(next) * side.x + side.x / 2 - origin.x;
          const i32 first = next == 0 ? 0 : i32(clamp<i64>(middle - side.x, 0, size.x)),
                    end = next == cells.x ? size.x : i32(clamp<i64>(middle, 0, size.x));
          const f32 *const low = &line[2 * greater(next - 1, 0)], *const high = &line[2 * lesser(next, cells.x - 1)];
          const f32 mean = low[0], sigma = low[1], meanSlope = (high[0] - mean) / f32(side.x),
                    sigmaSlope = (high[1] - sigma) / f32(side.x);
          const f32 start = f32(first - (middle - side.x));
          const auto fill = [=](auto weighted) {
            return [=](i32 i) {
              const f32 value = from[first + i], perSigma = 1 / (sigma + (start + f32(i)) * sigmaSlope);
              const f32 standard = (value - (mean + (start + f32(i)) * meanSlope)) * perSigma;
              const bool usable = i32(std::fabs(standard) < 1e30f) & i32(value != 0);
              const f32 weight = weighted ? roots[first + i] * perSigma : 1;
              out[first + i] = usable ? weight * clamp(standard, -clip, clip) : 0;
              if (weighted) squares[first + i] = usable ? weight * weight : 0;
            };
          };
          if (roots)
            team.forEach(end - first, fill(std::true_type{}));
          else
            team.forEach(end - first, fill(std::false_type{}));
        }
      });
}
ISOBIT_ENGINE("cubes.standardise", standardise);

}  // namespace
}  // namespace isobit::cubes
