// A block of a parameter grid reduced to marginals and profiles. Float64 throughout.
#include "calls/fitting.hpp"
#include "core/launch.hpp"
#include "core/math.hpp"

namespace isobit {
namespace {

// One thread adds this many at most, in order.
constexpr Index RUN = 64;
// Along the last axis, where longer runs would put a warp's threads too far apart.
constexpr Index LAST_AXIS_RUN = 8;

// The posterior's mass and the least χ² in each cell.
struct Cells {
  Span<const f64> mass, least;
};

struct OwnedCells {
  Buffer<f64> mass{0}, least{0};
};

// [outer][size][inner] to [outer][size / group][inner].
OwnedCells joinAlong(Cells from, Index size, Index inner, Index group) {
  const Index fewer = divideUp(size, group), count = from.mass.size / size * fewer;
  OwnedCells joined{Buffer<f64>(count), Buffer<f64>(count)};
  const Span<f64> mass = joined.mass.span(), least = joined.least.span();
  parallelFor(
      count,
      ISOBIT_KERNEL(Index i) {
        const Index line = i / inner, first = line % fewer * group;
        Index at = (line / fewer * size + first) * inner + i % inner;
        f64 sum = 0, lowest = math::detail::infinity();
        for (Index left = lesser(group, size - first); left > 0; --left, at += inner) {
          sum += from.mass[at];
          lowest = lesser(lowest, from.least[at]);
        }
        mass[i] = sum;
        least[i] = lowest;
      },
      255);
  return joined;
}

// Joins `groups[d]` neighbours along each axis d: a power of two, or the whole axis.
void project(Cells cells, std::vector<Index> shape, const std::vector<Index>& groups, Span<f64> mass, Span<f64> least) {
  OwnedCells held;
  Index inner = cells.mass.size;
  for (std::size_t d = 0; d < shape.size(); ++d) {
    inner /= shape[d];
    const Index run = inner == 1 ? LAST_AXIS_RUN : RUN;
    for (Index left = groups[d]; left > 1 && shape[d] > 1; left = divideUp(left, run)) {
      held = joinAlong(cells, shape[d], inner, lesser(left, run));
      cells = {held.mass.span(), held.least.span()};
      shape[d] = divideUp(shape[d], lesser(left, run));
    }
  }
  require(cells.mass.size == mass.size, "a group is neither a power of two nor a whole axis");
  device::copy(mass.data, cells.mass.data, mass.size * sizeof(f64));
  device::copy(least.data, cells.least.data, least.size * sizeof(f64));
}

struct Extremes {
  f64 greatest, least;
  i64 leastAt, undefined;

  ISOBIT_HD friend Extremes operator+(const Extremes& a, const Extremes& b) {
    // A zeroed one, which pads a sum, has leastAt 0.
    if (a.leastAt == 0 || b.leastAt == 0) return a.leastAt == 0 ? b : a;
    const bool second = b.least < a.least || (b.least == a.least && b.leastAt < a.leastAt);
    return {greater(a.greatest, b.greatest), second ? b.least : a.least, second ? b.leastAt : a.leastAt,
            a.undefined + b.undefined};
  }
};

// `logMass` is the logarithm of each point's share of the integral. The masses that come out are in units of
// exp(scale). A point where either is NaN is left out, and counted.
void projectGrid(const calls::FittingProject& call) {
  const auto chi2 = call.chi2();
  const auto logMass = call.logMass(chi2.size);
  std::vector<Index> shape;
  i64 points = 1;
  for (const i64 size : call.shape) {
    shape.push_back(size);
    points = lesser<i64>(points * shape.back(), i64(1) << 31);
  }
  require(points == chi2.size, "the shape is not that of the points");
  std::vector<std::vector<Index>> projections;
  std::vector<Index> sizes;
  i64 cellCount = 0;
  for (const std::vector<i64>& groups : call.projections) {
    require(groups.size() == shape.size(), "a projection needs a group for each axis");
    projections.emplace_back();
    sizes.push_back(1);
    for (std::size_t d = 0; d < shape.size(); ++d) {
      projections.back().push_back(groups[d]);
      sizes.back() *= divideUp(shape[d], projections.back().back());
    }
    cellCount += sizes.back();
  }

  const Extremes extremes = orderedSum<Extremes>(
      chi2.size, ISOBIT_KERNEL(Index i) {
        const f64 infinity = math::detail::infinity();
        const bool defined = chi2[i] == chi2[i] && logMass[i] < infinity;
        return Extremes{defined ? logMass[i] : -infinity, defined ? chi2[i] : infinity, i + 1, !defined};
      });
  const f64 scale = extremes.greatest;
  const Buffer<f64> weights(chi2.size);
  const Span<f64> weight = weights.span();
  parallelFor(
      chi2.size, ISOBIT_KERNEL(Index i) {
        const f64 below = logMass[i] - scale;
        weight[i] = chi2[i] == chi2[i] && below <= 0 && below > -700 ? math::exp(below) : 0;
      });

  const Span<f64> mass = call.makeMass(cellCount), least = call.makeLeast(cellCount);
  Index at = 0;
  for (std::size_t p = 0; p < projections.size(); at += sizes[p++])
    project({weight, chi2}, shape, projections[p], mass.slice(at, sizes[p]), least.slice(at, sizes[p]));
  call.setScale(scale);
  call.setBest({extremes.least, f64(extremes.leastAt - 1)});
  call.setUndefinedPoints(f64(extremes.undefined));
}
ISOBIT_ENGINE(projectGrid);

}  // namespace
}  // namespace isobit
