// Predicts where and when lattice points cross the Ewald sphere, and the share of each on every frame. Float64,
// but for the shares.
// The order is by h, k and l, then entering before leaving, then turn.
#include "calls/diffraction/integration.hpp"
#include "core/lanes.hpp"
#include "diffraction/gaussian.hpp"
#include "diffraction/integration/lattice_points.hpp"
#include "diffraction/integration/rocking.hpp"
#include "diffraction/sweep_model.hpp"

namespace isobit::diffraction {
namespace {

// A reflection centred further than this outside the frames is left out, however wide it is.
constexpr f64 MARGIN = 0.35;

struct Predictor {
  SweepModel model;
  Rocking rocking;
  i32 first, end;  // frames
  f64 minZeta, maxLength;
  Mat3 middle;

  ISOBIT_HD f64 lowAngle() const { return lesser(model.angle(first), model.angle(end)) - MARGIN; }
  ISOBIT_HD f64 width() const { return std::fabs(model.step) * (end - first); }
  ISOBIT_HD i32 turns() const { return i32((width() + 2 * MARGIN) / (2 * PI)) + 1; }
  ISOBIT_HD Vec3 pointAt(Vec3 h, f64 z) const { return Rotation(model.axis, model.angle(z))(model.orientation(z) * h); }
  ISOBIT_HD f64 zeta(Vec3 p) const { return dot(model.axis, unit(cross(p, model.s0))); }
  ISOBIT_HD f64 sigmaInFrames(f64 length, f64 zeta) const {
    return rocking.sigma(length) / std::fabs(zeta * model.step);
  }

  // The frames that a reflection reaches, as the first and their number.
  ISOBIT_HD i32 framesOf(f64 z, f64 sigma, i32& from) const {
    from = greater(floorToInt(z - rocking.reach * sigma), first);
    return greater(lesser(floorToInt(z + rocking.reach * sigma) + 1, end) - from, 0);
  }

  // Finds the frame position z of one passage, and says whether it is recorded.
  ISOBIT_HD bool passage(Vec3 h, bool entering, i32 turn, f32& frame) const {
    const Vec3 start = middle * h, along = dot(model.axis, start) * model.axis;
    const f64 a = dot(model.s0, start - along), b = dot(model.s0, cross(model.axis, start));
    const f64 c = -dot(start, start) / 2 - dot(model.s0, along), amplitude2 = a * a + b * b;
    if (!(c * c < amplitude2)) return false;
    // atan2(b, a) ± acos(c/amplitude), as one angle.
    const f64 s = (entering ? 1 : -1) * std::sqrt(amplitude2 - c * c);
    f64 phi = math::atan2(b * c + a * s, a * c - b * s) - lowAngle();
    phi += lowAngle() + 2 * PI * (turn - std::floor(phi / (2 * PI)));
    if (phi > lowAngle() + width() + 2 * MARGIN) return false;
    f64 z = (phi - model.start) / model.step;
    Vec3 p;
    if (model.knots.size > 9) {
      z += model.settle(model.orientation(z) * h, phi, p) / model.step;
      if (!(std::fabs(model.turnToSphere(p)) < 1e-4)) return false;
    } else {
      p = Rotation(model.axis, phi)(start);
    }
    frame = f32(z);
    i32 from;
    if (!(std::fabs(zeta(p)) >= minZeta) || norm(p) > maxLength ||
        framesOf(frame, sigmaInFrames(norm(p), zeta(p)), from) == 0)
      return false;
    return model.detector.records(model.s0 + p);
  }
};

// Lattice points that may come near the sphere during the frames.
struct NearSphere {
  Vec3 s0;  // in the crystal's frame, in the middle of the frames
  f64 angle, radius;

