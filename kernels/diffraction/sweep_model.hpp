// The geometry of a sweep and its crystal, in the imgCIF frame: millimetres, 1/Å and radians.
// ts/diffraction/sweep-model.ts makes its parameters.
#pragma once

#include "diffraction/detector.hpp"

namespace isobit::diffraction {

struct Instrument {
  Vec3 s0;  // along the beam, of length 1/λ
  Vec3 polarisationAxis;
  f64 polarisationFraction;
  Detector detector;

  explicit Instrument(const HeldDetector& held)
      : s0(vectorOf(held.model().s0)),
        polarisationAxis(vectorOf(held.model().polarisationAxis)),
        polarisationFraction(held.model().polarisationFraction),
        detector(held.view()) {}

  // The diffracted wave vector of a spot.
  ISOBIT_HD Vec3 rayTo(Pixel spot) const { return norm(s0) * detector.panelAt(spot).directionTo(spot); }

  ISOBIT_HD f64 polarisation(Vec3 direction) const {
    const Vec3 across = unit(cross(s0, polarisationAxis));
    return 1 - polarisationFraction * square(dot(direction, polarisationAxis)) -
           (1 - polarisationFraction) * square(dot(direction, across));
  }
};

struct SweepModel : Instrument {
  Vec3 axis;
  f64 start, step;
  i32 frames;
  // Matrices whose columns are a*, b* and c* at φ = 0, evenly spaced from the sweep's start to its end.
  Span<const f64> knots;

  SweepModel(const calls::SweepModel& call, const HeldDetector& held)
      : Instrument(held),
        axis(vectorOf(call.model.axis)),
        start(call.model.start),
        step(call.model.step),
        frames(i32(call.model.frames)),
        knots(call.knots()) {
    require(knots.size >= 9 && knots.size % 9 == 0, "the knots are not 3×3 matrices");
  }

  // z is in frames from the start of the sweep.
  ISOBIT_HD f64 angle(f64 z) const { return start + z * step; }

  ISOBIT_HD Mat3 orientation(f64 z) const {
    const i32 spans = i32(knots.size / 9) - 1;
    if (spans == 0) return Mat3::at(knots.data);
    const f64 t = clamp(z / frames, 0.0, 1.0) * spans;
    const i32 k = lesser(i32(t), spans - 1);
    return (1 - (t - k)) * Mat3::at(&knots[9 * k]) + (t - k) * Mat3::at(&knots[9 * k + 9]);
  }

  // The turn about the axis that brings p onto the Ewald sphere, to first order.
  ISOBIT_HD f64 turnToSphere(Vec3 p) const { return -(dot(p, p) / 2 + dot(s0, p)) / dot(s0, cross(axis, p)); }

  // The angle from φ at which a lattice point diffracts, by Newton's method: for spots, which are seen near it.
  // Each step is bounded, so a point that never diffracts gives a large angle and not an infinite one.
  ISOBIT_HD f64 settle(Vec3 atZero, f64 phi, Vec3& p) const {
    f64 turned = 0;
    p = Rotation(axis, phi)(atZero);
    for (int i = 0; i < 2; ++i) {
      const f64 turn = clamp(turnToSphere(p), -0.1, 0.1);
      turned += turn;
      p = Rotation::slight(axis, turn)(p);
    }
    return turned;
  }
};

}  // namespace isobit::diffraction
