// The scale of each still. A reflection records the share exp(−lag²/2) of its peak, times G:
//   ln G = k − B·(1/d² − pivot)/2 + n·(1 − lag²)/2 + lag·(s + tx·ux + ty·uy)
// where n narrows the crystal's rocking curve, s moves it, and t tilts the crystal: u points from the beam to the spot.
#include "calls/diffraction/merging.hpp"
#include "diffraction/merging/reflections.hpp"

namespace isobit::merging {
namespace {

constexpr int TERMS = 6;
using Terms = Tuple<f32, TERMS>;

// For each row of the original table: the mean of its other equivalents and that mean's variance, 0 where it has none.
void otherEquivalents(const calls::MergingOtherEquivalents& call) {
  const ScaledReflections scaled(call);
  const Reflections set = scaled.view();
  const auto before = call.before();
  const auto others = call.makeExpected(before.size);
  device::copy(others.data, before.data, before.size * sizeof(f32));
  parallelFor(
      set.uniques.size,
      ISOBIT_KERNEL(Index u) {
        const f32 level = set.levelOf(u);
        WeightedMean<f64> run;
        set.eachAccepted(u, [&](Index i) { run.add(set.scaled(i, level)); });
        if (run.count < 2) return;
        set.eachAccepted(u, [&](Index i) {
          const Scaled own = set.scaled(i, level);
          const f64 ownWeight = 1 / own.variance, weight = run.weight - ownWeight;
          const u32 row = set.observations[i].row;
          if (row >= u32(others.size / 2) || !(weight > 0)) return;
          others[2 * row] = storable(f32((run.sum - ownWeight * own.value) / weight));
          others[2 * row + 1] = storable(f32(1 / weight));
        });
      },
      512);
}
ISOBIT_ENGINE(otherEquivalents);

struct Stills {
  Span<const Miller> indices;
  Span<const f32> intensity, sigma, lag, position;
  Span<const Scaled> others;
  Span<const i32> first;
  Span<const Terms> crystals;
  Metric metric;
  // The beam's x and y, and the distance from it within which u shrinks to 0.
  Tuple<f32, 3> centre;
  // The relative error of any observation, and the error of a lag.
  f32 pivot, relativeError, lagError;

  explicit Stills(const calls::StillReflections& call) {
    indices = recordsOf<const Miller>(call.hkl());
    intensity = call.intensity(indices.size);
    sigma = call.sigma(indices.size);
    lag = call.lag(indices.size);
    position = call.position(3 * i64(indices.size));
    others = recordsOf<const Scaled>(call.others(2 * i64(indices.size)));
    crystals = recordsOf<const Terms>(call.crystals());
    first = call.first(i64(crystals.size) + 1);
    requireOffsets(first, indices.size, "the stills' reflections are not in order");
    metric = {call.metric};
    centre = tupleOf<f32>(call.centre);
    pivot = f32(call.pivot);
    relativeError = f32(call.relativeError);
    lagError = f32(call.lagError);
  }

  ISOBIT_HD Terms factorsOf(Index row) const {
    const f32 x = position[3 * row] - centre[0], y = position[3 * row + 1] - centre[1], t = lag[row];
    const f32 distance = ::sqrtf(x * x + y * y + square(centre[2]));
    return {1, -0.5f * (metric(indices[row]) - pivot), 0.5f * (1 - t * t), t, t * x / distance, t * y / distance};
  }

  // G times the partiality.
  ISOBIT_HD f32 shareOf(Index row, const Terms& crystal, const Terms& factors) const {
    f32 logShare = -0.5f * square(lag[row]);
    for (int i = 0; i < TERMS; ++i) logShare += crystal[i] * factors[i];
    return math::expf(clamp(logShare, -20.0f, 20.0f));
  }
};

// The lower triangle of the normal matrix, the right-hand side, and then the count and Σδ² of the strong reflections
// near the peak and of those in the tails.
constexpr int TRIANGLE = TERMS * (TERMS + 1) / 2;
using CrystalSums = Tuple<f32, TRIANGLE + TERMS + 4>;

void stillSums(const calls::MergingStillSums& call) {
  const Stills stills(call);
  const auto sums = recordsOf<CrystalSums>(call.makeSums(wordsFor<CrystalSums>(stills.crystals.size)));
  forEachTeam(
      sums.size, 0, ISOBIT_KERNEL(Team & team, Index crystal) {
        const Index start = stills.first[crystal];
        const Terms terms = stills.crystals[crystal];
        const CrystalSums total = team.sum(stills.first[crystal + 1] - i32(start), [&](i32 offset) {
          CrystalSums s{};
          const Index row = start + offset;
          const Scaled other = stills.others[row];
          if (!(other.variance > 0 && other.value > 0)) return s;
          const Terms factors = stills.factorsOf(row);
          const f32 share = stills.shareOf(row, terms, factors), model = share * other.value;
          const f32 noise = square(stills.sigma[row]) + share * share * other.variance;
          const f32 variance =
              noise + model * model * (square(stills.relativeError) + square(stills.lagError * stills.lag[row]));
          const f32 deviation = ::sqrtf(variance), slope = model / deviation,
                    residual = (stills.intensity[row] - model) / deviation;
          for (int i = 0, at = 0; i < TERMS; ++i) {
            for (int j = 0; j <= i; ++j) s[at++] = slope * slope * factors[i] * factors[j];
            s[TRIANGLE + i] = slope * clamp(residual, -8.0f, 8.0f) * factors[i];
          }
          const f32 strong = variance > 2 * noise, tail = absolute(stills.lag[row]) > 0.8f,
                    squared = lesser(square(residual), 16.0f);
          const f32 classes[] = {1 - tail, (1 - tail) * squared, tail, tail * squared};
          for (int i = 0; i < 4; ++i) s[TRIANGLE + TERMS + i] = strong * classes[i];
          return s;
        });
        team.once([&] {
          for (int i = 0; i < TRIANGLE + TERMS + 4; ++i) sums[crystal][i] = storable(total[i]);
        });
      });
}
ISOBIT_ENGINE(stillSums);

// Whole intensities on the common scale. Their errors include that of the lag, at the intensity of the equivalents.
// `fractions` has the partiality.
void wholeStills(const calls::MergingWholeStills& call) {
  const Stills stills(call);
  const Index count = stills.indices.size;
  const auto intensity = call.makeWhole(count), sigma = call.makeWholeSigma(count);
  const auto fractions = call.makeFractions(count);
  forEachTeam(
      stills.crystals.size, 0, ISOBIT_KERNEL(Team & team, Index crystal) {
        const Index start = stills.first[crystal];
        team.forEach(stills.first[crystal + 1] - i32(start), [&](i32 offset) {
          const Index row = start + offset;
          const f32 share = stills.shareOf(row, stills.crystals[crystal], stills.factorsOf(row)),
                    whole = stills.intensity[row] / share;
          const f32 level = stills.others[row].variance > 0 ? stills.others[row].value : whole;
          const f32 variance = square(stills.sigma[row] / share) + square(level * stills.lagError * stills.lag[row]);
          intensity[row] = storable(whole);
          sigma[row] = stills.sigma[row] > 0 ? storable(::sqrtf(variance)) : 0;
          fractions[row] = storable(math::expf(-0.5f * square(stills.lag[row])));
        });
      });
}
ISOBIT_ENGINE(wholeStills);

}  // namespace
}  // namespace isobit::merging
