// What share of a reflection's whole intensity a still records. Float32.
//
// It is the crystal's scale times the density of the lattice point at the Ewald sphere, which takes the place of the
// Lorentz factor. With e for the point's distance from the sphere, the density has two parts:
//   the core, (1 + a·e²/2σ²)^(−1/a) / σ, a Gaussian for a = 0 and a Lorentzian for a = 1;
//   the halo of diffuse scattering around it, which grows with 1/d² and falls as 1/√(e² + w²).
// σ² is the sum of a constant, from the size of the mosaic blocks; a part in 1/d², from their spread and the beam's
// divergence; and a part in 1/d⁴, from the bandwidth and from strain.
#pragma once

#include "calls/diffraction/merging/stills.hpp"
#include "core/primitives.hpp"
#include "core/vec3.hpp"

namespace isobit::diffraction {

// Widths and heights are refined as logarithms. ts/diffraction/merging/stills/terms.ts has the same order.
enum StillTerm : i32 {
  SCALE,
  B_FACTOR,
  // What errors of the orientation and the cell add to e: seven polynomials of the point's place across the beam.
  EXCITATION,
  BLOCK_WIDTH = EXCITATION + 7,
  MOSAIC_WIDTH,
  BAND_WIDTH,
  // Two each, for the cosine and the sine of twice the angle around the beam.
  MOSAIC_ANISOTROPY,
  HALO_ANISOTROPY = MOSAIC_ANISOTROPY + 2,
  TAILS = HALO_ANISOTROPY + 2,
  HALO_HEIGHT,
  HALO_WIDTH,
  HALO_GROWTH,
  TERMS
};
static_assert(TERMS == calls::STILL_TERMS);

struct CrystalRecord {
  f32 terms[TERMS];
  // Multiplies the variance of its model. At 0 the crystal is left out.
  f32 roughness;
  f32 wavelength;
  // Takes Miller indices to a frame in which the beam runs along −z.
  Mat3f orientation;
};
static_assert(sizeof(CrystalRecord) == calls::STILL_FIELDS * sizeof(f32));

// An observation is `share` times the whole intensity I, with a variance of `variance` times I² besides that of
// counting.
struct Share {
  f32 share, variance;
  f32 length;      // 1/d
  f32 partiality;  // the density over its peak
};

// From the equivalents on other stills: the expected whole intensity and its variance. `level` is from all of them.
struct Expectation {
  f32 mean, variance, level;
};

template <class Record, class Word>
Span<Record> asRecords(Span<Word> words) {
  constexpr Index size = sizeof(Record) / sizeof(Word);
  require(words.size % size == 0, "an array does not hold whole records");
  return {reinterpret_cast<Record*>(words.data), words.size / size};
}

struct StillRows {
  Span<const f32> intensity, sigma;
  Span<const i32> first;

  explicit StillRows(const calls::StillRows& call)
      : intensity(call.intensity()), sigma(call.sigma(intensity.size)), first(call.first()) {
    requireOffsets(first, intensity.size, "the stills' reflections are not in order");
  }
  ISOBIT_HD Index crystals() const { return first.size - 1; }
};

struct WilsonShells {
  Span<const f32> means;
  f32 width;

  explicit WilsonShells(const calls::StillWilson& call)
      : means(call.wilson(calls::WILSON_SHELLS)), width(f32(call.shellWidth)) {}
  ISOBIT_HD i32 shellOf(f32 length) const { return i32(clamp(length / width, 0.0f, calls::WILSON_SHELLS - 1.0f)); }
  ISOBIT_HD f32 operator()(f32 length) const { return means[shellOf(length)]; }
};

ISOBIT_HD inline f32 boundedExp(f32 x) { return math::expf(clamp(x, -25.0f, 25.0f)); }

// One crystal's model, with what does not depend on the reflection worked out.
class RockingCurve {
 public:
  struct Units {
    f32 length, width;
    Tuple<f32, calls::VARIANCE_PARTS> variances;
  };

  struct Value {
    Share share;
    // The parts of `share.variance`, in the places that they have in `Units::variances`.
    Tuple<f32, calls::VARIANCE_PARTS> parts;
  };

