// Gauss and Newton's Hessian of a binned likelihood, D + Jᵀ·W·J, factored by one team. The parameters that are local to
// a bin are eliminated in closed form, so the matrix is of the shared ones alone.
#pragma once
#include "fitting/binned_model.hpp"

namespace isobit::fitting {

// Each diagonal element grows by this share, so that parameters with one and the same effect still give a step.
constexpr f64 RIDGE = 1e-10;

// The curvature of poissonMisfit. An empty bin has none, and gets a little, which keeps the steps finite.
ISOBIT_HD inline f64 poissonCurvature(f64 count, f64 mean) {
  return greater(count > 0 ? count / mean / mean : 0.0, 0.25 / (greater(mean, 0.0) + 1));
}

struct BinnedMetric {
  const BinnedModel& model;
  // The shared parameters, and their number padded to quads.
  i32 size, width;
  f64* jacobian;  // [bin][shared parameter]
  f64* upper;     // D·Lᵀ of the factors L·D·Lᵀ, row by row
  f64 *column, *solution;
  f64 *localSlope, *localVariance;  // by parameter
  f64 *weight, *shift;              // by bin

  ISOBIT_HD BinnedMetric(const BinnedModel& of, Arena& arena)
      : model(of), size(i32(of.shared.size)), width(paddedToQuads(size)) {
    jacobian = arena.take(i64(of.bins()) * width);
    upper = arena.take(i64(width) * width);
    column = arena.take(width);
    solution = arena.take(width);
    localSlope = arena.take(of.parameters());
    localVariance = arena.take(of.parameters());
    weight = arena.take(of.bins());
    shift = arena.take(of.bins());
  }

  // At the values that the likelihood was last given. Parameters for which `held` is not 0 take no part.
  ISOBIT_DEVICE void factorise(const Team& team, const BinnedLikelihood& likelihood, const f64* values,
                               const f64* held) const {
    fillSlopes(team, likelihood, values, held);
    team.forEach(model.bins(), [&](i32 bin) {
      f64 variance = 1 / poissonCurvature(likelihood.data[bin], likelihood.rate[bin]);
      eachLocal(bin, [&](i32 p) { variance += square(localSlope[p]) * localVariance[p]; });
      weight[bin] = 1 / variance;
    });
    fillProducts(team);
    team.forEach(size, [&](i32 j) {
      const i32 p = model.shared[j];
      const f64 diagonal = (upper[j * width + j] + constraintCurvature(likelihood, p, values[p])) * (1 + RIDGE);
      upper[j * width + j] = diagonal > 0 ? diagonal : 1.0;
    });
    for (i32 row = 1; row < size; ++row) eliminate(team, row);
  }

  // Replaces a vector, which is 0 for held parameters, by the inverse of the Hessian times it.
  ISOBIT_DEVICE void solve(const Team& team, f64* vector) const {
    team.forEach(model.bins(), [&](i32 bin) {
      f64 sum = 0;
      eachLocal(bin, [&](i32 p) { sum += localSlope[p] * localVariance[p] * vector[p]; });
      shift[bin] = sum;
    });
    const bool hasLocals = size < model.parameters();
    team.forEach(width / QUAD, [&](i32 quad) {
      const i32 first = quad * QUAD;
      Quad sums{};
      for (i32 bin = 0; hasLocals && bin < model.bins(); ++bin) {
        const f64 pulled = weight[bin] * shift[bin];
        for (i32 k = 0; k < QUAD; ++k) sums[k] += pulled * jacobian[bin * width + first + k];
      }
      for (i32 k = 0; k < QUAD; ++k)
        solution[first + k] = first + k < size ? vector[model.shared[first + k]] - sums[k] : 0.0;
    });
    substitute(team);
    team.forEach(size, [&](i32 j) { vector[model.shared[j]] = solution[j]; });
    team.forEach(hasLocals ? model.bins() : 0, [&](i32 bin) {
      Quad sums{};
      for (i32 first = 0; first < width; first += QUAD)
        for (i32 k = 0; k < QUAD; ++k) sums[k] += jacobian[bin * width + first + k] * solution[first + k];
      const f64 pulled = weight[bin] * (shift[bin] + ((sums[0] + sums[2]) + (sums[1] + sums[3])));
      eachLocal(bin, [&](i32 p) { vector[p] = (vector[p] - localSlope[p] * pulled) * localVariance[p]; });
    });
  }

