// From atoms to structure factors, and from coefficients to maps and their peaks.
#include "core/atomic.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "structure/density.hpp"
#include "structure/spectrum.hpp"

namespace isobit::structure {
namespace {

// In electrons a cell, with exp(+2πi h·x).
void atomFactors(Call& call) {
  const Grid grid = Grid::from(call["grid"]);
  const Symmetry symmetry = Symmetry::from(call["symmetry"]);
  const Sampling sampling = Sampling::from(call["sampling"]);
  const auto hkl = call.input<i32>("hkl");
  const auto factors = complexes(call.output<f32>("fCalc", hkl.size / 3 * 2));
  const Buffer<f32> density(grid.points());
  drawDensity(grid, Blobs(grid, Atoms::from(call), sampling), density.span());
  Spectrum spectrum(grid, call["dMin"].number());
  spectrum.transform(density.span());
  const SpectrumView view = spectrum.view();
  const f32 volume = f32(grid.pointVolume());
  parallelFor(
      factors.size,
      ISOBIT_KERNEL(Index r) {
        const Miller m = Miller::at(hkl, r);
        factors[r] = volume * math::expf(0.25f * sampling.blur * view.inverseDSquared(m)) * view.compose(symmetry, m);
      },
      1024);
}
ISOBIT_ENGINE("structure.atomFactors", atomFactors);

// Grid points from `origin`, which may lie outside the cell.
struct Box {
  i32 origin[3], size[3];

  static Box from(const Param& param) {
    Box box;
    require(param["origin"].list().size() == 3 && param["size"].list().size() == 3, "a box has three axes");
    for (int axis = 0; axis < 3; ++axis) {
      box.origin[axis] = param["origin"].list()[axis].integer(-(1 << 24), 1 << 24);
      box.size[axis] = param["size"].list()[axis].integer(1, 1 << 15);
    }
    require(i64(box.size[0]) * box.size[1] * box.size[2] <= 1 << 29, "a box is too large");
    return box;
  }
  ISOBIT_HD Index rows() const { return Index(size[1]) * size[2]; }
};

Buffer<u8> rowsAround(const Grid& grid, const Box& box) {
  std::vector<u8> rows(grid.rows());
  for (i32 k = -1; k <= lesser(box.size[2], grid.nz); ++k)
    for (i32 j = -1; j <= lesser(box.size[1], grid.ny); ++j)
      rows[wrapped(box.origin[2] + k, grid.nz) * grid.ny + wrapped(box.origin[1] + j, grid.ny)] = 1;
  return Buffer<u8>(rows);
}

// Whether a point is beyond all its 26 neighbours, on its own side of zero. If so, writes its place in grid steps, from
// a parabola along each axis, and its value.
ISOBIT_HD inline bool isPeak(const Grid& grid, Span<const f32> map, i32 x, i32 y, i32 z, f32* peak) {
  const auto at = [&](i32 i, i32 j, i32 k) {
    return map[(Index(wrapped(z + k, grid.nz)) * grid.ny + wrapped(y + j, grid.ny)) * grid.nx +
               wrapped(x + i, grid.nx)];
  };
  const f32 value = at(0, 0, 0), sign = value < 0 ? -1 : 1;
  for (i32 n = 0; n < 27; ++n)
    if (sign * at(n % 3 - 1, n / 3 % 3 - 1, n / 9 - 1) > sign * value) return false;
  const i32 point[3] = {x, y, z};
  peak[3] = value;
  for (int axis = 0; axis < 3; ++axis) {
    const f32 before = at(-(axis == 0), -(axis == 1), -(axis == 2)), after = at(axis == 0, axis == 1, axis == 2);
    const f32 bend = 2 * value - before - after, shift = bend != 0 ? 0.5f * (after - before) / bend : 0;
    peak[axis] = f32(point[axis]) + shift;
    peak[3] += 0.25f * shift * (after - before);
  }
  return true;
}

// A box of the map of one reflection from each symmetric set, in electrons per Å³ and without F000, with its peaks
// beyond ±`peakLevel`: x, y and z in grid steps, and the height.
void synthesise(Call& call) {
  const Grid grid = Grid::from(call["grid"]);
  const Symmetry symmetry = Symmetry::from(call["symmetry"]);
  const Box box = Box::from(call["box"]);
  const auto hkl = call.input<i32>("hkl");
  const auto coefficients = complexes(call.input<f32>("coefficients", hkl.size / 3 * 2));
  Spectrum spectrum(grid, call["dMin"].number());
  const SpectrumView view = spectrum.view();
  zeroed(view.values);
  const f32 perVolume = f32(1 / grid.volume());
  // By Parseval's theorem, each reflection adds |F|²/V² to the map's variance once for each of its distinct images.
  const f64 variance = orderedSum<f64>(
      coefficients.size, ISOBIT_KERNEL(Index r) {
        const Miller m = Miller::at(hkl, r);
        if (view.locate(m) < 0) return 0.0;
        i32 repeats = 0;
        for (i32 image = 0; image < 2 * symmetry.count; ++image) {
          const Miller turned = symmetry.image(m, image / 2), to = image % 2 ? -turned : turned;
          repeats += to.h == m.h && to.k == m.k && to.l == m.l;
          const Complex f = perVolume * (coefficients[r] * conjugate(symmetry.phase(m, image / 2)));
          if (const Index at = view.locate(to); at >= 0 && to.h >= 0) view.values[at] = image % 2 ? f : conjugate(f);
        }
        return f64(square(perVolume) * dot(coefficients[r], coefficients[r])) * (2 * symmetry.count) /
               greater(repeats, 1);
      });
  const Buffer<f32> mapBuffer(grid.points());
  const auto map = mapBuffer.span();
  spectrum.inverseTransform(map, rowsAround(grid, box).span());

  const f32 level = f32(lesser(call["peakLevel"].number(1, 1e30) * std::sqrt(variance), 1e30));
  const auto values = call.output<f32>("values", box.rows() * box.size[0]);
  const Buffer<i32> offsetBuffer(box.rows() + 1);
  const auto offsets = zeroed(offsetBuffer.span());
  const auto scanRow = ISOBIT_KERNEL(Team & team, Index row, f32 * peaks) {
    const i32 y = box.origin[1] + i32(row % box.size[1]), z = box.origin[2] + i32(row / box.size[1]);
    const f32* const from = &map[(Index(wrapped(z, grid.nz)) * grid.ny + wrapped(y, grid.ny)) * grid.nx];
    f32 peak[4];
    return team.compact(
        box.size[0],
        [&](i32 i) {
          const f32 value = values[row * box.size[0] + i] = from[wrapped(box.origin[0] + i, grid.nx)];
          return greater(value, -value) > level && isPeak(grid, map, box.origin[0] + i, y, z, peak);
        },
        [&](i32, i32 rank) {
          for (int n = 0; peaks && n < 4; ++n) peaks[4 * rank + n] = peak[n];
        });
  };
  forEachTeam(
      box.rows(), 0, ISOBIT_KERNEL(Team & team, Index row) {
        const i32 count = scanRow(team, row, nullptr);
        team.once([&] { offsets[row] = count; });
      });
  const auto peaks = call.output<f32>("peaks", 4 * i64(exclusiveScan(offsets)));
  forEachTeam(
      box.rows(), 0, ISOBIT_KERNEL(Team & team, Index row) {
        if (offsets[row + 1] > offsets[row]) scanRow(team, row, &peaks[4 * Index(offsets[row])]);
      });
  call.result("rms", std::sqrt(variance));
}
ISOBIT_ENGINE("structure.map", synthesise);

}  // namespace
}  // namespace isobit::structure
