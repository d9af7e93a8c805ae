// The likelihood of normalised amplitudes, given the bodies already placed and one more (Read, Acta Cryst. D57, 1373,
// 2001). ts/structure/placement/target.ts makes the rows.
#pragma once

#include "calls/structure/placement.hpp"
#include "structure/bessel.hpp"
#include "structure/placement/transform.hpp"

namespace isobit::structure {

struct Row {
  f32 h, k, l, eObs;
  // 1, or ½ for a centric reflection.
  f32 weight;
  // The variance of E_obs with no model, and the part of it that the placed bodies explain.
  f32 variance, explained;
  // The body's σA is strength·solvent·exp(−decay·rms²), and `norm` makes an E of its structure factor.
  f32 solvent, decay, norm;
  // The sum of σA·E over the placed bodies.
  f32 placedRe, placedIm;

  ISOBIT_HD Miller index() const {
    const auto whole = [](f32 x) { return i32(clamp(x, -16384.0f, 16384.0f)); };
    return {whole(h), whole(k), whole(l)};
  }
};

// A body's place, x′ = rotation·x + centre, and how well it is thought to model what is there.
struct Pose {
  Mat3f rotation;
  Vec3f centre;
  f32 strength, rmsSquared;

  template <class T>
  ISOBIT_HD T sigmaA(T solvent, T decay) const {
    return strength * solvent * twoTo(atMost(-LOG2_E * decay * rmsSquared, 0.0f));
  }
  ISOBIT_HD f32 sigmaA(const Row& row) const { return sigmaA(row.solvent, row.decay); }
};

template <class Record>
Span<const Record> records(Span<const f32> words) {
  constexpr Index SIZE = sizeof(Record) / sizeof(f32);
  require(words.size % SIZE == 0, "an array does not hold whole records");
  return {reinterpret_cast<const Record*>(words.data), words.size / SIZE};
}

// exp(2πi·turns), to 1e-5.
template <class T>
ISOBIT_INLINE Waves<T> phasor(T turns) {
  // A quarter of the angle, doubled twice.
  const T x = f32(PI / 2) * (turns - nearestWhole(turns)), x2 = x * x;
  const T s = x * (1.0f + x2 * (-1.0f / 6 + x2 * (1.0f / 120 - x2 * (1.0f / 5040))));
  const T c = 1.0f + x2 * (-0.5f + x2 * (1.0f / 24 + x2 * (-1.0f / 720 + x2 * (1.0f / 40320))));
  const Waves<T> half{c * c - s * s, 2.0f * s * c};
  return half * half;
}

// For f32 or Floats. `eObs` and `weight` are those of a Row.
template <class T>
struct Rice {
  // The log-likelihood, less terms in E_obs alone, and its derivatives by the model's E and by the variance.
  T value, byVariance;
  Waves<T> byModel;

  ISOBIT_INLINE Rice(T eObs, T weight, Waves<T> model, T variance) {
    const T inverse = 1.0f / atLeast(variance, 0.02f), squared = dot(model, model), amplitude = squareRoot(squared);
    const T x = atLeast(2.0f * weight * eObs * amplitude * inverse, 0.0f), both = eObs * eObs + squared;
    const Bessel<T> b = bessel(x, weight < 1.0f);
    value = weight * (logOf(inverse) - both * inverse) + b.log;
    byVariance =
        variance > 0.02f ? weight * inverse * ((both - 2.0f * b.ratio * eObs * amplitude) * inverse - 1.0f) : T{};
    byModel = 2.0f * weight * inverse * (b.ratio * eObs / atLeast(amplitude, 1e-12f) - 1.0f) * model;
  }
};

// Of the bodies already placed.
ISOBIT_HD inline Rice<f32> riceOf(const Row& row) {
  return {row.eObs, row.weight, {row.placedRe, row.placedIm}, row.variance - row.explained};
}

// What the placement engines share.
struct Scene {
  Symmetry symmetry;
  // From Miller indices to the scattering vector.
  Mat3f reciprocal;
  Span<const Row> rows;

  static Scene from(const calls::Scene& call) {
    return {Symmetry::from(call.symmetry), Mat3f::at(call.reciprocal.values), records<Row>(call.rows())};
  }
};

}  // namespace isobit::structure
