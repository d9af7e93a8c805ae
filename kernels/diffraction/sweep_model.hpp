// The geometry of a sweep and its crystal, in the imgCIF frame: millimetres, 1/Å and radians.
// ts/diffraction/sweep-model.ts makes its parameters.
#pragma once

#include "calls/diffraction.hpp"
#include "core/vec3.hpp"

namespace isobit::diffraction {

inline Vec3 vectorOf(const Tuple<f64, 3>& given) { return Vec3::at(given.values); }

struct Pixel {
  f64 x, y;
};

struct Instrument {
  Vec3 s0;                  // along the beam, of length 1/λ
  Vec3 origin, fast, slow;  // the last two are one pixel long
  Vec3 normal;
  Mat3 toDetector;  // takes a ray to (x·w, y·w, w)
  f64 thickness, attenuation;
  Vec3 polarisationAxis;
  f64 polarisationFraction;
  i32 width, height;

  explicit Instrument(const calls::SweepGeometry& model)
      : s0(vectorOf(model.s0)),
        origin(vectorOf(model.origin)),
        fast(vectorOf(model.fast)),
        slow(vectorOf(model.slow)),
        normal(unit(cross(fast, slow))),
        toDetector(inverse(transpose(Mat3{fast, slow, origin}))),
        thickness(model.thickness),
        attenuation(model.attenuation),
        polarisationAxis(vectorOf(model.polarisationAxis)),
        polarisationFraction(model.polarisationFraction),
        width(i32(model.width)),
        height(i32(model.height)) {}

  ISOBIT_HD bool hasDepth() const { return thickness * attenuation > 1e-6; }
  ISOBIT_HD f64 pathInSensor(Vec3 direction) const {
    return thickness / greater(std::fabs(dot(direction, normal)), 1e-3);
  }

  // The share of photons that the sensor stops.
  ISOBIT_HD f64 efficiency(Vec3 direction) const {
    return hasDepth() ? -math::expm1(-attenuation * pathInSensor(direction)) : 1;
  }

  // How far a spot lies from where its ray enters the sensor: the mean depth of the photons that are stopped.
  ISOBIT_HD Pixel parallax(Vec3 direction) const {
    if (!hasDepth()) return {0, 0};
    const f64 path = pathInSensor(direction);
    const f64 depth = 1 / attenuation - path / math::expm1(lesser(attenuation * path, 100.0));
    return {depth * dot(direction, fast) / dot(fast, fast), depth * dot(direction, slow) / dot(slow, slow)};
  }

  // False if the ray leaves away from the detector's plane.
  ISOBIT_HD bool project(Vec3 ray, Pixel& pixel) const {
    const Vec3 w = toDetector * ray;
    const Pixel shift = parallax(unit(ray));
    pixel = {w.x / w.z + shift.x, w.y / w.z + shift.y};
    return w.z > 0;
  }

  // The pixels that a spot moves for a small change of its ray.
  ISOBIT_HD Pixel shift(Vec3 ray, Vec3 change) const {
    const Vec3 w = toDetector * ray, dw = toDetector * change;
    return {(dw.x - dw.z * w.x / w.z) / w.z, (dw.y - dw.z * w.y / w.z) / w.z};
  }

  // The diffracted wave vector of a spot.
  ISOBIT_HD Vec3 rayTo(Pixel pixel) const {
    const Pixel shift = parallax(unit(origin + pixel.x * fast + pixel.y * slow));
    return norm(s0) * unit(origin + (pixel.x - shift.x) * fast + (pixel.y - shift.y) * slow);
  }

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

  explicit SweepModel(const calls::SweepModel& call)
      : Instrument(call.model),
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
