// A HistFactory model (Cranmer et al., 2012, CERN-OPEN-2012-016) and its likelihood, for one team. Float64 throughout.
// A bin expects the sum of its samples' cells. A cell is scale × bin factors × (nominal + shape variations).
#pragma once
#include "core/math.hpp"
#include "core/team.hpp"

namespace isobit::fitting {

// A sample's cells are padded with zeros to whole quads, which are two SIMD vectors each.
constexpr i32 QUAD = 4;
using Quad = Tuple<f64, QUAD>;

ISOBIT_HD constexpr i32 paddedToQuads(i32 count) { return (count + QUAD - 1) / QUAD * QUAD; }

// The order in which a sample lists its modifiers.
enum ModifierKind : i32 { FACTOR, NORMSYS, HISTOSYS, BIN_FACTORS };

// ln(hi), ln(lo), and the polynomial's coefficients from the first power to the sixth.
constexpr i32 NORMSYS_COEFFICIENTS = 8;

struct Sample {
  i32 firstBin, bins, firstCell;
  // Its modifiers: those that scale it, those that vary its shape, and those with a factor for each bin.
  i32 firstScale, firstShape, firstBinFactors, end;
};

struct Modifier {
  i32 sample, kind;
  // Of BIN_FACTORS, that of the sample's first bin. The others follow it.
  i32 parameter;
  // Of HISTOSYS: the odd part of the variation in each cell, and then the even part.
  i32 firstCoefficient;
};

struct Range {
  i32 first, end;
};

// Lists of places, end to end.
struct Lists {
  Span<const i32> starts, items;
};

struct BinnedModel {
  Span<const Sample> samples;
  Span<const Modifier> modifiers;
  Span<const Range> samplesOfBin;
  Span<const i32> sampleOfQuad;
  Lists modifiersOfParameter;
  // A constrained parameter that acts on one bin alone is local to it. The others are shared.
  Lists localsOfBin;
  Span<const i32> binOfLocal;  // −1 for a shared parameter
  Span<const i32> shared;
  Span<const f64> nominal, coefficients;
  // A parameter's constraint is Gaussian with this sigma, or Poisson about tau times its value. Without one, both are
  // 0.
  Span<const f64> sigma, tau;

  ISOBIT_HD i32 bins() const { return i32(samplesOfBin.size); }
  ISOBIT_HD i32 parameters() const { return i32(sigma.size); }
  // A data set has each bin's count, and then each parameter's auxiliary measurement.
  ISOBIT_HD i32 measurements() const { return bins() + parameters(); }
};

// Hands out a team's working memory. Without a start, it only adds up the sizes.
struct Arena {
  f64* start = nullptr;
  i64 used = 0;

  ISOBIT_HD f64* take(i64 count) {
    f64* const taken = start ? start + used : nullptr;
    used += (count + QUAD - 1) / QUAD * QUAD;
    return taken;
  }
};

// −ln of a count's probability, less its value where the mean equals the count. As in pyhf, an empty bin may expect
// less than nothing, which keeps the likelihood smooth.
ISOBIT_HD inline f64 poissonMisfit(f64 count, f64 mean) {
  if (count == 0) return mean;
  if (!(mean > 0)) return math::detail::infinity();
  const f64 excess = count - mean;
  return count * (count + count < mean ? math::log(count / mean) : math::log1p(excess / mean)) - excess;
}

ISOBIT_HD inline f64 poissonSlope(f64 count, f64 mean) { return count == 0 ? 1 : 1 - count / mean; }

struct ValueAndSlope {
  f64 value, slope;
};

// HistFactory's interpolation code 4: exponential beyond ±1, and a polynomial within that joins it smoothly.
ISOBIT_HD inline ValueAndSlope normsysAt(const f64* coefficients, f64 alpha) {
  if (alpha >= 1 || alpha <= -1) {
    const f64 rate = alpha > 0 ? coefficients[0] : -coefficients[1];
    const f64 value = math::exp(rate * alpha);
    return {value, rate * value};
  }
  f64 value = 0, slope = 0;
  for (i32 power = 6; power >= 1; --power) {
    value = value * alpha + coefficients[1 + power];
    slope = slope * alpha + power * coefficients[1 + power];
  }
  return {1 + value * alpha, slope};
}

// The factor of a shape variation's even part: |alpha|, rounded off within ±1 as in interpolation code 4p.
ISOBIT_HD inline ValueAndSlope bendAt(f64 alpha) {
  if (alpha > 1) return {alpha, 1};
  if (alpha < -1) return {-alpha, -1};
  const f64 z = alpha * alpha;
  return {z * (15 + z * (3 * z - 10)) / 8, alpha * (30 + z * (18 * z - 40)) / 8};
}

// Half the deviance of one data set. `gradient` and `eachSlope` are at the values that `evaluate` was last given.
struct BinnedLikelihood {
  const BinnedModel& model;
  f64 *bend, *bendSlope;               // by parameter
  f64 *factor, *scaleSlope, *share;    // by modifier
  f64 *scale, *scalePull;              // by sample
  f64 *shape, *binFactor, *shapePull;  // by cell
  f64 *rate, *pull;                    // by bin
  const f64* data = nullptr;

