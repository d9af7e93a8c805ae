// How well groups of atoms fit a map: its correlation with the model's own map, over the points near them.
#include "calls/structure/building.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "structure/grid.hpp"

namespace isobit::structure {
namespace {

struct PairSums {
  f32 count, x, y, xx, yy, xy;

  ISOBIT_HD friend PairSums operator+(const PairSums& a, const PairSums& b) {
    return {a.count + b.count, a.x + b.x, a.y + b.y, a.xx + b.xx, a.yy + b.yy, a.xy + b.xy};
  }
};

// A point counts once, for the first atom of its group that it is near.
void correlateGroups(const calls::BuildingDensityFit& call) {
  const Grid grid = Grid::from(call.grid);
  const auto observed = call.observed(grid.points()), modelled = call.modelled(grid.points());
  const auto xyz = call.xyz();
  const auto starts = call.groupStarts();
  require(starts.size >= 1, "groupStarts has one more entry than there are groups");
  requireOffsets(starts, xyz.size / 3, "groupStarts does not index the atoms");
  const f32 radius = f32(call.radius);
  const auto correlations = call.makeCorrelations(starts.size - 1);
  const auto levels = call.makeLevels(starts.size - 1);

  forEachTeam(
      correlations.size, 0, ISOBIT_KERNEL(Team & team, Index group) {
        const i32 first = starts[group];
        const PairSums sums = team.sum(starts[group + 1] - first, [&](i32 n) {
          const Vec3 position = Vec3::at(&xyz[3 * (first + n)]);
          const Anchor anchor = grid.anchor(grid.toFractional * position);
          const auto isTaken = [&](Vec3f point) {
            for (i32 other = n - 1; other >= 0; --other) {
              const Vec3 bond = Vec3::at(&xyz[3 * (first + other)]) - position;
              const Vec3f apart = point - Vec3f{f32(bond.x), f32(bond.y), f32(bond.z)};
              if (dot(apart, apart) < radius * radius) return true;
            }
            return false;
          };
          const i32 reach[3] = {grid.reach(radius, 0), grid.reach(radius, 1), grid.reach(radius, 2)};
          PairSums own{};
          for (i32 k = -reach[2]; k <= reach[2]; ++k)
            for (i32 j = -reach[1]; j <= reach[1]; ++j) {
              const Vec3f start = grid.rowStart(anchor, j, k);
              if (start.y * start.y + start.z * start.z >= radius * radius) continue;
              const Index row =
                  Index(wrapped(anchor.point[2] + k, grid.nz)) * grid.ny + wrapped(anchor.point[1] + j, grid.ny);
              for (i32 i = -reach[0]; i <= reach[0]; ++i) {
                const Vec3f point{start.x + grid.xx * f32(i), start.y, start.z};
                if (dot(point, point) >= radius * radius || isTaken(point)) continue;
                const Index at = row * grid.nx + wrapped(anchor.point[0] + i, grid.nx);
                const f32 x = observed[at], y = modelled[at];
                own = own + PairSums{1, x, y, x * x, y * y, x * y};
              }
            }
          return own;
        });
        const f64 count = sums.count;
        const f64 spread = (count * sums.xx - f64(sums.x) * sums.x) * (count * sums.yy - f64(sums.y) * sums.y);
        team.once([&] {
          correlations[group] = spread > 0 ? f32((count * sums.xy - f64(sums.x) * sums.y) / std::sqrt(spread)) : 0;
          levels[group] = count > 0 ? f32(sums.x / count) : 0;
        });
      });
}
ISOBIT_ENGINE(correlateGroups);

}  // namespace
}  // namespace isobit::structure
