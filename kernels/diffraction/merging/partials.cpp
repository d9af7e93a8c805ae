// From partials to fulls: rocking curves, the scale of each frame, and the sums. ts/diffraction/integrated.ts
// describes the two tables.
#include "calls/diffraction/merging.hpp"
#include "core/lanes.hpp"
#include "diffraction/gaussian.hpp"
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

enum PartialFlag : u8 { SUMMED = 1, FITTED = 2, OVERLOADED = 4 };

struct RockingSweep {
  // The step and the spread in radians, the radius of a lattice point in 1/Å.
  f32 firstFrame, frames, step, spread, radius;
};

// Corrections to the prediction near a frame, and its flux times its scale: 0 leaves the frame out.
struct FrameState {
  f32 shift, widening, scale;
};

// The part of a rocking curve that is on a frame, and its derivatives by the curve's centre and by the log of its
// width.
struct Slice {
  f32 partiality;
  Tuple<f32, 2> slopes;
};

// One reflection's passage through the Ewald sphere, in frames.
struct Passage {
  Index firstFrame, frames, nearestFrame;
  f32 centre, width;
  // The measurement to use: the profile fit, if every partial that has a sum has one.
  u8 method;
  bool overloaded;

  ISOBIT_INLINE Slice slice(i32 frame) const {
    const f32 low = (f32(frame) - centre) / width, high = low + 1 / width;
    const auto from = diffraction::Gaussian::at(low), to = diffraction::Gaussian::at(high);
    return {to.below - from.below, {{(from.density - to.density) / width, low * from.density - high * to.density}}};
  }
  ISOBIT_HD Index throughSweeps(i32 frame) const { return firstFrame + within(frame, frames); }
};

struct Partials {
  Span<const f32> zeta, d, position, correction, sum, sumVariance, fit, fitVariance;
  Span<const i32> sweep, first, frame;
  Span<const u8> flags;
  Span<const RockingSweep> sweeps;
  Span<const FrameState> states;
  f32 leastZeta;
  bool preferFit;

  explicit Partials(const calls::PartialReflections& call) {
    zeta = call.zeta();
    flags = call.flags();
    d = call.d(zeta.size);
    position = call.position(3 * i64(zeta.size));
    correction = call.correction(zeta.size);
    sweep = call.sweep(zeta.size);
    first = call.firstPartial(i64(zeta.size) + 1);
    frame = call.frame(flags.size);
    sum = call.sum(flags.size);
    sumVariance = call.sumVariance(flags.size);
    fit = call.fit(flags.size);
    fitVariance = call.fitVariance(flags.size);
    sweeps = recordsOf<const RockingSweep>(call.sweeps());
    states = recordsOf<const FrameState>(call.states());
    leastZeta = f32(call.leastZeta);
    preferFit = call.preferFit;
    require(sweeps.size > 0 && states.size > 0, "there are no sweeps or no frames");
    requireOffsets(first, flags.size, "the partials are not in order");
  }

  ISOBIT_HD Passage passage(Index r) const {
    const RockingSweep& s = sweeps[within(sweep[r], sweeps.size)];
    Passage p{};
    p.firstFrame = Index(clamp(s.firstFrame, 0.0f, f32(states.size - 1)));
    p.frames = Index(clamp(s.frames, 1.0f, f32(states.size - p.firstFrame)));
    p.nearestFrame = p.firstFrame + Index(clamp(position[3 * r + 2], 0.0f, f32(p.frames - 1)));
    p.centre = position[3 * r + 2] + states[p.nearestFrame].shift;
    const f32 angle = states[p.nearestFrame].widening * ::sqrtf(square(s.spread) + square(s.radius * d[r]));
    p.width = clamp(angle / absolute(zeta[r] * s.step), 1e-3f, 1e6f);
    f32 summed = 0, fitted = 0;
    for (Index j = first[r]; j < first[r + 1]; ++j) {
      p.overloaded |= (flags[j] & OVERLOADED) != 0;
      summed += (flags[j] & SUMMED) != 0;
      fitted += (flags[j] & FITTED) != 0;
    }
    p.method = fitted > 0 && preferFit && fitted >= summed ? FITTED : SUMMED;
    return p;
  }

  ISOBIT_HD bool isUsable(Index r, const Passage& p) const { return !p.overloaded && absolute(zeta[r]) >= leastZeta; }

