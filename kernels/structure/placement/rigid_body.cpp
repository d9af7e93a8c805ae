// The likelihood of a rigid body's pose, its Jacobian, and the refinement of many poses at once.
#include "core/launch.hpp"
#include "structure/placement/likelihood.hpp"
#include "structure/solve.hpp"

namespace isobit::structure {
namespace {

// Turns about the body's own axes in radians, shifts in ångströms, the strength and rms².
enum Parameter { TURN = 0, SHIFT = 3, STRENGTH = 6, RMS_SQUARED, PARAMETERS };
enum Sum {
  GAIN,
  OBS,
  CALC,
  OBS_OBS,
  CALC_CALC,
  OBS_CALC,
  SLOPE,
  PRODUCTS = SLOPE + PARAMETERS,
  SUMS = PRODUCTS + packed(PARAMETERS, 0)
};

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

  ISOBIT_DEVICE Complex value(i32 row) const { return slope(row, -1); }
  ISOBIT_DEVICE Complex slope(i32 row, int p) const {
    return {parts_[(2 * p + 2) * CHUNK + row], parts_[(2 * p + 3) * CHUNK + row]};
  }

 private:
  f32* parts_;
};

ISOBIT_HD inline Span<const Row> chunkOf(Span<const Row> rows, Index chunk) {
  return rows.slice(chunk * CHUNK, lesser<Index>(CHUNK, rows.size - chunk * CHUNK));
}

// For each pose, the first COUNT sums. Those of the slopes' products estimate the curvature (Berndt, Hall, Hall and
// Hausman, 1974).
template <int COUNT>
std::vector<f64> sumsOf(const Scene& scene, const MolecularTransform& transform, const std::vector<Pose>& hostPoses) {
  using Sums = Tuple<f32, (COUNT + 3) / 4 * 4>;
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
        const Sums part = team.sum(i32(rows.size), [&](i32 i) {
          const Row& row = rows[i];
          const f32 sigmaA = pose.sigmaA(row), explained = row.explained + sigmaA * sigmaA;
          const Complex own = sigmaA * row.norm * f.value(i), model = row.placed() + own;
          const Rice rice(row, model, row.variance - explained);
          const f32 wilson = -row.weight * (math::logf(row.variance) + row.eObs * row.eObs / row.variance);
          const f32 eCalc = ::sqrtf(dot(model, model) / atLeast(explained, 1e-20f));
          Sums sums{{rice.value - wilson, row.eObs, eCalc, row.eObs * row.eObs, eCalc * eCalc, row.eObs * eCalc}};
          if constexpr (COUNT > SLOPE) {
            f32* const slopes = &sums[SLOPE];
            for (int p = 0; p < 6; ++p) slopes[p] = sigmaA * row.norm * dot(rice.byModel, f.slope(i, p));
            const f32 byLogSigmaA = dot(rice.byModel, own) - 2 * sigmaA * sigmaA * rice.byVariance;
            slopes[STRENGTH] = byLogSigmaA / atLeast(pose.strength, 1e-6f);
            slopes[RMS_SQUARED] = -row.decay * byLogSigmaA;
            for (int p = 0; p < PARAMETERS; ++p)
              for (int q = 0; q <= p; ++q) sums[PRODUCTS + packed(p, q)] = slopes[p] * slopes[q];
          }
          return sums;
        });
        team.once([&] { parts[item] = part; });
      });
  forEachTeam(
      totals.size, 0, ISOBIT_KERNEL(Team & team, Index s) {
        const f64 total =
            team.sum(i32(chunks), [&](i32 chunk) { return f64(parts[s / COUNT * chunks + chunk][s % COUNT]); });
        team.once([&] { totals[s] = total; });
      });
  return toHost(totals);
}

struct Limits {
  // The body's radius of gyration, which makes a turn a distance, and the longest step, in ångströms.
  f64 radius, longestStep;
  // Of the strength and rms². Equal limits hold a parameter where it starts.
  f64 low[2], high[2];
};

// A quasi-Newton ascent within a trust radius. The products of the slopes give the first curvature its shape.
class Ascent {
 public:
  Pose pose;
  f64 sums[SUMS];
  bool done = false;

