// Fits a scale model by L-BFGS, in one call. The merged intensities are at their best values in every evaluation, and
// each term's own normal matrix preconditions the steps, so the method only has to learn how the terms are coupled.
#include <deque>
#include <utility>

#include "diffraction/merging/scale_terms.hpp"

namespace isobit::merging {
namespace {

constexpr std::size_t REMEMBERED_STEPS = 12;

using Numbers = std::vector<f64>;

f64 innerOf(const Numbers& a, const Numbers& b) {
  f64 sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += a[i] * b[i];
  return sum;
}

// a + factor·b
Numbers plusTimes(Numbers a, f64 factor, const Numbers& b) {
  for (std::size_t i = 0; i < a.size(); ++i) a[i] += factor * b[i];
  return a;
}

// Gives the totals of `merging.scaleSums` for one table after another. For a set that does not fit on the backend at
// once, the client sums over its ranges, and calls again with the totals so far: the fit then retraces its steps.
class Evaluations {
 public:
  explicit Evaluations(const calls::MergingFitScales& call)
      : call_(call), scaled_(call), earlier_(toHost(call.earlier())) {}

  // Nothing, if they are the client's to find. The first evaluation also has the curvatures.
  std::optional<Numbers> of(const Numbers& table) {
    const bool isFirst = std::exchange(isFirst_, false);
    const std::size_t length = (isFirst ? 2 : 1) * table.size() + 2;
    if (!call_.hasEveryRange) {
      if (earlier_.size() - used_ < length) return std::nullopt;
      used_ += length;
      return Numbers(earlier_.begin() + (used_ - length), earlier_.begin() + used_);
    }
    if (!isFirst) scaled_.rescale({table.begin(), table.end()});
    const Buffer<i64> tally{i64(length)};
    sumScales(scaled_.view(), f32(call_.signalLimit), isFirst, tally.span());
    Numbers totals;
    for (const i64 total : toHost(tally.span())) totals.push_back(f64(total) / Tally::ONE);
    return totals;
  }

 private:
  const calls::MergingFitScales& call_;
  ScaledReflections scaled_;
  const Numbers earlier_;
  std::size_t used_ = 0;
  bool isFirst_ = true;
};

struct FitPoint {
  Numbers x;
  // Half of χ² and the restraints, and minus its gradient.
  f64 value;
  Numbers descent;
};

class ScaleFit {
 public:
  explicit ScaleFit(const calls::MergingFitScales& call) : call_(call), cells_(call.terms().size) {
    i64 covered = 0;
    for (const calls::ScalePart& part : call.parts) {
      const ScaleTerm& term = terms_.emplace_back(part, cells_, size_);
      require((covered += term.cells) <= cells_, "the parts of the scale model overlap");
      size_ += term.size;
    }
  }

  Index size() const { return size_; }

  Numbers tableAt(const Numbers& x) const {
    Numbers table(cells_);
    for (const ScaleTerm& term : terms_) term.expand(x.data(), table.data());
    return table;
  }

  // Moves x to the best point and says so, or else to the point whose totals are wanted next. It stops after
  // `evaluations` passes over the data, or once a step would gain less than `tolerance` of χ².
  bool run(Numbers& x) {
    Evaluations evaluations(call_);
    const auto initial = evaluations.of(tableAt(x));
    if (!initial) return false;
    if (initial->back() == 0) return true;
    for (const ScaleTerm& term : terms_) matrices_.push_back(term.matrices(initial->data() + cells_));
    std::deque<FitPoint> points{pointAt(x, *initial)};
    std::optional<Numbers> step;
    for (i64 used = 1; used < call_.evaluations; ++used) {
      const FitPoint& here = points.back();
      if (!step) step = nextStep(points);
      const f64 promised = innerOf(*step, here.descent);
      if (!(promised > 2 * call_.tolerance * here.value)) break;
      x = plusTimes(here.x, 1, *step);
      const auto totals = evaluations.of(tableAt(x));
      if (!totals) return false;
      const FitPoint there = pointAt(x, *totals);
      if (there.value < here.value) {
        points.push_back(there);
        if (points.size() > REMEMBERED_STEPS) points.pop_front();
        step.reset();
      } else {
        // To the lowest point of the parabola along the step.
        const f64 share = greater(promised / (2 * (there.value - here.value + promised)), 0.1);
        for (f64& value : *step) value *= share;
      }
    }
    x = points.back().x;
    return true;
  }

 private:
  FitPoint pointAt(const Numbers& x, const Numbers& totals) const {
    Numbers restrained(size_), pull(size_);
    for (std::size_t i = 0; i < terms_.size(); ++i) {
      matrices_[i].first.multiply(&x[terms_[i].first], &restrained[terms_[i].first]);
      terms_[i].collect(totals.data(), pull.data());
    }
    const f64 chiSquared = totals[totals.size() - 2];
    return {x, (chiSquared + innerOf(x, restrained)) / 2, plusTimes(pull, -1, restrained)};
  }

  // The two-loop recursion, over the changes between the last points.
  Numbers nextStep(const std::deque<FitPoint>& points) const {
    struct Change {
      Numbers s, y;
      f64 sy, alpha;
    };
    std::vector<Change> changes;
    for (std::size_t i = 1; i < points.size(); ++i) {
      Change change{plusTimes(points[i].x, -1, points[i - 1].x),
                    plusTimes(points[i - 1].descent, -1, points[i].descent), 0, 0};
      change.sy = innerOf(change.s, change.y);
      if (change.sy > 0) changes.push_back(std::move(change));
    }
    Numbers step = points.back().descent;
    for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
      change->alpha = innerOf(change->s, step) / change->sy;
      step = plusTimes(std::move(step), -change->alpha, change->y);
    }
    for (std::size_t i = 0; i < terms_.size(); ++i) matrices_[i].second.solve(&step[terms_[i].first]);
    for (const auto& [s, y, sy, alpha] : changes) step = plusTimes(step, alpha - innerOf(y, step) / sy, s);
    return step;
  }

  const calls::MergingFitScales& call_;
  const Index cells_;
  Index size_ = 0;
  std::vector<ScaleTerm> terms_;
  // For each term, its restraint and its factorised normal matrix.
  std::vector<std::pair<BandMatrix, BandMatrix>> matrices_;
};

void fitScales(const calls::MergingFitScales& call) {
  ScaleFit fit(call);
  Numbers x = toHost(call.parameters(fit.size()));
  call.setIsDone(fit.run(x));
  const Numbers table = fit.tableAt(x);
  device::upload(call.makeFitted(i64(x.size())).data, x.data(), x.size() * sizeof(f64));
  device::upload(call.makeTable(i64(table.size())).data, table.data(), table.size() * sizeof(f64));
}
ISOBIT_ENGINE(fitScales);

}  // namespace
}  // namespace isobit::merging