  ISOBIT_HD RockingCurve(const CrystalRecord& crystal, const Units& units)
      : crystal_(crystal),
        units_(units),
        widths_{boundedExp(2 * crystal.terms[BLOCK_WIDTH]), boundedExp(2 * crystal.terms[MOSAIC_WIDTH]),
                boundedExp(2 * crystal.terms[BAND_WIDTH])},
        tails_(greater(1 / (1 + boundedExp(-crystal.terms[TAILS])), LEAST_TAILS)),
        haloWidth_(boundedExp(2 * crystal.terms[HALO_WIDTH])) {}

  // With SLOPES, also writes the share's derivative by each term.
  template <bool SLOPES>
  ISOBIT_INLINE Value at(const i32* hkl, f32* slopes) const {
    const f32* const terms = crystal_.terms;
    const Vec3f p = crystal_.orientation * Vec3f::at(hkl);
    const f32 squared = dot(p, p), x = p.x / units_.length, y = p.y / units_.length;
    const f32 q = squared / square(units_.length) + 1e-9f;
    const f32 polynomials[7] = {x, y, q, x * x - y * y, 2 * x * y, x * q, y * q};
    f32 e = (crystal_.wavelength * squared / 2 - p.z) / units_.width;
    for (int i = 0; i < 7; ++i) e += terms[EXCITATION + i] * polynomials[i];

    const f32 cosine = polynomials[3] / q, sine = polynomials[4] / q, logQ = math::logf(q);
    const f32 anisotropy = terms[MOSAIC_ANISOTROPY] * cosine + terms[MOSAIC_ANISOTROPY + 1] * sine;
    const Vec3f widths{widths_.x, widths_.y * q * boundedExp(2 * anisotropy), widths_.z * q * q};
    const f32 variance = widths.x + widths.y + widths.z, width = std::sqrt(variance), lag2 = e * e / variance;
    const f32 base = 1 + tails_ * lag2 / 2, logCore = -math::logf(base) / tails_;

    const f32 decay = (square(units_.length) - squared) / 2, logScale = terms[SCALE] + terms[B_FACTOR] * decay;
    const f32 peak = boundedExp(logScale) / width, core = peak * boundedExp(logCore);
    const f32 haloHeight = boundedExp(logScale + terms[HALO_HEIGHT] + terms[HALO_GROWTH] * logQ +
                                      terms[HALO_ANISOTROPY] * cosine + terms[HALO_ANISOTROPY + 1] * sine);
    const f32 w2 = haloWidth_ * variance, inverse = 1 / (e * e + w2), halo = haloHeight * std::sqrt(inverse);
    const f32 share = core + halo, byExcitation = -e * (core / (base * variance) + halo * inverse);

    if constexpr (SLOPES) {
      const f32 byHaloWidth = -halo * w2 * inverse, byWidth = (core * (lag2 / base - 1) + byHaloWidth) / variance;
      slopes[SCALE] = share;
      slopes[B_FACTOR] = share * decay;
      for (int i = 0; i < 7; ++i) slopes[EXCITATION + i] = byExcitation * polynomials[i];
      (byWidth * widths).store(slopes + BLOCK_WIDTH);
      slopes[MOSAIC_ANISOTROPY] = byWidth * widths.y * cosine;
      slopes[MOSAIC_ANISOTROPY + 1] = byWidth * widths.y * sine;
      slopes[HALO_ANISOTROPY] = halo * cosine;
      slopes[HALO_ANISOTROPY + 1] = halo * sine;
      slopes[TAILS] = -core * (logCore + lag2 / (2 * base)) * (1 - tails_);
      slopes[HALO_HEIGHT] = halo;
      slopes[HALO_WIDTH] = byHaloWidth;
      slopes[HALO_GROWTH] = halo * logQ;
    }
    const f32 factor = crystal_.roughness;
    const Tuple<f32, calls::VARIANCE_PARTS> parts{0, factor * units_.variances[1] * core * share,
                                                  factor * units_.variances[2] * halo * share,
                                                  factor * units_.variances[3] * square(byExcitation) * variance};
    const f32 partiality = share / (peak + haloHeight / std::sqrt(w2));
    return {{factor > 0 ? share : 0, parts[1] + parts[2] + parts[3], std::sqrt(squared), partiality}, parts};
  }

 private:
  // Below this, float32 cannot tell the core from a Gaussian.
  static constexpr f32 LEAST_TAILS = 0.002f;

  const CrystalRecord& crystal_;
  Units units_;
  Vec3f widths_;
  f32 tails_, haloWidth_;
};

}  // namespace isobit::diffraction