  void start(const Pose& first, const f64* found, const Limits& limits) {
    pose = first, trust_ = limits.longestStep;
    memcpy(sums, found, sizeof sums);
    for (int p = 0; p < PARAMETERS; ++p)
      for (int q = 0; q < PARAMETERS; ++q) curvature_[p][q] = sums[PRODUCTS + packed(p, q)];
  }

  void observe(const Pose& trial, const f64* found) {
    f64 change[PARAMETERS], bent[PARAMETERS] = {}, seen = 0, expected = 0;
    for (int p = 0; p < PARAMETERS; ++p) {
      change[p] = free_[p] ? sums[SLOPE + p] - found[SLOPE + p] : 0;
      for (int q = 0; q < PARAMETERS; ++q) bent[p] += curvature_[p][q] * step_[q];
      seen += change[p] * step_[p], expected += bent[p] * step_[p];
    }
    if (expected > 0) {
      // The whole is first rescaled towards what the step met, and then given the BFGS update.
      const f64 ratio = clamp(seen / expected, 0.25, 8.0), scale = steps_++ ? std::sqrt(ratio) : ratio;
      const bool convex = seen > 0.1 * expected;
      for (int p = 0; p < PARAMETERS; ++p)
        for (int q = 0; q < PARAMETERS; ++q)
          curvature_[p][q] = scale * curvature_[p][q] +
                             (convex ? change[p] * change[q] / seen - scale * bent[p] * bent[q] / expected : 0);
    }
    if (found[GAIN] > sums[GAIN]) {
      pose = trial;
      memcpy(sums, found, sizeof sums);
    } else {
      trust_ = 0.4 * length_;
    }
  }

  // Sets `done` instead if the step would gain less than `tolerance`.
  Pose propose(const Limits& limits, f64 tolerance) {
    const f32 errors[2] = {pose.strength, pose.rmsSquared};
    const auto room = [&](int e, f64 towards) {
      return towards > 0 ? f32(limits.high[e]) - errors[e] : errors[e] - f32(limits.low[e]);
    };
    f64 unit[PARAMETERS];
    for (int p = 0; p < PARAMETERS; ++p) {
      const int e = p - STRENGTH;
      free_[p] = e < 0 || (limits.low[e] < limits.high[e] && room(e, sums[SLOPE + p]) > 0);
      unit[p] = p < SHIFT ? 0.8 * limits.radius : p == STRENGTH ? 4 : 1;
    }
    // A parameter at a limit is also held if the others would push it beyond.
    for (bool again = true; again && !done;) {
      again = false, done = !solveStep(unit);
      for (int e = 0; e < 2; ++e)
        if (free_[STRENGTH + e] && !(room(e, step_[STRENGTH + e]) > 0)) free_[STRENGTH + e] = false, again = true;
    }
    f64 squared = 0, gain = 0;
    for (int p = 0; p < PARAMETERS; ++p)
      squared += square(unit[p] * step_[p]), gain += 0.5 * step_[p] * sums[SLOPE + p];
    f64 share = lesser(1.0, trust_ / std::sqrt(squared));
    done = done || !(gain * share > tolerance && squared < 1e30);
    if (done) return pose;
    // A step stops just past the first limit that it meets, and is then cut back to it.
    for (int e = 0; e < 2; ++e)
      if (const f64 step = step_[STRENGTH + e]; step != 0)
        share = lesser(share, (room(e, step) + 1e-4) / greater(step, -step));
    length_ = share * std::sqrt(squared);
    for (f64& part : step_) part *= share;
    Pose trial = pose;
    f32* const moved[2] = {&trial.strength, &trial.rmsSquared};
    for (int e = 0; e < 2; ++e)
      if (free_[STRENGTH + e]) *moved[e] = f32(clamp(errors[e] + step_[STRENGTH + e], limits.low[e], limits.high[e]));
    // Cayley's form is a rotation for any step.
    const Vec3f g = 0.5f * Vec3f::at(step_ + TURN);
    const Mat3f skew{{0, -g.z, g.y}, {g.z, 0, -g.x}, {-g.y, g.x, 0}};
    trial.rotation = pose.rotation + 2 / (1 + dot(g, g)) * (pose.rotation * (skew + skew * skew));
    trial.centre = pose.centre + Vec3f::at(step_ + SHIFT);
    return trial;
  }

