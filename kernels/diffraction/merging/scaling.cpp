// The sums behind the scale fit, the statistics of each frame, and the correlations that show the Laue group.
#include "calls/diffraction/merging.hpp"
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

void computeFactors(Reflections set, Span<f32> factors) {
  parallelFor(
      set.uniques.size,
      ISOBIT_KERNEL(Index u) {
        const f32 decay = set.model.decayFactor(set.uniques[u]);
        for (Index i = set.first[u], end = set.first[u + 1]; i < end; ++i) {
          f32 logScale = 0;
          set.model.eachTerm(set.observations[i], decay,
                             [&](Index at, f32 factor) { logScale += factor * set.model.terms[at]; });
          factors[i] = clamp(-logScale, -20.0f, 20.0f);
        }
      },
      512);
  // A loop of its own, so that it runs four lanes wide on WebAssembly.
  parallelFor(
      factors.size, ISOBIT_KERNEL(Index i) { factors[i] = math::expf(factors[i]); }, 16384);
}

}  // namespace

ScaledReflections::ScaledReflections(const calls::ScaledReflections& call) : factors_(call.rejections().size) {
  const auto uniques = recordsOf<const Unique>(call.uniques());
  const auto surfaces = call.surfaces();
  const Index count = factors_.span().size;
  view_ = {recordsOf<const Observation>(call.observations(8 * i64(count))),
           uniques,
           call.first(i64(uniques.size) + 1),
           call.rejections(),
           factors_.span(),
           {call.terms(), surfaces, surfaces.size / 2, f32(call.pivot)},
           {f32(call.a), f32(call.b), f32(call.c)}};
  require(surfaces.size >= 2 && view_.model.terms.size >= surfaces.size,
          "the scale model needs two terms for each frame");
  requireOffsets(view_.first, count, "the runs of observations are not in order");
  computeFactors(view_, factors_.span());
}

void ScaledReflections::rescale(const std::vector<f32>& terms) {
  terms_ = Buffer<f32>(terms);
  view_.model.terms = terms_.span();
  computeFactors(view_, factors_.span());
}

void sumScales(Reflections set, f32 signalLimit, bool withCurvature, Span<i64> sums) {
  const Index terms = set.model.terms.size, totals = withCurvature ? 2 * terms : terms;
  tallyOver(
      set.uniques.size, sums, ISOBIT_KERNEL(Index u, Tally tally) {
        if (set.uniques[u].inverseDSquared > signalLimit) return;
        const WeightedMean<f32> run = set.roughMean(u);
        if (run.count < 2) return;
        const f32 mean = run.mean(), decay = set.model.decayFactor(set.uniques[u]);
        f32 chiSquared = 0;
        set.eachAccepted(u, [&](Index i) {
          const Scaled x = set.scaled(i, set.value(i));
          const f32 weight = 1 / x.variance, pull = weight * (x.value - mean), gradient = pull * mean;
          chiSquared += pull * (x.value - mean);
          set.model.eachTerm(set.observations[i], decay,
                             [&](Index at, f32 factor) { tally.add(at, gradient * factor); });
          if (!withCurvature) return;
          const f32 curvature = weight * mean * mean * (1 - weight / run.weight);
          set.model.eachTerm(set.observations[i], decay,
                             [&](Index at, f32 factor) { tally.add(terms + at, curvature * factor * factor); });
        });
        tally.add(totals, chiSquared);
        tally.add(totals + 1, f32(run.count - 1));
      });
}

