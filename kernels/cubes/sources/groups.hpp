// Labels the voxels of a box with the groups that they belong to, as they are found from the brightest to the faintest.
// Two groups that come to touch are joined, unless both are strong and what lies between them is much fainter.
#pragma once

#include "cubes/sources/masks.hpp"

namespace isobit::cubes {

// A run whose voxels have about one score.
struct ScoredRun : Run {
  f32 score;
};

struct VoxelGroup {
  // Its highest score, where that is, and the brightness there in standardised voxels.
  f64 score;
  Triple place;
  f64 brightness;
  // With its margin, and without.
  Runs mask, core;
};

class VoxelGroups {
 public:
  // A group of this score could be a source by itself.
  static constexpr f64 STRONG = calls::STRONG_GROUP;

  explicit VoxelGroups(const Box& box)
      : box_(box),
        frame_{box.origin - Triple{1, 1, 1}, box.size + Triple{2, 2, 2}},
        labels_(volume(frame_.size), BLOCKED),
        steps_{-1, 1, -frame_.size.x, frame_.size.x, -frame_.area(), frame_.area()} {
    forEachRowOfBox([&](i32* row, i32, i32) { std::fill(row, row + box.size.x, 0); });
  }

  // Keeps every group out of the grown runs, as far as they are free.
  void block(const Runs& runs, Growth growth = {}) {
    forEachVoxel(spanOf(runs), growth, [&](Index i) { labels_[i] = labels_[i] ? labels_[i] : BLOCKED; });
  }

  // Takes in runs whose scores are alike, with the highest first. A voxel goes to the group that reaches it first, and
  // what no group reaches starts new ones. `sigma` turns a score into a brightness.
  void add(const std::vector<ScoredRun>& scored, f64 sigma) {
    const Runs runs(scored.begin(), scored.end());
    const f64 bridge = sigma * scored.back().score;
    forEachVoxel(spanOf(runs), {}, [&](Index i) { labels_[i] = labels_[i] ? labels_[i] : WAITING; });
    std::vector<Index> reached;
    forEachVoxel(spanOf(runs), {}, [&](Index i) {
      if (labels_[i] > 0) {
        reached.push_back(i);
        labels_[i] &= ~MARGIN;
      }
      if (labels_[i] != WAITING) return;
      for (const Index step : steps_)
        if (labels_[i + step] > 0) return reached.push_back(i + step);
    });
    flood(reached, bridge);
    for (const ScoredRun& run : scored)
      for (i32 x = run.first; x < run.end; ++x) {
        const Index i = frame_.placeOf(x, run.y, run.z);
        if (labels_[i] != WAITING) continue;
        labels_[i] = 2 * i32(groups_.size());
        parents_.push_back(i32(groups_.size()));
        groups_.push_back({run.score, {(x + run.end - 1) >> 1, run.y, run.z}, sigma * run.score, {}, {}});
        flood({i}, bridge);
      }
  }

  // Gives the groups a margin around these runs of theirs. Where margins meet, the bridge has about this brightness.
  void addMargins(const Runs& runs, Growth growth, f64 bridge) {
    const auto rootAt = [&](std::size_t n) { return groupAt({runs[n].first, runs[n].y, runs[n].z}); };
    for (std::size_t first = 0, end = 0; first < runs.size(); first = end) {
      const i32 root = rootAt(first);
      while (end < runs.size() && rootAt(end) == root) ++end;
      if (root == 0) continue;
      i32 met = root;
      forEachVoxel(spanOf(runs).slice(first, end - first), growth, [&](Index i) {
        const i32 group = labels_[i] >> 1;
        if (group == 0) labels_[i] = 2 * root + MARGIN;
        if (group <= 0 || group == root || group == met) return;
        met = group;
        meet(root, group, bridge);
      });
    }
  }

  // The number of the group that a voxel of the box is in, or 0.
  i32 groupAt(Triple voxel) { return rootOf(greater(0, labels_[frame_.placeOf(voxel.x, voxel.y, voxel.z)]) >> 1); }

  // By their numbers. Those that were joined to others have no voxels.
  const std::vector<VoxelGroup>& outlined() {
    forEachRowOfBox([&](const i32* row, i32 y, i32 z) {
      for (i32 first = 0, end = 0; first < box_.size.x; first = end) {
        while (end < box_.size.x && row[end] == row[first]) ++end;
        if (row[first] <= 0) continue;
        VoxelGroup& group = groups_[rootOf(row[first] >> 1)];
        const Run run{z, y, box_.origin.x + first, box_.origin.x + end};
        extend(group.mask, run);
        if (!(row[first] & MARGIN)) extend(group.core, run);
      }
    });
    return groups_;
  }

 private:
  // Strong groups stay apart if the fainter is this many times as bright as the bridge. A double horn has up to
  // about 8.
  static constexpr f64 CONTRAST = 11;
  static constexpr i32 BLOCKED = -1, WAITING = -2;
  // A label is twice its group's number, plus 1 for a voxel that is only in the group's margin.
  static constexpr i32 MARGIN = 1;

  static void extend(Runs& runs, const Run& run) {
    if (!runs.empty() && runs.back().end == run.first && runs.back().y == run.y && runs.back().z == run.z)
      runs.back().end = run.end;
    else
      runs.push_back(run);
  }

  template <class Visit>
  void forEachRowOfBox(Visit visit) {
    for (i32 z = box_.origin.z; z < box_.end().z; ++z)
      for (i32 y = box_.origin.y; y < box_.end().y; ++y) visit(&labels_[frame_.placeOf(box_.origin.x, y, z)], y, z);
  }

  template <class Visit>
  void forEachVoxel(Span<const Run> runs, Growth growth, Visit visit) {
    forEachStretch(runs, growth, frame_, [&](Index first, Index end) {
      for (Index i = first; i < end; ++i) visit(i);
    });
  }

  i32 rootOf(i32 group) {
    while (parents_[group] != group) group = parents_[group] = parents_[parents_[group]];
    return group;
  }

  void meet(i32 one, i32 other, f64 bridge) {
    const i32 a = rootOf(one), b = rootOf(other);
    if (a == b) return;
    const i32 brighter = groups_[a].brightness >= groups_[b].brightness ? a : b, fainter = a + b - brighter;
    const bool areStrong = lesser(groups_[a].score, groups_[b].score) >= STRONG;
    if (areStrong && groups_[fainter].brightness >= CONTRAST * bridge) return;
    parents_[fainter] = brighter;
    groups_[brighter].score = greater(groups_[a].score, groups_[b].score);
  }

  // Spreads labels through the waiting voxels, breadth first.
  void flood(std::vector<Index> queue, f64 bridge) {
    for (std::size_t at = 0; at < queue.size(); ++at) {
      const Index i = queue[at];
      const i32 label = labels_[i] & ~MARGIN;
      const bool isSignificant = label == labels_[i];
      for (const Index step : steps_) {
        const i32 next = labels_[i + step];
        if (next == WAITING) {
          labels_[i + step] = label;
          queue.push_back(i + step);
        } else if (isSignificant && next > 0 && next >> 1 != label >> 1) {
          meet(label >> 1, next >> 1, bridge);
        }
      }
    }
  }

  // The frame is the box with a border that is blocked, so that every voxel has six neighbours.
  const Box box_, frame_;
  std::vector<i32> labels_;
  const Index steps_[6];
  std::vector<VoxelGroup> groups_ = std::vector<VoxelGroup>(1);
  std::vector<i32> parents_{0};
};

}  // namespace isobit::cubes