 private:
  bool solveStep(const f64* unit) {
    f64 normal[PARAMETERS][PARAMETERS], stiffness = 0;
    for (int p = 0; p < STRENGTH; ++p) stiffness += curvature_[p][p] / square(unit[p]);
    for (int p = 0; p < PARAMETERS; ++p) {
      for (int q = 0; q < PARAMETERS; ++q) normal[p][q] = free_[p] && free_[q] ? curvature_[p][q] : p == q;
      // Holds the body still along a polar axis.
      normal[p][p] += 1e-4 * stiffness * square(unit[p]) + 1e-20;
      step_[p] = free_[p] ? sums[SLOPE + p] : 0;
    }
    return solvePositive(PARAMETERS, normal, step_);
  }

  f64 curvature_[PARAMETERS][PARAMETERS], step_[PARAMETERS], trust_, length_;
  bool free_[PARAMETERS];
  int steps_ = 0;
};

// The log-likelihood gain over Wilson's distribution, and the correlation of E_obs with E_calc.
void addScores(std::vector<f64>& scores, const f64* sums, f64 n) {
  const f64 spread = (n * sums[OBS_OBS] - square(sums[OBS])) * (n * sums[CALC_CALC] - square(sums[CALC]));
  scores.push_back(sums[GAIN]);
  scores.push_back(spread > 0 ? (n * sums[OBS_CALC] - sums[OBS] * sums[CALC]) / std::sqrt(spread) : 0);
}

// With no steps, only scores the poses. Each pose's outcome is the same whatever others come with it.
void refinePoses(Call& call) {
  const Scene scene = Scene::from(call);
  const MolecularTransform transform = MolecularTransform::from(call);
  std::vector<Pose> trials = toHost(records<Pose>(call.input<f32>("poses"))), poses = trials;
  const auto strength = call["strength"].tuple<2>(), rms = call["rms"].tuple<2>();
  const Limits limits{call["radius"].number(1e-3, 1e4),
                      call["longestStep"].number(0, 100),
                      {clamp(strength[0], 0.0, 2.0), square(clamp(rms[0], 0.0, 100.0))},
                      {clamp(strength[1], 0.0, 2.0), square(clamp(rms[1], 0.0, 100.0))}};
  const i64 steps = call["steps"].integer(0, 1000);
  const f64 tolerance = call["tolerance"].number(0, 1e9);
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
  const auto refined = call.output<f32>("refined", poses.size() * sizeof(Pose) / sizeof(f32));
  device::upload(refined.data, poses.data(), poses.size() * sizeof(Pose));
  call.result("scores", scores);
}
ISOBIT_ENGINE("structure.refinePoses", refinePoses);

// For each row, the real and imaginary parts of a posed body's σA·E, and σA².
void bodyFactors(Call& call) {
  const Scene scene = Scene::from(call);
  const MolecularTransform transform = MolecularTransform::from(call);
  const auto pose = records<Pose>(call.input<f32>("pose", sizeof(Pose) / sizeof(f32)));
  const auto part = call.output<f32>("part", 3 * i64(scene.rows.size));
  forEachTeam(
      divideUp(scene.rows.size, CHUNK), BodyFactors<false>::BYTES, ISOBIT_KERNEL(Team & team, Index chunk) {
        const auto rows = chunkOf(scene.rows, chunk);
        const BodyFactors<false> f(team, scene, transform, pose[0], rows);
        team.forEach(i32(rows.size), [&](i32 i) {
          const f32 sigmaA = pose[0].sigmaA(rows[i]);
          const Complex e = sigmaA * rows[i].norm * f.value(i);
          f32* const to = &part[3 * (chunk * CHUNK + i)];
          to[0] = e.re, to[1] = e.im, to[2] = sigmaA * sigmaA;
        });
      });
}
ISOBIT_ENGINE("structure.bodyFactors", bodyFactors);

}  // namespace
}  // namespace isobit::structure
