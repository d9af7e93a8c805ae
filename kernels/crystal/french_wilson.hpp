// Amplitudes from intensities (French and Wilson, Acta Cryst. A34, 517, 1978), in float32. Merging calls it from an
// engine, and the readers of merged files, which have no backend, through wasm/gemmi/amplitudes.cpp.
#pragma once

#include "core/math.hpp"
#include "core/portable.hpp"

namespace isobit::french_wilson {

// An intensity more than this many σ below zero is no measurement of a positive one.
constexpr f32 MOST_NEGATIVE = 4;

struct Moments {
  f32 mean, deviation;
};

// The posterior of u = √(J/σ) is exp(−(u² − h)²/2), times u for an acentric reflection. The midpoint rule covers all
// of it that is above e⁻¹⁸ of its peak. Four interleaved sums let the loop run in SIMD lanes.
ISOBIT_HD inline Moments posterior(f32 h, bool centric) {
  constexpr i32 POINTS = 64, LANES = 4;
  // Far above zero the posterior is nearly normal, and two terms of its expansion do.
  if (h > 30) return {::sqrtf(h) * (1 - (centric ? 0.375f : 0.125f) / (h * h)), 0.5f / ::sqrtf(h)};
  const f32 low = ::sqrtf(greater(h - 6, 0.0f)), high = ::sqrtf(h > 0 ? h + 6 : 36 / (::sqrtf(h * h + 36) - h));
  const f32 step = (high - low) / POINTS, centre = (low + high) / 2;
  const f32 below = lesser(h, 0.0f), peak = greater(h, 0.0f), slope = centric ? 0 : 1;
  f32 sums[3][LANES] = {};
  for (i32 first = 0; first < POINTS; first += LANES) {
    for (i32 lane = 0; lane < LANES; ++lane) {
      const f32 offset = (f32(first + lane) - (POINTS - 1) / 2.0f) * step, u = centre + offset, t = u * u - peak;
      const f32 density = math::expf(t * (below - 0.5f * t)) * (slope * u + (1 - slope));
      sums[0][lane] += density;
      sums[1][lane] += density * offset;
      sums[2][lane] += density * offset * offset;
    }
  }
  const auto total = [&](int i) { return (sums[i][0] + sums[i][1]) + (sums[i][2] + sums[i][3]); };
  const f32 mean = total(1) / total(0);
  return {centre + mean, ::sqrtf(total(2) / total(0) - mean * mean)};
}

// The amplitude and its σ. `expected` is the mean intensity at the reflection's resolution, times its ε. Both are NaN
// where the intensity has no σ, or is too negative.
ISOBIT_HD inline Moments amplitudeOf(Moments intensity, f32 expected, bool centric) {
  const f32 sigma = intensity.deviation;
  if (!(sigma > 0 && intensity.mean >= -MOST_NEGATIVE * sigma)) {
    const f32 none = bitCast<f32>(0x7fc00000u);
    return {none, none};
  }
  const f32 prior = expected * (centric ? 2.0f : 1.0f);
  const Moments root = posterior(intensity.mean / sigma - sigma / prior, centric);
  return {root.mean * ::sqrtf(sigma), root.deviation * ::sqrtf(sigma)};
}

}  // namespace isobit::french_wilson
