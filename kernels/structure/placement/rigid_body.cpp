// The likelihood of a rigid body's pose, its Jacobian, and the refinement of many poses at once.
#include "calls/structure/placement.hpp"
#include "core/launch.hpp"
#include "structure/placement/ascent.hpp"

namespace isobit::structure::rigid {
namespace {

constexpr i32 CHUNK = 128;

// A posed body's structure factors over a chunk of rows, with all its symmetry images but not yet normalised, and
// their derivatives by the turns and shifts. It lives in a team's scratch memory.
template <bool SLOPES>
class BodyFactors {
 public:
  static constexpr int WAVES = SLOPES ? 7 : 1;
  static constexpr Index BYTES =
      Team::room<f32>((3 + 2 * WAVES) * CHUNK) + Team::room<Mat3f>(48) + Team::room<Vec3f>(48);

  ISOBIT_DEVICE BodyFactors(Team& team, const Scene& scene, const MolecularTransform& transform, const Pose& pose,
                            Span<const Row> rows)
      : parts_(team.scratch<f32>((3 + 2 * WAVES) * CHUNK)) {
    // For each operator, the scattering vector and the phase of the centre as linear functions of the indices.
    const Symmetry& symmetry = scene.symmetry;
    Mat3f* const toScattering = team.scratch<Mat3f>(48);
    Vec3f* const toTurns = team.scratch<Vec3f>(48);
    team.forEach(symmetry.count, [&](i32 op) {
      toScattering[op] = scene.reciprocal * transpose(Mat3f::at(symmetry.rotations[op]));
      toTurns[op] =
          transpose(toScattering[op]) * pose.centre + (1.0f / Symmetry::PARTS) * Vec3f::at(symmetry.translations[op]);
    });
    f32* const indices = parts_ + 2 * WAVES * CHUNK;
    team.forEach(CHUNK, [&](i32 i) {
      const Vec3f index = i < rows.size ? rows[i].index().vector() : Vec3f{};
      for (int axis = 0; axis < 3; ++axis) indices[axis * CHUNK + i] = index[axis];
    });
    const Mat3f back = transpose(pose.rotation);
    team.forEach(i32(divideUp(rows.size, FLOATS)), [&](i32 group) {
      const f32* const from = indices + group * FLOATS;
      const Vector3<Floats> h{loadFloats(from), loadFloats(from + CHUNK), loadFloats(from + 2 * CHUNK)};
      Waves<Floats> sums[WAVES] = {};
      for (i32 op = 0; op < symmetry.count; ++op) {
        const Vector3<Floats> s = times(toScattering[op], h), q = times(back, s);
        const Interpolated<Floats> body = transform.at(q);
        const Waves<Floats> phase = phasor(toTurns[op].x * h.x + toTurns[op].y * h.y + toTurns[op].z * h.z),
                            term = phase * body.value;
        sums[0] = sums[0] + term;
        if constexpr (SLOPES) {
          // Turning the body by ω moves q by −ω × q.
          const Waves<Floats> x = phase * body.slope[0], y = phase * body.slope[1], z = phase * body.slope[2];
          const Waves<Floats> advanced{f32(-2 * PI) * term.im, f32(2 * PI) * term.re};
          const Waves<Floats> slopes[6] = {q.z * y - q.y * z, q.x * z - q.z * x, q.y * x - q.x * y,
                                           s.x * advanced,    s.y * advanced,    s.z * advanced};
          for (int p = 0; p < 6; ++p) sums[1 + p] = sums[1 + p] + slopes[p];
        }
      }
      for (int w = 0; w < WAVES; ++w) {
        storeFloats(parts_ + 2 * w * CHUNK + group * FLOATS, sums[w].re);
        storeFloats(parts_ + (2 * w + 1) * CHUNK + group * FLOATS, sums[w].im);
      }
    });
  }

  // Of FLOATS rows from one that is a multiple of it.
  ISOBIT_DEVICE Waves<Floats> values(i32 row) const { return slopes(row, -1); }
  ISOBIT_DEVICE Waves<Floats> slopes(i32 row, int p) const {
    return {loadFloats(column(2 * p + 2) + row), loadFloats(column(2 * p + 3) + row)};
  }
  // One of 3 + 2·WAVES, which a caller may overwrite for the rows that it has read.
  ISOBIT_DEVICE f32* column(int c) const { return parts_ + c * CHUNK; }

