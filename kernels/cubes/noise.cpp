// Voxels in units of their noise, and the sums from which that noise is found. Float32.
// Exact zeros count as no data, as that is how empty channels and edges are often stored.
#include "calls/cubes.hpp"
#include "cubes/bank.hpp"

namespace isobit::cubes {
namespace {

constexpr i32 TILE_COLUMNS = 512;

// The mean and the variance of every square tile of every channel; NaN where under half of it has data.
void tileMoments(const calls::CubesTileMoments& call) {
  const Triple size = tripleOf(call.size);
  const Rows values(call.values(), size, call.valuesAt);
  const i32 side = i32(call.side), across = i32(divideUp(size.x, side)), down = i32(divideUp(size.y, side));
  const auto moments = call.makeMoments(i64(2) * across * down * size.z);
  // A team sums the columns of some tiles of a row, which vectorises, and then each tile's columns.
  const i32 together = greater(TILE_COLUMNS / side, 1), pieces = i32(divideUp(across, together));
  forEachTeam(
      Index(pieces) * down * size.z, 3 * Team::room<f32>(TILE_COLUMNS), ISOBIT_KERNEL(Team & team, Index n) {
        const Index tileRow = n / pieces;
        const i32 firstTile = i32(n % pieces) * together, left = firstTile * side, top = i32(tileRow % down) * side;
        const i32 columns = lesser(together * side, size.x - left);
        f32* __restrict const counts = team.scratch<f32>(TILE_COLUMNS);
        f32* __restrict const sums = team.scratch<f32>(TILE_COLUMNS);
        f32* __restrict const squares = team.scratch<f32>(TILE_COLUMNS);
        team.forEach(columns, [=](i32 x) { counts[x] = sums[x] = squares[x] = 0; });
        for (i32 y = top; y < lesser(top + side, size.y); ++y) {
          const f32* __restrict const row = values.at(y, i32(tileRow / down)) + left;
          team.forEach(columns, [=](i32 x) {
            const bool usable = std::fabs(row[x]) > 0;
            const f32 value = usable ? row[x] : 0;
            counts[x] += usable ? 1.0f : 0;
            sums[x] += value;
            squares[x] += value * value;
          });
        }
        team.forEach(i32(divideUp(columns, side)), [=](i32 tile) {
          f32 count = 0, sum = 0, power = 0;
          for (i32 x = tile * side; x < lesser((tile + 1) * side, columns); ++x) {
            count += counts[x];
            sum += sums[x];
            power += squares[x];
          }
          const bool enough = 2 * count > f32(side * side);
          f32* const own = &moments[2 * (tileRow * across + firstTile + tile)];
          own[0] = enough ? sum / count : blank();
          own[1] = enough ? greater(power / count - square(sum / count), 0.0f) : blank();
        });
      });
}
ISOBIT_ENGINE(tileMoments);

void zeroAround(Span<f32> array, Triple padded, Triple margin, Triple size) {
  zeroed(array.slice(array.size - BANK_SLACK, BANK_SLACK));
  if (volume(padded) == volume(size)) return;
  forEachRow(
      padded, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        f32* const row = &array[(Index(z) * padded.y + y) * padded.x];
        const bool crosses = u32(y - margin.y) < u32(size.y) && u32(z - margin.z) < u32(size.z);
        const i32 end = crosses ? margin.x + size.x : 0;
        team.forEach(crosses ? margin.x : 0, [=](i32 x) { row[x] = 0; });
        team.forEach(padded.x - end, [=](i32 x) { row[end + x] = 0; });
      });
}

// Gives value/σ, clipped, in an array of `padded` size where the box starts at `margin` and all else is 0. A voxel's
// 1/σ is its channel's gain, times its pixel's in the plane that the channel names, times its √weight if there
// are weights. For weighted filters, `signal` is multiplied by 1/σ once more, and `precision` is 1/σ².
void standardise(const calls::CubesStandardise& call) {
  const Triple size = tripleOf(call.size), padded = tripleOf(call.padded), margin = tripleOf(call.margin);
  const Rows values(call.values(), size, call.valuesAt), weights = weightsOf(call);
  const auto gains = call.gains();
  const Index area = Index(size.x) * size.y;
  for (int i = 0; i < 3; ++i) require(margin[i] + size[i] <= padded[i], "the box is not within its padding");
  require(gains.size >= 2 * size.z + area, "the gains are too few");
  const f32 lastPlane = f32(lesser<Index>((gains.size - 2 * size.z) / greater<Index>(area, 1), MAX_SIDE) - 1);
  const f32 clip = f32(call.clip);
  const auto signal = call.makeSignal(volume(padded) + BANK_SLACK),
             precision = call.makePrecision(call.weighted ? signal.size : 0);
  for (const Span<f32> array : {signal, precision})
    if (array.size) zeroAround(array, padded, margin, size);
  if (volume(size) == 0) return;
  forEachRow(
      size, ISOBIT_KERNEL(Team & team, i32 y, i32 z) {
        const Index to = (Index(margin.z + z) * padded.y + margin.y + y) * padded.x + margin.x;
        const f32 gain = gains[z];
        const f32* __restrict const from = values.at(y, z);
        const f32 plane = gains[size.z + z] > 0 ? lesser(gains[size.z + z], lastPlane) : 0;
        const f32* __restrict const map = &gains[2 * size.z + i32(plane) * area + Index(y) * size.x];
        const f32* __restrict const roots = weights.first ? weights.at(y, z) : nullptr;
        f32* __restrict const out = &signal[to];
        f32* __restrict const squares = precision.size ? &precision[to] : nullptr;
        const auto fill = [=](auto hasRoots, auto weighted) {
          return [=](i32 x) {
            const f32 perSigma = hasRoots ? gain * map[x] * roots[x] : gain * map[x];
            const f32 standard = from[x] * perSigma;
            const bool usable = i32(std::fabs(standard) < 1e30f) & i32(standard != 0);
            out[x] = usable ? (weighted ? perSigma : 1.0f) * clamp(standard, -clip, clip) : 0;
            if (weighted) squares[x] = usable ? perSigma * perSigma : 0;
          };
        };
        if (roots && squares)
          team.forEach(size.x, fill(std::true_type{}, std::true_type{}));
        else if (roots)
          team.forEach(size.x, fill(std::true_type{}, std::false_type{}));
        else if (squares)
          team.forEach(size.x, fill(std::false_type{}, std::true_type{}));
        else
          team.forEach(size.x, fill(std::false_type{}, std::false_type{}));
      });
}
ISOBIT_ENGINE(standardise);

}  // namespace
}  // namespace isobit::cubes