  // visit(frame in the sweep, counts and their variance, the frame's scale, its slice of the curve)
  template <class Visit>
  ISOBIT_DEVICE void eachMeasured(Index r, const Passage& p, u8 method, Visit visit) const {
    for (Index start = first[r], end = first[r + 1]; start < end; start += LANES) {
      f32 partiality[LANES], byShift[LANES], byWidth[LANES];
      // The last lanes may read the array's padding.
      forEachLane([&, own = p, frames = &frame[start]](int lane) {
        const Slice slice = own.slice(frames[lane]);
        partiality[lane] = slice.partiality;
        byShift[lane] = slice.slopes[0];
        byWidth[lane] = slice.slopes[1];
      });
      for (Index j = start; j < lesser<Index>(start + LANES, end); ++j) {
        const f32 scale = states[p.throughSweeps(frame[j])].scale;
        if (!(flags[j] & method && scale > 0)) continue;
        const Scaled measured = method == FITTED ? Scaled{fit[j], fitVariance[j]} : Scaled{sum[j], sumVariance[j]};
        visit(frame[j], measured, scale, Slice{partiality[j - start], {{byShift[j - start], byWidth[j - start]}}});
      }
    }
  }

  struct Total {
    f32 counts = 0, variance = 0, fraction = 0, exposure = 0;
    // The derivatives of `fraction`.
    Tuple<f32, 2> slopes{};
    // The largest part of `exposure` on one frame.
    f32 peak = 0;
  };

  ISOBIT_DEVICE Total total(Index r, const Passage& p, u8 method) const {
    Total t;
    eachMeasured(r, p, method, [&](i32, Scaled x, f32 scale, Slice slice) {
      t = {t.counts + x.value,
           t.variance + x.variance,
           t.fraction + slice.partiality,
           t.exposure + slice.partiality * scale,
           t.slopes + slice.slopes,
           greater(t.peak, slice.partiality * scale)};
    });
    return t;
  }

  // The counts of `plain`, from a fit of the rocking curve to the partials. A frame with little of a weak reflection
  // adds only its background's noise, and so counts for little. The weights even out near the peak and for strong
  // reflections, whose plain sum loses nothing and does not depend on the curve's shape.
  ISOBIT_DEVICE Total alongCurve(Index r, const Passage& p, Total plain) const {
    constexpr f32 EVENING_BY_SIGNAL = 0.15f;  // For each unit of (I/σ)².
    if (first[r + 1] - first[r] < 2 || !(plain.variance > 0 && plain.peak > 0)) return plain;
    const f32 evening = 1 + EVENING_BY_SIGNAL * square(greater(plain.counts, 0.0f)) / plain.variance;
    f32 counts = 0, variance = 0, exposure = 0;
    eachMeasured(r, p, FITTED, [&](i32, Scaled x, f32 scale, Slice slice) {
      const f32 own = slice.partiality * scale, weight = own * (1 + evening) / (plain.peak + own * evening);
      counts += weight * x.value;
      variance += square(weight) * x.variance;
      exposure += weight * own;
    });
    const f32 toPlain = plain.exposure / exposure;
    plain.counts = counts * toPlain;
    plain.variance = variance * square(toPlain);
    return plain;
  }
};

// How strong reflections share their counts among frames, against the model. For each frame: the gradient and the
// curvature of that misfit by the shift, and by the logarithm of the width.
void rockingSums(const calls::MergingRockingSums& call) {
  const Partials data(call);
  tallyOver(
      data.zeta.size, call.makeTally(4 * i64(data.states.size)), ISOBIT_KERNEL(Index r, Tally tally) {
        const Passage p = data.passage(r);
        if (!data.isUsable(r, p)) return;
        const Partials::Total total = data.total(r, p, p.method);
        if (!(total.counts > 0 && square(total.counts) > 100 * total.variance && total.fraction > 0.9f)) return;
        Tuple<f32, 4> sums{};
        data.eachMeasured(r, p, p.method, [&](i32, Scaled x, f32 scale, Slice slice) {
          const f32 share = slice.partiality * scale / total.exposure, residual = x.value / total.counts - share;
          const f32 variance = total.variance / square(total.counts) * (share + 0.05f) + square(0.02f);
          const f32 weight = 1 / (variance + square(residual) / 9);  // Cauchy's, at three deviations.
          for (int i = 0; i < 2; ++i) {
            // The shares are of what was recorded, which moves too.
            const f32 derivative = slice.slopes[i] * scale / total.exposure - share * total.slopes[i] / total.fraction;
            sums[2 * i] += weight * derivative * residual;
            sums[2 * i + 1] += weight * derivative * derivative;
          }
        });
        for (int i = 0; i < 4; ++i) tally.add(4 * p.nearestFrame + i, sums[i]);
      });
}
ISOBIT_ENGINE(rockingSums);

