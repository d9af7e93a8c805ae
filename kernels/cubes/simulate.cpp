// The noise of a simulated cube.
#include "core/math.hpp"
#include "core/philox.hpp"
#include "cubes/box.hpp"

namespace isobit::cubes {
namespace {

// Unit Gaussian noise for the simulator, keyed by the seed, `stream` and the place.
void whiteNoise(Call& call) {
  const u64 seed = call["seed"].integer(0, i64(1) << 53);
  const u32 stream = u32(call["stream"].integer(0, INT32_MAX));
  const auto noise = call.output<f32>("noise", 2 * call["pairs"].integer(0, 1 << 29));
  parallelFor(
      noise.size / 2, ISOBIT_KERNEL(Index i) {
        Random random(seed, i, stream);
        // Marsaglia's polar method.
        f32 a, b;
        do {
          a = f32(2 * random.uniform() - 1), b = f32(2 * random.uniform() - 1);
        } while (a * a + b * b >= 1);
        const f32 factor = std::sqrt(-2 * math::logf(a * a + b * b) / (a * a + b * b));
        noise[2 * i] = a * factor, noise[2 * i + 1] = b * factor;
      });
}
ISOBIT_ENGINE("cubes.whiteNoise", whiteNoise);

// Noise times its level, and the weights that go with it, as a FITS file has them. A voxel's level is its channel's
// times its pixel's, and a level of `unit` has the weight 1.
void scaleNoise(Call& call) {
  const auto field = call.input<f32>("field"), band = call.input<f32>("band");
  const auto noise = call.input<f32>("noise", i64(field.size) * band.size);
  const auto cube = call.output<u32>("cube", noise.size), weights = call.output<u32>("weights", noise.size);
  const f32 gain = f32(call["gain"].number(1e-9, 1e9)), unit = f32(call["unit"].number(1e-9, 1e9));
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
ISOBIT_ENGINE("cubes.scaleNoise", scaleNoise);

}  // namespace
}  // namespace isobit::cubes