 private:
  f32* parts_;
};

ISOBIT_HD inline Span<const Row> chunkOf(Span<const Row> rows, Index chunk) {
  return rows.slice(chunk * CHUNK, lesser<Index>(CHUNK, rows.size - chunk * CHUNK));
}

// Every sum is that of the product of two of these over the rows.
enum Column { ONE, ROW_GAIN, E_OBS, E_CALC, ROW_SLOPE };

// Replaces the factors of FLOATS rows from `first` with their columns. Those beyond the last row are zero.
template <bool SLOPES>
ISOBIT_DEVICE inline void writeColumns(const BodyFactors<SLOPES>& f, const Pose& pose, Span<const Row> rows,
                                       i32 first) {
  constexpr int COLUMNS = ROW_SLOPE + (SLOPES ? int(PARAMETERS) : 0);
  Floats columns[COLUMNS] = {};
  const auto live = floatsOf([&](i32 i) { return f32(first + i); }) < f32(rows.size);
  if (first < rows.size) {
    const auto field = [&](f32 Row::*member) {
      return floatsOf([&](i32 i) { return rows[lesser<Index>(first + i, rows.size - 1)].*member; });
    };
    const Floats eObs = field(&Row::eObs), weight = field(&Row::weight), variance = field(&Row::variance);
    const Floats decay = field(&Row::decay), sigmaA = pose.sigmaA(field(&Row::solvent), decay);
    const Floats explained = field(&Row::explained) + sigmaA * sigmaA, scale = sigmaA * field(&Row::norm);
    const Waves<Floats> own = scale * f.values(first);
    const Waves<Floats> model = Waves<Floats>{field(&Row::placedRe), field(&Row::placedIm)} + own;
    const Rice<Floats> rice(eObs, weight, model, variance - explained);
    columns[ONE] = 1.0f + Floats{}, columns[E_OBS] = eObs;
    columns[ROW_GAIN] = rice.value + weight * (logOf(variance) + eObs * eObs / variance);
    columns[E_CALC] = squareRoot(dot(model, model) / atLeast(explained, 1e-20f));
    if constexpr (SLOPES) {
      for (int p = 0; p < 6; ++p) columns[ROW_SLOPE + p] = scale * dot(rice.byModel, f.slopes(first, p));
      const Floats byLogSigmaA = dot(rice.byModel, own) - 2.0f * sigmaA * sigmaA * rice.byVariance;
      columns[ROW_SLOPE + int(STRENGTH)] = byLogSigmaA / atLeast(pose.strength, 1e-6f);
      columns[ROW_SLOPE + int(RMS_SQUARED)] = -decay * byLogSigmaA;
    }
  }
  for (int c = 0; c < COLUMNS; ++c) storeFloats(f.column(c) + first, live ? columns[c] : Floats{});
}

// For each pose, the first COUNT sums. Those of the slopes' products estimate the curvature (Berndt, Hall, Hall and
// Hausman, 1974).
template <int COUNT>
std::vector<f64> sumsOf(const Scene& scene, const MolecularTransform& transform, const std::vector<Pose>& hostPoses) {
  using Sums = Tuple<f32, COUNT>;
  const Buffer<Pose> poseBuffer(hostPoses);
  const Span<const Pose> poses = poseBuffer.span();
  const Index chunks = divideUp(scene.rows.size, CHUNK);
  const Buffer<Sums> partBuffer(i64(poses.size) * chunks);
  const Buffer<f64> totalBuffer(i64(poses.size) * COUNT);
  const auto parts = partBuffer.span();
  const auto totals = totalBuffer.span();
  forEachTeam(
      parts.size, BodyFactors<(COUNT > SLOPE)>::BYTES, ISOBIT_KERNEL(Team & team, Index item) {
        const Pose pose = poses[item / chunks];
        const auto rows = chunkOf(scene.rows, item % chunks);
        const BodyFactors<(COUNT > SLOPE)> f(team, scene, transform, pose, rows);
        team.forEach(CHUNK / FLOATS, [&](i32 group) { writeColumns(f, pose, rows, group * FLOATS); });
        const auto add = [&](int sum, int first, int second) {
          const f32 *const a = f.column(first), *const b = f.column(second);
          const f32 total = team.sum(CHUNK, [&](i32 i) { return a[i] * b[i]; });
          team.once([&] { parts[item][sum] = total; });
        };
        add(GAIN, ONE, ROW_GAIN), add(OBS, ONE, E_OBS), add(CALC, ONE, E_CALC);
        add(OBS_OBS, E_OBS, E_OBS), add(CALC_CALC, E_CALC, E_CALC), add(OBS_CALC, E_OBS, E_CALC);
        for (int p = 0; COUNT > SLOPE && p < PARAMETERS; ++p) {
          add(SLOPE + p, ONE, ROW_SLOPE + p);
          for (int q = 0; q <= p; ++q) add(PRODUCTS + packed(p, q), ROW_SLOPE + p, ROW_SLOPE + q);
        }
      });
  forEachTeam(
      totals.size, 0, ISOBIT_KERNEL(Team & team, Index s) {
        const f64 total =
            team.sum(i32(chunks), [&](i32 chunk) { return f64(parts[s / COUNT * chunks + chunk][s % COUNT]); });
        team.once([&] { totals[s] = total; });
      });
  return toHost(totals);
}

// The log-likelihood gain over Wilson's distribution, and the correlation of E_obs with E_calc.
void addScores(std::vector<f64>& scores, const f64* sums, f64 n) {
  const f64 spread = (n * sums[OBS_OBS] - square(sums[OBS])) * (n * sums[CALC_CALC] - square(sums[CALC]));
  scores.push_back(sums[GAIN]);
  scores.push_back(spread > 0 ? (n * sums[OBS_CALC] - sums[OBS] * sums[CALC]) / std::sqrt(spread) : 0);
}

// With no steps, only scores the poses. Each pose's outcome is the same whatever others come with it.
void refinePoses(const calls::StructureRefinePoses& call) {
  const Scene scene = Scene::from(call);
  const MolecularTransform transform = MolecularTransform::from(call);
  std::vector<Pose> trials = toHost(records<Pose>(call.poses())), poses = trials;
  const auto strength = call.strength, rms = call.rms;
  const Limits limits{call.radius,
                      call.longestStep,
                      {clamp(strength[0], 0.0, 2.0), square(clamp(rms[0], 0.0, 100.0))},
                      {clamp(strength[1], 0.0, 2.0), square(clamp(rms[1], 0.0, 100.0))}};
  const i64 steps = call.steps;
  const f64 tolerance = call.tolerance;
  std::vector<f64> scores;
  if (steps == 0) {
    const auto sums = sumsOf<SLOPE>(scene, transform, trials);
    for (std::size_t i = 0; i < poses.size(); ++i) addScores(scores, &sums[i * SLOPE], f64(scene.rows.size));
  } else {
    std::vector<Ascent> ascents(trials.size());
    for (i64 step = 0; step <= steps && !trials.empty(); ++step) {
      const auto sums = sumsOf<SUMS>(scene, transform, trials);
      std::vector<Pose> following;
      std::size_t t = 0;
      for (Ascent& ascent : ascents) {
        if (ascent.done) continue;
        step ? ascent.observe(trials[t], &sums[t * SUMS]) : ascent.start(trials[t], &sums[t * SUMS], limits);
        const Pose next = ascent.propose(limits, tolerance);
        if (!ascent.done) following.push_back(next);
        ++t;
      }
      trials = following;
    }
    for (std::size_t i = 0; i < poses.size(); ++i) {
      poses[i] = ascents[i].pose;
      addScores(scores, ascents[i].sums, f64(scene.rows.size));
    }
  }
  const auto refined = call.makeRefined(poses.size() * sizeof(Pose) / sizeof(f32));
  device::upload(refined.data, poses.data(), poses.size() * sizeof(Pose));
  call.setScores(scores);
}
ISOBIT_ENGINE(refinePoses);

// For each row, the real and imaginary parts of a posed body's σA·E, and σA².
void bodyFactors(const calls::StructureBodyFactors& call) {
  const Scene scene = Scene::from(call);
  const MolecularTransform transform = MolecularTransform::from(call);
  const auto pose = records<Pose>(call.pose(sizeof(Pose) / sizeof(f32)));
  const auto part = call.makePart(3 * i64(scene.rows.size));
  forEachTeam(
      divideUp(scene.rows.size, CHUNK), BodyFactors<false>::BYTES, ISOBIT_KERNEL(Team & team, Index chunk) {
        const auto rows = chunkOf(scene.rows, chunk);
        const BodyFactors<false> f(team, scene, transform, pose[0], rows);
        team.forEach(i32(rows.size), [&](i32 i) {
          const f32 sigmaA = pose[0].sigmaA(rows[i]);
          const Complex e = sigmaA * rows[i].norm * Complex{f.column(0)[i], f.column(1)[i]};
          f32* const to = &part[3 * (chunk * CHUNK + i)];
          to[0] = e.re, to[1] = e.im, to[2] = sigmaA * sigmaA;
        });
      });
}
ISOBIT_ENGINE(bodyFactors);

}  // namespace
}  // namespace isobit::structure::rigid
