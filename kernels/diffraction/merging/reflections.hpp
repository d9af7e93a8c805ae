// Observations sorted into runs of equivalents, and the two models that act on them: scales and errors.
// The arithmetic per observation is float32; the merged intensities are summed in float64.
#pragma once

#include "calls/diffraction/merging.hpp"
#include "core/math.hpp"
#include "core/primitives.hpp"
#include "crystal/symmetry.hpp"
#include "diffraction/merging/tally.hpp"

namespace isobit::merging {

// Exactly one 32-byte memory sector, so that neither a gather nor a thread that walks its own run wastes any.
struct alignas(16) Observation {
  f32 intensity, sigma;
  // The frame, counted through all sweeps, above 8 bits of ISYM.
  u32 frameAndIsym;
  // Cells of the absorption surface and of the modulation surface.
  u16 direction, pixel;
  // Pixels, and frames from the start of the sweep.
  f32 x, y, z;
  // In the table that it came from.
  i32 row;

  ISOBIT_HD u32 isym() const { return frameAndIsym & 255; }
};

struct Unique {
  Miller index;
  f32 inverseDSquared;
  u8 epsilon, centric, absent, unused;
};

// In the order of MERGED in ts/diffraction/merging/engines.ts. NaN stands for what was not measured.
struct Merged {
  f32 h, k, l, inverseDSquared, epsilon, centric, absent;
  f32 intensity, sigma, plus, plusSigma, minus, minusSigma, plusCount, minusCount;
  // ΣI and Σ|I − ⟨I⟩|, for the R factors; then the same within the mates, with R_meas's factor.
  f32 sum, deviation, mateSum, mateDeviation;
  // Σ(I − ⟨I⟩)²/σ² about the means that the error model used, and its degrees of freedom.
  f32 chiSquared, freedom;
  // The means of two random halves, and their anomalous differences.
  f32 half[2], halfDifference[2];
};

constexpr i32 DIRECTION_SIDE = calls::DIRECTION_SIDE, DIRECTION_CELLS = DIRECTION_SIDE * DIRECTION_SIDE;
constexpr i32 PIXEL_SIDE = calls::PIXEL_SIDE, PIXEL_CELLS = PIXEL_SIDE * PIXEL_SIDE;

// Why an observation is left out, if it is.
enum Rejection : u8 { ACCEPTED, DISCORDANT, BEYOND_WILSON, ON_BAD_FRAME, FADED, REJECTION_KINDS };

// The uses of one seed.
enum Purpose : u32 { SAMPLE = 0x6d00, HALVES, FREE_SET };

// Identifies a reflection to the random number generator.
ISOBIT_HD inline u64 itemOf(const Miller& m) { return u64(u16(m.h)) << 32 | u64(u16(m.k)) << 16 | u16(m.l); }

// Records travel as arrays of words.
template <class Record, class Word>
Span<Record> recordsOf(Span<Word> words) {
  constexpr Index size = sizeof(Record) / sizeof(Word);
  require(words.size % size == 0, "an array does not hold whole records");
  return {reinterpret_cast<Record*>(words.data), words.size / size};
}

// The length of an array of four-byte elements that holds `count` records.
template <class Record>
constexpr i64 wordsFor(i64 count) {
  return count * i64(sizeof(Record) / 4);
}

// A position that the client gave, made safe to follow.
ISOBIT_HD inline Index within(u32 position, Index size) { return Index(lesser(position, u32(size - 1))); }

ISOBIT_HD inline f32 absolute(f32 x) { return x < 0 ? -x : x; }
ISOBIT_HD inline f32 missing() { return bitCast<f32>(0x7fc00000u); }
ISOBIT_HD inline bool isFinite(f32 x) { return absolute(x) <= 0x1.fffffep127f; }
ISOBIT_HD inline f32 storable(f32 x) { return isFinite(x) ? x : missing(); }

// Normalised intensities are capped, so that no single reflection decides a correlation.
ISOBIT_HD inline f32 capped(f32 normalised) { return clamp(normalised, -4.0f, 8.0f); }

// Shell's sort, in place. Runs are short, and the keys are all different.
ISOBIT_HD inline void sortRun(u64* keys, Index count) {
  Index gap = 1;
  while (gap < count / 9) gap = 3 * gap + 1;
  for (; gap > 0; gap /= 3) {
    for (Index i = gap; i < count; ++i) {
      const u64 key = keys[i];
      Index j = i;
      for (; j >= gap && keys[j - gap] > key; j -= gap) keys[j] = keys[j - gap];
      keys[j] = key;
    }
  }
}

// ln G = k[frame] − B[frame]·(1/d² − pivot)/2 + absorption[direction] + modulation[pixel], for an observed
// intensity G times the true one. `terms` holds each frame's k, each frame's B and then the surfaces.
struct ScaleModel {
  Span<const f32> terms;
  // For each frame, where its absorption and its modulation surface start in `terms`; 0 for none.
  Span<const i32> surfaces;
  Index frames;
  f32 pivot;

  ISOBIT_HD Index frameOf(const Observation& o) const { return within(o.frameAndIsym >> 8, frames); }
  ISOBIT_HD f32 decayFactor(const Unique& unique) const { return -0.5f * (unique.inverseDSquared - pivot); }