  ISOBIT_HD BinnedLikelihood(const BinnedModel& of, Arena& arena) : model(of) {
    bend = arena.take(of.parameters());
    bendSlope = arena.take(of.parameters());
    factor = arena.take(of.modifiers.size);
    scaleSlope = arena.take(of.modifiers.size);
    share = arena.take(of.modifiers.size);
    scale = arena.take(of.samples.size);
    scalePull = arena.take(of.samples.size);
    shape = arena.take(of.nominal.size);
    binFactor = arena.take(of.nominal.size);
    shapePull = arena.take(of.nominal.size);
    rate = arena.take(of.bins());
    pull = arena.take(of.bins());
  }

  // Infinite where a bin with events expects none.
  ISOBIT_DEVICE f64 evaluate(const Team& team, const f64* values) const {
    fillScales(team, values);
    fillCells(team, values);
    const f64 ofBins = team.sum(model.bins(), [&](i32 bin) -> f64 {
      const Range samples = model.samplesOfBin[bin];
      f64 sum = 0;
      for (i32 s = samples.first; s < samples.end; ++s) sum += content(s, bin - model.samples[s].firstBin);
      rate[bin] = sum;
      pull[bin] = poissonSlope(data[bin], sum);
      return poissonMisfit(data[bin], sum);
    });
    const f64* const auxiliary = data + model.bins();
    return ofBins + team.sum(model.parameters(), [&](i32 p) -> f64 {
      if (model.sigma[p] > 0) return square((values[p] - auxiliary[p]) / model.sigma[p]) / 2;
      return model.tau[p] > 0 ? poissonMisfit(auxiliary[p], model.tau[p] * values[p]) : 0.0;
    });
  }

  ISOBIT_DEVICE void gradient(const Team& team, const f64* values, f64* slopes) const {
    team.forEach(i32(model.samples.size), [&](i32 s) {
      const Sample sample = model.samples[s];
      f64 sum = 0;
      for (i32 i = 0; i < paddedToQuads(sample.bins); ++i) {
        const i32 cell = sample.firstCell + i;
        const f64 pulled = i < sample.bins ? pull[sample.firstBin + i] * binFactor[cell] : 0.0;
        shapePull[cell] = pulled * scale[s];
        sum += pulled * shape[cell];
      }
      scalePull[s] = sum;
    });
    team.forEach(i32(model.modifiers.size), [&](i32 m) {
      const Modifier modifier = model.modifiers[m];
      if (modifier.kind == HISTOSYS) share[m] = shapeShare(modifier);
      if (modifier.kind < HISTOSYS) share[m] = scaleSlope[m] * scalePull[modifier.sample];
    });
    team.forEach(model.parameters(), [&](i32 p) {
      f64 sum = constraintSlope(p, values[p]);
      const Lists& uses = model.modifiersOfParameter;
      for (i32 use = uses.starts[p]; use < uses.starts[p + 1]; ++use) {
        const i32 m = uses.items[use];
        const Modifier modifier = model.modifiers[m];
        if (modifier.kind != BIN_FACTORS) {
          sum += share[m];
          continue;
        }
        const i32 i = p - modifier.parameter;
        sum += pull[model.samples[modifier.sample].firstBin + i] * binFactorSlope(m, i, values);
      }
      slopes[p] = sum;
    });
  }

  // add(bin, slope) for each term of the derivatives of the bins' rates by one parameter.
  template <class Add>
  ISOBIT_DEVICE void eachSlope(i32 p, const f64* values, Add add) const {
    const Lists& uses = model.modifiersOfParameter;
    for (i32 use = uses.starts[p]; use < uses.starts[p + 1]; ++use) {
      const i32 m = uses.items[use];
      const Modifier modifier = model.modifiers[m];
      const Sample sample = model.samples[modifier.sample];
      const f64* const factors = binFactor + sample.firstCell;
      if (modifier.kind == BIN_FACTORS) {
        const i32 i = p - modifier.parameter;
        add(sample.firstBin + i, binFactorSlope(m, i, values));
      } else if (modifier.kind == HISTOSYS) {
        const f64* const odd = model.coefficients.data + modifier.firstCoefficient;
        const f64* const even = odd + paddedToQuads(sample.bins);
        const f64 size = scale[modifier.sample], bent = bendSlope[p];
        for (i32 i = 0; i < sample.bins; ++i) add(sample.firstBin + i, size * factors[i] * (odd[i] + bent * even[i]));
      } else {
        const f64 slope = scaleSlope[m];
        for (i32 i = 0; i < sample.bins; ++i)
          add(sample.firstBin + i, slope * factors[i] * shape[sample.firstCell + i]);
      }
    }
  }