namespace {

void scaleSums(const calls::MergingScaleSums& call) {
  const ScaledReflections scaled(call);
  const i64 totals = (call.curvature ? 2 : 1) * i64(scaled.view().model.terms.size);
  sumScales(scaled.view(), f32(call.signalLimit), call.curvature, call.makeTally(totals + 2));
}
ISOBIT_ENGINE(scaleSums);

// In the order of FRAME_SUMS in ts/diffraction/merging/engines.ts.
enum FrameSum {
  COUNT,
  REJECTED,
  SIGNAL,
  STRENGTH,
  STRENGTH_WEIGHT,
  PAIRS,
  W,
  WX,
  WY,
  WXX,
  WYY,
  WXY,
  DEVIATION,
  INTENSITY_SUM,
  FRAME_SUMS
};

// Each observation against the mean of its other equivalents. Outliers count too: a bad frame is made of them.
// Beyond the 1/d² of `signalLimit`, observations are counted but not compared.
void frameSums(const calls::MergingFrameSums& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const WilsonCurve wilson(call);
  const f32 signalLimit = f32(call.signalLimit);
  tallyOver(
      set.uniques.size, call.makeTally(i64(set.model.frames) * FRAME_SUMS), ISOBIT_KERNEL(Index u, Tally tally) {
        if (set.uniques[u].absent) return;
        const f32 level = set.levelOf(u), expected = wilson.expected(set.uniques[u]);
        WeightedMean<f64> run;
        set.eachAccepted(u, [&](Index i) { run.add(set.scaled(i, level)); });
        for (Index i = set.first[u]; i < set.first[u + 1]; ++i) {
          const Index at = set.model.frameOf(set.observations[i]) * FRAME_SUMS;
          const bool accepted = set.rejections[i] == ACCEPTED;
          const Scaled own = set.scaled(i, level);
          const f32 x = capped(own.value / expected);
          const f32 weight = 1 / (1 + square(set.observations[i].sigma * set.factors[i] / expected));
          tally.count(at + COUNT);
          if (!accepted) tally.count(at + REJECTED);
          tally.add(at + SIGNAL, own.value / ::sqrtf(own.variance));
          tally.add(at + STRENGTH, weight * own.value / expected);
          tally.add(at + STRENGTH_WEIGHT, weight);
          if (run.count - accepted < 1 || set.uniques[u].inverseDSquared > signalLimit) continue;
          const f64 ownWeight = accepted ? 1 / own.variance : 0.0f;
          const f32 y = capped(f32((run.sum - ownWeight * own.value) / (run.weight - ownWeight)) / expected);
          tally.count(at + PAIRS);
          tally.add(at + W, weight);
          tally.add(at + WX, weight * x);
          tally.add(at + WY, weight * y);
          tally.add(at + WXX, weight * x * x);
          tally.add(at + WYY, weight * y * y);
          tally.add(at + WXY, weight * x * y);
          if (!accepted) continue;
          tally.add(at + DEVIATION, absolute(own.value - f32(run.mean())) / wilson.means[0]);
          tally.add(at + INTENSITY_SUM, own.value / wilson.means[0]);
        }
      });
}
ISOBIT_ENGINE(frameSums);

// On runs under the lattice's whole symmetry: for each rotation, the count and the weighted moments (w, x + y, x² + y²,
// xy, variances) of the pairs that it relates. `relations`[24·i + j] numbers the rotation between operators i and j.
// Reflections in a special position are left out, as more than one rotation relates their pairs.
void operatorSums(const calls::MergingOperatorSums& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const WilsonCurve wilson(call);
  const auto relations = call.relations(24 * 24);
  tallyOver(
      set.uniques.size, call.makeTally(24 * 6), ISOBIT_KERNEL(Index u, Tally tally) {
        const Unique unique = set.uniques[u];
        if (unique.epsilon > 1 || unique.centric) return;
        const f32 expected = wilson.expected(unique);
        const auto normalised = [&](Index i) {
          return Scaled{capped(set.value(i) / expected), square(set.observations[i].sigma * set.factors[i] / expected)};
        };
        const auto operatorOf = [&](Index i) { return within((set.observations[i].isym() - 1) / 2, 24); };
        const auto pair = [&](Index i, Index j) {
          const Scaled x = normalised(i), y = normalised(j);
          const Index at = 6 * within(relations[24 * operatorOf(i) + operatorOf(j)], 24);
          const f32 variance = x.variance + y.variance, weight = 1 / square(1 + variance);
          tally.add(at, weight * weight);
          tally.add(at + 1, weight);
          tally.add(at + 2, weight * (x.value + y.value));
          tally.add(at + 3, weight * (x.value * x.value + y.value * y.value));
          tally.add(at + 4, weight * x.value * y.value);
          tally.add(at + 5, weight * variance);
        };
        // One observation stands for each operator, so that all pairs, repeats included, have the same noise.
        Index leaders[24];
        i32 found = 0;
        for (Index start = set.first[u], end = start; start < set.first[u + 1] && found < 24; start = end) {
          while (end < set.first[u + 1] && operatorOf(end) == operatorOf(start)) ++end;
          if (end - start > 1) pair(start, end - 1);
          for (i32 i = 0; i < found; ++i) pair(leaders[i], start);
          leaders[found++] = start;
        }
      });
}
ISOBIT_ENGINE(operatorSums);

}  // namespace
}  // namespace isobit::merging