  // visit(position in `terms`, its factor in ln G)
  template <class Visit>
  ISOBIT_DEVICE void eachTerm(const Observation& o, f32 decay, Visit visit) const {
    const Index frame = frameOf(o);
    visit(frame, 1.0f);
    visit(frames + frame, decay);
    if (const u32 start = surfaces[2 * frame]) visit(within(start + o.direction, terms.size), 1.0f);
    if (const u32 start = surfaces[2 * frame + 1]) visit(within(start + o.pixel, terms.size), 1.0f);
  }
};

// σ′² = a²(σ² + cI + b²I²) before scaling, where I is the intensity expected from the equivalents.
struct ErrorModel {
  f32 a, b, c;

  // On the common scale: `factor` is 1/G, and `level` is already scaled.
  ISOBIT_HD f32 linearPart(f32 factor, f32 level) const { return a * a * c * factor * greater(level, 0.0f); }
  ISOBIT_HD f32 proportionalPart(f32 level) const { return square(a * b * level); }
  ISOBIT_HD f32 variance(f32 sigma, f32 factor, f32 level) const {
    return square(a * sigma * factor) + linearPart(factor, level) + proportionalPart(level);
  }
};

// The mean of I/ε at even steps of 1/d², from 0.
struct WilsonCurve {
  Span<const f32> means;
  f32 step;

  explicit WilsonCurve(const calls::WilsonCurve& call) : means(call.wilson()), step(f32(call.wilsonStep)) {
    require(means.size >= 2, "the Wilson curve needs two points");
  }

  ISOBIT_HD f32 expected(f32 inverseDSquared, f32 epsilon) const {
    const f32 position = clamp(inverseDSquared / step, 0.0f, f32(means.size - 1));
    const Index below = lesser(Index(position), means.size - 2);
    return epsilon * (means[below] + (means[below + 1] - means[below]) * (position - f32(below)));
  }
  ISOBIT_HD f32 expected(const Unique& unique) const { return expected(unique.inverseDSquared, f32(unique.epsilon)); }
};

// An observation on the common scale.
struct Scaled {
  f32 value, variance;
};

template <class Real>
struct WeightedMean {
  Real weight = 0, sum = 0;
  i32 count = 0;

  ISOBIT_HD void add(Scaled x) {
    const Real w = 1 / x.variance;
    weight += w;
    sum += w * x.value;
    ++count;
  }
  ISOBIT_HD Real mean() const { return sum / weight; }
};

// What every pass over the observations starts from.
struct Reflections {
  Span<const Observation> observations;
  Span<const Unique> uniques;
  // Unique u owns observations first[u] to first[u + 1] − 1, in order of ISYM and then of row.
  Span<const i32> first;
  Span<const u8> rejections;
  // 1/G of each observation.
  Span<const f32> factors;
  ScaleModel model;
  ErrorModel errors;

  // visit(position of each accepted observation of u)
  template <class Visit>
  ISOBIT_DEVICE void eachAccepted(Index u, Visit visit) const {
    for (Index i = first[u], end = first[u + 1]; i < end; ++i)
      if (rejections[i] == ACCEPTED) visit(i);
  }

  ISOBIT_HD f32 value(Index i) const { return observations[i].intensity * factors[i]; }
  ISOBIT_HD Scaled scaled(Index i, f32 level) const {
    return {value(i), errors.variance(observations[i].sigma, factors[i], level)};
  }
  // 0 for I(+) and for all of a centric reflection, 1 for I(−).
  ISOBIT_HD i32 mateOf(Index u, Index i) const { return uniques[u].centric ? 0 : ~observations[i].isym() & 1; }

  // The mean with each observation standing in for its own expected intensity.
  ISOBIT_DEVICE WeightedMean<f32> roughMean(Index u) const {
    WeightedMean<f32> mean;
    eachAccepted(u, [&](Index i) { mean.add(scaled(i, value(i))); });
    return mean;
  }

  // The intensity at which the error model is taken. Being common to the run, it does not favour low observations.
  ISOBIT_DEVICE f32 levelOf(Index u) const {
    const WeightedMean<f32> mean = roughMean(u);
    return mean.count ? mean.mean() : 0;
  }
};

// Checks a call's reflections and models, and works out the scales, which it owns.
class ScaledReflections {
 public:
  explicit ScaledReflections(const calls::ScaledReflections& call);
  const Reflections& view() const { return view_; }

  // Works out the scales again, from other values for all the terms.
  void rescale(const std::vector<f32>& terms);

 private:
  Buffer<f32> factors_, terms_{0};
  Reflections view_;
};

// χ² = Σw(I − G⟨I⟩)² with ⟨I⟩ at its best value. The tally has, for each term of the model, −½ ∂χ²/∂term and, if asked,
// the diagonal of the normal matrix; then χ² and its degrees of freedom. The weights do not depend on G.
// Reflections beyond the 1/d² of `signalLimit` are left out.
void sumScales(Reflections set, f32 signalLimit, bool withCurvature, Span<i64> sums);

}  // namespace isobit::merging
