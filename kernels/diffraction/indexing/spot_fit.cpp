// Spots against a model of their sweep: reciprocal vectors, Miller indices, and the sums of refinement. Float64.
// A spot is (x, y, z): pixels, and frames from the start of the sweep.
#include "calls/diffraction/indexing.hpp"
#include "core/launch.hpp"
#include "core/primitives.hpp"
#include "diffraction/sweep_model.hpp"

namespace isobit::diffraction {
namespace {

Span<const f64> spotsOf(const calls::SweepSpots& call) {
  const auto spots = call.spots();
  require(spots.size % 3 == 0, "the spots are not triples");
  return spots;
}

// At φ = 0.
ISOBIT_HD Vec3 reciprocalVector(const SweepModel& model, Vec3 spot) {
  return Rotation(model.axis, model.angle(spot.z)).undo(model.rayTo({spot.x, spot.y}) - model.s0);
}

void reciprocal(const calls::IndexingReciprocal& call) {
  const HeldDetector held(call.model);
  const SweepModel model(call, held);
  const auto spots = spotsOf(call);
  const auto vectors = call.makeVectors(spots.size);
  parallelFor(
      spots.size / 3,
      ISOBIT_KERNEL(Index i) { reciprocalVector(model, Vec3::at(&spots[3 * i])).store(&vectors[3 * i]); }, 512);
}
ISOBIT_ENGINE(reciprocal);

// The nearest lattice point to each spot, and the spot's offset from it in Miller indices. A spot's angle is known
// only to within its frame, so the nearest point is sought along that arc.
void assign(const calls::IndexingAssign& call) {
  const HeldDetector held(call.model);
  const SweepModel model(call, held);
  const auto spots = spotsOf(call);
  const auto hkl = call.makeHkl(spots.size);
  const auto offsets = call.makeOffsets(spots.size);
  parallelFor(
      spots.size / 3,
      ISOBIT_KERNEL(Index i) {
        const Vec3 spot = Vec3::at(&spots[3 * i]), p = reciprocalVector(model, spot);
        const Mat3 basis = inverse(model.orientation(spot.z));
        const Vec3 centre = basis * p, perFrame = model.step * (basis * cross(model.axis, p));
        const i32 samples = clamp(floorToInt(norm(perFrame) * 2), 0, 16);
        Vec3 best{}, bestOffset{1, 1, 1};
        for (i32 n = -samples; n <= samples; ++n) {
          const Vec3 h = rounded(centre + (n / (2.0 * samples + 1)) * perFrame);
          const f64 along = clamp(dot(h - centre, perFrame) / (dot(perFrame, perFrame) + 1e-30), -0.5, 0.5);
          const Vec3 offset = centre + along * perFrame - h;
          if (dot(offset, offset) < dot(bestOffset, bestOffset)) best = h, bestOffset = offset;
        }
        for (int axis = 0; axis < 3; ++axis) hkl[3 * i + axis] = floorToInt(best[axis]);
        bestOffset.store(&offsets[3 * i]);
      },
      256);
}
ISOBIT_ENGINE(assign);

// A row of the Jacobian: by the orientation's 9 elements, then s0 and the reference panel's origin, fast and slow;
// last, the residual.
constexpr int COLUMNS = calls::NORMAL_COLUMNS;
// The elements of the normal matrix that one item sums: a row suits a CPU's vectors, and one element a card's threads.
#ifdef __CUDACC__
constexpr int RUN = 1;
#else
constexpr int RUN = COLUMNS;
#endif
constexpr int RUNS = COLUMNS / RUN;

// The panels move as one body, so any pixel is at origin + alongFast·fast + alongSlow·slow + offPlane·(fast × slow) of
// the reference panel.
struct Lever {
  Vec3 fast, slow;
  f64 alongFast, alongSlow, offPlane;

  ISOBIT_HD static Lever of(const Detector& detector, const Panel& panel, Pixel at) {
    const Vec3 fast = detector.reference.fast, slow = detector.reference.slow;
    if (detector.isFlat()) return {fast, slow, at.x, at.y, 0};
    const Mat3 toAxes = inverse(transpose(Mat3{fast, slow, cross(fast, slow)}));
    const Vec3 along = toAxes * (panel.positionOf(at) - detector.reference.origin);
    return {fast, slow, along.x, along.y, along.z};
  }
};

struct Row {
  f64* values;

