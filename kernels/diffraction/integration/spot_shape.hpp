// A spot's own frame on the detector: u across its resolution ring and v along it, both in standard deviations.
#pragma once

#include "calls/diffraction/integration.hpp"
#include "diffraction/sweep_model.hpp"

namespace isobit::diffraction {

constexpr i32 SHELLS = calls::SHELLS, SECTORS = calls::SECTORS;
// The least and the largest standard deviation of a spot, in pixels.
constexpr f32 MIN_SPOT_SIGMA = 0.3f, MAX_SPOT_SIGMA = 4.5f;

struct SpotShape {
  f32 radialX, radialY;        // the unit vector away from the beam
  f32 sigmaU, sigmaV;          // pixels
  f32 length, lengthPerPixel;  // 1/d here, and its slope
  i32 region;                  // shell·SECTORS + sector

  ISOBIT_HD f32 u(f32 dx, f32 dy) const { return dx * (radialX / sigmaU) + dy * (radialY / sigmaU); }
  ISOBIT_HD f32 v(f32 dx, f32 dy) const { return dy * (radialX / sigmaV) - dx * (radialY / sigmaV); }
  // The half-sides of the box around one standard deviation.
  ISOBIT_HD f32 reachX() const { return std::sqrt(square(sigmaU * radialX) + square(sigmaV * radialY)); }
  ISOBIT_HD f32 reachY() const { return std::sqrt(square(sigmaU * radialY) + square(sigmaV * radialX)); }
};

// Sizes are given in the middle of shells that are equally wide in 1/d, and interpolated.
struct SpotSizes {
  Vec3f beam;
  f32 waveNumber, maxLength;
  Tuple<f32, SHELLS> across, along;

  SpotSizes(const Instrument& instrument, const calls::SpotSizes& sizes)
      : beam(narrow(unit(instrument.s0))),
        waveNumber(f32(norm(instrument.s0))),
        maxLength(f32(sizes.maxLength)),
        across(tupleOf<f32>(sizes.across)),
        along(tupleOf<f32>(sizes.along)) {
    for (int i = 0; i < SHELLS; ++i) {
      across[i] = clamp(across[i], MIN_SPOT_SIGMA, MAX_SPOT_SIGMA);
      along[i] = clamp(along[i], MIN_SPOT_SIGMA, MAX_SPOT_SIGMA);
    }
  }

  f32 largest() const {
    f32 sigma = 0;
    for (int i = 0; i < SHELLS; ++i) sigma = greater(sigma, greater(across[i], along[i]));
    return sigma;
  }

  ISOBIT_HD SpotShape at(const Panel& panel, f32 x, f32 y) const {
    const Vec3f fast = narrow(panel.fast), slow = narrow(panel.slow);
    const Vec3f place = narrow(panel.origin) + x * fast + y * slow;
    const f32 distance = norm(place);
    const Vec3f direction = (1 / distance) * place, p = direction - beam, outward = p - dot(p, direction) * direction;
    const f32 gx = dot(outward, fast), gy = dot(outward, slow), slope = std::sqrt(gx * gx + gy * gy);
    SpotShape shape;
    const bool defined = slope > 1e-12f && slope < 1e12f;
    shape.radialX = defined ? gx / slope : 1;
    shape.radialY = defined ? gy / slope : 0;
    shape.length = waveNumber * norm(p);
    shape.lengthPerPixel = defined ? waveNumber * slope / (distance * norm(p)) : 0;
    const f32 shell = clamp(shape.length / maxLength * SHELLS, 0.0f, SHELLS - 0.25f),
              between = clamp(shell - 0.5f, 0.0f, SHELLS - 1.0f);
    const i32 below = lesser(i32(between), SHELLS - 2);
    shape.sigmaU = across[below] + (between - f32(below)) * (across[below + 1] - across[below]);
    shape.sigmaV = along[below] + (between - f32(below)) * (along[below + 1] - along[below]);
    shape.region = i32(shell) * SECTORS + (gx < 0) + 2 * (gy < 0) + 4 * (std::fabs(gx) < std::fabs(gy));
    return shape;
  }

 private:
  ISOBIT_HD static Vec3f narrow(Vec3 v) { return {f32(v.x), f32(v.y), f32(v.z)}; }
};

}  // namespace isobit::diffraction
