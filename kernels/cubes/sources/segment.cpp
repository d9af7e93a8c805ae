// Finds the voxels of the sources in a box, from fine filters to coarse ones. What one step finds is dimmed to below
// the next one's threshold, so that a wide filter sees only what is really wide and faint, and cannot smear a bright
// line beyond its extent.
#include "cubes/bank_request.hpp"
#include "cubes/runs.hpp"
#include "cubes/sources/groups.hpp"

namespace isobit::cubes {
namespace {

// Runs are taken in by bands of score: those below the first limit, and then each a factor higher.
constexpr f32 LOWEST_BAND = 6, BAND_RATIO = 1.5;

// The runs that a bank's groups score, placed in the cube. A score is positive if it has the source's sign.
std::vector<ScoredRun> scoredRuns(BankRequest& request, const std::vector<Group>& groups, const Box& box, f32 sign) {
  const Buffer<u32> scores(volume(box.size));
  request.bank.scores = zeroed(scores.span()).data;
  request.run(groups);
  const ScoreRuns found(scores.span(), box.size);
  const Buffer<i32> runBuffer(4 * i64(found.count));
  const Buffer<f32> peakBuffer(found.count);
  found.write(runBuffer.span(), peakBuffer.span());
  const std::vector<f32> peaks = toHost(peakBuffer.span());
  std::vector<ScoredRun> scored;
  for (const Run& run : runsOf(runBuffer.span()))
    scored.push_back({{box.origin.z + run.z, box.origin.y + run.y, box.origin.x + run.first, box.origin.x + run.end},
                      sign * peaks[scored.size()]});
  return scored;
}

void addByBands(VoxelGroups& groups, std::vector<ScoredRun> runs, f64 sigma) {
  std::stable_sort(runs.begin(), runs.end(), [](const ScoredRun& a, const ScoredRun& b) { return a.score > b.score; });
  for (auto first = runs.begin(), end = first; first != runs.end(); first = end) {
    f32 lowest = 0;
    for (f32 limit = LOWEST_BAND; limit <= lesser(first->score, 1e30f); limit *= BAND_RATIO) lowest = limit;
    while (end != runs.end() && end->score >= lowest) ++end;
    groups.add({first, end}, sigma);
  }
}

void sendGroups(const calls::CubesSegment& call, VoxelGroups& groups) {
  const i32 central = groups.groupAt(tripleOf(call.centre));
  const std::vector<VoxelGroup>& all = groups.outlined();
  Runs runs;
  std::vector<f64> rows;
  for (i32 n = 0; n < i32(all.size()); ++n) {
    const auto& [score, place, brightness, mask, core] = all[n];
    if (mask.empty()) continue;
    rows.insert(rows.end(), {score, f64(place.x), f64(place.y), f64(place.z), f64(n == central), f64(mask.size()),
                             f64(core.size())});
    for (const Runs* part : {&mask, &core}) runs.insert(runs.end(), part->begin(), part->end());
  }
  send(call.makeRuns(4 * i64(runs.size())), runs);
  send(call.makeFound(i64(rows.size())), rows);
}

void segment(const calls::CubesSegment& call) {
  BankRequest request(call);
  const Box box{tripleOf(call.origin), request.bank.size};
  require(volume(box.size) <= MOST_SOURCE_VOXELS && box.holds({tripleOf(call.centre), {1, 1, 1}}),
          "the box is too large, or lacks the centre");
  const auto given = call.signal();
  const Buffer<f32> signal(given.size);
  device::copy(signal.span().data, given.data, given.size * sizeof(f32));
  request.bank.source[0] = signal.span().data + call.corner;
  const RunTarget target{signal.span(),           Index(call.corner), request.bank.rowPitch,
                         request.bank.planePitch, box.origin,         box.size};
  const auto fill = [&](const Runs& runs, f64 value) {
    const Buffer<Run> onDevice(runs);
    fillRuns(target, {reinterpret_cast<const i32*>(onDevice.span().data), 4 * Index(runs.size())}, f32(value));
  };

  constexpr u8 FOUND = 1, HIDDEN = 2;
  const Growth margin{i32(call.marginPixels), 1, 1};
  const Runs hidden = runsOf(call.hidden());
  VoxelGroups groups(box);
  Canvas taken(box);
  groups.block(hidden);
  taken.paint(hidden, HIDDEN);
  fill(hidden, 0);
  ScoredRun deepest{};
  i64 firstGroup = 0;
  for (const calls::SegmentStep& step : call.steps) {
    const bool isFirst = firstGroup == 0;
    const auto from = request.groups.begin() + firstGroup;
    firstGroup += inRange(step.groups, 1, i64(request.groups.size()) - firstGroup);
    if (!isFirst) fill(taken.maskOf(FOUND), f64(call.sign) * step.dimmed);
    std::vector<ScoredRun> own;
    // A strong feature of the other sign, such as absorption within a disc, belongs to no group.
    Runs opposite;
    for (const ScoredRun& run : scoredRuns(request, {from, from + step.groups}, box, f32(call.sign))) {
      if (run.score > 0) own.push_back(run);
      if (!isFirst || !(-run.score > VoxelGroups::STRONG)) continue;
      opposite.push_back(run);
      if (run.score < deepest.score) deepest = run;
    }
    const Runs ownRuns(own.begin(), own.end());
    addByBands(groups, own, step.sigma);
    groups.block(opposite, margin);
    groups.addMargins(ownRuns, margin, step.bridge);
    taken.paint(opposite, HIDDEN, margin);
    if (!opposite.empty()) fill(taken.maskOf(HIDDEN), 0);
    if (&step != &call.steps.back()) taken.paint(ownRuns, FOUND, margin);
  }
  sendGroups(call, groups);
  const std::vector<f64> place{f64((deepest.first + deepest.end - 1) / 2), f64(deepest.y), f64(deepest.z)};
  call.setOpposite(deepest.score < 0 ? place : std::vector<f64>());
}
ISOBIT_ENGINE(segment);

}  // namespace
}  // namespace isobit::cubes