  // `byP` is the derivative by the lattice point at φ = 0, and `byPlace` that by the place of the spot's pixel.
  ISOBIT_HD void set(f64 weight, Vec3 h, Vec3 byP, Vec3 byS0, Vec3 byPlace, const Lever& lever, f64 residual) const {
    for (int i = 0; i < 3; ++i) ((weight * byP[i]) * h).store(values + 3 * i);
    (weight * byS0).store(values + 9);
    (weight * byPlace).store(values + 12);
    Vec3 byFast = (weight * lever.alongFast) * byPlace, bySlow = (weight * lever.alongSlow) * byPlace;
    if (lever.offPlane != 0) {
      byFast = byFast + (weight * lever.offPlane) * cross(lever.slow, byPlace);
      bySlow = bySlow + (weight * lever.offPlane) * cross(byPlace, lever.fast);
    }
    byFast.store(values + 15);
    bySlow.store(values + 18);
    values[21] = weight * residual;
  }
};

// Gives each spot's residuals, observed minus predicted, those over their sigmas, and for each segment of spots the
// matrix Σ rowᵀ·row. A spot's weights fall as 1/(1 + χ²/robustness), and a spot whose χ² is over `reject` has none.
void normalEquations(const calls::IndexingNormalEquations& call) {
  const HeldDetector held(call.model);
  const SweepModel model(call, held);
  require(model.step != 0, "refinement needs a rotation");
  const auto spots = spotsOf(call);
  const auto hkl = call.hkl(spots.size);
  const auto sigmas = call.sigmas(spots.size);
  const auto segments = call.segments();
  requireOffsets(segments, spots.size / 3, "the segments do not cover the spots");
  const Vec3 scales = vectorOf(call.scales);
  const f64 robustness = call.robustness, reject = call.reject;
  const auto residuals = call.makeResiduals(spots.size);
  const auto deviations = call.makeDeviations(spots.size);
  const auto normals = call.makeNormals(i64(segments.size - 1) * COLUMNS * COLUMNS);
  const Buffer<f64> jacobian(i64(spots.size) * COLUMNS);
  const Span<f64> rows = jacobian.span();

  parallelFor(
      spots.size / 3,
      ISOBIT_KERNEL(Index i) {
        const Vec3 spot = Vec3::at(&spots[3 * i]), h = Vec3::at(&hkl[3 * i]);
        Vec3 p;
        const f64 turned = model.settle(model.orientation(spot.z) * h, model.angle(spot.z), p);
        const Vec3 s1 = model.s0 + p, velocity = cross(model.axis, p);
        Pixel at;
        const Panel panel = model.detector.panelAt({spot.x, spot.y});
        const bool hits = panel.project(s1, at);
        const Vec3 residual = hits ? Vec3{spot.x - at.x, spot.y - at.y, -turned / model.step} : Vec3{1e6, 1e6, 1e6};
        residual.store(&residuals[3 * i]);
        // Near the axis a spot crosses the sphere slowly, so its angle is uncertain in proportion.
        const f64 zeta = greater(std::fabs(dot(model.axis, unit(cross(s1, model.s0)))), 1e-3);
        const Vec3 sigma{sigmas[3 * i], sigmas[3 * i + 1], sigmas[3 * i + 2] / (zeta == zeta ? zeta : 1)};
        Vec3{residual.x / sigma.x, residual.y / sigma.y, residual.z / sigma.z}.store(&deviations[3 * i]);
        const Vec3 precision{1 / (scales.x * sigma.x), 1 / (scales.y * sigma.y), 1 / (scales.z * sigma.z)};
        const f64 chi2 =
            square(residual.x * precision.x) + square(residual.y * precision.y) + square(residual.z * precision.z);
        f64* const mine = &rows[3 * COLUMNS * i];
        const f64 rate = dot(model.s0, velocity);
        if (!(chi2 <= reject) || !(std::fabs(rate) > 1e-9)) {
          for (int j = 0; j < 3 * COLUMNS; ++j) mine[j] = 0;
          return;
        }
        const f64 weight = 1 / std::sqrt(1 + chi2 / robustness);
        // A change δp or δs0 turns the angle of diffraction by −(s1·δp + p·δs0)/rate, and that moves the ray too.
        const Rotation rotation(model.axis, model.angle(spot.z) + turned);
        const Vec3 w = panel.toDetector * s1;
        const Lever lever = Lever::of(model.detector, panel, at);
        for (int axis = 0; axis < 2; ++axis) {
          const Vec3 byRay =
              (1 / w.z) * ((axis ? panel.toDetector.b : panel.toDetector.a) - (w[axis] / w.z) * panel.toDetector.c);
          const f64 byAngle = dot(byRay, velocity) / rate;
          Row{mine + axis * COLUMNS}.set(weight * precision[axis], h, rotation.undo(byRay - byAngle * s1),
                                         byRay - byAngle * p, -w.z * byRay, lever, residual[axis]);
        }
        const f64 perFrame = -1 / (rate * model.step);
        Row{mine + 2 * COLUMNS}.set(weight * precision.z, h, rotation.undo(perFrame * s1), perFrame * p, Vec3{}, lever,
                                    residual.z);
      },
      128);

  if (reject < 0) return void(zeroed(normals));

  // Each element is summed over the rows in order.
  parallelFor((segments.size - 1) * COLUMNS * RUNS,
              ISOBIT_KERNEL(Index task) {
                const Index segment = task / (COLUMNS * RUNS), a = task / RUNS % COLUMNS, first = task % RUNS * RUN;
                f64 sums[RUN] = {};
                const Index end = 3 * Index(segments[segment + 1]);
#ifdef __CUDACC__
#pragma unroll 16
#endif
                for (Index row = 3 * Index(segments[segment]); row < end; ++row)
                  for (int b = 0; b < RUN; ++b) sums[b] += rows[row * COLUMNS + a] * rows[row * COLUMNS + first + b];
                for (int b = 0; b < RUN; ++b) normals[task * RUN + b] = sums[b];
              },
              COLUMNS);
}
ISOBIT_ENGINE(normalEquations);

}  // namespace
}  // namespace isobit::diffraction
