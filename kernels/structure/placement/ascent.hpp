// The steps that raise one pose's likelihood, taken on the host from the sums that rigid_body.cpp makes.
#pragma once

#include "structure/placement/likelihood.hpp"
#include "structure/solve.hpp"

namespace isobit::structure::rigid {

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

struct Limits {
  // The body's radius of gyration, which makes a turn a distance, and the longest step, in ångströms.
  f64 radius, longestStep;
  // Of the strength and rms². Equal limits hold a parameter where it starts.
  f64 low[2], high[2];
};

// Quasi-Newton steps within a trust radius, for N parameters from FIRST. The products of the slopes give the first
// curvature its shape. `unit` makes a distance of each parameter.
template <int FIRST, int N>
class Block {
 public:
  f64 step[N];

  void start(const f64* sums, Tuple<f64, N> unit, f64 trust) {
    unit_ = unit, trust_ = longest_ = trust;
    for (int p = 0; p < N; ++p)
      for (int q = 0; q < N; ++q) curvature_[p][q] = sums[PRODUCTS + packed(FIRST + p, FIRST + q)];
  }

  // Sets `step`, which goes no further than `room(p, direction)`, and gives the gain that it expects.
  template <class Room>
  f64 propose(const f64* sums, Room room) {
    const f64* const slopes = sums + SLOPE + FIRST;
    for (int p = 0; p < N; ++p) free_[p] = room(p, slopes[p]) > 0;
    // A parameter at a limit is also held if the others would push it beyond.
    for (bool again = true; again;) {
      again = false;
      if (!solve(slopes)) return stay();
      for (int p = 0; p < N; ++p)
        if (free_[p] && !(room(p, step[p]) > 0)) free_[p] = false, again = true;
    }
    f64 squared = 0, gain = 0;
    for (int p = 0; p < N; ++p) squared += square(unit_[p] * step[p]), gain += 0.5 * step[p] * slopes[p];
    if (!(squared > 0 && squared < 1e30)) return stay();
    const f64 trusted = lesser(1.0, trust_ / std::sqrt(squared));
    // A step stops just past the first limit that it meets, and the caller cuts it back.
    f64 share = trusted;
    for (int p = 0; p < N; ++p)
      if (step[p] != 0) share = lesser(share, (room(p, step[p]) + 1e-4) / greater(step[p], -step[p]));
    for (f64& part : step) part *= share;
    length_ = share * std::sqrt(squared);
    return gain * trusted;
  }

  void observe(const f64* before, const f64* after) {
    f64 change[N], bent[N] = {}, seen = 0, expected = 0;
    for (int p = 0; p < N; ++p) {
      change[p] = free_[p] ? before[SLOPE + FIRST + p] - after[SLOPE + FIRST + p] : 0;
      for (int q = 0; q < N; ++q) bent[p] += curvature_[p][q] * step[q];
      seen += change[p] * step[p], expected += bent[p] * step[p];
    }
    if (!(expected > 0)) return;
    // The whole is first rescaled towards what the step met, and then given the BFGS update.
    const f64 ratio = clamp(seen / expected, 0.25, 8.0), scale = steps_++ ? std::sqrt(ratio) : ratio;
    const bool convex = seen > 0.1 * expected;
    for (int p = 0; p < N; ++p)
      for (int q = 0; q < N; ++q)
        curvature_[p][q] = scale * curvature_[p][q] +
                           (convex ? change[p] * change[q] / seen - scale * bent[p] * bent[q] / expected : 0);
    trust_ = after[GAIN] > before[GAIN] ? lesser(2 * trust_, longest_) : 0.4 * length_;
  }

 private:
  f64 stay() {
    for (f64& part : step) part = 0;
    return 0;
  }

  bool solve(const f64* slopes) {
    f64 normal[N][N], stiffness = 0;
    for (int p = 0; p < N; ++p) stiffness += curvature_[p][p] / square(unit_[p]);
    for (int p = 0; p < N; ++p) {
      for (int q = 0; q < N; ++q) normal[p][q] = free_[p] && free_[q] ? curvature_[p][q] : p == q;
      // Holds a body still along a polar axis.
      normal[p][p] += 1e-4 * stiffness * square(unit_[p]) + 1e-20;
      step[p] = free_[p] ? slopes[p] : 0;
    }
    return solvePositive(N, normal, step);
  }

  Tuple<f64, N> unit_;
  f64 curvature_[N][N], trust_, longest_, length_;
  bool free_[N];
  int steps_ = 0;
};

// The pose and its errors move at once but learn their curvatures apart: errors that start far from their best would
// otherwise drag the pose along.
class Ascent {
 public:
  Pose pose;
  f64 sums[SUMS];
  bool done = false;

  void start(const Pose& first, const f64* found, const Limits& limits) {
    pose = first;
    memcpy(sums, found, sizeof sums);
    const f64 arm = 0.8 * limits.radius;
    place_.start(sums, {arm, arm, arm, 1, 1, 1}, limits.longestStep);
    errors_.start(sums, {4, 1}, 0.8);
  }

  void observe(const Pose& trial, const f64* found) {
    place_.observe(sums, found), errors_.observe(sums, found);
    if (!(found[GAIN] > sums[GAIN])) return;
    pose = trial;
    memcpy(sums, found, sizeof sums);
  }

  // Sets `done` instead if the step would gain less than `tolerance`.
  Pose propose(const Limits& limits, f64 tolerance) {
    Pose trial = pose;
    f32* const errors[2] = {&trial.strength, &trial.rmsSquared};
    const auto room = [&](int e, f64 towards) -> f64 {
      if (!(limits.low[e] < limits.high[e])) return 0;
      return towards > 0 ? f32(limits.high[e]) - *errors[e] : *errors[e] - f32(limits.low[e]);
    };
    done = !(place_.propose(sums, [](int, f64) { return 1e30; }) + errors_.propose(sums, room) > tolerance);
    if (done) return pose;
    for (int e = 0; e < 2; ++e)
      if (errors_.step[e] != 0) *errors[e] = f32(clamp(*errors[e] + errors_.step[e], limits.low[e], limits.high[e]));
    // Cayley's form is a rotation for any step.
    const Vec3f g = 0.5f * Vec3f::at(place_.step + TURN);
    const Mat3f skew{{0, -g.z, g.y}, {g.z, 0, -g.x}, {-g.y, g.x, 0}};
    trial.rotation = pose.rotation + 2 / (1 + dot(g, g)) * (pose.rotation * (skew + skew * skew));
    trial.centre = pose.centre + Vec3f::at(place_.step + SHIFT);
    return trial;
  }

 private:
  Block<TURN, STRENGTH> place_;
  Block<STRENGTH, 2> errors_;
};

}  // namespace isobit::structure::rigid