// Each partial against its share of the intensity that the equivalents give. For each frame, and for even and odd
// reflections apart: Σw·observed·expected and Σw·expected², whose ratio is the frame's remaining scale.
void partialScaleSums(const calls::MergingPartialScaleSums& call) {
  const Partials data(call);
  const auto expected = call.expected(data.zeta.size);
  tallyOver(
      data.zeta.size, call.makeTally(4 * i64(data.states.size)), ISOBIT_KERNEL(Index r, Tally tally) {
        if (!(expected[r] > 0)) return;
        const Passage p = data.passage(r);
        const f32 counts = expected[r] / data.correction[r];
        data.eachMeasured(r, p, p.method, [&](i32 frame, Scaled x, f32 scale, Slice slice) {
          const f32 partiality = slice.partiality, model = counts * scale * partiality;
          // The noise is the whole reflection's, so that a low partial does not weigh more. Small shares are the least
          // sure.
          const f32 variance =
              greater(x.variance, model) + square(counts * scale) * (square(0.03f * partiality) + square(0.02f));
          const Index at = 4 * p.throughSweeps(frame) + 2 * (r & 1);
          tally.add(at, clamp(x.value, -4 * counts * scale, 4 * counts * scale) * model / variance);
          tally.add(at + 1, model * model / variance);
        });
      });
}
ISOBIT_ENGINE(partialScaleSums);

// In the order of COMBINE_COUNTS in ts/diffraction/merging/engines.ts.
enum Outcome { COMBINED, OVERLOAD, NEAR_AXIS, TOO_PARTIAL, OUTCOMES };

// A full from each reflection's partials, with a σ of 0 where there is none. `extras` has the recorded fraction, the
// correction, and the summed intensity and its σ.
void combine(const calls::MergingCombine& call) {
  const Partials data(call);
  const f32 leastFraction = f32(call.leastFraction);
  const Index count = data.zeta.size;
  const auto intensity = call.makeIntensity(count), sigma = call.makeSigma(count);
  const auto position = call.makeCentroid(3 * i64(count)), extras = call.makeExtras(4 * i64(count));
  tallyOver(
      count, call.makeTally(OUTCOMES), ISOBIT_KERNEL(Index r, Tally tally) {
        const Passage p = data.passage(r);
        // What was not recorded is known only as well as the rocking curve: to about a fifth of itself.
        const auto full = [&](const Partials::Total& t) {
          const f32 factor = data.correction[r] / t.exposure, value = t.counts * factor;
          const f32 deviation =
              ::sqrtf(t.variance * factor * factor + square(0.2f * value * (1 - t.fraction) / ::sqrtf(t.fraction)));
          return t.fraction >= leastFraction ? Tuple<f32, 2>{storable(value), storable(deviation)}
                                             : Tuple<f32, 2>{missing(), missing()};
        };
        const Partials::Total total = data.total(r, p, p.method);
        const Tuple<f32, 2> best = full(p.method == FITTED ? data.alongCurve(r, p, total) : total);
        const Tuple<f32, 2> summed = p.method == SUMMED ? best : full(data.total(r, p, SUMMED));
        const Outcome outcome = p.overloaded           ? OVERLOAD
                                : !data.isUsable(r, p) ? NEAR_AXIS
                                : best[1] > 0          ? COMBINED
                                                       : TOO_PARTIAL;
        tally.count(outcome);
        intensity[r] = outcome == COMBINED ? best[0] : 0;
        sigma[r] = outcome == COMBINED ? best[1] : 0;
        for (int i = 0; i < 3; ++i) position[3 * r + i] = storable(i < 2 ? data.position[3 * r + i] : p.centre);
        const f32 row[] = {storable(total.fraction), storable(data.correction[r]), summed[0], summed[1]};
        for (int i = 0; i < 4; ++i) extras[4 * r + i] = row[i];
      });
}
ISOBIT_ENGINE(combine);

}  // namespace
}  // namespace isobit::merging
