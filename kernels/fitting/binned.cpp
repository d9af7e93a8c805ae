// The engines of HistFactory models: the likelihood at many points, and many whole fits at once. Each is one team's
// work.
#include "calls/fitting.hpp"
#include "core/launch.hpp"
#include "fitting/binned_fit.hpp"
#include "fitting/binned_layout.hpp"

namespace isobit::fitting {
namespace {

// Each team has its own working memory, and takes jobs in turn. No result depends on their number: enough to fill a
// card, or few enough for a processor's caches.
#ifdef __CUDACC__
constexpr i64 MOST_TEAMS = 8192;
#else
constexpr i64 MOST_TEAMS = 64;
#endif

template <class Worker>
i64 memoryOf(const BinnedModel& model) {
  Arena arena;
  [[maybe_unused]] const Worker measured(model, arena);
  return greater<i64>(arena.used, 1);
}

Index teamsFor(i64 jobs, i64 memory) {
  return Index(lesser(jobs, clamp<i64>(calls::BINNED_WORKING_BYTES / i64(sizeof(f64)) / memory, 1, MOST_TEAMS)));
}

Index rowsIn(Index length, Index width) {
  require(width > 0 && length % width == 0, "an array is not made of whole rows");
  return length / width;
}

void evaluateBinned(const calls::FittingBinnedLikelihood& call) {
  const BinnedLayout layout(call);
  const BinnedModel model = layout.model;
  const auto data = call.data(model.measurements());
  const auto values = call.values();
  const Index parameters = model.parameters(), rows = rowsIn(values.size, parameters);
  const Index bins = model.bins(), cells = call.withCells ? model.nominal.size : 0;
  const auto misfits = call.makeMisfits(rows);
  const auto gradients = call.makeGradients(values.size);
  const auto rates = call.makeRates(i64(rows) * bins);
  const auto contents = zeroed(call.makeCells(i64(rows) * cells));
  const i64 memory = memoryOf<BinnedLikelihood>(model);
  const Index teams = teamsFor(rows, memory);
  const Buffer<f64> working(teams * memory);
  const Span<f64> memories = working.span();
  forEachTeam(
      teams, 0, ISOBIT_KERNEL(Team & team, Index slot) {
        Arena arena{memories.data + slot * memory};
        BinnedLikelihood likelihood(model, arena);
        likelihood.data = data.data;
        for (Index row = slot; row < rows; row += teams) {
          const f64* const at = values.data + row * parameters;
          const f64 misfit = likelihood.evaluate(team, at);
          likelihood.gradient(team, at, gradients.data + row * parameters);
          team.once([&] { misfits[row] = misfit; });
          team.forEach(i32(bins), [&](i32 bin) { rates[row * bins + bin] = likelihood.rate[bin]; });
          team.forEach(cells > 0 ? i32(model.samples.size) : 0, [&](i32 s) {
            const Sample sample = model.samples[s];
            for (i32 i = 0; i < sample.bins; ++i)
              contents[row * cells + sample.firstCell + i] = likelihood.content(s, i);
          });
        }
      });
}
ISOBIT_ENGINE(evaluateBinned);

void fitBinned(const calls::FittingBinnedFits& call) {
  const BinnedLayout layout(call);
  const BinnedModel model = layout.model;
  const auto data = call.data();
  const auto starts = call.starts();
  const auto low = call.low(starts.size);
  const auto high = call.high(starts.size);
  const Index parameters = model.parameters(), measurements = model.measurements();
  const Index sets = rowsIn(data.size, measurements);
  const Index firstKept = Index(inRange(call.firstKept, 0, parameters));
  const Index kept = Index(inRange(call.kept, 0, parameters - firstKept));
  const auto misfits = call.makeMisfits(i64(sets) * rowsIn(starts.size, parameters));
  const Index jobs = misfits.size;
  const auto converged = call.makeConverged(jobs);
  const auto values = call.makeValues(i64(jobs) * kept);
  const i64 memory = memoryOf<BinnedFitter>(model);
  const Index teams = teamsFor(jobs, memory);
  const Buffer<f64> working(teams * memory);
  const Span<f64> memories = working.span();
  forEachTeam(
      teams, 0, ISOBIT_KERNEL(Team & team, Index slot) {
        Arena arena{memories.data + slot * memory};
        BinnedFitter fitter(model, arena);
        for (Index job = slot; job < jobs; job += teams) {
          const Index first = job / sets * parameters;
          const FitOutcome outcome = fitter.fit(team, data.data + job % sets * measurements, starts.data + first,
                                                low.data + first, high.data + first);
          team.once([&] {
            misfits[job] = outcome.misfit;
            converged[job] = outcome.converged;
          });
          team.forEach(i32(kept), [&](i32 p) { values[job * kept + p] = fitter.values[firstKept + p]; });
        }
      });
}
ISOBIT_ENGINE(fitBinned);

}  // namespace
}  // namespace isobit::fitting
