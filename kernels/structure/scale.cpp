// The overall scale and bulk solvent: F_model = k·exp(−sᵀBs/4)·(F_calc + k_sol·exp(−B_sol·s²/4)·F_mask).
// Many fits advance together by Levenberg–Marquardt, one launch a step. Terms are float32 and totals float64.
#include "calls/structure.hpp"
#include "core/launch.hpp"
#include "structure/floats.hpp"
#include "structure/solve.hpp"
#include "structure/symmetry.hpp"

namespace isobit::structure {
namespace {

// B is B11, B22, B33, B12, B13, B23, Cartesian.
enum Parameter { LOG_K, K_SOL, B_SOL, B_TENSOR, PARAMETERS = B_TENSOR + 6 };
enum Sum {
  LOSS,
  RESIDUALS,
  OBSERVED,
  MODELLED,
  SLOPE,
  NORMAL = SLOPE + PARAMETERS,
  SUMS = NORMAL + packed(PARAMETERS, 0)
};
enum Column { S_X, S_Y, S_Z, F_OBS, CALC_RE, CALC_IM, MASK_RE, MASK_IM, COLUMNS };

constexpr f64 MOST_K_SOL = 1, LEAST_B_SOL = 0, MOST_B_SOL = 300;

#ifdef __CUDACC__
#define ISOBIT_UNROLL _Pragma("unroll")
#else
#define ISOBIT_UNROLL _Pragma("GCC unroll 9")
#endif

struct Trial {
  f32 p[PARAMETERS];
  // 1/c² of the loss 2c²(√(1 + r²/c²) − 1). Zero gives least squares.
  f32 softness;
};

template <class T>
struct Factors {
  // The derivatives of ln(overall) by B.
  T shape[6], overall, solvent, quarter;

  ISOBIT_HD Factors(const f32* p, T x, T y, T z)
      : shape{-0.25f * x * x, -0.25f * y * y, -0.25f * z * z, -0.5f * x * y, -0.5f * x * z, -0.5f * y * z} {
    T exponent = p[LOG_K] + T{};
    for (int i = 0; i < 6; ++i) exponent += p[B_TENSOR + i] * shape[i];
    quarter = shape[0] + shape[1] + shape[2];
    overall = twoTo(atMost(LOG2_E * exponent, 60.0f));
    solvent = twoTo(atMost(LOG2_E * p[B_SOL] * quarter, 60.0f));
  }
};

// Each lane sums DEPTH reflections, which lie `lanes` apart.
constexpr i32 DEPTH = 32;

std::vector<f64> sumsOf(Span<const f32> table, const std::vector<Trial>& hostTrials) {
  const Index length = table.size / COLUMNS, lanes = length / DEPTH, groups = lanes / FLOATS;
  const Buffer<Trial> trialBuffer(hostTrials);
  const Span<const Trial> trials = trialBuffer.span();
  const Buffer<f32> partBuffer(i64(trials.size) * SUMS * lanes);
  const Buffer<f64> totalBuffer(trials.size * SUMS);
  const auto parts = partBuffer.span();
  const auto totals = totalBuffer.span();
  parallelFor(
      trials.size * groups,
      ISOBIT_KERNEL(Index item) {
        const Trial trial = trials[item / groups];
        const Index lane = item % groups * FLOATS;
        Floats sums[SUMS] = {};
        for (Index r = lane; r < length; r += lanes) {
          const auto column = [&](int c) { return loadFloats(&table[c * length + r]); };
          const Factors<Floats> k(trial.p, column(S_X), column(S_Y), column(S_Z));
          const Floats maskRe = k.solvent * column(MASK_RE), maskIm = k.solvent * column(MASK_IM);
          const Floats re = column(CALC_RE) + trial.p[K_SOL] * maskRe, im = column(CALC_IM) + trial.p[K_SOL] * maskIm;
          const Floats amplitude = squareRoot(re * re + im * im), model = k.overall * amplitude;
          const Floats residual = column(F_OBS) - model, root = squareRoot(1.0f + trial.softness * residual * residual);
          Floats slopes[PARAMETERS];
          slopes[LOG_K] = model;
          slopes[K_SOL] = k.overall * (re * maskRe + im * maskIm) / atLeast(amplitude, 1e-10f);
          slopes[B_SOL] = trial.p[K_SOL] * k.quarter * slopes[K_SOL];
          for (int i = 0; i < 6; ++i) slopes[B_TENSOR + i] = model * k.shape[i];
          sums[LOSS] += 2.0f * residual * residual / (1.0f + root);
          sums[RESIDUALS] += residual < 0.0f ? -residual : residual;
          sums[OBSERVED] += column(F_OBS);
          sums[MODELLED] += model;
          // The loss bends as the weight cubed, which overshoots, while the weight alone converges slowly.
          const Floats weight = 1.0f / root;
          ISOBIT_UNROLL
          for (int i = 0; i < PARAMETERS; ++i) {
            slopes[i] *= weight;
            sums[SLOPE + i] += slopes[i] * residual;
            ISOBIT_UNROLL
            for (int j = 0; j <= i; ++j) sums[NORMAL + packed(i, j)] += slopes[i] * slopes[j];
          }
        }
        for (int s = 0; s < SUMS; ++s) storeFloats(&parts[(item / groups * SUMS + s) * lanes + lane], sums[s]);
      },
      16);
  forEachTeam(
      totals.size, 0, ISOBIT_KERNEL(Team & team, Index s) {
        const f64 total = team.sum(i32(lanes), [&](i32 lane) { return f64(parts[s * lanes + lane]); });
        team.once([&] { totals[s] = total; });
      });
  return toHost(totals);
}

using Direction = Tuple<f64, PARAMETERS>;

struct Fit {
  Trial best;
  f64 sums[SUMS], damping = 1e-3;
  bool done = false;

