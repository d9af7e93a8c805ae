#include "structure/placement/transform.hpp"

#include "calls/structure/placement.hpp"
#include "core/launch.hpp"
#include "structure/density.hpp"
#include "structure/spectrum.hpp"

namespace isobit::structure {
namespace {

constexpr i32 SHELLS = 64, DIRECTIONS = 1024;

// The mean of |M|² at SHELLS + 1 even steps of |s| from 0 to `limit`.
void meanPower(const MolecularTransform& transform, f32 limit, Span<f32> power) {
  std::vector<Vec3f> spiral(DIRECTIONS);
  for (i32 i = 0; i < DIRECTIONS; ++i) {
    const f64 x = (i + 0.5) / DIRECTIONS, across = std::sqrt(1 - x * x), angle = i * PI * (3 - std::sqrt(5.0));
    spiral[i] = {f32(x), f32(across * math::cos(angle)), f32(across * math::sin(angle))};
  }
  const Buffer<Vec3f> buffer(spiral);
  const auto directions = buffer.span();
  forEachTeam(
      power.size, 0, ISOBIT_KERNEL(Team & team, Index shell) {
        const f32 total = team.sum(DIRECTIONS, [&](i32 i) {
          // Spread over the shell's thickness, which evens out the speckle.
          const f32 radius = (f32(shell) + f32(i * 7 % 16 - 7.5f) / 12) * limit / SHELLS;
          const Complex value = transform.valueAt(lesser(radius, limit) * directions[i]);
          return dot(value, value);
        });
        team.once([&] { power[shell] = total / DIRECTIONS; });
      });
}

// The grid is an orthogonal box around atoms that are centred on the origin. `dMin` bounds what is kept, and `limit`,
// in 1/Å, what will be read.
void transformBody(const calls::StructureMolecularTransform& call) {
  const Grid grid = Grid::from(call.grid);
  const TransformShape shape = TransformShape::from(call.shape);
  const Sampling sampling = Sampling::from(call.sampling);
  const f32 limit = f32(call.limit), volume = f32(grid.pointVolume());
  const auto values = complexes(call.makeTransform(2 * shape.halfSize()));
  const auto power = call.makePower(SHELLS + 1);
  Spectrum spectrum(grid, call.dMin);
  {
    const Buffer<f32> density(grid.points());
    const Blobs blobs(grid, Atoms::from(call), sampling);
    drawDensity(grid, blobs, density.span());
    spectrum.transform(density.span(), blobs.rows.span());
  }
  const SpectrumView view = spectrum.view();
  const i32 row = shape.most[0] + 1;
  forEachTeam(
      values.size / row, 0, ISOBIT_KERNEL(Team & team, Index line) {
        team.forEach(row, [&](i32 h) {
          const Miller m{h, i32(line) % shape.span(1) - shape.most[1], i32(line) / shape.span(1) - shape.most[2]};
          const Index at = view.locate(m);
          values[line * row + h] =
              at < 0 ? Complex{}
                     : volume * twoTo(atMost(0.25f * LOG2_E * sampling.blur * view.inverseDSquared(m), 60.0f)) *
                           conjugate(view.values[at]);
        });
      });
  meanPower({shape, values}, limit, power);
}
ISOBIT_ENGINE(transformBody);

// |M|² over its shell's mean, as bytes, for the rotation function.
void normaliseTransform(const calls::StructureNormaliseTransform& call) {
  const MolecularTransform transform = MolecularTransform::from(call);
  const TransformShape shape = transform.shape;
  const auto power = call.power(SHELLS + 1);
  const f32 perShell = f32(SHELLS / call.limit);
  const auto intensities = call.makeIntensities(shape.wholeSize());
  const i32 row = shape.most[0] + 1;
  parallelFor(
      transform.values.size, ISOBIT_KERNEL(Index i) {
        const i32 h = i32(i) % row, line = i32(i) / row, k = line % shape.span(1) - shape.most[1],
                  l = line / shape.span(1) - shape.most[2];
        const Vec3f s{f32(h) / shape.edges.x, f32(k) / shape.edges.y, f32(l) / shape.edges.z};
        const f32 place = atMost(norm(s) * perShell, SHELLS - 0.001f), low = power[i32(place)];
        const f32 mean = low + (place - f32(i32(place))) * (power[i32(place) + 1] - low);
        const u8 level =
            u8(clamp(INTENSITY_STEPS * dot(transform.values[i], transform.values[i]) / mean + 0.5f, 0.0f, 255.0f));
        const Index at = Index(line) * shape.span(0) + shape.most[0] + h;
        intensities[at] = level;
        if (h > 0) intensities[intensities.size - 1 - at] = level;
      });
}
ISOBIT_ENGINE(normaliseTransform);

}  // namespace
}  // namespace isobit::structure
