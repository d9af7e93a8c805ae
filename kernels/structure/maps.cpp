// σA-weighted map coefficients, the maps of coefficients, and their peaks.
#include "calls/structure.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "structure/bessel.hpp"
#include "structure/spectrum.hpp"

namespace isobit::structure {
namespace {

// The least and the greatest of some values, as a sum. Neither is ever −0.
struct Extent {
  f32 least = 3e38f, most = -3e38f;

  ISOBIT_HD static Extent of(f32 value) { return {value + 0.0f, value + 0.0f}; }
  ISOBIT_HD friend Extent operator+(Extent a, Extent b) { return {lesser(a.least, b.least), greater(a.most, b.most)}; }
};

struct Summary {
  Extent extent;
  f32 sum = 0;

  ISOBIT_HD friend Summary operator+(Summary a, Summary b) { return {a.extent + b.extent, a.sum + b.sum}; }
};

// In the order of the columns of maps.mtz (ts/structure/maps.ts). Phases are in degrees.
struct MapRow {
  f32 h, k, l, fObs, sigma, fCalc, phiCalc, fModel, phiModel, best, phiBest, difference, phiDifference, fom, flag;
};

// 2mFo − DFc, or mFo for a centric reflection, and mFo − DFc (Read, Acta Cryst. A42, 140, 1986), over `scale`.
// `rows` has all of a MapRow, or without `flagged` all but its flag.
void mapCoefficients(const calls::StructureMapCoefficients& call) {
  const auto fObs = call.fObs();
  const i64 count = fObs.size;
  const auto hkl = call.hkl(3 * count);
  const auto sigma = call.sigma(count), d = call.d(count), variance = call.variance(count);
  const auto centric = call.centric(count), free = call.free(count);
  const auto fCalc = complexes(call.fCalc(2 * count)), fModel = complexes(call.fModel(2 * count));
  const f32 inElectrons = f32(1 / call.scale);
  const Index width = sizeof(MapRow) / sizeof(f32) - !call.flagged;
  const auto rows = call.makeRows(width * count), fom = call.makeFom(count);
  const auto best = complexes(call.makeBest(2 * count)), difference = complexes(call.makeDifference(2 * count));
  parallelFor(
      fObs.size,
      ISOBIT_KERNEL(Index r) {
        const auto degrees = [](Complex f) { return f32(math::atan2(f.im, f.re) * (180 / PI)); };
        const f32 amplitude = ::sqrtf(dot(fModel[r], fModel[r])), expected = d[r] * amplitude,
                  phase = degrees(fModel[r]);
        const f32 x = clamp(fObs[r] * expected / variance[r], 0.0f, 1e6f),
                  m = bessel(centric[r] ? x : 2 * x, centric[r] != 0).ratio;
        const f32 both = inElectrons * (centric[r] ? m * fObs[r] : 2 * m * fObs[r] - expected),
                  less = inElectrons * (m * fObs[r] - expected);
        const f32 opposite = phase > 0 ? phase - 180 : phase + 180;
        const Complex along = amplitude > 0 ? 1 / amplitude * fModel[r] : Complex{1, 0};
        best[r] = both * along, difference[r] = less * along, fom[r] = m;
        const Vec3f index = Miller::at(hkl, r).vector();
        const MapRow row{index.x,
                         index.y,
                         index.z,
                         fObs[r],
                         sigma[r],
                         ::sqrtf(dot(fCalc[r], fCalc[r])),
                         degrees(fCalc[r]),
                         amplitude,
                         phase,
                         greater(both, -both),
                         both < 0 ? opposite : phase,
                         greater(less, -less),
                         less < 0 ? opposite : phase,
                         m,
                         f32(!free[r])};
        for (Index c = 0; c < width; ++c) rows[r * width + c] = (&row.h)[c];
      },
      1024);
}
ISOBIT_ENGINE(mapCoefficients);

// Grid points from `origin`, which may lie outside the cell.
struct Box {
  i32 origin[3], size[3];

  static Box from(const calls::MapBox& param) {
    Box box;
    for (int axis = 0; axis < 3; ++axis) {
      box.origin[axis] = param.origin[axis];
      box.size[axis] = param.size[axis];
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
void synthesise(const calls::StructureMap& call) {
  const Grid grid = Grid::from(call.grid);
  const Symmetry symmetry = Symmetry::from(call.symmetry);
  const Box box = Box::from(call.box);
  const auto hkl = call.hkl();
  const auto coefficients = complexes(call.coefficients(hkl.size / 3 * 2));
  Spectrum spectrum(grid, call.dMin);
  const SpectrumView view = spectrum.view();
  const f32 perVolume = f32(1 / grid.volume());
  const Buffer<Complex> shareBuffer(coefficients.size);
  const auto shares = shareBuffer.span();
  // By Parseval's theorem, each reflection adds |F|²/V² to the map's variance once for each of its distinct images.
  const f64 variance = orderedSum<f64>(
      coefficients.size, ISOBIT_KERNEL(Index r) {
        const Miller m = Miller::at(hkl, r);
        shares[r] = {};
        if (!view.withinLimit(m)) return 0.0;
        const i32 repeats = greater(symmetry.repeats(m), 1);
        // `decompose` halves its terms, counts the centring, and adds those that land on one point.
        shares[r] = 2 * perVolume / f32(repeats * symmetry.centrings) * coefficients[r];
        return f64(square(perVolume) * dot(coefficients[r], coefficients[r])) * (2 * symmetry.count) / repeats;
      });
  spectrum.decompose(symmetry, hkl, shares);
  const Buffer<f32> mapBuffer(grid.points());
  const auto map = mapBuffer.span();
  spectrum.inverseTransform(map, rowsAround(grid, box).span());

  const f32 level = f32(lesser(call.peakLevel * std::sqrt(variance), 1e30));
  const auto values = call.makeValues(box.rows() * box.size[0]);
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
  const auto peaks = call.makePeaks(4 * i64(exclusiveScan(offsets)));
  forEachTeam(
      box.rows(), 0, ISOBIT_KERNEL(Team & team, Index row) {
        if (offsets[row + 1] > offsets[row]) scanRow(team, row, &peaks[4 * Index(offsets[row])]);
      });
  const Summary summary = orderedSum<Summary>(
      values.size, ISOBIT_KERNEL(Index i) {
        return Summary{Extent::of(values[i]), values[i]};
      });
  call.setRms(std::sqrt(variance));
  call.setRange({summary.extent.least, summary.extent.most, summary.sum / f64(values.size)});
}
ISOBIT_ENGINE(synthesise);

}  // namespace
}  // namespace isobit::structure