  ISOBIT_HD bool operator()(i32, Vec3 p) const {
    return std::fabs(dot(p, p) / 2 + dot(s0, p)) <= norm(s0) * (angle * norm(p) + radius);
  }
};

// The orientation in the middle of the frames, and a bound on how far it moves a lattice point over them, in radians.
Mat3 middleOrientation(SweepModel model, i32 first, i32 end, f64& drift) {
  const std::vector<f64> knots = toHost(model.knots);
  model.knots.data = knots.data();
  const Mat3 middle = model.orientation((first + end) / 2.0);
  drift = 0;
  for (int i = 0; i <= 256; ++i) {
    const Mat3 change = (model.orientation(first + (end - first) * (i / 256.0)) + -1.0 * middle) * inverse(middle);
    drift =
        greater(drift, 1.2 * std::sqrt(dot(change.a, change.a) + dot(change.b, change.b) + dot(change.c, change.c)));
  }
  return middle;
}

void predictRotation(const calls::PredictionRotation& call) {
  const HeldDetector held(call.model);
  const SweepModel model(call, held);
  require(std::fabs(model.step) >= 1e-7, "prediction needs a rotation");
  const i32 first = i32(inRange(call.first, 0, model.frames - 1)),
            end = i32(inRange(call.end, first + 1, model.frames));
  f64 wander;
  const Predictor predictor{
      model, Rocking(call), first, end, call.minZeta, 1 / call.dMin, middleOrientation(model, first, end, wander)};
  const Rocking& rocking = predictor.rocking;
  require(predictor.width() < 200 * PI, "the sweep has more than 100 turns");

  std::vector<f64> middle(9);
  predictor.middle.store(middle.data());
  const Buffer<f64> orientation(middle);
  const NearSphere near{Rotation(model.axis, model.angle((first + end) / 2.0)).undo(model.s0),
                        predictor.width() / 2 + rocking.reach * rocking.spread + 2 * wander,
                        rocking.reach * rocking.radius};
  const LatticeRows rows(axisLengths(predictor.middle), 1.005 * predictor.maxLength);
  const EwaldShell shell{near.s0, 1, norm(near.s0) * (near.angle * rows.radius + near.radius)};
  const PointList list = latticePoints(rows, orientation.span(), shell, near);
  const Span<const LatticePoint> points = list.points.span();

  const i32 ways = 2 * predictor.turns();
  const Buffer<f32> zBuffer(i64(points.size) * ways);
  const Buffer<i32> rankBuffer(i64(points.size) * ways + 1);
  const Span<f32> zs = zBuffer.span();
  const Span<i32> ranks = zeroed(rankBuffer.span());
  parallelFor(
      zs.size,
      ISOBIT_KERNEL(Index i) {
        ranks[i] = predictor.passage(points[i / ways].vector(), i % 2 == 0, i32(i % ways / 2), zs[i]);
      },
      512);
  const i32 count = exclusiveScan(ranks);

  const auto hkl = call.makeHkl(i64(3) * count);
  const auto position = call.makePosition(i64(3) * count);
  const auto zeta = call.makeZeta(count), d = call.makeD(count), correction = call.makeCorrection(count);
  // Pixels that the spot moves across and along its resolution ring, for each standard deviation of its rocking curve.
  const auto drift = call.makeDrift(i64(4) * count);
  const auto firstPartial = zeroed(call.makeFirstPartial(i64(count) + 1));
  const Buffer<f64> sigmaBuffer(count);
  const Span<f64> sigmas = sigmaBuffer.span();
  parallelFor(
      zs.size,
      ISOBIT_KERNEL(Index i) {
        if (ranks[i + 1] == ranks[i]) return;
        const Index n = ranks[i];
        const SweepModel& sweep = predictor.model;
        const Vec3 h = points[i / ways].vector(), p = predictor.pointAt(h, zs[i]), s1 = sweep.s0 + p,
                   direction = unit(s1);
        const f64 z = predictor.zeta(p), sin2Theta = norm(cross(direction, unit(sweep.s0)));
        const Panel panel = sweep.detector.panelAlong(s1);
        Pixel at;
        panel.project(s1, at);
        h.store(&hkl[3 * n]);
        Vec3{at.x, at.y, zs[i]}.store(&position[3 * n]);
        zeta[n] = f32(z);
        d[n] = f32(1 / norm(p));
        correction[n] = f32(std::fabs(z) * sin2Theta / (sweep.polarisation(direction) * panel.efficiency(direction)));
        sigmas[n] = predictor.sigmaInFrames(norm(p), z);
        i32 from;
        firstPartial[n] = predictor.framesOf(zs[i], sigmas[n], from);
        const Vec3 motion = (sigmas[n] * sweep.step) * cross(sweep.axis, p), e1 = unit(cross(p, sweep.s0)),
                   e2 = cross(direction, e1);
        const Pixel along = panel.shift(s1, dot(motion, e1) * e1), across = panel.shift(s1, dot(motion, e2) * e2);
        drift[4 * n] = f32(across.x), drift[4 * n + 1] = f32(across.y), drift[4 * n + 2] = f32(along.x),
                  drift[4 * n + 3] = f32(along.y);
      },
      512);

  const i32 partials = exclusiveScan(firstPartial);
  const auto frame = call.makeFrame(partials);
  const auto partiality = call.makePartiality(partials);
  // The mean of the part of the rocking curve that is on the frame, in standard deviations.
  const auto lag = call.makeLag(partials);
  const auto centre = call.makeCentre(i64(2) * partials);
  const auto follow = tupleOf<f32>(call.follow);
  parallelFor(
      count,
      ISOBIT_KERNEL(Index n) {
        const f64 z = position[3 * n + 2];
        i32 from;
        const i32 frames = predictor.framesOf(z, sigmas[n], from);
        const f32 start = f32(from - z), perFrame = f32(1 / sigmas[n]);
        for (i32 done = 0; done < frames; done += LANES) {
          f32 shares[LANES], lags[LANES];
          forEachLane([&](int lane) {
            const f32 low = (start + f32(done + lane)) * perFrame, high = (start + f32(done + lane + 1)) * perFrame;
            // The upper half is taken by its mirror image, where small shares keep their digits.
            const f32 side = low + high > 0 ? -1 : 1;
            const auto entering = Gaussian::at(side * low), leaving = Gaussian::at(side * high);
            shares[lane] = greater(side * (leaving.below - entering.below), 0.0f);
            lags[lane] = clamp((entering.density - leaving.density) / (shares[lane] + 1e-30f), -3.0f, 3.0f);
          });
          for (i32 lane = 0; lane < lesser<i32>(i32(LANES), frames - done); ++lane) {
            const Index i = firstPartial[n] + done + lane;
            frame[i] = from + done + lane;
            partiality[i] = shares[lane];
            lag[i] = lags[lane];
            for (int axis = 0; axis < 2; ++axis)
              centre[2 * i + axis] = position[3 * n + axis] + lags[lane] * (follow[0] * drift[4 * n + axis] +
                                                                            follow[1] * drift[4 * n + 2 + axis]);
          }
        }
      },
      512);
}
ISOBIT_ENGINE(predictRotation);

// Appends one sweep's offsets to those of the sweeps before it, and numbers its reflections' sweep.
void labelSweep(const calls::PredictionLabel& call) {
  const auto firstPartial = call.firstPartial();
  require(firstPartial.size > 0, "the offsets are empty");
  const i32 number = i32(call.sweep);
  const u32 before = u32(call.partialsBefore);
  const auto sweep = call.makeSweep(firstPartial.size - 1), ends = call.makeEnds(sweep.size);
  parallelFor(
      sweep.size, ISOBIT_KERNEL(Index i) {
        sweep[i] = number;
        ends[i] = i32(before + u32(firstPartial[i + 1]));
      });
}
ISOBIT_ENGINE(labelSweep);

}  // namespace
}  // namespace isobit::diffraction