  // What sample s expects in its bin i.
  ISOBIT_DEVICE f64 content(i32 s, i32 i) const {
    const i32 cell = model.samples[s].firstCell + i;
    return scale[s] * binFactor[cell] * shape[cell];
  }

  ISOBIT_DEVICE void fillScales(const Team& team, const f64* values) const {
    team.forEach(i32(model.modifiers.size), [&](i32 m) {
      const Modifier modifier = model.modifiers[m];
      if (modifier.kind > NORMSYS) return;
      ValueAndSlope own{values[modifier.parameter], 1};
      if (modifier.kind == NORMSYS) own = normsysAt(model.coefficients.data + modifier.firstCoefficient, own.value);
      factor[m] = own.value;
      scaleSlope[m] = own.slope;
    });
    // The products before and after each factor give its slope without a division, as a factor may be 0.
    team.forEach(i32(model.samples.size), [&](i32 s) {
      const Sample sample = model.samples[s];
      f64 before = 1, after = 1;
      for (i32 m = sample.firstScale; m < sample.firstShape; ++m) {
        scaleSlope[m] *= before;
        before *= factor[m];
      }
      for (i32 m = sample.firstShape - 1; m >= sample.firstScale; --m) {
        scaleSlope[m] *= after;
        after *= factor[m];
      }
      scale[s] = before;
    });
  }

  ISOBIT_DEVICE void fillCells(const Team& team, const f64* values) const {
    team.forEach(model.parameters(), [&](i32 p) {
      const ValueAndSlope bent = bendAt(values[p]);
      bend[p] = bent.value;
      bendSlope[p] = bent.slope;
    });
    team.forEach(i32(model.sampleOfQuad.size), [&](i32 quad) {
      const Sample sample = model.samples[model.sampleOfQuad[quad]];
      const i32 cell = quad * QUAD, first = cell - sample.firstCell, cells = paddedToQuads(sample.bins);
      Quad varied;
      for (i32 k = 0; k < QUAD; ++k) varied[k] = model.nominal[cell + k];
      for (i32 m = sample.firstShape; m < sample.firstBinFactors; ++m) {
        const Modifier modifier = model.modifiers[m];
        const f64* const odd = model.coefficients.data + modifier.firstCoefficient + first;
        const f64 alpha = values[modifier.parameter], bent = bend[modifier.parameter];
        for (i32 k = 0; k < QUAD; ++k) varied[k] += alpha * odd[k] + bent * odd[cells + k];
      }
      for (i32 k = 0; k < QUAD; ++k) shape[cell + k] = varied[k];
      for (i32 k = 0; k < QUAD; ++k) {
        f64 product = 1;
        if (first + k < sample.bins)
          for (i32 m = sample.firstBinFactors; m < sample.end; ++m)
            product *= values[model.modifiers[m].parameter + first + k];
        binFactor[cell + k] = product;
      }
    });
  }

  // A shape variation's part of the gradient.
  ISOBIT_DEVICE f64 shapeShare(const Modifier& modifier) const {
    const Sample sample = model.samples[modifier.sample];
    const i32 cells = paddedToQuads(sample.bins);
    const f64* const odd = model.coefficients.data + modifier.firstCoefficient;
    const f64* const pulls = shapePull + sample.firstCell;
    const f64 bent = bendSlope[modifier.parameter];
    Quad sums{};
    for (i32 i = 0; i < cells; i += QUAD)
      for (i32 k = 0; k < QUAD; ++k) sums[k] += pulls[i + k] * (odd[i + k] + bent * odd[cells + i + k]);
    return (sums[0] + sums[2]) + (sums[1] + sums[3]);
  }

  // The derivative of a sample's bin i by the factor that modifier m gives it.
  ISOBIT_DEVICE f64 binFactorSlope(i32 m, i32 i, const f64* values) const {
    const i32 s = model.modifiers[m].sample;
    const Sample sample = model.samples[s];
    f64 product = scale[s] * shape[sample.firstCell + i];
    for (i32 other = sample.firstBinFactors; other < sample.end; ++other)
      if (other != m) product *= values[model.modifiers[other].parameter + i];
    return product;
  }

  ISOBIT_DEVICE f64 constraintSlope(i32 p, f64 value) const {
    const f64 measured = data[model.bins() + p];
    if (model.sigma[p] > 0) return (value - measured) / square(model.sigma[p]);
    return model.tau[p] > 0 ? model.tau[p] * poissonSlope(measured, model.tau[p] * value) : 0.0;
  }
};

}  // namespace isobit::fitting
