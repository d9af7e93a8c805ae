// Turns the learning frames' sums into reference profiles. Each region's profile leans on its shell's, that on the
// whole detector's, and that on a Gaussian. Float64.
#include "core/launch.hpp"
#include "diffraction/integration/spot_shape.hpp"

namespace isobit::diffraction {
namespace {

constexpr i32 GRID_SIDE = calls::PROFILE_SIDE, GRID_POINTS = GRID_SIDE * GRID_SIDE;
// A profile departs from the one above it once a grid point has about this many photons behind it (× 256).
constexpr f64 PRIOR_WEIGHT = 256 * 2000;

// Convolves with [1 2 1]/4 each way. The first and the last element of `spare` are zero.
ISOBIT_DEVICE inline void blur(const Team& team, f64* values, f64* spare) {
  team.forEach(GRID_POINTS - 2, [=](i32 i) { spare[i + 1] = values[i] + 2 * values[i + 1] + values[i + 2]; });
  team.forEach(GRID_POINTS - 2 * GRID_SIDE, [=](i32 i) {
    values[i + GRID_SIDE] = (spare[i] + 2 * spare[i + GRID_SIDE] + spare[i + 2 * GRID_SIDE]) / 16;
  });
}

// Each of `count` profiles is its parent plus as much of the smoothed difference from it as the weight of its regions'
// sums supports. The regions, and the parents, are shared out among the profiles in order.
Buffer<f64> refineProfiles(Span<const i64> sums, Span<const f64> parents, i32 count, i32 blurs) {
  Buffer<f64> buffer(count * GRID_POINTS);
  const auto profiles = buffer.span();
  const i32 regions = SHELLS * SECTORS / count, children = count / i32(parents.size / GRID_POINTS);
  forEachTeam(
      count, 3 * Team::room<f64>(GRID_POINTS), ISOBIT_KERNEL(Team & team, Index profile) {
        f64* const excess = team.scratch<f64>(GRID_POINTS);
        f64* const weight = team.scratch<f64>(GRID_POINTS);
        f64* const spare = team.scratch<f64>(GRID_POINTS);
        const f64* const parent = &parents[profile / children * GRID_POINTS];
        team.forEach(GRID_POINTS, [&](i32 i) {
          f64 density = 0, total = 0;
          for (Index region = profile * regions; region < (profile + 1) * regions; ++region) {
            density += f64(sums[2 * (region * GRID_POINTS + i)]);
            total += f64(sums[2 * (region * GRID_POINTS + i) + 1]);
          }
          excess[i] = density - total * parent[i];
          weight[i] = total;
          spare[i] = 0;
        });
        for (i32 round = 0; round < blurs; ++round) {
          blur(team, excess, spare);
          blur(team, weight, spare);
        }
        team.forEach(GRID_POINTS, [&](i32 i) {
          profiles[profile * GRID_POINTS + i] = greater(0.0, parent[i] + excess[i] / (weight[i] + PRIOR_WEIGHT));
        });
      });
  return buffer;
}

void smoothProfiles(const calls::IntegrationSmoothProfiles& call) {
  const auto sums = call.sums(2 * SHELLS * SECTORS * GRID_POINTS);
  const Buffer<f64> gaussianBuffer(GRID_POINTS);
  const auto gaussian = gaussianBuffer.span();
  parallelFor(
      GRID_POINTS, ISOBIT_KERNEL(Index i) {
        const f64 u = f64(i % GRID_SIDE - GRID_SIDE / 2) / calls::POINTS_PER_SIGMA;
        const f64 v = f64(i / GRID_SIDE - GRID_SIDE / 2) / calls::POINTS_PER_SIGMA;
        gaussian[i] = math::exp(-(u * u + v * v) / 2) / (2 * PI);
      });
  const auto rough = refineProfiles(sums, gaussian, 1, 3), overall = refineProfiles(sums, rough.span(), 1, 1);
  const auto ofShells = refineProfiles(sums, overall.span(), SHELLS, 2);
  const auto ofRegions = refineProfiles(sums, ofShells.span(), SHELLS * SECTORS, 3);
  const auto fine = ofRegions.span();
  const auto profiles = call.makeProfiles(fine.size);
  parallelFor(
      fine.size, ISOBIT_KERNEL(Index i) { profiles[i] = f32(fine[i]); }, 1 << 16);
}
ISOBIT_ENGINE(smoothProfiles);

}  // namespace
}  // namespace isobit::diffraction
