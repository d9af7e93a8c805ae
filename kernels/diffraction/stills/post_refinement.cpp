// Post-refinement of stills: each crystal's rocking curve is fitted to what the other crystals measured. Float32, and
// float64 for solving. An observation is compared with its expected value given its equivalents and Wilson's
// distribution. That is unbiased however few or weak the equivalents are, and needs none.
#include "core/atomic.hpp"
#include "core/launch.hpp"
#include "diffraction/integration/layout.hpp"
#include "diffraction/stills/partiality.hpp"

namespace isobit::diffraction {
namespace {

// In standard deviations: an observation that deviates more pulls no harder.
constexpr f32 MOST_DEVIATION = 5;
constexpr i32 PARTS = calls::VARIANCE_PARTS;

struct StillModel : StillRows {
  Span<const i32> hkl;
  Span<const CrystalRecord> records;
  RockingCurve::Units units;

  explicit StillModel(const calls::StillModel& call)
      : StillRows(call),
        hkl(call.hkl(3 * i64(intensity.size))),
        records(asRecords<const CrystalRecord>(call.crystals(calls::STILL_FIELDS * i64(crystals())))),
        units{f32(call.typicalLength), f32(call.typicalWidth), {}} {
    for (int i = 0; i < PARTS; ++i) units.variances[i] = f32(call.variances[i]);
  }
};

struct StillShares : StillRows {
  Span<const Share> shares;
  WilsonShells wilson;
  f32 counting;

  explicit StillShares(const calls::StillShares& call)
      : StillRows(call),
        shares(asRecords<const Share>(call.shares(4 * i64(intensity.size)))),
        wilson(call),
        counting(f32(call.countingVariance)) {}

  ISOBIT_HD f32 noise(Index row) const { return counting * square(sigma[row]); }
  ISOBIT_HD bool isUsable(Index row) const { return sigma[row] > 0 && shares[row].share > 0; }
};

ISOBIT_DEVICE void addToTally(i64& sum, f32 value) {
  atomic::add(sum, i64(std::rint(clamp(value, -1e6f, 1e6f) * calls::TALLY_UNIT)));
}

void stillShares(const calls::StillsShares& call) {
  const StillModel model(call);
  const WilsonShells wilson(call);
  const auto shares = asRecords<Share>(call.makeShares(4 * i64(model.intensity.size)));
  const auto tally = zeroed(call.makeTally(3 * calls::WILSON_SHELLS));
  const Index every = Index(call.tallyEvery);
  forEachTeam(
      model.crystals(), 0, ISOBIT_KERNEL(Team & team, Index crystal) {
        const RockingCurve curve(model.records[crystal], model.units);
        const Index start = model.first[crystal];
        team.forEach(model.first[crystal + 1] - i32(start), [&](i32 offset) {
          const Index row = start + offset;
          const Share own = shares[row] = curve.at<false>(&model.hkl[3 * row], nullptr).share;
          if (row % every != 0 || !(own.share > 0 && model.sigma[row] > 0)) return;
          // Rows near their peak count alike, and those in the tails by what they record.
          const f32 weight = own.partiality / (own.partiality + 0.3f);
          i64* const sums = &tally[3 * wilson.shellOf(own.length)];
          addToTally(sums[0], weight);
          addToTally(sums[1], weight * model.intensity[row] / (own.share * wilson(own.length)));
          addToTally(sums[2], weight * model.sigma[row] / (own.share * wilson(own.length)));
        });
      });
}
ISOBIT_ENGINE(stillShares);

// The mean of a run of equivalents, starting from the shell's mean with Wilson's variance.
struct RunMean {
  f64 weight, sum;