  template <class Body>
  ISOBIT_DEVICE void eachLocal(i32 bin, Body body) const {
    const Lists& locals = model.localsOfBin;
    for (i32 i = locals.starts[bin]; i < locals.starts[bin + 1]; ++i) body(locals.items[i]);
  }

  ISOBIT_DEVICE f64 constraintCurvature(const BinnedLikelihood& likelihood, i32 p, f64 value) const {
    if (model.sigma[p] > 0) return 1 / square(model.sigma[p]);
    return square(model.tau[p]) * poissonCurvature(likelihood.data[model.bins() + p], model.tau[p] * value);
  }

  ISOBIT_DEVICE void fillSlopes(const Team& team, const BinnedLikelihood& likelihood, const f64* values,
                                const f64* held) const {
    team.forEach(model.bins() * width, [&](i32 i) { jacobian[i] = 0; });
    team.forEach(size, [&](i32 j) {
      const i32 p = model.shared[j];
      if (held[p] == 0)
        likelihood.eachSlope(p, values, [&](i32 bin, f64 slope) { jacobian[bin * width + j] += slope; });
    });
    team.forEach(model.parameters(), [&](i32 p) {
      if (model.binOfLocal[p] < 0) return;
      f64 sum = 0;
      likelihood.eachSlope(p, values, [&](i32, f64 slope) { sum += slope; });
      localSlope[p] = sum;
      localVariance[p] = held[p] == 0 ? 1 / constraintCurvature(likelihood, p, values[p]) : 0.0;
    });
  }

  // Jᵀ·W·J, in tiles of 4 × 4 on and above the diagonal.
  ISOBIT_DEVICE void fillProducts(const Team& team) const {
    const i32 quads = width / QUAD;
    team.forEach(quads * (quads + 1) / 2, [&](i32 tile) {
      i32 row = 0;
      for (; tile >= quads - row; ++row) tile -= quads - row;
      const i32 top = row * QUAD, left = (row + tile) * QUAD;
      Quad sums[QUAD] = {};
      for (i32 bin = 0; bin < model.bins(); ++bin) {
        const f64* const slopes = jacobian + bin * width;
        for (i32 i = 0; i < QUAD; ++i) {
          const f64 weighted = weight[bin] * slopes[top + i];
          for (i32 k = 0; k < QUAD; ++k) sums[i][k] += weighted * slopes[left + k];
        }
      }
      for (i32 i = 0; i < QUAD; ++i)
        for (i32 k = 0; k < QUAD; ++k) upper[(top + i) * width + left + k] = sums[i][k];
    });
  }

  // Takes the rows above off one row. What lies left of the diagonal within its tile is never used.
  ISOBIT_DEVICE void eliminate(const Team& team, i32 row) const {
    team.forEach(row, [&](i32 above) { column[above] = upper[above * width + row] / upper[above * width + above]; });
    const f64 leastPivot = RIDGE * upper[row * width + row];
    const i32 firstQuad = row / QUAD;
    team.forEach(width / QUAD - firstQuad, [&](i32 quad) {
      const i32 left = (firstQuad + quad) * QUAD;
      Quad rest;
      for (i32 k = 0; k < QUAD; ++k) rest[k] = upper[row * width + left + k];
      for (i32 above = 0; above < row; ++above)
        for (i32 k = 0; k < QUAD; ++k) rest[k] -= column[above] * upper[above * width + left + k];
      for (i32 k = 0; k < QUAD; ++k)
        upper[row * width + left + k] = left + k == row ? greater(leastPivot, rest[k]) : rest[k];
    });
  }

  ISOBIT_DEVICE void substitute(const Team& team) const {
    for (i32 row = 0; row + 1 < size; ++row) {
      const f64* const line = upper + row * width;
      const f64 multiple = solution[row] / line[row];
      team.forEach(size - row - 1, [&](i32 i) { solution[row + 1 + i] -= multiple * line[row + 1 + i]; });
    }
    for (i32 row = size - 1; row >= 0; --row) {
      const f64 found = solution[row] / upper[row * width + row];
      team.forEach(row + 1,
                   [&](i32 i) { solution[i] = i == row ? found : solution[i] - found * upper[i * width + row]; });
    }
  }
};

}  // namespace isobit::fitting
