// A whole fit of a binned model within limits, by one team. The steps are L-BFGS's (Nocedal, 1980,
// doi:10.1090/S0025-5718-1980-0572855-7) on top of Gauss and Newton's Hessian, so most fits factor one matrix.
#pragma once
#include "fitting/binned_metric.hpp"

namespace isobit::fitting {

// The estimated distance to the minimum, in −ln L, at which a fit ends; and what is accepted where rounding stops it.
constexpr f64 CONVERGED_EDM = 1e-9, ACCEPTABLE_EDM = 1e-4;
constexpr i32 MOST_STEPS = 500, MOST_BACKTRACKS = 40;
// After so many updates the Hessian is made anew.
constexpr i32 MOST_UPDATES = 10;
// Armijo's share of the fall that the slope promises.
constexpr f64 SUFFICIENT_FALL = 1e-4;
// In −ln L. A step that only reaches a limit may rise by this much.
constexpr f64 ROUNDING = 1e-11;

struct FitOutcome {
  f64 misfit;
  bool converged;
};

struct BinnedFitter {
  BinnedLikelihood likelihood;
  BinnedMetric metric;
  i32 count;
  f64 *values, *slopes, *trial, *trialSlopes, *direction, *held;
  // Each update's step and change of the gradient, and the inverse of their product.
  f64 *steps, *changes;
  f64 inverseProducts[MOST_UPDATES] = {};
  i32 updates = 0;
  const f64 *low = nullptr, *high = nullptr;

  ISOBIT_HD BinnedFitter(const BinnedModel& model, Arena& arena)
      : likelihood(model, arena), metric(model, arena), count(model.parameters()) {
    values = arena.take(count);
    slopes = arena.take(count);
    trial = arena.take(count);
    trialSlopes = arena.take(count);
    direction = arena.take(count);
    held = arena.take(count);
    steps = arena.take(i64(MOST_UPDATES) * count);
    changes = arena.take(i64(MOST_UPDATES) * count);
  }

  // Leaves the minimum in `values`. A parameter whose limits are equal is fixed. An impossible start gives infinity.
  ISOBIT_DEVICE FitOutcome fit(const Team& team, const f64* data, const f64* start, const f64* lows, const f64* highs) {
    likelihood.data = data;
    low = lows;
    high = highs;
    team.forEach(count, [&](i32 p) {
      values[p] = clamp(start[p], low[p], high[p]);
      held[p] = 0;
    });
    f64 misfit = likelihood.evaluate(team, values);
    if (!(misfit < math::detail::infinity())) return {math::detail::infinity(), false};
    likelihood.gradient(team, values, slopes);
    bool isStale = true;
    f64 edm = 0;
    for (i32 step = 0; step < MOST_STEPS; ++step) {
      if (holdPressed(team) > 0) isStale = true;
      do {
        if (isStale) {
          metric.factorise(team, likelihood, values, held);
          updates = 0;
        }
        aim(team);
        isStale = holdLeaving(team) > 0;
      } while (isStale);
      edm = -dot(team, slopes, direction) / 2;
      if (edm < CONVERGED_EDM && edm > -CONVERGED_EDM) return {misfit, true};
      const f64 lower = edm > 0 ? search(team, misfit, edm) : math::detail::infinity();
      if (!(lower < math::detail::infinity())) {
        if (updates == 0) break;
        likelihood.evaluate(team, values);
        isStale = true;
        continue;
      }
      // Far from the minimum, a fall unlike the parabola's shows that the curvature has changed on the way.
      const f64 fall = misfit - lower;
      const bool isSurprise = edm > 1 && (fall < edm / 2 || fall > 1.25 * edm);
      likelihood.gradient(team, trial, trialSlopes);
      isStale = !advance(team) || isSurprise || updates == MOST_UPDATES;
      misfit = lower;
    }
    return {misfit, edm >= 0 && edm < ACCEPTABLE_EDM};
  }

  ISOBIT_DEVICE f64 dot(const Team& team, const f64* a, const f64* b) const {
    return team.sum(count, [&](i32 p) -> f64 { return a[p] * b[p]; });
  }

