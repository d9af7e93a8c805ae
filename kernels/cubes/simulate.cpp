// The noise of a simulated cube.
#include "calls/cubes.hpp"
#include "core/math.hpp"
#include "core/philox.hpp"
#include "cubes/box.hpp"

namespace isobit::cubes {
namespace {

// Unit Gaussian noise by Marsaglia's polar method, keyed by the seed, `stream` and the place.
void whiteNoise(const calls::CubesWhiteNoise& call) {
  const u64 seed = call.seed;
  const u32 stream = u32(call.stream);
  const Index pairs = Index(call.pairs);
  const auto noise = call.makeNoise(2 * i64(pairs));
  // Points in the unit disc: the x of each in the first half, and the y in the second. A word gives both, each to
  // 16 bits, which is ample for noise that is then smoothed. A point outside is overwritten by the next.
  constexpr Index BATCH = 32;
  parallelFor(
      divideUp(pairs, BATCH),
      ISOBIT_KERNEL(Index batch) {
        Random random(seed, batch, stream);
        for (Index i = batch * BATCH, end = lesser(i + BATCH, pairs); i < end;) {
          const u32 bits = random.bits();
          const f32 x = (f32(i16(bits)) + 0.5f) * 0x1p-15f, y = (f32(i16(bits >> 16)) + 0.5f) * 0x1p-15f;
          noise[i] = x, noise[pairs + i] = y;
          i += x * x + y * y < 1;
        }
      },
      256);
  parallelFor(
      pairs, ISOBIT_KERNEL(Index i) {
        const f32 x = noise[i], y = noise[pairs + i], squared = x * x + y * y;
        const f32 factor = std::sqrt(-2 * math::logf(squared) / squared);
        noise[i] = x * factor, noise[pairs + i] = y * factor;
      });
}
ISOBIT_ENGINE(whiteNoise);

// Noise times its level, and the weights that go with it, as a FITS file has them. A voxel's level is its channel's
// times its pixel's, and a level of `unit` has the weight 1.
void scaleNoise(const calls::CubesScaleNoise& call) {
  const auto field = call.field(), band = call.band();
  const auto noise = call.noise(i64(field.size) * band.size);
  const auto cube = call.makeCube(noise.size), weights = call.makeWeights(noise.size);
  const f32 gain = f32(call.gain), unit = f32(call.unit);
  constexpr Index PIECE = 4096;
  const Index pieces = divideUp(field.size, PIECE);
  forEachTeam(
      pieces * band.size, 0, ISOBIT_KERNEL(Team & team, Index n) {
        const Index first = n % pieces * PIECE, at = n / pieces * field.size + first;
        const f32 level = band[n / pieces];
        team.forEach(i32(lesser(PIECE, field.size - first)), [=](i32 i) {
          const f32 sigma = level * field[first + i];
          cube[at + i] = reversed(bitCast<u32>(noise[at + i] * sigma / gain));
          weights[at + i] = reversed(bitCast<u32>(square(unit / sigma)));
        });
      });
}
ISOBIT_ENGINE(scaleNoise);

}  // namespace
}  // namespace isobit::cubes
