// The noise around each voxel, and voxels in units of it. Float32, with float64 sums.
#include "calls/cubes.hpp"
#include "core/primitives.hpp"
#include "cubes/bank.hpp"

namespace isobit::cubes {
namespace {

// The mean and the standard deviation of every square tile of every channel; NaN where under a quarter of it has data.
// Exact zeros count as no data, as that is how empty channels and edges are often stored.
void tileMoments(const calls::CubesTileMoments& call) {
  const Triple size = tripleOf(call.size);
  const auto values = call.values(volume(size));
  const i32 side = i32(call.side), across = i32(divideUp(size.x, side)), down = i32(divideUp(size.y, side));
  const auto moments = call.makeMoments(i64(2) * across * down * size.z);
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
ISOBIT_ENGINE(tileMoments);

// The mean of the values that are not NaN, or if `robust` the one at that share of them in order. NaN if there are
// none.
template <class At>
ISOBIT_DEVICE f32 levelOf(const Team& team, i32 count, At at, bool robust, f64 share) {
  const i32 known = team.total(count, [=](i32 i) { return i32(at(i) == at(i)); });
  if (known == 0) return blank();
  if (!robust) return f32(team.sum(count, [=](i32 i) { return at(i) == at(i) ? f64(at(i)) : 0; }) / known);
  // Bisection on the bits: the answer is the largest number with no more than `rank` values below it.
  const i32 rank = i32(share * known);
  const auto valueOf = [](u32 key) { return bitCast<f32>(key >> 31 ? key ^ 1u << 31 : ~key); };
  u32 key = 0;
  for (u32 bit = 1u << 31; bit; bit >>= 1) {
    const f32 trial = valueOf(key | bit);
    if ((key | bit) <= sortKey(f32(INFINITY)) && team.total(count, [=](i32 i) { return i32(at(i) < trial); }) <= rank)
      key |= bit;
  }
  return valueOf(key);
}

// Emission only adds, so a robust level is below the median. Its scale does not matter.
constexpr f64 QUIET_SHARE = 0.4;

// From the moments of every tile: a level for each channel, and in units of those the mean and variance of each cell of
// `side` channels. A cell's window is three times as deep. At the ends of the band it slides inwards, so that a line
// never fills it.
void noiseLevels(const calls::CubesNoiseLevels& call) {
  const auto moments = call.moments();
  const i32 tiles = i32(call.tiles), side = i32(call.side);
  const bool robust = call.robust, localMean = call.localMean;
  require(moments.size / 2 / tiles <= MAX_SIDE, "there are too many channels");
  const i32 depth = i32(moments.size / 2 / tiles), window = lesser(depth, 3 * side);
  const auto channels = call.makeChannels(depth), grid = call.makeGrid(i64(2) * tiles * divideUp(depth, side));
  forEachTeam(
      depth, 0, ISOBIT_KERNEL(Team & team, Index z) {
        const f32* const sigmas = &moments[2 * z * tiles + 1];
        const f32 level = levelOf(
            team, tiles, [=](i32 i) { return sigmas[2 * i] > 0 ? sigmas[2 * i] : blank(); }, robust, QUIET_SHARE);
        team.once([&] { channels[z] = level; });
      });
  forEachTeam(
      grid.size / 2, Team::room<f32>(window), ISOBIT_KERNEL(Team & team, Index cell) {
        const i32 first = clamp((i32(cell / tiles) - 1) * side, 0, depth - window);
        const auto pairAt = [=](i32 k) { return &moments[2 * (Index(first + k) * tiles + cell % tiles)]; };
        f32* const values = team.scratch<f32>(window);
        const auto levelOfEach = [&](int which, f64 share) {
          team.forEach(window, [&](i32 k) {
            const f32 value = pairAt(k)[which] / channels[first + k];
            values[k] = !(pairAt(k)[1] > 0) ? blank() : which ? square(value) : value;
          });
          return levelOf(
              team, window, [=](i32 k) { return values[k]; }, robust, share);
        };
        const auto counts = team.total(window, [=](i32 k) {
          return pairAt(k)[1] > 0 ? Tuple<i32, 2>{1, pairAt(k)[0] > 0} : Tuple<i32, 2>{};
        });
        // A baseline holds three channels in four to one side of zero. Emission does not, and must not be taken off.
        const bool isOffset = !robust || std::abs(4 * counts[1] - 2 * counts[0]) > counts[0];
        const f32 mean = localMean && isOffset ? levelOfEach(0, 0.5) : 0, variance = levelOfEach(1, QUIET_SHARE);
        team.once([&] { grid[2 * cell] = mean, grid[2 * cell + 1] = variance; });
      });
}
ISOBIT_ENGINE(noiseLevels);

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
void standardise(const calls::CubesStandardise& call) {
  const Triple size = tripleOf(call.size), origin = tripleOf(call.origin);
  const Triple padded = tripleOf(call.padded), margin = tripleOf(call.margin);
  const Triple side = tripleOf(call.cell), cells = tripleOf(call.cells);
  const auto values = call.values(volume(size)), weights = call.weights();
  const auto grid = call.grid(2 * volume(cells)), channels = call.channels();
  for (int i = 0; i < 3; ++i) require(margin[i] + size[i] <= padded[i], "the box is not within its padding");
  require((weights.size == 0 || weights.size == values.size) && origin.z + size.z <= channels.size && cells.x <= 4096,
          "the weights, channels or grid do not fit");
  const f32 clip = f32(call.clip);
  const auto signal = call.makeSignal(volume(padded) + BANK_SLACK),
             precision = call.makePrecision(weights.size ? signal.size : 0);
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
ISOBIT_ENGINE(standardise);

}  // namespace
}  // namespace isobit::cubes
