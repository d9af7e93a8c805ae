// Predicts the lattice points that lie near enough to the Ewald sphere to show on a still. Float64.
// The order is by crystal, then h, k and l. Every reflection has one partial.
#include "calls/diffraction/integration.hpp"
#include "diffraction/integration/lattice_points.hpp"
#include "diffraction/integration/layout.hpp"
#include "diffraction/integration/rocking.hpp"
#include "diffraction/sweep_model.hpp"

namespace isobit::diffraction {
namespace {

struct Excited {
  Instrument instrument;
  Rocking rocking;

  // The distance outside the sphere, in standard deviations.
  ISOBIT_HD f64 excitation(Vec3 p) const {
    const f64 p2 = dot(p, p);
    return (p2 / 2 + dot(instrument.s0, p)) /
           (norm(instrument.s0) * std::sqrt(square(rocking.spread) * p2 + square(rocking.radius)));
  }

  ISOBIT_HD bool operator()(i32, Vec3 p) const {
    const f64 p2 = dot(p, p), gap = p2 / 2 + dot(instrument.s0, p);
    if (!(square(gap) <= square(rocking.reach) * dot(instrument.s0, instrument.s0) *
                             (square(rocking.spread) * p2 + square(rocking.radius))))
      return false;
    return instrument.detector.records(instrument.s0 + p);
  }
};

// `partiality` is the rocking curve's height over its peak. The correction holds the curve's width, which takes the
// place of the Lorentz factor, relative to that at 1 Å. `efficiency` is the share that polarisation and the sensor
// leave.
void predictStills(const calls::PredictionStills& call) {
  const HeldDetector held(call.model);
  const Excited excited{Instrument(held), Rocking(call)};
  const auto frames = call.frames();
  const auto orientations = call.orientations(i64(9) * frames.size);
  Vec3 longest{0, 0, 0};
  const std::vector<f64> host = toHost(orientations);
  for (Index n = 0; n < frames.size; ++n) {
    const Vec3 lengths = axisLengths(Mat3::at(&host[9 * n]));
    require(dot(lengths, lengths) < 1e10, "an orientation is singular");
    longest = {greater(longest.x, lengths.x), greater(longest.y, lengths.y), greater(longest.z, lengths.z)};
  }
  const LatticeRows rows(longest, 1 / call.dMin);
  const Vec3 s0 = excited.instrument.s0;
  const Rocking& rocking = excited.rocking;
  const f64 widest = std::sqrt(square(rocking.spread * rows.radius) + square(rocking.radius));
  const EwaldShell shell{s0, 1, rocking.reach * norm(s0) * widest};
  const PointList list = latticePoints(rows, orientations, shell, excited);
  const Span<const LatticePoint> points = list.points.span();
  const Span<const i32> starts = list.rowStarts.span();

  const i64 count = points.size;
  const auto hkl = call.makeHkl(3 * count), frame = call.makeFrame(count),
             firstPartial = zeroed(call.makeFirstPartial(count + 1));
  const auto position = call.makePosition(3 * count), centre = call.makeCentre(2 * count);
  const auto zeta = call.makeZeta(count), d = call.makeD(count), correction = call.makeCorrection(count);
  const auto partiality = call.makePartiality(count), lag = call.makeLag(count);
  const auto efficiency = call.makeEfficiency(count);
  const auto firstRows = call.makeFirstRows(i64(frames.size) + 1);
  parallelFor(
      firstRows.size, ISOBIT_KERNEL(Index n) { firstRows[n] = starts[n * rows.count()]; });
  parallelFor(
      points.size,
      ISOBIT_KERNEL(Index i) {
        const Index crystal =
            bisect(0, i32(frames.size) - 1, [&](i32 n) { return starts[Index(n + 1) * rows.count()] <= i; });
        const Instrument& instrument = excited.instrument;
        const Vec3 p = Mat3::at(&orientations[9 * crystal]) * points[i].vector(), direction = unit(instrument.s0 + p);
        const Panel panel = instrument.detector.panelAlong(direction);
        Pixel at;
        panel.project(direction, at);
        points[i].vector().store(&hkl[3 * i]);
        Vec3{at.x, at.y, frames[crystal] + 0.5}.store(&position[3 * i]);
        centre[2 * i] = f32(at.x), centre[2 * i + 1] = f32(at.y);
        frame[i] = frames[crystal];
        firstPartial[i + 1] = i32(i + 1);
        zeta[i] = 1;
        d[i] = f32(1 / norm(p));
        const f64 width = norm(p) * excited.rocking.sigma(norm(p)) / excited.rocking.sigma(1);
        const f64 recorded = instrument.polarisation(direction) * panel.efficiency(direction);
        efficiency[i] = f32(recorded);
        correction[i] = f32(width / recorded);
        lag[i] = f32(excited.excitation(p));
        partiality[i] = math::expf(-square(lag[i]) / 2);
      },
      512);
}
ISOBIT_ENGINE(predictStills);

}  // namespace
}  // namespace isobit::diffraction