  ISOBIT_DEVICE bool isOutward(i32 p, f64 way) const {
    return (way < 0 && values[p] <= low[p]) || (way > 0 && values[p] >= high[p]);
  }

  // Holds the parameters that the gradient presses on a limit, and frees the others. Gives how many changed.
  ISOBIT_DEVICE i32 holdPressed(const Team& team) const {
    return team.total(count, [&](i32 p) -> i32 {
      const f64 before = held[p];
      held[p] = low[p] >= high[p] || isOutward(p, -slopes[p]) ? 1 : 0;
      return held[p] != before;
    });
  }

  // Also holds those that the direction would take through a limit at once. Gives their number.
  ISOBIT_DEVICE i32 holdLeaving(const Team& team) const {
    return team.total(count, [&](i32 p) -> i32 {
      if (held[p] != 0 || !isOutward(p, direction[p])) return 0;
      held[p] = 1;
      return 1;
    });
  }

  // The two-loop recursion.
  ISOBIT_DEVICE void aim(const Team& team) const {
    f64 multiples[MOST_UPDATES] = {};
    team.forEach(count, [&](i32 p) { direction[p] = held[p] == 0 ? -slopes[p] : 0.0; });
    for (i32 u = updates - 1; u >= 0; --u) {
      const f64 multiple = inverseProducts[u] * dot(team, steps + u * count, direction);
      multiples[u] = multiple;
      team.forEach(count, [&](i32 p) { direction[p] -= multiple * changes[u * count + p]; });
    }
    metric.solve(team, direction);
    for (i32 u = 0; u < updates; ++u) {
      const f64 multiple = multiples[u] - inverseProducts[u] * dot(team, changes + u * count, direction);
      team.forEach(count, [&](i32 p) { direction[p] += multiple * steps[u * count + p]; });
    }
  }

  // The length of step at which the first parameter has surely reached a limit.
  ISOBIT_DEVICE f64 lengthToALimit(const Team& team) const {
    const f64 never = math::detail::infinity();
    const f64 least = team.reduce(
        count, never,
        [&](i32 p) -> f64 {
          const f64 length = ((direction[p] > 0 ? high[p] : low[p]) - values[p]) / direction[p];
          return length > 0 ? length : never;
        },
        [](f64 a, f64 b) { return lesser(a, b); });
    return least * (1 + 1e-12);
  }

  // Leaves a lower point in `trial` and gives its misfit, or infinity. The whole step is tried first, cut off at the
  // limits.
  ISOBIT_DEVICE f64 search(const Team& team, f64 misfit, f64 edm) const {
    const f64 toALimit = lengthToALimit(team);
    f64 length = 1;
    for (i32 tries = 0; tries < MOST_BACKTRACKS; ++tries) {
      team.forEach(count, [&](i32 p) { trial[p] = clamp(values[p] + length * direction[p], low[p], high[p]); });
      const f64 found = likelihood.evaluate(team, trial);
      const f64 rise = found - misfit, promised = 2 * edm * length;
      if (rise <= -SUFFICIENT_FALL * promised || (length == toALimit && rise <= ROUNDING)) return found;
      length = lesser(toALimit, length * clamp(promised / (2 * (rise + promised)), 0.1, 0.5));
    }
    return math::detail::infinity();
  }

  // Moves to the trial point and records the update, unless the likelihood curves downward on the way.
  ISOBIT_DEVICE bool advance(const Team& team) {
    f64* const step = steps + updates * count;
    f64* const change = changes + updates * count;
    team.forEach(count, [&](i32 p) {
      step[p] = trial[p] - values[p];
      change[p] = held[p] == 0 ? trialSlopes[p] - slopes[p] : 0.0;
      values[p] = trial[p];
      slopes[p] = trialSlopes[p];
    });
    const f64 product = dot(team, step, change);
    if (!(product > 0)) return false;
    inverseProducts[updates++] = 1 / product;
    return true;
  }
};

}  // namespace isobit::fitting