  ISOBIT_HD f32 mean() const { return greater(f32(sum / weight), 0.0f); }
  ISOBIT_HD RunMean operator+(const RunMean& other) const { return {weight + other.weight, sum + other.sum}; }
  ISOBIT_HD RunMean operator-(const RunMean& other) const { return {weight - other.weight, sum - other.sum}; }
};

void stillExpectations(const calls::StillsExpectations& call) {
  const StillShares rows(call);
  const Index count = rows.intensity.size;
  const auto order = call.order(count), runs = call.runs();
  requireOffsets(runs, count, "the runs do not cover the rows");
  requireWithin(order, 0, count, "a run has a row that is none");
  // Each run works on its own part of this, in the order of the runs: `level` holds a row's robust weight meanwhile.
  const Buffer<Expectation> sortedBuffer(count);
  const Span<Expectation> sorted = sortedBuffer.span();
  const auto expectations = asRecords<Expectation>(zeroed(call.makeExpectations(3 * i64(count))));
  parallelFor(
      runs.size - 1,
      ISOBIT_KERNEL(Index run) {
        const Index start = runs[run], end = runs[run + 1];
        if (start == end) return;
        const f64 typical = rows.wilson(rows.shares[order[start]].length);
        const RunMean prior{1 / square(typical), 1 / typical};
        f32 level = prior.mean();
        for (Index i = start; i < end; ++i) sorted[i].level = 1;
        for (int round = 0; round < 3; ++round) {
          // The variance is taken at a level that the run has in common, so that low observations are not favoured.
          const auto ownPart = [&](Index i) {
            const Index row = order[i];
            const Share& own = rows.shares[row];
            const f32 factor = sorted[i].level * own.share / (rows.noise(row) + own.variance * square(level));
            return rows.isUsable(row) ? RunMean{factor * own.share, factor * rows.intensity[row]} : RunMean{0, 0};
          };
          RunMean all = prior;
          for (Index i = start; i < end; ++i) all = all + ownPart(i);
          for (Index i = start; i < end; ++i) {
            const Index row = order[i];
            const Share& own = rows.shares[row];
            const RunMean others = all - ownPart(i);
            const f32 mean = others.mean(), variance = f32(1 / greater(others.weight, prior.weight));
            const f32 expected =
                rows.noise(row) + own.variance * (square(mean) + variance) + square(own.share) * variance;
            const f32 squared = square(rows.intensity[row] - own.share * mean) / expected;
            sorted[i] = {mean, variance, squared > square(MOST_DEVIATION) ? square(MOST_DEVIATION) / squared : 1};
          }
          level = all.mean();
        }
        for (Index i = start; i < end; ++i) expectations[order[i]] = {sorted[i].mean, sorted[i].variance, level};
      },
      256);
}
ISOBIT_ENGINE(stillExpectations);

// A row of the design matrix has the terms and the residual, in whole vectors of four. The variance's sums follow it.
constexpr i32 DESIGN = (TERMS + 4) / 4 * 4, RECORD = DESIGN + 2 * PARTS, BORDERED = TERMS + 1, ROWS_AT_ONCE = 64;

ISOBIT_INLINE void fillRecord(f32* record, const StillModel& model, const RockingCurve& curve, Index row,
                              const Expectation& expected) {
  RockingCurve::Value value = curve.at<true>(&model.hkl[3 * row], record);
  const f32 share = value.share.share, meanSquare = square(expected.mean) + expected.variance;
  for (int i = 1; i < PARTS; ++i) value.parts[i] *= meanSquare;
  value.parts[0] = model.units.variances[0] * square(model.sigma[row]);
  const f32 variance = value.parts[0] + value.share.variance * meanSquare + square(share) * expected.variance;
  const f32 perSigma = 1 / std::sqrt(variance);
  const f32 deviation =
      clamp((model.intensity[row] - share * expected.mean) * perSigma, -MOST_DEVIATION, MOST_DEVIATION);
  for (int i = 0; i < TERMS; ++i) record[i] *= expected.mean * perSigma;
  for (int i = TERMS; i < DESIGN; ++i) record[i] = deviation;
  for (int i = 0; i < PARTS; ++i) {
    record[DESIGN + 2 * i] = value.parts[i] / variance;
    record[DESIGN + 2 * i + 1] = value.parts[i] / variance * square(deviation);
  }
  if (!(share > 0 && model.sigma[row] > 0 && variance > 0 && variance < 1e37f))
    for (int i = 0; i < RECORD; ++i) record[i] = 0;
}

// Gauss and Jordan's elimination, in place: the positive definite matrix becomes its inverse, and its border the
// solution. Each pivot's column is first moved to `factors`: Emscripten 3.1.6 miscompiles a loop that reads its factor
// from the row and then zeroes it there, by moving the vector's load behind the store.
ISOBIT_DEVICE void invertBordered(const Team& team, f64* matrix, f64* factors) {
  for (i32 k = 0; k < TERMS; ++k) {
    f64* const pivot = matrix + k * BORDERED;
    team.forEach(TERMS, [&](i32 i) {
      factors[i] = matrix[i * BORDERED + k];
      matrix[i * BORDERED + k] = i == k;
    });
    const f64 inverse = 1 / factors[k];
    team.forEach(BORDERED, [&](i32 j) { pivot[j] *= inverse; });
    team.forEach(TERMS, [&](i32 i) {
      if (i == k) return;
      const f64 factor = factors[i];
      for (i32 j = 0; j < BORDERED; ++j) matrix[i * BORDERED + j] -= factor * pivot[j];
    });
  }
}

void crystalSteps(const calls::StillsCrystalSteps& call) {
  const StillModel model(call);
  const auto expectations = asRecords<const Expectation>(call.expectations(3 * i64(model.intensity.size)));
  const auto steps = call.makeSteps(i64(TERMS) * BORDERED * model.crystals());
  const auto deviations = zeroed(call.makeDeviations(i64(2) * PARTS * model.crystals()));
  const Tuple<f64, TERMS> means = call.means, spreads = call.spreads;
  const Index room =
      Team::room<f32>(ROWS_AT_ONCE * RECORD) + Team::room<f64>(TERMS * BORDERED) + Team::room<f64>(TERMS);
  forEachTeam(
      model.crystals(), room, ISOBIT_KERNEL(Team & team, Index crystal) {
        f32* const records = team.scratch<f32>(ROWS_AT_ONCE * RECORD);
        f64* const normal = team.scratch<f64>(TERMS * BORDERED);
        f64* const factors = team.scratch<f64>(TERMS);
        const RockingCurve curve(model.records[crystal], model.units);
        team.forEach(TERMS, [&](i32 i) {
          const f64 weight = 1 / square(spreads[i]);
          for (i32 j = 0; j < TERMS; ++j) normal[i * BORDERED + j] = i == j ? weight : 0;
          normal[i * BORDERED + TERMS] = weight * (means[i] - model.records[crystal].terms[i]);
        });
        for (Index start = model.first[crystal], end = model.first[crystal + 1]; start < end; start += ROWS_AT_ONCE) {
          const i32 few = i32(lesser(end - start, Index(ROWS_AT_ONCE)));
          team.forEach(
              few, [&](i32 n) { fillRecord(records + n * RECORD, model, curve, start + n, expectations[start + n]); });
          // A lane takes a row of the matrix, whose elements the CPU takes as vectors. Further lanes take the plain
          // sums.
          team.forEach(TERMS + 2 * PARTS, [&](i32 i) {
            if (i >= TERMS) {
              f32 sum = 0;
              for (i32 n = 0; n < few; ++n) sum += records[n * RECORD + DESIGN + i - TERMS];
              deviations[crystal * 2 * PARTS + i - TERMS] += sum;
              return;
            }
            f32 sums[DESIGN] = {};
            for (i32 n = 0; n < few; ++n)
              for (i32 j = 0; j < DESIGN; ++j) sums[j] += records[n * RECORD + i] * records[n * RECORD + j];
            for (i32 j = 0; j < BORDERED; ++j) normal[i * BORDERED + j] += sums[j];
          });
        }
        invertBordered(team, normal, factors);
        team.forEach(TERMS * BORDERED, [&](i32 i) { steps[crystal * TERMS * BORDERED + i] = normal[i]; });
      });
}
ISOBIT_ENGINE(crystalSteps);

// A row of less partiality is kept only where a reflection of the mean intensity would have this I/σ.
constexpr f32 WELL_RECORDED = 0.2f, LEAST_SIGNAL = 0.5f;

// The first bin has partialities above ½, and each further one half of those before.
ISOBIT_HD i32 partialityBin(f32 partiality) {
  i32 bin = 0;
  for (f32 least = 0.5f; partiality < least && bin < calls::PARTIALITY_BINS - 1; least /= 2) ++bin;
  return bin;
}

void stillWholes(const calls::StillsWholes& call) {
  const StillShares rows(call);
  const Index count = rows.intensity.size, every = Index(call.tallyEvery);
  const auto expectations = asRecords<const Expectation>(call.expectations(3 * i64(count)));
  const auto whole = call.makeWhole(count), sigma = call.makeWholeSigma(count), fractions = call.makeFractions(count);
  const auto tally = zeroed(call.makeTally(3 * calls::PARTIALITY_BINS));
  const f32 common = f32(call.commonVariance);
  const bool dropsStrays = call.dropsStrays;
  parallelFor(
      count, ISOBIT_KERNEL(Index row) {
        const Share own = rows.shares[row];
        const Expectation expected = expectations[row];
        const f32 typical = rows.wilson(own.length), noise = rows.noise(row) / square(own.share);
        const f32 relative = own.variance / square(own.share);
        const f32 variance = noise + greater(relative - common, 0.0f) * square(expected.level);
        const f32 reach = MOST_DEVIATION *
                          std::sqrt(noise + relative * (square(expected.mean) + expected.variance) + expected.variance);
        // A spot of something else that falls where little is expected would be multiplied a hundredfold.
        const bool isStray = dropsStrays && rows.intensity[row] / own.share > expected.mean + reach;
        const bool isKept = rows.isUsable(row) && variance < 1e37f &&
                            (own.partiality > WELL_RECORDED || (noise < square(typical / LEAST_SIGNAL) && !isStray));
        whole[row] = isKept ? rows.intensity[row] / own.share : 0;
        sigma[row] = isKept ? std::sqrt(variance) : 0;
        fractions[row] = clamp(own.partiality, 0.0f, 1.0f);
        if (!isKept || row % every != 0) return;
        const f32 weight = typical / (noise + square(typical));
        i64* const sums = &tally[3 * partialityBin(own.partiality)];
        addToTally(sums[0], 1);
        addToTally(sums[1], weight * clamp(whole[row], expected.mean - reach, expected.mean + reach));
        addToTally(sums[2], weight * expected.mean);
      });
}
ISOBIT_ENGINE(stillWholes);

void bestRows(const calls::StillsBestRows& call) {
  const StillShares rows(call);
  const i32 most = i32(call.most);
  const auto chosen = call.makeRows(i64(most) * rows.crystals());
  const auto values = zeroed(call.makeValues(chosen.size)), weights = zeroed(call.makeWeights(chosen.size));
  forEachTeam(
      rows.crystals(), 0, ISOBIT_KERNEL(Team & team, Index crystal) {
        const Index start = rows.first[crystal], out = crystal * most;
        const i32 count = rows.first[crystal + 1] - i32(start);
        // The share of a normalised intensity's variance that is signal.
        const auto weightOf = [&](i32 n) {
          const Share& own = rows.shares[start + n];
          const f32 error = rows.noise(start + n) / square(rows.wilson(own.length)) + 2 * own.variance;
          return rows.isUsable(start + n) ? 1 / (1 + error / square(own.share)) : 0;
        };
        constexpr i32 LEVELS = 512;
        const auto above = [&](i32 level) {
          return team.total(count, [&](i32 n) { return i32(weightOf(n) * LEVELS > f32(level)); });
        };
        const i32 least = bisect(LEVELS / 32, LEVELS - 1, [&](i32 level) { return above(level + 1) >= most; });
        team.forEach(most, [&](i32 n) { chosen[out + n] = -1; });
        team.compact(
            count, [&](i32 n) { return weightOf(n) * LEVELS > f32(least); },
            [&](i32 n, i32 rank) {
              if (rank >= most) return;
              const Share& own = rows.shares[start + n];
              chosen[out + rank] = i32(start) + n;
              values[out + rank] = rows.intensity[start + n] / (own.share * rows.wilson(own.length));
              weights[out + rank] = weightOf(n);
            });
      });
}
ISOBIT_ENGINE(bestRows);

}  // namespace
}  // namespace isobit::diffraction