  // The damped step along the free directions. A solvent parameter at a limit that it presses against is held.
  Trial next(const std::vector<Direction>& directions) const {
    std::vector<Direction> free;
    const auto pressed = [&](int p, f64 low, f64 high) {
      return sums[SLOPE + p] > 0 ? best.p[p] >= high : best.p[p] <= low;
    };
    for (const Direction& d : directions)
      if (!(d[K_SOL] != 0 && pressed(K_SOL, 0, MOST_K_SOL)) &&
          !(d[B_SOL] != 0 && pressed(B_SOL, LEAST_B_SOL, MOST_B_SOL)))
        free.push_back(d);
    const int n = free.size();
    f64 normal[PARAMETERS][PARAMETERS] = {}, step[PARAMETERS] = {};
    for (int a = 0; a < n; ++a) {
      for (int i = 0; i < PARAMETERS; ++i) {
        step[a] += free[a][i] * sums[SLOPE + i];
        for (int b = 0; b <= a; ++b)
          for (int j = 0; j < PARAMETERS; ++j) normal[a][b] += free[a][i] * free[b][j] * sums[NORMAL + packed(i, j)];
      }
      normal[a][a] = normal[a][a] * (1 + damping) + 1e-30;
    }
    Trial trial = best;
    if (!solvePositive(n, normal, step)) return trial;
    for (int i = 0; i < PARAMETERS; ++i) {
      f64 value = best.p[i];
      for (int a = 0; a < n; ++a) value += step[a] * free[a][i];
      trial.p[i] = f32(i == K_SOL   ? clamp(value, 0.0, MOST_K_SOL)
                       : i == B_SOL ? clamp(value, LEAST_B_SOL, MOST_B_SOL)
                                    : clamp(value, -1e4, 1e4));
    }
    return trial;
  }
};

void tabulate(const calls::StructureFitScales& call, Span<const i32> rows, Span<f32> table) {
  const auto fObs = call.fObs();
  const auto hkl = call.hkl(3 * i64(fObs.size));
  const auto fCalc = complexes(call.fCalc(2 * i64(fObs.size)));
  const auto fMask = complexes(call.fMask(2 * i64(fObs.size)));
  const Mat3f reciprocal = Mat3f::at(call.reciprocal.values);
  const Index length = table.size / COLUMNS;
  require(fObs.size > 0 || rows.size == 0, "there are no reflections to fit");
  zeroed(table);
  parallelFor(
      rows.size, ISOBIT_KERNEL(Index i) {
        const Index r = clamp<Index>(rows[i], 0, fObs.size - 1);
        const Vec3f s = reciprocal * Miller::at(hkl, r).vector();
        const f32 values[COLUMNS] = {s.x, s.y, s.z, fObs[r], fCalc[r].re, fCalc[r].im, fMask[r].re, fMask[r].im};
        for (int c = 0; c < COLUMNS; ++c) table[c * length + i] = values[c];
      });
}

// Fits `rows` from each of `starts`, along `directions`. Both are lists of nine parameters. With `rescale`, k is first
// set to match the sums of the amplitudes. If `robust` is positive, c is that times the mean |residual| at the start.
// Gives each fit's parameters, loss and R.
void fitScales(const calls::StructureFitScales& call) {
  const auto rows = call.rows();
  const Buffer<f32> table(i64(COLUMNS) * divideUp(greater<Index>(rows.size, 1), 4 * DEPTH) * 4 * DEPTH);
  tabulate(call, rows, table.span());
  std::vector<Direction> directions;
  for (const auto& direction : call.directions) directions.push_back(direction);
  std::vector<Fit> fits(call.starts.size());
  require(directions.size() <= PARAMETERS && fits.size() <= 4096, "too many directions or fits");
  std::vector<Trial> trials(fits.size());
  for (std::size_t f = 0; f < fits.size(); ++f) {
    const auto start = call.starts[f];
    for (int i = 0; i < PARAMETERS; ++i) trials[f].p[i] = f32(clamp(start[i], -1e4, 1e4));
  }
  if (call.rescale) {
    const auto sums = sumsOf(table.span(), trials);
    for (std::size_t f = 0; f < fits.size(); ++f)
      if (const f64 ratio = sums[f * SUMS + OBSERVED] / sums[f * SUMS + MODELLED]; ratio > 1e-30 && ratio < 1e30)
        trials[f].p[LOG_K] += f32(math::log(ratio));
  }
  if (const f64 robust = call.robust; robust > 0) {
    const auto sums = sumsOf(table.span(), trials);
    for (std::size_t f = 0; f < fits.size(); ++f) {
      const f64 c = robust * greater(sums[f * SUMS + RESIDUALS], 1e-4 * sums[f * SUMS + OBSERVED]) / f64(rows.size);
      trials[f].softness = c > 1e-15 ? f32(1 / (c * c)) : 0;
    }
  }
  const f64 tolerance = call.tolerance;
  for (i64 step = 0, steps = call.steps; step <= steps && !trials.empty(); ++step) {
    const auto sums = sumsOf(table.span(), trials);
    std::vector<Trial> following;
    std::size_t t = 0;
    for (Fit& fit : fits) {
      if (fit.done) continue;
      const f64* const found = &sums[t * SUMS];
      const f64 gain = step ? fit.sums[LOSS] - found[LOSS] : 0;
      if (step == 0 || gain > 0) {
        fit.best = trials[t];
        memcpy(fit.sums, found, sizeof fit.sums);
      }
      if (step) fit.damping *= gain > 0 ? 0.1 : 30;
      fit.done = step && (math::detail::magnitude(gain) <= tolerance * fit.sums[LOSS] || fit.damping > 1e6);
      if (!fit.done) following.push_back(fit.next(directions));
      ++t;
    }
    trials = following;
  }
  std::vector<f64> results;
  for (const Fit& fit : fits) {
    results.insert(results.end(), fit.best.p, fit.best.p + PARAMETERS);
    results.insert(results.end(),
                   {fit.sums[LOSS], fit.sums[OBSERVED] > 0 ? fit.sums[RESIDUALS] / fit.sums[OBSERVED] : 0});
  }
  call.setFits(results);
}
ISOBIT_ENGINE(fitScales);

// F_model, and its two factors: k·exp(−sᵀBs/4) and k_sol·exp(−B_sol·s²/4).
void applyScale(const calls::StructureApplyScale& call) {
  const auto fCalc = complexes(call.fCalc());
  const auto fMask = complexes(call.fMask(2 * i64(fCalc.size)));
  const auto hkl = call.hkl(3 * i64(fCalc.size));
  const Mat3f reciprocal = Mat3f::at(call.reciprocal.values);
  const auto p = tupleOf<f32>(call.scale);
  const auto fModel = complexes(call.makeFModel(2 * i64(fCalc.size)));
  const auto kOverall = call.makeKOverall(fCalc.size), kMask = call.makeKMask(fCalc.size);
  parallelFor(
      fCalc.size, ISOBIT_KERNEL(Index r) {
        const Vec3f s = reciprocal * Miller::at(hkl, r).vector();
        const Factors<f32> k(p.values, s.x, s.y, s.z);
        kOverall[r] = k.overall;
        kMask[r] = p[K_SOL] * k.solvent;
        fModel[r] = k.overall * (fCalc[r] + p[K_SOL] * k.solvent * fMask[r]);
      });
}
ISOBIT_ENGINE(applyScale);

}  // namespace
}  // namespace isobit::structure
